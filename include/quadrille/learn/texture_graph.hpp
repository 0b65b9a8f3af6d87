// The energy of an image under a texture prior, as in section 5 of Rother, Kohli, Feng and Jia (CVPR 2009).
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/learn/detail/prior_costs.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {

/// In a noisy image, the level of a pixel that was not observed.
inline constexpr Label missing_pixel = -1;

namespace detail {

/// Each cluster's most frequent levels, at the cost `-log share`. Clusters with the same pattern are joined.
[[nodiscard]] inline Patterns layer_patterns(const PatchLayer& layer, Label levels) {
  const Shape shape(static_cast<std::size_t>(layer.side) * layer.side, levels);
  const std::vector<double> shares = frequencies(layer.members, 0);
  std::map<std::vector<Label>, double> joined;
  for (const int* counts = layer.counts.data(); const double share : shares) {
    std::vector<Label> pattern;
    for (; pattern.size() < shape.size(); counts += levels)
      pattern.push_back(static_cast<Label>(std::max_element(counts, counts + levels) - counts));
    joined[pattern] += share;
  }
  std::vector<Label> patterns;
  std::vector<double> costs;
  for (const auto& [pattern, share] : joined) {
    if (-std::log(share) >= layer.cap) continue;
    patterns.insert(patterns.end(), pattern.begin(), pattern.end());
    costs.push_back(-std::log(share));
  }
  return {shape, std::move(patterns), std::move(costs), layer.cap};
}

inline PotentialId add_layer_potential(FactorGraph<float>& graph, const TexturePrior& prior, const PatchLayer& layer) {
  if (prior.kind == PriorKind::patterns) return graph.add_potential(layer_patterns(layer, prior.levels));
  PatchFunctions dense = layer_functions(layer, prior.levels);
  const Shape shape(dense.arity, prior.levels);
  return prior.kind == PriorKind::mixture
             ? graph.add_potential(Mixture(shape, std::move(dense.offsets), std::move(dense.weights), layer.cap))
             : graph.add_potential(Deviations(shape, std::move(dense.offsets), std::move(dense.weights), layer.cap));
}

}  // namespace detail

/// The factor graph of a noisy image, with pixel (y, x) as variable `Grid(rows, columns)(y, x)`. A pixel may be
/// `missing_pixel`. Layers whose patches are larger than the image are left out. Throws `InvalidInput` for an
/// inconsistent prior or a level out of range.
[[nodiscard]] inline FactorGraph<float> texture_graph(const TexturePrior& prior, const Image<Label>& noisy) {
  detail::check_prior(prior);
  detail::check_image((noisy == missing_pixel).select(0, noisy), prior.levels, "the noisy image");
  const Grid grid(noisy.rows(), noisy.cols());
  FactorGraph<float> graph(grid.size(), prior.levels);
  const std::vector<double> shares = detail::frequencies(prior.level_counts, 1);
  for (Label level = 0; level < prior.levels; ++level) {
    const double bias = -prior.level_weight * std::log(shares[level]);
    const double mismatch = bias + detail::mismatch_cost(prior);
    graph.set_unaries(grid, level, noisy.unaryExpr([&](Label seen) {
      return seen == level || seen == missing_pixel ? bias : mismatch;
    }));
  }
  for (const ShiftTerm& shift : prior.shifts) {
    std::vector<double> costs = detail::shift_costs(prior, shift);
    for (double& cost : costs) cost *= shift.weight;
    graph.add_factors(graph.add_potential(Table({prior.levels, prior.levels}, std::move(costs))),
                      grid.pairs({shift.dy, shift.dx}));
  }
  for (const PatchLayer& layer : prior.layers) {
    if (layer.side > std::min(grid.rows(), grid.columns())) continue;
    graph.add_factors(detail::add_layer_potential(graph, prior, layer),
                      grid.windows({layer.side, layer.side}, layer.step), prior.gain * layer.weight);
  }
  return graph;
}

}  // namespace quadrille
