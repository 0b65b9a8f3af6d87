// Maximum flow and minimum cut between two terminals.
#pragma once

#include <concepts>
#include <cstdint>

#include "quadrille/core/run.hpp"
#include "quadrille/cut/detail/flow_search.hpp"

namespace quadrille {

/// The types of the capacities of a `MaxFlow`.
template <class T>
concept FlowCapacity = Cost<T> || (std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

struct MaxFlowOptions {
  int threads = 0;  ///< The search is sequential, whatever this says.
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;
};

/// The status is `exact`; `infeasible` if every cut is infinite; or `approximate` if the search was stopped, and then
/// the value is a lower bound and the sides mean nothing.
template <class Sum>
struct Flow : Report {
  Sum value = 0;
};

/// A network of nodes, each with an arc from the source and an arc to the sink. Nodes, edges and terminal capacities
/// may be changed between calls of `solve`, which goes on from the flow that is there.
///
/// A member that is given a node out of range, a negative capacity or NaN throws `InvalidInput` and changes nothing.
/// It holds 48 bytes a node, and 16 bytes and two capacities an edge.
template <FlowCapacity Capacity = double>
class MaxFlow {
 public:
  /// `double` or `std::int64_t`.
  using Sum = typename detail::FlowNetwork<Capacity>::Sum;

  /// The capacity of an arc that cannot be cut: +inf, or the largest integer.
  static constexpr Capacity infinite = detail::unlimited<Capacity>;
  /// The value of a flow that has no limit.
  static constexpr Sum unbounded = detail::unlimited<Sum>;

  /// `expected_edges` only reserves memory.
  explicit MaxFlow(std::int64_t nodes = 0, std::size_t expected_edges = 0) {
    add_nodes(nodes);
    detail::require_within(static_cast<double>(expected_edges), detail::max_edges, "edges");
    search_.rebuild().reserve(expected_edges);
  }

  [[nodiscard]] Variable node_count() const { return static_cast<Variable>(search_.network().node_count()); }
  [[nodiscard]] std::size_t edge_count() const { return search_.network().edge_count(); }

  /// Appends nodes, and returns the first of them. Throws `LimitExceeded` past `limits::variables`.
  Variable add_nodes(std::int64_t count) {
    const Variable first = node_count();
    detail::require(count >= 0, "cannot add ", count, " nodes");
    detail::require_within(first + static_cast<double>(count), limits::variables, "nodes");
    search_.rebuild().add_nodes(count);
    solved_ = false;
    return first;
  }

  /// Adds the arcs from -> to and to -> from. Edges are numbered from 0; past 2^30 of them it throws `LimitExceeded`.
  void add_edge(Variable from, Variable to, Capacity capacity, Capacity reverse_capacity = 0) {
    check(from, capacity);
    check(to, reverse_capacity);
    if (edge_count() >= detail::max_edges) detail::fail<LimitExceeded>("a network has at most 2^30 edges");
    account(finite(capacity) + finite(reverse_capacity));
    search_.add_edge(from, 2 * to, capacity, reverse_capacity);
    solved_ = false;
  }

  /// Sets the capacities of the arcs source -> node and node -> sink, which start at 0.
  void set_terminals(Variable node, Capacity from_source, Capacity to_sink) {
    check(node, from_source);
    check(node, to_sink);
    const auto& old = search_.network().terminal(node).cost;
    account(finite(from_source) + finite(to_sink) - finite(old[0]) - finite(old[1]));
    uncuttable_ += (from_source == infinite && to_sink == infinite) - (old[0] == unbounded && old[1] == unbounded);
    search_.costs(node) = {widen(to_sink), widen(from_source)};
    solved_ = false;
  }

  /// Finds a maximum flow. No polynomial bound is known for the method, but on images it takes about linear time, and
  /// after a change little more than a pass over the nodes. Throws `LimitExceeded` if the residual of an edge, at most
  /// the sum of its two capacities, outgrows an integer `Capacity`.
  Flow<Sum> solve(const MaxFlowOptions& options = {}) {
    detail::Run run(options);
    detail::StopCheck should_stop(run, {.stage = "max-flow"});
    const auto outcome = uncuttable_ > 0 ? detail::FlowOutcome::unbounded : search_.solve(should_stop);
    detail::require<LimitExceeded>(!search_.network().overflowed(),
                                   "the flow on an edge has outgrown its integer type: use MaxFlow<std::int64_t>");
    solved_ = outcome == detail::FlowOutcome::maximal;
    Flow<Sum> flow;
    flow.methods = {"max-flow"};
    flow.status = solved_                                   ? Status::exact
                  : outcome == detail::FlowOutcome::stopped ? Status::approximate
                                                            : Status::infeasible;
    flow.value = flow.status == Status::infeasible ? unbounded : value();
    run.finish(flow);
    return flow;
  }

  /// The minimum cut with the fewest nodes on the source's side. Throws `InvalidInput` unless the last `solve` was
  /// `exact` and nothing has changed since.
  [[nodiscard]] bool on_source_side(Variable node) const {
    check(node, 0);
    detail::require(solved_, "there is no minimum cut to read: call solve, and check that its status is exact");
    return search_.side(node) == 0;
  }

  /// What more an edge could carry from its first node to its second: its capacity less its flow.
  [[nodiscard]] Capacity residual(std::size_t edge) const {
    detail::require(edge < edge_count(), "edge ", edge, " is out of range: the network has ", edge_count());
    return search_.network().edge(static_cast<detail::FlowId>(edge)).forward;
  }

 private:
  [[nodiscard]] static Sum widen(Capacity capacity) { return capacity == infinite ? unbounded : capacity; }

  template <class T>
  [[nodiscard]] static double finite(T capacity) {
    return capacity == detail::unlimited<T> ? 0 : static_cast<double>(capacity);
  }

  void check(Variable node, Capacity capacity) const {
    if (node >= 0 && node < node_count() && capacity >= 0) [[likely]] {
      return;
    }
    detail::require(capacity >= 0, "a capacity at node ", node, " must be at least 0, not ", capacity);
    detail::fail("node ", node, " is out of range: the network has ", node_count());
  }

  /// Sums of 32-bit capacities always fit `Sum`; those of 64-bit ones must be watched.
  void account([[maybe_unused]] double change) {
    if constexpr (std::integral<Capacity> && sizeof(Capacity) == sizeof(Sum)) {
      detail::require_within(total_ + change, std::int64_t{1} << 62, "the sum of the finite capacities");
      total_ += change;
    }
  }

  /// Each node takes from the source what its edges and the sink accept, up to its capacity.
  [[nodiscard]] Sum value() const {
    Sum total = 0;
    for (Variable v = 0; v < node_count(); ++v) {
      const auto& [cost, sent] = search_.network().terminal(v);
      total += cost[0] == unbounded ? cost[1] : std::min(cost[1], cost[0] + sent);
    }
    return total;
  }

  detail::FlowSearch<Capacity> search_;
  std::int64_t uncuttable_ = 0;  // nodes with two infinite terminal arcs
  double total_ = 0;
  bool solved_ = false;
};

}  // namespace quadrille
