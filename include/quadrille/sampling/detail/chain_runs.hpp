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

/// How far one block of chains has come, by its sweeps or by its share of the time, whichever is further. A block that
/// runs short of time thus anneals faster, and still ends at the true distribution.
class ChainClock {
 public:
  ChainClock(Run& run, std::string_view stage, int sweeps, std::size_t block, std::size_t blocks, int workers,
             int worker)
      : run_(run),
        stage_(stage),
        sweeps_(sweeps),
        block_(block),
        blocks_(blocks),
        worker_(worker),
        start_(run.seconds()) {
    const std::size_t waves_left = (blocks - block - 1) / workers + 1;
    seconds_ = 0.95 * run.seconds_left() / static_cast<double>(waves_left);
  }

  [[nodiscard]] int sweeps_done() const { return done_; }

  /// Counts a sweep that is about to be made, and returns the share of the work that it completes.
  double tick() {
    const double by_sweeps = static_cast<double>(++done_) / sweeps_;
    const double overall = (static_cast<double>(block_) + by_sweeps) / static_cast<double>(blocks_);
    if (worker_ == 0 ? !run_.proceed({.stage = stage_, .fraction = overall, .iteration = done_}) : run_.expired())
      return 1;
    if (seconds_ == infinity || done_ == 1) return by_sweeps;
    // Once the clock ends, the work of about three sweeps is still to come.
    const double spent = run_.seconds() - start_;
    const double allowed = seconds_ - 3 * spent / (done_ - 1);
    return spent >= allowed ? 1 : std::max(by_sweeps, spent / allowed);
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

/// The bytes of a sampler with one thread. Its answer has a tally for each block, marginals, and perhaps labellings.
template <Cost T>
[[nodiscard]] double sampler_bytes(const FactorGraph<T>& graph, int chains, bool marginals, bool labellings) {
  const ChainModel<>::Memory memory = ChainModel<>::memory(graph);
  const double variables = graph.variable_count();
  const double tallies = 8 * static_cast<double>(graph.total_labels()) * (1.0 * chains / block_chains + 3);
  return memory.shared + memory.block + (marginals ? tallies + 48 * variables : 0) +
         (labellings ? 4.0 * chains * variables : 0);
}

/// Runs the blocks of chains of one call of a sampler.
template <Cost T>
class Sampler {
 public:
  /// Throws `InvalidInput` for bad options, and `LimitExceeded` unless `bytes` fit the run.
  template <class Options>
  Sampler(const FactorGraph<T>& graph, const Options& options, double bytes, std::string_view method, Run& run)
      : graph_(graph),
        method_(method),
        sweeps_(options.max_iterations),
        seed_(options.seed),
        run_(run),
        threads_(run.threads()) {
    require(options.chains >= 1, "chains must be at least 1, not ", options.chains);
    require(sweeps_ >= 1, "max_iterations must be at least 1, not ", sweeps_);
    require_within(options.chains, 1 << 20, "chains");
    run.require_memory(bytes, method);
    blocks_ = (options.chains - 1) / block_chains + 1;
    const double more_blocks = (run.memory_left() - bytes) / (ChainModel<>::memory(graph).block + 1);
    threads_.count = static_cast<int>(std::min<double>(threads_.count, 1 + more_blocks));
  }

  [[nodiscard]] std::size_t blocks() const { return blocks_; }
  /// Requires that some block came to its end.
  [[nodiscard]] const ChainModel<>& model() const { return *model_; }

  /// Calls `work(number, chains, clock)` for each block that there is time for, and fills in the report. Work that
  /// cannot end within a moment of the run is unwound. Returns whether any block came to its end.
  bool sample(Report& report, FunctionRef<void(std::size_t, Chains&, ChainClock&)> work) {
    note_method(report, method_);
    run_.begin(method_);
    Run overtime(run_, Run::Overtime{});
    std::vector<int> sweeps(blocks_);
    try_to_finish([&] {
      if (model_.emplace(graph_, overtime).plainly_infeasible()) {
        report.status = Status::infeasible;
        return;
      }
      parallel_for(blocks_, threads_, [&](std::size_t number, int worker) {
        if (number > 0 && run_.expired()) return;
        const std::unique_ptr<Chains> chains = make_chains(*model_, Random(seed_, number), overtime, worker);
        ChainClock clock(run_, method_, sweeps_, number, blocks_, threads_.count, worker);
        work(number, *chains, clock);
        sweeps[number] = clock.sweeps_done();
      });
    });
    std::erase(sweeps, 0);
    report.iterations = sweeps.empty() ? 0 : sweeps[0];
    if (report.status != Status::infeasible) report.stop = report.iterations < sweeps_ ? Stop::time : Stop::iterations;
    return !sweeps.empty();
  }

 private:
  const FactorGraph<T>& graph_;
  std::string_view method_;
  int sweeps_;
  std::uint64_t seed_;
  Run& run_;
  Threads threads_;
  std::size_t blocks_ = 0;
  std::optional<ChainModel<>> model_;
};

/// Leads the chains from the unaries alone to the whole model while the clock goes to `share`, and returns the log of
/// each chain's importance weight (Neal, 2001). Steps are shortest at the start, where the energy varies most.
inline PerChain<double> anneal(Chains& chains, ChainClock& clock, double share) {
  PerChain<double> log_weights = {};
  for (double beta = 0; beta < 1;) {
    const double way = std::min(1.0, clock.tick() / share);
    const double next = std::max(beta, way * (0.1 + 0.9 * way));
    const PerChain<double> energy = chains.factor_energy(true);
    for (int c = 0; c < block_chains; ++c) log_weights[c] -= (next - beta) * energy[c];
    beta = way == 1 ? 1 : next;
    chains.sweep({.beta = beta, .capped = true}, {}, {});
  }
  const PerChain<double> capped = chains.factor_energy(true);
  const PerChain<double> whole = chains.factor_energy(false);
  for (int c = 0; c < block_chains; ++c) log_weights[c] += capped[c] - whole[c];
  return log_weights;
}

/// Sweeps the true model until the clock ends, at least once, and returns the mean conditional probabilities of each
/// label, weighted and summed over the chains.
QUADRILLE_ON_DEMAND
std::vector<double> tally_sweeps(const ChainModel<>& model, Chains& chains, ChainClock& clock,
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

QUADRILLE_ON_DEMAND
std::vector<std::vector<double>> marginals_of(const ChainModel<>& model, std::span<const double> tally) {
  std::vector<std::vector<double>> marginals;
  for (Variable v = 0; v < model.size(); ++v) {
    const std::span<const double> counts = tally.subspan(model.label_start(v), model.unaries(v).size());
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    for (double& entry : marginals.emplace_back(counts.begin(), counts.end())) entry /= total;
  }
  return marginals;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
