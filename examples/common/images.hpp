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
using DeepImage = quadrille::Image<std::uint16_t>;

/// Throws `LimitExceeded` for more than the programs read or write.
void check_image_size(const std::string& name, std::size_t columns, std::size_t rows);

/// Any image in sRGB, turned upright. Grey, palette, alpha and files of any depth give the values of their plain
/// equivalents.
[[nodiscard]] ColourImage read_colour(const std::string& path);

/// The same, but a 16-bit file whose samples fill only 10, 12 or 14 bits, as cameras write them, gives their upper 8.
[[nodiscard]] ColourImage read_photograph(const std::string& path);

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
  /// Numbers of 16 bits. Requires that `largest_integer()` is one.
  void draw_deep(const DeepImage& numbers);
  /// The numbers themselves, where the others would write shares of white. Requires `holds_floats()`.
  void draw_floats(const quadrille::Image<float>& numbers);

  [[nodiscard]] int largest_integer() const;
  [[nodiscard]] bool holds_floats() const { return format_ == "PFM"; }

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
