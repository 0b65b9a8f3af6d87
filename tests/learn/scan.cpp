// Scans under noise and uneven lighting.
#include "quadrille/learn/scan.hpp"

#include <functional>

#include "learn/textures.hpp"
#include "support/catch.hpp"

namespace quadrille::test::scan {
namespace {

/// Lines of strokes, with a blank foot and a square of solid ink.
Image<Label> page() {
  Image<Label> image = Image<Label>::Ones(170, 240);
  for (int y = 0; y < 120; ++y) {
    for (int x = 0; x < 240; ++x) image(y, x) = y % 12 < 7 && (x + y / 12) % 7 < 2 ? 0 : 1;
  }
  image.block(20, 110, 75, 75) = 0;
  return image;
}

/// `tones(x)` gives black and white, for x from 0 at the left to 1 at the right.
Image<float> photograph(const Image<Label>& clean, float sigma,
                        const std::function<std::array<float, 2>(float)>& tones) {
  detail::Random random(4);
  Image<float> greys(clean.rows(), clean.cols());
  for (Eigen::Index k = 0; k < clean.size(); ++k) {
    const auto [black, white] = tones(static_cast<float>(k % clean.cols()) / static_cast<float>(clean.cols()));
    const float grey = black + (white - black) * (static_cast<float>(clean(k)) + sigma * normal_draw(random));
    greys(k) = std::clamp(std::round(grey), 0.0F, 255.0F);
  }
  return greys;
}

}  // namespace

TEST_CASE("uneven light erases neither strokes, nor blank paper, nor solid ink") {
  const auto shade = [](float x) { return std::array{40 * (1 - 0.7F * x), 220 * (1 - 0.7F * x)}; };
  const auto pure_ink = [](float x) { return std::array{0.0F, 255 * (0.3F + 0.7F * x)}; };
  const auto glare = [](float x) { return std::array{10 + 130 * x, 110 + 130 * x}; };
  for (const auto& tones : std::vector<std::function<std::array<float, 2>(float)>>{shade, pure_ink, glare}) {
    CAPTURE(tones(0)[1]);
    CHECK((scan_levels(photograph(page(), 0, tones), 2) == page()).all());
    Image<float> greys = photograph(page(), 0.1F, tones);
    CHECK(mean_absolute_error(to_levels(greys, 2), page()) > 0.1);
    greys.block(100, 0, 60, 60) = std::nanf("");
    CHECK((scan_levels(greys, 2) == greys.isNaN().select(missing_pixel, page())).all());
    const std::vector<Image<float>> costs = scan_costs(greys, 2, 0.1);
    CHECK((greys.isNaN().select(costs[0] == costs[1], (costs[1] < costs[0]) == (page() == 1))).all());
  }
}

TEST_CASE("even light leaves the levels as they are split") {
  const Image<float> greys = photograph(page(), 0.3F, [](float) { return std::array{60.0F, 200.0F}; });
  for (const Label levels : {2, 5}) CHECK((scan_levels(greys, levels) == to_levels(greys, levels)).all());
  CHECK(scan_levels(Image<float>::Constant(1, 1, 255), 2)(0) == 1);
}

TEST_CASE("a scan's costs are those of its true black and white, even where the noise is clipped") {
  for (const std::array<float, 2> tones : {std::array{0.0F, 255.0F}, std::array{80.0F, 170.0F}}) {
    const Image<float> greys = photograph(page(), 0.5F, [&](float) { return tones; });
    const std::vector<Image<float>> costs = scan_costs(greys, 2, 0.5);
    const Image<float> odds = ((greys - tones[0]) / (tones[1] - tones[0]) - 0.5F) / 0.25F;
    CHECK((greys > 0 && greys < 255).select((costs[0] - costs[1] - odds).abs(), 0).mean() < 0.15);
  }
  // Half of all white pixels are clipped, and 2.275% of the black ones: two deviations.
  const std::vector<Image<float>> costs = scan_costs(Image<float>{{255, 127.5, 63.75}}, 3, 0.5);
  CHECK_CLOSE(costs[0](0) - costs[2](0), std::log(0.5 / 0.02275013), 1e-6);
  CHECK_CLOSE(costs[0](1) - costs[1](1), 0.5, 1e-6);
  CHECK_CLOSE(costs[0](2), costs[1](2), 1e-6);
}

TEST_CASE("any scan gives finite costs, or is refused by cause") {
  for (const Image<float>& greys :
       {Image<float>{{7}}, Image<float>{{0, 1}}, Image<float>{{-3e38F, 1, 3e38F}},
        Image<float>{{1e-30F, 2e-30F, 4e-30F}}, Image<float>(Image<float>::Random(1, 99))}) {
    for (const double sigma : {1e-300, 0.3, 1e300}) {
      for (const Image<float>& costs : scan_costs(greys, 2, sigma)) CHECK(costs.isFinite().all());
    }
    CHECK((scan_levels(greys, 2) >= 0).all());
  }
  CHECK_ERROR(InvalidInput, "sigma", scan_costs(Image<float>{{0, 9}}, 2, 0));
  CHECK_ERROR(InvalidInput, "infinite", scan_levels(Image<float>{{0, HUGE_VALF}}, 2));
  CHECK_ERROR(InvalidInput, "every pixel is missing", scan_levels(Image<float>{{std::nanf("")}}, 2));
}

}  // namespace quadrille::test::scan
