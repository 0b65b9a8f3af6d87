// TRW-S with messages in bytes: true bounds on the model's own costs, and nearly the answers of full messages.
#ifdef _OPENMP
#include <omp.h>
#endif

#include "quadrille/passing/detail/narrow_trws/plan.hpp"
#include "quadrille/passing/trws.hpp"
#include "support/budgets.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test::narrow_trws {

TrwsOptions narrow(int iterations, int threads = 1) {
  return {.max_iterations = iterations, .tolerance = 0, .threads = threads, .precision = Precision::narrow};
}

template <Cost T>
bool suits(const FactorGraph<T>& graph) {
  return detail::plan_narrow_trws(graph, detail::Run()).has_value();
}

template <Cost T>
PotentialId add_distance(FactorGraph<T>& graph, int kind, Label labels, double limit) {
  if (kind == 0) return graph.add_potential(Potts(labels));
  if (kind == 1) return graph.add_potential(TruncatedLinear(labels, limit));
  return graph.add_potential(TruncatedQuadratic(labels, limit));
}

/// Variables of `labels` labels or, as `windows`, with runs of values of various starts and lengths.
template <Cost T>
FactorGraph<T> unaries_only(Dice& dice, int variables, Label labels, bool windows, double unit) {
  FactorGraph<T> graph;
  for (Variable v = 0; v < variables; ++v) {
    const int first = dice.chance(0.1) ? dice.between(-400, 400) : dice.between(-labels, labels) / 2;
    const int last = first + labels - (dice.chance(0.3) ? dice.between(1, (labels + 1) / 2) : 1);
    windows&& dice.chance(0.9) ? graph.add_variable(Candidates::box({first}, {last})) : graph.add_variable(labels);
    for (Label l = 0; l < graph.label_count(v); ++l) graph.set_unary(v, l, unit * (dice.cost() + dice.between(0, 5)));
  }
  graph.add_constant(dice.finite_cost());
  return graph;
}

template <Cost T>
void use_bytes(FactorGraph<T>& graph, Dice& dice, int most, bool computed) {
  const Label labels = graph.common_label_count();
  std::vector<std::uint8_t> cells(graph.total_labels());
  for (std::uint8_t& cell : cells) cell = static_cast<std::uint8_t>(dice.between(0, most));
  const auto formula = [=](Variable v, Label l) { return cells[v * labels + l]; };
  graph.set_unaries(computed ? CostVolume::computed(graph.variable_count(), labels, formula)
                             : CostVolume(cells, labels));
}

/// A 2 x 3 grid with stencils, explicit scopes or both.
template <Cost T>
FactorGraph<T> small_model(unsigned seed) {
  Dice dice(seed, 0.1);
  const Grid grid(2, 3);
  const Label labels = dice.between(2, 4);
  FactorGraph<T> graph = unaries_only<T>(dice, grid.size(), labels, dice.chance(0.4), 1);
  const bool bytes = graph.common_label_count() > 0 && dice.chance(0.3);
  const int heavy = bytes && dice.chance(0.3) ? 60 : 1;
  if (bytes) use_bytes(graph, dice, heavy > 1 ? 255 : 8, dice.chance(0.3));
  const auto potential = [&] {
    return add_distance(graph, dice.between(0, 2), labels, 0.5 + std::abs(dice.finite_cost()));
  };
  const std::array<std::vector<int>, 4> shifts = {{{0, 1}, {-1, 0}, {1, -1}, {1, 2}}};
  const int stencils = std::array{0, 0, 1, 2, 2, 2, 3, 4}[dice.between(0, 7)];
  for (int k = 0; k < stencils; ++k) {
    std::vector<double> weights(grid.pairs(shifts[k]).size());
    for (double& weight : weights) weight = heavy * dice.weight();
    graph.add_factors(potential(), grid.pairs(shifts[k]), weights);
  }
  for (int k = stencils == 0 || dice.chance(0.2) ? dice.between(1, 12) : 0; k > 0; --k) {
    const std::vector<int> order = dice.permutation(grid.size());
    graph.add_factor(potential(), {order[0], order[1]}, heavy * dice.weight());
  }
  return graph;
}

struct ImageRecipe {
  Grid grid;
  Label labels;
  int kind = 1;
  double limit = 4;
  std::vector<std::vector<int>> shifts = {{0, 1}, {1, 0}};
  bool windows = false, explicit_scopes = false;
};

/// Its costs are whole numbers on even seeds.
FactorGraph<float> image_model(unsigned seed, const ImageRecipe& recipe) {
  Dice dice(seed, 0.02);
  const double unit = recipe.kind == 0 ? 1 : std::ceil(recipe.limit / 4);
  FactorGraph<float> graph = unaries_only<float>(dice, recipe.grid.size(), recipe.labels, recipe.windows, unit);
  const PotentialId distance = add_distance(graph, recipe.kind, recipe.labels, recipe.limit);
  for (const std::vector<int>& shift : recipe.shifts) {
    const Stencil pairs = recipe.grid.pairs(shift);
    std::vector<double> weights(pairs.size());
    std::vector<Variable> scopes;
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      weights[k] = recipe.limit > 60 ? 1 : dice.weight();
      for (const Variable delta : pairs.deltas()) scopes.push_back(pairs.origin(k) + delta);
    }
    recipe.explicit_scopes ? graph.add_factors(distance, scopes, weights) : graph.add_factors(distance, pairs, weights);
  }
  return graph;
}

template <Cost T>
bool check_against_enumeration(unsigned seed) {
  const FactorGraph<T> graph = small_model<T>(seed);
  const double least = enumerate(graph).energy;
  TrwsOptions options = narrow(static_cast<int>(seed % 7));
  options.progress = [&](const Progress& now) {
    if (suits(graph)) CHECK(now.lower_bound <= least + 1e-9);
    return true;
  };
  const Solution found = trws(graph, options);
  CHECK(found.lower_bound <= least + 1e-9);
  if (found.labels.size() > 0) CHECK_CLOSE(found.energy, graph.energy(found.labels));
  if (detail::is_proved(found)) CHECK_CLOSE(found.energy, least);
  if (suits(graph)) CHECK(found.status != Status::unreliable);
  return suits(graph);
}

TEST_CASE("narrow TRW-S claims nothing false, at any iteration") {
  unsigned narrow_runs = 0;
  for (unsigned seed = 0; seed < model_count(600); ++seed) {
    CAPTURE(seed);
    narrow_runs += seed % 4 < 2 ? check_against_enumeration<float>(seed) : check_against_enumeration<double>(seed);
  }
  CHECK(narrow_runs > 0.8 * model_count(600));
}

TEST_CASE("narrow TRW-S picks no padding where all labels of a variable are forbidden") {
  FactorGraph<float> graph;
  graph.add_variable(Candidates::box({3}, {4}));
  graph.add_variable(Candidates::box({0}, {2}));
  graph.add_variable(2);
  for (const Label l : {0, 1, 2}) graph.set_unary(1, l, infinity);
  graph.add_factor(graph.add_potential(Potts(2)), {0, 1});
  REQUIRE(suits(graph));
  CHECK(trws(graph, narrow(2)).status == Status::infeasible);
}

/// By dynamic programming, for factors between consecutive variables.
double least_of_chain(const FactorGraph<float>& graph) {
  std::vector<double> best(graph.label_count(0), graph.constant());
  for (Variable v = 0;; ++v) {
    for (Label l = 0; l < graph.label_count(v); ++l) best[l] += graph.unary(v, l);
    if (v + 1 == graph.variable_count()) return std::ranges::min(best);
    std::vector<double> next(graph.label_count(v + 1), infinity);
    const Batch<float> batch = graph.batch(0);
    for (Label a = 0; a < graph.label_count(v); ++a) {
      for (Label b = 0; b < graph.label_count(v + 1); ++b)
        next[b] = std::min(next[b], best[a] + batch.weight(v) * batch.cost(v, std::array{a, b}));
    }
    best = next;
  }
}

TEST_CASE("narrow TRW-S solves a chain, with rows of any length and terms of any reach") {
  for (unsigned seed = 0; seed < 240; ++seed) {
    Dice dice(seed);
    const ImageRecipe recipe{.grid = {1, 7},
                             .labels = std::array{5, 16, 17, 32, 50, 64, 90}[dice.between(0, 6)],
                             .kind = dice.between(0, 2),
                             .limit = std::array{2.0, 3.0, 5.0, 9.0, 17.0, 40.0, 70.0}[dice.between(0, 6)],
                             .shifts = {{0, 1}},
                             .windows = dice.chance(0.5)};
    CAPTURE(seed, recipe.labels, recipe.kind, recipe.limit, recipe.windows);
    const FactorGraph<float> graph = image_model(seed, recipe);
    const double least = least_of_chain(graph);
    const Solution found = trws(graph, narrow(1));
    CHECK(suits(graph));
    CHECK_CLOSE(found.lower_bound, least);
    CHECK(found.energy <= least + (seed % 2 == 0 ? 0 : recipe.limit / 10));
  }
}

std::vector<ImageRecipe> image_recipes() {
  const std::vector<std::vector<int>> eight = {{0, 1}, {1, 0}, {1, 1}, {1, -1}};
  return {{.grid = {13, 21}, .labels = 9, .kind = 0},
          {.grid = {9, 14}, .labels = 32, .kind = 2, .limit = 10},
          {.grid = {9, 11}, .labels = 60, .limit = 20},
          {.grid = {6, 9}, .labels = 100},
          {.grid = {11, 40}, .labels = 16, .limit = 2},
          {.grid = {9, 24}, .labels = 16, .windows = true},
          {.grid = {9, 10}, .labels = 24, .kind = 2, .limit = 6, .windows = true},
          {.grid = {9, 20}, .labels = 7, .shifts = eight},
          {.grid = {3, 5, 10}, .labels = 20, .shifts = {{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}},
          {.grid = {9, 14}, .labels = 12, .explicit_scopes = true},
          {.grid = {8, 9}, .labels = 20, .shifts = eight, .windows = true, .explicit_scopes = true}};
}

TEST_CASE("narrow TRW-S comes close to full messages on grids") {
  for (unsigned seed = 0; const ImageRecipe& recipe : image_recipes()) {
    for (const bool bytes : {false, true}) {
      CAPTURE(seed, bytes);
      FactorGraph<float> graph = image_model(seed, recipe);
      Dice dice(++seed / 3);
      if (bytes && !recipe.windows) use_bytes(graph, dice, 30, false);
      REQUIRE(suits(graph));
      const Solution found = trws(graph, narrow(30));
      const Solution full = trws(graph, {.max_iterations = 30, .tolerance = 0, .threads = 1});
      CHECK(found.lower_bound <= full.energy + 1e-9);
      CHECK(found.lower_bound >= 0.99 * full.lower_bound);
      CHECK(found.energy <= 1.08 * full.energy);
    }
  }
}

#ifdef _OPENMP
TEST_CASE("narrow TRW-S gives the same answer on any number of threads") {
  const int usual = omp_get_max_threads();
  omp_set_num_threads(5);
  for (const ImageRecipe& recipe : {ImageRecipe{.grid = {50, 250}, .labels = 3},
                                    ImageRecipe{.grid = {40, 250}, .labels = 3, .shifts = {{1, -3}, {-5, 0}}},
                                    ImageRecipe{.grid = {70, 100}, .labels = 3, .explicit_scopes = true}}) {
    const FactorGraph<float> graph = image_model(1, recipe);
    const Solution one = trws(graph, narrow(3));
    const Solution five = trws(graph, narrow(3, 5));
    CHECK((one.labels == five.labels).all());
    CHECK(one.lower_bound == five.lower_bound);
  }
  omp_set_num_threads(usual);
}
#endif

TEST_CASE("narrow TRW-S reads a volume of bytes in place, and keeps to its memory") {
  FactorGraph<float> graph = image_model(1, {.grid = {30, 30}, .labels = 250});
  const auto cells = static_cast<double>(graph.total_labels());
  const auto within = [&](double bytes) {
    TrwsOptions options = narrow(2);
    options.memory_limit = bytes;
    Solution found;
    CHECK(peak_bytes([&] { found = trws(graph, options); }) <= bytes);
    CHECK(found.lower_bound > -infinity);
    CHECK(found.energy < infinity);
    return found;
  };
  const Solution words = within(6 * cells);
  const Solution bytes = within(4.5 * cells);  // Room for rounded unaries only as bytes.
  CHECK(bytes.lower_bound <= words.energy + 1e-9);
  CHECK(bytes.energy <= 1.2 * words.energy);
  CHECK_ERROR(LimitExceeded, "trws needs", trws(graph, {.memory_limit = 3 * cells, .precision = Precision::narrow}));
  Dice dice(2);
  use_bytes(graph, dice, 40, false);
  (void)within(3.1 * cells);
}

TEST_CASE("narrow TRW-S leaves a model that does not suit it to full messages") {
  const ImageRecipe recipe{.grid = {5, 6}, .labels = 20};
  std::vector<FactorGraph<float>> models(4, image_model(1, recipe));
  models[0].add_factor(models[0].add_potential(Dice(1).table({20, 20})), {3, 9});
  models[1].add_factor(PotentialId{0}, {3, 9}, 1e6);
  models[2].add_factor(models[2].add_potential(TruncatedQuadratic(20, infinity)), {3, 9}, 0.01);
  models[3].add_factor(PotentialId{0}, {3, models[3].add_variable(Candidates{1, 3, 4})});
  for (const FactorGraph<float>& graph : models) {
    CHECK(!suits(graph));
    const Solution full = trws(graph, {.max_iterations = 5, .tolerance = 0, .threads = 1});
    CHECK(trws(graph, narrow(5)).lower_bound == full.lower_bound);
  }
}

TEST_CASE("a Trws keeps its narrow messages while they suit the graph") {
  FactorGraph<float> graph = image_model(6, {.grid = {12, 12}, .labels = 10});
  Trws solver(graph);
  (void)solver.run(narrow(2));
  CHECK(solver.run(narrow(3)).lower_bound == trws(graph, narrow(5)).lower_bound);
  CHECK_ERROR(InvalidInput, "narrow", solver.label_bounds());

  graph.set_unary(70, 3, -100);
  const Solution again = solver.run(narrow(1));
  CHECK(again.labels[70] == 3);
  CHECK(again.lower_bound > trws(graph, narrow(1)).lower_bound);

  graph.set_weight(0, 7);
  CHECK(solver.run(narrow(2)).lower_bound == trws(graph, narrow(2)).lower_bound);
  (void)solver.run({.max_iterations = 2});
  CHECK(solver.label_bounds().size() == graph.total_labels());
  graph.add_variable(2);
  CHECK_ERROR(InvalidInput, "has gained", solver.run(narrow(1)));
}

TEST_CASE("narrow TRW-S has an answer soon after any time limit") {
  const FactorGraph<float> graph = image_model(3, {.grid = {40, 60}, .labels = 40});
  for (const double limit : {0.0, 0.003, 0.02, 0.1}) {
    detail::Run run(1, limit, {}, infinity, counting_clock);
    const Solution found = detail::run_trws(graph, narrow(1 << 20), run);
    CHECK(found.stop == Stop::time);
    CHECK(found.seconds <= 1.1 * limit + 0.2);
    CHECK(found.energy == graph.energy(found.labels));
  }
}

}  // namespace quadrille::test::narrow_trws
