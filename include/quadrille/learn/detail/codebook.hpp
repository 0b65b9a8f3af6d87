// A few typical observations. The search for a patch's clusters takes each pixel for the nearest of them.
#pragma once

#include <array>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/learn/detail/observations.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// With K levels, code l < K favours level l, and code K is a missing pixel. A second set, from K + 1 on, favours each
/// level with another strength. An image of levels needs no second set, and its codes are exact.
class Codebook {
 public:
  struct Match {
    std::uint8_t code;
    float error;  // The largest difference in the cost of a level.
  };

  /// Each set is given by the cost of the levels that it does not favour.
  Codebook(Label levels, std::initializer_list<double> strengths) : levels_(levels) {
    for (const double strength : strengths) {
      for (Label k = 0; k < levels * levels; ++k)
        costs_.push_back(k / levels == k % levels ? 0 : static_cast<float>(strength));
      if (size() == levels_) costs_.resize(costs_.size() + levels_);
    }
  }

  /// Fits two sets to a sample of the pixels, by Lloyd's algorithm.
  QUADRILLE_ON_DEMAND
  explicit Codebook(const Observations& seen) : Codebook(seen.levels(), {1, 3}) {
    std::vector<Field> sample;
    Random random;
    for (int k = 0; k < 4096; ++k) {
      const auto y = static_cast<int>(random.below(seen.box().rows()));
      const auto x = static_cast<int>(random.below(seen.box().columns()));
      sample.push_back(seen.costs({y, x, y + 1, x + 1}));
    }
    for (int round = 0; round < 4; ++round) {
      std::vector<float> sums(costs_.size());
      std::vector<float> counts(size());
      for (const Field& pixel : sample) {
        const std::size_t code = nearest(pixel, pixel.box().top, pixel.box().left).code;
        for (std::size_t l = 0; l < levels_; ++l)
          sums[code * levels_ + l] += cost(pixel, l, pixel.box().top, pixel.box().left);
        ++counts[code];
      }
      for (std::size_t k = 0; k < costs_.size(); ++k) {
        if (k / levels_ != levels_ && counts[k / levels_] > 0) costs_[k] = sums[k] / counts[k / levels_];
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return costs_.size() / levels_; }
  /// By code and level. The least of each code is 0.
  [[nodiscard]] std::span<const float> costs() const { return costs_; }

  /// For costs whose least is 0. Only the missing pixel, and the codes that favour a best level, are tried.
  [[nodiscard]] Match nearest(const Field& costs, int y, int x) const {
    std::size_t best = 0;
    while (costs(static_cast<Label>(best), y, x) > 0) ++best;
    Match match{0, std::numeric_limits<float>::infinity()};
    for (const std::size_t code : {best, levels_, levels_ + 1 + best}) {
      if (code >= size() || match.error == 0) break;
      float error = 0;
      for (std::size_t l = 0; l < levels_; ++l)
        error = std::max(error, std::abs(cost(costs, l, y, x) - std::min(costs_[code * levels_ + l], certain)));
      if (error < match.error) match = {static_cast<std::uint8_t>(code), error};
    }
    return match;
  }

 private:
  /// Beside `least_frequency`, a higher cost makes little difference, so pixels are compared only up to this.
  static constexpr float certain = 9;

  [[nodiscard]] static float cost(const Field& costs, std::size_t level, int y, int x) {
    return std::min(costs(static_cast<Label>(level), y, x), certain);
  }

  std::size_t levels_;
  std::vector<float> costs_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
