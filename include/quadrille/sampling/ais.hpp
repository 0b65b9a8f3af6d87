// Annealed importance sampling (Neal, 2001): log Z from Gibbs chains that pass slowly from the unaries to the model.
#pragma once

#include <cstdint>

#include "quadrille/graph/detail/solver.hpp"

namespace quadrille {

/// For `annealed_importance_sampling`.
struct AisOptions {
  int chains = 64;            ///< Rounded up to a multiple of 16.
  int max_iterations = 1000;  ///< Sweeps of each chain. For marginals a third of them follow the annealing.
  bool marginals = false;
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;  ///< The chains anneal faster to end within it.
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the graph's own.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] double ais_bytes(const FactorGraph<T>& graph, const AisOptions& options);
template <Cost T>
[[nodiscard]] Partition run_ais(const FactorGraph<T>& graph, const AisOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// An estimate of Z that is unbiased, for potentials of any kind and width, and the marginals if they are asked for. A
/// sweep costs what it does in `gibbs_sampling`. The lower bound is the weight of the best labelling that a chain ended
/// in. The status is `unreliable` if every chain ended forbidden, or the weights say that the estimate may be off by a
/// factor of ten; but a mode that no chain finds leaves no sign.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` past the memory limit or `limits::working_bytes`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition annealed_importance_sampling(const G& graph, const AisOptions& options = {}) {
  return detail::solve(graph, options, detail::run_ais<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/sampling/detail/ais_impl.hpp"
#endif
