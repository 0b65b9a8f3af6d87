// An orthonormal basis for the functions of one variable, and the fast transform that a product of such bases has.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace quadrille::detail::spectral {

/// The Helmert basis under a distribution p. With P_a = p_0 + .. + p_a, function 0 is constant and function a is
///
///     below = -sqrt(p_a / (P_(a-1) P_a))   on labels less than a,
///     at    = +sqrt(P_(a-1) / (p_a P_a))   on label a,   and 0 on greater labels.
///
/// For two equally likely labels that is x = -1, +1, and the transform is Walsh and Hadamard's. Products stay short:
/// phi_a phi_b = below_b phi_a for 0 < a < b, and phi_a^2 = 1 + skew_a phi_a + the sum over b > a of below_b phi_b.
class LabelBasis {
 public:
  /// Requires positive probabilities that sum to 1.
  explicit LabelBasis(std::span<const double> probabilities) {
    double before = probabilities[0];
    functions_.push_back({.probability = before});
    for (const double p : probabilities.subspan(1)) {
      const double upto = before + p;
      functions_.push_back({.probability = p,
                            .below = -std::sqrt(p / before / upto),
                            .at = std::sqrt(before / p / upto),
                            .share_below = before / upto,
                            .share_at = p / upto});
      before = upto;
    }
  }

  static LabelBasis uniform(std::size_t labels) {
    return LabelBasis(std::vector<double>(labels, 1 / static_cast<double>(labels)));
  }

  [[nodiscard]] std::size_t size() const { return functions_.size(); }
  [[nodiscard]] double probability(std::size_t label) const { return functions_[label].probability; }
  [[nodiscard]] double below(std::size_t a) const { return functions_[a].below; }
  [[nodiscard]] double skew(std::size_t a) const { return functions_[a].at + functions_[a].below; }

  /// Turns values into coefficients along one axis of an array, whose neighbours on that axis are `stride` apart.
  void to_coefficients(std::span<double> array, std::size_t stride) const {
    for (std::size_t a = 1; a < size(); ++a) {
      const Function& f = functions_[a];
      const double gain = 1 / (f.at - f.below);
      butterflies(array, stride, a, [=](double& first, double& other) {
        const double mean = f.share_below * first + f.share_at * other;
        other = gain * (other - first);
        first = mean;
      });
    }
  }

  /// The inverse of `to_coefficients`.
  void to_values(std::span<double> array, std::size_t stride) const {
    for (std::size_t a = size() - 1; a > 0; --a) {
      const Function& f = functions_[a];
      butterflies(array, stride, a, [=](double& first, double& other) {
        const double at = first + f.at * other;
        first += f.below * other;
        other = at;
      });
    }
  }

 private:
  struct Function {
    double probability = 0;
    double below = 0;
    double at = 0;
    double share_below = 0;
    double share_at = 0;
  };

  template <class Butterfly>
  void butterflies(std::span<double> array, std::size_t stride, std::size_t a, const Butterfly butterfly) const {
    for (std::size_t start = 0; start < array.size(); start += size() * stride) {
      double* __restrict first = array.data() + start;
      double* __restrict other = first + a * stride;
      for (std::size_t i = 0; i < stride; ++i) butterfly(first[i], other[i]);
    }
  }

  std::vector<Function> functions_;
};

}  // namespace quadrille::detail::spectral
