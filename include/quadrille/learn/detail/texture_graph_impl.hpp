// The factor graph of a texture prior.
#pragma once

#include <map>

#include "quadrille/learn/detail/observations.hpp"
#include "quadrille/learn/texture_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Each cluster's most frequent levels, at the cost `-log share`. Clusters with the same pattern are joined.
QUADRILLE_ON_DEMAND
[[nodiscard]] Patterns layer_patterns(const PatchLayer& layer, Label levels) {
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

template <Cost T>
PotentialId add_layer_potential(FactorGraph<T>& graph, const TexturePrior& prior, const PatchLayer& layer) {
  if (prior.kind == PriorKind::patterns) return graph.add_potential(layer_patterns(layer, prior.levels));
  const Shape shape(static_cast<std::size_t>(layer.side) * layer.side, prior.levels);
  const std::size_t size = shape.size() * prior.levels;
  std::vector<double> weights(layer.counts.size());
  for (std::size_t q = 0; q < layer.members.size(); ++q)
    cluster_frequencies(layer, prior.levels, q, {&weights[q * size], size});
  for (double& weight : weights) weight = -std::log(weight);
  if (prior.kind == PriorKind::mixture)
    return graph.add_potential(Mixture(shape, cluster_offsets(layer), std::move(weights), layer.cap));
  return graph.add_potential(Deviations(shape, cluster_offsets(layer), std::move(weights), layer.cap));
}

/// The graph of the pixels of a box, which may reach beyond the image.
template <Cost T>
[[nodiscard]] FactorGraph<T> window_graph(const TexturePrior& prior, const Observations& seen, const Box& box) {
  const Grid grid(box.rows(), box.columns());
  FactorGraph<T> graph(grid.size(), prior.levels);
  const std::vector<double> biases = level_costs(prior, prior.level_weight);
  box.for_each([&](int y, int x) {
    const auto pixel = static_cast<Variable>(box.index(y, x));
    for (Label l = 0; l < prior.levels; ++l)
      graph.set_unary(pixel, l, biases[l] + (seen.box().contains(y, x) ? seen.cost(l, y, x) : 0));
  });
  for (const ShiftTerm& shift : prior.shifts) {
    std::vector<double> costs = shift_costs(prior, shift);
    for (double& cost : costs) cost *= shift.weight;
    graph.add_factors(graph.add_table(std::array{prior.levels, prior.levels}, costs), grid.pairs({shift.dy, shift.dx}));
  }
  for (const PatchLayer& layer : prior.layers) {
    if (layer.side > std::min(box.rows(), box.columns())) continue;
    graph.add_factors(add_layer_potential(graph, prior, layer), grid.windows({layer.side, layer.side}, layer.step),
                      prior.gain * layer.weight);
  }
  return graph;
}

template <class>
FactorGraph<float> make_texture_graph(const TexturePrior& prior, const NoisyImage& noisy) {
  check_prior(prior);
  const Observations seen(prior, noisy);
  return window_graph<float>(prior, seen, seen.box());
}

}  // namespace quadrille::detail::QUADRILLE_ISA
