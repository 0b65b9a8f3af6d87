// Weights for the pairs of neighbouring pixels, from their colours.
#pragma once

#include <algorithm>
#include <climits>
#include <concepts>
#include <vector>

#include "common/images.hpp"

namespace program {

/// `weigh(difference of the two colours)` for each pair of `Grid::pairs({dy, dx})`, in its order. `dy` is at least 0.
/// Only the pairs that start in so many `rows` from `top` are taken.
template <std::invocable<Colour> Weigh>
[[nodiscard]] std::vector<double> contrast_weights(const ColourImage& image, int dy, int dx, Weigh weigh, int top = 0,
                                                   int rows = INT_MAX) {
  std::vector<double> weights;
  weights.reserve(std::min<Eigen::Index>(rows, image.rows()) * image.cols());
  for (int y = top; y - top < rows && y + dy < image.rows(); ++y) {
    for (int x = std::max(0, -dx); x < image.cols() - std::max(0, dx); ++x) {
      weights.push_back(weigh(Colour(image(y, x) - image(y + dy, x + dx))));
    }
  }
  return weights;
}

}  // namespace program
