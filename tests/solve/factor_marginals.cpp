// The marginals and the mean costs of factors, against enumeration.

#include "quadrille/solve/factor_marginals.hpp"

#include "quadrille/solve/exact_samples.hpp"
#include "support/query_models.hpp"

namespace quadrille::test::queries {

template <Cost T>
void check_factors(const FactorGraph<T>& graph, const FactorMarginals& found, const Distribution& truth,
                   double tolerance) {
  REQUIRE(found.factors.size() == graph.factor_count());
  REQUIRE(found.expected_costs.size() == graph.batch_count());
  std::vector<Variable> buffer;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    CAPTURE(b);
    const Batch<T> batch = graph.batch(b);
    const bool listed = batch.potential.arity() < 11;
    double expected = 0;
    for (std::size_t k = 0; k < batch.size; ++k) {
      const Scope scope = batch.scope(k, buffer);
      const bool on = batch.weight(k) > 0;
      check_marginals({found.factors[batch.first_factor + k]},
                      {on && listed ? truth.joint(scope) : std::vector<double>()}, tolerance);
      std::vector<Label> own(scope.size());
      for (std::size_t row = 0; row < truth.rows.size() && on; ++row) {
        for (std::size_t i = 0; i < scope.size(); ++i) own[i] = truth.rows[row].first[scope[i]];
        expected += truth.rows[row].second * batch.weight(k) * batch.cost(k, own);
      }
    }
    if (!listed && batch.potential.name() == "mixture") {
      CHECK(std::isnan(found.expected_costs[b]));
    } else {
      CHECK_CLOSE(found.expected_costs[b], expected, tolerance);
    }
  }
  for (Variable v = 0; v < graph.variable_count(); ++v)
    check_marginals({found.marginals[v]}, {truth.joint(Variables{v})}, tolerance);
}

TEST_CASE("the marginals and the mean costs of factors are exact on small models") {
  for_each_case([](const auto& test) {
    const Distribution truth(test.observed);
    const FactorMarginals found = factor_marginals(test.graph, test.options);
    REQUIRE(found.status == proved_status(truth));
    CHECK_CLOSE(found.log_z, truth.log_z);
    CHECK(found.marginals.size() == (truth.rows.empty() ? 0 : truth.counts.size()));
    if (!truth.rows.empty()) check_factors(test.graph, found, truth, 1e-9);
  });
}

TEST_CASE("the marginals of factors come from BP where elimination does not fit") {
  // A clique that is far too wide lies apart from a tree, on which BP is right.
  for (unsigned seed = 0; seed < 18; seed += 3) {
    CAPTURE(seed);
    Model tree = random_model(seed, {.variables = 5, .max_labels = 2, .forbidden = 0, .forest = true});
    Variables scope = {tree.add_variable(2)};
    tree.add_factor(tree.add_potential(Dice(seed).table({tree.label_count(0), 2})), {0, scope[0]});
    while (scope.size() < 11) scope.push_back(tree.add_variable(2));
    const Patterns patterns(Shape(11, 2), std::vector<Label>(11, 1), {-6.0}, 1);
    const FourierPotential polynomial(11, {{0.7, {0, 1, 2, 3, 4}}, {-0.4, {4, 9}}});
    tree.add_factor(seed % 2 == 0 ? tree.add_potential(patterns) : tree.add_potential(polynomial), scope, 1.5);
    Model model = tree;
    const Variable first = model.add_variables(60, 2);
    const PotentialId potts = model.add_potential(Potts(2));
    for (Variable a = first; a < first + 60; ++a) {
      for (Variable b = first; b < a; ++b) model.add_factor(potts, {a, b}, 0.01);
    }
    FactorMarginals found = factor_marginals(model, {.threads = 1});
    REQUIRE(found.status == Status::approximate);
    CHECK(found.methods == std::vector<std::string>{"bp"});
    found.factors.resize(tree.factor_count());
    found.expected_costs.pop_back();
    check_factors(tree, found, Distribution(tree), 1e-5);

    if (seed > 0) continue;
    CHECK_ERROR(LimitExceeded, "exact elimination", factor_marginals(model, {.only_exact = true}));
    CHECK_ERROR(LimitExceeded, "gibbs", exact_samples(model, 1));
    model.add_factor(model.add_potential(Table({2, 2}, {0, 0, 0, infinity})), {first, first + 1});
    found = factor_marginals(model, {.threads = 1});
    CHECK((found.status == Status::unreliable && found.factors.empty() && found.marginals.empty()));
  }
}

TEST_CASE("the mean cost of a wide P^n term comes from BP, and any factor that forbids takes its support") {
  Model model(90, 2);
  const PotentialId potts = model.add_potential(Potts(2));
  for (Variable a = 30; a < 90; ++a) {
    for (Variable b = 30; b < a; ++b) model.add_factor(potts, {a, b}, 0.01);
  }
  const Variables scope = Dice(1).permutation(30);
  Model constrained = model;
  model.add_factor(model.add_potential(PnPotts(30, {0, 0}, 20)), scope);
  const FactorMarginals found = factor_marginals(model, {.threads = 1});
  REQUIRE(found.status == Status::approximate);
  const double discord = (0x1p30 - 2) * std::exp(-20);
  CHECK_CLOSE(found.expected_costs[1], 20 * discord / (2 + discord), 1e-5);

  std::vector<double> weights(60, 0);
  weights[7] = infinity;
  constrained.add_factor(constrained.add_potential(Mixture(Shape(30, 2), {0.0}, weights)), scope);
  CHECK(factor_marginals(constrained, {.threads = 1}).status == Status::unreliable);
}

}  // namespace quadrille::test::queries
