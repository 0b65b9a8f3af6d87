// What the stages of `minimize` share.
#pragma once

#include <cstdint>

#include "quadrille/graph/detail/proof.hpp"
#include "quadrille/solve/detail/plan.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The budgets and the goal of one call, and its report so far.
struct MinimizeContext {
  Run& run;
  Report& report;  ///< Lists the methods that ran, and those that were left out.
  const Proof& proof;
  double gap = 0;
  std::uint64_t seed = 0;
  bool cut_short = false;  ///< Whether some solver ran out of its share of the time.

  [[nodiscard]] bool is_good_enough(const Solution& best) const {
    return proof.within(gap, best.energy, best.lower_bound);
  }

  /// Takes the better labels and the better bound of two answers for one graph. Returns whether the energy fell.
  bool merge(Solution found, Solution& best) {
    for (const std::string& method : found.methods) note_method(report, method);
    for (Skipped& skipped : found.skipped) note_skipped(report, std::move(skipped));
    report.iterations += found.iterations;
    cut_short = cut_short || found.stop == Stop::time;
    best.lower_bound = std::max(best.lower_bound, found.lower_bound);
    if (found.energy >= best.energy) return false;
    best.labels = std::move(found.labels);
    best.energy = found.energy;
    return true;
  }
};

}  // namespace quadrille::detail::QUADRILLE_ISA
