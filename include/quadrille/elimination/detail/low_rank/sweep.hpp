// Sweeps of a tensor train over a schedule. The compiled target builds them once, since they bring Eigen's QR.
#pragma once

#include <concepts>

#include "quadrille/elimination/detail/low_rank/schedule.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// One estimate of a sum.
struct Sweep {
  double log_z = -infinity;  ///< -inf if it is not positive, or if weights may have underflowed.
  double discarded = 0;      ///< The shares of the squared norm that truncations dropped, summed.
};

/// Two sweeps in opposite directions, and what they say where they meet.
struct SweepPair {
  Sweep first, second;
  Distributions marginals = {};  ///< In the numbering of the model that the schedule was made from.
  /// The most by which a meeting's log Z differs from the first sweep's, or a marginal was negative.
  double mismatch = 0;
};

/// Throws `Stopped` when the meter's run ends.
template <std::floating_point Real = double>
[[nodiscard]] Sweep sweep_once(const Schedule<>& schedule, Direction direction, int rank, WorkMeter& meter, int worker);

/// Sweeps forward and back. See `Demand` for `meetings` and `stride`. Throws `Stopped` when the meter's run ends.
template <std::floating_point Real = double>
[[nodiscard]] SweepPair sweep_for_marginals(const Schedule<>& schedule, std::span<const int> meetings,
                                            std::size_t stride, int rank, WorkMeter& meter);

}  // namespace quadrille::detail::trains::QUADRILLE_ISA

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/low_rank/sweep_impl.hpp"
#endif
