// How a Fourier expansion is truncated.
#pragma once

#include <cstdint>

namespace quadrille {

/// Which terms of an oversized expansion stay.
enum class Keep : std::uint8_t {
  largest,        ///< Those of largest magnitude, which gives the least L2 error.
  lowest_degree,  ///< Those with the fewest variables, and among equal degrees the largest.
};

}  // namespace quadrille
