// Threads: OpenMP where the build has it, a plain loop where it does not.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <ctime>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "quadrille/core/detail/function_ref.hpp"

namespace quadrille::detail {

/// The threads that a request gets: no more than there are cores, unless OMP_NUM_THREADS asks for more. 0 asks for
/// OpenMP's default.
[[nodiscard]] inline int usable_threads([[maybe_unused]] int requested) {
#ifdef _OPENMP
  const int usual = omp_get_max_threads();
  return requested > 0 ? std::min(requested, std::max(usual, omp_get_num_procs())) : usual;
#else
  return 1;
#endif
}

/// Notices when other work holds the cores. A team waits for its slowest thread, so one that the system has set aside
/// makes it far slower than a single thread. No result depends on the number of threads, so the caller may go on alone.
class Contention {
 public:
  [[nodiscard]] bool allows_team(double now) const { return now >= alone_until_; }

  /// A team has worked for `seconds`, of which some thread spent `lost` without a core. Once the losses pass the gains,
  /// the caller works alone for so long that the next try costs little beside it.
  void record(double now, double seconds, double lost) {
    constexpr double most_credit = 0.02;
    constexpr double longest_pause = 1;
    credit_ = std::min(most_credit, credit_ + (seconds - lost) / 2 - lost);
    if (credit_ >= 0) return;
    alone_until_ = now + std::min(longest_pause, -32 * credit_);
    credit_ = 0;
  }

 private:
  double credit_ = 0, alone_until_ = 0;
};

/// The threads that some work may use. With `contention` they give way on a busy machine.
struct Threads {
  int count = 1;
  Contention* contention = nullptr;
};

/// Calls `work(worker, workers)` once on each thread of a team. Worker 0 is the caller's thread, and `workers` is at
/// most `threads.count`. The first exception reaches the caller.
[[gnu::noinline]] inline void run_team([[maybe_unused]] Threads threads, FunctionRef<void(int, int)> work) {
#ifdef _OPENMP
  const auto seconds_on_core = [watched = threads.contention != nullptr] {
    timespec time{};
    if (watched) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  const double began = threads.count > 1 ? omp_get_wtime() : 0;
  if (threads.count > 1 && (threads.contention == nullptr || threads.contention->allows_team(began))) {
    std::atomic_flag failed;
    std::exception_ptr error;
    double last_done = 0;
    double lost = 0;
#pragma omp parallel num_threads(threads.count) reduction(max : last_done, lost)
    try {
      const double before = seconds_on_core();
      work(omp_get_thread_num(), omp_get_num_threads());
      last_done = omp_get_wtime() - began;
      lost = last_done - (seconds_on_core() - before);
    } catch (...) {
      if (!failed.test_and_set()) error = std::current_exception();
    }
    if (error) std::rethrow_exception(error);
    const double seconds = omp_get_wtime() - began;
    if (threads.contention != nullptr) threads.contention->record(began + seconds, seconds, lost + seconds - last_done);
    return;
  }
#endif
  work(0, 1);
}

/// Calls `task(index, worker)` for each index below `count`, in no fixed order. `worker` picks scratch memory. The
/// first exception stops the tasks not yet begun, and reaches the caller.
inline void parallel_for(std::size_t count, Threads threads, FunctionRef<void(std::size_t, int)> task) {
  if (count == 1) return task(0, 0);
  std::atomic<std::size_t> next = 0;
  run_team(count > 0 ? threads : Threads(), [&](int worker, int /*workers*/) {
    try {
      for (std::size_t index = next++; index < count; index = next++) task(index, worker);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

/// Calls `task(begin, end, worker)` on pieces of the indices below `count`.
inline void parallel_pieces(std::size_t count, std::size_t piece, Threads threads,
                            FunctionRef<void(std::size_t, std::size_t, int)> task) {
  parallel_for((count + piece - 1) / piece, threads,
               [&](std::size_t k, int worker) { task(k * piece, std::min(count, (k + 1) * piece), worker); });
}

}  // namespace quadrille::detail
