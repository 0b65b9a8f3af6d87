// What every solver does around its own work, and the small steps that they share.
#pragma once

#include <type_traits>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/graph/detail/value_tables.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The labels at all places in the scopes of a batch.
template <Cost T>
[[nodiscard]] std::size_t scope_labels(const FactorGraph<T>& graph, const Batch<T>& batch) {
  std::size_t labels = 0;
  if (!batch.compares_values()) {
    for (const Label count : batch.potential.shape()) labels += batch.size * count;
  } else if (graph.common_label_count() > 0) {
    labels = 2 * batch.size * graph.common_label_count();
  } else {
    for (std::size_t k = 0; k < batch.size; ++k)
      labels += graph.label_count(batch.variable(k, 0)) + graph.label_count(batch.variable(k, 1));
  }
  return labels;
}

/// Counts over the batches that are switched on, from which methods work out their needs.
struct GraphSize {
  template <Cost T>
  explicit GraphSize(const FactorGraph<T>& graph)
      : variables(graph.variable_count()), labels(static_cast<double>(graph.total_labels())) {
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const auto size = static_cast<double>(batch.size);
      ++batches;
      factors += size;
      uses += size * batch.potential.arity();
      entries += static_cast<double>(scope_labels(graph, batch));
    }
  }

  double variables, labels;
  double batches = 0, factors = 0;
  double uses = 0;     ///< Places in scopes.
  double entries = 0;  ///< The labels of all those places.
};

/// `graph.energy(labels)` on the threads of a run, for labels that are known to be in range. With `stoppable` it throws
/// `Stopped` when the run ends.
template <Cost T>
[[nodiscard]] double energy_of(const FactorGraph<T>& graph, const Labels& labels, Run& run, bool stoppable = false,
                               const CostShortcut<T>* shortcut = nullptr) {
  return total_energy(
      graph, labels.data(),
      [&](std::size_t pieces, FunctionRef<void(std::size_t)> sum) {
        parallel_for(pieces, run.threads(), [&](std::size_t piece, int worker) {
          if (stoppable) run.check(worker);
          sum(piece);
        });
      },
      shortcut);
}

/// Makes `labels` the answer if they are better, and returns their energy.
template <Cost T>
double offer(const FactorGraph<T>& graph, const Labels& labels, Run& run, Solution& best,
             const CostShortcut<T>* shortcut = nullptr) {
  const double energy = energy_of(graph, labels, run, false, shortcut);
  if (energy < best.energy) {
    best.energy = energy;
    best.labels = labels;
  }
  return energy;
}

/// `start` if there is one, and otherwise the cheapest label of each variable.
template <Cost T>
[[nodiscard]] Labels starting_labels(const FactorGraph<T>& graph, const Labels& start = {}) {
  if (start.size() > 0) {
    graph.check_labels(start);
    return start;
  }
  Labels labels(graph.variable_count());
  std::vector<T> buffer;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    const std::span<const T> costs = graph.unaries(v, buffer);
    labels[v] = static_cast<Label>(std::min_element(costs.begin(), costs.end()) - costs.begin());
  }
  return labels;
}

inline void check_iterations(int max_iterations) {
  require(max_iterations >= 0, "max_iterations must be at least 0, not ", max_iterations);
}

/// Returns `engine(graph, options, run)`, unless a sum of finite costs has overflowed. Huge positive costs are refused
/// only where no answer avoids them. `energies` is the range of the whole model's.
template <class G, class Options, class Engine>
[[nodiscard]] auto solve_in(Run& run, const G& graph, const Options& options, const Engine& engine,
                            CostRange energies) {
  const bool may_overflow = check_overflow(energies);
  auto result = engine(graph, options, run);
  if (may_overflow && result.stop != Stop::time && result.stop != Stop::interrupted) {
    require<LimitExceeded>(is_usable(result), overflow_refusal);
  }
  return result;
}

template <class G, class Options, class Engine>
[[nodiscard]] auto solve_in(Run& run, const G& graph, const Options& options, const Engine& engine) {
  return solve_in(run, graph, options, engine, Inside::energy_range(graph));
}

/// The body of each public solver. The budget starts before a graph is converted. The engine sees no batch that
/// compares values.
template <Graph G, class Options, class Engine>
[[nodiscard]] auto solve(const G& graph, const Options& options, const Engine& engine) {
  Run run(options);
  const PlainGraph plain(graph, run.memory_left());
  const Run::Reservation held(run, plain.bytes());
  return solve_in(run, *plain, options, engine);
}

/// The same for an engine that takes such batches.
template <Graph G, class Options, class Engine>
[[nodiscard]] auto solve_with_values(const G& graph, const Options& options, const Engine& engine) {
  Run run(options);
  return solve_in(run, as_factor_graph(graph), options, engine);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
