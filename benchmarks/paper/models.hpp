// Figure 5: restoration with small and large patches, few and many patterns, with and without deviation functions.
#pragma once

#include <iostream>

#include "texture.hpp"

namespace paper {

struct Restored {
  qd::TexturePrior prior;
  qd::Restoration result;
};

/// Learns on `train`, tunes on `validation`, and restores the noisy test image.
[[nodiscard]] inline Restored restore_with(const Texture& texture, qd::PriorKind kind, int side = 0, int patterns = 0) {
  const qd::LearnOptions options{
      .noise = noise, .kind = kind, .patch = side, .patterns = patterns, .validation = texture.validation};
  qd::TexturePrior prior = qd::learn_texture(texture.train, options).prior;
  qd::Restoration result = qd::restore_texture(prior, texture.noisy, {.threads = 1});
  return {std::move(prior), std::move(result)};
}

/// Figure 5(d): patterns, and below each what it costs to depart from it. Bright is dear.
inline void draw_patterns(const qd::PatchLayer& layer, const std::string& path) {
  const std::size_t shown = std::min<std::size_t>(4, layer.members.size());
  std::vector<program::Captioned> pictures(2 * shown);
  for (std::size_t q = 0; q < shown; ++q) {
    const auto ones = qd::Image<float>::NullaryExpr(layer.side, layer.side, [&](auto y, auto x) {
      const std::size_t pixel = (q * layer.side + y) * layer.side + x;
      return static_cast<float>(layer.counts[2 * pixel + 1]) / static_cast<float>(layer.members[q]);
    });
    const qd::Image<std::uint8_t> sureness = (255 * (2 * ones - 1).abs()).cast<std::uint8_t>();
    pictures[q] = captioned(qd::detail::text("Pattern ", q + 1), (ones > 0.5F).cast<qd::Label>());
    pictures[shown + q] = {"Its deviation costs", program::to_colour(sureness)};
  }
  write_sheet(path, pictures, shown);
}

inline void compare_models(const Texture& texture, const std::string& folder) {
  constexpr int few = 10;
  constexpr int many = 50;
  std::vector pictures = {captioned("Clean", texture.test)};
  double pairwise_error = 0;
  const auto report = [&](const std::string& name, const Picture& image, const std::string& seconds) {
    const double error = qd::mean_absolute_error(image, texture.test);
    std::cout << "| " << name << " | " << percent(error) << " | "
              << (pairwise_error > 0 ? percent(1 - error / pairwise_error, 0) : "") << " | " << seconds << " |\n"
              << std::flush;
    pictures.push_back(captioned(name + ": " + percent(error), image));
    return error;
  };
  std::cout << "\nFigure 5, on " << texture.test.cols() << " x " << texture.test.rows()
            << " pixels. A model has so many hard patterns, or deviation functions (dev.).\n\n"
            << "| Model | Error | Fewer errors than pairwise | Seconds |\n|---|---|---|---|\n";
  report("Noisy", texture.noisy, "");
  const qd::Restoration pairwise = restore_with(texture, qd::PriorKind::pairwise).result;
  pairwise_error = report("Pairwise", pairwise.image, fixed(pairwise.seconds, 2));
  for (const int side : {5, 10}) {
    for (const int count : {few, many}) {
      for (const qd::PriorKind kind : {qd::PriorKind::patterns, qd::PriorKind::envelope}) {
        const bool deviates = kind == qd::PriorKind::envelope;
        const auto [prior, result] = restore_with(texture, kind, side, count);
        report(qd::detail::text(side, "x", side, ", ", count, deviates ? " dev." : " hard"), result.image,
               fixed(result.seconds, 2));
        if (deviates && side == 10 && count == few) draw_patterns(prior.layers[0], folder + "/figure5-patterns.png");
      }
    }
  }
  write_sheet(folder + "/figure5.png", pictures, 3);
}

}  // namespace paper
