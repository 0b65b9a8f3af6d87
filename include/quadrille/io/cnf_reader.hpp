// Reads formulas in the .cnf format of DIMACS. docs/formats.md has the grammar.
#pragma once

#include <istream>
#include <string>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/io/warning.hpp"

namespace quadrille {

/// Reads a formula in conjunctive normal form. Variable `v` of the file becomes `v - 1`, and label 1 is true. Each
/// clause is a pattern list that forbids one labelling, so Z is the number of models. Time and memory are about linear
/// in the file. `name` stands in messages. It warns of weights and projections in the comments, which it ignores.
/// Throws `ParseError` with the line and the cause, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_cnf(std::istream& in, const std::string& name = "model",
                                      const WarningCallback& on_warning = {});

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/cnf_reader_impl.hpp"
#endif
