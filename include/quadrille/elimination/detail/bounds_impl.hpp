// The lower bound on log Z that goes with weighted mini-buckets.
#pragma once

#include "quadrille/elimination/bounds.hpp"
#include "quadrille/elimination/detail/mean_field.hpp"
#include "quadrille/elimination/detail/mini_bucket_impl.hpp"
#include "quadrille/elimination/detail/search/dive.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Raises the lower bound of `result` by mean field, from uniform distributions and from the labelling that
/// mini-buckets suggest; failing both, by search. The model is numbered in the order of elimination. Throws `Stopped`
/// when the run ends.
QUADRILLE_ON_DEMAND
void tighten_lower_bound(const TableModel& model, double terms, Partition& result, Run& run) {
  note_method(result, "mean-field");
  // The pass keeps every table, and all must be freed within a moment of an interruption.
  const double bytes = std::min(run.memory_left(), 0x1p30);
  MiniBucketCost cost(model, terms = std::min(terms, 0x1p14), &run);
  while (terms > 1 && cost.bytes(true) > bytes) cost = MiniBucketCost(model, terms = std::max(1.0, terms / 4), &run);
  WorkMeter meter(run, "mean-field", 2 * cost.operations());
  raise_by_mean_field(model, {}, result.log_z_lower, meter);
  if (cost.bytes(true) <= bytes) {
    const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
    if (pass.bound() == infinity) return set_exact(result, -infinity);
    raise_by_mean_field(model, pass.greedy_labels(), result.log_z_lower, meter);
  }
  if (result.log_z_lower > -infinity) return;
  const std::optional<double> found = dive(model, bytes / 2, meter);
  if (found == infinity) set_exact(result, -infinity);
  result.log_z_lower = -found.value_or(infinity);
}

template <Cost T>
Partition run_weighted_mini_bucket(const FactorGraph<T>& graph, const MiniBucketOptions& options, Run& run) {
  const auto terms = static_cast<double>(options.max_terms);
  const auto bound = [&](const Simplification<>&, const TableModel& model, const auto&, double operations,
                         Partition& result) {
    tighten_upper_bound(model, terms, operations, Relaxation::weighted_sum, result, run);
    if (!is_proved(result)) try_to_finish([&] { tighten_lower_bound(model, terms, result, run); });
  };
  return estimate_by_upper_bound(solve_by_mini_buckets<Partition>("wmb", graph, options, run, bound));
}

}  // namespace quadrille::detail::QUADRILLE_ISA
