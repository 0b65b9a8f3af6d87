// Reads the native model format, .qdm. docs/formats.md has the grammar.
#pragma once

#include <istream>
#include <string>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {

/// Reads a .qdm model. `name` stands in error messages. Throws `ParseError` with the line and the cause, or
/// `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_qdm(std::istream& in, const std::string& name = "model");

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/qdm_reader_impl.hpp"
#endif
