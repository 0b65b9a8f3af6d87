// Threads: OpenMP where the build has it, a plain loop where it does not.
#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace quadrille::detail {

/// The threads that a request gets: never more than there are cores. 0 asks for OpenMP's default.
[[nodiscard]] inline int usable_threads([[maybe_unused]] int requested) {
#ifdef _OPENMP
  return std::min(requested > 0 ? requested : omp_get_max_threads(), omp_get_num_procs());
#else
  return 1;
#endif
}

/// Calls `task(index, worker)` for each index below `count`, in no fixed order. `worker` is below `threads`, and
/// picks scratch memory. The first exception stops the tasks not yet begun, and reaches the caller.
template <std::invocable<std::size_t, int> Task>
void parallel_for(std::size_t count, [[maybe_unused]] int threads, const Task& task) {
#ifdef _OPENMP
  if (threads > 1 && count > 1) {
    std::atomic<std::size_t> next = 0;
    std::atomic_flag failed;
    std::exception_ptr error;
#pragma omp parallel num_threads(threads)
    try {
      for (std::size_t index = next++; index < count; index = next++) task(index, omp_get_thread_num());
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) error = std::current_exception();
    }
    if (error) std::rethrow_exception(error);
    return;
  }
#endif
  for (std::size_t index = 0; index < count; ++index) task(index, 0);
}

}  // namespace quadrille::detail
