// From any model of the `Graph` concept to the form that the solvers' engines read.
#pragma once

#include "quadrille/core/result.hpp"
#include "quadrille/graph/detail/proof.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille {
namespace detail {

inline constexpr std::string_view overflow_refusal =
    "a sum of finite costs overflows double: scale the costs down, and use inf to forbid";

/// Whether finite costs may add up to +inf, given the range of a graph's energies. Such costs may stand in for +inf,
/// but prove nothing. Throws `LimitExceeded` if the sum may reach -inf, or huge costs of both signs may meet.
[[nodiscard]] inline bool check_overflow(CostRange energies) {
  const bool may_overflow = energies.high == infinity;
  require<LimitExceeded>(energies.low > (may_overflow ? -1e300 : -infinity), overflow_refusal);
  return may_overflow;
}

template <Graph G, Cost T>
void add_variable_like(const G& graph, Variable variable, FactorGraph<T>& copy) {
  const auto labels = static_cast<Label>(graph.label_count(variable));
  if constexpr (requires {
                  { graph.candidates(variable) } -> std::convertible_to<std::optional<Candidates>>;
                }) {
    if (const std::optional<Candidates> list = graph.candidates(variable)) {
      require(list->size() == labels, "variable ", variable, " has ", labels, " labels, but ", list->size(),
              " candidates");
      copy.add_variable(*list);
      return;
    }
  }
  copy.add_variable(labels);
}

/// A graph of type T with the variables, unaries and constant of `graph`, and no factors.
template <Cost T, Graph G>
[[nodiscard]] FactorGraph<T> without_factors(const G& graph) {
  FactorGraph<T> copy;
  if constexpr (std::same_as<G, FactorGraph<T>>) {
    static_cast<base::Variables<T>&>(copy) = graph;
  } else {
    for (Variable v = 0; v < static_cast<Variable>(graph.variable_count()); ++v) {
      add_variable_like(graph, v, copy);
      for (Label l = 0; l < copy.label_count(v); ++l) copy.set_unary(v, l, graph.unary(v, l));
    }
  }
  copy.add_constant(graph.constant());
  return copy;
}

/// All unaries of a graph, one variable after another, in `out`.
template <Cost T, std::output_iterator<T> Out>
void copy_unaries(const FactorGraph<T>& graph, Out out) {
  std::vector<T> buffer;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    const std::span<const T> costs = graph.unaries(v, buffer);
    out = std::copy(costs.begin(), costs.end(), out);
  }
}

/// The same as a vector of U.
template <Cost U, Cost T>
[[nodiscard]] std::vector<U> all_unaries(const FactorGraph<T>& graph) {
  if (graph.has_unary_array()) return std::vector<U>(graph.unaries().begin(), graph.unaries().end());
  std::vector<U> costs(graph.total_labels());
  copy_unaries(graph, costs.data());
  return costs;
}

/// The labels of a graph's own variables, which come before any that a transformation added.
[[nodiscard]] inline Labels first_labels(const Label* labels, Variable count) {
  Labels first(count);
  std::copy_n(labels, count, first.data());
  return first;
}

template <Cost T>
struct FactorCopier {
  FactorGraph<T>* graph;

  template <Potential P, class Scopes, class Weights = double>
  void operator()(const P& potential, const Scopes& scopes, const Weights& weights = 1) const {
    const PotentialId id = graph->add_potential(potential);
    if (std::same_as<Scopes, Stencil> || potential.arity() > 0) {
      graph->add_factors(id, scopes, weights);
    } else if constexpr (std::is_arithmetic_v<Weights>) {
      graph->add_factor(id, Scope(), weights);
    } else {
      for (const double weight : Values<double>(weights).take()) graph->add_factor(id, Scope(), weight);
    }
  }
};

}  // namespace detail

/// Copies any graph into a `FactorGraph<T>`, with the checks of that class. Stencils stay stencils, and sparse
/// potentials stay sparse. A copy of the same type shares a cost volume. It takes time linear in what the graph stores.
template <Cost T, Graph G>
[[nodiscard]] FactorGraph<T> to_factor_graph(const G& graph) {
  FactorGraph<T> copy = detail::without_factors<T>(graph);
  detail::FactorCopier<T> copier{&copy};
  graph.visit_factors(copier);
  return copy;
}

/// Makes an answer that was found on a rounded or transformed copy one about `graph`. It drops the labels of auxiliary
/// variables, takes the energy from `graph`, and sets the status from that and `lower_bound`, which must hold for it.
/// Throws `LimitExceeded` in place of `infeasible` where sums of finite costs may have overflowed.
template <Cost T>
void reassess(Solution& solution, const FactorGraph<T>& graph) {
  if (solution.energy < infinity) {
    if (solution.labels.size() > graph.variable_count()) solution.labels.conservativeResize(graph.variable_count());
    solution.energy = graph.energy(solution.labels);
  }
  detail::require<LimitExceeded>(solution.lower_bound < infinity || detail::Inside::energy_range(graph).high < infinity,
                                 detail::overflow_refusal);
  detail::Proof(graph).judge(solution);
}

namespace detail {

/// It copies only other types. Code that does not know of candidates takes a `PlainGraph` instead.
template <Graph G>
[[nodiscard]] decltype(auto) as_factor_graph(const G& graph) {
  using T = typename G::Scalar;
  if constexpr (std::derived_from<G, FactorGraph<T>>) {
    return static_cast<const FactorGraph<T>&>(graph);
  } else {
    return to_factor_graph<T>(graph);
  }
}

}  // namespace detail
}  // namespace quadrille
