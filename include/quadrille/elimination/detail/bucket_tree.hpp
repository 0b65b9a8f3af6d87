// Elimination on scopes alone: which messages an order makes, where they go, and how large they are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// All that an order depends on: label counts, and which variables share a factor.
struct Structure {
  std::vector<int> labels;
  std::vector<std::vector<int>> scopes;

  [[nodiscard]] int size() const { return static_cast<int>(labels.size()); }
};

QUADRILLE_ON_DEMAND
Structure structure_of(const TableModel& model) {
  Structure structure{model.labels, {}};
  for (const CostTable& table : model.tables) {
    if (table.scope.size() > 1) structure.scopes.push_back(table.scope);
  }
  return structure;
}

/// For each variable, those it shares a factor with, ascending.
QUADRILLE_ON_DEMAND
std::vector<std::vector<int>> neighbours_of(const Structure& structure) {
  std::vector<std::vector<int>> neighbours(structure.labels.size());
  for (const std::vector<int>& scope : structure.scopes) {
    for (const int variable : scope)
      neighbours[variable].insert(neighbours[variable].end(), scope.begin(), scope.end());
  }
  for (int variable = 0; variable < structure.size(); ++variable) {
    std::vector<int>& list = neighbours[variable];
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    std::erase(list, variable);
  }
  return neighbours;
}

/// The variables from `first` to before `end`.
inline std::vector<int> variable_range(int first, int end) {
  std::vector<int> variables(end - first);
  std::iota(variables.begin(), variables.end(), first);
  return variables;
}

/// The place of each variable in an order.
inline std::vector<int> positions_in(std::span<const int> order) {
  std::vector<int> position(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) position[order[k]] = static_cast<int>(k);
  return position;
}

/// Of a scope that is not empty, the variable that goes first.
QUADRILLE_ON_DEMAND
int first_eliminated(std::span<const int> scope, std::span<const int> position) {
  return std::ranges::min(scope, {}, [&](int variable) { return position[variable]; });
}

/// Calls `visit(variable, separator)` along the order while it returns true. The separator is the scope of the
/// variable's message, in no particular order.
template <class Visit>
bool visit_buckets(const Structure& structure, std::span<const int> order, const Visit& visit) {
  const std::vector<int> position = positions_in(order);
  std::vector<std::vector<int>> arrived(order.size());
  const auto send = [&](const std::vector<int>& scope) {
    if (scope.empty()) return;
    std::vector<int>& bucket = arrived[first_eliminated(scope, position)];
    bucket.insert(bucket.end(), scope.begin(), scope.end());
  };
  for (const std::vector<int>& scope : structure.scopes) send(scope);

  std::vector<int> seen_in(order.size(), -1);
  std::vector<int> separator;
  for (const int variable : order) {
    separator.clear();
    seen_in[variable] = variable;
    for (const int other : std::exchange(arrived[variable], {})) {
      if (std::exchange(seen_in[other], variable) != variable) separator.push_back(other);
    }
    if (!visit(variable, separator)) return false;
    send(separator);
  }
  return true;
}

/// Both lists are indexed by variable.
struct BucketTree {
  std::vector<int> parent;                  ///< The bucket that receives the message; -1 if that is a number.
  std::vector<std::vector<int>> separator;  ///< The message's scope, in the order of elimination.
};

QUADRILLE_ON_DEMAND
BucketTree bucket_tree(const Structure& structure, std::span<const int> order) {
  const std::vector<int> position = positions_in(order);
  BucketTree tree{std::vector<int>(order.size(), -1), std::vector<std::vector<int>>(order.size())};
  visit_buckets(structure, order, [&](int variable, const std::vector<int>& separator) {
    std::vector<int>& sorted = tree.separator[variable] = separator;
    std::ranges::sort(sorted, {}, [&](int other) { return position[other]; });
    if (!sorted.empty()) tree.parent[variable] = sorted.front();
    return true;
  });
  return tree;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
