// Grids of labels with values, of the two kinds that applications have.
#pragma once

#include "support/random_models.hpp"

namespace quadrille::test {

/// Each pixel sees the views that are near it, in an order of its own, and prefers the nearest.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> view_model(unsigned seed, int side, int views) {
  Dice dice(seed);
  std::vector<std::array<double, 2>> cameras(views);
  for (auto& camera : cameras) camera = {dice.uniform(0, side), dice.uniform(0, side)};
  const Grid grid(side, side);
  FactorGraph<T> graph;
  for (Variable v = 0; v < grid.size(); ++v) {
    const int row = v / side;
    std::vector<double> seen;
    std::vector<double> costs;
    for (const int view : dice.permutation(views)) {
      const double distance = std::hypot(cameras[view][0] - row, cameras[view][1] - v % side) / side;
      if (distance > 0.3 && view > 0) continue;
      seen.push_back(view);
      costs.push_back(3 * distance + dice.uniform(0, 1));
    }
    graph.add_variable(Candidates(seen));
    for (Label l = 0; l < graph.label_count(v); ++l) graph.set_unary(v, l, costs[l]);
  }
  const PotentialId potts = graph.add_potential(Potts(views));
  graph.add_factors(potts, grid.pairs({0, 1}), 0.6);
  graph.add_factors(potts, grid.pairs({1, 0}), 0.6);
  return graph;
}

/// The proposal that is right at each pixel of `proposal_model`: three upright bands.
[[nodiscard]] inline Labels proposal_truth(int side) {
  Labels labels(side * side);
  for (Variable v = 0; v < labels.size(); ++v) labels[v] = 3 * (v % side) / side;
  return labels;
}

/// Each pixel has a depth from each of three slanted planes, rounded to a multiple of `step` unless that is 0. The
/// costs are so noisy that no pixel can choose alone.
[[nodiscard]] inline FactorGraph<double> proposal_model(int side, double step) {
  Dice dice(1);
  const Grid grid(side, side);
  const Labels truth = proposal_truth(side);
  FactorGraph<double> graph;
  for (Variable v = 0; v < grid.size(); ++v) {
    const int row = v / side;
    std::vector<double> depths(3);
    for (Label l = 0; l < 3; ++l) {
      const double depth = 100 * l + 0.031 * (l + 1) * row + 0.0537 * (v % side);
      depths[l] = step == 0 ? depth : step * std::round(depth / step);
    }
    graph.add_variable(Candidates(depths));
    for (Label l = 0; l < 3; ++l) graph.set_unary(v, l, dice.uniform(0, 1) + (l == truth[v] ? 0 : 0.4));
  }
  const PotentialId smooth = graph.add_potential(TruncatedLinear(3, 1));
  graph.add_factors(smooth, grid.pairs({0, 1}));
  graph.add_factors(smooth, grid.pairs({1, 0}));
  return graph;
}

}  // namespace quadrille::test
