// Writes models as .uai, .LG and .suai. docs/uai.md has the grammar.
#pragma once

#include <cmath>
#include <ostream>
#include <span>
#include <string_view>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/detail/functions.hpp"
#include "quadrille/io/uai_scale.hpp"

namespace quadrille {
namespace detail {

inline void require_weights(std::span<const double> costs) {
  for (const double cost : costs) {
    require<Unsupported>(std::abs(cost) <= 708 || cost == infinity, "the cost ", cost,
                         " has no weight that a double holds: write .LG, which stores logarithms, or .qdm");
  }
}

template <Cost T>
void write_uai_preamble(std::ostream& out, std::string_view header, const FactorGraph<T>& graph, std::int64_t count) {
  write_label_counts(out << header << '\n' << Exact{graph.variable_count()} << '\n', graph);
  out << Exact{count} << '\n';
  for_each_function(graph, [&](const CostFunction<T>& function) {
    write_numbers(out << Exact{function.scope.size()}, function.scope);
    out << '\n';
  });
}

}  // namespace detail

/// Writes a `MARKOV` model with the same energies, every factor as a table. Before writing anything it throws
/// `Unsupported` for a cost that has no weight in a double, and `LimitExceeded` for factors too large for tables.
/// Throws `Error` if the stream fails.
template <Graph G>
void write_uai(std::ostream& out, const G& graph, UaiScale scale = UaiScale::weights) {
  const auto& model = detail::as_factor_graph(graph);
  const std::int64_t count = detail::count_functions(model, /*as_tuples=*/false);
  if (scale == UaiScale::weights) {
    detail::for_each_function(model, [](const auto& function) { detail::require_weights(function.table()); });
  }
  detail::write_uai_preamble(out, "MARKOV", model, count);
  detail::for_each_function(model, [&](const auto& function) {
    std::vector<double> numbers = function.table();
    for (double& number : numbers) number = scale == UaiScale::weights ? std::exp(-number) : 0 - number;
    detail::write_numbers(out << '\n' << detail::Exact{numbers.size()} << '\n', numbers);
    out << '\n';
  });
  detail::finish_writing(out);
}

/// Writes a `SPARSEMARKOV` model with the same energies. Pattern lists stay lists, whatever their arity; any other
/// factor is enumerated. It throws as `write_uai` does.
template <Graph G>
void write_sparse_uai(std::ostream& out, const G& graph) {
  using detail::Exact;
  const auto& model = detail::as_factor_graph(graph);
  const std::int64_t count = detail::count_functions(model, /*as_tuples=*/true);
  detail::for_each_function(model, [](const auto& function) {
    const detail::Tuples tuples = function.tuples();
    detail::require_weights({&tuples.default_cost, 1});
    detail::require_weights(tuples.costs);
  });
  detail::write_uai_preamble(out, "SPARSEMARKOV", model, count);
  detail::for_each_function(model, [&](const auto& function) {
    const detail::Tuples tuples = function.tuples();
    out << '\n' << Exact{std::exp(-tuples.default_cost)} << ' ' << Exact{tuples.costs.size()} << '\n';
    for (std::size_t k = 0; k < tuples.costs.size(); ++k) {
      detail::write_numbers(out, tuples.row(k));
      out << ' ' << Exact{std::exp(-tuples.costs[k])} << '\n';
    }
  });
  detail::finish_writing(out);
}

}  // namespace quadrille
