// Fourier elimination: from a graph to an estimator, and from its estimate back.
#pragma once

#include "quadrille/elimination/detail/fourier/estimator.hpp"
#include "quadrille/elimination/detail/mini_bucket_impl.hpp"
#include "quadrille/elimination/fourier.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Sets the upper bound of `bounds` on the way. Throws `Stopped` if the run ends before the first pass.
QUADRILLE_ON_DEMAND
spectral::Estimate estimate_or_refuse(const Simplification<>& simplified, const FourierOptions& options,
                                      Partition& bounds, Run& run) {
  if (simplified.infeasible()) return {.exact = true};
  const TableModel& model = simplified.model();
  const auto terms = static_cast<std::size_t>(std::min(options.max_terms, limits::terms));
  // The search for an order may take a fraction of the time of one pass.
  const double effort =
      std::min(OrderBudget().effort, 4 * static_cast<double>(std::max<std::size_t>(terms, 16384)) * model.size());
  const OrderOptions order = restricted_to(options.order, simplified.survivors());
  const std::vector<int> variables = any_order(structure_of(model, &run), order, run, effort).variables;
  spectral::Estimator estimator(
      model, variables,
      {.max_terms = terms,
       .keep = options.keep,
       .basis = options.basis,
       .marginals = options.marginals,
       .other_orders = order.heuristic == OrderHeuristic::automatic && order.variables.empty(),
       .seed = options.seed},
      run);
  run.require_memory(estimator.bytes(static_cast<double>(terms)),
                     text("Fourier elimination with ", options.max_terms, " terms at width ", estimator.width()));
  // Small weighted mini-buckets cost next to nothing, and expose an estimate that has run away.
  Partition relaxed;
  if (estimator.truncates()) {
    const TableModel ordered = renumbered(copy_of(model, run), variables, &run);
    const double few = std::min(256.0, static_cast<double>(terms));
    if (const MiniBucketCost cost(ordered, few, &run);
        cost.bytes(false) + charged(bytes_of(ordered)) <= run.memory_left()) {
      tighten_upper_bound(ordered, few, cost.operations(), Relaxation::weighted_sum, relaxed, run);
    }
  }
  bounds.log_z_upper = relaxed.log_z_upper;
  if (relaxed.status == Status::infeasible) return {.exact = true};
  return std::move(estimator).run(relaxed.log_z_upper);
}

/// Makes `estimate` that of `result`, whose bounds it keeps.
inline void take_estimate(spectral::Estimate estimate, Partition& result) {
  result.status = estimate.settled() ? Status::approximate : Status::unreliable;
  result.log_z = estimate.log_z;
  result.log_z_lower = std::min(std::max(result.log_z_lower, estimate.lower), result.log_z_upper);
  result.indicative_error = estimate.exact ? 0 : estimate.error + 2 * estimate.unseen;
  result.discarded_weight = estimate.discarded;
  result.marginals = std::move(estimate.marginals);
  if (estimate.exact) set_exact(result, estimate.log_z);
  if (estimate.exact && !estimate.whole_marginals) result.status = Status::approximate;
}

template <Cost T>
Partition run_fourier(const FactorGraph<T>& graph, const FourierOptions& options, Run& run) {
  check_terms(options.max_terms);
  check_order_options(options.order, graph.variable_count());
  const Query query = options.marginals ? Query::marginals : Query::sum;
  const auto solve = [&](const Simplification<>& simplified, Partition& result) {
    spectral::Estimate estimate = estimate_or_refuse(simplified, options, result, run);
    result.iterations = estimate.passes;
    result.stop = estimate.stop;
    take_estimate(std::move(estimate), result);
    report_marginals(simplified, query, graph.variable_count(), result);
  };
  return solve_on_tables<Partition>("fourier", graph, query, options.simplify, run, solve);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
