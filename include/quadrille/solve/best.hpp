// The labellings of least energy, in order.
#pragma once

#include <vector>

#include "quadrille/solve/minimize.hpp"

namespace quadrille {

/// As a `Solution` it is the first of the list. It is `exact` only if the whole list is proved.
struct Ranking : Solution {
  std::vector<Labels> labellings;  ///< Distinct and finite, best first.
  std::vector<double> energies;    ///< One for each of those.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Ranking run_best(const FactorGraph<T>& graph, int count, const MinimizeOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// The `count` labellings of least energy, or all finite ones if there are fewer. `minimize` has half of the time to
/// find the first. The list starts from that one and its neighbours, and a best-first search under mini-bucket bounds
/// then completes and proves it, where the model is narrow enough.
///
/// Throws as `minimize` does, `InvalidInput` for a count below 1, and `LimitExceeded` if the list would not fit the
/// memory.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Ranking best_labellings(const G& graph, int count, const MinimizeOptions& options = {}) {
  return detail::solve(graph, options, [count](const auto& model, const MinimizeOptions& given, detail::Run& run) {
    return detail::run_best(model, count, given, run);
  });
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/best_impl.hpp"
#endif
