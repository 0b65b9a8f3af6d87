// The exact rewritings that shrink a model: dead labels, separable and nested tables, copies, leaves and chains.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/transform/detail/table_model.hpp"
#include "quadrille/transform/detail/table_structure.hpp"

namespace quadrille::detail {

/// A variable kept only these labels, and they were renumbered from 0.
struct DroppedLabels {
  int variable;
  int labels_before;
  std::vector<int> kept;
};

/// A variable left the model. Its costs given the labels of its neighbours are one row of `rows`.
struct RemovedVariable {
  int variable;
  int labels;
  std::vector<int> neighbours;
  std::vector<double> rows;
};

using SimplificationStep = std::variant<DroppedLabels, RemovedVariable>;

/// A first-in, first-out queue that holds each index once.
class Worklist {
 public:
  void push(int index) {
    if (std::cmp_greater_equal(index, queued_.size())) queued_.resize(index + 1);
    if (!queued_[index]) items_.push_back(index);
    queued_[index] = true;
  }
  int pop() {
    const int index = items_.front();
    items_.pop_front();
    queued_[index] = false;
    return index;
  }
  [[nodiscard]] bool empty() const { return items_.empty(); }

 private:
  std::deque<int> items_;
  std::vector<bool> queued_;
};

/// Applies the rules until none does, or the run ends. No rule makes a table of a higher arity, or larger, than the
/// model had.
class Simplifier {
 public:
  Simplifier(TableModel model, Query query, std::vector<SimplificationStep>& trail, Run* run)
      : query_(query),
        labels_(std::move(model.labels)),
        constant_(model.constant),
        incident_(labels_.size()),
        trail_(trail) {
    for (const int count : labels_) unaries_.emplace_back(count, 0.0);
    for (CostTable& table : model.tables) insert(std::move(table));
    for (int variable = 0; std::cmp_less(variable, labels_.size()); ++variable) changed_variables_.push(variable);
    for (std::size_t step = 1; constant_ != infinity && !(changed_tables_.empty() && changed_variables_.empty());
         ++step) {
      if (step % 4096 == 0 && run != nullptr && !run->proceed({.stage = "simplify"})) break;
      changed_tables_.empty() ? revise_variable(changed_variables_.pop()) : revise_table(changed_tables_.pop());
    }
  }

  /// What is left, renumbered; `survivors` receives the old number of each of its variables.
  TableModel take_model(std::vector<int>& survivors) {
    TableModel model{.labels = {}, .tables = {}, .constant = constant_};
    if (constant_ == infinity) return model;
    std::vector<int> number(labels_.size());
    for (int variable = 0; std::cmp_less(variable, labels_.size()); ++variable) {
      if (removed(variable)) continue;
      number[variable] = model.size();
      survivors.push_back(variable);
      model.labels.push_back(labels_[variable]);
      if (std::ranges::any_of(unaries_[variable], [](double cost) { return cost != 0; })) {
        model.tables.push_back({{number[variable]}, std::move(unaries_[variable])});
      }
    }
    for (CostTable& table : tables_) {
      for (int& variable : table.scope) variable = number[variable];
      if (!table.scope.empty()) model.tables.push_back(std::move(table));
    }
    return model;
  }

 private:
  [[nodiscard]] bool removed(int variable) const { return unaries_[variable].empty(); }

  void insert(CostTable table) {
    sort_scope(labels_, table);
    if (fold_if_unary(table)) return;
    const int index = static_cast<int>(tables_.size());
    for (const int variable : table.scope) incident_[variable].push_back(index);
    tables_.push_back(std::move(table));
    changed_tables_.push(index);
  }

  CostTable take_table(int index) {
    for (const int variable : tables_[index].scope) changed_variables_.push(variable);
    return std::exchange(tables_[index], {});
  }

  bool fold_if_unary(const CostTable& table) {
    if (table.scope.empty()) constant_ += table.costs.front();
    if (table.scope.size() == 1) add_unary(table.scope.front(), table.costs);
    return table.scope.size() < 2;
  }

  void add_unary(int variable, std::span<const double> costs) {
    for (std::size_t label = 0; label < costs.size(); ++label) unaries_[variable][label] += costs[label];
    changed_variables_.push(variable);
  }

  // Lists are cleaned when they are read, so that a hub does not pay for each table that leaves it.
  const std::vector<int>& tables_of(int variable) {
    std::erase_if(incident_[variable],
                  [&](int index) { return !std::ranges::binary_search(tables_[index].scope, variable); });
    return incident_[variable];
  }

  void revise_table(int index) {
    CostTable& table = tables_[index];
    if (table.scope.empty()) return;
    const bool hard = std::ranges::find(table.costs, infinity) != table.costs.end();
    if (hard && forbid_unsupported(table)) return;  // Dropping those labels brings the table back here.
    const double tolerance = query_ == Query::minimum ? 0 : rounding_of_sums;
    for (std::size_t k = table.scope.size(); k-- > 0;) {
      const int variable = table.scope[k];
      changed_variables_.push(variable);
      if (const auto own = factor_out(labels_, table, variable, tolerance)) add_unary(variable, *own);
    }
    if (fold_if_unary(table)) {
      take_table(index);
    } else if (!(hard && merge_equivalent(index))) {
      merge_nested(index);
    }
  }

  bool forbid_unsupported(const CostTable& table) {
    bool found = false;
    for (const int variable : table.scope) {
      const TableLines lines(labels_, table, variable);
      for (int label = 0; label < lines.length(); ++label) {
        if (lines.supports(label)) continue;
        unaries_[variable][label] = infinity;
        changed_variables_.push(variable);
        found = true;
      }
    }
    return found;
  }

  bool merge_equivalent(int index) {
    const std::vector<int> scope = tables_[index].scope;
    for (std::size_t i = 0; i < scope.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        const bool busier = incident_[scope[i]].size() > incident_[scope[j]].size();
        const int kept = busier ? scope[i] : scope[j];
        const int copy = busier ? scope[j] : scope[i];
        if (const auto image = find_bijection(labels_, tables_[index], kept, copy)) {
          substitute(kept, copy, *image);
          return true;
        }
      }
    }
    return false;
  }

  // Replaces `copy` by image[kept] everywhere.
  void substitute(int kept, int copy, std::span<const int> image) {
    for (const int index : std::vector<int>(tables_of(copy))) {
      const CostTable old = take_table(index);
      std::vector<int> scope = old.scope;
      std::erase(scope, kept);
      std::ranges::replace(scope, copy, kept);
      const auto offsets = sum_steps(labels_, scope, [&](int variable, int label) {
        const std::size_t own = label * stride_of(labels_, old.scope, variable);
        return variable == kept ? own + image[label] * stride_of(labels_, old.scope, copy) : own;
      });
      insert({std::move(scope), gather(old.costs, offsets)});
    }
    std::vector<double> rows(image.size() * image.size(), infinity);
    for (std::size_t label = 0; label < image.size(); ++label) {
      rows[label * image.size() + image[label]] = 0;
      unaries_[kept][label] += unaries_[copy][image[label]];
    }
    unaries_[copy].clear();
    trail_.emplace_back(RemovedVariable{copy, labels_[copy], {kept}, std::move(rows)});
  }

  // Adds a table to one whose scope holds its own. They share two variables, so the busiest need not be searched.
  void merge_nested(int index) {
    const std::vector<int> scope = tables_[index].scope;
    const int busiest = std::ranges::max(scope, {}, [&](int variable) { return incident_[variable].size(); });
    for (const int variable : scope) {
      if (variable == busiest) continue;
      for (const int other : tables_of(variable)) {
        if (other == index) continue;
        const bool inside = std::ranges::includes(tables_[other].scope, scope);
        if (!inside && !std::ranges::includes(scope, tables_[other].scope)) continue;
        const int outer = inside ? other : index;
        add_table(labels_, take_table(inside ? index : other), tables_[outer]);
        changed_tables_.push(outer);
        if (inside) return;
      }
    }
  }

  void revise_variable(int variable) {
    if (removed(variable)) return;
    if (std::ranges::find(unaries_[variable], infinity) != unaries_[variable].end()) {
      drop_forbidden_labels(variable);
    } else if (const auto neighbours = removable_neighbours(variable)) {
      remove(variable, *neighbours);
    }
  }

  void drop_forbidden_labels(int variable) {
    std::vector<int> kept;
    for (int label = 0; label < labels_[variable]; ++label) {
      if (unaries_[variable][label] != infinity) kept.push_back(label);
    }
    if (kept.empty()) {
      constant_ = infinity;
      return;
    }
    for (const int index : tables_of(variable)) {
      keep_labels(labels_, tables_[index], variable, kept);
      changed_tables_.push(index);
    }
    std::erase(unaries_[variable], infinity);
    const int before = std::exchange(labels_[variable], static_cast<int>(kept.size()));
    trail_.emplace_back(DroppedLabels{variable, before, std::move(kept)});
    changed_variables_.push(variable);
  }

  // The neighbours, if eliminating the variable costs little and cannot widen the model. A marginal can be
  // recovered from that of one neighbour, but not from those of two.
  std::optional<std::vector<int>> removable_neighbours(int variable) {
    const std::vector<int>& indices = incident_[variable];
    std::vector<int> neighbours;
    std::size_t tables = 0;
    std::size_t largest = 1;
    for (const int index : indices) {
      const CostTable& table = tables_[index];
      if (!std::ranges::binary_search(table.scope, variable)) continue;
      if (++tables > 2) break;
      std::ranges::remove_copy(table.scope, std::back_inserter(neighbours), variable);
      largest = std::max(largest, table.costs.size());
    }
    if (tables > 2) return std::nullopt;
    std::ranges::sort(neighbours);
    neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
    const bool link = neighbours.size() == 2 && entries_over(labels_, neighbours) <= static_cast<double>(largest) &&
                      labels_[variable] <= max_link_labels;
    const bool removable = query_ == Query::marginals ? neighbours.size() < 2 : tables < 2 || link;
    return removable ? std::optional(std::move(neighbours)) : std::nullopt;
  }

  void remove(int variable, const std::vector<int>& neighbours) {
    CostTable joint{neighbours, {}};
    joint.scope.push_back(variable);
    joint.costs.resize(static_cast<std::size_t>(entries_over(labels_, joint.scope)));
    add_table(labels_, {{variable}, std::exchange(unaries_[variable], {})}, joint);
    for (const int index : tables_of(variable)) add_table(labels_, take_table(index), joint);

    CostTable message{neighbours, {}};
    for (std::size_t first = 0; first < joint.costs.size(); first += labels_[variable]) {
      const auto row = std::span<const double>(joint.costs).subspan(first, labels_[variable]);
      message.costs.push_back(query_ == Query::minimum ? std::ranges::min(row) : merge_all<SumProduct>(row));
    }
    insert(std::move(message));
    trail_.emplace_back(RemovedVariable{variable, labels_[variable], neighbours, std::move(joint.costs)});
  }

  // The trail keeps labels^3 numbers for a link of a chain, so those with many labels are left to the solver.
  static constexpr int max_link_labels = 8;

  Query query_;
  std::vector<int> labels_;
  double constant_;
  std::vector<std::vector<double>> unaries_;  // Empty once the variable is removed.
  std::vector<CostTable> tables_;             // Scopes ascend, and are empty once the table is gone.
  std::vector<std::vector<int>> incident_;
  Worklist changed_tables_;
  Worklist changed_variables_;
  std::vector<SimplificationStep>& trail_;
};

}  // namespace quadrille::detail
