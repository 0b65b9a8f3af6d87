// Whether a model has hard constraints, and whether it has anything else.
#pragma once

#include <algorithm>
#include <numeric>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/detail/linear_functions.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Whether a potential forbids a labelling. A user's own that is too wide to list is taken to forbid none.
template <Cost T>
[[nodiscard]] bool forbids_any(const PotentialView<T>& potential) {
  const auto holds_infinity = [](const auto& costs) { return std::ranges::find(costs, infinity) != costs.end(); };
  if (potential.is_table()) return holds_infinity(potential.table());
  const Description& known = description(potential);
  if (known.kind == Description::Kind::patterns) {
    for (std::size_t row = 0; row < known.patterns->pattern_count(); ++row) {
      if (known.patterns->cost(row) == infinity) return true;
    }
    return known.cap == infinity;
  }
  if (known.kind == Description::Kind::distance || known.polynomial != nullptr || known.cap < infinity) return false;
  // BP lists a user's potential that has no sums of its own, so that costs no more here.
  const bool listed_by_bp = known.weights == nullptr && known.kind != Description::Kind::agreement && !known.own_sums;
  if (is_enumerable(potential.shape(), listed_by_bp ? limits::enumeration : 1 << 16))
    return holds_infinity(potential.tabulate());
  if (known.weights == nullptr) return known.slope == infinity;
  // It is finite wherever one of its functions is.
  const std::span<const Label> shape = potential.shape();
  const std::size_t columns = std::accumulate(shape.begin(), shape.end(), std::size_t{0});
  for (std::size_t function = 0; function < known.weights->function_count(); ++function) {
    double total = known.weights->offset(function);
    for (std::size_t column = 0; column < columns; ++column) total += known.weights->weight(function, column);
    if (total < infinity) return false;
  }
  return true;
}

/// Whether a factor on several variables forbids a labelling. Evidence alone is no such constraint.
template <Cost T>
[[nodiscard]] bool has_hard_constraints(const FactorGraph<T>& graph, Run& run) {
  std::vector<bool> seen(graph.potential_count());
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const auto id = static_cast<std::size_t>(batch.potential_id);
    if (batch.potential.arity() < 2 || seen[id] || batch.switched_off()) continue;
    seen[id] = true;
    run.tick(50 + static_cast<double>(batch.potential.is_table() ? batch.potential.table().size() : 1 << 16));
    if (forbids_any(batch.potential)) return true;
  }
  return false;
}

/// Whether the tables on several variables only allow or forbid, as those of a formula do. BP and truncated messages
/// then have little to go by.
[[nodiscard]] inline bool is_logical(const TableModel& model) {
  return std::ranges::all_of(model.tables, [](const CostTable& table) {
    const double least = *std::min_element(table.costs.begin(), table.costs.end());
    const auto is_plain = [&](double cost) { return cost == least || cost == infinity; };
    return table.scope.size() < 2 || std::all_of(table.costs.begin(), table.costs.end(), is_plain);
  });
}

}  // namespace quadrille::detail::QUADRILLE_ISA
