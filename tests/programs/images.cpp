// Image files as phones and laboratories write them, and as the programs do.
#include "programs/images.hpp"

#include <lcms2.h>

namespace quadrille::test {
namespace {

using program::Colour;
using program::ColourImage;

/// Smooth, colourful, and like none of its own turns.
ColourImage colour_ramps() {
  ColourImage image(32, 48);
  for (int y = 0; y < 32; ++y) {
    for (int x = 0; x < 48; ++x) image(y, x) = Colour(40 + 4 * x, 30 + 6 * y, 200 - 2 * x - y);
  }
  return image;
}

/// The mean over pixels and channels, out of 255.
double colour_error(const Sandbox& box, const std::string& name, const ColourImage& expected) {
  const ColourImage found = program::read_colour(box.path(name));
  REQUIRE(found.rows() == expected.rows());
  REQUIRE(found.cols() == expected.cols());
  double total = 0;
  for (Eigen::Index k = 0; k < found.size(); ++k) total += (found(k) - expected(k)).abs().mean();
  return total / static_cast<double>(found.size());
}

std::string big_endian(std::uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

std::string little_endian(std::size_t value) {
  const std::string bytes = big_endian(value);
  return {bytes.rbegin(), bytes.rend()};
}

std::string png_chunk(const std::string& type, const std::string& data) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : type + data) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (0xEDB88320U * (crc & 1));
  }
  return big_endian(data.size()) + type + data + big_endian(~crc);
}

/// EXIF data with an orientation and nothing else.
std::string exif_turn(int orientation) {
  return std::string("MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", 19) + static_cast<char>(orientation) +
         std::string(6, '\0');
}

/// What a viewer shows of stored pixels, by the table of the EXIF standard.
ColourImage as_shown(const ColourImage& stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool rows_reversed = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool columns_reversed = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  ColourImage shown(transposed ? stored.cols() : stored.rows(), transposed ? stored.rows() : stored.cols());
  for (int y = 0; y < stored.rows(); ++y) {
    for (int x = 0; x < stored.cols(); ++x) {
      (transposed ? shown(x, y) : shown(y, x)) =
          stored(rows_reversed ? stored.rows() - 1 - y : y, columns_reversed ? stored.cols() - 1 - x : x);
    }
  }
  return shown;
}

/// sRGB with red and blue exchanged.
Magick::Blob exchanged_profile() {
  const cmsCIExyY white = {0.3127, 0.3290, 1};
  const cmsCIExyYTRIPLE primaries = {{0.15, 0.06, 1}, {0.30, 0.60, 1}, {0.64, 0.33, 1}};
  cmsToneCurve* curve = cmsBuildGamma(nullptr, 2.2);
  const std::array<cmsToneCurve*, 3> curves = {curve, curve, curve};
  cmsHPROFILE profile = cmsCreateRGBProfile(&white, &primaries, curves.data());
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::vector<char> bytes(size);
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  cmsFreeToneCurve(curve);
  return {bytes.data(), size};
}

/// Writes image.png and trimap.png, and returns their segmentation.
GreyImage save_small_scene(const Sandbox& box) {
  GreyImage mask = GreyImage::Zero(24, 40);
  mask.block(5, 9, 11, 13) = 255;
  save(box, "image.png", mask);
  save(box, "trimap.png", mask);
  return mask;
}

TEST_CASE("every raster format of the manual is read, and refused when cut off") {
  const Sandbox box;
  for (const std::string format : {"png", "jpg", "tif", "bmp", "webp", "heic", "jp2", "gif", "ppm", "pam", "pfm", "pcx",
                                   "ras", "miff", "dpx", "exr", "hdr"}) {
    CAPTURE(format);
    const std::string name = "a." + format;
    Magick::Image image = program::to_magick(colour_ramps());
    image.quality(95);
    if (format == "exr" || format == "hdr") image.colorSpace(Magick::RGBColorspace);
    save(box, name, image);
    CHECK(colour_error(box, name, colour_ramps()) < 4);
    if (format == "exr" && MagickLibVersion < 0x700) continue;  // A limit that the manual gives.
    box.write(name, box.read(name).substr(0, box.read(name).size() * 2 / 3));
    CHECK_ERROR(InvalidInput, "cut off or damaged", program::read_grey(box.path(name)));
  }
}

TEST_CASE("every colour space gives the pixels that a viewer shows") {
  const Sandbox box;
  for (const auto space : {Magick::LabColorspace, Magick::YCbCrColorspace, Magick::CMYKColorspace}) {
    CAPTURE(space);
    Magick::Image image = program::to_magick(colour_ramps());
    image.colorSpace(space);
    save(box, "a.tif", image);
    CHECK(colour_error(box, "a.tif", colour_ramps()) < 2);
  }
  ColourImage exchanged = colour_ramps();
  for (Eigen::Index k = 0; k < exchanged.size(); ++k) std::swap(exchanged(k)[0], exchanged(k)[2]);
  Magick::Image tagged = program::to_magick(exchanged);
  tagged.profile("icc", exchanged_profile());
  for (const std::string name : {"p.png", "p.jpg", "p.tif"}) {
    save(box, name, tagged);
    CHECK(colour_error(box, name, colour_ramps()) < 4);
  }
  const GreyImage greys = random_dots(8, 8, 0, 256, 1);
  Magick::Image mask = as_magick(greys);
  mask.profile("icc", exchanged_profile());
  save(box, "mask.tif", mask);
  CHECK(count_differences(box, "mask.tif", greys) == 0);
}

TEST_CASE("every EXIF turn is applied in JPEG, PNG, WebP and TIFF") {
  const Sandbox box;
  Magick::Image image = program::to_magick(colour_ramps());
  image.defineValue("webp", "lossless", "true");
  for (const std::string name : {"plain.jpg", "plain.png", "plain.webp"}) save(box, name, image);
  const std::string jpeg = box.read("plain.jpg");
  const std::string png = box.read("plain.png");
  for (int turn = 1; turn <= 8; ++turn) {
    CAPTURE(turn);
    const std::string exif = exif_turn(turn);
    box.write("a.jpg", jpeg.substr(0, 2) +
                           std::string("\xFF\xE1\0\x22"
                                       "Exif\0\0",
                                       10) +
                           exif + jpeg.substr(2));
    box.write("early.png", png.substr(0, 33) + png_chunk("eXIf", exif) + png.substr(33));
    box.write("late.png", png.substr(0, png.size() - 12) + png_chunk("eXIf", exif) + png.substr(png.size() - 12));
    const std::string webp = std::string("WEBPVP8X\x0A\0\0\0\x08\0\0\0\x2F\0\0\x1F\0\0", 22) +
                             box.read("plain.webp").substr(12) + "EXIF" + little_endian(exif.size()) + exif;
    box.write("a.webp", "RIFF" + little_endian(webp.size()) + webp);
    image.orientation(static_cast<Magick::OrientationType>(turn));
    save(box, "a.tif", image);
    for (const std::string name : {"a.jpg", "early.png", "late.png", "a.webp", "a.tif"}) {
      CAPTURE(name);
      CHECK(colour_error(box, name, as_shown(colour_ramps(), turn)) < 3);
    }
  }
}

TEST_CASE("a decoder's harmless warning is no refusal, and does not hide that a file is cut off") {
  const Sandbox box;
  save(box, "a.jpg", program::to_magick(colour_ramps()));
  std::string padded = box.read("a.jpg");
  padded.insert(padded.size() - 2, std::string(20, '\0'));
  std::string phone = box.read("a.jpg");
  phone[phone.find("\xFF\xDA") + 12] = 0;  // The last coefficient of the scan, which some cameras leave at 0.
  for (const std::string& bytes : {padded, phone}) {
    box.write("b.jpg", bytes);
    CHECK(colour_error(box, "b.jpg", program::read_colour(box.path("a.jpg"))) == 0);
    box.write("b.jpg", bytes.substr(0, bytes.size() - 80));
    CHECK_ERROR(InvalidInput, "cut off or damaged", program::read_grey(box.path("b.jpg")));
  }
}

TEST_CASE("a drawing or a document is refused, whatever its name") {
  const Sandbox box;
  save_small_scene(box);
  const char* svg = R"(<?xml version="1.0"?><svg xmlns:xlink="http://www.w3.org/1999/xlink" width="40" height="24">)"
                    R"(<image width="40" height="24" xlink:href="image.png"/></svg>)";
  for (const char* content :
       {svg, "push graphic-context viewbox 0 0 40 24 image over 0,0 40,24 'image.png' pop graphic-context",
        "%!PS-Adobe-3.0\nshowpage\n", "%PDF-1.4\n", "id=MagickCache\ncolumns=40 rows=24\n"}) {
    box.write("drawing.png", content);
    box.run("quadrille-segment drawing.png trimap.png -o out.png").check_refusal(2, "drawing.png: is not an image");
  }
  CHECK(MagickCore::IsRightsAuthorized(MagickCore::DelegatePolicyDomain, MagickCore::ExecutePolicyRights, "svg") ==
        MagickCore::MagickFalse);
}

TEST_CASE("an image past the limit of a side gets exit code 3") {
  const Sandbox box;
  save_small_scene(box);
  const std::string png = box.read("image.png");
  box.write("wide.png", png.substr(0, 8) + png_chunk("IHDR", big_endian(20000) + png.substr(20, 9)) + png.substr(33));
  box.write("tall.pgm", "P5 1 20000 255\n" + std::string(20000, 'a'));
  for (const std::string name : {"wide.png", "tall.pgm"})
    box.run("quadrille-segment " + name + " trimap.png -o out.png").check_refusal(3, "16000 a side");
}

TEST_CASE("the programs read what they write, and warn of a lossy format") {
  const Sandbox box;
  const GreyImage mask = save_small_scene(box);
  const GreyImage greys = random_dots(24, 40, 0, 256, 1);
  for (const std::string format :
       {"png", "TIF", "bmp", "webp", "jp2", "pbm", "pgm", "ppm", "pnm", "pam", "pfm", "ras", "exr", "hdr"}) {
    CAPTURE(format);
    const Outcome outcome = box.run("quadrille-segment image.png trimap.png -o out." + format);
    CHECK(outcome.error.empty());
    CHECK((program::read_grey(box.path("out." + format)).round() == mask.cast<float>()).all());
    if (format == "pbm" || format == "hdr") continue;
    program::ImageFile file(box.path("greys." + format));
    file.draw_labels(greys);
    file.commit();
    CHECK((program::read_grey(file.path()).round() == greys.cast<float>()).all());
  }
  CHECK(box.read("out.png").substr(24, 2) == std::string("\x08\0", 2));  // 8 bits of grey.
  CHECK(box.run("quadrille-segment image.png trimap.png -o -").out == box.read("out.png"));
  const Outcome lossy = box.run("quadrille-segment image.png trimap.png -o out.jpg");
  CHECK(lossy.code == 0);
  CHECK(lossy.error.find("warning: out.jpg: this format is lossy") != std::string::npos);
  box.run("quadrille-segment image.png trimap.png -o out.svg").check_refusal(2, "no image format");

  const std::string odd = "txt:a%d[1].png";
  REQUIRE(box.run("quadrille-segment image.png trimap.png -o '" + odd + "'").code == 0);
  CHECK(box.read(odd) == box.read("out.png"));
  REQUIRE(box.run("quadrille-segment image.png trimap.png -o trimap.png").code == 0);
  CHECK(box.read("trimap.png") == box.read("out.png"));
}

TEST_CASE("a .pfm file of numbers holds the numbers themselves") {
  const Sandbox box;
  program::ImageFile file(box.path("a.pfm"));
  file.draw_floats(Image<float>{{40}, {7}});
  file.commit();
  const std::string bytes = box.read("a.pfm");
  CHECK(bytes.starts_with("Pf\n1 2\n-1"));  // One channel, little-endian.
  std::array<float, 2> upwards{};
  std::memcpy(upwards.data(), &bytes[bytes.size() - 8], 8);
  CHECK(upwards == std::array{7.F, 40.F});
}

TEST_CASE("a full disk leaves an old image whole") {
  const Sandbox box;
  save_small_scene(box);
  for (const std::string name : {"old.pgm", "old.bmp", "old.pfm"}) {
    box.write(name, "old");
    box.run("quadrille-segment image.png trimap.png -o " + name, "ulimit -f 1;")
        .check_refusal(2, name + ": cannot be written");
    CHECK(box.read(name) == "old");
  }
  CHECK(box.file_count() == 5);
}

TEST_CASE("an image that cannot be encoded leaves the old file") {
  const Sandbox box;
  box.write("old.png", "old");
  program::ImageFile file(box.path("old.png"));
  CHECK_ERROR(LimitExceeded, "old.png: 20000 x 1 is past", file.draw_labels(GreyImage::Zero(1, 20000)));
  CHECK(box.read("old.png") == "old");
  CHECK(box.file_count() == 1);
}

}  // namespace
}  // namespace quadrille::test
