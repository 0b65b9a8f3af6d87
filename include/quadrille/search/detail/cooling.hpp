// Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983): the noise and the schedule that all walks share.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/random.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Random numbers of one distribution, read from a shuffled table of its quantiles. A walk tests a move in a few
/// cycles, and could not wait for a generator and a logarithm.
QUADRILLE_ON_DEMAND
class Noise {
 public:
  /// `quantile(p)` is the value with a share p of the distribution below it.
  Noise(std::size_t window, double (*quantile)(double)) : values_(starts + window) {
    for (std::size_t k = 0; k < values_.size(); ++k) {
      values_[k] = static_cast<float>(quantile((static_cast<double>(k) + 0.5) / static_cast<double>(values_.size())));
    }
    Random().shuffle(values_);
  }

  /// `window` numbers in a row.
  [[nodiscard]] const float* draw(Random& random) const { return &values_[random.bits() % starts]; }

 private:
  static constexpr std::size_t starts = 4096;
  std::vector<float> values_;
};

/// A labelling that changes one variable at a time, and keeps what each change would cost.
template <class W>
concept RandomWalk = requires(W& walk, double temperature, Random& random) {
  { walk.sweep(temperature, random) } -> std::same_as<double>;  // Visits each variable, and returns its work.
  { walk.energy() } -> std::same_as<double>;
  { walk.labels() } -> std::convertible_to<std::vector<int>>;
  { walk.barriers() } -> std::same_as<std::vector<std::pair<double, double>>>;  // Of each variable: least and typical.
};

/// The range in which a model's variables freeze.
struct Temperatures {
  double hot = 0, cold = 0;
};

/// Labels with the energy that a walk gives them.
struct ScoredLabels {
  std::vector<int> labels;
  double energy = infinity;
};

/// Descends to a local minimum.
template <RandomWalk W>
void quench(W& walk, Random& random) {
  constexpr int most_sweeps = 32;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    const double before = walk.energy();
    walk.sweep(0, random);
    if (walk.energy() >= before) return;
  }
}

/// From the barriers around a local minimum: hot enough to move the most firmly held tenth of the variables, and cold
/// enough to hold all but the loosest tenth.
template <RandomWalk W>
[[nodiscard]] Temperatures temperatures_of(W& walk, Random& random) {
  quench(walk, random);
  std::vector<double> least;
  std::vector<double> typical;
  for (const auto& [lowest, usual] : walk.barriers()) {
    least.push_back(lowest);
    typical.push_back(usual);
  }
  if (least.empty()) return {};
  std::sort(least.begin(), least.end());
  std::sort(typical.begin(), typical.end());
  const double hot = 0.2 * typical[typical.size() * 9 / 10];
  return {hot, std::min(hot / 4, 0.2 * least[least.size() / 10])};
}

/// Cools geometrically, in `effort` operations or by the end of the run, whichever is sooner. Returns the best labels
/// on the way. `worker` is the calling thread.
template <RandomWalk W>
[[nodiscard]] ScoredLabels cool(W& walk, Temperatures range, double effort, Random& random, Run& run, int worker) {
  constexpr double between_polls = 1 << 17;
  const double seconds = run.seconds_left();
  ScoredLabels best;
  double by_time = 0;  // The share of `seconds` that has passed.
  double next_poll = between_polls;
  for (double spent = 0; range.hot > 0 && std::max(spent / effort, by_time) < 1;) {
    const double way = std::max(spent / effort, by_time);
    spent += 20 + walk.sweep(range.hot * std::pow(range.cold / range.hot, way), random);
    if (way > 0.3 && walk.energy() < best.energy) best = {walk.labels(), walk.energy()};
    if (spent < next_poll) continue;
    next_poll = spent + between_polls;
    if (!run.poll(worker)) break;
    if (seconds < infinity) by_time = 1 - run.seconds_left() / seconds;
  }
  quench(walk, random);
  return walk.energy() <= best.energy ? ScoredLabels{walk.labels(), walk.energy()} : best;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
