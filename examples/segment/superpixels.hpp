// SLIC superpixels (Achanta, Shaji, Smith, Lucchi, Fua and Suesstrunk, PAMI 2012): k-means on colour and position, in
// which a centre competes only for the pixels near it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "common/images.hpp"

namespace segment {

/// The pixels of each superpixel, numbered row by row. They start as squares of `side` pixels. A step of `side` counts
/// as much as a colour difference of `compactness`.
[[nodiscard]] inline std::vector<std::vector<quadrille::Variable>> superpixels(const program::ColourImage& image,
                                                                               int side, float compactness) {
  using Point = Eigen::Matrix<float, 5, 1>;
  const float scale = compactness / static_cast<float>(side);
  const auto point = [&](int y, int x) {
    const program::Colour& colour = image(y, x);
    return Point(scale * static_cast<float>(y), scale * static_cast<float>(x), colour[0], colour[1], colour[2]);
  };
  const int columns = (static_cast<int>(image.cols()) + side - 1) / side;
  std::vector<Point> centres(static_cast<std::size_t>((image.rows() + side - 1) / side) * columns, Point::Zero());
  quadrille::Image<int> owner(image.rows(), image.cols());
  for (int y = 0; y < image.rows(); ++y) {
    for (int x = 0; x < image.cols(); ++x) owner(y, x) = y / side * columns + x / side;
  }

  const auto move_centres = [&] {
    std::vector<Point> sums(centres.size(), Point::Zero());
    std::vector<float> counts(centres.size());
    for (int y = 0; y < image.rows(); ++y) {
      for (int x = 0; x < image.cols(); ++x) {
        sums[owner(y, x)] += point(y, x);
        ++counts[owner(y, x)];
      }
    }
    for (std::size_t k = 0; k < centres.size(); ++k) {
      if (counts[k] > 0) centres[k] = sums[k] / counts[k];
    }
  };
  const auto claim_pixels = [&](int k, quadrille::Image<float>& nearest) {
    const int row = static_cast<int>(std::lrint(centres[k][0] / scale));
    const int column = static_cast<int>(std::lrint(centres[k][1] / scale));
    for (int y = std::max(0, row - side); y < std::min<Eigen::Index>(image.rows(), row + side + 1); ++y) {
      for (int x = std::max(0, column - side); x < std::min<Eigen::Index>(image.cols(), column + side + 1); ++x) {
        const Point difference = point(y, x) - centres[k];
        const float distance = difference.dot(difference);
        owner(y, x) = distance < nearest(y, x) ? k : owner(y, x);
        nearest(y, x) = std::min(distance, nearest(y, x));
      }
    }
  };
  for (int round = 0; round < 5; ++round) {
    move_centres();
    quadrille::Image<float> nearest =
        quadrille::Image<float>::Constant(image.rows(), image.cols(), std::numeric_limits<float>::max());
    for (int k = 0; k < std::ssize(centres); ++k) claim_pixels(k, nearest);
  }

  std::vector<std::vector<quadrille::Variable>> members(centres.size());
  quadrille::Variable pixel = 0;
  for (const int k : std::span(owner.data(), owner.size())) members[k].push_back(pixel++);
  std::erase_if(members, [](const auto& pixels) { return pixels.empty(); });
  return members;
}

}  // namespace segment
