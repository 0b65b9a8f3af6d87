// Exact elimination: from a graph to a plan, and from its answer back.
#pragma once

#include "quadrille/elimination/detail/exact_sharing.hpp"
#include "quadrille/elimination/detail/table_solver.hpp"
#include "quadrille/elimination/exact.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Plans the elimination of a simplified model, or says what it would take.
QUADRILLE_ON_DEMAND
ExactPlan plan_or_refuse(const Simplification<>& simplified, Query query, const ExactOptions& options, Run& run) {
  const Structure structure = structure_of(simplified.model(), &run);
  const Team& team = team_of(run);
  const EliminationOrder order = common_order(structure, restricted_to(options.order, simplified.survivors()), run);
  const double model_bytes = bytes_of(simplified.model());
  const double least_left = -team.largest(-run.memory_left());
  const double overhead = exact_overhead(model_bytes, query, options.conditioning || !team.alone());
  const double bytes = least_left - overhead;
  const double most_operations = options.max_operations * team.size();
  ExactPlan plan;
  if (order.operations <= most_operations) {
    plan = plan_exact(structure, order, query, bytes, options.conditioning ? most_operations : 0, &run);
    SliceSharing<>(plan, structure, query, bytes, run).share(model_bytes, team.size());
    if (plan.bytes <= bytes && plan.operations <= options.max_operations) return plan;
    plan = plan_exact(structure, order, query, bytes, 0, &run);
  } else {
    plan.bytes = bytes_for_sum(structure, order, run);
  }
  const double held = options.memory_limit < infinity ? options.memory_limit - least_left : 0;
  fail<LimitExceeded>("exact elimination at width ", order.width, " needs ", gibibytes(held + overhead + plan.bytes),
                      " and ", order.operations, " operations, but the budget is ", gibibytes(options.memory_limit),
                      " and ", options.max_operations, " operations");
}

/// Calls `report(simplified, answer, result)` with the exact answer to a query.
template <class Result, Cost T, class Reporter>
Result eliminate_exactly(const FactorGraph<T>& graph, Query query, const ExactOptions& options, Run& run,
                         const Reporter& report) {
  check_order_options(options.order, graph.variable_count());
  require(options.max_operations > 0, "max_operations must be above 0, not ", options.max_operations);
  const auto solve = [&](Simplification<>& simplified, Result& result) {
    const Team& team = team_of(run);
    const std::vector<int> labels = simplified.model().labels;
    team.require_same({1.0 * graph.total_labels(), 1.0 * graph.factor_count(), bytes_of(simplified.model()),
                       simplified.infeasible() ? 1.0 : 0.0},
                      "graphs");
    team.require_same({static_cast<double>(query), options.conditioning ? 1.0 : 0.0, options.max_operations},
                      "options");
    if (simplified.infeasible()) return report(simplified, ExactAnswer(), result);
    const ExactPlan plan = plan_or_refuse(simplified, query, options, run);
    ExactAnswer own = solve_exact(simplified.take_model(), plan, query, run);
    report(simplified, answer_of_all(team, std::move(own), labels, query), result);
  };
  return solve_on_tables<Result>("exact", graph, query, options.simplify, run, solve);
}

template <Cost T>
Partition run_exact_partition(const FactorGraph<T>& graph, const ExactOptions& options, Run& run) {
  const Query query = options.marginals ? Query::marginals : Query::sum;
  const auto report = [&](const Simplification<>& simplified, ExactAnswer answer, Partition& result) {
    set_exact(result, -answer.cost);
    result.marginals = std::move(answer.marginals);
    report_marginals(simplified, query, graph.variable_count(), result);
  };
  return eliminate_exactly<Partition>(graph, query, options, run, report);
}

template <Cost T>
Solution run_exact_minimum(const FactorGraph<T>& graph, const ExactOptions& options, Run& run) {
  const auto report = [&](const Simplification<>& simplified, const ExactAnswer& answer, Solution& result) {
    report_minimum(graph, simplified, answer.cost, true, answer.labels, result);
  };
  return eliminate_exactly<Solution>(graph, Query::minimum, options, run, report);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
