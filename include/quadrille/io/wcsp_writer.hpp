// Writes models in the .wcsp format of toulbar2. docs/formats.md has the grammar.
#pragma once

#include <algorithm>
#include <cmath>
#include <ostream>

#include "quadrille/graph/convert.hpp"
#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/detail/functions.hpp"

namespace quadrille {
namespace detail {

/// An upper bound that forbids no finite labelling. Throws `Unsupported` for costs that the format lacks.
template <Cost T>
[[nodiscard]] double idle_upper_bound(const FactorGraph<T>& graph) {
  double total = 1;
  for_each_function(graph, [&](const CostFunction<T>& function) {
    Tuples tuples = function.tuples();
    tuples.costs.push_back(tuples.default_cost);
    double most = 0;
    for (const double cost : tuples.costs) {
      require<Unsupported>(cost >= 0 && cost == std::floor(cost), "the cost ", cost,
                           " is not a whole number from 0 up, as a .wcsp file needs: write .LG or .qdm");
      if (cost < infinity) most = std::max(most, cost);
    }
    total += most;
  });
  require<Unsupported>(total < 0x1p53, "the costs add up to ", total, ", too much for a .wcsp file: write .LG or .qdm");
  return total;
}

}  // namespace detail

/// Writes a .wcsp model with the same energies. Pattern lists stay lists; any other factor is enumerated. Energies of
/// `upper_bound` or more are forbidden in the file. Before writing anything it throws `Unsupported` for a cost that is
/// negative or not whole, and `LimitExceeded` for factors too large to enumerate. Throws `Error` if the stream fails.
template <Graph G>
void write_wcsp(std::ostream& out, const G& graph, double upper_bound = infinity) {
  using detail::Exact;
  detail::require(upper_bound >= 0, "the upper bound must be at least 0, not ", upper_bound);
  const auto& model = detail::as_factor_graph(graph);
  const std::int64_t count = detail::count_functions(model, /*as_tuples=*/true);
  const double top = std::min(std::ceil(upper_bound), detail::idle_upper_bound(model));
  const auto whole = [&](double cost) { return Exact{static_cast<std::int64_t>(std::min(cost, top))}; };
  Label most_labels = 1;
  for (Variable v = 0; v < model.variable_count(); ++v) most_labels = std::max(most_labels, model.label_count(v));

  out << "model " << Exact{model.variable_count()} << ' ' << Exact{most_labels} << ' ' << Exact{count} << ' ';
  detail::write_label_counts(out << whole(top) << '\n', model);
  detail::for_each_function(model, [&](const auto& function) {
    const detail::Tuples tuples = function.tuples();
    detail::write_numbers(out << Exact{tuples.arity}, function.scope);
    out << ' ' << whole(tuples.default_cost) << ' ' << Exact{tuples.costs.size()} << '\n';
    for (std::size_t k = 0; k < tuples.costs.size(); ++k) {
      detail::write_numbers(out, tuples.row(k));
      out << ' ' << whole(tuples.costs[k]) << '\n';
    }
  });
  detail::finish_writing(out);
}

}  // namespace quadrille
