// The images that the experiments run on, and the pictures that they write.
#pragma once

#include <filesystem>
#include <iomanip>
#include <string>
#include <vector>

#include "common/texture.hpp"
#include "quadrille/learn/learn.hpp"

namespace paper {

namespace qd = quadrille;
using Picture = qd::Image<qd::Label>;

inline constexpr double noise = 0.6;

struct Texture {
  Picture train, validation, test, noisy;
};

/// A folder holds train.png, validation.png, test.png and test-noisy.png. An image is cut into three strips, after it
/// is made binary if it is not.
[[nodiscard]] inline Texture read_texture(const std::string& path) {
  if (std::filesystem::is_directory(path)) {
    const auto part = [&](const char* name) { return qd::to_levels(program::read_grey(path + "/" + name), 2); };
    return {part("train.png"), part("validation.png"), part("test.png"), part("test-noisy.png")};
  }
  const qd::Image<float> greys = program::read_grey(path);
  const auto [darkest, lightest] = std::ranges::minmax(std::span(greys.data(), greys.size()));
  const bool binary = (greys == darkest || greys == lightest).all();
  const Picture whole = binary ? qd::to_levels(greys, 2) : program::binary_texture(path);
  qd::detail::require(whole.rows() >= 90 && whole.cols() >= 30, path,
                      ": a binary texture needs 90 rows and 30 columns at least, for three strips of 30 x 30");
  const Eigen::Index third = whole.rows() / 3;
  const Picture test = whole.bottomRows(whole.rows() - 2 * third);
  return {whole.topRows(third), whole.middleRows(third, third), test, qd::add_noise(test, 2, noise, 1)};
}

[[nodiscard]] inline std::string fixed(double value, int decimals) {
  const bool vanishes = std::abs(value) < 0.5 * std::pow(10, -decimals);  // Never "-0.0".
  return qd::detail::text(std::fixed, std::setprecision(decimals), vanishes ? 0 : value);
}

[[nodiscard]] inline std::string percent(double share, int decimals = 1) { return fixed(100 * share, decimals) + "%"; }

[[nodiscard]] inline program::Captioned captioned(const std::string& caption, const Picture& picture) {
  return {caption, program::to_colour(qd::to_greys(picture, 2))};
}

/// Writes the pictures in rows of `across`.
inline void write_sheet(const std::string& path, const std::vector<program::Captioned>& pictures, std::size_t across) {
  program::ImageFile file(path);
  file.draw(program::panel(pictures, across));
  file.commit();
}

}  // namespace paper
