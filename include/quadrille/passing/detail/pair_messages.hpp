// Min-sum messages across one edge, vectorised along the labels:
//
//   out[b] = min over a of  in[a] + weight * cost(a, b),  not normalised.
//
// The weight is positive and finite. `in` and tables may hold +inf. `in` and `out` do not overlap, and need neither
// padding nor alignment.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/potentials/detail/distance_transform.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The kernels on packs of `Width` costs, for at least that many labels. The last pack of a row overlaps the one before
/// it, which a minimum does not mind.
template <Cost T, int Width>
struct PairKernels {
  static constexpr Label width = Width;
  using V = std::conditional_t<Width == 1, T, Pack<T, Width * sizeof(T)>>;

  template <Cost Stored>
  [[nodiscard, gnu::always_inline]] static V get(const Stored* from) {
    if constexpr (Width == 1) {
      return *from;
    } else {
      Pack<Stored, Width * sizeof(Stored)> pack;
      std::memcpy(&pack, from, sizeof pack);
      return __builtin_convertvector(pack, V);
    }
  }
  [[gnu::always_inline]] static void put(T* to, V pack) { std::memcpy(to, &pack, sizeof pack); }
  [[nodiscard, gnu::always_inline]] static V all(T value) { return value - V{}; }

  [[nodiscard, gnu::always_inline]] static T least_lane(V pack) {
    if constexpr (Width == 1) {
      return pack;
    } else {
      return reduce_min(pack);
    }
  }

  [[nodiscard, gnu::always_inline]] static T least(const T* costs, Label labels) {
    V low = get(costs + labels - Width);
    for (Label k = 0; k < labels - Width; k += Width) low = vmin(low, get(costs + k));
    return least_lane(low);
  }

  [[gnu::always_inline]] static void potts(const T* in, T* out, Label labels, T weight) {
    const V ceiling = all(least(in, labels) + weight);
    for (Label k = 0; k < labels - Width; k += Width) put(out + k, vmin(get(in + k), ceiling));
    put(out + labels - Width, vmin(get(in + labels - Width), ceiling));
  }

  template <int Power>
  [[gnu::always_inline]] static void truncated(const T* in, T* out, Label labels, T weight, T limit) {
    if constexpr (Width > 1) {
      if (labels == Width) return put(out, truncated_pack<Power>(get(in), weight, limit));
      if (std::min(limit, power<Power>(labels)) <= power<Power>(max_reach + 1)) {
        return truncated_band<Power>(in, out, labels, weight, limit);
      }
    }
    distance_transform<Power>(in, out, labels, weight, limit);
  }

  /// At least `Width` columns.
  template <Cost Stored>
  static void to_columns(const T* in, T* out, const Stored* table, Label rows, Label columns, T weight) {
    for (Label next = 0; next < columns; next += Width) {
      const Label k = std::min(next, columns - Width);
      const Stored* row = table + k;
      V low = get(row) * weight + in[0];
      for (Label a = 1; a < rows; ++a) low = vmin(low, get(row += columns) * weight + in[a]);
      put(out + k, low);
    }
  }

  /// At least `Width` columns.
  template <Cost Stored>
  static void to_rows(const T* in, T* out, const Stored* table, Label rows, Label columns, T weight) {
    const Label last = columns - Width;
    const V tail = get(in + last);
    for (Label a = 0; a < rows; ++a, table += columns) {
      V low = get(table + last) * weight + tail;
      for (Label k = 0; k < last; k += Width) low = vmin(low, get(table + k) * weight + get(in + k));
      out[a] = least_lane(low);
    }
  }

 private:
  /// Up to this distance, trying every shift beats the scalar transform.
  static constexpr int max_reach = 4 * Width;

  template <int Power>
  [[nodiscard]] static T power(Label distance) {
    const auto d = static_cast<T>(distance);
    return Power == 1 ? d : d * d;
  }

  /// Step d lets each label take from its neighbours at the price d^Power - (d - 1)^Power. The prices do not fall, so
  /// the cheapest way across d labels is by the first d steps.
  template <int Power>
  [[nodiscard, gnu::always_inline]] static V truncated_pack(V costs, T weight, T limit) {
    const V ceiling = all(least_lane(costs) + weight * limit);
    const T reach = vmin(limit, power<Power>(Width));
    // NOLINTNEXTLINE(bugprone-float-loop-counter): small whole numbers are exact
    for (T d = 1; (Power == 1 ? d : d * d) < reach; ++d) {
      const T price = Power == 1 ? weight : weight * (2 * d - 1);
      costs = vmin(costs, least_neighbour(costs, std::make_integer_sequence<int, Width>{}) + price);
    }
    return vmin(costs, ceiling);
  }

  template <int... I>
  [[nodiscard, gnu::always_inline]] static V least_neighbour(V costs, std::integer_sequence<int, I...> /*lanes*/) {
    const V left = __builtin_shufflevector(costs, costs, (I > 0 ? I - 1 : I)...);
    const V right = __builtin_shufflevector(costs, costs, (I + 1 < Width ? I + 1 : I)...);
    return vmin(left, right);
  }

  /// Tries every shift whose cost is below the limit, on a copy of `in` that has +inf beyond its ends.
  template <int Power>
  [[gnu::noinline]] static void truncated_band(const T* in, T* out, Label labels, T weight, T limit) {
    constexpr Label chunk = 256;
    Label reach = 0;
    while (reach + 1 < labels && power<Power>(reach + 1) < limit) ++reach;
    const V ceiling = all(least(in, labels) + weight * limit);
    std::array<T, chunk + 2 * max_reach> window;
    T* const centre = window.data() + max_reach;
    for (Label next = 0; next < labels; next += chunk) {
      const Label first = std::min(next, labels - Width);
      const Label count = std::min(chunk, labels - first);
      for (Label k = 0; k < reach; k += Width) {
        put(centre - k - Width, all(infinity));
        put(centre + count + k, all(infinity));
      }
      const Label begin = -std::min(reach, first);
      const Label end = std::min(count + reach, labels - first);
      for (Label k = begin; k < end - Width; k += Width) put(centre + k, get(in + first + k));
      put(centre + end - Width, get(in + first + end - Width));
      for (Label step = 0; step < count; step += Width) {
        const Label k = std::min(step, count - Width);
        V low = vmin(get(centre + k), ceiling);
        for (Label d = 1; d <= reach; ++d) {
          low = vmin(low, vmin(get(centre + k - d), get(centre + k + d)) + weight * power<Power>(d));
        }
        put(out + first + k, low);
      }
    }
  }
};

/// Calls `use(kernels)` with the widest kernels that `labels` fill.
template <Cost T, class Use>
[[gnu::always_inline]] inline auto with_pair_kernels(Label labels, Use use) {
  constexpr int wide = lanes<T>;
  constexpr int narrow = 16 / sizeof(T);
  if (labels >= wide) return use(PairKernels<T, wide>{});
  if (labels >= narrow) return use(PairKernels<T, narrow>{});
  return use(PairKernels<T, 1>{});
}

template <Cost T>
[[nodiscard]] T least_cost(const T* costs, Label labels) {
  return with_pair_kernels<T>(labels, [&](auto kernels) { return kernels.least(costs, labels); });
}

/// The cost is 1 where the labels differ.
template <Cost T>
void potts_message(const T* in, T* out, Label labels, T weight) {
  with_pair_kernels<T>(labels, [&](auto kernels) { kernels.potts(in, out, labels, weight); });
}

/// The cost is `min(|a - b|^Power, limit)`, for a power of 1 or 2. The limit may be +inf. It takes linear time.
template <int Power, Cost T>
void truncated_message(const T* in, T* out, Label labels, T weight, T limit) {
  with_pair_kernels<T>(labels,
                       [&](auto kernels) { kernels.template truncated<Power>(in, out, labels, weight, limit); });
}

/// From the first variable of a table to the second: `in` has `rows` costs and `out` has `columns`.
template <Cost T, Cost Stored>
void table_message_to_columns(const T* in, T* out, const Stored* table, Label rows, Label columns, T weight) {
  with_pair_kernels<T>(columns, [&](auto kernels) { kernels.to_columns(in, out, table, rows, columns, weight); });
}

/// From the second variable of a table to the first: `in` has `columns` costs and `out` has `rows`.
template <Cost T, Cost Stored>
void table_message_to_rows(const T* in, T* out, const Stored* table, Label rows, Label columns, T weight) {
  with_pair_kernels<T>(columns, [&](auto kernels) { kernels.to_rows(in, out, table, rows, columns, weight); });
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
