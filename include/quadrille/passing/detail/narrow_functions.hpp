// The linear functions of an envelope in bytes.
#pragma once

#include <optional>

#include "quadrille/passing/detail/patch_functions.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The numbers that the narrow kernels may read, and write back unchanged, past the end of a row.
inline constexpr std::size_t narrow_overrun = 128;

/// `PatchFunctions` in whole units. The largest weight, and so the largest message, is `range` of them.
struct NarrowFunctions {
  static constexpr int widest_range = 127;

  std::size_t arity = 0, labels = 0;
  int range = 0;
  double unit = 0;
  std::vector<std::size_t> sources;
  std::vector<double> offsets = {};
  std::vector<std::uint8_t> weights = {};  // By function, position and label.
  double error = 0;                        // The most units by which rounding moves the value of a function.
};

/// The functions rounded to `range` units, unless a unit is above `coarsest`, or some function would lose a quarter of
/// its weights.
[[nodiscard, gnu::noinline]] inline std::optional<NarrowFunctions> narrow_functions(const PatchFunctions& exact,
                                                                                    int range, double coarsest) {
  double heaviest = 0;
  for (const double weight : exact.weights) heaviest = std::max(heaviest, weight);
  NarrowFunctions rounded{exact.arity, exact.labels, range, heaviest / range, exact.sources};
  if (!(rounded.unit > 1e-15 && rounded.unit <= coarsest)) return std::nullopt;
  rounded.weights.resize(exact.weights.size());
  const double scale = 1 / rounded.unit;
  std::uint8_t* next = rounded.weights.data();
  for (std::size_t q = 0; q < exact.offsets.size(); ++q) {
    // No sum of weights makes up for an offset this large.
    rounded.offsets.push_back(std::min(std::round(exact.offsets[q] / rounded.unit), 0x1p22));
    std::size_t nonzero = 0;
    std::size_t kept = 0;
    double error = 0.5;
    const double* weight = exact.row(q).data();
    for (std::size_t i = 0; i < exact.arity; ++i) {
      double worst = 0;
      for (std::size_t l = 0; l < exact.labels; ++l, ++weight, ++next) {
        const double units = *weight * scale;
        *next = static_cast<std::uint8_t>((static_cast<int>(2 * units) + 1) / 2);
        worst = std::max(worst, std::abs(units - *next));
        nonzero += *weight > 0 ? 1 : 0;
        kept += *next > 0 ? 1 : 0;
      }
      error += worst;
    }
    rounded.error = std::max(rounded.error, error);
    if (4 * kept < 3 * nonzero) return std::nullopt;
  }
  return rounded;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
