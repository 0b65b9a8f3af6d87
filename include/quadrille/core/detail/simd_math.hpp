// Exponentials and logarithms of packs, to about the precision of T. Eigen's own make GCC 12 warn under AVX-512, which
// would break a user's build with -Werror. A pack must not pass through `std::bit_cast`, which is no kernel.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <numbers>

#include "quadrille/core/detail/simd.hpp"

namespace quadrille::detail {

/// The series of (exp(x) - 1) / x.
template <std::size_t Count>
[[nodiscard]] consteval std::array<double, Count> exp_terms() {
  std::array<double, Count> terms = {1};
  for (std::size_t k = 1; k < Count; ++k) terms[k] = terms[k - 1] / static_cast<double>(k + 1);
  return terms;
}

/// The series of 2 atanh(z) / z, in powers of z^2.
template <std::size_t Count>
[[nodiscard]] consteval std::array<double, Count> atanh_terms() {
  std::array<double, Count> terms = {};
  for (std::size_t k = 0; k < Count; ++k) terms[k] = 2 / static_cast<double>(2 * k + 1);
  return terms;
}

}  // namespace quadrille::detail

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

/// The sum of `terms[k] * x^k`. Its even and its odd terms are two chains, each half as long as Horner's.
template <Cost T, std::size_t Count>
[[nodiscard, gnu::always_inline]] inline Pack<T> polynomial_of(const std::array<double, Count>& terms, Pack<T> x) {
  constexpr int last = static_cast<int>(Count) - 1;
  const Pack<T> square = x * x;
  Pack<T> high = broadcast(static_cast<T>(terms[last]));
  Pack<T> low = broadcast(static_cast<T>(terms[last - 1]));
#pragma GCC unroll 8
  for (int k = last - 2; k >= 0; k -= 2) {
    high = high * square + static_cast<T>(terms[k]);
    if (k > 0) low = low * square + static_cast<T>(terms[k - 1]);
  }
  return last % 2 == 0 ? high + x * low : low + x * high;
}

/// For arguments whose exponential is a normal number: 2^n times the Taylor series of what is left.
template <Cost T>
[[nodiscard]] inline Pack<T> vexp(Pack<T> x) {
  using Bits = FloatBits<T>;
  const Pack<T> biased = x * std::numbers::log2e_v<T> + (Bits::whole + Bits::bias);
  const Pack<T> rest = x - (biased - (Bits::whole + Bits::bias)) * std::numbers::ln2_v<T>;
  static constexpr auto terms = exp_terms<(std::same_as<T, float> ? 7 : 13)>();
  const Pack<T> series = 1 + rest * polynomial_of<T>(terms, rest);
  const auto power = __builtin_bit_cast(Pack<typename Bits::Word>, biased) << Bits::fraction;
  return series * __builtin_bit_cast(Pack<T>, power);
}

/// For positive normal numbers: the exponent, and `2 atanh((m - 1) / (m + 1))` of a mantissa m near 1.
template <Cost T>
[[nodiscard]] inline Pack<T> vlog(Pack<T> x) {
  using Word = typename FloatBits<T>::Word;
  // With this added to its bits, a number's exponent rises at the root of 2.
  constexpr Word lift = __builtin_bit_cast(Word, T{1}) - __builtin_bit_cast(Word, std::numbers::sqrt2_v<T> / 2);
  Pack<T> exponent = broadcast(-T{0});
  const Pack<T> lifted =
      split_exponent<T>(__builtin_bit_cast(Pack<T>, __builtin_bit_cast(Pack<Word>, x) + lift), exponent);
  const auto mantissa = __builtin_bit_cast(Pack<T>, __builtin_bit_cast(Pack<Word>, lifted) - lift);
  const Pack<T> z = (mantissa - 1) / (mantissa + 1);
  static constexpr auto terms = atanh_terms<(std::same_as<T, float> ? 5 : 10)>();
  return exponent * std::numbers::ln2_v<T> + z * polynomial_of<T>(terms, z * z);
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
