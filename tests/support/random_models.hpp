// Seeded random models with infinities, ties, mixed label counts, unsorted scopes and every kind of potential.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille::test {

/// How many models a property suite draws: `quick`, or the environment's QUADRILLE_MODELS.
[[nodiscard]] inline unsigned model_count(unsigned quick) {
  const char* asked = std::getenv("QUADRILLE_MODELS");
  return asked != nullptr ? std::stoul(asked) : quick;
}

struct ModelRecipe {
  int variables = 6;
  Label min_labels = 1;
  Label max_labels = 3;
  int factors = 6;
  int max_arity = 4;
  double forbidden = 0.08;   // The chance that a cost is +inf. Every third seed has none.
  bool only_tables = false;  // Otherwise every kind of potential.
  bool forest = false;       // No cycles.
};

/// A user's own potential, with nothing but the required members.
struct OpaquePotential {
  Table table;
  [[nodiscard]] int arity() const { return table.arity(); }
  [[nodiscard]] Label label_count(int position) const { return table.label_count(position); }
  [[nodiscard]] double operator()(std::span<const Label> labels) const { return table(labels); }
};

/// Draws the parts of a model. Even seeds draw small whole costs, which tie often.
class Dice {
 public:
  explicit Dice(unsigned seed, double forbidden = 0)
      : engine_(seed), whole_(seed % 2 == 0), forbidden_(seed % 3 == 0 ? 0 : forbidden) {}

  int between(int least, int most) { return std::uniform_int_distribution(least, most)(engine_); }
  double uniform(double least, double most) { return std::uniform_real_distribution(least, most)(engine_); }
  bool chance(double probability) { return uniform(0, 1) < probability; }
  double finite_cost() { return whole_ ? between(-1, 3) : uniform(-2, 4); }
  double cost() { return chance(forbidden_) ? infinity : finite_cost(); }
  double weight() { return chance(0.05) ? 0 : chance(0.5) ? 1 : whole_ ? between(1, 3) : uniform(0.1, 3); }

  std::vector<double> costs(std::size_t count) {
    std::vector<double> drawn(count);
    for (double& value : drawn) value = cost();
    return drawn;
  }

  /// 0 to `count` - 1 in random order.
  std::vector<int> permutation(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), engine_);
    return order;
  }

  Table table(const Shape& shape) { return {shape, costs(static_cast<std::size_t>(detail::labelling_count(shape)))}; }

  Patterns patterns(const Shape& shape) {
    std::vector<std::vector<Label>> rows;
    for (int tries = between(0, 6); tries > 0; --tries) {
      std::vector<Label> row;
      for (const Label count : shape) row.push_back(between(0, count - 1));
      if (std::ranges::find(rows, row) == rows.end()) rows.push_back(row);
    }
    std::vector<Label> labels;
    for (const auto& row : rows) labels.insert(labels.end(), row.begin(), row.end());
    const std::vector<double> listed = costs(rows.size());
    return {shape, labels, listed, cost()};
  }

  template <class P = Deviations>
  P deviations(const Shape& shape, int functions) {
    const std::vector<double> offsets = costs(functions);
    const std::vector<double> weights = costs(functions * detail::check_shape(shape));
    return {shape, offsets, weights, chance(0.2) ? infinity : finite_cost() + 3};
  }

  FourierPotential polynomial(int arity) {
    std::vector<Monomial> terms(between(1, 4));
    for (Monomial& term : terms) {
      term = {finite_cost(), permutation(arity)};
      term.variables.resize(between(0, arity));
    }
    return {arity, terms};
  }

  /// Adds a potential of a random kind that fits the shape.
  template <Cost T>
  PotentialId add_potential(FactorGraph<T>& graph, const Shape& shape) {
    const bool even = std::ranges::count(shape, shape[0]) == std::ssize(shape);
    if (even && shape[0] == 2 && chance(0.12)) return graph.add_potential(polynomial(static_cast<int>(shape.size())));
    if (even && chance(0.06))
      return graph.add_potential(LabelCost(static_cast<int>(shape.size()), shape[0], {between(0, shape[0] - 1)}));
    if (chance(0.06)) return graph.add_potential(deviations<Mixture>(shape, between(1, 3)));
    const double limit = chance(0.2) ? infinity : std::abs(finite_cost());
    const int kind = between(0, !even ? 3 : shape.size() == 2 ? 7 : 4);
    if (kind == 0) return graph.add_potential(table(shape));
    if (kind == 1) return graph.add_potential(patterns(shape));
    if (kind == 2) return graph.add_potential(deviations(shape, between(1, 3)));
    if (kind == 3) return graph.add_potential(OpaquePotential{table(shape)});
    if (kind == 5) return graph.add_potential(Potts(shape[0]));
    if (kind == 6) return graph.add_potential(TruncatedLinear(shape[0], limit));
    if (kind == 7) return graph.add_potential(TruncatedQuadratic(shape[0], limit));
    const std::vector<double> agreed = costs(shape[0]);
    return graph.add_potential(PnPotts(static_cast<int>(shape.size()), agreed, cost() + 2, limit));
  }

 private:
  std::mt19937 engine_;
  bool whole_;
  double forbidden_;
};

template <Cost T = double>
[[nodiscard]] FactorGraph<T> random_model(unsigned seed, const ModelRecipe& recipe = {}) {
  Dice dice(seed, recipe.forbidden);
  FactorGraph<T> graph;
  const bool one_count = dice.chance(0.3);
  for (Variable v = 0; v < recipe.variables; ++v) {
    graph.add_variable(one_count && v > 0 ? graph.label_count(0) : dice.between(recipe.min_labels, recipe.max_labels));
    for (Label l = 0; l < graph.label_count(v); ++l)
      graph.set_unary(v, l, dice.chance(0.5) ? dice.cost() : dice.finite_cost());
  }
  graph.add_constant(dice.finite_cost());
  std::vector<int> component(recipe.variables);
  std::iota(component.begin(), component.end(), 0);
  for (int f = 0; f < recipe.factors && recipe.variables > 0; ++f) {
    const auto arity =
        static_cast<std::size_t>(dice.chance(0.1) ? 1 : dice.between(std::min(2, recipe.max_arity), recipe.max_arity));
    std::vector<Variable> scope;
    Shape shape;
    for (const Variable v : dice.permutation(recipe.variables)) {
      if (scope.size() == arity || (recipe.forest && !scope.empty() && component[v] == component[scope[0]])) continue;
      scope.push_back(v);
      shape.push_back(graph.label_count(v));
      std::ranges::replace(component, int{component[v]}, int{component[scope[0]]});
    }
    const PotentialId id =
        recipe.only_tables ? graph.add_potential(dice.table(shape)) : dice.add_potential(graph, shape);
    graph.add_factor(id, scope, dice.weight());
  }
  return graph;
}

/// At most `most` distinct values, whole on even seeds, and drawn from so few that lists share some.
[[nodiscard]] inline Candidates random_candidates(Dice& dice, Label most, int dimensions, bool whole) {
  const int side = dimensions == 1 ? most + 3 : 2 + most / 2;
  const std::vector<int> sites = dice.permutation(dimensions == 1 ? side : side * side);
  std::vector<double> values;
  for (const int site : std::span(sites).first(dice.between(1, most))) {
    values.push_back((whole ? 1 : 0.3) * (site % side - 2));
    if (dimensions == 2) values.push_back((whole ? 1 : 0.7) * (site / side % side));
  }
  return Candidates(values, dimensions);
}

/// Variables of which most have candidates, distances between their values, and a few factors of other kinds.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> candidate_model(unsigned seed, const ModelRecipe& recipe = {}) {
  Dice dice(seed, recipe.forbidden);
  FactorGraph<T> graph;
  const int dimensions = dice.between(1, 2);
  for (Variable v = 0; v < recipe.variables; ++v) {
    if (dimensions == 1 && v == 1 && dice.chance(0.5)) {
      graph.add_variable(dice.between(1, recipe.max_labels));
    } else if (v > 0 && dice.chance(0.25)) {
      graph.add_variable(*graph.candidates(0));
    } else {
      graph.add_variable(random_candidates(dice, recipe.max_labels, dimensions, seed % 2 == 0));
    }
    for (Label l = 0; l < graph.label_count(v); ++l) graph.set_unary(v, l, dice.cost());
  }
  const double limit = dice.chance(0.2) ? infinity : std::abs(dice.finite_cost());
  const std::array distances = {graph.add_potential(Potts(9)), graph.add_potential(TruncatedLinear(9, limit)),
                                graph.add_potential(TruncatedQuadratic(9, 2 * limit))};
  if (dice.chance(0.5))
    graph.add_factors(distances[seed / 2 % 3], Grid(1, recipe.variables).pairs({0, 1}), dice.weight());
  for (int f = 0; f < recipe.factors; ++f) {
    std::vector<Variable> scope = dice.permutation(recipe.variables);
    const bool distance = dice.chance(0.85);
    scope.resize(distance ? 2 : std::min(dice.between(1, recipe.max_arity), recipe.variables));
    Shape shape;
    for (const Variable v : scope) shape.push_back(graph.label_count(v));
    const PotentialId id = distance ? distances[dice.between(0, 2)] : dice.add_potential(graph, shape);
    graph.add_factor(id, scope, dice.weight());
  }
  return graph;
}

}  // namespace quadrille::test
