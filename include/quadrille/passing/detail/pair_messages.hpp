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

  /// The least lane in every lane.
  template <int Half = Width / 2>
  [[nodiscard, gnu::always_inline]] static V least_everywhere(V pack) {
    if constexpr (Half == 0) {
      return pack;
    } else {
      return least_everywhere<Half / 2>(vmin(pack, swap_blocks<Half>(pack, Lanes{})));
    }
  }

  /// One lane in every lane.
  template <int Lane>
  [[nodiscard, gnu::always_inline]] static V spread(V pack) {
    return spread<Lane>(pack, Lanes{});
  }

  /// Each lane's distance from the label before the pack, and from the one after it.
  [[nodiscard, gnu::always_inline]] static V rising() { return rising(Lanes{}); }
  [[nodiscard, gnu::always_inline]] static V falling() { return all(Width + 1) - rising(); }

  /// The linear distance transform within one pack. Once that of each block is known, a label needs only the nearest
  /// one of the block beside its own.
  template <int Block = 1>
  [[nodiscard, gnu::always_inline]] static V linear_pack(V costs, T weight) {
    if constexpr (Block == Width) {
      return costs;
    } else {
      return linear_pack<2 * Block>(join_blocks<Block>(costs, weight, Lanes{}), weight);
    }
  }

  /// The lesser neighbour of each label. `before` and `after` are the packs on either side.
  [[nodiscard, gnu::always_inline]] static V least_neighbour(V before, V costs, V after) {
    return least_neighbour(before, costs, after, Lanes{});
  }

  /// In this and the next two, the `ceiling` is the least of `in` plus the weighted limit.
  [[gnu::always_inline]] static void potts(const T* in, T* out, Label labels, T ceiling) {
    for (Label k = 0; k < labels - Width; k += Width) put(out + k, vmin(get(in + k), all(ceiling)));
    put(out + labels - Width, vmin(get(in + labels - Width), all(ceiling)));
  }

  /// Potts between two lists: target `b` has the value of source `matches[b] - 1`. `in[-1]` is +inf.
  [[gnu::always_inline]] static void matched(const T* in, const std::uint8_t* matches, T* out, Label targets,
                                             T ceiling) {
    for (Label next = 0; next < targets; next += Width) {
      const Label k = std::min(next, targets - Width);
      put(out + k, vmin(gather(in - 1, matches + k, Lanes{}), all(ceiling)));
    }
  }

  template <int Power>
  [[gnu::always_inline]] static void truncated(const T* in, T* out, Label labels, T weight, T limit, T ceiling) {
    if constexpr (Width > 1 && Power == 1) return linear(in, out, labels, weight, limit, ceiling);
    if constexpr (Width > 1 && Power == 2) {
      if (std::min(limit, square(labels)) <= square(max_reach + 1))
        return quadratic_band(in, out, labels, weight, limit, ceiling);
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
  using Lanes = std::make_integer_sequence<int, Width>;
  template <int... I>
  using Each = std::integer_sequence<int, I...>;

  /// Up to this distance, trying every shift beats the lower envelope of parabolas.
  static constexpr int max_reach = 4 * Width;

  [[nodiscard]] static T square(Label distance) { return static_cast<T>(distance) * static_cast<T>(distance); }

  template <int Half, int... I>
  [[nodiscard, gnu::always_inline]] static V swap_blocks(V pack, Each<I...> /*lanes*/) {
    return __builtin_shufflevector(pack, pack, (I ^ Half)...);
  }

  template <int Lane, int... I>
  [[nodiscard, gnu::always_inline]] static V spread(V pack, Each<I...> /*lanes*/) {
    return __builtin_shufflevector(pack, pack, (0 * I + Lane)...);
  }

  template <int... I>
  [[nodiscard, gnu::always_inline]] static V rising(Each<I...> /*lanes*/) {
    return V{static_cast<T>(I + 1)...};
  }

  template <int... I>
  [[nodiscard, gnu::always_inline]] static V gather(const T* from, const std::uint8_t* at, Each<I...> /*lanes*/) {
    return V{from[at[I]]...};
  }

  template <int Block, int... I>
  [[nodiscard, gnu::always_inline]] static V join_blocks(V costs, T weight, Each<I...> /*lanes*/) {
    constexpr V distances = {static_cast<T>((I & Block) != 0 ? I % Block + 1 : Block - I % Block)...};
    const V nearest = __builtin_shufflevector(costs, costs, (I / Block * Block + ((I & Block) != 0 ? -1 : Block))...);
    return vmin(costs, nearest + distances * weight);
  }

  template <int... I>
  [[nodiscard, gnu::always_inline]] static V least_neighbour(V before, V costs, V after, Each<I...> /*lanes*/) {
    return vmin(V{__builtin_shufflevector(before, costs, (I + Width - 1)...)},
                V{__builtin_shufflevector(costs, after, (I + 1)...)});
  }

  /// A sweep up the packs brings each all that lies below it, and the pack above. Only a limit that reaches further
  /// needs the sweep back down.
  [[gnu::noinline]] static void linear(const T* in, T* out, Label labels, T weight, T limit, T ceiling) {
    const V up = rising() * weight;
    const V down = falling() * weight;
    const V across = all(weight * Width);
    const V cap = all(ceiling);
    const Label whole = labels / Width * Width;
    V carry = cap;  // The cost of the label beside the pack.
    V own = linear_pack(get(in), weight);
    for (Label k = 0; k < whole; k += Width) {
      const V next = k + Width < whole ? linear_pack(get(in + k + Width), weight) : cap;
      put(out + k, vmin(vmin(own, cap), vmin(carry + up, spread<0>(next) + down)));
      carry = vmin(spread<Width - 1>(own), carry + across);
      own = next;
    }
    carry = cap;
    if (const Label last = labels - Width; whole < labels) {
      put(out + last, vmin(vmin(linear_pack(get(in + last), weight), cap), out[last - 1] + up));
      carry = all(out[whole]);
    }
    for (Label k = whole - Width, end = limit > Width ? 0 : k; k >= end; k -= Width) {
      own = get(out + k);
      put(out + k, vmin(own, carry + down));
      carry = vmin(spread<0>(own), carry + across);
    }
  }

  /// Tries every shift whose cost is below the limit, on a copy of `in` that has +inf beyond its ends.
  [[gnu::noinline]] static void quadratic_band(const T* in, T* out, Label labels, T weight, T limit, T ceiling) {
    constexpr Label chunk = 256;
    std::array<T, max_reach + 1> prices;
    Label reach = 0;
    for (; reach + 1 < labels && square(reach + 1) < limit; ++reach) prices[reach] = weight * square(reach + 1);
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
      for (Label step = 0; step < count; step += 2 * Width) {
        const T* const left = centre + std::min(step, count - Width);
        const T* const right = centre + std::min(step + Width, count - Width);
        V low_left = vmin(get(left), all(ceiling));
        V low_right = vmin(get(right), all(ceiling));
        for (Label d = 1; d <= reach; ++d) {
          low_left = vmin(low_left, vmin(get(left - d), get(left + d)) + prices[d - 1]);
          low_right = vmin(low_right, vmin(get(right - d), get(right + d)) + prices[d - 1]);
        }
        put(out + first + (left - centre), low_left);
        put(out + first + (right - centre), low_right);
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
  with_pair_kernels<T>(labels,
                       [&](auto kernels) { kernels.potts(in, out, labels, kernels.least(in, labels) + weight); });
}

/// See `PairKernels::matched`.
template <Cost T>
void matched_message(const T* in, const std::uint8_t* matches, T* out, Label targets, T ceiling) {
  with_pair_kernels<T>(targets, [&](auto kernels) { kernels.matched(in, matches, out, targets, ceiling); });
}

/// The cost is `min(|a - b|^Power, limit)`, for a power of 1 or 2. The limit may be +inf. It takes linear time.
template <int Power, Cost T>
void truncated_message(const T* in, T* out, Label labels, T weight, T limit) {
  with_pair_kernels<T>(labels, [&](auto kernels) {
    kernels.template truncated<Power>(in, out, labels, weight, limit, kernels.least(in, labels) + weight * limit);
  });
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
