// Belief propagation across the rows that two ranks share.
//
// To each rank, its neighbour is one more factor on each shared variable. That factor's message is the neighbour's
// belief less what it has heard from here: its own unaries and the messages of its own factors.
#pragma once

#include "quadrille/core/detail/team.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
class BpSeams {
 public:
  /// The beliefs hold nothing of the neighbours yet. The band has so many `variables`.
  [[gnu::cold]] BpSeams(const Team& team, Beliefs<T>& beliefs, Variable variables)
      : team_(team), beliefs_(beliefs), first_{0, variables - team.shared[1]} {
    for (const int side : {0, 1}) {
      std::size_t labels = 0;
      for (Variable k = 0; k < team.shared[side]; ++k) labels += beliefs.graph().label_count(first_[side] + k);
      heard_[side].resize(labels);
      told_[side].resize(labels);
    }
  }

  /// Afterwards both ranks have the same belief in each shared variable.
  [[gnu::cold]] void trade() {
    for_each_shared(
        [&](int side, Variable v, std::size_t at) { beliefs_.read(v, &heard_[side][at], &told_[side][at]); });
    const auto news = team_.trade<double>({told_[0], told_[1]}, {told_[0].size(), told_[1].size()});
    for_each_shared(
        [&](int side, Variable v, std::size_t at) { beliefs_.write(v, &heard_[side][at], &news[side][at], 0); });
  }

 private:
  /// Calls `visit(side, variable, start of its labels)`.
  template <std::invocable<int, Variable, std::size_t> Visit>
  void for_each_shared(const Visit& visit) const {
    for (const int side : {0, 1}) {
      std::size_t at = 0;
      for (Variable v = first_[side]; v < first_[side] + team_.shared[side]; at += beliefs_.graph().label_count(v++))
        visit(side, v, at);
    }
  }

  const Team& team_;
  Beliefs<T>& beliefs_;
  std::array<Variable, 2> first_;  // Arrays are for the rank before this one, and the rank after.
  std::array<std::vector<T>, 2> heard_;
  std::array<std::vector<double>, 2> told_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
