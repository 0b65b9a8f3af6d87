#include "quadrille/cut/moves.hpp"

#include "quadrille/cut/local_search.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

Labels random_labels(const FactorGraph<double>& graph, Dice& dice) {
  Labels labels(graph.variable_count());
  for (Variable v = 0; v < labels.size(); ++v) labels[v] = dice.between(0, graph.label_count(v) - 1);
  return labels;
}

double best_mixture(const FactorGraph<double>& graph, const Labels& first, const Labels& second) {
  double least = infinity;
  for_each_labelling(FactorGraph<double>(first.size(), 2), [&](const Labels& choice) {
    least = std::min(least, graph.energy((choice == 0).select(first, second)));
  });
  return least;
}

/// A grid with metric pairs, on which every expansion can be found exactly.
FactorGraph<double> metric_model(unsigned seed, const Grid& grid, Label labels) {
  Dice dice(seed, 0.05);
  FactorGraph<double> graph(grid.size(), labels);
  for (Variable v = 0; v < grid.size(); ++v) {
    for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, l == 0 ? dice.finite_cost() : dice.cost());
  }
  graph.add_factors(graph.add_potential(Potts(labels)), grid.pairs({0, 1}), dice.uniform(0.2, 2));
  graph.add_factors(graph.add_potential(TruncatedLinear(labels, 2.5)), grid.pairs({1, 0}), dice.uniform(0.2, 1));
  return graph;
}

void check_no_expansion_gains(const FactorGraph<double>& graph, const Solution& found) {
  REQUIRE(found.energy == graph.energy(found.labels));
  for (Label alpha = 0; alpha < graph.max_label_count(); ++alpha) {
    const Labels all_alpha = Labels::Constant(found.labels.size(), alpha);
    const bool small = found.labels.size() < 12;
    CHECK_CLOSE(small ? best_mixture(graph, found.labels, all_alpha) : fuse(graph, found.labels, all_alpha).energy,
                found.energy, 1e-7);
  }
}

}  // namespace

TEST_CASE("no move raises the energy, on any kind of factor") {
  std::array<int, 3> optimal{};
  int feasible = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    const auto graph = random_model(seed, {.factors = 7, .max_arity = 5, .forbidden = 0.04});
    Dice dice(seed + 1);
    const Labels first = random_labels(graph, dice);
    const Labels second = random_labels(graph, dice);
    const std::array found = {expansion(graph, {.initial_labels = first}), fuse(graph, first, second),
                              local_search(graph, {.initial_labels = first, .region_labellings = 30, .seed = seed})};
    const double least = enumerate(graph).energy;
    const std::array best = {least, best_mixture(graph, first, second), least};
    CHECK(found[1].energy <= graph.energy(second));
    feasible += least < infinity ? 1 : 0;
    for (std::size_t k = 0; k < found.size(); ++k) {
      CHECK(found[k].energy <= graph.energy(first));
      if (found[k].energy < infinity) CHECK(found[k].energy == graph.energy(found[k].labels));
      if (found[k].status == Status::infeasible) CHECK(least == infinity);
      optimal[k] += least < infinity && close(found[k].energy, best[k]) ? 1 : 0;
    }
  }
  CHECK(optimal[0] > feasible / 2);
  CHECK(optimal[1] > feasible * 8 / 10);
  CHECK(optimal[2] > feasible * 8 / 10);
}

TEST_CASE("expansion finds every gain on metrics, P^n potentials and label costs") {
  for (unsigned seed = 0; seed < 120; ++seed) {
    INFO("seed " << seed);
    FactorGraph<double> graph = metric_model(seed, Grid(2, 4), 4);
    Dice dice(seed);
    if (seed % 4 != 0) {
      graph.add_factor(graph.add_potential(PnPotts(4, {0, 0.5, 0, 1}, 3)), {5, 0, 2, 7}, dice.weight());
      graph.add_factor(graph.add_potential(PnPotts(6, {0, 0, 0, 0}, 2.5, 1)), {1, 3, 4, 6, 2, 0}, dice.weight());
      graph.add_factor(graph.add_potential(LabelCost(8, 4, {2})), dice.permutation(8), 4);
      graph.add_factor(graph.add_potential(LabelCost(8, 4, {3, 0})), dice.permutation(8), 2);
    }
    Expansion solver(graph);
    for (int round = 0; round < 3; ++round) {
      check_no_expansion_gains(graph, solver.run());
      graph.set_unary(dice.between(0, 7), dice.between(1, 3), round == 0 ? infinity : -3);
    }
  }
}

TEST_CASE("expansion goes on from its flows, on any number of threads") {
  const Grid grid(70, 80);
  FactorGraph<double> graph = metric_model(7, grid, 5);
  Expansion solver(graph);
  const Solution first = solver.run({.threads = 1});
  check_no_expansion_gains(graph, first);
  CHECK((expansion(graph, {.threads = 2}).labels == first.labels).all());
  CHECK((solver.run().labels == first.labels).all());
  Dice dice(1);
  for (int k = 0; k < 60; ++k) graph.set_unary(dice.between(0, grid.size() - 1), dice.between(0, 4), -8);
  const Solution again = solver.run();
  CHECK(again.energy < graph.energy(first.labels));
  check_no_expansion_gains(graph, again);

  int calls = 0;
  const Solution stopped = expansion(graph, {.progress = [&](const Progress&) { return ++calls < 3; }});
  CHECK(stopped.stop == Stop::interrupted);
  CHECK(stopped.energy == graph.energy(stopped.labels));
  CHECK(expansion(graph, {.max_iterations = 1}).stop == Stop::iterations);
  CHECK(local_search(graph, {.time_limit = 0}).stop == Stop::time);
}

TEST_CASE("fusion joins the good halves of two labellings under large patches") {
  const Grid grid(8, 40);
  FactorGraph<double> graph(grid.size(), 2);
  std::vector<double> weights(64);  // the two phases of upright stripes
  for (int k = 0; k < 64; ++k) weights[k] = (k / 32 + k / 2 + k) % 2;
  graph.add_factors(graph.add_potential(Deviations(Shape(16, 2), {0, 0}, weights, 6)), grid.windows(4, 4));
  std::array<Labels, 2> halves = {Labels(grid.size()), Labels(grid.size())};
  for (Variable v = 0; v < grid.size(); ++v) {
    const bool left = v % 40 < 20;
    const int spoiled = v / 40 % 4 != 0 ? 1 : 0;
    halves[0][v] = (v + (left ? 0 : spoiled)) % 2;
    halves[1][v] = (v + (left ? spoiled : 0)) % 2;
    graph.set_unary(v, 1 - v % 2, 10);
  }
  CHECK(fuse(graph, halves[0], halves[1]).energy == 0);
  CHECK(expansion(graph, {.initial_labels = halves[0]}).energy == 0);
}

TEST_CASE("a region that holds the whole graph is solved exactly") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    FactorGraph<double> graph = random_model(seed, {.variables = 4, .min_labels = 2, .factors = 4});
    Shape shape;
    for (Variable v = 0; v < 4; ++v) shape.push_back(graph.label_count(v));
    graph.add_factor(graph.add_potential(Dice(seed).deviations(shape, 11)), {0, 1, 2, 3});
    CHECK_CLOSE(local_search(graph, {.seed = seed}).energy, enumerate(graph).energy);
  }
}

TEST_CASE("a label cost is its envelope") {
  const LabelCost cost(3, 4, {3, 1});
  CHECK(cost(std::array{0, 2, 0}) == 0);
  CHECK(cost(std::array{3, 2, 1}) == 1);
  FactorGraph<double> graph;
  const PotentialView<double> view = graph.potential(graph.add_potential(cost));
  const std::vector<double> in = Dice(1, 0.1).costs(12);
  std::vector<double> fast(12);
  std::vector<double> slow(12);
  view.min_messages(2, in, fast);
  detail::table_messages<detail::MinSum>(view.shape(), view.tabulate().data(), 2, in, slow);
  for (std::size_t k = 0; k < in.size(); ++k) CHECK_CLOSE(fast[k], slow[k]);
  CHECK_ERROR(InvalidInput, "priced label 4", LabelCost(3, 4, {4}));
}

TEST_CASE("moves on the cases that broke other libraries") {
  SECTION("a non-metric") {
    FactorGraph<double> graph(2, 3);
    graph.set_unaries({0, 9, 9, 9, 9, 0});
    graph.add_factor(graph.add_potential(TruncatedQuadratic(3, infinity)), {0, 1});
    const auto watch = [](const Progress& progress) {
      CHECK(progress.energy <= 4);
      return true;
    };
    CHECK(expansion(graph, {.initial_labels = Labels{{0, 2}}, .progress = watch}).energy == 4);
  }
  SECTION("inf - inf, and 1e20 beside 1") {
    for (const double huge : {infinity, 1e20}) {
      FactorGraph<double> graph(2, 2);
      graph.set_unaries({huge, 0, 0, 1});
      graph.add_factor(graph.add_potential(Potts(2)), {0, 1}, 3);
      CHECK(expansion(graph, {.initial_labels = Labels::Zero(2)}).energy == 1);
      CHECK(local_search(graph, {.initial_labels = Labels::Zero(2)}).energy == 1);
    }
  }
  SECTION("a forbidden start beside a huge cost is no proof") {
    FactorGraph<double> graph(1, 2);
    graph.set_unaries({infinity, 1e12});
    const Solution found = expansion(graph, {.initial_labels = Labels::Zero(1)});
    CHECK((found.status == Status::exact && found.energy == 1e12));
  }
  SECTION("a sparse factor stays sparse") {
    FactorGraph<double> graph(40, 2);
    graph.add_factor(graph.add_potential(Patterns(Shape(40, 2), std::vector(40, 1), {0}, 1)), Dice(0).permutation(40));
    CHECK((expansion(graph).labels == 1).all());
  }
  SECTION("degenerate sizes and bad input") {
    CHECK(expansion(FactorGraph<double>()).status == Status::exact);
    CHECK(local_search(FactorGraph<double>()).energy == 0);
    const FactorGraph<double> graph(1, 2);
    CHECK_ERROR(InvalidInput, "label 2 is out of range", expansion(graph, {.initial_labels = Labels::Constant(1, 2)}));
    CHECK_ERROR(InvalidInput, "expected 1 labels", fuse(graph, Labels::Zero(1), Labels::Zero(2)));
    CHECK_ERROR(InvalidInput, "region_labellings", local_search(graph, {.region_labellings = 0}));
  }
}

}  // namespace quadrille::test
