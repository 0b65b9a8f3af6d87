// Restoration under a texture prior: by marginals for a mixture, and by the least energy for the other kinds.
#pragma once

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/learn/detail/mixture_restoration.hpp"
#include "quadrille/learn/detail/texture_energy.hpp"
#include "quadrille/learn/restore.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The likeliest level of each pixel on its own, or `missing_pixel`.
QUADRILLE_ON_DEMAND
[[nodiscard]] Image<Label> likeliest_levels(const Observations& seen) {
  Image<Label> image(seen.box().rows(), seen.box().columns());
  seen.box().for_each([&](int y, int x) { image(y, x) = seen.best(y, x); });
  return image;
}

/// The side of the tiles whose messages take about 128 MiB.
[[nodiscard]] inline int minimum_tile_side(const TexturePrior& prior) {
  double places = 2.0 * static_cast<double>(prior.shifts.size()) + 1;  // In scopes, for each pixel.
  for (const PatchLayer& layer : prior.layers) places += 1.0 * layer.side * layer.side / (layer.step * layer.step);
  const double bytes = 4 * places * (prior.levels == 2 ? 1 : prior.levels);
  return static_cast<int>(std::clamp(std::sqrt((1 << 27) / bytes), 128.0, 512.0));
}

/// Min-sum belief propagation on one tile after another, each with enough of its surroundings to hold the rim of any
/// hole. The tiles share the time equally. Throws `Stopped` when the run ends.
template <Cost T>
void restore_by_minimum(const TexturePrior& prior, const Observations& seen, const FillingOrder& order,
                        Restoration& result, Run& run) {
  const int halo = 32 + FillingOrder::pixels_per_round * (order.rounds() - 1);
  const auto window_of = [&](const Box& tile) { return tile.grown(halo).within(canvas_of(prior, seen.box())); };
  std::vector<Box> tiles = seen.box().tiles(std::max(minimum_tile_side(prior), 4 * halo));
  // The largest go first, so that a lack of memory shows at once.
  sort_by(tiles, [&](const Box& tile) { return -static_cast<double>(window_of(tile).size()); });
  const BpOptions options{.max_iterations = (prior.layers.empty() ? 30 : 14) + 2 * (order.rounds() - 1),
                          .tolerance = 1e-3,
                          .precision = prior.kind == PriorKind::envelope ? Precision::narrow : Precision::full};
  for (std::size_t k = 0; k < tiles.size(); ++k) {
    run.check();
    const Box window = window_of(tiles[k]);
    double graph_bytes = static_cast<double>(window.size()) * (prior.levels + 4.0) * sizeof(T);
    for (const PatchLayer& layer : prior.layers) graph_bytes += layer_bytes(layer, 16.0 * prior.levels);
    run.require_memory(graph_bytes, "restoration");
    const Run::Reservation held(run, graph_bytes);
    Run part(run, run.seconds_left() / static_cast<double>(tiles.size() - k), [&](const Progress& progress) {
      const double done = (static_cast<double>(k) + progress.fraction) / static_cast<double>(tiles.size());
      return run.proceed({progress.stage, done, progress.iteration});
    });
    const Solution best = run_bp(window_graph<T>(prior, seen, window), options, part);
    result.iterations = std::max(result.iterations, best.iterations);
    result.stop = std::max(result.stop, best.stop);
    if (best.labels.size() == 0) continue;
    tiles[k].for_each([&](int y, int x) { result.image(y, x) = best.labels.data()[window.index(y, x)]; });
  }
}

/// Improves `result.image`, which holds the likeliest levels. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
void restore_image(const TexturePrior& prior, const Observations& seen, Restoration& result, Run& run) {
  const FillingOrder order(seen, run);
  if (prior.kind != PriorKind::mixture) return restore_by_minimum<float>(prior, seen, order, result, run);
  MixtureRestoration restoration(prior, seen, order, result.image, run);
  for (; result.iterations < order.rounds(); ++result.iterations) restoration.decide_round(result.iterations);
}

template <class>
Restoration run_restore(const TexturePrior& prior, const NoisyImage& noisy, Run& run) {
  check_prior(prior);
  const Observations seen(prior, noisy);
  const Box box = seen.box();
  int side = prior.layers.empty() ? 1 : max_patch_side;
  for (const PatchLayer& layer : prior.layers) side = std::min(side, layer.side);
  require(box.rows() >= side && box.columns() >= side, "the image, of ", box.columns(), " x ", box.rows(),
          " pixels, is smaller than the patch of ", side, " x ", side);
  const double image_bytes = 8.0 * static_cast<double>(box.size());  // The result, and the order of filling.
  run.require_memory(image_bytes + texture_energy_bytes(prior, run), "restoration");
  const Run::Reservation held(run, image_bytes);

  Restoration result;
  result.image = likeliest_levels(seen);
  bool any_seen = false;
  for (Label& level : std::span(result.image.data(), box.size())) {
    any_seen = any_seen || level != missing_pixel;
    level = std::max(level, 0);
  }
  require(any_seen, "every pixel is missing: the mask hides the whole image");
  result.status = Status::approximate;
  note_method(result, prior.kind == PriorKind::mixture ? "mixture" : "bp");
  run.begin(prior.kind == PriorKind::mixture ? "patches" : "bp");
  try {
    restore_image(prior, seen, result, run);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the rest of the image stays as it was seen
  }
  run.begin("energy");
  Run overtime(run, Run::Overtime{});
  try_to_finish([&] { result.energy = texture_energy(prior, seen, result.image, overtime); });
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
