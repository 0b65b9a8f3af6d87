// What the estimates of one sum are worth: which to take, how far off it may be, and whether anything supports it.
// The factors here were fitted on generated models; docs/measurements/sums.md checks them on others.
#pragma once

#include <array>
#include <tuple>

#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The error of ln Z within which bounds are support enough: a factor of ten, or more for a very large model.
[[nodiscard]] inline double narrow_error(double variables) { return std::max(std::numbers::ln10, 1e-4 * variables); }

/// A guess at the error of the Bethe estimate on soft costs, from the independent cycles of the factor graph alone.
[[nodiscard]] inline double bethe_error(double cycles) { return 0.06 * std::max(1.0, cycles); }

/// From the least trusted to the most.
enum class SumMethod : std::uint8_t { bp, sampling, fourier, low_rank };

/// What one method says of ln Z.
struct SumEstimate {
  double log_z = -infinity;
  double error = infinity;  ///< By the method's own signs.
  double gap = infinity;    ///< To an independent sweep of the same method, where that counts as support.
  bool finished = true;     ///< BP that has not converged is a guess, and no support for any other.
  std::optional<double> discarded = {};
  Distributions marginals = {};
};

/// The estimates of the sum over one connected model.
QUADRILLE_ON_DEMAND
class SumEstimates {
 public:
  /// What is known of the model apart from them.
  struct Facts {
    int variables = 0;
    double cycles = 0;
    bool constrained = false;       ///< Whether any table forbids a labelling.
    double mean_field = -infinity;  ///< The lower bound that owes nothing to the estimates.
    bool needs_marginals = false;
    double tolerated = std::numbers::ln10;  ///< The greatest error of a usable estimate.
  };

  void set(SumMethod method, SumEstimate estimate) { all_[index_of(method)] = std::move(estimate); }

  /// Puts the best estimate into `result`, inside the bounds that are there, with its status and its error.
  void judge(const Facts& facts, Partition& result) && {
    const double lower = result.log_z_lower = std::min(result.log_z_lower, result.log_z_upper);
    const double upper = result.log_z_upper;
    const auto worth = [](const Verdict& verdict) {
      return std::tuple(verdict.complete, verdict.usable, -verdict.error);
    };
    std::optional<Verdict> best;
    for (std::size_t k = all_.size(); k-- > 0;) {
      if (!std::isfinite(all_[k].log_z)) continue;
      const Verdict verdict = verdict_on(k, facts, lower, upper);
      if (!best || worth(verdict) > worth(*best)) best = verdict;
    }
    if (best) {
      result.discarded_weight = all_[best->index].discarded;
      result.marginals = std::move(all_[best->index].marginals);
    } else if (upper - lower < infinity) {
      const bool enclosed = (upper - lower) / 2 < narrow_error(facts.variables);
      best = Verdict{.log_z = (lower + upper) / 2, .complete = !facts.needs_marginals, .usable = enclosed};
    } else {
      return;
    }
    const double farthest = std::max(upper - best->log_z, best->log_z - lower);
    result.status = best->usable && best->complete ? Status::approximate : Status::unreliable;
    result.log_z = best->log_z;
    if (const double error = std::min(best->error, farthest); error < infinity) result.indicative_error = error;
  }

 private:
  struct Verdict {
    std::size_t index = 0;
    double log_z = -infinity, error = infinity;
    bool complete = false, usable = false;
  };

  [[nodiscard]] static constexpr std::size_t index_of(SumMethod method) { return static_cast<std::size_t>(method); }

  // Two rough estimates must be close to count as agreeing. One that has settled needs only a second sign of its size.
  [[nodiscard]] static bool agrees(double gap, double error) { return gap < (error < 0.1 ? std::numbers::ln10 : 0.35); }

  // Hard constraints can drive BP to a false certainty, which a Fourier basis that is built on it shares.
  [[nodiscard]] double gap_to_others(std::size_t own, const Facts& facts) const {
    const auto rests_on_bp = [](std::size_t k) {
      return k == index_of(SumMethod::bp) || k == index_of(SumMethod::fourier);
    };
    double gap = infinity;
    for (std::size_t k = 0; k < all_.size(); ++k) {
      const bool related = k == own || (facts.constrained && rests_on_bp(k) && rests_on_bp(own));
      if (!related && all_[k].finished && all_[own].finished)
        gap = std::min(gap, std::abs(all_[k].log_z - all_[own].log_z));
    }
    return gap;
  }

  // BP is as good as the upper bound is near, or as mean field agrees. But it and mean field may miss the same modes,
  // of which a larger model has more.
  [[nodiscard]] static double fixed_point_error(double log_z, const Facts& facts, double below_upper) {
    const double by_mean_field = 0.3 + 0.01 * facts.variables + 2 * std::abs(log_z - facts.mean_field);
    return std::min({bethe_error(facts.cycles), 0.8 * below_upper, by_mean_field});
  }

  [[nodiscard]] Verdict verdict_on(std::size_t own, const Facts& facts, double lower, double upper) const {
    const SumEstimate& estimate = all_[own];
    const double log_z = std::clamp(estimate.log_z, lower, upper);
    double error = estimate.error;
    bool supported = agrees(estimate.gap, error);
    const bool is_fixed_point = own == index_of(SumMethod::bp) && estimate.finished;
    if (is_fixed_point && !facts.constrained) {
      error = fixed_point_error(estimate.log_z, facts, upper - log_z);
      supported = true;
    } else if (const double gap = gap_to_others(own, facts); agrees(gap, error)) {
      error = std::min(error, 0.25 + 4 * gap);
      supported = true;
    }
    // Between narrow bounds, a fixed point is a better guess than a few samples.
    const double farthest = std::max(upper - log_z, log_z - lower);
    const bool enclosed = farthest < narrow_error(facts.variables);
    if (enclosed && is_fixed_point) error = std::min(error, farthest);
    error += std::abs(estimate.log_z - log_z);
    // Where two estimates cannot both be within their errors, the more trusted is taken at its word. A rough one can
    // take support away, but does not displace a mere guess.
    for (const SumEstimate& other : std::span(all_).subspan(own + 1)) {
      const double apart = std::abs(std::clamp(other.log_z, lower, upper) - log_z);
      const bool counts = other.log_z > -infinity && (supported || other.error < std::numbers::ln10);
      if (counts && apart > error + other.error) error = apart + other.error;
    }
    const bool complete = !facts.needs_marginals || !estimate.marginals.empty();
    return {own, log_z, error, complete, enclosed || (supported && error < facts.tolerated)};
  }

  std::array<SumEstimate, 4> all_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
