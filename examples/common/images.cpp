// ImageMagick reads the images, because OpenCV takes a cut-off JPEG for a whole one, ignores the maximum of a binary
// PGM, and decodes before its caller can see the size.
#include "common/images.hpp"

#include <Magick++.h>

#include <sstream>

namespace program {
namespace {

// What fits the policy that Debian ships for ImageMagick. It refuses a longer side itself, and for a PNG gives no
// cause.
constexpr std::size_t max_pixels = 50'000'000;
constexpr std::size_t max_side = 16'000;

/// A coder's warning is about metadata, and leaves the pixels whole.
template <std::invocable Step>
void despite_metadata(const Step& step) {
  try {
    step();
  } catch (const Magick::WarningCoder&) {  // NOLINT(bugprone-empty-catch)
  }
}

Magick::Image decode(const std::string& path) {
  // From memory, since ImageMagick finds commands in names such as "a:b[1].png".
  std::ostringstream bytes;
  bytes << open_input(path).rdbuf();
  if (bytes.view().starts_with("P2") || bytes.view().starts_with("P3")) bytes << '\n';  // Typed pixels may lack it.
  const Magick::Blob blob(bytes.view().data(), bytes.view().size());
  Magick::InitializeMagick(nullptr);
  Magick::Image image;
  image.subRange(1);
  try {
    despite_metadata([&] { image.ping(blob); });
    quadrille::detail::require<quadrille::LimitExceeded>(
        image.columns() * image.rows() <= max_pixels && std::max(image.columns(), image.rows()) <= max_side, path, ": ",
        image.columns(), " x ", image.rows(), " is past the limit of ", max_pixels, " pixels, or ", max_side,
        " a side");
    despite_metadata([&] { image.read(blob); });
    image.autoOrient();
    // Any other conversion would apply a PNG's gamma, and so change a mask's values.
    if (image.colorSpace() == Magick::CMYKColorspace) image.colorSpace(Magick::sRGBColorspace);
  } catch (const Magick::Exception& error) {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // The program's name.
    quadrille::detail::fail(path, ": is not an image, is cut off or damaged, or is past the limit of ", max_side,
                            " pixels a side (", cause.substr(0, cause.find(" `")), ")");
  }
  return image;
}

}  // namespace

cv::Mat3f read_colour(const std::string& path) {
  Magick::Image image = decode(path);
  cv::Mat3w deep(static_cast<int>(image.rows()), static_cast<int>(image.columns()));
  image.write(0, 0, image.columns(), image.rows(), "BGR", Magick::ShortPixel, deep.data);
  cv::Mat3f colour = deep;
  for (cv::Vec3f& pixel : colour) pixel = {pixel[0] / 257, pixel[1] / 257, pixel[2] / 257};
  return colour;
}

}  // namespace program
