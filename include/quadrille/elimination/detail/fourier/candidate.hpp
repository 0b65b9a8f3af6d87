// One order and one basis, run at growing budgets, and what the course of its estimates says of their error.
#pragma once

#include "quadrille/elimination/detail/fourier/pass.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// A basis, by the messages that it is built on: none, those of BP, those of BP with a high floor; or the indicators.
enum class BasisKind : std::uint8_t { uniform, bethe, softened, indicators };

/// A choice of order and basis, with the estimates that it has given.
QUADRILLE_ON_DEMAND
class Candidate {
 public:
  /// A pass at one limit on the terms.
  struct Trial {
    std::size_t terms = 0;
    PassResult pass;
    bool exact = false;
    double rounding = 0;  // What a perturbed run moved by, where that was too much.
  };

  /// All that it is given must outlive it.
  Candidate(const TableModel& model, const TableMessages& messages, std::span<const int> order, BasisKind kind)
      : model_(model), messages_(messages), order_(order), kind_(kind) {}

  [[nodiscard]] BasisKind kind() const { return kind_; }
  [[nodiscard]] std::span<const int> order() const { return order_; }
  [[nodiscard]] const Trial& last() const { return trials_.back(); }
  /// Whether the last estimate is a sum over some of the labellings, and so a lower bound.
  [[nodiscard]] bool bounds_below() const { return kind_ == BasisKind::indicators || last().exact; }

  /// Whether hard constraints thin its messages. It may then fail at one budget and be exact at the next.
  [[nodiscard]] bool may_become_exact() const { return many_implications_; }

  /// Frees its copy of the model, which the next trial must then make again.
  void shrink() { residual_.reset(); }
  void restart() { trials_.clear(); }

  /// Throws `Stopped` when the run ends, and is then as it was.
  void run_with(std::size_t terms, Keep keep, bool marginals, WorkMeter& meter) {
    if (!residual_) residual_.emplace(model_, messages_, order_, kind_ == BasisKind::indicators, meter.run());
    std::size_t implied = 0;
    for (const std::vector<int>& literals : residual_->implications()) implied += literals.size();
    many_implications_ = implied > 2 * residual_->implications().size();

    Trial trial{terms, Pass(*residual_, {terms, keep}, marginals, meter).run()};
    const PassResult& pass = trial.pass;
    trial.exact =
        pass.infeasible || (pass.positive && pass.losses.none && (pass.dense || residual_->space().indicators()));
    // Coefficients cancel, so dropping nothing does not yet make a sum exact. Under the uniform measure, noise on them
    // reaches every labelling alike and shows what rounding can do; a skewed measure hides its rare labellings.
    if (!trial.exact && pass.positive && pass.losses.none && kind_ == BasisKind::uniform) {
      const PassResult perturbed = Pass(*residual_, {terms, Keep::largest, true}, false, meter).run();
      const double move = perturbed.positive ? std::abs(perturbed.log_z - pass.log_z) : infinity;
      trial.exact = move <= 1e-9;
      trial.rounding = trial.exact ? 0 : move;
    }
    if (!trials_.empty()) trials_.back().pass.marginals = Distributions();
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
    // The more skewed a measure, the more it understates what was dropped.
    const double distrust = kind_ == BasisKind::bethe ? 2 : kind_ == BasisKind::softened ? 0.5 : 0.3;
    return floor + 2 * movement + distrust * dropped + 5 * trial.pass.losses.squared_shares;
  }

 private:
  const TableModel& model_;
  const TableMessages& messages_;
  std::span<const int> order_;
  BasisKind kind_;
  std::optional<Residual<>> residual_;
  bool many_implications_ = false;
  std::vector<Trial> trials_;
};

/// The latest estimate of every candidate, also of those that have been dropped.
class LatestEstimates {
 public:
  void note(BasisKind kind, std::span<const int> order, double log_z) {
    std::erase_if(all_, [&](const Entry& entry) { return entry.kind == kind && entry.order == order.data(); });
    all_.push_back({kind, order.data(), log_z});
  }

  /// From `log_z` to the nearest estimate in another order or an unrelated basis.
  [[nodiscard]] double gap(BasisKind kind, std::span<const int> order, double log_z) const {
    const auto family = [](BasisKind basis) { return basis == BasisKind::softened ? BasisKind::bethe : basis; };
    double least = infinity;
    for (const Entry& entry : all_) {
      const bool independent = entry.order != order.data() || family(entry.kind) != family(kind);
      if (independent && entry.log_z > -infinity) least = std::min(least, std::abs(entry.log_z - log_z));
    }
    return least;
  }

 private:
  struct Entry {
    BasisKind kind;
    const int* order;
    double log_z;
  };
  std::vector<Entry> all_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
