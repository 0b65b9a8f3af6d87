// The numbers in which a solver keeps its messages.
#pragma once

#include <cstdint>

namespace quadrille {

/// Precision only steers a solver. The energies and bounds that it returns are those of the graph, in `double`.
enum class Precision : std::uint8_t {
  full,   ///< The graph's own type, `float` or `double`.
  narrow  ///< Integers of 8 and 16 bits where the costs fit them, and otherwise `full`.
};

}  // namespace quadrille
