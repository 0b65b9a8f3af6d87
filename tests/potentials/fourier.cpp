#include "quadrille/potentials/fourier.hpp"

#include "quadrille/graph/detail/split_polynomials.hpp"

#include <map>
#include <utility>

#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

std::vector<Monomial> random_monomials(Dice& dice, int variables, int count, int max_degree) {
  std::vector<Monomial> terms;
  for (int i = 0; i < count; ++i) {
    terms.push_back({dice.finite_cost(), dice.permutation(variables)});
    terms.back().variables.resize(dice.between(0, std::min(variables, max_degree)));
  }
  return terms;
}

std::vector<Label> random_bits(Dice& dice, int count) {
  std::vector<Label> labels(count);
  for (Label& label : labels) label = dice.between(0, 1);
  return labels;
}

}  // namespace

TEST_CASE("An expansion has the coefficients of the slides' example") {
  const auto f = FourierExpansion::from_table({1, 2, 4, 9});
  const std::vector<Monomial> terms = f.terms();
  REQUIRE(terms.size() == 4);
  CHECK(f.constant() == 4);
  CHECK((terms[1].coefficient == 1.5 && terms[1].variables == std::vector{1}));
  CHECK((terms[2].coefficient == 2.5 && terms[2].variables == std::vector{0}));
  CHECK((terms[3].coefficient == 1 && terms[3].variables == std::vector{0, 1}));
  CHECK(f.to_table() == std::vector<double>{1, 2, 4, 9});
  CHECK(f.weight_by_degree() == std::vector<double>{16, 8.5, 1});
  CHECK(FourierExpansion::from_table({7}).constant() == 7);
}

TEST_CASE("Products, sums and conditions of expansions are those of their values") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const int n = std::array{1, 3, 6, 64, 65, 600}[seed % 6];
    const std::vector<Monomial> terms = random_monomials(dice, n, 30, n);
    const FourierExpansion f(n, terms);
    const FourierExpansion g(n, random_monomials(dice, n, 40, 3));
    std::vector<Label> x = random_bits(dice, n);
    CHECK_CLOSE(f(x), FourierPotential(n, terms)(x));
    CHECK_CLOSE(f(x), FourierPotential(f)(x));
    CHECK_CLOSE((f * g)(x), f(x) * g(x));

    const int variable = dice.between(0, n - 1);
    const std::vector<Label> anywhere = x;
    double sum = 0;
    for (x[variable] = 0; x[variable] < 2; ++x[variable]) {
      CHECK_CLOSE(f.condition(variable, x[variable])(anywhere), f(x));
      sum += f(x);
    }
    CHECK_CLOSE(f.sum_out(variable)(anywhere), sum);
  }
}

TEST_CASE("The weight that a truncation drops is its squared L2 error") {
  for (unsigned seed = 0; seed < 48; ++seed) {
    Dice dice(seed);
    const int n = dice.between(2, 12);
    const std::vector<double> table = dice.costs(std::size_t{1} << n);
    const Keep keep = seed % 4 < 2 ? Keep::largest : Keep::lowest_degree;
    FourierExpansion f = FourierExpansion::from_table(table);
    std::vector<Monomial> best = f.terms();
    const auto budget = static_cast<std::size_t>(dice.between(1, 1 << n));
    const double dropped = f.truncate(budget, keep);

    double error = 0;
    const std::vector<double> cut = f.to_table();
    for (std::size_t k = 0; k < table.size(); ++k) error += std::pow(table[k] - cut[k], 2);
    CHECK_CLOSE(dropped, std::ldexp(error, -n));

    std::multimap<std::pair<std::size_t, double>, Monomial> ranked;  // Equals keep their order.
    for (const Monomial& term : std::exchange(best, {}))
      ranked.emplace(std::pair(keep == Keep::largest ? 0 : term.variables.size(), -std::abs(term.coefficient)), term);
    for (const auto& [rank, term] : ranked) best.push_back(term);
    best.resize(std::min(best.size(), budget));
    CHECK(FourierExpansion(n, best).to_table() == cut);
  }
}

TEST_CASE("A truncated product can have a negative sum") {
  FourierExpansion f = FourierExpansion::from_table({0, 0, 0, 0, 0, 0, 0, 1});
  const auto g = FourierExpansion::from_table({1.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01});
  CHECK_CLOSE(8 * (f * g).constant(), 0.01);
  f.truncate(4, Keep::lowest_degree);
  CHECK_CLOSE((f * g).sum_out(0).sum_out(1).sum_out(2).constant(), -0.24);
}

TEST_CASE("Bad polynomials are refused by name") {
  CHECK_ERROR(InvalidInput, "cannot have 3 entries", FourierExpansion::from_table({1, 2, 3}));
  CHECK_ERROR(InvalidInput, "entry 1 must be finite", FourierExpansion::from_table({1, infinity}));
  CHECK_ERROR(InvalidInput, "variable 2 is out of range", FourierExpansion(2, {{1, {2}}}));
  CHECK_ERROR(InvalidInput, "term 1: variable 0 is there twice", FourierPotential(2, {{1, {1}}, {1, {0, 1, 0}}}));
  CHECK_ERROR(InvalidInput, "must be finite", FourierPotential(1, {{std::nan(""), {0}}}));
  CHECK_ERROR(InvalidInput, "label 2", FourierExpansion(2).condition(0, 2));
  CHECK_ERROR(InvalidInput, "2 and 3 variables", FourierExpansion(2) * FourierExpansion(3));
  CHECK_ERROR(InvalidInput, "at least 1 term", FourierExpansion(2).truncate(0));
  CHECK_ERROR(LimitExceeded, "entries of one table", FourierExpansion(40).to_table());
}

TEST_CASE("A Fourier potential has the messages of its table") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Dice dice(seed, 0.1);
    const int n = dice.between(1, 9);
    FactorGraph<double> graph;
    const std::vector<Monomial> parity = {{dice.finite_cost(), dice.permutation(n)}};
    const PotentialId id =
        graph.add_potential(FourierPotential(n, seed % 4 < 2 ? parity : random_monomials(dice, n, 5, n)));
    const PotentialId table = graph.add_table(Shape(n, 2), graph.potential(id).tabulate());
    const std::vector<double> in = dice.costs(2 * static_cast<std::size_t>(n));
    for (const auto messages : {&PotentialView<double>::min_messages, &PotentialView<double>::sum_messages}) {
      std::vector<double> out(in.size());
      std::vector<double> expected(in.size());
      (graph.potential(id).*messages)(1.5, in, out);
      (graph.potential(table).*messages)(1.5, in, expected);
      for (std::size_t k = 0; k < in.size(); ++k) CHECK_CLOSE(out[k], expected[k]);
    }
  }
}

TEST_CASE("Splitting a wide polynomial keeps minima, sums and marginals") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    FactorGraph<double> graph = random_model(seed, {.variables = 9, .min_labels = 2, .max_labels = 2, .factors = 2});
    CHECK(!detail::split_polynomials(graph, detail::Parities::chained));
    std::vector<Monomial> terms = random_monomials(dice, 9, 3, 3);
    terms.push_back({0.7, {8, 0, 3, 5, 1, 2}});
    graph.add_factor(graph.add_potential(FourierPotential(9, terms)), dice.permutation(9), 0.5);
    const Truth truth = enumerate(graph);
    for (const auto parities : {detail::Parities::whole, detail::Parities::chained}) {
      const auto split = detail::split_polynomials(graph, parities).value_or(FactorGraph<double>());
      CHECK(split.variable_count() == (parities == detail::Parities::whole ? 9 : 12));
      const Truth same = enumerate(split);
      CHECK_CLOSE(same.energy, truth.energy);
      CHECK_CLOSE(same.log_z, truth.log_z);
      for (std::size_t v = 0; v < truth.marginals.size(); ++v) CHECK_CLOSE(same.marginals[v][0], truth.marginals[v][0]);
    }
  }
}

}  // namespace quadrille::test
