// The methods that estimate the sum over one connected, simplified model, as the front doors call them. Each notes
// itself in `result`, puts there any proof or bound that it finds, and throws `Stopped` if the run ends before it has
// an estimate.
#pragma once

#include <bit>

#include "quadrille/elimination/detail/fourier_impl.hpp"
#include "quadrille/elimination/detail/low_rank/estimator.hpp"
#include "quadrille/search/detail/count/model_count.hpp"
#include "quadrille/solve/detail/plan.hpp"
#include "quadrille/solve/detail/sum_estimates.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a method is to sum, and within what.
struct SumTask {
  const TableModel& model;
  const EliminationOrder& order;
  Query query;
  double max_terms;
  double seconds;  ///< To plan for. Only the limit of the run cuts a pass short.
  std::uint64_t seed;
};

/// The independent cycles of the factor graph of a connected model.
[[nodiscard]] inline double cycles_of(const TableModel& model) {
  double cycles = 1.0 - model.size();
  for (const CostTable& table : model.tables) cycles += static_cast<double>(table.scope.size()) - 1;
  return cycles;
}

/// `bytes` are those of the model as a graph.
QUADRILLE_ON_DEMAND
SumEstimate estimate_by_bp(const TableModel& model, Query query, double seconds, double bytes, Partition& result,
                           Run& run) {
  const FactorGraph<double> graph = graph_of(model, &run);
  Run part(run, seconds);
  const Run::Reservation held(part, bytes);
  Partition bp =
      run_sum_product(graph, {.max_iterations = 100, .tolerance = 1e-4, .marginals = query == Query::marginals}, part);
  note_method(result, "bp");
  if (!is_proved(bp))
    return {.log_z = bp.log_z, .finished = bp.stop == Stop::converged, .marginals = std::move(bp.marginals)};
  set_exact(result, bp.log_z);
  result.marginals = std::move(bp.marginals);
  return {};
}

/// Below this rank, trains are no better than BP.
inline constexpr int least_useful_rank = 4;

/// The greatest rank at which a message has about so many entries.
[[nodiscard]] inline int rank_within(double terms, int width) {
  const double rank = std::sqrt(terms / (2 * std::max(1, width)));
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(rank, 512.0))));
}

/// It takes under half of the time, and more only while its error falls fast. It gives nothing where no front is short.
QUADRILLE_ON_DEMAND
SumEstimate estimate_by_low_rank(const SumTask& task, Partition& result, Run& run) {
  const trains::EstimatorOptions options{.rank = rank_within(task.max_terms, task.order.width),
                                         .marginals = task.query == Query::marginals,
                                         .most_stretch = 2.3,
                                         .tolerance = 1e-10,
                                         .seconds = 0.9 * task.seconds,
                                         .trial_seconds = 0.4 * task.seconds};
  trains::Estimator estimator(task.model, task.order.variables, options, run);
  if (!estimator.has_front()) return {};
  trains::Estimate estimate;
  const auto need = [&] {
    return Estimate{1.5 * estimator.seconds(least_useful_rank), estimator.bytes(least_useful_rank)};
  };
  const auto sweep = [&] {
    note_method(result, "low-rank");
    estimate = std::move(estimator).run();
  };
  Run share(run, task.seconds);
  attempt("low-rank", need, sweep, share, result);
  result.iterations += estimate.sweeps;
  return {.log_z = estimate.log_z,
          .error = estimate.error,
          .gap = estimate.settled() ? estimate.gap : infinity,
          .discarded = estimate.discarded,
          .marginals = std::move(estimate.marginals)};
}

/// Samples down the tree of a count, for about `effort` operations. A heavy sample that has not come up yet is in no
/// standard error, so it is never its own support.
QUADRILLE_ON_DEMAND
SumEstimate estimate_by_sampling(const SumTask& task, double effort, Partition& result, Run& run) {
  note_method(result, "search");
  const Run::Reservation held(run, ModelCount<>::least_bytes(task.model));
  ModelCount count(task.model, task.order.variables, task.query, effort / 4, run.memory_left(), run);
  SampledSum sum = count.sample(effort, task.seed, task.seconds);
  if (!sum.exact) {
    const double error = 3 * sum.error + 6 / std::sqrt(std::max(1.0, sum.effective_samples));
    return {.log_z = sum.log_z, .error = error, .marginals = std::move(sum.marginals)};
  }
  set_exact(result, sum.log_z);
  result.marginals = std::move(sum.marginals);
  return {};
}

/// The terms rise for as long as the time and the memory allow.
QUADRILLE_ON_DEMAND
SumEstimate estimate_by_fourier(const SumTask& task, Partition& result, Run& run) {
  const spectral::EstimatorOptions options{.max_terms = static_cast<std::size_t>(task.max_terms),
                                           .marginals = task.query == Query::marginals,
                                           .seconds = task.seconds,
                                           .seed = task.seed};
  spectral::Estimator estimator(task.model, task.order.variables, options, run);
  run.require_memory(estimator.bytes(1), "fourier");
  note_method(result, "fourier");
  spectral::Estimate estimate = std::move(estimator).run(result.log_z_upper);
  result.iterations += estimate.passes;
  if (estimate.stop == Stop::time) result.stop = Stop::time;
  if (estimate.terms == 0) return {};
  if (estimate.exact && estimate.whole_marginals) {
    take_estimate(std::move(estimate), result);
    return {};
  }
  if (estimate.exact) result.log_z_upper = estimate.log_z;
  result.log_z_lower = std::max(result.log_z_lower, estimate.lower);
  return {.log_z = estimate.log_z,
          .error = 2 * (estimate.error + estimate.unseen),
          .gap = estimate.exact ? 0 : estimate.gap,
          .discarded = estimate.discarded,
          .marginals = std::move(estimate.marginals)};
}

}  // namespace quadrille::detail::QUADRILLE_ISA
