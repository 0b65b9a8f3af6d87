// Images as OpenCV holds them, from and to files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "quadrille/core/types.hpp"

namespace program {

/// Any image as three channels of `float` (blue, green, red) from 0 to 255, turned upright. Grey, palette, alpha and
/// files of any depth give the values of their plain equivalents.
[[nodiscard]] cv::Mat3f read_colour(const std::string& path);

/// The brightness of any image, from 0 to 255. A grey pixel keeps its value exactly.
[[nodiscard]] inline quadrille::Image<float> read_grey(const std::string& path) {
  const cv::Mat3f colour = read_colour(path);
  return quadrille::Image<float>::NullaryExpr(colour.rows, colour.cols, [&](Eigen::Index y, Eigen::Index x) {
    const cv::Vec3f& pixel = colour(static_cast<int>(y), static_cast<int>(x));
    return pixel[1] + 0.114F * (pixel[0] - pixel[1]) + 0.299F * (pixel[2] - pixel[1]);
  });
}

/// A copy of an Eigen image for OpenCV.
template <class Pixel>
[[nodiscard]] cv::Mat_<Pixel> to_mat(const quadrille::Image<Pixel>& image) {
  cv::Mat_<Pixel> mat(static_cast<int>(image.rows()), static_cast<int>(image.cols()));
  std::copy_n(image.data(), image.size(), mat.begin());
  return mat;
}

/// An image to be written in the format of its extension, whole or not at all.
class ImageFile : public OutputFile {
 public:
  explicit ImageFile(const std::string& file) : OutputFile(file) {
    quadrille::detail::require(cv::haveImageWriter(file), file, ": the extension names no image format; use .png");
  }

  void draw(const cv::Mat& image) {
    std::vector<std::uint8_t> bytes;
    try {
      cv::imencode(std::filesystem::path(path()).extension().string(), image, bytes);
    } catch (const cv::Exception& error) {
      quadrille::detail::fail(path(), ": this format cannot hold the image (", error.err, "); use .png");
    }
    fill([&](std::ostream& out) { out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)); });
  }
};

struct Captioned {
  std::string caption;
  cv::Mat image;  ///< 8 bits, grey or colour.
};

/// Images side by side, each under its caption. Small ones are enlarged by a whole factor.
[[nodiscard]] inline cv::Mat3b panel(const std::vector<Captioned>& pictures) {
  constexpr int gap = 12;
  constexpr int header = 34;
  constexpr int least_width = 250;
  int width = least_width;
  int height = 0;
  const int longest = std::max(pictures[0].image.cols, pictures[0].image.rows);
  const int zoom = std::max(1, 2 * least_width / longest);
  for (const Captioned& picture : pictures) {
    width = std::max(width, zoom * picture.image.cols);
    height = std::max(height, zoom * picture.image.rows);
  }
  cv::Mat3b sheet(header + height + gap, gap + static_cast<int>(pictures.size()) * (width + gap), {255, 255, 255});
  int left = gap;
  for (const auto& [caption, image] : pictures) {
    cv::Mat large;
    cv::resize(image, large, {}, zoom, zoom, cv::INTER_NEAREST);
    if (large.channels() == 1) cv::cvtColor(large, large, cv::COLOR_GRAY2BGR);
    large.copyTo(sheet(cv::Rect(left, header, large.cols, large.rows)));
    cv::rectangle(sheet, cv::Rect(left - 1, header - 1, large.cols + 2, large.rows + 2), {128, 128, 128});
    cv::putText(sheet, caption, {left, header - 11}, cv::FONT_HERSHEY_SIMPLEX, 0.55, {20, 20, 20}, 1, cv::LINE_AA);
    left += width + gap;
  }
  return sheet;
}

}  // namespace program
