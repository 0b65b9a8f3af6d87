// Writes the native model format, .qdm. docs/formats.md has the grammar.
#pragma once

#include <ostream>

#include "quadrille/graph/convert.hpp"
#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/pairwise.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille {
namespace detail {

template <Cost T>
void write_qdm_text(std::ostream& out, const FactorGraph<T>& model);

}  // namespace detail

/// Writes a graph so that it reads back with the same energies, numbering, stencils and candidates, in either
/// precision; but a distance between values is rounded to the type of the graph that holds it. A user's own potential
/// is written as deviations if it has an envelope, and else as a table. Before writing anything it throws
/// `LimitExceeded` for such a table past `limits::enumeration`, or for more labels than `limits::listed_labels`. Throws
/// `Error` if the stream fails.
template <Graph G>
void write_qdm(std::ostream& out, const G& graph) {
  detail::write_qdm_text(out, detail::as_factor_graph(graph));
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/qdm_writer_impl.hpp"
#endif
