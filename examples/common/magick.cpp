#include "common/magick.hpp"

#include <algorithm>
#include <mutex>

#include "common/signals.hpp"

namespace program {

void start_magick() {
  static std::once_flag started;
  std::call_once(started, [] {
    Magick::InitializeMagick(nullptr);
    // Only raster formats are ever opened. This also covers what one of them might embed.
    MagickCore::ExceptionInfo* ignored = MagickCore::AcquireExceptionInfo();
    MagickCore::SetMagickSecurityPolicy(R"(<policymap>
      <policy domain="delegate" rights="none" pattern="*"/>
      <policy domain="filter" rights="none" pattern="*"/>
      <policy domain="path" rights="none" pattern="@*"/>
      <policy domain="coder" rights="none" pattern="{MSL,MVG,SVG,MSVG,RSVG,MPC,TEXT,PANGO,PS,EPS,EPT,PDF,XPS,PCL,WMF}"/>
      <policy domain="coder" rights="none" pattern="{FILE,FTP,HTTP,HTTPS,URL}"/>
    </policymap>)",
                                        ignored);
    MagickCore::DestroyExceptionInfo(ignored);
  });
}

Magick::Image to_magick(const ColourImage& image) {
  start_magick();
  std::vector<std::uint8_t> samples;
  samples.reserve(3 * image.size());
  for (const Colour& pixel : std::span(image.data(), image.size())) {
    for (const float sample : pixel) samples.push_back(static_cast<std::uint8_t>(std::lround(sample)));
  }
  return {static_cast<std::size_t>(image.cols()), static_cast<std::size_t>(image.rows()), "RGB", Magick::CharPixel,
          samples.data()};
}

ColourImage from_magick(Magick::Image image) {
  std::vector<std::uint16_t> samples(3 * image.columns() * image.rows());
  image.write(0, 0, image.columns(), image.rows(), "RGB", Magick::ShortPixel, samples.data());
  ColourImage colours(image.rows(), image.columns());
  for (Eigen::Index k = 0; k < colours.size(); ++k) {
    for (int channel = 0; channel < 3; ++channel)
      colours(k)[channel] = static_cast<float>(samples[3 * k + channel]) / 257;
  }
  return colours;
}

void write_text(Magick::Image& sheet, const std::string& words, double x, double y, const char* colour) {
  if (words.empty()) return;
  sheet.fontFamily("DejaVu Sans");
  sheet.fontPointsize(15);
  sheet.fillColor(colour);
  sheet.strokeColor(Magick::Color());
  sheet.annotate(words, Magick::Geometry(0, 0, std::lround(x), std::lround(y)), MagickCore::UndefinedGravity);
}

ColourImage panel(const std::vector<Captioned>& pictures, std::size_t across) {
  constexpr Eigen::Index gap = 12;
  constexpr Eigen::Index header = 34;
  constexpr Eigen::Index least_width = 250;
  const Eigen::Index longest = std::max(pictures[0].image.cols(), pictures[0].image.rows());
  const Eigen::Index zoom = std::max<Eigen::Index>(1, 2 * least_width / longest);
  Eigen::Index cell_width = least_width + gap;
  Eigen::Index cell_height = 0;
  for (const Captioned& picture : pictures) {
    cell_width = std::max(cell_width, zoom * picture.image.cols() + gap);
    cell_height = std::max(cell_height, header + zoom * picture.image.rows() + gap);
  }
  const Eigen::Index count = std::ssize(pictures);
  const Eigen::Index columns = std::min(count, static_cast<Eigen::Index>(across));
  const auto top_of = [&](Eigen::Index k) { return k / columns * cell_height + header; };
  const auto left_of = [&](Eigen::Index k) { return k % columns * cell_width + gap; };

  ColourImage sheet((count + columns - 1) / columns * cell_height, gap + columns * cell_width);
  check_image_size("the panel", sheet.cols(), sheet.rows());
  std::fill_n(sheet.data(), sheet.size(), Colour::Constant(255));
  for (Eigen::Index k = 0; k < count; ++k) {
    const ColourImage& image = pictures[k].image;
    for (Eigen::Index y = -1; y <= zoom * image.rows(); ++y) {
      for (Eigen::Index x = -1; x <= zoom * image.cols(); ++x) {
        const bool frame = y < 0 || x < 0 || y == zoom * image.rows() || x == zoom * image.cols();
        sheet(top_of(k) + y, left_of(k) + x) = frame ? Colour(128, 128, 128) : image(y / zoom, x / zoom);
      }
    }
  }
  const HeldSignals held;
  Magick::Image captioned = to_magick(sheet);
  for (Eigen::Index k = 0; k < count; ++k) write_text(captioned, pictures[k].caption, left_of(k), top_of(k) - 11);
  return from_magick(captioned);
}

}  // namespace program
