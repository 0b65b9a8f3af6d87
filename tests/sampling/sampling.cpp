#include "quadrille/sampling/ais.hpp"
#include "quadrille/sampling/gibbs.hpp"
#include "support/budgets.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {

TEST_CASE("AIS agrees with enumeration, within the error that it states") {
  int feasible = 0;
  int answered = 0;
  int covered = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    INFO(seed);
    const FactorGraph<double> graph = varied_model(seed);
    const Truth truth = enumerate(graph);
    const Partition z = annealed_importance_sampling(graph, {.max_iterations = 150, .marginals = true, .threads = 1});
    CHECK(z.log_z_lower <= truth.log_z + 1e-9);
    if (truth.log_z == -infinity) {
      CHECK((z.status == Status::infeasible || z.status == Status::unreliable));
      CHECK((z.log_z == -infinity && z.marginals.empty()));
      continue;
    }
    ++feasible;
    if (z.status != Status::approximate) continue;
    ++answered;
    covered += std::abs(z.log_z - truth.log_z) <= *z.indicative_error + 1e-9 ? 1 : 0;
    CHECK(std::abs(z.log_z - truth.log_z) < 0.5);
    check_marginals(z.marginals, truth.marginals, 0.25);
  }
  CHECK(answered >= 0.95 * feasible);
  CHECK(covered >= 0.95 * answered);
}

TEST_CASE("Gibbs sampling draws from the distribution") {
  FactorGraph<double> graph = random_grid(1, 3, 3, 3, 0.8);
  graph.set_unary(4, 2, infinity);
  const Samples samples = gibbs_sampling(graph, {.chains = 1000, .max_iterations = 40});
  const Truth truth = enumerate(graph);
  CHECK((samples.status == Status::approximate && samples.iterations == 40));
  REQUIRE(samples.labellings.size() == 1000);
  check_marginals(samples.marginals, truth.marginals, 0.015);
  CHECK(samples.marginals[4][2] == 0);
  const auto zeros = std::ranges::count_if(samples.labellings, [](const Labels& labels) { return labels[0] == 0; });
  CHECK_CLOSE(static_cast<double>(zeros) / 1000, truth.marginals[0][0], 0.05);
  CHECK_CLOSE(samples.energies[999], graph.energy(samples.labellings[999]));
}

TEST_CASE("A Gibbs chain stays where hard constraints hold it") {
  const FactorGraph<double> same = from_uai("MARKOV 2 2 2 1 2 0 1 4 1 0 0 1");
  const Samples samples = gibbs_sampling(same, {.chains = 3, .max_iterations = 10, .initial_labels = Labels::Ones(2)});
  CHECK(samples.labellings.size() == 3);
  check_marginals(samples.marginals, {{0, 1}, {0, 1}});
}

TEST_CASE("AIS sums over an envelope too wide for a table") {
  FactorGraph<double> graph(16, 2);
  std::vector<double> weights;
  for (int i = 0; i < 16; ++i) weights.insert(weights.end(), {0.0, 0.5});
  graph.add_factor(graph.add_potential(Deviations(Shape(16, 2), {0.0}, weights, 3)), Dice(0).permutation(16));
  CHECK_CLOSE(annealed_importance_sampling(graph, {.max_iterations = 100}).log_z, enumerate(graph).log_z, 0.005);
}

TEST_CASE("Gibbs sampling draws from wide potentials of each kind, through the values of their functions") {
  constexpr int arity = 15;
  for (unsigned seed = 0; seed < 8; ++seed) {
    INFO(seed);
    Dice dice(seed);
    FactorGraph<double> graph(arity, 2);
    for (Variable v = 0; v < arity; ++v) graph.set_unary(v, 1, dice.uniform(1, 3));
    std::vector<Label> rows(2 * arity, 0);
    rows.back() = 1;
    const PotentialId id = seed % 4 == 0   ? graph.add_potential(PnPotts(arity, {0, 0}, 2, seed == 0 ? 0.5 : infinity))
                           : seed % 4 == 1 ? graph.add_potential(LabelCost(arity, 2, {1}))
                           : seed % 4 == 2
                               ? graph.add_potential(Patterns(Shape(arity, 2), rows, {seed == 2 ? 4.0 : 0.0, -2}, 1))
                               : graph.add_potential(dice.deviations(Shape(arity, 2), 2));
    graph.add_factor(id, dice.permutation(arity), seed % 4 == 3 ? 0.3 : 1);
    check_marginals(gibbs_sampling(graph, {.chains = 32, .max_iterations = 400}).marginals, enumerate(graph).marginals,
                    0.03);
  }
}

TEST_CASE("The samplers keep to their time within a sweep, and to their memory") {
  const FactorGraph<double> graph = shapes::smooth(150, 32);
  detail::Run run(1, 0.01, {}, infinity, counting_clock);
  const Partition late = detail::run_ais(graph, {}, run);
  CHECK((late.status == Status::unreliable && late.stop == Stop::time && late.iterations == 0));
  CHECK(run.seconds() < 0.2);
  CHECK_ERROR(LimitExceeded, "gibbs needs", gibbs_sampling(graph, {.memory_limit = 1e7}));
}

TEST_CASE("AIS on the cases that broke other libraries") {
  const auto log_z = [](const FactorGraph<double>& graph) {
    return annealed_importance_sampling(graph, {.max_iterations = 200}).log_z;
  };
  CHECK(log_z(FactorGraph<double>()) == 0);
  FactorGraph<double> heavy(400, 2);
  heavy.set_unaries(std::vector<double>(800, -std::numbers::ln10));
  CHECK_CLOSE(log_z(heavy) / std::numbers::ln10, 520.411998, 1e-8);

  FactorGraph<double> steep(2, 2);
  steep.add_factor(steep.add_potential(Table({2, 2}, {0.25, 1e12, 1e12, 0.25})), {0, 1});
  steep.add_factor(steep.add_potential(Table({2}, {infinity, infinity})), {0}, 0);
  CHECK_CLOSE(log_z(steep), std::log(2) - 0.25, 0.1);

  FactorGraph<double> impossible = from_uai("MARKOV 2 2 2 3 2 0 1 1 0 1 1 4 1 0 0 1 2 1 0 2 0 1");
  CHECK(annealed_importance_sampling(impossible).status == Status::unreliable);
  CHECK(gibbs_sampling(impossible).status == Status::unreliable);
  impossible.set_unary(0, 0, infinity);
  CHECK(annealed_importance_sampling(impossible).status == Status::infeasible);
}

TEST_CASE("Sampling counts each chain's costs of a variable with many labels") {
  const FactorGraph<double> graph(1, 1 << 15);
  CHECK_ERROR(LimitExceeded, "memory", annealed_importance_sampling(graph, {.max_iterations = 1, .memory_limit = 2e6}));
}

TEST_CASE("Sampling repeats on any number of threads, stops, and checks its options") {
  const FactorGraph<double> graph = random_grid(2, 6, 6, 2);
  const Partition one = annealed_importance_sampling(graph, {.max_iterations = 50, .marginals = true, .threads = 1});
  const Partition two = annealed_importance_sampling(graph, {.max_iterations = 50, .marginals = true, .threads = 2});
  CHECK((one.log_z == two.log_z && one.marginals == two.marginals));
  CHECK(one.log_z != annealed_importance_sampling(graph, {.max_iterations = 50, .marginals = true, .seed = 1}).log_z);

  const auto refuse = [](const Progress&) { return false; };
  const Partition stopped = annealed_importance_sampling(graph, {.threads = 1, .progress = refuse});
  CHECK((stopped.stop == Stop::interrupted && stopped.iterations == 1));
  CHECK(gibbs_sampling(graph, {.time_limit = 0}).stop == Stop::time);
  CHECK_ERROR(InvalidInput, "chains", gibbs_sampling(graph, {.chains = 0}));
  CHECK_ERROR(InvalidInput, "expected 36 labels", gibbs_sampling(graph, {.initial_labels = Labels::Zero(2)}));
  CHECK_ERROR(InvalidInput, "max_iterations", annealed_importance_sampling(graph, {.max_iterations = 0}));
}

}  // namespace quadrille::test
