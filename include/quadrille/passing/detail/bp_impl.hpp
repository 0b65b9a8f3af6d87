// Min-sum belief propagation: its iterations, and how labels are read from its beliefs.
#pragma once

#include <optional>

#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/detail/bands.hpp"
#include "quadrille/passing/detail/bp_engine.hpp"
#include "quadrille/passing/detail/bp_seams.hpp"
#include "quadrille/passing/detail/forest.hpp"
#include "quadrille/passing/detail/message_graph.hpp"
#include "quadrille/passing/detail/narrow_plan.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Fixes the `open` variables one after another, breadth first, and lets each one's factors tell the others. This keeps
/// ties and hard constraints consistent, where the least belief of each variable alone need not. Throws `Stopped` when
/// the run ends, or its memory does.
template <Cost T>
[[gnu::cold]] void decode_in_turn(const BpEngine<MinSum, T>& engine, std::vector<bool> open, Labels& labels, Run& run) {
  const FactorGraph<T>& graph = engine.beliefs().graph();
  const Variable count = graph.variable_count();
  const double copied = static_cast<double>(graph.total_labels()) * sizeof(T) + ValueLists::bytes(graph);
  const double spare_bytes = run.memory_left() - copied - 12.0 * count;
  if (spare_bytes < 0) throw Stopped();
  Beliefs<T> beliefs = engine.beliefs();
  GeneralKernel<MinSum, T> factors(graph);
  factors.prepare_values(run);
  const auto keep_if_shared = [&](const Factor<T>& factor, const T* messages) {
    const auto shared = std::count_if(factor.scope.begin(), factor.scope.end(), [&](Variable v) { return open[v]; });
    run.tick(shared > 1 ? factors.add(factor, beliefs, messages) : 30);
    if (3 * factors.bytes() > spare_bytes) throw Stopped();
  };
  engine.visit_messages(keep_if_shared, /*patches=*/false);
  const VariableIndex<> uses(count, factors.size(), [&](std::size_t f) { return factors.scope(f); });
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
    for (const auto [f, position] : uses[v]) {
      const Scope scope = factors.scope(f);
      if (fixed[f]++ == 0) std::for_each(scope.begin(), scope.end(), enqueue);
      // A large factor is updated only a logarithmic number of times.
      const std::size_t left = scope.size() - fixed[f];
      if (left == 0 || (left >= 8 && fixed[f] > 1 && !std::has_single_bit(left))) continue;
      run.tick(64.0 * static_cast<double>(scope.size() * beliefs.width(v)));
      factors.update({f, f + 1}, sweep);
    }
  }
}

/// Three labellings are held at once: the best, the latest, and one that is decoded in turn.
template <Cost T>
[[nodiscard]] double bp_bytes(const FactorGraph<T>& graph, const NarrowPlan& narrow = {}) {
  return bp_engine_bytes<MinSum>(graph, narrow) + 12.0 * graph.variable_count();
}

template <Cost T>
class MinSumBp final : public BpState {
 public:
  explicit MinSumBp(const FactorGraph<T>& graph) : graph_(graph) {}

  Solution resume(const BpOptions& options, Run& run) override {
    check_bp_options(options.max_iterations, options.damping, options.tolerance);
    require(options.annealing >= 0, "annealing must be at least 0, not ", options.annealing);
    if (graph_.refresh(run) == Revision::Change::replaced) engine_.reset();
    if (options.initial_labels.size() > 0) original().check_labels(options.initial_labels);
    Solution best;
    note_method(best, "bp");
    run.begin("bp");
    try {
      run.require_memory(4.0 * original().variable_count(), "bp");
      const bool forest = !engine_ && team_of(run).alone() && is_forest(graph_.model(), run);
      forest ? solve_forest(run, best) : iterate(options, run, best);
    } catch (const Stopped&) {
      offer_together(original(), starting_labels(original(), options.initial_labels), run, best);
    }
    judge(best);
    run.finish(best);
    return best;
  }

 private:
  [[nodiscard]] const FactorGraph<T>& original() const { return graph_.original(); }

  [[gnu::cold]] void solve_forest(Run& run, Solution& best) const {
    run.require_memory(forest_bytes(GraphSize(graph_.model())) + ValueLists::bytes(graph_.model()), "bp");
    ForestPass<MinSum, T> forest(graph_.model(), run);
    if (forest.total() < infinity) offer(original(), forest.decode(), run, best);
    best.lower_bound = best.energy;
    best.iterations = 1;
  }

  /// Drops the engine if its messages no longer suit. Where there is none, it decides what the next will keep narrow.
  [[gnu::cold]] void choose_precision(const BpOptions& options, Run& run) {
    // Narrow messages last for as long as they are asked for, and the unaries suit them.
    const bool narrow = options.precision == Precision::narrow;
    if (engine_ && narrow_.unit > 0 && (!narrow || narrow_.unit > coarsest_unit(graph_.model()))) engine_.reset();
    if (!engine_) narrow_ = narrow ? plan_narrow(graph_.model(), run) : NarrowPlan();
  }

  [[gnu::cold]] void iterate(const BpOptions& options, Run& run, Solution& best) {
    choose_precision(options, run);
    const double bytes = bp_bytes(graph_.model(), narrow_);
    run.require_memory(bytes, "bp");
    const Run::Reservation held(run, bytes);
    if (!engine_) engine_.emplace(graph_.model(), run, 0, narrow_);
    if (options.initial_labels.size() > 0) {
      offer_labels(options.initial_labels, run, best);
      for (Variable v = 0; v < original().variable_count(); ++v) engine_->beliefs().fix(v, options.initial_labels[v]);
      engine_->sweep(0, run);
    }
    engine_->refresh_beliefs();
    const Team& team = team_of(run);
    BpSeams<T> seams(team, engine_->beliefs(), original().variable_count());
    seams.trade();
    const bool has_patches = team.any(engine_->has_patches());
    // With patches, the exact energy of a labelling costs more than an iteration.
    const int interval = has_patches ? 20 : 1;
    const bool anneal = engine_->fresh() && has_patches;
    const int warm = anneal ? std::min(options.annealing, options.max_iterations - options.max_iterations / 3) : 0;
    best.stop = Stop::iterations;
    for (bool last = false; !last;) {
      last = best.iterations == options.max_iterations;
      if (!last) {
        const double began = run.seconds();
        const double heat = best.iterations < warm ? 0.7 * (warm - best.iterations) / warm : 0;
        const double change = team.largest(engine_->sweep(options.damping, run, heat));
        seams.trade();
        if (change <= options.tolerance && heat == 0) best.stop = Stop::converged;
        best.iterations += run.expired() ? 0 : 1;
        // The last energy has to fit the time too.
        const bool more = best.stop == Stop::iterations && best.iterations < options.max_iterations;
        if (more && lacks_time(run, run.seconds() - began)) best.stop = Stop::time;
        const double fraction = 1.0 * best.iterations / options.max_iterations;
        last = !proceed_together(run, {"bp", fraction, best.iterations, best.energy}, best) || !more ||
               best.stop == Stop::time;
      }
      if ((last || best.iterations % interval == 0) && !decode(last, run, best)) {
        best.lower_bound = infinity;
        best.stop = Stop::converged;
        return;
      }
    }
  }

  /// `offer`, with what the kernels know of the costs.
  [[gnu::noinline]] double offer_labels(const Labels& labels, Run& run, Solution& best) const {
    const auto costs = [&](const Batch<T>& batch, std::size_t first, std::span<double> found) {
      return engine_->costs(batch, first, labels, found);
    };
    const CostShortcut<T> shortcut = costs;
    return offer_together(original(), labels, run, best, &shortcut);
  }

  /// Returns false if a variable has no label left, which proves the graph infeasible.
  [[gnu::noinline]] bool decode(bool last, Run& run, Solution& best) const {
    const Variable count = original().variable_count();
    Labels labels(count);
    bool infeasible = original().constant() == infinity;
    for (Variable v = 0; v < count && !infeasible; ++v) {
      labels[v] = engine_->beliefs().best(v);
      infeasible = labels[v] < 0;
    }
    if (team_of(run).any(infeasible)) return false;
    const bool forbidden = offer_labels(labels, run, best) == infinity;
    if (!last && !(forbidden && std::has_single_bit(static_cast<unsigned>(best.iterations)))) return true;
    Labels consistent = labels;
    const bool finished = try_to_finish([&] {
      std::vector<bool> open(count);
      for (Variable v = 0; v < count; ++v) open[v] = forbidden || engine_->beliefs().tied(v);
      if (std::count(open.begin(), open.end(), true) < 2) return;
      Run overtime(run, Run::Overtime{});
      decode_in_turn(*engine_, std::move(open), consistent, overtime);
    });
    const bool changed = finished && !std::equal(labels.data(), labels.data() + count, consistent.data());
    if (team_of(run).any(changed)) offer_labels(changed ? consistent : labels, run, best);
    return true;
  }

  MessageGraph<T> graph_;
  NarrowPlan narrow_;
  std::optional<BpEngine<MinSum, T>> engine_;  // None for a forest.
};

template <Cost T>
std::unique_ptr<BpState> make_bp(const FactorGraph<T>& graph) {
  return std::unique_ptr<BpState>(new MinSumBp<T>(graph));
}

}  // namespace quadrille::detail::QUADRILLE_ISA
