// Finds a finite labelling, or proves that there is none: conflict-driven clause learning on the forbidden entries of
// the tables, with the move-to-front order of Biere and Froehlich (SAT 2015).
#pragma once

#include <list>

#include "quadrille/elimination/detail/clauses/clause_engine.hpp"
#include "quadrille/elimination/detail/model_memory.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Calls `visit(labels)` for boxes that cover the forbidden entries of a table. -1 stands for any label.
template <class Visit>
void for_each_forbidden_box(std::span<const int> labels, const CostTable& table, Run& run, Visit visit) {
  run.tick(100 + static_cast<double>(table.costs.size()));
  std::vector<bool> covered(table.costs.size());
  std::vector<int> box(table.scope.size());
  std::vector<std::size_t> entries;
  for (std::size_t entry = 0; entry < table.costs.size(); ++entry) {
    if (table.costs[entry] < infinity || covered[entry]) continue;
    entries = {entry};
    for (std::size_t k = box.size(), stride = 1; k-- > 0; stride *= labels[table.scope[k]]) {
      const std::size_t count = labels[table.scope[k]];
      const std::size_t own = entry / stride % count;
      const std::size_t before = entries.size();
      bool free = true;
      for (std::size_t label = 0; label < count && free; ++label) {
        for (std::size_t i = 0; i < before && free && label != own; ++i) {
          entries.push_back(entries[i] + label * stride - own * stride);
          free = table.costs[entries.back()] == infinity;
        }
      }
      if (!free) entries.resize(before);
      box[k] = free ? -1 : static_cast<int>(own);
    }
    for (const std::size_t inside : entries) covered[inside] = true;
    run.tick(100 + 10 * static_cast<double>(entries.size() + box.size()));
    visit(box);
  }
}

[[nodiscard]] inline bool has_forbidden_entries(const TableModel& model) {
  return std::any_of(model.tables.begin(), model.tables.end(), [](const CostTable& table) {
    return std::find(table.costs.begin(), table.costs.end(), infinity) != table.costs.end();
  });
}

/// A binary variable is one bit. Any other has a bit for each label, which allows that label; one at least is set.
/// Members that are given a run throw `Stopped` when it ends.
QUADRILLE_ON_DEMAND
class ClauseSearch {
 public:
  enum class Outcome : std::uint8_t { found, impossible, open };

  /// The search tries the `preferred` labels first, if there are any. Throws `LimitExceeded` if the model's clauses
  /// take more than three quarters of `bytes`; the rest is for those that it learns.
  ClauseSearch(const TableModel& model, std::span<const int> preferred, Run& run, double bytes = infinity)
      : labels_(model.labels), engine_(count_bits(labels_, bytes), std::max(bytes / 4, 0x1p18)) {
    std::vector<int> clause;
    for (int v = 0; v < model.size(); ++v) {
      run.tick(100.0 * labels_[v]);
      first_bit_.push_back(static_cast<int>(bits_.size()));
      for (int k = labels_[v] == 2 ? 1 : labels_[v]; k > 0; --k) {
        queue_.push_front(static_cast<int>(bits_.size()));
        bits_.push_back({v, ++clock_, queue_.begin()});
      }
      if (!preferred.empty()) engine_.prefer(literal(v, preferred[v]));
      clause.clear();
      for (int label = 0; label < labels_[v]; ++label) clause.push_back(literal(v, label));
      if (labels_[v] != 2) engine_.add(clause);
    }
    next_ = queue_.begin();
    for (const CostTable& table : model.tables) {
      for_each_forbidden_box(labels_, table, run, [&](std::span<const int> box) {
        clause.clear();
        for (std::size_t k = 0; k < box.size(); ++k) {
          if (box[k] >= 0) clause.push_back(literal(table.scope[k], box[k]) ^ 1);
        }
        engine_.add(clause);
        check_memory(engine_.bytes() + bytes_per_bit * static_cast<double>(bits_.size()), bytes);
      });
    }
  }
  ClauseSearch(const ClauseSearch&) = delete;
  ClauseSearch& operator=(const ClauseSearch&) = delete;

  /// Goes on for about `effort` nanoseconds of counted work.
  Outcome search(double effort, Run& run) {
    WorkMeter meter(run, "clauses", effort);
    return search_above(0, effort, meter);
  }

  /// Searches under the decisions that the caller has made in `engine()` and propagated, and leaves them as they were.
  /// It takes its work from `effort`.
  Outcome search_under_decisions(double& effort, WorkMeter& meter) {
    if (engine_.level() == 0 && !engine_.propagate()) return Outcome::impossible;
    const int floor = engine_.level() + 1;
    engine_.open_level();
    next_ = queue_.begin();
    const Outcome outcome = search_above(floor, effort, meter);
    engine_.backtrack(floor - 1);
    next_ = queue_.begin();
    return outcome;
  }

  /// The label that a variable had last. After `Outcome::found` they make a finite labelling.
  [[nodiscard]] int label(int variable) const {
    int found = 0;
    while (found + 1 < labels_[variable] && !was_allowed(variable, found)) ++found;
    return found;
  }

  [[nodiscard]] std::vector<int> labels() const {
    std::vector<int> labelling(labels_.size());
    for (int v = 0; v < std::ssize(labels_); ++v) labelling[v] = label(v);
    return labelling;
  }

  [[nodiscard]] bool was_allowed(int variable, int label) const {
    return engine_.phase(literal(variable, label) / 2) == literal(variable, label);
  }

  [[nodiscard]] ClauseEngine<>& engine() { return engine_; }
  [[nodiscard]] int variable_of(int bit) const { return bits_[bit].variable; }

  /// The literal that allows a label.
  [[nodiscard]] int literal(int variable, int label) const {
    return 2 * first_bit_[variable] + (labels_[variable] == 2 ? 1 - label : 2 * label);
  }

  /// The label that a literal allows; -1 if it only rules one out.
  [[nodiscard]] int label_of(int literal) const {
    const int variable = variable_of(literal / 2);
    if (labels_[variable] == 2) return 1 - literal % 2;
    return literal % 2 == 0 ? literal / 2 - first_bit_[variable] : -1;
  }

 private:
  struct Bit {
    int variable;
    std::uint64_t stamp;
    std::list<int>::iterator place;
  };

  static constexpr double bytes_per_bit = 64;  // Beside those of the engine.

  static void check_memory(double needed, double bytes) {
    if (charged(needed) > 0.75 * bytes) fail<LimitExceeded>("the clauses need more than ", gibibytes(bytes));
  }

  /// Refuses them, before any is made, unless they fit.
  [[nodiscard]] static int count_bits(std::span<const int> labels, double bytes) {
    double bits = 0;
    for (const int count : labels) bits += count == 2 ? 1 : count;
    require_within(bits, std::int64_t{1} << 29, "bits in the clauses");
    check_memory((ClauseEngine<>::bytes_per_bit + bytes_per_bit) * bits, bytes);
    return static_cast<int>(bits);
  }

  Outcome search_above(int floor, double& effort, WorkMeter& meter) {
    while (effort > 0) {
      const bool consistent = engine_.propagate();
      const double work = 20 + engine_.take_work();
      effort -= work;
      if (!consistent) {
        if (engine_.level() == floor) return Outcome::impossible;
        const int level = engine_.learn();
        ++conflicts_;
        move_to_front(engine_.met());
        backtrack(std::max(level, floor));
      } else if (conflicts_ >= 100 * luby_) {
        restart(floor);
      } else if (!decide()) {
        return Outcome::found;
      }
      meter.advance(work);
    }
    return Outcome::open;
  }

  bool decide() {
    while (next_ != queue_.end() && engine_.truth(2 * *next_) != 0) ++next_;
    if (next_ == queue_.end()) return false;
    engine_.decide(engine_.phase(*next_));
    return true;
  }

  void backtrack(int level) {
    for (const int undone : engine_.trail_above(level)) {
      const Bit& bit = bits_[undone / 2];
      if (next_ == queue_.end() || bit.stamp > bits_[*next_].stamp) next_ = bit.place;
    }
    engine_.backtrack(level);
  }

  void move_to_front(std::span<int> met) {
    std::sort(met.begin(), met.end(), [&](int a, int b) { return bits_[a].stamp < bits_[b].stamp; });
    for (const int b : met) {
      if (next_ == bits_[b].place) ++next_;
      queue_.splice(queue_.begin(), queue_, bits_[b].place);
      bits_[b].stamp = ++clock_;
    }
  }

  /// After 100 conflicts times the terms of Luby's sequence 1 1 2 1 1 2 4.
  void restart(int floor) {
    backtrack(floor);
    conflicts_ = 0;
    const bool round_ends = (luby_round_ & -luby_round_) == luby_;
    luby_round_ += round_ends ? 1 : 0;
    luby_ = round_ends ? 1 : 2 * luby_;
  }

  std::vector<int> labels_, first_bit_;
  ClauseEngine<> engine_;
  std::vector<Bit> bits_;
  std::list<int> queue_;  // Bits, the most recent in a conflict first. All before `next_` are assigned.
  std::list<int>::iterator next_;
  std::uint64_t clock_ = 0;
  std::int64_t conflicts_ = 0, luby_round_ = 1, luby_ = 1;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
