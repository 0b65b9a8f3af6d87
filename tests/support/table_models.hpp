// Models and checks that the tests of elimination, of simplification and of the sums share.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "quadrille/io/uai_reader.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {

[[nodiscard]] inline FactorGraph<double> from_uai(const std::string& text, UaiScale scale = UaiScale::weights) {
  std::istringstream in(text);
  return read_uai(in, "model", scale);
}

/// Sizes, densities and shares of forbidden entries vary with the seed, so that every rule of simplification fires.
[[nodiscard]] inline FactorGraph<double> varied_model(unsigned seed) {
  return random_model(seed, {.variables = static_cast<int>(seed % 9),
                             .min_labels = seed % 5 == 0 ? 1 : 2,
                             .max_labels = seed % 7 < 4 ? 2 : 3,
                             .factors = static_cast<int>(seed % 13),
                             .max_arity = static_cast<int>(2 + seed % 11 / 4),
                             .forbidden = seed % 4 == 1 ? 0.2 : 0.03,
                             .only_tables = seed % 4 == 1});
}

/// Random tables on the 4-connected edges of a grid, and random unaries, with costs of up to `strength`.
[[nodiscard]] inline FactorGraph<double> random_grid(unsigned seed, int rows, int columns, Label labels,
                                                     double strength = 1) {
  Dice dice(seed);
  FactorGraph<double> graph(rows * columns, labels);
  const auto connect = [&](Variable a, Variable b) {
    std::vector<double> costs(labels * labels);
    for (double& cost : costs) cost = dice.uniform(-strength, strength);
    graph.add_factor(graph.add_potential(Table({labels, labels}, costs)), {a, b});
  };
  for (Variable v = 0; v < rows * columns; ++v) {
    for (Label label = 0; label < labels; ++label) graph.set_unary(v, label, dice.uniform(-strength, strength));
    if (v % columns > 0) connect(v, v - 1);
    if (v >= columns) connect(v - columns, v);
  }
  return graph;
}

/// Separate cliques of binary variables, with a Potts term on every pair.
[[nodiscard]] inline FactorGraph<double> potts_cliques(int count, int size, double coupling) {
  FactorGraph<double> graph(count * size, 2);
  const PotentialId potts = graph.add_potential(Potts(2));
  for (Variable a = 0; a < count * size; ++a) {
    for (Variable b = a / size * size; b < a; ++b) graph.add_factor(potts, {a, b}, coupling);
  }
  return graph;
}

/// ln Z of one such clique, whose energy depends only on how many variables are 1.
[[nodiscard]] inline double clique_log_z(int size, double coupling) {
  double z = 0;
  double ways = 1;
  for (int ones = 0; ones <= size; ++ones) {
    z += ways * std::exp(-coupling * ones * (size - ones));
    ways = ways * (size - ones) / (ones + 1);
  }
  return std::log(z);
}

/// Clauses of three literals.
[[nodiscard]] inline FactorGraph<double> random_formula(unsigned seed, int variables, int clauses) {
  Dice dice(seed);
  FactorGraph<double> graph(variables, 2);
  for (int clause = 0; clause < clauses; ++clause) {
    std::vector<double> costs(8);
    costs[dice.between(0, 7)] = infinity;
    const std::vector<int> order = dice.permutation(variables);
    graph.add_factor(graph.add_potential(Table({2, 2, 2}, costs)), Scope(order).first(3));
  }
  return graph;
}

/// A Bayesian network in which each variable has two earlier parents and most rows are certain. The last is observed.
[[nodiscard]] inline FactorGraph<double> random_circuit(unsigned seed, int variables) {
  Dice dice(seed);
  FactorGraph<double> graph(variables, 2);
  for (Variable child = 8; child < variables; ++child) {
    std::vector<double> costs;
    for (int row = 0; row < 4; ++row) {
      const double on = dice.chance(0.7) ? dice.between(0, 1) : dice.uniform(0, 1);
      costs.insert(costs.end(), {-std::log(1 - on), -std::log(on)});
    }
    const std::vector<int> back = dice.permutation(8);
    graph.add_factor(graph.add_potential(Table({2, 2, 2}, costs)), {child - 1 - back[0], child - 1 - back[1], child});
  }
  graph.set_unary(variables - 1, 0, infinity);
  return graph;
}

/// One pattern, all ones, that costs 0 under a default of 1.
[[nodiscard]] inline FactorGraph<double> all_ones_pattern(int variables) {
  FactorGraph<double> graph(variables, 2);
  const Patterns ones(Shape(variables, 2), std::vector<Label>(variables, 1), {0.0}, 1);
  graph.add_factor(graph.add_potential(ones), Dice(0).permutation(variables));
  return graph;
}

inline void check_marginals(const std::vector<std::vector<double>>& found,
                            const std::vector<std::vector<double>>& truth, double tolerance = 1e-9) {
  REQUIRE(found.size() == truth.size());
  bool all_close = true;
  for (std::size_t v = 0; v < truth.size(); ++v) {
    all_close &=
        std::ranges::equal(found[v], truth[v], [&](double a, double b) { return a >= 0 && close(a, b, tolerance); });
  }
  CHECK(all_close);
}

}  // namespace quadrille::test
