// Learning a texture prior: its plan, its counts, and their tuning.
#pragma once

#include "quadrille/learn/detail/statistics.hpp"
#include "quadrille/learn/detail/tuning.hpp"
#include "quadrille/learn/learn.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

inline void check_learn_options(const LearnOptions& options) {
  check_levels(options.levels);
  check_noise(options.noise);
  require(options.patch == 0 || options.patch >= 2, "a patch needs a side of at least 2, not ", options.patch);
  require_within(options.patch, max_patch_side, "the side of a patch");
  require(options.patterns >= 0, "the number of patterns must be at least 1, not ", options.patterns);
}

/// More levels carry more information in each pixel, and cost more time: so they get smaller and fewer patterns.
QUADRILLE_ON_DEMAND
[[nodiscard]] std::vector<LayerPlan> plan_layers(const LearnOptions& options, const Box& train) {
  const bool binary = options.levels == 2;
  const auto clusters = [&](int usual) { return options.patterns > 0 ? options.patterns : usual; };
  const auto side = [&](int usual) { return options.patch > 0 ? options.patch : usual; };
  std::vector<LayerPlan> plans;
  if (options.kind == PriorKind::mixture) {
    const auto add = [&](int usual_side, bool mirrored) {
      plans.push_back({side(usual_side), side(usual_side) < 8 ? 1 : 2, clusters(std::max(200, 4000 / options.levels)),
                       mirrored, 3});
    };
    add(binary ? 15 : 9, false);
    add(binary ? 11 : 7, true);
    if (options.patch == 0) {
      add(binary ? 19 : 11, true);
      add(binary ? 25 : 15, false);
    }
  } else if (options.kind != PriorKind::pairwise) {
    plans.push_back({side(binary ? 10 : 6), 1, clusters(binary ? 200 : 100), false, 20});
  }
  if (plans.empty()) return plans;
  const int smallest = plans[plans.size() > 1 ? 1 : 0].side;
  std::erase_if(plans, [&](const LayerPlan& plan) { return plan.side > std::min(train.rows(), train.columns()); });
  require(!plans.empty(), "the image to train on, of ", train.columns(), " x ", train.rows(),
          " pixels, is smaller than the patch of ", smallest, " x ", smallest);
  for (const LayerPlan& plan : plans) {
    require_within(1.0 * plan.clusters * plan.side * plan.side * options.levels, max_layer_counts,
                   "patterns x pixels x levels");
  }
  return plans;
}

/// The terms, with nothing counted yet, and the weights that tuning starts from.
QUADRILLE_ON_DEMAND
[[nodiscard]] TexturePrior untrained_prior(const LearnOptions& options, const std::vector<LayerPlan>& plans,
                                           const CleanPart& train, Run& run) {
  const bool mixture = options.kind == PriorKind::mixture;
  // A hard pattern is seldom met exactly, so it cannot take the place of the shifts.
  const bool shifts_lead = options.kind == PriorKind::pairwise || options.kind == PriorKind::patterns;
  TexturePrior prior{
      .kind = options.kind, .levels = options.levels, .noise = options.noise, .level_weight = shifts_lead ? 1.0 : 0.0};
  prior.shifts = mixture ? choose_shifts(train, 20, 4, run) : choose_shifts(train, 7, 2, run);
  for (ShiftTerm& shift : prior.shifts) shift.weight = shifts_lead ? 0.125 : 0.02;
  for (const LayerPlan& plan : plans) {
    const double pixels = plan.side * plan.side;
    PatchLayer& layer = prior.layers.emplace_back(PatchLayer{plan.side, plan.step, 2 * plan.step * plan.step / pixels});
    if (mixture) layer.weight /= static_cast<double>(plans.size());
    if (!mixture) layer.weight /= shifts_lead ? 8 : 2;
    if (options.kind == PriorKind::envelope) layer.cap = 2 * pixels * std::log(options.levels);
    if (options.kind == PriorKind::patterns) layer.cap = std::log(plan.clusters) + pixels / 2;
  }
  return prior;
}

/// Counts everything afresh, and keeps the weights. Throws `Stopped` when the run ends; each term then has either its
/// old counts or its new ones.
QUADRILLE_ON_DEMAND
void count_terms(TexturePrior& prior, const std::vector<LayerPlan>& plans, CleanParts parts, std::uint64_t seed,
                 Run& run) {
  run.begin("k-means");
  prior.level_counts = count_levels(parts, prior.levels, run);
  for (ShiftTerm& shift : prior.shifts) count_shift(parts, prior.levels, shift);
  for (std::size_t k = 0; k < prior.layers.size(); ++k) {
    if (prior.layers[k].weight > 0) count_clusters(parts, prior.levels, plans[k], seed + k, run, prior.layers[k]);
  }
}

/// A few weights need no more pixels than this to be tuned on.
inline constexpr int most_tuning_pixels = 25'600;

/// The prior in its old and its new form, and the more of what clustering one layer and what tuning take.
[[nodiscard]] inline double learning_bytes(const std::vector<LayerPlan>& plans, Label levels, const Run& run) {
  double weights = 0;
  double clustering = 0;
  int side = 1;
  for (const LayerPlan& plan : plans) {
    const double pixels = plan.side * plan.side + 16;
    weights += (plan.clusters + 32.0) * pixels * levels;
    clustering =
        std::max(clustering, (pixels + 40) * most_sampled_patches + (plan.clusters + 32.0) * pixels * (4 + 2 * levels));
    side = std::max(side, plan.side);
  }
  const double tuning = 8 * weights + 4.0 * 64 * levels * most_tuning_pixels;
  return 8 * weights + search_bytes(side, run) + std::max(clustering, tuning);
}

/// Sets the weights on the middle of the validation image, and returns the error there.
QUADRILLE_ON_DEMAND
double tune(TexturePrior& prior, const CleanPart& validation, std::uint64_t seed, Run& run) {
  const Box whole = validation.box;
  const int rows = std::min(whole.rows(), std::max(160, most_tuning_pixels / whole.columns()));
  const int columns = std::min(whole.columns(), most_tuning_pixels / rows);
  Image<Label> clean(rows, columns);
  for (int y = 0; y < rows; ++y) {
    std::copy_n(validation.at(whole.top + (whole.rows() - rows) / 2 + y, whole.left + (whole.columns() - columns) / 2),
                columns, &clean(y, 0));
  }
  TexturePrior tuned = prior;
  tuned.noise = std::max(prior.noise, 0.05);  // Tuning needs some errors.
  const Image<Label> noisy = add_noise(clean, prior.levels, tuned.noise, ~seed);
  run.begin("tuning");
  const double error = prior.kind == PriorKind::mixture ? tune_mixture(tuned, clean, noisy, run)
                                                        : tune_minimum(tuned, clean, noisy, run);
  tuned.noise = prior.noise;
  prior = std::move(tuned);
  return error;
}

/// Tunes on what `train` alone teaches, then counts again in `all`. The first count gets half of a time limit, and
/// leaves out the layers that it does not reach.
QUADRILLE_ON_DEMAND
[[nodiscard]] LearnedTexture learn_from(const CleanPart& train, const CleanPart& validation, CleanParts all,
                                        const LearnOptions& options, Run& run) {
  const std::vector<LayerPlan> plans = plan_layers(options, train.box);
  run.require_memory(learning_bytes(plans, options.levels, run), "learning");
  LearnedTexture learned;
  TexturePrior& prior = learned.prior;
  note_method(learned, to_string(options.kind));
  try {
    Run overtime(run, Run::Overtime{});
    Run counting(overtime, run.seconds_left() / 2);
    prior = untrained_prior(options, plans, train, overtime);
    try {
      count_terms(prior, plans, {&train, 1}, options.seed, counting);
    } catch (const Stopped&) {
      counting.finish(learned);
      std::erase_if(prior.layers, [](const PatchLayer& layer) { return layer.members.empty(); });
      if (prior.layers.empty()) throw;
    }
    learned.validation_error = tune(prior, validation, options.seed, run);
    learned.status = Status::approximate;
    count_terms(prior, plans, all, options.seed, run);
  } catch (const Stopped&) {
    if (!run.expired()) learned.stop = Stop::time;
  }
  const auto unused = [](const PatchLayer& layer) { return layer.weight == 0; };
  if (!std::all_of(prior.layers.begin(), prior.layers.end(), unused)) std::erase_if(prior.layers, unused);
  run.finish(learned);
  return learned;
}

template <class>
LearnedTexture run_learn(const Image<Label>& image, const LearnOptions& options, Run& run) {
  check_learn_options(options);
  require_within(static_cast<double>(image.size() + options.validation.size()), std::numeric_limits<int>::max(),
                 "the pixels to learn from");
  check_image(image, options.levels, "the training image");
  const CleanPart whole{&image, box_of(image)};
  if (options.validation.size() > 0) {
    check_image(options.validation, options.levels, "the validation image");
    const CleanPart validation{&options.validation, box_of(options.validation)};
    return learn_from(whole, validation, std::array{whole, validation}, options, run);
  }
  const int held = std::max(whole.box.rows(), whole.box.columns()) / 3;
  require(held > 0, "the image, of ", image.cols(), " x ", image.rows(), " pixels, is smaller than the patch");
  CleanPart train = whole;
  CleanPart validation = whole;
  if (image.cols() >= image.rows()) {
    validation.box.left = train.box.right -= held;
  } else {
    validation.box.top = train.box.bottom -= held;
  }
  return learn_from(train, validation, {&whole, 1}, options, run);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
