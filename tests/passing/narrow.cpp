#include <map>

#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/detail/bp_impl.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test::passing_narrow {

/// By the number of the factor, as `visit_messages` gives them.
using Messages = std::map<std::size_t, std::vector<double>>;

constexpr Precision narrow = Precision::narrow;

template <Cost T>
detail::NarrowPlan plan_of(const FactorGraph<T>& graph) {
  detail::Run run;
  return detail::plan_narrow(graph, run);
}

/// The messages after a sweep at each of the heats.
template <Cost T>
Messages messages_after(const FactorGraph<T>& graph, const detail::NarrowPlan& plan, const std::vector<double>& heats) {
  detail::Run run;
  detail::BpEngine<detail::MinSum, T> engine(graph, run, 0, plan);
  for (const double heat : heats) engine.sweep(0, run, heat);
  Messages all;
  engine.visit_messages([&](const Factor<T>& factor, const T* messages) {
    all[factor.index].assign(messages, messages + factor.scope.size() * engine.beliefs().width(0));
  });
  return all;
}

/// The same for one window, by the potential's plain formula in the order of its tiles and groups.
template <Cost T>
Messages plain_messages_after(const FactorGraph<T>& graph, const detail::Window& window,
                              const std::vector<double>& heats) {
  const Batch<T> batch = graph.batch(0);
  const double overlap = std::max(1.0, 1.0 * batch.size * batch.potential.arity() / batch.stencil->grid().size());
  detail::Beliefs<T> beliefs(graph);
  beliefs.reset_to_unaries();
  std::vector<std::vector<T>> messages(batch.size, std::vector<T>(batch.potential.arity() * beliefs.width(0)));
  std::vector<Variable> buffer;
  std::vector<double> in;
  const auto update = [&](std::size_t k, double heat) {
    const Scope scope = batch.scope(k, buffer);
    std::vector<T> taken = messages[k];
    for (T& message : taken) message *= static_cast<T>(std::round(1 + heat * (overlap - 1)));
    detail::read_cavities(beliefs, scope, taken.data(), in);
    std::vector<double> out(in.size());
    batch.potential.min_messages(batch.weight(k), in, out);
    for (std::size_t i = 0; i < scope.size(); ++i)
      beliefs.write(scope[i], &messages[k][i * beliefs.width(0)], &out[i * graph.label_count(0)], 0);
  };
  for (const double heat : heats) {
    for (const std::vector<detail::Chunk>& phase : window.phases()) {
      for (const detail::Chunk chunk : phase) {
        const detail::Window::Tile& tile = window.tiles()[chunk.begin];
        for (std::size_t y = 0; y < tile.rows; ++y) {
          window.for_each_group(tile, y, [&](std::size_t x, std::size_t patches, std::size_t /*bytes*/) {
            for (std::size_t p = 0; p < patches; ++p)
              update((tile.y + y) * batch.stencil->row_size() + tile.x + x + p * window.width(), heat);
          });
        }
      }
    }
  }
  Messages all;
  for (std::size_t k = 0; k < batch.size; ++k) all[k].assign(messages[k].begin(), messages[k].end());
  return all;
}

/// Whole weights of at most `range`, which one has, so that the unit is 1 and nothing is rounded. The functions differ
/// in a few positions, and so compete.
Deviations whole_functions(Dice& dice, int arity, Label labels, int functions, int range) {
  std::vector<double> common(arity * labels);
  for (std::size_t k = 0; k < common.size(); ++k)
    common[k] = k % labels == k / labels % labels ? 0 : dice.between(1, range);
  common[1] = range;
  std::vector<double> offsets(functions);
  std::vector<double> weights;
  for (double& offset : offsets) {
    offset = dice.between(0, range);
    std::vector<double> own = common;
    for (int changes = 0; changes < 3; ++changes) {
      const auto position = own.begin() + dice.between(0, arity - 1) * labels;
      std::rotate(position, position + dice.between(0, labels - 1), position + labels);
    }
    weights.insert(weights.end(), own.begin(), own.end());
  }
  return {Shape(arity, labels), offsets, weights, dice.chance(0.5) ? infinity : range * std::ceil(2 + arity / 6.0)};
}

/// Whole unaries of up to `size`. With `hard`, a few are forbidden or huge.
template <Cost T>
FactorGraph<T> whole_unaries(Dice& dice, Variable variables, Label labels, int size, bool hard = true) {
  FactorGraph<T> graph(variables, labels);
  for (Variable v = 0; v < variables; ++v) {
    for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, dice.between(0, size));
    if (hard && dice.chance(0.04)) graph.set_unary(v, dice.between(0, labels - 1), dice.chance(0.5) ? infinity : 1e6);
  }
  return graph;
}

template <Cost T, class Weights = double>
void add_spelled_out(FactorGraph<T>& graph, PotentialId id, const Stencil& stencil, const Weights& weights = 1) {
  std::vector<Variable> scopes;
  for (std::size_t k = 0; k < stencil.size(); ++k) {
    for (const Variable delta : stencil.deltas()) scopes.push_back(stencil.origin(k) + delta);
  }
  graph.add_factors(id, scopes, weights);
}

/// A noisy image of slanted stripes, a prior that knows them, and pairs at three shifts.
template <Cost T>
FactorGraph<T> stripes(unsigned seed, const Grid& grid, Label labels, double weight = 1, bool as_scopes = false) {
  Dice dice(seed);
  const auto stripe = [&](int y, int x) { return (y + x) / 2 % labels; };
  FactorGraph<T> graph(grid.size(), labels);
  for (Variable v = 0; v < grid.size(); ++v) {
    const Label seen = dice.chance(0.4) ? dice.between(0, labels - 1) : stripe(v / grid.columns(), v % grid.columns());
    for (Label l = 0; l < labels; ++l) graph.set_unary(v, l, l == seen ? 0 : dice.uniform(0.8, 1.2));
  }
  std::vector<double> weights;
  for (int k = 0; k < 2 * labels * 20 * labels; ++k) {
    const int pixel = k / labels % 20;
    const bool wanted = k % labels == stripe(pixel / 5 + k / labels / 20, pixel % 5);
    weights.push_back(wanted ? dice.uniform(0, 0.01) : dice.uniform(0.05, 0.2));
  }
  const PotentialId prior =
      graph.add_potential(Deviations(Shape(20, labels), std::vector(2 * labels, 0.1), weights, 1.5));
  as_scopes ? add_spelled_out(graph, prior, grid.windows(4, 5), weight)
            : (void)graph.add_factors(prior, grid.windows(4, 5), weight);
  const PotentialId potts = graph.add_potential(Potts(labels));
  for (const std::vector<int>& shift : {std::vector{1, -1}, {0, 1}, {0, 12}})
    graph.add_factors(potts, grid.pairs(shift), 0.05);
  return graph;
}

template <Cost T>
void check_window(unsigned seed, Label labels, int height, int width, int functions, std::array<int, 2> sites) {
  CAPTURE(seed, labels, height, width, functions, sites[0], sites[1]);
  Dice dice(seed);
  const Grid grid(seed % 5, {height + sites[0] - 1, width + sites[1] - 1});
  FactorGraph<T> graph =
      whole_unaries<T>(dice, grid.first() + grid.size() + 2, labels, 40 + 20 * std::min(sites[0], height));
  // The rectangle in any order, around its site.
  std::vector<int> offsets;
  for (const int i : dice.permutation(height * width))
    offsets.insert(offsets.end(), {i / width - height / 2, i % width - width / 3});
  const int range = std::min(127, 16000 / (height * width));
  graph.add_factors(graph.add_potential(whole_functions(dice, height * width, labels, functions, range)),
                    Stencil(grid, offsets));
  const detail::NarrowPlan plan = plan_of(graph);
  REQUIRE(plan.unit == 1);
  REQUIRE(plan.patches[0].window);
  const std::vector<double> heats = {0, 0.3125, 0, 0, 0};
  CHECK((messages_after(graph, plan, heats) == plain_messages_after(graph, *plan.patches[0].window, heats)));
  const Solution found = belief_propagation(graph, {.max_iterations = 2, .precision = narrow});
  CHECK(found.energy == graph.energy(found.labels));
}

TEST_CASE("on whole costs, narrow windows pass exactly the plain messages, at awkward sizes") {
  unsigned seed = 0;
  for (const Label labels : {2, 3, 8}) {
    for (const auto [height, width] : {std::array{1, 3}, {7, 1}, {4, 4}, {3, 11}, {8, 8}, {10, 10}, {8, 16}, {3, 43}}) {
      if (labels == 8 && height * width > 33) continue;
      const int functions = std::array{1, 15, 16, 35, 70}[++seed % 5];
      const std::array<int, 2> sites = {seed % 3 == 0 ? 1 : 3, seed % 4 == 0 ? 5 : std::min(2 * width + 3, 21)};
      seed % 2 == 0 ? check_window<float>(seed, labels, height, width, functions, {sites[0], sites[1] + 1})
                    : check_window<double>(seed, labels, height, width, functions, sites);
    }
  }
  check_window<float>(++seed, 2, 2, 3, 4, {13, 270});  // Tiles of all four colours.
  check_window<double>(++seed, 3, 3, 2, 2, {9, 130});
  check_window<float>(++seed, 2, 17, 17, 130, {2, 3});
}

TEST_CASE("on whole costs, narrow scopes pass exactly the floating messages, at awkward sizes") {
  unsigned seed = 0;
  for (const Label labels : {2, 3, 8}) {
    for (const int arity : {3, 8, 15, 32, 33, 64, 100, 129}) {
      Dice dice(++seed);
      CAPTURE(labels, arity, seed);
      const Grid grid(3, arity + (arity < 10 ? 90 : 8));
      auto graph = whole_unaries<float>(dice, grid.size(), labels, 200);
      const PotentialId id =
          graph.add_potential(whole_functions(dice, arity, labels, std::array{1, 15, 16, 70}[seed % 4], 127));
      if (seed % 3 == 0) add_spelled_out(graph, id, grid.windows(1, arity));
      if (seed % 3 == 1) graph.add_factors(id, grid.windows({1, arity}, 2));
      for (int f = 0; f < 9 && seed % 3 == 2; ++f) {
        std::vector<Variable> scope = dice.permutation(grid.size());
        scope.resize(arity);
        graph.add_factor(id, scope, f == 4 ? 0 : 1);
      }
      const detail::NarrowPlan plan = plan_of(graph);
      REQUIRE(plan.unit == 1);
      REQUIRE(!plan.patches[0].window);
      CHECK((messages_after(graph, plan, {0, 0, 0, 0}) == messages_after(graph, {}, {0, 0, 0, 0})));
    }
  }
}

TEST_CASE("on any costs, a narrow message is within twice its arity of units of the floating one") {
  int rounded_models = 0;
  for (unsigned seed = 1; seed < 60; seed += 2) {
    CAPTURE(seed);
    Dice dice(seed);
    const Label labels = dice.between(2, 5);
    const int arity = dice.between(3, 12);
    const Grid grid(6, arity);
    FactorGraph<double> graph(grid.size(), labels);
    graph.set_unaries(dice.costs(graph.unaries().size()));
    const std::vector<double> weights = {0.9, 1e-6, 0.5, 1, 1e-3, 0.7};
    graph.add_factors(graph.add_potential(dice.deviations(Shape(arity, labels), 9)), grid.windows(1, arity), weights);
    const detail::NarrowPlan plan = plan_of(graph);
    if (plan.unit == 0) continue;
    ++rounded_models;
    const Messages rounded = messages_after(graph, plan, {0});
    for (const auto& [factor, exact] : messages_after(graph, {}, {0})) {
      double worst = 0;
      for (std::size_t k = 0; k < exact.size(); ++k)
        worst = std::max(worst, std::abs(rounded.at(factor)[k] - exact[k]));
      CHECK(worst <= 2 * arity * plan.unit * weights[factor] + 1e-12);
    }
  }
  CHECK(rounded_models > 20);
}

TEST_CASE("no narrow sum wraps: the largest weights on the largest patches, against any unaries") {
  // Every weight is the largest, and all patches say the same.
  const auto unanimous = [](int arity, Label labels, int range) {
    std::vector<double> weights(2 * arity * labels, range);
    for (int i = 0; i < 2 * arity; ++i) weights[i * labels + (i < arity ? 0 : 1)] = 0;
    return Deviations(Shape(arity, labels), {0.0, 1.0 * range * arity}, weights);
  };
  const auto opposed = [](Variable variables, Label labels) {
    FactorGraph<double> graph(variables, labels);
    const std::array<double, 8> costs = {infinity, 1e30, 40000, 32767, 16001, 15000, 200, 100};
    for (Variable v = 0; v < variables; ++v) graph.set_unary(v, v % 3 == 0 ? 0 : 1, costs[v % 8]);
    return graph;
  };
  for (const auto [side, labels] : {std::array{11, 2}, {11, 3}, {25, 2}}) {
    CAPTURE(side, labels);
    const Grid grid(2 * side, 2 * side);
    FactorGraph<double> graph = opposed(grid.size(), labels);
    graph.add_factors(graph.add_potential(unanimous(side * side, labels, std::min(127, 16000 / side / side))),
                      grid.windows(side, side));
    const detail::NarrowPlan plan = plan_of(graph);
    REQUIRE(plan.unit == 1);
    CHECK((messages_after(graph, plan, {0, 0}) == plain_messages_after(graph, *plan.patches[0].window, {0, 0})));
    CHECK(belief_propagation(graph, {.max_iterations = 9, .precision = narrow}).energy ==
          belief_propagation(graph, {.max_iterations = 9}).energy);
  }
  // The largest arity; and more factors on a variable than 16 bits could add up.
  for (const auto [arity, factors] : {std::array{1 << 14, 5}, {4, 700}}) {
    FactorGraph<double> graph = opposed(arity + 4, 2);
    const PotentialId id = graph.add_potential(unanimous(arity, 2, 127));
    for (int f = 0; f < factors; ++f) graph.add_factors(id, Labels::LinSpaced(arity, f % 5, f % 5 + arity - 1));
    const detail::NarrowPlan plan = plan_of(graph);
    REQUIRE(plan.unit == 1);
    CHECK((messages_after(graph, plan, {0, 0}) == messages_after(graph, {}, {0, 0})));
  }
}

TEST_CASE("halved pair messages are the floating ones to eight bits") {
  const auto check = []<Cost T>(FactorGraph<T> graph, const std::vector<int>& shift, int step) {
    Dice dice(shift[1] + 50);
    const Stencil pairs(Grid(11, 45), {0, 0, shift[0], shift[1]}, step);
    std::vector<double> weights(step == 1 && shift[1] % 2 == 0 ? 1 : pairs.size(), 0.3);
    for (std::size_t k = 1; k < weights.size(); ++k) weights[k] = 0.1 * dice.weight();
    graph.add_factors(graph.add_potential(Table({2, 2}, {0.1, 0.9, shift[1] < 0 ? -1.5 : 0.7, 0.0})), pairs, weights);
    const detail::NarrowPlan plan = plan_of(graph);
    REQUIRE(plan.takes(1));
    const Messages halved = messages_after(graph, plan, {0, 0});
    double worst = 0;
    for (const auto& [factor, exact] : messages_after(graph, {}, {0, 0})) {
      for (std::size_t k = 0; k < exact.size(); ++k) worst = std::max(worst, std::abs(halved.at(factor)[k] - exact[k]));
    }
    CHECK(worst < 1.0 / 128);
  };
  // The patches lie apart from the pairs, and are only there to make the model narrow.
  Dice dice(1, 0.02);
  FactorGraph<double> graph(11 * 45 + 30, 2);
  for (Variable v = 0; v < graph.variable_count(); ++v) graph.set_unary(v, v % 2, dice.cost());
  graph.add_factors(graph.add_potential(whole_functions(dice, 4, 2, 2, 127)), Grid(11 * 45, {5, 6}).windows(2, 2),
                    1e-5);
  for (const std::vector<int>& shift : {std::vector{0, 1}, {0, 8}, {0, -15}, {0, 16}, {0, 41}, {1, 0}, {2, -7}}) {
    CAPTURE(shift[0], shift[1]);
    check(graph, shift, 1);
    check(to_factor_graph<float>(graph), shift, 1);
    check(graph, shift, 2);
  }
}

TEST_CASE("narrow BP ends as low as floating BP, at the model's own energy, on any number of threads") {
  const auto check = [](const auto& graph, double damping) {
    REQUIRE(plan_of(graph).unit > 0);
    const Solution one =
        belief_propagation(graph, {.max_iterations = 9, .damping = damping, .threads = 1, .precision = narrow});
    const Solution many =
        belief_propagation(graph, {.max_iterations = 9, .damping = damping, .threads = 4, .precision = narrow});
    CHECK((one.labels == many.labels).all());
    CHECK(one.energy == many.energy);
    CHECK(one.energy == graph.energy(one.labels));
    CHECK_CLOSE(one.energy, belief_propagation(graph, {.max_iterations = 9, .damping = damping}).energy, 0.01);
  };
  check(stripes<float>(1, Grid(130, 150), 2), 0);
  check(stripes<double>(3, Grid(20, 140), 2), 0.5);
  check(stripes<float>(5, Grid(30, 40), 4), 0);
  check(stripes<double>(7, Grid(30, 40), 2, 1, true), 0);
  check(stripes<float>(9, Grid(20, 30), 3, 1, true), 0.3);
}

TEST_CASE("narrow BP claims nothing false, and is exact on forests") {
  int rounded = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    Dice dice(seed, 0.1);
    const Label labels = 2 + static_cast<int>(seed % 4 / 3);
    const bool forest = seed % 5 == 0;
    const Grid grid = forest ? Grid(1, 11) : Grid(3, labels == 2 ? 4 : 3);
    FactorGraph<float> graph(grid.size(), forest ? 2 : labels);
    graph.set_unaries(dice.costs(graph.unaries().size()));
    const PotentialId id = graph.add_potential(dice.deviations(Shape(forest ? 3 : 4, graph.label_count(0)), 3));
    graph.add_factors(id, forest ? grid.windows({1, 3}, 2) : grid.windows(2, 2), 0.7);
    rounded += plan_of(graph).unit > 0 ? 1 : 0;
    const Solution found = belief_propagation(graph, {.precision = narrow});
    const double least = enumerate(graph).energy;
    CHECK(found.lower_bound <= least + 1e-9);
    if (found.labels.size() > 0) CHECK(found.energy == graph.energy(found.labels));
    if (forest) CHECK_CLOSE(found.energy, least);
  }
  CHECK(rounded > 60);
}

TEST_CASE("a model that does not suit bytes takes the floating path") {
  const Grid grid(12, 20);
  const auto check_floating = [](const FactorGraph<double>& graph) {
    CHECK(plan_of(graph).unit == 0);
    const Solution asked = belief_propagation(graph, {.max_iterations = 5, .precision = narrow});
    CHECK((asked.labels == belief_propagation(graph, {.max_iterations = 5}).labels).all());
  };
  check_floating(stripes<double>(1, grid, 2, 1e6));  // The patches would not see the unaries.
  check_floating(stripes<double>(1, grid, 3, 1e6, true));

  FactorGraph<double> graph = detail::without_factors<double>(stripes<double>(1, grid, 2));
  const std::vector<double> weights = {0, 1, 0, 1, 0, 1, 0, 1, 1e-6, 0, 1e-6, 0, 0, 1e-6, 1e-6, 0};
  graph.add_factors(graph.add_potential(Deviations(Shape(4, 2), {0, 1}, weights)), grid.windows(2, 2));
  check_floating(graph);  // One function would vanish.

  graph = stripes<double>(1, grid, 2);
  graph.set_unaries(Eigen::ArrayXXd::Zero(grid.size(), 2));
  check_floating(graph);  // Nothing tells how fine a unit must be.

  // Each batch is judged alone.
  graph = stripes<double>(1, grid, 2, 1e-6);
  graph.add_factors(PotentialId{0}, grid.windows({4, 5}, 3), 1e6);
  graph.add_factors(PotentialId{1}, grid.pairs({1, 1}), 1e6);
  CHECK(plan_of(graph).taken == std::vector{true, true, true, true, false, false});
  CHECK_CLOSE(belief_propagation(graph, {.precision = narrow}).energy, belief_propagation(graph).energy, 0.01);
}

TEST_CASE("narrow BP goes on from its messages, while they suit the unaries") {
  const Grid grid(20, 30);
  for (const bool as_scopes : {false, true}) {
    FactorGraph<float> graph = stripes<float>(1, grid, 2, 1, as_scopes);
    BeliefPropagation solver(graph);
    const Solution first = solver.run({.tolerance = 0.01, .precision = narrow});
    CHECK(first.stop == Stop::converged);
    const Solution again = solver.run({.tolerance = 0.01, .precision = narrow});
    CHECK(again.iterations == 1);
    CHECK(again.energy == first.energy);
    CHECK(
        belief_propagation(graph, {.max_iterations = 1, .initial_labels = first.labels, .precision = narrow}).energy <=
        first.energy);

    graph.set_unary(grid(9, 9), first.labels[grid(9, 9)], infinity);
    CHECK(solver.run({.precision = narrow}).labels[grid(9, 9)] != first.labels[grid(9, 9)]);
    for (Variable v = 0; v < grid.size(); ++v) graph.set_unary(v, 0, graph.unary(v, 1) + (v % 7 - 3) * 1e-4);
    CHECK(solver.run({.max_iterations = 9, .precision = narrow}).energy ==
          belief_propagation(graph, {.max_iterations = 9}).energy);
  }
}

TEST_CASE("narrow BP fits a memory limit that floating BP refuses") {
  const FactorGraph<double> graph = stripes<double>(1, Grid(60, 60), 2);
  const double bytes = detail::bp_bytes(graph, plan_of(graph));
  CHECK(bytes < detail::bp_bytes(graph) / 3);
  CHECK(belief_propagation(graph, {.max_iterations = 1, .memory_limit = bytes, .precision = narrow}).energy < infinity);
  CHECK_ERROR(LimitExceeded, "bp needs", belief_propagation(graph, {.memory_limit = bytes - 1, .precision = narrow}));
  CHECK_ERROR(LimitExceeded, "bp needs", belief_propagation(graph, {.memory_limit = bytes}));
}

}  // namespace quadrille::test::passing_narrow
