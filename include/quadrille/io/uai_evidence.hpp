// UAI evidence files: one list of observations (2008, 2014, 2022), or a count of such lists and then each (2010).
#pragma once

#include <istream>
#include <string>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/graph/evidence.hpp"
#include "quadrille/io/warning.hpp"

namespace quadrille {
namespace detail {

template <Cost T>
[[nodiscard]] std::vector<Evidence> read_evidence_text(std::istream& in, const FactorGraph<T>& graph,
                                                       const std::string& name, const WarningCallback& on_warning);

}  // namespace detail

/// Reads every sample of an evidence file for `graph`: one, unless the file has a sample count. An empty file and a
/// count of 0 are one sample with no observations; pairs after that count get a warning. Where the numbers can be read
/// both ways, the lines decide. Throws `ParseError` with the line and the cause, also for a variable or a label that
/// the graph does not have.
template <Graph G>
[[nodiscard]] std::vector<Evidence> read_uai_evidence(std::istream& in, const G& graph,
                                                      const std::string& name = "evidence",
                                                      const WarningCallback& on_warning = {}) {
  return detail::read_evidence_text(in, detail::as_factor_graph(graph), name, on_warning);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/uai_evidence_impl.hpp"
#endif
