// How likely a colour is on one side of a segmentation: a smoothed histogram.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/images.hpp"

namespace segment {

class ColourModel {
 public:
  /// Learns from the pixels where `mask` is set. There is at least one.
  ColourModel(const program::ColourImage& image, const quadrille::Image<bool>& mask)
      : shares_(std::size_t{bins} * bins * bins) {
    const double share = 1.0 / static_cast<double>(mask.count());
    for (int pixel = 0; pixel < image.size(); ++pixel) {
      if (mask(pixel)) shares_[bin(image(pixel))] += share;
    }
    for (const int stride : {1, bins, bins * bins, 1, bins, bins * bins}) smooth(stride);
  }

  /// -log of the colour's share, with a hundredth spread over all colours for those never seen.
  [[nodiscard]] double cost(const program::Colour& colour) const {
    return -std::log(shares_[bin(colour)] + 0.01 / static_cast<double>(shares_.size()));
  }

 private:
  static constexpr int bins = 64;

  [[nodiscard]] static int bin(const program::Colour& colour) {
    const auto level = [&](int channel) {
      return static_cast<int>(std::clamp(colour[channel], 0.F, 255.F)) * bins / 256;
    };
    return (level(0) * bins + level(1)) * bins + level(2);
  }

  void smooth(int stride) {
    const std::vector<double> old = shares_;
    for (int k = 0; k < std::ssize(old); ++k) {
      const int level = k / stride % bins;
      shares_[k] = (2 * old[k] + old[level > 0 ? k - stride : k] + old[level + 1 < bins ? k + stride : k]) / 4;
    }
  }

  std::vector<double> shares_;
};

}  // namespace segment
