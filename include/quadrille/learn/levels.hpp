// Images of a few grey levels: how they are made from photographs, corrupted, and compared.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/errors.hpp"

namespace quadrille {

/// In a noisy image, the level of a pixel that was not observed.
inline constexpr Label missing_pixel = -1;

namespace detail {

/// What was seen: either an image of levels, or an image of costs for each level.
struct NoisyImage {
  const Image<Label>* levels = nullptr;
  std::span<const Image<float>> costs = {};
};

inline constexpr Label max_levels = 64;

inline void check_levels(Label levels) {
  require(levels >= 2, "a texture needs at least 2 grey levels, not ", levels);
  require_within(levels, max_levels, "grey levels");
}

inline void check_noise(double noise) {
  require(noise >= 0 && noise < 1, "the noise must be at least 0 and below 1, not ", noise);
}

inline void check_image(const Image<Label>& image, Label levels, std::string_view what, Label lowest = 0) {
  require(image.size() > 0, what, " is empty");
  for (Eigen::Index k = 0; k < image.size(); ++k) {
    const Label level = image.data()[k];
    if (level >= lowest && level < levels) continue;
    fail(what, " has level ", level, " in row ", k / image.cols(), ", column ", k % image.cols(), ", but there are ",
         levels, " levels");
  }
}

template <class A, class B>
void check_same_size(const A& a, std::string_view a_name, const B& b, std::string_view b_name) {
  require(a.rows() == b.rows() && a.cols() == b.cols(), a_name, " has ", a.cols(), " x ", a.rows(), " pixels, but ",
          b_name, " has ", b.cols(), " x ", b.rows());
}

/// The means of the dark and of the light greys.
struct Split {
  double low = 0, high = 0;
};

/// Splits halfway between the mean of the greys below and the mean of those above (Ridler and Calvard). NaNs are
/// skipped. Where all greys are the same, so are the two means.
[[nodiscard]] inline Split split_greys(std::span<const float> greys) {
  Split split{infinity, -infinity};
  for (const double grey : greys) split = {std::min(split.low, grey), std::max(split.high, grey)};
  if (split.low >= split.high) return split.low == split.high ? split : Split();
  for (int round = 0; round < 20; ++round) {
    const double threshold = (split.low + split.high) / 2;
    std::array<double, 2> sums{};
    std::array<double, 2> counts{};
    for (const double grey : greys) {
      if (std::isnan(grey)) continue;
      sums[grey > threshold ? 1 : 0] += grey;
      ++counts[grey > threshold ? 1 : 0];
    }
    split = {sums[0] / counts[0], sums[1] / counts[1]};
    if ((split.low + split.high) / 2 == threshold) break;
  }
  return split;
}

/// The level of a grey, by the rule of `to_levels` for an image with these greys.
class LevelScale {
 public:
  LevelScale(std::span<const float> greys, Label levels) : levels_(levels) {
    if (const Split split = levels == 2 ? split_greys(greys) : Split(); split.low < split.high)
      threshold_ = (split.low + split.high) / 2;
    for (const float grey : greys) scale_ = grey >= static_cast<float>(levels) ? (levels - 1) / 255.0 : scale_;
  }

  [[nodiscard]] Label operator()(float grey) const {
    if (levels_ == 2) return Label{grey > threshold_};
    return static_cast<Label>(std::clamp(std::round(grey * scale_), 0.0, levels_ - 1.0));
  }

 private:
  Label levels_;
  double threshold_ = 127.5, scale_ = 1;
};

}  // namespace detail

/// Greys from 0 to 255 as levels from 0 to `levels - 1`. Two levels are split between the dark and the light pixels of
/// this image, whatever its range. More levels stand for evenly spaced greys, and a pixel takes the nearest; an image
/// whose values are all below `levels` holds levels already. Throws `InvalidInput` for no pixels or one not finite.
[[nodiscard]] inline Image<Label> to_levels(const Image<float>& greys, Label levels) {
  detail::check_levels(levels);
  const std::span<const float> pixels(greys.data(), greys.size());
  detail::require(!pixels.empty(), "the image is empty");
  for (const float grey : pixels) detail::require(std::isfinite(grey), "a pixel is NaN or infinite");
  const detail::LevelScale scale(pixels, levels);
  Image<Label> image(greys.rows(), greys.cols());
  std::transform(pixels.begin(), pixels.end(), image.data(), scale);
  return image;
}

/// Levels as evenly spaced greys from 0 to 255.
[[nodiscard]] inline Image<std::uint8_t> to_greys(const Image<Label>& image, Label levels) {
  detail::check_levels(levels);
  detail::check_image(image, levels, "the image");
  Image<std::uint8_t> greys(image.rows(), image.cols());
  for (Eigen::Index k = 0; k < image.size(); ++k)
    greys.data()[k] = static_cast<std::uint8_t>(std::lround(image.data()[k] * 255.0 / (levels - 1)));
  return greys;
}

/// Replaces each pixel, with probability `noise`, by a level drawn uniformly.
[[nodiscard]] inline Image<Label> add_noise(Image<Label> image, Label levels, double noise, std::uint64_t seed = 0) {
  detail::check_levels(levels);
  detail::check_noise(noise);
  detail::Random random(seed);
  for (Label& pixel : std::span(image.data(), image.size())) {
    if (random.uniform() < noise) pixel = static_cast<Label>(random.below(levels));
  }
  return image;
}

/// The mean distance between the levels of two images. For two levels it is the share of wrong pixels. Throws
/// `InvalidInput` if their sizes differ.
[[nodiscard]] inline double mean_absolute_error(const Image<Label>& image, const Image<Label>& truth) {
  detail::check_same_size(image, "the image", truth, "the truth");
  double total = 0;
  for (Eigen::Index k = 0; k < image.size(); ++k) total += std::abs(image(k) - truth(k));
  return total / static_cast<double>(std::max<Eigen::Index>(1, image.size()));
}

}  // namespace quadrille
