// The messages of value_messages.hpp in vector code, where both ends have one list: evenly spaced numbers, or a box of
// such.
#pragma once

#include "quadrille/passing/detail/pair_messages.hpp"
#include "quadrille/passing/detail/value_messages.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// A distance along one axis of a box, in steps of that axis.
template <Cost Real>
struct AxisDistance {
  int power;
  Label reach;  ///< The most steps whose square is under the limit.
  Real weight, ceiling;
};

/// The distance transform down the columns of a matrix, with a column in each lane. It writes the result transposed.
/// There are at least `Width` columns, and rows that fill 16 bytes. The last packs and squares overlap those before.
template <Cost Real, int Width>
class ColumnTransform {
 public:
  /// Up to this reach, trying every shift beats the lower envelope of parabolas.
  static constexpr Label max_reach = 32;

  /// It works on a strip of two packs, which it keeps side by side in `scratch`.
  [[gnu::noinline]] static void apply(AxisDistance<Real> distance, const Real* in, Label rows, Label columns, Real* out,
                                      Buffer<Real>& scratch) {
    const auto size = static_cast<std::size_t>(2 * (rows + distance.reach) * pitch);
    if (scratch.size() < size) scratch.resize(size);
    Real* const strip = scratch.data();
    for (Label next = 0; next < columns; next += pitch) {
      const Label left = std::min(next, columns - Width);
      const Label right = std::min(next + Width, columns - Width);
      distance.power == 1 ? linear(distance, in + left, in + right, rows, columns, strip)
                          : quadratic(distance, in + left, in + right, rows, columns, strip);
      for (Label next_row = 0; next_row < rows; next_row += side) {
        const Label y = std::min(next_row, rows - side);
        transpose(strip + y * pitch, out + left * rows + y, rows);
        transpose(strip + y * pitch + Width, out + right * rows + y, rows);
      }
    }
  }

 private:
  using K = PairKernels<Real, Width>;
  using V = typename K::V;
  static constexpr Label pitch = 2 * Width;
  static constexpr int side = 16 / sizeof(Real);  // Of a square that is transposed at once.

  [[gnu::always_inline]] static void linear(AxisDistance<Real> distance, const Real* left, const Real* right,
                                            Label rows, std::ptrdiff_t columns, Real* strip) {
    const V price = K::all(distance.weight);
    const V cap = K::all(distance.ceiling);
    V low_left = cap;
    V low_right = cap;
    for (Label y = 0; y < rows; ++y) {
      K::put(strip + y * pitch, low_left = vmin(low_left + price, vmin(cap, K::get(left + y * columns))));
      K::put(strip + y * pitch + Width, low_right = vmin(low_right + price, vmin(cap, K::get(right + y * columns))));
    }
    for (Real* row = strip + (rows - 1) * pitch; row != strip;) {
      row -= pitch;
      K::put(row, low_left = vmin(low_left + price, K::get(row)));
      K::put(row + Width, low_right = vmin(low_right + price, K::get(row + Width)));
    }
  }

  /// Tries every shift within reach, on a copy that lies after the strip and has +inf beyond its ends.
  [[gnu::always_inline]] static void quadratic(AxisDistance<Real> distance, const Real* left, const Real* right,
                                               Label rows, std::ptrdiff_t columns, Real* strip) {
    Real* const copy = strip + (rows + distance.reach) * pitch;
    std::array<Real, max_reach> prices;
    for (Label d = 0; d < distance.reach; ++d) {
      prices[d] = distance.weight * static_cast<Real>((d + 1) * (d + 1));
      for (Real* const row : {copy - (d + 1) * pitch, copy + (rows + d) * pitch}) {
        K::put(row, K::all(infinity));
        K::put(row + Width, K::all(infinity));
      }
    }
    for (Label y = 0; y < rows; ++y) {
      K::put(copy + y * pitch, K::get(left + y * columns));
      K::put(copy + y * pitch + Width, K::get(right + y * columns));
    }
    const V cap = K::all(distance.ceiling);
    for (Label y = 0; y < rows; ++y) {
      const Real* above = copy + y * pitch;
      const Real* below = above;
      V low_left = vmin(cap, K::get(above));
      V low_right = vmin(cap, K::get(above + Width));
      for (const Real price : std::span(prices.data(), distance.reach)) {
        above -= pitch;
        below += pitch;
        low_left = vmin(low_left, vmin(K::get(above), K::get(below)) + price);
        low_right = vmin(low_right, vmin(K::get(above + Width), K::get(below + Width)) + price);
      }
      K::put(strip + y * pitch, low_left);
      K::put(strip + y * pitch + Width, low_right);
    }
  }

  /// Turns the squares of one pack of a strip, each within its 16 bytes. Taking the even and the odd columns apart,
  /// once for each bit of the side, does that.
  [[gnu::always_inline]] static void transpose(const Real* strip, Real* out, std::ptrdiff_t step) {
    const V a = K::get(strip);
    const V b = K::get(strip + pitch);
    if constexpr (side == 2) {
      put_column(out, step, alternate<0>(a, b));
      put_column(out + step, step, alternate<1>(a, b));
    } else {
      const V c = K::get(strip + 2 * pitch);
      const V d = K::get(strip + 3 * pitch);
      put_column(out, step, alternate<0>(alternate<0>(a, b), alternate<0>(c, d)));
      put_column(out + step, step, alternate<0>(alternate<1>(a, b), alternate<1>(c, d)));
      put_column(out + 2 * step, step, alternate<1>(alternate<0>(a, b), alternate<0>(c, d)));
      put_column(out + 3 * step, step, alternate<1>(alternate<1>(a, b), alternate<1>(c, d)));
    }
  }

  /// In each 16 bytes, the even or the odd lanes of `a` and then those of `b`.
  template <int Odd>
  [[nodiscard, gnu::always_inline]] static V alternate(V a, V b) {
    return alternate<Odd>(a, b, std::make_integer_sequence<int, Width>{});
  }
  template <int Odd, int... I>
  [[nodiscard, gnu::always_inline]] static V alternate(V a, V b, std::integer_sequence<int, I...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (I / side * side + 2 * I % side + Odd + (I % side < side / 2 ? 0 : Width))...);
  }

  /// One column of each square.
  [[gnu::always_inline]] static void put_column(Real* out, std::ptrdiff_t step, V pack) {
    using Half = PairKernels<Real, side>;
    if constexpr (Width == side) {
      K::put(out, pack);
    } else if constexpr (side == 2) {
      Half::put(out, __builtin_shufflevector(pack, pack, 0, 1));
      Half::put(out + side * step, __builtin_shufflevector(pack, pack, 2, 3));
    } else {
      Half::put(out, __builtin_shufflevector(pack, pack, 0, 1, 2, 3));
      Half::put(out + side * step, __builtin_shufflevector(pack, pack, 4, 5, 6, 7));
    }
  }
};

/// An `AxisShortcut` for a box that both ends share. It declines a thin one, an uneven axis, and a long reach.
template <Cost Real>
[[nodiscard]] bool transform_box_axis(const ValueEdge& edge, const BoxAxis& axis, Label lines, Real ceiling,
                                      const Real* in, Real* out, Buffer<Real>& scratch) {
  constexpr int narrow = 16 / sizeof(Real);
  using Narrow = ColumnTransform<Real, narrow>;
  constexpr int wide = std::min<int>(2 * narrow, lanes<Real>);
  const double unit = edge.power == 2 ? axis.spacing * axis.spacing : axis.spacing;
  if (std::min(axis.size, lines) < narrow || !ValueEdge::is_moderate(edge.weight * unit)) return false;
  Label reach = 0;
  while (edge.power == 2 && reach + 1 < axis.size && unit * (reach + 1) * (reach + 1) < edge.limit) {
    if (++reach > Narrow::max_reach) return false;
  }
  const auto apply = lines >= wide ? ColumnTransform<Real, wide>::apply : Narrow::apply;
  apply({edge.power, reach, static_cast<Real>(edge.weight * unit), ceiling}, in, axis.size, lines, out, scratch);
  return true;
}

/// `value_message`, by the fastest way.
template <Cost Real>
[[gnu::noinline]] void vector_value_message(const ValueEdge& edge, const Real* in, Real least, Real* out,
                                            ValueScratch<Real>& scratch) {
  if (edge.method == ValueEdge::Method::regular) {
    const double unit = edge.power == 2 ? edge.spacing * edge.spacing : edge.spacing;
    const auto weight = static_cast<Real>(edge.weight * unit);
    const auto limit = static_cast<Real>(edge.limit / unit);
    if (edge.power == 0) return potts_message(in, out, edge.to.size, weight);
    if (edge.power == 1) return truncated_message<1>(in, out, edge.to.size, weight, limit);
    return truncated_message<2>(in, out, edge.to.size, weight, limit);
  }
  if (edge.method != ValueEdge::Method::box || edge.from.values != edge.to.values)
    return value_message(edge, in, least, out, scratch);
  const auto ceiling = static_cast<Real>(least + edge.weight * edge.limit);
  const auto step = [&](int axis, Label lines, const Real* before, Real* after) {
    return transform_box_axis(edge, edge.from.axes[axis], lines, ceiling, before, after, scratch.strip);
  };
  const AxisShortcut<Real> shortcut = step;
  box_message(edge, ceiling, in, out, scratch, &shortcut);
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
