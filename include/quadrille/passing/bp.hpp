// Min-sum belief propagation, natively on higher-order factors.
#pragma once

#include <memory>

#include "quadrille/core/precision.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

struct BpOptions {
  int max_iterations = 50;  ///< An iteration updates every message once.
  double damping = 0;       ///< The share of its old value that a message keeps, from 0 to below 1.
  double tolerance = 1e-5;  ///< It has converged when no message moves by more than this.
  /// Fresh messages of overlapping patches are held back for this many iterations, less and less, which ends at lower
  /// energies. At most two thirds of `max_iterations` are spent so.
  int annealing = 8;
  Labels initial_labels = {};  ///< If given, the messages start as if these were certain, and the answer is no worse.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the graph's own.
  /// `narrow` keeps the weights and messages of patches in bytes. A model that they do not suit is solved as by `full`.
  Precision precision = Precision::full;
};

namespace detail {

/// What a `BeliefPropagation` keeps between runs.
class BpState {
 public:
  virtual ~BpState() = default;
  virtual Solution resume(const BpOptions& options, Run& run) = 0;
};

inline namespace QUADRILLE_BUILD {

template <Cost T>
[[nodiscard]] std::unique_ptr<BpState> make_bp(const FactorGraph<T>& graph);

template <Cost T>
[[nodiscard]] Solution run_bp(const FactorGraph<T>& graph, const BpOptions& options, Run& run) {
  return make_bp(graph)->resume(options, run);
}

}  // namespace QUADRILLE_BUILD
}  // namespace detail

/// Min-sum belief propagation that keeps its messages, so that it can be run again: for more iterations, or after the
/// graph's unaries have changed. The graph must outlive it.
template <Cost T>
class BeliefPropagation {
 public:
  [[QUADRILLE_ENTRY]] explicit BeliefPropagation(const FactorGraph<T>& graph)
      : graph_(&graph), state_(detail::make_bp(graph)) {}
  explicit BeliefPropagation(const FactorGraph<T>&&) = delete;

  /// Goes on from the messages that it has, and returns the best labelling that this run saw. Throws as
  /// `belief_propagation` does, and `InvalidInput` if the graph has gained variables, potentials or factors.
  Solution run(const BpOptions& options = {}) {
    return detail::solve_with_values(
        *graph_, options, [&](const auto&, const auto&, detail::Run& call) { return state_->resume(options, call); });
  }

 private:
  const FactorGraph<T>* graph_;
  std::unique_ptr<detail::BpState> state_;
};

/// A labelling of low energy by min-sum belief propagation. On a graph with no cycles it is `exact`, after one pass.
/// Elsewhere it has no bound. An iteration takes time linear in what the potentials store, for each factor; and in the
/// labels, for Potts and truncated distances.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` past the memory limit, or for a factor whose messages
/// need an enumeration past `limits::enumeration`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution belief_propagation(const G& graph, const BpOptions& options = {}) {
  return detail::solve_with_values(graph, options, detail::run_bp<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/bp_impl.hpp"
#endif
