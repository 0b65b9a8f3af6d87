// Sets the weights of a prior's terms, on a validation image and a noisy copy of it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include "quadrille/learn/detail/logistic.hpp"
#include "quadrille/learn/detail/restore_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The weights of the layers, then those of the second round, each by maximum likelihood. Returns the error.
template <bool Binary>
double tune_mixture(TexturePrior& prior, const Image<Label>& clean, const Image<Label>& noisy, Run& run) {
  const Canvas canvas(prior, noisy);
  const Image<Label> truth = Canvas(prior, clean).pixels;
  const Field data = data_field(prior, canvas.pixels);
  std::vector<Field> terms;
  for (const PatchLayer& layer : prior.layers) {
    LayerMessages<Binary>(layer, prior.levels)
        .add(data, truth != missing_pixel, static_cast<float>(layer.weight), run, terms.emplace_back(data.zeros()));
  }
  std::vector<double> scales(terms.size(), 1);
  if (!run.expired()) scales = WeightFit(data, terms, truth).solve(scales, scales.size());
  Field patches = data.zeros();
  for (std::size_t k = 0; k < terms.size(); ++k) {
    patches.add(scales[k], terms[k]);
    prior.layers[k].weight *= scales[k];
  }

  terms = {patches};
  const Field marginals = WeightFit(data, terms, truth).combined({1}).marginals();
  add_level_costs(prior, 1, terms.emplace_back(data.zeros()));
  for (const ShiftTerm& shift : prior.shifts)
    add_shift_messages(prior, shift, 1, marginals, terms.emplace_back(data.zeros()));
  std::vector<double> weights(terms.size(), 0);
  weights[0] = 1;
  WeightFit fit(data, terms, truth);
  if (!run.expired()) weights = fit.solve(weights, 1);
  prior.gain = weights[0];
  prior.level_weight = weights[1];
  for (std::size_t k = 0; k < prior.shifts.size(); ++k) prior.shifts[k].weight = weights[k + 2];
  const Image<Label> decided = fit.combined(weights).medians();
  return mean_absolute_error(canvas.inside(decided), clean);
}

/// A coordinate search over the weight of the patches, that of the shifts, the cap, and the weight of the levels, for
/// the least error of the restored image. Returns that error.
inline double tune_minimum(TexturePrior& prior, const Image<Label>& clean, const Image<Label>& noisy, Run& run) {
  using Point = std::array<int, 4>;  // In eighths of a doubling.
  constexpr int most_tries = 60;
  const TexturePrior start = prior;
  const auto prior_at = [&](const Point& point) {
    const auto scale = [&](std::size_t axis) { return std::exp2(point[axis] / 8.0); };
    TexturePrior moved = start;
    for (PatchLayer& layer : moved.layers) {
      layer.weight *= scale(0);
      layer.cap *= scale(2);
    }
    for (ShiftTerm& shift : moved.shifts) shift.weight *= scale(1);
    moved.level_weight += point[3] / 16.0;
    return moved;
  };
  std::map<Point, double> errors;
  const auto error_at = [&](const Point& point) {
    if (errors.contains(point)) return errors[point];
    // A little further down, every patch of a noisy image takes the cap, and the prior falls silent.
    if (start.kind == PriorKind::envelope && point[2] < -4) return infinity;
    const double fraction = static_cast<double>(errors.size()) / most_tries;
    const auto go_on = [&](const Progress& /*inner*/) { return run.proceed({"tuning", fraction}); };
    if (!errors.empty() && (fraction >= 1 || !go_on({}))) return infinity;
    Run trial(run, infinity, go_on);
    Report unused;
    return errors[point] = mean_absolute_error(restore_image(prior_at(point), noisy, trial, unused), clean);
  };

  Point best{};
  const auto walk = [&](std::size_t axis, int step) {
    const Point from = best;
    for (Point next = best;; best = next) {
      next[axis] += step;
      if (const double least = error_at(best); error_at(next) >= least) return best != from;
    }
  };
  for (const int step : {8, 4, 2}) {
    for (std::size_t axis = 0; axis < best.size(); ++axis) {
      if (axis % 2 == 0 && prior.layers.empty()) continue;
      const int stride = axis == 2 && prior.kind == PriorKind::envelope ? step / 2 : step;
      if (!walk(axis, stride)) walk(axis, -stride);
    }
  }
  prior = prior_at(best);
  return error_at(best);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
