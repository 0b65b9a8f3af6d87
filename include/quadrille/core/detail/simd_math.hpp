// Exponentials and logarithms of packs, to about the precision of T. Eigen's own make GCC 12 warn under AVX-512, which
// would break a user's build with -Werror.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "quadrille/core/detail/simd.hpp"

namespace quadrille::detail {

template <Cost T>
struct FloatBits {
  using Word = std::conditional_t<std::same_as<T, float>, std::int32_t, std::int64_t>;
  static constexpr int fraction = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
};

/// Returns the mantissas, in [1, 2), of positive normal numbers, and adds their exponents to `exponents`.
template <Cost T>
[[nodiscard]] inline Pack<T> split_exponent(Pack<T> pack, Pack<T>& exponents) {
  using Bits = FloatBits<T>;
  using Word = typename Bits::Word;
  const auto bits = std::bit_cast<Pack<Word>>(pack);
  exponents += __builtin_convertvector((bits >> Bits::fraction) - Bits::bias, Pack<T>);
  return std::bit_cast<Pack<T>>((bits & ((Word{1} << Bits::fraction) - 1)) | std::bit_cast<Word>(T{1}));
}

/// For arguments whose exponential is a normal number: 2^n times the Taylor series of what is left.
template <Cost T>
[[nodiscard]] inline Pack<T> vexp(Pack<T> x) {
  using Bits = FloatBits<T>;
  const auto biased =
      __builtin_convertvector(x * std::numbers::log2e_v<T> + (Bits::bias + T{0.5}), Pack<typename Bits::Word>);
  const Pack<T> rest = x - __builtin_convertvector(biased - Bits::bias, Pack<T>) * std::numbers::ln2_v<T>;
  Pack<T> series = broadcast(T{1});
#pragma GCC unroll 13
  for (int k = std::same_as<T, float> ? 7 : 13; k > 0; --k) series = 1 + series * (rest * (1 / static_cast<T>(k)));
  return series * std::bit_cast<Pack<T>>(biased << Bits::fraction);
}

/// For positive normal numbers: the exponent, and `2 atanh((m - 1) / (m + 1))` of a mantissa m near 1.
template <Cost T>
[[nodiscard]] inline Pack<T> vlog(Pack<T> x) {
  Pack<T> exponent{};
  Pack<T> mantissa = split_exponent<T>(x, exponent);
  const auto high = mantissa > std::numbers::sqrt2_v<T>;
  mantissa = high ? mantissa / 2 : mantissa;
  exponent = high ? exponent + 1 : exponent;
  const Pack<T> z = (mantissa - 1) / (mantissa + 1);
  Pack<T> series{};
#pragma GCC unroll 11
  for (int k = std::same_as<T, float> ? 9 : 21; k > 0; k -= 2) series = series * (z * z) + 2 / static_cast<T>(k);
  return exponent * std::numbers::ln2_v<T> + z * series;
}

}  // namespace quadrille::detail
