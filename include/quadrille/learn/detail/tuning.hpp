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

/// The weights of the layers, then those of the second round, each by maximum likelihood. Returns the error, and
/// throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
double tune_mixture(TexturePrior& prior, const Image<Label>& clean, const Image<Label>& noisy, Run& run) {
  const Observations seen(prior, {&noisy});
  const FillingOrder order(seen, run);
  const Box box = seen.box();
  const Field data = seen.costs(box);
  Image<Label> decided = noisy;
  MixtureRestoration restoration(prior, seen, order, decided, run);
  std::vector<Field> terms;
  for (std::size_t k = 0; k < prior.layers.size(); ++k) {
    if (!run.proceed({"tuning", static_cast<double>(k) / static_cast<double>(prior.layers.size())})) throw Stopped();
    terms.push_back(restoration.layer_messages(k));
  }
  const std::vector<double> scales =
      WeightFit(data, terms, clean, run).solve(std::vector<double>(terms.size(), 1), terms.size());
  Field patches(prior.levels, terms[0].box());
  for (std::size_t k = 0; k < terms.size(); ++k) patches.add(scales[k], terms[k]);

  terms = {patches};
  const Field marginals = restoration.marginals_around(box, 0, patches);
  add_level_costs(level_costs(prior, 1), terms.emplace_back(prior.levels, box));
  for (const ShiftTerm& shift : prior.shifts) {
    run.check();
    add_shift_messages(prior, shift, 1, marginals, terms.emplace_back(prior.levels, box));
  }
  std::vector<double> weights(terms.size(), 0);
  weights[0] = 1;
  WeightFit fit(data, terms, clean, run);
  weights = fit.solve(weights, 1);
  const Field fitted = fit.marginals_at(weights);

  for (std::size_t k = 0; k < scales.size(); ++k) prior.layers[k].weight *= scales[k];
  prior.gain = weights[0];
  prior.level_weight = weights[1];
  for (std::size_t k = 0; k < prior.shifts.size(); ++k) prior.shifts[k].weight = weights[k + 2];
  box.for_each([&](int y, int x) { decided(y, x) = fitted.median(y, x); });
  return mean_absolute_error(decided, clean);
}

/// A coordinate search over the weight of the patches, that of the shifts, the cap, and the weight of the levels, for
/// the least error of the restored image. Returns that error. When the run ends it keeps the best weights so far, and
/// throws `Stopped` unless they remove a tenth of the noise.
QUADRILLE_ON_DEMAND
double tune_minimum(TexturePrior& prior, const Image<Label>& clean, const Image<Label>& noisy, Run& run) {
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
  const Observations seen(prior, {&noisy});
  std::map<Point, double> errors;
  const auto error_at = [&](const Point& point) {
    if (errors.contains(point)) return errors[point];
    // A little further down, every patch of a noisy image takes the cap, and the prior falls silent.
    if (start.kind == PriorKind::envelope && point[2] < -4) return infinity;
    const double fraction = static_cast<double>(errors.size()) / most_tries;
    if (fraction >= 1) return infinity;
    const auto go_on = [&](const Progress& /*inner*/) { return run.proceed({"tuning", fraction}); };
    Run trial(run, infinity, go_on);
    Restoration restored;
    restored.image = noisy;
    restore_image(prior_at(point), seen, restored, trial);
    if (restored.stop == Stop::time || restored.stop == Stop::interrupted) throw Stopped();
    return errors[point] = mean_absolute_error(restored.image, clean);
  };

  Point best{};
  const auto walk = [&](std::size_t axis, int step) {
    const Point from = best;
    for (Point next = best;; best = next) {
      next[axis] += step;
      if (const double least = error_at(best); error_at(next) >= least) return best != from;
    }
  };
  try {
    for (const int step : {8, 4, 2}) {
      for (std::size_t axis = 0; axis < best.size(); ++axis) {
        if (axis % 2 == 0 && prior.layers.empty()) continue;
        const int stride = axis == 2 && prior.kind == PriorKind::envelope ? step / 2 : step;
        if (!walk(axis, stride)) walk(axis, -stride);
      }
    }
  } catch (const Stopped&) {
    if (!errors.contains(best) || errors[best] >= 0.9 * mean_absolute_error(noisy, clean)) throw;
  }
  prior = prior_at(best);
  return errors[best];
}

}  // namespace quadrille::detail::QUADRILLE_ISA
