// Writes models as .uai, .LG and .suai. docs/uai.md has the grammar.
#pragma once

#include <ostream>

#include "quadrille/graph/detail/value_tables.hpp"
#include "quadrille/io/uai_scale.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {
namespace detail {

template <Cost T>
void write_uai_text(std::ostream& out, const FactorGraph<T>& model, UaiScale scale);
template <Cost T>
void write_sparse_uai_text(std::ostream& out, const FactorGraph<T>& model);

}  // namespace detail

/// Writes a `MARKOV` model with the same energies, every factor as a table. Before writing anything it throws
/// `Unsupported` for a cost that has no weight in a double, and `LimitExceeded` for factors too large for tables.
/// Throws `Error` if the stream fails. The log weight of a forbidden entry is -1e300, which toulbar2 reads too.
template <Graph G>
void write_uai(std::ostream& out, const G& graph, UaiScale scale = UaiScale::weights) {
  detail::write_uai_text(out, *detail::PlainGraph(graph), scale);
}

/// Writes a `SPARSEMARKOV` model with the same energies. Pattern lists stay lists, whatever their arity; any other
/// factor is enumerated. It throws as `write_uai` does.
template <Graph G>
void write_sparse_uai(std::ostream& out, const G& graph) {
  detail::write_sparse_uai_text(out, *detail::PlainGraph(graph));
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/uai_writer_impl.hpp"
#endif
