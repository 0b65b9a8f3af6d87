// A photograph of a texture as a binary image.
#pragma once

#include <string>

#include "common/images.hpp"

namespace program {

/// Blurs a photograph, reduces it to 256 x 256, and sets each pixel by whether it is lighter than its surroundings,
/// which takes out uneven lighting.
[[nodiscard]] inline quadrille::Image<quadrille::Label> binary_texture(const std::string& path) {
  cv::Mat1f grey = to_mat(read_grey(path));
  cv::Mat1f surroundings;
  cv::GaussianBlur(grey, grey, {}, 1.5);
  cv::resize(grey, grey, {256, 256}, 0, 0, cv::INTER_AREA);
  cv::GaussianBlur(grey, surroundings, {}, 12);
  quadrille::Image<quadrille::Label> texture(grey.rows, grey.cols);
  std::transform(grey.begin(), grey.end(), surroundings.begin(), texture.data(), std::greater());
  return texture;
}

}  // namespace program
