// Bounds from elimination with messages of a limited size.
#pragma once

#include "quadrille/elimination/exact.hpp"

namespace quadrille {

/// For `mini_bucket`, `weighted_mini_bucket` and `mini_bucket_minimum`.
struct MiniBucketOptions {
  std::int64_t max_terms = 1 << 16;  ///< The most entries of a message: 2^i for an i-bound of i on binary variables.
  bool simplify = true;
  OrderOptions order = {};
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes, beyond the graph's own.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_mini_bucket(const FactorGraph<T>& graph, const MiniBucketOptions& options, Run& run);
template <Cost T>
[[nodiscard]] Solution run_mini_bucket_minimum(const FactorGraph<T>& graph, const MiniBucketOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// An upper bound on log Z by plain mini-bucket elimination, in time about linear in `max_terms` and in the factors.
/// `log_z` is that bound. The status is `exact` if no bucket was split, and `unreliable` if it was stopped.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if they would pass
/// `memory_limit`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition mini_bucket(const G& graph, const MiniBucketOptions& options = {}) {
  return detail::solve(graph, options, detail::run_mini_bucket<typename G::Scalar>);
}

/// A lower bound on the least energy by mini-buckets with matched min-marginals, and the labelling that their messages
/// suggest. It is `unreliable` if that labelling is forbidden. The cost and the errors are those of `mini_bucket`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution mini_bucket_minimum(const G& graph, const MiniBucketOptions& options = {}) {
  return detail::solve(graph, options, detail::run_mini_bucket_minimum<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/mini_bucket_impl.hpp"
#endif
