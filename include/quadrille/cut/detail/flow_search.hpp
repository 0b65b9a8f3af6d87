// Maximum flow by search trees that outlive each augmentation (Boykov and Kolmogorov, PAMI 2004), and each change of
// the terminals (Kohli and Torr, ICCV 2005). In a symmetric network the sink's tree is the mirror of the source's, so
// one forest of true literals serves as both, and a path is found where it reaches a false literal.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/cut/detail/flow_network.hpp"
#include "quadrille/cut/detail/stop_check.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

enum class FlowOutcome : std::uint8_t { maximal, unbounded, stopped };

inline constexpr std::uint8_t undecided = 2;

template <class Capacity>
class FlowSearch {
 public:
  using Network = FlowNetwork<Capacity>;
  using Sum = typename Network::Sum;

  [[nodiscard]] const Network& network() const { return net_; }

  /// The network, for any change. Its flow is kept, and the next solve() grows the forest anew.
  Network& rebuild() {
    planted_ = false;
    return net_;
  }

  /// The costs of v's two labels, to be changed. The next solve() only mends the forest around v.
  std::array<Sum, 2>& costs(FlowId v) {
    if (planted_) changed_.push_back(v);
    return net_.terminal(v).cost;
  }

  /// Appends a node with these costs, keeping the forest.
  FlowId add_node(Sum cost0, Sum cost1) {
    const FlowId v = net_.node_count();
    net_.add_nodes(1);
    if (planted_) nodes_.emplace_back();
    costs(v) = {cost0, cost1};
    return v;
  }

  /// As FlowNetwork::add_edge, keeping the forest.
  void add_edge(FlowId u, Literal to, Capacity forward, Capacity backward) {
    net_.add_edge(u, to, forward, backward);
    if (!planted_) return;
    activate(u);
    activate(to >> 1);
  }

  /// After a maximal flow: the label that v has in every minimum cut, or `undecided`.
  [[nodiscard]] std::uint8_t side(FlowId v) const { return nodes_[v].side; }

  /// Pushes flow until none can go, or until `should_stop()`, which is asked now and then. It can be called again
  /// after any outcome.
  FlowOutcome solve(StopCheck& should_stop) {
    if (planted_ && time_ < stale_time) {
      mend();
    } else {
      plant();
    }
    for (;;) {
      const FlowOutcome outcome = search();
      const bool stop = should_stop.after(std::exchange(steps_, 0));
      if (outcome != FlowOutcome::stopped || stop) return outcome;
      if (time_ >= stale_time) plant();
    }
  }

 private:
  static constexpr FlowId root = no_id - 1;
  static constexpr FlowId orphan = no_id;
  static constexpr FlowId stale_time = no_id / 2;

  struct Node {
    FlowId parent = orphan;
    FlowId feed = no_id;  // the slot of the residual from the parent
    FlowId stamp = 0;     // when `depth` was last known to be right
    FlowId depth = 0;
    std::uint8_t side = undecided;
    bool active = false;
  };

  struct Step {
    FlowId node, feed;
  };

  void activate(FlowId v) {
    if (!std::exchange(nodes_[v].active, true)) waiting_.push_back(v);
  }

  void make_orphan(FlowId v) {
    nodes_[v].parent = orphan;
    orphans_.push_back(v);
  }

  void draw(FlowId v, Capacity amount) {
    if (net_.draw(v, amount)) make_orphan(v);
  }

  /// Makes every node with excess a root. One pass over the edges in memory order then saturates the paths of one
  /// edge and wakes only the nodes on a border: in an image, most are never visited again.
  void plant() {
    time_ = 0;
    next_ = 0;
    current_.clear();
    waiting_.clear();
    changed_.clear();
    nodes_.resize(net_.node_count());
    for (FlowId v = 0; v < net_.node_count(); ++v) {
      const Sum excess = net_.excess(v);
      nodes_[v] = excess == 0 ? Node{} : Node{.parent = root, .side = static_cast<std::uint8_t>(excess < 0)};
    }
    for (FlowId e = 0, edges = net_.edge_count(); e < edges; ++e) {
      const auto edge = net_.edge(e);
      const FlowId u = edge.from >> 1;
      const FlowId v = edge.to >> 1;
      const FlowId side_u = nodes_[u].side;
      const FlowId side_v = nodes_[v].side;
      if ((side_u ^ (edge.to & 1)) == side_v) continue;
      if (side_u != undecided && side_v != undecided) {
        saturate_directly(u, 2 * e + side_u, v);
      } else if (side_u != side_v) {
        activate(side_u == undecided ? v : u);
      }
    }
    planted_ = true;
    adopt_orphans();
  }

  void saturate_directly(FlowId u, FlowId bridge, FlowId v) {
    const Capacity amount = std::min({net_.residual(bridge), net_.supply(u), net_.supply(v)});
    if (amount > 0 && amount != unlimited<Capacity>) {
      net_.push(bridge, amount);
      draw(u, amount);
      draw(v, amount);
    }
    if (net_.residual(bridge) > 0) {
      activate(u);
      activate(v);
    }
  }

  void mend() {
    ++time_;
    for (const FlowId v : changed_) {
      Node& node = nodes_[v];
      const Sum excess = net_.excess(v);
      if (excess == 0) {
        if (node.parent == root) make_orphan(v);
        continue;
      }
      const auto side = static_cast<std::uint8_t>(excess < 0);
      if (node.side != side) {
        if (node.side != undecided) release(v);
        node.side = side;
        activate(v);
      }
      node.parent = root;
      node.stamp = time_;
      node.depth = 0;
    }
    changed_.clear();
    adopt_orphans();
  }

  FlowOutcome search() {
    while (++steps_ < StopCheck::steps_between_reports) {
      if (next_ == current_.size()) {
        if (waiting_.empty()) return FlowOutcome::maximal;
        current_.clear();
        std::swap(current_, waiting_);
        next_ = 0;
      }
      const FlowId u = current_[next_];
      const FlowId side = nodes_[u].side;
      const FlowId arc = side == undecided ? no_id : grow(u);
      if (arc == no_id) {
        nodes_[u].active = false;
        ++next_;
        prefetch_queue();
      } else if (augment(u, net_.slot(arc, side), net_.head(arc, side) >> 1)) {
        adopt_orphans();
      } else {
        return FlowOutcome::unbounded;
      }
    }
    return FlowOutcome::stopped;
  }

  /// The search waits on memory, and the queue tells where it will go.
  void prefetch_queue() const {
    constexpr std::size_t ahead = 4;
    if (next_ + 2 * ahead >= current_.size()) return;
    const FlowId later = current_[next_ + 2 * ahead];
    prefetch(&nodes_[later]);
    if (net_.first_arc(later) != no_id) net_.prefetch_arc(net_.first_arc(later));
    prefetch(&net_.terminal(later));
    for (FlowId arc = net_.first_arc(current_[next_ + ahead]); arc != no_id; arc = net_.next_arc(arc)) {
      prefetch(&nodes_[net_.head(arc, 0) >> 1]);
    }
  }

  /// Claims u's undecided neighbours, until it meets an arc into a false literal, which it returns.
  FlowId grow(FlowId u) {
    const Node from = nodes_[u];
    for (FlowId arc = net_.first_arc(u); arc != no_id; arc = net_.next_arc(arc)) {
      ++steps_;
      const FlowId feed = net_.slot(arc, from.side);
      if (net_.residual(feed) == 0) continue;
      const Literal to = net_.head(arc, from.side);
      Node& node = nodes_[to >> 1];
      if (node.side == undecided) {
        node.side = to & 1;
        activate(to >> 1);
      } else if (node.side != (to & 1)) {
        return arc;
      } else if (node.stamp > from.stamp || node.depth <= from.depth + 1) {
        continue;  // no shorter way to a root
      }
      node.parent = u;
      node.feed = feed;
      node.stamp = from.stamp;
      node.depth = from.depth + 1;
    }
    return no_id;
  }

  /// Saturates the path from u's root over `bridge` to v's root. False if nothing on it is finite.
  bool augment(FlowId u, FlowId bridge, FlowId v) {
    Capacity amount = net_.residual(bridge);
    const auto climb = [&](FlowId& node, std::vector<Step>& path) {
      const Node& at = nodes_[node];
      if (at.parent == root) return false;
      amount = std::min(amount, net_.residual(at.feed));
      path.push_back({node, at.feed});
      node = at.parent;
      return true;
    };
    // Climbing both halves in turn overlaps their waits for memory.
    for (auto& path : paths_) path.clear();
    for (bool moved = true; moved;) {
      moved = climb(u, paths_[0]);
      moved = climb(v, paths_[1]) || moved;
    }
    if (u == v) return augment_loop(u, bridge, amount);
    amount = std::min({amount, net_.supply(u), net_.supply(v)});
    if (amount == unlimited<Capacity>) return false;
    net_.push(bridge, amount);
    push_along(paths_[0], amount);
    draw(u, amount);
    push_along(paths_[1], amount);
    draw(v, amount);
    return true;
  }

  /// A frustrated cycle: both halves of the path hang from one stem, which carries the flow twice.
  bool augment_loop(FlowId top, FlowId bridge, Capacity narrowest) {
    const std::span<const Step> left = paths_[0];
    const std::span<const Step> right = paths_[1];
    Capacity twice = std::min<Capacity>(narrowest + narrowest, net_.supply(top));
    std::size_t stem = 0;
    for (; stem < std::min(left.size(), right.size()); ++stem) {
      const Step step = left[left.size() - 1 - stem];
      if (step.node != right[right.size() - 1 - stem].node) break;
      twice = std::min(twice, net_.residual(step.feed));
    }
    if (twice == unlimited<Capacity>) return false;
    net_.push(bridge, twice / 2);
    push_along(left.first(left.size() - stem), twice / 2);
    push_along(right.first(right.size() - stem), twice / 2);
    push_along(left.last(stem), twice);
    draw(top, twice);
    return true;
  }

  void push_along(std::span<const Step> path, Capacity amount) {
    for (const Step step : path) {
      net_.push(step.feed, amount);
      if (net_.residual(step.feed) == 0) make_orphan(step.node);
    }
  }

  /// The distance from v to its root, or `no_id` below an orphan. Stamps the way, for the next caller.
  FlowId rooted_depth(FlowId v) {
    FlowId depth = 0;
    FlowId top = v;
    for (; nodes_[top].stamp != time_ && nodes_[top].parent < root; top = nodes_[top].parent) ++depth;
    if (nodes_[top].parent == orphan) return no_id;
    nodes_[top].stamp = time_;
    depth += nodes_[top].depth;
    for (FlowId below = depth; v != top; v = nodes_[v].parent) {
      nodes_[v].stamp = time_;
      nodes_[v].depth = below--;
    }
    return depth;
  }

  void adopt_orphans() {
    ++time_;
    // Those nearest the root came last. Once they are placed, the others can hang below them.
    std::reverse(orphans_.begin(), orphans_.end());
    for (std::size_t i = 0; i < orphans_.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows
      const FlowId v = orphans_[i];
      if (nodes_[v].parent == orphan && nodes_[v].side != undecided && !adopt(v)) release(v);
    }
    orphans_.clear();
  }

  bool adopt(FlowId v) {
    Node& node = nodes_[v];
    FlowId best = no_id;
    FlowId best_depth = no_id;
    for (FlowId arc = net_.first_arc(v); arc != no_id && best_depth != 0; arc = net_.next_arc(arc)) {
      ++steps_;
      const Literal to = net_.head(arc, node.side);
      if (nodes_[to >> 1].side != (to & 1) || net_.residual(net_.slot(arc, node.side) ^ 1) == 0) continue;
      const FlowId depth = rooted_depth(to >> 1);
      if (depth >= best_depth) continue;
      best = arc;
      best_depth = depth;
    }
    if (best == no_id) return false;
    node.parent = net_.head(best, node.side) >> 1;
    node.feed = net_.slot(best, node.side) ^ 1;
    node.stamp = time_;
    node.depth = best_depth + 1;
    return true;
  }

  /// Takes v out of the forest: its children are orphans, and its other neighbours may claim it again.
  void release(FlowId v) {
    const FlowId side = std::exchange(nodes_[v].side, undecided);
    for (FlowId arc = net_.first_arc(v); arc != no_id; arc = net_.next_arc(arc)) {
      ++steps_;
      const Literal to = net_.head(arc, side);
      const Node& node = nodes_[to >> 1];
      if (node.side != (to & 1)) continue;
      if (net_.residual(net_.slot(arc, side) ^ 1) > 0) activate(to >> 1);
      if (node.parent == v) make_orphan(to >> 1);
    }
  }

  Network net_;
  std::vector<Node> nodes_;
  std::vector<FlowId> current_, waiting_;  // the queue of active nodes, from current_[next_] on
  std::vector<FlowId> orphans_, changed_;
  std::array<std::vector<Step>, 2> paths_;
  std::size_t next_ = 0, steps_ = 0;
  FlowId time_ = 0;
  bool planted_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
