#include <atomic>

#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/detail/bp_routes.hpp"
#include "quadrille/passing/trws.hpp"
#include "support/catch.hpp"
#include "support/random_models.hpp"

namespace quadrille::test::passing_user_paths {

/// A user's type that shows nothing of another potential but its costs, times `scale`.
template <Potential P>
struct Wrapped {
  P inner;
  double scale = 1;
  [[nodiscard]] int arity() const { return inner.arity(); }
  [[nodiscard]] Label label_count(int position) const { return inner.label_count(position); }
  [[nodiscard]] double operator()(std::span<const Label> labels) const { return scale * inner(labels); }
};

struct WithEnvelope : Wrapped<Deviations> {
  [[nodiscard]] Envelope envelope() const { return inner.envelope(); }
};

struct WithMessages : Wrapped<TruncatedLinear> {
  std::atomic<int>* calls;
  void min_messages(double weight, std::span<const double> in, std::span<double> out) const {
    ++*calls;
    inner.min_messages(weight, in, out);
  }
};

/// Random unaries on 4 x 5 pixels, and a factor on each pair of neighbours or on each 2 x 2 window.
template <Potential P>
FactorGraph<double> grid_of(const P& potential, double weight) {
  const Grid grid(4, 5);
  FactorGraph<double> graph(grid.size(), potential.label_count(0));
  graph.set_unaries(Dice(1).costs(graph.unaries().size()));
  const PotentialId id = graph.add_potential(potential);
  graph.add_factors(id, potential.arity() == 2 ? grid.pairs({0, 1}) : grid.windows(2, 2), weight);
  if (potential.arity() == 2) graph.add_factors(id, grid.pairs({1, 0}), weight);
  return graph;
}

void check_same_answers(const FactorGraph<double>& users, const FactorGraph<double>& built_in) {
  CHECK_CLOSE(belief_propagation(users).energy, belief_propagation(built_in).energy);
  const Solution found = trws(users, {.max_iterations = 3});
  const Solution expected = trws(built_in, {.max_iterations = 3});
  CHECK_CLOSE(found.energy, expected.energy);
  CHECK_CLOSE(found.lower_bound, expected.lower_bound);
}

TEST_CASE("a user's Potts or truncated distance takes the linear-time messages") {
  using Kind = detail::PairForm::Kind;
  const auto check = [](const auto& potential, Kind kind) {
    const FactorGraph<double> graph = grid_of(Wrapped<std::decay_t<decltype(potential)>>{potential, 0.5}, 1.5);
    CHECK(detail::PairForm(graph.batch(0).potential).kind == kind);
    CHECK(detail::route_of<detail::MinSum>(graph.batch(0), false) == detail::Route::pairs);
    check_same_answers(graph, grid_of(potential, 0.75));
  };
  check(Potts(7), Kind::potts);
  check(TruncatedLinear(20, 3), Kind::linear);
  check(TruncatedQuadratic(20, 10), Kind::quadratic);
}

TEST_CASE("a user's envelope takes the patch kernels") {
  for (const Label labels : {2, 3}) {
    const Deviations prior = Dice(3).deviations(Shape(4, labels), 5);
    const FactorGraph<double> graph = grid_of(WithEnvelope{{prior}}, 0.5);
    CHECK(detail::route_of<detail::MinSum>(graph.batch(0), labels == 2) == detail::Route::patches);
    check_same_answers(graph, grid_of(prior, 0.5));
  }
}

TEST_CASE("BP and TRW-S call a user's min_messages, and keep no table of the pair") {
  std::atomic<int> calls = 0;
  const TruncatedLinear distance(225, 6);
  const FactorGraph<double> graph = grid_of(WithMessages{{distance}, &calls}, 0.5);
  CHECK(detail::PairForm(graph.batch(0).potential).kind == detail::PairForm::Kind::own);
  (void)trws(graph, {.max_iterations = 1});
  CHECK(calls.exchange(0) >= 2 * static_cast<int>(graph.factor_count()));
  (void)belief_propagation(graph, {.max_iterations = 1});
  CHECK(calls >= static_cast<int>(graph.factor_count()));
  check_same_answers(graph, grid_of(distance, 0.5));
}

}  // namespace quadrille::test::passing_user_paths
