// The loop that min-sum and sum-product belief propagation share, and the choice of a kernel for each factor.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/passing/detail/bp_envelope.hpp"
#include "quadrille/passing/detail/bp_general.hpp"
#include "quadrille/passing/detail/bp_mixture.hpp"
#include "quadrille/passing/detail/bp_pairs.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

inline void check_bp_options(int max_iterations, double damping, double tolerance) {
  require(max_iterations >= 0, "max_iterations must be at least 0, not ", max_iterations);
  require(damping >= 0 && damping < 1, "damping must be at least 0 and below 1, not ", damping);
  require(tolerance >= 0, "tolerance must be at least 0, not ", tolerance);
}

template <Semiring S, Cost T>
class BpEngine {
 public:
  explicit BpEngine(const FactorGraph<T>& graph) : beliefs_(graph) {
    check_memory();
    auto general = std::make_unique<GeneralKernel<S, T>>();
    const std::vector<bool> taken = add_tuned_kernels();
    std::vector<Variable> scope;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      for (std::size_t k = 0; k < batch.size && !taken[b]; ++k) {
        if (batch.weight(k) > 0) general->add(batch.factor(k, scope), beliefs_);
      }
    }
    add_kernel(std::move(general), false);
    beliefs_.reset_to_unaries();
  }

  [[nodiscard]] Beliefs<T>& beliefs() { return beliefs_; }
  [[nodiscard]] const Beliefs<T>& beliefs() const { return beliefs_; }
  [[nodiscard]] bool fresh() const { return sweeps_ == 0; }
  [[nodiscard]] bool has_patches() const { return std::ranges::any_of(stages_, &Stage::patches); }

  /// Adds up the beliefs afresh, from the unaries as they are now.
  void refresh_beliefs() {
    beliefs_.reset_to_unaries();
    for (std::size_t s = 0; s < stages_.size() && sweeps_ > 0; ++s) stages_[s].kernel->add_messages(beliefs_);
  }

  /// Updates every message once, unless the run expires first. Returns the largest change of a message.
  double sweep(double damping, Run& run, double heat = 0) {
    workers_.resize(run.threads());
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
        if (run.expired()) return infinity;
        parallel_for(phase.size(), run.threads(), [&](std::size_t c, int thread) {
          Worker& worker = workers_[thread];
          worker.change = std::max(worker.change, stage.kernel->update(phase[c], worker.sweep));
        });
      }
    }
    return std::ranges::max_element(workers_, {}, &Worker::change)->change;
  }

  /// Visits each factor whose weight is not 0, in no fixed order; without `patches`, not those of the patch kernels.
  void visit_messages(const MessageVisitor<T>& visit, bool patches = true) const {
    for (const Stage& stage : stages_) {
      if (patches || !stage.patches) stage.kernel->visit_messages(visit);
    }
  }

  void add_kernel(std::unique_ptr<BpKernel<T>> kernel, bool patches) {
    Phases phases = kernel->plan(beliefs_.graph().variable_count());
    stages_.push_back({std::move(kernel), std::move(phases), patches});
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

  void check_memory() const {
    const FactorGraph<T>& graph = beliefs_.graph();
    double bytes = 0;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      const std::size_t width =
          beliefs_.binary() ? batch.potential.shape().size() : check_shape(batch.potential.shape());
      bytes += static_cast<double>(batch.size) * static_cast<double>(width * sizeof(T));
    }
    require_within(bytes, limits::working_bytes, "bytes of messages for belief propagation");
  }

  /// Returns which batches found a kernel.
  std::vector<bool> add_tuned_kernels() {
    const FactorGraph<T>& graph = beliefs_.graph();
    std::vector<bool> taken(graph.batch_count(), false);
    // Explicit batches of one potential share a kernel. Each stencil has its own.
    std::map<std::pair<PotentialId, std::size_t>, std::vector<std::size_t>> groups;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.potential.arity() > 2 && !batch.potential.is_table()) {
        groups[{batch.potential_id, batch.stencil != nullptr ? b + 1 : 0}].push_back(b);
      }
    }
    if constexpr (std::same_as<S, MinSum>) add_pair_kernels(taken);
    for (const auto& [key, members] : groups) {
      std::vector<Batch<T>> batches;
      for (const std::size_t b : members) batches.push_back(graph.batch(b));
      // Laying a potential out for vectors costs about as much as a few plain updates.
      if (batches.size() + batches[0].size <= 4) continue;
      if (std::unique_ptr<BpKernel<T>> kernel = patch_kernel(std::move(batches))) {
        add_kernel(std::move(kernel), true);
        for (const std::size_t b : members) taken[b] = true;
      }
    }
    return taken;
  }

  void add_pair_kernels(std::vector<bool>& taken) {
    const FactorGraph<T>& graph = beliefs_.graph();
    auto pairs = std::make_unique<PairKernel<T>>(graph);
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      taken[b] = PairKernel<T>::accepts(batch, beliefs_.binary());
      if (!taken[b]) continue;
      if (beliefs_.binary() && batch.stencil != nullptr) {
        add_kernel(std::make_unique<BinaryStencilKernel<T>>(batch), false);
      } else {
        pairs->add(b, batch);
      }
    }
    add_kernel(std::move(pairs), false);
  }

  [[nodiscard]] std::unique_ptr<BpKernel<T>> patch_kernel(std::vector<Batch<T>> batches) const {
    const PotentialView<T> potential = batches[0].potential;
    const auto make = [&]<class Rule>(Rule rule) -> std::unique_ptr<BpKernel<T>> {
      return std::make_unique<PatchKernel<T, Rule>>(std::move(rule), std::move(batches), beliefs_.binary());
    };
    if constexpr (std::same_as<S, MinSum>) {
      // The dense form of P^n grows with the square of the labels, and its own messages do not.
      if (potential.template as<PnPotts>() != nullptr && potential.label_count(0) > 16) return nullptr;
      const std::optional<DenseFunctions> dense = dense_functions(potential);
      const auto moderate = [](const Batch<T>& batch) {
        return std::ranges::max(batch.weights) < std::sqrt(largest_message<T>);
      };
      if (!dense || !std::ranges::all_of(batches, moderate)) return nullptr;
      return beliefs_.binary() ? make(EnvelopeRule<T, true>(*dense)) : make(EnvelopeRule<T, false>(*dense));
    } else {
      const auto* mixture = potential.template as<Mixture>();
      if (mixture == nullptr || !std::ranges::all_of(batches, has_unit_weights<T>)) return nullptr;
      const std::optional<DenseFunctions> dense = dense_components(*mixture);
      if (!dense) return nullptr;
      constexpr double negligible = 1e-18;
      return beliefs_.binary() ? make(MixtureRule<T, true>(*dense, negligible))
                               : make(MixtureRule<T, false>(*dense, negligible));
    }
  }

  Beliefs<T> beliefs_;
  std::vector<Stage> stages_;
  std::vector<Worker> workers_;
  std::size_t sweeps_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
