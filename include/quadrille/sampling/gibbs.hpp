// Gibbs sampling: labellings drawn from exp(-energy), one variable at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/sampling/detail/chain_runs.hpp"

namespace quadrille {

struct GibbsOptions {
  int chains = 64;  ///< Each gives one sample. Sixteen take about the time of one.
  /// Sweeps over all variables. The first half are a burn-in, and the marginals come from the second.
  int max_iterations = 1000;
  /// Where every chain starts. Without them the burn-in anneals from the unaries, which also finds allowed labellings.
  Labels initial_labels = {};
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

struct Samples : Report {
  std::vector<Labels> labellings;  ///< The last state of each chain whose burn-in found a finite energy.
  std::vector<double> energies;
  std::vector<std::vector<double>> marginals;  ///< Over those chains. Empty if there is none.
};

namespace detail {

inline Samples run_gibbs(const ChainModel& model, const GibbsOptions& options, Run& run) {
  struct Block {
    Samples samples;
    std::vector<double> tally;
  };
  std::vector<Block> blocks(chain_blocks(options.chains, options.max_iterations));
  Samples result;
  result.methods = {"gibbs"};
  if (model.plainly_infeasible()) {
    result.status = Status::infeasible;
    return result;
  }
  parallel_for(blocks.size(), run.threads(), [&](std::size_t number, int worker) {
    if (number > 0 && run.expired()) return;
    ChainClock clock(run, "gibbs", options.max_iterations, number, blocks.size(), worker);
    Chains chains(model, options.seed, number);
    if (options.initial_labels.size() == 0) {
      anneal(chains, clock, 0.5);
    } else {
      for (chains.start_from(options.initial_labels); clock.tick() < 0.5;) chains.sweep({});
    }
    PerChain<double> energies = chains.energy();
    const auto wanted = options.chains - static_cast<int>(number) * block_chains;
    const auto counted = per_chain([&](int c) { return c < wanted && energies[c] < infinity ? 1.0 : 0.0; });
    Block& block = blocks[number];
    block.tally = tally_sweeps(model, chains, clock, counted);
    block.samples.iterations = clock.sweeps_done();
    energies = chains.energy();
    for (int chain = 0; chain < block_chains; ++chain) {
      if (counted[chain] == 0) continue;
      block.samples.labellings.push_back(chains.labels(chain));
      block.samples.energies.push_back(energies[chain]);
    }
  });

  std::vector<double> tally(model.label_start(model.size()));
  for (Block& block : blocks) {
    std::ranges::move(block.samples.labellings, std::back_inserter(result.labellings));
    std::ranges::copy(block.samples.energies, std::back_inserter(result.energies));
    std::ranges::transform(block.tally, tally, tally.begin(), std::plus());
  }
  result.iterations = blocks[0].samples.iterations;
  result.stop = result.iterations < options.max_iterations ? Stop::time : Stop::iterations;
  if (result.labellings.empty()) return result;
  result.status = Status::approximate;
  result.marginals = marginals_of(model, tally);
  return result;
}

}  // namespace detail

/// Runs independent chains. A sweep costs, for each factor and each label of each of its variables, one look-up in a
/// table or one call of a wide potential. Nothing shows whether the chains have mixed: strong couplings and hard
/// constraints hold each chain in one mode. The status is `unreliable` if no chain found a finite energy.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` past `limits::working_bytes`.
template <Graph G>
[[nodiscard]] Samples gibbs_sampling(const G& graph, const GibbsOptions& options = {}) {
  detail::Run run(options);
  const auto& model = detail::as_factor_graph(graph);
  if (options.initial_labels.size() > 0) model.check_labels(options.initial_labels);
  Samples result = detail::run_gibbs(detail::ChainModel(model), options, run);
  run.finish(result);
  return result;
}

}  // namespace quadrille
