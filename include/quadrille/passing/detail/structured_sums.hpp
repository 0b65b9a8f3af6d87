// The potentials whose sum-product messages belief propagation finds from their description.
#pragma once

#include "quadrille/passing/detail/agreement_sums.hpp"
#include "quadrille/potentials/view.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A distance on two labels is faster as a table.
template <Cost T>
[[nodiscard]] bool has_structured_sums(const PotentialView<T>& potential) {
  const Description& known = description(potential);
  if (known.kind == Description::Kind::distance) return potential.label_count(0) > 2;
  return known.kind == Description::Kind::agreement && Dissent<>(known, potential.arity()).suits_sums();
}

/// Whether sum-product takes a potential, at the factor weight 1.
template <Cost T>
[[nodiscard]] bool has_sums(const PotentialView<T>& potential) {
  return potential.has_sum_messages() || has_structured_sums(potential);
}

/// See `HasSumMessages`.
template <Cost T>
void sum_messages_of(const PotentialView<T>& potential, double weight, std::span<const double> in,
                     std::span<double> out) {
  if (!has_structured_sums(potential)) return potential.sum_messages(weight, in, out);
  const Description& known = description(potential);
  known.kind == Description::Kind::distance ? distance_sums(known, weight, in, out)
                                            : agreement_sums(known, weight, in, out);
}

/// What the structured sums of one factor take.
struct StructuredCost {
  template <Cost T>
  explicit StructuredCost(const PotentialView<T>& potential) {
    const Description& known = description(potential);
    const auto columns = static_cast<double>(erased_of(potential)->total_labels());
    double counts = 0;
    double band = 0;
    if (known.kind == Description::Kind::agreement) {
      const Dissent<> dissent(known, potential.arity());
      counts = dissent.largest() > 0 ? dissent.cells() : 0;
    } else if (known.power == 2) {
      band = DistanceBand(known, potential.label_count(0)).reach;
    }
    nanoseconds = (30 + band) * columns + 4 * counts;
    bytes = 48 * columns + 32.0 * potential.arity() + 16 * counts;
  }

  double nanoseconds, bytes;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
