// Fits the weights of summed messages, so that the marginals make the true levels likely.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/learn/detail/kernels.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Maximises the likelihood of `truth` under the costs `base + sum of weights[k] * terms[k]`. The problem is convex,
/// and Newton's method solves it. A light pull towards the starting weights keeps it bounded where the fit is perfect.
QUADRILLE_ON_DEMAND
class WeightFit {
 public:
  /// `base` has the box of `truth`, and the terms cover it.
  WeightFit(const Field& base, const std::vector<Field>& terms, const Image<Label>& truth, Run& run)
      : base_(base), terms_(terms), truth_(truth), run_(run) {}

  /// The first `unsigned_count` weights stay at 0 or above. Throws `Stopped` when the run ends.
  [[nodiscard]] std::vector<double> solve(std::vector<double> weights, std::size_t unsigned_count) {
    start_ = weights;
    for (int round = 0; round < 12; ++round) {
      const Field marginals = marginals_at(weights);
      const double before = loss(marginals, weights);
      const std::vector<double> step = newton_step(marginals, weights, unsigned_count);
      double after = infinity;
      for (int halvings = 0; halvings < 8 && !(after < before); ++halvings) {
        std::vector<double> tried = weights;
        for (std::size_t k = 0; k < tried.size(); ++k) {
          tried[k] = std::max(weights[k] - std::ldexp(step[k], -halvings), k < unsigned_count ? 0 : -infinity);
        }
        after = loss(marginals_at(tried), tried);
        if (after < before) weights = tried;
      }
      if (!(after < before - 0.01)) break;
    }
    return weights;
  }

  [[nodiscard]] Field marginals_at(const std::vector<double>& weights) const {
    run_.check();
    Field costs = base_;
    for (std::size_t k = 0; k < terms_.size(); ++k) costs.add(weights[k], terms_[k]);
    return distributions_of(std::move(costs));
  }

 private:
  static constexpr double pull = 10;

  [[nodiscard]] double loss(const Field& marginals, const std::vector<double>& weights) const {
    double total = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) total += pull / 2 * std::pow(weights[k] - start_[k], 2);
    base_.box().for_each([&](int y, int x) { total -= std::log(marginals(truth_(y, x), y, x) + 1e-30); });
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
    base_.box().for_each([&](int y, int x) {
      run_.tick(static_cast<double>(count * count * base_.levels()));
      for (std::size_t k = 0; k < count; ++k) {
        means[k] = 0;
        for (Label l = 0; l < base_.levels(); ++l) means[k] += marginals(l, y, x) * terms_[k](l, y, x);
        gradient[k] += terms_[k](truth_(y, x), y, x) - means[k];
      }
      for (Label l = 0; l < base_.levels(); ++l) {
        for (std::size_t k = 0; k < count; ++k) centred[k] = terms_[k](l, y, x) - means[k];
        for (std::size_t j = 0; j < count; ++j) {
          const double scale = marginals(l, y, x) * centred[j];
          for (std::size_t k = 0; k < count; ++k) hessian[j][k] += scale * centred[k];
        }
      }
    });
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
  Run& run_;
  std::vector<double> start_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
