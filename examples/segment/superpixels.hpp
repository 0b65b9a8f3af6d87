// SLIC superpixels (Achanta, Shaji, Smith, Lucchi, Fua and Suesstrunk, PAMI 2012): k-means on colour and position, in
// which a centre competes only for the pixels near it.
#pragma once

#include <algorithm>
#include <limits>
#include <opencv2/core.hpp>
#include <vector>

#include "quadrille/core/types.hpp"

namespace segment {

/// The pixels of each superpixel, numbered row by row. They start as squares of `side` pixels. A step of `side` counts
/// as much as a colour difference of `compactness`.
[[nodiscard]] inline std::vector<std::vector<quadrille::Variable>> superpixels(const cv::Mat3f& image, int side,
                                                                               float compactness) {
  using Point = cv::Vec<float, 5>;
  const float scale = compactness / static_cast<float>(side);
  const auto point = [&](int y, int x) {
    const cv::Vec3f& colour = image(y, x);
    return Point(scale * static_cast<float>(y), scale * static_cast<float>(x), colour[0], colour[1], colour[2]);
  };
  const int columns = (image.cols + side - 1) / side;
  std::vector<Point> centres(static_cast<std::size_t>((image.rows + side - 1) / side) * columns);
  cv::Mat1i owner(image.size());
  for (int y = 0; y < image.rows; ++y) {
    for (int x = 0; x < image.cols; ++x) owner(y, x) = y / side * columns + x / side;
  }

  const auto move_centres = [&] {
    std::vector<Point> sums(centres.size());
    std::vector<float> counts(centres.size());
    for (int y = 0; y < image.rows; ++y) {
      for (int x = 0; x < image.cols; ++x) {
        sums[owner(y, x)] += point(y, x);
        ++counts[owner(y, x)];
      }
    }
    for (std::size_t k = 0; k < centres.size(); ++k) centres[k] = counts[k] > 0 ? sums[k] / counts[k] : centres[k];
  };
  const auto claim_pixels = [&](int k, cv::Mat1f& nearest) {
    const int row = cvRound(centres[k][0] / scale);
    const int column = cvRound(centres[k][1] / scale);
    for (int y = std::max(0, row - side); y < std::min(image.rows, row + side + 1); ++y) {
      for (int x = std::max(0, column - side); x < std::min(image.cols, column + side + 1); ++x) {
        const Point difference = point(y, x) - centres[k];
        const float distance = difference.dot(difference);
        owner(y, x) = distance < nearest(y, x) ? k : owner(y, x);
        nearest(y, x) = std::min(distance, nearest(y, x));
      }
    }
  };
  for (int round = 0; round < 5; ++round) {
    move_centres();
    cv::Mat1f nearest(image.size(), std::numeric_limits<float>::max());
    for (int k = 0; k < std::ssize(centres); ++k) claim_pixels(k, nearest);
  }

  std::vector<std::vector<quadrille::Variable>> members(centres.size());
  quadrille::Variable pixel = 0;
  for (const int k : owner) members[k].push_back(pixel++);
  std::erase_if(members, [](const auto& pixels) { return pixels.empty(); });
  return members;
}

}  // namespace segment
