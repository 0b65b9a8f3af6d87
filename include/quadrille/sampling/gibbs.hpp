// Gibbs sampling: labellings drawn from exp(-energy), one variable at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "quadrille/graph/detail/solver.hpp"

namespace quadrille {

/// For `gibbs_sampling`.
struct GibbsOptions {
  int chains = 64;  ///< Each gives one sample. Sixteen take about the time of one.
  /// Sweeps over all variables. The first half are a burn-in, and the marginals come from the second.
  int max_iterations = 1000;
  /// Where every chain starts. Without them the burn-in anneals from the unaries, which also finds allowed labellings.
  Labels initial_labels = {};
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the graph's own.
};

/// Labellings drawn from exp(-energy).
struct Samples : Report {
  std::vector<Labels> labellings;              ///< The last state of each chain whose burn-in found a finite energy.
  std::vector<double> energies;                ///< One for each labelling.
  std::vector<std::vector<double>> marginals;  ///< Over those chains. Empty if there is none.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Samples run_gibbs(const FactorGraph<T>& graph, const GibbsOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// Runs independent chains. A sweep costs, for each factor and each label of each of its variables, one look-up in a
/// table, one pass over the functions of an envelope, or one call of any other potential. Nothing shows whether the
/// chains have mixed: strong couplings and hard constraints hold each chain in one mode. The status is `unreliable` if
/// no chain found a finite energy.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` past the memory limit or `limits::working_bytes`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Samples gibbs_sampling(const G& graph, const GibbsOptions& options = {}) {
  return detail::solve(graph, options, detail::run_gibbs<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/sampling/detail/gibbs_impl.hpp"
#endif
