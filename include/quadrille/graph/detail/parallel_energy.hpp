// The energy of a labelling, on several threads.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/core/detail/parallel.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail {

/// `graph.energy(labels)` on several threads, summed in an order that does not depend on their number.
template <Cost T>
[[nodiscard]] double parallel_energy(const FactorGraph<T>& graph, const Labels& labels, int threads) {
  constexpr std::size_t chunk = 1024;
  double total = graph.constant();
  for (Variable v = 0; v < graph.variable_count(); ++v) total += graph.unary(v, labels[v]);
  std::vector<double> parts;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    parts.resize((batch.size + chunk - 1) / chunk);
    parallel_for(parts.size(), threads, [&](std::size_t part, int /*thread*/) {
      parts[part] = batch_energy(batch, part * chunk, std::min(batch.size, (part + 1) * chunk), labels.data());
    });
    total = std::accumulate(parts.begin(), parts.end(), total);
  }
  return total;
}

}  // namespace quadrille::detail
