// Learning a texture prior: its plan, its counts, and their tuning.
#pragma once

#include "quadrille/learn/detail/statistics.hpp"
#include "quadrille/learn/detail/tuning.hpp"
#include "quadrille/learn/learn.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// More levels carry more information in each pixel, and cost more time: so they get smaller and fewer patterns.
[[nodiscard]] inline std::vector<LayerPlan> plan_layers(const LearnOptions& options, const Image<Label>& train) {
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
  const int smallest = std::ranges::min(plans, {}, &LayerPlan::side).side;
  std::erase_if(plans, [&](const LayerPlan& plan) { return plan.side > std::min(train.rows(), train.cols()); });
  require(!plans.empty(), "the image to train on, of ", train.cols(), " x ", train.rows(),
          " pixels, is smaller than the patch of ", smallest, " x ", smallest);
  for (const LayerPlan& plan : plans) {
    require_within(1.0 * plan.clusters * plan.side * plan.side * options.levels, max_layer_counts,
                   "patterns x pixels x levels");
  }
  return plans;
}

/// The terms, with nothing counted yet, and the weights that tuning starts from.
[[nodiscard]] inline TexturePrior untrained_prior(const LearnOptions& options, const std::vector<LayerPlan>& plans,
                                                  const CleanImages& train) {
  const bool mixture = options.kind == PriorKind::mixture;
  // A hard pattern is seldom met exactly, so it cannot take the place of the shifts.
  const bool shifts_lead = options.kind == PriorKind::pairwise || options.kind == PriorKind::patterns;
  TexturePrior prior{
      .kind = options.kind, .levels = options.levels, .noise = options.noise, .level_weight = shifts_lead ? 1.0 : 0.0};
  prior.shifts = mixture ? choose_shifts(train, 20, 4) : choose_shifts(train, 7, 2);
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

/// Counts everything afresh, and keeps the weights. If the run expires, a layer that has counts keeps them.
inline void count_terms(TexturePrior& prior, const std::vector<LayerPlan>& plans, const CleanImages& images,
                        std::uint64_t seed, Run& run) {
  prior.level_counts = count_levels(images, prior.levels);
  for (ShiftTerm& shift : prior.shifts) count_shift(images, prior.levels, shift);
  for (std::size_t k = 0; k < plans.size(); ++k) {
    PatchLayer& layer = prior.layers[k];
    if (layer.members.empty() || (layer.weight > 0 && !run.expired()))
      count_clusters(images, prior.levels, plans[k], seed + k, run, layer);
  }
}

/// Tunes on what `train` alone teaches, then counts again in `all`.
[[nodiscard]] inline LearnedTexture learn_from(const CleanImages& train, const Image<Label>& validation,
                                               const CleanImages& all, const LearnOptions& options, Run& run) {
  const std::vector<LayerPlan> plans = plan_layers(options, train[0]);
  LearnedTexture learned;
  TexturePrior& prior = learned.prior = untrained_prior(options, plans, train);
  count_terms(prior, plans, train, options.seed, run);

  // A few weights need no more pixels than this, but they do need some errors.
  const Eigen::Index rows =
      std::min<Eigen::Index>(validation.rows(), std::max<Eigen::Index>(160, 25'600 / validation.cols()));
  const Eigen::Index columns = std::min<Eigen::Index>(validation.cols(), 25'600 / rows);
  const Image<Label> clean =
      validation.block((validation.rows() - rows) / 2, (validation.cols() - columns) / 2, rows, columns);
  prior.noise = std::max(options.noise, 0.05);
  const Image<Label> noisy = add_noise(clean, prior.levels, prior.noise, ~options.seed);
  learned.validation_error = prior.kind != PriorKind::mixture ? tune_minimum(prior, clean, noisy, run)
                             : prior.levels == 2              ? tune_mixture<true>(prior, clean, noisy, run)
                                                              : tune_mixture<false>(prior, clean, noisy, run);
  prior.noise = options.noise;
  const bool tuned = !run.expired();

  count_terms(prior, plans, all, options.seed, run);
  const auto unused = [](const PatchLayer& layer) { return layer.weight == 0; };
  if (!std::ranges::all_of(prior.layers, unused)) std::erase_if(prior.layers, unused);
  learned.status = tuned ? Status::approximate : Status::unreliable;
  learned.methods = {std::string(to_string(prior.kind))};
  run.finish(learned);
  return learned;
}

template <Cost T>
LearnedTexture run_learn(const Image<Label>& image, const LearnOptions& options, Run& run) {
  check_learn_options(options);
  check_image(image, options.levels, "the training image");
  if (options.validation.size() > 0) {
    check_image(options.validation, options.levels, "the validation image");
    return learn_from({image}, options.validation, {image, options.validation}, options, run);
  }
  const Eigen::Index held = std::max(image.rows(), image.cols()) / 3;
  require(held > 0, "the image, of ", image.cols(), " x ", image.rows(), " pixels, is smaller than the patch");
  if (image.cols() >= image.rows())
    return learn_from({image.leftCols(image.cols() - held)}, image.rightCols(held), {image}, options, run);
  return learn_from({image.topRows(image.rows() - held)}, image.bottomRows(held), {image}, options, run);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
