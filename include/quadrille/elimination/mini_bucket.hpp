// Bounds from elimination with messages of a limited size.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "quadrille/elimination/detail/dense/mini_bucket_pass.hpp"
#include "quadrille/elimination/exact.hpp"

namespace quadrille {

struct MiniBucketOptions {
  std::int64_t max_terms = 1 << 16;  ///< The most entries of a message: 2^i for an i-bound of i on binary variables.
  bool simplify = true;
  OrderOptions order = {};
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes of messages.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail {

inline void check(const MiniBucketOptions& options, Variable variables) {
  require(options.max_terms >= 1, "max_terms must be at least 1, not ", options.max_terms);
  check_order_options(options.order, variables);
  check_memory_limit(options.memory_limit);
}

/// The simplified model in the numbering of an order, which is also returned. Throws `Stopped` when the run ends, and
/// `LimitExceeded` if the messages would not fit.
inline std::pair<TableModel, std::vector<int>> order_for_mini_buckets(const Simplification& simplified, Query query,
                                                                      const MiniBucketOptions& options, Run& run) {
  const auto terms = static_cast<double>(options.max_terms);
  EliminationOrder order =
      any_order(structure_of(simplified.model()), restricted_to(options.order, simplified.survivors()), run,
                std::min(OrderBudget().effort, 8 * terms * simplified.model().size()));
  TableModel model = renumbered(simplified.model(), order.variables);
  const double bytes = MiniBucketCost(model, terms).bytes(query == Query::minimum);
  require<LimitExceeded>(bytes <= options.memory_limit, "mini-buckets of ", options.max_terms, " terms at width ",
                         order.width, " need ", gibibytes(bytes), ", but the memory budget is ",
                         gibibytes(options.memory_limit));
  return {std::move(model), std::move(order.variables)};
}

/// Throws as `order_for_mini_buckets` does.
inline Minimum bound_minimum(const Simplification& simplified, const MiniBucketOptions& options, Run& run) {
  const auto terms = static_cast<double>(options.max_terms);
  const auto [model, order] = order_for_mini_buckets(simplified, Query::minimum, options, run);
  WorkMeter meter(run, "minibucket", 2 * MiniBucketCost(model, terms).operations());
  const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
  if (pass.bound() == infinity) return {};
  return {pass.bound(), pass.exact(), by_variable(pass.greedy_labels(), order)};
}

/// Lowers the upper bound of `result` by one pass over a model that is numbered in the order of elimination, and makes
/// `result` exact if the pass was. Throws `Stopped` when the run ends.
inline void tighten_upper_bound(const TableModel& model, double terms, Relaxation relaxation, Partition& result,
                                Run& run) {
  const bool weighted = relaxation == Relaxation::weighted_sum;
  WorkMeter meter(run, weighted ? "wmb" : "minibucket", MiniBucketCost(model, terms).operations() * (weighted ? 2 : 1));
  const MiniBucketPass pass(model, terms, relaxation, meter);
  result.log_z_upper = std::min(result.log_z_upper, -pass.bound());
  if (pass.exact() || pass.bound() == infinity) set_exact(result, -pass.bound());
}

/// Simplifies and orders a graph, and calls `bound(model, result)`. The upper bound stands as the estimate.
template <Cost T, class Bound>
Partition partition_from_bounds(const FactorGraph<T>& graph, const MiniBucketOptions& options, Run& run,
                                const Bound& bound) {
  check(options, graph.variable_count());
  const Simplification simplified(tabulate(graph, Query::sum, options.memory_limit), Query::sum, options.simplify,
                                  &run);
  Partition result;
  try {
    bound(order_for_mini_buckets(simplified, Query::sum, options, run).first, result);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the bounds so far are the answer
  }
  if (result.status == Status::unreliable && result.log_z_upper < infinity) {
    result.status = Status::approximate;
    result.log_z = result.log_z_upper;
    result.log_z_lower = std::min(result.log_z_lower, result.log_z_upper);
  }
  run.finish(result);
  return result;
}

}  // namespace detail

/// An upper bound on log Z by plain mini-bucket elimination, in time about linear in `max_terms` and in the factors.
/// `log_z` is that bound. The status is `exact` if no bucket was split, and `unreliable` if it was stopped.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if they would pass
/// `memory_limit`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard]] Partition mini_bucket(const G& graph, const MiniBucketOptions& options = {}) {
  detail::Run run(options);
  const auto bound = [&](const detail::TableModel& model, Partition& result) {
    detail::tighten_upper_bound(model, static_cast<double>(options.max_terms), detail::Relaxation::plain_sum, result,
                                run);
  };
  Partition result = detail::partition_from_bounds(detail::as_factor_graph(graph), options, run, bound);
  result.methods = {"minibucket"};
  return result;
}

/// A lower bound on the least energy by mini-buckets with matched min-marginals, and the labelling that their messages
/// suggest. It is `unreliable` if that labelling is forbidden. The cost and the errors are those of `mini_bucket`.
template <Graph G>
[[nodiscard]] Solution mini_bucket_minimum(const G& graph, const MiniBucketOptions& options = {}) {
  detail::Run run(options);
  detail::check(options, static_cast<Variable>(graph.variable_count()));
  const auto solve = [&](const detail::Simplification& simplified) {
    return detail::bound_minimum(simplified, options, run);
  };
  return detail::minimum_by("minibucket", detail::as_factor_graph(graph), options, run, solve);
}

}  // namespace quadrille
