// Restores a noisy or incomplete image under a learned texture prior.
#pragma once

#include <span>

#include "quadrille/learn/texture_graph.hpp"
#include "quadrille/passing/bp.hpp"

namespace quadrille {

/// For `restore_texture`.
struct RestoreOptions {
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes, beyond the prior and the input.
};

/// What `restore_texture` returns. The status is always `approximate`.
struct Restoration : Report {
  /// If the run was stopped, the pixels that it had not reached have their likeliest level, and missing ones 0.
  Image<Label> image;
  double energy = infinity;  ///< Of `image` in `texture_graph`; +inf if the run was stopped before it was summed.
};

namespace detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
[[nodiscard]] Restoration run_restore(const TexturePrior& prior, const NoisyImage& noisy, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// The likely clean image. Pixels of `noisy` are levels, or `missing_pixel`. Time is linear in the pixels. The work
/// goes by tiles, and only the result is as large as the image.
///
/// Throws `InvalidInput` for an inconsistent prior, a level out of range, an image smaller than the prior's smallest
/// patch, or one with every pixel missing; and `LimitExceeded` past the memory limit.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] Restoration restore_texture(const TexturePrior& prior, const Image<Label>& noisy,
                                                           const RestoreOptions& options = {}) {
  detail::Run run(options);
  return detail::run_restore(prior, {.levels = &noisy}, run);
}

/// The same from a cost for each pixel and level, which takes the place of the prior's noise: `costs[level](y, x)` is
/// -log of the likelihood of what was seen there, up to a constant for each pixel. +inf forbids a level. A pixel whose
/// levels all cost the same is missing. Also throws `InvalidInput` for NaN, -inf, or a pixel with no level left.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] Restoration restore_texture(const TexturePrior& prior,
                                                           std::span<const Image<float>> costs,
                                                           const RestoreOptions& options = {}) {
  detail::Run run(options);
  return detail::run_restore(prior, {.costs = costs}, run);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/restore_impl.hpp"
#endif
