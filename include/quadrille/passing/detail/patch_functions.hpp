// The linear functions of an envelope or a mixture, in the form that the patch kernels of BP start from.
#pragma once

#include <optional>

#include "quadrille/passing/detail/bp_kernel.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Functions on positions with equal label counts, whose offsets and weights are finite and at least 0. They give the
/// potential up to a constant.
struct PatchFunctions {
  std::size_t arity = 0, labels = 0;
  std::vector<double> offsets;
  std::vector<double> weights;            // By function, position and label.
  std::vector<std::size_t> sources = {};  // The number of each in the potential. The cap comes after its functions.

  [[nodiscard]] std::span<const double> row(std::size_t q) const {
    return std::span(weights).subspan(q * arity * labels, arity * labels);
  }
};

/// Whether a potential is of a kind and a size that a patch kernel takes.
template <Semiring S, Cost T>
[[nodiscard]] bool suits_patches(const PotentialView<T>& potential) {
  const std::span<const Label> shape = potential.shape();
  if (potential.is_table() || shape.size() <= 2 ||
      std::count(shape.begin(), shape.end(), shape[0]) != std::ssize(shape))
    return false;
  const Description& known = description(potential);
  if constexpr (std::same_as<S, SumProduct>) return known.kind == Description::Kind::mixture && shape[0] <= 64;
  // The dense form of P^n grows with the square of the labels, and its own messages do not.
  if (known.kind == Description::Kind::agreement && shape[0] > 16) return false;
  return known.is_envelope() && (known.functions + 1) * potential.arity() * shape[0] <= 16 * limits::enumeration;
}

/// The functions of such a potential, the cap among them, if their numbers are moderate. In an envelope a weight that
/// takes its function past the cap is cut off there, as in (8), which makes hard patterns finite. In a mixture no
/// weight may be more than 10 above another of its position: eight terms then multiply without underflow.
template <Semiring S, Cost T>
[[nodiscard, gnu::cold]] std::optional<PatchFunctions> patch_functions(const PotentialView<T>& potential) {
  constexpr bool sums = std::same_as<S, SumProduct>;
  const ErasedPotential& erased = *erased_of(potential);
  const double ceiling = sums ? infinity : erased.cap();
  PatchFunctions functions{potential.shape().size(), static_cast<std::size_t>(potential.label_count(0)), {}, {}};
  functions.weights.reserve((erased.function_count() + 1) * erased.total_labels());
  double lowest = infinity;
  double highest = -infinity;
  double heaviest = 0;
  const auto add = [&](std::size_t q, double offset, std::span<double> row) {
    // Each position's least weight moves into the offset.
    for (std::size_t k = 0; k < row.size() && offset < infinity; k += functions.labels) {
      const double least = *std::min_element(&row[k], &row[k] + functions.labels);
      for (double& weight : row.subspan(k, functions.labels)) weight -= least;
      offset += least;
    }
    if (offset == infinity || offset > ceiling) return;
    functions.offsets.push_back(offset);
    functions.sources.push_back(q);
    lowest = std::min(lowest, offset);
    highest = std::max(highest, offset);
    for (const double weight : row)
      heaviest = std::max(heaviest, functions.weights.emplace_back(std::min(weight, ceiling - offset)));
  };
  erased.for_each_function(add);
  std::vector<double> zeros(erased.total_labels());
  add(erased.function_count(), erased.cap(), zeros);
  for (double& offset : functions.offsets) offset -= lowest;
  const bool moderate = sums ? heaviest <= 10 && highest - lowest < 1e6
                             : std::max(heaviest, highest - lowest) <= std::sqrt(largest_message<T>);
  if (functions.offsets.empty() || !moderate) return std::nullopt;
  return functions;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
