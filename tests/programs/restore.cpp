#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "common/images.hpp"
#include "support/program.hpp"

namespace quadrille::test {
namespace {

/// Writes clean.png, a grid of lines, and noisy.png, with one pixel in seven flipped; and learns m.prior.
void learn_lines(const Sandbox& box, const std::string& flags = "") {
  cv::Mat1b clean(40, 60);
  cv::Mat1b noisy(40, 60);
  for (int k = 0; k < 40 * 60; ++k) {
    clean(k) = k / 60 % 5 == 0 || k % 6 < 2 ? 255 : 0;
    noisy(k) = k * k % 7 == 0 ? 255 - clean(k) : clean(k);
  }
  cv::imwrite(box.path("clean.png"), clean);
  cv::imwrite(box.path("noisy.png"), noisy);
  const auto learned =
      box.run("quadrille-restore learn clean.png --noise 0.3 --patch 6 --patterns 60 -o m.prior --json " + flags)
          .json();
  CHECK(learned["validation_error"] < 0.05);
}

}  // namespace

TEST_CASE("quadrille-restore learns each prior and restores with it") {
  for (const std::string flags :
       {"", "--prior envelope", "--no-deviations", "--pairwise-only", "--levels 3 --validation clean.png"}) {
    CAPTURE(flags);
    const Sandbox box;
    learn_lines(box, flags);
    const auto result =
        box.run("quadrille-restore run m.prior noisy.png -o out.png --truth clean.png --panel p.png --json").json();
    const cv::Mat wrong = cv::imread(box.path("out.png"), cv::IMREAD_UNCHANGED) !=
                          cv::imread(box.path("clean.png"), cv::IMREAD_UNCHANGED);
    CHECK_CLOSE(result["error"], cv::countNonZero(wrong) / 2400.0);
    CHECK(result["error"] < 0.04);
    CHECK(result["energy"].is_number());
    CHECK(cv::imread(box.path("p.png")).cols > 3 * 60);
  }
}

TEST_CASE("quadrille-restore gives one result for every form of an image") {
  const Sandbox box;
  learn_lines(box);
  const cv::Mat noisy = cv::imread(box.path("noisy.png"), cv::IMREAD_UNCHANGED);
  cv::Mat deep;
  cv::Mat alpha;
  noisy.convertTo(deep, CV_16U, 257);
  cv::cvtColor(noisy, alpha, cv::COLOR_GRAY2BGRA);
  cv::imwrite(box.path("deep.png"), deep);
  cv::imwrite(box.path("alpha.png"), alpha);
  const cv::Mat1b bits = noisy / 255;
  box.write("bits.pgm", "P5\n60 40\n1\n" + std::string(bits.begin(), bits.end()));
  REQUIRE(box.run("quadrille-restore run m.prior noisy.png -o plain.png").code == 0);
  for (const std::string name : {"deep.png", "alpha.png", "bits.pgm"}) {
    REQUIRE(box.run("quadrille-restore run m.prior " + name + " -o out.png").code == 0);
    CHECK(box.read("out.png") == box.read("plain.png"));
  }
}

TEST_CASE("images are read at any depth, and refused when cut off or too large") {
  const Sandbox box;
  for (const std::string& content : {std::string("P5 2 1 3\n\1\3"), std::string("P2\r\n2 1\r\n1023\r\n341 1023")}) {
    box.write("a[1].pgm", content);
    CHECK((program::read_grey(box.path("a[1].pgm")) == Image<float>{{85, 255}}).all());
  }
  for (const int most : {1, 3, 15}) {
    box.write("row.pgm", "P5 9 1 " + std::to_string(most) + "\n" + std::string(8, '\0') + static_cast<char>(most));
    CHECK((program::read_grey(box.path("row.pgm")) == Image<float>{{0, 0, 0, 0, 0, 0, 0, 0, 255}}).all());
  }
  for (const std::string name : {"cut.png", "cut.jpg", "cut.pgm"}) {
    cv::Mat1b noise(64, 64);
    cv::randu(noise, 0, 256);
    cv::imwrite(box.path(name), noise);
    box.write(name, box.read(name).substr(0, box.read(name).size() / 2));
    CHECK_ERROR(InvalidInput, "cut off or damaged", program::read_grey(box.path(name)));
  }
  box.write("huge.pgm", "P5 15000 15000 255\n123");
  CHECK_ERROR(LimitExceeded, "past the limit of 50000000 pixels", program::read_grey(box.path("huge.pgm")));
}

TEST_CASE("quadrille-restore fills in what a mask hides") {
  const Sandbox box;
  learn_lines(box);
  cv::Mat1b mask = cv::Mat1b::zeros(40, 60);
  mask(cv::Rect(20, 12, 14, 14)) = 1;
  cv::imwrite(box.path("mask.png"), mask);
  cv::imwrite(box.path("holed.png"), cv::imread(box.path("clean.png"), cv::IMREAD_UNCHANGED).setTo(77, mask));
  CHECK(box.run("quadrille-restore run m.prior holed.png --mask mask.png --truth clean.png -o out.png --json")
            .json()["error"] < 0.005);
}

TEST_CASE("quadrille-restore refuses bad input, and leaves no file") {
  const Sandbox box;
  learn_lines(box);
  cv::imwrite(box.path("tiny.png"), cv::Mat1b::eye(4, 4));
  cv::imwrite(box.path("all.png"), cv::Mat1b::ones(40, 60));
  box.write("text.png", "not an image");
  box.write("cut.prior", box.read("m.prior").substr(0, 900));
  box.write("out.png", "older");
  const auto files = box.file_count();
  const auto refused = [&](const std::string& arguments, const std::string& part) {
    box.run("quadrille-restore " + arguments).check_refusal(2, part);
  };
  refused("learn text.png -o new.prior", "text.png: is not an image");
  refused("learn absent.png -o new.prior", "absent.png: cannot be opened");
  refused("learn tiny.png -o new.prior", "smaller than the patch");
  refused("learn clean.png --noise 1.5 -o new.prior", "noise");
  refused("learn clean.png -o nowhere/new.prior", "nowhere/new.prior: cannot be written");
  refused("run cut.prior noisy.png -o out.png", "cut.prior:");
  refused("run m.prior tiny.png -o out.png", "tiny.png: the image, of 4 x 4 pixels, is smaller than the patch");
  refused("run m.prior noisy.png --truth tiny.png -o out.png", "tiny.png has 4 x 4 pixels, but noisy.png has 60 x 40");
  refused("run m.prior noisy.png --mask all.png -o out.png", "hides every pixel");
  refused("run m.prior noisy.png -o out.png --panel nowhere/p.png", "cannot be written");
  refused("run m.prior noisy.png -o out.xyz", "no image format");
  CHECK(box.read("out.png") == "older");
  CHECK(box.file_count() == files);
}

}  // namespace quadrille::test
