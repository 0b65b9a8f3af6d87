// The energy of an image under a texture prior, as in section 5 of Rother, Kohli, Feng and Jia (CVPR 2009).
#pragma once

#include <span>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/learn/texture_prior.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {

namespace detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
[[nodiscard]] FactorGraph<float> make_texture_graph(const TexturePrior& prior, const NoisyImage& noisy);

}  // namespace detail::QUADRILLE_ISA

/// The factor graph of a noisy image, with pixel (y, x) as variable `Grid(rows, columns)(y, x)`. A pixel may be
/// `missing_pixel`. Layers whose patches are larger than the image are left out. Throws `InvalidInput` for an
/// inconsistent prior or a level out of range.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] FactorGraph<float> texture_graph(const TexturePrior& prior, const Image<Label>& noisy) {
  return detail::make_texture_graph(prior, {.levels = &noisy});
}

/// The same from an image of costs for each level, as `restore_texture` takes them.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] FactorGraph<float> texture_graph(const TexturePrior& prior,
                                                                std::span<const Image<float>> costs) {
  return detail::make_texture_graph(prior, {.costs = costs});
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/texture_graph_impl.hpp"
#endif
