// Matching a pair, from coarse to fine. Each level solves both views, and checks each against the other.
#pragma once

#include <mutex>
#include <thread>

#include "common/program.hpp"
#include "stereo/energy.hpp"
#include "stereo/pyramid.hpp"
#include "stereo/refine.hpp"

namespace stereo {

struct Options {
  Range range;
  bool subpixel = false;
  int threads = 0;
  double time_limit = qd::infinity;
  double memory_limit = qd::infinity;  ///< Where two views do not fit, they take turns.
  qd::ProgressCallback progress = {};  ///< It is called from any thread, but from one at a time.
  qd::mpi::Ranks ranks =
      {};  ///< Each gives the whole pair, works on its `Part` of each level, and gets the whole match.
};

struct Match {
  qd::Image<float> disparities;  ///< Of the left image, at its full size.
  int halvings = 0;              ///< Of the last level that was finished.
  qd::Solution solution;         ///< Of that level's left view, without its labels.
};

class Matcher {
 public:
  /// The images have one size, with `least_rows` for each rank.
  Matcher(program::ColourImage left, program::ColourImage right, Options options)
      : options_(std::move(options)),
        levels_(levels_from({0, left.rows(), left.cols(), options_.range}, options_.ranks.size())) {
    if (levels_[0].cells() <= Level::few_cells) options_.ranks = {};  // Each rank matches a small pair for itself.
    const int cores = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
    workers_.threads = options_.threads > 0 ? std::min(options_.threads, cores) : cores;
    views_at_once_ =
        workers_.threads > 1 && is_alone() && bytes_needed(levels_[0], 2, 1) <= options_.memory_limit ? 2 : 1;
    for_both_views([&](int view, const Workers& /*workers*/) {
      std::vector<program::ColourImage>& images = images_[view];
      images.reserve(levels_.size());
      const Part part = part_of(levels_[0]);
      images.push_back(normalised(part.cut(std::move(view == 0 ? left : right)), part));
      for (std::size_t k = 0; k + 1 < levels_.size(); ++k) images.push_back(halved(images[k], part_of(levels_[k])));
    });
  }

  /// The coarsest level always runs to its end. Any other is dropped if the time runs out or the callback says stop.
  [[nodiscard]] Match run() && {
    try {
      for (std::size_t halvings = levels_.size(); halvings-- > 0;) {
        const Level& level = levels_[halvings];
        if (!is_wanted(level)) continue;
        match(level);
        allow_stopping(level.cells());
      }
    } catch (const Stopped& stopped) {
      best_.solution.stop = stopped.reason;
      best_.solution.status = qd::Status::approximate;
    }
    best_.disparities =
        enlarged(part_of(levels_[best_.halvings]).whole(std::move(best_.disparities)), best_.halvings, levels_[0]);
    best_.solution.seconds = clock_.seconds();
    return std::move(best_);
  }

 private:
  struct Stopped : std::exception {
    explicit Stopped(qd::Stop why) : reason(why) {}
    qd::Stop reason;
  };

  [[nodiscard]] bool is_alone() const { return options_.ranks.size() == 1; }
  [[nodiscard]] Part part_of(const Level& level) const { return {level.rows, level.columns, options_.ranks}; }

  /// Once there is an answer to keep. `done` is the number of cells of its level.
  void allow_stopping(double done) {
    if (is_alone()) {
      workers_.check = [this, done] { check(done); };
      return;
    }
    workers_.vote = [this, done] {
      try {
        check(done);
        return true;
      } catch (const Stopped& stopped) {
        own_reason_ = stopped.reason;
        return false;
      }
    };
  }

  /// A level that guides no other serves only to have an answer in time.
  [[nodiscard]] bool is_wanted(const Level& level) const {
    const bool is_end = level.halvings == 0 || level.halvings == levels_.back().halvings;
    return is_end || guides_next(level) || options_.time_limit < qd::infinity;
  }
  [[nodiscard]] bool guides_next(const Level& level) const {
    return level.halvings > 0 && levels_[level.halvings - 1].has_windows();
  }

  void check(double done) {
    const std::scoped_lock lock(mutex_);
    const double seconds = clock_.seconds();
    if (seconds >= options_.time_limit) throw Stopped(qd::Stop::time);
    const qd::Progress progress = {
        .stage = "stereo", .fraction = done / (done + levels_[0].cells()), .seconds = seconds};
    if (options_.progress && !options_.progress(progress)) throw Stopped(qd::Stop::interrupted);
  }

  /// Calls `work(view, workers)` for the right view, which is 1, and for the left one.
  void for_both_views(const std::function<void(int, const Workers&)>& work) const {
    Workers::at_once(views_at_once_, [&](int worker) {
      const Workers some{(workers_.threads + worker) / views_at_once_, workers_.check, workers_.vote};
      for (int view = 1 - worker; view >= 0; view -= views_at_once_) work(view, some);
    });
  }

  void match(const Level& level) {
    const auto image = [&](int view) -> const program::ColourImage& { return images_[view][level.halvings]; };
    const Part part = part_of(level);
    std::array<Features, 2> features;
    for_both_views([&](int view, const Workers& workers) { features[view] = features_of(image(view), workers); });

    std::array<Disparities, 2> maps;
    Windows left_windows;
    Costs left_costs;
    qd::Solution left_solution;
    for_both_views([&](int view, const Workers& workers) {
      Windows windows =
          level.has_windows() ? windows_around(guides_[view], level, part, workers) : whole_range(level, part);
      Costs costs = matching_costs(features[view], features[1 - view], View(view), windows, workers);
      qd::Solution solution = solve_view(image(view), costs, windows, part, workers);
      if (solution.stop == qd::Stop::interrupted) throw Stopped(own_reason_);  // By a vote.
      maps[view] = map_of(std::exchange(solution.labels, {}), part);
      if (View(view) == View::right) return;
      left_windows = std::move(windows);
      left_costs = std::move(costs);
      left_solution = std::move(solution);
    });

    for (int view = 0; view < (guides_next(level) ? 2 : 1); ++view)
      guides_[view] = checked(maps[view], maps[1 - view], View(view), image(view), level.range, part, workers_);
    const bool fractions = options_.subpixel && (level.halvings == 0 || options_.time_limit < qd::infinity);
    best_ = {fractions ? with_fractions(guides_[0], left_costs, left_windows, workers_)
                       : qd::Image<float>(guides_[0].cast<float>()),
             level.halvings, std::move(left_solution)};
  }

  program::Stopwatch clock_;
  Options options_;
  std::vector<Level> levels_;
  Workers workers_;
  int views_at_once_ = 1;
  std::array<std::vector<program::ColourImage>, 2> images_;  // Of each view, at each level.
  std::array<Disparities, 2> guides_;                        // From the last level.
  Match best_;  // Until the end, its disparities are this rank's part of their level.
  qd::Stop own_reason_ = options_.time_limit < qd::infinity ? qd::Stop::time : qd::Stop::interrupted;
  std::mutex mutex_;
};

}  // namespace stereo
