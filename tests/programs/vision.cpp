#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "quadrille/core/errors.hpp"
#include "support/program.hpp"

namespace quadrille::test {
namespace {

/// Writes a grey image as it is, and as colour, with alpha and with 16 bits. Returns the prefixes of the last three.
std::vector<std::string> write_every_way(const Sandbox& box, const std::string& name, const cv::Mat1b& image) {
  cv::imwrite(box.path(name), image);
  cv::Mat other;
  cv::cvtColor(image, other, cv::COLOR_GRAY2BGR);
  cv::imwrite(box.path("colour-" + name), other);
  cv::cvtColor(image, other, cv::COLOR_GRAY2BGRA);
  cv::imwrite(box.path("alpha-" + name), other);
  image.convertTo(other, CV_16U, 257);
  cv::imwrite(box.path("deep-" + name), other);
  return {"colour-", "alpha-", "deep-"};
}

cv::Mat1b random_dots(cv::Size size, int low, int high, int seed) {
  cv::Mat1b image(size);
  cv::RNG(seed).fill(image, cv::RNG::UNIFORM, low, high);
  return image;
}

cv::Mat1b differences(const Sandbox& box, const std::string& name, const cv::Mat1b& expected) {
  return cv::imread(box.path(name), cv::IMREAD_UNCHANGED) != expected;
}

}  // namespace

TEST_CASE("quadrille-stereo finds a square in front of a wall") {
  const Sandbox box;
  cv::Mat1b left = random_dots({64, 48}, 0, 256, 1);
  const cv::Rect square(24, 12, 24, 24);
  cv::Mat1b right = random_dots(left.size(), 0, 256, 2);
  left.colRange(1, 64).copyTo(right.colRange(0, 63));
  random_dots(square.size(), 0, 256, 3).copyTo(left(square));
  left(square).copyTo(right(square - cv::Point(4, 0)));
  cv::Mat1b truth(left.size(), 10);
  truth(square) = 40;
  write_every_way(box, "left.png", left);
  const std::vector<std::string> ways = write_every_way(box, "right.png", right);

  const std::string flags = " --disparities 6 --scale 10 --json -o ";
  const nlohmann::json plain = box.run("quadrille-stereo left.png right.png" + flags + "plain.png").json();
  CHECK(plain["lower_bound"] <= plain["energy"]);
  cv::Mat1b wrong = differences(box, "plain.png", truth);
  wrong(cv::Rect(21, 12, 3, 24)) = 0;  // The square hides this strip from the right camera.
  CHECK(cv::countNonZero(wrong) < 64 * 48 / 100);
  for (const std::string& way : ways) {
    (void)box.run(detail::text("quadrille-stereo ", way, "left.png ", way, "right.png", flags, "other.png")).json();
    CHECK(box.read("other.png") == box.read("plain.png"));
  }

  cv::imwrite(box.path("narrow.png"), left.colRange(0, 60));
  const auto files = box.file_count();
  const auto refuses = [&](const std::string& arguments, const std::string& cause) {
    box.run("quadrille-stereo " + arguments + " -o bad.png").check_refusal(2, cause);
  };
  refuses("left.png narrow.png --disparities 4", "differ in size");
  refuses("left.png right.png --disparities 17 --scale 16", "does not fit the output");
  refuses("left.png right.png --disparities 65", "more than the width");
  refuses("left.png right.png --disparities 0", "at least 1");
  refuses("left.png none.png --disparities 4", "none.png");
  CHECK(box.file_count() == files);
}

TEST_CASE("quadrille-segment cuts a disc out of noise") {
  const Sandbox box;
  const auto disc = [](cv::Mat1b image, int radius, int value) {
    cv::circle(image, {30, 24}, radius, value, cv::FILLED);
    return image;
  };
  const cv::Size size(64, 48);
  const cv::Mat1b truth = disc(cv::Mat1b::zeros(size), 14, 255);
  cv::Mat1b image = random_dots(size, 20, 130, 1);
  random_dots(size, 110, 220, 2).copyTo(image, truth);
  const cv::Mat1b trimap = disc(disc(disc(cv::Mat1b::zeros(size), 24, 64), 19, 128), 7, 255);
  write_every_way(box, "image.png", image);
  const std::vector<std::string> ways = write_every_way(box, "trimap.png", trimap);

  const nlohmann::json plain = box.run("quadrille-segment image.png trimap.png --json -o plain.png").json();
  const nlohmann::json pairs = box.run("quadrille-segment image.png trimap.png --json -o p.png --pairwise-only").json();
  CHECK(plain["status"] == "exact");
  CHECK(pairs["energy"] < plain["energy"]);
  CHECK(cv::countNonZero(differences(box, "plain.png", truth)) < 15);
  for (const std::string& way : ways) {
    (void)box.run(detail::text("quadrille-segment ", way, "image.png ", way, "trimap.png --json -o other.png")).json();
    CHECK(box.read("other.png") == box.read("plain.png"));
  }

  const auto refuses = [&](const cv::Mat& bad, const std::string& cause) {
    cv::imwrite(box.path("bad.png"), bad);
    const auto files = box.file_count();
    box.run("quadrille-segment image.png bad.png -o out.png").check_refusal(2, cause);
    CHECK(box.file_count() == files);
  };
  refuses(cv::min(trimap, 128), "no foreground");
  refuses(cv::max(trimap, 128), "no background");
  refuses(trimap.t(), "the trimap is 48 x 64 pixels");
  refuses(disc(trimap.clone(), 0, 200), "x = 30, y = 24 is 200");
}

}  // namespace quadrille::test
