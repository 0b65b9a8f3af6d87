// Wide Fourier potentials, one monomial at a time. The messages of a whole polynomial are NP-hard, and its table may
// be astronomic; but the cost is a sum, and each of its monomials is easy.
#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/potentials/fourier.hpp"

namespace quadrille::detail {

/// What becomes of a monomial in more than three variables.
enum class Parities : std::uint8_t {
  whole,   ///< One factor, with linear-time messages. The graph keeps its variables and its energy.
  chained  ///< Factors on three variables. New binary variables, after the graph's own, are forced to hold the running
           ///< product, so each labelling has one finite extension, of the same energy: minima and sums both hold.
};

template <Cost T>
[[nodiscard]] const FourierPotential* polynomial_to_split(const PotentialView<T>& potential, Parities parities) {
  if (potential.arity() <= widest_whole_polynomial) return nullptr;
  const FourierPotential* const polynomial = description(potential).polynomial;
  return polynomial != nullptr && parities == Parities::whole && polynomial->is_parity() ? nullptr : polynomial;
}

/// Adds one monomial of every factor of a batch.
template <Cost T>
[[gnu::cold]] void add_monomial(FactorGraph<T>& graph, const Batch<T>& batch, const Monomial& term, Parities parities) {
  const std::size_t degree = term.variables.size();
  const std::size_t arity = parities == Parities::chained ? std::min<std::size_t>(degree, 3) : degree;
  Monomial last{term.coefficient, std::vector<int>(arity)};
  std::iota(last.variables.begin(), last.variables.end(), 0);
  const PotentialId parity = graph.add_potential(FourierPotential(static_cast<int>(arity), {last}));
  std::optional<PotentialId> product;  // Allows only z = x y.
  if (arity < degree)
    product = graph.add_potential(Table({2, 2, 2}, {infinity, 0, 0, infinity, 0, infinity, infinity, 0}));

  std::vector<Variable> scope;
  for (std::size_t k = 0; k < batch.size; ++k) {
    if (batch.weight(k) == 0) continue;
    scope.clear();
    for (const int position : term.variables) scope.push_back(batch.variable(k, position));
    for (; product && scope.size() > arity; scope.pop_back()) {
      const Variable running = graph.add_variable(2);
      graph.add_factor(*product, {scope.back(), scope.end()[-2], running});
      scope.end()[-2] = running;
    }
    graph.add_factor(parity, scope, batch.weight(k));
  }
}

template <Cost T>
[[nodiscard, gnu::cold]] std::optional<FactorGraph<T>> copy_with_monomials(const FactorGraph<T>& graph,
                                                                           Parities parities) {
  FactorGraph<T> split = without_factors<T>(graph);
  const FactorCopier<T> copy{&split};
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (const FourierPotential* polynomial = polynomial_to_split(batch.potential, parities)) {
      for (const Monomial& term : polynomial->terms()) add_monomial(split, batch, term, parities);
    } else if (batch.stencil != nullptr) {
      copy(batch.potential, *batch.stencil, batch.weights);
    } else {
      copy(batch.potential, batch.scopes, batch.weights);
    }
  }
  return split;
}

/// The graph with each wide Fourier potential split into its monomials, or nothing if it has none to split. Time and
/// memory are linear in the degrees of all terms of all factors. Throws `LimitExceeded` if it would take more than
/// `bytes`.
template <Cost T>
[[nodiscard]] std::optional<FactorGraph<T>> split_polynomials(const FactorGraph<T>& graph, Parities parities,
                                                              double bytes = infinity) {
  double links = 0;
  bool any = false;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const FourierPotential* polynomial = polynomial_to_split(graph.batch(b).potential, parities);
    if (polynomial == nullptr) continue;
    any = true;
    for (const Monomial& term : polynomial->terms()) {
      links += static_cast<double>(graph.batch(b).size) * static_cast<double>(term.variables.size() + 1);
    }
  }
  if (!any) return std::nullopt;
  require_within(links, limits::variables, "variables in all monomials of the fourier factors");
  require<LimitExceeded>(64 * links <= bytes, "the monomials of the fourier factors do not fit the memory budget");
  return copy_with_monomials(graph, parities);
}

}  // namespace quadrille::detail
