// Progress and stopping for work that is counted in table entries.
#pragma once

#include <algorithm>
#include <exception>
#include <string_view>

#include "quadrille/core/run.hpp"

namespace quadrille::detail {

/// Unwinds an elimination whose run has ended. Half of one is worth nothing, so there is nothing to return.
struct Stopped : std::exception {};

/// One stage of a run, of about `total` units of work.
class Pacer {
 public:
  Pacer(Run& run, std::string_view stage, double total) : run_(run), stage_(stage), total_(total) {}

  [[nodiscard]] int threads() const { return run_.threads(); }

  /// Counts work that is about to be done, and throws `Stopped` if the run has ended. Worker 0 is the caller's
  /// thread; it alone counts, so it should count for all.
  void advance(double work, int worker = 0) {
    if (worker != 0) {
      if (run_.expired()) throw Stopped();
      return;
    }
    done_ += work;
    if (done_ < next_report_) return;
    next_report_ = done_ + work_between_reports;
    if (!run_.proceed({.stage = stage_, .fraction = std::min(1.0, done_ / std::max(1.0, total_))})) throw Stopped();
  }

 private:
  static constexpr double work_between_reports = 1 << 20;

  Run& run_;
  std::string_view stage_;
  double total_;
  double done_ = 0;
  double next_report_ = 0;
};

}  // namespace quadrille::detail
