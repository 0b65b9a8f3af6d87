// A few costs, one for each label, in as many vector registers as they take.
#pragma once

#include <array>

#include "quadrille/passing/detail/pair_messages.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// NaN becomes +inf.
template <Cost Real, class V>
[[nodiscard, gnu::always_inline]] inline V or_forbidden(V costs) {
  return vmin(costs, static_cast<Real>(infinity) - V{});
}

/// A whole row of 4 or 16 labels, or a piece of a longer one. Its loops are unrolled, so that it never lies in memory.
template <Cost Real, Label Length>
class CostRow {
 public:
  using K = PairKernels<Real, std::min<int>(Length, lanes<Real>)>;
  using V = typename K::V;

  [[nodiscard, gnu::always_inline]] static CostRow get(const Real* from) {
    CostRow row;
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) row.packs_[i] = K::get(from + i * K::width);
    return row;
  }

  /// -inf for so many labels, and +inf beyond them.
  [[nodiscard, gnu::always_inline]] static CostRow padding(Label labels) {
    constexpr Real high = std::numeric_limits<Real>::infinity();
    static constexpr std::array<Real, 32> edge = {
        -high, -high, -high, -high, -high, -high, -high, -high, -high, -high, -high, -high, -high, -high, -high, -high,
        high,  high,  high,  high,  high,  high,  high,  high,  high,  high,  high,  high,  high,  high,  high,  high};
    return get(&edge[16 - std::clamp(labels, 0, 16)]);
  }

  [[gnu::always_inline]] static void prefetch(const Real* from) {
    __builtin_prefetch(from);
    if constexpr (Length * sizeof(Real) > cache_line) __builtin_prefetch(from + Length / 2);
  }

  [[gnu::always_inline]] void put(Real* to) const {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) K::put(to + i * K::width, packs_[i]);
  }

  [[gnu::always_inline]] void raise_to(const CostRow& floor) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) packs_[i] = vmax(packs_[i], floor.packs_[i]);
  }

  [[gnu::always_inline]] void add(const Real* message) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) packs_[i] += K::get(message + i * K::width);
  }

  /// A pack whose least lane is the least cost.
  [[nodiscard, gnu::always_inline]] V folded() const {
    V low = packs_[0];
#pragma GCC unroll 8
    for (int i = 1; i < count; ++i) low = vmin(low, packs_[i]);
    return low;
  }

  /// What a belief moves into an edge: a part of what is above its least, less the message that came out of the edge.
  [[nodiscard, gnu::always_inline]] CostRow outgoing(V least, Real part, const Real* message) const {
    CostRow row;
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i)
      row.packs_[i] = or_forbidden<Real>((packs_[i] - least) * part - K::get(message + i * K::width));
    return row;
  }

  /// Lowers the row to its least plus `height`. That is the message of Potts, and the first step of any distance's.
  [[gnu::always_inline]] void truncate(Real height) {
    const V ceiling = K::least_everywhere(folded()) + height;
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) packs_[i] = vmin(packs_[i], ceiling);
  }

  /// The distance transform for `weight * |a - b|`.
  [[gnu::always_inline]] void transform_linear(Real weight) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) packs_[i] = K::linear_pack(packs_[i], weight);
    const std::array<V, count> within = packs_;
    V below = K::template spread<K::width - 1>(within[0]);
    V above = K::template spread<0>(within[count - 1]);
#pragma GCC unroll 8
    for (int i = 1; i < count; ++i) {
      const int j = count - 1 - i;
      packs_[i] = vmin(packs_[i], below + K::rising() * weight);
      packs_[j] = vmin(packs_[j], above + K::falling() * weight);
      below = vmin(K::template spread<K::width - 1>(within[i]), below + weight * K::width);
      above = vmin(K::template spread<0>(within[j]), above + weight * K::width);
    }
  }

  /// The same for `weight * (a - b)^2`, where that is under the weighted limit. Step d lets each label take from its
  /// neighbours at the price d^2 - (d - 1)^2. The prices rise, so the cheapest way across d labels is by the first d.
  [[gnu::always_inline]] void transform_quadratic(Real weight, Real limit) {
    const Real reach = vmin(limit, Real{Length * Length});
    for (int d = 1; static_cast<Real>(d * d) < reach; ++d) {
      const Real price = weight * static_cast<Real>(2 * d - 1);
      const std::array<V, count> old = packs_;
      const V outside = K::all(infinity);
#pragma GCC unroll 8
      for (int i = 0; i < count; ++i) {
        const V nearest =
            K::least_neighbour(i > 0 ? old[i - 1] : outside, old[i], i + 1 < count ? old[i + 1] : outside);
        packs_[i] = vmin(old[i], nearest + price);
      }
    }
  }

 private:
  static constexpr int count = Length / K::width;

  std::array<V, count> packs_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
