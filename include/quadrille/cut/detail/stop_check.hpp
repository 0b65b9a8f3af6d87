// How the searches of cut/ keep to their run.
#pragma once

#include <cstddef>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/cut/detail/flow_types.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Counts steps across any number of searches, and reports `progress` to the run after each batch of them. A step is a
/// visit to one arc or node. For the caller's thread only.
class StopCheck {
 public:
  StopCheck(Run& run, const Progress& start) : progress(start), run_(run) { run.begin(start.stage); }

  [[nodiscard]] Run& run() const { return run_; }

  /// Whether to stop now.
  [[nodiscard]] bool operator()() { return !run_.proceed(progress); }

  /// Counts steps, and says whether to stop.
  [[nodiscard]] bool after(std::size_t steps) {
    steps_ += steps;
    if (steps_ < steps_between_reports) [[likely]] {
      return false;
    }
    steps_ = 0;
    return (*this)();
  }

  /// The same for work of which a part is worth nothing: it throws `Stopped`.
  void tick(std::size_t steps = 1) {
    if (after(steps)) throw Stopped();
  }

  Progress progress;

 private:
  Run& run_;
  std::size_t steps_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
