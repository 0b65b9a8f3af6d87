// Vectors for the kernels, on the vector extensions of GCC and Clang. Loads and stores are unaligned.
//
// A header of kernels puts its code between QUADRILLE_BEGIN_KERNELS and QUADRILLE_END_KERNELS, in the namespace
// QUADRILLE_KERNELS. Only that code is compiled for a wider instruction set than the flags allow, and only under names
// of its own. All that it includes keeps the flags, so the linker cannot hand a wide instruction to another caller.
#pragma once

#include <cstring>
#include <utility>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/core/types.hpp"

#if QUADRILLE_KERNEL_BYTES > 16
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#if QUADRILLE_KERNEL_BYTES == 64
#define QUADRILLE_KERNELS QUADRILLE_ISA::inline bytes64
#define QUADRILLE_TARGET "avx2,fma,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl"
#elif QUADRILLE_KERNEL_BYTES == 32
#define QUADRILLE_KERNELS QUADRILLE_ISA::inline bytes32
#define QUADRILLE_TARGET "avx2,fma,bmi,bmi2,popcnt"
#else
#define QUADRILLE_KERNELS QUADRILLE_ISA::inline bytes16
#endif

#define QUADRILLE_PRAGMA(text) _Pragma(QUADRILLE_QUOTE(text))
#if QUADRILLE_KERNEL_BYTES == QUADRILLE_NARROWEST
#define QUADRILLE_BEGIN_KERNELS
#define QUADRILLE_END_KERNELS
#elif defined(__clang__)
#define QUADRILLE_BEGIN_KERNELS \
  QUADRILLE_PRAGMA(clang attribute push(__attribute__((target(QUADRILLE_TARGET))), apply_to = function))
#define QUADRILLE_END_KERNELS QUADRILLE_PRAGMA(clang attribute pop)
#else
#define QUADRILLE_BEGIN_KERNELS QUADRILLE_PRAGMA(GCC push_options) QUADRILLE_PRAGMA(GCC target(QUADRILLE_TARGET))
#define QUADRILLE_END_KERNELS QUADRILLE_PRAGMA(GCC pop_options)
#endif

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

inline constexpr std::size_t vector_bytes = QUADRILLE_KERNEL_BYTES;

template <class T, std::size_t Bytes>
struct PackOf {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

/// `lanes<T>` values with the arithmetic operators, comparisons, `?:` and `[]`.
template <class T, std::size_t Bytes = vector_bytes>
using Pack = typename PackOf<T, Bytes>::Type;

template <class T>
inline constexpr std::size_t lanes = vector_bytes / sizeof(T);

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
#if QUADRILLE_KERNEL_BYTES >= 64
  if constexpr (std::same_as<V, Pack<float, 64>>) return _mm512_maskz_min_ps(0xFFFF, a, b);
  if constexpr (std::same_as<V, Pack<double, 64>>) return _mm512_maskz_min_pd(0xFF, a, b);
#endif
#if QUADRILLE_KERNEL_BYTES >= 32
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
#if QUADRILLE_KERNEL_BYTES >= 64
  if constexpr (std::same_as<V, Pack<float, 64>>) return _mm512_maskz_max_ps(0xFFFF, a, b);
  if constexpr (std::same_as<V, Pack<double, 64>>) return _mm512_maskz_max_pd(0xFF, a, b);
#endif
#if QUADRILLE_KERNEL_BYTES >= 32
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
#if QUADRILLE_KERNEL_BYTES >= 64
  if constexpr (std::same_as<V, Pack<float, 64>>) return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
  if constexpr (std::same_as<V, Pack<double, 64>>) return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#endif
#if QUADRILLE_KERNEL_BYTES >= 32
  if constexpr (std::same_as<V, Pack<float, 32>>) return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ));
  if constexpr (std::same_as<V, Pack<double, 32>>) return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ));
#endif
#ifdef __SSE2__
  if constexpr (std::same_as<V, Pack<float, 16>>) return _mm_movemask_ps(_mm_cmplt_ps(a, b));
  if constexpr (std::same_as<V, Pack<double, 16>>) return _mm_movemask_pd(_mm_cmplt_pd(a, b));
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

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
