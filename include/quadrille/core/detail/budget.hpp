// The one way in which solvers keep to their time and memory.
//
// Time: a loop that has an answer between its steps asks `proceed` or `poll`. Any other counts its work with `tick`,
// which throws `Stopped` once the run has ended. Memory: a method works out its need from the graph's sizes, and asks
// for it before it starts.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <iomanip>
#include <utility>

#include "quadrille/core/detail/config.hpp"
#include "quadrille/core/detail/parallel.hpp"
#include "quadrille/core/run.hpp"

namespace quadrille::detail {

/// Unwinds work whose run has ended, and of which a part is worth nothing.
struct Stopped : std::exception {};

/// "1.5 GiB", for messages.
[[nodiscard]] inline std::string gibibytes(double bytes) {
  return text(std::setprecision(3), bytes / (1 << 30), " GiB");
}

struct Team;

/// The clock, the memory, the threads and the callback of one call of a solver, or of a part of one.
class Run {
 public:
  /// Seconds since any fixed moment. Tests bring one that they drive.
  using Clock = double (*)();
  /// Asks for a part that outlasts its whole by a moment, in which to put an answer together.
  struct Overtime {};

  /// Memory that stays taken from a run's budget for as long as this lives.
  class Reservation {
   public:
    Reservation(Run& run, double bytes) : run_(run), bytes_(bytes) { run_.memory_left_ -= bytes_; }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { run_.memory_left_ += bytes_; }

   private:
    Run& run_;
    double bytes_;
  };

  /// Throws `InvalidInput` for a budget that makes no sense.
  explicit Run(int threads = 1, double time_limit = infinity, ProgressCallback progress = {},
               double memory_limit = infinity, Clock clock = steady_seconds)
      : clock_(clock),
        threads_{usable_threads(threads), threads == 0 ? &contention_ : nullptr},
        time_limit_(time_limit),
        memory_left_(memory_limit),
        progress_(std::move(progress)) {
    require(threads >= 0, "threads must be at least 0, not ", threads);
    require(time_limit >= 0, "the time limit must be at least 0 seconds, not ", time_limit);
    require(memory_limit > 0, "the memory limit must be above 0 bytes, not ", memory_limit);
  }

  template <class Options>
    requires requires(const Options& options) { options.memory_limit; }
  explicit Run(const Options& options, Clock clock = steady_seconds)
      : Run(options.threads, options.time_limit, options.progress, options.memory_limit, clock) {}

  /// A part of `whole`, which ends after `seconds` or with it. It reports to `progress`, or without one to `whole`.
  Run(Run& whole, double seconds, ProgressCallback progress = {})
      : clock_(whole.clock_),
        whole_(&whole),
        threads_(whole.threads_),
        time_limit_(seconds),
        memory_left_(whole.memory_left_),
        progress_(std::move(progress)),
        latest_(whole.latest_),
        reported_at_(whole.reported_at_) {}

  Run(Run& whole, Overtime /*tag*/) : Run(whole, infinity) { grace_ = 0.06; }

  [[nodiscard]] Threads threads() const { return threads_; }
  [[nodiscard]] double seconds() const { return clock_() - start_; }
  [[nodiscard, gnu::noinline]] double seconds_left() const {
    const double own = std::max(0.0, time_limit_ - seconds());
    return whole_ != nullptr ? std::min(own, whole_->seconds_left()) : own;
  }

  /// Whether to stop now. Any thread may ask; once true it stays true.
  [[nodiscard, gnu::noinline]] bool expired() {
    if (stop_ != Stop::converged) return true;
    if (whole_ != nullptr && whole_->expired() && clock_() >= whole_->stopped_at_ + grace_) {
      end(whole_->stop_, whole_->stopped_at_);
    } else if (time_limit_ < infinity && seconds() >= time_limit_) {
      end(Stop::time, start_ + time_limit_);
    }
    return stop_ != Stop::converged;
  }

  [[nodiscard]] bool interrupted() const {
    return stop_ == Stop::interrupted || (whole_ != nullptr && whole_->interrupted());
  }

  /// Reports to the callback, and says whether to go on. For the caller's thread only.
  [[gnu::noinline]] bool proceed(const Progress& progress) {
    latest_ = progress;
    reported_at_ = clock_();
    latest_.seconds = reported_at_ - start_;
    if (!progress_ && whole_ != nullptr) whole_->proceed(progress);
    if (progress_ && stop_ == Stop::converged && !progress_(latest_) && !expired()) end(Stop::interrupted, clock_());
    return !expired();
  }

  /// Names the work that begins, for the reports of `poll`.
  void begin(std::string_view stage) {
    latest_ = {.stage = stage};
    if (!progress_ && whole_ != nullptr) whole_->begin(stage);
  }

  /// Says whether to go on, and repeats the latest report if the callback has not heard for a while. Worker 0 is the
  /// caller's thread.
  [[nodiscard, gnu::noinline]] bool poll(int worker = 0) {
    constexpr double seconds_between_reports = 0.05;
    if (!progress_ && whole_ != nullptr) {
      (void)whole_->poll(worker);
    } else if (worker == 0 && progress_ && clock_() - reported_at_ >= seconds_between_reports) {
      proceed(latest_);
    }
    return !expired();
  }

  /// Throws `Stopped` where `poll` would say no.
  [[gnu::noinline]] void check(int worker = 0) {
    if (!poll(worker)) throw Stopped();
  }

  /// Counts about so many nanoseconds of work on the caller's thread, and calls `check` for each millisecond.
  void tick(double work) {
    unchecked_work_ += work;
    if (unchecked_work_ < work_between_checks) return;
    unchecked_work_ = 0;
    check();
  }

  [[nodiscard]] double memory_left() const { return memory_left_; }

  /// Throws `LimitExceeded` unless `bytes` fit.
  [[gnu::noinline]] void require_memory(double bytes, std::string_view method) const {
    if (bytes <= memory_left_) return;
    fail<LimitExceeded>(method, " needs ", gibibytes(bytes), ", but the memory budget leaves ",
                        gibibytes(std::max(0.0, memory_left_)));
  }

  /// Fills in the time, and the reason for stopping if it was the clock or the callback.
  void finish(Report& report) const {
    report.seconds = seconds();
    if (stop_ != Stop::converged) report.stop = stop_;
  }

  static constexpr double work_between_checks = 1 << 20;

  /// The ranks that share this call, if any: see team.hpp. A part of it does not inherit them.
  const Team* team = nullptr;

 private:
  static double steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  void end(Stop reason, double moment) {
    stopped_at_ = moment;
    stop_ = reason;
  }

  Clock clock_;
  Run* whole_ = nullptr;
  Contention contention_;
  Threads threads_;
  double time_limit_, memory_left_;
  ProgressCallback progress_;
  Progress latest_;
  double start_ = clock_();
  double reported_at_ = start_;
  double grace_ = 0, unchecked_work_ = 0;
  std::atomic<double> stopped_at_ = 0;
  std::atomic<Stop> stop_ = Stop::converged;
};

/// Counts the work of a stage whose total is known, and reports the share that is done.
class WorkMeter {
 public:
  WorkMeter(Run& run, std::string_view stage, double total) : run_(run), stage_(stage), total_(total) {}

  [[nodiscard]] Run& run() const { return run_; }
  [[nodiscard]] double done() const { return done_; }

  /// Counts work that is about to be done, and throws `Stopped` if the run has ended. Worker 0 is the caller's
  /// thread; it alone counts, so it should count for all.
  void advance(double work, int worker = 0) {
    if (worker != 0) return run_.check(worker);
    done_ += work;
    if (done_ < next_report_) return;
    next_report_ = done_ + Run::work_between_checks;
    if (!run_.proceed({.stage = stage_, .fraction = std::min(1.0, done_ / std::max(1.0, total_))})) throw Stopped();
  }

 private:
  Run& run_;
  std::string_view stage_;
  double total_;
  double done_ = 0, next_report_ = 0;
};

/// Runs a step that would only improve an answer which stands without it. Returns whether it came to its end, and was
/// stopped by neither the run nor a lack of memory.
inline bool try_to_finish(FunctionRef<void()> step) {
  try {
    step();
    return true;
  } catch (const Stopped&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace quadrille::detail
