#include "programs/images.hpp"

namespace quadrille::test {

TEST_CASE("quadrille-stereo finds a square in front of a wall") {
  const Sandbox box;
  GreyImage left = random_dots(48, 64, 0, 256, 1);
  GreyImage right = random_dots(48, 64, 0, 256, 2);
  right.leftCols(63) = left.rightCols(63);
  right.block(12, 20, 24, 24) = left.block(12, 24, 24, 24) = random_dots(24, 24, 0, 256, 3);
  GreyImage truth = GreyImage::Constant(48, 64, 10);
  truth.block(12, 24, 24, 24) = 40;
  save_every_way(box, "left.png", left);
  const std::vector<std::string> ways = save_every_way(box, "right.png", right);

  const std::string flags = " --disparities 6 --scale 10 --json -o ";
  const nlohmann::json plain = box.run("quadrille-stereo left.png right.png" + flags + "plain.png").json();
  CHECK(plain["lower_bound"] <= plain["energy"]);
  Image<bool> wrong = program::read_grey(box.path("plain.png")) != truth.cast<float>();
  wrong.block(12, 21, 24, 3) = false;  // The square hides this strip from the right camera.
  CHECK(wrong.count() < 64 * 48 / 100);
  for (const std::string& way : ways) {
    (void)box.run(program::text("quadrille-stereo ", way, "left.png ", way, "right.png", flags, "other.png")).json();
    CHECK(box.read("other.png") == box.read("plain.png"));
  }

  save(box, "narrow.png", left.leftCols(60));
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
  const auto disc = [](GreyImage image, int radius, std::uint8_t value) {
    for (int y = 0; y < 48; ++y) {
      for (int x = 0; x < 64; ++x) {
        if (std::hypot(x - 30, y - 24) <= radius) image(y, x) = value;
      }
    }
    return image;
  };
  const GreyImage truth = disc(GreyImage::Zero(48, 64), 14, 255);
  const GreyImage image = (truth > 0).select(random_dots(48, 64, 110, 220, 2), random_dots(48, 64, 20, 130, 1));
  const GreyImage trimap = disc(disc(disc(GreyImage::Zero(48, 64), 24, 64), 19, 128), 7, 255);
  save_every_way(box, "image.png", image);
  const std::vector<std::string> ways = save_every_way(box, "trimap.png", trimap);

  const nlohmann::json plain = box.run("quadrille-segment image.png trimap.png --json -o plain.png").json();
  const nlohmann::json pairs = box.run("quadrille-segment image.png trimap.png --json -o p.png --pairwise-only").json();
  CHECK(plain["status"] == "exact");
  CHECK(pairs["energy"] < plain["energy"]);
  CHECK(count_differences(box, "plain.png", truth) < 15);
  for (const std::string& way : ways) {
    (void)box.run(program::text("quadrille-segment ", way, "image.png ", way, "trimap.png --json -o other.png")).json();
    CHECK(box.read("other.png") == box.read("plain.png"));
  }

  const auto refuses = [&](const GreyImage& bad, const std::string& cause) {
    save(box, "bad.png", bad);
    const auto files = box.file_count();
    box.run("quadrille-segment image.png bad.png -o out.png").check_refusal(2, cause);
    CHECK(box.file_count() == files);
  };
  refuses(trimap.min(128), "no foreground");
  refuses(trimap.max(128), "no background");
  refuses(trimap.transpose(), "the trimap is 48 x 64 pixels");
  refuses(disc(trimap, 0, 200), "x = 30, y = 24 is 200");
}

}  // namespace quadrille::test
