// The soft minimum of deviation functions.
#pragma once

#include <span>
#include <vector>

#include "quadrille/core/detail/lazy.hpp"
#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille {

/// The cost `-log(exp(-cap) + sum over q of exp(-offsets[q] - sum over i of weights[q][i][x[i]]))`: a mixture of
/// product distributions. Its sum-product messages are linear in the number of weights, at a factor weight of 1. At
/// other weights, and for minima, it must be enumerated, which is refused past `limits::enumeration`.
class Mixture : public detail::LinearFunctions {
 public:
  /// Takes what `Deviations` takes, and throws as it does.
  Mixture(Shape label_counts, const Values<double>& offsets, const Values<double>& weights, double cap = infinity)
      : LinearFunctions(std::move(label_counts), offsets, weights, cap) {}

  [[nodiscard]] static std::string_view name() { return "mixture"; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    double cost = 0;
    evaluate_many(labels, {&cost, 1});
    return cost;
  }

  void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const {
    evaluate<detail::SumProduct>(labellings, costs);
  }

  void sum_messages(double factor_weight, std::span<const double> in, std::span<double> out) const {
    if (factor_weight == 1) return messages<detail::SumProduct>(1, in, out);
    const std::vector<double>& costs = table_.get([&] { return detail::tabulate(*this, shape()); });
    detail::table_messages<detail::SumProduct>(shape(), costs.data(), factor_weight, in, out);
  }

 private:
  detail::Lazy<std::vector<double>> table_;
};

template <>
inline detail::Description detail::description_of(const Mixture& potential) {
  return describe_functions(potential, Description::Kind::mixture);
}

}  // namespace quadrille
