// The definitions of uai_writer.hpp.
#pragma once

#include <cmath>
#include <span>
#include <string_view>
#include <vector>

#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/detail/functions.hpp"
#include "quadrille/io/detail/weights.hpp"
#include "quadrille/io/uai_writer.hpp"

namespace quadrille::detail {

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

inline void write_entry(std::ostream& out, double cost, UaiScale scale) {
  if (scale == UaiScale::weights) {
    out << Exact{std::exp(-cost)};
  } else if (cost == infinity) {
    out << "-1e300";
  } else {
    // The one finite cost that would read back as forbidden moves to its neighbour.
    out << Exact{-cost == forbidden_log_weight ? std::nextafter(-cost, 0.0) : 0 - cost};
  }
}

template <Cost T>
void write_uai_text(std::ostream& out, const FactorGraph<T>& model, UaiScale scale) {
  const std::int64_t count = count_functions(model, /*as_tuples=*/false);
  if (scale == UaiScale::weights) {
    for_each_function(model, [](const auto& function) { require_weights(function.table()); });
  }
  write_uai_preamble(out, "MARKOV", model, count);
  for_each_function(model, [&](const auto& function) {
    const std::vector<double> costs = function.table();
    out << '\n' << Exact{costs.size()} << '\n';
    for (const double cost : costs) write_entry(out << ' ', cost, scale);
    out << '\n';
  });
  finish_writing(out);
}

template <Cost T>
void write_sparse_uai_text(std::ostream& out, const FactorGraph<T>& model) {
  const std::int64_t count = count_functions(model, /*as_tuples=*/true);
  for_each_function(model, [](const auto& function) {
    const Tuples tuples = function.tuples();
    require_weights({&tuples.default_cost, 1});
    require_weights(tuples.costs);
  });
  write_uai_preamble(out, "SPARSEMARKOV", model, count);
  for_each_function(model, [&](const auto& function) {
    const Tuples tuples = function.tuples();
    out << '\n' << Exact{std::exp(-tuples.default_cost)} << ' ' << Exact{tuples.costs.size()} << '\n';
    for (std::size_t k = 0; k < tuples.costs.size(); ++k) {
      write_numbers(out, tuples.row(k));
      out << ' ' << Exact{std::exp(-tuples.costs[k])} << '\n';
    }
  });
  finish_writing(out);
}

}  // namespace quadrille::detail
