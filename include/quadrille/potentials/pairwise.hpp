// Potentials on the distance between two labels. Their min-sum messages take linear time, by the distance transforms of
// Felzenszwalb and Huttenlocher.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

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
    send(weight, in.last(labels_), out.first(labels_));
    send(weight, in.first(labels_), out.last(labels_));
  }

 private:
  void send(double weight, std::span<const double> in, std::span<double> out) const {
    if constexpr (Power == 1) {
      out[0] = in[0];
      for (Label l = 1; l < labels_; ++l) out[l] = std::min(in[l], out[l - 1] + weight);
      for (Label l = labels_ - 1; l-- > 0;) out[l] = std::min(out[l], out[l + 1] + weight);
    } else {
      lower_envelope_of_parabolas(weight, in, out);
    }
    const double ceiling = *std::min_element(in.begin(), in.end()) + weight * limit_;
    for (double& cost : out) cost = std::min(cost, ceiling);
  }

  void lower_envelope_of_parabolas(double weight, std::span<const double> in, std::span<double> out) const {
    struct Piece {
      Label centre;
      double from;
    };
    std::vector<Piece> pieces;
    for (Label l = 0; l < labels_; ++l) {
      if (in[l] == infinity) continue;
      double from = -infinity;
      for (; !pieces.empty(); pieces.pop_back()) {
        const Label last = pieces.back().centre;
        from = ((in[l] - in[last]) / weight / (l - last) + l + last) / 2;
        if (from > pieces.back().from) break;
      }
      pieces.push_back({l, from});
    }
    std::fill(out.begin(), out.end(), infinity);
    std::size_t k = 0;
    for (Label l = 0; l < labels_ && !pieces.empty(); ++l) {
      while (k + 1 < pieces.size() && pieces[k + 1].from < l) ++k;
      const double distance = l - pieces[k].centre;
      out[l] = in[pieces[k].centre] + weight * distance * distance;
    }
  }

  Label labels_;
  double limit_;
};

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

}  // namespace quadrille
