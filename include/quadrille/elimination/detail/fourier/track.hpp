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
enum class Expansion : std::uint8_t { uniform, bethe, softened, indicators };

class Track {
 public:
  struct Rung {
    std::size_t terms = 0;
    PassResult pass;
    bool exact = false;
    double rounding = 0;  // What a shaken run moved by, where that was too much.
  };

  Track(const TableModel& model, const TableMessages& messages, std::span<const int> order, Expansion expansion)
      : expansion_(expansion), residual_(model, messages, order, expansion == Expansion::indicators) {}

  [[nodiscard]] Expansion expansion() const { return expansion_; }
  [[nodiscard]] const Rung& last() const { return rungs_.back(); }
  /// Whether the last estimate is a sum over some of the labellings, and so a lower bound.
  [[nodiscard]] bool bounds_below() const { return expansion_ == Expansion::indicators || last().exact; }

  /// Whether hard constraints thin its messages. It may then fail at one budget and be exact at the next.
  [[nodiscard]] bool may_become_exact() const {
    const Implications& implied = residual_.implications();
    const auto count = [](std::size_t sum, const std::vector<int>& literals) { return sum + literals.size(); };
    return std::accumulate(implied.begin(), implied.end(), std::size_t{0}, count) > 2 * implied.size();
  }

  void restart() { rungs_.clear(); }

  /// Throws `Stopped` when the run ends, and is then as it was.
  void climb(std::size_t terms, Keep keep, bool marginals, WorkMeter& meter) {
    Rung rung{terms, Pass(residual_, {terms, keep}, marginals, meter).run()};
    const PassResult& pass = rung.pass;
    rung.exact =
        pass.infeasible || (pass.positive && pass.losses.none && (pass.dense || residual_.space().indicators()));
    // Coefficients cancel, so dropping nothing does not yet make a sum exact. Under the uniform measure, noise on them
    // reaches every labelling alike and shows what rounding can do; a skewed measure hides its rare labellings.
    if (!rung.exact && pass.positive && pass.losses.none && expansion_ == Expansion::uniform) {
      const PassResult shaken = Pass(residual_, {terms, Keep::largest, true}, false, meter).run();
      const double move = shaken.positive ? std::abs(shaken.log_z - pass.log_z) : infinity;
      rung.exact = move <= 1e-9;
      rung.rounding = rung.exact ? 0 : move;
    }
    if (!rungs_.empty()) rungs_.back().pass.marginals = {};
    rungs_.push_back(std::move(rung));
  }

  /// A guess at the error of the last ln Z, from how far it lies from the estimates before it and from the weight that
  /// it dropped. The factors were fitted on the UAI instances, to cover about nine errors in ten.
  [[nodiscard]] double error() const {
    const Rung& rung = last();
    if (rung.exact) return 0;
    if (!rung.pass.positive) return infinity;
    constexpr double failed_estimate = 4;
    double movement = rungs_.size() == 1 ? failed_estimate : 0;
    for (const Rung& earlier : std::span(rungs_).first(rungs_.size() - 1)) {
      const double growth = static_cast<double>(rung.terms) / static_cast<double>(earlier.terms);
      const double move = earlier.pass.positive ? std::abs(earlier.pass.log_z - rung.pass.log_z) : failed_estimate;
      if (growth < 17 || &earlier + 1 == &rung)
        movement = std::max(movement, std::min(1.0, 16 / growth / growth) * move);
    }
    // Many truncations err with either sign, and so add up like a random walk.
    const double dropped = rung.pass.losses.shares / std::sqrt(1 + rung.pass.losses.shares);
    const double floor = rung.rounding + 1e-13 * std::max(10.0, std::abs(rung.pass.log_z));
    if (expansion_ == Expansion::indicators) return floor + 6 * movement + std::sqrt(rung.pass.losses.shares);
    // The surer a measure is of itself, the more it understates what was dropped.
    const double distrust = expansion_ == Expansion::bethe ? 2 : expansion_ == Expansion::softened ? 0.5 : 0.3;
    return floor + 2 * movement + distrust * dropped + 5 * rung.pass.losses.squared_shares;
  }

 private:
  Expansion expansion_;
  Residual residual_;
  std::vector<Rung> rungs_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
