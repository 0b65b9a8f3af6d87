#include "quadrille/passing/detail/bp_impl.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"
#include "quadrille/passing/detail/value_kernels.hpp"
#include "quadrille/passing/trws.hpp"
#include "support/budgets.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test::passing_values {

using Method = detail::ValueEdge::Method;

/// Every combination of the coordinates, the last or the first fastest.
Candidates product_of(const std::vector<std::vector<double>>& axes, bool first_fastest = false) {
  Shape sides;
  for (const auto& axis : axes) sides.push_back(static_cast<Label>(axis.size()));
  if (first_fastest) std::ranges::reverse(sides);
  std::vector<double> values;
  std::vector<Label> site(sides.size());
  for (bool more = true; more; more = detail::next_labelling(site, sides)) {
    for (std::size_t d = 0; d < axes.size(); ++d)
      values.push_back(axes[d][site[first_fastest ? axes.size() - 1 - d : d]]);
  }
  return Candidates(values, static_cast<int>(axes.size()));
}

std::vector<double> steps(int count, double first, double step, double growth = 0) {
  std::vector<double> values(count);
  for (int k = 0; k < count; ++k) values[k] = first + k * (step + k * growth);
  return values;
}

template <Cost T>
PotentialId add_distance(FactorGraph<T>& graph, int power, double limit) {
  if (power == 0) return graph.add_potential(Potts(2));
  return power == 1 ? graph.add_potential(TruncatedLinear(2, limit))
                    : graph.add_potential(TruncatedQuadratic(2, limit));
}

/// Both kinds of code against the definition. Returns the method of the last distance.
template <Cost T>
Method check_messages_in(unsigned seed, const Candidates& first, const Candidates& second) {
  Dice dice(seed, seed % 5 == 0 ? 0.9 : 0.1);
  FactorGraph<T> graph;
  for (const Candidates& list : {first, second}) graph.add_variable(list);
  graph.add_factor(add_distance(graph, 0, 1), {0, 1}, 0.7);
  for (const double limit : {0.0, 4.5, infinity}) {
    for (const int power : {1, 2}) graph.add_factor(add_distance(graph, power, limit), {0, 1}, dice.uniform(0.1, 2));
  }
  std::vector<T> in(first.size());
  for (T& cost : in) cost = static_cast<T>(5 * dice.cost());
  detail::Run run;
  const detail::ValueLists lists(graph, run);
  detail::ValueScratch<T> scratch;
  detail::ValueEdge edge{};
  graph.for_each_factor([&](const Factor<T>& factor) {
    edge = lists.edge(graph, detail::description(factor.potential), factor.weight, 0, 1);
    std::vector<T> plain(second.size());
    std::vector<T> vectorised(second.size());
    detail::value_message(edge, in.data(), std::ranges::min(in), plain.data(), scratch);
    detail::vector_value_message(edge, in.data(), std::ranges::min(in), vectorised.data(), scratch);
    int wrong = 0;
    for (Label b = 0; b < second.size(); b += 1 + second.size() / 50) {
      double least = infinity;
      for (Label a = 0; a < first.size(); ++a)
        least = std::min(least, in[a] + factor.weight * factor.cost(std::array{a, b}));
      for (const T found : {plain[b], vectorised[b]}) wrong += !close(found, least, sizeof(T) == 4 ? 1e-4 : 1e-11);
    }
    CAPTURE(seed, first.size(), second.size(), edge.power, edge.limit);
    CHECK(wrong == 0);
  });
  return edge.method;
}

Method check_messages(unsigned seed, const Candidates& first, const Candidates& second) {
  check_messages_in<float>(seed, first, second);
  return check_messages_in<double>(seed, first, second);
}

/// A grid with a list for each site, and one distance between neighbours.
template <Cost T, std::invocable<Dice&> List>
FactorGraph<T> grid_of_lists(const Grid& grid, int power, const List& list) {
  Dice dice(1);
  FactorGraph<T> graph;
  for (Variable v = 0; v < grid.size(); ++v) graph.add_variable(list(dice));
  graph.set_unaries(dice.costs(graph.total_labels()));
  const PotentialId id = add_distance(graph, power, 3.3);
  graph.add_factors(id, grid.pairs({0, 1}), 0.9);
  graph.add_factors(id, grid.pairs({1, 0}), 0.6);
  return graph;
}

TEST_CASE("messages between lists of values follow their definition") {
  unsigned seed = 0;
  for (; seed < 60; ++seed) {
    Dice dice(seed);
    const int dimensions = seed % 3 == 0 ? 2 : 1;
    const Candidates first = random_candidates(dice, 20, dimensions, seed % 2 == 0);
    check_messages(seed, first, seed % 7 == 0 ? first : random_candidates(dice, 20, dimensions, seed % 2 == 0));
  }
  for (const Candidates& line : {Candidates::box({-9}, {9}), Candidates(steps(40, 3, -0.1)), Candidates{5}})
    CHECK(check_messages(++seed, line, line) == Method::regular);
  const Candidates far(steps(30, 0x1p52, 1, 1));
  CHECK(check_messages(++seed, far, Candidates(steps(35, 0x1p52 - 9, 3))) == Method::sorted);
  for (const Candidates& box :
       {Candidates::box({-7, -7}, {7, 7}), Candidates::box({0, 0}, {3, 8}), Candidates::box({0, 2}, {5, 2}),
        Candidates::box({0, 0}, {1, 2}), Candidates::box({0, 0}, {3, 39}), Candidates::box({0, 0, 0}, {3, 4, 2}),
        product_of({steps(9, -1, 0.25), steps(5, 7, 0.3)}, true), product_of({steps(6, 0, 0.1, 0.2), steps(8, 1, 1)})})
    CHECK(check_messages(++seed, box, box) == Method::box);
  CHECK(check_messages(++seed, Candidates::box({-2, 0}, {2, 6}), Candidates::box({1, -3}, {6, 1})) == Method::box);
  const Candidates bent({0, 0, 0, 1, 1, 0, 1, 2}, 2);
  CHECK(check_messages(++seed, bent, bent) == Method::direct);
  const Candidates turned = product_of({steps(3, 0, 1), steps(4, 0, 1)}, true);
  CHECK(check_messages(++seed, turned, Candidates::box({0, 0}, {3, 3})) == Method::direct);
}

TEST_CASE("BP and TRW-S pass the same messages between values as through their tables") {
  const auto compare = [](const Grid& grid, const auto& list) {
    for (const int power : {0, 1, 2}) {
      const auto graph = grid_of_lists<double>(grid, power, list);
      const auto tables = detail::with_value_tables(graph);
      const auto rounded = to_factor_graph<float>(graph);
      CAPTURE(power, graph.max_label_count());
      const TrwsOptions options{.max_iterations = 3, .tolerance = 0};
      Trws by_tables(tables);
      Trws by_values(graph);
      const Solution expected = by_tables.run(options);
      const Solution found = by_values.run(options);
      CHECK_CLOSE(found.lower_bound, expected.lower_bound);
      CHECK_CLOSE(found.energy, expected.energy);
      CHECK(std::ranges::equal(by_values.label_bounds(), by_tables.label_bounds(),
                               [](double a, double b) { return close(a, b); }));
      CHECK_CLOSE(trws(rounded, options).lower_bound, trws(detail::with_value_tables(rounded), options).lower_bound,
                  1e-4);
      const double energy = belief_propagation(tables, {.max_iterations = 3}).energy;
      CHECK_CLOSE(belief_propagation(graph, {.max_iterations = 3}).energy, energy);
      CHECK_CLOSE(belief_propagation(rounded, {.max_iterations = 3, .precision = Precision::narrow}).energy, energy,
                  1e-4);
    }
  };
  for (const Label most : {3, 12, 40})
    compare(Grid(4, 5), [&](Dice& dice) { return random_candidates(dice, most, 1, false); });
  compare(Grid(4, 5), [](Dice& dice) { return random_candidates(dice, 9, 2, true); });
  compare(Grid(4, 5), [](Dice& dice) { return Candidates{dice.uniform(0, 2), dice.uniform(1, 3)}; });
  compare(Grid(5, 6), [](Dice& /*dice*/) { return Candidates::box({-3}, {3}); });
  compare(Grid(3, 4), [](Dice& /*dice*/) { return Candidates::box({-2, -4}, {2, 4}); });
  compare(Grid(2, 2), [](Dice& dice) { return Candidates(steps(dice.between(254, 257), dice.between(0, 3), 1)); });
}

TEST_CASE("BP and TRW-S claim nothing false on labels with values") {
  int forests = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const auto check = [&](const auto& graph) {
      std::vector<double> least(graph.total_labels(), infinity);
      for_each_labelling(graph, [&](const Labels& labels) {
        const double energy = graph.energy(labels);
        for (Variable v = 0; v < graph.variable_count(); ++v)
          least[graph.label_start(v) + labels[v]] = std::min(least[graph.label_start(v) + labels[v]], energy);
      });
      const auto at_most = [](double a, double b) { return a <= b || close(a, b); };
      Trws solver(graph);
      const Solution propagated = BeliefPropagation(graph).run();
      for (const Solution& found : {solver.run({.max_iterations = 8}), propagated}) {
        CHECK(at_most(found.lower_bound, std::ranges::min(least)));
        if (found.energy < infinity) CHECK(found.energy == graph.energy(found.labels));
      }
      CHECK(std::ranges::equal(solver.label_bounds(), least, at_most));
      forests += propagated.status == Status::exact;
    };
    const ModelRecipe recipe{.variables = 4, .max_labels = seed % 5 == 0 ? 2 : 6, .factors = seed % 3 == 0 ? 6 : 2};
    seed % 4 < 2 ? check(candidate_model<float>(seed, recipe)) : check(candidate_model<double>(seed, recipe));
  }
  CHECK(forests > 50);
}

TEST_CASE("the bound of TRW-S holds for distances that a float graph rounds") {
  for (int k = 0; k < 24; ++k) {
    FactorGraph<float> graph;
    graph.add_variable(Candidates(steps(50, 0, -0.37)));
    graph.add_variable(Candidates(steps(k % 3 == 0 ? 5 : 50, 0.1 + 0.07 * k, 0.41)));
    graph.add_factor(add_distance(graph, 1 + k % 2, infinity), {0, 1});
    const double least = graph.energy(Labels::Zero(2));
    const Solution found = trws(graph);
    CHECK(found.lower_bound <= least * (1 + 1e-14));
    CHECK(found.lower_bound >= least * (1 - (k % 3 == 0 ? 1e-14 : 2e-7)));
    CHECK(belief_propagation(graph).lower_bound == least);
  }
}

TEST_CASE("BP and TRW-S need no tables for values, and know their memory") {
  for (const int power : {0, 1}) {
    const auto graph =
        grid_of_lists<float>(Grid(40, 40), power, [](Dice& dice) { return random_candidates(dice, 30, 1, true); });
    const double passes = detail::TrwsMemory(graph).iterating;
    const double passed = peak_bytes([&] { (void)trws(graph, {.max_iterations = 2, .threads = 1}); });
    const double messages = detail::bp_bytes(graph);
    const double propagated = peak_bytes(
        [&] { (void)belief_propagation(graph, {.max_iterations = 2, .threads = 1, .memory_limit = messages}); });
    CHECK(passes < detail::value_table_bytes(graph) / 10);
    CHECK_CLOSE(passed, passes, 0.1);
    CHECK_CLOSE(propagated, messages, 0.1);
  }
}

}  // namespace quadrille::test::passing_values
