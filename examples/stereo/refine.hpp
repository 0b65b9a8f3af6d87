// What follows the energy: the left-right check, filling what fails it, and fractions of a pixel.
#pragma once

#include <climits>
#include <vector>

#include "stereo/costs.hpp"

namespace stereo {

using Mask = qd::Image<bool>;

/// The pixels whose match has them for its own match. The others are hidden from the other camera, or wrong.
[[nodiscard]] inline Mask confirmed(const Disparities& own, const Disparities& other, View view,
                                    const Workers& workers) {
  Mask mask(own.rows(), own.cols());
  workers.for_rows(own.rows(), [&](int y) {
    for (int x = 0; x < own.cols(); ++x) {
      const int match = x + direction(view) * own(y, x);
      mask(y, x) = match >= 0 && match < own.cols() && other(y, match) == own(y, x);
    }
  });
  return mask;
}

/// For each square of `side` pixels of the whole level, the least confirmed disparity in it and in the eight around.
[[nodiscard]] inline Disparities farthest_nearby(const Disparities& map, const Mask& known, int side,
                                                 const Part& part) {
  Disparities in_rows = Disparities::Constant(map.rows(), map.cols() / side + 1, INT_MAX);
  for (int y = 0; y < map.rows(); ++y) {
    for (int left = 0; left < map.cols(); left += side) {
      int least = INT_MAX;
      for (int x = left; x < left + side && x < map.cols(); ++x)
        least = std::min(least, known(y, x) ? map(y, x) : INT_MAX);
      in_rows(y, left / side) = least;
    }
  }
  in_rows = part.whole(std::move(in_rows));
  Disparities own = Disparities::Constant(in_rows.rows() / side + 3, in_rows.cols() + 2, INT_MAX);  // With a frame.
  for (int y = 0; y < in_rows.rows(); ++y) {
    for (int x = 0; x < in_rows.cols(); ++x)
      own(y / side + 1, x + 1) = std::min(own(y / side + 1, x + 1), in_rows(y, x));
  }
  Disparities nearby(own.rows() - 2, own.cols() - 2);
  for (int y = 0; y < nearby.rows(); ++y) {
    for (int x = 0; x < nearby.cols(); ++x) nearby(y, x) = own.block<3, 3>(y, x).minCoeff();
  }
  return nearby;
}

/// What is hidden lies behind, so a pixel between confirmed ones of its row takes the lesser of their disparities. It
/// may also be seen through a hole, and keeps its own if that is less still, and something nearby lies as far.
inline void fill_gaps(Disparities& map, const Mask& known, const Part& part, const Workers& workers) {
  const auto side = static_cast<int>(8 + map.cols() / 48);
  const Disparities farthest = farthest_nearby(map, known, side, part);
  workers.for_rows(map.rows(), [&](int y) {
    for (int x = 0, last = -1; x < map.cols(); ++x) {
      if (!known(y, x)) continue;
      for (int k = last + 1; k < x && last >= 0; ++k) {
        const int behind = std::min(map(y, last), map(y, x));
        if (map(y, k) > behind || map(y, k) + 1 < farthest((part.top() + y) / side, k / side)) map(y, k) = behind;
      }
      last = x;
    }
  });
}

/// The change in disparity for each pixel, by least squares, along a row from `start` in steps of `step` for as long as
/// the surface goes on. It is 0 if that is too short to tell.
[[nodiscard]] inline float slope_from(const Disparities& map, int y, int start, int step) {
  const int wanted = std::max(32, 2 * static_cast<int>(step > 0 ? start : map.cols() - 1 - start));
  int count = 0;
  double sum = 0;
  double moment = 0;
  for (int x = start; count < wanted && x >= 0 && x < map.cols(); x += step, ++count) {
    if (count > 0 && std::abs(map(y, x) - map(y, x - step)) > 1) break;
    sum += map(y, x);
    moment += 1.0 * count * map(y, x);
  }
  if (2 * count < wanted) return 0;
  return static_cast<float>((moment - sum * (count - 1) / 2) * 12 / (count * (1.0 * count * count - 1)));
}

/// Carries the outermost confirmed surface of each row on to the border, at the median slope of the rows around. `step`
/// is 1 for the left border, and -1 for the right one.
inline void fill_border(Disparities& map, const Mask& known, Range range, int step, const Part& part) {
  const int border = step > 0 ? 0 : static_cast<int>(map.cols()) - 1;
  std::vector<int> starts(map.rows(), border);
  qd::Image<float> slopes = qd::Image<float>::Zero(map.rows(), 1);
  for (int y = 0; y < map.rows(); ++y) {
    if (!known.row(y).any()) continue;
    while (!known(y, starts[y])) starts[y] += step;
    slopes(y) = slope_from(map, y, starts[y], step);
  }
  slopes = part.whole(std::move(slopes));
  const int rows = part.level().rows();
  const int radius = 8 + rows / 50;
  for (int y = 0; y < map.rows(); ++y) {
    std::vector<float> around(slopes.data() + std::max(0, part.top() + y - radius),
                              slopes.data() + std::min(rows, part.top() + y + radius + 1));
    const auto middle = around.begin() + std::ssize(around) / 2;
    std::nth_element(around.begin(), middle, around.end());
    for (int x = border; x != starts[y]; x += step) {
      const auto rise = static_cast<int>(std::lround(*middle * static_cast<float>((x - starts[y]) * step)));
      map(y, x) = std::clamp(map(y, starts[y]) + rise, range.lowest, range.highest);
    }
  }
}

/// The pixels that have a jump in disparity beside them.
[[nodiscard]] inline Mask near_jumps(const Disparities& map, const Workers& workers) {
  Mask mask = Mask::Zero(map.rows(), map.cols());
  workers.for_rows(map.rows(), [&](int y) {
    for (int x = 2; x < map.cols(); ++x) {
      if (std::abs(map(y, x) - map(y, x - 2)) > 1) mask(y, x) = mask(y, x - 1) = mask(y, x - 2) = true;
    }
    for (int below = std::max(2, y); below <= y + 2 && below < map.rows(); ++below)
      mask.row(y) = mask.row(y) || (map.row(below) - map.row(below - 2)).abs() > 1;
  });
  return mask;
}

/// Each chosen pixel takes the median of every `step`-th one nearby, weighted by how alike their colours are. That
/// moves jumps onto the image's edges. A known pixel has some votes more, which keeps corners where colours tell
/// nothing.
[[nodiscard]] inline Disparities weighted_median(const Disparities& map, const Mask& chosen, const Mask& known,
                                                 int step, const program::ColourImage& image, Range range,
                                                 const Workers& workers) {
  constexpr int radius = 4;
  constexpr float contrast = 10;
  constexpr int own_votes = 4;
  std::array<int, 128> weights{};
  for (int k = 0; k < std::ssize(weights); ++k)
    weights[k] = static_cast<int>(65536 * std::exp(static_cast<float>(-k) / contrast));
  Disparities result = map;
  workers.for_rows(map.rows(), [&](int y) {
    std::vector<int> votes(range.size(), 0);
    for (int x = 0; x < map.cols(); ++x) {
      if (!chosen(y, x)) continue;
      int total = known(y, x) ? own_votes * weights[0] : 0;
      votes[map(y, x) - range.lowest] = total;
      Range seen = {range.size(), 0};
      for (int v = std::max(y - radius, y % step); v <= y + radius && v < map.rows(); v += step) {
        for (int u = std::max(x - radius, x % step); u <= x + radius && u < map.cols(); u += step) {
          const int weight = weights[static_cast<int>(std::min(distance(image(y, x) - image(v, u)), 127.0F))];
          const int place = map(v, u) - range.lowest;
          votes[place] += weight;
          total += weight;
          seen = {std::min(seen.lowest, place), std::max(seen.highest, place)};
        }
      }
      int median = seen.lowest;
      for (int below = votes[median]; 2 * below < total; below += votes[median]) ++median;
      result(y, x) = range.lowest + median;
      std::fill_n(&votes[seen.lowest], seen.size(), 0);
    }
  });
  return result;
}

/// One view's disparities, with those replaced that the other view does not confirm.
[[nodiscard]] inline Disparities checked(Disparities map, const Disparities& other, View view,
                                         const program::ColourImage& image, Range range, const Part& part,
                                         const Workers& workers) {
  const Mask known = confirmed(map, other, view, workers);
  fill_gaps(map, known, part, workers);
  for (const int step : {1, -1}) fill_border(map, known, range, step, part);
  map = weighted_median(map, !known, known, 2, image, range, workers);
  map = weighted_median(map, near_jumps(map, workers), known, 1, image, range, workers);
  part.trade_margins(map);
  return map;
}

/// Where the tip of a V lies that runs through a pixel's costs of `disparity` and of those beside it, each summed over
/// its neighbours. It is at most half a pixel away.
[[nodiscard]] inline float fraction_at(int y, int x, int disparity, const Costs& costs, const Windows& windows) {
  constexpr int radius = 2;
  const Disparities& first = windows.first;
  std::array<int, 3> sums{};
  for (int v = std::max(0, y - radius); v <= y + radius && v < first.rows(); ++v) {
    for (int u = std::max(0, x - radius); u <= x + radius && u < first.cols(); ++u) {
      const int label = disparity - first(v, u);
      if (label < 1 || label + 1 >= windows.size) continue;
      for (int k = 0; k < 3; ++k) sums[k] += costs(v * first.cols() + u, label - 1 + k);
    }
  }
  const int depth = std::max(sums[0], sums[2]) - sums[1];
  if (depth <= 0) return 0;
  return std::clamp(0.5F * static_cast<float>(sums[0] - sums[2]) / static_cast<float>(depth), -0.5F, 0.5F);
}

/// Disparities with fractions, each the mean of those nearby that lie on the same surface.
[[nodiscard]] inline qd::Image<float> with_fractions(const Disparities& map, const Costs& costs, const Windows& windows,
                                                     const Workers& workers) {
  constexpr int radius = 5;
  qd::Image<float> rough = map.cast<float>();
  workers.for_rows(map.rows(), [&](int y) {
    for (int x = 0; x < map.cols(); ++x) rough(y, x) += fraction_at(y, x, map(y, x), costs, windows);
  });
  qd::Image<float> smooth(map.rows(), map.cols());
  workers.for_rows(map.rows(), [&](int y) {
    const auto columns = static_cast<int>(map.cols());
    std::vector<float> sums(columns, 0);
    std::vector<float> counts(columns, 0);
    const float* const own = &rough(y, 0);
    for (int v = std::max(0, y - radius); v <= y + radius && v < map.rows(); ++v) {
      const float* const row = &rough(v, 0);
      for (int dx = -radius; dx <= radius; ++dx) {
        for (int x = std::max(0, -dx), end = columns - std::max(0, dx); x < end; ++x) {
          const auto near = static_cast<float>(std::abs(row[x + dx] - own[x]) < 1.5F);
          sums[x] += near * row[x + dx];
          counts[x] += near;
        }
      }
    }
    for (int x = 0; x < columns; ++x) smooth(y, x) = sums[x] / counts[x];
  });
  return smooth;
}

}  // namespace stereo
