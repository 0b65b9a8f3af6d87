// Variable elimination with messages of low rank: tensor trains along the front of the elimination.
#pragma once

#include "quadrille/elimination/order.hpp"

namespace quadrille {

/// For `low_rank_elimination`.
struct LowRankOptions {
  /// The most rows and columns of the matrices that a message keeps for each variable and label.
  int rank = 32;
  bool marginals = false;
  bool simplify = true;
  OrderOptions order = {};                ///< With the automatic heuristic, several orders compete.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes, beyond the graph's own.
  int threads = 0;                        ///< It uses up to two, and one for marginals.
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_low_rank(const FactorGraph<T>& graph, const LowRankOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// An estimate of log Z, and of the marginals if they are asked for, at any width and for any label counts. It is best
/// on grids and other graphs that are nearly planar, however strong their couplings. Time is linear in the variables
/// there, and at most cubic in `rank`.
///
/// The rank doubles up to `rank`, or until only rounding is left. Each is swept from two sides, and `indicative_error`
/// comes mainly from their difference. The status is `unreliable` if Z may be off by 5%, or a sweep is not positive.
/// It is `exact` only if no message has over `rank * rank` entries: they are then kept as tables. Under a time limit
/// it gives the last rank that finished.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if the work would
/// pass `memory_limit`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition low_rank_elimination(const G& graph, const LowRankOptions& options = {}) {
  return detail::solve(graph, options, detail::run_low_rank<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/low_rank_impl.hpp"
#endif
