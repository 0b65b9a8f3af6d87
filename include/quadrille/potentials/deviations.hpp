// Deviation functions, equation (7) of Rother, Kohli, Feng and Jia (CVPR 2009).
#pragma once

#include <span>
#include <vector>

#include "quadrille/core/values.hpp"
#include "quadrille/potentials/detail/linear_functions.hpp"
#include "quadrille/potentials/envelope.hpp"

namespace quadrille {

/// The cost `min(cap, min over q of offsets[q] + sum over i of weights[q][i][x[i]])`. Storage, evaluation and messages
/// are linear in the number of weights.
class Deviations : public detail::LinearFunctions {
 public:
  /// `weights` has a row for each function: the weights of the first variable's labels, then the second's, and so on.
  /// Any number may be +inf. Throws `InvalidInput` for sizes that do not match, NaN or -inf.
  Deviations(Shape label_counts, const Values<double>& offsets, const Values<double>& weights, double cap = infinity)
      : LinearFunctions(std::move(label_counts), offsets, weights, cap) {}

  [[nodiscard]] static std::string_view name() { return "deviations"; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    double cost = 0;
    evaluate_many(labels, {&cost, 1});
    return cost;
  }

  void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const {
    evaluate<detail::MinSum>(labellings, costs);
  }

  void min_messages(double factor_weight, std::span<const double> in, std::span<double> out) const {
    messages<detail::MinSum>(factor_weight, in, out);
  }

  [[nodiscard]] Envelope envelope() const { return detail::envelope_of(*this); }
};

template <>
inline detail::Description detail::description_of(const Deviations& potential) {
  return describe_functions(potential, Description::Kind::envelope);
}

}  // namespace quadrille
