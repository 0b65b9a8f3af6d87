// The keys by which searches know a subproblem that they have met before.
#pragma once

#include <cstdint>

#include "quadrille/core/detail/config.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// 128 random bits. A set is known by the sum of its members' fingerprints.
struct Fingerprint {
  std::uint64_t low = 0, high = 0;

  void operator+=(Fingerprint other) { *this = {low + other.low, high + other.high}; }
  friend bool operator==(Fingerprint, Fingerprint) = default;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
