// Models of shapes that strain a budget: a long chain, hubs, a dense graph, a repeated factor, one very wide factor.
#pragma once

#include "support/random_models.hpp"

namespace quadrille::test::shapes {

inline constexpr PotentialId differ{0};
inline constexpr PotentialId agree{1};

/// Random unaries, and the potentials `differ` and `agree`.
[[nodiscard]] inline FactorGraph<double> unconnected(int variables, Label labels = 2) {
  FactorGraph<double> graph(variables, labels);
  graph.set_unaries(Dice(2).costs(graph.unaries().size()));
  graph.add_potential(Table({labels, labels}, Eigen::MatrixXd(Eigen::MatrixXd::Identity(labels, labels))));
  graph.add_potential(Potts(labels));
  return graph;
}

[[nodiscard]] inline FactorGraph<double> chain(int size) {
  FactorGraph<double> graph = unconnected(size);
  graph.add_factors(differ, Grid(1, size).pairs({0, 1}), 2);
  return graph;
}

/// A grid with couplings of both signs.
[[nodiscard]] inline FactorGraph<double> glass(int side) {
  FactorGraph<double> graph = unconnected(side * side);
  Dice dice(4);
  std::vector<double> weights(static_cast<std::size_t>(side) * (side - 1));
  for (const PotentialId potential : {differ, agree}) {
    for (const int down : {0, 1}) {
      for (double& weight : weights) weight = 3 * dice.between(0, 4);
      graph.add_factors(potential, Grid(side, side).pairs({down, 1 - down}), weights);
    }
  }
  return graph;
}

[[nodiscard]] inline FactorGraph<double> smooth(int side, Label labels) {
  FactorGraph<double> graph = unconnected(side * side, labels);
  const PotentialId distance = graph.add_potential(TruncatedLinear(labels, 4));
  for (const int down : {0, 1}) graph.add_factors(distance, Grid(side, side).pairs({down, 1 - down}), 0.5);
  return graph;
}

[[nodiscard]] inline FactorGraph<double> wheel(int size) {
  FactorGraph<double> graph = unconnected(size + 1);
  for (Variable v = 1; v <= size; ++v) graph.add_factor(differ, {0, v});
  for (Variable v = 1; v <= size; ++v) graph.add_factor(differ, {v, v % size + 1}, 2);
  return graph;
}

/// Two hubs, which share all their neighbours.
[[nodiscard]] inline FactorGraph<double> hubs(int size) {
  FactorGraph<double> graph = unconnected(size + 2);
  for (Variable v = 2; v < size + 2; ++v) graph.add_factors(differ, {0, v, 1, v});
  graph.add_factor(differ, {0, 1});
  return graph;
}

[[nodiscard]] inline FactorGraph<double> dense(int size) {
  FactorGraph<double> graph = unconnected(size);
  Dice dice(4);
  for (Variable a = 0; a < size; ++a) {
    for (Variable b = 0; b < a; ++b) graph.add_factor(dice.chance(0.5) ? differ : agree, {a, b});
  }
  return graph;
}

[[nodiscard]] inline FactorGraph<double> repeated(int size) {
  FactorGraph<double> graph = unconnected(3);
  for (int k = 0; k < size; ++k) graph.add_factor(differ, {k % 3, (k + 1) % 3});
  return graph;
}

/// A chain under one list of patterns, with costs on both sides of the default.
[[nodiscard]] inline FactorGraph<double> patterns(int size) {
  FactorGraph<double> graph = chain(size);
  Dice dice(4);
  std::vector<Label> rows(4 * static_cast<std::size_t>(size));
  for (Label& label : rows) label = dice.between(0, 1);
  std::vector<Variable> scope(size);
  std::iota(scope.begin(), scope.end(), 0);
  graph.add_factor(graph.add_potential(Patterns(Shape(size, 2), rows, {0, 1, 9, 9}, 5)), scope);
  return graph;
}

}  // namespace quadrille::test::shapes
