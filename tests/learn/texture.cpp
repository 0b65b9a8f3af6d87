#include <fstream>
#include <sstream>

#include "learn/textures.hpp"
#include "quadrille/learn/learn.hpp"
#include "quadrille/learn/prior_file.hpp"
#include "support/catch.hpp"

namespace quadrille::test {
namespace {

std::string prior_text(const TexturePrior& prior) {
  std::ostringstream out;
  write_prior(out, prior);
  return out.str();
}

TexturePrior parse_prior(const std::string& text) {
  std::istringstream in(text);
  return read_prior(in, "p");
}

std::string sample_prior() {
  std::ostringstream text;
  text << std::ifstream(QUADRILLE_SOURCE_DIR "/tests/data/version-1.prior").rdbuf();
  return text.str();
}

}  // namespace

TEST_CASE("every kind of prior restores a texture, and survives its file") {
  for (const Label levels : {2, 4}) {
    for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope, PriorKind::patterns, PriorKind::pairwise}) {
      CAPTURE(levels, to_string(kind));
      const LearnOptions options{
          .noise = 0.4, .levels = levels, .kind = kind, .patch = 6, .patterns = 100, .threads = 1};
      const TexturePrior prior = learn_texture(weave(36, 48, levels), options).prior;
      const Image<Label> clean = weave(30, 33, levels, 7);
      const Image<Label> noisy = add_noise(clean, levels, 0.4, 5);
      const Restoration restored = restore_texture(prior, noisy);
      CHECK(mean_absolute_error(restored.image, clean) < mean_absolute_error(noisy, clean) / 3);
      CHECK_CLOSE(restored.energy, texture_graph(prior, noisy).energy(restored.image.reshaped<Eigen::RowMajor>()));

      const TexturePrior again = parse_prior(prior_text(prior));
      CHECK(prior_text(again) == prior_text(prior));
      CHECK((restore_texture(again, noisy).image == restored.image).all());
    }
  }
}

TEST_CASE("learning and restoring give the same on any number of threads") {
  const Image<Label> train = add_noise(weave(40, 60, 2), 2, 0.05);
  const TexturePrior one = learn_texture(train, {.patterns = 40, .threads = 1}).prior;
  CHECK(prior_text(one) == prior_text(learn_texture(train, {.patterns = 40, .threads = 2}).prior));
  const Image<Label> noisy = add_noise(weave(70, 30, 2), 2, 0.6);
  CHECK((restore_texture(one, noisy, {.threads = 1}).image == restore_texture(one, noisy, {.threads = 2}).image).all());
}

TEST_CASE("a hole wider than any patch is filled in, and noiseless pixels are kept") {
  for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope}) {
    CAPTURE(to_string(kind));
    const TexturePrior prior =
        learn_texture(weave(36, 48, 2), {.noise = 0, .kind = kind, .patch = 8, .patterns = 100}).prior;
    const Image<Label> clean = weave(36, 36, 2, 3);
    Image<Label> holed = clean;
    holed.block(8, 8, 20, 20) = missing_pixel;
    holed(0, 0) = 1 - clean(0, 0);
    const Image<Label> filled = restore_texture(prior, holed).image;
    CHECK((filled == holed || holed == missing_pixel).all());
    CHECK((filled != clean).count() < 20);
  }
}

TEST_CASE("greys become levels whatever their range") {
  for (const float white : {1.0F, 3.0F, 255.0F})
    CHECK((to_levels(Image<float>{{0, white, 0}}, 2) == Image<Label>{{0, 1, 0}}).all());
  CHECK((to_levels(Image<float>{{150, 160, 200, 210}}, 2) == Image<Label>{{0, 0, 1, 1}}).all());
  CHECK(to_levels(Image<float>::Constant(1, 1, 255), 2)(0) == 1);
  const Image<Label> ramp{{0, 1, 2, 3, 4, 5, 6, 7}};
  CHECK((to_levels(to_greys(ramp, 8).cast<float>(), 8) == ramp).all());
  CHECK((to_levels(ramp.cast<float>(), 8) == ramp).all());
}

TEST_CASE("the sample of prior version 1 reads and restores") {
  const TexturePrior prior = parse_prior(sample_prior());
  CHECK(prior.shifts.at(1).dx == -1);
  CHECK(prior.layers.at(0).cap == 12);
  const Image<Label> noisy{{0, 1, 0, 1}, {1, 1, 1, 0}, {0, 1, 0, 1}};
  CHECK((restore_texture(prior, noisy).image == Image<Label>{{0, 1, 0, 1}, {1, 0, 1, 0}, {0, 1, 0, 1}}).all());
}

TEST_CASE("bad textures, options and prior files are refused by cause") {
  const Image<Label> image = weave(20, 30, 2);
  CHECK_ERROR(InvalidInput, "smaller than the patch of 10 x 10",
              learn_texture(weave(9, 90, 2), {.kind = PriorKind::envelope}));
  CHECK_ERROR(InvalidInput, "has level 2 in row 1, column 5", learn_texture(weave(20, 30, 3)));
  CHECK_ERROR(InvalidInput, "noise", learn_texture(image, {.noise = 1}));
  CHECK_ERROR(LimitExceeded, "side of a patch", learn_texture(image, {.patch = 999}));
  const std::string text = sample_prior();
  const TexturePrior prior = parse_prior(text);
  CHECK_ERROR(InvalidInput, "smaller than the patch of 2 x 2", restore_texture(prior, weave(1, 9, 2)));
  CHECK_ERROR(InvalidInput, "hides", restore_texture(prior, Image<Label>::Constant(5, 5, missing_pixel)));
  const Image<float> zeros = Image<float>::Zero(5, 5);
  const auto with_costs = [&](const std::vector<Image<float>>& costs) { return restore_texture(prior, costs); };
  const auto all = [](double cost) { return Image<float>::Constant(5, 5, static_cast<float>(cost)); };
  CHECK_ERROR(InvalidInput, "2 levels, but there are 1 images", with_costs({zeros}));
  CHECK_ERROR(InvalidInput, "has 4 x 5 pixels", with_costs({zeros, Image<float>::Zero(5, 4)}));
  CHECK_ERROR(InvalidInput, "level 1 in row 0, column 0 is NaN", with_costs({zeros, all(std::nan(""))}));
  CHECK_ERROR(InvalidInput, "is -inf", with_costs({zeros, all(-infinity)}));
  CHECK_ERROR(InvalidInput, "every level is forbidden", with_costs({all(infinity), all(infinity)}));
  CHECK_ERROR(InvalidInput, "every pixel is missing", with_costs({all(3), all(3)}));
  CHECK_ERROR(LimitExceeded, "restoration needs", restore_texture(prior, image, {.memory_limit = 1e4}));
  CHECK_ERROR(LimitExceeded, "learning needs", learn_texture(image, {.memory_limit = 1e6}));
  CHECK_ERROR(ParseError, "p:1: the file has format version 2", parse_prior("quadrille-prior 2"));
  CHECK_ERROR(ParseError, "noise", parse_prior("quadrille-prior 1 pairwise levels 2 0 1 1 noise 7 gain 1 end"));
  for (std::size_t size = 0; size + 1 < text.size(); ++size)
    CHECK_THROWS_AS(parse_prior(text.substr(0, size)), ParseError);
}

}  // namespace quadrille::test
