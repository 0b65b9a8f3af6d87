// Finds a finite labelling, or proves that there is none: conflict-driven clause learning (Marques-Silva and Sakallah,
// 1999) on the forbidden entries of the tables, with the move-to-front order of Biere and Froehlich (SAT 2015).
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/sort.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Calls `visit(labels)` for boxes that cover the forbidden entries of a table. -1 stands for any label.
template <class Visit>
void for_each_forbidden_box(std::span<const int> labels, const CostTable& table, Visit visit) {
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
    visit(box);
  }
}

/// A binary variable is one bit. Any other has a bit for each label, which allows that label; one at least is set.
QUADRILLE_ON_DEMAND
class ClauseSearch {
 public:
  enum class Outcome : std::uint8_t { found, impossible, open };

  /// The search tries the `preferred` labels first. Throws `Stopped` when the run ends.
  ClauseSearch(const TableModel& model, std::span<const int> preferred, Run& run) : labels_(model.labels) {
    for (const int count : labels_) {
      first_bit_.push_back(static_cast<int>(bits_.size()));
      bits_.resize(bits_.size() + (count == 2 ? 1 : count));
    }
    truth_.assign(2 * bits_.size(), 0);
    watches_.resize(truth_.size());
    for (int b = 0; b < std::ssize(bits_); ++b) {
      bits_[b].place = queue_.insert(queue_.begin(), b);
      bits_[b].stamp = ++clock_;
      bits_[b].phase = 2 * b + 1;
    }
    next_ = queue_.begin();
    for (int v = 0; v < model.size(); ++v) {
      bits_[has(v, preferred[v]) / 2].phase = has(v, preferred[v]);
      std::vector<int> some(labels_[v]);
      for (int label = 0; label < labels_[v]; ++label) some[label] = has(v, label);
      if (labels_[v] != 2) add(std::move(some));
    }
    for (const CostTable& table : model.tables) {
      run.tick(100 + 20 * static_cast<double>(table.costs.size()));
      for_each_forbidden_box(labels_, table, [&](std::span<const int> box) {
        std::vector<int> outside;
        for (std::size_t k = 0; k < box.size(); ++k) {
          if (box[k] >= 0) outside.push_back(has(table.scope[k], box[k]) ^ 1);
        }
        add(std::move(outside));
      });
    }
    given_ = clauses_.size();
  }

  /// Goes on for about `effort` nanoseconds of counted work. Throws `Stopped` when the run ends.
  Outcome search(double effort, Run& run) {
    WorkMeter meter(run, "clauses", effort);
    for (double spent = 0; !impossible_ && spent < effort; spent += std::exchange(work_, 0)) {
      const int conflict = propagate();
      meter.advance(work_);
      if (conflict >= 0) {
        learn(conflict);
      } else if (conflicts_ >= 100 * luby_) {
        restart();
      } else if (!decide()) {
        return Outcome::found;
      }
    }
    return impossible_ ? Outcome::impossible : Outcome::open;
  }

  /// After `Outcome::found`.
  [[nodiscard]] std::vector<int> labels() const {
    std::vector<int> labelling(labels_.size(), 0);
    for (int v = 0; v < std::ssize(labels_); ++v) {
      while (truth_[has(v, labelling[v])] < 0) ++labelling[v];
    }
    return labelling;
  }

 private:
  struct Bit {
    int level = 0, reason = -1;
    int phase = 0;  // The literal to try first.
    bool seen = false;
    std::uint64_t stamp = 0;
    std::list<int>::iterator place;
  };

  /// Literal 2b says that bit b is set, and 2b + 1 that it is not.
  [[nodiscard]] int has(int variable, int label) const {
    return 2 * first_bit_[variable] + (labels_[variable] == 2 ? 1 - label : 2 * label);
  }

  void assign(int literal, int reason) {
    truth_[literal] = 1;
    truth_[literal ^ 1] = -1;
    Bit& bit = bits_[literal / 2];
    bit.level = static_cast<int>(levels_.size());
    bit.reason = reason;
    bit.phase = literal;
    trail_.push_back(literal);
  }

  /// Returns the clause's number, or -1 if it is too short to watch.
  int add(std::vector<int> clause) {
    if (clause.size() > 1) {
      const auto index = static_cast<int>(clauses_.size());
      for (const int k : {0, 1}) watches_[clause[k]].push_back(index);
      clauses_.push_back(std::move(clause));
      return index;
    }
    impossible_ = impossible_ || clause.empty() || truth_[clause[0]] < 0;
    if (!impossible_ && truth_[clause[0]] == 0) assign(clause[0], -1);
    return -1;
  }

  /// Returns a clause that is false, or -1. A clause watches its first two literals, and implies its first.
  int propagate() {
    int conflict = -1;
    while (conflict < 0 && propagated_ < trail_.size()) {
      const int lost = trail_[propagated_++] ^ 1;
      work_ += 20 + 15 * static_cast<double>(watches_[lost].size());
      std::erase_if(watches_[lost], [&](int index) {
        std::vector<int>& clause = clauses_[index];
        if (clause[0] == lost) std::swap(clause[0], clause[1]);
        if (conflict >= 0 || truth_[clause[0]] > 0) return false;
        const auto other = std::find_if(clause.begin() + 2, clause.end(), [&](int k) { return truth_[k] >= 0; });
        if (other != clause.end()) {
          std::swap(clause[1], *other);
          watches_[clause[1]].push_back(index);
          return true;
        }
        if (truth_[clause[0]] < 0) conflict = index;
        if (truth_[clause[0]] == 0) assign(clause[0], index);
        return false;
      });
    }
    return conflict;
  }

  bool decide() {
    while (next_ != queue_.end() && truth_[2 * *next_] != 0) ++next_;
    if (next_ == queue_.end()) return false;
    levels_.push_back(trail_.size());
    assign(bits_[*next_].phase, -1);
    return true;
  }

  void backtrack(std::size_t level) {
    if (level == levels_.size()) return;
    for (; trail_.size() > levels_[level]; trail_.pop_back()) {
      truth_[trail_.back()] = truth_[trail_.back() ^ 1] = 0;
      const Bit& bit = bits_[trail_.back() / 2];
      if (next_ == queue_.end() || bit.stamp > bits_[*next_].stamp) next_ = bit.place;
    }
    levels_.resize(level);
    propagated_ = trail_.size();
  }

  /// Resolves a conflict back to one literal of the last level, and jumps to where that is implied.
  void learn(int conflict) {
    impossible_ = levels_.empty();
    if (impossible_) return;
    ++conflicts_;
    std::vector<int> clause = {0};
    std::vector<int> met;
    std::size_t place = trail_.size();
    for (int pending = 0;; conflict = bits_[trail_[place] / 2].reason) {
      for (const int literal : clauses_[conflict]) {
        Bit& bit = bits_[literal / 2];
        if (bit.level == 0 || std::exchange(bit.seen, true)) continue;
        met.push_back(literal / 2);
        bit.level == std::ssize(levels_) ? void(++pending) : clause.push_back(literal);
      }
      for (--place; !bits_[trail_[place] / 2].seen;) --place;
      if (--pending == 0) break;
    }
    clause[0] = trail_[place] ^ 1;
    const auto is_known = [&](int literal) { return bits_[literal / 2].seen || bits_[literal / 2].level == 0; };
    const auto is_implied = [&](int literal) {
      const int reason = bits_[literal / 2].reason;
      return reason >= 0 && std::all_of(clauses_[reason].begin(), clauses_[reason].end(), is_known);
    };
    clause.erase(std::remove_if(clause.begin() + 1, clause.end(), is_implied), clause.end());
    std::sort(clause.begin() + 1, clause.end(), [&](int a, int b) { return bits_[a / 2].level > bits_[b / 2].level; });
    move_to_front(met);
    backtrack(clause.size() > 1 ? bits_[clause[1] / 2].level : 0);
    const int implied = clause[0];
    if (const int index = add(std::move(clause)); index >= 0) assign(implied, index);
  }

  void move_to_front(std::vector<int>& met) {
    std::sort(met.begin(), met.end(), [&](int a, int b) { return bits_[a].stamp < bits_[b].stamp; });
    for (const int b : met) {
      if (next_ == bits_[b].place) ++next_;
      queue_.splice(queue_.begin(), queue_, bits_[b].place);
      bits_[b].stamp = ++clock_;
      bits_[b].seen = false;
    }
    work_ += 60 * static_cast<double>(met.size());
  }

  /// After 100 conflicts times the terms of Luby's sequence 1 1 2 1 1 2 4. Now and then it forgets the longer half.
  void restart() {
    backtrack(0);
    conflicts_ = 0;
    const bool next_phase = (phase_ & -phase_) == luby_;
    phase_ += next_phase ? 1 : 0;
    luby_ = next_phase ? 1 : 2 * luby_;
    if (clauses_.size() - given_ < most_learned_) return;
    sort_by(std::span(clauses_).subspan(given_), [](const auto& clause) { return clause.size(); });
    clauses_.resize(given_ + most_learned_ / 2);
    most_learned_ += 500;
    for (std::vector<int>& watchers : watches_) watchers.clear();
    for (int index = 0; index < std::ssize(clauses_); ++index) {
      for (const int k : {0, 1}) watches_[clauses_[index][k]].push_back(index);
    }
  }

  std::vector<int> labels_, first_bit_;
  std::vector<Bit> bits_;
  std::vector<std::int8_t> truth_;  // Of each literal: 1, -1, or 0 while it is open.
  std::vector<std::vector<int>> clauses_, watches_;
  std::vector<int> trail_;
  std::vector<std::size_t> levels_;  // Where each decision stands on the trail.
  std::list<int> queue_;             // Bits, the most recent in a conflict first. All before `next_` are assigned.
  std::list<int>::iterator next_;
  std::size_t propagated_ = 0, given_ = 0, most_learned_ = 4000;
  std::uint64_t clock_ = 0;
  std::int64_t conflicts_ = 0, phase_ = 1, luby_ = 1;
  double work_ = 0;
  bool impossible_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
