// Images of a few grey levels: how they are made from photographs, corrupted, and compared.
#pragma once

#include <algorithm>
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

/// The value halfway between the mean of the pixels below it and the mean of those above (Ridler and Calvard).
[[nodiscard]] inline double middle_threshold(std::span<const float> pixels) {
  const float least = *std::min_element(pixels.begin(), pixels.end());
  const float most = *std::max_element(pixels.begin(), pixels.end());
  if (least == most) return 127.5;
  double threshold = (static_cast<double>(least) + most) / 2;
  for (int round = 0; round < 20; ++round) {
    double low = 0;
    double high = 0;
    double highs = 0;
    for (const double pixel : pixels) {
      (pixel > threshold ? high : low) += pixel;
      highs += pixel > threshold ? 1 : 0;
    }
    threshold = (low / (static_cast<double>(pixels.size()) - highs) + high / highs) / 2;
  }
  return threshold;
}

}  // namespace detail

/// Greys from 0 to 255 as levels from 0 to `levels - 1`. Two levels are split between the dark and the light pixels of
/// this image, whatever its range. More levels stand for evenly spaced greys, and a pixel takes the nearest; an image
/// whose values are all below `levels` holds levels already. Throws `InvalidInput` for no pixels or one not finite.
QUADRILLE_ON_DEMAND
[[nodiscard]] Image<Label> to_levels(const Image<float>& greys, Label levels) {
  detail::check_levels(levels);
  const std::span<const float> pixels(greys.data(), greys.size());
  detail::require(!pixels.empty(), "the image is empty");
  for (const float grey : pixels) detail::require(std::isfinite(grey), "a pixel is NaN or infinite");
  const double threshold = levels == 2 ? detail::middle_threshold(pixels) : 0;
  const double scale =
      *std::max_element(pixels.begin(), pixels.end()) < static_cast<float>(levels) ? 1 : (levels - 1) / 255.0;
  return greys.unaryExpr([&](float grey) {
    return levels == 2 ? Label{grey > threshold}
                       : static_cast<Label>(std::clamp(std::round(grey * scale), 0.0, levels - 1.0));
  });
}

/// Levels as evenly spaced greys from 0 to 255.
QUADRILLE_ON_DEMAND
[[nodiscard]] Image<std::uint8_t> to_greys(const Image<Label>& image, Label levels) {
  detail::check_levels(levels);
  detail::check_image(image, levels, "the image");
  return image.unaryExpr(
      [&](Label level) { return static_cast<std::uint8_t>(std::lround(level * 255.0 / (levels - 1))); });
}

/// Replaces each pixel, with probability `noise`, by a level drawn uniformly.
QUADRILLE_ON_DEMAND
[[nodiscard]] Image<Label> add_noise(Image<Label> image, Label levels, double noise, std::uint64_t seed = 0) {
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
QUADRILLE_ON_DEMAND
[[nodiscard]] double mean_absolute_error(const Image<Label>& image, const Image<Label>& truth) {
  detail::check_same_size(image, "the image", truth, "the truth");
  double total = 0;
  for (Eigen::Index k = 0; k < image.size(); ++k) total += std::abs(image(k) - truth(k));
  return total / static_cast<double>(std::max<Eigen::Index>(1, image.size()));
}

}  // namespace quadrille
