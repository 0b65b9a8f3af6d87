// Probing and improving: QPBOP and QPBOI of Rother, Kolmogorov, Lempitsky and Szummer (CVPR 2007), after Boros, Hammer
// and Tavares (2006). Both force one label at a time, and go on from the flow.
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/cut/detail/roof_dual.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Gives an undecided node one label, by forbidding the other.
inline FlowOutcome force(FlowNetwork<double>& flow, FlowId v, std::array<double, 2> costs, int side,
                         StopCheck& should_stop) {
  costs[1 - side] = infinity;
  flow.costs(v) = costs;
  return flow.solve(should_stop);
}

/// Moves the nodes whose degree is far above the mean to the front. While one is undecided, forcing any of its
/// neighbours visits all the others.
inline void put_hubs_first(const FlowNetwork<double>& flow, std::span<FlowId> order) {
  if (flow.is_grid() || order.empty()) return;
  std::vector<FlowId> degrees(flow.node_count());
  for (FlowId e = 0; e < flow.edge_count(); ++e) {
    for (const Literal end : flow.edge(e).ends) ++degrees[end >> 1];
  }
  const double hub_degree = 64 + 32.0 * flow.edge_count() / flow.node_count();
  std::size_t hubs = 0;
  for (FlowId& v : order) {
    if (degrees[v] > hub_degree) std::swap(v, order[hubs++]);
  }
}

/// QPBOI: forces each node of `order` that is still undecided to its `wanted` label. What the flow then decides is no
/// worse than `wanted`. Where hard terms refuse a label it takes the other, so it finds a finite labelling if there is
/// one, as unit propagation does for 2-SAT, and returns `unbounded` if not.
inline FlowOutcome force_in_turn(FlowNetwork<double>& flow, std::span<FlowId> order, const Sides& wanted,
                                 StopCheck& should_stop) {
  put_hubs_first(flow, order);
  for (const FlowId v : order) {
    if (flow.side(v) != undecided) continue;
    if (should_stop.after(16)) return FlowOutcome::stopped;
    const std::array<double, 2> costs = flow.terminal(v).cost;
    FlowOutcome outcome = force(flow, v, costs, wanted[v], should_stop);
    if (outcome == FlowOutcome::unbounded) outcome = force(flow, v, costs, 1 - wanted[v], should_stop);
    if (outcome != FlowOutcome::maximal) return outcome;
  }
  return FlowOutcome::maximal;
}

/// Says x[v] = y[image / 2] xor image % 2, for other variables y. The y at `constant_node` is 0.
using Images = std::vector<Literal>;
inline constexpr FlowId constant_node = no_id >> 1;

/// One pass of probing. Each node is forced to 0 and to 1. A node that takes one label both times is fixed, one that
/// follows is tied to it, and a neighbour that is decided once gets a hard arc. All of it goes in as infinite costs.
class ProbingPass {
 public:
  /// `images` starts with every node as its own image, and receives the ties. Nodes that are no neighbours may get hard
  /// arcs too, while `spare_edges` last.
  ProbingPass(RoofDual& dual, Images& images, std::size_t& spare_edges, StopCheck& should_stop)
      : dual_(dual),
        flow_(dual.flow()),
        images_(images),
        spare_edges_(spare_edges),
        should_stop_(should_stop),
        fixed_(dual.size(), false) {
    for (Sides& sides : implied_) sides.assign(dual.size(), undecided);
  }

  [[nodiscard]] std::size_t findings() const { return findings_; }

  /// Whatever it returns, the energy keeps its least value.
  FlowOutcome run() {
    for (FlowId p = 0; p < dual_.size(); ++p) {
      if (flow_.side(p) != undecided || images_[p] != 2 * p) continue;
      if (should_stop_.after(std::exchange(steps_, 0) + 16)) return FlowOutcome::stopped;
      const FlowOutcome outcome = probe(p);
      if (outcome != FlowOutcome::maximal) return outcome;
    }
    return FlowOutcome::maximal;
  }

 private:
  FlowOutcome probe(FlowId p) {
    const std::array<double, 2> costs = flow_.terminal(p).cost;
    for (int side = 0; side < 2; ++side) {
      for (const FlowId q : reached_[side]) implied_[side][q] = undecided;
      reached_[side].clear();
    }
    for (int side = 0; side < 2; ++side) {
      const FlowOutcome outcome = force(flow_, p, costs, side, should_stop_);
      if (outcome == FlowOutcome::stopped) {
        flow_.costs(p) = costs;
        return outcome;
      }
      if (outcome == FlowOutcome::unbounded) return fix(p, costs, 1 - side);
      walk_decided(p, reached_[side],
                   [&](FlowId q) { return std::exchange(implied_[side][q], flow_.side(q)) == undecided; });
    }
    flow_.costs(p) = costs;
    const FlowOutcome outcome = flow_.solve(should_stop_);
    if (outcome != FlowOutcome::maximal) return outcome;
    if (flow_.side(p) != undecided) return fix(p, costs, flow_.side(p));  // a tie that rounding has broken
    tie_followers(p);
    add_implications(p);
    return fix_unanimous();
  }

  /// Lists the nodes that became decided with `start`: those it reaches, and for which `claim` is true.
  template <class Claim>
  void walk_decided(FlowId start, std::vector<FlowId>& found, const Claim& claim) {
    EdgeLists<double>& lists = flow_.lists();
    if (claim(start)) found.push_back(start);
    for (std::size_t i = 0; i < found.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows
      for (FlowId arc = lists.first(found[i]); arc != no_id; arc = lists.next(arc)) {
        ++steps_;
        const FlowId q = lists.arc(found[i], arc).head;
        if (flow_.side(q) != undecided && !fixed_[q] && claim(q)) found.push_back(q);
      }
    }
  }

  FlowOutcome fix(FlowId v, const std::array<double, 2>& costs, int side) {
    ++findings_;
    const FlowOutcome outcome = force(flow_, v, costs, side, should_stop_);
    if (outcome != FlowOutcome::maximal) return outcome;
    std::vector<FlowId> found;
    walk_decided(v, found, [&](FlowId q) { return fixed_[q] = true; });
    return outcome;
  }

  FlowOutcome fix_unanimous() {
    for (const FlowId q : reached_[0]) {
      if (implied_[0][q] == undecided || implied_[0][q] != implied_[1][q] || fixed_[q]) continue;
      const FlowOutcome outcome = fix(q, flow_.terminal(q).cost, implied_[0][q]);
      if (outcome != FlowOutcome::maximal) return outcome;
    }
    return FlowOutcome::maximal;
  }

  void tie_followers(FlowId p) {
    for (const FlowId q : reached_[0]) {
      if (q == p || images_[q] != 2 * q || implied_[1][q] != (implied_[0][q] ^ 1)) continue;
      images_[q] = 2 * p + implied_[0][q];
      dual_.add_edge(p, 2 * q + implied_[0][q], infinity, infinity);
      ++findings_;
    }
  }

  void add_implications(FlowId p) {
    EdgeLists<double>& lists = flow_.lists();
    for (FlowId side = 0; side < 2; ++side) {
      // Striking a neighbour from `implied_` once it has a hard arc keeps this from adding a second.
      const auto is_new = [&](FlowId q) {
        return implied_[side][q] != undecided && implied_[1 - side][q] == undecided;
      };
      for (FlowId i = lists.first(p); i != no_id; i = lists.next(i), ++steps_) {
        const auto arc = lists.arc(p, i);
        if (is_new(arc.head) && arc.out(side) == infinity) implied_[side][arc.head] = undecided;
      }
      const auto imply = [&](FlowId q) {
        if (!is_new(q)) return false;
        const Literal to = 2 * q + (std::exchange(implied_[side][q], undecided) ^ side);
        dual_.add_edge(p, to, side == 0 ? infinity : 0, side == 0 ? 0 : infinity);
        ++findings_;
        return true;
      };
      for (FlowId i = lists.first(p); i != no_id; i = lists.next(i)) imply(lists.arc(p, i).head);
      for (const FlowId q : reached_[side]) {
        if (spare_edges_ > 0 && imply(q)) --spare_edges_;
      }
    }
  }

  RoofDual& dual_;
  FlowNetwork<double>& flow_;
  Images& images_;
  std::size_t& spare_edges_;
  StopCheck& should_stop_;
  std::vector<bool> fixed_;
  std::array<Sides, 2> implied_;  // by the probed node's label
  std::array<std::vector<FlowId>, 2> reached_;
  std::size_t findings_ = 0, steps_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
