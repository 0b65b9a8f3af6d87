// Potentials on the distance between two labels. Their min-sum messages take linear time, by the distance transforms of
// Felzenszwalb and Huttenlocher.
//
// Between variables with `Candidates` they compare values in place of labels. For vectors, `|a - b|` and `(a - b)^2`
// are summed over the coordinates.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "quadrille/potentials/detail/description.hpp"
#include "quadrille/potentials/detail/distance_transform.hpp"
#include "quadrille/potentials/shape.hpp"

namespace quadrille {
namespace detail {

/// `min(|a - b|^Power, limit)` on two variables with the same labels.
template <int Power>
class TruncatedDistance {
 public:
  /// Throws `InvalidInput` for a limit that is negative or NaN. It may be +inf.
  TruncatedDistance(Label labels, double limit) : labels_(labels), limit_(limit) {
    check_label_count(labels);
    require(limit >= 0, "the limit of a truncated distance must be at least 0, not ", limit);
  }

  [[nodiscard]] static int arity() { return 2; }
  [[nodiscard]] Label label_count(int /*position*/ = 0) const { return labels_; }
  [[nodiscard]] double limit() const { return limit_; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    const double distance = std::abs(labels[0] - labels[1]);
    return std::min(Power == 1 ? distance : distance * distance, limit_);
  }

  void min_messages(double weight, std::span<const double> in, std::span<double> out) const {
    distance_transform<Power>(&in[labels_], out.data(), labels_, weight, limit_);
    distance_transform<Power>(in.data(), &out[labels_], labels_, weight, limit_);
  }

 private:
  Label labels_;
  double limit_;
};

template <int Power>
[[nodiscard]] Description describe_distance(const TruncatedDistance<Power>& distance) {
  const CostRange range = {0, distance(std::array{0, distance.label_count() - 1})};
  return {.kind = Description::Kind::distance, .range = range, .power = Power, .limit = distance.limit()};
}

}  // namespace detail

/// Costs 1 where two labels differ.
class Potts : public detail::TruncatedDistance<1> {
 public:
  explicit Potts(Label labels) : TruncatedDistance(labels, 1) {}
  [[nodiscard]] static std::string_view name() { return "potts"; }
};

/// Costs `min(|a - b|, limit)`.
class TruncatedLinear : public detail::TruncatedDistance<1> {
 public:
  using TruncatedDistance::TruncatedDistance;
  [[nodiscard]] static std::string_view name() { return "truncated-linear"; }
};

/// Costs `min((a - b)^2, limit)`.
class TruncatedQuadratic : public detail::TruncatedDistance<2> {
 public:
  using TruncatedDistance::TruncatedDistance;
  [[nodiscard]] static std::string_view name() { return "truncated-quadratic"; }
};

template <>
inline detail::Description detail::description_of(const Potts& potential) {
  Description known = describe_distance(potential);
  known.power = 0;  // Between values, unlike labels, a distance under 1 is a difference too.
  return known;
}

template <>
inline detail::Description detail::description_of(const TruncatedLinear& potential) {
  return describe_distance(potential);
}

template <>
inline detail::Description detail::description_of(const TruncatedQuadratic& potential) {
  return describe_distance(potential);
}

}  // namespace quadrille
