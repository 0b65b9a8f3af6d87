// The plan of `log_partition` and `marginals`.
#pragma once

#include <memory>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/solve/detail/component_sum.hpp"
#include "quadrille/solve/sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Multiplies a component's answer into that of the whole model.
QUADRILLE_ON_DEMAND
void multiply_in(Partition& total, Partition part, std::span<const int> variables) {
  for (const std::string& method : part.methods) note_method(total, method);
  total.iterations += part.iterations;
  if (part.stop != Stop::converged) total.stop = part.stop;
  if (total.status == Status::infeasible || part.status == Status::infeasible) return set_exact(total, -infinity);
  if (total.status != Status::unreliable && part.status != Status::exact) total.status = part.status;
  total.log_z += part.log_z;
  total.log_z_lower += part.log_z_lower;
  total.log_z_upper += part.log_z_upper;
  if (part.status != Status::exact) {
    total.indicative_error = total.indicative_error.value_or(0) + part.indicative_error.value_or(infinity);
    if (part.discarded_weight) total.discarded_weight = total.discarded_weight.value_or(0) + *part.discarded_weight;
  }
  for (std::size_t k = 0; k < part.marginals.size(); ++k) total.marginals[variables[k]] = std::move(part.marginals[k]);
}

/// Every component gets a first answer, smallest first; then those that are still open share the time that is left.
QUADRILLE_ON_DEMAND
Partition sum_components(const TableModel& model, Query query, SumBudget budget, Run& run) {
  std::vector<Component> components = split_components(model);
  sort_by(components, [](const Component& component) { return component.variables.size(); });
  const auto seconds_left = [&] { return std::min(run.seconds_left(), std::max(3600 - run.seconds(), 60.0)); };

  Partition total;
  set_exact(total, -model.constant);
  total.marginals.resize(query == Query::marginals ? model.size() : 0);
  std::vector<std::pair<std::unique_ptr<ComponentSum<>>, const Component*>> open;
  std::size_t begun = 0;
  try {
    for (; begun < components.size() && total.status != Status::infeasible; ++begun) {
      const Component& component = components[begun];
      open.emplace_back(std::make_unique<ComponentSum<>>(component.model, query, budget, run), &component);
      open.back().first->begin(seconds_left());
      if (!open.back().first->proved()) continue;
      multiply_in(total, std::move(*open.back().first).result(), component.variables);
      open.pop_back();
    }
    for (std::size_t k = 0; k < open.size() && total.status != Status::infeasible; ++k) {
      open[k].first->finish(seconds_left() / static_cast<double>(open.size() - k));
    }
  } catch (const Stopped&) {
    if (begun + 1 < components.size()) multiply_in(total, Partition(), {});
  }
  for (auto& [sum, component] : open) multiply_in(total, std::move(*sum).result(), component->variables);
  return total;
}

/// The tables are held simplified, split, renumbered and dense, beside the way back, the order and the plan. Throws
/// `LimitExceeded` if a factor is too wide to be summed.
template <Cost T>
double bytes_before_messages(const FactorGraph<T>& graph, Query query) {
  return 5 * tabulated_bytes(graph, query) + 500 * static_cast<double>(graph.variable_count() + graph.factor_count());
}

/// Whether sum-product BP takes every factor as it is, within `bytes`.
template <Cost T>
bool suits_bp(const FactorGraph<T>& graph, double bytes) {
  double numbers = static_cast<double>(graph.unaries().size());
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (!batch.switched_off() && !batch.potential.has_sum_messages()) return false;
    numbers += static_cast<double>(batch.size * check_shape(batch.potential.shape()));
  }
  return 3 * numbers * sizeof(double) <= bytes;
}

template <Cost T>
Partition sum_by_bp(const FactorGraph<T>& graph, Query query, Run& run) {
  Partition result = run_sum_product(graph, {.tolerance = 1e-4, .marginals = query == Query::marginals}, run);
  if (result.status == Status::approximate && result.stop != Stop::converged) {
    result.status = Status::unreliable;
    result.marginals.clear();
  }
  return result;
}

template <Cost T>
Partition solve_sum(const FactorGraph<T>& graph, Query query, const SumOptions& options, Run& run) {
  require(options.max_terms >= 1, "max_terms must be at least 1, not ", options.max_terms);
  double copies = 0;
  try {
    copies = bytes_before_messages(graph, query);
    require<LimitExceeded>(copies <= options.memory_limit, "a memory budget of ", gibibytes(options.memory_limit),
                           " is too small for any answer: ", gibibytes(1.01 * copies), " would do");
  } catch (const LimitExceeded&) {
    if (!suits_bp(graph, options.memory_limit)) throw;
    return sum_by_bp(graph, query, run);
  }
  // Where only preparing the tables would use up much of the time, BP answers sooner.
  constexpr double bytes_per_second = 5e8;
  if (copies / bytes_per_second > std::max(0.1, run.seconds_left() / 2) && suits_bp(graph, options.memory_limit)) {
    return sum_by_bp(graph, query, run);
  }

  return solve_on_tables<Partition>("", graph, query, true, run, [&](const auto& simplified, Partition& result) {
    const Run::Reservation held(run, copies);
    const SumBudget budget{options.memory_limit - copies, std::min(options.max_terms, limits::terms), options.seed};
    result = sum_components(simplified.model(), query, budget, run);
    if (result.methods.empty() && is_proved(result)) result.methods = {"exact"};
    if (result.indicative_error == infinity) result.indicative_error.reset();
    report_marginals(simplified, query, graph.variable_count(), result);
  });
}

template <Cost T>
Partition run_log_partition(const FactorGraph<T>& graph, const SumOptions& options, Run& run) {
  return solve_sum(graph, Query::sum, options, run);
}

template <Cost T>
Partition run_marginals(const FactorGraph<T>& graph, const SumOptions& options, Run& run) {
  return solve_sum(graph, Query::marginals, options, run);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
