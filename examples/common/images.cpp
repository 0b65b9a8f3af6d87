// GraphicsMagick reads the images, because OpenCV takes a cut-off JPEG for a whole one, ignores the maximum of a binary
// PGM, and decodes before its caller can see the size.
#include "common/images.hpp"

#include <Magick++.h>

#include <sstream>

namespace program {
namespace {

constexpr std::int64_t max_pixels = std::int64_t{1} << 26;

Magick::Image decode(const std::string& path) {
  // From memory, since GraphicsMagick finds commands in names such as "a:b[1].png".
  std::ostringstream bytes;
  bytes << open_input(path).rdbuf();
  if (bytes.view().starts_with("P2")) bytes << '\n';  // A PGM that was typed may lack it.
  MagickLib::InitializeMagickEx(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, nullptr);
  MagickLib::SetMagickResourceLimit(MagickLib::PixelsResource, max_pixels);
  Magick::Image image;
  image.subRange(1);
  try {
    image.read(Magick::Blob(bytes.view().data(), bytes.view().size()));
  } catch (const Magick::ErrorResourceLimit&) {
    quadrille::detail::fail<quadrille::LimitExceeded>(path, ": the image is past the limit of ", max_pixels, " pixels");
  } catch (const Magick::WarningCoder&) {  // NOLINT(bugprone-empty-catch)
    // It is about metadata, and the pixels are read.
  } catch (const Magick::Exception& error) {
    const std::string_view cause = error.what();
    quadrille::detail::fail(path, ": is not an image, or is cut off or damaged (", cause.substr(0, cause.find(" (")),
                            ")");
  }
  MagickLib::ExceptionInfo ignored;
  MagickLib::GetExceptionInfo(&ignored);
  image.replaceImage(MagickLib::AutoOrientImage(image.constImage(), image.orientation(), &ignored));
  image.colorSpace(Magick::RGBColorspace);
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
