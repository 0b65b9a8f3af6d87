// The two ways to merge alternative costs. Code that is generic in them serves minima and sums alike.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/core/types.hpp"

namespace quadrille::detail {

struct MinSum {
  [[nodiscard]] static double merge(double a, double b) { return std::min(a, b); }
};

struct SumProduct {
  /// -log(exp(-a) + exp(-b)).
  [[nodiscard]] static double merge(double a, double b) {
    const double least = std::min(a, b);
    const double gap = std::max(a, b) - least;
    return gap < 40 ? least - std::log1p(std::exp(-gap)) : least;  // Two infinities give NaN, and so `least`.
  }
};

template <class S>
concept Semiring = std::same_as<S, MinSum> || std::same_as<S, SumProduct>;

template <Semiring S>
[[nodiscard]] double merge_all(std::span<const double> costs) {
  double total = infinity;
  for (const double cost : costs) total = S::merge(total, cost);
  return total;
}

/// The distribution whose weights are exp(-costs). Some cost is finite.
[[nodiscard]] inline std::vector<double> distribution_of(std::span<const double> costs) {
  const double least = *std::min_element(costs.begin(), costs.end());
  std::vector<double> weights;
  double total = 0;
  for (const double cost : costs) total += weights.emplace_back(std::exp(least - cost));
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace quadrille::detail
