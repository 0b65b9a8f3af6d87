// One image of a pair: its colours at each size, and the features by which its pixels are matched.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "common/images.hpp"
#include "stereo/part.hpp"
#include "stereo/workers.hpp"

namespace stereo {

/// Each channel gets the same mean and deviation, whatever the camera's gain, offset and white balance.
[[nodiscard]] inline program::ColourImage normalised(program::ColourImage image, const Part& part) {
  constexpr double deviation = 50;
  Eigen::Array3d sum = Eigen::Array3d::Zero();
  Eigen::Array3d squares = Eigen::Array3d::Zero();
  for (const program::Colour& pixel : std::span(&image(part.band_start(), 0), part.band().own_rows() * image.cols())) {
    sum += pixel.cast<double>();
    squares += pixel.cast<double>().square();
  }
  const double pixels = part.level().size();
  const Eigen::Array3d mean = part.sum(sum) / pixels;
  const Eigen::Array3d variance = part.sum(squares) / pixels - mean.square();
  // A channel that holds little but noise must not outweigh the others.
  const program::Colour gain = (deviation / variance.max(variance.maxCoeff() / 16 + 1e-9).sqrt()).cast<float>();
  const program::Colour centre = mean.cast<float>();
  for (Eigen::Index k = 0; k < image.size(); ++k) image(k) = (image(k) - centre) * gain;
  return image;
}

/// From a part of one level to that of the next coarser one.
[[nodiscard]] inline program::ColourImage halved(const program::ColourImage& image, const Part& part) {
  const Part coarser = part.coarser();
  program::ColourImage half(coarser.rows(), coarser.level().columns());
  for (int y = 0; y < half.rows(); ++y) {
    const int first = 2 * (coarser.top() + y) - part.top();
    const int above = std::clamp(first, 0, part.rows() - 1);
    const int below = std::clamp(first + 1, 0, part.rows() - 1);
    for (Eigen::Index x = 0; x < half.cols(); ++x) {
      const Eigen::Index right = std::min(2 * x + 1, image.cols() - 1);
      half(y, x) = (image(above, 2 * x) + image(above, right) + image(below, 2 * x) + image(below, right)) / 4;
    }
  }
  coarser.trade_margins(half);
  return half;
}

[[nodiscard]] inline float distance(const program::Colour& difference) {
  return (std::abs(difference[0]) + std::abs(difference[1]) + std::abs(difference[2])) / 3;
}

/// Planes of bytes, of a normalised image.
struct Features {
  /// A bit for each of the 24 neighbours within two pixels, set if that is brighter (Zabih and Woodfill, 1994).
  static constexpr int census = 0;
  /// The gradient of the brightness, and then half of each colour. 128 stands for 0.
  static constexpr int across = 3, down = 4, colour = 5;
  static constexpr int count = 8;

  std::array<program::GreyImage, count> planes;
};

/// With `margin` more pixels on each side, which are copies of the outermost ones.
[[nodiscard]] inline qd::Image<float> brightness(const program::ColourImage& image, int margin) {
  qd::Image<float> grey(image.rows() + 2 * margin, image.cols() + 2 * margin);
  for (Eigen::Index y = 0; y < grey.rows(); ++y) {
    const program::Colour* const row = &image(std::clamp<Eigen::Index>(y - margin, 0, image.rows() - 1), 0);
    for (Eigen::Index x = 0; x < grey.cols(); ++x)
      grey(y, x) = row[std::clamp<Eigen::Index>(x - margin, 0, image.cols() - 1)].mean();
  }
  return grey;
}

[[nodiscard]] inline Features features_of(const program::ColourImage& image, const Workers& workers) {
  constexpr int radius = 2;
  constexpr float noise = 0.7F;  // A neighbour is brighter only by more than this.
  const auto columns = static_cast<int>(image.cols());
  const qd::Image<float> grey = brightness(image, radius);
  const Eigen::Index below = grey.cols();
  const auto byte = [](float value) {
    return static_cast<std::uint8_t>(std::clamp(static_cast<int>(value + 128.5F), 0, 255));
  };
  Features features;
  for (program::GreyImage& plane : features.planes) plane.setZero(image.rows(), columns);
  workers.for_rows(image.rows(), [&](int y) {
    const float* const own = &grey(y + radius, radius);
    const auto row = [&](int plane) { return &features.planes[plane](y, 0); };
    for (int dy = -radius, bit = 0; dy <= radius; ++dy) {
      for (int dx = -radius; dx <= radius; ++dx) {
        if (dy == 0 && dx == 0) continue;
        const float* const neighbour = own + dy * below + dx;
        std::uint8_t* const bits = row(Features::census + bit++ / 8);
        for (int x = 0, end = columns; x < end; ++x) bits[x] = 2 * bits[x] + (neighbour[x] > own[x] + noise ? 1 : 0);
      }
    }
    for (int x = 0; x < columns; ++x) {
      row(Features::across)[x] = byte(2 * (own[x + 1] - own[x - 1]));
      row(Features::down)[x] = byte(own[x + below] - own[x - below]);
      for (int channel = 0; channel < 3; ++channel) row(Features::colour + channel)[x] = byte(image(y, x)[channel] / 2);
    }
  });
  return features;
}

}  // namespace stereo
