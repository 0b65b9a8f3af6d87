// Restoration by tiles, from costs, and within budgets.
#include "learn/textures.hpp"
#include "support/catch.hpp"

namespace quadrille::test::restoration {
namespace {

TexturePrior weave_prior(PriorKind kind, Label levels = 2) {
  return learn_texture(weave(36, 48, levels),
                       {.noise = 0.5, .levels = levels, .kind = kind, .patch = 6, .patterns = 40})
      .prior;
}

/// A clock that moves on by a millisecond each time that it is read.
double ticking_clock() {
  static double now = 0;
  return now += 1e-3;
}

}  // namespace

TEST_CASE("a pixel's level does not depend on where the tiles and bands fall") {
  const TexturePrior prior = weave_prior(PriorKind::mixture);
  const Image<Label> noisy = add_noise(weave(230, 540, 2), 2, 0.7);
  const Image<Label> whole = restore_texture(prior, noisy, {.threads = 1}).image;
  CHECK((restore_texture(prior, noisy, {.threads = 2}).image == whole).all());
  // A pixel depends on those within a shift and a patch.
  const Image<Label> part = restore_texture(prior, noisy.block(22, 38, 200, 150)).image;
  CHECK((part.block(30, 30, 140, 90) == whole.block(52, 68, 140, 90)).all());
}

TEST_CASE("belief propagation leaves no seam between its tiles") {
  const Image<Label> clean = weave(20, 1100, 2);
  Image<Label> noisy = add_noise(clean, 2, 0.3);
  noisy.block(6, 507, 9, 9) = missing_pixel;
  const Image<Label> restored = restore_texture(weave_prior(PriorKind::envelope), noisy).image;
  CHECK(mean_absolute_error(restored, clean) < 0.005);
  CHECK((restored != clean).middleCols(502, 20).count() < 3);
}

TEST_CASE("costs restore better than their likeliest levels, and never give a forbidden one") {
  for (const Label levels : {2, 4}) {
    for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope, PriorKind::pairwise}) {
      CAPTURE(levels, to_string(kind));
      const TexturePrior prior = weave_prior(kind, levels);
      const Image<Label> clean = weave(50, 50, levels, 7);
      // Nearly all of the likeliest levels are random, but the wrong ones are only just so.
      const Image<Label> likeliest = add_noise(clean, levels, 0.95);
      std::vector<Image<float>> costs(levels);
      for (Label l = 0; l < levels; ++l)
        costs[l] = (likeliest != l).cast<float>() * (0.05F + 2 * (likeliest == clean).cast<float>());
      CHECK(mean_absolute_error(restore_texture(prior, costs).image, clean) <
            mean_absolute_error(restore_texture(prior, likeliest).image, clean));

      costs[0].row(3) = std::numeric_limits<float>::infinity();
      const Restoration restored = restore_texture(prior, costs);
      CHECK((restored.image.row(3) != 0).all());
      CHECK_CLOSE(restored.energy, texture_graph(prior, costs).energy(restored.image.reshaped<Eigen::RowMajor>()));
    }
  }
}

TEST_CASE("the costs of the prior's own noise give the result of the image of levels") {
  const TexturePrior prior = weave_prior(PriorKind::mixture);
  Image<Label> noisy = add_noise(weave(40, 40, 2), 2, 0.5);
  noisy.block(9, 9, 12, 12) = missing_pixel;
  const std::vector<Image<float>> costs = {(noisy == 1).cast<float>() * std::log(3.0F) + 5,
                                           (noisy == 0).cast<float>() * std::log(3.0F) + 5};
  CHECK(mean_absolute_error(restore_texture(prior, costs).image, restore_texture(prior, noisy).image) < 0.005);
}

TEST_CASE("interrupted learning gives a usable prior, or says that it has none") {
  const Image<Label> clean = weave(30, 30, 2);
  for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope}) {
    CAPTURE(to_string(kind));
    const auto learn = [&](ProgressCallback progress) {
      const Image<Label> train = add_noise(weave(36, 48, 2), 2, 0.02);
      const LearnedTexture learned =
          learn_texture(train, {.kind = kind, .patch = 6, .patterns = 40, .progress = std::move(progress)});
      CHECK(learned.stop == Stop::interrupted);
      return learned;
    };
    const auto check_usable = [&](const LearnedTexture& learned) {
      CHECK(learned.status == Status::approximate);
      CHECK(mean_absolute_error(restore_texture(learned.prior, add_noise(clean, 2, 0.3)).image, clean) < 0.1);
    };
    CHECK(learn([](const Progress&) { return false; }).status == Status::unreliable);
    CHECK(learn([](const Progress& now) { return now.stage != "tuning"; }).status == Status::unreliable);
    check_usable(learn([tuned = false](const Progress& now) mutable {
      tuned = tuned || now.stage == "tuning";
      return !tuned || now.stage == "tuning";
    }));
    if (kind == PriorKind::envelope)
      check_usable(learn([](const Progress& now) { return now.stage != "tuning" || now.fraction < 0.03; }));
  }
}

TEST_CASE("learning and restoration keep to a time limit") {
  const Image<Label> noisy = add_noise(weave(150, 600, 2), 2, 0.5);
  for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope}) {
    const TexturePrior prior = weave_prior(kind);
    for (const double limit : {0.0, 0.05, 0.4}) {
      CAPTURE(to_string(kind), limit);
      detail::Run learning(1, limit, {}, infinity, ticking_clock);
      const LearnedTexture learned = detail::run_learn(noisy, {.kind = kind, .patch = 6, .patterns = 40}, learning);
      CHECK(learned.stop == Stop::time);
      CHECK(learned.seconds <= 1.1 * limit + 0.2);

      detail::Run restoring(1, limit, {}, infinity, ticking_clock);
      const Restoration restored = detail::run_restore(prior, {&noisy}, restoring);
      CHECK(restored.stop == Stop::time);
      CHECK(restored.seconds <= 1.1 * limit + 0.2);
      CHECK(mean_absolute_error(restored.image, weave(150, 600, 2)) <= mean_absolute_error(noisy, weave(150, 600, 2)));
    }
  }
}

TEST_CASE("an interrupted restoration keeps the rows that it has decided") {
  const Image<Label> clean = weave(200, 600, 2);
  const Image<Label> noisy = add_noise(clean, 2, 0.5);
  const auto until_some_are_done = [](const Progress& progress) { return progress.fraction == 0; };
  const Restoration restored =
      restore_texture(weave_prior(PriorKind::mixture), noisy, {.threads = 1, .progress = until_some_are_done});
  CHECK(restored.stop == Stop::interrupted);
  CHECK(mean_absolute_error(restored.image.topRows(20), clean.topRows(20)) < 0.05);
  CHECK((restored.image.bottomRows(100) == noisy.bottomRows(100)).all());
}

}  // namespace quadrille::test::restoration
