// The file of a learned texture prior. docs/restoration.md has the grammar.
#pragma once

#include <istream>
#include <ostream>
#include <string>

#include "quadrille/learn/texture_prior.hpp"

namespace quadrille {

/// Reads what `write_prior` wrote, in this or any earlier release. `name` stands in error messages. Throws `ParseError`
/// with the line and the cause, or `LimitExceeded`.
[[nodiscard]] QUADRILLE_INLINE TexturePrior read_prior(std::istream& in, const std::string& name = "prior");

/// Writes a prior as versioned text that reads back exactly. Throws `InvalidInput` for an inconsistent prior, and
/// `Error` if the stream fails.
QUADRILLE_INLINE void write_prior(std::ostream& out, const TexturePrior& prior);

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/learn/detail/prior_file_impl.hpp"
#endif
