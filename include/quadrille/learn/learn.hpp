// Learns a texture prior from clean images.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "quadrille/learn/restore.hpp"

namespace quadrille {

/// For `learn_texture`.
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
  double memory_limit = infinity;  ///< Bytes, beyond the images.
};

/// The status is `approximate`; or `unreliable`, and the prior is not to be used.
struct LearnedTexture : Report {
  TexturePrior prior;
  /// The mean absolute error on the noisy validation image, before that image joined the training data.
  double validation_error = 0;
};

namespace detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
[[nodiscard]] LearnedTexture run_learn(const Image<Label>& image, const LearnOptions& options, Run& run);

}  // namespace detail::QUADRILLE_ISA

/// Counts shifts and clusters of patches in a clean image, tunes their weights on a noisy copy of the validation image,
/// and then counts again in both. Pixels are levels; see `to_levels`. Large images are sampled, so the time hardly
/// grows with them. Stopped early, it returns a prior with fewer layers, older counts or rougher weights; or, if it had
/// tuned none yet, the status `unreliable`.
///
/// Throws `InvalidInput` for bad options, a level out of range, or an image smaller than the patch; and
/// `LimitExceeded` past the memory limit.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] LearnedTexture learn_texture(const Image<Label>& image,
                                                            const LearnOptions& options = {}) {
  detail::Run run(options);
  return detail::run_learn(image, options, run);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/learn_impl.hpp"
#endif
