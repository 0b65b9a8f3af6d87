#include "learn/textures.hpp"
#include "programs/images.hpp"

namespace quadrille::test {
namespace {

/// Writes clean.png, a grid of lines, and noisy.png, with one pixel in seven flipped; and learns m.prior.
void learn_lines(const Sandbox& box, const std::string& flags = "") {
  GreyImage clean(40, 60);
  GreyImage noisy(40, 60);
  for (int k = 0; k < 40 * 60; ++k) {
    clean(k) = k / 60 % 5 == 0 || k % 6 < 2 ? 255 : 0;
    noisy(k) = k * k % 7 == 0 ? 255 - clean(k) : clean(k);
  }
  save(box, "clean.png", clean);
  save(box, "noisy.png", noisy);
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
    const GreyImage clean = program::read_grey(box.path("clean.png")).cast<std::uint8_t>();
    CHECK_CLOSE(result["error"], count_differences(box, "out.png", clean) / 2400.0);
    CHECK(result["error"] < 0.04);
    CHECK(result["energy"].is_number());
    CHECK(program::read_grey(box.path("p.png")).cols() > 3 * 60);
  }
}

TEST_CASE("quadrille-restore gives one result for every form of an image") {
  const Sandbox box;
  learn_lines(box);
  const GreyImage noisy = program::read_grey(box.path("noisy.png")).cast<std::uint8_t>();
  save_every_way(box, "noisy.png", noisy);
  const GreyImage bits = noisy / 255;
  box.write("bits.pgm", "P5\n60 40\n1\n" + std::string(bits.data(), bits.data() + bits.size()));
  REQUIRE(box.run("quadrille-restore run m.prior noisy.png -o plain.png").code == 0);
  for (const std::string name : {"deep-noisy.png", "alpha-noisy.png", "bits.pgm"}) {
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
    save(box, name, random_dots(64, 64, 0, 256, 1));
    box.write(name, box.read(name).substr(0, box.read(name).size() / 2));
    CHECK_ERROR(InvalidInput, "cut off or damaged", program::read_grey(box.path(name)));
  }
  box.write("huge.pgm", "P5 15000 15000 255\n123");
  CHECK_ERROR(LimitExceeded, "past the limit of 50000000 pixels", program::read_grey(box.path("huge.pgm")));
}

TEST_CASE("quadrille-restore fills in what a mask hides") {
  const Sandbox box;
  learn_lines(box);
  GreyImage mask = GreyImage::Zero(40, 60);
  GreyImage holed = program::read_grey(box.path("clean.png")).cast<std::uint8_t>();
  mask.block(12, 20, 14, 14) = 1;
  holed.block(12, 20, 14, 14) = 77;
  save(box, "mask.png", mask);
  save(box, "holed.png", holed);
  CHECK(box.run("quadrille-restore run m.prior holed.png --mask mask.png --truth clean.png -o out.png --json")
            .json()["error"] < 0.005);
}

TEST_CASE("quadrille-restore restores under uneven light, and better still from the greys") {
  const Sandbox box;
  learn_lines(box);
  const Image<float> clean = program::read_grey(box.path("clean.png")).replicate(2, 3) / 255;
  GreyImage scan(80, 180);
  detail::Random random;
  for (int k = 0; k < 80 * 180; ++k) {
    const double light = 1 - 0.6 * (k % 180) / 180;
    scan(k) =
        static_cast<std::uint8_t>(std::clamp(light * (80 + 100 * (clean(k) + 0.6 * normal_draw(random))), 0.0, 255.0));
  }
  save(box, "truth.png", GreyImage((255 * clean).cast<std::uint8_t>()));
  save(box, "scan.png", scan);
  const std::string run = "quadrille-restore run m.prior scan.png --truth truth.png -o out.png --json";
  const double split = box.run(run).json()["error"];
  CHECK(split < 0.03);
  CHECK(box.run(run + " --sigma 0.6 --panel p.png").json()["error"] < split);
  box.run(run + " --sigma 0").check_refusal(2, "--sigma");
}

TEST_CASE("quadrille-restore refuses bad input, and leaves no file") {
  const Sandbox box;
  learn_lines(box);
  save(box, "tiny.png", random_dots(4, 4, 0, 2, 1));
  save(box, "all.png", GreyImage::Ones(40, 60));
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
  refused("run m.prior noisy.png -o out.png --panel ./out.png", "the same file");
  refused("run m.prior noisy.png -o m.prior", "the same file as the input m.prior");
  refused("run m.prior noisy.png -o out.png --panel m.prior", "the same file as the input m.prior");
  refused("learn clean.png -o clean.png", "the same file as the input clean.png");
  CHECK(box.read("out.png") == "older");
  CHECK(box.file_count() == files);
}

TEST_CASE("learning that is interrupted before it has a usable prior writes none") {
  const Sandbox box;
  save(box, "dots.png", random_dots(200, 200, 0, 256, 1));
  box.write("m.prior", "older");
  box.run_and_interrupt("quadrille-restore learn dots.png -o m.prior").check_refusal(2, "before it had a usable prior");
  CHECK(box.read("m.prior") == "older");
  CHECK(box.file_count() == 2);
}

}  // namespace quadrille::test
