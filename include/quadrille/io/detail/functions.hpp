// A graph as other people's formats hold it: a list of cost functions, with no constant, unaries or weights of its own.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/io/detail/tuples.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille::detail {

/// The constant, the unaries of one variable, or a factor.
template <Cost T>
struct CostFunction {
  Scope scope;
  std::span<const Label> shape;
  double weight;
  std::span<const T> costs;  ///< Where there is no potential.
  const PotentialView<T>* potential = nullptr;

  [[nodiscard]] const Patterns* patterns() const { return potential ? description(*potential).patterns : nullptr; }

  [[nodiscard]] std::vector<double> table() const {
    std::vector<double> all = potential ? potential->tabulate() : std::vector<double>(costs.begin(), costs.end());
    for (double& cost : all) cost *= weight;
    return all;
  }

  /// A pattern list as it is, and of anything else the entries that differ from the most frequent.
  [[nodiscard]] Tuples tuples() const {
    if (const Patterns* list = patterns()) {
      Tuples listed{scope.size(), weight * list->default_cost()};
      for (std::size_t q = 0; q < list->pattern_count(); ++q) listed.add(list->pattern(q), weight * list->cost(q));
      return listed;
    }
    const std::vector<double> all = table();
    Tuples listed{scope.size(), most_frequent(all)};
    std::vector<Label> labels(scope.size());
    for (const double cost : all) {
      if (cost != listed.default_cost) listed.add(labels, cost);
      next_labelling(labels, shape);
    }
    return listed;
  }

 private:
  [[nodiscard]] static double most_frequent(std::vector<double> all) {
    std::ranges::sort(all);
    std::size_t best = 0;
    std::size_t length = 1;
    for (std::size_t k = 1; k < all.size(); ++k) {
      if (all[k] != all[k - length]) continue;
      best = k;
      ++length;
    }
    return all[best];
  }
};

/// Calls `visit(function)` for the constant and each variable's unaries, unless they are 0, and for each factor.
template <Cost T, std::invocable<const CostFunction<T>&> Visit>
void for_each_function(const FactorGraph<T>& graph, const Visit& visit) {
  const T one = 1;
  if (graph.constant() != 0) visit(CostFunction<T>{{}, {}, graph.constant(), {&one, 1}});
  std::vector<T> buffer;
  for (Variable variable = 0; variable < graph.variable_count(); ++variable) {
    const Label labels = graph.label_count(variable);
    const std::span<const T> costs = graph.unaries(variable, buffer);
    if (std::ranges::count(costs, T{0}) < labels) visit(CostFunction<T>{{&variable, 1}, {&labels, 1}, 1, costs});
  }
  graph.for_each_factor([&](const Factor<T>& factor) {
    visit(CostFunction<T>{factor.scope, factor.potential.shape(), factor.weight, {}, &factor.potential});
  });
}

/// Counts the functions. Throws `LimitExceeded` if they are too large for a format of tables, or of tuples.
template <Cost T>
[[nodiscard]] std::int64_t count_functions(const FactorGraph<T>& graph, bool as_tuples) {
  std::int64_t functions = 0;
  double entries = 0;
  for_each_function(graph, [&](const CostFunction<T>& function) {
    const Patterns* list = as_tuples ? function.patterns() : nullptr;
    const double size = list != nullptr ? static_cast<double>(list->pattern_count()) : labelling_count(function.shape);
    if (function.potential && !function.potential->is_table() && list == nullptr && size > limits::enumeration) {
      fail<LimitExceeded>("a ", function.potential->name(), " potential on ", function.scope.size(),
                          " variables is too large for the tables of this format: write .qdm");
    }
    entries += size;
    ++functions;
  });
  require<LimitExceeded>(entries <= limits::table_entries, "in this format the factors have ", entries,
                         " entries, past the limit of ", limits::table_entries, ": write .qdm");
  return functions;
}

}  // namespace quadrille::detail
