// The checks of new factors, all of which come before a graph changes.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <vector>

#include "quadrille/graph/variables.hpp"
#include "quadrille/potentials/view.hpp"

namespace quadrille::detail {

/// Checks factors that share a potential against the variables of a graph. Members throw `InvalidInput`, and name the
/// factors from `first_factor` on.
template <Cost T>
class FactorChecker {
 public:
  FactorChecker(const base::Variables<T>& graph, const PotentialView<T>& potential, std::size_t first_factor)
      : graph_(graph),
        lists_(Inside::candidates(graph)),
        shape_(potential.shape()),
        first_factor_(first_factor),
        may_compare_values_(lists_.list_count() > 0 && !potential.is_table() &&
                            erased_of(potential)->declared().kind == Description::Kind::distance) {}

  void check_weights(std::span<const double> weights, std::size_t count) const {
    require(weights.size() == 1 || weights.size() == count, "expected 1 weight or ", count, ", but got ",
            weights.size());
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const double weight = weights[k];
      require(weight >= 0 && weight <= std::numeric_limits<T>::max(), "factor ", first_factor_ + k,
              ": the weight must be finite and at least 0, not ", weight);
      require(weight == 0 || static_cast<T>(weight) > 0, "factor ", first_factor_ + k, ": the weight ", weight,
              " is too small for float");
    }
  }

  /// A matrix of weights must have the rows of the stencil's sites.
  static void check_rows(const Values<double>& weights, const Stencil& stencil) {
    if (weights.size() <= 1 || stencil.size() == 0) return;
    weights.require_size(stencil.size() / stencil.row_size(), stencil.row_size(), "weights of the stencil");
  }

  /// `count` scopes, one after another. Returns whether any of the factors compares values.
  [[nodiscard]] bool check_scopes(std::span<const Variable> scopes, std::size_t count) const {
    require(scopes.size() == count * shape_.size(), "factor ", first_factor_, ": the scope has ", scopes.size(),
            " variables, but the potential takes ", shape_.size());
    bool by_value = false;
    for (std::size_t k = 0; k < count; ++k) {
      const Scope scope = scopes.subspan(k * shape_.size(), shape_.size());
      if (may_compare_values_) {
        by_value |= check_distance(first_factor_ + k, scope[0], scope[1]);
      } else {
        check_scope(first_factor_ + k, scope);
      }
    }
    return by_value;
  }

  /// The same for the sites of a stencil.
  [[nodiscard]] bool check_sites(const Stencil& stencil) const {
    const std::span<const Variable> deltas = stencil.deltas();
    require(deltas.size() == shape_.size(), "the stencil has ", stencil.arity(), " offsets, but the potential takes ",
            shape_.size(), " variables");
    const Variable end = stencil.grid().first() + stencil.grid().size();
    require(end <= graph_.variable_count(), "the grid needs ", end, " variables, but the graph has ",
            graph_.variable_count());
    if (!may_compare_values_ && has_one_label_count(stencil.grid())) return false;
    bool by_value = false;
    for (std::size_t k = 0; k < stencil.size(); ++k) {
      const Variable origin = stencil.origin(k);
      if (may_compare_values_) {
        by_value |= check_distance(first_factor_ + k, origin + deltas[0], origin + deltas[1]);
      } else {
        for (std::size_t i = 0; i < shape_.size(); ++i)
          check_position(first_factor_ + k, origin + deltas[i], shape_[i]);
      }
    }
    return by_value;
  }

 private:
  /// Whether all positions and all of the grid have the same, so that every site fits.
  [[nodiscard]] bool has_one_label_count(const Grid& grid) const {
    const Label labels = graph_.label_count(grid.first());
    for (Variable k = 0; k < grid.size() && graph_.common_label_count() == 0; ++k) {
      if (graph_.label_count(grid.first() + k) != labels) return false;
    }
    return std::all_of(shape_.begin(), shape_.end(), [&](Label count) { return count == labels; });
  }

  void check_variable(std::size_t factor, Variable variable) const {
    require(variable >= 0 && variable < graph_.variable_count(), "factor ", factor, ": variable ", variable,
            " is out of range: the graph has ", graph_.variable_count());
  }

  void check_position(std::size_t factor, Variable variable, Label labels) const {
    check_variable(factor, variable);
    require(graph_.label_count(variable) == labels, "factor ", factor, ": variable ", variable, " has ",
            graph_.label_count(variable), " labels, but the potential expects ", labels);
  }

  void check_scope(std::size_t factor, Scope scope) const {
    for (std::size_t i = 0; i < scope.size(); ++i) check_position(factor, scope[i], shape_[i]);
    if (std::adjacent_find(scope.begin(), scope.end(), std::greater_equal()) == scope.end()) return;
    if (scope.size() == 2 && scope[0] != scope[1]) return;
    std::vector<Variable> sorted(scope.begin(), scope.end());
    std::sort(sorted.begin(), sorted.end());
    const auto twin = std::adjacent_find(sorted.begin(), sorted.end());
    if (twin != sorted.end()) fail("factor ", factor, ": variable ", *twin, " is twice in the scope");
  }

  /// Checks the ends of a distance, and returns whether either has candidates.
  [[nodiscard]] bool check_distance(std::size_t factor, Variable u, Variable v) const {
    for (const Variable end : {u, v}) check_variable(factor, end);
    if (std::max(lists_.list_of(u), lists_.list_of(v)) == CandidateLists::no_list) {
      check_scope(factor, std::array{u, v});
      return false;
    }
    require(u != v, "factor ", factor, ": variable ", u, " is twice in the scope");
    require(lists_.dimensions(u) == lists_.dimensions(v), "factor ", factor, ": the values of variables ", u, " and ",
            v, " have ", lists_.dimensions(u), " and ", lists_.dimensions(v), " dimensions");
    return true;
  }

  const base::Variables<T>& graph_;
  const CandidateLists& lists_;
  std::span<const Label> shape_;
  std::size_t first_factor_;
  bool may_compare_values_;
};

}  // namespace quadrille::detail
