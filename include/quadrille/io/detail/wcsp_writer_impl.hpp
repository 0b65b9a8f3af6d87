// The definitions of wcsp_writer.hpp.
#pragma once

#include <algorithm>
#include <cmath>

#include "quadrille/io/detail/fields.hpp"
#include "quadrille/io/detail/functions.hpp"
#include "quadrille/io/wcsp_writer.hpp"

namespace quadrille::detail {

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

template <Cost T>
void write_wcsp_text(std::ostream& out, const FactorGraph<T>& model, double upper_bound) {
  require(upper_bound >= 0, "the upper bound must be at least 0, not ", upper_bound);
  const std::int64_t count = count_functions(model, /*as_tuples=*/true);
  const double top = std::min(std::ceil(upper_bound), idle_upper_bound(model));
  const auto whole = [&](double cost) { return Exact{static_cast<std::int64_t>(std::min(cost, top))}; };
  Label most_labels = 1;
  for (Variable v = 0; v < model.variable_count(); ++v) most_labels = std::max(most_labels, model.label_count(v));

  out << "model " << Exact{model.variable_count()} << ' ' << Exact{most_labels} << ' ' << Exact{count} << ' ';
  write_label_counts(out << whole(top) << '\n', model);
  for_each_function(model, [&](const auto& function) {
    const Tuples tuples = function.tuples();
    write_numbers(out << Exact{tuples.arity}, function.scope);
    out << ' ' << whole(tuples.default_cost) << ' ' << Exact{tuples.costs.size()} << '\n';
    for (std::size_t k = 0; k < tuples.costs.size(); ++k) {
      write_numbers(out, tuples.row(k));
      out << ' ' << whole(tuples.costs[k]) << '\n';
    }
  });
  finish_writing(out);
}

}  // namespace quadrille::detail
