// Local search: small random regions are solved exactly, with all other variables held at their labels.
#pragma once

#include <cstdint>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

/// The options of `local_search`. Those of all solvers are described in core/run.hpp.
struct LocalSearchOptions {
  Labels initial_labels = {};  ///< By default each variable's cheapest label.
  /// A region has at most this many labellings, or one variable: 12 binary variables by default. It has fewer where
  /// large factors would make it slow, or pass `memory_limit`. From 1 to 2^30.
  std::int64_t region_labellings = 4096;
  int max_iterations = 100;  ///< Sweeps. Each has every variable in some region.
  std::uint64_t seed = 0;
  int threads = 0;  ///< The search is sequential, whatever this says.
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] double local_search_bytes(const FactorGraph<T>& graph);
template <Cost T>
[[nodiscard]] Solution run_local_search(const FactorGraph<T>& graph, const LocalSearchOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// Sweeps over the graph with small random regions until two sweeps gain nothing. It takes any graph and never raises
/// the energy; from a forbidden start it mends what it can. The time of a region does not grow with the arity of an
/// envelope. Throws `InvalidInput` for `initial_labels` that do not fit, and `LimitExceeded` past `memory_limit`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution local_search(const G& graph, const LocalSearchOptions& options = {}) {
  return detail::solve_with_values(graph, options, detail::run_local_search<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/cut/detail/local_search_impl.hpp"
#endif
