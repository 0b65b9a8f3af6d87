// Soft arc consistency (de Givry, Heras, Zytnicki and Larrosa, IJCAI 2005). Costs move from pairs to labels, and from
// labels to a lower bound, and no labelling changes its energy. A label that lifts the bound to the limit is dropped.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/potentials/envelope.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Existential and directional arc consistency on the pairs. A wider table waits until all its variables but one are
/// fixed. The model must outlive it.
QUADRILLE_ON_DEMAND
class SoftArcs {
 public:
  /// All that a search must keep to come back to a node.
  struct State {
    double bound = 0;
    std::vector<double> costs;  ///< Of each label, +inf once dropped; then what each arc has moved to each label.
    std::vector<int> counts;    ///< Live labels of each variable; 0 once its last has left all its tables.
  };

  explicit SoftArcs(const TableModel& model)
      : model_(model),
        starts_(label_starts(model.labels)),
        live_(starts_.back()),
        supports_(model.size()),
        pending_(model.size()) {
    state_ = {model.constant, std::vector<double>(starts_.back()), model.labels};
    for (int v = 0; v < model.size(); ++v) std::iota(&live_[starts_[v]], &live_[starts_[v]] + model.labels[v], 0);
    std::vector<std::pair<int, Arc>> arcs;
    for (const CostTable& table : model.tables) {
      const double least = floors_.emplace_back(merge_all<MinSum>(table.costs));
      state_.bound += least;
      if (table.scope.size() == 2 && least < infinity) add_pair(table, least, arcs);
      for (std::size_t l = 0; table.scope.size() == 1 && least < infinity && l < table.costs.size(); ++l) {
        state_.costs[starts_[table.scope[0]] + l] += table.costs[l] - least;
      }
    }
    arcs_ = VariableIndex<Arc>(model.size(), [&](const auto& add) {
      for (const auto& [v, arc] : arcs) add(v, arc);
    });
    wide_ = VariableIndex<>(model.size(), model.tables.size(), [&](std::size_t t) {
      return model.tables[t].scope.size() > 2 ? Scope(model.tables[t].scope) : Scope();
    });
    partners_.resize(2 * state_.costs.size());
    failures_.resize(model.tables.size(), 1);
    for (int v = 0; v < model.size(); ++v) pending_[v] = shrunk | raised | doubted;
  }

  [[nodiscard]] const State& state() const { return state_; }
  void restore(const State& state) { state_ = state; }

  [[nodiscard]] std::span<const int> live(int v) const {
    return {&live_[starts_[v]], static_cast<std::size_t>(std::max(1, state_.counts[v]))};
  }
  /// The label to try first.
  [[nodiscard]] int support(int v) const { return supports_[v]; }
  /// Counted operations since the last call.
  [[nodiscard]] double take_work() { return static_cast<double>(std::exchange(work_, 0)); }

  /// How often the tables between a variable and other open ones have ended a branch (Boussemart and others, 2004).
  [[nodiscard]] double weighted_degree(int v) const {
    double total = 0;
    for (const Arc& arc : arcs_[v]) total += state_.counts[arc.other] > 1 ? failures_[arc.table] : 0;
    for (const Use use : wide_[v]) total += failures_[use.factor];
    return total;
  }

  /// Drops the labels of `v` from `first` to `last`, or with `inside` false all others. `propagate` must follow.
  void drop(int v, int first, int last, bool inside) {
    for (const int l : live(v)) {
      if ((l >= first && l <= last) == inside) costs_of(v)[l] = infinity;
    }
    pending_[v] |= raised;
  }

  /// Returns false if no labelling is below `limit`. Costs of at most `negligible` stay where they are.
  [[nodiscard]] bool propagate(double limit, double negligible) {
    limit_ = limit;
    negligible_ = negligible;
    culprit_ = -1;
    if (reach_consistency()) return true;
    if (culprit_ >= 0) ++failures_[culprit_];
    std::fill(pending_.begin(), pending_.end(), 0);
    return false;
  }

 private:
  /// What has happened to a variable: it lost labels, their costs rose, or its support needs a check.
  static constexpr std::uint8_t shrunk = 1, raised = 2, doubted = 4;

  /// A pair, seen from one end. The rows have that end's labels, and the columns those of `other`.
  struct Arc {
    int other, table;
    std::size_t rows, columns;       // The table and its transpose.
    std::size_t moved, other_moved;  // In `State::costs`.
  };

  [[nodiscard]] static Arc reversed(const Arc& arc, int v) {
    return {v, arc.table, arc.columns, arc.rows, arc.other_moved, arc.moved};
  }

  void add_pair(const CostTable& table, double least, std::vector<std::pair<int, Arc>>& arcs) {
    const int first = table.scope[0];
    const int second = table.scope[1];
    const std::size_t moved = state_.costs.size();
    const Arc arc{second, static_cast<int>(floors_.size() - 1), entries_.size(), entries_.size() + table.costs.size(),
                  moved,  moved + model_.labels[first]};
    state_.costs.resize(arc.other_moved + model_.labels[second]);
    for (const double cost : table.costs) entries_.push_back(cost - least);
    for (const std::size_t k : offsets_in(model_.labels, table.scope, std::array{second, first}))
      entries_.push_back(table.costs[k] - least);
    arcs.emplace_back(first, arc);
    arcs.emplace_back(second, reversed(arc, first));
  }

  [[nodiscard]] double* costs_of(int v) { return &state_.costs[starts_[v]]; }
  [[nodiscard]] bool is_open(int v) const { return state_.counts[v] > 0; }

  /// Moves the least cost of a variable's labels to the bound, and drops those that reach the limit.
  [[nodiscard]] bool settle(int v) {
    double* const costs = costs_of(v);
    int* const labels = &live_[starts_[v]];
    int& count = state_.counts[v];
    double least = infinity;
    for (int k = 0; k < count; ++k) least = std::min(least, costs[labels[k]]);
    work_ += 10 + 2 * count;
    state_.bound += least;
    if (state_.bound >= limit_) return false;
    for (int k = count; k-- > 0;) {
      costs[labels[k]] -= least;
      if (state_.bound + costs[labels[k]] < limit_) continue;
      costs[labels[k]] = infinity;
      std::swap(labels[k], labels[--count]);
      pending_[v] |= shrunk | raised;
    }
    return true;
  }

  /// The least that an arc costs at one label of its own end; with `full`, the other end's own costs count too. The
  /// partner that last made it negligible is tried first.
  [[nodiscard]] double least_cost(const Arc& arc, int label, bool full) {
    const double* const row = &entries_[arc.rows + static_cast<std::size_t>(label) * model_.labels[arc.other]];
    const double* const moved = &state_.costs[arc.other_moved];
    const double* const theirs = costs_of(arc.other);
    const double own = state_.costs[arc.moved + label];
    int& partner = partners_[2 * (arc.moved + label) + (full ? 1 : 0)];
    const auto cost = [&](int b) { return row[b] - moved[b] + (full ? theirs[b] : 0); };
    work_ += 3;
    if (theirs[partner] < infinity && cost(partner) - own <= negligible_) return 0;
    double least = infinity;
    int best = partner;
    for (const int b : live(arc.other)) {
      const double candidate = cost(b);
      best = candidate < least ? b : best;
      least = std::min(least, candidate);
    }
    partner = best;
    work_ += 10 + 2 * state_.counts[arc.other];
    return least - own > negligible_ ? least - own : 0;
  }

  /// Moves the least costs of an arc to the labels of its end `v`. With `full`, the other end first lends the arc as
  /// much of its own costs as that takes. Returns false if the bound reaches the limit.
  [[nodiscard]] bool project(int v, const Arc& arc, bool full) {
    gains_.clear();
    for (const int a : live(v)) {
      if (const double gain = least_cost(arc, a, full); gain > 0) gains_.emplace_back(a, gain);
    }
    if (gains_.empty()) return true;
    double* const moved = &state_.costs[arc.moved];
    for (const auto& [a, gain] : gains_) {
      costs_of(v)[a] += gain;
      moved[a] += gain < infinity ? gain : 0;
    }
    if (full) lend(v, arc);
    culprit_ = arc.table;
    pending_[v] |= raised;
    return settle(v);
  }

  /// Makes up, from the other end's own costs, for what the arc has given beyond its entries.
  void lend(int v, const Arc& arc) {
    const double* const moved = &state_.costs[arc.moved];
    double* const other_moved = &state_.costs[arc.other_moved];
    for (const int b : live(arc.other)) {
      const double* const column = &entries_[arc.columns + static_cast<std::size_t>(b) * model_.labels[v]];
      double& spare = costs_of(arc.other)[b];
      if (spare == 0) continue;
      double debt = 0;
      for (const auto& [a, gain] : gains_) debt = std::max(debt, moved[a] + other_moved[b] - column[a]);
      debt = std::min(debt, spare);
      spare -= debt;
      other_moved[b] -= debt;
      work_ += 3 + gains_.size();
    }
  }

  /// Takes a variable with one label left out of its tables.
  [[nodiscard]] bool fix(int v) {
    const double negligible = std::exchange(negligible_, 0);
    bool alive = true;
    for (const Arc& arc : arcs_[v])
      alive = alive && (!is_open(arc.other) || project(arc.other, reversed(arc, v), false));
    negligible_ = negligible;
    state_.counts[v] = 0;
    for (const Use use : wide_[v]) alive = alive && project_wide(static_cast<int>(use.factor));
    return alive;
  }

  [[nodiscard]] bool project_wide(int t) {
    const CostTable& table = model_.tables[t];
    int last = -1;
    std::size_t entry = 0;
    work_ += 10;
    for (const int v : table.scope) {
      if (is_open(v) && std::exchange(last, v) >= 0) return true;
      entry = entry * model_.labels[v] + (is_open(v) ? 0 : live(v)[0]);
    }
    if (last < 0) return true;
    const std::size_t stride = stride_of(model_.labels, table.scope, last);
    for (const int l : live(last)) costs_of(last)[l] += table.costs[entry + l * stride] - floors_[t];
    culprit_ = t;
    pending_[last] |= raised;
    return settle(last);
  }

  /// Whether a label costs nothing by itself, nor with some such label of each neighbour.
  [[nodiscard]] bool is_support(int v, int label) {
    if (costs_of(v)[label] > negligible_) return false;
    const auto is_free = [&](const Arc& arc) { return !is_open(arc.other) || least_cost(arc, label, true) == 0; };
    return std::all_of(arcs_[v].begin(), arcs_[v].end(), is_free);
  }

  /// A variable with no support raises the bound, once all its neighbours have given it their costs.
  [[nodiscard]] bool find_support(int v) {
    if (is_support(v, supports_[v])) return true;
    for (const int label : live(v)) {
      supports_[v] = label;
      if (is_support(v, label)) return true;
    }
    for (const Arc& arc : arcs_[v]) {
      if (is_open(arc.other) && !project(v, arc, true)) return false;
    }
    return true;
  }

  /// Costs flow towards the variables of low numbers, so one pass downwards does most of the work.
  [[nodiscard]] bool revise(int v) {
    const std::uint8_t events = std::exchange(pending_[v], doubted);
    if (state_.counts[v] == 1) return fix(v);
    for (const Arc& arc : arcs_[v]) {
      if (!is_open(arc.other)) continue;
      pending_[arc.other] |= doubted;
      if (arc.other > v && (events & shrunk) == 0) continue;
      if (!project(arc.other, reversed(arc, v), arc.other < v)) return false;
    }
    return true;
  }

  [[nodiscard]] bool reach_consistency() {
    // Costs that are not whole may circulate for long, with ever smaller gains.
    constexpr int most_rounds = 24;
    double settled_at = -infinity;
    for (int round = 0, busy = 1; busy > 0; ++round) {
      for (int v = 0; v < model_.size() && settled_at < state_.bound; ++v) {
        if (is_open(v) && !settle(v)) return false;
      }
      settled_at = state_.bound;
      busy = 0;
      for (int v = model_.size(); v-- > 0;) {
        if (!is_open(v) || (pending_[v] & (shrunk | raised)) == 0) continue;
        ++busy;
        if (!revise(v)) return false;
      }
      for (int v = 0; v < model_.size() && busy == 0 && round < most_rounds; ++v) {
        if (std::exchange(pending_[v], 0) == 0 || !is_open(v)) continue;
        if (!find_support(v)) return false;
        busy += pending_[v] != 0 ? 1 : 0;
      }
      work_ += 3 * model_.labels.size();
    }
    return state_.bound < limit_;
  }

  const TableModel& model_;
  std::vector<std::size_t> starts_;
  std::vector<int> live_;  // Each variable's labels, the live ones first. Only their count needs restoring.
  std::vector<int> supports_, partners_;  // Guesses, which need no restoring.
  std::vector<std::uint8_t> pending_;
  std::vector<double> entries_;            // Of the pairs, above their `floors_`.
  std::vector<double> floors_, failures_;  // By table.
  VariableIndex<Arc> arcs_;
  VariableIndex<> wide_;
  State state_;
  std::vector<std::pair<int, double>> gains_;
  double limit_ = infinity, negligible_ = 0;
  int culprit_ = -1;
  std::size_t work_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
