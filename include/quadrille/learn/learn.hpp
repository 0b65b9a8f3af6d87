// Learns a texture prior from clean images.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "quadrille/learn/restore.hpp"

namespace quadrille {

struct LearnOptions {
  double noise = 0.6;  ///< The share of pixels that will have been replaced by a uniform level.
  Label levels = 2;
  PriorKind kind = PriorKind::mixture;
  int patch = 0;     ///< The side of the patches, from 2 to 64; 0 lets the kind choose.
  int patterns = 0;  ///< The most clusters of each layer; 0 lets the kind choose.
  /// A second clean image, to tune on. Without one, the last third of the longer side is held out.
  Image<Label> validation = {};
  std::uint64_t seed = 0;
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

struct LearnedTexture : Report {
  TexturePrior prior;
  /// The mean absolute error on the noisy validation image, before that image joined the training data.
  double validation_error = 0;
};

namespace detail {

inline void check_learn_options(const LearnOptions& options) {
  check_levels(options.levels);
  check_noise(options.noise);
  require(options.patch == 0 || options.patch >= 2, "a patch needs a side of at least 2, not ", options.patch);
  require_within(options.patch, max_patch_side, "the side of a patch");
  require(options.patterns >= 0, "the number of patterns must be at least 1, not ", options.patterns);
}

inline namespace QUADRILLE_BUILD {

template <Cost T>
[[nodiscard]] LearnedTexture run_learn(const Image<Label>& image, const LearnOptions& options, Run& run);

}  // namespace QUADRILLE_BUILD
}  // namespace detail

/// Counts shifts and clusters of patches in a clean image, tunes their weights on a noisy copy of the validation image,
/// and then counts again in both. Pixels are levels; see `to_levels`. Large images are sampled, so the time hardly
/// grows with them. Stopped early, it returns a usable prior with rougher weights.
///
/// Throws `InvalidInput` for bad options, a level out of range, or an image smaller than the patch.
template <std::same_as<float> T = float>
[[nodiscard, QUADRILLE_ENTRY]] LearnedTexture learn_texture(const Image<Label>& image,
                                                            const LearnOptions& options = {}) {
  detail::Run run(options.threads, options.time_limit, options.progress);
  return detail::run_learn<T>(image, options, run);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/learn_impl.hpp"
#endif
