// From the greys of a scan or a photograph to what `restore_texture` takes, whatever the lighting.
#pragma once

#include <vector>

#include "quadrille/learn/levels.hpp"

namespace quadrille {

/// As `to_levels`, but a NaN becomes `missing_pixel`, and sways nothing. Two levels are split halfway between the local
/// black and white, if the light varies enough to matter. Throws `InvalidInput` for an infinite grey, or only NaNs.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] Image<Label> scan_levels(const Image<float>& greys, Label levels);

/// The cost of each level at each pixel, under Gaussian noise whose deviation is `sigma` times the distance from black
/// to white. For two levels these are estimated from the image and follow its lighting, and `sigma` holds where the
/// light is brightest. More levels are evenly spaced greys from 0 to 255. A grey of exactly 0 or 255 counts as clipped,
/// and a NaN as missing. Throws as `scan_levels` does, and for a `sigma` that is not positive and finite.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] std::vector<Image<float>> scan_costs(const Image<float>& greys, Label levels,
                                                                    double sigma);

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/scan_impl.hpp"
#endif
