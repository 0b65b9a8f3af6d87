// The levels and the costs of a scan.
#pragma once

#include "quadrille/learn/detail/lighting_fit.hpp"
#include "quadrille/learn/scan.hpp"

namespace quadrille {
namespace detail {

inline void check_scan(const Image<float>& greys, Label levels) {
  check_levels(levels);
  require(greys.size() > 0, "the image is empty");
  require_within(static_cast<double>(greys.size()), std::numeric_limits<int>::max(), "the pixels of the image");
  bool any_seen = false;
  for (const float grey : std::span(greys.data(), greys.size())) {
    require(!std::isinf(grey), "a pixel is infinite");
    any_seen = any_seen || !std::isnan(grey);
  }
  require(any_seen, "every pixel is missing: the mask hides the whole image");
}

}  // namespace detail

template <class>
Image<Label> scan_levels(const Image<float>& greys, Label levels) {
  detail::check_scan(greys, levels);
  const detail::LevelScale scale({greys.data(), static_cast<std::size_t>(greys.size())}, levels);
  const std::optional<detail::Lighting> lighting = levels == 2 ? detail::uneven_lighting(greys) : std::nullopt;
  Image<Label> image(greys.rows(), greys.cols());
  detail::box_of(greys).for_each([&](int y, int x) {
    const float grey = greys(y, x);
    if (std::isnan(grey)) {
      image(y, x) = missing_pixel;
    } else {
      image(y, x) = lighting ? Label{grey > lighting->at(y, x).middle()} : scale(grey);
    }
  });
  return image;
}

template <class>
std::vector<Image<float>> scan_costs(const Image<float>& greys, Label levels, double sigma) {
  detail::check_scan(greys, levels);
  detail::require(sigma > 0 && sigma < infinity, "sigma must be above 0 and finite, not ", sigma);
  const detail::Lighting lighting = levels == 2 ? detail::fit_lighting(greys) : detail::Lighting();
  const double scale = sigma / lighting.brightest().relative_deviation();
  std::vector<Image<float>> costs(levels);
  for (Image<float>& image : costs) image.setZero(greys.rows(), greys.cols());
  std::vector<double> own(levels);
  detail::box_of(greys).for_each([&](int y, int x) {
    if (std::isnan(greys(y, x))) return;
    const detail::Tones tones = lighting.at(y, x);
    const double deviation = std::clamp(scale * tones.deviation, 1e-100, 1e100);
    for (Label l = 0; l < levels; ++l)
      own[l] = detail::grey_cost(greys(y, x), tones.black + tones.contrast() * l / (levels - 1), deviation);
    const double least = *std::min_element(own.begin(), own.end());
    for (Label l = 0; l < levels; ++l) costs[l](y, x) = static_cast<float>(std::min(own[l] - least, 1e4));
  });
  return costs;
}

}  // namespace quadrille
