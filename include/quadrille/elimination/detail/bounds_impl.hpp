// The lower bound on log Z that goes with weighted mini-buckets.
#pragma once

#include "quadrille/elimination/bounds.hpp"
#include "quadrille/elimination/detail/clauses/clause_search.hpp"
#include "quadrille/elimination/detail/mean_field.hpp"
#include "quadrille/elimination/detail/mini_bucket_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Raises the lower bound of `result` by mean field, from the unaries and from the labelling that
/// mini-buckets suggest; if that is forbidden, from one that clause learning finds near it. The model is numbered in
/// the order of elimination. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
void tighten_lower_bound(const TableModel& model, double terms, Partition& result, Run& run) {
  note_method(result, "mean-field");
  // The pass keeps every table, and all must be freed within a moment of an interruption.
  const double bytes = std::min(run.memory_left(), 0x1p30);
  MiniBucketCost cost(model, terms = std::min(terms, 0x1p14), &run);
  while (terms > 1 && cost.bytes(true) > bytes) cost = MiniBucketCost(model, terms = std::max(1.0, terms / 4), &run);
  WorkMeter meter(run, "mean-field", 2 * cost.operations());
  raise_by_mean_field(model, {}, result.log_z_lower, meter);
  std::vector<int> labels;
  if (cost.bytes(true) <= bytes) {
    const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
    if (pass.bound() == infinity) return set_exact(result, -infinity);
    labels = pass.greedy_labels();
  }
  if ((labels.empty() || energy_of(model, labels) == infinity) && has_forbidden_entries(model)) {
    try {
      ClauseSearch search(model, labels, run, bytes / 2);
      double effort = 0x1p25 + cost_model::walk * static_cast<double>(model.tables.size());
      const ClauseSearch<>::Outcome outcome = search.search_under_decisions(effort, meter);
      if (outcome == ClauseSearch<>::Outcome::impossible) return set_exact(result, -infinity);
      if (outcome == ClauseSearch<>::Outcome::found) labels = search.labels();
    } catch (const LimitExceeded&) {
      return;
    }
  }
  if (!labels.empty()) raise_by_mean_field(model, labels, result.log_z_lower, meter);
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
