// The permutohedral lattice of Adams, Baek and Davis (Eurographics 2010): the places at which a Gaussian filter keeps
// its values.
//
// Features of d dimensions are laid into the plane of R^(d + 1) whose coordinates sum to 0. The lattice is the
// projection of the integer points onto that plane. So the simplex around a point starts at its rounded coordinates,
// and steps along each axis in turn, that of the largest remainder first.
#pragma once

#include <array>
#include <numbers>
#include <vector>

#include "quadrille/core/detail/large_pages.hpp"
#include "quadrille/core/detail/random.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/passing/detail/lattice_parts.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The points in a piece of a lattice.
inline constexpr std::size_t lattice_piece = 1 << 14;

/// A vertex on a line along some axis, and whether it is the neighbour of the one before it.
struct LineStop {
  std::uint32_t vertex : 31;
  std::uint32_t continues : 1;
};

/// The simplex around each point of a kernel, and the lines that their vertices form.
///
/// The points are cut into pieces, and a piece has a slot of its own for each vertex that it touches. Threads then
/// build and fill the pieces apart, and a vertex adds up its slots in a fixed order.
///
/// A vertex is known by a sum of its coordinates times random numbers, modulo 2^64. No coordinate can overflow that,
/// and a step along an axis is one addition. Two vertices are confused with a chance of about 2^-64.
QUADRILLE_ON_DEMAND
class Lattice {
 public:
  /// So many unused corners follow the last, for prefetches.
  static constexpr std::size_t spare_corners = 256;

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
    const auto at_once = static_cast<double>(std::min(points_, lattice_piece * memory.run().threads().count) * axes());
    memory.borrow(corners * sizeof(std::uint64_t) + at_once * KeyNumbers<>::most_bytes_per_key);
    resize_in_large_pages(corners_, points_ * axes() + spare_corners);
    std::vector<std::vector<std::uint64_t>> slot_keys((points_ + lattice_piece - 1) / lattice_piece);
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

  [[nodiscard]] const Corner* corners(std::size_t point) const { return corners_.data() + point * axes(); }
  /// Among the slots of all pieces. A piece's end where the next one's start.
  [[nodiscard]] std::size_t first_slot(std::size_t piece) const { return first_slots_[piece]; }
  /// The vertex of each slot of a point's piece.
  [[nodiscard]] const std::uint32_t* vertices_near(std::size_t point) const {
    return vertex_of_.data() + first_slots_[point / lattice_piece];
  }
  [[nodiscard]] std::span<const std::uint32_t> slots_of(std::size_t vertex) const {
    return slots_of_[static_cast<Variable>(vertex)];
  }
  /// The unbroken lines along an axis, one after another. A vertex with no neighbour is in none.
  [[nodiscard]] std::span<const LineStop> lines(std::size_t axis) const { return lines_[axis]; }

  /// Divides the weights of each point by the root of its slice of some values, which lie `step` numbers apart.
  void divide_by_roots(const float* values, std::size_t step, Run& run) {
    parallel_pieces(points_, lattice_piece, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      const std::uint32_t* const vertices = vertices_near(begin);
      for (std::size_t point = begin; point < end; ++point) {
        const std::span<Corner> simplex(&corners_[point * axes()], axes());
        __builtin_prefetch(simplex.data() + spare_corners);
        float total = 0;
        for (const Corner& corner : simplex) total += corner.weight * values[vertices[corner.slot] * step];
        for (const float scale = 1 / std::sqrt(total); Corner& corner : simplex) corner.weight *= scale;
      }
    });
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
    const std::size_t end = std::min(points_, (piece + 1) * lattice_piece);
    const std::size_t last = axes() - 1;
    KeyNumbers<> numbers((end - piece * lattice_piece) / 8);
    std::vector<Coordinate> coordinates(axes());
    std::vector<float> remainders(axes());
    std::vector<std::uint64_t> steps(axes());
    for (std::size_t first = piece * lattice_piece; first < end; first += block) {
      if (first % lattice_piece == 0 || axes() > 16) run.check(worker);
      const std::size_t count = std::min(block, end - first);
      const std::array<std::uint64_t, block> keys = round_block(features, first, count, coordinates);
      rank(coordinates);
      for (std::size_t k = 0; k < count; ++k) {
        for (std::size_t axis = 0; axis <= last; ++axis) {
          remainders[coordinates[axis].ranks[k]] = coordinates[axis].remainders[k];
          steps[coordinates[axis].ranks[k]] = steps_[axis];
        }
        Corner* const simplex = &corners_[(first + k) * axes()];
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
      for (std::size_t k = 0; k < keys.size(); ++k) {
        numbers.prefetch(keys[std::min(k + 16, keys.size() - 1)]);
        vertex_of_.push_back(numbers.number(keys[k]));
      }
    }
    vertices_ = numbers.keys().size();
    slots_of_ = VariableIndex<std::uint32_t>(vertices_, [&](const auto& add) {
      for (std::uint32_t slot = 0; slot < slots; ++slot) add(static_cast<Variable>(vertex_of_[slot]), slot);
    });
    return numbers;
  }

  void link(const KeyNumbers<>& numbers, FieldMemory& memory) {
    Run& run = memory.run();
    memory.hold(4.0 * static_cast<double>(vertices_ * axes()));
    memory.borrow(48.0 * static_cast<double>(slots()) + 5.0 * static_cast<double>(vertices_ * run.threads().count));
    lines_.resize(axes());
    parallel_for(axes(), vertices_ > 4096 ? run.threads() : Threads(), [&](std::size_t axis, int worker) {
      std::vector<std::uint32_t> next(vertices_);
      std::vector<std::uint8_t> follows(vertices_ + 1);
      for (std::size_t vertex = 0; vertex < vertices_; ++vertex) {
        if (vertex % (1 << 16) == 0) run.check(worker);
        numbers.prefetch(numbers.keys()[std::min(vertex + 16, vertices_ - 1)] + steps_[axis]);
        next[vertex] = numbers.find(numbers.keys()[vertex] + steps_[axis]);
        follows[next[vertex]] = 1;
      }
      lines_[axis].reserve(vertices_);
      for (std::uint32_t head = 0; head < vertices_; ++head) {
        if (follows[head] != 0 || next[head] == vertices_) continue;
        for (std::uint32_t vertex = head; vertex != vertices_; vertex = next[vertex])
          lines_[axis].push_back({vertex, vertex != head ? 1U : 0U});
      }
    });
  }

  std::size_t points_, vertices_ = 0;
  std::vector<std::uint64_t> steps_;  // What a step along each axis adds to a key. Their sum is 0, as the steps' is.
  std::vector<Corner, UnsetAllocator<Corner>> corners_;
  std::vector<std::size_t> first_slots_;
  std::vector<std::uint32_t> vertex_of_;
  VariableIndex<std::uint32_t> slots_of_;
  std::vector<std::vector<LineStop>> lines_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
