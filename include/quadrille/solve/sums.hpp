// The front doors for sums: log Z and marginals from one call, within a budget of time and memory.
#pragma once

#include "quadrille/elimination/bounds.hpp"
#include "quadrille/elimination/fourier.hpp"
#include "quadrille/passing/sum_product.hpp"

namespace quadrille {

/// For `log_partition` and `marginals`.
struct SumOptions {
  std::int64_t max_terms = limits::terms;  ///< Of a truncated message. Exact methods do not heed it.
  double memory_limit = 4.0 * (1 << 30);   ///< Bytes, beyond the graph's own.
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = 20;  ///< Seconds. With none, it plans for an hour.
  ProgressCallback progress = {};
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] Partition run_log_partition(const FactorGraph<T>& graph, const SumOptions& options, Run& run);
template <Cost T>
[[nodiscard]] Partition run_marginals(const FactorGraph<T>& graph, const SumOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// log Z by the best method within the budgets. It simplifies, splits into components, and solves exactly what fits:
/// by elimination, with conditioning if memory is short, or by search where zeros abound. The rest it estimates by
/// low-rank and Fourier elimination, between bounds from weighted mini-buckets and mean field. A model whose tables
/// would not fit the memory or the time gets BP alone, with no bounds.
///
/// `methods` names what ran. Stopped early, it returns the best answer so far. An estimate is `approximate`
/// only with support: narrow bounds, an independent method or sweep that agrees, or BP's convergence where no factor
/// forbids anything. It then has an `indicative_error`. Otherwise it is `unreliable`; the bounds hold even then.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded` for a factor too wide to be summed, or a memory budget
/// too small for any answer, with one that would do.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition log_partition(const G& graph, const SumOptions& options = {}) {
  return detail::solve(graph, options, detail::run_log_partition<typename G::Scalar>);
}

/// The marginals of every variable, and log Z, as `log_partition` finds it. They take up to five times as
/// long. There are none if the status is `infeasible` or `unreliable`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition marginals(const G& graph, const SumOptions& options = {}) {
  return detail::solve(graph, options, detail::run_marginals<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/sums_impl.hpp"
#endif
