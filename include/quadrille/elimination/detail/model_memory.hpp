// The copies of a model that solvers hold beside their messages, and how they count against the budget.
#pragma once

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What one copy of a model takes on the heap, with a few numbers for each variable.
[[nodiscard]] inline double bytes_of(const TableModel& model) {
  double bytes = 0;
  for (const int labels : model.labels) bytes += 32 + 8.0 * labels;
  for (const CostTable& table : model.tables) bytes += table_bytes(1, static_cast<double>(table.costs.size()));
  return bytes;
}

/// The part of some copies that counts. The first MiB is free, so a tiny limit on a small model is for messages alone.
[[nodiscard]] inline double charged(double bytes) { return std::max(0.0, bytes - 0x1p20); }

/// Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
TableModel copy_of(const TableModel& model, Run& run) {
  TableModel copy{model.labels, {}, model.constant};
  copy.tables.reserve(model.tables.size());
  for (const CostTable& table : model.tables) {
    run.tick(100.0 + static_cast<double>(table.costs.size()));
    copy.tables.push_back(table);
  }
  return copy;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
