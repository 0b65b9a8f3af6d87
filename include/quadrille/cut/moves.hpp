// Alpha-expansion (Boykov, Veksler and Zabih, PAMI 2001) and fusion. Each label keeps its flow for its next move, as in
// Alahari, Kohli and Torr (CVPR 2008).
#pragma once

#include <functional>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/qpbf.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

/// The options of `expansion`. Those of all solvers are described in core/run.hpp.
struct ExpansionOptions {
  /// By default the labels of the solver's last run, or else each variable's cheapest.
  Labels initial_labels = {};
  int max_iterations = 100;  ///< Cycles through the labels.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;
};

/// The options of `fuse`. Those of all solvers are described in core/run.hpp.
struct FusionOptions {
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;
};

namespace detail::QUADRILLE_ISA {

/// The least with which they run: expansion can do without its stored flows.
template <Cost T>
[[nodiscard]] double expansion_bytes(const FactorGraph<T>& graph);
template <Cost T>
[[nodiscard]] double fusion_bytes(const FactorGraph<T>& graph);

template <Cost T>
[[nodiscard]] Solution run_expansion(const FactorGraph<T>& graph, const ExpansionOptions& options, Run& run);
template <Cost T>
[[nodiscard]] Solution run_fusion(const FactorGraph<T>& graph, const Labels& first, const Labels& second, Run& run);

/// `run_expansion` with a state, which a copy of the function copies.
template <Cost T>
[[nodiscard]] std::function<Solution(const ExpansionOptions&, Run&)> expansion_engine(const FactorGraph<T>& graph);

}  // namespace detail::QUADRILLE_ISA

/// Alpha-expansion that keeps its labels and flows. Change the graph's unaries and `run` again: on pairwise terms the
/// work is then a pass over the graph, plus moves around the changes. The graph must outlive the solver.
template <Cost T>
class Expansion {
 public:
  explicit Expansion(const FactorGraph<T>& graph) : graph_(&graph) {}
  explicit Expansion(const FactorGraph<T>&& graph) = delete;

  /// See `expansion`.
  [[QUADRILLE_ENTRY]] Solution run(const ExpansionOptions& options = {}) {
    if (!engine_) engine_ = detail::expansion_engine(*graph_);
    return detail::solve_with_values(
        *graph_, options, [&](const auto&, const auto&, detail::Run& budget) { return engine_(options, budget); });
  }

 private:
  const FactorGraph<T>* graph_;
  std::function<Solution(const ExpansionOptions&, detail::Run&)> engine_;
};

/// Offers each label in turn to all variables, until none lowers the energy. It takes any graph, and no move raises the
/// energy. A move is the best of its kind on metric pairs, label costs, and P^n potentials of which one label at most
/// is below the cap; elsewhere it is what QPBO and one round of QPBOI find. From a forbidden start it mends what it
/// can.
///
/// Where factors compare values, it offers each value to the variables that have it, in time for those alone. Where
/// neighbours have values of their own, it offers each position in the lists: it fuses the proposals.
///
/// It holds a `float` for each label and pairwise factor, and does without where those pass 1 GiB or `memory_limit`.
/// Throws `InvalidInput` for `initial_labels` that do not fit, and `LimitExceeded` if even that passes `memory_limit`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution expansion(const G& graph, const ExpansionOptions& options = {}) {
  return detail::solve_with_values(graph, options, detail::run_expansion<typename G::Scalar>);
}

/// Lets each variable choose between its labels in two labellings, by one cut. The result is no worse than either, and
/// the best such mixture where the choice is submodular. Throws `InvalidInput` for labels that do not fit, and
/// `LimitExceeded` past `memory_limit`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution fuse(const G& graph, const Labels& first, const Labels& second,
                                             const FusionOptions& options = {}) {
  return detail::solve_with_values(graph, options, [&](const auto& model, const FusionOptions&, detail::Run& run) {
    return detail::run_fusion(model, first, second, run);
  });
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/cut/detail/moves_impl.hpp"
#endif
