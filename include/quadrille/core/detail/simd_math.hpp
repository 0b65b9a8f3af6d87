// Exponentials and logarithms of packs, to about the precision of T. Eigen's own make GCC 12 warn under AVX-512, which
// would break a user's build with -Werror. A pack must not pass through `std::bit_cast`, which is no kernel.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "quadrille/core/detail/simd.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The layout of an IEEE number. Exponents pass between integers and numbers through the low bits of `whole`: only
/// AVX-512 can convert integers of 64 bits.
template <Cost T>
struct FloatBits {
  using Word = std::conditional_t<std::same_as<T, float>, std::uint32_t, std::uint64_t>;
  static constexpr int fraction = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  /// The numbers from this to its double are the whole ones.
  static constexpr T whole = static_cast<T>(Word{1} << fraction);
};

/// Returns the mantissas, in [1, 2), of positive normal numbers, and adds their exponents to `exponents`.
template <Cost T>
[[nodiscard]] inline Pack<T> split_exponent(Pack<T> pack, Pack<T>& exponents) {
  using Bits = FloatBits<T>;
  using Word = typename Bits::Word;
  const auto bits = __builtin_bit_cast(Pack<Word>, pack);
  const Pack<Word> biased = (bits >> Bits::fraction) | __builtin_bit_cast(Word, Bits::whole);
  exponents += __builtin_bit_cast(Pack<T>, biased) - (Bits::whole + Bits::bias);
  return __builtin_bit_cast(Pack<T>, (bits & ((Word{1} << Bits::fraction) - 1)) | __builtin_bit_cast(Word, T{1}));
}

/// For arguments whose exponential is a normal number: 2^n times the Taylor series of what is left.
template <Cost T>
[[nodiscard]] inline Pack<T> vexp(Pack<T> x) {
  using Bits = FloatBits<T>;
  const Pack<T> biased = x * std::numbers::log2e_v<T> + (Bits::whole + Bits::bias);
  const Pack<T> rest = x - (biased - (Bits::whole + Bits::bias)) * std::numbers::ln2_v<T>;
  constexpr int degree = std::same_as<T, float> ? 7 : 13;
  double factorial = std::same_as<T, float> ? 5040 : 6227020800;
  Pack<T> series = broadcast(static_cast<T>(1 / factorial));
#pragma GCC unroll 13
  for (int k = degree; k > 0; --k) {
    factorial /= k;
    series = series * rest + static_cast<T>(1 / factorial);
  }
  const auto power = __builtin_bit_cast(Pack<typename Bits::Word>, biased) << Bits::fraction;
  return series * __builtin_bit_cast(Pack<T>, power);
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

using Doubles = Pack<double>;

/// e^x for x up to 708, and 0 below -708. NaN, the gap between two infinite costs, gives e^-708.
[[nodiscard]] inline Doubles exp_of(Doubles x) {
  const Doubles clamped = vmin(vmax(x, broadcast(-708.0)), broadcast(708.0));
  return x < clamped ? Doubles{} : vexp<double>(clamped);
}

/// ln x for a normal x, and -inf for 0.
[[nodiscard]] inline Doubles log_of(Doubles x) { return x > 0 ? vlog<double>(x) : broadcast(-infinity); }

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
