// Best-first search for all labellings below a falling limit, under the bounds of a mini-bucket pass.
#pragma once

#include <queue>
#include <vector>

#include "quadrille/search/detail/bucket_excess.hpp"
#include "quadrille/transform/detail/simplification.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A labelling is a row of choices: the variables of the simplified model against their order of elimination, and then
/// those that simplification removed. A dive takes the choice of least excess at each step, but for the detours that
/// lead to it, and leaves each other choice after those as a new detour.
QUADRILLE_ON_DEMAND
class BestFirst {
 public:
  /// `model` is the simplified one with `order[k]` as its variable k, and `pass` is its pass, with a finite bound.
  BestFirst(const Simplification<>& simplified, const TableModel& model, std::span<const int> order,
            const MiniBucketPass<>& pass)
      : simplified_(simplified), order_(order), labelling_(model.size()) {
    for (int v = 0; v < model.size(); ++v) work_ += excess_.emplace_back(model, pass, v).work();
    open_.emplace(pass.bound(), 0);
  }

  /// No labelling that is still to come has less energy.
  [[nodiscard]] double bound() const { return open_.empty() ? infinity : open_.top().first; }
  [[nodiscard]] double bytes() const { return 3 * 32.0 * static_cast<double>(detours_.size()); }
  /// The operations of the last dive.
  [[nodiscard]] double work() const { return work_ + 60.0 * steps_; }

  /// Returns a labelling of the original model, or none if the dive reached `limit`. Requires a finite `bound`.
  [[nodiscard]] std::vector<int> dive(double limit) {
    std::tie(energy_, current_) = open_.top();
    open_.pop();
    limit_ = limit;
    steps_ = 0;
    for (std::size_t d = current_; d != 0; d = detours_[d].parent) route_.push_back(detours_[d]);
    std::vector<int> reduced(labelling_.size());
    for (std::size_t v = labelling_.size(); v-- > 0;) {
      reduced[order_[v]] = labelling_[v] = choose(excess_[v].rank(labelling_));
      if (energy_ >= limit && route_.empty()) return {};
    }
    std::vector<std::pair<double, int>> choices;
    return simplified_.labels(reduced, [&](std::span<const double> costs) {
      const double least = merge_all<MinSum>(costs);
      choices.clear();
      for (const double cost : costs) choices.emplace_back(cost - least, static_cast<int>(choices.size()));
      std::iter_swap(choices.begin(), std::min_element(choices.begin(), choices.end()));
      return choose(choices);
    });
  }

 private:
  struct Detour {
    std::size_t parent = 0;
    int step = -1, label = 0;
  };

  /// The first of the choices has the least excess. That of all steps up to the last detour is in the energy already.
  int choose(std::span<const std::pair<double, int>> choices) {
    const int step = steps_++;
    if (!route_.empty()) {
      const Detour next = route_.back();
      if (next.step == step) route_.pop_back();
      return next.step == step ? next.label : choices.front().second;
    }
    for (const auto& [excess, label] : choices.subspan(1)) {
      if (energy_ + excess >= limit_) continue;
      open_.emplace(energy_ + excess, detours_.size());
      detours_.push_back({current_, step, label});
    }
    energy_ += choices.front().first;
    return choices.front().second;
  }

  using Entry = std::pair<double, std::size_t>;  // A bound, and its detour.

  const Simplification<>& simplified_;
  std::span<const int> order_;
  std::vector<BucketExcess<>> excess_;
  std::vector<Detour> detours_ = {Detour{}};
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> open_;
  double work_ = 0;

  // The dive at hand.
  std::vector<int> labelling_;
  std::vector<Detour> route_;  // The detours that are still ahead, the nearest last.
  std::size_t current_ = 0;
  int steps_ = 0;
  double energy_ = 0, limit_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
