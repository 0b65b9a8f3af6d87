// Vectors of bytes and of 16-bit words, for narrow messages. Loads and stores are unaligned.
#pragma once

#include <cstdint>

#include "quadrille/core/detail/simd.hpp"

// AVX has no wide integers, and AVX-512F no wide bytes.
#if QUADRILLE_KERNEL_BYTES == 64 && (QUADRILLE_NARROWEST < 64 || defined(__AVX512BW__))
#define QUADRILLE_BYTE_LANES 64
#define QUADRILLE_X86(name) _mm512_##name
#elif QUADRILLE_KERNEL_BYTES >= 32 && (QUADRILLE_NARROWEST < 32 || defined(__AVX2__))
#define QUADRILLE_BYTE_LANES 32
#define QUADRILLE_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define QUADRILLE_BYTE_LANES 16
#define QUADRILLE_X86(name) _mm_##name
#else
#define QUADRILLE_BYTE_LANES 16
#ifdef __aarch64__
#include <arm_neon.h>
#endif
#endif

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

inline constexpr std::size_t byte_lanes = QUADRILLE_BYTE_LANES, word_lanes = byte_lanes / 2;

using Bytes = Pack<std::uint8_t, byte_lanes>;
using Words = Pack<std::int16_t, byte_lanes>;
/// Eight bytes to a lane. It is also the type that x86's intrinsics take.
using Octets = Pack<long long, byte_lanes>;

/// A pack of any type, or one number.
template <class V>
[[nodiscard]] inline V load_as(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
inline void store_as(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

/// Loads a pack once for several uses. GCC would fold a load into each of them, and loads are scarcer than registers.
[[nodiscard]] inline Bytes load_once(const void* from) {
  auto bytes = load_as<Bytes>(from);
#if defined(QUADRILLE_X86) && !defined(__clang__)
  asm("" : "+v"(bytes));
#endif
  return bytes;
}

/// `min(a + b, 255)`.
[[nodiscard]] inline Bytes saturated_sum(Bytes a, Bytes b) {
#ifdef QUADRILLE_X86
  return Bytes(QUADRILLE_X86(adds_epu8)(Octets(a), Octets(b)));
#elif defined(__aarch64__)
  return Bytes(vqaddq_u8(uint8x16_t(a), uint8x16_t(b)));
#else
  return a + vmin(b, ~a);
#endif
}

/// `max(a - b, 0)`.
[[nodiscard]] inline Bytes saturated_difference(Bytes a, Bytes b) {
#ifdef QUADRILLE_X86
  return Bytes(QUADRILLE_X86(subs_epu8)(Octets(a), Octets(b)));
#else
  return a - vmin(a, b);
#endif
}

/// `a - b`, cut off at the ends of 16 bits.
[[nodiscard]] inline Words saturated_difference(Words a, Words b) {
#ifdef QUADRILLE_X86
  return Words(QUADRILLE_X86(subs_epi16)(Octets(a), Octets(b)));
#elif defined(__aarch64__)
  return Words(vqsubq_s16(int16x8_t(a), int16x8_t(b)));
#else
  return vmin(vmax(a, INT16_MIN + vmax(b, Words{})), INT16_MAX + vmin(b, Words{})) - b;
#endif
}

/// The sum of `|a - b|` over each eight bytes.
[[nodiscard]] inline Octets distances(Bytes a, Bytes b) {
#ifdef QUADRILLE_X86
  return QUADRILLE_X86(sad_epu8)(Octets(a), Octets(b));
#elif defined(__aarch64__)
  return Octets(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vabdq_u8(uint8x16_t(a), uint8x16_t(b))))));
#else
  const Bytes gaps = vmax(a, b) - vmin(a, b);
  Octets sums{};
  for (std::size_t k = 0; k < byte_lanes; ++k) sums[k / 8] += gaps[k];
  return sums;
#endif
}

/// The product of the two unsigned halves of each lane.
[[nodiscard]] inline Octets half_products(Octets a) {
  using Unsigned = Pack<std::uint64_t, byte_lanes>;
  const Unsigned high = Unsigned(a) >> 32;
#if QUADRILLE_BYTE_LANES == 64
  return _mm512_maskz_mul_epu32(0xFF, a, Octets(high));
#elif defined(QUADRILLE_X86)
  return QUADRILLE_X86(mul_epu32)(a, Octets(high));
#else
  return Octets((Unsigned(a) & UINT32_MAX) * high);
#endif
}

/// `word_lanes` signed bytes.
[[nodiscard]] inline Words load_widened(const std::int8_t* from) {
#if QUADRILLE_BYTE_LANES > 16
  return Words(QUADRILLE_X86(cvtepi8_epi16)(load_as<Pack<long long, word_lanes>>(from)));
#elif defined(QUADRILLE_X86)
  const Octets low = {load_as<long long>(from), 0};
  return Words(_mm_unpacklo_epi8(low, low)) >> 8;
#else
  return __builtin_convertvector(load_as<Pack<std::int8_t, word_lanes>>(from), Words);
#endif
}

/// The words of `low` and then of `high` as signed bytes, cut off at -128 and 127.
[[nodiscard]] inline Bytes narrowed(Words low, Words high) {
#ifdef QUADRILLE_X86
  const Octets mixed = QUADRILLE_X86(packs_epi16)(Octets(low), Octets(high));
#if QUADRILLE_BYTE_LANES == 64
  return Bytes(__builtin_shufflevector(mixed, mixed, 0, 2, 4, 6, 1, 3, 5, 7));
#elif QUADRILLE_BYTE_LANES == 32
  return Bytes(__builtin_shufflevector(mixed, mixed, 0, 2, 1, 3));
#else
  return Bytes(mixed);
#endif
#elif defined(__aarch64__)
  return Bytes(vqmovn_high_s16(vqmovn_s16(int16x8_t(low)), int16x8_t(high)));
#else
  Bytes bytes{};
  for (std::size_t k = 0; k < byte_lanes; ++k)
    bytes[k] = static_cast<std::uint8_t>(vmin(vmax<int>((k < word_lanes ? low : high)[k % word_lanes], -128), 127));
  return bytes;
#endif
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
