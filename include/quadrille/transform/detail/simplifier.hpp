// The exact rewritings that shrink a model: dead labels, separable and nested tables, copies, leaves and chains.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/transform/detail/table_model.hpp"
#include "quadrille/transform/detail/table_structure.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Either a variable kept only some labels, which were renumbered from 0; or it left the model.
struct SimplificationStep {
  int variable;
  int labels;                  ///< Before the step.
  std::vector<int> kept = {};  ///< Empty if it left.
  std::vector<int> neighbours = {};
  std::vector<double> rows = {};  ///< Its costs, for each labelling of its neighbours.
};

/// A first-in, first-out queue that holds each index once.
QUADRILLE_ON_DEMAND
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

/// Applies the rules until none does. No rule makes a table of a higher arity, or larger, than the model had.
QUADRILLE_ON_DEMAND
class Simplifier {
 public:
  /// The variables of `staying`, which ascends, lose only labels that are forbidden. Throws `Stopped` when the run
  /// ends.
  Simplifier(TableModel model, Query query, std::span<const int> staying, std::vector<SimplificationStep>& trail,
             Run& run)
      : query_(query),
        staying_(staying),
        labels_(std::move(model.labels)),
        constant_(model.constant),
        incident_(labels_.size()),
        trail_(trail),
        run_(run) {
    run.begin("simplify");
    unaries_.resize(labels_.size());
    for (std::size_t variable = 0; variable < labels_.size(); ++variable) unaries_[variable].resize(labels_[variable]);
    tables_.reserve(model.tables.size());
    for (CostTable& table : model.tables) insert(std::move(table));
    for (int variable = 0; std::cmp_less(variable, labels_.size()); ++variable) changed_variables_.push(variable);
    while (constant_ != infinity && !(changed_tables_.empty() && changed_variables_.empty())) {
      run.tick(200);
      if (changed_tables_.empty()) {
        revise_variable(changed_variables_.pop());
      } else {
        revise_table(changed_tables_.pop());
      }
    }
  }

  /// What is left, renumbered; `survivors` receives the old number of each of its variables.
  TableModel take_model(std::vector<int>& survivors) {
    TableModel model{.labels = {}, .tables = {}, .constant = constant_};
    if (constant_ == infinity) return model;
    std::vector<int> number(labels_.size());
    model.tables.reserve(labels_.size() + tables_.size());
    for (int variable = 0; std::cmp_less(variable, labels_.size()); ++variable) {
      run_.tick(50);
      if (removed(variable)) continue;
      number[variable] = model.size();
      survivors.push_back(variable);
      model.labels.push_back(labels_[variable]);
      if (std::any_of(unaries_[variable].begin(), unaries_[variable].end(), [](double cost) { return cost != 0; })) {
        model.tables.push_back({{number[variable]}, std::move(unaries_[variable])});
      }
    }
    for (CostTable& table : tables_) {
      run_.tick(50);
      for (int& variable : table.scope) variable = number[variable];
      if (!table.scope.empty()) model.tables.push_back(std::move(table));
    }
    return model;
  }

 private:
  [[nodiscard]] bool removed(int variable) const { return unaries_[variable].empty(); }
  [[nodiscard]] bool stays(int variable) const { return std::ranges::binary_search(staying_, variable); }

  [[nodiscard]] bool holds(int index, int variable) const {
    return std::binary_search(tables_[index].scope.begin(), tables_[index].scope.end(), variable);
  }

  [[nodiscard]] static bool forbids(std::span<const double> costs) {
    return std::find(costs.begin(), costs.end(), infinity) != costs.end();
  }

  void insert(CostTable table) {
    run_.tick(200.0 + static_cast<double>(table.costs.size()));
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
  std::span<const int> tables_of(int variable) {
    auto& list = incident_[variable];
    list.resize(std::remove_if(list.begin(), list.end(), [&](int k) { return !holds(k, variable); }) - list.begin());
    return list;
  }

  void revise_table(int index) {
    CostTable& table = tables_[index];
    if (table.scope.empty()) return;
    run_.tick(8.0 * static_cast<double>(table.costs.size() * table.scope.size()));
    const bool hard = forbids(table.costs);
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
        int kept = busier ? scope[i] : scope[j];
        int copy = busier ? scope[j] : scope[i];
        if (stays(copy)) std::swap(kept, copy);
        if (stays(copy)) continue;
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
    const std::span<const int> indices = tables_of(copy);
    for (const int index : std::vector<int>(indices.begin(), indices.end())) {
      const CostTable old = take_table(index);
      std::vector<int> scope = old.scope;
      std::erase(scope, kept);
      std::replace(scope.begin(), scope.end(), copy, kept);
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
    unaries_[copy] = {};
    trail_.push_back({copy, labels_[copy], {}, {kept}, std::move(rows)});
  }

  // Adds tables to those whose scopes hold their own. Such tables share two variables, so the busiest need not be
  // searched. Nor are other hubs: there a map finds the equal scopes.
  void merge_nested(int index) {
    const auto scope = tables_[index].scope;
    const auto degree = [&](int variable) { return incident_[variable].size(); };
    int busiest = scope.front();
    for (const int variable : scope) busiest = degree(variable) > degree(busiest) ? variable : busiest;
    int outer = -1;
    for (const int variable : scope) {
      if (variable == busiest) continue;
      if (degree(variable) > hub_degree) {
        int& known = between_hubs_.try_emplace(scope, index).first->second;
        if (known != index && tables_[known].scope == scope) return absorb(index, known);
        known = index;
        continue;
      }
      run_.tick(10.0 * static_cast<double>(degree(variable)));
      for (const int other : tables_of(variable)) {
        const std::span<const int> theirs = tables_[other].scope;
        if (other == index || theirs.empty()) continue;
        if (std::includes(scope.begin(), scope.end(), theirs.begin(), theirs.end())) {
          absorb(other, index);
        } else if (outer < 0 && std::includes(theirs.begin(), theirs.end(), scope.begin(), scope.end())) {
          outer = other;
        }
      }
    }
    if (outer >= 0) absorb(index, outer);
  }

  void absorb(int inner, int outer) {
    add_table(labels_, take_table(inner), tables_[outer]);
    changed_tables_.push(outer);
  }

  void revise_variable(int variable) {
    if (removed(variable)) return;
    if (forbids(unaries_[variable])) return drop_forbidden_labels(variable);
    if (stays(variable)) return;
    if (const auto neighbours = removable_neighbours(variable)) remove(variable, *neighbours);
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
      run_.tick(100.0 + static_cast<double>(tables_[index].costs.size()));
      keep_labels(labels_, tables_[index], variable, kept);
      changed_tables_.push(index);
    }
    unaries_[variable].remove(infinity);
    const int before = std::exchange(labels_[variable], static_cast<int>(kept.size()));
    trail_.push_back({variable, before, std::move(kept)});
    changed_variables_.push(variable);
  }

  // The neighbours, if eliminating the variable costs little and cannot widen the model. A marginal can be
  // recovered from that of one neighbour, but not from those of two.
  std::optional<std::vector<int>> removable_neighbours(int variable) {
    auto& indices = incident_[variable];
    std::vector<int> neighbours;
    std::size_t tables = 0;
    std::size_t largest = 1;
    while (tables < indices.size()) {
      if (!holds(indices[tables], variable)) {
        indices[tables] = indices.back();
        indices.resize(indices.size() - 1);
        continue;
      }
      if (tables == 2) return std::nullopt;
      const CostTable& table = tables_[indices[tables++]];
      std::remove_copy(table.scope.begin(), table.scope.end(), std::back_inserter(neighbours), variable);
      largest = std::max(largest, table.costs.size());
    }
    std::sort(neighbours.begin(), neighbours.end());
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
      message.costs.push_back(query_ == Query::minimum ? merge_all<MinSum>(row) : merge_all<SumProduct>(row));
    }
    insert(std::move(message));
    trail_.push_back({variable, labels_[variable], {}, neighbours, std::move(joint.costs)});
  }

  // The trail keeps labels^3 numbers for a link of a chain, so those with many labels are left to the solver.
  static constexpr int max_link_labels = 8;
  static constexpr std::size_t hub_degree = 256;

  Query query_;
  std::span<const int> staying_;
  std::vector<int> labels_;
  double constant_;
  std::vector<SmallVector<double, 4>> unaries_;  // Empty once the variable is removed.
  std::vector<CostTable> tables_;                // Scopes ascend, and are empty once the table is gone.
  std::vector<SmallVector<int, 9>> incident_;
  Worklist<> changed_tables_;
  Worklist<> changed_variables_;
  std::map<std::vector<int>, int> between_hubs_;  // A table that had this scope when it was last revised.
  std::vector<SimplificationStep>& trail_;
  Run& run_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
