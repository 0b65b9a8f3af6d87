// The sum-product messages of distances and of P^n, against those of their tables.
#include "quadrille/passing/detail/structured_sums.hpp"

#include "quadrille/passing/sum_product.hpp"
#include "quadrille/solve/sums.hpp"
#include "support/budgets.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::structured_sums {

/// Returns whether the potential has structured sums.
template <Potential P>
bool check_messages(const P& given, Dice& dice) {
  FactorGraph<double> graph;
  const PotentialView<double> potential = graph.potential(graph.add_potential(given));
  if (!detail::has_structured_sums(potential)) return false;
  const std::array scales = {0.05, 1.0, 1.0, 40.0, 400.0, 1e12};
  const double weight = scales[dice.between(0, 5)];
  const double spread = dice.chance(0.5) ? weight : scales[dice.between(0, 4)];
  std::vector<double> in = dice.costs(detail::check_shape(potential.shape()));
  for (double& cost : in) cost *= spread;
  std::vector<double> found(in.size());
  std::vector<double> expected(in.size());
  detail::sum_messages_of(potential, weight, in, found);
  potential.sum_messages(weight, in, expected);
  CAPTURE(weight, spread);
  // Where huge costs of both signs cancel, their rounding stays.
  const double rounding = 1e-14 * std::max(weight, spread);
  for (std::size_t k = 0; k < in.size(); ++k) {
    CAPTURE(k, found[k], expected[k]);
    CHECK((close(found[k], expected[k], 1e-11) || std::abs(found[k] - expected[k]) <= rounding));
  }
  return true;
}

TEST_CASE("the sums of distances are those of their tables, at any weight") {
  for (unsigned seed = 0; seed < model_count(600); ++seed) {
    CAPTURE(seed);
    Dice dice(seed, seed % 5 == 0 ? 0.7 : 0.1);
    const Label labels = dice.between(3, 14);
    const double limit = dice.chance(0.2) ? infinity : 3 * std::abs(dice.finite_cost());
    CHECK(check_messages(Potts(labels), dice));
    CHECK(check_messages(TruncatedLinear(labels, limit), dice));
    CHECK(check_messages(TruncatedQuadratic(labels, 3 * limit), dice));
  }
}

TEST_CASE("the sums of P^n are those of its table, at any weight") {
  unsigned robust = 0;
  for (unsigned seed = 0; seed < model_count(900); ++seed) {
    CAPTURE(seed);
    Dice dice(seed, 0.1);
    const Label labels = dice.between(1, 4);
    const int arity = dice.between(1, std::array{12, 9, 6, 4}[labels - 1]);
    const std::vector<double> agreed = dice.costs(labels);
    const double cap = dice.cost() + 1;
    CHECK(check_messages(PnPotts(arity, agreed, cap), dice));
    const bool taken = check_messages(PnPotts(arity, agreed, cap, std::abs(dice.finite_cost())), dice);
    CHECK((taken || labels > 2));
    robust += taken && labels > 2 ? 1 : 0;
  }
  CHECK(robust > model_count(900) / 5);
}

/// Distances on a grid with cycles, as they are or as tables. Some labels are forbidden, and every edge has its weight.
template <Cost T>
FactorGraph<T> distance_grid(unsigned seed, Label labels, double weight, bool as_tables) {
  Dice dice(seed, 0.1);
  const Grid grid(2, 3);
  FactorGraph<T> graph(grid.size(), labels);
  for (Variable v = 0; v < grid.size(); ++v) {
    for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, 2 * (l == 1 ? dice.finite_cost() : dice.cost()));
  }
  graph.set_unary(graph.add_variable(2), 0, 1);  // It lies within the last vector of the grid.
  const std::array<double, 4> limits = {1, 2.5, 7, 0.9 * labels};
  for (const int down : {0, 1}) {
    // Heavy batches change kernels, and both must do so to keep their order.
    const double limit = limits[(seed + (weight < 15 ? down * seed / 8 : 0)) % 4];
    PotentialId id = seed / 4 % 2 == 0 ? graph.add_potential(TruncatedLinear(labels, limit))
                                       : graph.add_potential(TruncatedQuadratic(labels, limit));
    if (as_tables) id = graph.add_potential(Table({labels, labels}, graph.potential(id).tabulate()));
    std::vector<double> weights(4 - down);
    for (double& own : weights) own = dice.weight() * weight / limit;
    weights[1] = 3 * weight / limit;
    graph.add_factors(id, grid.pairs({down, 1 - down}), weights);
  }
  return graph;
}

TEST_CASE("sum-product on distances takes the steps that it takes on their tables") {
  unsigned seed = 0;
  for (const Label labels : {3, 8, 21, 35, 120}) {
    for (const double weight : {0.7, 12.0, 70.0, 900.0}) {
      for (int turn = 0; turn < (labels > 100 ? 2 : 8); ++turn) {
        seed += labels > 100 ? 3 : 1;
        CAPTURE(labels, weight, seed);
        const auto check = [&]<Cost T>(T tolerance) {
          const SumProductOptions options{.max_iterations = 3, .tolerance = 0, .marginals = true};
          const FactorGraph<T> graph = distance_grid<T>(seed, labels, weight, false);
          const Partition found = sum_product(graph, options);
          const Partition expected = sum_product(distance_grid<T>(seed, labels, weight, true), options);
          REQUIRE(found.status == expected.status);
          CHECK_CLOSE(found.log_z, expected.log_z, tolerance * (1 + weight));
          check_marginals(found.marginals, expected.marginals, tolerance * (1 + weight));
        };
        check(1e-11);
        check(1e-5F);
      }
    }
  }
}

TEST_CASE("sum-product on an image comes to rest in float, within its memory, alike on any number of threads") {
  const Grid grid(50, 60);
  FactorGraph<float> graph(grid.size(), 5);
  graph.set_unaries(Dice(1).costs(graph.total_labels()));
  const PotentialId potts = graph.add_potential(Potts(5));
  for (const int down : {0, 1}) graph.add_factors(potts, grid.pairs({down, 1 - down}), 0.8);
  SumProductOptions options{.marginals = true, .threads = 1, .memory_limit = 1.5e6};
  Partition alone;
  CHECK(peak_bytes([&] { alone = sum_product(graph, options); }) <= options.memory_limit);
  CHECK(alone.stop == Stop::converged);
  options.threads = 2;
  CHECK(sum_product(graph, options).marginals == alone.marginals);

  graph.set_weight(0, 1e35);
  graph.set_unary(70, 0, 1e35);
  CHECK(std::isfinite(sum_product(graph, {.max_iterations = 3}).log_z));
  for (Label l = 0; l < 5; ++l) graph.set_unary(70, l, infinity);
  CHECK(sum_product(graph, {.max_iterations = 3}).status == Status::infeasible);
}

TEST_CASE("the front doors take the marginals of an image, and wide P^n, by sum-product") {
  const Grid grid(96, 96);
  FactorGraph<float> graph(grid.size(), 4);
  graph.set_unaries(Dice(1).costs(graph.total_labels()));
  const PotentialId potts = graph.add_potential(Potts(4));
  for (const int down : {0, 1}) graph.add_factors(potts, grid.pairs({down, 1 - down}), 0.3);
  const Partition image = marginals(graph);
  CHECK(image.methods == std::vector<std::string>{"bp"});
  CHECK(image.status == Status::approximate);

  FactorGraph<double> clique(100, 2);
  clique.add_factor(clique.add_potential(PnPotts(100, {0, 0}, 70)), Dice(1).permutation(100));
  CHECK_CLOSE(log_partition(clique).log_z, std::log(2 + std::ldexp(std::exp(-70.0), 100)));
}

TEST_CASE("sum-product takes P^n on hundreds of variables") {
  constexpr int size = 300;
  constexpr double others = 0.4;  // The weight of labels 1 and 2 together, where label 0 has 1.
  std::vector<Variable> scope(size);
  std::iota(scope.begin(), scope.end(), 0);
  for (const double slope : {infinity, 0.5, 6.0}) {
    CAPTURE(slope);
    FactorGraph<double> graph(size, 3);
    for (Variable v = 0; v < size; ++v) {
      for (const Label l : {1, 2}) graph.set_unary(v, l, -std::log(others / 2));
    }
    const double cap = slope < infinity ? 80 * slope : 100;
    graph.add_factor(graph.add_potential(PnPotts(size, {0, 1, 1}, cap, slope)), scope);
    double cost = infinity;  // By the count of dissenters from label 0. What the other labels gain is below rounding.
    for (int n = 0; n <= size; ++n) {
      const double ways = std::lgamma(size + 1) - std::lgamma(n + 1) - std::lgamma(size - n + 1);
      cost = detail::SumProduct::merge(cost, (n > 0 ? std::min(cap, slope * n) : 0) - n * std::log(others) - ways);
    }
    const Partition sum = sum_product(graph);
    CHECK(sum.status == Status::exact);
    CHECK_CLOSE(sum.log_z, -cost);
    graph.add_factor(graph.add_potential(Potts(3)), {0, 1}, 1e-9);  // A cycle that changes nothing.
    CHECK_CLOSE(sum_product(graph).log_z, -cost, 1e-7);
  }
  FactorGraph<double> lax(size, 3);
  lax.add_factor(lax.add_potential(PnPotts(size, {0, 0, 0}, 200, 1)), scope);
  CHECK_ERROR(LimitExceeded, "factor 0 (pn-potts on 300 variables)", sum_product(lax));
}

}  // namespace quadrille::test::structured_sums
