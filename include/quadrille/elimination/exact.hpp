// Exact variable elimination on dense tables: log Z, marginals, and the least energy with its labels.
#pragma once

#include <utility>
#include <vector>

#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/transform/simplify.hpp"

namespace quadrille {

struct ExactOptions {
  bool marginals = false;  ///< For `exact_partition`. They take three to five times as long as log Z alone.
  bool simplify = true;
  /// Where the messages do not fit the memory, solve slices of the model one after another instead of refusing.
  bool conditioning = false;
  OrderOptions order = {};
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes of messages.
  double max_operations = 0x1p38;         ///< Table entries to compute; the default takes a core a few minutes.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail {

inline void check_memory_limit(double bytes) {
  require(bytes > 0, "the memory limit must be above 0 bytes, not ", bytes);
}

/// Plans the elimination of a simplified model, or says what it would take.
inline ExactPlan plan_or_refuse(const Simplification& simplified, Query query, const ExactOptions& options, Run& run) {
  const Structure structure = structure_of(simplified.model());
  const EliminationOrder order = any_order(structure, restricted_to(options.order, simplified.survivors()), run);
  ExactPlan plan;
  if (order.operations <= options.max_operations) {
    plan = plan_exact(structure, order, query, options.memory_limit, options.conditioning ? options.max_operations : 0);
    if (plan.bytes <= options.memory_limit && plan.operations <= options.max_operations) return plan;
    plan = plan_exact(structure, order, query, options.memory_limit, 0);
  } else {
    plan.bytes = bytes_for_sum(structure, order);
  }
  fail<LimitExceeded>("exact elimination at width ", order.width, " needs ", gibibytes(plan.bytes), " and ",
                      order.operations, " operations, but the budget is ", gibibytes(options.memory_limit), " and ",
                      options.max_operations, " operations");
}

/// Throws `Stopped` when the run ends.
inline ExactAnswer eliminate_exactly(const Simplification& simplified, Query query, const ExactOptions& options,
                                     Run& run) {
  if (simplified.infeasible()) return {};
  return solve_exact(simplified.model(), plan_or_refuse(simplified, query, options, run), query, run);
}

inline void check(const ExactOptions& options, Variable variables) {
  check_order_options(options.order, variables);
  check_memory_limit(options.memory_limit);
  require(options.max_operations > 0, "max_operations must be above 0, not ", options.max_operations);
}

inline void set_exact(Partition& result, double log_z) {
  result.status = log_z == -infinity ? Status::infeasible : Status::exact;
  result.log_z = result.log_z_lower = result.log_z_upper = log_z + 0.0;  // Never -0.
}

/// What a method found out about a simplified model.
struct Minimum {
  double bound = infinity;
  bool exact = true;
  std::vector<int> labels = {};  ///< Where the bound is finite.
};

/// Simplifies a graph, has `solve(simplified)` return a `Minimum`, and reports on the graph itself.
template <Cost T, class Options, class Solve>
Solution minimum_by(const char* method, const FactorGraph<T>& graph, const Options& options, Run& run,
                    const Solve& solve) {
  const Simplification simplified(tabulate(graph, Query::minimum, options.memory_limit), Query::minimum,
                                  options.simplify, &run);
  Solution result;
  result.methods = {method};
  try {
    const Minimum found = simplified.infeasible() ? Minimum() : solve(simplified);
    if (found.bound < infinity) {
      result.labels = first_labels(simplified.labels(found.labels), graph.variable_count());
      result.energy = graph.energy(result.labels);
    }
    result.lower_bound = found.exact ? result.energy : found.bound;
    judge(result);
  } catch (const Stopped&) {
    result.status = Status::unreliable;
  }
  run.finish(result);
  return result;
}

}  // namespace detail

/// log Z, and the marginals if they are asked for, in time linear in the `operations` of the order. The status is
/// `exact` or `infeasible`, and `unreliable` if it was stopped.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if the work would
/// pass `memory_limit` or `max_operations`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard]] Partition exact_partition(const G& graph, const ExactOptions& options = {}) {
  detail::Run run(options);
  const auto& model = detail::as_factor_graph(graph);
  detail::check(options, model.variable_count());
  const Query query = options.marginals ? Query::marginals : Query::sum;
  Partition result;
  result.methods = {"exact"};
  try {
    const detail::Simplification simplified(detail::tabulate(model, query, options.memory_limit), query,
                                            options.simplify, &run);
    detail::ExactAnswer answer = detail::eliminate_exactly(simplified, query, options, run);
    detail::set_exact(result, -answer.cost);
    if (options.marginals && answer.cost < infinity) {
      result.marginals = simplified.marginals(std::move(answer.marginals));
      result.marginals.resize(model.variable_count());
    }
  } catch (const detail::Stopped&) {
    result.status = Status::unreliable;
  }
  run.finish(result);
  return result;
}

/// A labelling of least energy. The cost, the statuses and the errors are those of `exact_partition`; but a potential
/// with an envelope may have any number of variables.
template <Graph G>
[[nodiscard]] Solution exact_minimum(const G& graph, const ExactOptions& options = {}) {
  detail::Run run(options);
  detail::check(options, static_cast<Variable>(graph.variable_count()));
  const auto solve = [&](const detail::Simplification& simplified) {
    detail::ExactAnswer answer = detail::eliminate_exactly(simplified, Query::minimum, options, run);
    return detail::Minimum{answer.cost, true, std::move(answer.labels)};
  };
  return detail::minimum_by("exact", detail::as_factor_graph(graph), options, run, solve);
}

}  // namespace quadrille
