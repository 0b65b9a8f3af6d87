// Restoration under a texture prior: by marginals for a mixture, and by the least energy for the other kinds.
#pragma once

#include <optional>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/core/detail/team.hpp"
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

/// The even share of a box's rows that falls to a rank.
[[nodiscard]] inline Box rows_of_rank(const Box& box, const Team& team, int rank) {
  const auto row = [&](int of_rank) { return box.top + static_cast<int>(team.share_start(box.rows(), of_rank)); };
  return {row(rank), box.left, row(rank + 1), box.right};
}

/// Each rank runs `decide`, which sets the pixels of its own `boxes(rank)`, and then gets those of the others. Throws
/// `Stopped` on all ranks if the run has ended on any.
QUADRILLE_ON_DEMAND
void decide_together(const Team& team, FunctionRef<std::vector<Box>(int)> boxes, Image<Label>& image,
                     FunctionRef<void()> decide) {
  if (team.alone()) return decide();
  bool stopped = false;
  try {
    decide();
  } catch (const Stopped&) {
    stopped = true;
  }
  std::vector<std::uint8_t> own;
  for (const Box& box : boxes(team.rank()))
    box.for_each([&](int y, int x) { own.push_back(static_cast<std::uint8_t>(image(y, x))); });
  for (int rank = 0; const std::vector<std::uint8_t>& levels : team.gather<std::uint8_t>(own)) {
    std::size_t next = 0;
    for (const Box& box : boxes(rank++)) {
      require(next + box.size() <= levels.size(), "the ranks were given different images or priors");
      box.for_each([&](int y, int x) { image(y, x) = levels[next++]; });
    }
  }
  if (team.any(stopped)) throw Stopped();
}

/// The side of the tiles whose messages take about 128 MiB.
[[nodiscard]] inline int minimum_tile_side(const TexturePrior& prior) {
  double places = 2.0 * static_cast<double>(prior.shifts.size()) + 1;  // In scopes, for each pixel.
  for (const PatchLayer& layer : prior.layers) places += 1.0 * layer.side * layer.side / (layer.step * layer.step);
  const double bytes = 4 * places * (prior.levels == 2 ? 1 : prior.levels);
  return static_cast<int>(std::clamp(std::sqrt((1 << 27) / bytes), 128.0, 512.0));
}

/// Enough of a tile's surroundings to hold the rim of any hole.
[[nodiscard]] inline int tile_halo(const FillingOrder& order) {
  return 32 + FillingOrder::pixels_per_round * (order.rounds() - 1);
}

/// Min-sum belief propagation on one tile after another, each with its halo. The tiles share the time equally. Throws
/// `Stopped` when the run ends.
template <Cost T>
void restore_by_minimum(const TexturePrior& prior, const Observations& seen, const FillingOrder& order,
                        std::vector<Box> tiles, Restoration& result, Run& run) {
  const auto window_of = [&](const Box& tile) {
    return tile.grown(tile_halo(order)).within(canvas_of(prior, seen.box()));
  };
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
  const Team& team = team_of(run);
  Run unending(run.threads().count);  // A rank may stop only where the others hear of it.
  const FillingOrder order(seen, team.alone() ? run : unending);
  if (prior.kind != PriorKind::mixture) {
    const std::vector<Box> tiles = seen.box().tiles(std::max(minimum_tile_side(prior), 4 * tile_halo(order)));
    const auto tiles_of = [&](int rank) {
      return std::vector(tiles.begin() + team.share_start(std::ssize(tiles), rank),
                         tiles.begin() + team.share_start(std::ssize(tiles), rank + 1));
    };
    return decide_together(team, tiles_of, result.image,
                           [&] { restore_by_minimum<float>(prior, seen, order, tiles_of(team.rank()), result, run); });
  }
  std::optional<MixtureRestoration<>> restoration;
  for (int& round = result.iterations; round < order.rounds(); ++round) {
    const auto rows_of = [&](int rank) { return std::vector{rows_of_rank(order.box(round), team, rank)}; };
    decide_together(team, rows_of, result.image, [&] {
      if (!restoration) restoration.emplace(prior, seen, order, result.image, run);
      restoration->decide_round(round, rows_of(team.rank())[0]);
    });
  }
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
  const Team& team = team_of(run);
  team.require_same({1.0 * box.rows(), 1.0 * box.columns(), 1.0 * prior.levels, 1.0 * side}, "images or priors");
  require_room(team.size(), box.rows(), side);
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
  try_to_finish([&] {
    result.energy = texture_energy(prior, seen, result.image, rows_of_rank(box, team, team.rank()), overtime);
  });
  result.energy = team.sum(result.energy);
  result.iterations = static_cast<int>(team.largest(result.iterations));
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
