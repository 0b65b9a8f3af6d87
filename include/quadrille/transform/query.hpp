// What is asked of a model.
#pragma once

#include <cstdint>

namespace quadrille {

/// The answer that a rewriting of a model must preserve. What keeps the marginals keeps the sum too.
enum class Query : std::uint8_t { sum, minimum, marginals };

}  // namespace quadrille
