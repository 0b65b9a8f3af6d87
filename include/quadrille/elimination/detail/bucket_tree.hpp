// Elimination on scopes alone: which messages an order makes, where they go, and how large they are.
// Functions here that are given a run throw `Stopped` when it ends.
#pragma once

#include <numeric>

#include "quadrille/elimination/detail/model_memory.hpp"
#include "quadrille/graph/detail/variable_index.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Lists of numbers, one after another in one array.
QUADRILLE_ON_DEMAND
class Lists {
 public:
  [[nodiscard]] int size() const { return static_cast<int>(starts_.size()) - 1; }
  [[nodiscard]] std::span<const int> operator[](int k) const {
    return {items_.data() + starts_[k], items_.data() + starts_[k + 1]};
  }

  void push_back(std::span<const int> list) {
    items_.insert(items_.end(), list.begin(), list.end());
    starts_.push_back(items_.size());
  }

 private:
  std::vector<std::size_t> starts_ = {0};
  std::vector<int> items_;
};

/// All that an order depends on: label counts, and which variables share a factor. No scope is empty.
struct Structure {
  std::vector<int> labels;
  Lists<> scopes = {};

  [[nodiscard]] int size() const { return static_cast<int>(labels.size()); }
};

QUADRILLE_ON_DEMAND
Structure structure_of(const TableModel& model, Run* run = nullptr) {
  Structure structure{model.labels};
  for (const CostTable& table : model.tables) {
    tick(run, 30);
    if (table.scope.size() > 1) structure.scopes.push_back(table.scope);
  }
  return structure;
}

/// For each variable, those it shares a factor with, ascending.
QUADRILLE_ON_DEMAND
Lists<> neighbours_of(const Structure& structure, Run* run = nullptr) {
  const VariableIndex<> uses(structure.size(), structure.scopes.size(), [&](int k) {
    tick(run, 20);
    return structure.scopes[k];
  });
  Lists neighbours;
  std::vector<int> seen_by(structure.size(), -1);
  std::vector<int> list;
  for (int variable = 0; variable < structure.size(); ++variable) {
    list.clear();
    seen_by[variable] = variable;
    for (const Use use : uses[variable]) {
      tick(run, 50);
      for (const int other : structure.scopes[use.factor]) {
        if (std::exchange(seen_by[other], variable) != variable) list.push_back(other);
      }
    }
    std::sort(list.begin(), list.end());
    neighbours.push_back(list);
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
  return *std::min_element(scope.begin(), scope.end(), [&](int a, int b) { return position[a] < position[b]; });
}

/// Calls `visit(variable, separator)` along the order while it returns true. The separator is the scope of the
/// variable's message, in no particular order.
template <class Visit>
bool visit_buckets(const Structure& structure, std::span<const int> order, Run* run, const Visit& visit) {
  const std::vector<int> position = positions_in(order);
  const VariableIndex<int> factors(order.size(), [&](const auto& add) {
    for (int k = 0; k < structure.scopes.size(); ++k) {
      tick(run, 20);
      add(first_eliminated(structure.scopes[k], position), k);
    }
  });
  std::vector<std::vector<int>> arrived(order.size());
  std::vector<int> seen_in(order.size(), -1);
  std::vector<int> separator;
  for (const int variable : order) {
    std::vector<int> all = std::move(arrived[variable]);
    for (const int k : factors[variable]) all.insert(all.end(), structure.scopes[k].begin(), structure.scopes[k].end());
    tick(run, 100 + 8 * static_cast<double>(all.size()));
    separator.clear();
    seen_in[variable] = variable;
    for (const int other : all) {
      if (std::exchange(seen_in[other], variable) != variable) separator.push_back(other);
    }
    if (!visit(variable, separator)) return false;
    if (separator.empty()) continue;
    std::vector<int>& bucket = arrived[first_eliminated(separator, position)];
    bucket.insert(bucket.end(), separator.begin(), separator.end());
  }
  return true;
}

/// Where each message goes. Both lists are indexed by variable.
struct BucketTree {
  std::vector<int> parent;                  ///< The bucket that receives the message; -1 if that is a number.
  std::vector<std::vector<int>> separator;  ///< The message's scope, in the order of elimination.
};

QUADRILLE_ON_DEMAND
BucketTree bucket_tree(const Structure& structure, std::span<const int> order, Run* run = nullptr) {
  const std::vector<int> position = positions_in(order);
  BucketTree tree{std::vector<int>(order.size(), -1), std::vector<std::vector<int>>(order.size())};
  visit_buckets(structure, order, run, [&](int variable, const std::vector<int>& separator) {
    std::vector<int>& sorted = tree.separator[variable] = separator;
    std::sort(sorted.begin(), sorted.end(), [&](int a, int b) { return position[a] < position[b]; });
    if (!sorted.empty()) tree.parent[variable] = sorted.front();
    return true;
  });
  return tree;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
