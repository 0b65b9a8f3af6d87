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
  double least = infinity;
  for (const double cost : costs) least = std::min(least, cost);
  if (std::same_as<S, MinSum> || !std::isfinite(least)) return least;
  double others = -1;  // The weights beside one of the largest, which is 1.
  for (const double cost : costs) others += cost == least ? 1 : 0;
  for (const double cost : costs) others += cost > least && cost - least < 40 ? std::exp(least - cost) : 0;
  return least - std::log1p(others);
}

/// The distribution whose weights are exp(-costs). Some cost is finite.
[[nodiscard]] inline std::vector<double> distribution_of(std::span<const double> costs) {
  const double least = *std::min_element(costs.begin(), costs.end());
  std::vector<double> weights;
  weights.reserve(costs.size());
  double total = 0;
  for (const double cost : costs) total += weights.emplace_back(std::exp(least - cost));
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace quadrille::detail
