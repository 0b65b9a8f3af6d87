// What the user has marked: 255 foreground, 128 unknown, 0 background, and 64 background to learn colours from.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "common/images.hpp"

namespace segment {

using Mask = quadrille::Image<bool>;

/// Masks of the background, then of the foreground.
struct Trimap {
  std::array<Mask, 2> known;
  std::array<Mask, 2> samples;  ///< The pixels to learn colours from.

  [[nodiscard]] bool is_unknown(int pixel) const { return !known[0](pixel) && !known[1](pixel); }
};

/// Throws `InvalidInput` for another size than the image's, another value than the four, or a side that is missing.
[[nodiscard]] inline Trimap read_trimap(const std::string& path, const program::ColourImage& image) {
  using program::require;
  const quadrille::Image<float> grey = program::read_grey(path);
  require(grey.rows() == image.rows() && grey.cols() == image.cols(), path, ": the trimap is ", grey.cols(), " x ",
          grey.rows(), " pixels, but the image is ", image.cols(), " x ", image.rows());
  // Conversions between 8 and 16 bits move a value by up to 1.
  const auto marked = [&](float value) { return Mask((grey - value).abs() < 1.5F); };
  const Mask sampled = marked(64);
  Trimap trimap;
  trimap.known = {Mask(marked(0) || sampled), marked(255)};
  trimap.samples = {sampled.any() ? sampled : trimap.known[0], trimap.known[1]};

  const Mask valid = trimap.known[0] || trimap.known[1] || marked(128);
  const Eigen::Index at = std::find(valid.data(), valid.data() + valid.size(), false) - valid.data();
  if (at < valid.size()) {
    program::fail(path, ": the pixel at x = ", at % grey.cols(), ", y = ", at / grey.cols(), " is ", grey(at),
                  ", but a trimap holds only 0, 64, 128 and 255; draw it with a hard brush and save it as PNG");
  }
  require(trimap.known[1].any(), path, ": the trimap has no foreground; mark some pixels with 255");
  require(trimap.known[0].any(), path, ": the trimap has no background; mark some pixels with 0 or 64");
  return trimap;
}

/// How far each pixel is from the nearest one of `marks`, to about 2%, by the 5 x 5 chamfer method (Borgefors, 1986).
[[nodiscard]] inline quadrille::Image<float> distance_from(const Mask& marks) {
  struct Step {
    int dy, dx;
    float length;
  };
  constexpr std::array<Step, 8> steps = {{{0, -1, 1},
                                          {-1, 0, 1},
                                          {-1, -1, 1.4F},
                                          {-1, 1, 1.4F},
                                          {-1, -2, 2.1969F},
                                          {-1, 2, 2.1969F},
                                          {-2, -1, 2.1969F},
                                          {-2, 1, 2.1969F}}};
  constexpr int margin = 2;
  constexpr float far = 1e9F;
  using Distances = quadrille::Image<float>;
  Distances padded = Distances::Constant(marks.rows() + 2 * margin, marks.cols() + 2 * margin, far);
  padded.block(margin, margin, marks.rows(), marks.cols()) = (!marks).cast<float>() * far;
  // Down from the top left, and the same on the image turned by half.
  for (int pass = 0; pass < 2; ++pass, std::reverse(padded.data(), padded.data() + padded.size())) {
    for (int y = margin; y < margin + marks.rows(); ++y) {
      for (int x = margin; x < margin + marks.cols(); ++x) {
        for (const auto [dy, dx, length] : steps)
          padded(y, x) = std::min(padded(y, x), padded(y + dy, x + dx) + length);
      }
    }
  }
  return padded.block(margin, margin, marks.rows(), marks.cols());
}

}  // namespace segment
