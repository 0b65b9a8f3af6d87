// A model in which variables are settled one at a time, with all that follows from each, and can be unsettled again.
#pragma once

#include <bit>

#include "quadrille/elimination/detail/model_memory.hpp"
#include "quadrille/elimination/detail/search/residuals.hpp"
#include "quadrille/graph/detail/variable_index.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a `PartialLabelling` takes before any variable is settled.
[[nodiscard]] inline double search_bytes(const TableModel& model) { return charged(6 * bytes_of(model)); }

/// Settling a variable forces the labels that some table leaves no choice about, and sums out every variable that is
/// left in at most one table. In a Bayesian network that removes whatever the evidence no longer depends on.
QUADRILLE_ON_DEMAND
class PartialLabelling {
 public:
  /// A variable's place in a table.
  struct Place {
    int table;
    std::uint32_t bit;
    std::size_t slot;  ///< See `Residuals::step`.
  };

  /// A state to come back to.
  struct Mark {
    std::size_t variables, tables;
  };

  static constexpr std::size_t most_arity = 32;

  /// No scope may be empty, or have more than `most_arity` variables. The model must outlive this. It and `choose`
  /// throw `Stopped` when the run ends.
  PartialLabelling(const TableModel& model, Run& run)
      : labels_(model.labels),
        unaries_(unaries_of(model)),
        tables_(model.tables),
        residuals_(labels_, tables_, unaries_, run),
        uses_(labels_.size(),
              [&](const auto& add) {
                for (int table = 0; table < std::ssize(tables_); ++table) {
                  if (scope(table).size() < 2) continue;
                  for (Place use{table, 1, 0}; const int variable : scope(table)) {
                    add(variable, std::exchange(use, {table, use.bit << 1, use.slot + labels_[variable] + 1}));
                  }
                }
              }),
        chosen_(labels_.size(), open) {
    for (int variable = 0; variable < model.size(); ++variable) degrees_.push_back(std::ssize(uses_[variable]));
    for (int table = 0; table < std::ssize(tables_); ++table) states_.push_back({table, residuals_[table].live});
  }
  PartialLabelling(const PartialLabelling&) = delete;
  PartialLabelling& operator=(const PartialLabelling&) = delete;

  [[nodiscard]] bool is_open(int variable) const { return chosen_[variable] == open; }
  /// The tables that still depend on an open variable.
  [[nodiscard]] int degree(int variable) const { return degrees_[variable]; }
  [[nodiscard]] std::span<const Place> uses(int variable) const { return uses_[variable]; }
  [[nodiscard]] std::size_t table_count() const { return tables_.size(); }
  [[nodiscard]] std::span<const int> scope(int table) const { return tables_[table].scope; }
  [[nodiscard]] std::uint32_t live(int table) const { return states_[table].live; }
  [[nodiscard]] Fingerprint fingerprint(int table) const { return residuals_[states_[table].residual].fingerprint; }
  [[nodiscard]] Residuals<>& residuals() { return residuals_; }

  [[nodiscard]] Mark mark() const { return {settled_.size(), history_.size()}; }

  /// Returns the cost that this splits off from the open part of the model: +inf at a dead end.
  double choose(int variable, int label) {
    std::size_t next = settled_.size();
    double cost = force({variable, label});
    loose_.clear();
    while (cost < infinity && (next < settled_.size() || !loose_.empty())) {
      if (next < settled_.size()) {
        cost += propagate(settled_[next++]);
        continue;
      }
      const int leaf = loose_.back();
      loose_.pop_back();
      if (!is_open(leaf)) continue;
      if (degrees_[leaf] == 0) cost += merge_all<SumProduct>(unaries_[leaf]);
      chosen_[leaf] = labels_[leaf];
      settled_.push_back(leaf);
    }
    return cost;
  }

  void undo(Mark mark) {
    for (; settled_.size() > mark.variables; settled_.pop_back()) chosen_[settled_.back()] = open;
    for (; history_.size() > mark.tables; history_.pop_back()) {
      const auto [table, before] = history_.back();
      for (std::uint32_t bits = before.live & ~live(table); bits != 0; bits &= bits - 1) {
        ++degrees_[scope(table)[std::countr_zero(bits)]];
      }
      states_[table] = before;
    }
  }

 private:
  static constexpr int open = -1;

  struct State {
    int residual;
    std::uint32_t live;
  };

  double force(Observation forced) {
    if (!is_open(forced.variable)) return chosen_[forced.variable] == forced.label ? 0 : infinity;
    chosen_[forced.variable] = forced.label;
    settled_.push_back(forced.variable);
    return unaries_[forced.variable][forced.label];
  }

  double propagate(int variable) {
    double cost = 0;
    for (const Place& use : uses_[variable]) {
      const State before = states_[use.table];
      if ((before.live & use.bit) == 0) continue;
      const Residuals<>::Step step = residuals_.step(before.residual, variable, use.slot, chosen_[variable]);
      cost += step.cost;
      for (const Observation forced : residuals_.forced(step)) cost += force(forced);
      if (cost == infinity) break;
      history_.emplace_back(use.table, before);
      states_[use.table] = {step.next, residuals_[step.next].live};
      for (std::uint32_t bits = before.live & ~live(use.table); bits != 0; bits &= bits - 1) {
        const int other = scope(use.table)[std::countr_zero(bits)];
        if (--degrees_[other] < 2 && is_open(other)) loose_.push_back(other);
      }
    }
    return cost;
  }

  std::span<const int> labels_;
  std::vector<std::vector<double>> unaries_;
  std::span<const CostTable> tables_;
  Residuals<> residuals_;
  VariableIndex<Place> uses_;
  std::vector<int> degrees_;
  std::vector<int> chosen_;  // A label, `open`, or the label count for a variable that is summed out.
  std::vector<State> states_;
  std::vector<int> settled_;
  std::vector<std::pair<int, State>> history_;
  std::vector<int> loose_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
