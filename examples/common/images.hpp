// Images as Eigen holds them, from and to files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "quadrille/core/types.hpp"

namespace program {

/// Red, green and blue, from 0 to 255.
using Colour = Eigen::Array3f;
using ColourImage = quadrille::Image<Colour>;
using GreyImage = quadrille::Image<std::uint8_t>;

/// Throws `LimitExceeded` for more than the programs read or write.
void check_image_size(const std::string& name, std::size_t columns, std::size_t rows);

/// Any image in sRGB, turned upright. Grey, palette, alpha and files of any depth give the values of their plain
/// equivalents.
[[nodiscard]] ColourImage read_colour(const std::string& path);

/// The brightness of any image, from 0 to 255. A grey pixel keeps its value exactly.
[[nodiscard]] quadrille::Image<float> read_grey(const std::string& path);

[[nodiscard]] ColourImage to_colour(const GreyImage& image);

/// An image to be written in the format of its extension, whole or not at all. A stream with no extension gets PNG.
class ImageFile : public OutputFile {
 public:
  explicit ImageFile(const std::string& file, const std::vector<std::string>& inputs = {});

  /// A picture to look at.
  void draw(const ColourImage& picture);
  /// Greys that stand for labels. It warns if the format is lossy.
  void draw_labels(const GreyImage& labels);
  /// The same, but a .pfm file holds the numbers themselves, where it would hold shares of white.
  void draw_numbers(const GreyImage& numbers);

 private:
  void store(const std::string& bytes);

  std::string format_;
};

struct Captioned {
  std::string caption;
  ColourImage image;
};

/// Images side by side, each under its caption, in rows of at most `across`. Small ones are enlarged by a whole factor.
[[nodiscard]] ColourImage panel(const std::vector<Captioned>& pictures, std::size_t across = 8);

}  // namespace program
