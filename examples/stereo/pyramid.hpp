// The sizes at which a pair is matched, what each takes, and how one guides the next.
#pragma once

#include <span>
#include <vector>

#include "stereo/costs.hpp"

namespace stereo {

/// The pair, halved so many times.
struct Level {
  static constexpr int window = 32;
  static constexpr double most_cells = 5e7;     ///< With more, a pixel tries only a window of the disparities.
  static constexpr double few_cells = 1 << 20;  ///< So many are matched in a moment.

  int halvings = 0;
  Eigen::Index rows = 0, columns = 0;
  Range range;

  [[nodiscard]] Level coarser() const {
    return {halvings + 1, (rows + 1) / 2, (columns + 1) / 2, {range.lowest >> 1, range.highest >> 1}};
  }
  [[nodiscard]] double pixels() const { return static_cast<double>(rows * columns); }
  [[nodiscard]] bool has_windows() const { return range.size() > window && pixels() * range.size() > most_cells; }
  [[nodiscard]] int labels() const { return has_windows() ? window : range.size(); }
  /// The solver works on 16 labels at a time.
  [[nodiscard]] double cells() const { return pixels() * 16 * std::ceil(labels() / 16.0); }
};

/// From the full size down to one that is matched in a moment, or to the last that has a row for each rank.
[[nodiscard]] inline std::vector<Level> levels_from(const Level& full, int ranks) {
  std::vector<Level> levels = {full};
  while (levels.back().cells() > Level::few_cells && levels.back().coarser().rows >= ranks)
    levels.push_back(levels.back().coarser());
  return levels;
}

/// The rows of the full size that give a rank one row of each level that guides another.
[[nodiscard]] inline int least_rows(Level level) {
  while (level.has_windows()) level = level.coarser();
  return 1 << level.halvings;
}

/// The most that matching holds, with the images, while it solves one view or two at once. A view has a byte of cost
/// and two of messages for each cell. The left one keeps its costs. Ranks divide all that, but each reads the
/// whole images.
[[nodiscard]] inline double bytes_needed(const Level& full, int views, int ranks) {
  constexpr double images = 40, shared = 56, view = 48;  // For each pixel.
  double most = 0;
  for (const Level& level : levels_from(full, ranks)) {
    const double held = std::min(1.0, 1.0 / ranks + 2.0 * Part::margin / static_cast<double>(level.rows));
    most = std::max(most, held * (level.pixels() * (shared + views * view) + 3 * views * level.cells()));
  }
  return images * full.pixels() + most;
}

[[nodiscard]] inline Windows whole_range(const Level& level, const Part& part) {
  return {level.range, level.range.size(), Disparities::Constant(part.rows(), level.columns, level.range.lowest)};
}

/// Each pixel's window holds the disparity that the level before gave it and, as far as they fit, those nearby. Windows
/// start at multiples of 8 if they can, since messages between equal windows are quicker.
[[nodiscard]] inline Windows windows_around(const Disparities& coarse, const Level& level, const Part& part,
                                            const Workers& workers) {
  constexpr int margin = 4;
  constexpr int size = Level::window;
  Windows windows{level.range, size, Disparities(part.rows(), level.columns)};
  const int coarse_top = part.coarser().top();
  const int bottom = part.top() + part.rows();
  const auto at = [&](Eigen::Index y, Eigen::Index x) {
    return 2 * coarse(std::clamp<Eigen::Index>(y - coarse_top, 0, coarse.rows() - 1),
                      std::clamp<Eigen::Index>(x, 0, coarse.cols() - 1));
  };
  workers.for_rows((bottom + 1) / 2 - part.top() / 2, [&](int k) {
    const int y = part.top() / 2 + k;  // A row of the coarse level. One or two of this part's lie under it.
    const int under = std::max(2 * y, part.top());
    const int count = std::min(2 * y + 2, bottom) - under;
    for (Eigen::Index x = 0; x < coarse.cols(); ++x) {
      const int own = at(y, x);
      Range nearby = {own, own};
      for (const int dy : {-2, 0, 2}) {
        for (const int dx : {-2, 0, 2})
          nearby = {std::min(nearby.lowest, at(y + dy, x + dx)), std::max(nearby.highest, at(y + dy, x + dx))};
      }
      const int centred = ((nearby.lowest + nearby.highest - size) / 2 + 4) & -8;
      const int first = std::clamp(centred, own + margin - size, own - margin);
      windows.first.block(under - part.top(), 2 * x, count, std::min<Eigen::Index>(2, level.columns - 2 * x)) =
          std::clamp(first, level.range.lowest, level.range.highest + 1 - size);
    }
  });
  return windows;
}

/// A level's disparities as those of the full size.
[[nodiscard]] inline qd::Image<float> enlarged(qd::Image<float> map, int halvings, const Level& full) {
  const auto factor = static_cast<float>(1 << halvings);
  for (float& disparity : std::span(map.data(), map.size()))
    disparity =
        std::clamp(factor * disparity, static_cast<float>(full.range.lowest), static_cast<float>(full.range.highest));
  if (halvings == 0) return map;
  qd::Image<float> large(full.rows, full.columns);
  for (Eigen::Index y = 0; y < full.rows; ++y) {
    for (Eigen::Index x = 0; x < full.columns; ++x) large(y, x) = map(y >> halvings, x >> halvings);
  }
  return large;
}

}  // namespace stereo
