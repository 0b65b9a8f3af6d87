// One order and one basis, run at growing budgets, and what the course of its estimates says of their error.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/elimination/detail/fourier/pass.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// A basis, by the messages that it is built on.
enum class BasisKind : std::uint8_t { uniform, bethe, softened, indicators };

QUADRILLE_ON_DEMAND
class Candidate {
 public:
  struct Trial {
    std::size_t terms = 0;
    PassResult pass;
    bool exact = false;
    double rounding = 0;  // What a perturbed run moved by, where that was too much.
  };

  Candidate(const TableModel& model, const TableMessages& messages, std::span<const int> order, BasisKind kind)
      : kind_(kind), residual_(model, messages, order, kind == BasisKind::indicators) {}

  [[nodiscard]] BasisKind kind() const { return kind_; }
  [[nodiscard]] const Trial& last() const { return trials_.back(); }
  /// Whether the last estimate is a sum over some of the labellings, and so a lower bound.
  [[nodiscard]] bool bounds_below() const { return kind_ == BasisKind::indicators || last().exact; }

  /// Whether hard constraints thin its messages. It may then fail at one budget and be exact at the next.
  [[nodiscard]] bool may_become_exact() const {
    const Implications& implied = residual_.implications();
    const auto count = [](std::size_t sum, const std::vector<int>& literals) { return sum + literals.size(); };
    return std::accumulate(implied.begin(), implied.end(), std::size_t{0}, count) > 2 * implied.size();
  }

  void restart() { trials_.clear(); }

  /// Throws `Stopped` when the run ends, and is then as it was.
  void run_with(std::size_t terms, Keep keep, bool marginals, WorkMeter& meter) {
    Trial trial{terms, Pass(residual_, {terms, keep}, marginals, meter).run()};
    const PassResult& pass = trial.pass;
    trial.exact =
        pass.infeasible || (pass.positive && pass.losses.none && (pass.dense || residual_.space().indicators()));
    // Coefficients cancel, so dropping nothing does not yet make a sum exact. Under the uniform measure, noise on them
    // reaches every labelling alike and shows what rounding can do; a skewed measure hides its rare labellings.
    if (!trial.exact && pass.positive && pass.losses.none && kind_ == BasisKind::uniform) {
      const PassResult perturbed = Pass(residual_, {terms, Keep::largest, true}, false, meter).run();
      const double move = perturbed.positive ? std::abs(perturbed.log_z - pass.log_z) : infinity;
      trial.exact = move <= 1e-9;
      trial.rounding = trial.exact ? 0 : move;
    }
    if (!trials_.empty()) trials_.back().pass.marginals = {};
    trials_.push_back(std::move(trial));
  }

  /// A guess at the error of the last ln Z, from how far it lies from the estimates before it and from the weight that
  /// it dropped. The factors were fitted on the UAI instances, to cover about nine errors in ten.
  [[nodiscard]] double error() const {
    const Trial& trial = last();
    if (trial.exact) return 0;
    if (!trial.pass.positive) return infinity;
    constexpr double failed_estimate = 4;
    double movement = trials_.size() == 1 ? failed_estimate : 0;
    for (const Trial& earlier : std::span(trials_).first(trials_.size() - 1)) {
      const double growth = static_cast<double>(trial.terms) / static_cast<double>(earlier.terms);
      const double move = earlier.pass.positive ? std::abs(earlier.pass.log_z - trial.pass.log_z) : failed_estimate;
      if (growth < 17 || &earlier + 1 == &trial)
        movement = std::max(movement, std::min(1.0, 16 / growth / growth) * move);
    }
    // Many truncations err with either sign, and so add up like a random walk.
    const double dropped = trial.pass.losses.shares / std::sqrt(1 + trial.pass.losses.shares);
    const double floor = trial.rounding + 1e-13 * std::max(10.0, std::abs(trial.pass.log_z));
    if (kind_ == BasisKind::indicators) return floor + 6 * movement + std::sqrt(trial.pass.losses.shares);
    // The surer a measure is of itself, the more it understates what was dropped.
    const double distrust = kind_ == BasisKind::bethe ? 2 : kind_ == BasisKind::softened ? 0.5 : 0.3;
    return floor + 2 * movement + distrust * dropped + 5 * trial.pass.losses.squared_shares;
  }

 private:
  BasisKind kind_;
  Residual<> residual_;
  std::vector<Trial> trials_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
