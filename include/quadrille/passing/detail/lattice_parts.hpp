// What a permutohedral lattice is built with: a table of keys, and the features of a kernel.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "quadrille/passing/detail/field_memory.hpp"
#include "quadrille/passing/gaussian_kernel.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Numbers 64-bit keys in the order in which they first come.
QUADRILLE_ON_DEMAND
class KeyNumbers {
 public:
  static constexpr double most_bytes_per_key = 56;

  explicit KeyNumbers(std::size_t expected) {
    keys_.reserve(expected);
    spread_over(std::bit_ceil(4 * expected + 4));
  }

  [[nodiscard]] std::uint32_t number(std::uint64_t key) {
    const std::size_t cell = cell_of(key);
    return cells_[cell] != none ? cells_[cell] : insert(key, cell);
  }
  /// The count of all keys for one that has not come.
  [[nodiscard]] std::uint32_t find(std::uint64_t key) const {
    return std::min(cells_[cell_of(key)], static_cast<std::uint32_t>(keys_.size()));
  }
  void prefetch(std::uint64_t key) const { __builtin_prefetch(&cells_[home_of(key)]); }
  [[nodiscard]] const std::vector<std::uint64_t>& keys() const { return keys_; }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  [[nodiscard]] std::size_t home_of(std::uint64_t key) const {
    return (key ^ key >> 32U) * 0x9E3779B97F4A7C15U >> shift_;
  }

  [[nodiscard]] std::size_t cell_of(std::uint64_t key) const {
    std::size_t cell = home_of(key);
    while (cells_[cell] != none && keys_[cells_[cell]] != key) cell = (cell + 1) & (cells_.size() - 1);
    return cell;
  }

  [[gnu::noinline]] std::uint32_t insert(std::uint64_t key, std::size_t cell) {
    const auto fresh = static_cast<std::uint32_t>(keys_.size());
    cells_[cell] = fresh;
    keys_.push_back(key);
    if (4 * keys_.size() > cells_.size()) spread_over(2 * cells_.size());
    return fresh;
  }

  void spread_over(std::size_t cells) {
    cells_.assign(cells, none);
    shift_ = 64 - std::countr_zero(cells);
    for (std::uint32_t k = 0; k < keys_.size(); ++k) cells_[cell_of(keys_[k])] = k;
  }

  std::vector<std::uint64_t> keys_;
  std::vector<std::uint32_t> cells_;
  std::size_t shift_ = 0;
};

/// The features of a kernel, each in units of its width, and small enough to be rounded to whole numbers exactly.
QUADRILLE_ON_DEMAND
class ScaledFeatures {
 public:
  ScaledFeatures(const KernelData& kernel, FieldMemory& memory) : kernel_(kernel), closed_(kernel.widths.size()) {
    for (std::size_t j = 0; j < closed_.size(); ++j) {
      const double largest = j < kernel.axes.size() ? kernel.axes[j] : kernel.largest;
      if (largest / kernel.widths[j] <= 0x1p30) continue;
      memory.hold(8.0 * static_cast<double>(kernel.points));
      memory.borrow(16.0 * static_cast<double>(kernel.points));
      memory.run().check();
      closed_[j] = with_gaps_closed(j);
    }
  }

  /// Feature `j` of the points from `first` on.
  void read(std::size_t j, std::size_t first, std::span<double> out) const {
    if (!closed_[j].empty()) {
      std::copy_n(closed_[j].data() + first, out.size(), out.data());
      return;
    }
    read_raw(j, first, out);
    for (const double width = kernel_.widths[j]; double& feature : out) feature /= width;
  }

 private:
  void read_raw(std::size_t j, std::size_t first, std::span<double> out) const {
    const std::vector<int>& axes = kernel_.axes;
    if (j >= axes.size()) {
      const std::size_t columns = kernel_.widths.size() - axes.size();
      const double* const column = kernel_.stored->data() + first * columns + (j - axes.size());
      for (std::size_t k = 0; k < out.size(); ++k) out[k] = column[k * columns];
      return;
    }
    std::size_t stride = 1;
    for (std::size_t axis = 0; axis < j; ++axis) stride *= axes[axis];
    std::size_t repeats = first % stride;
    auto coordinate = static_cast<int>(first / stride % axes[j]);
    for (double& feature : out) {
      feature = coordinate;
      if (++repeats < stride) continue;
      repeats = 0;
      if (++coordinate == axes[j]) coordinate = 0;
    }
  }

  /// Moves the least value to 0, and narrows each gap that is wider than the filter's reach. No pair that the filter
  /// joins changes its distance.
  [[nodiscard]] std::vector<double> with_gaps_closed(std::size_t j) const {
    const double reach = 4 * std::sqrt(static_cast<double>(closed_.size() + 1));
    std::vector<double> column(kernel_.points);
    read_raw(j, 0, column);
    std::vector<std::pair<double, std::size_t>> sorted(column.size());
    for (std::size_t k = 0; k < column.size(); ++k) sorted[k] = {column[k], k};
    std::sort(sorted.begin(), sorted.end());
    double place = 0;
    for (std::size_t k = 0; k < sorted.size(); ++k) {
      if (k > 0) place += std::min(reach, (sorted[k].first - sorted[k - 1].first) / kernel_.widths[j]);
      column[sorted[k].second] = place;
    }
    return column;
  }

  const KernelData& kernel_;
  std::vector<std::vector<double>> closed_;  // Empty for a feature that is small enough as it is.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
