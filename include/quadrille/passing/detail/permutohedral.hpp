// The permutohedral lattice of Adams, Baek and Davis (Eurographics 2010): the places at which a Gaussian filter keeps
// its values.
//
// Features of d dimensions are laid into the plane of R^(d + 1) whose coordinates sum to 0. The lattice is the
// projection of the integer points onto that plane. So the simplex around a point starts at its rounded coordinates,
// and steps along each axis in turn, that of the largest remainder first.
#pragma once

#include <array>
#include <bit>
#include <numbers>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/detail/random.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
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
  [[nodiscard]] const std::vector<std::uint64_t>& keys() const { return keys_; }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  [[nodiscard]] std::size_t cell_of(std::uint64_t key) const {
    std::size_t cell = (key ^ key >> 32U) * 0x9E3779B97F4A7C15U >> shift_;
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

/// The simplex around each point of a kernel, and the neighbours of their vertices.
///
/// The points are cut into pieces, and a piece has a slot of its own for each vertex that it touches. Threads then
/// build and fill the pieces apart, and a vertex adds up its slots in a fixed order.
///
/// A vertex is known by a sum of its coordinates times random numbers, modulo 2^64. No coordinate can overflow that,
/// and a step along an axis is one addition. Two vertices are confused with a chance of about 2^-64.
QUADRILLE_ON_DEMAND
class Lattice {
 public:
  static constexpr std::size_t piece_size = 1 << 14;

  /// A vertex of a point's simplex, by its slot in the point's piece, and the point's barycentric weight there.
  struct Corner {
    std::uint32_t slot;
    float weight;
  };

  /// Throws `Stopped` when the run ends.
  Lattice(const KernelData& kernel, FieldMemory& memory) : points_(kernel.points), steps_(kernel.widths.size() + 1) {
    Random random;
    for (std::size_t axis = 1; axis < axes(); ++axis) steps_[0] -= steps_[axis] = random.bits();

    const double corners = static_cast<double>(points_) * static_cast<double>(axes());
    require_within(corners * sizeof(Corner), limits::working_bytes, "bytes of the simplices of a kernel");
    memory.hold(corners * sizeof(Corner));
    const ScaledFeatures features(kernel, memory);
    const auto at_once = static_cast<double>(std::min(points_, piece_size * memory.run().threads().count) * axes());
    memory.borrow(corners * sizeof(std::uint64_t) + at_once * KeyNumbers<>::most_bytes_per_key);
    corners_.resize(points_ * axes());
    std::vector<std::vector<std::uint64_t>> slot_keys((points_ + piece_size - 1) / piece_size);
    parallel_for(slot_keys.size(), memory.run().threads(), [&](std::size_t piece, int worker) {
      slot_keys[piece] = place_piece(features, piece, memory.run(), worker);
    });
    link(number_vertices(slot_keys, memory), memory);
  }

  /// One more than there are features. A simplex has as many corners.
  [[nodiscard]] std::size_t axes() const { return steps_.size(); }
  [[nodiscard]] std::size_t points() const { return points_; }
  [[nodiscard]] std::size_t slots() const { return vertex_of_.size(); }
  [[nodiscard]] std::size_t vertices() const { return vertices_; }

  [[nodiscard]] Corner* corners(std::size_t point) { return corners_.data() + point * axes(); }
  [[nodiscard]] const Corner* corners(std::size_t point) const { return corners_.data() + point * axes(); }
  /// Among the slots of all pieces. A piece's end where the next one's start.
  [[nodiscard]] std::size_t first_slot(std::size_t piece) const { return first_slots_[piece]; }
  /// The vertex of each slot of a point's piece.
  [[nodiscard]] const std::uint32_t* vertices_near(std::size_t point) const {
    return vertex_of_.data() + first_slots_[point / piece_size];
  }
  [[nodiscard]] std::span<const std::uint32_t> slots_of(std::size_t vertex) const {
    return slots_of_[static_cast<Variable>(vertex)];
  }
  /// For each vertex the next and the last along an axis; `vertices()` where no point touches that one.
  [[nodiscard]] const std::array<std::uint32_t, 2>* neighbours(std::size_t axis) const {
    return neighbours_.data() + axis * vertices_;
  }

  /// A blur by (1/2, 1, 1/2) along each axis gives about the sum of exp(-distance^2 / 2), once it is multiplied by
  /// this: the integral of that Gaussian, divided by the volume of a vertex's cell and by the 2^axes of the blur.
  [[nodiscard]] double gain() const {
    const auto features = static_cast<double>(axes() - 1);
    return std::pow(std::numbers::pi / 3, features / 2) * std::sqrt(features + 1) / 2;
  }

 private:
  /// The points that go through each step of `place_piece` together, so that its loops become vector code.
  static constexpr std::size_t block = 64;

  /// One coordinate of the points of a block.
  struct Coordinate {
    std::array<float, block> remainders;
    std::array<std::int32_t, block> ranks;  // How many coordinates have a larger remainder.
  };

  /// Sets the corners of a piece's points, and returns the key of each of its slots.
  std::vector<std::uint64_t> place_piece(const ScaledFeatures<>& features, std::size_t piece, Run& run, int worker) {
    const std::size_t end = std::min(points_, (piece + 1) * piece_size);
    const std::size_t last = axes() - 1;
    KeyNumbers<> numbers((end - piece * piece_size) / 8);
    std::vector<Coordinate> coordinates(axes());
    std::vector<float> remainders(axes());
    std::vector<std::uint64_t> steps(axes());
    for (std::size_t first = piece * piece_size; first < end; first += block) {
      if (first % piece_size == 0 || axes() > 16) run.check(worker);
      const std::size_t count = std::min(block, end - first);
      const std::array<std::uint64_t, block> keys = round_block(features, first, count, coordinates);
      rank(coordinates);
      for (std::size_t k = 0; k < count; ++k) {
        for (std::size_t axis = 0; axis <= last; ++axis) {
          remainders[coordinates[axis].ranks[k]] = coordinates[axis].remainders[k];
          steps[coordinates[axis].ranks[k]] = steps_[axis];
        }
        Corner* const simplex = corners(first + k);
        std::uint64_t key = keys[k];
        float above = remainders[last] + 1;
        for (std::size_t c = 0; c <= last; ++c) {
          simplex[c] = {numbers.number(key), above - remainders[c]};
          key += steps[c];
          above = remainders[c];
        }
      }
    }
    return numbers.keys();
  }

  /// Lays some points into the plane, by the paper's orthonormal basis, at the scale at which splatting, blurring and
  /// slicing together have the variance 1. Sets their remainders, and returns the keys of their rounded coordinates.
  [[nodiscard]] std::array<std::uint64_t, block> round_block(const ScaledFeatures<>& features, std::size_t first,
                                                             std::size_t count,
                                                             std::span<Coordinate> coordinates) const {
    constexpr double rounder = 0x1.8p52;  // A sum with it is whole, and its low bits count in ones.
    std::array<std::uint64_t, block> keys{};
    std::array<double, block> feature{};
    std::array<double, block> later{};  // The sum of the scaled features from this axis on.
    for (std::size_t axis = axes(); axis-- > 0;) {
      if (axis > 0) features.read(axis - 1, first, std::span(feature).first(count));
      const auto index = static_cast<double>(axis);
      const double scale = axis > 0 ? std::sqrt(2 / (3 * index * (index + 1))) : 0;
      const std::uint64_t step = steps_[axis];
      for (std::size_t k = 0; k < block; ++k) {
        const double coordinate = later[k] - index * scale * feature[k];
        const double rounded = coordinate + rounder;
        later[k] += scale * feature[k];
        coordinates[axis].remainders[k] = static_cast<float>(coordinate - (rounded - rounder));
        keys[k] += __builtin_bit_cast(std::uint64_t, rounded) * step;
      }
    }
    return keys;
  }

  static void rank(std::span<Coordinate> coordinates) {
    for (std::size_t i = 0; i < coordinates.size(); ++i) {
      Coordinate own = coordinates[i];
      own.ranks.fill(0);
      for (Coordinate& earlier : coordinates.first(i)) {
        for (std::size_t k = 0; k < block; ++k) {
          const std::int32_t larger = own.remainders[k] > earlier.remainders[k] ? 1 : 0;
          earlier.ranks[k] += larger;
          own.ranks[k] += 1 - larger;
        }
      }
      coordinates[i].ranks = own.ranks;
    }
  }

  [[nodiscard]] KeyNumbers<> number_vertices(std::span<const std::vector<std::uint64_t>> slot_keys,
                                             FieldMemory& memory) {
    first_slots_.assign(slot_keys.size() + 1, 0);
    for (std::size_t piece = 0; piece < slot_keys.size(); ++piece)
      first_slots_[piece + 1] = first_slots_[piece] + slot_keys[piece].size();
    const std::size_t slots = first_slots_.back();
    memory.hold(12.0 * static_cast<double>(slots));
    memory.borrow(48.0 * static_cast<double>(slots));
    KeyNumbers<> numbers(slots);
    vertex_of_.reserve(slots);
    for (const std::vector<std::uint64_t>& keys : slot_keys) {
      memory.run().tick(30.0 * static_cast<double>(keys.size()));
      for (const std::uint64_t key : keys) vertex_of_.push_back(numbers.number(key));
    }
    vertices_ = numbers.keys().size();
    slots_of_ = VariableIndex<std::uint32_t>(vertices_, [&](const auto& add) {
      for (std::uint32_t slot = 0; slot < slots; ++slot) add(static_cast<Variable>(vertex_of_[slot]), slot);
    });
    return numbers;
  }

  void link(const KeyNumbers<>& numbers, FieldMemory& memory) {
    memory.hold(8.0 * static_cast<double>(vertices_ * axes()));
    memory.borrow(48.0 * static_cast<double>(slots()));
    const auto absent = static_cast<std::uint32_t>(vertices_);
    neighbours_.assign(vertices_ * axes(), {absent, absent});
    parallel_pieces(vertices_, 4096, memory.run().threads(), [&](std::size_t begin, std::size_t end, int worker) {
      memory.run().check(worker);
      for (std::size_t axis = 0; axis < axes(); ++axis) {
        std::array<std::uint32_t, 2>* const along = neighbours_.data() + axis * vertices_;
        for (std::size_t vertex = begin; vertex < end; ++vertex) {
          const std::uint32_t next = numbers.find(numbers.keys()[vertex] + steps_[axis]);
          along[vertex][0] = next;
          if (next != absent) along[next][1] = static_cast<std::uint32_t>(vertex);
        }
      }
    });
  }

  std::size_t points_, vertices_ = 0;
  std::vector<std::uint64_t> steps_;  // What a step along each axis adds to a key. Their sum is 0, as the steps' is.
  std::vector<Corner, UnsetAllocator<Corner>> corners_;
  std::vector<std::size_t> first_slots_;
  std::vector<std::uint32_t> vertex_of_;
  VariableIndex<std::uint32_t> slots_of_;
  std::vector<std::array<std::uint32_t, 2>> neighbours_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
