// Marginal MAP against enumeration, and every query where a factor has no table.

#include "quadrille/solve/marginal_map.hpp"

#include "quadrille/solve/exact_samples.hpp"
#include "quadrille/solve/factor_marginals.hpp"
#include "quadrille/solve/joint_marginals.hpp"
#include "quadrille/solve/sums.hpp"
#include "support/budgets.hpp"
#include "support/query_models.hpp"

namespace quadrille::test::queries {

/// The sum is that of the labels, the bound holds, and no proof is false.
void check_choice(const MarginalMap& found, const Distribution& truth, const Variables& query) {
  const std::vector<double> joint = truth.joint(query);
  const double best = truth.log_z + std::log(std::ranges::max(joint));
  CHECK((found.log_z_upper >= best || close(found.log_z_upper, best)));
  if (detail::is_proved(found)) CHECK_CLOSE(found.log_z, best);
  REQUIRE(found.labels.size() == (detail::is_usable(found) ? std::ssize(query) : 0));
  if (!detail::is_usable(found)) return;
  Labels labels(std::ssize(truth.counts));
  for (int k = 0; k < found.labels.size(); ++k) labels[query[k]] = found.labels[k];
  CHECK_CLOSE(found.log_z, truth.log_z + std::log(joint[truth.place(query, labels)]));
  CHECK_CLOSE(found.log_z_lower, found.log_z);
}

/// Variables that all depend on each other once the three after them are summed out.
Model hidden_causes(unsigned seed, int visible) {
  Dice dice(seed, 0.02);
  Model graph(visible + 3, 2);
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    for (Variable hidden = std::max(visible, v + 1); hidden < graph.variable_count(); ++hidden)
      graph.add_factor(graph.add_potential(dice.table({2, 2})), {hidden, v}, 0.4);
    if (v > 0 && v < visible) graph.add_factor(graph.add_potential(dice.table({2, 2})), {v - 1, v}, 0.4);
  }
  return graph;
}

TEST_CASE("marginal MAP sums before it maximises") {
  const Model model = from_uai("MARKOV 2 2 2 1 2 0 1 4 0 5 3 3");
  const MarginalMap found = marginal_map(model, {0});
  CHECK(found.status == Status::exact);
  CHECK(found.labels[0] == 1);
  CHECK_CLOSE(found.log_z, std::log(6));
  CHECK_CLOSE(found.log_z_upper, std::log(6));
  CHECK(marginal_map(model, {1, 0}).labels[1] == 0);
  CHECK(marginal_map(all_ones_pattern(40), Dice(1).permutation(40)).status == Status::exact);
}

TEST_CASE("marginal MAP is exact on small models") {
  for_each_case([](const auto& test) {
    const Distribution truth(test.observed);
    const MarginalMap found = marginal_map(test.graph, test.query, test.options);
    CHECK(found.status == proved_status(truth));
    check_choice(found, truth, test.query);
  });
}

TEST_CASE("marginal MAP searches under a bound where the sum does not fit") {
  for (unsigned seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    const Model model = hidden_causes(seed, 40);
    Variables query(40);
    std::iota(query.begin(), query.end(), 0);
    const auto few_rounds = [](const Progress& now) { return now.stage != "blocks" || now.iteration < 2; };
    const QueryOptions options{.max_terms = 1 << 2 * seed, .threads = 1, .time_limit = 2, .progress = few_rounds};
    detail::Run run(options, counting_clock);
    const MarginalMap found = detail::run_marginal_map(model, query, options, run);
    REQUIRE(detail::is_usable(found));
    CHECK(std::ranges::count(found.methods, "wmb") == 1);
    CHECK(found.log_z_upper < infinity);

    // No single change is a gain.
    const auto sum_with = [&](Variable flipped) {
      Model fixed = model;
      for (const Variable v : query) observe(fixed, {{v, v == flipped ? 1 - found.labels[v] : found.labels[v]}});
      return log_partition(fixed, {.threads = 1}).log_z;
    };
    CHECK_CLOSE(found.log_z, sum_with(-1));
    CHECK(found.log_z <= found.log_z_upper);
    for (const Variable v : query) CHECK(sum_with(v) <= found.log_z + 1e-9);
    CHECK_ERROR(LimitExceeded, "exact elimination", marginal_map(model, query, {.only_exact = true}));
  }
}

TEST_CASE("marginal MAP and joints do without tables where a factor has none") {
  Model plain;
  const Model model = with_counting(random_grid(3, 1, 6, 2, 2), plain);
  const Distribution truth(plain);
  const JointMarginals joints = joint_marginals(model, {{4, 0, 2}, {1, 5}}, {.threads = 1});
  CHECK(joints.status == Status::exact);
  check_marginals(joints.joints, {truth.joint(Variables{4, 0, 2}), truth.joint(Variables{1, 5})});
  for (const Variables& query : {Variables{3}, Variables{5, 0, 2}}) {
    const MarginalMap found = marginal_map(model, query, {.threads = 1});
    CHECK(detail::is_usable(found));
    check_choice(found, truth, query);
  }
  const FactorMarginals factors = factor_marginals(model, {.threads = 1});
  REQUIRE(factors.status == Status::approximate);
  CHECK(factors.factors.back().empty());
  CHECK_CLOSE(factors.expected_costs.back(), 0.5 * (truth.joint(Variables{0})[1] + 29 / (1 + std::exp(0.5))), 1e-5);
  CHECK_ERROR(LimitExceeded, "gibbs", exact_samples(model, 1));
}

TEST_CASE("marginal MAP keeps its answer where the marginals do not fit the memory") {
  Model chain(5000, 2);
  chain.add_factors(chain.add_potential(Potts(2)), Grid(1, 5000).pairs({0, 1}));
  chain.set_unary(0, 0, 1);
  constexpr double bytes = 136 * 5000;
  CHECK_THROWS_AS(marginals(chain, {.memory_limit = bytes}), LimitExceeded);
  const MarginalMap found = marginal_map(chain, {0}, {.memory_limit = bytes, .threads = 1});
  REQUIRE(detail::is_usable(found));
  CHECK(found.labels[0] == 1);
  CHECK_CLOSE(found.log_z, 4999 * std::log1p(std::exp(-1)));
}

}  // namespace quadrille::test::queries
