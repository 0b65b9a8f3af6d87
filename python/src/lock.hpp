// The interpreter's lock, and Python's exceptions inside the library's calls.
//
// While the interpreter shuts down, it ends a daemon thread that asks for the lock by unwinding its stack. That would
// abort the process at the first destructor or parallel region, so such a thread is caught and left asleep.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>

#include "quadrille/core/errors.hpp"

namespace quadrille::python {

/// In a handler: the exception that it has caught. Never returns if that is the end of the thread.
[[nodiscard]] inline std::exception_ptr caught_exception() {
  while (!std::current_exception()) std::this_thread::sleep_for(std::chrono::hours(1));
  return std::current_exception();
}

/// Returns `work()`, unless `source` has held back an exception of Python's meanwhile. That comes before any error of
/// the library's, which it may have caused.
template <class Source, std::invocable Work>
auto deferring_to(const Source& source, const Work& work) {
  try {
    auto result = work();
    source.rethrow();
    return result;
  } catch (const Error&) {
    source.rethrow();
    throw;
  }
}

inline void take_lock(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    std::rethrow_exception(caught_exception());
  }
}

/// Lets go of the lock while it lives.
class Unlocked {
 public:
  Unlocked() : thread_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { take_lock(thread_); }

 private:
  PyThreadState* thread_;
};

/// Takes it back meanwhile, on the same thread.
class Locked {
 public:
  explicit Locked(PyThreadState* thread) { take_lock(thread); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyEval_SaveThread(); }
};

}  // namespace quadrille::python
