// Arithmetic on short runs of doubles, a pack at a time. A run is read and written to the end of its last pack.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/simd_math.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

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

}  // namespace quadrille::detail::QUADRILLE_ISA
