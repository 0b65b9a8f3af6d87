// Bounds from elimination with messages of a limited size.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "quadrille/elimination/dense/mini_bucket_pass.hpp"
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

struct MiniBucketAnswer {
  double bound = infinity;  ///< From below, on the least energy or on -ln Z.
  bool exact = true;
  std::vector<int> labels;  ///< Under `Relaxation::minimum` with a finite bound.
};

/// Throws `Stopped` when the run ends.
inline MiniBucketAnswer bound_by_mini_buckets(const Simplification& simplified, Relaxation relaxation,
                                              const MiniBucketOptions& options, Run& run) {
  if (simplified.infeasible()) return {};
  const auto terms = static_cast<double>(options.max_terms);
  const EliminationOrder order =
      any_order(structure_of(simplified.model()), restricted_to(options.order, simplified.survivors()), run,
                std::min(OrderBudget().effort, 8 * terms * simplified.model().size()));
  const TableModel model = renumbered(simplified.model(), order.variables);
  const MiniBucketCost cost(model, terms);
  const bool decoding = relaxation == Relaxation::minimum;
  require<LimitExceeded>(cost.bytes(decoding) <= options.memory_limit, "mini-buckets of ", options.max_terms,
                         " terms at width ", order.width, " need ", gibibytes(cost.bytes(decoding)),
                         ", but the memory budget is ", gibibytes(options.memory_limit));
  Pacer pacer(run, "minibucket", cost.operations() * (relaxation == Relaxation::plain_sum ? 1 : 2));
  const MiniBucketPass pass(model, terms, relaxation, pacer);
  MiniBucketAnswer answer{pass.bound(), pass.exact(), {}};
  if (decoding && pass.bound() < infinity)
    answer.labels = simplified.labels(by_variable(pass.greedy_labels(), order.variables));
  return answer;
}

/// The upper bound, which also stands as the estimate.
inline Partition partition_by_mini_buckets(const Simplification& simplified, Relaxation relaxation,
                                           const MiniBucketOptions& options, Run& run) {
  Partition result;
  result.methods = {relaxation == Relaxation::plain_sum ? "minibucket" : "wmb"};
  try {
    const MiniBucketAnswer answer = bound_by_mini_buckets(simplified, relaxation, options, run);
    result.status = Status::approximate;
    result.log_z = result.log_z_upper = -answer.bound;
    if (answer.exact || answer.bound == infinity) set_exact(result, -answer.bound);
  } catch (const Stopped&) {
    result.status = Status::unreliable;
  }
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
  const auto& model = detail::as_factor_graph(graph);
  detail::check(options, model.variable_count());
  const detail::Simplification simplified(detail::tabulate(model, Query::sum, options.memory_limit), Query::sum,
                                          options.simplify);
  Partition result = detail::partition_by_mini_buckets(simplified, detail::Relaxation::plain_sum, options, run);
  run.finish(result);
  return result;
}

/// A lower bound on the least energy by mini-buckets with matched min-marginals, and the labelling that their messages
/// suggest. It is `unreliable` if that labelling is forbidden. The cost and the errors are those of `mini_bucket`.
template <Graph G>
[[nodiscard]] Solution mini_bucket_minimum(const G& graph, const MiniBucketOptions& options = {}) {
  detail::Run run(options);
  const auto& model = detail::as_factor_graph(graph);
  detail::check(options, model.variable_count());
  const detail::Simplification simplified(detail::tabulate(model, Query::minimum, options.memory_limit), Query::minimum,
                                          options.simplify);
  Solution result;
  result.methods = {"minibucket"};
  try {
    const auto answer = detail::bound_by_mini_buckets(simplified, detail::Relaxation::minimum, options, run);
    if (answer.bound < infinity) {
      result.labels = detail::first_labels(answer.labels, model.variable_count());
      result.energy = model.energy(result.labels);
    }
    result.lower_bound = answer.exact ? result.energy : answer.bound;
    detail::judge(result);
  } catch (const detail::Stopped&) {
    result.status = Status::unreliable;
  }
  run.finish(result);
  return result;
}

}  // namespace quadrille
