// Simulated annealing on tables. It crosses the barriers of frustrated models, at which every descent stops.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// It starts from a finite labelling, and visits only such. The model must outlive it.
class Annealing {
 public:
  Annealing(const TableModel& model, std::vector<int> labels)
      : model_(model), labels_(std::move(labels)), uses_(model.size()), costs_(std::ranges::max(model.labels)) {
    for (const CostTable& table : model.tables) {
      for (const int v : table.scope) {
        uses_[v].push_back({entries_.size(), static_cast<std::ptrdiff_t>(stride_of(model.labels, table.scope, v))});
        sweep_work_ += 3 + model.labels[v];
      }
      entries_.push_back(&table.costs[offset_of(model.labels, table.scope, labels_)]);
    }
    for (const int count : model.labels) sweep_work_ += 20 + 6 * count;
  }

  /// Cools in about `effort` nanoseconds of counted work, and returns the best labels on the way. It starts at `heat`
  /// times the typical price of changing one label. Throws `Stopped` when the run ends.
  [[nodiscard]] std::vector<int> cool(double heat, double effort, std::minstd_rand& random, Run& run) {
    constexpr double coldest = 0.01;
    const double price = typical_price();
    const auto sweeps = static_cast<std::int64_t>(price > 0 ? effort / sweep_work_ : 0);
    WorkMeter meter(run, "annealing", effort);
    std::vector<int> best = labels_;
    double above_best = 0;
    for (std::int64_t sweep = 1; sweep <= sweeps; ++sweep) {
      meter.advance(sweep_work_);
      const double temperature = price * std::lerp(heat, coldest, 1.0 * sweep / sweeps);
      for (int v = 0; v < model_.size(); ++v) above_best += redraw(v, temperature, random);
      if (above_best >= 0) continue;
      best = labels_;
      above_best = 0;
    }
    return best;
  }

 private:
  struct Use {
    std::size_t table;
    std::ptrdiff_t stride;
  };

  /// What each label of `v` costs, given all other labels.
  [[nodiscard]] std::span<double> costs_of(int v) {
    const std::span costs = std::span(costs_).first(model_.labels[v]);
    std::ranges::fill(costs, 0);
    for (const Use& use : uses_[v]) {
      const double* entry = entries_[use.table] - labels_[v] * use.stride;
      for (std::ptrdiff_t l = 0; l < std::ssize(costs); ++l) costs[l] += entry[l * use.stride];
    }
    return costs;
  }

  /// The median over the variables, of those changes that cost something and are allowed; 0 if there are none.
  [[nodiscard]] double typical_price() {
    std::vector<double> prices;
    for (int v = 0; v < model_.size(); ++v) {
      const std::span<const double> costs = costs_of(v);
      double next = infinity;
      for (const double cost : costs) next = cost > costs[labels_[v]] + 1e-9 ? std::min(next, cost) : next;
      if (next < infinity) prices.push_back(next - costs[labels_[v]]);
    }
    std::ranges::sort(prices);
    return prices.empty() ? 0 : prices[prices.size() / 2];
  }

  /// Returns the change of energy.
  double redraw(int v, double temperature, std::minstd_rand& random) {
    const std::span<double> weights = costs_of(v);
    const double least = std::ranges::min(weights);
    double total = 0;
    for (double& weight : weights) {
      const double excess = (weight - least) / temperature;
      weight = total += excess == 0 ? 1 : excess < 20 ? std::exp(-excess) : 0;
    }
    const double drawn = total * static_cast<double>(random()) / std::minstd_rand::modulus;
    const auto label = static_cast<int>(std::ranges::upper_bound(weights, drawn) - weights.begin());
    if (label == labels_[v]) return 0;
    double change = 0;
    for (const Use& use : uses_[v]) {
      const double before = *entries_[use.table];
      entries_[use.table] += (label - labels_[v]) * use.stride;
      change += *entries_[use.table] - before;
    }
    labels_[v] = label;
    return change;
  }

  const TableModel& model_;
  std::vector<int> labels_;
  std::vector<const double*> entries_;  // Of each table, at the labels.
  std::vector<std::vector<Use>> uses_;
  std::vector<double> costs_;
  double sweep_work_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
