// Min-sum belief propagation, natively on higher-order factors.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "quadrille/graph/detail/parallel_energy.hpp"
#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/passing/detail/bp_engine.hpp"
#include "quadrille/passing/detail/forest.hpp"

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
};

namespace detail {

/// Fixes the `open` variables one after another, breadth first, and lets each one's factors tell the others. This keeps
/// ties and hard constraints consistent, where the least belief of each variable alone need not.
template <Cost T>
void decode_in_turn(const BpEngine<MinSum, T>& engine, std::vector<bool> open, Labels& labels) {
  Beliefs<T> beliefs = engine.beliefs();
  const Variable count = beliefs.graph().variable_count();
  GeneralKernel<MinSum, T> factors;
  const auto keep_if_shared = [&](const Factor<T>& factor, const T* messages) {
    if (std::ranges::count_if(factor.scope, [&](Variable v) { return open[v]; }) > 1)
      factors.add(factor, beliefs, messages);
  };
  engine.visit_messages(keep_if_shared, /*patches=*/false);
  const Incidence incidence(count, factors.size(), [&](std::size_t f) { return factors.scope(f); });
  std::vector<std::size_t> fixed(factors.size(), 0);
  std::vector<Variable> queue;
  Sweep<T> sweep{&beliefs};
  const auto enqueue = [&](Variable v) {
    if (open[v]) queue.push_back(v);
    open[v] = false;
  };
  Variable seed = 0;
  for (std::size_t next = 0;; ++next) {
    while (queue.size() == next && seed < count) enqueue(seed++);
    if (queue.size() == next) return;
    const Variable v = queue[next];
    labels[v] = std::max(0, beliefs.best(v));
    beliefs.fix(v, labels[v]);
    for (const std::size_t f : incidence.of(v)) {
      if (fixed[f]++ == 0) std::ranges::for_each(factors.scope(f), enqueue);
      // A large factor speaks only a logarithmic number of times.
      const std::size_t left = factors.scope(f).size() - fixed[f];
      if (left > 0 && (left < 8 || fixed[f] == 1 || std::has_single_bit(left))) factors.update({f, f + 1}, sweep);
    }
  }
}

}  // namespace detail

/// Min-sum belief propagation that keeps its messages, so that it can be run again: for more iterations, or after the
/// graph's unaries have changed. The graph must outlive it, and gain no variables, potentials or factors meanwhile.
template <Cost T>
class BeliefPropagation {
 public:
  explicit BeliefPropagation(const FactorGraph<T>& graph)
      : graph_(&graph), factors_(graph.factor_count()), variables_(graph.variable_count()) {}
  explicit BeliefPropagation(const FactorGraph<T>&&) = delete;

  /// Goes on from the messages that it has, and returns the best labelling that this run saw. Throws as
  /// `belief_propagation` does.
  Solution run(const BpOptions& options = {}) {
    detail::Run run(options);
    detail::check_bp_options(options.max_iterations, options.damping, options.tolerance);
    detail::require(options.annealing >= 0, "annealing must be at least 0, not ", options.annealing);
    detail::require(graph_->factor_count() == factors_ && graph_->variable_count() == variables_,
                    "the graph has gained variables or factors since this solver was made");
    if (options.initial_labels.size() > 0) graph_->check_labels(options.initial_labels);
    const FactorGraph<T>& model = prepare();
    Solution best;
    best.methods = {"bp"};
    if (engine_) {
      iterate(options, run, best);
    } else {
      detail::Forest<detail::MinSum, T> forest(model);
      if (forest.total() < infinity) offer(forest.decode(), run, best);
      best.lower_bound = best.energy;
      best.iterations = 1;
    }
    detail::judge(best);
    run.finish(best);
    return best;
  }

 private:
  /// Returns the graph that the messages pass on.
  const FactorGraph<T>& prepare() {
    if (split_) {
      split_->set_unaries(graph_->unaries());
    } else if (auto split = detail::split_polynomials(*graph_, detail::Parities::whole)) {
      split_ = std::make_unique<FactorGraph<T>>(std::move(*split));
    }
    const FactorGraph<T>& model = split_ ? *split_ : *graph_;
    detail::require_messages<detail::MinSum>(model);
    if (!engine_ && !detail::is_forest(model)) engine_.emplace(model);
    return model;
  }

  void iterate(const BpOptions& options, detail::Run& run, Solution& best) {
    if (options.initial_labels.size() > 0) {
      offer(options.initial_labels, run, best);
      for (Variable v = 0; v < variables_; ++v) engine_->beliefs().fix(v, options.initial_labels[v]);
      engine_->sweep(0, run);
    }
    engine_->refresh_beliefs();
    // With patches, the exact energy of a labelling costs more than an iteration.
    const int interval = engine_->has_patches() ? 20 : 1;
    const bool anneal = engine_->fresh() && engine_->has_patches();
    const int warm = anneal ? std::min(options.annealing, options.max_iterations - options.max_iterations / 3) : 0;
    best.stop = Stop::iterations;
    for (bool last = false; !last;) {
      last = best.iterations == options.max_iterations;
      if (!last) {
        const double heat = best.iterations < warm ? 0.7 * (warm - best.iterations) / warm : 0;
        if (engine_->sweep(options.damping, run, heat) <= options.tolerance && heat == 0) best.stop = Stop::converged;
        best.iterations += run.expired() ? 0 : 1;
        last = best.stop == Stop::converged || best.iterations == options.max_iterations;
        last =
            !run.proceed({"bp", 1.0 * best.iterations / options.max_iterations, best.iterations, best.energy}) || last;
      }
      if ((last || best.iterations % interval == 0) && !decode(last, run, best)) {
        best.lower_bound = infinity;
        best.stop = Stop::converged;
        return;
      }
    }
  }

  /// Returns false if a variable has no label left, which proves the graph infeasible.
  bool decode(bool last, const detail::Run& run, Solution& best) const {
    Labels labels(variables_);
    for (Variable v = 0; v < variables_; ++v) labels[v] = engine_->beliefs().best(v);
    if (labels.minCoeff() < 0 || graph_->constant() == infinity) return false;
    const bool forbidden = offer(labels, run, best) == infinity;
    if (!last && !(forbidden && std::has_single_bit(static_cast<unsigned>(best.iterations)))) return true;
    std::vector<bool> open(variables_);
    for (Variable v = 0; v < variables_; ++v) open[v] = forbidden || engine_->beliefs().tied(v);
    if (std::count(open.begin(), open.end(), true) < 2) return true;
    Labels consistent = labels;
    detail::decode_in_turn(*engine_, std::move(open), consistent);
    if ((consistent != labels).any()) offer(consistent, run, best);
    return true;
  }

  double offer(const Labels& labels, const detail::Run& run, Solution& best) const {
    const double energy = detail::parallel_energy(*graph_, labels, run.threads());
    if (energy < best.energy) {
      best.energy = energy;
      best.labels = labels;
    }
    return energy;
  }

  const FactorGraph<T>* graph_;
  std::size_t factors_;
  Variable variables_;
  std::unique_ptr<FactorGraph<T>> split_;                      // Only where the graph has a wide polynomial.
  std::optional<detail::BpEngine<detail::MinSum, T>> engine_;  // None for a forest.
};

/// A labelling of low energy by min-sum belief propagation. On a graph with no cycles it is `exact`, after one pass
/// that neither the time limit nor the callback cuts short. Elsewhere it has no bound. An iteration takes time linear
/// in what the potentials store, for each factor; and in the labels, for Potts and truncated distances.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` for a factor whose messages need an enumeration past
/// `limits::enumeration`.
template <Graph G>
[[nodiscard]] Solution belief_propagation(const G& graph, const BpOptions& options = {}) {
  const auto& model = detail::as_factor_graph(graph);
  return BeliefPropagation(model).run(options);
}

}  // namespace quadrille
