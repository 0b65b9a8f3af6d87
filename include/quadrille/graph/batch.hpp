// How solvers see the factors of a graph: one at a time, or as batches that share a potential.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "quadrille/graph/grid.hpp"
#include "quadrille/potentials/view.hpp"

namespace quadrille {

/// Names a potential of one graph. They count from 0 in the order in which they were added.
enum class PotentialId : std::int32_t {};

/// The term `weight * potential(labels of scope)`.
template <Cost T>
struct Factor {
  std::size_t index;  ///< Factors count from 0 in the order in which they were added.
  PotentialId potential_id;
  PotentialView<T> potential;
  Scope scope;
  T weight;
};

/// Factors that share a potential. It is valid until a potential or a factor is added to its graph.
template <Cost T>
struct Batch {
  PotentialId potential_id;
  PotentialView<T> potential;
  std::size_t first_factor;
  std::size_t size;
  const Stencil* stencil;            ///< Null where the scopes are explicit.
  std::span<const Variable> scopes;  ///< The explicit scopes, one after another.
  std::span<const T> weights;        ///< One for all factors, or one each. A factor of weight 0 is switched off.

  [[nodiscard]] T weight(std::size_t k) const { return weights[weights.size() == 1 ? 0 : k]; }
  [[nodiscard]] bool switched_off() const {
    return std::ranges::all_of(weights, [](T weight) { return weight == 0; });
  }

  /// The variable at one position of the batch's factor `k`.
  [[nodiscard]] Variable variable(std::size_t k, std::size_t position) const {
    return stencil != nullptr ? stencil->origin(k) + stencil->deltas()[position]
                              : scopes[k * potential.shape().size() + position];
  }

  /// The scope of the batch's factor `k`. A stencil writes it into `buffer`.
  [[nodiscard]] Scope scope(std::size_t k, std::vector<Variable>& buffer) const {
    const std::size_t arity = potential.shape().size();
    if (stencil == nullptr) return scopes.subspan(k * arity, arity);
    buffer.resize(arity);
    const Variable origin = stencil->origin(k);
    const Variable* deltas = stencil->deltas().data();
    for (std::size_t i = 0; i < arity; ++i) buffer[i] = origin + deltas[i];
    return buffer;
  }

  [[nodiscard]] Factor<T> factor(std::size_t k, std::vector<Variable>& buffer) const {
    return {first_factor + k, potential_id, potential, scope(k, buffer), weight(k)};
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

/// The sum of `weight * cost(labels, scope)` over the factors from `begin` to `end`, where position `i` has the label
/// `labels[scope[i]]`.
template <Cost T, std::invocable<const Label*, const Variable*> CostOf>
[[nodiscard]] double sum_of_factors(const Batch<T>& batch, std::size_t begin, std::size_t end, const Label* labels,
                                    CostOf cost) {
  double total = 0;
  const auto add = [&](std::size_t k, const Label* base, const Variable* scope) {
    if (const double weight = batch.weight(k); weight != 0) total += weight * cost(base, scope);
  };
  if (const Stencil* stencil = batch.stencil) {
    for (std::size_t k = begin; k < end;) {
      const std::size_t row_end = std::min(end, (k / stencil->row_size() + 1) * stencil->row_size());
      for (std::int64_t site = stencil->origin(k); k < row_end; site += stencil->step())
        add(k++, labels + site, stencil->deltas().data());
    }
  } else {
    for (std::size_t k = begin; k < end; ++k) add(k, labels, batch.scopes.data() + k * batch.potential.shape().size());
  }
  return total;
}

/// The energy of the factors from `begin` to `end` of a batch, for labels that are known to be in range.
template <Cost T>
[[nodiscard]] double batch_energy(const Batch<T>& batch, std::size_t begin, std::size_t end, const Label* labels) {
  const std::span<const Label> shape = batch.potential.shape();
  const auto look_up = [&](const auto* table) {
    return sum_of_factors(batch, begin, end, labels, [table, shape](const Label* base, const Variable* scope) {
      if (shape.size() == 2) return table[base[scope[0]] * shape[1] + base[scope[1]]];
      std::size_t index = 0;
      for (std::size_t i = 0; i < shape.size(); ++i) index = index * shape[i] + base[scope[i]];
      return table[index];
    });
  };
  if (batch.potential.is_table()) return look_up(batch.potential.table().data());
  if (shape.size() == 2 &&
      labelling_count(shape) <= static_cast<double>(std::min<std::size_t>(end - begin, limits::enumeration)) / 2) {
    return look_up(batch.potential.tabulate().data());
  }
  std::vector<Label> chosen(shape.size());
  return sum_of_factors(batch, begin, end, labels, [&](const Label* base, const Variable* scope) {
    for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = base[scope[i]];
    return batch.potential(chosen);
  });
}

}  // namespace detail
}  // namespace quadrille
