// `minimize` on labels with values, and on cost volumes.
#include "quadrille/solve/minimize.hpp"
#include "support/budgets.hpp"
#include "support/catch.hpp"
#include "support/value_models.hpp"

namespace quadrille::test::minimum_of_values {

bool ran(const Report& report, const std::string& method) { return std::ranges::count(report.methods, method) > 0; }

/// A grid of which each pixel has 100 values, of which its neighbours have most: too many for tables.
FactorGraph<float> wide_lists(int side) {
  Dice dice(1);
  FactorGraph<float> graph;
  for (Variable v = 0; v < side * side; ++v) {
    const std::vector<int> values = dice.permutation(110);
    graph.add_variable(Candidates(std::vector<double>(values.begin(), values.begin() + 100)));
  }
  graph.set_unaries(dice.costs(graph.total_labels()));
  const PotentialId potts = graph.add_potential(Potts(2));
  graph.add_factors(potts, Grid(side, side).pairs({0, 1}), 0.3);
  graph.add_factors(potts, Grid(side, side).pairs({1, 0}), 0.3);
  return graph;
}

TEST_CASE("minimize proves a small graph of values, as it does its tables") {
  for (const FactorGraph<double>& graph : {view_model(3, 9, 20), proposal_model(9, 0)}) {
    const Solution found = minimize(graph);
    CHECK(found.status == Status::exact);
    CHECK(found.energy == graph.energy(found.labels));
    CHECK_CLOSE(found.energy, minimize(*detail::PlainGraph(graph)).energy);
  }
}

TEST_CASE("minimize bounds a large graph of values in far less memory than its tables take") {
  const FactorGraph<float> graph = wide_lists(34);
  Solution found;
  CHECK(peak_bytes([&] { found = minimize(graph, {.gap = 0.01, .threads = 1}); }) <
        detail::value_table_bytes(graph) / 20);
  CHECK(found.energy == graph.energy(found.labels));
  CHECK((found.lower_bound <= found.energy && found.stop == Stop::converged));
  CHECK((ran(found, "trws") && !ran(found, "simplify")));
}

TEST_CASE("minimize keeps to its memory and its time on values") {
  for (const FactorGraph<double>& graph : {view_model(1, 30, 30), proposal_model(30, 0)}) {
    for (const double limit : {5e4, 5e5, 2e6}) {
      CAPTURE(graph.total_labels(), limit);
      Solution found;
      CHECK(peak_bytes([&] { found = minimize(graph, {.memory_limit = limit, .threads = 1}); }) <= limit);
      CHECK(found.energy == graph.energy(found.labels));
      CHECK(found.lower_bound <= found.energy);
    }
    for (const double limit : {0.0, 0.03, 0.3}) {
      CAPTURE(graph.total_labels(), limit);
      detail::Run run(1, limit, {}, 4e9, counting_clock);
      const Solution found = detail::run_minimize(graph, {}, run);
      CHECK_CLOSE(found.energy, graph.energy(found.labels));
      CHECK(run.seconds() <= 1.1 * limit + 0.2);
    }
  }
}

TEST_CASE("every stage of minimize on values claims nothing false where there is no room for tables") {
  int bounded = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const ModelRecipe recipe{.variables = 30, .max_labels = seed % 4 == 0 ? 2 : 8, .factors = 20, .forbidden = 0.01};
    const FactorGraph<double> graph = candidate_model(seed, recipe);
    const Solution proved = minimize(*detail::PlainGraph(graph));
    const Solution found = minimize(graph, {.memory_limit = detail::value_table_bytes(graph) + 4e4});
    CHECK(!ran(found, "simplify"));
    CHECK((found.lower_bound <= proved.energy || close(found.lower_bound, proved.energy)));
    if (found.energy < infinity) CHECK_CLOSE(found.energy, graph.energy(found.labels));
    bounded += found.lower_bound > -infinity ? 1 : 0;
  }
  CHECK(bounded > 20);
}

TEST_CASE("minimize works on a cost volume in less memory than the volume has") {
  const Grid grid(24, 24);
  constexpr Label labels = 1024;
  std::vector<std::uint8_t> cells(std::size_t{1} * grid.size() * labels);
  Dice dice(1);
  for (std::uint8_t& cell : cells) cell = static_cast<std::uint8_t>(dice.between(0, 255));
  FactorGraph<float> graph(CostVolume::view(cells.data(), grid.size(), labels));
  const PotentialId linear = graph.add_potential(TruncatedLinear(labels, 4));
  graph.add_factors(linear, grid.pairs({0, 1}), 10);
  graph.add_factors(linear, grid.pairs({1, 0}), 10);
  const double limit = 0.6 * static_cast<double>(cells.size());
  const auto one_cycle = [](const Progress& now) { return now.iteration < 1; };
  Solution found;
  CHECK(peak_bytes([&] { found = minimize(graph, {.memory_limit = limit, .threads = 1, .progress = one_cycle}); }) <=
        limit);
  CHECK((ran(found, "expansion") && found.energy < graph.energy(detail::starting_labels(graph))));
}

}  // namespace quadrille::test::minimum_of_values
