// How solvers see the factors of a graph: one at a time, or as batches that share a potential.
#pragma once

#include <algorithm>
#include <array>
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

/// Calls `visit(weight, labels, scope)` for the factors from `begin` to `end` whose weight is not 0. Position `i` has
/// the label `labels[scope[i]]`.
template <Cost T, std::invocable<double, const Label*, const Variable*> Visit>
void for_each_labelled(const Batch<T>& batch, std::size_t begin, std::size_t end, const Label* labels, Visit visit) {
  const auto at = [&](std::size_t k, const Label* base, const Variable* scope) {
    if (batch.weight(k) != 0) visit(batch.weight(k), base, scope);
  };
  if (const Stencil* stencil = batch.stencil) {
    for (std::size_t k = begin; k < end;) {
      const std::size_t row_end = std::min(end, (k / stencil->row_size() + 1) * stencil->row_size());
      for (std::int64_t site = stencil->origin(k); k < row_end; site += stencil->step()) {
        at(k++, labels + site, stencil->deltas().data());
      }
    }
  } else {
    for (std::size_t k = begin; k < end; ++k) at(k, labels, batch.scopes.data() + k * batch.potential.shape().size());
  }
}

/// The energy of the factors from `begin` to `end` of a batch, for labels that are known to be in range.
template <Cost T>
[[nodiscard]] double batch_energy(const Batch<T>& batch, std::size_t begin, std::size_t end, const Label* labels) {
  const std::span<const Label> shape = batch.potential.shape();
  const auto look_up = [&](const auto* table) {
    double total = 0;
    for_each_labelled(batch, begin, end, labels,
                      [&total, table, shape](double weight, const Label* base, const Variable* scope) {
                        std::size_t index = shape.size() == 2 ? base[scope[0]] * shape[1] + base[scope[1]] : 0;
                        for (std::size_t i = 0; i < shape.size() && shape.size() != 2; ++i)
                          index = index * shape[i] + base[scope[i]];
                        total += weight * table[index];
                      });
    return total;
  };
  if (batch.potential.is_table()) return look_up(batch.potential.table().data());
  const auto few = static_cast<double>(std::min<std::size_t>(end - begin, limits::enumeration)) / 2;
  if (shape.size() == 2 && labelling_count(shape) <= few) return look_up(batch.potential.tabulate().data());

  // One indirect call serves a group of factors.
  constexpr std::size_t largest_group = 64;
  const std::size_t group =
      std::min(end - begin, std::clamp<std::size_t>(65536 / (shape.size() + 1), 1, largest_group));
  std::vector<Label> labellings(group * shape.size());
  std::array<double, largest_group> weights;
  std::array<double, largest_group> costs;
  double total = 0;
  for (std::size_t first = begin; first < end; first += group) {
    std::size_t count = 0;
    for_each_labelled(batch, first, std::min(end, first + group), labels,
                      [&](double weight, const Label* base, const Variable* scope) {
                        Label* const row = labellings.data() + count * shape.size();
                        for (std::size_t i = 0; i < shape.size(); ++i) row[i] = base[scope[i]];
                        weights[count++] = weight;
                      });
    batch.potential.evaluate_many(std::span(labellings).first(count * shape.size()), std::span(costs).first(count));
    for (std::size_t k = 0; k < count; ++k) total += weights[k] * costs[k];
  }
  return total;
}

}  // namespace detail
}  // namespace quadrille
