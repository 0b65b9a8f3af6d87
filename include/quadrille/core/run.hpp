// Time limits and progress. The options of every solver end in the same three members:
//
//   int threads = 0;                 // 0: every core
//   double time_limit = infinity;    // seconds
//   ProgressCallback progress = {};
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string_view>
#include <utility>

#include "quadrille/core/detail/parallel.hpp"
#include "quadrille/core/errors.hpp"
#include "quadrille/core/result.hpp"

namespace quadrille {

/// How far a solver has come.
struct Progress {
  std::string_view stage = "";     ///< The method or step at work.
  double fraction = 0;             ///< Of that stage, from 0 to 1.
  int iteration = 0;               ///< Iterations finished.
  double energy = infinity;        ///< The best so far, where the stage has one.
  double lower_bound = -infinity;  ///< The best so far, where the stage has one.
  double seconds = 0;              ///< Since the call began.
};

/// Called on the caller's thread. Return false to stop the solver, which then returns its best answer so far.
using ProgressCallback = std::function<bool(const Progress&)>;

namespace detail {

/// The clock, the threads and the callback of one call of a solver.
class Run {
 public:
  Run(int threads, double time_limit, ProgressCallback progress)
      : threads_(usable_threads(threads)), time_limit_(time_limit), progress_(std::move(progress)) {
    require(threads >= 0, "threads must be at least 0, not ", threads);
    require(time_limit >= 0, "the time limit must be at least 0 seconds, not ", time_limit);
  }

  template <class Options>
    requires requires(const Options& options) { options.time_limit; }
  explicit Run(const Options& options) : Run(options.threads, options.time_limit, options.progress) {}

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  [[nodiscard]] double seconds_left() const { return std::max(0.0, time_limit_ - seconds()); }

  /// Whether to stop now. Any thread may ask; once true it stays true.
  [[nodiscard]] bool expired() {
    if (!stopped() && time_limit_ < infinity && seconds() >= time_limit_) stop_ = Stop::time;
    return stopped();
  }

  /// Reports to the callback, and says whether to go on. For the caller's thread only.
  bool proceed(Progress progress) {
    progress.seconds = seconds();
    if (progress_ && !stopped() && !progress_(progress)) stop_ = Stop::interrupted;
    return !expired();
  }

  /// A callback for a solver that runs as one step of this run: an interruption there ends this run too.
  [[nodiscard]] ProgressCallback nested_progress() {
    return [this](const Progress& progress) { return proceed(progress) || stop_ == Stop::time; };
  }

  /// Fills in the time, and the reason for stopping if it was the clock or the callback.
  void finish(Report& report) const {
    report.seconds = seconds();
    if (stopped()) report.stop = stop_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool stopped() const { return stop_ != Stop::converged; }

  int threads_;
  double time_limit_;
  ProgressCallback progress_;
  Clock::time_point start_ = Clock::now();
  std::atomic<Stop> stop_ = Stop::converged;
};

}  // namespace detail
}  // namespace quadrille
