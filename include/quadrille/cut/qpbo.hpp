// QPBO: the roof dual of a pairwise binary energy, with probing (QPBOP) and improving (QPBOI).
#pragma once

#include <cstdint>
#include <functional>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/qpbf.hpp"

namespace quadrille {

/// The options of `qpbo`. Those of all solvers are described in core/run.hpp.
struct QpboOptions {
  /// QPBOP: tries both labels of each unlabelled variable, which proves more labels and raises the bound.
  bool probe = false;
  /// QPBOI: lowers the energy of the unlabelled part, in rounds. It ends after five that gain nothing.
  bool improve = false;
  int max_iterations = 100;  ///< Rounds of `improve`.
  /// Labels for what stays unlabelled; the result is never worse than these. By default each variable's cheaper one.
  Labels initial_labels = {};
  std::uint64_t seed = 0;
  int threads = 0;  ///< For the first flow; probing and improving are sequential.
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;
};

/// What `qpbo` returns. Its `lower_bound` is the roof dual, or more after probing.
struct QpboSolution : Solution {
  /// For each variable its proved label, or -1. Some optimum agrees with all of them.
  Labels persistent;
};

namespace detail {

/// The graphs that QPBO reads in place.
template <class G>
concept Cuttable = Graph<G> && (std::derived_from<G, FactorGraph<typename G::Scalar>> ||
                                std::derived_from<G, Qpbf<typename G::Scalar>>);

/// Which of the two a type is, or is derived from.
template <Cuttable G, class T = typename G::Scalar>
using CuttableBase = std::conditional_t<std::derived_from<G, Qpbf<T>>, Qpbf<T>, FactorGraph<T>>;

}  // namespace detail

namespace detail::QUADRILLE_ISA {

/// With neither probing, which takes five times as much, nor improving, which takes three times.
template <Cost T>
[[nodiscard]] double qpbo_bytes(const FactorGraph<T>& graph);

template <Cuttable G>
[[nodiscard]] QpboSolution run_qpbo(const G& graph, const QpboOptions& options, Run& run);

/// `run_qpbo` with a state, which a copy of the function copies.
template <Cuttable G>
[[nodiscard]] std::function<QpboSolution(const QpboOptions&, Run&)> qpbo_engine(const G& graph);

}  // namespace detail::QUADRILLE_ISA

/// QPBO on a `FactorGraph` or a `Qpbf`, keeping its flow. Change the graph's unaries and `run` again: the work is then
/// a pass over the graph, plus the flow that has to move. The graph must outlive the solver.
template <detail::Cuttable G>
class Qpbo {
 public:
  explicit Qpbo(const G& graph) : graph_(&graph) {}
  explicit Qpbo(const G&& graph) = delete;

  /// See `qpbo`.
  [[QUADRILLE_ENTRY]] QpboSolution run(const QpboOptions& options = {}) {
    detail::Run budget(options);
    if (!engine_) engine_ = detail::qpbo_engine(*graph_);
    return detail::solve_in(budget, *graph_, options,
                            [&](const auto&, const auto&, auto&) { return engine_(options, budget); });
  }

 private:
  const detail::CuttableBase<G>* graph_;
  std::function<QpboSolution(const QpboOptions&, detail::Run&)> engine_;
};

/// Roof duality, by one maximum flow in `double`. A submodular energy, or one that becomes so when labels are swapped,
/// is solved exactly; of any other, part is labelled. The labels are finite whenever some labelling is.
///
/// Before any work it throws `Unsupported` for more than two labels or a factor on more than two variables (see
/// `to_qpbf`), `InvalidInput` for `initial_labels` that do not fit, and `LimitExceeded` past `memory_limit`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] QpboSolution qpbo(const G& graph, const QpboOptions& options = {}) {
  if constexpr (detail::Cuttable<G>) {
    return Qpbo<G>(graph).run(options);
  } else {
    return detail::solve(graph, options, detail::run_qpbo<FactorGraph<typename G::Scalar>>);
  }
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/cut/detail/qpbo_impl.hpp"
#endif
