// The one thing about a UAI model that its text does not say.
#pragma once

#include <cstdint>

namespace quadrille {

/// What the numbers in a UAI file's tables are. Only the file's extension tells.
enum class UaiScale : std::uint8_t {
  weights,     ///< .uai and .suai: exp(-cost).
  log_weights  ///< .LG: -cost.
};

}  // namespace quadrille
