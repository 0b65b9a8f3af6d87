// The energy of a labelling.
#pragma once

#include <array>
#include <vector>

#include "quadrille/graph/batch.hpp"

namespace quadrille::detail {

/// Calls `visit(weight, labels, scope)` for the factors from `begin` to `end` whose weight is not 0. Position `i` has
/// the label `labels[scope[i]]`.
template <Cost T, std::invocable<double, const Label*, const Variable*> Visit>
[[gnu::always_inline]] inline void for_each_labelled(const Batch<T>& batch, std::size_t begin, std::size_t end,
                                                     const Label* labels, Visit visit) {
  const Stencil* const stencil = batch.stencil;
  const std::size_t arity = batch.potential.shape().size();
  // Along a row of a stencil the labels move under one scope. Explicit scopes move over the labels.
  const std::size_t label_step = stencil != nullptr ? stencil->step() : 0;
  const std::size_t scope_step = stencil != nullptr ? 0 : arity;
  for (std::size_t k = begin; k < end;) {
    const std::size_t row_end =
        stencil != nullptr ? std::min(end, (k / stencil->row_size() + 1) * stencil->row_size()) : end;
    std::size_t site = stencil != nullptr ? stencil->origin(k) : 0;
    const Variable* scope = stencil != nullptr ? stencil->deltas().data() : batch.scopes.data() + k * arity;
    for (; k < row_end; ++k, site += label_step, scope += scope_step) {
      if (batch.weight(k) != 0) visit(batch.weight(k), labels + site, scope);
    }
  }
}

/// The sum of `weight * cost(labels, scope)`. As a function of its own, it keeps that sum in a register.
template <Cost T, std::invocable<const Label*, const Variable*> CostOf>
[[nodiscard, gnu::noinline]] double weighted_sum(const Batch<T>& batch, std::size_t begin, std::size_t end,
                                                 const Label* labels, CostOf cost) {
  double total = 0;
  for_each_labelled(batch, begin, end, labels, [&](double weight, const Label* base, const Variable* scope) {
    total += weight * cost(base, scope);
  });
  return total;
}

/// `shortcut(batch, first, costs)` may write what a batch's potential gives its factors from `first` on, and says
/// whether it has. It serves only batches of one weight, which is not 0.
template <Cost T>
using CostShortcut = FunctionRef<bool(const Batch<T>&, std::size_t, std::span<double>)>;

/// The energy of the factors from `begin` to `end` of a batch, for labels that are known to be in range.
template <Cost T>
[[nodiscard]] double batch_energy(const Batch<T>& batch, std::size_t begin, std::size_t end, const Label* labels,
                                  const CostShortcut<T>* shortcut = nullptr) {
  const std::span<const Label> shape = batch.potential.shape();
  if (batch.potential.is_table()) {
    return weighted_sum(batch, begin, end, labels,
                        [table = batch.potential.table().data(), shape](const Label* base, const Variable* scope) {
                          std::size_t index = shape.size() == 2 ? base[scope[0]] * shape[1] + base[scope[1]] : 0;
                          for (std::size_t i = 0; i < shape.size() && shape.size() != 2; ++i)
                            index = index * shape[i] + base[scope[i]];
                          return table[index];
                        });
  }
  if (const Description& known = erased_of(batch.potential)->declared(); known.kind == Description::Kind::distance) {
    if (batch.compares_values()) {
      return weighted_sum(batch, begin, end, labels, [&](const Label* base, const Variable* scope) {
        const auto origin = static_cast<Variable>(base - labels);
        return compared_lists(batch.potential)
            ->template cost<T>(known, origin + scope[0], base[scope[0]], origin + scope[1], base[scope[1]]);
      });
    }
    return weighted_sum(batch, begin, end, labels,
                        [squared = known.power == 2, limit = known.limit](const Label* base, const Variable* scope) {
                          const double gap = std::abs(base[scope[0]] - base[scope[1]]);
                          return std::min(squared ? gap * gap : gap, limit);
                        });
  }

  // One indirect call serves a group of factors.
  constexpr std::size_t largest_group = 64;
  const std::size_t group =
      std::min(end - begin, std::clamp<std::size_t>(65536 / (shape.size() + 1), 1, largest_group));
  std::vector<Label> labellings;
  std::array<double, largest_group> weights;
  std::array<double, largest_group> costs;
  double total = 0;
  for (std::size_t first = begin; first < end; first += group) {
    std::size_t count = std::min(group, end - first);
    if (shortcut != nullptr && (*shortcut)(batch, first, std::span(costs).first(count))) {
      weights.fill(batch.weight(0));
    } else {
      count = 0;
      labellings.resize(group * shape.size());
      for_each_labelled(batch, first, std::min(end, first + group), labels,
                        [&](double weight, const Label* base, const Variable* scope) {
                          Label* const row = labellings.data() + count * shape.size();
                          for (std::size_t i = 0; i < shape.size(); ++i) row[i] = base[scope[i]];
                          weights[count++] = weight;
                        });
      batch.potential.evaluate_many(std::span(labellings).first(count * shape.size()), std::span(costs).first(count));
    }
    for (std::size_t k = 0; k < count; ++k) total += weights[k] * costs[k];
  }
  return total;
}

/// The energy of labels that are known to be in range. `for_each_piece(count, sum)` calls `sum(piece)` for each piece
/// of a batch, in any order and on any thread; the result does not depend on either.
template <Cost T>
[[nodiscard]] double total_energy(const FactorGraph<T>& graph, const Label* labels,
                                  FunctionRef<void(std::size_t, FunctionRef<void(std::size_t)>)> for_each_piece,
                                  const CostShortcut<T>* shortcut = nullptr) {
  double total = graph.constant();
  for (Variable v = 0; v < graph.variable_count(); ++v) total += graph.unary(v, labels[v]);
  std::vector<double> sums;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const std::size_t size = batch.potential.arity() <= 2 ? 16384 : 256;
    if (batch.size <= size) {
      total += batch_energy(batch, 0, batch.size, labels, shortcut);
      continue;
    }
    sums.resize((batch.size + size - 1) / size);
    for_each_piece(sums.size(), [&](std::size_t piece) {
      sums[piece] = batch_energy(batch, piece * size, std::min(batch.size, (piece + 1) * size), labels, shortcut);
    });
    for (const double sum : sums) total += sum;
  }
  return total;
}

}  // namespace quadrille::detail
