// The front door for the least energy: it picks the methods by what the graph is.
#pragma once

#include <cstdint>

#include "quadrille/cut/local_search.hpp"
#include "quadrille/cut/moves.hpp"
#include "quadrille/cut/qpbo.hpp"
#include "quadrille/elimination/exact.hpp"
#include "quadrille/graph/evidence.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/search/anneal.hpp"
#include "quadrille/transform/binary.hpp"

namespace quadrille {

/// For `minimize` and `best_labellings`.
struct MinimizeOptions {
  /// Stop once `energy - lower_bound <= gap * max(1, |energy|)`. A proof of optimality always stops the run.
  double gap = 0;
  Labels initial_labels = {};             ///< If not empty, a labelling than which the result is no worse.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes, beyond the graph's own.
  std::uint64_t seed = 0;
  int threads = 0;
  /// With a limit, the search for a proof may use all of it. With none, it gives up after a fixed amount of work,
  /// which takes a core some seconds.
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Solution run_minimize(const FactorGraph<T>& graph, const MinimizeOptions& options, Run& whole);

}  // namespace detail::QUADRILLE_ISA

/// The best labels and the best lower bound that can be had within the budgets, for any graph.
///
/// It solves forests and cuts what is submodular; simplifies, and eliminates what is narrow; combines BP, TRW-S and
/// moves; and on a model of moderate size goes on to clause learning and branch and bound. It stops as soon as it has a
/// proof. `methods` names what ran, and `iterations` sums their iterations. A method that would not fit the memory or
/// the time is left out, and named in `skipped`. Throws `InvalidInput` for bad options, and `LimitExceeded` if the
/// memory does not hold one labelling, or finite costs overflow `double`.
///
/// Distances between the values of candidates become tables only on a graph that is small enough for a search.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution minimize(const G& graph, const MinimizeOptions& options = {}) {
  return detail::solve_with_values(graph, options, detail::run_minimize<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/minimize_impl.hpp"
#endif
