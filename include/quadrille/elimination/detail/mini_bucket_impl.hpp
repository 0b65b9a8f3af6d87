// Bounds by mini-buckets: from a graph to a pass, and from its bound back.
#pragma once

#include "quadrille/elimination/detail/dense/mini_bucket_pass.hpp"
#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/elimination/detail/table_solver.hpp"
#include "quadrille/elimination/mini_bucket.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Simplifies and orders a graph, and calls `bound(simplified, model, order, operations, result)` with the model in the
/// numbering of that order. Throws `LimitExceeded` if the messages would not fit.
template <class Result, Cost T, class Bound>
Result solve_by_mini_buckets(const char* method, const FactorGraph<T>& graph, const MiniBucketOptions& options,
                             Run& run, const Bound& bound) {
  check_terms(options.max_terms);
  check_order_options(options.order, graph.variable_count());
  constexpr Query query = std::same_as<Result, Solution> ? Query::minimum : Query::sum;
  const auto terms = static_cast<double>(options.max_terms);
  const auto solve = [&](Simplification<>& simplified, Result& result) {
    const EliminationOrder order =
        any_order(structure_of(simplified.model(), &run), restricted_to(options.order, simplified.survivors()), run,
                  std::min(OrderBudget().effort, 8 * terms * simplified.model().size()));
    const TableModel model = renumbered(simplified.take_model(), order.variables, &run);
    const MiniBucketCost cost(model, terms, &run);
    run.require_memory(cost.bytes(query == Query::minimum),
                       text("a pass with mini-buckets of ", options.max_terms, " terms at width ", order.width));
    bound(simplified, model, order.variables, cost.operations(), result);
  };
  return solve_on_tables<Result>(method, graph, query, options.simplify, run, solve);
}

/// Lowers the upper bound of `result` by one pass over a model that is numbered in the order of elimination, and makes
/// `result` exact if the pass was. `operations` are those of its `MiniBucketCost`. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
void tighten_upper_bound(const TableModel& model, double terms, double operations, Relaxation relaxation,
                         Partition& result, Run& run) {
  const bool weighted = relaxation == Relaxation::weighted_sum;
  WorkMeter meter(run, weighted ? "wmb" : "minibucket", operations * (weighted ? 2 : 1));
  const MiniBucketPass pass(model, terms, relaxation, meter);
  result.log_z_upper = std::min(result.log_z_upper, -pass.bound());
  if (pass.exact() || pass.bound() == infinity) set_exact(result, -pass.bound());
}

/// Lets the upper bound stand as the estimate, where there is no proof.
inline Partition estimate_by_upper_bound(Partition result) {
  if (is_proved(result) || result.log_z_upper == infinity) return result;
  result.status = Status::approximate;
  result.log_z = result.log_z_upper;
  result.log_z_lower = std::min(result.log_z_lower, result.log_z_upper);
  return result;
}

template <Cost T>
Partition run_mini_bucket(const FactorGraph<T>& graph, const MiniBucketOptions& options, Run& run) {
  const auto bound = [&](const Simplification<>&, const TableModel& model, const auto&, double operations,
                         Partition& result) {
    tighten_upper_bound(model, static_cast<double>(options.max_terms), operations, Relaxation::plain_sum, result, run);
  };
  return estimate_by_upper_bound(solve_by_mini_buckets<Partition>("minibucket", graph, options, run, bound));
}

template <Cost T>
Solution run_mini_bucket_minimum(const FactorGraph<T>& graph, const MiniBucketOptions& options, Run& run) {
  const auto terms = static_cast<double>(options.max_terms);
  const auto bound = [&](const Simplification<>& simplified, const TableModel& model, const auto& order,
                         double operations, Solution& result) {
    WorkMeter meter(run, "minibucket", 2 * operations);
    const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
    std::vector<int> labels;
    if (pass.bound() < infinity) labels = by_variable(pass.greedy_labels(), order);
    report_minimum(graph, simplified, pass.bound(), pass.exact(), labels, result);
  };
  return solve_by_mini_buckets<Solution>("minibucket", graph, options, run, bound);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
