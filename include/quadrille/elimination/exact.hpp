// Exact variable elimination on dense tables: log Z, marginals, and the least energy with its labels.
#pragma once

#include "quadrille/elimination/order.hpp"
#include "quadrille/transform/simplify.hpp"

namespace quadrille {

/// For `exact_partition` and `exact_minimum`.
struct ExactOptions {
  bool marginals = false;  ///< For `exact_partition`. They take three to five times as long as log Z alone.
  bool simplify = true;
  /// Where the messages do not fit the memory, solve slices of the model instead of refusing.
  bool conditioning = false;
  OrderOptions order = {};
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes, beyond the graph's own.
  double max_operations = 0x1p38;         ///< Table entries to compute; the default takes a core a few minutes.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_exact_partition(const FactorGraph<T>& graph, const ExactOptions& options, Run& run);
template <Cost T>
[[nodiscard]] Solution run_exact_minimum(const FactorGraph<T>& graph, const ExactOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// log Z, and the marginals if they are asked for, in time linear in the `operations` of the order. The status is
/// `exact` or `infeasible`, and `unreliable` if it was stopped.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if the work would
/// pass `memory_limit` or `max_operations`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition exact_partition(const G& graph, const ExactOptions& options = {}) {
  return detail::solve(graph, options, detail::run_exact_partition<typename G::Scalar>);
}

/// A labelling of least energy. The cost, the statuses and the errors are those of `exact_partition`; but a potential
/// with an envelope may have any number of variables.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution exact_minimum(const G& graph, const ExactOptions& options = {}) {
  return detail::solve(graph, options, detail::run_exact_minimum<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/exact_impl.hpp"
#endif
