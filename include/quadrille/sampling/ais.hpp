// Annealed importance sampling (Neal, 2001): log Z from Gibbs chains that pass slowly from the unaries to the model.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/graph/convert.hpp"
#include "quadrille/sampling/detail/chain_runs.hpp"

namespace quadrille {

struct AisOptions {
  int chains = 64;            ///< Rounded up to a multiple of 16.
  int max_iterations = 1000;  ///< Sweeps of each chain. For marginals a third of them follow the annealing.
  bool marginals = false;
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;  ///< The chains anneal faster to end within it.
  ProgressCallback progress = {};
};

namespace detail {

struct AisBlock {
  PerChain<double> log_weights = {};
  double least_energy = infinity;
  int sweeps = 0;
  std::vector<double> tally;  // Relative to the block's greatest weight.
};

inline PerChain<double> relative_weights(const PerChain<double>& log_weights, double greatest) {
  return per_chain([&](int c) { return std::exp(log_weights[c] - greatest); });
}

inline AisBlock run_ais_block(const ChainModel& model, Chains chains, ChainClock clock, bool marginals) {
  AisBlock block;
  block.log_weights = anneal(chains, clock, marginals ? 2.0 / 3 : 1);
  block.least_energy = std::ranges::min(chains.energy());
  const double greatest = std::ranges::max(block.log_weights);
  if (marginals && greatest > -infinity) {
    block.tally = tally_sweeps(model, chains, clock, relative_weights(block.log_weights, greatest));
  }
  block.sweeps = clock.sweeps_done();
  return block;
}

/// The log of the mean weight, and a guess at its error: three standard errors, or, where a few weights rule the mean,
/// how far it falls short of what log-normal weights would give.
inline std::pair<double, double> mean_weight(std::span<const AisBlock> blocks, double greatest) {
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
  std::ranges::sort(finite);
  const double median = finite[finite.size() / 2];
  const double deviation = finite[finite.size() * 84 / 100] - median;
  const double shortfall = median + deviation * deviation / 2 - std::log(sum / static_cast<double>(finite.size()));
  const bool few_rule = sum * sum < 8 * squares;
  return {greatest + std::log(sum / count), std::max(3 * standard_error, few_rule ? shortfall : 0)};
}

inline Partition run_ais(const ChainModel& model, const AisOptions& options, Run& run) {
  std::vector<AisBlock> blocks(chain_blocks(options.chains, options.max_iterations));
  Partition result;
  result.methods = {"ais"};
  if (model.plainly_infeasible()) {
    result.status = Status::infeasible;
    result.log_z_upper = -infinity;
    return result;
  }
  parallel_for(blocks.size(), run.threads(), [&](std::size_t number, int worker) {
    if (number > 0 && run.expired()) return;
    const ChainClock clock(run, "ais", options.max_iterations, number, blocks.size(), worker);
    blocks[number] = run_ais_block(model, Chains(model, options.seed, number), clock, options.marginals);
  });
  std::erase_if(blocks, [](const AisBlock& block) { return block.sweeps == 0; });
  result.iterations = blocks[0].sweeps;
  result.stop = result.iterations < options.max_iterations ? Stop::time : Stop::iterations;

  double greatest = -infinity;
  for (const AisBlock& block : blocks) {
    greatest = std::max(greatest, std::ranges::max(block.log_weights));
    result.log_z_lower = std::max(result.log_z_lower, -block.least_energy);
  }
  if (greatest == -infinity) return result;
  auto [log_z, error] = mean_weight(blocks, greatest);
  log_z -= model.constant();
  for (Variable v = 0; v < model.size(); ++v) log_z -= merge_all<SumProduct>(model.unaries(v));
  result.log_z = std::max(log_z, result.log_z_lower);
  result.indicative_error = error + (result.log_z - log_z);
  if (*result.indicative_error >= std::numbers::ln10) return result;

  result.status = Status::approximate;
  if (!options.marginals) return result;
  std::vector<double> tally(model.label_start(model.size()));
  for (const AisBlock& block : blocks) {
    const double share = std::exp(std::ranges::max(block.log_weights) - greatest);
    for (std::size_t k = 0; k < block.tally.size(); ++k) tally[k] += share * block.tally[k];
  }
  result.marginals = marginals_of(model, tally);
  return result;
}

}  // namespace detail

/// An estimate of Z that is unbiased, for potentials of any kind and width, and the marginals if they are asked for. A
/// sweep costs what it does in `gibbs_sampling`. The lower bound is the weight of the best labelling that a chain ended
/// in. The status is `unreliable` if every chain ended forbidden, or the weights say that the estimate may be off by a
/// factor of ten; but a mode that no chain finds leaves no sign.
///
/// Throws `InvalidInput` for bad options, and `LimitExceeded` past `limits::working_bytes`.
template <Graph G>
[[nodiscard]] Partition annealed_importance_sampling(const G& graph, const AisOptions& options = {}) {
  detail::Run run(options);
  const auto& model = detail::as_factor_graph(graph);
  Partition result = detail::run_ais(detail::ChainModel(model), options, run);
  run.finish(result);
  return result;
}

}  // namespace quadrille
