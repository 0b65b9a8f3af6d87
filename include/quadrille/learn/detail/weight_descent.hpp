// Two minimisers of `loss(w) + regularization / 2 * |w|^2` over weights that are not negative, for a convex loss whose
// every evaluation is costly. Both propose weights and are told the loss there, so the caller owns the loop.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Stands for 0, which would switch off a term's forbidden labellings too.
inline constexpr double least_learned_weight = 1e-12;

[[nodiscard]] inline double weight_product(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// A loss and its gradient, or a subgradient, at some weights. Neither has the regularisation.
struct LossAt {
  std::vector<double> weights;
  double value = 0;
  std::vector<double> gradient;

  [[nodiscard]] double objective(double regularization) const {
    return value + regularization / 2 * weight_product(weights, weights);
  }
};

/// For a smooth loss. Each step minimises a quadratic model within the bounds, and backtracks until it gains. The model
/// follows the BFGS update with Powell's damping, which keeps it convex where BP's estimate is not.
QUADRILLE_ON_DEMAND
class BoundedNewton {
 public:
  /// `curvatures` guess the diagonal of the loss's Hessian, and are above 0.
  BoundedNewton(std::span<const double> curvatures, double regularization, Run& run)
      : size_(curvatures.size()), regularization_(regularization), run_(run), hessian_(size_ * size_) {
    for (std::size_t k = 0; k < size_; ++k) hessian_[k * size_ + k] = curvatures[k] + regularization;
  }

  /// Takes the loss at the start or at the last proposal. Returns the next, or none if no gain is left.
  [[nodiscard]] std::vector<double> next(LossAt trial) {
    const double objective = trial.objective(regularization_);
    if (!current_.weights.empty() && !(objective <= objective_ + 1e-4 * length_ * slope_)) {
      // The least of the parabola through both values, within limits.
      const double rise = objective - objective_ - length_ * slope_;
      length_ *= std::isfinite(rise) ? std::clamp(-length_ * slope_ / (2 * rise), 0.05, 0.5) : 0.1;
      return proposal();
    }
    for (std::size_t k = 0; k < size_; ++k) trial.gradient[k] += regularization_ * trial.weights[k];
    if (!current_.weights.empty()) update_hessian(trial);
    current_ = std::move(trial);
    objective_ = objective;
    find_step();
    return proposal();
  }

 private:
  [[nodiscard]] std::span<const double> row(std::size_t k) const {
    return std::span(hessian_).subspan(k * size_, size_);
  }

  [[nodiscard]] std::vector<double> proposal() const {
    if (-length_ * slope_ <= 1e-9 * std::max(1.0, std::abs(objective_))) return {};
    std::vector<double> weights = current_.weights;
    for (std::size_t k = 0; k < size_; ++k)
      weights[k] = std::max(least_learned_weight, weights[k] + length_ * step_[k]);
    return weights;
  }

  // By coordinate descent, which takes the bounds in its stride.
  void find_step() {
    step_.assign(size_, 0);
    for (int sweep = 0; sweep < 10000; ++sweep) {
      run_.tick(static_cast<double>(size_ * size_));
      double gain = 0;
      for (std::size_t k = 0; k < size_; ++k) {
        const double unbounded = step_[k] - (current_.gradient[k] + weight_product(row(k), step_)) / row(k)[k];
        const double bounded = std::max(unbounded, least_learned_weight - current_.weights[k]);
        gain += row(k)[k] * std::pow(bounded - step_[k], 2);
        step_[k] = bounded;
      }
      slope_ = weight_product(current_.gradient, step_);
      if (gain <= -1e-10 * slope_) break;
    }
    length_ = 1;
  }

  void update_hessian(const LossAt& trial) {
    std::vector<double> moved(size_);
    std::vector<double> change(size_);
    std::vector<double> foreseen(size_);
    for (std::size_t k = 0; k < size_; ++k) moved[k] = trial.weights[k] - current_.weights[k];
    for (std::size_t k = 0; k < size_; ++k) change[k] = trial.gradient[k] - current_.gradient[k];
    for (std::size_t k = 0; k < size_; ++k) foreseen[k] = weight_product(row(k), moved);
    const double modelled = weight_product(moved, foreseen);
    if (!(modelled > 0)) return;
    if (const double seen = weight_product(moved, change); seen < 0.1 * modelled) {
      const double share = 0.9 * modelled / (modelled - seen);
      for (std::size_t k = 0; k < size_; ++k) change[k] = share * change[k] + (1 - share) * foreseen[k];
    }
    const double curvature = weight_product(moved, change);
    for (std::size_t j = 0; j < size_; ++j) {
      for (std::size_t k = 0; k < size_; ++k)
        hessian_[j * size_ + k] += change[j] * change[k] / curvature - foreseen[j] * foreseen[k] / modelled;
    }
  }

  std::size_t size_;
  double regularization_;
  Run& run_;
  std::vector<double> hessian_, step_;
  LossAt current_;  // Its gradient has the regularisation.
  double objective_ = 0, slope_ = 0, length_ = 1;
};

/// For a loss that is a maximum of linear functions, one of them 0: the proximal bundle method (Kiwiel, 1990). Each
/// evaluation gives a plane below the loss, also if its inference was not exact. A step minimises the maximum of the
/// planes, plus a pull towards the best weights so far.
QUADRILLE_ON_DEMAND
class ProximalBundle {
 public:
  /// `scales` weigh the pull on each weight, and are above 0.
  ProximalBundle(std::span<const double> scales, double regularization, Run& run)
      : scales_(scales.begin(), scales.end()),
        regularization_(regularization),
        run_(run),
        planes_{{0, std::vector<double>(scales.size()), 1}} {}

  /// Takes the loss at the start or at the last proposal. Returns the next, or none if no gain is left.
  [[nodiscard]] std::vector<double> next(LossAt trial) {
    planes_.push_back({trial.value - weight_product(trial.gradient, trial.weights), std::move(trial.gradient), 0});
    if (centre_.empty()) centre_ = trial.weights;
    if (const double gain = modelled(centre_) - modelled(trial.weights); gain > 0) {
      if (gain > foreseen_ / 2) pull_ /= 3;
      centre_ = std::move(trial.weights);
    } else if (gain < -foreseen_) {
      pull_ *= 2;
    }
    // A strong pull foresees little gain anywhere, so only a weak one shows that none is left.
    const double enough = 1e-4 * std::max(1.0, modelled(centre_));
    for (;; pull_ /= 8) {
      pull_ = std::max(pull_, least_pull);
      std::vector<double> weights = minimise_model(enough / 8);
      foreseen_ = modelled(centre_) - modelled(weights);
      if (foreseen_ > enough) return weights;
      if (pull_ == least_pull) return {};
    }
  }

 private:
  static constexpr double least_pull = 1e-4;

  struct Plane {
    double offset;
    std::vector<double> slope;
    double share;  ///< In the dual of the last step. The shares sum to 1.

    [[nodiscard]] double at(std::span<const double> weights) const { return offset + weight_product(slope, weights); }
  };

  [[nodiscard]] double modelled(std::span<const double> weights) const {
    double loss = 0;
    for (const Plane& plane : planes_) loss = std::max(loss, plane.at(weights));
    return loss + regularization_ / 2 * weight_product(weights, weights);
  }

  // In the dual: moves share from the lowest plane that has some to the highest, until the gap is within `tolerance`.
  [[nodiscard]] std::vector<double> minimise_model(double tolerance) {
    const std::size_t size = centre_.size();
    std::vector<double> stiffness(size);
    std::vector<double> unbounded(size);
    std::vector<double> weights(size);
    for (std::size_t k = 0; k < size; ++k) {
      stiffness[k] = regularization_ + pull_ * scales_[k];
      unbounded[k] = pull_ * scales_[k] * centre_[k] / stiffness[k];
      for (const Plane& plane : planes_) unbounded[k] -= plane.share * plane.slope[k] / stiffness[k];
    }
    for (int step = 0; step < 50000; ++step) {
      run_.tick(static_cast<double>(2 * planes_.size() * (size + 2)));
      for (std::size_t k = 0; k < size; ++k) weights[k] = std::max(least_learned_weight, unbounded[k]);
      std::pair<double, Plane*> high(-infinity, nullptr);
      std::pair<double, Plane*> low(infinity, nullptr);
      double mean = 0;
      for (Plane& plane : planes_) {
        const double value = plane.at(weights);
        mean += plane.share * value;
        if (value > high.first) high = {value, &plane};
        if (value < low.first && plane.share > 0) low = {value, &plane};
      }
      if (!(high.first - mean > tolerance) || low.second == nullptr) break;
      double curvature = 0;
      for (std::size_t k = 0; k < size; ++k)
        curvature += std::pow(high.second->slope[k] - low.second->slope[k], 2) / stiffness[k];
      const double moved = std::min(low.second->share, (high.first - low.first) / curvature);
      high.second->share += moved;
      low.second->share -= moved;
      for (std::size_t k = 0; k < size; ++k)
        unbounded[k] -= moved * (high.second->slope[k] - low.second->slope[k]) / stiffness[k];
    }
    return weights;
  }

  std::vector<double> scales_;
  double regularization_;
  Run& run_;
  std::vector<Plane> planes_;
  std::vector<double> centre_;
  double pull_ = 4, foreseen_ = infinity;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
