// A learned texture: counts from the training images, and the weights that turn them into costs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/learn/levels.hpp"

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

/// What `learn_texture` finds and `restore_texture` uses. `write_prior` saves it.
struct TexturePrior {
  PriorKind kind = PriorKind::mixture;
  Label levels = 2;
  double noise = 0;                    ///< The share of pixels that are replaced by a uniform level.
  std::vector<int> level_counts = {};  ///< How often each level was seen.
  double level_weight = 0;             ///< Of each pixel's cost -log(frequency of its level).
  /// A mixture's shifts send their messages after its patches, whose summed messages are then scaled by this.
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
  int signs = 0;
  for (const int count : counts) signs |= count;
  require(signs >= 0, what, ": a count is negative");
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
    require(!layer.members.empty() && *std::min_element(layer.members.begin(), layer.members.end()) > 0,
            "a layer needs clusters, and each needs members");
    check_counts(layer.counts, layer.members.size() * layer.side * layer.side * levels, "a layer of the prior");
  }
}

}  // namespace detail
}  // namespace quadrille
