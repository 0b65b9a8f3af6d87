// Reading a factor graph whose variables have at most two labels. One with a single label has label 1 forbidden.
#pragma once

#include <array>
#include <string_view>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/graph/qpbf.hpp"

namespace quadrille::detail {

/// Throws `Unsupported` for a variable with more than two labels, naming a factor that it is in.
template <Cost T>
void require_binary(const FactorGraph<T>& graph, std::string_view method, std::string_view instead) {
  if (graph.max_label_count() <= 2) return;
  const auto refuse = [&](Variable v, const std::string& place) {
    if (graph.label_count(v) <= 2) return;
    fail<Unsupported>(method, " takes binary variables, but variable ", v, place, " has ", graph.label_count(v),
                      " labels: use ", instead);
  };
  graph.for_each_factor([&](const Factor<T>& factor) {
    for (const Variable v : factor.scope) {
      if (graph.label_count(v) > 2) refuse(v, " of " + describe(factor));
    }
  });
  for (Variable v = 0; v < graph.variable_count(); ++v) refuse(v, "");
}

template <Graph G>
[[nodiscard]] std::array<double, 2> binary_unary(const G& graph, Variable v) {
  return {graph.unary(v, 0), graph.label_count(v) > 1 ? graph.unary(v, 1) : infinity};
}

/// Calls `visit(k, u, v)` for each factor of a batch on two variables, with no division for each site of a stencil.
template <Cost T, class Visit>
void for_each_pair(const Batch<T>& batch, const Visit& visit) {
  if (batch.stencil == nullptr) {
    for (std::size_t k = 0; k < batch.size; ++k) visit(k, batch.scopes[2 * k], batch.scopes[2 * k + 1]);
    return;
  }
  const Stencil& stencil = *batch.stencil;
  const Variable gap = stencil.deltas()[1] - stencil.deltas()[0];
  for (std::size_t row = 0; row < batch.size; row += stencil.row_size()) {
    std::int64_t u = stencil.origin(row) + stencil.deltas()[0];
    for (std::size_t k = row; k < row + stencil.row_size(); ++k, u += stencil.step()) {
      visit(k, static_cast<Variable>(u), static_cast<Variable>(u + gap));
    }
  }
}

/// The costs of a potential on at most two variables. What it does not depend on, it repeats.
template <Cost T>
[[nodiscard]] PairCosts pair_costs(const PotentialView<T>& potential) {
  PairCosts costs{};
  for (int k = 0; k < 4; ++k) {
    std::array<Label, 2> labels = {k >> 1, k & 1};
    for (int i = 0; i < potential.arity(); ++i) labels[i] = std::min(labels[i], potential.label_count(i) - 1);
    costs[k] = potential(std::span(labels).first(potential.arity()));
  }
  return costs;
}

/// Adds a batch on at most two variables to a `Qpbf`, or to anything that takes terms as it does.
template <Cost T, class Sink>
void add_small_batch(const FactorGraph<T>& graph, const Batch<T>& batch, Sink& sink) {
  if (batch.compares_values()) {
    for_each_pair(batch, [&](std::size_t k, Variable u, Variable v) {
      const auto cost = [&](Label a, Label b) {
        return batch.weight(k) * batch.cost(k, std::array{a % graph.label_count(u), b % graph.label_count(v)});
      };
      if (batch.weight(k) != 0) sink.add_pairwise(u, v, {cost(0, 0), cost(0, 1), cost(1, 0), cost(1, 1)});
    });
    return;
  }
  const PairCosts costs = pair_costs(batch.potential);
  if (batch.potential.arity() == 2) {
    for_each_pair(batch, [&](std::size_t k, Variable u, Variable v) {
      const double w = batch.weight(k);
      if (w != 0) sink.add_pairwise(u, v, {w * costs[0], w * costs[1], w * costs[2], w * costs[3]});
    });
    return;
  }
  std::vector<Variable> buffer;
  for (std::size_t k = 0; k < batch.size; ++k) {
    const double w = batch.weight(k);
    if (w == 0) continue;
    if (batch.potential.arity() == 0) {
      sink.add_constant(w * costs[0]);
    } else {
      sink.add_unary(batch.scope(k, buffer)[0], w * costs[0], w * costs[2]);
    }
  }
}

}  // namespace quadrille::detail
