// The order in which TRW-S visits variables, on any number of threads.
//
// A pass needs only that variables which share a factor keep their order. So each variable gets a level one above that
// of the neighbours before it: on a grid, the anti-diagonals. The variables are cut into bands of consecutive numbers,
// and a band is visited level by level. Within a level nothing depends on anything else, so a core overlaps the work.
// Each thread takes whole bands, a little behind the thread that has the band before, and keeps to memory of its own.
// The result is that of the plain sequential pass.
#pragma once

#include <algorithm>
#include <atomic>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/buffer.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The variables in bands and levels, and the passes over them.
class LevelSchedule {
 public:
  /// Visits the places from `begin` to `end` of `order()`, which are of one level.
  using Visit = FunctionRef<void(std::size_t begin, std::size_t end, int worker)>;

  LevelSchedule() = default;

  /// `work` is about the nanoseconds that each variable takes.
  LevelSchedule(std::span<const std::uint32_t> levels, std::span<const float> work) : order_(levels.size()) {
    if (levels.empty()) return;
    std::vector<double> work_before(work.size() + 1, 0);
    std::inclusive_scan(work.begin(), work.end(), work_before.begin() + 1, std::plus(), 0.0);
    std::vector<Band> bands = cut(levels, work_before, 1);
    for (std::size_t count = 2; count <= most_bands && work_before.back() >= least_pass_work; count *= 2) {
      std::vector<Band> finer = cut(levels, work_before, count);
      double groups = 0;
      for (const Band& band : finer) groups += band.highest - band.lowest + 1;
      if (work_before.back() < groups * least_group_work) break;
      bands = std::move(finer);
    }
    for (const Band& band : bands) add_groups(levels, band);
    between_checks_ = 1 + static_cast<std::size_t>(Run::work_between_checks / work_before.back() * levels.size());
  }

  [[nodiscard]] std::span<const Variable> order() const { return order_; }

  /// One pass on the threads of a run. Unlike in `parallel_for`, a band has the same thread in every pass, whose cache
  /// still holds it. Throws `Stopped` when the run ends.
  void pass(bool forward, Run& run, const Visit& visit) const {
    std::vector<Front> fronts(first_group_.size() - 1);
    std::atomic_flag failed;
    run_team(fronts.size() > 1 ? run.threads() : Threads(), [&](int worker, int workers) {
      std::size_t unchecked = 0;
      const auto checked_visit = [&](std::size_t begin, std::size_t end, int /*worker*/) {
        unchecked += end - begin;
        if (unchecked >= between_checks_) {
          unchecked = 0;
          if (failed.test()) throw Abandoned();
          run.check(worker);
        }
        visit(begin, end, worker);
      };
      try {
        for (std::size_t turn = 0; turn < fronts.size(); ++turn) {
          const std::size_t band = forward ? turn : fronts.size() - 1 - turn;
          if (static_cast<int>(band) % workers != worker) continue;
          run_band(band, forward, std::span(fronts).first(turn + 1), failed, worker, checked_visit);
          fronts[turn].rank = finished;
        }
      } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): the thread that failed has the exception
      } catch (...) {
        failed.test_and_set();
        throw;
      }
    });
  }

 private:
  static constexpr std::size_t most_bands = 256;
  static constexpr double least_group_work = 400;  // What hearing from another thread costs,
  static constexpr double least_pass_work = 4e4;   // and what waking it does.
  static constexpr std::uint32_t finished = ~std::uint32_t{0};

  /// Ends a thread whose pass has failed on another.
  struct Abandoned : std::exception {};

  struct Band {
    std::size_t begin, end;
    std::uint32_t lowest, highest;
  };

  /// The variables of one band and one level.
  struct Group {
    std::uint32_t begin, end, level;
  };

  /// The rank of a band's first group that is not done.
  struct alignas(2 * cache_line) Front {
    std::atomic<std::uint32_t> rank = 0;
  };

  /// At most `count` bands of equal work.
  [[nodiscard]] static std::vector<Band> cut(std::span<const std::uint32_t> levels, std::span<const double> work_before,
                                             std::size_t count) {
    std::vector<Band> bands;
    for (std::size_t k = 1, begin = 0; k <= count; ++k) {
      const double until = work_before.back() * static_cast<double>(k) / static_cast<double>(count);
      const std::size_t end =
          k == count ? levels.size()
                     : std::lower_bound(work_before.begin(), work_before.end(), until) - work_before.begin();
      if (end == begin) continue;
      const auto [lowest, highest] = std::minmax_element(levels.begin() + begin, levels.begin() + end);
      bands.push_back({std::exchange(begin, end), end, *lowest, *highest});
    }
    return bands;
  }

  void add_groups(std::span<const std::uint32_t> levels, const Band& band) {
    std::vector<std::uint32_t> next(band.highest - band.lowest + 2, 0);
    next[0] = band.begin;
    for (std::size_t v = band.begin; v < band.end; ++v) ++next[levels[v] - band.lowest + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (std::uint32_t k = 0; k + 1 < next.size(); ++k) {
      if (next[k] < next[k + 1]) groups_.push_back({next[k], next[k + 1], band.lowest + k});
    }
    first_group_.push_back(groups_.size());
    for (std::size_t v = band.begin; v < band.end; ++v) {
      order_[next[levels[v] - band.lowest]++] = static_cast<Variable>(v);
    }
  }

  /// Waits until all of `fronts` have reached `rank`, and returns how far they all are.
  static std::uint32_t await(std::span<const Front> fronts, std::uint32_t rank, const std::atomic_flag& failed) {
    std::uint32_t least = finished;
    for (const Front& front : fronts) {
      for (int spins = 0; front.rank.load(std::memory_order_acquire) < rank; ++spins) {
        if (spins < 1 << 14) continue;
        if (failed.test()) throw Abandoned();
        std::this_thread::yield();
        spins = 0;
      }
      least = std::min(least, front.rank.load(std::memory_order_acquire));
    }
    return least;
  }

  /// `fronts` are those of the bands that the pass meets first, and then this band's.
  template <class Step>
  void run_band(std::size_t band, bool forward, std::span<Front> fronts, const std::atomic_flag& failed, int worker,
                const Step& visit) const {
    const std::span groups(groups_.data() + first_group_[band], groups_.data() + first_group_[band + 1]);
    std::uint32_t clear = 0;
    for (std::size_t step = 0; step < groups.size(); ++step) {
      const Group& group = groups[forward ? step : groups.size() - 1 - step];
      const std::uint32_t rank = forward ? group.level : finished - 1 - group.level;
      fronts.back().rank.store(rank, std::memory_order_release);
      // Keeping well behind spares a look at the other thread's front for each group.
      const auto ahead = [&](std::uint32_t levels) { return rank + std::min(levels, finished - rank); };
      if (clear < ahead(2)) clear = await(fronts.first(fronts.size() - 1), ahead(6), failed);
      visit(group.begin, group.end, worker);
    }
  }

  std::vector<Variable> order_;
  std::vector<Group> groups_;
  std::vector<std::size_t> first_group_ = {0};  // Of each band.
  std::size_t between_checks_ = 1;              // Variables that take about a millisecond.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
