// The search trees of a whole network, and its threads. A large network is cut into slabs of consecutive nodes, which
// are solved apart and then joined in pairs (Liu and Sun, CVPR 2010). The slabs depend on the network alone, so every
// number of threads gives the same flow, down to its rounding.
#pragma once

#include <atomic>
#include <bit>
#include <span>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/cut/detail/stop_check.hpp"
#include "quadrille/cut/detail/tree_search.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a maximum flow keeps between solves, beside the residuals and the terminals, which the caller owns. `Edges` is
/// `EdgeLists` or `EdgeGrid`.
template <class Edges>
class FlowForest {
 public:
  using Node = TreeNode<typename Edges::Link>;

  /// The bytes for each node, with its share of the queues.
  static constexpr double node_bytes = sizeof(Node) + 24;

  [[nodiscard]] bool is_planted() const { return planted_; }
  /// Whether an integer residual has outgrown its type, which spoils the flow for good.
  [[nodiscard]] bool overflowed() const { return overflowed_; }

  /// After a maximal flow: the label that v has in every minimum cut, or `undecided`.
  [[nodiscard]] std::uint8_t side(FlowId v) const { return nodes_[v].in_forest() ? nodes_[v].side() : undecided; }

  /// The next solve() grows the forest anew, from the flow that is there.
  void forget() { planted_ = false; }

  // After these changes the next solve() only mends the forest.

  void note_nodes(std::size_t count) {
    if (!planted_) return;
    nodes_.resize(count, Node::unclaimed());
    slabs_[0].end = static_cast<FlowId>(count);
  }

  void note_edge(FlowId u, FlowId v) {
    if (!planted_) return;
    for (const FlowId end : {u, v}) {
      if (nodes_[end].in_forest()) slabs_[0].activate(nodes_[end], end);
    }
  }

  void note_terminals(FlowId v) {
    if (planted_) changed_.push_back(v);
  }

  /// Pushes flow until none can go, or until the run ends. It can be called again after any outcome.
  template <class AnyTerminal>
  FlowOutcome solve(Edges& edges, std::span<AnyTerminal> terminals, StopCheck& should_stop) {
    const auto count = static_cast<FlowId>(terminals.size());
    // Changes can make depths drift far beyond any distance.
    if (!planted_ || slabs_[0].deepest > 2 * count) return solve_anew(edges, terminals, should_stop);
    const auto check = [&](std::size_t steps) { return should_stop.after(steps); };
    TreeSearch search(edges, terminals.data(), nodes_.data(), slabs_[0], check);
    search.mend(changed_);
    changed_.clear();
    const FlowOutcome outcome = search.run();
    overflowed_ = overflowed_ || slabs_[0].overflowed;
    return outcome;
  }

 private:
  using Part = Slab<typename Edges::Capacity>;

  /// A slab is so much thicker than its border that joining two costs little.
  void split(FlowId count, FlowId reach) {
    const std::uint64_t thinnest = std::max<std::uint64_t>(1 << 15, std::uint64_t{32} * reach);
    slabs_.assign(std::bit_floor(std::max<std::uint64_t>(1, count / thinnest)), {});
    for (std::size_t k = 0; k < slabs_.size(); ++k) {
      slabs_[k].first = static_cast<FlowId>(k * count / slabs_.size());
      slabs_[k].end = static_cast<FlowId>((k + 1) * count / slabs_.size());
    }
  }

  /// Solves all slabs, in turns, then joins them in pairs and wakes their borders, until one is left.
  template <class AnyTerminal>
  FlowOutcome solve_anew(Edges& edges, std::span<AnyTerminal> terminals, StopCheck& should_stop) {
    // Only the caller's thread may call back, so the others return to it after so many steps.
    constexpr std::size_t steps_of_a_turn = 1 << 23;
    planted_ = false;
    changed_.clear();
    nodes_.resize(terminals.size());
    split(static_cast<FlowId>(terminals.size()), edges.reach());
    std::vector<Part> halves;
    for (bool begins = true;;) {
      std::atomic<bool> unbounded = false;
      std::atomic<bool> stopped = false;
      parallel_for(slabs_.size(), should_stop.run().threads(), [&](std::size_t k, int worker) {
        const auto check = [&](std::size_t steps) {
          if (worker == 0 ? should_stop.after(steps) : should_stop.run().expired()) stopped = true;
          return stopped.load();
        };
        if (stopped) return;
        TreeSearch search(edges, terminals.data(), nodes_.data(), slabs_[k], check);
        if (begins && halves.empty() && !search.plant(slabs_.size() > 1)) return;
        for (std::size_t half = 2 * k; begins && half < std::min(2 * k + 2, halves.size()); ++half) {
          for (const FlowId v : halves[half].border) search.wake(v);
          slabs_[k].deepest = std::max(slabs_[k].deepest, halves[half].deepest);
        }
        if (slabs_.size() == 1) planted_ = true;
        if (search.run(steps_of_a_turn) == FlowOutcome::unbounded) unbounded = true;
      });
      bool solved = true;
      for (const Part& slab : slabs_) {
        overflowed_ = overflowed_ || slab.overflowed;
        solved = solved && slab.is_solved();
      }
      if (unbounded) return FlowOutcome::unbounded;
      if (solved && planted_) return FlowOutcome::maximal;
      if (stopped) return FlowOutcome::stopped;
      begins = solved;
      if (!solved) continue;
      halves = std::exchange(slabs_, {});
      for (std::size_t k = 0; k < halves.size(); k += 2) slabs_.push_back({halves[k].first, halves[k + 1].end});
    }
  }

  std::vector<Node, UnsetAllocator<Node>> nodes_;
  std::vector<Part> slabs_;  // one, once it is planted
  std::vector<FlowId> changed_;
  bool planted_ = false, overflowed_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
