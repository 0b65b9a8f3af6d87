// Reads quadratic unconstrained binary problems in the .qubo format of qbsolv. docs/formats.md has the grammar.
#pragma once

#include <istream>
#include <string>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/io/warning.hpp"

namespace quadrille {

/// Reads a .qubo model, or dimod's rows under a `# vartype=` comment: the energy is the sum of `w * x[i] * x[j]` over
/// the rows. It takes time linear in the rows and the nodes. `name` stands in messages. It warns of a scale or an
/// offset in the comments, and of a last line with no end. Throws `ParseError` with the line and the cause, or
/// `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_qubo(std::istream& in, const std::string& name = "model",
                                       const WarningCallback& on_warning = {});

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/qubo_reader_impl.hpp"
#endif
