// Bounds on log Z from both sides.
#pragma once

#include <algorithm>
#include <optional>

#include "quadrille/elimination/detail/mean_field.hpp"
#include "quadrille/elimination/detail/search/dive.hpp"
#include "quadrille/elimination/mini_bucket.hpp"

namespace quadrille {
namespace detail {

/// Raises the lower bound of `result` by mean field, from uniform distributions and from the labelling that
/// mini-buckets suggest; failing both, by search. The model is numbered in the order of elimination. Throws `Stopped`
/// when the run ends.
inline void tighten_lower_bound(const TableModel& model, double terms, double bytes, Partition& result, Run& run) {
  while (terms > 1 && MiniBucketCost(model, terms).bytes(true) > bytes) terms = std::max(1.0, terms / 4);
  WorkMeter meter(run, "mean-field", 2 * MiniBucketCost(model, terms).operations());
  raise_by_mean_field(model, {}, result.log_z_lower, meter);
  const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
  if (pass.bound() == infinity) return set_exact(result, -infinity);
  raise_by_mean_field(model, pass.greedy_labels(), result.log_z_lower, meter);
  if (result.log_z_lower > -infinity) return;
  const std::optional<double> cost = dive(model, bytes / 2, meter);
  if (cost == infinity) set_exact(result, -infinity);
  result.log_z_lower = -cost.value_or(infinity);
}

/// Whether there is nothing more to find out.
inline bool is_proved(const Report& report) {
  return report.status == Status::exact || report.status == Status::infeasible;
}

}  // namespace detail

/// Bounds on log Z that always hold. `log_z_upper`, which is also `log_z`, comes from weighted mini-buckets with moment
/// matching. `log_z_lower` comes from mean field, and is at least the weight of the labelling that mini-buckets
/// suggest; if that is forbidden a search looks for another, and the bound is -inf if it finds none. The cost, statuses
/// and errors are those of `mini_bucket`.
template <Graph G>
[[nodiscard]] Partition weighted_mini_bucket(const G& graph, const MiniBucketOptions& options = {}) {
  detail::Run run(options);
  const auto bound = [&](const detail::TableModel& model, Partition& result) {
    const auto terms = static_cast<double>(options.max_terms);
    detail::tighten_upper_bound(model, terms, detail::Relaxation::weighted_sum, result, run);
    if (detail::is_proved(result)) return;
    result.methods.emplace_back("mean-field");
    detail::tighten_lower_bound(model, std::min(terms, 0x1p14), options.memory_limit, result, run);
  };
  Partition result = detail::partition_from_bounds(detail::as_factor_graph(graph), options, run, bound);
  result.methods.insert(result.methods.begin(), "wmb");
  return result;
}

}  // namespace quadrille
