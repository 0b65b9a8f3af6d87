// The lower bound of `mean_field`, on a model of tables.
#pragma once

#include "quadrille/elimination/detail/model_memory.hpp"
#include "quadrille/passing/mean_field.hpp"
#include "quadrille/transform/detail/tabulate.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Raises `lower` to the bound of mean field from a labelling or, if that is empty, from the unaries. Where memory is
/// short, the labelling's own weight is the bound. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
void raise_by_mean_field(const TableModel& model, std::span<const int> start, double& lower, WorkMeter& meter) {
  if (!start.empty()) lower = std::max(lower, -energy_of(model, start));
  Run part(meter.run(), infinity);
  const Run::Reservation held(part, 2 * bytes_of(model) - 0x1p20);  // The graph. The first MiB is free.
  if (part.memory_left() <= 0) return;
  const MeanFieldOptions options{.max_iterations = 30,
                                 .tolerance = 3e-3,
                                 .initial_labels = first_labels(start.data(), static_cast<Variable>(start.size()))};
  try {
    lower = std::max(lower, run_mean_field(graph_of(model, &part), options, part).log_z_lower);
  } catch (const LimitExceeded&) {
    return;
  }
  meter.run().check();
}

}  // namespace quadrille::detail::QUADRILLE_ISA
