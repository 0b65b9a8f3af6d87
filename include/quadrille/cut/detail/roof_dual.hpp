// Roof duality (Hammer, Hansen and Simeone, 1984): a maximum flow puts a QPBF in a form whose constant is a lower bound
// and whose other terms are never negative. What they then force is part of an optimum.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "quadrille/cut/detail/flow_search.hpp"
#include "quadrille/graph/qpbf.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// 0, 1 or `undecided` for each node.
using Sides = std::vector<std::uint8_t>;

/// Numbers the strongly connected components of the undecided literals so that no residual arc leads to a later one
/// (Tarjan's method, in Pearce's form with one array).
class LiteralComponents {
 public:
  LiteralComponents(const FlowSearch<double>& flow, StopCheck& should_stop)
      : flow_(flow), rank_(2 * std::size_t{flow.network().node_count()}, 0) {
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
    frames_.push_back({literal, flow_.network().first_arc(literal >> 1), entered_});
  }

  void explore(Literal start, StopCheck& should_stop) {
    const FlowNetwork<double>& net = flow_.network();
    enter(start);
    while (!frames_.empty()) {
      should_stop.tick();
      const auto [from, arc, entry] = frames_.back();
      if (arc == no_id) {
        frames_.pop_back();
        if (rank_[from] == entry) close(from);
        continue;
      }
      const Literal to = net.head(arc, from & 1);
      if (net.residual(net.slot(arc, from & 1)) > 0 && flow_.side(to >> 1) == undecided) {
        if (rank_[to] == 0) {
          enter(to);  // This arc is looked at again on the way back.
          continue;
        }
        rank_[from] = std::min(rank_[from], rank_[to]);
      }
      frames_.back().arc = net.next_arc(arc);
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

  const FlowSearch<double>& flow_;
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
    flow_.rebuild().clear();
    flow_.rebuild().add_nodes(nodes);
    flow_.rebuild().reserve(expected_edges);
    constant_ = 0;
    has_edges_ = {};
  }

  [[nodiscard]] FlowSearch<double>& flow() { return flow_; }
  [[nodiscard]] const FlowSearch<double>& flow() const { return flow_; }
  [[nodiscard]] FlowId size() const { return flow_.network().node_count(); }
  [[nodiscard]] bool has_crossed_edges() const { return has_edges_[1]; }

  [[nodiscard]] double constant() const { return constant_; }
  void set_constant(double cost) { constant_ = cost; }
  void add_constant(double cost) { constant_ += cost; }

  void add_unary(FlowId v, double cost0, double cost1) {
    std::array<double, 2>& costs = flow_.costs(v);
    costs[0] += cost0;
    costs[1] += cost1;
  }

  /// See `FlowNetwork::add_edge`.
  void add_edge(FlowId u, Literal to, double forward, double backward) {
    has_edges_[to & 1] = true;
    flow_.add_edge(u, to, forward, backward);
  }

  void add_pairwise(FlowId u, FlowId v, const PairCosts& costs) {
    const auto [crossed, forward, backward] = move_to_unaries(u, v, costs);
    if (forward + backward > 0) add_edge(u, 2 * v + (crossed ? 1 : 0), forward, backward);
  }

  /// A straight and a crossed edge on one pair are a frustrated cycle, which their sum is not. Call it before solving.
  void merge_parallel_edges(StopCheck& should_stop) {
    if (!has_edges_[0] || !has_edges_[1]) return;
    FlowNetwork<double>& net = flow_.rebuild();
    std::vector<FlowId> seen_from(size(), no_id);
    std::vector<FlowId> seen_edge(size());
    for (FlowId u = 0; u < size(); ++u) {
      for (FlowId arc = net.first_arc(u); arc != no_id; arc = net.next_arc(arc)) {
        const FlowId v = net.head(arc, 0) >> 1;
        should_stop.tick();
        if (v < u) continue;
        if (std::exchange(seen_from[v], u) == u) {
          merge(seen_edge[v], arc / 2);
        } else {
          seen_edge[v] = arc / 2;
        }
      }
    }
  }

  /// `unbounded` proves that every labelling is forbidden.
  FlowOutcome solve(StopCheck& should_stop) {
    return bound() == infinity ? FlowOutcome::unbounded : flow_.solve(should_stop);
  }

  /// Holds for any flow. A unit of flow moves a cost of 1/2 from one label to the other at each end of its path.
  [[nodiscard]] double bound() const {
    double total = constant_;
    for (FlowId v = 0; v < size(); ++v) {
      const auto& [cost, sent] = flow_.network().terminal(v);
      total += std::min(cost[0] + sent / 2, cost[1] - sent / 2);
    }
    return total;
  }

  /// After a maximal flow: the most labels that roof duality can give. Writing them over any labelling never raises
  /// its energy.
  [[nodiscard]] Sides persistent(StopCheck& should_stop) const {
    Sides sides(size());
    for (FlowId v = 0; v < size(); ++v) sides[v] = flow_.side(v);
    if (!has_crossed_edges()) {
      std::ranges::replace(sides, undecided, std::uint8_t{0});
      return sides;
    }
    const LiteralComponents components(flow_, should_stop);
    for (FlowId v = 0; v < size(); ++v) {
      if (sides[v] == undecided) sides[v] = components.side(v);
    }
    return sides;
  }

  /// The residual costs of an edge, with `first`, one of its ends, as the first variable.
  [[nodiscard]] PairCosts residual_costs(FlowId e, FlowId first) const {
    const auto [from, to, forward, backward] = flow_.network().edge(e);
    if ((to & 1) != 0) return {forward, 0, 0, backward};
    return from >> 1 == first ? PairCosts{0, forward, backward, 0} : PairCosts{0, backward, forward, 0};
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
  void merge(FlowId kept, FlowId emptied) {
    const auto edge = flow_.network().edge(kept);
    const FlowId u = edge.from >> 1;
    PairCosts sum = residual_costs(kept, u);
    const PairCosts more = residual_costs(emptied, u);
    for (std::size_t k = 0; k < 4; ++k) sum[k] += more[k];
    const auto [crossed, forward, backward] = move_to_unaries(u, edge.to >> 1, sum);
    flow_.rebuild().replace_edge(kept, crossed, forward, backward);
    flow_.rebuild().replace_edge(emptied, false, 0, 0);
  }

  FlowSearch<double> flow_;
  double constant_ = 0;
  std::array<bool, 2> has_edges_{};  // straight, crossed
};

}  // namespace quadrille::detail::QUADRILLE_ISA
