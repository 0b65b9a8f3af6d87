// What the user has marked: 255 foreground, 128 unknown, 0 background, and 64 background to learn colours from.
#pragma once

#include <array>
#include <cmath>
#include <opencv2/core.hpp>
#include <string>

#include "common/images.hpp"

namespace segment {

/// Masks of the background, then of the foreground.
struct Trimap {
  std::array<cv::Mat1b, 2> known;
  std::array<cv::Mat1b, 2> samples;  ///< The pixels to learn colours from.

  [[nodiscard]] bool is_unknown(int pixel) const { return known[0](pixel) == 0 && known[1](pixel) == 0; }
};

/// Throws `InvalidInput` for another size than the image's, another value than the four, or a side that is missing.
[[nodiscard]] inline Trimap read_trimap(const std::string& path, cv::Size size) {
  using quadrille::detail::require;
  const cv::Mat1f grey = program::to_mat(program::read_grey(path));
  require(grey.size() == size, path, ": the trimap is ", grey.cols, " x ", grey.rows, " pixels, but the image is ",
          size.width, " x ", size.height);
  // Conversions between 8 and 16 bits move a value by up to 1.
  const auto marked = [&](float value) { return cv::Mat1b(cv::abs(grey - value) < 1.5); };
  const cv::Mat1b sampled = marked(64);
  Trimap trimap;
  trimap.known = {cv::Mat1b(marked(0) | sampled), marked(255)};
  trimap.samples = {cv::countNonZero(sampled) > 0 ? sampled : trimap.known[0], trimap.known[1]};

  double valid = 0;
  cv::Point at;
  cv::minMaxLoc(trimap.known[0] | trimap.known[1] | marked(128), &valid, nullptr, &at);
  require(valid > 0, path, ": the pixel at x = ", at.x, ", y = ", at.y, " is ", grey(at),
          ", but a trimap holds only 0, 64, 128 and 255; draw it with a hard brush and save it as PNG");
  require(cv::countNonZero(trimap.known[1]) > 0, path, ": the trimap has no foreground; mark some pixels with 255");
  require(cv::countNonZero(trimap.known[0]) > 0, path, ": the trimap has no background; mark some pixels with 0 or 64");
  return trimap;
}

}  // namespace segment
