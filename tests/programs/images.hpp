// Image files for the programs' tests, made with ImageMagick directly and not with the programs' writer.
#pragma once

#include <random>
#include <string>

#include "common/magick.hpp"
#include "support/program.hpp"

namespace quadrille::test {

using program::GreyImage;

[[nodiscard]] inline Magick::Image as_magick(const GreyImage& image) {
  return program::to_magick(program::to_colour(image));
}

/// Writes the image in the format of the name's extension.
inline void save(const Sandbox& box, const std::string& name, Magick::Image image) { image.write(box.path(name)); }

inline void save(const Sandbox& box, const std::string& name, const GreyImage& image) {
  save(box, name, as_magick(image));
}

/// Writes a PNG of grey pixels as it is, and as colour, with alpha and with 16 bits. Returns the prefixes of the last
/// three.
inline std::vector<std::string> save_every_way(const Sandbox& box, const std::string& name, const GreyImage& image) {
  const auto write = [&](const std::string& prefix, const char* type, const char* depth) {
    Magick::Image file = as_magick(image);
    file.defineValue("png", "color-type", type);
    file.defineValue("png", "bit-depth", depth);
    save(box, prefix + name, file);
    const std::string header = box.read(prefix + name);
    CHECK(header[24] == std::stoi(depth));
    CHECK(header[25] == std::stoi(type));
    return prefix;
  };
  write("", "0", "8");
  return {write("colour-", "2", "8"), write("alpha-", "6", "8"), write("deep-", "0", "16")};
}

/// How many pixels of a file differ from `expected`.
[[nodiscard]] inline Eigen::Index count_differences(const Sandbox& box, const std::string& name,
                                                    const GreyImage& expected) {
  const Image<float> found = program::read_grey(box.path(name));
  REQUIRE(found.rows() == expected.rows());
  REQUIRE(found.cols() == expected.cols());
  return (found != expected.cast<float>()).count();
}

/// Greys from `low` to below `high`.
[[nodiscard]] inline GreyImage random_dots(int rows, int columns, int low, int high, unsigned seed) {
  std::mt19937 random(seed);
  GreyImage image(rows, columns);
  for (Eigen::Index k = 0; k < image.size(); ++k) image(k) = static_cast<std::uint8_t>(low + random() % (high - low));
  return image;
}

}  // namespace quadrille::test
