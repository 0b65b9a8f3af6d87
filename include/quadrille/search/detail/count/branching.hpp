// Branching along a tree decomposition (Korhonen and Jaervisalo, CP 2021): the variables of the central bag go first,
// so that the model falls into halves, and conflicts and degrees decide only among those that are about as central.
#pragma once

#include "quadrille/search/detail/count/component_finder.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// For each tree of a forest, the node that leaves no part of more than half when it is taken out. Children come before
/// their parents in `order`.
QUADRILLE_ON_DEMAND
std::vector<int> centroids_of(std::span<const int> parents, std::span<const int> order) {
  std::vector<int> sizes(order.size(), 1);
  std::vector<int> roots(order.size());
  for (const int node : order) {
    if (parents[node] >= 0) sizes[parents[node]] += sizes[node];
  }
  for (std::size_t k = order.size(); k-- > 0;)
    roots[order[k]] = parents[order[k]] < 0 ? order[k] : roots[parents[order[k]]];
  std::vector<int> centroids;
  std::vector<bool> found(order.size());
  for (const int node : order) {
    if (found[roots[node]] || 2 * sizes[node] <= sizes[roots[node]]) continue;
    found[roots[node]] = true;
    centroids.push_back(node);
  }
  return centroids;
}

/// For each node of that forest, the sum of `lengths` over the other nodes on its way to the centroid.
QUADRILLE_ON_DEMAND
std::vector<int> distances_from_centroids(std::span<const int> parents, std::span<const int> order,
                                          std::span<const int> lengths) {
  std::vector<int> distances(order.size(), -1);
  for (int node : centroids_of(parents, order)) {
    for (int distance = 0; node >= 0; node = parents[node])
      distances[node] = std::exchange(distance, distance + lengths[node]);
  }
  for (std::size_t k = order.size(); k-- > 0;) {
    const int node = order[k];
    if (distances[node] < 0) distances[node] = distances[parents[node]] + lengths[parents[node]];
  }
  return distances;
}

/// The bags are the buckets of an elimination order. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
BranchingRule branching_along(const Structure& structure, std::span<const int> order, Run& run) {
  const std::vector<int> positions = positions_in(order);
  std::vector<int> parents(order.size());
  visit_buckets(structure, order, &run, [&](int bag, const std::vector<int>& separator) {
    parents[bag] = separator.empty() ? -1 : first_eliminated(separator, positions);
    return true;
  });

  std::vector<int> distances = distances_from_centroids(parents, order, std::vector<int>(order.size(), 1));
  std::vector<int> nearest_bags = variable_range(0, structure.size());
  visit_buckets(structure, order, &run, [&](int bag, const std::vector<int>& separator) {
    for (const int variable : separator) {
      if (distances[bag] < distances[nearest_bags[variable]]) nearest_bags[variable] = bag;
    }
    return true;
  });

  // Only the bags that bring a new variable count.
  std::vector<int> lengths(order.size());
  for (const int bag : nearest_bags) lengths[bag] = 1;
  distances = distances_from_centroids(parents, order, lengths);
  int farthest = 1;
  for (const int bag : nearest_bags) farthest = std::max(farthest, distances[bag]);
  BranchingRule rule{.priorities = {}, .activity = 10};
  rule.priorities.reserve(order.size());
  for (const int bag : nearest_bags) rule.priorities.push_back(-1000.0 * distances[bag] / farthest);
  return rule;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
