// The distribution over each factor's variables, and the mean cost of each batch.
#pragma once

#include <vector>

#include "quadrille/solve/query_options.hpp"

namespace quadrille {

/// It also has log Z and the marginal of every variable. All lists are empty when `infeasible` or `unreliable`.
struct FactorMarginals : Partition {
  /// A table over each factor's scope, its last variable fastest. It is empty for a factor that is switched off, and
  /// for one of more than 1,024 labellings that sums do not enumerate: a pattern list, P^n Potts, a label cost, a
  /// mixture or a polynomial.
  std::vector<std::vector<double>> factors;
  /// For each batch, the mean of its factors' weighted costs together, whether they have tables or not. It may be NaN
  /// for a mixture with no table.
  std::vector<double> expected_costs;
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] FactorMarginals run_factor_marginals(const FactorGraph<T>& graph, const QueryOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// The marginals of all factors in one run: by exact elimination if that fits, and otherwise the beliefs of sum-product
/// BP. Those are `approximate` if BP has converged and no factor forbids anything, and `unreliable` if not.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` if neither method takes the graph within the memory.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] FactorMarginals factor_marginals(const G& graph, const QueryOptions& options = {}) {
  return detail::solve_with_values(graph, options, detail::run_factor_marginals<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/queries/factor_marginals_impl.hpp"
#endif
