// The time and memory of cuts and moves, by counted work and with a clock that the tests drive.
#include "support/budgets.hpp"
#include "quadrille/cut/local_search.hpp"
#include "quadrille/cut/max_flow.hpp"
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "support/catch.hpp"
#include "support/hard_models.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

using Pairs = std::vector<std::array<Variable, 2>>;

/// Each pair costs `weight` where its labels are equal, or, with the chance `attracting`, where they differ.
void add_pairs(FactorGraph<double>& graph, const Pairs& pairs, double weight, double attracting = 0) {
  Dice dice(1);
  const std::array potentials = {graph.add_potential(Table({2, 2}, {1, 0, 0, 1})), graph.add_potential(Potts(2))};
  for (const auto& [u, v] : pairs) graph.add_factor(potentials[dice.chance(attracting) ? 1 : 0], {u, v}, weight);
}

FactorGraph<double> weak_fields(Variable variables) {
  Dice dice(2);
  FactorGraph<double> graph(variables, 2);
  for (Variable k = 0; k < 2 * variables; ++k) graph.set_unary(k / 2, k % 2, dice.between(0, 1));
  return graph;
}

/// Three hubs that repel each other and all the rest; or one, with the rest in a ring.
FactorGraph<double> hub_model(Variable degree, bool wheel) {
  const Variable hubs = wheel ? 1 : 3;
  FactorGraph<double> graph = weak_fields(hubs + degree);
  Pairs spokes;
  Pairs ring;
  for (Variable k = 0; k < degree; ++k) {
    for (Variable hub = 0; hub < hubs; ++hub) spokes.push_back({hub, hubs + k});
    ring.push_back({hubs + k, hubs + (k + 1) % degree});
  }
  add_pairs(graph, spokes, 1);
  add_pairs(graph, wheel ? ring : Pairs{{0, 1}, {1, 2}, {0, 2}}, wheel ? 2 : 1);
  return graph;
}

FactorGraph<double> glass_model(Variable side) {
  FactorGraph<double> graph = weak_fields(side * side);
  Pairs pairs;
  for (Variable v = 0; v + side < side * side; ++v) pairs.insert(pairs.end(), {{v, v + 1}, {v, v + side}});
  add_pairs(graph, pairs, 0.5, 0.5);
  return graph;
}

/// A search reports after each fixed number of steps, so its reports count its work.
template <class Solve>
int count_reports(const Solve& solve) {
  int reports = 0;
  solve([&](const Progress&) { return ++reports > 0; });
  return reports;
}

}  // namespace

TEST_CASE("ten times the degree takes cuts and moves at most 15 times the work") {
  for (const bool wheel : {false, true}) {
    std::array<std::array<int, 4>, 2> work{};
    for (const int large : {0, 1}) {
      const FactorGraph<double> graph = hub_model(large == 1 ? 30'000 : 3000, wheel);
      using Callback = const ProgressCallback&;
      work[large] = {
          count_reports([&](Callback report) { (void)qpbo(graph, {.progress = report}); }),
          count_reports(
              [&](Callback report) { (void)qpbo(graph, {.improve = true, .max_iterations = 1, .progress = report}); }),
          count_reports([&](Callback report) { (void)expansion(graph, {.max_iterations = 1, .progress = report}); }),
          count_reports(
              [&](Callback report) { (void)local_search(graph, {.max_iterations = 1, .progress = report}); })};
    }
    for (std::size_t k = 0; k < 4; ++k) {
      INFO("wheel " << wheel << ", solver " << k);
      CHECK(work[1][k] > 2);
      CHECK(work[1][k] <= 15 * (work[0][k] + 1));  // The steps after the last report are not heard of.
    }
  }
}

TEST_CASE("a long path that is cut off takes linear work") {
  const auto work = [](Variable length) {
    FactorGraph<double> graph(length, 2);
    graph.add_factors(graph.add_potential(Potts(2)), Grid(0, {length}).pairs({1}), 9);
    graph.set_unary(0, 1, 1);
    graph.set_unary(length - 1, 0, 2);
    return count_reports(
        [&](const ProgressCallback& report) { CHECK(qpbo(graph, {.threads = 1, .progress = report}).energy == 1); });
  };
  CHECK(work(100'000) <= 15 * (work(10'000) + 1));
}

TEST_CASE("probing and improving a dense model keep to the clock, and hear an interruption") {
  constexpr Variable variables = 200;
  FactorGraph<double> graph = weak_fields(variables);
  Pairs pairs;
  for (Variable u = 0; u < variables; ++u) {
    for (Variable v = 0; v < u; ++v) pairs.push_back({u, v});
  }
  add_pairs(graph, pairs, 1, 0.5);
  for (const bool probe : {false, true}) {
    const QpboOptions options{.probe = probe, .improve = !probe};
    detail::Run run(1, 0.2, {}, infinity, counting_clock);
    const QpboSolution found = detail::run_qpbo(graph, options, run);
    CHECK(found.stop == Stop::time);
    CHECK(found.seconds < 0.3);
    CHECK(found.energy == graph.energy(found.labels));

    // The first round alone reports many times.
    int reports = 0;
    detail::Run heard(1, infinity, [&](const Progress& now) { return now.stage == "qpbo" || ++reports < 20; });
    const QpboSolution stopped = detail::run_qpbo(graph, options, heard);
    CHECK(stopped.stop == Stop::interrupted);
    CHECK(stopped.iterations == 0);
    CHECK(reports == 20);
  }
}

TEST_CASE("cuts and moves refuse before they start unless they fit, and need no room for a grid") {
  const FactorGraph<double> graph = glass_model(60);
  const ProgressCallback never = [](const Progress&) {
    FAIL("it has started");
    return true;
  };
  const double for_qpbo = detail::qpbo_bytes(graph);
  const double for_expansion = detail::expansion_bytes(graph);
  CHECK_ERROR(LimitExceeded, "qpbo needs", qpbo(graph, {.progress = never, .memory_limit = for_qpbo - 1}));
  CHECK_ERROR(LimitExceeded, "qpbo needs", qpbo(graph, {.probe = true, .progress = never, .memory_limit = for_qpbo}));
  CHECK_ERROR(LimitExceeded, "expansion needs",
              expansion(graph, {.progress = never, .memory_limit = for_expansion - 1}));
  CHECK_ERROR(LimitExceeded, "local search needs", local_search(graph, {.progress = never, .memory_limit = 1e3}));

  const QpboSolution on_grid = qpbo(graph);
  const QpboSolution on_lists = qpbo(graph, {.memory_limit = for_qpbo});
  CHECK(on_lists.lower_bound == on_grid.lower_bound);
  CHECK(((on_lists.persistent < 0) == (on_grid.persistent < 0)).all());
  CHECK((on_grid.persistent >= 0).count() > 100);
  CHECK(expansion(graph, {.memory_limit = for_expansion}).energy < on_grid.energy);
}

TEST_CASE("max-flow keeps to its memory where the last edge spoils a grid") {
  constexpr Variable nodes = 2000;
  MaxFlow<double> network(nodes, 8 * nodes + 1);
  for (Variable k = 0; k < 8 * (nodes - 8); ++k) network.add_edge(k / 8, k / 8 + 1 + k % 8, 1);
  network.add_edge(0, nodes - 1, 1);
  constexpr double limit = 180.0 * nodes;  // for the grid or the lists, but not for both
  CHECK(peak_bytes([&] { network.solve({.memory_limit = limit}); }) <= limit);
}

TEST_CASE("local search keeps to its budgets in the largest regions") {
  FactorGraph<double> clique(18, 2);
  clique.add_factor(clique.add_potential(PnPotts(18, {0, 0}, 1)), Dice(0).permutation(18));
  CHECK(peak_bytes([&] { (void)local_search(clique, {.region_labellings = 1 << 30, .memory_limit = 1e6}); }) <= 1e6);

  const FactorGraph<double> dense = dense_spin_glass(30);
  detail::Run run(1, 0.03, {}, infinity, counting_clock);
  const Solution found = detail::run_local_search(dense, {.region_labellings = 1 << 30}, run);
  CHECK((found.stop == Stop::time && found.iterations == 1));
  CHECK(found.energy == dense.energy(found.labels));
}

}  // namespace quadrille::test
