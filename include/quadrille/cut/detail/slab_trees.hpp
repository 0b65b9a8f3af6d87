// The search trees of one slab of a flow network: how they grow, and how orphans find new parents. They read the
// residuals, which tree_search.hpp changes.
//
// Two facts make the flow maximal once the queue is empty: a parent is less deep than its child, and each residual arc
// out of a literal of the forest that is not queued leads to another. That depths are distances only makes it fast.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "quadrille/cut/detail/flow_types.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

#pragma pack(push, 2)
/// A node's place in the forest. `key` holds its label in the top bit, then its depth, then whether it is queued.
template <class Link>
struct TreeNode {
  static constexpr Link none = std::numeric_limits<Link>::max(), root = none - 1;
  static constexpr FlowId outside = no_id >> 2;  ///< The depth of a node that is in no tree.

  FlowId key;
  Link parent;

  [[nodiscard]] static TreeNode unclaimed() { return {outside << 1, none}; }

  [[nodiscard]] FlowId side() const { return key >> 31; }
  [[nodiscard]] FlowId depth() const { return key >> 1 & outside; }
  [[nodiscard]] bool in_forest() const { return depth() != outside; }
  /// The depth if it has this label, and otherwise `outside` or more.
  [[nodiscard]] FlowId depth_on(FlowId label) const { return (key ^ label << 31) >> 1; }

  void place(FlowId label, FlowId new_depth, Link link) {
    key = label << 31 | new_depth << 1 | (key & 1);
    parent = link;
  }
};
#pragma pack(pop)

/// What a search of the nodes from `first` to `end` keeps between calls. It does not see the edges that leave them.
template <class Capacity>
struct alignas(64) Slab {
  /// An edge on the way to a root: the node below it, and `residual[forward]`, which feeds that node.
  struct Step {
    FlowId node, forward;
    Capacity* residual;
  };

  FlowId first = 0, end = 0;
  FlowId level = 0;           // nodes down to this depth grow in this pass
  FlowId deepest = 0;         // no node is deeper
  FlowId shallowest = no_id;  // of the waiting nodes, when they came
  bool overflowed = false;    // an integer residual has outgrown its type
  std::size_t next = 0;
  std::vector<FlowId> current = {}, waiting = {};  // the queue, from current[next] on
  std::vector<FlowId> border = {};                 // the nodes with an edge that leaves
  std::vector<FlowId> orphans = {};
  std::vector<std::uint64_t> lost = {};
  std::array<std::vector<Step>, 2> paths = {};

  [[nodiscard]] bool is_solved() const { return next == current.size() && waiting.empty(); }

  template <class Node>
  void activate(Node& node, FlowId v) {
    if ((node.key & 1) != 0) return;
    node.key |= 1;
    shallowest = std::min(shallowest, node.depth());
    waiting.push_back(v);
  }
};

/// The base of `TreeSearch`, which keeps the shape of the forest.
template <class Edges>
class SlabTrees {
 protected:
  using Link = typename Edges::Link;
  using Node = TreeNode<Link>;

  SlabTrees(Edges& edges, Node* nodes, Slab<typename Edges::Capacity>& slab)
      : edges_(edges), nodes_(nodes), slab_(slab), first_(slab.first), size_(slab.end - slab.first) {}

  /// A mask with which a saturated arc is passed over without a branch.
  [[nodiscard]] static FlowId all_if(bool condition) { return -static_cast<FlowId>(condition); }

  /// Whether the head of v's arc `i` is in the slab.
  [[nodiscard]] bool holds(FlowId v, FlowId i) const { return edges_.head(v, i) - first_ < size_; }

  /// Whether v is known to have all its neighbours in the slab.
  [[nodiscard]] bool is_inner(FlowId v) const {
    return !Edges::is_linked && std::min(v - first_, slab_.end - 1 - v) >= edges_.reach();
  }

  /// Fetches the lists of the next nodes of a queue, unless the slab fits the cache.
  void prefetch_group([[maybe_unused]] std::span<const FlowId> queue, [[maybe_unused]] std::size_t from) const {
    if constexpr (Edges::is_linked) {
      constexpr FlowId cached_nodes = 1 << 15;
      const std::size_t count = std::min(lookahead, queue.size() - from);
      if (count > 1 && size_ > cached_nodes) edges_.prefetch(queue.subspan(from, count), nodes_);
    }
  }

  void activate(FlowId v) { slab_.activate(nodes_[v], v); }

  void uproot(FlowId v) {
    nodes_[v].parent = Node::none;
    slab_.orphans.push_back(v);
  }

  void attach(FlowId v, FlowId side, FlowId depth, Link parent) {
    nodes_[v].place(side, depth, parent);
    slab_.deepest = std::max(slab_.deepest, depth);
  }

  /// From v's arc `i` on, makes a child of each neighbour that has a longer way to a root, or is in no tree and then
  /// goes to `claim`. Returns the first arc into a false literal, or the end.
  template <class Claim>
  FlowId grow(FlowId v, FlowId i, const Claim& claim) {
    const FlowId side = nodes_[v].side();
    const FlowId below = nodes_[v].depth() + 1;
    for (; i != edges_.end(); i = edges_.next(i), ++steps_) {
      if (!holds(v, i)) continue;
      const auto arc = edges_.arc(v, i);
      const Node head = nodes_[arc.head];
      if ((head.depth_on(side ^ arc.crossed) & ~all_if(arc.out(side) == 0)) <= below) continue;
      if (head.in_forest() && head.side() != (side ^ arc.crossed)) break;
      attach(arc.head, side ^ arc.crossed, below, arc.back);
      if (!head.in_forest()) claim(arc.head);
    }
    return i;
  }

  void orphan_children(FlowId v) {
    for_each_arc(v, [&](const auto& arc, Node head) {
      if (head.parent == arc.back) slab_.orphans.push_back(arc.head);
    });
  }

  /// Queues the neighbours that could claim v's literal with label `side`.
  void activate_feeders(FlowId v, FlowId side) {
    for_each_arc(v, [&](const auto& arc, Node head) {
      if ((head.depth_on(side ^ arc.crossed) | all_if(arc.in(side) == 0)) < Node::outside) activate(arc.head);
    });
  }

  /// An orphan that finds no parent above it goes deeper, and its children are orphans. Where a whole subtree is cut
  /// off they would sink step by step, so after a while they leave the forest instead.
  void adopt_orphans() {
    std::vector<FlowId>& orphans = slab_.orphans;
    const std::size_t last_to_sink = orphans.size() + patience_;
    const FlowId limit = sinks_past_level_ ? slab_.deepest : slab_.level;
    for (std::size_t k = 0, seen = 0; k < orphans.size(); ++k) {
      if (Edges::is_linked && k >= seen) {
        prefetch_group(orphans, k);
        seen = std::min(k + lookahead, orphans.size());
      }
      const FlowId v = orphans[k];
      const Node node = nodes_[v];
      if (node.parent == Node::root || !node.in_forest()) continue;
      std::array<FlowId, 32> children;
      FlowId found = 0;
      const Offer best = best_parent(v, node.side(), [&](const auto& arc, Node head) {
        children[found % children.size()] = arc.head;
        found += head.parent == arc.back ? 1 : 0;
      });
      const FlowId above = best >> 32;
      nodes_[v].parent = static_cast<Link>(best);
      if (above < node.depth()) continue;
      if (found < children.size()) {
        for (FlowId c = 0; c < found; ++c) orphans.push_back(children[c]);
      } else {
        orphan_children(v);
      }
      if (above <= limit && k < last_to_sink) {
        attach(v, node.side(), above + 1, static_cast<Link>(best));
      } else {
        nodes_[v].place(0, Node::outside, Node::none);
        if (above <= slab_.level) {
          slab_.lost.push_back(2 * v + node.side());
        } else if (above < Node::outside) {
          activate_feeders(v, node.side());
        }
      }
    }
    orphans.clear();
    if (!slab_.lost.empty()) regrow();
  }

  /// The same after so many terminals have changed. After one change a tree has mostly lost its root for good. After
  /// many, most orphans have another tree nearby.
  void adopt_after_changes(std::size_t changes) {
    sinks_past_level_ = changes > 1;
    patience_ = sinks_past_level_ ? 32 * changes : 0;
    adopt_orphans();
    patience_ = std::min<std::size_t>(patience_, 400);
  }

  Edges& edges_;
  Node* nodes_;
  Slab<typename Edges::Capacity>& slab_;
  FlowId first_, size_;
  std::size_t steps_ = 0;  // visits to arcs and nodes that have not been reported

 private:
  template <class Work>
  void for_each_arc(FlowId v, const Work& work) {
    for (FlowId i = edges_.first(v); i != edges_.end(); i = edges_.next(i), ++steps_) {
      if (holds(v, i)) work(edges_.arc(v, i), nodes_[edges_.head(v, i)]);
    }
  }

  /// A possible parent: its depth in the high half, and the link to it.
  using Offer = std::uint64_t;

  /// The least deep neighbour that can feed v's literal with label `side`. `each` sees the arcs on the way. In a list
  /// it goes round from the old parent and takes the first above v, so that a node of high degree pays little for each
  /// new parent.
  template <class Each>
  Offer best_parent(FlowId v, FlowId side, const Each& each) {
    Offer best = ~Offer{0};
    const auto consider = [&](FlowId i) {
      if (!holds(v, i)) [[unlikely]] {
        return;
      }
      const auto arc = edges_.arc(v, i);
      const Node head = nodes_[arc.head];
      best = std::min(best, Offer{head.depth_on(side ^ arc.crossed) | all_if(arc.in(side) == 0)} << 32 | i);
      each(arc, head);
    };
    if constexpr (Edges::is_linked) {
      const FlowId enough = nodes_[v].in_forest() ? nodes_[v].depth() : 0;
      const FlowId start = nodes_[v].parent != Node::none ? nodes_[v].parent : edges_.end();
      for (FlowId i = start; i != edges_.end() && best >> 32 >= enough; i = edges_.next(i), ++steps_) consider(i);
      for (FlowId i = edges_.first(v); i != start && best >> 32 >= enough; i = edges_.next(i), ++steps_) consider(i);
    } else {
      for (FlowId i = 0; i != edges_.end(); ++i) consider(i);
      steps_ += edges_.end();
    }
    return best;
  }

  /// Lets the forest take back the literals that it has lost, as far as the level: Dijkstra's method, with one queue
  /// for those next to the forest and one for those that they reach. An entry has the depth in its high half.
  void regrow() {
    std::vector<std::uint64_t>& queue = slab_.lost;
    std::size_t seeds = 0;
    for (const std::uint64_t literal : queue) {
      const FlowId v = literal >> 1;
      const FlowId side = literal & 1;
      const Offer best = best_parent(v, side, [](const auto&, Node) {});
      if (best >> 32 <= slab_.level) {
        nodes_[v].parent = static_cast<Link>(best);
        queue[seeds++] = ((best >> 32) + 1) << 32 | literal;
      } else if (best >> 32 < Node::outside) {
        activate_feeders(v, side);
      }
    }
    queue.resize(seeds);
    std::sort(queue.begin(), queue.end());
    for (std::size_t seed = 0, reached = seeds; seed < seeds || reached < queue.size();) {
      const bool is_seed = seed < seeds && (reached == queue.size() || queue[seed] < queue[reached]);
      const std::uint64_t entry = queue[is_seed ? seed++ : reached++];
      const FlowId v = static_cast<FlowId>(entry) >> 1;
      if (is_seed && nodes_[v].in_forest()) {
        if (nodes_[v].side() != (entry & 1)) activate_feeders(v, entry & 1);
        continue;
      }
      if (is_seed) attach(v, entry & 1, entry >> 32, nodes_[v].parent);
      const auto claim = [&](FlowId w) { queue.push_back(std::uint64_t{nodes_[w].depth()} << 32 | 2 * w); };
      if (nodes_[v].depth() > slab_.level || grow(v, edges_.first(v), claim) != edges_.end()) activate(v);
    }
    queue.clear();
  }

  std::size_t patience_ = 4000;  // the orphans that may sink in one adoption, after the first ones
  bool sinks_past_level_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
