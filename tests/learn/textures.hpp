// Images and priors for the tests of learning and restoration.
#pragma once

#include "quadrille/learn/learn.hpp"

namespace quadrille::test {

/// Slanted bars in all levels, crossed by dark lines. `shift` moves the window.
inline Image<Label> weave(int rows, int columns, Label levels, int shift = 0) {
  return Image<Label>::NullaryExpr(rows, columns, [&](Eigen::Index y, Eigen::Index x) {
    return (y + shift) % 5 == 0 ? 0 : static_cast<Label>((x + y + 2 * shift) / 3 % levels);
  });
}

/// Clusters with random counts. Many pixels have one level only, which gives the largest weights.
inline PatchLayer random_layer(int side, int step, int clusters, Label levels, detail::Random& random) {
  PatchLayer layer{side, step, 0.5 * step * step / (side * side)};
  for (int q = 0; q < clusters; ++q) {
    const int members = layer.members.emplace_back(q % 3 == 0 ? 5000 : 1 + static_cast<int>(random.below(40)));
    for (int i = 0; i < side * side; ++i) {
      const int most = random.below(2) == 0 ? members : static_cast<int>(random.below(members));
      layer.counts.resize(layer.counts.size() + levels);
      *(layer.counts.end() - 1 - random.below(levels)) += most;
      *(layer.counts.end() - 1 - random.below(levels)) += members - most;
    }
  }
  return layer;
}

/// A standard normal number, by the method of Box and Muller.
inline float normal_draw(detail::Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return static_cast<float>(radius * std::cos(2 * std::numbers::pi * random.uniform()));
}

/// The costs of an image under Gaussian noise, whose deviation is `sigma` levels.
inline std::vector<Image<float>> gaussian_costs(const Image<Label>& clean, Label levels, float sigma) {
  detail::Random random(3);
  std::vector costs(levels, Image<float>(clean.rows(), clean.cols()));
  for (Eigen::Index k = 0; k < clean.size(); ++k) {
    const float seen = static_cast<float>(clean(k)) + sigma * normal_draw(random);
    for (Label l = 0; l < levels; ++l) costs[l](k) = std::pow((seen - static_cast<float>(l)) / sigma, 2.0F) / 2;
  }
  return costs;
}

}  // namespace quadrille::test
