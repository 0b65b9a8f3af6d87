// The loop that min-sum and sum-product belief propagation share.
#pragma once

#include <memory>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/passing/detail/bp_routes.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/bp_vector_kernels.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

inline void check_bp_options(int max_iterations, double damping, double tolerance) {
  check_iterations(max_iterations);
  require(damping >= 0 && damping < 1, "damping must be at least 0 and below 1, not ", damping);
  require(tolerance >= 0, "tolerance must be at least 0, not ", tolerance);
}

/// The beliefs of a graph, and the kernels that hold its messages.
template <Semiring S, Cost T>
class BpEngine {
 public:
  /// See `GeneralKernel` for `floor`. Only min-sum can be `narrow`. Throws `Stopped` when the run ends, and
  /// `LimitExceeded` if it needs more beyond `bp_engine_bytes` than the run has left.
  [[gnu::noinline]] BpEngine(const FactorGraph<T>& graph, Run& run, double floor = 0, const NarrowPlan& narrow = {})
      : beliefs_(graph) {
    std::vector<Route> routes = routes_of<S>(graph);
    if constexpr (std::same_as<S, MinSum>) add_pair_kernels(routes, narrow, run);
    if constexpr (std::same_as<S, SumProduct>) add_distance_kernel(routes, run);
    add_patch_kernels(routes, narrow, run);
    add_general_kernel(routes, floor, run);
    beliefs_.reset_to_unaries();
  }

  [[nodiscard]] const GeneralKernel<S, T>& general() const {
    return static_cast<const GeneralKernel<S, T>&>(*stages_.back().kernel);
  }
  [[nodiscard]] Beliefs<T>& beliefs() { return beliefs_; }
  [[nodiscard]] const Beliefs<T>& beliefs() const { return beliefs_; }
  [[nodiscard]] bool fresh() const { return sweeps_ == 0; }
  [[nodiscard]] bool has_patches() const { return has_patches_; }

  /// Adds up the beliefs afresh, from the unaries as they are now.
  void refresh_beliefs() {
    beliefs_.reset_to_unaries();
    for (std::size_t s = 0; s < stages_.size() && sweeps_ > 0; ++s) stages_[s].kernel->add_messages(beliefs_);
  }

  /// Updates every message once, unless the run expires first. Returns the largest change of a message.
  double sweep(double damping, Run& run, double heat = 0) {
    if (std::ssize(workers_) < run.threads().count) renew_scratch(workers_, run.threads().count);
    for (Worker& worker : workers_) {
      worker.sweep.beliefs = &beliefs_;
      worker.sweep.damping = static_cast<T>(damping);
      worker.sweep.heat = static_cast<T>(heat);
      worker.sweep.backward = sweeps_ % 2 == 1;
      worker.change = 0;
    }
    ++sweeps_;
    for (const Stage& stage : stages_) {
      for (const std::vector<Chunk>& phase : stage.phases) {
        parallel_for(phase.size(), run.threads(), [&](std::size_t c, int thread) {
          Worker& worker = workers_[thread];
          if (run.poll(thread)) worker.change = std::max(worker.change, stage.kernel->update(phase[c], worker.sweep));
        });
        if (run.expired()) return infinity;
      }
    }
    T change = 0;
    for (const Worker& worker : workers_) change = std::max(change, worker.change);
    return change;
  }

  /// A `CostShortcut` for some labels.
  [[nodiscard]] bool costs(const Batch<T>& batch, std::size_t first, const Labels& labels,
                           std::span<double> costs) const {
    return std::any_of(stages_.begin(), stages_.end(),
                       [&](const Stage& stage) { return stage.kernel->costs(batch, first, labels.data(), costs); });
  }

  /// Visits each factor whose weight is not 0, in no fixed order; without `patches`, not those of the patch kernels.
  void visit_messages(const MessageVisitor<T>& visit, bool patches = true) const {
    for (const Stage& stage : stages_) {
      if (patches || !stage.patches) stage.kernel->visit_messages(visit);
    }
  }

  /// The sum of `BpKernel::bethe_energy`. The factors of the kernels that have none are visited instead.
  [[nodiscard]] double bethe_energy(double* totals, Run& run, const MessageVisitor<T>& visit) const {
    double energy = 0;
    for (const Stage& stage : stages_) {
      const std::optional<double> own = stage.kernel->bethe_energy(beliefs_, totals, run);
      if (!own) stage.kernel->visit_messages(visit);
      energy += own.value_or(0);
    }
    return energy;
  }

 private:
  struct Stage {
    std::unique_ptr<BpKernel<T>> kernel;
    Phases phases;
    bool patches;
  };

  struct alignas(cache_line) Worker {
    Sweep<T> sweep = {};
    T change = 0;
  };

  [[gnu::cold]] void add_kernel(std::unique_ptr<BpKernel<T>> kernel, bool patches, Run& run) {
    Phases phases = kernel->plan(beliefs_.graph().variable_count());
    run.tick(1e4 * static_cast<double>(phases[0].size() - 1));
    stages_.push_back({std::move(kernel), std::move(phases), patches});
    has_patches_ = has_patches_ || patches;
  }

  [[gnu::cold]] void add_pair_kernels(std::span<const Route> routes, const NarrowPlan& narrow, Run& run) {
    const FactorGraph<T>& graph = beliefs_.graph();
    for (const std::size_t b : batches_on(routes, Route::binary_stencil)) {
      const auto make = [&](auto bytes) {
        return BpKernels<bytes(), T>::binary_stencil(graph.batch(b), narrow.takes(b));
      };
      add_kernel(with_kernels(make), false, run);
    }
    const std::vector<std::size_t> pairs = batches_on(routes, Route::pairs);
    add_kernel(with_kernels([&](auto bytes) { return BpKernels<bytes(), T>::pairs(graph, pairs, run); }), false, run);
  }

  [[gnu::cold]] void add_distance_kernel(std::span<const Route> routes, Run& run) {
    const std::vector<std::size_t> batches = batches_on(routes, Route::distance_sums);
    if (batches.empty()) return;
    const auto make = [&](auto bytes) { return BpKernels<bytes(), T>::distance_sums(beliefs_.graph(), batches, run); };
    add_kernel(with_kernels(make), false, run);
  }

  /// What the patch kernels leave is rerouted.
  [[gnu::cold]] void add_patch_kernels(std::span<Route> routes, const NarrowPlan& narrow, Run& run) {
    const FactorGraph<T>& graph = beliefs_.graph();
    const NarrowPlan::Patches* next = narrow.patches.data();
    double unforeseen = 0;
    for (const std::vector<std::size_t>& group : patch_groups(graph, routes)) {
      const auto functions = narrow.takes(group[0]) ? std::nullopt : group_functions<S>(graph, group);
      if (!functions && !narrow.takes(group[0])) {
        for (const std::size_t b : group) routes[b] = Route::general;
        unforeseen += rerouting_bytes<S>(graph, group);
        continue;
      }
      std::vector<Batch<T>> batches;
      batches.reserve(group.size());
      for (const std::size_t b : group) batches.push_back(graph.batch(b));
      const auto make = [&](auto bytes) {
        using Kernels = BpKernels<bytes(), T>;
        if constexpr (std::same_as<S, SumProduct>) {
          return Kernels::mixture(*functions, std::move(batches), beliefs_.binary());
        } else {
          if (functions) return Kernels::envelope(*functions, std::move(batches), beliefs_.binary());
          const auto& [rounded, window] = *next++;
          return Kernels::narrow_envelope(rounded, window ? &*window : nullptr, std::move(batches), beliefs_.binary());
        }
      };
      add_kernel(with_kernels(make), true, run);
    }
    if (unforeseen > 0) run.require_memory(unforeseen, "bp");
  }

  [[gnu::cold]] void add_general_kernel(std::span<const Route> routes, double floor, Run& run) {
    const FactorGraph<T>& graph = beliefs_.graph();
    std::size_t factors = 0;
    std::size_t uses = 0;
    std::size_t entries = 0;
    for (std::size_t b = 0; b < routes.size(); ++b) {
      if (routes[b] != Route::general) continue;
      const Batch<T> batch = graph.batch(b);
      factors += batch.size;
      uses += batch.size * batch.potential.arity();
      entries += scope_labels(graph, batch);
    }
    auto general = std::make_unique<GeneralKernel<S, T>>(graph, floor);
    if (beliefs_.binary()) general->prepare_values(run);
    general->reserve(factors, uses, beliefs_.binary() ? uses : entries);
    std::vector<Variable> scope;
    for (std::size_t b = 0; b < routes.size(); ++b) {
      const Batch<T> batch = graph.batch(b);
      for (std::size_t k = 0; k < batch.size && routes[b] == Route::general; ++k) {
        if (batch.weight(k) > 0) run.tick(general->add(batch.factor(k, scope), beliefs_));
      }
    }
    add_kernel(std::move(general), false, run);
  }

  Beliefs<T> beliefs_;
  std::vector<Stage> stages_;
  std::vector<Worker> workers_;
  std::size_t sweeps_ = 0;
  bool has_patches_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
