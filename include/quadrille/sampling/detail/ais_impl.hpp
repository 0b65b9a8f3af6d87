// The definition of annealed importance sampling.
#pragma once

#include <numbers>

#include "quadrille/sampling/ais.hpp"
#include "quadrille/sampling/detail/chain_runs.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a block of chains has found.
struct AisBlock {
  PerChain<double> log_weights = {};
  double greatest = -infinity;  ///< Of those.
  double least_energy = infinity;
  bool finished = false;
  std::vector<double> tally;  ///< Relative to the greatest weight.
};

QUADRILLE_ON_DEMAND
AisBlock run_ais_block(const ChainModel<>& model, Chains& chains, ChainClock& clock, bool marginals) {
  AisBlock block;
  block.log_weights = anneal(chains, clock, marginals ? 2.0 / 3 : 1);
  block.least_energy = merge_all<MinSum>(chains.energy());
  block.greatest = *std::max_element(block.log_weights.begin(), block.log_weights.end());
  if (marginals && block.greatest > -infinity) {
    PerChain<double> weights;
    for (int c = 0; c < block_chains; ++c) weights[c] = std::exp(block.log_weights[c] - block.greatest);
    block.tally = tally_sweeps(model, chains, clock, weights);
  }
  block.finished = true;
  return block;
}

/// The log of the mean weight, and a guess at its error: three standard errors, or, where a few weights rule the mean,
/// how far it falls short of what log-normal weights would give.
QUADRILLE_ON_DEMAND
std::pair<double, double> mean_weight(std::span<const AisBlock> blocks, double greatest) {
  const auto count = static_cast<double>(blocks.size() * block_chains);
  double sum = 0;
  double squares = 0;
  std::vector<double> finite;
  for (const AisBlock& block : blocks) {
    for (const double log_weight : block.log_weights) {
      sum += std::exp(log_weight - greatest);
      squares += std::exp(2 * (log_weight - greatest));
      if (log_weight > -infinity) finite.push_back(log_weight - greatest);
    }
  }
  const double standard_error = std::sqrt(std::max(0.0, squares / (sum * sum) - 1 / count));
  // Quantiles, since one stuck chain far below the rest says nothing about the upper tail.
  std::sort(finite.begin(), finite.end());
  const double median = finite[finite.size() / 2];
  const double deviation = finite[finite.size() * 84 / 100] - median;
  const double shortfall = median + deviation * deviation / 2 - std::log(sum / static_cast<double>(finite.size()));
  const bool few_rule = sum * sum < 8 * squares;
  return {greatest + std::log(sum / count), std::max(3 * standard_error, few_rule ? shortfall : 0)};
}

/// Fills in the estimate, its status, and the marginals if the blocks have tallies.
QUADRILLE_ON_DEMAND
void combine_blocks(const ChainModel<>& model, std::span<const AisBlock> blocks, bool marginals, Partition& result) {
  double greatest = -infinity;
  for (const AisBlock& block : blocks) {
    greatest = std::max(greatest, block.greatest);
    result.log_z_lower = std::max(result.log_z_lower, -block.least_energy);
  }
  if (greatest == -infinity) return;
  auto [log_z, error] = mean_weight(blocks, greatest);
  log_z -= model.constant();
  for (Variable v = 0; v < model.size(); ++v) log_z -= merge_all<SumProduct>(model.unaries(v));
  result.log_z = std::max(log_z, result.log_z_lower);
  result.indicative_error = error + (result.log_z - log_z);
  if (!(*result.indicative_error < std::numbers::ln10)) return;  // It is NaN after an overflow.

  result.status = Status::approximate;
  if (!marginals) return;
  std::vector<double> tally(model.label_start(model.size()));
  for (const AisBlock& block : blocks) {
    const double share = std::exp(block.greatest - greatest);
    for (std::size_t k = 0; k < block.tally.size(); ++k) tally[k] += share * block.tally[k];
  }
  result.marginals = marginals_of(model, tally);
}

template <Cost T>
double ais_bytes(const FactorGraph<T>& graph, const AisOptions& options) {
  return sampler_bytes(graph, options.chains, options.marginals, false);
}

template <Cost T>
Partition run_ais(const FactorGraph<T>& graph, const AisOptions& options, Run& run) {
  Sampler<T> sampler(graph, options, ais_bytes(graph, options), "ais", run);
  std::vector<AisBlock> blocks(sampler.blocks());
  Partition result;
  const bool any = sampler.sample(result, [&](std::size_t number, Chains& chains, ChainClock& clock) {
    blocks[number] = run_ais_block(sampler.model(), chains, clock, options.marginals);
  });
  std::erase_if(blocks, [](const AisBlock& block) { return !block.finished; });
  if (any) combine_blocks(sampler.model(), blocks, options.marginals, result);
  if (result.status == Status::infeasible) result.log_z_upper = -infinity;
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
