// What a sweep takes in time and memory at any rank, from its schedule alone.
#pragma once

#include "quadrille/elimination/detail/low_rank/schedule.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// Assumes that every bond has the full rank, so it errs high for short fronts and weak couplings.
QUADRILLE_ON_DEMAND
class Demand {
 public:
  /// Throws `Stopped` when the run ends.
  Demand(const Schedule<>& schedule, Run& run) {
    Front front;
    for (int gate = 0; gate < schedule.size(); ++gate) {
      const std::span<const int> scope = schedule.variables(gate);
      const int own = std::ranges::min(scope);
      if (schedule.last_gate(own) == gate && (meetings_.empty() || meetings_.back() <= schedule.first_gate(own))) {
        meetings_.push_back(gate);
        meeting_labels_.push_back(front.labels);
      }
      run.tick(100 + static_cast<double>(front.sites.size()));
      add_gate(schedule, gate, front);
    }
  }

  /// The most variables of the front.
  [[nodiscard]] int width() const { return width_; }

  /// The fewest gates such that every variable is in the front before one of them. Marginals are read there.
  [[nodiscard]] std::span<const int> meetings() const { return meetings_; }

  [[nodiscard]] double sweep_seconds(double rank) const { return work_ * unit_seconds(rank); }

  /// Of reading all marginals off two trains.
  [[nodiscard]] double meeting_seconds(double rank) const {
    return 0.7 * std::accumulate(meeting_labels_.begin(), meeting_labels_.end(), 0.0) * unit_seconds(rank);
  }

  [[nodiscard]] double sweep_bytes(double rank) const { return peak_ * unit_bytes(rank) + gate_bytes_; }

  /// Of both sweeps, if the first keeps its train at every `stride`th meeting and later remakes those between.
  [[nodiscard]] double marginal_bytes(double rank, std::size_t stride) const {
    double kept = 0;
    double between = 0;
    double most_between = 0;
    for (std::size_t k = 0; k < meetings_.size(); ++k) {
      kept += k % stride == 0 ? meeting_labels_[k] : 0;
      between = k % stride == 0 ? 0 : between + meeting_labels_[k];
      most_between = std::max(most_between, between);
    }
    return (kept + most_between) * unit_bytes(rank) + 2 * sweep_bytes(rank);
  }

  /// The least stride that fits `bytes`, or else the one that needs the fewest.
  [[nodiscard]] std::size_t stride_within(double rank, double bytes) const {
    std::size_t best = 1;
    for (std::size_t stride = 2; stride <= meetings_.size() && marginal_bytes(rank, best) > bytes; stride *= 2) {
      if (marginal_bytes(rank, stride) < marginal_bytes(rank, best)) best = stride;
    }
    return best;
  }

 private:
  struct Front {
    std::vector<std::pair<int, int>> sites;  // Place and labels.
    double labels = 0;
    std::ptrdiff_t centre = 0;
  };

  /// For one square matrix of the rank: its share of a truncation, and its storage.
  static double unit_seconds(double rank) { return 1e-9 * (1500 + rank * rank * (18 + 0.4 * rank)); }
  static double unit_bytes(double rank) { return 100 + rank * rank * sizeof(double); }

  void add_gate(const Schedule<>& schedule, int gate, Front& front) {
    const std::span<const int> scope = schedule.variables(gate);
    const std::vector<int>& labels = schedule.model().labels;
    const auto find = [&](int variable) {
      return std::lower_bound(front.sites.begin(), front.sites.end(), std::pair(schedule.place(variable), 0));
    };
    const double states = schedule.states(gate);
    for (const int variable : scope) {
      if (schedule.first_gate(variable) != gate) continue;
      front.sites.insert(find(variable), {schedule.place(variable), labels[variable]});
      front.labels += labels[variable];
    }
    width_ = std::max(width_, static_cast<int>(front.sites.size()));
    gate_bytes_ = std::max(gate_bytes_, 2 * sizeof(Core::Entry) * schedule.entries(gate));

    const std::ptrdiff_t first = find(scope.front()) - front.sites.begin();
    const std::ptrdiff_t last = find(scope.back()) - front.sites.begin();
    double spanned = 0;
    double most = 1;
    for (std::ptrdiff_t k = first; k <= last; ++k) {
      spanned += front.sites[k].second;
      most = std::max<double>(most, front.sites[k].second);
    }
    // A gate on up to three sites takes one truncation. Each further site takes two, of larger matrices.
    const auto sites = static_cast<double>(last - first + 1);
    const double mean = spanned / sites;
    const auto moves = static_cast<double>(std::abs(front.centre - std::clamp(front.centre, first, last)));
    work_ += mean * (mean * (0.9 + states / 20) + 3 * states * std::max(0.0, sites - 3) + moves / 2);
    constexpr double zipped_site = 4;  // With twice the rank on both sides.
    constexpr double block_copies = 10;
    peak_ = std::max(peak_, front.labels + zipped_site * spanned + block_copies * most * std::max(states, most));

    front.centre = first;
    if (const int own = std::ranges::min(scope); schedule.last_gate(own) == gate) {
      front.sites.erase(find(own));
      front.labels -= labels[own];
    }
  }

  int width_ = 0;
  double work_ = 0, peak_ = 0;  // In the units above.
  double gate_bytes_ = 0;
  std::vector<int> meetings_;
  std::vector<double> meeting_labels_;  // Of the whole front.
};

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
