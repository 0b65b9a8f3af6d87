// Stochastic search for a labelling of low energy.
#pragma once

#include <cstdint>

#include "quadrille/graph/detail/solver.hpp"

namespace quadrille {

/// The options of `anneal`. Those of all solvers are described in core/run.hpp.
struct AnnealOptions {
  Labels initial_labels = {};  ///< If not empty, a labelling than which the result is no worse.
  /// Rounds. Up to the tenth, each has twice the work of the last: the first takes about a millisecond, and so the
  /// default about a second. 0 only descends to a local minimum.
  int max_iterations = 10;
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the graph's own.
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] double anneal_bytes(const FactorGraph<T>& graph, int threads);
template <Cost T>
[[nodiscard]] Solution run_anneal(const FactorGraph<T>& graph, const AnnealOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// Simulated annealing with cached gains: many runs, short and long, whose results are recombined. It finds its own
/// temperatures, and crosses forbidden labellings at a penalty. Pairs of binary variables have a path of their own.
/// It has no bound, and so is for frustrated models, where no bound is tight.
///
/// It works on the graph as tables, like `Simplified`. Throws `InvalidInput` for bad options, and `LimitExceeded` past
/// the memory limit, or for a factor that has no such form.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution anneal(const G& graph, const AnnealOptions& options = {}) {
  return detail::solve(graph, options, detail::run_anneal<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/search/detail/anneal_impl.hpp"
#endif
