#include <cstring>

#include "mpi/thread_ranks.hpp"
#include "programs/images.hpp"
#include "stereo/energy.hpp"
#include "stereo/pyramid.hpp"
#include "stereo/refine.hpp"

namespace quadrille::test {

namespace {

/// A PGM file of 16 bits, of which the greys fill the upper 8 of the lowest `bits`.
void save_in_low_bits(const Sandbox& box, const std::string& name, const GreyImage& image, int bits) {
  std::string bytes = program::text("P5\n", image.cols(), " ", image.rows(), "\n65535\n");
  for (Eigen::Index k = 0; k < image.size(); ++k) {
    const int sample = image(k) * ((1 << bits) - 1) / 255;
    bytes += {static_cast<char>(sample >> 8), static_cast<char>(sample & 255)};
  }
  box.write(name, bytes);
}

Image<float> read_pfm(const Sandbox& box, const std::string& name, int rows, int columns) {
  const std::string bytes = box.read(name);
  Image<float> upwards(rows, columns);
  REQUIRE(bytes.size() > sizeof(float) * upwards.size());
  std::memcpy(upwards.data(), &bytes[bytes.size() - sizeof(float) * upwards.size()], sizeof(float) * upwards.size());
  return upwards.colwise().reverse();
}

/// Writes left.png and right.png: a wall of blurred dots at a disparity of so many quarters of a pixel.
void save_wall(const Sandbox& box, int rows, int columns, int quarters) {
  const Image<int> fine = random_dots(rows, 4 * columns + 400, 0, 256, 4).cast<int>();
  const auto view = [&](int start) {
    GreyImage image(rows, columns);
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x) image(y, x) = fine.row(y).segment(start + 4 * x, 8).sum() / 8;
    }
    return image;
  };
  save(box, "left.png", view(196));
  save(box, "right.png", view(196 + quarters));
}

}  // namespace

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
  const Image<bool> wrong = program::read_grey(box.path("plain.png")) != truth.cast<float>();

  CHECK(wrong.count() < 64 * 48 / 100);
  CHECK(wrong.block(12, 21, 24, 3).count() < 24);  // The square hides this strip from the right camera.
  for (const std::string& way : ways) {
    (void)box.run(program::text("quadrille-stereo ", way, "left.png ", way, "right.png", flags, "other.png")).json();
    CHECK(box.read("other.png") == box.read("plain.png"));
  }

  save_in_low_bits(box, "left.pgm", left, 10);
  save_in_low_bits(box, "right.pgm", right, 12);
  (void)box.run("quadrille-stereo left.pgm right.pgm" + flags + "other.png").json();
  CHECK(box.read("other.png") == box.read("plain.png"));
  save(box, "dim.png", GreyImage(right / 3 + 20));
  (void)box.run("quadrille-stereo left.png dim.png" + flags + "other.png").json();
  CHECK(count_differences(box, "other.png", truth) < 64 * 48 / 100);

  save(box, "narrow.png", left.leftCols(60));
  const auto files = box.file_count();
  const auto refuses = [&](const std::string& arguments, const std::string& cause) {
    box.run("quadrille-stereo " + arguments + " -o bad.png").check_refusal(2, cause);
  };
  refuses("left.png narrow.png --disparities 4", "differ in size");
  refuses("left.png right.png --disparities 17 --scale 4096", "does not fit the output");
  refuses("left.png right.png --disparities 4 --min-disparity 61", "has matches only from -63 to 63");
  refuses("left.png right.png --disparities 4 --time -1", "--time");
  box.run("quadrille-stereo left.png right.png --disparities 17 --scale 16 -o bad.bmp").check_refusal(2, "end at 255");
  box.run("quadrille-stereo left.png right.png --disparities 16 --memory 2e-4 -o bad.png")
      .check_refusal(3, "scale the images down to");
  refuses("left.png right.png --disparities 65", "more than the width");
  refuses("left.png right.png --disparities 0", "at least 1");
  refuses("left.png none.png --disparities 4", "none.png");
  CHECK(box.file_count() == files);
}

TEST_CASE("quadrille-stereo writes negative disparities and fractions, in 16 bits and as floats") {
  const Sandbox box;
  save_wall(box, 40, 80, -13);
  const std::string command = "quadrille-stereo left.png right.png --disparities 12 --min-disparity -8 --json ";
  (void)box.run(command + "-o whole.png").json();
  const Image<float> whole = program::read_grey(box.path("whole.png")) - 8;
  CHECK((whole + 3.25F).abs().maxCoeff() < 1);
  CHECK((whole == -3).count() > 0.95 * 40 * 80);

  (void)box.run(command + "--subpixel --scale 7 -o fine.pfm").json();
  const Image<float> fine = read_pfm(box, "fine.pfm", 40, 80);
  CHECK((fine + 3.25F).abs().mean() < 0.12);
  for (const std::string name : {"deep.png", "deep.pgm", "deep.tif"}) {
    (void)box.run(program::text(command, "--subpixel --scale 1000 -o ", name)).json();
    CHECK((257 * program::read_grey(box.path(name)) - 1000 * (fine + 8)).abs().maxCoeff() < 0.6);
  }
  for (const std::string flags : {"1 --min-disparity -3", "80 --min-disparity -79", "1 --min-disparity 79"})
    (void)box.run("quadrille-stereo left.png right.png --subpixel --json -o edge.png --disparities " + flags).json();
}

TEST_CASE("quadrille-stereo gives a coarse answer when time is out, and the same one on any number of threads") {
  const Sandbox box;
  save_wall(box, 121, 301, 80);
  const std::string command = "quadrille-stereo left.png right.png --disparities 40 --json ";
  const nlohmann::json late = box.run(command + "--time 0 -o late.png").json();
  CHECK((late["stop"] == "time" && late["reduction"] == 2));
  CHECK(count_differences(box, "late.png", GreyImage::Constant(121, 301, 20)) < 121 * 3);
  CHECK(box.run(command + "--threads 1 --subpixel -o one.pfm").json()["reduction"] == 1);
  CHECK(box.run(command + "--threads 2 --subpixel --time 1000 -o two.pfm").json()["reduction"] == 1);
  CHECK(box.read("one.pfm") == box.read("two.pfm"));
}

TEST_CASE("windows of disparities around a coarse guess give the answer of the whole range") {
  const stereo::Level level{0, 25, 201, {-10, 89}};
  const GreyImage right = random_dots(25, 201, 0, 256, 1);
  const auto disparity = [](Eigen::Index y) { return static_cast<int>(y < 20 ? 2 * y - 7 : 70); };
  GreyImage left = random_dots(25, 201, 0, 256, 2);
  stereo::Disparities guess(13, 101);
  for (int y = 0; y < 25; ++y) {
    left.row(y).segment(80, 100) = right.row(y).segment(80 - disparity(y), 100);
    guess.row(y / 2) = disparity(y) / 2 + 1;
  }
  const stereo::Workers workers;
  const stereo::Part part(25, 201);
  const auto solved = [&, image = normalised(program::to_colour(left), part)](const stereo::Windows& windows) {
    const stereo::Features other = features_of(normalised(program::to_colour(right), part), workers);
    stereo::Costs costs = matching_costs(features_of(image, workers), other, stereo::View::left, windows, workers);
    return stereo::Disparities(
        map_of(solve_view(image, costs, windows, part, workers).labels, part).middleCols(90, 80));
  };
  const stereo::Disparities narrow = solved(windows_around(guess, level, part, workers));
  CHECK((narrow != solved(whole_range(level, part))).count() < narrow.size() / 20);
  CHECK((narrow.bottomRows(4) == 70).all());
}

TEST_CASE("all steps of stereo but the solver give the same on the parts of several ranks as on the whole") {
  const stereo::Level level{0, 47, 20, {0, 39}};
  const auto noise = [&](int top, unsigned seed) { return random_dots(47, 20, 0, top, seed); };
  const stereo::Disparities guess = random_dots(24, 10, 0, 20, 1).cast<int>();
  stereo::Disparities left = 4 * (noise(16, 2) == 0).cast<int>();  // Specks, on surfaces of which some slope.
  for (int k = 0; k < left.size(); ++k) left(k) += k / 20 % 9 < 5 ? k % 20 / 4 : k / 300;
  const stereo::Disparities right = noise(4, 3).cast<int>();
  const std::array images = {program::to_colour(noise(256, 4)), program::to_colour(noise(256, 5))};
  const auto steps = [&](const mpi::Ranks& ranks) {
    const stereo::Workers workers;
    const stereo::Part part(47, 20, ranks);
    const program::ColourImage image = normalised(part.cut(images[0]), part);
    const stereo::Windows windows = windows_around(part.coarser().cut(guess), level, part, workers);
    const stereo::Features other = features_of(normalised(part.cut(images[1]), part), workers);
    const stereo::Costs costs =
        matching_costs(features_of(image, workers), other, stereo::View::left, windows, workers);
    const stereo::Disparities map =
        checked(part.cut(left), part.cut(right), stereo::View::left, image, level.range, part, workers);
    const Image<float> half = stereo::brightness(halved(image, part), 0);
    const Image<float> fractions = part.whole(with_fractions(map, costs, windows, workers));
    return std::array{fractions, part.coarser().whole(half)};
  };
  const std::array<Image<float>, 2> alone = steps({});
  for (const int count : {2, 6}) {
    const auto shared = results_on_ranks<std::array<Image<float>, 2>>(count, steps).back();
    CHECK(((shared[0] == alone[0]).all() && (shared[1] == alone[1]).all()));
  }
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

  save_in_low_bits(box, "ten.pgm", image, 10);
  (void)box.run("quadrille-segment ten.pgm trimap.png --json -o other.png").json();
  CHECK(box.read("other.png") == box.read("plain.png"));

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
