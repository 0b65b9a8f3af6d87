// A truncated distance between labels, as sums and means see it: a band around the diagonal, and one cost outside.
#pragma once

#include <algorithm>
#include <cmath>

#include "quadrille/potentials/detail/description.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Costs are before the potential's slope and the factor's weight.
struct DistanceBand {
  DistanceBand(const Description& known, Label labels) : squared(known.power == 2) {
    cap = std::min(known.limit, cost(labels - 1));
    reach = static_cast<Label>(squared ? std::sqrt(cap) : cap);
    if (reach > 0 && cost(reach) >= cap) --reach;
  }

  /// Of a distance within the band.
  [[nodiscard]] double cost(double distance) const { return squared ? distance * distance : distance; }

  bool squared;
  double cap = 0;   ///< The cost of all distances past `reach`. It is finite.
  Label reach = 0;  ///< 0 for Potts.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
