// Variable elimination with truncated Fourier messages (Xue, Ermon, Le Bras, Gomes and Selman, ICML 2016).
#pragma once

#include "quadrille/elimination/basis.hpp"
#include "quadrille/elimination/mini_bucket.hpp"
#include "quadrille/potentials/terms/truncate.hpp"

namespace quadrille {

/// For `fourier_elimination`.
struct FourierOptions {
  /// The most coefficients, or entries of a table, that an eliminated message keeps. The graph's factors may be larger.
  std::int64_t max_terms = 1 << 14;
  Keep keep = Keep::largest;
  Basis basis = Basis::automatic;
  bool marginals = false;
  bool simplify = true;
  OrderOptions order = {};                ///< With the automatic heuristic, several orders compete.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes, beyond the graph's own.
  std::uint64_t seed = 0;                 ///< For the restarts of BP.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_fourier(const FactorGraph<T>& graph, const FourierOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// An estimate of log Z, and of the marginals if they are asked for, at any width and for any label counts. Time and
/// memory are about linear in `max_terms`, and time in the variables too. Marginals take about four times as long, and
/// keep every message.
///
/// The budget grows by steps up to `max_terms`, and `indicative_error` comes from how the estimate moves meanwhile.
/// The status is `exact` only if nothing was dropped. It is `unreliable` if the estimate is not positive, and `log_z`
/// is then -inf, or if it may be off by a factor of ten. Under a time limit it gives the last budget that finished.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if the work would
/// pass `memory_limit`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition fourier_elimination(const G& graph, const FourierOptions& options = {}) {
  return detail::solve(graph, options, detail::run_fourier<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/fourier_impl.hpp"
#endif
