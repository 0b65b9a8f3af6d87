// Reads Bayesian networks in the interchange format .bif. docs/formats.md has the grammar.
#pragma once

#include <istream>
#include <string>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/io/warning.hpp"

namespace quadrille {

/// What a file calls a variable, and each of its labels.
struct VariableNames {
  std::string name;
  std::vector<std::string> states;
};

/// What `read_bif` returns.
template <Cost T = double>
struct BifModel {
  FactorGraph<T> graph;
  std::vector<VariableNames> names;  ///< One for each variable, which are numbered in order of appearance.
};

/// Reads a network as one table for each variable, on its parents and then itself. A cost is -ln of a probability, and
/// nothing is renormalised: probabilities that do not sum to 1 get a warning. Time and memory are linear in the tables.
/// `name` stands in messages. Throws `ParseError` with the line and the cause, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] BifModel<T> read_bif(std::istream& in, const std::string& name = "model",
                                   const WarningCallback& on_warning = {});

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/bif_reader_impl.hpp"
#endif
