// Sum-product messages of Potts and the truncated distances in `double`, for costs of any size.
#pragma once

#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/passing/detail/distance_band.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Sums and products of weights as they are. That is fast, but their range is small.
struct InWeights {
  static constexpr double zero = 0, one = 1;

  [[nodiscard]] static double of(double cost) { return std::exp(-cost); }
  [[nodiscard]] static double cost(double weight) { return -std::log(weight); }
  [[nodiscard]] static double plus(double a, double b) { return a + b; }
  /// Never below zero.
  [[nodiscard]] static double minus(double a, double b) { return a > b ? a - b : 0; }
  [[nodiscard]] static double times(double a, double b) { return a * b; }
};

/// The same on their costs.
struct InCosts {
  static constexpr double zero = infinity, one = 0;

  [[nodiscard]] static double of(double cost) { return cost; }
  [[nodiscard]] static double cost(double value) { return value; }
  [[nodiscard]] static double plus(double a, double b) { return SumProduct::merge(a, b); }
  [[nodiscard]] static double minus(double a, double b) {
    if (a >= b) return zero;
    return b - a < 40 ? a - std::log(-std::expm1(a - b)) : a;
  }
  [[nodiscard]] static double times(double a, double b) { return a + b; }
};

template <class A>
concept Arithmetic = std::same_as<A, InWeights> || std::same_as<A, InCosts>;

/// A message is at least exp(-cap) of the largest weight that comes in. So if the weighted cap is at most `cap`,
/// weights in T do, and those below exp(-floor) may be raised to that.
template <Cost T>
struct WeightRange {
  static constexpr double cap = std::same_as<T, float> ? 55 : 600;
  static constexpr double floor = std::same_as<T, float> ? 80 : 650;
};

/// `out[a] = sum over b of in[b] * exp(-price * min(|a - b|, cap))`, in time linear in the labels.
///
/// From each side, a running sum decays at each step. A second one follows at the band's edge, and makes up for what
/// has decayed below the cap. That difference is of terms no larger than the result, so it loses no precision.
template <Arithmetic A, Cost T>
void linear_distance_sums(const T* in, T* out, Label labels, const DistanceBand& band, double price) {
  const double decay = A::of(price);
  const double at_cap = A::of(price * band.cap);
  const double past_band = A::of(price * (band.reach + 1));
  std::copy_n(in, labels, out);
  for (const std::ptrdiff_t step : {1, -1}) {
    const T* const from = step > 0 ? in : in + labels - 1;
    T* const to = step > 0 ? out : out + labels - 1;
    double near = A::zero;
    double far = A::zero;
    double far_mass = A::zero;
    for (Label a = 1; a < labels; ++a) {
      double sum = near = A::times(decay, A::plus(near, from[(a - 1) * step]));
      if (a > band.reach) {
        const double leaving = from[(a - band.reach - 1) * step];
        far = A::plus(A::times(decay, far), leaving);
        far_mass = A::plus(far_mass, leaving);
        sum = A::plus(sum, A::minus(A::times(at_cap, far_mass), A::times(past_band, far)));
      }
      to[a * step] = static_cast<T>(A::plus(to[a * step], sum));
    }
  }
}

/// The same for any distance, in time labels x band: all weight at the cap, and what the band has above that.
template <Arithmetic A>
void banded_distance_sums(const double* in, double* out, Label labels, const DistanceBand& band, double price) {
  const double at_cap = A::of(price * band.cap);
  double total = A::zero;
  for (Label b = 0; b < labels; ++b) total = A::plus(total, in[b]);
  std::fill_n(out, labels, A::times(at_cap, total));
  for (Label d = 0; d <= band.reach; ++d) {
    const double excess = A::minus(A::of(price * band.cost(d)), at_cap);
    for (Label a = d; a < labels; ++a) out[a] = A::plus(out[a], A::times(excess, in[a - d]));
    for (Label a = 0; a < labels - d && d > 0; ++a) out[a] = A::plus(out[a], A::times(excess, in[a + d]));
  }
}

/// One message. `scratch` has a place for each label.
template <Arithmetic A>
void distance_message(const double* in, double* out, std::span<double> scratch, const DistanceBand& band,
                      double price) {
  const auto labels = static_cast<Label>(scratch.size());
  const double least = *std::min_element(in, in + labels);
  if (least == infinity) {
    std::fill_n(out, labels, infinity);
    return;
  }
  const double most = std::same_as<A, InWeights> ? WeightRange<double>::floor : infinity;
  for (Label l = 0; l < labels; ++l) scratch[l] = A::of(std::min(in[l] - least, most));
  if (band.squared || band.reach < 3) {
    banded_distance_sums<A>(scratch.data(), out, labels, band, price);
  } else {
    linear_distance_sums<A>(scratch.data(), out, labels, band, price);
  }
  for (Label l = 0; l < labels; ++l) out[l] = least + A::cost(out[l]);
}

/// See `HasSumMessages`.
QUADRILLE_ON_DEMAND
void distance_sums(const Description& known, double weight, std::span<const double> in, std::span<double> out) {
  const std::size_t labels = in.size() / 2;
  const DistanceBand band(known, static_cast<Label>(labels));
  const double price = std::min(weight * known.slope, std::numeric_limits<double>::max());
  const auto send =
      price * band.cap <= WeightRange<double>::cap ? distance_message<InWeights> : distance_message<InCosts>;
  std::vector<double> scratch(labels);
  send(&in[labels], out.data(), scratch, band, price);
  send(in.data(), &out[labels], scratch, band, price);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
