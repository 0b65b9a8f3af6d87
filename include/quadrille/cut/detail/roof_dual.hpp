// Roof duality (Hammer, Hansen and Simeone, 1984): a maximum flow puts a QPBF in a form whose constant is a lower bound
// and whose other terms are never negative. What they then force is part of an optimum.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "quadrille/cut/detail/flow_network.hpp"
#include "quadrille/graph/qpbf.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// 0, 1 or `undecided` for each node.
using Sides = std::vector<std::uint8_t>;

/// Numbers the strongly connected components of the undecided literals so that no residual arc leads to a later one
/// (Tarjan's method, in Pearce's form with one array).
template <class Edges>
class LiteralComponents {
 public:
  LiteralComponents(const FlowNetwork<double>& flow, Edges& edges, StopCheck& should_stop)
      : flow_(flow), edges_(edges), rank_(2 * std::size_t{flow.node_count()}, 0) {
    for (Literal start = 0; start < rank_.size(); ++start) {
      if (flow.side(start >> 1) == undecided && rank_[start] == 0) explore(start, should_stop);
    }
  }

  /// A literal whose component closes before that of its negation can be true, with all that it implies.
  [[nodiscard]] std::uint8_t side(FlowId v) const {
    const FlowId zero = rank_[2 * std::size_t{v}];
    const FlowId one = rank_[2 * std::size_t{v} + 1];
    return zero == one ? undecided : static_cast<std::uint8_t>(one > zero);
  }

 private:
  struct Frame {
    Literal literal;
    FlowId arc, entry;
  };

  void enter(Literal literal) {
    rank_[literal] = ++entered_;
    open_.push_back(literal);
    frames_.push_back({literal, edges_.first(literal >> 1), entered_});
  }

  /// Where arc i leads from this literal, if it has a residual and its head is undecided; otherwise `no_id`.
  [[nodiscard]] Literal open_head(Literal from, FlowId i) const {
    if (edges_.head(from >> 1, i) >= flow_.node_count()) return no_id;
    const auto arc = edges_.arc(from >> 1, i);
    return arc.out(from & 1) > 0 && flow_.side(arc.head) == undecided ? 2 * arc.head + ((from & 1) ^ arc.crossed)
                                                                      : no_id;
  }

  void explore(Literal start, StopCheck& should_stop) {
    enter(start);
    while (!frames_.empty()) {
      should_stop.tick();
      const auto [from, i, entry] = frames_.back();
      if (i == edges_.end()) {
        frames_.pop_back();
        if (rank_[from] == entry) close(from);
        continue;
      }
      if (const Literal to = open_head(from, i); to != no_id) {
        if (rank_[to] == 0) {
          enter(to);  // This arc is looked at again on the way back.
          continue;
        }
        rank_[from] = std::min(rank_[from], rank_[to]);
      }
      frames_.back().arc = edges_.next(i);
    }
  }

  /// Closed components count down from the top, so they never lower the rank of an open literal.
  void close(Literal first) {
    for (bool more = true; more; open_.pop_back()) {
      rank_[open_.back()] = closed_;
      more = open_.back() != first;
    }
    --closed_;
  }

  const FlowNetwork<double>& flow_;
  Edges& edges_;
  std::vector<FlowId> rank_;
  std::vector<Literal> open_;
  std::vector<Frame> frames_;
  FlowId entered_ = 0;
  FlowId closed_ = no_id;
};

/// A pairwise binary energy as a constant and a flow network. Members that take a `StopCheck` and return no outcome
/// throw `Stopped` when the run ends.
class RoofDual {
 public:
  /// The most bytes that it takes to solve a network and to find its persistent labels.
  [[nodiscard]] static double bytes(double nodes, double edges) { return 104 * nodes + 32 * edges; }

  explicit RoofDual(std::size_t nodes = 0, std::size_t expected_edges = 0) { reset(nodes, expected_edges); }

  /// Starts again, in the same memory.
  void reset(std::size_t nodes, std::size_t expected_edges) {
    flow_.clear();
    flow_.add_nodes(nodes);
    flow_.reserve(expected_edges);
    constant_ = 0;
    has_straight_edges_ = false;
  }

  [[nodiscard]] FlowNetwork<double>& flow() { return flow_; }
  [[nodiscard]] const FlowNetwork<double>& flow() const { return flow_; }
  [[nodiscard]] FlowId size() const { return flow_.node_count(); }
  [[nodiscard]] bool has_crossed_edges() const { return flow_.has_crossed_edges(); }

  [[nodiscard]] double constant() const { return constant_; }
  void set_constant(double cost) { constant_ = cost; }
  void add_constant(double cost) { constant_ += cost; }

  /// Appends a node with these costs.
  FlowId add_node(double cost0, double cost1) {
    flow_.add_nodes(1);
    flow_.costs(size() - 1) = {cost0, cost1};
    return size() - 1;
  }

  void add_unary(FlowId v, double cost0, double cost1) {
    std::array<double, 2>& costs = flow_.costs(v);
    costs[0] += cost0;
    costs[1] += cost1;
  }

  /// See `FlowNetwork::add_edge`.
  void add_edge(FlowId u, Literal to, double forward, double backward) {
    has_straight_edges_ = has_straight_edges_ || (to & 1) == 0;
    flow_.add_edge(u, to, forward, backward);
  }

  void add_pairwise(FlowId u, FlowId v, const PairCosts& costs) {
    const auto [crossed, forward, backward] = move_to_unaries(u, v, costs);
    if (forward + backward > 0) add_edge(u, 2 * v + (crossed ? 1 : 0), forward, backward);
  }

  /// A straight and a crossed edge on one pair are a frustrated cycle, which their sum is not. Call it before solving.
  void merge_parallel_edges(StopCheck& should_stop) {
    if (!has_straight_edges_ || !has_crossed_edges()) return;
    const std::span<FlowEdge<double>> edges = flow_.change_edges();
    // Each edge is listed at its lower end.
    std::vector<FlowId> first(size(), no_id);
    std::vector<FlowId> next(edges.size());
    for (FlowId e = 0; e < edges.size(); ++e)
      next[e] = std::exchange(first[std::min(edges[e].from(), edges[e].to())], e);
    std::vector<std::array<FlowId, 2>> seen(size(), {no_id, no_id});  // from which node, and by which edge
    for (FlowId u = 0; u < size(); ++u) {
      for (FlowId e = first[u]; e != no_id; e = next[e]) {
        should_stop.tick();
        auto& [from, kept] = seen[edges[e].from() ^ edges[e].to() ^ u];
        if (std::exchange(from, u) == u) {
          merge(edges[kept], edges[e]);
        } else {
          kept = e;
        }
      }
    }
  }

  /// Makes each residual above `level` infinite. Returns whether there was a finite one.
  bool forbid_above(double level) {
    bool any = false;
    for (FlowEdge<double>& edge : flow_.change_edges()) {
      for (double& residual : edge.residual) {
        if (residual > level) any = std::exchange(residual, infinity) != infinity || any;
      }
    }
    return any;
  }

  /// `unbounded` proves that every labelling is forbidden.
  FlowOutcome solve(StopCheck& should_stop) {
    return bound() == infinity ? FlowOutcome::unbounded : flow_.solve(should_stop);
  }

  /// Holds for any flow. A unit of flow moves a cost of 1/2 from one label to the other at each end of its path.
  [[nodiscard]] double bound() const {
    double total = constant_;
    for (FlowId v = 0; v < size(); ++v) {
      const auto& [cost, sent] = flow_.terminal(v);
      total += std::min(cost[0] + sent / 2, cost[1] - sent / 2);
    }
    return total;
  }

  /// After a maximal flow: the most labels that roof duality can give. Writing them over any labelling never raises
  /// its energy.
  [[nodiscard]] Sides persistent(StopCheck& should_stop) {
    Sides sides(size());
    for (FlowId v = 0; v < size(); ++v) sides[v] = flow_.side(v);
    if (!has_crossed_edges()) {
      std::ranges::replace(sides, undecided, std::uint8_t{0});
      return sides;
    }
    flow_.with_edges([&](auto& edges) {
      const LiteralComponents components(flow_, edges, should_stop);
      for (FlowId v = 0; v < size(); ++v) {
        if (sides[v] == undecided) sides[v] = components.side(v);
      }
    });
    return sides;
  }

  /// The residual costs of an edge, with `first`, one of its ends, as the first variable.
  [[nodiscard]] static PairCosts residual_costs(const FlowEdge<double>& edge, FlowId first) {
    const auto [forward, backward] = edge.residual;
    if (edge.crossed()) return {forward, 0, 0, backward};
    return edge.from() == first ? PairCosts{0, forward, backward, 0} : PairCosts{0, backward, forward, 0};
  }

 private:
  /// The two costs that are left of a pairwise term.
  struct Diagonal {
    bool crossed;
    double forward, backward;
  };

  static double take_least(double& a, double& b) {
    const double least = std::min(a, b);
    a = a == least ? 0 : a - least;
    b = b == least ? 0 : b - least;
    return least;
  }

  /// Takes the least cost out of each row, then of each column. That leaves a diagonal of zeros, and never mixes a huge
  /// cost into the price of a labelling that avoids it.
  Diagonal move_to_unaries(FlowId u, FlowId v, PairCosts costs) {
    auto& [c00, c01, c10, c11] = costs;
    const double row0 = take_least(c00, c01);
    const double row1 = take_least(c10, c11);
    if (row0 == infinity) costs = {c10, c11, c10, c11};
    if (row1 == infinity) costs = {c00, c01, c00, c01};
    const double column0 = take_least(c00, c10);
    const double column1 = take_least(c01, c11);
    add_unary(u, row0, row1);
    add_unary(v, column0, column1);
    if (c00 + c11 > 0) return {true, c00, c11};
    return {false, c01, c10};
  }

  /// Adds one edge to another on the same nodes, and leaves it empty.
  void merge(FlowEdge<double>& kept, FlowEdge<double>& emptied) {
    PairCosts sum = residual_costs(kept, kept.from());
    const PairCosts more = residual_costs(emptied, kept.from());
    for (std::size_t k = 0; k < 4; ++k) sum[k] += more[k];
    const auto [crossed, forward, backward] = move_to_unaries(kept.from(), kept.to(), sum);
    kept = {{kept.ends[0], 2 * kept.to() + (crossed ? 1 : 0)}, {forward, backward}};
    emptied.residual = {};
  }

  FlowNetwork<double> flow_;
  double constant_ = 0;
  bool has_straight_edges_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
