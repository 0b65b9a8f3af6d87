// The truth about a small graph, by visiting every labelling.
#pragma once

#include <cmath>
#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::test {

template <Graph G, std::invocable<const Labels&> Visit>
void for_each_labelling(const G& graph, Visit visit) {
  Shape shape;
  for (Variable v = 0; v < graph.variable_count(); ++v) shape.push_back(graph.label_count(v));
  Labels labels = Labels::Zero(graph.variable_count());
  for (bool more = true; more; more = detail::next_labelling({labels.data(), shape.size()}, shape)) visit(labels);
}

struct Truth {
  double energy = infinity;  // The least.
  Labels labels;             // The first labelling that has it.
  double log_z = -infinity;
  std::vector<std::vector<double>> marginals;  // Empty if every labelling is forbidden.
};

template <Cost T>
[[nodiscard]] Truth enumerate(const FactorGraph<T>& graph) {
  Truth truth;
  std::vector<double> energies;
  for_each_labelling(graph, [&](const Labels& labels) {
    energies.push_back(graph.energy(labels));
    if (energies.back() < truth.energy) truth.labels = labels;
    truth.energy = std::min(truth.energy, energies.back());
  });
  if (truth.energy == infinity) return truth;
  double sum = 0;
  for (const double energy : energies) sum += std::exp(truth.energy - energy);
  truth.log_z = std::log(sum) - truth.energy;
  for (Variable v = 0; v < graph.variable_count(); ++v) truth.marginals.emplace_back(graph.label_count(v), 0.0);
  std::size_t k = 0;
  for_each_labelling(graph, [&](const Labels& labels) {
    const double probability = std::exp(truth.energy - energies[k++]) / sum;
    for (Variable v = 0; v < graph.variable_count(); ++v) truth.marginals[v][labels[v]] += probability;
  });
  return truth;
}

}  // namespace quadrille::test
