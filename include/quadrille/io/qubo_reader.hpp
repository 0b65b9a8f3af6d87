// Reads quadratic unconstrained binary problems in the .qubo format of qbsolv. docs/formats.md has the grammar.
#pragma once

#include <array>
#include <cmath>
#include <istream>
#include <string>

#include "quadrille/io/detail/graph_builder.hpp"

namespace quadrille {
namespace detail {

template <Cost T>
void read_qubo_rows(Tokenizer& tokens, GraphBuilder<T>& graph) {
  tokens.expect("p");
  tokens.expect("qubo");
  if (!tokens.accept("unconstrained")) tokens.integer("the topology, 0,", 0, 0);
  graph.add_variables(tokens.count("a node count", limits::variables), 2);
  // Counts of the rows with one variable, and with two. Files do not always keep the two kinds apart.
  const std::array<std::int64_t, 2> declared = {tokens.count("a count of nodes", limits::file_bytes),
                                                tokens.count("a count of couplers", limits::file_bytes)};
  std::array<std::int64_t, 2> left = declared;
  // Factor weights are never negative, so each sign has its table.
  const Shape pair = {2, 2};
  const std::array both_set = {graph.add_table(pair, std::array{0.0, 0.0, 0.0, 1.0}),
                               graph.add_table(pair, std::array{0.0, 0.0, 0.0, -1.0})};
  while (left[0] + left[1] > 0) {
    std::array<Variable, 2> scope{};
    for (Variable& node : scope) node = static_cast<Variable>(tokens.integer("a node", 0, graph.variable_count() - 1));
    require(tokens.line_goes_on() || tokens.at_end(), "a row needs two nodes and a weight");
    const double weight = tokens.number("a weight");
    require(std::isfinite(weight), "a weight is infinite");
    const bool coupler = scope[0] != scope[1];
    require(left[coupler]-- > 0, "there are more ", coupler ? "couplers" : "nodes", " than the ", declared[coupler],
            " that the header declares");
    coupler ? graph.add_factor(both_set[weight < 0], scope, std::abs(weight)) : graph.add_unary(scope[0], 1, weight);
  }
}

}  // namespace detail

/// Reads a .qubo model: the energy is the sum of `w * x[i] * x[j]` over its rows. It takes time linear in the rows and
/// the nodes. `name` stands in error messages. Throws `ParseError` with the line and the cause, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_qubo(std::istream& in, const std::string& name = "model") {
  detail::Tokenizer tokens(in, name, detail::Tokenizer::Comments::hash_and_c_lines);
  detail::GraphBuilder<T> graph(tokens);
  tokens.located([&] { detail::read_qubo_rows(tokens, graph); });
  return std::move(graph).finish();
}

}  // namespace quadrille
