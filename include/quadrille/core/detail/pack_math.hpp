// Between costs and weights, a pack at a time, where a cost may be +inf and a weight 0.
#pragma once

#include "quadrille/core/detail/simd_math.hpp"

namespace quadrille::detail {

using Doubles = Pack<double>;

/// e^x for x up to 708, and 0 below -708. NaN, the gap between two infinite costs, gives e^-708.
[[nodiscard]] inline Doubles exp_of(Doubles x) {
  const Doubles clamped = vmin(vmax(x, broadcast(-708.0)), broadcast(708.0));
  return x < clamped ? Doubles{} : vexp<double>(clamped);
}

/// ln x for a normal x, and -inf for 0.
[[nodiscard]] inline Doubles log_of(Doubles x) { return x > 0 ? vlog<double>(x) : broadcast(-infinity); }

}  // namespace quadrille::detail
