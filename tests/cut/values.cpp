// Moves on labels with values.
#include <set>

#include "quadrille/cut/local_search.hpp"
#include "quadrille/cut/moves.hpp"
#include "support/budgets.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/value_models.hpp"

namespace quadrille::test::value_moves {

/// The labels with one value in place wherever a variable has it.
Labels with_value(const FactorGraph<double>& graph, Labels labels, double value) {
  for (Variable v = 0; v < labels.size(); ++v) {
    for (Label l = 0; l < graph.label_count(v); ++l) labels[v] = graph.value(v, l) == value ? l : labels[v];
  }
  return labels;
}

/// By enumeration if the graph is small, and else by a cut on its form as tables.
void check_no_value_gains(const FactorGraph<double>& graph, const Solution& found) {
  REQUIRE(found.energy == graph.energy(found.labels));
  const detail::PlainGraph tables(graph);
  std::set<double> values;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    for (Label l = 0; l < graph.label_count(v); ++l) values.insert(graph.value(v, l));
  }
  for (const double value : values) {
    const Labels proposal = with_value(graph, found.labels, value);
    double least = fuse(*tables, found.labels, proposal).energy;
    for_each_labelling(FactorGraph<double>(proposal.size() < 10 ? proposal.size() : 0, 2), [&](const Labels& choice) {
      if (choice.size() > 0) least = std::min(least, graph.energy((choice == 0).select(found.labels, proposal)));
    });
    CHECK_CLOSE(least, found.energy, 1e-7);
  }
}

TEST_CASE("no move on values raises the energy, and fusion and local search do as they do on tables") {
  const auto check = []<Cost T>(const FactorGraph<T>& graph, Dice dice) {
    Labels first(graph.variable_count());
    Labels second(graph.variable_count());
    for (Variable v = 0; v < first.size(); ++v) {
      first[v] = dice.between(0, graph.label_count(v) - 1);
      second[v] = dice.between(0, graph.label_count(v) - 1);
    }
    const std::array found = {expansion(graph, {.initial_labels = first}), fuse(graph, first, second),
                              local_search(graph, {.initial_labels = first})};
    for (const Solution& one : found) {
      CHECK(one.energy <= graph.energy(first));
      if (one.energy < infinity) CHECK(one.energy == graph.energy(one.labels));
    }
    const detail::PlainGraph tables(graph);
    CHECK_CLOSE(found[1].energy, fuse(*tables, first, second).energy);
    CHECK_CLOSE(found[2].energy, local_search(*tables, {.initial_labels = first}).energy);
  };
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const ModelRecipe recipe{.variables = 7, .max_labels = 4, .factors = 9, .forbidden = 0.04};
    seed % 4 < 2 ? check(candidate_model<float>(seed, recipe), Dice(seed))
                 : check(candidate_model<double>(seed, recipe), Dice(seed));
  }
}

TEST_CASE("expansion finds every gain of a value on metrics, beside variables without lists and larger factors") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    Dice dice(seed, 0.05);
    FactorGraph<double> graph(3, 4);
    for (int v = 3; v < 8; ++v) graph.add_variable(random_candidates(dice, 4, 1, seed % 2 == 0));
    for (Variable v = 0; v < 8; ++v) {
      for (Label l = 0; l < graph.label_count(v); ++l) graph.set_unary(v, l, l == 0 ? dice.finite_cost() : dice.cost());
    }
    const PotentialId linear = graph.add_potential(TruncatedLinear(4, 2.5));
    graph.add_factor(linear, {2, 0}, dice.weight());  // This batch compares labels.
    graph.add_factors(graph.add_potential(Potts(4)), Grid(2, 4).pairs({0, 1}), dice.uniform(0.2, 2));
    graph.add_factors(linear, Grid(2, 4).pairs({1, 0}), dice.uniform(0.2, 1));
    if (seed % 3 == 0) graph.add_factor(graph.add_potential(PnPotts(3, {0, 0.5, 0, 1}, 3)), {2, 0, 1}, dice.weight());
    Expansion solver(graph);
    for (int round = 0; round < 3; ++round) {
      check_no_value_gains(graph, solver.run());
      const Variable v = dice.between(0, 7);
      graph.add_unary(v, graph.label_count(v) - 1, -3);
    }
  }
}

TEST_CASE("expansion of values goes on from its flows, after a stop, on any threads and in any memory") {
  FactorGraph<double> graph = view_model(1, 36, 30);
  Expansion solver(graph);
  const Solution first = solver.run({.threads = 1});
  check_no_value_gains(graph, first);
  CHECK((expansion(graph, {.threads = 2}).labels == first.labels).all());
  CHECK(expansion(graph, {.max_iterations = 1}).stop == Stop::iterations);

  Dice dice(1);
  for (int k = 0; k < 40; ++k) graph.set_unary(dice.between(0, graph.variable_count() - 1), 0, -8);
  Expansion copy = solver;
  const Solution again = copy.run();
  CHECK(again.energy < graph.energy(first.labels));
  check_no_value_gains(graph, again);

  graph.set_weight(0, 2.5);
  int calls = 0;
  const Solution stopped = solver.run({.progress = [&](const Progress&) { return ++calls < 3; }});
  CHECK(stopped.stop == Stop::interrupted);
  CHECK(stopped.energy == graph.energy(stopped.labels));
  check_no_value_gains(graph, solver.run());

  int answers = 0;
  const double least = detail::expansion_bytes(graph);
  for (double limit = least; answers < 4; limit += least / 50) {
    Solution found;
    const auto solve = [&] { found = expansion(graph, {.threads = 1, .memory_limit = limit}); };
    bool fits = false;
    CHECK(peak_bytes([&] { fits = error_text<LimitExceeded>(solve) == "nothing was thrown"; }) <= limit);
    if (fits && answers++ == 0) check_no_value_gains(graph, found);
  }
}

TEST_CASE("the move of a value takes no work in variables and factors that do not have it") {
  // Each report stands for a fixed number of steps. Each value has a stretch of the ring to itself.
  const auto work = [](int stretches) {
    FactorGraph<double> graph;
    for (int k = 0; k < stretches; ++k) graph.add_variables(20, Candidates{1.0 * k, k + 1.0});
    graph.set_unaries(Dice(1).costs(graph.total_labels()));
    const Grid line(1, graph.variable_count());
    graph.add_factors(graph.add_potential(Potts(2)), line.pairs({0, 1}));
    graph.add_factors(graph.add_potential(PnPotts(3, {0, 0}, 0.5)), line.windows(1, 3));
    int reports = 0;
    (void)expansion(graph, {.max_iterations = 1, .progress = [&](const Progress&) { return ++reports > 0; }});
    return reports;
  };
  const int large = work(1000);
  CHECK((large > 4 && large <= 15 * work(100)));
}

TEST_CASE("expansion fuses proposals whose values are all distinct, with no index of them") {
  for (const double step : {0.0, 1.0 / 16}) {
    CAPTURE(step);
    const FactorGraph<double> graph = proposal_model(40, step);
    const Labels truth = proposal_truth(40);
    const double limit = step == 0 ? 1.05 * detail::expansion_bytes(graph) : infinity;
    const Solution found = expansion(graph, {.memory_limit = limit});
    CHECK(found.energy <= graph.energy(truth));
    CHECK((found.labels != truth).count() < truth.size() / 20);
  }
}

}  // namespace quadrille::test::value_moves
