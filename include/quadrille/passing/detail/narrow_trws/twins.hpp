// Pairs of 16-byte vectors. AVX2 holds a pair in one register, and most of its instructions treat the halves apart.
#pragma once

#include "quadrille/core/detail/simd_bytes.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS::twin {

using HalfBytes = Pack<std::uint8_t, 16>;
using HalfWords = Pack<std::int16_t, 16>;

#if QUADRILLE_BYTE_LANES >= 32

using Bytes = Pack<std::uint8_t, 32>;
using Words = Pack<std::int16_t, 32>;

[[nodiscard]] inline Bytes join(HalfBytes first, HalfBytes second) {
  return Bytes(_mm256_set_m128i(__m128i(second), __m128i(first)));
}
[[nodiscard]] inline HalfBytes first(Bytes a) { return HalfBytes(_mm256_castsi256_si128(__m256i(a))); }
[[nodiscard]] inline HalfBytes second(Bytes a) { return HalfBytes(_mm256_extracti128_si256(__m256i(a), 1)); }
/// The first halves of two pairs, and their second halves.
[[nodiscard]] inline Words firsts(Words a, Words b) {
  return Words(_mm256_permute2x128_si256(__m256i(a), __m256i(b), 0x20));
}
[[nodiscard]] inline Words seconds(Words a, Words b) {
  return Words(_mm256_permute2x128_si256(__m256i(a), __m256i(b), 0x31));
}
using Sums = Pack<std::int32_t, 32>;
/// Adds the word that fills each half to that half of `sums`.
inline void add_halves(Words filled, Sums& sums) { sums += Sums(filled) >> 16; }
[[nodiscard]] inline std::int64_t total(Sums sums) { return std::int64_t{sums[0]} + sums[4]; }
[[nodiscard]] inline int first_word(Words a) { return a[0]; }

[[nodiscard]] inline Words all(int word) { return Words(_mm256_set1_epi16(static_cast<std::int16_t>(word))); }
[[nodiscard]] inline Words widened(HalfBytes a) { return Words(_mm256_cvtepu8_epi16(__m128i(a))); }
/// In each half the words of `low` and then those of `high`, which are at least 0, cut off at 255.
[[nodiscard]] inline Bytes narrowed(Words low, Words high) {
  return Bytes(_mm256_packus_epi16(__m256i(low), __m256i(high)));
}
[[nodiscard]] inline Bytes min(Bytes a, Bytes b) { return Bytes(_mm256_min_epu8(__m256i(a), __m256i(b))); }
[[nodiscard]] inline Words min(Words a, Words b) { return Words(_mm256_min_epi16(__m256i(a), __m256i(b))); }
[[nodiscard]] inline Words max(Words a, Words b) { return Words(_mm256_max_epi16(__m256i(a), __m256i(b))); }
[[nodiscard]] inline Bytes saturated_sum(Bytes a, Bytes b) { return Bytes(_mm256_adds_epu8(__m256i(a), __m256i(b))); }
/// `a * b / 65536` of unsigned words.
[[nodiscard]] inline Words high_product(Words a, Words b) { return Words(_mm256_mulhi_epu16(__m256i(a), __m256i(b))); }
[[nodiscard]] inline Words halved(Words a) { return a >> 1; }
/// `chosen` where `a == b`, and elsewhere the greatest word.
[[nodiscard]] inline Words where_equal(Words a, Words b, Words chosen) { return a == b ? chosen : all(INT16_MAX); }
[[nodiscard]] inline Words times_256(Words a) { return Words(_mm256_slli_epi16(__m256i(a), 8)); }

/// In each half, the 16 bytes that start `Start` bytes into `low` and go on in `high`.
template <int Start>
[[nodiscard]] inline Bytes spliced(Bytes low, Bytes high) {
  return Bytes(_mm256_alignr_epi8(__m256i(high), __m256i(low), Start));
}

/// Each half filled with its least word.
[[nodiscard]] inline Words least_of_halves(Words a) {
  a = min(a, Words(spliced<8>(Bytes(a), Bytes(a))));
  a = min(a, Words(spliced<4>(Bytes(a), Bytes(a))));
  return min(a, Words(spliced<2>(Bytes(a), Bytes(a))));
}

#else  // The same, half by half.

template <class Half>
struct Pair {
  Half low, high;
};
using Bytes = Pair<HalfBytes>;
using Words = Pair<HalfWords>;

[[nodiscard]] inline Words operator+(Words a, Words b) { return {a.low + b.low, a.high + b.high}; }
[[nodiscard]] inline Words operator-(Words a, Words b) { return {a.low - b.low, a.high - b.high}; }

[[nodiscard]] inline Bytes join(HalfBytes first, HalfBytes second) { return {first, second}; }
[[nodiscard]] inline HalfBytes first(Bytes a) { return a.low; }
[[nodiscard]] inline HalfBytes second(Bytes a) { return a.high; }
[[nodiscard]] inline Words firsts(Words a, Words b) { return {a.low, b.low}; }
[[nodiscard]] inline Words seconds(Words a, Words b) { return {a.high, b.high}; }
using Sums = Pack<std::int32_t, 16>;
inline void add_halves(Words filled, Sums& sums) { sums += (Sums(filled.low) >> 16) + (Sums(filled.high) >> 16); }
[[nodiscard]] inline std::int64_t total(Sums sums) { return sums[0]; }
[[nodiscard]] inline int first_word(Words a) { return a.low[0]; }

[[nodiscard]] inline Words all(int word) {
  const HalfWords half = static_cast<std::int16_t>(word) - HalfWords{};
  return {half, half};
}

[[nodiscard]] inline Words widened(HalfBytes a) {
#ifdef __SSE2__
  return {HalfWords(_mm_unpacklo_epi8(__m128i(a), __m128i{})), HalfWords(_mm_unpackhi_epi8(__m128i(a), __m128i{}))};
#else
  return {__builtin_convertvector(__builtin_shufflevector(a, a, 0, 1, 2, 3, 4, 5, 6, 7), HalfWords),
          __builtin_convertvector(__builtin_shufflevector(a, a, 8, 9, 10, 11, 12, 13, 14, 15), HalfWords)};
#endif
}

[[nodiscard]] inline HalfBytes narrowed(HalfWords low, HalfWords high) {
#ifdef __SSE2__
  return HalfBytes(_mm_packus_epi16(__m128i(low), __m128i(high)));
#elif defined(__aarch64__)
  return HalfBytes(vqmovun_high_s16(vqmovun_s16(int16x8_t(low)), int16x8_t(high)));
#else
  HalfBytes bytes{};
  for (int k = 0; k < 16; ++k) bytes[k] = static_cast<std::uint8_t>(vmin<int>((k < 8 ? low : high)[k % 8], 255));
  return bytes;
#endif
}
[[nodiscard]] inline Bytes narrowed(Words low, Words high) {
  return {narrowed(low.low, high.low), narrowed(low.high, high.high)};
}

template <class Half>
[[nodiscard]] inline Pair<Half> min(Pair<Half> a, Pair<Half> b) {
  return {vmin(a.low, b.low), vmin(a.high, b.high)};
}
[[nodiscard]] inline Words max(Words a, Words b) { return {vmax(a.low, b.low), vmax(a.high, b.high)}; }
[[nodiscard]] inline Bytes saturated_sum(Bytes a, Bytes b) {
  return {detail::saturated_sum(a.low, b.low), detail::saturated_sum(a.high, b.high)};
}

[[nodiscard]] inline HalfWords high_product(HalfWords a, HalfWords b) {
#ifdef __SSE2__
  return HalfWords(_mm_mulhi_epu16(__m128i(a), __m128i(b)));
#else
  using Unsigned = Pack<std::uint16_t, 16>;
  using Wide = Pack<std::uint32_t, 32>;
  const Wide product = __builtin_convertvector(Unsigned(a), Wide) * __builtin_convertvector(Unsigned(b), Wide);
  return HalfWords(__builtin_convertvector(product >> 16, Unsigned));
#endif
}
[[nodiscard]] inline Words high_product(Words a, Words b) {
  return {high_product(a.low, b.low), high_product(a.high, b.high)};
}
[[nodiscard]] inline Words halved(Words a) { return {a.low >> 1, a.high >> 1}; }
[[nodiscard]] inline Words where_equal(Words a, Words b, Words chosen) {
  const HalfWords greatest = all(INT16_MAX).low;
  return {a.low == b.low ? chosen.low : greatest, a.high == b.high ? chosen.high : greatest};
}
[[nodiscard]] inline Words times_256(Words a) {
  using Unsigned = Pack<std::uint16_t, 16>;
  return {HalfWords(Unsigned(a.low) << 8), HalfWords(Unsigned(a.high) << 8)};
}

template <int Start>
[[nodiscard]] inline HalfBytes spliced(HalfBytes low, HalfBytes high) {
#ifdef __SSE2__
  return HalfBytes(_mm_srli_si128(__m128i(low), Start) | _mm_slli_si128(__m128i(high), 16 - Start));
#else
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(low, high, (Start + I)...);
  }(std::make_index_sequence<16>{});
#endif
}
template <int Start>
[[nodiscard]] inline Bytes spliced(Bytes low, Bytes high) {
  return {spliced<Start>(low.low, high.low), spliced<Start>(low.high, high.high)};
}

[[nodiscard]] inline HalfWords least_of_half(HalfWords a) {
  using Quads = Pack<std::int32_t, 16>;
  a = vmin(a, HalfWords(__builtin_shufflevector(Quads(a), Quads(a), 2, 3, 0, 1)));
  a = vmin(a, HalfWords(__builtin_shufflevector(Quads(a), Quads(a), 1, 0, 3, 2)));
  return vmin(a, HalfWords(__builtin_shufflevector(a, a, 1, 0, 3, 2, 5, 4, 7, 6)));
}
[[nodiscard]] inline Words least_of_halves(Words a) { return {least_of_half(a.low), least_of_half(a.high)}; }

#endif

[[nodiscard]] inline Words load_widened(const std::uint8_t* from) { return widened(load_as<HalfBytes>(from)); }
[[nodiscard]] inline Bytes load_halves(const std::uint8_t* first, const std::uint8_t* second) {
  return join(load_as<HalfBytes>(first), load_as<HalfBytes>(second));
}
/// Both halves filled with the least word of either.
[[nodiscard]] inline Words least_of_all(Words a) { return least_of_halves(min(firsts(a, a), seconds(a, a))); }

}  // namespace quadrille::detail::QUADRILLE_KERNELS::twin
QUADRILLE_END_KERNELS
