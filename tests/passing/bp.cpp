#include "quadrille/passing/bp.hpp"

#include <stdexcept>

#include "quadrille/passing/detail/sum_product_impl.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "quadrille/transform/multilabel.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

/// Patches and pairs on a grid, with a few forbidden labels. With `as_scopes` no stencil is kept.
template <Cost T>
FactorGraph<T> patchwork(unsigned seed, const Grid& grid, Label labels, std::array<int, 2> window, int functions,
                         bool as_scopes = false) {
  Dice dice(seed, 0.02);
  Dice finite(seed + 2);
  FactorGraph<T> graph(grid.size(), labels);
  for (Variable v = 0; v < grid.size(); ++v) {
    for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, l == v % labels ? dice.finite_cost() : dice.cost());
  }
  const auto add = [&](PotentialId id, const Stencil& stencil, double scale) {
    std::vector<double> weights(stencil.size());
    for (double& weight : weights) weight = scale * dice.weight();
    std::vector<Variable> scopes;
    for (std::size_t k = 0; k < stencil.size(); ++k) {
      for (const Variable delta : stencil.deltas()) scopes.push_back(stencil.origin(k) + delta);
    }
    as_scopes ? graph.add_factors(id, scopes, weights) : graph.add_factors(id, stencil, weights);
  };
  add(graph.add_potential(finite.table({labels, labels})), grid.pairs({1, -1}), 0.3);
  add(graph.add_potential(Potts(labels)), grid.pairs({0, 1}), 0.3);
  add(graph.add_potential(TruncatedLinear(labels, 2.5)), grid.pairs({1, 0}), 0.3);
  add(graph.add_potential(TruncatedQuadratic(labels, 7)), grid.pairs({0, 2}), 0.1);
  const Shape shape(window[0] * window[1], labels);
  const std::vector<double> offsets = dice.costs(functions);
  const std::vector<double> weights = dice.costs(functions * shape.size() * labels);
  add(graph.add_potential(Deviations(shape, offsets, weights, 2.0 * static_cast<double>(shape.size()))),
      grid.windows(window[0], window[1]), 0.2);
  return graph;
}

/// Lets the tuned kernels settle, and checks that each message is then what the potential's plain formula gives.
template <detail::Semiring S = detail::MinSum, Cost T>
void check_tuned_messages(const FactorGraph<T>& graph, double tolerance, int sweeps = 1) {
  detail::Run run;
  detail::BpEngine<S, T> engine(graph, run);
  REQUIRE(engine.has_patches());
  for (int left = sweeps; left > 0; --left) {
    if (engine.sweep(left > 1 ? 0.5 : 0, run) <= tolerance / 100) break;
  }
  engine.refresh_beliefs();
  std::vector<double> in;
  std::vector<double> out;
  double worst = 0;
  engine.visit_messages([&](const Factor<T>& factor, const T* messages) {
    detail::read_cavities(engine.beliefs(), factor.scope, messages, in);
    out.resize(in.size());
    detail::factor_messages<S>(factor, in, out);
    for (const double* expected = out.data(); const Variable v : factor.scope) {
      const Label labels = graph.label_count(v);
      const double least = *std::min_element(expected, expected + labels);
      for (std::size_t k = 0; k < engine.beliefs().width(v); ++k) {
        const double wanted = engine.beliefs().binary() ? expected[1] - expected[0] : expected[k] - least;
        const double error = std::abs(*messages++ - wanted);
        worst = error <= worst ? worst : error;
      }
      expected += labels;
    }
  });
  CHECK(worst < tolerance);
}

/// The factors of one batch of `graph` that share no variable, so that one sweep settles them.
template <Cost T>
FactorGraph<T> disjoint_patches(unsigned seed, Label labels, std::array<int, 2> window, int functions, bool as_scopes) {
  const int step = std::max(window[0], window[1]);
  const Grid grid(2 * step + 1, 3 * step + 2);
  const FactorGraph<T> whole = patchwork<T>(seed, grid, labels, window, functions);
  FactorGraph<T> graph = detail::without_factors<T>(whole);
  const PotentialId id = graph.add_potential(whole.potential(PotentialId{4}));
  const Stencil stencil = grid.windows({window[0], window[1]}, step);
  if (!as_scopes) graph.add_factors(id, stencil, 0.7);
  for (std::size_t k = 0; k < stencil.size() && as_scopes; ++k) {
    std::vector<Variable> scope;
    for (const Variable delta : stencil.deltas()) scope.push_back(stencil.origin(k) + delta);
    if (seed % 2 == 0 && k % 2 == 0) std::ranges::reverse(scope);
    graph.add_factor(id, scope, 0.5 * static_cast<double>(k));
  }
  return graph;
}

template <Cost T>
void check_bp_on_forest(unsigned seed) {
  const auto graph = random_model<T>(seed, {.variables = 7, .factors = 5, .forest = true});
  const Truth truth = enumerate(graph);
  const Status status = truth.energy < infinity ? Status::exact : Status::infeasible;
  const Solution best = belief_propagation(graph);
  CHECK(best.status == status);
  CHECK_CLOSE(best.energy, truth.energy);
  if (status == Status::exact) CHECK_CLOSE(graph.energy(best.labels), truth.energy);
  CHECK_CLOSE(belief_propagation(to_multilabel(graph).graph).energy, truth.energy);

  const Partition sum = sum_product(graph, {.marginals = true});
  CHECK(sum.status == status);
  CHECK_CLOSE(sum.log_z, truth.log_z);
  REQUIRE(sum.marginals.size() == truth.marginals.size());
  for (std::size_t v = 0; v < truth.marginals.size(); ++v) {
    for (std::size_t l = 0; l < truth.marginals[v].size(); ++l) CHECK_CLOSE(sum.marginals[v][l], truth.marginals[v][l]);
  }
}

FactorGraph<double> pair_with(std::initializer_list<double> unaries, std::initializer_list<double> costs) {
  FactorGraph<double> graph(2, 2);
  graph.set_unaries(unaries);
  graph.add_factor(graph.add_potential(Table({2, 2}, costs)), {0, 1});
  return graph;
}

}  // namespace

TEST_CASE("BP is exact on forests, for minima and for sums") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    check_bp_on_forest<double>(seed);
    check_bp_on_forest<float>(seed);
  }
}

TEST_CASE("the loopy engine reaches the exact sum on forests") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const auto graph = random_model<double>(
        seed, {.min_labels = seed % 4 == 0 ? 2 : 1, .max_labels = seed % 4 == 0 ? 2 : 3, .forest = true});
    detail::Run run;
    detail::BpEngine<detail::SumProduct, double> engine(graph, run);
    Report report;
    detail::settle(engine, {.damping = 0, .tolerance = 1e-12}, run, report);
    CHECK_CLOSE(detail::bethe_log_z(engine, run), enumerate(graph).log_z);
  }
}

TEST_CASE("loopy BP claims nothing false") {
  int optimal = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    const auto graph = random_model<float>(seed, {.min_labels = 2, .max_labels = 2 + static_cast<int>(seed % 4 / 2)});
    const Truth truth = enumerate(graph);
    const Solution best = belief_propagation(graph, {.damping = 0.3});
    CHECK(best.lower_bound <= truth.energy + 1e-9);
    if (best.labels.size() > 0) CHECK_CLOSE(graph.energy(best.labels), best.energy);
    optimal += close(best.energy, truth.energy) ? 1 : 0;
    const Partition sum = sum_product(graph, {.max_iterations = 20, .marginals = true});
    CHECK(!std::isnan(sum.log_z));
    if (sum.status == Status::infeasible) CHECK(truth.energy == infinity);
    for (const auto& marginal : sum.marginals) CHECK_CLOSE(std::accumulate(marginal.begin(), marginal.end(), 0.0), 1);
  }
  CHECK(optimal > 340);
}

TEST_CASE("the patch kernels match the plain messages at awkward sizes") {
  unsigned seed = 0;
  for (const Label labels : {2, 3, 8}) {
    for (const std::array<int, 2> window : {std::array{1, 3}, {3, 5}, {4, 4}, {1, 17}, {7, 1}, {2, 19}}) {
      for (const int functions : {1, 15, 16, 35}) {
        CAPTURE(labels, window[0], window[1], functions, ++seed);
        check_tuned_messages(disjoint_patches<double>(seed, labels, window, functions, seed % 5 == 0), 1e-9);
        check_tuned_messages(disjoint_patches<float>(seed, labels, window, functions, seed % 5 == 1), 1e-3);
      }
    }
  }
}

TEST_CASE("the mixture kernel matches the plain messages at awkward sizes") {
  unsigned seed = 0;
  for (const Label labels : {2, 3, 8}) {
    for (const int arity : {3, 7, 8, 17, 100}) {
      for (const int functions : {1, 15, 16, 35}) {
        CAPTURE(labels, arity, functions, ++seed);
        FactorGraph<double> graph =
            detail::without_factors<double>(patchwork<double>(seed, Grid(5, arity), labels, {1, 3}, 1));
        const Mixture mixture = Dice(seed).deviations<Mixture>(Shape(arity, labels), functions);
        graph.add_factors(graph.add_potential(mixture), Grid(5, arity).windows(1, arity));
        check_tuned_messages<detail::SumProduct>(graph, 1e-8);
        check_tuned_messages<detail::SumProduct>(to_factor_graph<float>(graph), 1e-3);
      }
    }
  }
}

TEST_CASE("pair and patch kernels together reach a fixed point of the plain messages") {
  for (const Label labels : {2, 5, 19}) {
    for (const bool as_scopes : {false, true}) {
      CAPTURE(labels, as_scopes);
      const FactorGraph<double> strong =
          patchwork<double>(labels, Grid(5, labels == 2 ? 150 : 37), labels, {2, 2}, 3, as_scopes);
      // Stronger unaries, so that BP converges.
      FactorGraph<double> graph = strong;
      for (Variable v = 0; v < graph.variable_count(); ++v) {
        for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, 30 * strong.unary(v, l) + 0.01 * l);
      }
      check_tuned_messages(graph, 1e-6, 1000);
    }
  }
}

TEST_CASE("BP gives the same labels on any number of threads, and when run in parts") {
  for (const Label labels : {2, 3}) {
    for (const bool as_scopes : {false, true}) {
      const FactorGraph<float> graph =
          patchwork<float>(7, Grid(labels == 2 ? 190 : 50, 181), labels, {3, 3}, 5, as_scopes);
      const Solution one = belief_propagation(graph, {.max_iterations = 3, .threads = 1});
      const Solution two = belief_propagation(graph, {.max_iterations = 3, .threads = 2});
      CHECK((one.labels == two.labels).all());
      CHECK(one.energy == two.energy);
      BeliefPropagation solver(graph);
      (void)solver.run({.max_iterations = 2, .annealing = 0});
      const Solution whole = belief_propagation(graph, {.max_iterations = 3, .annealing = 0});
      CHECK_CLOSE(solver.run({.max_iterations = 1}).energy, whole.energy, 1e-3);
    }
  }
}

TEST_CASE("BP follows changed unaries, and is no worse than the labels it starts from") {
  const Grid grid(6, 6);
  FactorGraph<float> graph(grid.size(), 2);
  const PotentialId potts = graph.add_potential(Potts(2));
  graph.add_factors(potts, grid.pairs({0, 1}));
  graph.add_factors(potts, grid.pairs({1, 0}));
  graph.set_unary(0, 0, infinity);
  BeliefPropagation solver(graph);
  CHECK(solver.run().labels.minCoeff() == 1);
  graph.set_unaries(grid, 0, Eigen::ArrayXXd::Constant(6, 6, -9));
  CHECK(solver.run().labels.maxCoeff() == 0);
  graph.set_unaries(grid, 0, Eigen::ArrayXXd::Zero(6, 6));
  const Solution started = belief_propagation(graph, {.initial_labels = Labels::Ones(36)});
  CHECK(started.labels.minCoeff() == 1);
  graph.add_factor(potts, {0, 35});
  CHECK_ERROR(InvalidInput, "gained", solver.run());
}

TEST_CASE("BP stops for the callback and for the clock, with an answer") {
  const FactorGraph<float> graph = patchwork<float>(3, Grid(20, 20), 2, {3, 3}, 4);
  const Solution stopped = belief_propagation(graph, {.progress = [](const Progress& p) { return p.iteration < 2; }});
  CHECK(stopped.stop == Stop::interrupted);
  CHECK(stopped.iterations == 2);
  CHECK_CLOSE(stopped.energy, graph.energy(stopped.labels));
  const Solution late = belief_propagation(graph, {.time_limit = 0});
  CHECK(late.stop == Stop::time);
  CHECK(late.status == Status::approximate);
  CHECK_ERROR(InvalidInput, "damping", belief_propagation(graph, {.damping = 1}));
  CHECK_ERROR(InvalidInput, "time limit", belief_propagation(graph, {.time_limit = std::nan("")}));
}

TEST_CASE("an exception from a user's potential leaves the worker threads and reaches the caller of BP") {
  struct Faulty : Potts {
    using Potts::Potts;
    static void min_messages(double /*weight*/, std::span<const double> /*in*/, std::span<double> /*out*/) {
      throw std::domain_error("mine");
    }
  };
  const Grid grid(90, 90);
  FactorGraph<float> graph(grid.size(), 3);
  graph.add_factors(graph.add_potential(Faulty(3)), grid.pairs({0, 1}));
  graph.add_factors(PotentialId{0}, grid.pairs({1, 0}));
  CHECK_ERROR(std::domain_error, "mine", belief_propagation(graph, {.threads = 2}));
}

TEST_CASE("BP on the cases that broke other libraries") {
  CHECK(belief_propagation(pair_with({0, 0, 0, 0}, {1, 0, 0, 1})).energy == 0);
  const auto skewed = pair_with({0, 0, 0, 0}, {infinity, -std::log(5.0), -std::log(3.0), -std::log(3.0)});
  CHECK((belief_propagation(skewed).labels == Labels{{0, 1}}).all());
  CHECK_CLOSE(sum_product(skewed, {.marginals = true}).marginals[0][1], 6.0 / 11);
  for (const double huge : {infinity, 1e20})
    CHECK(belief_propagation(pair_with({huge, 0, 0, 1}, {0, 3, 3, 0})).energy == 1);
  CHECK(belief_propagation(pair_with({0, 0.25, 1e12, 1e12}, {1e12, 0.5, 1e12, 0})).energy == 1e12 + 0.25);
  const auto impossible = pair_with({0, infinity, infinity, 0}, {0, infinity, infinity, 0});
  CHECK(belief_propagation(impossible).status == Status::infeasible);
  CHECK(sum_product(impossible).log_z == -infinity);
  CHECK(belief_propagation(FactorGraph<float>()).status == Status::exact);
  CHECK(belief_propagation(FactorGraph<float>()).energy == 0);
  CHECK(sum_product(FactorGraph<float>()).log_z == 0);

  FactorGraph<double> many(400, 2);
  many.set_unaries(Eigen::ArrayXXd::Constant(400, 2, -std::log(10.0)));
  CHECK_CLOSE(sum_product(many).log10_z(), 520.411998, 1e-8);

  FactorGraph<double> sparse(40, 2);
  sparse.add_factors(sparse.add_potential(Patterns(Shape(40, 2), Labels::Ones(40), {0}, 1)),
                     Labels::LinSpaced(40, 0, 39));
  CHECK(belief_propagation(sparse).labels.sum() == 40);
  CHECK_CLOSE(sum_product(sparse).log_z, std::log(1 + (std::pow(2.0, 40) - 1) / std::numbers::e));
  const Deviations envelope(Shape(40, 2), {0}, std::vector<double>(80, 0.5));
  sparse.add_factors(sparse.add_potential(envelope), Labels::LinSpaced(40, 0, 39));
  CHECK_ERROR(LimitExceeded, "factor 1 (deviations on 40 variables)", sum_product(sparse));
}

TEST_CASE("BP takes a wide polynomial one monomial at a time") {
  FactorGraph<double> graph(40, 2);
  std::vector<int> most(39);
  std::iota(most.begin(), most.end(), 0);
  graph.add_factors(graph.add_potential(FourierPotential(40, {{2, most}, {-1, {38, 39}}})),
                    Labels::LinSpaced(40, 0, 39));
  CHECK(belief_propagation(graph).energy == -3);
  CHECK_CLOSE(sum_product(graph).log_z, 40 * std::log(2.0) + std::log(std::cosh(2.0) * std::cosh(1.0)));
  const MultilabelGraph reduced = to_multilabel(graph);
  CHECK(graph.energy(reduced.decode(belief_propagation(reduced.graph).labels)) == -3);
}

TEST_CASE("BP decodes ties on cycles consistently") {
  for (const Label labels : {2, 3}) {
    for (const Variable length : {3, 4, 10}) {
      FactorGraph<float> ring(length, labels);
      const PotentialId differ = ring.add_potential(Table({labels, labels}, Eigen::MatrixXd::Identity(labels, labels)));
      for (Variable v = 0; v < length; ++v) ring.add_factor(differ, {v, (v + 1) % length});
      CHECK(belief_propagation(ring).energy == (labels == 2 && length == 3 ? 1 : 0));
    }
  }
}

}  // namespace quadrille::test
