#include "quadrille/solve/sums.hpp"

#include <numbers>

#include "quadrille/graph/evidence.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

bool ran(const Partition& result, const std::string& method) { return std::ranges::count(result.methods, method) == 1; }

/// What must hold of any answer, at any budget.
void check_honest(const Partition& result, double log_z) {
  CHECK(result.status != Status::infeasible);
  CHECK(result.log_z_lower <= log_z + 1e-9 * std::abs(log_z));
  CHECK(result.log_z_upper >= log_z - 1e-9 * std::abs(log_z));
  if (result.status == Status::exact) CHECK_CLOSE(result.log_z, log_z);
  if (result.status == Status::unreliable) {
    CHECK(result.marginals.empty());
    return;
  }
  CHECK(result.log_z_lower <= result.log_z);
  CHECK(result.log_z <= result.log_z_upper);
  for (const std::vector<double>& marginal : result.marginals) {
    CHECK(std::ranges::min(marginal) >= 0);
    CHECK_CLOSE(std::accumulate(marginal.begin(), marginal.end(), 0.0), 1);
  }
}

TEST_CASE("the front doors for sums are exact on small models") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph = varied_model(seed);
    const Truth truth = enumerate(graph);
    const Partition sum = log_partition(graph);
    const Partition spread = marginals(graph);
    CHECK(sum.status == (truth.log_z > -infinity ? Status::exact : Status::infeasible));
    CHECK(spread.status == sum.status);
    CHECK(ran(sum, "exact"));
    CHECK(sum.marginals.empty());
    CHECK_CLOSE(sum.log_z, truth.log_z);
    CHECK_CLOSE(spread.log_z, truth.log_z);
    check_marginals(spread.marginals, truth.marginals);
  }
}

struct SumCase {
  std::string name;
  FactorGraph<double> graph;
  double log_z;
  Evidence evidence = {};
  std::vector<std::pair<Variable, std::vector<double>>> marginals = {};
};

std::vector<SumCase> awkward_sums() {
  const auto repeated = [](double first, double second) {
    FactorGraph<double> graph(400, 2);
    graph.set_unaries(Eigen::Array<double, 1, 2>(-std::log(first), -std::log(second)).replicate(400, 1));
    return graph;
  };
  FactorGraph<double> chain(20, 5);
  const std::vector<int> numbers = Dice(1).permutation(20);
  const PotentialId flat = chain.add_potential(Table({5, 5}, std::vector<double>(25)));
  for (int k = 1; k < 20; ++k) chain.add_factor(flat, {numbers[k - 1], numbers[k]});
  FactorGraph<double> off(2, 2);
  off.add_factor(off.add_potential(Table({2, 2}, {infinity, 0, 0, infinity})), {0, 1}, 0);
  FactorGraph<double> huge(3, 2);
  const PotentialId apart = huge.add_potential(Table({2, 2}, {0.25, 1e12, 1e12, 0}));
  huge.add_factors(apart, {0, 1, 1, 2, 2, 0});
  const double low = std::exp(-0.75);
  return {
      {"unsorted scope", from_uai("MARKOV 2 2 3 1 2 1 0 6 1 2 3 9 5 4"), std::log(24), {}, {{1, {0.125, 0.5, 0.375}}}},
      {"a network",
       from_uai("BAYES 2 2 3 2 1 0 2 0 1 2 .25 .75 6 .1 .2 .7 .5 .3 .2"),
       0,
       {},
       {{1, {0.4, 0.275, 0.325}}}},
      {"evidence out of order",
       from_uai("MARKOV 2 2 2 1 2 0 1 4 1 2 3 4"),
       std::log(3),
       {{1, 0}, {0, 1}},
       {{0, {0, 1}}}},
      {"equal factors",
       from_uai("MARKOV 3 2 2 2 2 2 0 1 2 0 2 4 1 1 1 2 4 1 1 1 2"),
       std::log(13),
       {},
       {{0, {4.0 / 13, 9.0 / 13}}}},
      {"a zero", from_uai("MARKOV 2 2 2 1 2 0 1 4 0 5 3 3"), std::log(11), {}, {{0, {5.0 / 11, 6.0 / 11}}}},
      {"impossible evidence", from_uai("MARKOV 2 2 2 1 2 0 1 4 1 0 0 1"), -infinity, {{0, 0}, {1, 1}}},
      {"overflow", repeated(10, 10), 400 * std::log(20)},
      {"underflow", repeated(0.001, 0.002), 400 * std::log(0.003)},
      {"loose parts", from_uai("MARKOV 3 2 3 2 3 1 0 1 2 0 2 1 2 2 1 4 1 5"), std::log(225), {}, {{2, {0.2, 0.8}}}},
      {"sparse made dense", all_ones_pattern(40), std::log(1 + (0x1p40 - 1) / std::numbers::e)},
      {"zero times infinity", off, std::log(4)},
      {"negative estimate",
       from_uai("MARKOV 3 2 2 2 2 3 0 1 2 3 0 1 2 8 0 0 0 0 0 0 0 1 8 1.01 .01 .01 .01 .01 .01 .01 .01"),
       std::log(0.01)},
      {"bad order", chain, 20 * std::log(5)},
      {"no variables", FactorGraph<double>(), 0},
      {"one variable", FactorGraph<double>(1, 3), std::log(3)},
      {"1e12 beside 0.25", huge, std::log(1 + low), {}, {{0, {low / (1 + low), 1 / (1 + low)}}}}};
}

TEST_CASE("every dense method sums the inputs that broke other libraries") {
  for (SumCase& sum : awkward_sums()) {
    INFO(sum.name);
    observe(sum.graph, sum.evidence);
    const FactorGraph<double>& graph = sum.graph;
    for (const Partition& result : {log_partition(graph), log_partition(graph, {.memory_limit = 1e6}), marginals(graph),
                                    exact_partition(graph, {.marginals = true, .simplify = false}),
                                    mini_bucket(graph, {.simplify = false}), weighted_mini_bucket(graph)}) {
      CHECK(result.status == (sum.log_z > -infinity ? Status::exact : Status::infeasible));
      CHECK_CLOSE(result.log_z, sum.log_z);
      if (result.marginals.empty()) continue;
      for (const auto& [variable, marginal] : sum.marginals) check_marginals({result.marginals[variable]}, {marginal});
    }
  }
}

TEST_CASE("short of memory the front door conditions, or searches") {
  FactorGraph<double> layers(28, 2);
  Dice dice(1);
  for (Variable a = 0; a < 14; ++a) {
    for (Variable b = 14; b < 28; ++b) layers.add_factor(layers.add_potential(dice.table({2, 2})), {a, b}, 0.2);
  }
  const Partition sliced = marginals(layers, {.memory_limit = 3.6e5, .time_limit = infinity});
  const Partition whole = exact_partition(layers, {.marginals = true});
  CHECK(sliced.status == Status::exact);
  CHECK(ran(sliced, "conditioning"));
  CHECK_CLOSE(sliced.log_z, whole.log_z);
  check_marginals(sliced.marginals, whole.marginals);

  // At most one of 60 variables is on: a clique, with 61 finite labellings.
  FactorGraph<double> clique(60, 2);
  const PotentialId not_both = clique.add_potential(Table({2, 2}, {0, 0, 0, infinity}));
  for (Variable a = 0; a < 60; ++a) {
    for (Variable b = 0; b < a; ++b) clique.add_factor(not_both, {a, b});
  }
  const Partition counted = log_partition(clique);
  CHECK(counted.status == Status::exact);
  CHECK(ran(counted, "search"));
  CHECK_CLOSE(counted.log_z, std::log(61));
}

TEST_CASE("past all exact methods the front doors give an estimate between bounds") {
  const FactorGraph<double> graph = potts_cliques(2, 40, 0.01);
  const double log_z = 2 * clique_log_z(40, 0.01);
  const SumOptions options{.max_terms = 128, .threads = 1, .time_limit = 60};
  for (const Partition& result : {log_partition(graph, options), marginals(graph, options)}) {
    check_honest(result, log_z);
    CHECK(result.status == Status::approximate);
    CHECK(ran(result, "fourier"));
    CHECK(std::abs(result.log_z - log_z) < 0.1);
    CHECK(result.log_z_upper - result.log_z_lower < 10);
  }
}

TEST_CASE("stopped at any point, the front doors stay honest") {
  const FactorGraph<double> graph = potts_cliques(2, 40, 0.01);
  const double log_z = 2 * clique_log_z(40, 0.01);
  for (const std::string_view stage : {"order", "bp", "wmb", "mean-field", "fourier"}) {
    INFO(stage);
    const Partition result =
        marginals(graph, {.max_terms = 128, .progress = [&](const Progress& at) { return at.stage != stage; }});
    check_honest(result, log_z);
    CHECK(result.stop == Stop::interrupted);
    CHECK(result.status == (stage == "fourier" ? Status::approximate : Status::unreliable));
  }
  const Partition late = log_partition(graph, {.time_limit = 0});
  CHECK(late.status == Status::unreliable);
  CHECK(late.stop == Stop::time);
}

TEST_CASE("the front doors say what they cannot do") {
  const FactorGraph<double> grid = random_grid(0, 4, 4, 2);
  CHECK_ERROR(LimitExceeded, "GiB would do", log_partition(grid, {.memory_limit = 100}));
  CHECK_ERROR(InvalidInput, "memory limit", marginals(grid, {.memory_limit = -1}));
  FactorGraph<double> envelope(30, 2);
  envelope.add_factor(envelope.add_potential(Dice(1).deviations(Shape(30, 2), 2)), Dice(1).permutation(30));
  CHECK_ERROR(LimitExceeded, "factor 0 (deviations on 30 variables)", log_partition(envelope));
  CHECK_THROWS_AS(log_partition(grid, {.progress = [](const Progress&) -> bool { throw std::domain_error("mine"); }}),
                  std::domain_error);

  FactorGraph<double> many_labels(3, 300);
  many_labels.add_factors(many_labels.add_potential(Potts(300)), {0, 1, 1, 2});
  const Partition chain = log_partition(many_labels, {.memory_limit = 1e6});
  CHECK(chain.status == Status::exact);
  CHECK_CLOSE(chain.log_z, std::log(300) + 2 * std::log(1 + 299 / std::numbers::e));
}

}  // namespace
}  // namespace quadrille::test
