// Fits the weights of summed messages, so that the marginals make the true levels likely.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/learn/detail/fields.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Maximises the likelihood of `truth` under the costs `base + sum of weights[k] * terms[k]`. The problem is convex,
/// and Newton's method solves it. A light pull towards the starting weights keeps it bounded where the fit is perfect.
class WeightFit {
 public:
  /// Pixels of `truth` that are `missing_pixel` do not count.
  WeightFit(const Field& base, const std::vector<Field>& terms, const Image<Label>& truth)
      : base_(base), terms_(terms), truth_(truth) {}

  /// The first `unsigned_count` weights stay at 0 or above.
  [[nodiscard]] std::vector<double> solve(std::vector<double> weights, std::size_t unsigned_count) {
    start_ = weights;
    for (int round = 0; round < 12; ++round) {
      const Field marginals = combined(weights).marginals();
      const double before = loss(marginals, weights);
      const std::vector<double> step = newton_step(marginals, weights, unsigned_count);
      double after = infinity;
      for (int halvings = 0; halvings < 8 && !(after < before); ++halvings) {
        std::vector<double> tried = weights;
        for (std::size_t k = 0; k < tried.size(); ++k) {
          tried[k] = std::max(weights[k] - std::ldexp(step[k], -halvings), k < unsigned_count ? 0 : -infinity);
        }
        after = loss(combined(tried).marginals(), tried);
        if (after < before) weights = tried;
      }
      if (!(after < before - 0.01)) break;
    }
    return weights;
  }

  [[nodiscard]] Field combined(const std::vector<double>& weights) const {
    Field costs = base_;
    for (std::size_t k = 0; k < terms_.size(); ++k) costs.add(weights[k], terms_[k]);
    return costs;
  }

 private:
  static constexpr double pull = 10;

  [[nodiscard]] double loss(const Field& marginals, const std::vector<double>& weights) const {
    double total = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) total += pull / 2 * std::pow(weights[k] - start_[k], 2);
    for (Eigen::Index pixel = 0; pixel < truth_.size(); ++pixel) {
      if (truth_(pixel) != missing_pixel) total -= std::log(marginals(truth_(pixel), pixel) + 1e-30);
    }
    return total;
  }

  /// The gradient is each term at the truth less its mean under the marginal, and the Hessian is their covariance.
  [[nodiscard]] std::vector<double> newton_step(const Field& marginals, const std::vector<double>& weights,
                                                std::size_t unsigned_count) const {
    const std::size_t count = terms_.size();
    std::vector<double> gradient(count);
    std::vector<std::vector<double>> hessian(count, std::vector<double>(count, 0));
    std::vector<double> means(count);
    std::vector<double> centred(count);
    for (Eigen::Index pixel = 0; pixel < truth_.size(); ++pixel) {
      if (truth_(pixel) == missing_pixel) continue;
      for (std::size_t k = 0; k < count; ++k) {
        means[k] = 0;
        for (Label l = 0; l < base_.levels(); ++l) means[k] += marginals(l, pixel) * terms_[k](l, pixel);
        gradient[k] += terms_[k](truth_(pixel), pixel) - means[k];
      }
      for (Label l = 0; l < base_.levels(); ++l) {
        for (std::size_t k = 0; k < count; ++k) centred[k] = terms_[k](l, pixel) - means[k];
        for (std::size_t j = 0; j < count; ++j) {
          const double scale = marginals(l, pixel) * centred[j];
          for (std::size_t k = 0; k < count; ++k) hessian[j][k] += scale * centred[k];
        }
      }
    }
    for (std::size_t k = 0; k < count; ++k) {
      gradient[k] += pull * (weights[k] - start_[k]);
      // A weight that is pressed against 0 is held there.
      hessian[k][k] += k < unsigned_count && weights[k] == 0 && gradient[k] > 0 ? 1e15 : pull;
    }
    return solve_positive_definite(std::move(hessian), std::move(gradient));
  }

  /// Gauss-Jordan elimination. Eigen's solvers make GCC 12 warn under AVX-512, which would break a user's -Werror.
  [[nodiscard]] static std::vector<double> solve_positive_definite(std::vector<std::vector<double>> matrix,
                                                                   std::vector<double> right) {
    for (std::size_t pivot = 0; pivot < right.size(); ++pivot) {
      for (std::size_t row = 0; row < right.size(); ++row) {
        const double factor = row == pivot ? 0 : matrix[row][pivot] / matrix[pivot][pivot];
        for (std::size_t k = pivot; k < right.size(); ++k) matrix[row][k] -= factor * matrix[pivot][k];
        right[row] -= factor * right[pivot];
      }
    }
    for (std::size_t k = 0; k < right.size(); ++k) right[k] /= matrix[k][k];
    return right;
  }

  const Field& base_;
  const std::vector<Field>& terms_;
  const Image<Label>& truth_;
  std::vector<double> start_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
