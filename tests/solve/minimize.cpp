#include "quadrille/solve/minimize.hpp"

#include <stdexcept>

#include "quadrille/solve/detail/minimum/table_search.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/hard_models.hpp"

namespace quadrille::test {
namespace {

bool has_run(const Solution& solution, const std::string& method) {
  return std::ranges::find(solution.methods, method) != solution.methods.end();
}

void check_is_minimum(const FactorGraph<double>& graph, const Solution& solution, double least) {
  CHECK(solution.status == (least < infinity ? Status::exact : Status::infeasible));
  CHECK(solution.stop == Stop::converged);
  CHECK_CLOSE(solution.energy, least);
  CHECK_CLOSE(solution.lower_bound, least);
  if (solution.energy < infinity) CHECK(solution.energy == graph.energy(solution.labels));
}

struct CountOfOnes {
  [[nodiscard]] static int arity() { return 40; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    return std::abs(static_cast<double>(std::ranges::count(labels, 1)) - 25);
  }
};

}  // namespace

TEST_CASE("minimize matches enumeration, with a proof") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    INFO("seed " << seed);
    const auto graph = random_model(
        seed, {.variables = 7, .max_labels = seed % 5 == 0 ? 2 : 3, .factors = 9, .max_arity = seed % 4 == 1 ? 2 : 4});
    check_is_minimum(graph, minimize(graph), enumerate(graph).energy);
  }
}

TEST_CASE("minimize proves the optimum where no exact elimination fits the memory") {
  int searched = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    const auto graph = knotted_model(seed);
    Solution best;
    detail::Run run(1, infinity, {}, 1e9);
    const detail::Proof proof(graph);
    detail::MinimizeContext context{run, best, proof, 0, seed};
    const auto energy = [&](const Labels& labels) { return graph.energy(labels); };
    detail::TableSearch tables(detail::tabulate(graph, Query::minimum), graph.variable_count(), energy, best, context);
    if (seed % 2 == 0) tables.descend();
    const detail::Run::Reservation nearly_all(run, 1e9 - 64);
    for (int round = 0; round < 4 && !context.is_good_enough(best); ++round) tables.search(1e6 * (1 << 2 * round), 1e9);
    if (proof.meets(best.energy, best.lower_bound)) best.lower_bound = best.energy;
    detail::judge(best);
    check_is_minimum(graph, best, exact_minimum(graph).energy);
    searched += std::ranges::count(best.methods, "search");
  }
  CHECK(searched > 5);
}

TEST_CASE("minimize takes a wide polynomial one monomial at a time") {
  for (const int variables : {14, 30}) {
    Dice dice(1);
    std::vector<Monomial> terms(30);
    for (Monomial& term : terms) {
      term = {dice.finite_cost(), dice.permutation(variables)};
      term.variables.resize(3);
    }
    FactorGraph<double> graph(variables, 2);
    graph.add_factor(graph.add_potential(FourierPotential(variables, terms)), dice.permutation(variables));
    check_is_minimum(graph, minimize(graph), variables < 20 ? enumerate(graph).energy : exact_minimum(graph).energy);
  }
}

TEST_CASE("minimize under hard constraints") {
  CHECK(minimize(all_different(20, 20)).status == Status::exact);
  CHECK(minimize(all_different(6, 5)).status == Status::infeasible);
  const Solution unknown =
      minimize(all_different(20, 19), {.progress = [](const Progress& now) { return now.stage != "clauses"; }});
  CHECK(unknown.status == Status::unreliable);
  CHECK(unknown.stop == Stop::interrupted);
  CHECK(unknown.labels.size() == 0);
}

TEST_CASE("minimize picks its method by what the graph is") {
  const Grid grid(40, 40);
  const auto image = [&](Label labels, double weight) {
    FactorGraph<double> graph(grid.size(), labels);
    graph.set_unaries(Dice(3).costs(graph.unaries().size()));
    graph.add_factors(graph.add_potential(Potts(labels)), grid.pairs({0, 1}), weight);
    graph.add_factors(PotentialId{0}, grid.pairs({1, 0}), weight);
    return graph;
  };
  SECTION("a submodular one is cut") {
    FactorGraph<double> graph = image(2, 1);
    graph.add_factors(graph.add_potential(PnPotts(100, {0, 0}, 8, 0.4)), grid.windows({10, 10}, 10));
    const Solution solution = minimize(graph);
    CHECK(solution.status == Status::exact);
    CHECK(solution.methods == std::vector<std::string>{"qpbo"});
  }
  SECTION("a smooth one goes to TRW-S, which stops at the gap") {
    const Solution solution = minimize(image(16, 1), {.gap = 0.05});
    CHECK(solution.stop == Stop::converged);
    CHECK(solution.energy - solution.lower_bound <= 0.05 * std::abs(solution.energy));
    CHECK(solution.methods.front() == "trws");
  }
  SECTION("a sparse factor stays sparse") {
    FactorGraph<double> graph(40, 2);
    const PotentialId ones = graph.add_potential(Patterns(Shape(40, 2), std::vector<Label>(40, 1), {0}, 1));
    for (const unsigned seed : {1, 2}) graph.add_factor(ones, Dice(seed).permutation(40));
    check_is_minimum(graph, minimize(graph), 0);
  }
  SECTION("a wide factor with nothing but costs is left to local search") {
    FactorGraph<double> graph(40, 2);
    graph.add_factor(graph.add_potential(CountOfOnes{}), Dice(1).permutation(40));
    const Solution solution = minimize(graph);
    CHECK(solution.energy == 0);
    CHECK(solution.status == Status::approximate);
    CHECK_FALSE(has_run(solution, "bp"));
  }
  SECTION("no variables") { check_is_minimum({}, minimize(FactorGraph<double>()), 0); }
}

TEST_CASE("minimize returns its best answer when it is stopped") {
  const FactorGraph<double> graph = dense_spin_glass(60);
  const auto until_search = [](const Progress& now) { return now.stage != "search"; };
  const Solution stopped = minimize(graph, {.threads = 1, .progress = until_search});
  CHECK(stopped.stop == Stop::interrupted);
  CHECK(stopped.status == Status::approximate);
  CHECK(stopped.energy == graph.energy(stopped.labels));
  CHECK(stopped.lower_bound > -infinity);
  CHECK((minimize(graph, {.threads = 2, .progress = until_search}).labels == stopped.labels).all());

  const Solution late = minimize(graph, {.initial_labels = stopped.labels, .time_limit = 0});
  CHECK(late.stop == Stop::time);
  CHECK(late.energy == stopped.energy);

  const auto fail = [](const Progress& now) { return now.stage == "trws" ? throw std::domain_error("mine") : true; };
  CHECK_ERROR(std::domain_error, "mine", minimize(graph, {.progress = fail}));
  CHECK_ERROR(InvalidInput, "gap", minimize(graph, {.gap = -1}));
  CHECK_ERROR(InvalidInput, "memory", minimize(graph, {.memory_limit = 0}));
  CHECK_ERROR(InvalidInput, "expected 60 labels", minimize(graph, {.initial_labels = Labels::Zero(2)}));
}

}  // namespace quadrille::test
