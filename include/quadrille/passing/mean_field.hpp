// Mean field: the product of distributions that is nearest to the model's, on any graph and on dense CRFs.
#pragma once

#include <vector>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/passing/gaussian_kernel.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

struct MeanFieldOptions {
  std::vector<GaussianKernel> kernels = {};  ///< Terms on all pairs of one set of variables. They add to the energy.
  int max_iterations = 100;                  ///< An iteration updates every variable once.
  /// It has converged when no probability moves by more than this; with kernels and no factors, no mean label.
  double tolerance = 1e-5;
  bool marginals = false;      ///< Whether to return the distributions.
  Labels initial_labels = {};  ///< If given, it starts with these certain, and not from the unaries.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the graph's own.
};

/// What `mean_field` returns.
struct MeanFieldResult : Partition {
  Labels labels;  ///< The most probable label of each variable. Empty when `infeasible` or `unreliable`.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] MeanFieldResult run_mean_field(const FactorGraph<T>& graph, const MeanFieldOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// A distribution for each variable, its most probable label, and as `log_z` their entropy less their mean energy.
/// Without kernels that is also `log_z_lower`; with them there is no bound, since their filter is approximate. It is
/// `unreliable` if the distributions still give weight to a forbidden labelling, or if the time does not do for one
/// pass over the model.
///
/// An iteration takes time linear in what each factor's potential stores; in the labels, for Potts and the truncated
/// distances; and for a kernel in variables x labels x features.
///
/// Throws `InvalidInput` for bad options, or a kernel that does not fit the graph. Throws `LimitExceeded` past the
/// memory limit, or for a user's potential that has no envelope and more labellings than `limits::enumeration`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] MeanFieldResult mean_field(const G& graph, const MeanFieldOptions& options = {}) {
  return detail::solve(graph, options, detail::run_mean_field<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/mean_field_impl.hpp"
#endif
