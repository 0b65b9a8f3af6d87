// The definitions of qubo_writer.hpp.
#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/detail/functions.hpp"
#include "quadrille/io/qubo_writer.hpp"

namespace quadrille::detail {

template <Cost T>
void write_qubo_text(std::ostream& out, const FactorGraph<T>& model) {
  const auto need = [](bool holds, const char* what) {
    require<Unsupported>(holds, "a .qubo file ", what, ": write .LG or .qdm");
  };
  for (Variable v = 0; v < model.variable_count(); ++v) need(model.label_count(v) == 2, "holds only binary variables");
  double constant = 0;
  std::vector<double> nodes(model.variable_count());
  std::map<std::pair<Variable, Variable>, double> couplers;
  for_each_function(model, [&](const auto& function) {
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
  std::erase_if(couplers, [](const auto& coupler) { return coupler.second == 0; });

  if (constant != 0) out << "c quadrille constant " << Exact{constant} << '\n';
  out << "p qubo 0 " << Exact{nodes.size()} << ' ' << Exact{nodes.size()} << ' ' << Exact{couplers.size()} << '\n';
  for (std::size_t v = 0; v < nodes.size(); ++v) out << Exact{v} << ' ' << Exact{v} << ' ' << Exact{nodes[v]} << '\n';
  for (const auto& [pair, weight] : couplers) {
    out << Exact{pair.first} << ' ' << Exact{pair.second} << ' ' << Exact{weight} << '\n';
  }
  finish_writing(out);
}

}  // namespace quadrille::detail
