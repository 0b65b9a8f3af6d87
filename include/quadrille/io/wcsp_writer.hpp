// Writes models in the .wcsp format of toulbar2. docs/formats.md has the grammar.
#pragma once

#include <ostream>

#include "quadrille/graph/detail/value_tables.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {
namespace detail {

template <Cost T>
void write_wcsp_text(std::ostream& out, const FactorGraph<T>& model, double upper_bound);

}  // namespace detail

/// Writes a .wcsp model with the same energies. Pattern lists stay lists; any other factor is enumerated. Energies of
/// `upper_bound` or more are forbidden in the file. Before writing anything it throws `Unsupported` for a cost that is
/// negative or not whole, and `LimitExceeded` for factors too large to enumerate. Throws `Error` if the stream fails.
template <Graph G>
void write_wcsp(std::ostream& out, const G& graph, double upper_bound = infinity) {
  detail::write_wcsp_text(out, *detail::PlainGraph(graph), upper_bound);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/wcsp_writer_impl.hpp"
#endif
