// Maximum flow by incremental breadth-first search (Goldberg, Hed, Kaplan, Tarjan and Werneck, ESA 2011): the search
// trees of Boykov and Kolmogorov (PAMI 2004), kept as trees of shortest paths. They outlive each augmentation, and each
// change of the terminals (Kohli and Torr, ICCV 2005). In a symmetric network the sink's tree is the mirror of the
// source's, so one forest of true literals serves as both, and a path is found where it reaches a false literal.
//
// Two facts make the flow maximal once the queue is empty: a parent is less deep than its child, and each residual arc
// out of a literal of the forest that is not queued leads to another. That depths are distances only makes it fast.
#pragma once

#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/function_ref.hpp"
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

/// The search of one slab. `Edges` is `EdgeLists` or `EdgeGrid`.
template <class Edges, class AnyTerminal>
class TreeSearch {
 public:
  using Capacity = typename Edges::Capacity;
  using Link = typename Edges::Link;
  using Node = TreeNode<Link>;

  /// `should_stop` hears now and then how many arcs have been visited.
  TreeSearch(Edges& edges, AnyTerminal* terminals, Node* nodes, Slab<Capacity>& slab,
             FunctionRef<bool(std::size_t)> should_stop)
      : edges_(edges),
        terminals_(terminals),
        nodes_(nodes),
        slab_(slab),
        first_(slab.first),
        size_(slab.end - slab.first),
        should_stop_(should_stop) {}

  /// Makes every node with excess a root, saturates the paths of one edge, and queues the roots that could grow: in an
  /// image, most are never visited again. False if it was stopped.
  [[nodiscard]] bool plant(bool has_border) {
    for (FlowId v = first_; v < slab_.end; ++v) {
      const auto amount = excess(terminals_[v]);
      nodes_[v] = amount == 0 ? Node::unclaimed() : Node{static_cast<FlowId>(amount < 0) << 31, Node::root};
    }
    return for_each_node([&](FlowId v) { saturate_directly(v); }) && for_each_node([&](FlowId v) {
             if (nodes_[v].in_forest() || (has_border && !is_inner(v))) wake(v);
           });
  }

  /// Queues v if it could grow, and lists it if it is on the border.
  void wake(FlowId v) {
    const Node node = nodes_[v];
    bool leaves = false;
    FlowId deepest = 0;
    for (FlowId i = edges_.first(v); i != edges_.end(); i = edges_.next(i)) {
      if (holds(v, i)) [[likely]] {
        const auto arc = edges_.arc(v, i);
        deepest = std::max(deepest,
                           nodes_[arc.head].depth_on(node.side() ^ arc.crossed) & ~all_if(arc.out(node.side()) == 0));
      } else {
        leaves = true;
      }
    }
    if (leaves) slab_.border.push_back(v);
    if (deepest >= Node::outside && node.in_forest()) activate(v);
  }

  /// Mends the forest after the terminals of these nodes have changed.
  void mend(std::span<const FlowId> changed) {
    slab_.level = 0;
    for (const FlowId v : changed) {
      Node& node = nodes_[v];
      const auto amount = excess(terminals_[v]);
      const FlowId side = amount < 0;
      if (amount == 0) {
        if (node.parent == Node::root) uproot(v);
        continue;
      }
      const bool is_new = node.depth_on(side) >= Node::outside;
      if (is_new && node.in_forest()) {
        orphan_children(v);
        activate_feeders(v, node.side());
      }
      node.place(side, 0, Node::root);
      if (is_new) activate(v);
    }
    // After one change a tree has mostly lost its root for good. After many, most orphans have another tree nearby.
    sinks_past_level_ = changed.size() > 1;
    patience_ = sinks_past_level_ ? 32 * changed.size() : 0;
    adopt_orphans();
    patience_ = std::min<std::size_t>(patience_, 400);
  }

  /// Pushes flow until none can go, or until it is told to stop, or for about `most_steps`. It can be called again
  /// after any outcome.
  FlowOutcome run(std::size_t most_steps = ~std::size_t{0}) {
    while (!slab_.is_solved()) {
      if (slab_.next == slab_.current.size()) {
        slab_.current.clear();
        std::swap(slab_.current, slab_.waiting);
        slab_.next = 0;
        slab_.level = std::min(std::max(slab_.level + 1, std::exchange(slab_.shallowest, no_id)), slab_.deepest);
      }
      if (!Edges::is_linked || slab_.next % lookahead == 0) look_ahead(slab_.current, slab_.next);
      const FlowId v = slab_.current[slab_.next++];
      nodes_[v].key &= ~FlowId{1};
      if (const FlowOutcome outcome = visit(v); outcome != FlowOutcome::maximal) {
        activate(v);
        return outcome;
      }
      if (must_stop() || reported_ > most_steps) break;
    }
    (void)should_stop_(std::exchange(steps_, 0));
    return slab_.is_solved() ? FlowOutcome::maximal : FlowOutcome::stopped;
  }

 private:
  using Step = typename Slab<Capacity>::Step;
  using Path = std::span<const Step>;

  [[nodiscard]] bool holds(FlowId v, FlowId i) const { return edges_.head(v, i) - first_ < size_; }

  /// Whether v is known to have all its neighbours in the slab.
  [[nodiscard]] bool is_inner(FlowId v) const {
    return !Edges::is_linked && std::min(v - first_, slab_.end - 1 - v) >= edges_.reach();
  }

  [[nodiscard]] bool must_stop() {
    if (steps_ < steps_between_reports) [[likely]] {
      return false;
    }
    reported_ += steps_;
    return should_stop_(std::exchange(steps_, 0));
  }

  /// The search waits on memory, and its queues tell where it will go: in lists for a group at a time.
  void look_ahead(std::span<const FlowId> queue, std::size_t from) const {
    if constexpr (Edges::is_linked) {
      constexpr FlowId cached_nodes = 1 << 15;
      const std::size_t count = std::min(lookahead, queue.size() - from);
      if (count > 1 && size_ > cached_nodes) edges_.prefetch(queue.subspan(from, count), nodes_);
    } else if (constexpr std::size_t ahead = 4; from + ahead < queue.size()) {
      const FlowId v = queue[from + ahead];
      if (is_inner(v)) edges_.prefetch(v, nodes_);
      prefetch(terminals_ + v);
    }
  }

  /// Whether these nodes of a grid are all like their neighbours, so that no path starts at any of them.
  [[nodiscard]] bool is_uniform(FlowId from, FlowId to) const {
    if constexpr (Edges::is_linked) {
      return false;
    } else {
      bool alike = !edges_.has_crossed_edges() && is_inner(from) && is_inner(to - 1);
      for (FlowId i = 0; alike && i != edges_.end(); ++i) {
        alike = std::memcmp(nodes_ + from, nodes_ + edges_.head(from, i), (to - from) * sizeof(Node)) == 0;
      }
      return alike;
    }
  }

  /// Passes over uniform stretches. False if it was stopped.
  template <class Work>
  [[nodiscard]] bool for_each_node(const Work& work) {
    constexpr FlowId stretch = 16;
    for (FlowId from = first_; from < slab_.end; from += stretch) {
      const FlowId to = std::min(from + stretch, slab_.end);
      for (FlowId v = is_uniform(from, to) ? to : from; v < to; ++v) work(v);
      steps_ += to - from;
      if (must_stop()) return false;
    }
    return true;
  }

  /// Without crossed edges, each such path has a root with label 0 at one end.
  void saturate_directly(FlowId v) {
    if (may_cross<Capacity> ? nodes_[v].parent != Node::root : nodes_[v].key != 0) return;
    const FlowId side = nodes_[v].side();
    for (FlowId i = edges_.first(v); i != edges_.end(); i = edges_.next(i)) {
      if (!holds(v, i)) continue;
      const auto arc = edges_.arc(v, i);
      if (nodes_[arc.head].depth_on(side ^ arc.crossed ^ 1) != 0) continue;
      const Capacity amount = std::min({arc.out(side), supply_of(v), supply_of(arc.head)});
      if (amount == 0 || amount == unlimited<Capacity>) continue;
      push_over({v, arc.first ^ side, arc.residual}, amount);
      if (draw(terminals_[arc.head], amount)) nodes_[arc.head] = Node::unclaimed();
      if (draw(terminals_[v], amount)) return void(nodes_[v] = Node::unclaimed());
    }
  }

  void activate(FlowId v) { slab_.activate(nodes_[v], v); }

  /// Grows from v, and saturates each path that it finds. One below the level waits for its turn.
  FlowOutcome visit(FlowId v) {
    ++steps_;
    for (FlowId i = edges_.first(v); nodes_[v].in_forest();) {
      if (nodes_[v].depth() > slab_.level) return activate(v), FlowOutcome::maximal;
      i = grow(v, i, [&](FlowId claimed) { activate(claimed); });
      if (i == edges_.end()) break;
      if (!augment(v, edges_.arc(v, i))) return FlowOutcome::unbounded;
      adopt_orphans();
      if (must_stop()) return FlowOutcome::stopped;
    }
    return FlowOutcome::maximal;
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

  [[nodiscard]] static FlowId all_if(bool condition) { return -static_cast<FlowId>(condition); }
  [[nodiscard]] Capacity supply_of(FlowId v) const { return supply<Capacity>(terminals_[v]); }

  void uproot(FlowId v) {
    nodes_[v].parent = Node::none;
    slab_.orphans.push_back(v);
  }

  /// Saturates the path from u's root over `bridge` to the root of its head. False if nothing on it is finite.
  bool augment(FlowId u, const Arc<Capacity, Link>& bridge) {
    FlowId v = bridge.head;
    const Step middle{u, bridge.first ^ nodes_[u].side(), bridge.residual};
    Capacity amount = middle.residual[middle.forward];
    if (const std::size_t longest = std::min(slab_.deepest, size_); slab_.paths[0].size() < longest) {
      for (auto& path : slab_.paths) path.resize(longest);
    }
    const auto climb = [&](FlowId& at, Step*& end) {
      const Node node = nodes_[at];
      if (node.parent == Node::root) return 0;
      const auto arc = edges_.arc(at, node.parent);
      amount = std::min(amount, arc.in(node.side()));
      *end++ = {at, arc.first ^ node.side() ^ 1, arc.residual};
      at = arc.head;
      return 1;
    };
    // Climbing both halves in turn overlaps their waits for memory.
    Step* left_end = slab_.paths[0].data();
    Step* right_end = slab_.paths[1].data();
    while (climb(u, left_end) + climb(v, right_end) > 0) continue;
    const Path left(slab_.paths[0].data(), left_end);
    const Path right(slab_.paths[1].data(), right_end);
    steps_ += left.size() + right.size();
    if constexpr (may_cross<Capacity>) {
      if (u == v) return augment_loop(u, middle, left, right, amount);
    }
    amount = std::min({amount, supply_of(u), supply_of(v)});
    if (amount == unlimited<Capacity>) return false;
    push_over(middle, amount);
    if (draw(terminals_[u], amount)) uproot(u);
    push_along(left, amount);
    if (draw(terminals_[v], amount)) uproot(v);
    push_along(right, amount);
    return true;
  }

  /// A frustrated cycle: both halves of the path hang from one stem, which carries the flow twice.
  bool augment_loop(FlowId top, const Step& middle, Path left, Path right, Capacity narrowest) {
    Capacity twice = std::min<Capacity>(narrowest + narrowest, supply_of(top));
    std::size_t stem = 0;
    for (; stem < std::min(left.size(), right.size()); ++stem) {
      const Step& step = left[left.size() - 1 - stem];
      if (step.node != right[right.size() - 1 - stem].node) break;
      twice = std::min(twice, step.residual[step.forward]);
    }
    if (twice == unlimited<Capacity>) return false;
    push_over(middle, twice / 2);
    if (draw(terminals_[top], twice)) uproot(top);
    push_along(left.last(stem), twice);
    push_along(left.first(left.size() - stem), twice / 2);
    push_along(right.first(right.size() - stem), twice / 2);
    return true;
  }

  void push_over(const Step& step, Capacity amount) {
    if (!push(step.residual[step.forward], step.residual[step.forward ^ 1], amount)) slab_.overflowed = true;
  }

  /// From the root down, which is the order in which orphans are best placed.
  void push_along(Path path, Capacity amount) {
    for (std::size_t k = path.size(); k-- > 0;) {
      push_over(path[k], amount);
      if (path[k].residual[path[k].forward] == 0) slab_.orphans.push_back(path[k].node);
    }
  }

  template <class Work>
  void for_each_arc(FlowId v, const Work& work) {
    for (FlowId i = edges_.first(v); i != edges_.end(); i = edges_.next(i), ++steps_) {
      if (holds(v, i)) work(edges_.arc(v, i), nodes_[edges_.head(v, i)]);
    }
  }

  void orphan_children(FlowId v) {
    for_each_arc(v, [&](const auto& arc, Node head) {
      if (head.parent == arc.back) slab_.orphans.push_back(arc.head);
    });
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
        look_ahead(orphans, k);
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

  Edges& edges_;
  AnyTerminal* terminals_;
  Node* nodes_;
  Slab<Capacity>& slab_;
  FlowId first_, size_;
  FunctionRef<bool(std::size_t)> should_stop_;
  std::size_t steps_ = 0, reported_ = 0;
  std::size_t patience_ = 4000;  // the orphans that may sink in one adoption, after the first ones
  bool sinks_past_level_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
