// Maximum flow by incremental breadth-first search (Goldberg, Hed, Kaplan, Tarjan and Werneck, ESA 2011): the search
// trees of Boykov and Kolmogorov (PAMI 2004), kept as trees of shortest paths. They outlive each augmentation, and each
// change of the terminals (Kohli and Torr, ICCV 2005). In a symmetric network the sink's tree is the mirror of the
// source's, so one forest of true literals serves as both, and a path is found where it reaches a false literal.
#pragma once

#include <cstring>
#include <span>
#include <utility>

#include "quadrille/core/detail/function_ref.hpp"
#include "quadrille/cut/detail/slab_trees.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The search of one slab. `Edges` is `EdgeLists` or `EdgeGrid`.
template <class Edges, class AnyTerminal>
class TreeSearch : SlabTrees<Edges> {
  using Trees = SlabTrees<Edges>;

 public:
  using Capacity = typename Edges::Capacity;
  using Link = typename Edges::Link;
  using Node = TreeNode<Link>;

  /// `should_stop` hears now and then how many arcs have been visited.
  TreeSearch(Edges& edges, AnyTerminal* terminals, Node* nodes, Slab<Capacity>& slab,
             FunctionRef<bool(std::size_t)> should_stop)
      : Trees(edges, nodes, slab), terminals_(terminals), should_stop_(should_stop) {}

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
    this->adopt_after_changes(changed.size());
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
      prefetch_queue();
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
  using Trees::activate, Trees::activate_feeders, Trees::adopt_orphans, Trees::grow, Trees::orphan_children,
      Trees::uproot;
  using Trees::all_if, Trees::holds, Trees::is_inner;
  using Trees::edges_, Trees::nodes_, Trees::slab_, Trees::first_, Trees::size_, Trees::steps_;

  [[nodiscard]] bool must_stop() {
    if (steps_ < steps_between_reports) [[likely]] {
      return false;
    }
    reported_ += steps_;
    return should_stop_(std::exchange(steps_, 0));
  }

  /// The search waits on memory, and its queue tells where it will go: in lists for a group at a time.
  void prefetch_queue() const {
    if constexpr (Edges::is_linked) {
      if (slab_.next % lookahead == 0) this->prefetch_group(slab_.current, slab_.next);
    } else if (constexpr std::size_t ahead = 4; slab_.next + ahead < slab_.current.size()) {
      const FlowId v = slab_.current[slab_.next + ahead];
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

  /// Grows from v, and saturates each path that it finds. One below the level waits for its turn.
  FlowOutcome visit(FlowId v) {
    ++steps_;
    for (FlowId i = edges_.first(v); nodes_[v].in_forest();) {
      if (nodes_[v].depth() > slab_.level) {
        activate(v);
        break;
      }
      i = grow(v, i, [&](FlowId claimed) { activate(claimed); });
      if (i == edges_.end()) break;
      if (!augment(v, edges_.arc(v, i))) return FlowOutcome::unbounded;
      adopt_orphans();
      if (must_stop()) return FlowOutcome::stopped;
    }
    return FlowOutcome::maximal;
  }

  [[nodiscard]] Capacity supply_of(FlowId v) const { return supply<Capacity>(terminals_[v]); }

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

  AnyTerminal* terminals_;
  FunctionRef<bool(std::size_t)> should_stop_;
  std::size_t reported_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
