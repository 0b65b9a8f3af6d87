// Marginal MAP: the most probable labels of some variables, with all others summed out.
#pragma once

#include <vector>

#include "quadrille/solve/query_options.hpp"

namespace quadrille {

/// `log_z` is the sum over all labellings that agree with `labels`, and `log_z_lower` is at most that sum.
/// `log_z_upper` bounds the sum for every choice of labels. The status is `exact` where no choice is better.
struct MarginalMap : Partition {
  Labels labels;  ///< One for each query variable, in the query's order. Empty when `infeasible` or `unreliable`.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] MarginalMap run_marginal_map(const FactorGraph<T>& graph, Scope query, const QueryOptions& options,
                                           Run& whole);

}  // namespace detail::QUADRILLE_ISA

/// Maximises over the `query` variables the sum of exp(-energy) over all others. Where it fits, it sums those out
/// exactly and minimises what is left. Otherwise weighted mini-buckets give the bound, and blocks of query variables
/// are solved exactly in turn, from several starts, until the time ends. `log_z` is exact wherever the sum with the
/// query fixed is affordable, and `log_z_lower` then equals it; elsewhere it is the estimate of `log_partition`.
///
/// Throws `InvalidInput` for bad options, or a query variable that is out of range, repeated or in the evidence; and
/// `LimitExceeded` as `log_partition` does.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] MarginalMap marginal_map(const G& graph, const std::vector<Variable>& query,
                                                        const QueryOptions& options = {}) {
  return detail::solve(graph, options, [&](const auto& model, const QueryOptions& given, detail::Run& run) {
    return detail::run_marginal_map(model, query, given, run);
  });
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/queries/marginal_map_impl.hpp"
#endif
