// The energy of a disparity map: each pixel should look like its match, and neighbours of like colour should agree.
#pragma once

#include <cmath>
#include <vector>

#include "common/contrast.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/mpi/solvers.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "stereo/costs.hpp"

namespace stereo {

inline constexpr float smoothness = 3;
inline constexpr float flat_bonus = 11;    // So much more smoothness where there is no edge.
inline constexpr float edge_contrast = 8;  // A difference of normalised colours that counts as an edge.
inline constexpr double jump_limit = 3;

/// Gives each pixel's labels the values of its window, so that the smoothness compares disparities. The graph's
/// windows start at `firsts`.
inline void set_windows(qd::FactorGraph<float>& graph, const Windows& windows, const int* firsts) {
  std::vector<qd::Candidates> lists;
  lists.reserve(windows.range.size());
  for (int first = windows.range.lowest; first + windows.size - 1 <= windows.range.highest; ++first)
    lists.push_back(qd::Candidates::box({first}, {first + windows.size - 1}));
  for (qd::Variable begin = 0, end = 0; begin < graph.variable_count(); begin = end) {
    while (end < graph.variable_count() && firsts[end] == firsts[begin]) ++end;
    graph.set_candidates(begin, end - begin, lists[firsts[begin] - windows.range.lowest]);
  }
}

/// Label l of a pixel is the disparity `windows.first + l`. The graph views the costs, which must outlive it.
[[nodiscard]] inline qd::FactorGraph<float> energy(const program::ColourImage& image, const Costs& costs,
                                                   const Windows& windows, const Part& part, const Workers& workers) {
  const qd::mpi::Band& band = part.band();
  const int top = part.band_start();
  qd::FactorGraph<float> graph(qd::CostVolume::view(&costs(top * image.cols(), 0), band.grid().size(), windows.size));
  if (windows.size < windows.range.size()) set_windows(graph, windows, &windows.first(top, 0));

  const qd::PotentialId jump = graph.add_potential(qd::TruncatedLinear(windows.size, jump_limit));
  // With whole weights, narrow messages are exact, and their bound needs no certificate.
  const auto weigh = [](const program::Colour& difference) {
    return std::rint(smoothness + flat_bonus * std::exp(-distance(difference) / edge_contrast));
  };
  for (const int down : {0, 1}) {
    workers.check();
    graph.add_factors(jump, band.part_of(part.level().pairs({down, 1 - down})),
                      program::contrast_weights(image, down, 1 - down, weigh, top, band.own_rows()));
  }
  return graph;
}

/// Further iterations lower the energy a little, and hardly change the picture.
[[nodiscard]] inline qd::Solution solve(const qd::FactorGraph<float>& graph, const qd::mpi::Band& band,
                                        const Workers& workers) {
  const auto check = [&](const qd::Progress& /*progress*/) {
    workers.check();
    return workers.vote();
  };
  return qd::mpi::trws(
      band, graph,
      {.max_iterations = 4, .threads = workers.threads, .progress = check, .precision = qd::Precision::narrow});
}

/// The labels are the disparities of the band. The row that it shares with the next has its costs only there.
[[nodiscard]] inline qd::Solution solve_view(const program::ColourImage& image, Costs& costs, const Windows& windows,
                                             const Part& part, const Workers& workers) {
  const qd::mpi::Band& band = part.band();
  const Eigen::Index start = part.band_start() * image.cols();
  const Eigen::Index own = band.own_rows() * image.cols();
  auto shared = costs.middleRows(start + own, band.grid().size() - own);
  const Costs kept = shared;
  shared.setZero();
  qd::Solution solution = solve(energy(image, costs, windows, part, workers), band, workers);
  shared = kept;
  solution.labels += Eigen::Map<const qd::Labels>(windows.first.data() + start, solution.labels.size());
  return solution;
}

/// From the labels of each rank's band.
[[nodiscard]] inline Disparities map_of(const qd::Labels& labels, const Part& part) {
  Disparities map(part.rows(), part.level().columns());
  std::copy_n(labels.data(), labels.size(), &map(part.band_start(), 0));
  part.trade_margins(map);
  return map;
}

}  // namespace stereo
