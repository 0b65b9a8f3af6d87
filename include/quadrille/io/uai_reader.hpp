// Reads models in the formats of the UAI inference evaluations: .uai, .LG and .suai. docs/uai.md has the grammar.
#pragma once

#include <istream>
#include <string>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/io/uai_scale.hpp"
#include "quadrille/io/warning.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {

/// Reads a `MARKOV` or `BAYES` model, or one with no header word, as tables; and a `SPARSEMARKOV` or `SPARSEBAYES`
/// one as pattern lists, but for tables that are no larger. Tables on one variable become unaries, and those on none
/// the constant. `name` stands in messages. It warns of a `BAYES` table that is a distribution only when read with the
/// child slowest. Throws `ParseError` with the line and the cause, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_uai(std::istream& in, const std::string& name = "model",
                                      UaiScale scale = UaiScale::weights, const WarningCallback& on_warning = {});

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/io/detail/uai_reader_impl.hpp"
#endif
