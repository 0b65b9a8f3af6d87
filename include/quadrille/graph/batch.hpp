// How solvers see the factors of a graph: one at a time, or as batches that share a potential.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "quadrille/graph/detail/candidate_lists.hpp"
#include "quadrille/graph/grid.hpp"
#include "quadrille/potentials/view.hpp"

namespace quadrille {
namespace detail {

[[nodiscard, gnu::noinline]] inline Scope write_scope(const Stencil& stencil, std::size_t site,
                                                      std::vector<Variable>& buffer) {
  const std::span<const Variable> deltas = stencil.deltas();
  buffer.resize(deltas.size());
  const Variable origin = stencil.origin(site);
  for (std::size_t i = 0; i < deltas.size(); ++i) buffer[i] = origin + deltas[i];
  return buffer;
}

}  // namespace detail

/// Names a potential of one graph. They count from 0 in the order in which they were added.
enum class PotentialId : std::int32_t {};

/// The term `weight * cost(labels of scope)`.
template <Cost T>
struct Factor {
  std::size_t index;  ///< Factors count from 0 in the order in which they were added.
  PotentialId potential_id;
  PotentialView<T> potential;
  Scope scope;
  T weight;

  /// Whether it is a distance between the values of candidates. The potential then gives only its kind and its limit.
  [[nodiscard]] bool compares_values() const { return detail::compared_lists(potential) != nullptr; }
  /// Before the weight, for a label at each position. Unless it compares values, that is `potential(labels)`.
  [[nodiscard]] double cost(std::span<const Label> labels) const {
    if (!compares_values()) return potential(labels);
    const detail::Description& distance = detail::erased_of(potential)->declared();
    return detail::compared_lists(potential)->template cost<T>(distance, scope[0], labels[0], scope[1], labels[1]);
  }
};

/// Factors that share a potential. It is valid until a potential or a factor is added to its graph, or weights are set.
template <Cost T>
struct Batch {
  PotentialId potential_id;
  PotentialView<T> potential;
  std::size_t first_factor;
  std::size_t size;
  const Stencil* stencil;            ///< Null where the scopes are explicit.
  std::span<const Variable> scopes;  ///< The explicit scopes, one after another.
  std::span<const T> weights;        ///< One for all factors, or one each. A factor of weight 0 is switched off.

  /// See `Factor`.
  [[nodiscard]] bool compares_values() const { return detail::compared_lists(potential) != nullptr; }
  [[nodiscard]] T weight(std::size_t k) const { return weights[weights.size() == 1 ? 0 : k]; }
  [[nodiscard]] bool switched_off() const {
    return std::all_of(weights.begin(), weights.end(), [](T weight) { return weight == 0; });
  }

  /// The variable at one position of the batch's factor `k`.
  [[nodiscard]] Variable variable(std::size_t k, std::size_t position) const {
    return stencil != nullptr ? stencil->origin(k) + stencil->deltas()[position]
                              : scopes[k * potential.shape().size() + position];
  }

  /// The scope of the batch's factor `k`. A stencil writes it into `buffer`.
  [[nodiscard]] Scope scope(std::size_t k, std::vector<Variable>& buffer) const {
    const std::size_t arity = potential.shape().size();
    return stencil == nullptr ? scopes.subspan(k * arity, arity) : detail::write_scope(*stencil, k, buffer);
  }

  [[nodiscard]] Factor<T> factor(std::size_t k, std::vector<Variable>& buffer) const {
    return {first_factor + k, potential_id, potential, scope(k, buffer), weight(k)};
  }

  /// `Factor::cost` of the batch's factor `k`.
  [[nodiscard]] double cost(std::size_t k, std::span<const Label> labels) const {
    if (!compares_values()) return potential(labels);
    const detail::Description& distance = detail::erased_of(potential)->declared();
    return detail::compared_lists(potential)->template cost<T>(distance, variable(k, 0), labels[0], variable(k, 1),
                                                               labels[1]);
  }
};

namespace detail {

/// For error messages: "factor 12 (deviations on 100 variables)".
template <Cost T>
[[nodiscard]] std::string describe(std::size_t factor, const PotentialView<T>& potential) {
  return text("factor ", factor, " (", potential.name(), " on ", potential.arity(), " variables)");
}

template <Cost T>
[[nodiscard]] std::string describe(const Factor<T>& factor) {
  return describe(factor.index, factor.potential);
}

/// Whether every factor that is switched on has the weight 1.
template <Cost T>
[[nodiscard]] bool has_unit_weights(const Batch<T>& batch) {
  return std::all_of(batch.weights.begin(), batch.weights.end(), [](T weight) { return weight == 0 || weight == 1; });
}

}  // namespace detail
}  // namespace quadrille
