// Writes models in the .qubo format of qbsolv. docs/formats.md has the grammar.
#pragma once

#include <ostream>

#include "quadrille/graph/detail/value_tables.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {
namespace detail {

template <Cost T>
void write_qubo_text(std::ostream& out, const FactorGraph<T>& model);

}  // namespace detail

/// Writes a .qubo model with the same energies, with one row for each node and each coupled pair. The cost of the
/// labelling of all zeros goes into a comment, `c quadrille constant C`, which other programs skip. Before writing
/// anything it throws `Unsupported` unless every variable has two labels, no factor has more than two variables, and
/// every cost is finite. Throws `Error` if the stream fails.
template <Graph G>
void write_qubo(std::ostream& out, const G& graph) {
  detail::write_qubo_text(out, *detail::PlainGraph(graph));
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/qubo_writer_impl.hpp"
#endif
