// Sequential tree-reweighted message passing (Kolmogorov, PAMI 2006), extended to higher-order factors as in
// Kolmogorov, PAMI 2015.
#pragma once

#include <memory>

#include "quadrille/core/precision.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

struct TrwsOptions {
  int max_iterations = 500;  ///< Each is a forward and a backward pass.
  /// Stop once `energy - lower_bound <= gap * max(1, |energy|)`. A proof of optimality always stops the run.
  double gap = 0;
  /// Stop once ten iterations raise the bound by less than `tolerance * max(1, |lower_bound|)`. 0 never does.
  double tolerance = 1e-7;
  Labels initial_labels = {};  ///< If not empty, a labelling than which the result is no worse.
  int threads = 0;
  double time_limit = infinity;
  /// Called after each iteration. For a `float` graph its bound is exact only to the rounding of `float`.
  ProgressCallback progress = {};
  /// Bytes, beyond the graph's own. A `float` run with too few for its certificate has labels, and no bound.
  double memory_limit = infinity;
  /// `narrow` keeps the messages of Potts terms and truncated distances in bytes. A model that they do not suit is
  /// solved as by `full`.
  Precision precision = Precision::full;
};

namespace detail {

/// What a `Trws` keeps between runs.
class TrwsState {
 public:
  virtual ~TrwsState() = default;
  virtual Solution resume(const TrwsOptions& options, Run& run) = 0;
  /// What it needs to run, and holds afterwards.
  [[nodiscard]] virtual double bytes() const = 0;
  /// Throws `Stopped` when the run ends.
  [[nodiscard]] virtual std::vector<double> label_bounds(Run& run) const = 0;
};

inline namespace QUADRILLE_BUILD {

template <Cost T>
[[nodiscard]] std::unique_ptr<TrwsState> make_trws(const FactorGraph<T>& graph);

template <Cost T>
[[nodiscard]] Solution run_trws(const FactorGraph<T>& graph, const TrwsOptions& options, Run& run) {
  return make_trws(graph)->resume(options, run);
}

}  // namespace QUADRILLE_BUILD
}  // namespace detail

/// TRW-S that keeps its messages, to be run again: for more iterations, or after some unaries changed.
///
/// It refers to the graph, which must outlive it. Between runs the graph's unaries and constant may change, and
/// nothing else. For a graph of another type, see `to_factor_graph`.
template <Cost T>
class Trws {
 public:
  /// The first run takes time and memory linear in the labels of all factors' variables. Throws `LimitExceeded` for a
  /// potential that has no messages and is too large to enumerate. This or that run throws it past
  /// `limits::working_bytes`.
  [[QUADRILLE_ENTRY]] explicit Trws(const FactorGraph<T>& graph) : graph_(&graph), state_(detail::make_trws(graph)) {}
  explicit Trws(const FactorGraph<T>&&) = delete;

  /// Goes on from the messages of the last run, and returns the best labels of all runs. While the unaries stay the
  /// same, the bound never falls. Throws `InvalidInput` for bad options, or if the graph has grown, and `LimitExceeded`
  /// past the memory limit.
  Solution run(const TrwsOptions& options = {}) {
    return detail::solve_with_values(
        *graph_, options, [&](const auto&, const auto&, detail::Run& call) { return state_->resume(options, call); });
  }

  /// For each label, a lower bound on the energy of the labellings that use it, laid out as the graph's `unaries()`. A
  /// label whose bound is above some labelling's energy is in no optimum. It takes three passes in `double`. Throws
  /// `InvalidInput` unless the last run finished on the graph as it is now, with messages that are not narrow.
  [[nodiscard]] std::vector<double> label_bounds(int threads = 0) const {
    detail::Run call(threads);
    return state_->label_bounds(call);
  }

 private:
  const FactorGraph<T>* graph_;
  std::unique_ptr<detail::TrwsState> state_;
};

/// Labels and a lower bound on the least energy, by TRW-S. The bound is evaluated in `double`, and where it meets the
/// energy the labels are proved optimal. Variables are visited in the order of their numbers.
///
/// An iteration is linear in the labels for Potts, truncated and P^n potentials, in the entries for pairwise tables,
/// and in the weights for deviations and pattern lists. Any other factor computes its messages once for each of its
/// variables. It throws what `Trws` throws.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution trws(const G& graph, const TrwsOptions& options = {}) {
  return detail::solve_with_values(graph, options, detail::run_trws<typename G::Scalar>);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/trws_impl.hpp"
#endif
