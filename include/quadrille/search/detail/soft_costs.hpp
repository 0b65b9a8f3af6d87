// Finite stand-ins for what is forbidden, so that a walk can cross it.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The least cost of a table, and how far above it the greatest is that is less than `huge` above.
[[nodiscard]] inline std::pair<double, double> least_and_spread(std::span<const double> costs, double huge) {
  const double least = merge_all<MinSum>(costs);
  double spread = 0;
  for (const double cost : costs) spread = cost - least < huge ? std::max(spread, cost - least) : spread;
  return {least, spread};
}

/// A cost so far above the usual step of a table that, beside it, a walk would lose all others to rounding; or
/// so large that sums of such costs would overflow.
QUADRILLE_ON_DEMAND
[[nodiscard]] double huge_cost(const TableModel& model) {
  constexpr double largest_summable = 1e280;
  std::vector<double> steps;
  for (const CostTable& table : model.tables) {
    const double least = merge_all<MinSum>(table.costs);
    double step = infinity;
    for (const double cost : table.costs) step = cost > least ? std::min(step, cost - least) : step;
    if (step < infinity) steps.push_back(step);
  }
  if (steps.empty()) return infinity;
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::nth_element(steps.begin(), middle, steps.end());
  return std::min(1e10 * *middle, largest_summable);
}

/// The model with each table's least cost at 0, and a penalty for each forbidden or huge entry. A variable's stake is
/// the most that its tables can gain from its label. A penalty is `strictness` times the least stake in its scope: low
/// enough to cross, and as a rule too high to keep.
QUADRILLE_ON_DEMAND
[[nodiscard]] TableModel softened(TableModel model, double strictness) {
  const double huge = huge_cost(model);
  std::vector<double> stakes(model.size());
  for (const CostTable& table : model.tables) {
    const auto [least, spread] = least_and_spread(table.costs, huge);
    for (const int variable : table.scope) stakes[variable] += spread;
  }
  double smallest = infinity;
  for (const double stake : stakes) smallest = stake > 0 ? std::min(smallest, stake) : smallest;
  for (CostTable& table : model.tables) {
    const auto [least, spread] = least_and_spread(table.costs, huge);
    double stake = infinity;
    for (const int variable : table.scope) stake = std::min(stake, std::max(stakes[variable], smallest));
    const double penalty = spread + strictness * (stake < infinity ? stake : 1);
    for (double& cost : table.costs) cost = cost - least < huge ? cost - least : penalty;
  }
  return model;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
