// UAI files of marginal MAP: the query, and the result.
#pragma once

#include <istream>
#include <ostream>
#include <string>
#include <vector>

#include "quadrille/graph/evidence.hpp"

namespace quadrille {
namespace detail {

[[nodiscard]] QUADRILLE_INLINE std::vector<Variable> read_query_text(std::istream& in, Variable variables,
                                                                     const std::string& name, const Evidence& evidence);

}  // namespace detail

/// Reads a count and then that many variables, on one line or several. Throws `ParseError` with the line and the cause,
/// also for a variable that the graph does not have, that is repeated, or that is in the `evidence`.
template <Graph G>
[[nodiscard]] std::vector<Variable> read_uai_query(std::istream& in, const G& graph, const std::string& name = "query",
                                                   const Evidence& evidence = {}) {
  return detail::read_query_text(in, static_cast<Variable>(graph.variable_count()), name, evidence);
}

/// `MMAP`, the count of query variables, then each with its label. With no labels the count is 0. Throws `InvalidInput`
/// for any other count of labels than the query's, and `Error` if the stream fails.
QUADRILLE_INLINE void write_uai_query_labels(std::ostream& out, Scope query, const Labels& labels);

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/uai_query_impl.hpp"
#endif
