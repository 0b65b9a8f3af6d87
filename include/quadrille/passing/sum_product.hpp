// Sum-product belief propagation and the Bethe estimate of log Z, on the schedule of min-sum belief propagation.
#pragma once

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

struct SumProductOptions {
  int max_iterations = 200;  ///< An iteration updates every message once.
  double damping = 0.2;      ///< The share of its old logarithm that a message keeps, from 0 to below 1.
  double tolerance = 1e-6;   ///< It has converged when no logarithm of a message moves by more than this.
  bool marginals = false;    ///< Whether to return the beliefs as marginals.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the graph's own.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_sum_product(const FactorGraph<T>& graph, const SumProductOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// The Bethe estimate of log Z, and beliefs as marginals. On a graph with no cycles both are `exact`; elsewhere there
/// is no bound, and `stop` says whether the messages converged. It is `unreliable` if the time does not do for the
/// estimate itself. An iteration is linear in the size of each table, pattern list and mixture; in the labels for Potts
/// and the truncated linear distance, times the band for the quadratic one; and in variables x labels for P^n, times
/// the most dissenters if it is robust. Other potentials are enumerated, and past `limits::enumeration` refused with
/// `LimitExceeded`. So is robust P^n where two of three or more labels can be under the cap at once.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition sum_product(const G& graph, const SumProductOptions& options = {}) {
  return detail::solve(graph, options, detail::run_sum_product<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/sum_product_impl.hpp"
#endif
