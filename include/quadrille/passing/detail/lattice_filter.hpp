// Gaussian filtering on the permutohedral lattice: splat, blur and slice. Vectors run along the rows of values.
#pragma once

#include <array>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/passing/detail/permutohedral.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Calls `use(count)`, with a constant if the count is one of the usual ones, so that short loops over it unroll.
template <std::size_t... Usual, class Use>
void with_count(std::size_t count, const Use& use) {
  if (!((count == Usual && (use(std::integral_constant<std::size_t, Usual>{}), true)) || ...)) use(count);
}

/// A count, or one that is a constant.
template <class C>
concept LoopCount = std::convertible_to<C, std::size_t>;

/// Points, slots and vertices each have a row of `stride` numbers: whole vectors.
QUADRILLE_ON_DEMAND
class LatticeFilter {
 public:
  LatticeFilter(const Lattice<>& lattice, std::size_t stride) : lattice_(lattice), stride_(stride) {}

  void clear(std::size_t piece, float* slots) const {
    std::fill(slots + lattice_.first_slot(piece) * stride_, slots + lattice_.first_slot(piece + 1) * stride_, 0.0F);
  }

  /// Adds the rows of some points of one piece, which lie `step` numbers apart, to the slots of their corners.
  void splat(std::size_t first, std::size_t count, const float* rows, std::size_t step, float* slots) const {
    slots += lattice_.first_slot(first / lattice_piece) * stride_;
    with_count<3, 6>(lattice_.axes(), [&](auto corners) {
      by_groups([&](auto packs, std::size_t at) {
        splat_columns<packs()>(first, count, corners, rows + at, step, slots + at);
      });
    });
  }

  /// Sets each vertex to the sum of its slots, and calls `then(its row, worker)`. Throws `Stopped` when the run ends.
  template <class Then>
  void merge(const float* slots, float* values, Run& run, const Then& then) const {
    const std::size_t piece = 1 + (1 << 16) / stride_;
    parallel_pieces(lattice_.vertices(), piece, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      const std::size_t stride = stride_;
      for (std::size_t vertex = begin; vertex < end; ++vertex) {
        if (vertex + ahead < end) {
          for (const std::uint32_t slot : lattice_.slots_of(vertex + ahead)) fetch<3>(slots + slot * stride);
        }
        const std::span<const std::uint32_t> own = lattice_.slots_of(vertex);
        for (std::size_t at = 0; at < stride; at += width) {
          Pack<float> sum{};
          for (const std::uint32_t slot : own) sum += load(slots + slot * stride + at);
          store(values + vertex * stride + at, sum);
        }
        then(values + vertex * stride, worker);
      }
    });
  }

  /// Along each axis in turn, adds half of each neighbour to each vertex. Throws `Stopped` when the run ends.
  void blur(float* values, Run& run) const {
    for (std::size_t axis = 0; axis < lattice_.axes(); ++axis) {
      const std::span<const LineStop> stops = lattice_.lines(axis);
      const std::size_t piece = 1 + (1 << 17) / stride_;
      parallel_pieces(stops.size(), piece, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
        run.check(worker);
        // A piece takes the lines that start in it.
        while (begin < end && stops[begin].continues) ++begin;
        if (begin == end) return;
        while (end < stops.size() && stops[end].continues) ++end;
        by_groups(
            [&](auto packs, std::size_t at) { blur_columns<packs()>(stops.data() + begin, end - begin, values + at); });
      });
    }
  }

  /// Sets the rows of some points of one piece to those of `from`, plus the values at their corners.
  void slice(std::size_t first, std::size_t count, const float* values, const float* from, float* rows) const {
    with_count<3, 6>(lattice_.axes(), [&](auto corners) {
      by_groups([&](auto packs, std::size_t at) {
        slice_columns<packs()>(first, count, corners, values + at, from + at, rows + at);
      });
    });
  }

 private:
  using Corner = Lattice<>::Corner;
  static constexpr std::size_t width = lanes<float>;
  /// Rows that are scattered in memory are asked for so many steps before they are needed.
  static constexpr std::size_t ahead = 16;

  template <std::size_t Packs>
  static void fetch(const float* row) {
    for (std::size_t at = 0; at < Packs * width; at += cache_line / sizeof(float)) __builtin_prefetch(row + at);
    __builtin_prefetch(row + Packs * width - 1);
  }

  /// Covers a row by calls of `step(packs, first column)`, each for as many vectors as stay in registers.
  template <class Step>
  void by_groups(const Step& step) const {
    std::size_t at = 0;
    for (; at + 3 * width <= stride_; at += 3 * width) step(std::integral_constant<std::size_t, 3>{}, at);
    if (stride_ - at == 2 * width) step(std::integral_constant<std::size_t, 2>{}, at);
    if (stride_ - at == width) step(std::integral_constant<std::size_t, 1>{}, at);
  }

  template <std::size_t Packs>
  void splat_columns(std::size_t first, std::size_t count, LoopCount auto corners, const float* rows, std::size_t step,
                     float* slots) const {
    const std::size_t stride = stride_;
    const Corner* corner = lattice_.corners(first);
    for (std::size_t k = 0; k < count; ++k) {
      __builtin_prefetch(corner + Lattice<>::spare_corners);
      std::array<Pack<float>, Packs> row;
      for (std::size_t p = 0; p < Packs; ++p) row[p] = load(rows + k * step + p * width);
      for (std::size_t c = 0; c < corners; ++c, ++corner) {
        float* const slot = slots + corner->slot * stride;
        const float weight = corner->weight;
        for (std::size_t p = 0; p < Packs; ++p) store(slot + p * width, load(slot + p * width) + weight * row[p]);
      }
    }
  }

  /// In place: the old value of a vertex stays in registers until the next has had its share.
  template <std::size_t Packs>
  void blur_columns(const LineStop* stops, std::size_t count, float* values) const {
    const std::size_t stride = stride_;
    float* row = values + stops[0].vertex * stride;
    std::array<Pack<float>, Packs> old;
    std::array<Pack<float>, Packs> sum;
    for (std::size_t p = 0; p < Packs; ++p) sum[p] = old[p] = load(row + p * width);
    for (std::size_t k = 1; k < count; ++k) {
      fetch<Packs>(values + stops[std::min(k + ahead, count - 1)].vertex * stride);
      float* const next_row = values + stops[k].vertex * stride;
      const float share = 0.5F * static_cast<float>(stops[k].continues);
      for (std::size_t p = 0; p < Packs; ++p) {
        const Pack<float> next = load(next_row + p * width);
        store(row + p * width, sum[p] + share * next);
        sum[p] = next + share * old[p];
        old[p] = next;
      }
      row = next_row;
    }
    for (std::size_t p = 0; p < Packs; ++p) store(row + p * width, sum[p]);
  }

  template <std::size_t Packs>
  void slice_columns(std::size_t first, std::size_t count, LoopCount auto corners, const float* values,
                     const float* from, float* rows) const {
    const std::size_t stride = stride_;
    const Corner* corner = lattice_.corners(first);
    const std::uint32_t* const vertices = lattice_.vertices_near(first);
    for (std::size_t k = 0; k < count; ++k, from += stride, rows += stride) {
      std::array<Pack<float>, Packs> row;
      for (std::size_t p = 0; p < Packs; ++p) row[p] = load(from + p * width);
      for (std::size_t c = 0; c < corners; ++c, ++corner) {
        const float* const value = values + vertices[corner->slot] * stride;
        for (std::size_t p = 0; p < Packs; ++p) row[p] += corner->weight * load(value + p * width);
      }
      for (std::size_t p = 0; p < Packs; ++p) store(rows + p * width, row[p]);
    }
  }

  const Lattice<>& lattice_;
  std::size_t stride_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
