// Vectors as wide as the build allows, on the vector extensions of GCC and Clang. Loads and stores are unaligned, so
// nothing that is stored depends on `-march`.
#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "quadrille/core/types.hpp"

namespace quadrille::detail {

#if defined(__AVX512F__)
inline constexpr std::size_t vector_bytes = 64;
#elif defined(__AVX__)
inline constexpr std::size_t vector_bytes = 32;
#else
inline constexpr std::size_t vector_bytes = 16;
#endif

/// The widest vector of any build. Pad stored rows to this, and layouts are the same everywhere.
inline constexpr std::size_t cache_line = 64;

template <class T, std::size_t Bytes>
struct PackOf {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

/// `lanes<T>` values with the arithmetic operators, comparisons, `?:` and `[]`.
template <class T, std::size_t Bytes = vector_bytes>
using Pack = typename PackOf<T, Bytes>::Type;

template <class T>
inline constexpr std::size_t lanes = vector_bytes / sizeof(T);

/// `count` rounded up to whole cache lines of T.
template <class T>
[[nodiscard]] constexpr std::size_t padded(std::size_t count) {
  constexpr std::size_t line = cache_line / sizeof(T);
  return (count + line - 1) / line * line;
}

template <class T>
[[nodiscard]] inline Pack<T> load(const T* from) {
  Pack<T> pack;
  std::memcpy(&pack, from, sizeof pack);
  return pack;
}

template <class T>
inline void store(T* to, Pack<T> pack) {
  std::memcpy(to, &pack, sizeof pack);
}

template <class T>
[[nodiscard]] inline Pack<T> broadcast(T value) {
  return value - Pack<T>{};
}

/// `a < b ? a : b` in each lane, or of two scalars; so `b` where either is NaN. GCC 12 makes a compare and a blend of
/// the plain form, and warns falsely in the unmasked AVX-512 intrinsics.
template <class V>
[[nodiscard]] inline V vmin(V a, V b) {
#ifdef __AVX512F__
  if constexpr (std::same_as<V, Pack<float, 64>>) return _mm512_maskz_min_ps(0xFFFF, a, b);
  if constexpr (std::same_as<V, Pack<double, 64>>) return _mm512_maskz_min_pd(0xFF, a, b);
#endif
#ifdef __AVX__
  if constexpr (std::same_as<V, Pack<float, 32>>) return _mm256_min_ps(a, b);
  if constexpr (std::same_as<V, Pack<double, 32>>) return _mm256_min_pd(a, b);
#endif
#ifdef __SSE2__
  if constexpr (std::same_as<V, Pack<float, 16>>) return _mm_min_ps(a, b);
  if constexpr (std::same_as<V, Pack<double, 16>>) return _mm_min_pd(a, b);
#endif
  return a < b ? a : b;
}

/// `a > b ? a : b` in each lane, or of two scalars.
template <class V>
[[nodiscard]] inline V vmax(V a, V b) {
#ifdef __AVX512F__
  if constexpr (std::same_as<V, Pack<float, 64>>) return _mm512_maskz_max_ps(0xFFFF, a, b);
  if constexpr (std::same_as<V, Pack<double, 64>>) return _mm512_maskz_max_pd(0xFF, a, b);
#endif
#ifdef __AVX__
  if constexpr (std::same_as<V, Pack<float, 32>>) return _mm256_max_ps(a, b);
  if constexpr (std::same_as<V, Pack<double, 32>>) return _mm256_max_pd(a, b);
#endif
#ifdef __SSE2__
  if constexpr (std::same_as<V, Pack<float, 16>>) return _mm_max_ps(a, b);
  if constexpr (std::same_as<V, Pack<double, 16>>) return _mm_max_pd(a, b);
#endif
  return a > b ? a : b;
}

/// A bit for each lane, set where `a < b`.
template <class V>
[[nodiscard]] inline std::uint32_t lanes_below(V a, V b) {
#ifdef __AVX512F__
  if constexpr (std::same_as<V, Pack<float, 64>>) return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
  if constexpr (std::same_as<V, Pack<double, 64>>) return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#endif
  std::uint32_t bits = 0;
  for (std::size_t k = 0; k < sizeof(V) / sizeof(a[0]); ++k) bits |= static_cast<std::uint32_t>(a[k] < b[k]) << k;
  return bits;
}

/// Combines all lanes, half with half. `combine` takes packs of any width, and scalars.
template <class V, class Combine>
[[nodiscard]] inline auto reduce_lanes(V pack, Combine combine) {
  using T = std::remove_cvref_t<decltype(pack[0])>;
  if constexpr (sizeof(V) == 2 * sizeof(T)) {
    return combine(T{pack[0]}, T{pack[1]});
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      const Pack<T, sizeof(V) / 2> low = __builtin_shufflevector(pack, pack, I...);
      const Pack<T, sizeof(V) / 2> high = __builtin_shufflevector(pack, pack, (I + sizeof...(I))...);
      return reduce_lanes(combine(low, high), combine);
    }(std::make_index_sequence<sizeof(V) / sizeof(T) / 2>{});
  }
}

template <class V>
[[nodiscard]] inline auto reduce_min(V pack) {
  return reduce_lanes(pack, [](auto a, auto b) { return vmin(a, b); });
}

template <class V>
[[nodiscard]] inline auto reduce_max(V pack) {
  return reduce_lanes(pack, [](auto a, auto b) { return vmax(a, b); });
}

template <class V>
[[nodiscard]] inline auto reduce_sum(V pack) {
  return reduce_lanes(pack, [](auto a, auto b) { return a + b; });
}

template <class T>
struct CacheLineAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  CacheLineAllocator() = default;
  template <class U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{cache_line}));
  }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, std::align_val_t{cache_line}); }
  friend bool operator==(CacheLineAllocator, CacheLineAllocator) { return true; }
};

/// A vector that starts on a cache line, so that no pack of a padded row straddles two.
template <class T>
using Buffer = std::vector<T, CacheLineAllocator<T>>;

}  // namespace quadrille::detail
