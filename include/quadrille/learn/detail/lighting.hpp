// The black and the white of an image of two levels, as they vary with the light.
//
// White is bilinear between the centres of blocks. Black is a linear function of white, which covers both a shadow and
// a glare. A pixel is one of the two plus Gaussian noise, clipped at 0 and 255.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "quadrille/learn/detail/field.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Whether a grey stands for all that lie below it (-1), for all above it (1), or only for itself (0).
[[nodiscard]] inline int clipped_side(double grey) { return int{grey == 255} - int{grey == 0}; }

/// -log of the chance that a standard normal number is above z.
[[nodiscard]] inline double tail_cost(double z) {
  if (z < 20) return -std::log(std::erfc(z / std::numbers::sqrt2) / 2);
  return z * z / 2 + std::log(z * std::sqrt(2 * std::numbers::pi));
}

/// -log of the likelihood of a grey under Gaussian noise, less log(deviation sqrt(2 pi)) unless it is clipped.
[[nodiscard]] inline double grey_cost(double grey, double mean, double deviation) {
  const double z = (grey - mean) / deviation;
  return clipped_side(grey) == 0 ? z * z / 2 : tail_cost(clipped_side(grey) * z);
}

/// The two levels and the noise at one place.
struct Tones {
  double black, white, deviation;

  [[nodiscard]] double contrast() const { return white - black; }
  [[nodiscard]] double middle() const { return (black + white) / 2; }
  [[nodiscard]] double relative_deviation() const { return deviation / contrast(); }
};

/// By default, even light from 0 to 255.
struct Lighting {
  Box blocks = {0, 0, 1, 1};
  double block_height = 1, block_width = 1;
  std::vector<double> whites = {255};
  double black_offset = 0, black_slope = 0;        // Black as a function of white.
  double variance_offset = 1, variance_slope = 0;  // The noise's variance as a function of the squared contrast.
  double least_contrast = 1;

  [[nodiscard]] std::size_t block_of(int y, int x) const {
    return blocks.index(static_cast<int>((y + 0.5) / block_height), static_cast<int>((x + 0.5) / block_width));
  }

  [[nodiscard]] Tones tones(double white) const {
    const double contrast = std::max(least_contrast, white - black_offset - black_slope * white);
    return {white - contrast, white, std::sqrt(variance_offset + variance_slope * contrast * contrast)};
  }

  [[nodiscard]] Tones brightest() const { return tones(*std::max_element(whites.begin(), whites.end())); }
  [[nodiscard]] Tones darkest() const { return tones(*std::min_element(whites.begin(), whites.end())); }

  /// Beyond the outermost centres, white goes on in a straight line.
  [[nodiscard]] Tones at(int y, int x) const {
    const double row = (y + 0.5) / block_height - 0.5;
    const double column = (x + 0.5) / block_width - 0.5;
    const int top = std::max(0, std::min(static_cast<int>(row), blocks.bottom - 2));
    const int left = std::max(0, std::min(static_cast<int>(column), blocks.right - 2));
    const auto along = [&](int r) {
      const double first = whites[blocks.index(r, left)];
      return first + (column - left) * (whites[blocks.index(r, std::min(left + 1, blocks.right - 1))] - first);
    };
    return tones(along(top) + (row - top) * (along(std::min(top + 1, blocks.bottom - 1)) - along(top)));
  }
};

}  // namespace quadrille::detail::QUADRILLE_ISA
