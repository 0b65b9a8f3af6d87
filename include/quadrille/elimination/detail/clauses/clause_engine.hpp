// Unit propagation on two watched literals (Moskewicz et al., DAC 2001), and the learning of a clause from each
// conflict (Marques-Silva and Sakallah, 1999). What to decide, and how far to go back, is left to the search above it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/config.hpp"
#include "quadrille/core/detail/sort.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Clauses over bits, and a trail of the literals that are true. Literal 2b says that bit b is set, and 2b + 1 that it
/// is not. Whatever it implies or learns follows from the given clauses and the decisions.
QUADRILLE_ON_DEMAND
class ClauseEngine {
 public:
  static constexpr double bytes_per_bit = 112;

  /// It forgets learned clauses sooner where they would pass `learned_bytes`.
  ClauseEngine(int bits, double learned_bytes)
      : bits_(bits), truth_(2 * bits_.size()), watches_(truth_.size()), most_learned_bytes_(learned_bytes) {
    for (int b = 0; b < bits; ++b) bits_[b].phase = 2 * b + 1;
  }

  /// 1, -1, or 0 while the literal is open.
  [[nodiscard]] int truth(int literal) const { return truth_[literal]; }
  /// The literal of a bit that was true last, or that `prefer` has named since.
  [[nodiscard]] int phase(int bit) const { return bits_[bit].phase; }
  void prefer(int literal) {
    if (truth_[literal] == 0) bits_[literal / 2].phase = literal;
  }

  [[nodiscard]] int level() const { return static_cast<int>(levels_.size()); }
  [[nodiscard]] std::span<const int> trail() const { return trail_; }
  /// The literals of all levels above this one.
  [[nodiscard]] std::span<const int> trail_above(int lower) const {
    return trail().subspan(lower < level() ? levels_[lower] : trail_.size());
  }
  /// The bits that the latest call of `learn` met.
  [[nodiscard]] std::span<int> met() { return met_; }
  /// About the nanoseconds since the last call.
  [[nodiscard]] double take_work() { return static_cast<double>(std::exchange(work_, 0)); }
  /// With room for its vectors to grow.
  [[nodiscard]] double bytes() const {
    return bytes_per_bit * static_cast<double>(bits_.size()) + bytes_per_word * static_cast<double>(words_.size());
  }

  /// Gives a clause, before anything is propagated. Returns its name, or -1 if it is too short to have one.
  int add(std::span<const int> clause) {
    if (clause.size() > 1) {
      const int name = store(clause, 0);
      given_words_ = words_.size();
      return name;
    }
    impossible_ = impossible_ || clause.empty() || truth_[clause[0]] < 0;
    if (!impossible_ && truth_[clause[0]] == 0) assign(clause[0], no_clause);
    return -1;
  }

  /// A given clause that is switched off implies nothing. Only at level 0.
  void set_active(int clause, bool active) { words_[clause + glue_word] = active ? 0 : switched_off; }

  void open_level() { levels_.push_back(trail_.size()); }

  /// Opens a level with a literal that is open. All before it must have been propagated, without a conflict.
  void decide(int literal) {
    open_level();
    assign(literal, no_clause);
  }

  /// Returns false at a conflict. The level must then be left, and one at level 0 is final.
  [[nodiscard]] bool propagate() {
    conflict_ = no_clause;
    bool consistent = !impossible_ && assert_learned();
    while (consistent && propagated_ < trail_.size()) consistent = visit_watches(trail_[propagated_++] ^ 1);
    impossible_ = impossible_ || (!consistent && levels_.empty());
    return consistent;
  }

  /// After a conflict, resolves it back to one literal of the last level. Returns the lowest level at which the new
  /// clause implies that literal. A search need not go back so far: `propagate` implies it on any level from there up.
  int learn() {
    met_.clear();
    if (conflict_ == no_clause || levels_.empty()) return std::max(0, level() - 1);
    resolve_conflict();
    const auto level_of = [&](int literal) { return bits_[literal / 2].level; };
    std::sort(learned_.begin() + 1, learned_.end(),
              [&](int a, int b) { return std::pair(level_of(a), a) > std::pair(level_of(b), b); });
    int glue = 1;
    for (std::size_t k = 1; k < learned_.size(); ++k)
      glue += level_of(learned_[k]) != level_of(learned_[k - 1]) ? 1 : 0;
    const bool unit = learned_.size() == 1;
    assertions_.push_back({learned_[0], unit ? always_true : store(learned_, glue), unit ? 0 : level_of(learned_[1])});
    const double learned_bytes = bytes_per_word * static_cast<double>(words_.size() - given_words_);
    if (++learned_count_ >= most_learned_ || learned_bytes > most_learned_bytes_) forget();
    return assertions_.back().level;
  }

  void backtrack(int lower) {
    if (lower >= level()) return;
    for (const int literal : trail_above(lower)) truth_[literal] = truth_[literal ^ 1] = 0;
    trail_.resize(propagated_ = levels_[lower]);
    levels_.resize(lower);
    std::erase_if(assertions_, [&](const Assertion& assertion) { return assertion.level > lower; });
    asserted_ = false;
  }

 private:
  // A clause is named by its place in `words_`. There stand its size; its glue, which is the number of levels that it
  // spanned when it was learned; whether it has served since the last `forget`; and its literals, the watched two
  // first.
  static constexpr int glue_word = 1, used_word = 2, header_words = 3;
  static constexpr int switched_off = -1, no_clause = -1, always_true = -2;
  static constexpr double bytes_per_word = 20;

  struct Bit {
    int level = 0, reason = no_clause, phase = 0;
    bool seen = false;
  };

  /// While `blocker` is true the clause need not be read. One of two literals never is: its name is complemented.
  struct Watch {
    int blocker, clause;
  };

  /// A literal that a learned clause implies from `level` up.
  struct Assertion {
    int literal, reason, level;
  };

  [[nodiscard]] std::span<int> literals(int clause) {
    return clause < 0 ? std::span<int>() : std::span(words_).subspan(clause + header_words, words_[clause]);
  }

  void assign(int literal, int reason) {
    truth_[literal] = 1;
    truth_[literal ^ 1] = -1;
    bits_[literal / 2] = {level(), reason, literal, false};
    trail_.push_back(literal);
  }

  int store(std::span<const int> clause, int glue) {
    const auto name = static_cast<int>(words_.size());
    for (const int word : {static_cast<int>(clause.size()), glue, 1}) words_.push_back(word);
    words_.insert(words_.end(), clause.begin(), clause.end());
    watch(name);
    return name;
  }

  void watch(int clause) {
    const std::span<const int> both = literals(clause);
    for (const int k : {0, 1}) watches_[both[k]].push_back({both[1 - k], both.size() == 2 ? ~clause : clause});
  }

  bool assert_learned() {
    if (std::exchange(asserted_, true)) return true;
    work_ += 2 * assertions_.size();
    for (const Assertion& assertion : assertions_) {
      if (truth_[assertion.literal] < 0) return false;
      if (truth_[assertion.literal] == 0) assign(assertion.literal, assertion.reason);
    }
    std::erase_if(assertions_, [&](const Assertion& assertion) { return assertion.level == level(); });
    return true;
  }

  // Visits the clauses that watch a literal which has become false.
  bool visit_watches(int lost) {
    std::vector<Watch>& watches = watches_[lost];
    const std::int8_t* const truth = truth_.data();
    const auto end = watches.end();
    auto kept = watches.begin();
    auto next = kept;
    work_ += 20 + 3 * watches.size();
    while (next != end) {
      Watch& watch = *kept++ = *next++;
      if (truth[watch.blocker] > 0) continue;
      if (watch.clause >= 0) {
        const std::span<int> clause = literals(watch.clause);
        work_ += 20 + clause.size();
        watch.blocker = clause[0] ^ clause[1] ^ lost;
        if (truth[watch.blocker] > 0) continue;
        auto other = clause.begin() + 2;
        while (other != clause.end() && truth[*other] < 0) ++other;
        if (other != clause.end()) {
          clause[0] = watch.blocker;
          clause[1] = std::exchange(*other, lost);
          watches_[clause[1]].push_back(*--kept);
          continue;
        }
      }
      const int name = watch.clause < 0 ? ~watch.clause : watch.clause;
      if (words_[name + glue_word] == switched_off) continue;
      if (truth[watch.blocker] < 0) {
        conflict_ = name;
        break;
      }
      assign(watch.blocker, name);
    }
    watches.erase(kept, next);
    return conflict_ == no_clause;
  }

  // Sets `learned_`, with the first unique implication point in front, and without literals that the others imply.
  void resolve_conflict() {
    learned_.assign(1, 0);
    std::size_t place = trail_.size();
    for (int clause = conflict_, unresolved = 0;; clause = bits_[trail_[place] / 2].reason) {
      if (clause >= 0) words_[clause + used_word] = 1;
      for (const int literal : literals(clause)) {
        Bit& bit = bits_[literal / 2];
        if (bit.level == 0 || std::exchange(bit.seen, true)) continue;
        met_.push_back(literal / 2);
        if (bit.level == level()) {
          ++unresolved;
        } else {
          learned_.push_back(literal);
        }
      }
      for (--place; !bits_[trail_[place] / 2].seen;) --place;
      if (--unresolved == 0) break;
    }
    learned_[0] = trail_[place] ^ 1;
    const auto is_known = [&](int literal) { return bits_[literal / 2].seen || bits_[literal / 2].level == 0; };
    const auto is_implied = [&](int literal) {
      const int reason = bits_[literal / 2].reason;
      return reason != no_clause && std::ranges::all_of(literals(reason), is_known);
    };
    learned_.erase(std::remove_if(learned_.begin() + 1, learned_.end(), is_implied), learned_.end());
    for (const int b : met_) bits_[b].seen = false;
    work_ += 200 + 50 * met_.size();
  }

  // Calls `visit(reason)` for each learned clause that the trail or an assertion rests on.
  template <class Visit>
  void for_each_reason(const Visit& visit) {
    const auto if_learned = [&](int& reason) {
      if (std::cmp_greater_equal(reason, given_words_)) visit(reason);
    };
    for (const int literal : trail_) if_learned(bits_[literal / 2].reason);
    for (Assertion& assertion : assertions_) if_learned(assertion.reason);
  }

  // Keeps the reasons, and the better half of the learned clauses by their glue and their use (Audemard and Simon,
  // IJCAI 2009). It works at any level, since a count never restarts.
  void forget() {
    std::vector<int> names;
    for (std::size_t name = given_words_; name < words_.size(); name += header_words + words_[name]) {
      names.push_back(static_cast<int>(name));
    }
    std::reverse(names.begin(), names.end());
    sort_by(names, [&](int name) { return words_[name + glue_word] * (words_[name + used_word] != 0 ? 1 : 3); });
    names.resize(names.size() / 2);
    for_each_reason([&](int reason) { names.push_back(reason); });
    std::sort(names.begin(), names.end());
    names.erase(std::unique(names.begin(), names.end()), names.end());

    std::vector<int> new_names(names.size());
    auto end = static_cast<int>(given_words_);
    for (std::size_t k = 0; k < names.size(); ++k) {
      const int size = header_words + words_[names[k]];
      words_[names[k] + used_word] = 0;
      new_names[k] = end;
      for (int word = 0; word < size; ++word) words_[end++] = words_[names[k] + word];
    }
    words_.resize(end);
    for_each_reason(
        [&](int& reason) { reason = new_names[std::lower_bound(names.begin(), names.end(), reason) - names.begin()]; });
    for (std::vector<Watch>& watches : watches_) watches.clear();
    for (int name = 0; name < end; name += header_words + words_[name]) watch(name);
    learned_count_ = names.size();
    most_learned_ = std::max(most_learned_ + 300, learned_count_ + 1000);
    work_ += 4 * words_.size();
  }

  std::vector<Bit> bits_;
  std::vector<std::int8_t> truth_;
  std::vector<std::vector<Watch>> watches_;
  std::vector<int> words_, trail_, learned_, met_;
  std::vector<std::size_t> levels_;  // Where each starts on the trail.
  std::vector<Assertion> assertions_;
  std::size_t propagated_ = 0, given_words_ = 0, learned_count_ = 0, most_learned_ = 4000, work_ = 0;
  double most_learned_bytes_;
  int conflict_ = no_clause;
  bool impossible_ = false, asserted_ = true;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
