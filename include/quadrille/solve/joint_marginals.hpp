// The joint distribution of any few variables, neighbours or not.
#pragma once

#include <vector>

#include "quadrille/solve/query_options.hpp"

namespace quadrille {

/// It also has log Z and the marginal of every variable. The status is that of the least certain part.
struct JointMarginals : Partition {
  /// A table for each set, its last variable fastest. Empty when the status is `infeasible` or `unreliable`.
  std::vector<std::vector<double>> joints;
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] JointMarginals run_joint_marginals(const FactorGraph<T>& graph,
                                                 std::span<const std::vector<Variable>> sets,
                                                 const QueryOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// `marginals`, and the joint distribution of each of some sets of variables. A set takes one elimination that keeps
/// its variables, if that fits. Otherwise it follows the chain rule, with a call of `marginals` for each labelling of
/// its first variables, and those calls share the time.
///
/// Throws `InvalidInput` for bad options, an empty set, or a variable that is out of range, twice in a set or in the
/// evidence. Throws `LimitExceeded` for a joint past `limits::table_entries` or the memory, and as `marginals` does.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] JointMarginals joint_marginals(const G& graph,
                                                              const std::vector<std::vector<Variable>>& sets,
                                                              const QueryOptions& options = {}) {
  return detail::solve(graph, options, [&](const auto& model, const QueryOptions& given, detail::Run& run) {
    return detail::run_joint_marginals(model, sets, given, run);
  });
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/solve/detail/queries/joint_marginals_impl.hpp"
#endif
