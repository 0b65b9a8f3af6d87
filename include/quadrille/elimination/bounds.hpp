// Bounds on log Z from both sides.
#pragma once

#include "quadrille/elimination/mini_bucket.hpp"
#include "quadrille/graph/evidence.hpp"

namespace quadrille {
namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_weighted_mini_bucket(const FactorGraph<T>& graph, const MiniBucketOptions& options,
                                                 Run& run);

}  // namespace detail::QUADRILLE_ISA

/// Bounds on log Z that always hold. `log_z_upper`, which is also `log_z`, comes from weighted mini-buckets with moment
/// matching. `log_z_lower` comes from mean field, and is at least the weight of the labelling that mini-buckets
/// suggest; if that is forbidden a search looks for another, and the bound is -inf if it finds none. The cost, statuses
/// and errors are those of `mini_bucket`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition weighted_mini_bucket(const G& graph, const MiniBucketOptions& options = {}) {
  return detail::solve(graph, options, detail::run_weighted_mini_bucket<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/bounds_impl.hpp"
#endif
