// The library's random numbers: SplitMix64 (Steele, Lea and Flood, 2014). A seed gives the same draws with every
// compiler and standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace quadrille::detail {

/// A draw depends on a counter alone, so a loop of draws becomes vector code.
class Random {
 public:
  /// Different streams of one seed are independent.
  explicit Random(std::uint64_t seed = 0, std::uint64_t stream = 0) : counter_(mix(mix(seed) + stream)) {}

  [[nodiscard]] std::uint64_t bits() { return mix(counter_ += 0x9E3779B97F4A7C15U); }
  /// From 0 to `count` - 1.
  [[nodiscard]] std::size_t below(std::size_t count) { return bits() % count; }
  /// In [0, 1): random bits as the fraction of a number in [1, 2).
  [[nodiscard]] double uniform() { return __builtin_bit_cast(double, bits() >> 12U | 0x3FF0000000000000U) - 1; }

  template <class Items>
  void shuffle(Items& items) {
    for (std::size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[below(count)]);
  }

 private:
  [[nodiscard]] static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31U);
  }

  std::uint64_t counter_;
};

}  // namespace quadrille::detail
