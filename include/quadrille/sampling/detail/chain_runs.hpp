// What Gibbs sampling and AIS share: blocks of chains on all threads, annealing within a share of the time, and
// tallies.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string_view>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/sampling/detail/chains.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

inline std::size_t chain_blocks(int chains, int sweeps) {
  require(chains >= 1, "chains must be at least 1, not ", chains);
  require(sweeps >= 1, "max_iterations must be at least 1, not ", sweeps);
  require_within(chains, 1 << 20, "chains");
  return (chains - 1) / block_chains + 1;
}

/// How far one block of chains has come, by its sweeps or by its share of the time, whichever is further. A block that
/// runs short of time thus anneals faster, and still ends at the true distribution.
class ChainClock {
 public:
  ChainClock(Run& run, std::string_view stage, int sweeps, std::size_t block, std::size_t blocks, int worker)
      : run_(run),
        stage_(stage),
        sweeps_(sweeps),
        block_(block),
        blocks_(blocks),
        worker_(worker),
        start_(run.seconds()) {
    const std::size_t waves_left = (blocks - block - 1) / run.threads() + 1;
    seconds_ = 0.95 * run.seconds_left() / static_cast<double>(waves_left);
  }

  [[nodiscard]] int sweeps_done() const { return done_; }

  /// Counts a sweep that is about to be made, and returns the share of the work that it completes.
  double tick() {
    const double by_sweeps = static_cast<double>(++done_) / sweeps_;
    const double overall = (static_cast<double>(block_) + by_sweeps) / static_cast<double>(blocks_);
    if (worker_ == 0 ? !run_.proceed({.stage = stage_, .fraction = overall, .iteration = done_}) : run_.expired())
      return 1;
    return seconds_ == infinity ? by_sweeps : std::min(1.0, std::max(by_sweeps, (run_.seconds() - start_) / seconds_));
  }

 private:
  Run& run_;
  std::string_view stage_;
  int sweeps_;
  std::size_t block_, blocks_;
  int worker_;
  double start_;
  double seconds_ = 0;
  int done_ = 0;
};

/// Leads the chains from the unaries alone to the whole model while the clock goes to `share`, and returns the log of
/// each chain's importance weight (Neal, 2001). Steps are shortest at the start, where the energy varies most.
inline PerChain<double> anneal(Chains& chains, ChainClock& clock, double share) {
  PerChain<double> log_weights = {};
  for (double beta = 0; beta < 1;) {
    const double way = std::min(1.0, clock.tick() / share);
    const double next = std::max(beta, way * (0.1 + 0.9 * way));
    const PerChain<double> energy = chains.factor_energy(true);
    log_weights = per_chain([&](int c) { return log_weights[c] - (next - beta) * energy[c]; });
    beta = way == 1 ? 1 : next;
    chains.sweep({.beta = beta, .capped = true});
  }
  const PerChain<double> capped = chains.factor_energy(true);
  const PerChain<double> whole = chains.factor_energy(false);
  return per_chain([&](int c) { return log_weights[c] + (capped[c] - whole[c]); });
}

/// Sweeps the true model until the clock ends, at least once, and returns the mean conditional probabilities of each
/// label, weighted and summed over the chains.
inline std::vector<double> tally_sweeps(const ChainModel& model, Chains& chains, ChainClock& clock,
                                        const PerChain<double>& weights) {
  std::vector<double> tally(model.label_start(model.size()));
  double sweeps = 0;
  for (bool more = true; more; ++sweeps) {
    more = clock.tick() < 1;
    chains.sweep({}, tally, weights);
  }
  for (double& entry : tally) entry /= sweeps;
  return tally;
}

inline std::vector<std::vector<double>> marginals_of(const ChainModel& model, std::span<const double> tally) {
  std::vector<std::vector<double>> marginals;
  for (Variable v = 0; v < model.size(); ++v) {
    const std::span<const double> counts = tally.subspan(model.label_start(v), model.unaries(v).size());
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    for (double& entry : marginals.emplace_back(counts.begin(), counts.end())) entry /= total;
  }
  return marginals;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
