#include "quadrille/elimination/exact.hpp"

#include <numbers>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/graph/evidence.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

void check_exact(const FactorGraph<double>& graph, ExactOptions options) {
  const Truth truth = enumerate(graph);
  const Status status = truth.energy < infinity ? Status::exact : Status::infeasible;
  const Solution best = exact_minimum(graph, options);
  CHECK(best.status == status);
  CHECK_CLOSE(best.energy, truth.energy);
  for (const bool marginals : {false, true}) {
    options.marginals = marginals;
    const Partition sum = exact_partition(graph, options);
    CHECK(sum.status == status);
    CHECK_CLOSE(sum.log_z, truth.log_z);
    if (marginals) check_marginals(sum.marginals, truth.marginals);
  }
}

TEST_CASE("exact elimination matches enumeration") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph = varied_model(seed);
    check_exact(graph, {});
    check_exact(graph, {.simplify = false, .order = {.variables = Dice(seed).permutation(graph.variable_count())}});
  }
}

TEST_CASE("buckets of many blocks match enumeration, also where weights would overflow") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    INFO("seed " << seed);
    const bool binary = seed % 4 < 2;
    const FactorGraph<double> drawn = random_model(seed, {.variables = binary ? 14 : 8,
                                                          .min_labels = 2,
                                                          .max_labels = binary ? 2 : 4,
                                                          .factors = 20,
                                                          .max_arity = 6,
                                                          .forbidden = 0.02,
                                                          .only_tables = true});
    FactorGraph<double> graph = detail::without_factors<double>(drawn);
    drawn.for_each_factor([&](const Factor<double>& factor) {
      graph.add_factor(graph.add_potential(factor.potential), factor.scope,
                       seed % 5 < 2 && factor.index % 3 == 0 ? 400 : 0.3);
    });
    check_exact(graph, {.simplify = seed % 2 == 0});
  }
}

TEST_CASE("large passes agree across orders, threads, checkpoints and slices") {
  for (const double strength : {1.0, 60.0}) {
    const FactorGraph<double> graph = random_grid(3, 8, 9, 3, strength);
    const Partition truth = exact_partition(graph, {.marginals = true, .threads = 1});
    const double least = exact_minimum(graph).energy;
    const Partition threaded = exact_partition(graph, {.marginals = true, .threads = 2});
    CHECK(threaded.log_z == truth.log_z);
    CHECK(threaded.marginals == truth.marginals);

    const OrderOptions rows{.variables = detail::variable_range(0, 72)};
    for (const ExactOptions& options : {ExactOptions{.marginals = true, .order = rows, .memory_limit = 3.5e6},
                                        ExactOptions{.marginals = true, .conditioning = true, .memory_limit = 5e5}}) {
      const Partition sum = exact_partition(graph, options);
      CHECK_CLOSE(sum.log_z, truth.log_z);
      check_marginals(sum.marginals, truth.marginals);
      CHECK_CLOSE(exact_minimum(graph, options).energy, least);
    }
  }
}

TEST_CASE("a clique too large to store is summed in one pass") {
  constexpr int size = 22;
  const FactorGraph<double> graph = potts_cliques(1, size, 0.05);
  CHECK_CLOSE(exact_partition(graph, {.memory_limit = 1e5}).log_z, clique_log_z(size, 0.05));
  CHECK(exact_minimum(graph, {.memory_limit = 1e5}).energy == 0);
}

PotentialId add_wide_potential(FactorGraph<double>& graph, Dice& dice, int kind) {
  const int size = graph.variable_count();
  const Label labels = graph.label_count(0);
  const Shape shape(size, labels);
  const std::vector<double> agreed = dice.costs(labels);
  if (kind == 0) return graph.add_potential(dice.deviations(shape, 3));
  if (kind == 1) return graph.add_potential(dice.deviations<Mixture>(shape, 3));
  if (kind == 2) return graph.add_potential(PnPotts(size, agreed, dice.cost()));
  if (kind == 3) return graph.add_potential(LabelCost(size, labels, {1}));
  if (kind == 4 && labels == 2)
    return graph.add_potential(FourierPotential(size, {{0.7, {0, 2, 3, 5, 8, 11}}, {-1, {1, 4}}}));
  return graph.add_potential(dice.patterns(shape));
}

TEST_CASE("wide sparse potentials are eliminated without a table") {
  const FactorGraph<double> ones = all_ones_pattern(40);
  const Partition sum = exact_partition(ones, {.marginals = true, .memory_limit = 1e5});
  CHECK_CLOSE(sum.log_z, std::log(1 + (0x1p40 - 1) / std::numbers::e), 1e-14);
  CHECK(sum.marginals.size() == 40);
  CHECK((exact_minimum(ones, {.memory_limit = 1e5}).labels == 1).all());

  for (unsigned seed = 0; seed < 84; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed, 0.1);
    const int size = seed % 2 == 0 ? 12 : 8;
    const Label labels = seed % 2 == 0 ? 2 : 3;
    FactorGraph<double> graph =
        random_model(seed, {.variables = size, .min_labels = labels, .max_labels = labels, .forbidden = 0.01});
    const double weight = dice.chance(0.5) ? 1 : dice.uniform(0.5, 4);
    graph.add_factor(add_wide_potential(graph, dice, static_cast<int>(seed / 2 % 7)), dice.permutation(size), weight);
    check_exact(graph, {});
  }
}

TEST_CASE("exact elimination refuses by name") {
  FactorGraph<double> envelope(30, 2);
  envelope.add_factor(envelope.add_potential(Dice(1).deviations(Shape(30, 2), 2)), Dice(1).permutation(30));
  CHECK_ERROR(LimitExceeded, "factor 0 (deviations on 30 variables)", exact_partition(envelope));
  CHECK_ERROR(LimitExceeded, "lower envelope", exact_partition(envelope));
  CHECK(exact_minimum(envelope).status == Status::exact);

  const FactorGraph<double> grid = random_grid(0, 14, 14, 2);
  const OrderOptions sweep{.heuristic = OrderHeuristic::sweep};
  CHECK_ERROR(LimitExceeded, "at width 14 needs",
              exact_partition(grid, {.simplify = false, .order = sweep, .memory_limit = 1e5}));
  CHECK_ERROR(LimitExceeded, "operations", exact_minimum(grid, {.max_operations = 100}));
  CHECK_ERROR(LimitExceeded, "needs 0.0", exact_minimum(grid, {.memory_limit = infinity, .max_operations = 100}));
  CHECK_ERROR(InvalidInput, "memory limit", exact_partition(grid, {.memory_limit = 0}));
  CHECK_ERROR(InvalidInput, "the order has 2 variables", exact_partition(grid, {.order = {.variables = {0, 1}}}));
}

TEST_CASE("a stopped elimination is unreliable") {
  const FactorGraph<double> grid = random_grid(0, 8, 8, 2);
  const Partition late = exact_partition(grid, {.time_limit = 0});
  CHECK(late.status == Status::unreliable);
  CHECK(late.stop == Stop::time);
  const Solution halted = exact_minimum(grid, {.progress = [](const Progress& at) { return at.stage != "exact"; }});
  CHECK(halted.status == Status::unreliable);
  CHECK(halted.stop == Stop::interrupted);
}

TEST_CASE("vector exp and log match the standard library") {
  for (int step = -1000; step <= 1000; ++step) {
    const double x = step * 0.7071;
    CHECK_CLOSE(detail::exp_of(detail::broadcast(x))[0] / std::exp(x), 1, 1e-13);
    CHECK_CLOSE(detail::log_of(detail::broadcast(std::exp(x)))[1], x, 1e-15);
  }
  CHECK(detail::exp_of(detail::broadcast(-infinity))[0] == 0);
  CHECK(detail::log_of(detail::broadcast(0.0))[0] == -infinity);
}

}  // namespace
}  // namespace quadrille::test
