// Maximum flow and minimum cut between two terminals.
#pragma once

#include <concepts>
#include <cstdint>

#include "quadrille/core/run.hpp"
#include "quadrille/cut/detail/flow_network.hpp"

namespace quadrille {

/// The types of the capacities of a `MaxFlow`.
template <class T>
concept FlowCapacity = Cost<T> || (std::signed_integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

/// The options of `MaxFlow::solve` and `GridFlow::solve`. Those of all solvers are described in core/run.hpp.
struct MaxFlowOptions {
  int threads = 0;  ///< Any number gives the same flow.
  double time_limit = infinity;
  ProgressCallback progress = {};
  double memory_limit = infinity;  ///< Bytes for the search, beyond the network's own.
};

/// The status is `exact`; `infeasible` if every cut is infinite; or `approximate` if the search was stopped, and then
/// the value is a lower bound and the sides mean nothing.
template <class Sum>
struct Flow : Report {
  Sum value = 0;
};

namespace detail {

/// Sums of 32-bit capacities always fit their type; those of 64-bit ones must be watched.
template <class Capacity>
inline constexpr bool may_overflow_sum = std::integral<Capacity> && sizeof(Capacity) == sizeof(FlowSum<Capacity>);

template <class T>
[[nodiscard]] double finite_part(T capacity) {
  return capacity == unlimited<T> ? 0 : static_cast<double>(capacity);
}

inline void require_summable(double total) {
  require_within(total, std::int64_t{1} << 62, "the sum of the finite capacities");
}

inline void require_cut(bool solved) {
  require(solved, "there is no minimum cut to read: call solve, and check that its status is exact");
}

/// A node takes from the source what its edges and the sink accept, up to its capacity.
template <class Sum>
[[nodiscard]] Sum taken_from_source(const Terminal<Sum>& terminal) {
  const auto [to_sink, from_source] = terminal.cost;
  return to_sink == unlimited<Sum> ? from_source : std::min(from_source, to_sink + terminal.sent);
}

template <class Sum>
[[nodiscard]] Flow<Sum> report_flow(FlowOutcome outcome, Sum value, bool overflowed, const Run& run) {
  require<LimitExceeded>(!overflowed, "the flow on an edge has outgrown its integer type: use std::int64_t");
  Flow<Sum> flow;
  flow.methods = {"max-flow"};
  flow.status = outcome == FlowOutcome::maximal ? Status::exact : Status::approximate;
  if (outcome == FlowOutcome::unbounded) flow.status = Status::infeasible;
  flow.value = outcome == FlowOutcome::unbounded ? unlimited<Sum> : value;
  run.finish(flow);
  return flow;
}

}  // namespace detail

/// A network of nodes, each with an arc from the source and an arc to the sink. Nodes, edges and terminal capacities
/// may be changed between calls of `solve`, which goes on from the flow that is there.
///
/// A member that is given a node out of range, a negative capacity or NaN throws `InvalidInput` and changes nothing.
/// It holds 24 bytes a node, and 8 bytes and two capacities an edge. A search adds about 12 bytes a node and 8 an edge;
/// where the edges are those of a grid it takes the faster form of a `GridFlow`, on a copy of the capacities.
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
    network_.reserve(expected_edges);
  }

  [[nodiscard]] Variable node_count() const { return static_cast<Variable>(network_.node_count()); }
  [[nodiscard]] std::size_t edge_count() const { return network_.edge_count(); }

  /// Appends nodes, and returns the first of them. Throws `LimitExceeded` past `limits::variables`.
  Variable add_nodes(std::int64_t count) {
    const Variable first = node_count();
    detail::require(count >= 0, "cannot add ", count, " nodes");
    detail::require_within(first + static_cast<double>(count), limits::variables, "nodes");
    network_.add_nodes(count);
    solved_ = false;
    return first;
  }

  /// Adds the arcs from -> to and to -> from. Edges are numbered from 0; past 2^30 of them it throws `LimitExceeded`.
  void add_edge(Variable from, Variable to, Capacity capacity, Capacity reverse_capacity = 0) {
    check(from, capacity);
    check(to, reverse_capacity);
    if (edge_count() >= detail::max_edges) detail::fail<LimitExceeded>("a network has at most 2^30 edges");
    account(detail::finite_part(capacity) + detail::finite_part(reverse_capacity));
    network_.add_edge(from, 2 * to, capacity, reverse_capacity);
    solved_ = false;
  }

  /// Sets the capacities of the arcs source -> node and node -> sink, which start at 0.
  void set_terminals(Variable node, Capacity from_source, Capacity to_sink) {
    check(node, from_source);
    check(node, to_sink);
    const auto& old = network_.terminal(node).cost;
    using detail::finite_part;
    account(finite_part(from_source) + finite_part(to_sink) - finite_part(old[0]) - finite_part(old[1]));
    uncuttable_ += (from_source == infinite && to_sink == infinite) - (old[0] == unbounded && old[1] == unbounded);
    network_.costs(node) = {detail::widen(to_sink), detail::widen(from_source)};
    solved_ = false;
  }

  /// Finds a maximum flow. On images it takes about linear time, and after a change little more than a pass over the
  /// nodes. Throws `LimitExceeded` if the residual of an edge, at most the sum of its two capacities, outgrows an
  /// integer `Capacity`, and before it starts if the search does not fit `memory_limit`.
  [[QUADRILLE_ENTRY]] Flow<Sum> solve(const MaxFlowOptions& options = {}) {
    detail::Run run(options);
    const double on_lists = network_.search_bytes(node_count(), static_cast<double>(edge_count()));
    run.require_memory(on_lists, "max-flow");
    network_.allow_grid(run.memory_left() - on_lists);  // A copy to a grid can fail at its last edge.
    detail::StopCheck should_stop(run, {.stage = "max-flow"});
    const auto outcome = uncuttable_ > 0 ? detail::FlowOutcome::unbounded : network_.solve(should_stop);
    Sum value = 0;
    for (Variable v = 0; uncuttable_ == 0 && v < node_count(); ++v) value += taken_from_source(network_.terminal(v));
    const Flow<Sum> flow = detail::report_flow(outcome, value, network_.overflowed(), run);
    solved_ = flow.status == Status::exact;
    return flow;
  }

  /// The minimum cut with the fewest nodes on the source's side. Throws `InvalidInput` unless the last `solve` was
  /// `exact` and nothing has changed since.
  [[nodiscard]] bool on_source_side(Variable node) const {
    check(node, 0);
    detail::require_cut(solved_);
    return network_.side(node) == 0;
  }

  /// What more an edge could carry from its first node to its second: its capacity less its flow. Throws `InvalidInput`
  /// for an edge out of range.
  [[nodiscard]] Capacity residual(std::size_t edge) const {
    detail::require(edge < edge_count(), "edge ", edge, " is out of range: the network has ", edge_count());
    return network_.edge(static_cast<detail::FlowId>(edge)).residual[0];
  }

 private:
  void check(Variable node, Capacity capacity) const {
    if (node >= 0 && node < node_count() && capacity >= 0) [[likely]] {
      return;
    }
    detail::require(capacity >= 0, "a capacity at node ", node, " must be at least 0, not ", capacity);
    detail::fail("node ", node, " is out of range: the network has ", node_count());
  }

  void account([[maybe_unused]] double change) {
    if constexpr (detail::may_overflow_sum<Capacity>) {
      detail::require_summable(total_ + change);
      total_ += change;
    }
  }

  detail::FlowNetwork<Capacity> network_;
  std::int64_t uncuttable_ = 0;  // nodes with two infinite terminal arcs
  double total_ = 0;
  bool solved_ = false;
};

}  // namespace quadrille
