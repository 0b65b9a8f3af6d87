// The residual network of a pairwise binary energy: the implication network of Boros, Hammer and Sun (1991).
//
// Literal 2v + s says "node v has label s". An arc a -> b is a cost paid when a is true and b false, so it is the same
// cost as its mirror !b -> !a. The two are stored once, which keeps the flow symmetric and gives roof duality its
// doubled network for the price of a single one. An ordinary flow network is the case without crossed edges, with
// label 0 on the source's side.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

namespace quadrille::detail::QUADRILLE_ISA {

using FlowId = std::uint32_t;
using Literal = std::uint32_t;

inline constexpr FlowId no_id = std::numeric_limits<FlowId>::max();
inline constexpr std::int64_t max_edges = std::int64_t{1} << 30;

/// An infinite capacity. Integers give up their largest value for it.
template <class T>
inline constexpr T unlimited =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();

/// The empty assembly is a side effect: without it GCC drops a function that only prefetches.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  __asm__ volatile("");
}

/// Crossed edges need a floating `Capacity`, because a path that meets its own mirror carries half units.
template <class Capacity>
class FlowNetwork {
 public:
  using Sum = std::conditional_t<std::floating_point<Capacity>, double, std::int64_t>;

  /// `sent` is the net flow out of literal 2v. Kept apart from the costs, it lets a huge one be taken back exactly.
  struct Terminal {
    std::array<Sum, 2> cost{};
    Sum sent = 0;
  };

  /// The residual costs of `from` true with `to` false, and of the converse.
  struct Edge {
    Literal from, to;
    Capacity forward, backward;
  };

  /// Empties the network and keeps its memory.
  void clear() {
    first_.clear();
    terminals_.clear();
    arcs_.clear();
  }

  void reserve(std::size_t edges) { arcs_.reserve(2 * edges); }

  void add_nodes(std::size_t count) {
    first_.resize(first_.size() + count, no_id);
    terminals_.resize(first_.size());
  }

  /// Joins literal 2u to `to`, a literal of another node. The edge is crossed if `to` is odd.
  void add_edge(FlowId u, Literal to, Capacity forward, Capacity backward) {
    const auto arc = static_cast<FlowId>(arcs_.size());
    arcs_.push_back({to, first_[u], forward});
    arcs_.push_back({2 * u + (to & 1), first_[to >> 1], backward});
    first_[u] = arc;
    first_[to >> 1] = arc + 1;
  }

  [[nodiscard]] FlowId node_count() const { return static_cast<FlowId>(first_.size()); }
  [[nodiscard]] FlowId edge_count() const { return static_cast<FlowId>(arcs_.size() / 2); }
  [[nodiscard]] Terminal& terminal(FlowId v) { return terminals_[v]; }
  [[nodiscard]] const Terminal& terminal(FlowId v) const { return terminals_[v]; }

  [[nodiscard]] Edge edge(FlowId e) const {
    const Arc& out = arcs_[2 * std::size_t{e}];
    const Arc& back = arcs_[2 * std::size_t{e} + 1];
    return {back.head & ~Literal{1}, out.head, out.residual, back.residual};
  }

  /// Gives an edge other residuals, and says anew whether it is crossed.
  void replace_edge(FlowId e, bool crossed, Capacity forward, Capacity backward) {
    Arc* const arcs = &arcs_[2 * std::size_t{e}];
    for (int k = 0; k < 2; ++k) arcs[k].head = (arcs[k].head & ~Literal{1}) + (crossed ? 1 : 0);
    arcs[0].residual = forward;
    arcs[1].residual = backward;
  }

  /// Makes each residual above `level` infinite. Returns whether there was a finite one.
  bool forbid_above(Capacity level) {
    bool any = false;
    for (Arc& arc : arcs_) {
      if (arc.residual <= level) continue;
      any = std::exchange(arc.residual, unlimited<Capacity>) != unlimited<Capacity> || any;
    }
    return any;
  }

  // The arcs at a node are first_arc(v), next_arc(..), .., no_id. Arc a belongs to edge a / 2.
  [[nodiscard]] FlowId first_arc(FlowId v) const { return first_[v]; }
  [[nodiscard]] FlowId next_arc(FlowId arc) const { return arcs_[arc].next; }

  /// Where `arc` leads from its tail's literal with label `side`.
  [[nodiscard]] Literal head(FlowId arc, FlowId side) const { return arcs_[arc].head ^ side; }

  /// The slot of the residual out of that literal. The residual into it is in slot ^ 1. Edge e has slots 2e, 2e + 1.
  [[nodiscard]] FlowId slot(FlowId arc, FlowId side) const { return arc ^ side ^ (arc & arcs_[arc].head & 1); }
  [[nodiscard]] Capacity residual(FlowId slot) const { return arcs_[slot].residual; }

  void prefetch_arc(FlowId arc) const { prefetch(&arcs_[arc]); }

  void push(FlowId slot, Capacity amount) {
    Capacity& forward = arcs_[slot].residual;
    Capacity& backward = arcs_[slot ^ 1].residual;
    if constexpr (std::integral<Capacity>) {
      if (forward != unlimited<Capacity>) forward -= amount;
      if (backward < unlimited<Capacity> - amount) {
        backward += amount;
      } else if (backward != unlimited<Capacity>) {
        overflowed_ = true;
      }
    } else {
      forward -= amount;
      backward += amount;
    }
  }

  /// Whether an integer residual has outgrown its type, which spoils the flow for good.
  [[nodiscard]] bool overflowed() const { return overflowed_; }

  /// What literal 2v can still send; if negative, what literal 2v + 1 can. At most one cost may be infinite.
  [[nodiscard]] Sum excess(FlowId v) const {
    const Terminal& t = terminals_[v];
    if constexpr (std::integral<Capacity>) {
      if (t.cost[1] == unlimited<Sum>) return unlimited<Sum>;
      if (t.cost[0] == unlimited<Sum>) return -unlimited<Sum>;
    }
    return t.cost[1] - t.cost[0] - t.sent;
  }

  /// The size of the excess, or as much of it as one path can carry.
  [[nodiscard]] Capacity supply(FlowId v) const {
    const Sum amount = std::abs(excess(v));
    if (amount == unlimited<Sum>) return unlimited<Capacity>;
    return static_cast<Capacity>(std::min<Sum>(amount, std::numeric_limits<Capacity>::max() - 1));
  }

  /// Takes `amount`, at most supply(v), from v's excess. Returns whether that empties it.
  bool draw(FlowId v, Capacity amount) {
    Terminal& t = terminals_[v];
    const Sum before = excess(v);
    t.sent += before > 0 ? amount : -amount;
    const bool rounds_to_all = std::floating_point<Capacity> && amount == static_cast<Capacity>(std::abs(before));
    if (!rounds_to_all && (before > 0 ? excess(v) > 0 : excess(v) < 0)) return false;
    t.sent = t.cost[1] - t.cost[0];  // leaves no rounding dust
    return true;
  }

 private:
  struct Arc {
    Literal head;  // as seen from the tail's even literal
    FlowId next;
    Capacity residual;
  };

  std::vector<FlowId> first_;
  std::vector<Terminal> terminals_;
  std::vector<Arc> arcs_;
  bool overflowed_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
