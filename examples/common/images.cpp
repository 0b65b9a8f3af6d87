// ImageMagick reads and writes every image. It gets bytes and the name of a format, never the name of a file, since it
// finds commands in names such as "a:b[1].png". For large images it makes files of its own, so signals wait for it.
#include "common/images.hpp"

#include <lcms2.h>
#include <bit>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "common/magick.hpp"
#include "common/signals.hpp"

namespace program {
namespace {

using quadrille::LimitExceeded;

// What fits the policy that Debian ships for ImageMagick.
constexpr std::size_t max_pixels = 50'000'000;
constexpr std::size_t max_side = 16'000;

/// Those that hold nothing but pixels, and that ImageMagick knows by their first bytes and decodes by itself.
constexpr std::string_view raster_formats =
    " AVIF BMP CALS CIN DCM DCX DDS DIB DPX EXR FARBFELD FAX FITS GIF HDR HEIC J2K JNG JP2 JPC JPEG JXL MAT MIFF"
    " MNG PAM PBM PCD PCX PDB PFM PGM PGX PICT PNG PPM PSB PSD PWP QOI RLE SCT SFW SGI SUN TIFF TIFF64 TXT VICAR"
    " VIFF WEBP XBM XCF XPM XWD ";

bool holds(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string format_of(const std::string& path, std::string_view bytes) {
  start_magick();
  std::array<unsigned char, 4096> start{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), start.size()), start.begin());
  MagickCore::ExceptionInfo* ignored = MagickCore::AcquireExceptionInfo();
  const MagickCore::MagicInfo* known = MagickCore::GetMagicInfo(start.data(), start.size(), ignored);
  MagickCore::DestroyExceptionInfo(ignored);
  require(known != nullptr, path, ": is not an image in any format that is read, or is cut off or damaged");
  std::string format = MagickCore::GetMagicName(known);
  require(holds(raster_formats, {" " + format + " "}), path, ": is not an image of plain pixels, but ", format,
          ", which is not read: convert it to PNG");
  return format;
}

/// Whether the pixels are whole in spite of this report: it is about metadata, or about bytes that decoders pass over.
bool is_harmless(const Magick::Exception& report) {
  if (dynamic_cast<const Magick::Warning*>(&report) == nullptr || holds(report.what(), {"remature end"})) return false;
  return dynamic_cast<const Magick::WarningCorruptImage*>(&report) == nullptr ||
         holds(report.what(), {"extraneous bytes before marker", "Invalid SOS parameters", "unknown JFIF revision",
                               "Unknown Adobe color transform", "bad ICC marker"});
}

/// Runs one call of ImageMagick, and turns any report that matters into a refusal that starts with `failure`.
void attempt(const std::string& path, std::string_view failure, const std::function<void()>& step) {
  try {
    step();
  } catch (const Magick::Exception& first) {
    std::string_view cause;
    for (const Magick::Exception* report = &first; report != nullptr; report = report->nested()) {
      const std::string_view said = report->what();
      require<LimitExceeded>(!holds(said, {"exceeds user limit", "exceeds limit", "ExceedsLimit", "resources exhausted",
                                           "ResourcesExhausted"}),
                             path, ": is past the limit of ", max_pixels, " pixels, or ", max_side,
                             " a side, or past those in ImageMagick's policy.xml");
      if (cause.empty() && !is_harmless(*report)) cause = said.substr(said.find(' ') + 1);  // After the program's name.
    }
    const std::size_t end = std::min({cause.find(" `"), cause.find(" @"), cause.find('\n')});
    require(cause.empty(), path, ": ", failure, " (", cause.substr(0, end), ")");
  }
}

std::size_t big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

/// The content of a PNG's eXIf chunk, which ImageMagick 6.9.11 passes over.
std::string_view png_exif(std::string_view bytes) {
  for (std::size_t at = 8, length = 0; at + 12 <= bytes.size(); at += 12 + length) {
    length = big_endian(bytes.substr(at, 4));
    if (bytes.substr(at + 4, 4) == "eXIf") return bytes.substr(at + 8, length);
  }
  return {};
}

/// ImageMagick parses EXIF data only behind the prefix that it has in JPEG, which PNG and WebP leave out.
void turn_upright(Magick::Image& image, const std::string& format, std::string_view bytes) {
  if (format == "PNG" || format == "WEBP") {
    const Magick::Blob profile = image.profile("exif");
    std::string exif(static_cast<const char*>(profile.data()), profile.length());
    if (exif.empty() && format == "PNG") exif = png_exif(bytes);
    if (!exif.starts_with("Exif")) exif.insert(0, "Exif\0\0", 6);
    Magick::Image carrier(Magick::Geometry(1, 1), "black");
    carrier.profile("exif", Magick::Blob(exif.data(), exif.size()));
    const int turn = std::atoi(carrier.attribute("exif:Orientation").c_str());  // NOLINT(bugprone-unchecked-*)
    if (turn >= 1 && turn <= 8) image.orientation(static_cast<Magick::OrientationType>(turn));
  }
  image.autoOrient();
}

Magick::Blob srgb_profile() {
  cmsHPROFILE profile = cmsCreate_sRGBProfile();
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::vector<char> bytes(size);
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  return {bytes.data(), bytes.size()};
}

/// An image that holds only greys may be a mask or a trimap, whose values neither a profile nor a gamma may change.
void convert_to_srgb(Magick::Image& image, const std::string& format) {
  const Magick::ColorspaceType space = image.colorSpace();
  const bool rgb_or_grey = space == Magick::sRGBColorspace || space == Magick::RGBColorspace ||
                           space == Magick::GRAYColorspace || space == MagickCore::LinearGRAYColorspace;
  const bool has_profile = image.profile("icc").length() > 0;
  const bool linear_light = format == "EXR" || format == "HDR";
  if (linear_light) image.image()->colorspace = Magick::RGBColorspace;  // Version 7 takes OpenEXR for sRGB.
  if (linear_light || !(rgb_or_grey || (has_profile && space == Magick::CMYKColorspace))) {
    image.colorSpace(Magick::sRGBColorspace);
  }
  if (!has_profile || space == Magick::LabColorspace) return;
  const ColourImage pixels = from_magick(image);
  const auto is_grey = [](const Colour& pixel) { return pixel.maxCoeff() == pixel.minCoeff(); };
  if (space != Magick::CMYKColorspace && std::all_of(pixels.data(), pixels.data() + pixels.size(), is_grey)) return;
  try {
    image.profile("icc", srgb_profile());
  } catch (const Magick::Exception&) {  // NOLINT(bugprone-empty-catch): a viewer, too, ignores a profile that is unfit.
  }
  if (image.colorSpace() == Magick::CMYKColorspace) image.colorSpace(Magick::sRGBColorspace);
}

/// Makes ImageMagick give up its work on this image once a held signal waits.
void stop_at_signal(Magick::Image& image) {
  const auto proceed = [](auto...) {
    return HeldSignals::one_waits() ? MagickCore::MagickFalse : MagickCore::MagickTrue;
  };
  MagickCore::SetImageInfoProgressMonitor(image.imageInfo(), proceed, nullptr);
  MagickCore::SetImageProgressMonitor(image.image(), proceed, nullptr);
}

ColourImage decode(const std::string& path, std::string_view bytes) {
  constexpr std::string_view failure = "is not an image, or is cut off or damaged";
  const std::string format = format_of(path, bytes);
  // ImageMagick 6.9.11 gives no cause when it refuses a PNG for its size.
  if (format == "PNG" && bytes.size() >= 24)
    check_image_size(path, big_endian(bytes.substr(16, 4)), big_endian(bytes.substr(20, 4)));
  const HeldSignals held;
  const Magick::Blob blob(bytes.data(), bytes.size());
  Magick::Image image;
  stop_at_signal(image);
  image.subRange(1);
  attempt(path, "is in a format that this build of ImageMagick lacks", [&] { image.magick(format); });
  attempt(path, failure, [&] { image.ping(blob); });
  check_image_size(path, image.columns(), image.rows());
  attempt(path, failure, [&] { image.read(blob); });
  require(image.isValid(), path, ": ", failure);
  attempt(path, failure, [&] { turn_upright(image, format, bytes); });
  attempt(path, failure, [&] { convert_to_srgb(image, format); });
  return from_magick(image);
}

/// `make` returns the image. The options keep it at so many bits, exact where the format can be, and free of dates.
std::string encode(const std::string& path, const std::string& format, const std::function<Magick::Image()>& make,
                   int bits = 8) {
  const HeldSignals held;
  Magick::Blob blob;
  attempt(path, "cannot be written in this format; use .png", [&] {
    Magick::Image image = make();
    stop_at_signal(image);
    const bool grey = image.colorSpace() == Magick::GRAYColorspace;
    image.depth(format == "PFM" ? 32 : bits);
    image.defineValue("png", "bit-depth", std::to_string(bits));
    image.defineValue("png", "color-type", grey ? "0" : "2");
    image.defineValue("png", "exclude-chunk", "all");
    if (format == "PNG" && grey) image.quality(11);  // zlib's level 1 on differences along a row: quick after Ctrl-C.
    image.defineValue("webp", "lossless", "true");
    if (format == "JPEG") image.quality(95);
    if (format == "TIFF") image.compressType(Magick::LZWCompression);
    if (format == "EXR" || format == "HDR") image.colorSpace(Magick::RGBColorspace);
    image.write(&blob, format == "PNM" ? (grey ? "PGM" : "PPM") : format);
  });
  require(blob.length() > 0, path, ": cannot be written in this format; use .png");
  return {static_cast<const char*>(blob.data()), blob.length()};
}

template <class Sample>
Magick::Image grey_magick(const quadrille::Image<Sample>& image) {
  start_magick();
  Magick::Image grey(image.cols(), image.rows(), "I", sizeof(Sample) == 1 ? Magick::CharPixel : Magick::ShortPixel,
                     image.data());
  grey.type(Magick::GrayscaleType);
  return grey;
}

/// Reads the encoded labels back.
void warn_of_loss(const std::string& path, const std::string& format, std::string_view bytes, const GreyImage& labels) {
  const ColourImage back = decode(path, bytes);
  require(back.rows() == labels.rows() && back.cols() == labels.cols(), path,
          ": this format cannot hold the image; use .png");
  Eigen::Index changed = 0;
  for (Eigen::Index k = 0; k < labels.size(); ++k) changed += (back(k).round() != labels(k)).any() ? 1 : 0;
  if (changed > 0 || format == "JPEG")
    warn(text(path, ": this format is lossy, and changes ", changed, " of the ", labels.size(), " pixels; use .png"));
}

}  // namespace

void check_image_size(const std::string& name, std::size_t columns, std::size_t rows) {
  require<LimitExceeded>(std::max(columns, rows) <= max_side && columns * rows <= max_pixels, name, ": ", columns,
                         " x ", rows, " is past the limit of ", max_pixels, " pixels, or ", max_side, " a side");
}

ColourImage read_colour(const std::string& path) {
  std::ifstream in = open_input(path);
  std::string bytes;
  for (std::vector<char> block(1 << 16); in.read(block.data(), std::ssize(block)).gcount() > 0;) {
    if (bytes.empty()) format_of(path, {block.data(), block.size()});  // What is no image need not be read to its end.
    bytes.append(block.data(), in.gcount());
    require<LimitExceeded>(std::ssize(bytes) <= quadrille::limits::file_bytes, path, ": is past the limit of ",
                           quadrille::limits::file_bytes, " bytes");
  }
  if (bytes.starts_with("P1") || bytes.starts_with("P2") || bytes.starts_with("P3"))
    bytes += '\n';  // Typed ones may lack it.
  return decode(path, bytes);
}

ColourImage read_photograph(const std::string& path) {
  constexpr float widening = 257;  // From 8 bits to 16.
  ColourImage image = read_colour(path);
  const std::span samples(image.data()->data(), 3 * image.size());
  const auto has_8_bits = [](float sample) { return static_cast<float>(static_cast<int>(sample)) == sample; };
  if (std::ranges::all_of(samples, has_8_bits)) return image;
  const auto deep = [](float sample) { return static_cast<unsigned>(std::lrint(sample * widening)); };
  const int bits = std::max(10, static_cast<int>(std::bit_width(deep(std::ranges::max(samples))) + 1) / 2 * 2);
  if (bits >= 16) return image;
  for (float& sample : samples) sample = static_cast<float>(deep(sample) >> (bits - 8));
  return image;
}

quadrille::Image<float> read_grey(const std::string& path) {
  const ColourImage colour = read_colour(path);
  quadrille::Image<float> grey(colour.rows(), colour.cols());
  for (Eigen::Index k = 0; k < grey.size(); ++k) {
    const Colour& pixel = colour(k);
    grey(k) = pixel[1] + 0.114F * (pixel[2] - pixel[1]) + 0.299F * (pixel[0] - pixel[1]);
  }
  return grey;
}

ColourImage to_colour(const GreyImage& image) {
  ColourImage colour(image.rows(), image.cols());
  for (Eigen::Index k = 0; k < image.size(); ++k) colour(k).setConstant(image(k));
  return colour;
}

ImageFile::ImageFile(const std::string& file, const std::vector<std::string>& inputs) : OutputFile(file, inputs) {
  const std::map<std::string, std::string> formats = {
      {"png", "PNG"},  {"tif", "TIFF"},  {"tiff", "TIFF"}, {"bmp", "BMP3"}, {"dib", "BMP3"}, {"webp", "WEBP"},
      {"jpg", "JPEG"}, {"jpeg", "JPEG"}, {"jpe", "JPEG"},  {"jp2", "JP2"},  {"pbm", "PBM"},  {"pgm", "PGM"},
      {"ppm", "PPM"},  {"pnm", "PNM"},   {"pxm", "PNM"},   {"pam", "PAM"},  {"pfm", "PFM"},  {"ras", "SUN"},
      {"sr", "SUN"},   {"exr", "EXR"},   {"hdr", "HDR"},   {"pic", "HDR"}};
  const std::string extension = extension_of(file);
  const auto found = formats.find(extension.empty() && is_written_through() ? "png" : extension);
  require(found != formats.end(), file, ": the extension names no image format that is written; use .png");
  format_ = found->second;
}

void ImageFile::store(const std::string& bytes) {
  fill([&](std::ostream& out) { out << bytes; });
}

void ImageFile::draw(const ColourImage& picture) {
  check_image_size(path(), picture.cols(), picture.rows());
  store(encode(path(), format_, [&] { return to_magick(picture); }));
}

void ImageFile::draw_labels(const GreyImage& labels) {
  check_image_size(path(), labels.cols(), labels.rows());
  const std::string bytes = encode(path(), format_, [&] { return grey_magick(labels); });
  if (format_ != "PNG") warn_of_loss(path(), format_, bytes, labels);
  store(bytes);
}

int ImageFile::largest_integer() const {
  return holds(" PNG TIFF PGM PPM PNM PAM ", {" " + format_ + " "}) ? UINT16_MAX : UINT8_MAX;
}

void ImageFile::draw_deep(const DeepImage& numbers) {
  check_image_size(path(), numbers.cols(), numbers.rows());
  store(encode(path(), format_, [&] { return grey_magick(numbers); }, 16));
}

void ImageFile::draw_floats(const quadrille::Image<float>& numbers) {
  // ImageMagick 6 holds nothing above white. The rows run upwards, and the sign of the scale gives the byte order.
  const quadrille::Image<float> upwards = numbers.colwise().reverse();
  fill([&](std::ostream& out) {
    out << text("Pf\n", numbers.cols(), " ", numbers.rows(),
                std::endian::native == std::endian::little ? "\n-1\n" : "\n1\n");
    out.write(reinterpret_cast<const char*>(upwards.data()), upwards.size() * std::streamsize{sizeof(float)});
  });
}

}  // namespace program
