// Independent samples from the distribution exp(-energy) / Z.
#pragma once

#include <vector>

#include "quadrille/solve/query_options.hpp"

namespace quadrille {

/// It also has the exact log Z.
struct ExactSamples : Partition {
  std::vector<Labels> labellings;  ///< Empty when the status is `infeasible`, or `unreliable` because it was stopped.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] ExactSamples run_exact_samples(const FactorGraph<T>& graph, int count, const QueryOptions& options,
                                             Run& run);

}  // namespace detail::QUADRILLE_ISA

/// `count` independent samples, by one exact elimination and one pass back. Each then takes time linear in the
/// variables and the factors. They depend on the seed, and not on the threads or the time limit; a larger count only
/// adds to them.
///
/// Throws `InvalidInput` for bad options or a negative count. Throws `LimitExceeded` if elimination or the samples do
/// not fit the budgets: `gibbs_sampling` takes any graph.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] ExactSamples exact_samples(const G& graph, int count, const QueryOptions& options = {}) {
  return detail::solve(graph, options, [count](const auto& model, const QueryOptions& given, detail::Run& run) {
    return detail::run_exact_samples(model, count, given, run);
  });
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/queries/exact_samples_impl.hpp"
#endif
