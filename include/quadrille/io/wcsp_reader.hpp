// Reads weighted constraint problems in the .wcsp format of toulbar2. docs/formats.md has the grammar.
#pragma once

#include <istream>
#include <string>

#include "quadrille/core/result.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {

/// What `read_wcsp` returns.
template <Cost T = double>
struct WcspModel {
  /// A cost of `upper_bound` or more is +inf in it.
  FactorGraph<T> graph;
  /// A total of this or more is forbidden too, which no graph can hold: see `apply_upper_bound`. Sums over `graph`
  /// count such labellings.
  double upper_bound = infinity;
};

/// Makes an answer about a graph one about the graph with every energy of `upper_bound` or more forbidden. If the
/// labels cost that much, it becomes `infeasible` where the lower bound does too, and `unreliable` where not.
QUADRILLE_INLINE void apply_upper_bound(Solution& solution, double upper_bound);

/// Reads a .wcsp model, in time and memory about linear in the file: sparse functions become pattern lists, and a
/// shared one a single potential. `name` stands in error messages. Throws `ParseError` with the line and the cause,
/// `Unsupported` for a keyword constraint, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] WcspModel<T> read_wcsp(std::istream& in, const std::string& name = "model");

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/wcsp_reader_impl.hpp"
#endif
