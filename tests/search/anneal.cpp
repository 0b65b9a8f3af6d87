#include "quadrille/search/anneal.hpp"

#include "quadrille/elimination/exact.hpp"
#include "support/budgets.hpp"
#include "support/hard_models.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {

TEST_CASE("anneal finds the optimum of small models, also across forbidden labellings") {
  int feasible = 0;
  int found = 0;
  for (unsigned seed = 0; seed < 90; ++seed) {
    INFO("seed " << seed);
    const auto graph = seed % 3 == 0   ? varied_model(seed)
                       : seed % 3 == 1 ? knotted_model(seed)
                                       : random_model(seed, {.variables = 14,
                                                             .min_labels = 2,
                                                             .max_labels = 2,
                                                             .factors = 30,
                                                             .max_arity = 2,
                                                             .forbidden = 0.03});
    const double least = exact_minimum(graph).energy;
    const Solution cooled = anneal(graph, {.max_iterations = 2, .threads = 1});
    CHECK(cooled.energy >= least - 1e-9);
    if (cooled.energy < infinity) CHECK(cooled.energy == graph.energy(cooled.labels));
    feasible += least < infinity ? 1 : 0;
    found += least < infinity && close(cooled.energy, least) ? 1 : 0;
  }
  CHECK((feasible > 50 && found >= feasible - 2));
}

TEST_CASE("anneal solves a frustrated grid at any scale, and repeats on any number of threads") {
  for (const double scale : {1e-200, 1.0, 1e200}) {
    const FactorGraph<double> graph = random_grid(1, 14, 14, 2, scale);
    const Solution one = anneal(graph, {.max_iterations = 4, .threads = 1});
    CHECK_CLOSE(one.energy / scale, exact_minimum(graph).energy / scale);
    CHECK((anneal(graph, {.max_iterations = 4, .threads = 2}).labels == one.labels).all());
    CHECK((one.iterations == 4 && one.stop == Stop::iterations));
  }
}

TEST_CASE("anneal takes the largest double in place of a forbidden cost") {
  constexpr double huge = std::numeric_limits<double>::max();
  for (const Table& differ : {Table({2, 2}, {huge, 0, 0, huge}), Table({3, 3}, {huge, 0, 0, 0, huge, 0, 0, 0, huge})}) {
    const Grid grid(3, 3);
    FactorGraph<double> graph(grid.size(), differ.label_count(0));
    const PotentialId potential = graph.add_potential(differ);
    graph.add_factors(potential, grid.pairs({0, 1}));
    graph.add_factors(potential, grid.pairs({1, 0}));
    CHECK(anneal(graph, {.max_iterations = 1}).energy == 0);
  }
}

TEST_CASE("anneal keeps its start, its time and its memory") {
  const FactorGraph<double> graph = shapes::glass(40);
  const Solution good = anneal(graph, {.max_iterations = 3});
  CHECK(good.energy < anneal(graph, {.max_iterations = 0}).energy);
  CHECK(anneal(graph, {.initial_labels = good.labels, .time_limit = 0}).energy <= good.energy);
  detail::Run run(1, 0.1, {}, infinity, counting_clock);
  CHECK(detail::run_anneal(graph, {.max_iterations = 1000}, run).stop == Stop::time);
  CHECK(run.seconds() < 0.2);
  for (const FactorGraph<double>& model : {graph, shapes::smooth(12, 20), knotted_model(1)}) {
    const double need = detail::anneal_bytes(model, 1);
    CHECK(peak_bytes([&] { (void)anneal(model, {.max_iterations = 2, .threads = 1}); }) <= need);
    CHECK_ERROR(LimitExceeded, "anneal needs", anneal(model, {.threads = 1, .memory_limit = need - 1}));
  }
  CHECK_ERROR(InvalidInput, "max_iterations", anneal(graph, {.max_iterations = -1}));
}

}  // namespace quadrille::test
