// The energy of a segmentation: a pixel takes the side whose colours and strokes it is near, the border follows edges,
// and a superpixel stays whole unless its pixels insist.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/contrast.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/pn_potts.hpp"
#include "segment/colour_model.hpp"
#include "segment/superpixels.hpp"
#include "segment/trimap.hpp"

namespace segment {

namespace qd = quadrille;

inline constexpr double nearness = 6;      // The cost of a side at the other side's strokes.
inline constexpr double smoothness = 4;    // Of a border across no contrast.
inline constexpr double edge_share = 0.1;  // What is left of it at a strong edge.
inline constexpr double cohesion = 0.15;   // Of breaking a superpixel, for each of its pixels.
inline constexpr double tolerated = 0.2;   // The share of dissenting pixels at which it counts as broken.

/// Label 0 is the background and 1 the foreground.
inline void set_unaries(qd::FactorGraph<double>& graph, const program::ColourImage& image, const Trimap& trimap) {
  const std::array<ColourModel, 2> colours = {ColourModel(image, trimap.samples[0]),
                                              ColourModel(image, trimap.samples[1])};
  const std::array distance = {distance_from(trimap.known[0]), distance_from(trimap.known[1])};
  for (int pixel = 0; pixel < graph.variable_count(); ++pixel) {
    for (const int side : {0, 1}) {
      const double far = distance[side](pixel) / (distance[0](pixel) + distance[1](pixel));
      const double cost = colours[side].cost(image(pixel)) + nearness * far;
      graph.set_unary(pixel, side, trimap.known[1 - side](pixel) ? qd::infinity : cost);
    }
  }
}

/// Potts terms on eight neighbours, weak where the contrast is well above the image's mean.
inline void add_borders(qd::FactorGraph<double>& graph, const program::ColourImage& image) {
  const auto square = [](const program::Colour& difference) { return difference.square().sum(); };
  const std::vector<double> squares = program::contrast_weights(image, 0, 1, square);
  const double edge = 1 + 3 * std::reduce(squares.begin(), squares.end()) / static_cast<double>(image.size());
  const qd::Grid grid(image.rows(), image.cols());
  const qd::PotentialId differ = graph.add_potential(qd::Potts(2));
  for (const auto& [dy, dx] : {std::pair{0, 1}, {1, 0}, {1, 1}, {1, -1}}) {
    const double strength = smoothness / std::hypot(dy, dx);
    const auto weigh = [&](const program::Colour& step) {
      return strength * (edge_share + std::exp(-square(step) / edge));
    };
    graph.add_factors(differ, grid.pairs({dy, dx}), program::contrast_weights(image, dy, dx, weigh));
  }
}

/// A robust P^n term on each superpixel of two sizes that holds an unknown pixel.
inline void add_superpixels(qd::FactorGraph<double>& graph, const program::ColourImage& image, const Trimap& trimap) {
  for (const int side : {6, 12}) {
    for (const std::vector<qd::Variable>& pixels : superpixels(image, side, 40)) {
      if (std::ranges::none_of(pixels, [&](qd::Variable pixel) { return trimap.is_unknown(pixel); })) continue;
      const auto size = static_cast<int>(pixels.size());
      graph.add_factor(graph.add_potential(qd::PnPotts(size, {0, 0}, cohesion * size, cohesion / tolerated)), pixels);
    }
  }
}

/// It is submodular, so one cut finds its minimum.
[[nodiscard]] inline qd::FactorGraph<double> energy(const program::ColourImage& image, const Trimap& trimap,
                                                    bool pairwise_only) {
  qd::FactorGraph<double> graph(image.size(), 2);
  set_unaries(graph, image, trimap);
  add_borders(graph, image);
  if (!pairwise_only) add_superpixels(graph, image, trimap);
  return graph;
}

}  // namespace segment
