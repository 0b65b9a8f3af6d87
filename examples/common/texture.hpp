// A photograph of a texture as a small image to learn from.
#pragma once

#include <string>

#include "common/images.hpp"

namespace program {

/// A photograph, blurred and reduced to 256 x 256.
[[nodiscard]] quadrille::Image<float> reduced_texture(const std::string& path);

/// Sets each pixel of the reduced photograph by whether it is lighter than its surroundings, which takes out uneven
/// lighting.
[[nodiscard]] quadrille::Image<quadrille::Label> binary_texture(const std::string& path);

}  // namespace program
