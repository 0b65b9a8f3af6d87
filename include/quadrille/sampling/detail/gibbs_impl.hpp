// The definition of `gibbs_sampling`.
#pragma once

#include "quadrille/sampling/detail/chain_runs.hpp"
#include "quadrille/sampling/gibbs.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
Samples run_gibbs(const FactorGraph<T>& graph, const GibbsOptions& options, Run& run) {
  if (options.initial_labels.size() > 0) graph.check_labels(options.initial_labels);
  Sampler<T> sampler(graph, options, sampler_bytes(graph, options.chains, true, true), "gibbs", run);
  std::vector<Samples> blocks(sampler.blocks());
  std::vector<std::vector<double>> tallies(sampler.blocks());
  Samples result;
  sampler.sample(result, [&](std::size_t number, Chains& chains, ChainClock& clock) {
    if (options.initial_labels.size() == 0) {
      anneal(chains, clock, 0.5);
    } else {
      for (chains.start_from(options.initial_labels.data()); clock.tick() < 0.5;) chains.sweep({}, {}, {});
    }
    PerChain<double> energies = chains.energy();
    const auto wanted = options.chains - static_cast<int>(number) * block_chains;
    PerChain<double> counted;
    for (int c = 0; c < block_chains; ++c) counted[c] = c < wanted && energies[c] < infinity ? 1 : 0;
    std::vector<double> tally = tally_sweeps(sampler.model(), chains, clock, counted);
    energies = chains.energy();
    tallies[number] = std::move(tally);
    for (int c = 0; c < block_chains; ++c) {
      if (counted[c] == 0) continue;
      blocks[number].labellings.push_back(chains.labels(c));
      blocks[number].energies.push_back(energies[c]);
    }
  });

  std::vector<double> tally(graph.total_labels());
  for (std::size_t b = 0; b < blocks.size(); ++b) {
    for (Labels& labels : blocks[b].labellings) result.labellings.push_back(std::move(labels));
    result.energies.insert(result.energies.end(), blocks[b].energies.begin(), blocks[b].energies.end());
    for (std::size_t k = 0; k < tallies[b].size(); ++k) tally[k] += tallies[b][k];
  }
  if (!result.labellings.empty()) {
    result.status = Status::approximate;
    result.marginals = marginals_of(sampler.model(), tally);
  }
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
