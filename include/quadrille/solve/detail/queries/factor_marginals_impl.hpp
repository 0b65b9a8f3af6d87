// The definition of `factor_marginals`.
#pragma once

#include "quadrille/solve/detail/hard_constraints.hpp"
#include "quadrille/solve/detail/queries/factor_means.hpp"
#include "quadrille/solve/factor_marginals.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Of the tables and the costs of all factors.
template <Cost T>
[[nodiscard]] double factor_marginal_bytes(const FactorGraph<T>& graph) {
  double bytes = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const double entries = !batch.switched_off() && is_listed(batch) ? labelling_count(batch.potential.shape()) : 0;
    bytes += static_cast<double>(batch.size) * (48 + sizeof(double) * entries);
  }
  return charged(bytes);
}

template <Cost T>
void find_factor_means(const FactorGraph<T>& graph, const QueryOptions& options, Run& run, Partition& result,
                       FactorMeans& means) {
  const auto clear = [&] {
    means.tables.assign(graph.factor_count(), {});
    means.costs.assign(graph.factor_count(), 0);
  };
  const auto eliminate = [&] {
    Run share(run, (options.only_exact ? 1 : 0.8) * run.seconds_left());
    clear();
    if (find_exact_means(graph, operations_within(share, 1), options.seed, share, result, means)) return;
    note_skipped(result, {"exact", "time", "the graph is too wide"});
  };
  attempt("exact", [&] { return cost_of_tables(graph, 3); }, eliminate, run, result);
  if (is_proved(result) || run.expired()) return;
  if (options.only_exact) refuse_estimate(result);
  clear();
  const bool is_soft = !has_hard_constraints(graph, run);
  find_bp_means(graph, run, result, means);
  if (is_usable(result) && !(is_soft && result.stop == Stop::converged)) result.status = Status::unreliable;
}

template <Cost T>
FactorMarginals run_factor_marginals(const FactorGraph<T>& graph, const QueryOptions& options, Run& run) {
  const PlainGraph plain(graph, run.memory_left());
  const Run::Reservation tables(run, plain.bytes());
  const ObservedGraph observed(*plain, options, run);
  const double bytes = factor_marginal_bytes(*observed);
  run.require_memory(bytes, "a table for each factor");
  const Run::Reservation answer(run, bytes);

  FactorMarginals result;
  FactorMeans means;
  try {
    find_factor_means(*observed, options, run, result, means);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): `finish` tells of it
  }
  if (is_usable(result)) {
    result.factors = std::move(means.tables);
    result.expected_costs = costs_by_batch(graph, means.costs);
  } else {
    result.marginals.clear();
  }
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
