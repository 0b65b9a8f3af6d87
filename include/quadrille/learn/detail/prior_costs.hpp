// The costs that a prior's counts stand for.
#pragma once

#include "quadrille/learn/texture_prior.hpp"
#include "quadrille/passing/detail/patch_functions.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Frequencies, after `extra` is added to each count.
[[nodiscard]] inline std::vector<double> frequencies(std::span<const int> counts, double extra) {
  const double total = std::accumulate(counts.begin(), counts.end(), extra * static_cast<double>(counts.size()));
  std::vector<double> shares;
  for (const int count : counts) shares.push_back((count + extra) / total);
  return shares;
}

/// -log of the joint frequency, less all that depends on one level alone, so that a shift adds no bias.
[[nodiscard]] inline std::vector<double> shift_costs(const TexturePrior& prior, const ShiftTerm& shift) {
  const std::size_t levels = prior.levels;
  const std::vector<double> shares = frequencies(prior.level_counts, 1);
  std::vector<double> costs = frequencies(shift.counts, 1);
  for (double& cost : costs) cost = -std::log(cost);
  for (const auto& [across, along] : {std::pair{levels, std::size_t{1}}, std::pair{std::size_t{1}, levels}}) {
    for (std::size_t a = 0; a < levels; ++a) {
      double mean = 0;
      for (std::size_t b = 0; b < levels; ++b) mean += shares[b] * costs[a * across + b * along];
      for (std::size_t b = 0; b < levels; ++b) costs[a * across + b * along] -= mean;
    }
  }
  return costs;
}

/// A function for each cluster: `-log share` and `-log p`, with frequencies smoothed towards the neighbouring levels
/// and towards uniform.
[[nodiscard]] inline PatchFunctions layer_functions(const PatchLayer& layer, std::size_t levels) {
  constexpr double least_frequency = 1e-3;
  const double spill = levels > 2 ? 0.1 : 0;
  PatchFunctions dense{static_cast<std::size_t>(layer.side) * layer.side, levels, frequencies(layer.members, 0), {}};
  for (double& offset : dense.offsets) offset = -std::log(offset);
  dense.weights.resize(layer.counts.size());
  for (std::size_t first = 0; first < layer.counts.size(); first += levels) {
    const int* const counts = &layer.counts[first];
    const std::span<double> weights = std::span(dense.weights).subspan(first, levels);
    for (std::size_t l = 0; l < levels; ++l) {
      const double beside = (l > 0 ? counts[l - 1] : 0.0) + (l + 1 < levels ? counts[l + 1] : 0.0);
      weights[l] = counts[l] + spill * beside + 1.0 / static_cast<double>(levels);
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight = -std::log(std::max(weight / total, least_frequency));
  }
  return dense;
}

/// -log of how much less likely a pixel is to show any one other level than its own.
[[nodiscard]] inline double mismatch_cost(const TexturePrior& prior) {
  return prior.noise > 0 ? std::log1p((1 - prior.noise) * prior.levels / prior.noise) : infinity;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
