// Arrays of variables, and stencils that put a factor at each of their sites without storing a scope.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/core/errors.hpp"

namespace quadrille {

class Stencil;

/// Variables laid out as an array, the last index fastest: an image is numbered row by row.
class Grid {
 public:
  static constexpr int max_dimensions = 8;

  Grid(Eigen::Index rows, Eigen::Index columns) : Grid(0, {rows, columns}) {}
  Grid(Eigen::Index slices, Eigen::Index rows, Eigen::Index columns) : Grid(0, {slices, rows, columns}) {}

  /// An array of any dimension whose variables start at `first`. Throws `InvalidInput` for an extent below 1, and
  /// `LimitExceeded` past `limits::variables`.
  Grid(Variable first, const std::vector<Eigen::Index>& extents) : first_(first) {
    detail::require(first >= 0, "a grid cannot start at variable ", first);
    detail::require(!extents.empty() && extents.size() <= max_dimensions, "a grid has 1 to ", max_dimensions,
                    " dimensions, not ", extents.size());
    double size = 1;
    for (const Eigen::Index extent : extents) {
      detail::require(extent >= 1, "an extent of a grid must be at least 1, not ", extent);
      size *= static_cast<double>(extent);
    }
    detail::require_within(first + size, limits::variables, "variables");
    extents_.assign(extents.begin(), extents.end());
    size_ = static_cast<Variable>(size);
  }

  /// The same. It keeps `Grid(5, {10})` from meaning 5 rows and 10 columns.
  template <std::integral First>
  Grid(First first, std::initializer_list<Eigen::Index> extents)
      : Grid(static_cast<Variable>(first), std::vector<Eigen::Index>(extents)) {}

  [[nodiscard]] Variable first() const { return first_; }
  [[nodiscard]] Variable size() const { return size_; }
  [[nodiscard]] int dimensions() const { return static_cast<int>(extents_.size()); }
  [[nodiscard]] std::span<const int> extents() const { return extents_; }
  [[nodiscard]] int columns() const { return extents_.back(); }
  /// The rows of all slices together.
  [[nodiscard]] int rows() const { return size_ / columns(); }

  /// The variable at a site. The coordinates are not checked.
  [[nodiscard]] Variable operator()(int y, int x) const { return first_ + y * columns() + x; }
  [[nodiscard]] Variable operator()(int z, int y, int x) const { return (*this)(z * extents_[1] + y, x); }

  /// Every window of these extents, at sites `step` apart. Its variables run row by row. Throws `InvalidInput` if it
  /// is larger than the grid, or has another dimension.
  [[nodiscard]] Stencil windows(const std::vector<int>& window, int step = 1) const;
  [[nodiscard]] Stencil windows(int height, int width) const;

  /// Every pair of a site and the site `shift` from it: `{0, 1}` joins each pixel to its right-hand neighbour.
  [[nodiscard]] Stencil pairs(const std::vector<int>& shift) const;

  /// This grid's part of a labelling, as an image of `rows()` x `columns()`.
  [[nodiscard]] Image<Label> image(const Labels& labels) const {
    detail::require(labels.size() >= first_ + size_, "the grid needs ", first_ + size_, " labels, but got ",
                    labels.size());
    Image<Label> pixels(rows(), columns());
    std::copy_n(labels.data() + first_, size_, pixels.data());
    return pixels;
  }

  friend bool operator==(const Grid&, const Grid&) = default;

 private:
  Variable first_;
  Variable size_ = 0;
  std::vector<int> extents_;
};

/// The scopes `site + offsets`, for each site of a grid whose coordinates are multiples of `step` and whose offsets
/// all land inside. Sites are counted in the grid's order. There may be none.
class Stencil {
 public:
  /// `offsets` holds `grid.dimensions()` integers of any sign for each variable of a scope. Throws `InvalidInput` for a
  /// repeated offset or a step below 1.
  Stencil(Grid grid, std::vector<int> offsets, int step = 1)
      : grid_(std::move(grid)), offsets_(std::move(offsets)), step_(step) {
    const std::size_t dimensions = grid_.extents().size();
    detail::require(step >= 1, "the step of a stencil must be at least 1, not ", step);
    detail::require(offsets_.size() % dimensions == 0, "each offset of this stencil needs ", dimensions, " integers");
    deltas_.assign(offsets_.size() / dimensions, 0);
    check_distinct();
    origin_ = grid_.first();
    axes_.resize(dimensions);
    std::int64_t stride = 1;
    for (std::size_t d = dimensions; d-- > 0 && size_ > 0; stride *= grid_.extents()[d]) place_along(d, stride);
  }

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] std::span<const int> offsets() const { return offsets_; }
  [[nodiscard]] int step() const { return step_; }
  [[nodiscard]] int arity() const { return static_cast<int>(deltas_.size()); }
  /// The number of sites.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The number of sites along the last axis, where they lie `step()` variables apart.
  [[nodiscard]] std::size_t row_size() const { return axes_.back().sites; }

  /// Position `i` of the scope at site `k` is the variable `origin(k) + deltas()[i]`.
  [[nodiscard]] std::span<const Variable> deltas() const { return deltas_; }
  [[nodiscard]] Variable origin(std::size_t site) const {
    std::int64_t variable = origin_;
    auto rest = static_cast<std::uint32_t>(site);
    for (std::size_t d = axes_.size(); d-- > 1; rest /= axes_[d].sites)
      variable += rest % axes_[d].sites * axes_[d].stride;
    return static_cast<Variable>(variable + rest * axes_[0].stride);
  }

 private:
  struct Axis {
    std::uint32_t sites = 0;
    std::int64_t stride = 0;
  };

  void check_distinct() const {
    const std::size_t dimensions = grid_.extents().size();
    std::vector<const int*> sorted;
    for (std::size_t k = 0; k < offsets_.size(); k += dimensions) sorted.push_back(&offsets_[k]);
    const auto precedes = [&](const int* a, const int* b) {
      return std::lexicographical_compare(a, a + dimensions, b, b + dimensions);
    };
    // A heap sort is a fraction of the code of `std::sort`, which every user would compile.
    std::make_heap(sorted.begin(), sorted.end(), precedes);
    std::sort_heap(sorted.begin(), sorted.end(), precedes);
    for (std::size_t k = 1; k < sorted.size(); ++k) {
      detail::require(precedes(sorted[k - 1], sorted[k]), "offset ",
                      (std::min(sorted[k - 1], sorted[k]) - offsets_.data()) / dimensions,
                      " of the stencil occurs twice, which puts a variable twice in a scope");
    }
  }

  void place_along(std::size_t axis, std::int64_t stride) {
    const std::size_t dimensions = axes_.size();
    std::int64_t low = 0;
    std::int64_t high = 0;
    for (std::size_t k = axis; k < offsets_.size(); k += dimensions) {
      low = std::min<std::int64_t>(low, offsets_[k]);
      high = std::max<std::int64_t>(high, offsets_[k]);
    }
    const std::int64_t first = (step_ - 1 - low) / step_ * step_;
    const std::int64_t last = grid_.extents()[axis] - 1 - high;
    if (last < first) {
      size_ = 0;
      return;
    }
    axes_[axis] = {static_cast<std::uint32_t>((last - first) / step_ + 1), stride * step_};
    size_ *= axes_[axis].sites;
    origin_ += static_cast<Variable>(first * stride);
    for (std::size_t i = 0; i < deltas_.size(); ++i) {
      deltas_[i] += static_cast<Variable>(offsets_[i * dimensions + axis] * stride);
    }
  }

  Grid grid_;
  std::vector<int> offsets_;
  int step_;
  std::vector<Variable> deltas_;
  std::vector<Axis> axes_;
  Variable origin_ = 0;
  std::size_t size_ = 1;
};

inline Stencil Grid::windows(const std::vector<int>& window, int step) const {
  detail::require(window.size() == extents_.size(), "a window of this grid needs ", dimensions(), " extents, not ",
                  window.size());
  std::size_t count = 1;
  for (std::size_t d = 0; d < window.size(); ++d) {
    detail::require(window[d] >= 1 && window[d] <= extents_[d], "a window of extent ", window[d],
                    " does not fit the grid, whose axis ", d, " has ", extents_[d]);
    count *= window[d];
  }
  std::vector<int> offsets(count * window.size());
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t rest = i;
    for (std::size_t d = window.size(); d-- > 0; rest /= window[d]) {
      offsets[i * window.size() + d] = static_cast<int>(rest % window[d]);
    }
  }
  return {*this, std::move(offsets), step};
}

inline Stencil Grid::windows(int height, int width) const { return windows(std::vector{height, width}); }

inline Stencil Grid::pairs(const std::vector<int>& shift) const {
  detail::require(shift.size() == extents_.size(), "a shift in this grid needs ", dimensions(), " integers, not ",
                  shift.size());
  std::vector<int> offsets(2 * shift.size(), 0);
  std::copy(shift.begin(), shift.end(), offsets.begin() + dimensions());
  return {*this, std::move(offsets)};
}

}  // namespace quadrille
