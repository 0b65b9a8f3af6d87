// The choice of basis for Fourier elimination.
#pragma once

#include <cstdint>

namespace quadrille {

/// The functions in which a message is expanded.
enum class Basis : std::uint8_t {
  automatic,  ///< Whichever of the others settles best on this model.
  uniform,    ///< Parities, as in the paper: orthonormal when all labels are equally likely.
  adapted,    ///< Orthonormal under the beliefs of BP. One term gives the Bethe estimate, and the others correct it.
  indicator   ///< One term for each labelling, ranked by those beliefs. It suits a few sharp modes, and bounds Z below.
};

}  // namespace quadrille
