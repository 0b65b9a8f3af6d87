// Variable elimination with truncated Fourier messages (Xue, Ermon, Le Bras, Gomes and Selman, ICML 2016).
#pragma once

#include <cstdint>
#include <utility>

#include "quadrille/elimination/detail/fourier/race.hpp"
#include "quadrille/elimination/mini_bucket.hpp"

namespace quadrille {

struct FourierOptions {
  /// The most coefficients, or entries of a table, that an eliminated message keeps. The graph's factors may be larger.
  std::int64_t max_terms = 1 << 14;
  Keep keep = Keep::largest;
  Basis basis = Basis::automatic;
  bool marginals = false;
  bool simplify = true;
  OrderOptions order = {};                ///< With the automatic heuristic, several orders compete.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes of messages.
  std::uint64_t seed = 0;                 ///< For the restarts of BP.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail {

inline void check(const FourierOptions& options, Variable variables) {
  require(options.max_terms >= 1, "max_terms must be at least 1, not ", options.max_terms);
  check_order_options(options.order, variables);
  check_memory_limit(options.memory_limit);
}

/// Sets the upper bound of `bounds` on the way. Throws `Stopped` if the run ends before the race begins.
inline spectral::Estimate race_or_refuse(const Simplification& simplified, const FourierOptions& options,
                                         Partition& bounds, Run& run) {
  const TableModel& model = simplified.model();
  const auto terms = static_cast<std::size_t>(std::min(options.max_terms, limits::terms));
  // The search for an order may take a fraction of the time of one pass.
  const double effort =
      std::min(OrderBudget().effort, 4 * static_cast<double>(std::max<std::size_t>(terms, 16384)) * model.size());
  const OrderOptions order = restricted_to(options.order, simplified.survivors());
  const std::vector<int> variables = any_order(structure_of(model), order, run, effort).variables;
  spectral::Race race(model, variables,
                      {.max_terms = terms,
                       .keep = options.keep,
                       .basis = options.basis,
                       .marginals = options.marginals,
                       .other_orders = order.heuristic == OrderHeuristic::automatic && order.variables.empty(),
                       .memory_limit = options.memory_limit,
                       .seed = options.seed},
                      run);
  if (const double bytes = race.bytes(static_cast<double>(terms)); bytes > options.memory_limit) {
    fail<LimitExceeded>("Fourier elimination with ", options.max_terms, " terms at width ", race.width(), " needs ",
                        gibibytes(bytes), ", but the memory budget is ", gibibytes(options.memory_limit));
  }
  // Small weighted mini-buckets cost next to nothing, and expose an estimate that has run away.
  Partition relaxed;
  if (race.truncates()) {
    tighten_upper_bound(renumbered(model, variables), std::min(256.0, static_cast<double>(terms)),
                        Relaxation::weighted_sum, relaxed, run);
  }
  bounds.log_z_upper = relaxed.log_z_upper;
  if (relaxed.status == Status::infeasible) return {.exact = true};
  return std::move(race).run(relaxed.log_z_upper);
}

inline Partition partition_by_fourier(const Simplification& simplified, const FourierOptions& options, Run& run) {
  Partition result;
  result.methods = {"fourier"};
  spectral::Estimate estimate{.exact = simplified.infeasible()};
  try {
    if (!estimate.exact) estimate = race_or_refuse(simplified, options, result, run);
  } catch (const Stopped&) {
    return result;
  }
  result.iterations = estimate.passes;
  result.discarded_weight = estimate.discarded;
  if (estimate.exact) {
    set_exact(result, estimate.log_z);
    result.indicative_error = 0;
    if (!estimate.whole_marginals) result.status = Status::approximate;
  } else {
    result.status = estimate.settled() ? Status::approximate : Status::unreliable;
    result.log_z = estimate.log_z;
    result.log_z_lower = std::min(estimate.lower, result.log_z_upper);
    result.indicative_error = estimate.error;
    if (std::cmp_less(estimate.terms, std::min(options.max_terms, limits::terms))) result.stop = Stop::time;
  }
  if (options.marginals && (result.status == Status::exact || result.status == Status::approximate)) {
    result.marginals = simplified.marginals(std::move(estimate.marginals));
  }
  return result;
}

}  // namespace detail

/// An estimate of log Z, and of the marginals if they are asked for, at any width and for any label counts. Time and
/// memory are about linear in `max_terms`, and time in the variables too. Marginals take about four times as long, and
/// keep every message.
///
/// The budget grows by steps up to `max_terms`, and `indicative_error` comes from how the estimate moves meanwhile.
/// The status is `exact` only if nothing was dropped. It is `unreliable` if the estimate is not positive, and `log_z`
/// is then -inf, or if it may be off by a factor of ten. Under a time limit it gives the last budget that finished.
///
/// Throws `InvalidInput` for bad options. Throws `LimitExceeded`, before any message is allocated, if the work would
/// pass `memory_limit`, or a factor is too wide to be summed.
template <Graph G>
[[nodiscard]] Partition fourier_elimination(const G& graph, const FourierOptions& options = {}) {
  detail::Run run(options);
  const auto& model = detail::as_factor_graph(graph);
  detail::check(options, model.variable_count());
  const Query query = options.marginals ? Query::marginals : Query::sum;
  const detail::Simplification simplified(detail::tabulate(model, query, options.memory_limit), query, options.simplify,
                                          &run);
  Partition result = detail::partition_by_fourier(simplified, options, run);
  if (!result.marginals.empty()) result.marginals.resize(model.variable_count());
  run.finish(result);
  return result;
}

}  // namespace quadrille
