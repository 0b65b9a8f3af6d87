// The energy of a disparity map: each pixel should look like its match, and neighbours of like colour should agree.
#pragma once

#include <cmath>
#include <vector>

#include "common/contrast.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/trws.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "stereo/costs.hpp"

namespace stereo {

inline constexpr float smoothness = 3;
inline constexpr float flat_bonus = 11;    // So much more smoothness where there is no edge.
inline constexpr float edge_contrast = 8;  // A difference of normalised colours that counts as an edge.
inline constexpr double jump_limit = 3;

/// Gives each pixel's labels the values of its window, so that the smoothness compares disparities.
inline void set_windows(qd::FactorGraph<float>& graph, const Windows& windows) {
  std::vector<qd::Candidates> lists;
  lists.reserve(windows.range.size());
  for (int first = windows.range.lowest; first + windows.size - 1 <= windows.range.highest; ++first)
    lists.push_back(qd::Candidates::box({first}, {first + windows.size - 1}));
  for (qd::Variable begin = 0, end = 0; begin < graph.variable_count(); begin = end) {
    while (end < graph.variable_count() && windows.first(end) == windows.first(begin)) ++end;
    graph.set_candidates(begin, end - begin, lists[windows.first(begin) - windows.range.lowest]);
  }
}

/// Label l of a pixel is the disparity `windows.first + l`. The graph views the costs, which must outlive it.
[[nodiscard]] inline qd::FactorGraph<float> energy(const program::ColourImage& image, const Costs& costs,
                                                   const Windows& windows, const Team& team) {
  qd::FactorGraph<float> graph(qd::CostVolume::view(costs));
  if (windows.size < windows.range.size()) set_windows(graph, windows);

  const qd::Grid grid(image.rows(), image.cols());
  const qd::PotentialId jump = graph.add_potential(qd::TruncatedLinear(windows.size, jump_limit));
  // With whole weights, narrow messages are exact, and their bound needs no certificate.
  const auto weigh = [](const program::Colour& difference) {
    return std::rint(smoothness + flat_bonus * std::exp(-distance(difference) / edge_contrast));
  };
  for (const int down : {0, 1}) {
    team.check();
    graph.add_factors(jump, grid.pairs({down, 1 - down}), program::contrast_weights(image, down, 1 - down, weigh));
  }
  return graph;
}

/// Further iterations lower the energy a little, and hardly change the picture.
[[nodiscard]] inline qd::Solution solve(const qd::FactorGraph<float>& graph, const Team& team) {
  const auto check = [&](const qd::Progress& /*progress*/) {
    team.check();
    return true;
  };
  return qd::trws(
      graph, {.max_iterations = 4, .threads = team.threads, .progress = check, .precision = qd::Precision::narrow});
}

}  // namespace stereo
