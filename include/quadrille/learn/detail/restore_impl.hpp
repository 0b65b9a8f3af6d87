// Restoration under a texture prior.
#pragma once

#include "quadrille/learn/detail/fields.hpp"
#include "quadrille/learn/restore.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The image inside a margin of missing pixels. Patches may then hang over the border, where a pixel would otherwise
/// lie in too few of them to outweigh its noise. A mixture's larger patches gain nothing from more than half their
/// width.
struct Canvas {
  Canvas(const TexturePrior& prior, const Image<Label>& noisy) {
    for (const PatchLayer& layer : prior.layers)
      margin = std::max(margin, prior.kind == PriorKind::mixture ? layer.side / 2 : layer.side - 1);
    pixels.setConstant(noisy.rows() + 2 * margin, noisy.cols() + 2 * margin, missing_pixel);
    pixels.block(margin, margin, noisy.rows(), noisy.cols()) = noisy;
  }

  template <class Whole>
  [[nodiscard]] auto inside(Whole& whole) const {
    return whole.block(margin, margin, pixels.rows() - 2 * margin, pixels.cols() - 2 * margin);
  }

  int margin = 0;
  Image<Label> pixels;
};

/// In which round each pixel is decided: holes are filled from their rims, a few pixels at a time. The margin has -1.
[[nodiscard]] inline Image<int> filling_rounds(const Canvas& canvas) {
  constexpr int pixels_per_round = 3;
  const Eigen::Index rows = canvas.pixels.rows();
  const Eigen::Index columns = canvas.pixels.cols();
  Image<int> distance = (canvas.pixels == missing_pixel).select(Image<int>::Constant(rows, columns, 1 << 30), 0);
  for (int pass = 0; pass < 2; ++pass, distance.reverseInPlace()) {
    for (Eigen::Index k = 1; k < distance.size(); ++k) {
      if (k % columns > 0) distance(k) = std::min(distance(k), distance(k - 1) + 1);
      if (k >= columns) distance(k) = std::min(distance(k), distance(k - columns) + 1);
    }
  }
  Image<int> rounds = Image<int>::Constant(rows, columns, -1);
  canvas.inside(rounds) = (canvas.inside(distance) - 1).max(0) / pixels_per_round;
  return rounds;
}

template <bool Binary>
[[nodiscard]] Image<Label> restore_by_marginals(const TexturePrior& prior, const Canvas& canvas, Run& run,
                                                Report& report) {
  std::vector<LayerMessages<Binary>> layers;
  for (const PatchLayer& layer : prior.layers) layers.emplace_back(layer, prior.levels);
  const Image<int> rounds = filling_rounds(canvas);
  Field data = data_field(prior, canvas.pixels);
  Field patches = data.zeros();
  Image<Label> image = canvas.pixels.max(0);
  for (int round = 0; round <= rounds.maxCoeff() && (round == 0 || !run.expired()); report.iterations = ++round) {
    const Image<bool> wanted = rounds == round;
    Field fresh = data.zeros();
    for (std::size_t k = 0; k < layers.size(); ++k)
      layers[k].add(data, wanted, static_cast<float>(prior.layers[k].weight), run, fresh);
    for (Eigen::Index pixel = 0; pixel < data.pixels(); ++pixel) {
      for (Label l = 0; l < prior.levels && (round == 0 || wanted(pixel)); ++l) patches(l, pixel) = fresh(l, pixel);
    }
    Field beliefs = data;
    beliefs.add(1, patches);
    const Field marginals = beliefs.marginals();
    beliefs.add(prior.gain - 1, patches);
    add_level_costs(prior, prior.level_weight, beliefs);
    for (const ShiftTerm& shift : prior.shifts) add_shift_messages(prior, shift, shift.weight, marginals, beliefs);
    image = wanted.select(beliefs.medians(), image);
    // What is believed of a filled pixel serves as its data from now on, but never as surer than an observation.
    const auto surest = static_cast<float>(std::min(3.0, mismatch_cost(prior)));
    for (Eigen::Index pixel = 0; pixel < data.pixels(); ++pixel) {
      if (!wanted(pixel) || canvas.pixels(pixel) != missing_pixel) continue;
      for (Label l = 0; l < prior.levels; ++l)
        data(l, pixel) = std::min(surest, beliefs(l, pixel) - beliefs.least(pixel));
    }
  }
  report.methods = {"mixture"};
  return image;
}

[[nodiscard]] inline Image<Label> restore_by_minimum(const TexturePrior& prior, const Canvas& canvas, Run& run,
                                                     Report& report) {
  const FactorGraph<float> graph = texture_graph(prior, canvas.pixels);
  const int iterations = (prior.layers.empty() ? 30 : 14) + 2 * filling_rounds(canvas).maxCoeff();
  const Solution best = run_bp(graph, {.max_iterations = iterations, .tolerance = 1e-3}, run);
  report = best;
  if (best.labels.size() == 0) return canvas.pixels.max(0);
  return Grid(canvas.pixels.rows(), canvas.pixels.cols()).image(best.labels);
}

[[nodiscard]] inline Image<Label> restore_image(const TexturePrior& prior, const Image<Label>& noisy, Run& run,
                                                Report& report) {
  const Canvas canvas(prior, noisy);
  const Image<Label> whole = prior.kind != PriorKind::mixture ? restore_by_minimum(prior, canvas, run, report)
                             : prior.levels == 2              ? restore_by_marginals<true>(prior, canvas, run, report)
                                                              : restore_by_marginals<false>(prior, canvas, run, report);
  return canvas.inside(whole);
}

template <Cost T>
Restoration run_restore(const TexturePrior& prior, const Image<Label>& noisy, Run& run) {
  const FactorGraph<float> graph = texture_graph(prior, noisy);
  const int side = prior.layers.empty() ? 1 : std::ranges::min_element(prior.layers, {}, &PatchLayer::side)->side;
  require(noisy.rows() >= side && noisy.cols() >= side, "the image, of ", noisy.cols(), " x ", noisy.rows(),
          " pixels, is smaller than the patch of ", side, " x ", side);
  require((noisy != missing_pixel).any(), "every pixel is missing: the mask hides the whole image");
  Restoration result;
  result.image = restore_image(prior, noisy, run, result);
  result.energy = energy_of(graph, Eigen::Map<const Labels>(result.image.data(), result.image.size()), run);
  result.status = Status::approximate;
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
