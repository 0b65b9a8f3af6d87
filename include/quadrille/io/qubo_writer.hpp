// Writes models in the .qubo format of qbsolv. docs/formats.md has the grammar.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <ostream>
#include <utility>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/detail/functions.hpp"

namespace quadrille {

/// Writes a .qubo model with the same energies, with one row for each node and each coupled pair. Before writing
/// anything it throws `Unsupported` unless every variable has two labels, no factor has more than two variables, every
/// cost is finite, and the labelling of all zeros costs 0: the format has no constant. Throws `Error` if the stream
/// fails.
template <Graph G>
void write_qubo(std::ostream& out, const G& graph) {
  using detail::Exact;
  const auto need = [](bool holds, const char* what) {
    detail::require<Unsupported>(holds, "a .qubo file ", what, ": write .LG or .qdm");
  };
  const auto& model = detail::as_factor_graph(graph);
  for (Variable v = 0; v < model.variable_count(); ++v) need(model.label_count(v) == 2, "holds only binary variables");
  double constant = 0;
  std::vector<double> nodes(model.variable_count());
  std::map<std::pair<Variable, Variable>, double> couplers;
  detail::for_each_function(model, [&](const auto& function) {
    const Scope scope = function.scope;
    need(scope.size() <= 2, "holds no factor on more than two variables");
    const std::vector<double> costs = function.table();
    need(std::ranges::max(costs) < infinity, "cannot forbid a labelling");
    constant += costs[0];
    if (!scope.empty()) nodes[scope.back()] += costs[1] - costs[0];
    if (scope.size() < 2) return;
    nodes[scope[0]] += costs[2] - costs[0];
    couplers[std::minmax(scope[0], scope[1])] += (costs[3] - costs[2]) - (costs[1] - costs[0]);
  });
  need(std::abs(constant) <= 1e-12, "has no constant, so the labelling of all zeros must cost 0");
  std::erase_if(couplers, [](const auto& coupler) { return coupler.second == 0; });

  out << "p qubo 0 " << Exact{nodes.size()} << ' ' << Exact{nodes.size()} << ' ' << Exact{couplers.size()} << '\n';
  for (std::size_t v = 0; v < nodes.size(); ++v) out << Exact{v} << ' ' << Exact{v} << ' ' << Exact{nodes[v]} << '\n';
  for (const auto& [pair, weight] : couplers) {
    out << Exact{pair.first} << ' ' << Exact{pair.second} << ' ' << Exact{weight} << '\n';
  }
  detail::finish_writing(out);
}

}  // namespace quadrille
