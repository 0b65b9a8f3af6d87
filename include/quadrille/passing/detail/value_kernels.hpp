// The messages of value_messages.hpp in vector code, where both ends have one list: evenly spaced numbers, or a box.
#pragma once

#include "quadrille/passing/detail/pair_messages.hpp"
#include "quadrille/passing/detail/value_messages.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Turns one square of 2 x 2 or 4 x 4 costs.
template <Cost Real, int Side>
[[gnu::always_inline]] inline void transpose_square(const Real* in, Label in_step, Real* out, Label out_step) {
  using K = PairKernels<Real, Side>;
  const auto a = K::get(in);
  const auto b = K::get(in + in_step);
  if constexpr (Side == 2) {
    K::put(out, __builtin_shufflevector(a, b, 0, 2));
    K::put(out + out_step, __builtin_shufflevector(a, b, 1, 3));
  } else {
    const auto c = K::get(in + 2 * in_step);
    const auto d = K::get(in + 3 * in_step);
    const auto even_top = __builtin_shufflevector(a, b, 0, 2, 4, 6);
    const auto odd_top = __builtin_shufflevector(a, b, 1, 3, 5, 7);
    const auto even_bottom = __builtin_shufflevector(c, d, 0, 2, 4, 6);
    const auto odd_bottom = __builtin_shufflevector(c, d, 1, 3, 5, 7);
    K::put(out, __builtin_shufflevector(even_top, even_bottom, 0, 2, 4, 6));
    K::put(out + out_step, __builtin_shufflevector(odd_top, odd_bottom, 0, 2, 4, 6));
    K::put(out + 2 * out_step, __builtin_shufflevector(even_top, even_bottom, 1, 3, 5, 7));
    K::put(out + 3 * out_step, __builtin_shufflevector(odd_top, odd_bottom, 1, 3, 5, 7));
  }
}

/// Both sides fill 16 bytes at least. The last squares overlap those before them.
template <Cost Real>
[[gnu::noinline]] void transpose_costs(const Real* in, Label rows, Label columns, Real* out) {
  constexpr Label side = 16 / sizeof(Real);
  for (Label next_row = 0; next_row < rows; next_row += side) {
    const Label y = std::min(next_row, rows - side);
    for (Label next_column = 0; next_column < columns; next_column += side) {
      const Label x = std::min(next_column, columns - side);
      transpose_square<Real, side>(in + y * columns + x, columns, out + x * rows + y, rows);
    }
  }
}

/// The distance transform down the columns of a matrix, with a column in each lane. It has at least `Width` of them.
template <Cost Real, int Width>
struct ColumnTransform {
  using K = PairKernels<Real, Width>;
  using V = typename K::V;

  /// `prices[y]` is that of going from row `y - 1` to row `y`, and there is one more than there are rows.
  [[gnu::noinline]] static void linear(const Real* in, Real* out, Label rows, Label columns, const Real* prices,
                                       Real ceiling) {
    for (Label next = 0; next < columns; next += Width) {
      const Label x = std::min(next, columns - Width);
      V above = K::all(ceiling);
      V below = above;
      for (Label y = 0; y < rows; ++y) {
        above = vmin(vmin(K::get(in + y * columns + x), K::all(ceiling)), above + prices[y]);
        K::put(out + y * columns + x, above);
      }
      for (Label y = rows; y-- > 0;) {
        below = vmin(K::get(in + y * columns + x), below + prices[y + 1]);
        K::put(out + y * columns + x, vmin(K::get(out + y * columns + x), below));
      }
    }
  }

  /// Each row tries those within `reach` of it. `places` are their coordinates.
  [[gnu::noinline]] static void quadratic(const Real* in, Real* out, Label rows, Label columns, const Real* places,
                                          Label reach, Real weight, Real ceiling) {
    for (Label next = 0; next < columns; next += 2 * Width) {
      const Label left = std::min(next, columns - Width);
      const Label right = std::min(next + Width, columns - Width);
      for (Label y = 0; y < rows; ++y) {
        V low_left = K::all(ceiling);
        V low_right = low_left;
        for (Label source = std::max(0, y - reach), end = std::min(rows, y + reach + 1); source < end; ++source) {
          const V gap = K::all(places[source]) - K::all(places[y]);
          const V price = gap * gap * weight;
          low_left = vmin(K::get(in + source * columns + left) + price, low_left);
          low_right = vmin(K::get(in + source * columns + right) + price, low_right);
        }
        K::put(out + y * columns + left, low_left);
        K::put(out + y * columns + right, low_right);
      }
    }
  }
};

/// The most steps along an axis that stay under the limit of a squared distance.
[[nodiscard]] inline Label quadratic_reach(const ValueList& axis, double limit) {
  Label reach = 0;
  for (Label k = 1; k < axis.size; ++k) {
    const double gap = axis.value(k) - axis.value(k - reach - 1);
    reach += gap * gap < limit;
  }
  return reach;
}

/// An `AxisShortcut` for a box that both ends share. It declines a thin one, and a reach that the lower envelope beats.
template <Cost Real>
[[nodiscard]] bool transform_box_axis(const ValueEdge& edge, const ValueList& axis, Label lines, Real ceiling,
                                      const Real* in, Real* out, std::vector<Real>& scratch) {
  constexpr int narrow = 16 / sizeof(Real);
  constexpr int wide = std::min<int>(2 * narrow, lanes<Real>);
  using Narrow = ColumnTransform<Real, narrow>;
  using Wide = ColumnTransform<Real, wide>;
  const Label rows = axis.size;
  const Label reach = edge.power == 2 ? quadratic_reach(axis, edge.limit) : 0;
  if (std::min(rows, lines) < narrow || reach > 4 * wide) return false;
  const auto cells = static_cast<std::size_t>(rows) * lines;
  if (scratch.size() <= cells + rows) scratch.resize(cells + rows + 1);
  Real* const turned = scratch.data();
  Real* const of_row = turned + cells;
  if (edge.power == 2) {
    const double origin = std::same_as<Real, float> ? axis.value(rows / 2) : 0;
    for (Label y = 0; y < rows; ++y) of_row[y] = static_cast<Real>(axis.value(y) - origin);
    const auto transform = lines >= wide ? Wide::quadratic : Narrow::quadratic;
    transform(in, turned, rows, lines, of_row, reach, static_cast<Real>(edge.weight), ceiling);
  } else {
    of_row[0] = of_row[rows] = 0;
    for (Label y = 1; y < rows; ++y) of_row[y] = static_cast<Real>(edge.weight * (axis.value(y) - axis.value(y - 1)));
    const auto transform = lines >= wide ? Wide::linear : Narrow::linear;
    transform(in, turned, rows, lines, of_row, ceiling);
  }
  transpose_costs(turned, rows, lines, out);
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
    return transform_box_axis(edge, edge.from.axis(axis), lines, ceiling, before, after, scratch.line);
  };
  const AxisShortcut<Real> shortcut = step;
  box_message(edge, ceiling, in, out, scratch, &shortcut);
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
