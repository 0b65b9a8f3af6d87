// The costs that a prior's counts stand for.
#pragma once

#include <numeric>

#include "quadrille/learn/texture_prior.hpp"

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

/// The cost of each level, whatever its surroundings.
[[nodiscard]] inline std::vector<double> level_costs(const TexturePrior& prior, double weight) {
  std::vector<double> costs = frequencies(prior.level_counts, 1);
  for (double& cost : costs) cost = -weight * std::log(cost);
  return costs;
}

/// No cluster holds a level to be rarer than this.
inline constexpr double least_frequency = 1e-3;

/// Writes the frequencies of cluster `q` by pixel and level, smoothed towards the neighbouring levels and towards
/// uniform. Its deviation function has the weights -log of these, and the offset -log of its share of the patches.
inline void cluster_frequencies(const PatchLayer& layer, std::size_t levels, std::size_t q, std::span<double> shares) {
  constexpr double spill = 0.1;
  const int* const counts = layer.counts.data() + q * shares.size();
  for (std::size_t k = 0; k < shares.size() && levels == 2; k += 2) {
    const double scale = 1 / (1.0 + counts[k] + counts[k + 1]);
    for (const std::size_t l : {k, k + 1}) shares[l] = std::max((counts[l] + 0.5) * scale, least_frequency);
  }
  for (std::size_t k = 0; k < shares.size() && levels > 2; k += levels) {
    double total = 0;
    for (std::size_t l = k; l < k + levels; ++l) {
      const double beside = (l > k ? counts[l - 1] : 0.0) + (l + 1 < k + levels ? counts[l + 1] : 0.0);
      total += shares[l] = counts[l] + spill * beside + 1.0 / static_cast<double>(levels);
    }
    for (std::size_t l = k; l < k + levels; ++l) shares[l] = std::max(shares[l] / total, least_frequency);
  }
}

[[nodiscard]] inline std::vector<double> cluster_offsets(const PatchLayer& layer) {
  std::vector<double> offsets = frequencies(layer.members, 0);
  for (double& offset : offsets) offset = -std::log(offset);
  return offsets;
}

/// -log of how much less likely a pixel is to show any one other level than its own.
[[nodiscard]] inline double mismatch_cost(const TexturePrior& prior) {
  return prior.noise > 0 ? std::log1p((1 - prior.noise) * prior.levels / prior.noise) : infinity;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
