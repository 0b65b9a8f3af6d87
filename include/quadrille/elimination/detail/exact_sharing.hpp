// How ranks and threads share the slices of an exact elimination.
#pragma once

#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/elimination/detail/model_memory.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Each rank searches from a seed of its own, and all take the cheapest order.
QUADRILLE_ON_DEMAND
EliminationOrder common_order(const Structure& structure, OrderOptions options, Run& run) {
  const Team& team = team_of(run);
  options.seed += team.rank();
  EliminationOrder own = any_order(structure, options, run);
  if (team.alone()) return own;
  const std::vector<std::vector<double>> prices = team.gather<double>({&own.operations, 1});
  const auto best = std::ranges::min_element(prices) - prices.begin();
  if (best != team.rank()) own.variables.clear();
  options.variables = team.gather<Variable>(own.variables)[best];
  return any_order(structure, options, run);
}

/// Conditions a plan on further variables, where more or smaller slices let ranks or threads end sooner. Nothing here
/// depends on the number of threads, and so neither does the result.
QUADRILLE_ON_DEMAND
class SliceSharing {
 public:
  /// The messages may take `bytes`.
  SliceSharing(ExactPlan& plan, const Structure& structure, Query query, double bytes, Run& run)
      : plan_(plan), counts_(labels_along(structure, plan.tree.order)), query_(query), bytes_(bytes), run_(run) {}

  /// One copy of the model takes `model_bytes`.
  void share(double model_bytes, int ranks) && {
    if (ranks == 1 && plan_.conditioned.empty()) return;
    slice_bytes_ = exact_overhead(model_bytes, query_, true);
    keep_first(plan_.conditioned.size());
    if (!plan_.conditioned.empty() && plan_.bytes <= bytes_) make_room_for_threads();
    if (ranks > 1) even_out(ranks);
    plan_.bytes = choose_checkpoints(plan_.tree, labels_, query_, bytes_, &run_);
    plan_.operations = operations_of_rank(ranks);
    if (has_small_walks()) plan_.slices_at_once = static_cast<int>(std::clamp(slices_that_fit(), 1.0, 1024.0));
  }

 private:
  /// Threads share a walk over more entries than this as well as they would share slices.
  static constexpr double small_walk = 1 << 21;

  /// Forgets the conditioned variables after the first `count`.
  void keep_first(std::size_t count) {
    plan_.conditioned.resize(count);
    labels_ = counts_;
    slices_ = 1;
    for (const int variable : plan_.conditioned) slices_ *= std::exchange(labels_[variable], 1);
  }

  /// Returns false for the variable -1.
  bool condition_on(int variable) {
    if (variable < 0) return false;
    run_.tick(200 * static_cast<double>(plan_.tree.clusters.size()));
    plan_.conditioned.push_back(variable);
    slices_ *= std::exchange(labels_[variable], 1);
    return true;
  }

  [[nodiscard]] double entries_of(const Cluster& cluster) const {
    return entries_over(labels_, variable_range(cluster.first, cluster.end)) * entries_over(labels_, cluster.separator);
  }
  [[nodiscard]] double operations_of_rank(int ranks) const {
    return std::ceil(slices_ / ranks) * operations_of(plan_.tree, labels_, query_);
  }
  /// The budget has already paid for the tables of one.
  [[nodiscard]] double slices_that_fit() const {
    return (bytes_ + slice_bytes_) / (peak_bytes(plan_.tree, labels_, query_) + slice_bytes_ + 1);
  }

  /// Whether most of the work lies in them.
  [[nodiscard]] bool has_small_walks() const {
    double lead = 0;
    for (const Cluster& cluster : plan_.tree.clusters) {
      const double entries = entries_of(cluster);
      lead += entries <= small_walk ? entries : -entries;
    }
    return lead > 0;
  }

  /// The variable that adds the least work for each doubling of the slices, or -1 if none is left. Each slice repeats
  /// the walks that do not span it.
  [[nodiscard]] int cheapest_variable() const {
    std::vector<double> spanned(labels_.size());
    double total = 0;
    for (const Cluster& cluster : plan_.tree.clusters) {
      const double entries = entries_of(cluster);
      total += entries;
      for (int variable = cluster.first; variable < cluster.end; ++variable) spanned[variable] += entries;
      for (const int variable : cluster.separator) spanned[variable] += entries;
    }
    std::pair best(infinity, -1);
    for (int variable = 0; variable < std::ssize(labels_); ++variable) {
      if (labels_[variable] == 1) continue;
      const double growth = (spanned[variable] + labels_[variable] * (total - spanned[variable])) / total;
      best = std::min(best, {std::log(growth) / std::log(labels_[variable]), variable});
    }
    return best.second;
  }

  /// A slice that was cut to fit the memory fills most of it. Smaller ones are worth a little more work.
  void make_room_for_threads() {
    constexpr double wanted = 8;
    const double most_operations = 1.05 * operations_of_rank(1);
    std::size_t kept = plan_.conditioned.size();
    while (slices_that_fit() < wanted && condition_on(best_to_condition(plan_.tree, labels_))) {
      if (operations_of_rank(1) > most_operations) break;
      if (slices_that_fit() >= 2 && has_small_walks()) kept = plan_.conditioned.size();
    }
    keep_first(kept);
  }

  /// With many slices for each rank, one more or less hardly matters.
  void even_out(int ranks) {
    constexpr double many = 32;
    double least = operations_of_rank(ranks);
    std::size_t kept = plan_.conditioned.size();
    while (slices_ < many * ranks && condition_on(cheapest_variable())) {
      if (operations_of_rank(ranks) > 0.98 * least) continue;
      least = operations_of_rank(ranks);
      kept = plan_.conditioned.size();
    }
    keep_first(kept);
  }

  ExactPlan& plan_;
  std::vector<int> counts_;  // Of the whole model's labels, in the tree's numbering,
  std::vector<int> labels_;  // and of a slice's.
  Query query_;
  double bytes_;
  Run& run_;
  double slices_ = 1, slice_bytes_ = 0;
};

/// Merges the answers of the ranks' slices, in the order of the ranks. `labels` are the model's label counts.
QUADRILLE_ON_DEMAND
ExactAnswer answer_of_all(const Team& team, ExactAnswer own, std::span<const int> labels, Query query) {
  if (team.alone()) return own;
  std::vector<double> packed = {own.cost};
  packed.insert(packed.end(), own.labels.begin(), own.labels.end());
  for (const std::vector<double>& marginal : own.marginals)
    packed.insert(packed.end(), marginal.begin(), marginal.end());
  ExactAnswer total;
  for (const std::vector<double>& numbers : team.gather<double>(packed)) {
    ExactAnswer part;
    part.cost = numbers[0];
    const double* next = numbers.data() + 1;
    for (std::size_t v = 0; v < labels.size() && numbers.size() > 1; ++v) {
      if (query == Query::minimum) {
        part.labels.push_back(static_cast<int>(*next++));
      } else {
        part.marginals.emplace_back(next, next + labels[v]);
        next += labels[v];
      }
    }
    merge_answer(total, std::move(part), query);
  }
  return total;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
