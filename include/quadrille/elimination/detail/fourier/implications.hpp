// What the zeros of a model imply between pairs of binary variables.
//
// A message knows only the factors that it has absorbed, so in the indicator basis it would spend its terms on
// labellings that some later factor forbids. Dropping those early changes no sum. Where a variable with many values is
// written as one bit for each, this is the difference between k terms and 2^k.
#pragma once

#include <tuple>

#include "quadrille/elimination/detail/fourier/spectrum.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// For each literal, 2 x variable + label, the literals that every finite labelling with it has too, ascending.
using Implications = std::vector<std::vector<int>>;

/// Assumes each literal in turn and propagates it through the small tables, within a fixed amount of work.
QUADRILLE_ON_DEMAND
class Prober {
 public:
  Prober(const TableModel& model, Run& run) : run_(run), labels_(model.labels.size(), unknown) {
    for (const CostTable& table : model.tables) {
      run.tick(100);
      const bool binary = std::ranges::all_of(table.scope, [&](int variable) { return model.labels[variable] == 2; });
      if (!binary || table.scope.size() > 8 || std::ranges::max(table.costs) < infinity) continue;
      Constraint& constraint = constraints_.emplace_back(Constraint{table.scope, {}});
      std::reverse(constraint.scope.begin(), constraint.scope.end());
      for (unsigned entry = 0; entry < table.costs.size(); ++entry) {
        if (table.costs[entry] < infinity) constraint.allowed.push_back(entry);
      }
    }
    watchers_ = {labels_.size(), constraints_.size(), [&](std::size_t k) { return std::span(constraints_[k].scope); }};
  }

  [[nodiscard]] Implications implications() && {
    if (constraints_.empty()) return {};
    Implications implied(2 * labels_.size());
    const std::size_t most_visits =
        std::clamp<std::size_t>((1U << 22U) / std::max<std::size_t>(implied.size(), 1), 4, 2048);
    for (int literal = 0; literal < std::ssize(implied); ++literal) {
      propagate(literal, most_visits);
      for (const int other : trail_) {
        labels_[other / 2] = unknown;
        if (other == literal) continue;
        implied[literal].push_back(other);
        implied[other ^ 1].push_back(literal ^ 1);
      }
    }
    for (std::vector<int>& literals : implied) {
      std::ranges::sort(literals);
      literals.erase(std::unique(literals.begin(), literals.end()), literals.end());
    }
    return implied;
  }

 private:
  static constexpr int unknown = -1;

  struct Constraint {
    std::vector<int> scope;  // Bit k of an entry is the label of `scope[k]`.
    std::vector<unsigned> allowed;
  };

  void assume(int literal) {
    labels_[literal / 2] = literal % 2;
    trail_.push_back(literal);
  }

  void propagate(int literal, std::size_t most_visits) {
    trail_.clear();
    assume(literal);
    for (std::size_t next = 0; next < trail_.size();) {  // The trail grows meanwhile.
      for (const Use use : watchers_[trail_[next++] / 2]) {
        if (most_visits-- == 0) return;
        visit(constraints_[use.factor]);
      }
    }
  }

  /// Assumes each label that all of the entries still allowed share. If none is, the probe implies anything.
  void visit(const Constraint& constraint) {
    run_.tick(20 + static_cast<double>(constraint.allowed.size()));
    unsigned known = 0;
    unsigned values = 0;
    for (unsigned k = 0; k < constraint.scope.size(); ++k) {
      known |= static_cast<unsigned>(labels_[constraint.scope[k]] != unknown) << k;
      values |= static_cast<unsigned>(labels_[constraint.scope[k]] == 1) << k;
    }
    unsigned always = ~0U;
    unsigned ever = 0;
    for (const unsigned entry : constraint.allowed) {
      if ((entry & known) != values) continue;
      always &= entry;
      ever |= entry;
    }
    for (unsigned k = 0; k < constraint.scope.size(); ++k) {
      if (((~known & (always | ~ever)) >> k & 1U) != 0)
        assume(2 * constraint.scope[k] + static_cast<int>(ever >> k & 1U));
    }
  }

  Run& run_;
  std::vector<Constraint> constraints_;
  VariableIndex<> watchers_;
  std::vector<int> labels_;
  std::vector<int> trail_;
};

/// The implications within one scope, as tests on keys.
QUADRILLE_ON_DEMAND
class KeyFilter {
 public:
  KeyFilter(const Space<>& space, const Implications& implied, std::span<const int> scope) {
    for (std::size_t k = 0; !implied.empty() && k < 2 * scope.size(); ++k) {
      const int variable = scope[k / 2];
      const std::vector<int>& literals = implied[2 * variable + k % 2];
      // Each pair is listed from both ends, so the later variables suffice.
      for (auto other = std::ranges::lower_bound(literals, 2 * variable + 2); other != literals.end(); ++other) {
        if (std::ranges::binary_search(scope, *other / 2))
          add(space.field(variable), k % 2, space.field(*other / 2), *other % 2);
      }
    }
  }

  [[nodiscard]] bool allows(const Word* key) const {
    return std::ranges::all_of(tests_, [key](const Test& test) {
      const Word applies = (key[test.word] >> test.shift & 1U) == test.label ? ~Word{0} : 0;
      return (applies & ((key[test.other_word] & test.zeros) | (~key[test.other_word] & test.ones))) == 0;
    });
  }

 private:
  /// Where one variable has `label`, some bits of a word must be 0 and some 1.
  struct Test {
    std::size_t word;
    unsigned shift;
    Word label;
    std::size_t other_word;
    Word zeros = 0;
    Word ones = 0;
  };

  void add(const KeyField& field, Word label, const KeyField& other, int other_label) {
    const Test test{field.word, field.shift, label, other.word};
    const auto place = [](const Test& t) { return std::tuple(t.word, t.shift, t.label, t.other_word); };
    if (tests_.empty() || place(tests_.back()) != place(test)) tests_.push_back(test);
    (other_label == 0 ? tests_.back().zeros : tests_.back().ones) |= Word{1} << other.shift;
  }

  std::vector<Test> tests_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
