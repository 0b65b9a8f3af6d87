// What the steps of `minimize` share: the budgets, and the list of methods that ran.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/passing/trws.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

struct Quest {
  Run& run;
  double gap = 0;
  double memory_limit = 0;
  std::uint64_t seed = 0;
  std::vector<std::string> methods = {};
  bool cut_short = false;  ///< Whether some step ran out of its share of the time.

  void note(std::string_view method) {
    if (std::ranges::find(methods, method) == methods.end()) methods.emplace_back(method);
  }

  /// Whether to stop working on an answer: it is good enough, or the run has ended.
  [[nodiscard]] bool over(const Solution& best) const {
    return within_gap(gap, best.energy, best.lower_bound) || run.expired();
  }

  /// `options` for a step that may take `share` of the time that is left.
  template <class Options>
  [[nodiscard]] Options step(double share, Options options) const {
    options.threads = run.threads();
    options.time_limit = share * run.seconds_left();
    options.progress = run.nested_progress();
    if constexpr (requires { options.seed; }) options.seed = seed;
    return options;
  }

  /// Takes the better labels and the better bound of two answers for one graph. Returns whether the energy fell.
  bool merge(const Solution& found, Solution& best) {
    for (const std::string& method : found.methods) note(method);
    cut_short = cut_short || found.stop == Stop::time;
    best.lower_bound = std::max(best.lower_bound, found.lower_bound);
    best.iterations += found.iterations;
    if (found.energy >= best.energy) return false;
    best.labels = found.labels;
    best.energy = found.energy;
    return true;
  }
};

}  // namespace quadrille::detail::QUADRILLE_ISA
