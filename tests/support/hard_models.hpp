// Small models on which descent and relaxations fail.
#pragma once

#include "support/random_models.hpp"

namespace quadrille::test {

/// Wide enough that mini-buckets of a few entries have to split.
[[nodiscard]] inline FactorGraph<double> knotted_model(unsigned seed) {
  return random_model(
      seed, {.variables = 12, .min_labels = 2, .factors = 22, .max_arity = 3, .forbidden = 0.06, .only_tables = true});
}

/// Colours for the vertices of a complete graph, all different.
[[nodiscard]] inline FactorGraph<double> all_different(int variables, Label colours) {
  FactorGraph<double> graph(variables, colours);
  const PotentialId differ = graph.add_potential(
      Table({colours, colours}, Eigen::MatrixXd(Eigen::VectorXd::Constant(colours, infinity).asDiagonal())));
  for (Variable a = 0; a < variables; ++a) {
    for (Variable b = 0; b < a; ++b) graph.add_factor(differ, {a, b});
  }
  return graph;
}

/// Too wide to eliminate, and far from its relaxation.
[[nodiscard]] inline FactorGraph<double> dense_spin_glass(int variables) {
  Dice dice(1);
  FactorGraph<double> graph(variables, 2);
  for (Variable a = 0; a < variables; ++a) {
    for (Variable b = 0; b < a; ++b) {
      const double coupling = dice.uniform(-1, 1);
      graph.add_factor(graph.add_potential(Table({2, 2}, {0, coupling, coupling, 0})), {a, b});
    }
  }
  return graph;
}

}  // namespace quadrille::test
