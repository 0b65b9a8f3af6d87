// The energy that `texture_graph` gives an image, found without the graph. Numbers that the graph holds as `float` are
// rounded so here too.
#pragma once

#include "quadrille/learn/detail/kernels.hpp"
#include "quadrille/learn/detail/texture_graph_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The sum of `cost(y, x)` over a box, in an order that does not depend on the threads.
template <std::invocable<int, int> PixelCost>
[[nodiscard]] double sum_over(const Box& box, Run& run, PixelCost cost) {
  const std::vector<Box> tiles = box.tiles(128);
  std::vector<double> sums(tiles.size());
  parallel_for(tiles.size(), run.threads(), [&](std::size_t k, int worker) {
    run.check(worker);
    double sum = 0;
    tiles[k].for_each([&](int y, int x) { sum += cost(y, x); });
    sums[k] = sum;
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

QUADRILLE_ON_DEMAND
[[nodiscard]] double patterns_cost(const PatchLayer& layer, Label levels, const Image<Label>& image, Run& run) {
  const Patterns patterns = layer_patterns(layer, levels);
  const Box box = box_of(image);
  const Box sites{0, 0, (box.rows() - layer.side) / layer.step + 1, (box.columns() - layer.side) / layer.step + 1};
  return sum_over(sites, run, [&](int row, int column) {
    std::array<Label, std::size_t{max_patch_side} * max_patch_side> labels;
    for (int y = 0; y < layer.side; ++y)
      std::copy_n(&image(row * layer.step + y, column * layer.step), layer.side, &labels[y * layer.side]);
    return patterns({labels.data(), patterns.shape().size()});
  });
}

/// Of the patches of a layer whose first row is in `own`.
QUADRILLE_ON_DEMAND
[[nodiscard]] double patches_cost(const TexturePrior& prior, const PatchLayer& layer, const Image<Label>& image,
                                  const Box& own, Run& run) {
  const int top = (own.top + layer.step - 1) / layer.step * layer.step;
  const Eigen::Index rows = std::min<Eigen::Index>(image.rows(), own.bottom - 1 + layer.side) - top;
  if (layer.side > std::min(rows, image.cols())) return 0;
  Image<Label> part(rows < image.rows() ? rows : 0, image.cols());
  std::copy_n(&image(top, 0), part.size(), part.data());
  const Image<Label>& under = part.size() > 0 ? part : image;
  if (prior.kind == PriorKind::patterns) return patterns_cost(layer, prior.levels, under, run);
  return with_learn_kernels([&](auto kernels) { return kernels.layer_cost(prior, layer, under, run); });
}

/// Of the terms that start in `own`, which is some whole rows. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
[[nodiscard]] double texture_energy(const TexturePrior& prior, const Observations& seen, const Image<Label>& image,
                                    const Box& own, Run& run) {
  const Box box = seen.box();
  const std::vector<double> biases = level_costs(prior, prior.level_weight);
  double energy = sum_over(
      own, run, [&](int y, int x) { return static_cast<float>(biases[image(y, x)] + seen.cost(image(y, x), y, x)); });
  for (const ShiftTerm& shift : prior.shifts) {
    std::vector<double> costs = shift_costs(prior, shift);
    for (double& cost : costs) cost = static_cast<float>(cost * shift.weight);
    energy +=
        sum_over(own.within({-shift.dy, -shift.dx, box.bottom - shift.dy, box.right - shift.dx}), run,
                 [&](int y, int x) { return costs[image(y, x) * prior.levels + image(y + shift.dy, x + shift.dx)]; });
  }
  for (const PatchLayer& layer : prior.layers) {
    const double weight = static_cast<float>(prior.gain * layer.weight);
    if (weight != 0) energy += weight * patches_cost(prior, layer, image, own, run);
  }
  return energy;
}

/// What that takes.
[[nodiscard]] inline double texture_energy_bytes(const TexturePrior& prior, const Run& run) {
  double bytes = 0;
  for (const PatchLayer& layer : prior.layers)
    bytes = std::max(bytes, layer_bytes(layer, 10.0 * prior.levels) + search_bytes(layer.side, run));
  return bytes;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
