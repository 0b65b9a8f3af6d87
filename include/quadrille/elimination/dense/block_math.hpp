// Arithmetic on short runs of doubles, a pack at a time. A run is read and written to the end of its last pack.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/simd.hpp"

namespace quadrille::detail {

using Doubles = Pack<double>;
using DoubleBits = Pack<std::uint64_t>;

/// e^x for x up to 708, to the last bit or two; 0 below -708. NaN, the gap between two infinite costs, gives e^-708.
[[nodiscard]] inline Doubles exp_of(Doubles x) {
  constexpr double round_to_integer = 0x1.8p52;
  constexpr double ln2_high = 0x1.62e42fee00000p-1;
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  const Doubles clamped = vmax(x, broadcast(-708.0));
  const Doubles shifted = clamped * std::numbers::log2e + round_to_integer;
  const Doubles n = shifted - round_to_integer;
  const Doubles r = clamped - n * ln2_high - n * ln2_low;
  Doubles series = broadcast(1.0 / 479001600);
  double factorial = 479001600;
#pragma GCC unroll 12
  for (int k = 12; k > 0; --k) series = series * r + 1 / (factorial /= k);
  const auto power = std::bit_cast<Doubles>((std::bit_cast<DoubleBits>(shifted) + 1023) << 52);
  return x < clamped ? Doubles{} : series * power;
}

/// ln x for a normal x, and -inf for 0: with x = 2^n m and s = (m - 1) / (m + 1), it is n ln 2 + 2 atanh s.
[[nodiscard]] inline Doubles log_of(Doubles x) {
  constexpr auto one = std::bit_cast<std::uint64_t>(1.0);
  constexpr auto half_root = std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2);
  const DoubleBits exponent = (std::bit_cast<DoubleBits>(x) + (one - half_root)) >> 52;
  const auto m = std::bit_cast<Doubles>(std::bit_cast<DoubleBits>(x) - (exponent << 52) + one);
  const Doubles n = std::bit_cast<Doubles>(exponent | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const Doubles s = (m - 1) / (m + 1);
  Doubles series = broadcast(2.0 / 19);
#pragma GCC unroll 9
  for (int k = 17; k > 0; k -= 2) series = series * (s * s) + 2.0 / k;
  return x > 0 ? n * std::numbers::ln2 + series * s : broadcast(-infinity);
}

/// Sets the pack at each offset `i` of a run to `value(i)`.
template <class Value>
void fill_packs(double* run, std::size_t size, const Value& value) {
  for (std::size_t i = 0; i < size; i += lanes<double>) store(run + i, value(i));
}

/// Offsets from which to gather a run.
class Picks {
 public:
  Picks() = default;
  explicit Picks(std::vector<std::size_t> offsets) : offsets_(std::move(offsets)) {
    offsets_.resize(padded<double>(offsets_.size()), offsets_.back());
    for (std::size_t i = 0; i < offsets_.size(); i += lanes<double>) {
      const auto [low, high] = std::ranges::minmax(std::span(offsets_).subspan(i, lanes<double>));
      windows_.push_back(high - low < lanes<double> ? low : scattered);
    }
  }

  [[nodiscard]] bool empty() const { return offsets_.empty(); }

  void gather(const double* from, double* to) const {
    const std::size_t* offsets = offsets_.data();
    [[maybe_unused]] const std::size_t* windows = windows_.data();
    fill_packs(to, offsets_.size(), [=](std::size_t i) -> Doubles {
#ifdef __AVX512F__
      // Most packs come from eight neighbouring entries, which is one load and one permutation.
      if (const std::size_t window = windows[i / lanes<double>]; window != scattered) {
        return _mm512_maskz_permutexvar_pd(0xFF, std::bit_cast<__m512i>(load(offsets + i) - window),
                                           load(from + window));
      }
#endif
      return [=]<std::size_t... Lane>(std::index_sequence<Lane...>) {
        return Doubles{from[offsets[i + Lane]]...};
      }(std::make_index_sequence<lanes<double>>{});
    });
  }

 private:
  static constexpr std::size_t scattered = std::numeric_limits<std::size_t>::max();

  std::vector<std::size_t> offsets_;
  std::vector<std::size_t> windows_;  // For each pack, where one load covers all its offsets.
};

/// The least and the greatest of some numbers, leaving out those equal to `absent`.
struct Extremes {
  double low = infinity;
  double high = -infinity;

  void include(Extremes other) { *this = {vmin(low, other.low), vmax(high, other.high)}; }

  void include(const double* run, std::size_t size, double absent) {
    Doubles lows = broadcast(low);
    Doubles highs = broadcast(high);
    std::size_t i = 0;
    for (; i + lanes<double> <= size; i += lanes<double>) {
      const Doubles values = load(run + i);
      lows = vmin(lows, values == absent ? broadcast(infinity) : values);
      highs = vmax(highs, values == absent ? broadcast(-infinity) : values);
    }
    *this = {reduce_min(lows), reduce_max(highs)};
    for (; i < size; ++i) {
      if (run[i] != absent) include({run[i], run[i]});
    }
  }
};

}  // namespace quadrille::detail
