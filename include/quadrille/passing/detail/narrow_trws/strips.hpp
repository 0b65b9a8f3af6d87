// The order in which TRW-S visits the sites of a grid, on any number of threads. It stores nothing for a site.
//
// A strip is a few rows, each of which runs a little behind the one before, so that a core overlaps their work. Each
// thread takes whole strips, and keeps behind the thread that has the strip before. The result is that of the plain
// sequential pass.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Some steps of a strip. In step t, row r is `t - r * lag` columns from where the pass enters it, if that is inside.
/// A range of variables of any graph is a tile of one row.
struct Tile {
  Variable first;  ///< Where the pass enters row 0.
  int direction;   ///< 1 in a forward pass, and -1 in a backward one.
  int begin, end;
  int columns;
  int rows = 1, lag = 0;

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end - begin) * rows; }
};

/// The rows of a grid in strips, and the passes over them.
class StripSchedule {
 public:
  using Visit = FunctionRef<void(const Tile& tile, int worker)>;

  StripSchedule() = default;

  /// No site depends on one of an earlier row that lies `lag` or more columns further on. `work` is about the
  /// nanoseconds that a site takes.
  StripSchedule(int rows, int columns, int lag, double work)
      : rows_(rows),
        columns_(columns),
        lag_(lag),
        height_(height_for(columns, lag, work)),
        chunk_(static_cast<int>(std::clamp<double>(chunk_work / (work * height_), 4, most_chunk))),
        between_checks_(1 + static_cast<std::size_t>(Run::work_between_checks / work)),
        shared_(rows > 2 * height_ && columns > 3 * (chunk_ + lag * height_) && work * rows * columns > least_work) {}

  /// Throws `Stopped` when the run ends.
  void pass(bool forward, Run& run, const Visit& visit) const {
    PassState state{forward, std::vector<std::atomic<int>>((rows_ + height_ - 1) / height_)};
    run_team(shared_ ? run.threads() : Threads(), [&](int worker, int /*workers*/) {
      std::size_t unchecked = 0;
      const auto checked_visit = [&](const Tile& tile, int /*worker*/) {
        unchecked += tile.size();
        if (unchecked >= between_checks_) {
          unchecked = 0;
          run.check(worker);
        }
        visit(tile, worker);
      };
      try {
        for (int strip = state.next++; strip < std::ssize(state.steps) && !state.failed; strip = state.next++)
          run_strip(strip, state, checked_visit);
      } catch (...) {
        state.failed = true;
        throw;
      }
    });
  }

 private:
  static constexpr int most_height = 8, most_chunk = 32;
  static constexpr double chunk_work = 3000;  // Between two looks at another thread's progress.
  static constexpr double least_work = 1e5;   // That repays waking a thread.

  /// What the threads of one pass share.
  struct PassState {
    bool forward;
    std::vector<std::atomic<int>> steps;  // That each strip has done.
    std::atomic<int> next = 0;
    std::atomic<bool> failed = false;
  };

  /// The less work a site takes, the more rows a core needs to overlap it.
  [[nodiscard]] static int height_for(int columns, int lag, double work) {
    if (work >= 100 || 16 * lag >= columns) return 1;
    return work < 16 ? most_height : most_height / 2;
  }

  /// Waits until a strip has done so many steps, and returns how many it has; or fewer if the pass has failed.
  static int await(const std::atomic<int>& done, int steps, const std::atomic<bool>& failed) {
    for (int spins = 1; done.load(std::memory_order_acquire) < steps && !failed; ++spins) {
      if (spins % (1 << 14) == 0) std::this_thread::yield();
    }
    return done.load(std::memory_order_acquire);
  }

  /// A backward pass is the same on the grid turned round.
  void run_strip(int strip, PassState& state, const Visit& visit) const {
    const int top = strip * height_;
    const int steps = columns_ + lag_ * (height_ - 1);
    const Variable first = state.forward ? top * columns_ : (rows_ - top) * columns_ - 1;
    int clear = strip == 0 ? steps : 0;
    for (int begin = 0; begin < steps; begin += chunk_) {
      const int end = std::min(steps, begin + chunk_);
      const int needed = std::min(steps, end + lag_ * height_);
      if (clear < needed) clear = await(state.steps[strip - 1], needed, state.failed);
      if (clear < needed) return;
      visit({first, state.forward ? 1 : -1, begin, end, columns_, std::min(height_, rows_ - top), lag_}, 0);
      state.steps[strip].store(end, std::memory_order_release);
    }
  }

  int rows_ = 0, columns_ = 0, lag_ = 1;
  int height_ = 1;
  int chunk_ = 1;  // Steps.
  std::size_t between_checks_ = 1;
  bool shared_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
