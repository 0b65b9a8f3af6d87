// Low-rank elimination: from a graph to an estimator, and from its estimate back.
#pragma once

#include "quadrille/elimination/detail/low_rank/estimator.hpp"
#include "quadrille/elimination/detail/table_solver.hpp"
#include "quadrille/elimination/exact.hpp"
#include "quadrille/elimination/low_rank.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Makes `estimate` that of `result`.
inline void take_estimate(trains::Estimate estimate, Partition& result) {
  result.status = estimate.settled() ? Status::approximate : Status::unreliable;
  result.log_z = estimate.log_z;
  result.indicative_error = estimate.error;
  result.discarded_weight = estimate.discarded;
  result.marginals = std::move(estimate.marginals);
}

/// An order whose messages, as tables, are no larger than one matrix of the rank.
QUADRILLE_ON_DEMAND
std::optional<EliminationOrder> order_within_rank(const Structure& structure, const OrderOptions& options, double rank,
                                                  Run& run) {
  const double hopeless = rank * rank * std::accumulate(structure.labels.begin(), structure.labels.end(), 1.0);
  std::optional<EliminationOrder> order =
      find_order(structure, options, run, {.effort = std::min(hopeless, OrderBudget().effort), .hopeless = hopeless});
  const auto fits = [&](int /*variable*/, const std::vector<int>& separator) {
    return entries_over(structure.labels, separator) <= rank * rank;
  };
  if (order && !visit_buckets(structure, order->variables, &run, fits)) order.reset();
  return order;
}

/// A train's entries have either sign, so their sums may cancel. Tables have no such risk, and give a proof.
QUADRILLE_ON_DEMAND
void sum_as_tables(const TableModel& model, std::vector<int> order, const LowRankOptions& options, Partition& result,
                   Run& run) {
  const double copy = charged(2 * bytes_of(model));
  run.require_memory(copy, "low-rank elimination, for a copy of the tables,");
  const Run::Reservation held(run, copy);
  const ExactOptions exact{.marginals = options.marginals,
                           .simplify = false,
                           .order = {.variables = std::move(order)},
                           .memory_limit = options.memory_limit,
                           .max_operations = infinity};
  Partition sum = run_exact_partition(graph_of(model, &run), exact, run);
  if (!is_proved(sum)) return;
  set_exact(result, sum.log_z);
  result.indicative_error = result.discarded_weight = 0;
  result.marginals = std::move(sum.marginals);
}

/// Throws `Stopped` if the run ends before the first sweep.
QUADRILLE_ON_DEMAND
void sum_in_low_rank(const Simplification<>& simplified, const LowRankOptions& options, Partition& result, Run& run) {
  if (simplified.infeasible()) return set_exact(result, -infinity);
  const TableModel& model = simplified.model();
  const Structure structure = structure_of(model, &run);
  const OrderOptions wanted = restricted_to(options.order, simplified.survivors());
  if (std::optional<EliminationOrder> narrow = order_within_rank(structure, wanted, options.rank, run)) {
    return sum_as_tables(model, std::move(narrow->variables), options, result, run);
  }
  std::vector<int> order = wanted.variables;
  if (order.empty() && wanted.heuristic != OrderHeuristic::automatic) {
    order = trains::depth_first(structure, any_order(structure, wanted, run).variables, run);
  }
  run.require_memory(trains::Estimator<>::least_bytes(model), "low-rank elimination, for its copies of the tables,");
  trains::Estimator estimator(
      model, order, {.rank = options.rank, .marginals = options.marginals, .other_orders = order.empty()}, run);
  run.require_memory(estimator.bytes(options.rank),
                     text("low-rank elimination with rank ", options.rank, " at width ", estimator.width()));
  trains::Estimate estimate = std::move(estimator).run();
  result.iterations = estimate.sweeps;
  result.stop = estimate.stop;
  take_estimate(std::move(estimate), result);
}

template <Cost T>
Partition run_low_rank(const FactorGraph<T>& graph, const LowRankOptions& options, Run& run) {
  require(options.rank >= 1, "rank must be at least 1, not ", options.rank);
  check_order_options(options.order, graph.variable_count());
  const Query query = options.marginals ? Query::marginals : Query::sum;
  const auto solve = [&](const Simplification<>& simplified, Partition& result) {
    sum_in_low_rank(simplified, options, result, run);
    report_marginals(simplified, query, graph.variable_count(), result);
  };
  return solve_on_tables<Partition>("low-rank", graph, query, options.simplify, run, solve);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
