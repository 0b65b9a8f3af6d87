// The energy of a disparity map: each pixel should look like its match, and neighbours of like colour should agree.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/contrast.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/potentials/pairwise.hpp"

namespace stereo {

namespace qd = quadrille;

// Colours run from 0 to 255.
inline constexpr float colour_limit = 7;
inline constexpr float gradient_limit = 2;
inline constexpr float gradient_weight = 2;
inline constexpr double smoothness = 2.25;
inline constexpr double flat_bonus = 3;      // Smoothness is this many times stronger again where there is no edge.
inline constexpr double edge_contrast = 10;  // A colour difference that counts as an edge.
inline constexpr double jump_limit = 2;

[[nodiscard]] inline float distance(const program::Colour& difference) {
  return (std::abs(difference[0]) + std::abs(difference[1]) + std::abs(difference[2])) / 3;
}

/// Of the brightness, by central differences. It is 0 in the first and the last column.
[[nodiscard]] inline qd::Image<float> horizontal_gradient(const program::ColourImage& image) {
  qd::Image<float> gradient = qd::Image<float>::Zero(image.rows(), image.cols());
  for (int y = 0; y < image.rows(); ++y) {
    for (int x = 1; x + 1 < image.cols(); ++x) gradient(y, x) = (image(y, x + 1).mean() - image(y, x - 1).mean()) / 2;
  }
  return gradient;
}

/// Label d at pixel (y, x) of `left` matches it with (y, x - d) of `right`, an image of the same size. There
/// are no more disparities than columns.
[[nodiscard]] inline qd::FactorGraph<float> energy(const program::ColourImage& left, const program::ColourImage& right,
                                                   int disparities) {
  const qd::Grid grid(left.rows(), left.cols());
  qd::FactorGraph<float> graph(grid.size(), disparities);

  const qd::Image<float> left_gradient = horizontal_gradient(left);
  const qd::Image<float> right_gradient = horizontal_gradient(right);
  const auto mismatch = [&](int y, int x, int match) {
    return std::min(distance(left(y, x) - right(y, match)), colour_limit) +
           gradient_weight * std::min(std::abs(left_gradient(y, x) - right_gradient(y, match)), gradient_limit);
  };
  for (int y = 0; y < left.rows(); ++y) {
    for (int x = 0; x < left.cols(); ++x) {
      for (int d = 0; d < disparities; ++d) {
        // A pixel whose match is out of view borrows the cost of the nearest one whose match is not.
        const int seen = std::max(x, d);
        graph.set_unary(grid(y, x), d, mismatch(y, seen, seen - d));
      }
    }
  }

  const qd::PotentialId jump = graph.add_potential(qd::TruncatedLinear(disparities, jump_limit));
  const auto weigh = [](const program::Colour& difference) {
    return smoothness * (1 + flat_bonus * std::exp(-distance(difference) / edge_contrast));
  };
  graph.add_factors(jump, grid.pairs({0, 1}), program::contrast_weights(left, 0, 1, weigh));
  graph.add_factors(jump, grid.pairs({1, 0}), program::contrast_weights(left, 1, 0, weigh));
  return graph;
}

/// Stops once the energy is proved to be within 0.5% of the least; the last of it hardly changes the picture.
[[nodiscard]] inline qd::Solution solve(const qd::FactorGraph<float>& graph, int threads,
                                        qd::ProgressCallback progress = {}) {
  return qd::trws(graph, {.max_iterations = 100, .gap = 0.005, .threads = threads, .progress = std::move(progress)});
}

}  // namespace stereo
