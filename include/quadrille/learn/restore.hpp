// Restores a noisy or incomplete image under a learned texture prior.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/learn/texture_graph.hpp"
#include "quadrille/passing/bp.hpp"

namespace quadrille {

struct RestoreOptions {
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;
};

struct Restoration : Report {
  Image<Label> image;
  double energy = infinity;  ///< Of `image` in `texture_graph(prior, noisy)`.
};

namespace detail {
inline namespace QUADRILLE_BUILD {

template <Cost T>
[[nodiscard]] Restoration run_restore(const TexturePrior& prior, const Image<Label>& noisy, Run& run);

}  // namespace QUADRILLE_BUILD
}  // namespace detail

/// The likely clean image. Pixels of `noisy` are levels, or `missing_pixel`. Time and memory are linear in the pixels.
/// Throws `InvalidInput` for an inconsistent prior, a level out of range, an image smaller than the prior's smallest
/// patch, or one with every pixel missing.
template <std::same_as<float> T = float>
[[nodiscard, QUADRILLE_ENTRY]] Restoration restore_texture(const TexturePrior& prior, const Image<Label>& noisy,
                                                           const RestoreOptions& options = {}) {
  detail::Run run(options);
  return detail::run_restore<T>(prior, noisy, run);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/restore_impl.hpp"
#endif
