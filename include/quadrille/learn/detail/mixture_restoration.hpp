// Restoration by the marginals of a mixture prior.
//
// Patches overlap so much that passing their messages back and forth makes them sure of their first mistakes. So each
// sends one round, from the observations alone, and the shifts send one after them; learned weights make up for what is
// counted twice. Nothing is stored for a factor, and the summed messages only for a band of rows that moves down.
#pragma once

#include "quadrille/learn/detail/kernels.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// How far the shifts reach within a box.
[[nodiscard]] inline int shift_reach(const TexturePrior& prior, const Box& box) {
  int reach = 0;
  for (const ShiftTerm& shift : prior.shifts) {
    if (std::abs(shift.dy) < box.rows() && std::abs(shift.dx) < box.columns())
      reach = std::max({reach, std::abs(shift.dy), std::abs(shift.dx)});
  }
  return reach;
}

/// Adds `weight` times the mean-field messages of a shift: the expected cost under the marginal at its other end.
QUADRILLE_ON_DEMAND
void add_shift_messages(const TexturePrior& prior, const ShiftTerm& shift, double weight, const Field& marginals,
                        Field& sums) {
  if (std::max(std::abs(shift.dy), std::abs(shift.dx)) > sums.box().top - marginals.box().top) return;
  const std::vector<double> costs = shift_costs(prior, shift);
  const std::size_t levels = prior.levels;
  std::vector<float> forward(costs.size());
  std::vector<float> backward(costs.size());
  for (std::size_t k = 0; k < costs.size(); ++k)
    forward[k] = backward[k % levels * levels + k / levels] = static_cast<float>(weight * costs[k]);
  with_learn_kernels([&](auto kernels) {
    kernels.add_expected_costs(forward, shift.dy, shift.dx, marginals, sums);
    kernels.add_expected_costs(backward, -shift.dy, -shift.dx, marginals, sums);
  });
}

inline void add_level_costs(std::span<const double> costs, Field& sums) {
  for (Label l = 0; l < sums.levels(); ++l)
    sums.box().for_each([&](int y, int x) { sums(l, y, x) += static_cast<float>(costs[l]); });
}

/// Its steps throw `Stopped` when the run ends. No result depends on the number of threads.
QUADRILLE_ON_DEMAND
class MixtureRestoration {
 public:
  /// Pixels are written to `image` as they are decided.
  MixtureRestoration(const TexturePrior& prior, const Observations& seen, const FillingOrder& order,
                     Image<Label>& image, Run& run)
      : prior_(prior),
        seen_(seen),
        order_(order),
        image_(image),
        run_(run),
        canvas_(canvas_of(prior, seen.box())),
        reach_(shift_reach(prior, canvas_)),
        filled_cost_(std::min(3.0, seen.are_levels() ? seen.mismatch() : infinity)),
        codebook_(make_codebook()),
        scratches_(run.threads().count) {
    for (const PatchLayer& layer : prior.layers) side_ = std::max(side_, layer.side);
    run.require_memory(bytes(), "restoration");
    for (const PatchLayer& layer : prior.layers) {
      layers_.push_back(with_learn_kernels(
          [&](auto kernels) { return kernels.layer_messages(layer, prior.levels, codebook_, run); }));
    }
  }

  /// Decides the pixels of a round that lie in `wanted`, which is some whole rows of the round's box.
  void decide_round(int round, const Box& wanted) {
    const Box all = order_.box(round);
    const Box corners = Box{std::max(all.top, wanted.top - reach_) - side_, all.left - side_,
                            std::min(all.bottom, wanted.bottom + reach_), all.right}
                            .within(canvas_);
    Field sums(prior_.levels, {corners.top, corners.left, corners.top, corners.right + side_});
    Box band = corners;
    for (Box ready = wanted; ready.top < wanted.bottom; band.top = band.bottom, ready.top = ready.bottom) {
      band.bottom = std::min(corners.bottom, band.top + band_rows(corners));
      sums.slide(std::max(corners.top, ready.top - reach_), band.bottom + side_);
      add_patch_messages(band, round, 0, layers_.size(), sums);
      ready.bottom = band.bottom == corners.bottom ? wanted.bottom : std::max(ready.top, band.bottom - reach_);
      const std::vector<Box> tiles = ready.tiles(2 * tile);
      parallel_for(tiles.size(), run_.threads(),
                   [&](std::size_t k, int worker) { decide(tiles[k], round, sums, worker); });
      const double done =
          round == 0 ? 1.0 * (ready.bottom - wanted.top) / wanted.rows() : (round + 1.0) / order_.rounds();
      if (!run_.proceed({round == 0 ? "patches" : "holes", done, round})) throw Stopped();
    }
  }

  /// The summed messages of one layer alone, on the whole canvas.
  [[nodiscard]] Field layer_messages(std::size_t layer) {
    Field sums(prior_.levels, canvas_);
    add_patch_messages(canvas_, 0, layer, layer + 1, sums);
    return sums;
  }

  /// The marginals that the shifts read around `box`, and zeros beyond the canvas.
  [[nodiscard]] Field marginals_around(const Box& box, int round, const Field& patch_sums) const {
    Field beliefs = costs(box.grown(reach_), round);
    beliefs.add(1, patch_sums);
    Field marginals(prior_.levels, beliefs.box());
    marginals.add(1, distributions_of(std::move(beliefs)), canvas_);
    return marginals;
  }

 private:
  /// The side of the squares of patch corners that one thread takes.
  static constexpr int tile = 64;

  [[nodiscard]] Codebook make_codebook() const {
    if (!seen_.are_levels()) return Codebook(seen_);
    if (order_.rounds() == 1 || filled_cost_ == seen_.mismatch()) return Codebook(prior_.levels, {seen_.mismatch()});
    return Codebook(prior_.levels, {seen_.mismatch(), filled_cost_});
  }

  /// Enough that threads seldom wait for the last one.
  [[nodiscard]] int tiles_at_once() const { return 8 + 32 * (run_.threads().count - 1); }
  [[nodiscard]] int band_rows(const Box& corners) const {
    return tile * (1 + tiles_at_once() * tile / corners.columns());
  }

  [[nodiscard]] double bytes() const {
    const auto square = [](double side) { return side * side; };
    const double band = std::min(band_rows(canvas_) + 2 * reach_, canvas_.rows()) + side_;
    double pixels = 2 * band * (canvas_.columns() + side_ + 16) + 2 * tiles_at_once() * square(tile + side_ + 16);
    pixels += 4 * run_.threads().count * square(2 * tile + 2 * reach_ + 16);
    double total = 4 * prior_.levels * pixels;
    for (const PatchLayer& layer : prior_.layers)
      total += layer_bytes(layer, 4 * prior_.levels + 2.0 * codebook_.size());
    return total + search_bytes(side_, run_);
  }

  /// The observations in a round. A filled pixel counts as observed from then on, but never as surer than the others.
  [[nodiscard]] Field costs(const Box& box, int round) const {
    Field field = seen_.costs(box);
    if (round == 0) return field;
    box.within(seen_.box()).for_each([&](int y, int x) {
      for (Label l = 0; l < prior_.levels && order_.filled(y, x, round); ++l)
        field(l, y, x) = l == image_(y, x) ? 0 : static_cast<float>(filled_cost_);
    });
    return field;
  }

  /// Adds the messages of some layers' patches that have their corner in `corners`, and hold a pixel of the round.
  void add_patch_messages(const Box& corners, int round, std::size_t first_layer, std::size_t end_layer, Field& sums) {
    const std::vector<Box> tiles = corners.tiles(tile);
    for (std::size_t first = 0; first < tiles.size();) {
      const std::size_t left = tiles.size() - first;
      std::vector<Field> parts(std::cmp_less(left, 2 * tiles_at_once()) ? left : tiles_at_once());
      parallel_for(parts.size(), run_.threads(), [&](std::size_t k, int worker) {
        parts[k] = tile_messages(tiles[first + k], round, first_layer, end_layer, worker);
      });
      for (const Field& part : parts) sums.add(1, part);
      first += parts.size();
    }
  }

  [[nodiscard]] Field tile_messages(const Box& corners, int round, std::size_t first_layer, std::size_t end_layer,
                                    int worker) {
    run_.check(worker);
    const Box box = Box{corners.top, corners.left, corners.bottom + side_, corners.right + side_}.within(canvas_);
    const AreaSums wanted(box, [&](int y, int x) { return order_.round(y, x) == round; });
    if (wanted(box) == 0) return {};
    Field observed = costs(box, round);
    std::vector<std::uint8_t> codes;
    AreaSums squared_errors(box, [&](int y, int x) {
      const Codebook::Match match = codebook_.nearest(observed, y, x);
      codes.push_back(match.code);
      return match.error * match.error;
    });
    const AreaSums unusual(box, [&](int y, int x) { return codes[box.index(y, x)] >= prior_.levels; });
    const PatchInput input{distributions_of(std::move(observed)), std::move(codes), std::move(squared_errors)};

    Field sums(prior_.levels, box);
    for (std::size_t k = first_layer; k < end_layer; ++k) {
      const PatchLayer& layer = prior_.layers[k];
      // Patches with few different codes are searched faster, so they go apart from the others.
      std::array<std::vector<Box>, 2> patches;
      corners.for_each([&](int y, int x) {
        const Box patch{y, x, y + layer.side, x + layer.side};
        const bool on_grid = (y - canvas_.top) % layer.step == 0 && (x - canvas_.left) % layer.step == 0;
        if (on_grid && patch.bottom <= box.bottom && patch.right <= box.right && wanted(patch) > 0)
          patches[unusual(patch) > 0 ? 1 : 0].push_back(patch);
      });
      for (const std::vector<Box>& some : patches) layers_[k]->add(input, some, sums, scratches_[worker], run_, worker);
    }
    return sums;
  }

  /// Adds the shifts to the patches, and gives each pixel of the round the median of its marginal.
  void decide(const Box& box, int round, const Field& patch_sums, int worker) {
    if (AreaSums(box, [&](int y, int x) { return order_.round(y, x) == round; })(box) == 0) return;
    const Field marginals = marginals_around(box, round, patch_sums);
    Field beliefs = costs(box, round);
    beliefs.add(prior_.gain, patch_sums);
    add_level_costs(level_costs(prior_, prior_.level_weight), beliefs);
    for (const ShiftTerm& shift : prior_.shifts) {
      run_.check(worker);
      add_shift_messages(prior_, shift, shift.weight, marginals, beliefs);
    }
    const Field distributions = distributions_of(std::move(beliefs));
    box.for_each([&](int y, int x) {
      if (order_.round(y, x) == round) image_(y, x) = distributions.median(y, x);
    });
  }

  const TexturePrior& prior_;
  const Observations& seen_;
  const FillingOrder& order_;
  Image<Label>& image_;
  Run& run_;
  Box canvas_;
  int reach_, side_ = 0;  // Of the longest shift, and of the largest patch.
  double filled_cost_;
  Codebook codebook_;
  std::vector<std::unique_ptr<LayerMessages>> layers_;
  std::vector<SearchScratch> scratches_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
