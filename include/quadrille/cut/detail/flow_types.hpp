// What all forms of a flow network share: literals, infinite capacities, and the arithmetic of arcs and terminals.
//
// Literal 2v + s says "node v has label s". An arc a -> b is a cost paid when a is true and b false, so it is the same
// cost as its mirror !b -> !a. The two are stored once, which keeps the flow symmetric and gives roof duality its
// doubled network (Boros, Hammer and Sun, 1991) for the price of a single one. An ordinary flow network is the case
// without crossed edges, with label 0 on the source's side.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "quadrille/core/detail/config.hpp"

namespace quadrille::detail {

using FlowId = std::uint32_t;
using Literal = std::uint32_t;

inline constexpr FlowId no_id = std::numeric_limits<FlowId>::max();
inline constexpr std::int64_t max_edges = std::int64_t{1} << 30;
/// The label of a node that may be on either side of a minimum cut.
inline constexpr std::uint8_t undecided = 2;

enum class FlowOutcome : std::uint8_t { maximal, unbounded, stopped };

/// A search reports after so many visits to an arc or a node.
inline constexpr std::size_t steps_between_reports = 1 << 15;

/// The nodes of a queue whose arcs are fetched together.
inline constexpr std::size_t lookahead = 48;

/// Crossed edges need a floating capacity, because a path that meets its own mirror carries half units.
template <class Capacity>
inline constexpr bool may_cross = std::same_as<Capacity, double>;

/// The empty assembly is a side effect: without it GCC drops a function that only prefetches.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  __asm__ volatile("");
}

/// An infinite capacity. Integers give up their largest value for it.
template <class T>
inline constexpr T unlimited =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

template <class Capacity>
using FlowSum = std::conditional_t<std::floating_point<Capacity>, double, std::int64_t>;

/// A capacity of either sign as a sum. An infinite one stays so.
template <class Capacity>
[[nodiscard]] FlowSum<Capacity> widen(Capacity capacity) {
  if (std::abs(capacity) != unlimited<Capacity>) return capacity;
  return capacity > 0 ? unlimited<FlowSum<Capacity>> : -unlimited<FlowSum<Capacity>>;
}

/// `a - b` for capacities, of which one may be infinite.
template <class T>
[[nodiscard]] T difference_of(T a, T b) {
  if constexpr (std::integral<T>) {
    if (a == unlimited<T>) return a;
    if (b == unlimited<T>) return -b;
  }
  return a - b;
}

/// The costs of a node's two labels, which are its capacities to the sink and from the source. `sent` is the net flow
/// out of literal 2v. Kept apart from the costs, it lets a huge one be taken back exactly.
template <class Sum>
struct Terminal {
  std::array<Sum, 2> cost{};
  Sum sent = 0;

  [[nodiscard]] Sum difference() const { return difference_of(cost[1], cost[0]); }
};

/// What literal 2v can still send; if negative, what literal 2v + 1 can.
template <class AnyTerminal>
[[nodiscard]] auto excess(const AnyTerminal& terminal) {
  const auto difference = terminal.difference();
  return std::abs(difference) == unlimited<decltype(terminal.sent)> ? difference : difference - terminal.sent;
}

/// The size of the excess, or as much of it as one path can carry.
template <class Capacity, class AnyTerminal>
[[nodiscard]] Capacity supply(const AnyTerminal& terminal) {
  const FlowSum<Capacity> amount = std::abs(excess(terminal));
  if (amount == unlimited<FlowSum<Capacity>>) return unlimited<Capacity>;
  return static_cast<Capacity>(std::min<FlowSum<Capacity>>(amount, std::numeric_limits<Capacity>::max() - 1));
}

/// Takes `amount`, at most the supply, from the excess. Returns whether that empties it.
template <class Capacity, class AnyTerminal>
bool draw(AnyTerminal& terminal, Capacity amount) {
  const FlowSum<Capacity> before = excess(terminal);
  terminal.sent += before > 0 ? amount : -amount;
  const bool rounds_to_all = std::floating_point<Capacity> && amount == static_cast<Capacity>(std::abs(before));
  if (!rounds_to_all && (before > 0 ? excess(terminal) > 0 : excess(terminal) < 0)) return false;
  terminal.sent = terminal.difference();  // leaves no rounding dust
  return true;
}

/// Moves `amount` from a residual to its reverse. Returns false if that outgrows an integer type.
template <class Capacity>
bool push(Capacity& forward, Capacity& backward, Capacity amount) {
  if constexpr (std::integral<Capacity>) {
    if (forward != unlimited<Capacity>) forward -= amount;
    if (backward >= unlimited<Capacity> - amount) [[unlikely]] {
      return backward == unlimited<Capacity>;
    }
  } else {
    forward -= amount;
  }
  backward += amount;
  return true;
}

/// An edge as one of its ends sees it.
template <class Capacity, class Link>
struct Arc {
  FlowId head;
  FlowId crossed;      // 1 if label s at this end implies label 1 - s at the head
  Capacity* residual;  // the edge's two
  FlowId first;        // the one of them that leaves this end's literal with label 0
  Link back;           // the same edge as an arc of the head

  /// The residuals out of and into this end's literal with label `side`.
  [[nodiscard]] Capacity& out(FlowId side) const { return residual[first ^ side]; }
  [[nodiscard]] Capacity& in(FlowId side) const { return residual[first ^ side ^ 1]; }
};

}  // namespace quadrille::detail
