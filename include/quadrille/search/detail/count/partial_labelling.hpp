// A model in which variables are settled one at a time, with all that follows from each, and can be unsettled again.
#pragma once

#include <bit>

#include "quadrille/search/detail/count/clausal_model.hpp"
#include "quadrille/search/detail/count/residuals.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Clauses, given and learned, find the dead ends and most of the labels that are forced; the residuals of the tables
/// give the costs, and force the rest. If asked to, it also sums out every variable that is left in just one table. In
/// a Bayesian network that removes whatever the evidence no longer depends on.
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
    std::size_t variables = 0, tables = 0;
    int level = 0;
  };

  /// No scope may be empty, or have more than 32 variables. The model must outlive this. Throws
  /// `LimitExceeded` if the clauses pass `clause_bytes`. It, `start` and `choose` throw `Stopped` when the run ends.
  PartialLabelling(const ClausalModel& model, bool sums_leaves, double clause_bytes, Run& run)
      : model_(model),
        labels_(model.rest.labels),
        sums_leaves_(sums_leaves),
        unaries_(unaries_of(model.rest)),
        residuals_(labels_, model.rest.tables, unaries_, run),
        clauses_(model.rest, {}, run, clause_bytes),
        uses_(labels_.size(), [&](const auto& add) { list_uses(add); }),
        partners_(labels_.size(), [&](const auto& add) { list_partners(add); }),
        nogoods_(2 * labels_.size(), [&](const auto& add) { list_nogoods(add); }),
        chosen_(labels_.size(), open),
        escapes_(model.nogoods.size()),
        inside_(labels_.size()),
        activities_(labels_.size()) {
    for (const Lists<>* nogoods : {&model.nogoods, &model.implied}) {
      for (int k = 0; k < nogoods->size(); ++k) add_nogood((*nogoods)[k], clauses_);
    }
    for (int variable = 0; variable < std::ssize(labels_); ++variable) degrees_.push_back(std::ssize(uses_[variable]));
    for (int table = 0; table < std::ssize(model.rest.tables); ++table)
      states_.push_back({table, residuals_[table].live});
  }

  [[nodiscard]] const ClausalModel& model() const { return model_; }
  [[nodiscard]] bool is_open(int variable) const { return chosen_[variable] == open; }
  /// Of a settled variable; its label count if it was summed out.
  [[nodiscard]] int label(int variable) const { return chosen_[variable]; }
  [[nodiscard]] std::span<const int> settled_since(Mark mark) const {
    return std::span(settled_).subspan(mark.variables);
  }
  [[nodiscard]] std::span<const double> unary(int variable) const { return unaries_[variable]; }
  /// How often a variable has been in conflicts of late.
  [[nodiscard]] double activity(int variable) const { return activities_[variable] / bump_; }
  /// They halve in 128 calls.
  void age_activities() {
    bump_ *= 1.00543;
    if (bump_ < 1e100) return;
    for (double& activity : activities_) activity = activity > 1e-100 ? activity / bump_ : 0;
    bump_ = 1;
  }

  /// The number of tables that still depend on an open variable.
  [[nodiscard]] int degree(int variable) const { return degrees_[variable]; }
  [[nodiscard]] std::span<const Place> uses(int variable) const { return uses_[variable]; }
  [[nodiscard]] std::span<const int> scope(int table) const { return model_.rest.tables[table].scope; }
  [[nodiscard]] std::uint32_t live(int table) const { return states_[table].live; }
  [[nodiscard]] Fingerprint fingerprint(int table) const { return residuals_[states_[table].residual].fingerprint; }

  /// The other variables of its nogoods of two. Such a nogood is in force just while both are open.
  [[nodiscard]] std::span<const int> partners(int variable) const { return partners_[variable]; }
  /// Its longer nogoods.
  [[nodiscard]] std::span<const int> nogoods(int variable) const {
    return {nogoods_[2 * variable].data(), nogoods_[2 * variable].size() + nogoods_[2 * variable + 1].size()};
  }
  [[nodiscard]] bool is_in_force(int nogood) const { return escapes_[nogood] == 0; }

  [[nodiscard]] Residuals<>& residuals() { return residuals_; }
  [[nodiscard]] ClauseSearch<>& clauses() { return clauses_; }
  /// About the nanoseconds since the last call.
  [[nodiscard]] double take_work() { return static_cast<double>(std::exchange(work_, 0)) + engine().take_work(); }

  [[nodiscard]] Mark mark() { return {settled_.size(), history_.size(), engine().level()}; }

  /// Settles what the model forces by itself among `variables`, which are all. Returns as `choose` does.
  double start(std::span<const int> variables) {
    return engine().propagate() ? follow(0, settled_.size(), variables) : infinity;
  }

  /// Gives a label to an open variable of the component `variables`. Returns the cost that this splits off from the
  /// open part of the model: +inf at a dead end.
  ///
  /// Learned clauses speak of the whole model. What they imply in other components is not settled; and what they imply
  /// in this one holds for it alone only if each of the others has a finite labelling.
  double choose(Observation choice, std::span<const int> variables) {
    const std::size_t heard = engine().trail().size();
    const std::size_t next = settled_.size();
    if (!assume(choice)) return infinity;
    const double cost = force(choice);
    return cost + follow(heard, next, variables);
  }

  void undo(Mark mark) {
    engine().backtrack(mark.level);
    for (; settled_.size() > mark.variables; settled_.pop_back()) {
      for (const int nogood : escaped_by(settled_.back())) --escapes_[nogood];
      chosen_[settled_.back()] = open;
    }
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

  template <class Add>
  void list_uses(const Add& add) const {
    for (int table = 0; table < std::ssize(model_.rest.tables); ++table) {
      if (scope(table).size() < 2) continue;
      for (Place use{table, 1, 0}; const int variable : scope(table)) {
        add(variable, std::exchange(use, {table, use.bit << 1, use.slot + labels_[variable] + 1}));
      }
    }
  }

  template <class Add>
  void list_partners(const Add& add) const {
    for (int k = 0; k < model_.nogoods.size(); ++k) {
      const std::span<const int> pair = model_.nogoods[k];
      if (pair.size() != 2) continue;
      for (const int side : {0, 1}) add(pair[side] / 2, pair[1 - side] / 2);
    }
  }

  template <class Add>
  void list_nogoods(const Add& add) const {
    for (int k = 0; k < model_.nogoods.size(); ++k) {
      if (model_.nogoods[k].size() == 2) continue;
      for (const int entry : model_.nogoods[k]) add(entry, k);
    }
  }

  [[nodiscard]] ClauseEngine<>& engine() { return clauses_.engine(); }
  [[nodiscard]] bool is_summed(int variable) const { return chosen_[variable] == labels_[variable]; }

  // The longer nogoods that list the other label of a settled variable.
  [[nodiscard]] std::span<const int> escaped_by(int variable) const {
    return chosen_[variable] < 2 ? nogoods_[2 * variable + 1 - chosen_[variable]] : std::span<const int>();
  }

  // Tells the clauses of a label, and returns whether they allow it.
  bool assume(Observation choice) {
    const int literal = clauses_.literal(choice.variable, choice.label);
    if (engine().truth(literal) != 0) return engine().truth(literal) > 0;
    engine().decide(literal);
    if (engine().propagate()) return true;
    engine().learn();
    for (const int bit : engine().met()) activities_[clauses_.variable_of(bit)] += bump_;
    return false;
  }

  // Passes labels between the clauses, from place `heard` of their trail, and the tables, from place `next` of
  // `settled_`. Only when both are at rest does it sum out a leaf.
  double follow(std::size_t heard, std::size_t next, std::span<const int> variables) {
    ++stamp_;
    loose_.clear();
    work_ += 50 + 2 * variables.size();
    for (const int variable : variables) {
      inside_[variable] = stamp_;
      if (degrees_[variable] == 1) loose_.push_back(variable);
    }
    double cost = 0;
    while (cost < infinity) {
      if (heard < engine().trail().size()) {
        const int literal = engine().trail()[heard++];
        const Observation implied{clauses_.variable_of(literal / 2), clauses_.label_of(literal)};
        const bool matters = implied.label >= 0 && inside_[implied.variable] == stamp_ && !is_summed(implied.variable);
        if (matters) cost += force(implied);
      } else if (next < settled_.size()) {
        const int variable = settled_[next++];
        cost += is_summed(variable) || assume({variable, chosen_[variable]}) ? update_tables(variable) : infinity;
      } else if (!sums_leaves_ || !sum_out_a_leaf()) {
        break;
      }
    }
    return cost;
  }

  double force(Observation forced) {
    if (!is_open(forced.variable)) return chosen_[forced.variable] == forced.label ? 0 : infinity;
    chosen_[forced.variable] = forced.label;
    settled_.push_back(forced.variable);
    for (const int nogood : escaped_by(forced.variable)) ++escapes_[nogood];
    work_ += 30 + 3 * escaped_by(forced.variable).size();
    return unaries_[forced.variable][forced.label];
  }

  bool sum_out_a_leaf() {
    while (!loose_.empty()) {
      const int leaf = loose_.back();
      loose_.pop_back();
      if (!is_open(leaf) || degrees_[leaf] != 1) continue;
      if (std::ranges::any_of(partners(leaf), [&](int other) { return is_open(other); })) continue;
      if (std::ranges::any_of(nogoods(leaf), [&](int nogood) { return is_in_force(nogood); })) continue;
      chosen_[leaf] = labels_[leaf];
      settled_.push_back(leaf);
      return true;
    }
    return false;
  }

  double update_tables(int variable) {
    double cost = 0;
    work_ += 3 * uses_[variable].size();
    for (const Place& use : uses_[variable]) {
      const State before = states_[use.table];
      if ((before.live & use.bit) == 0) continue;
      work_ += 80;
      const Residuals<>::Step step = residuals_.step(before.residual, variable, use.slot, chosen_[variable]);
      cost += step.cost;
      for (const Observation forced : residuals_.forced(step)) cost += force(forced);
      if (cost == infinity) break;
      history_.emplace_back(use.table, before);
      states_[use.table] = {step.next, residuals_[step.next].live};
      for (std::uint32_t bits = before.live & ~live(use.table); bits != 0; bits &= bits - 1) {
        const int other = scope(use.table)[std::countr_zero(bits)];
        if (--degrees_[other] == 1 && is_open(other)) loose_.push_back(other);
      }
    }
    return cost;
  }

  const ClausalModel& model_;
  std::span<const int> labels_;
  bool sums_leaves_;
  std::vector<std::vector<double>> unaries_;
  Residuals<> residuals_;
  ClauseSearch<> clauses_;
  VariableIndex<Place> uses_;
  VariableIndex<int> partners_, nogoods_;  // The latter by 2 * variable + label.
  std::vector<int> degrees_;
  std::vector<int> chosen_;   // A label, `open`, or the label count for a variable that is summed out.
  std::vector<int> escapes_;  // For each longer nogood, the settled variables that differ from it.
  std::vector<State> states_;
  std::vector<int> settled_, loose_;
  std::vector<std::pair<int, State>> history_;
  std::vector<std::uint64_t> inside_;  // `stamp_` for the variables of the component at hand.
  std::uint64_t stamp_ = 0;
  std::vector<double> activities_;
  double bump_ = 1;
  std::size_t work_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
