// A photograph of a texture as a small image to learn from.
#pragma once

#include <string>

#include "common/images.hpp"

namespace program {

/// A photograph, blurred and reduced to 256 x 256.
[[nodiscard]] inline cv::Mat1f reduced_texture(const std::string& path) {
  cv::Mat1f grey = to_mat(read_grey(path));
  cv::GaussianBlur(grey, grey, {}, 1.5);
  cv::resize(grey, grey, {256, 256}, 0, 0, cv::INTER_AREA);
  return grey;
}

/// Sets each pixel of the reduced photograph by whether it is lighter than its surroundings, which takes out uneven
/// lighting.
[[nodiscard]] inline quadrille::Image<quadrille::Label> binary_texture(const std::string& path) {
  const cv::Mat1f grey = reduced_texture(path);
  cv::Mat1f surroundings;
  cv::GaussianBlur(grey, surroundings, {}, 12);
  quadrille::Image<quadrille::Label> texture(grey.rows, grey.cols);
  std::transform(grey.begin(), grey.end(), surroundings.begin(), texture.data(), std::greater());
  return texture;
}

}  // namespace program
