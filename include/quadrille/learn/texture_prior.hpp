// A learned texture: counts from the training images, and the weights that turn them into costs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "quadrille/learn/levels.hpp"
#include "quadrille/passing/detail/bp_envelope.hpp"

namespace quadrille {

/// What a prior puts on the patches of an image.
enum class PriorKind : std::uint8_t {
  mixture,   ///< Soft minima of deviation functions at several sizes. Each pixel is decided by its marginal.
  envelope,  ///< The deviation functions of Rother, Kohli, Feng and Jia, minimised by belief propagation.
  patterns,  ///< The same with hard patterns in place of deviation functions.
  pairwise   ///< Nothing: only the shifts.
};

[[nodiscard]] constexpr std::string_view to_string(PriorKind kind) {
  constexpr std::array<std::string_view, 4> names = {"mixture", "envelope", "patterns", "pairwise"};
  return names.at(static_cast<std::size_t>(kind));
}

/// A pairwise term on each pixel (y, x) and the pixel (y + dy, x + dx).
struct ShiftTerm {
  int dy = 0, dx = 0;
  double weight = 1;             ///< Of either sign.
  std::vector<int> counts = {};  ///< How often each pair of levels was seen, the second fastest.
};

/// Clusters of square patches, and a factor on every such patch whose corner is a multiple of `step`.
struct PatchLayer {
  int side = 0, step = 1;
  double weight = 1;              ///< Of each factor.
  double cap = infinity;          ///< The most that a patch costs, before the weight.
  std::vector<int> members = {};  ///< The patches in each cluster.
  std::vector<int> counts = {};   ///< By cluster, pixel and level: how many members have that level there.
};

struct TexturePrior {
  PriorKind kind = PriorKind::mixture;
  Label levels = 2;
  double noise = 0;                    ///< The share of pixels that are replaced by a uniform level.
  std::vector<int> level_counts = {};  ///< How often each level was seen.
  double level_weight = 0;             ///< Of each pixel's cost -log(frequency of its level).
  /// A mixture's shifts speak after its patches, whose summed messages are then scaled by this.
  double gain = 1;
  std::vector<ShiftTerm> shifts = {};
  std::vector<PatchLayer> layers = {};
};

namespace detail {

inline constexpr int max_patch_side = 64;
inline constexpr int max_shift = 1024;
/// Clusters x pixels x levels of one layer.
inline constexpr std::int64_t max_layer_counts = std::int64_t{1} << 26;

inline void check_counts(const std::vector<int>& counts, std::size_t size, std::string_view what) {
  require(counts.size() == size, what, ": expected ", size, " counts, but got ", counts.size());
  require(std::ranges::all_of(counts, [](int count) { return count >= 0; }), what, ": a count is negative");
}

inline void check_prior(const TexturePrior& prior) {
  const auto moderate = [](double weight) { return std::abs(weight) <= 1e6; };
  check_levels(prior.levels);
  check_noise(prior.noise);
  const std::size_t levels = prior.levels;
  check_counts(prior.level_counts, levels, "the levels of the prior");
  require(moderate(prior.level_weight) && moderate(prior.gain) && prior.gain >= 0,
          "a weight of the prior is out of range");
  for (const ShiftTerm& shift : prior.shifts) {
    const auto near = [](int offset) { return offset >= -max_shift && offset <= max_shift; };
    require((shift.dy != 0 || shift.dx != 0) && near(shift.dy) && near(shift.dx) && moderate(shift.weight),
            "the shift (", shift.dy, ", ", shift.dx, ") of weight ", shift.weight, " is out of range");
    check_counts(shift.counts, levels * levels, "a shift of the prior");
  }
  require(prior.layers.empty() == (prior.kind == PriorKind::pairwise), "a ", to_string(prior.kind),
          " prior cannot have ", prior.layers.size(), " layers of patches");
  for (const PatchLayer& layer : prior.layers) {
    require(layer.side >= 2 && layer.side <= max_patch_side && layer.step >= 1 && layer.step <= layer.side,
            "patches of side ", layer.side, " and step ", layer.step, " are out of range");
    require(layer.weight >= 0 && moderate(layer.weight) && layer.cap >= 0,
            "the weight or the cap of a layer is out of range");
    require(!layer.members.empty() && std::ranges::min(layer.members) > 0,
            "a layer needs clusters, and each needs members");
    check_counts(layer.counts, layer.members.size() * layer.side * layer.side * levels, "a layer of the prior");
  }
}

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
[[nodiscard]] inline DenseFunctions layer_functions(const PatchLayer& layer, std::size_t levels) {
  constexpr double least_frequency = 1e-3;
  const double spill = levels > 2 ? 0.1 : 0;
  DenseFunctions dense{static_cast<std::size_t>(layer.side) * layer.side, levels, frequencies(layer.members, 0), {}};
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

}  // namespace detail
}  // namespace quadrille
