// Finite stand-ins for what is forbidden, so that a walk can cross it.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The least and the greatest finite cost of a table; both 0 if it has none.
[[nodiscard]] inline std::pair<double, double> finite_range(std::span<const double> costs) {
  double least = infinity;
  double greatest = -infinity;
  for (const double cost : costs) {
    least = std::min(least, cost);
    if (cost < infinity) greatest = std::max(greatest, cost);
  }
  return least < infinity ? std::pair(least, greatest) : std::pair(0.0, 0.0);
}

/// The model with each table's least cost at 0, and a penalty for each forbidden entry. A variable's stake is the most
/// that its tables can gain from its label. A penalty is `strictness` times the least stake in its scope: low enough to
/// cross, and as a rule too high to keep.
QUADRILLE_ON_DEMAND
[[nodiscard]] TableModel softened(TableModel model, double strictness) {
  std::vector<double> stakes(model.size());
  for (const CostTable& table : model.tables) {
    const auto [least, greatest] = finite_range(table.costs);
    for (const int variable : table.scope) stakes[variable] += greatest - least;
  }
  double smallest = infinity;
  for (const double stake : stakes) smallest = stake > 0 ? std::min(smallest, stake) : smallest;
  for (CostTable& table : model.tables) {
    const auto [least, greatest] = finite_range(table.costs);
    double stake = infinity;
    for (const int variable : table.scope) stake = std::min(stake, std::max(stakes[variable], smallest));
    const double penalty = greatest - least + strictness * (stake < infinity ? stake : 1);
    for (double& cost : table.costs) cost = cost < infinity ? cost - least : penalty;
  }
  return model;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
