// The messages of value_messages.hpp in vector code: for one list at both ends, of evenly spaced numbers or a box of
// such, and for lists that are short or have no order to use.
#pragma once

#include <array>
#include <cstring>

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
    const std::size_t size = std::size_t{2} * (rows + distance.reach) * pitch;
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

  /// What a sweep along the rows carries from one to the next.
  struct Carry {
    V left, right;

    [[gnu::always_inline]] void advance(V price, V left_costs, V right_costs, Real* row) {
      K::put(row, left = vmin(left + price, left_costs));
      K::put(row + Width, right = vmin(right + price, right_costs));
    }
  };

  /// Each step of a sweep waits for the last, so the sweeps down and up run at once, and cross in the middle.
  [[gnu::always_inline]] static void linear(AxisDistance<Real> distance, const Real* left, const Real* right,
                                            Label rows, std::ptrdiff_t columns, Real* strip) {
    const V price = K::all(distance.weight);
    const V cap = K::all(distance.ceiling);
    Carry down{cap, cap};
    Carry up{cap, cap};
    std::ptrdiff_t y = 0;
    std::ptrdiff_t z = rows - 1;
    for (; y < z; ++y, --z) {
      down.advance(price, vmin(cap, K::get(left + y * columns)), vmin(cap, K::get(right + y * columns)),
                   strip + y * pitch);
      up.advance(price, vmin(cap, K::get(left + z * columns)), vmin(cap, K::get(right + z * columns)),
                 strip + z * pitch);
    }
    if (y == z) {
      down = {vmin(down.left, up.left), vmin(down.right, up.right)};
      down.advance(price, vmin(cap, K::get(left + y * columns)), vmin(cap, K::get(right + y * columns)),
                   strip + y * pitch);
      up = down;
      ++y;
      --z;
    }
    for (; y < rows; ++y, --z) {
      down.advance(price, K::get(strip + y * pitch), K::get(strip + y * pitch + Width), strip + y * pitch);
      up.advance(price, K::get(strip + z * pitch), K::get(strip + z * pitch + Width), strip + z * pitch);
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
    std::memcpy(out, &pack, 16);
    if constexpr (Width > side) std::memcpy(out + side * step, reinterpret_cast<const char*>(&pack) + 16, 16);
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

/// Tries each source that is under the ceiling on a pack of targets at a time. `Dimensions` is 0 if it is not known.
template <Cost Real, int Dimensions>
[[gnu::noinline]] void all_pairs_message(const ValueEdge& edge, Real ceiling, const Real* in, Real* out,
                                         Buffer<Real>& scratch) {
  using K = PairKernels<Real, lanes<Real>>;
  const ValueList from = edge.from;
  const ValueList to = edge.to;
  const int dimensions = Dimensions > 0 ? Dimensions : to.dimensions;
  const std::size_t pitch = padded<Real>(to.size);
  const std::size_t size = (dimensions + 1) * (pitch + from.size);
  if (scratch.size() < size) scratch.resize(size);
  Real* const targets = scratch.data();  // A row for each coordinate.
  Real* const lows = targets + dimensions * pitch;
  Real* const sources = lows + pitch;  // The coordinates of each, and then its cost.

  // In `float`, coordinates keep more digits if they count from a value of the list.
  const auto coordinate = [&](const ValueList& list, Label label, int d) {
    return static_cast<Real>(list.value(label, d) - (std::same_as<Real, float> ? to.value(0, d) : 0));
  };
  for (int d = 0; d < dimensions; ++d) {
    for (Label b = 0; b < to.size; ++b) targets[d * pitch + b] = coordinate(to, b, d);
  }
  Real* end = sources;
  for (Label a = 0; a < from.size; ++a) {
    for (int d = 0; d < dimensions; ++d) end[d] = coordinate(from, a, d);
    end[dimensions] = in[a];
    end += (in[a] < ceiling) * (dimensions + 1);
  }

  const auto weight = static_cast<Real>(edge.weight);
  const bool squared = edge.power == 2;
  for (Label k = 0; k < to.size; k += K::width) {
    auto low = K::all(ceiling);
    for (const Real* source = sources; source != end; source += dimensions + 1) {
      auto total = K::all(source[dimensions]);
      for (int d = 0; d < dimensions; ++d) {
        const auto gap = K::get(targets + d * pitch + k) - source[d];
        total += weight * (squared ? gap * gap : vmax(gap, -gap));
      }
      low = vmin(total, low);
    }
    K::put(lows + k, low);
  }
  std::copy_n(lows, to.size, out);
}

/// `value_message`, by the fastest way.
template <Cost Real>
[[gnu::noinline]] void vector_value_message(const ValueEdge& edge, const Real* in, Real least, Real* out,
                                            ValueScratch<Real>& scratch) {
  using Method = ValueEdge::Method;
  if (edge.method == Method::regular) {
    const double unit = edge.power == 2 ? edge.spacing * edge.spacing : edge.spacing;
    const auto weight = static_cast<Real>(edge.weight * unit);
    const auto limit = static_cast<Real>(edge.limit / unit);
    if (edge.power == 0) return potts_message(in, out, edge.to.size, weight);
    if (edge.power == 1) return truncated_message<1>(in, out, edge.to.size, weight, limit);
    return truncated_message<2>(in, out, edge.to.size, weight, limit);
  }
  const auto ceiling = static_cast<Real>(least + edge.weight * edge.limit);
  if (edge.method != Method::box || edge.from.values != edge.to.values) {
    // A merge of two lists has a branch that cannot be foreseen at each step, which costs as much as many packs.
    const bool few = 1.0 * edge.from.size * edge.to.size <= 4.0 * lanes<Real> * (edge.from.size + edge.to.size);
    if (edge.power == 0 || edge.method == Method::rounded || !(few || edge.method == Method::direct))
      return value_message(edge, in, least, out, scratch);
    if (edge.to.dimensions == 1) return all_pairs_message<Real, 1>(edge, ceiling, in, out, scratch.strip);
    return all_pairs_message<Real, 0>(edge, ceiling, in, out, scratch.strip);
  }
  const auto step = [&](int axis, Label lines, const Real* before, Real* after) {
    return transform_box_axis(edge, edge.from.axes[axis], lines, ceiling, before, after, scratch.strip);
  };
  const AxisShortcut<Real> shortcut = step;
  box_message(edge, ceiling, in, out, scratch, &shortcut);
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
