// Weights for the pairs of neighbouring pixels, from their colours.
#pragma once

#include <algorithm>
#include <concepts>
#include <opencv2/core.hpp>
#include <vector>

namespace program {

/// `weigh(difference of the two colours)` for each pair of `Grid::pairs({dy, dx})`, in its order. `dy` is at least 0.
template <std::invocable<cv::Vec3f> Weigh>
[[nodiscard]] std::vector<double> contrast_weights(const cv::Mat3f& image, int dy, int dx, Weigh weigh) {
  std::vector<double> weights;
  weights.reserve(image.total());
  for (int y = 0; y + dy < image.rows; ++y) {
    for (int x = std::max(0, -dx); x < image.cols - std::max(0, dx); ++x) {
      weights.push_back(weigh(image(y, x) - image(y + dy, x + dx)));
    }
  }
  return weights;
}

}  // namespace program
