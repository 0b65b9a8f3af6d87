// The driver of low-rank elimination. A few fronts compete at a small rank; the best two sweeps go on, and the rank
// doubles. Each rank is swept from two sides, since a small discarded weight proves nothing.
#pragma once

#include <list>

#include "quadrille/elimination/detail/low_rank/demand.hpp"
#include "quadrille/elimination/detail/low_rank/layout_search.hpp"
#include "quadrille/elimination/detail/low_rank/sweep.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// `LowRankOptions`, for one model of tables.
struct EstimatorOptions {
  int rank = 32;
  bool marginals = false;
  bool other_orders = true;         ///< Whether other orders may compete with the one given.
  double most_stretch = infinity;   ///< The search gives up on a front with a greater `Layout::stretch`.
  double tolerance = 0;             ///< The rank stops growing once the error seems to be below this.
  double seconds = infinity;        ///< To plan for. Only the run's own limit cuts a sweep short.
  double trial_seconds = infinity;  ///< After which the rank rises only while the error is settled and falls fast.
};

/// The answer at the last rank that finished. It is never a proof.
struct Estimate {
  double log_z = -infinity;  ///< -inf if no sweep was positive.
  double error = infinity;   ///< A guess; infinite unless both sweeps were positive.
  double gap = infinity;     ///< Between the two sweeps.
  double discarded = 0;
  int rank = 0;
  int sweeps = 0;
  Distributions marginals = {};  ///< If they were asked for, and the error is finite.
  Stop stop = Stop::converged;   ///< If it is short of the rank: for the time, or else for the memory.

  /// Sweeps that work agree to many digits. Where Z may be off by 5%, it is often off by far more.
  [[nodiscard]] bool settled() const { return error < 0.05; }
};

/// Sweeps one model at growing ranks.
QUADRILLE_ON_DEMAND
class Estimator {
 public:
  /// Finds fronts, and keeps no reference to `model`, which has no empty scope. `order` is a good order for exact
  /// elimination, or empty. Throws `Stopped` when the run ends.
  Estimator(const TableModel& model, std::span<const int> order, const EstimatorOptions& options, Run& run)
      : options_(options),
        run_(run),
        deadline_(run.seconds() + std::min(options.seconds, run.seconds_left())),
        trial_deadline_(std::min(deadline_, run.seconds() + options.trial_seconds)),
        course_bytes_(course_bytes(model)) {
    if (least_bytes(model) > run.memory_left()) return;
    run.begin("low-rank");
    for (const Layout& layout :
         find_layouts(structure_of(model, &run), order, options.other_orders, options.most_stretch, run)) {
      if (has_front() && 4 * held_bytes() > run.memory_left()) break;
      courses_.emplace_back(model, layout, run);
      stretch_ = std::min(stretch_, layout.stretch);
    }
    if (has_front()) passes_ = both_ways(courses_.front());
  }

  /// What the constructor needs.
  [[nodiscard]] static double least_bytes(const TableModel& model) { return charged(3 * course_bytes(model)); }

  /// False if none was found within `most_stretch` and the memory. The other members need one.
  [[nodiscard]] bool has_front() const { return !courses_.empty(); }
  /// The least `Layout::stretch` found. The nearer to 0, the better the model suits the method.
  [[nodiscard]] double stretch() const { return stretch_; }
  [[nodiscard]] int width() const { return passes_[0].course->demand.width(); }

  /// Of both sweeps at one rank on one thread, with the marginals if they are asked for.
  [[nodiscard]] double seconds(int rank) const {
    const Demand<>& demand = passes_[0].course->demand;
    if (!options_.marginals) return demand.sweep_seconds(rank) + passes_[1].course->demand.sweep_seconds(rank);
    const double sweeps = demand.stride_within(rank, bytes_left()) > 1 ? 3 : 2;
    return sweeps * demand.sweep_seconds(rank) + demand.meeting_seconds(rank);
  }

  /// The least in which `run` reaches a rank, the estimator's own copies of the model included.
  [[nodiscard]] double bytes(int rank) const { return held_bytes() + sweep_bytes(*passes_[0].course, rank); }

  /// One sweep over the front of least stretch. Requires `bytes(rank)`. Throws `Stopped` when the run ends.
  [[nodiscard]] Sweep sweep(int rank, Direction direction) const {
    WorkMeter meter(run_, "low-rank", 1e9 * courses_.front().demand.sweep_seconds(rank));
    return sweep_once(courses_.front().schedule, direction, rank, meter, 0);
  }

  /// Raises the rank as far as the options, the time and the memory allow. If the run ends, it returns the estimate
  /// so far, which may be none.
  [[nodiscard]] Estimate run() && {
    try {
      const Stop stop = raise_rank();
      best_.stop = stop;
    } catch (const Stopped&) {
      best_.stop = Stop::time;
    } catch (const std::bad_alloc&) {
      if (best_.rank == 0) throw;
      best_.stop = Stop::iterations;
    }
    return std::move(best_);
  }

 private:
  /// The model along one layout.
  struct Course {
    Course(const TableModel& model, const Layout& layout, Run& run)
        : schedule(model, layout, run), demand(schedule, run), position(positions_in(layout.order)) {}

    Schedule<> schedule;
    Demand<> demand;
    std::vector<int> position;  // Of each variable in the order.
  };

  /// A way to sweep. Backward is mostly the less accurate, since those trains hold the tables within the front too.
  struct Pass {
    const Course* course = nullptr;
    Direction direction = Direction::forward;

    /// When it meets a variable, as a share of its length.
    [[nodiscard]] double time_of(int variable) const {
      const double share = course->position[variable] / static_cast<double>(course->position.size());
      return direction == Direction::forward ? share : 1 - share;
    }
  };
  using Passes = std::array<Pass, 2>;

  struct Trial {
    Pass pass;
    Sweep sweep;
  };

  static constexpr int trial_rank = 8;

  [[nodiscard]] static double course_bytes(const TableModel& model) {
    return bytes_of(model) + 120.0 * model.size() + 40 * static_cast<double>(model.tables.size());
  }

  [[nodiscard]] static Passes both_ways(const Course& course) {
    return {{{&course, Direction::forward}, {&course, Direction::backward}}};
  }

  /// Sweeps that start on the same side make much the same errors. Two at right angles differ by 1/3 in the mean.
  [[nodiscard]] static bool independent(const Pass& a, const Pass& b) {
    if (a.course == b.course) return a.direction != b.direction;
    const int variables = a.course->schedule.model().size();
    double apart = 0;
    for (int variable = 0; variable < variables; ++variable)
      apart += std::abs(a.time_of(variable) - b.time_of(variable));
    return apart >= 0.25 * variables;
  }

  /// Ranks sweeps by what they dropped. To choose by how well they agree would favour a chance agreement.
  [[nodiscard]] static double loss_of(const Sweep& sweep) {
    constexpr double failure = 1000;
    return std::log(sweep.discarded + 1e-100) + (sweep.log_z == -infinity ? failure : 0);
  }

  /// The marginals of two ranks count as a course each.
  [[nodiscard]] double held_bytes() const {
    return charged(static_cast<double>(courses_.size() + (options_.marginals ? 2 : 0)) * course_bytes_);
  }

  [[nodiscard]] double bytes_left() const { return run_.memory_left() - held_bytes(); }

  [[nodiscard]] double sweep_bytes(const Course& course, int rank) const {
    const Demand<>& demand = course.demand;
    return options_.marginals ? demand.marginal_bytes(rank, demand.stride_within(rank, bytes_left()))
                              : demand.sweep_bytes(rank);
  }

  /// For marginals, `passes` are both ways of one course.
  SweepPair sweep_both(const Passes& passes, int rank) {
    const Course& course = *passes[0].course;
    WorkMeter meter(run_, "low-rank", 1e9 * seconds(rank));
    SweepPair pair;
    if (options_.marginals) {
      const std::size_t stride = course.demand.stride_within(rank, bytes_left());
      pair = sweep_for_marginals(course.schedule, course.demand.meetings(), stride, rank, meter);
    } else {
      const bool together = sweep_bytes(course, rank) + sweep_bytes(*passes[1].course, rank) <= bytes_left();
      parallel_for(2, together && seconds(rank) > 0.02 ? run_.threads() : Threads(), [&](std::size_t k, int worker) {
        (k == 0 ? pair.first : pair.second) =
            sweep_once(passes[k].course->schedule, passes[k].direction, rank, meter, worker);
      });
    }
    best_.sweeps += 2;
    return pair;
  }

  /// Takes the best trial, and the best from another side.
  void take_best_two(std::vector<Trial>& trials, int rank) {
    sort_by(trials, [](const Trial& trial) { return loss_of(trial.sweep); });
    const Trial& first = trials.front();
    const Trial& second =
        *std::ranges::find_if(trials, [&](const Trial& trial) { return independent(first.pass, trial.pass); });
    passes_ = {first.pass, second.pass};
    take({first.sweep, second.sweep}, rank);
  }

  /// Sweeps each course both ways, for up to a quarter of the time, and keeps those of the best passes. Returns the
  /// seconds that it took for each that it planned.
  double choose_passes(int rank) {
    const double start = run_.seconds();
    double planned = 0;
    double least = infinity;
    std::vector<Trial> trials;
    for (const Course& course : courses_) {
      if (best_.rank > 0 &&
          (4 * (run_.seconds() - start) > deadline_ - start || 2 * run_.seconds() > start + trial_deadline_))
        break;
      const Passes passes = both_ways(course);
      SweepPair pair = sweep_both(passes, rank);
      planned += 2 * course.demand.sweep_seconds(rank) + (options_.marginals ? course.demand.meeting_seconds(rank) : 0);
      if (!options_.marginals) {
        trials.insert(trials.end(), {{passes[0], pair.first}, {passes[1], pair.second}});
        take_best_two(trials, rank);
      } else if (const double loss = std::max(loss_of(pair.first), loss_of(pair.second)); loss < least) {
        least = loss;
        passes_ = passes;
        take(std::move(pair), rank);
      }
    }
    courses_.remove_if(
        [&](const Course& course) { return &course != passes_[0].course && &course != passes_[1].course; });
    return planned > 0 ? (run_.seconds() - start) / planned : 0;
  }

  Stop raise_rank() {
    int top = options_.rank;
    while (top > 0 && bytes(top) > run_.memory_left()) top -= (top - 1) / 8 + 1;
    if (top == 0) return Stop::iterations;
    const double room = bytes_left();
    courses_.remove_if(
        [&](const Course& course) { return &course != passes_[0].course && sweep_bytes(course, top) > room; });

    // The ranks are the top one, halved so many times.
    int halvings = top > 1 ? 1 : 0;
    while (top >> (halvings + 1) >= trial_rank) ++halvings;
    while (top >> halvings > 2 && 4 * seconds(top >> halvings) > deadline_ - run_.seconds()) ++halvings;
    double pace = choose_passes(top >> halvings);
    double error_before = infinity;
    while (halvings > 0 && best_.error > std::max(options_.tolerance, 2 * rounding())) {
      const double start = run_.seconds();
      const int wanted = top >> --halvings;
      const bool falls_fast = best_.settled() && 6 * best_.error < std::exchange(error_before, best_.error);
      const double seconds_left = (falls_fast ? deadline_ : trial_deadline_) - start;
      int rank = wanted;
      while (rank > best_.rank && 1.2 * pace * seconds(rank) > seconds_left) rank -= (rank - 1) / 16 + 1;
      if (rank < 1.25 * best_.rank) return Stop::time;
      take(sweep_both(passes_, rank), rank);
      if (rank < wanted) return Stop::time;
      pace = (run_.seconds() - start) / seconds(rank);
    }
    return halvings == 0 && top < options_.rank ? Stop::iterations : Stop::converged;
  }

  /// About what rounding adds to the error.
  [[nodiscard]] double rounding() const {
    const double size = best_.log_z > -infinity ? std::abs(best_.log_z) : 0;
    return 1e-14 + 2e-16 * (1 + size) * std::sqrt(passes_[0].course->schedule.size());
  }

  /// Makes the sweep that dropped less the estimate. On a symmetric model the two agree however wrong they are, so the
  /// error also counts what was dropped, and what may remain of the move from the rank before.
  void take(SweepPair pair, int rank) {
    const Sweep& better = loss_of(pair.second) < loss_of(pair.first) ? pair.second : pair.first;
    const bool positive = pair.first.log_z > -infinity && pair.second.log_z > -infinity;
    double unsettled = 0;
    if (positive && best_.rank < rank && best_.log_z > -infinity) {
      const double progress = (better.discarded + 1e-100) / (best_.discarded + 1e-100);
      unsettled = std::abs(better.log_z - best_.log_z) * std::min(1.0, 2 * std::pow(progress, 0.4));
    }
    best_.log_z = better.log_z;
    best_.discarded = better.discarded;
    best_.rank = rank;
    best_.gap = positive ? std::max(std::abs(pair.first.log_z - pair.second.log_z), pair.mismatch) : infinity;
    const double dropped = 0.1 * std::sqrt(better.discarded) + 2 * better.discarded;
    best_.error = 2 * best_.gap + dropped + unsettled + rounding();
    best_.marginals = best_.error < infinity ? std::move(pair.marginals) : Distributions();
  }

  EstimatorOptions options_;
  Run& run_;
  double deadline_, trial_deadline_, course_bytes_;
  double stretch_ = infinity;
  std::list<Course> courses_;  // By ascending stretch.
  Passes passes_;
  Estimate best_;
};

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
