// The edges of any flow network, in a list for each node. Edges can be added at any time.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "quadrille/cut/detail/flow_types.hpp"
#include "quadrille/cut/detail/stop_check.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The residual costs of `from`, an even literal, true with `to` false, and of the converse.
template <class Capacity>
struct FlowEdge {
  std::array<Literal, 2> ends;
  std::array<Capacity, 2> residual;

  [[nodiscard]] FlowId from() const { return ends[0] >> 1; }
  [[nodiscard]] FlowId to() const { return ends[1] >> 1; }
  [[nodiscard]] bool crossed() const { return (ends[1] & 1) != 0; }
  /// One that can never carry any flow.
  [[nodiscard]] bool is_idle() const { return from() == to() || (residual[0] == 0 && residual[1] == 0); }
};

/// Edge e is arc 2e at its first end and arc 2e + 1 at its second. The arcs at v are first(v), next(..), .., end().
template <class T>
class EdgeLists {
 public:
  using Capacity = T;
  using Link = FlowId;
  static constexpr bool is_linked = true;

  /// The lists know of those that were here at the last `link`.
  std::vector<FlowEdge<T>> edges;

  /// Empties it and keeps its memory.
  void clear() {
    edges.clear();
    first_.clear();
    next_.clear();
  }

  /// Brings the lists up to date. False if it was stopped.
  [[nodiscard]] bool link(FlowId nodes, StopCheck& should_stop) {
    first_.resize(nodes, no_id);
    if (next_.size() < 2 * edges.size()) next_.reserve(2 * edges.capacity());
    while (next_.size() < 2 * edges.size()) {
      const auto from = static_cast<FlowId>(next_.size());
      next_.resize(std::min(2 * edges.size(), from + steps_between_reports));
      for (FlowId i = from; i < next_.size(); i += 2) {
        const FlowEdge<T>& edge = edges[i / 2];
        if (edge.is_idle()) continue;
        next_[i] = std::exchange(first_[edge.from()], i);
        next_[i + 1] = std::exchange(first_[edge.to()], i + 1);
      }
      if (should_stop.after((next_.size() - from) / 2)) return false;
    }
    return true;
  }

  [[nodiscard]] FlowId first(FlowId v) const { return first_[v]; }
  [[nodiscard]] FlowId next(FlowId i) const { return next_[i]; }
  [[nodiscard]] static FlowId end() { return no_id; }

  [[nodiscard]] FlowId head(FlowId /*v*/, FlowId i) const { return edges[i >> 1].ends[~i & 1] >> 1; }

  [[nodiscard]] Arc<T, Link> arc(FlowId v, FlowId i) {
    FlowEdge<T>& edge = edges[i >> 1];
    const FlowId crossed = may_cross<T> ? edge.ends[1] & 1 : 0;
    return {head(v, i), crossed, edge.residual.data(), i & 1 & ~crossed, i ^ 1};
  }

  /// Nine in ten edges of a sample join nodes whose numbers are at most so far apart.
  [[nodiscard]] FlowId reach() const {
    constexpr std::size_t samples = 256;
    std::array<FlowId, samples> gaps{};
    for (std::size_t k = 0; k < samples && !edges.empty(); ++k) {
      const FlowEdge<T>& edge = sample(k);
      gaps[k] = std::max(edge.from(), edge.to()) - std::min(edge.from(), edge.to());
    }
    std::nth_element(gaps.begin(), gaps.begin() + samples * 9 / 10, gaps.end());
    return gaps[samples * 9 / 10];
  }

  /// Multiples of the golden ratio fall evenly, and in step with no period.
  [[nodiscard]] const FlowEdge<T>& sample(std::size_t k) const {
    return edges[(k * 0x9E3779B9U & no_id) * edges.size() >> 32];
  }

  /// Walks the lists of several nodes side by side, so that their waits for memory overlap.
  template <class Node>
  void prefetch(std::span<const FlowId> group, const Node* nodes) const {
    std::array<FlowId, 16 * lookahead> arcs;  // a queue, so each list advances in its turn
    std::size_t count = 0;
    const auto append = [&](FlowId i) {
      arcs[count] = i;
      count += i != no_id ? 1 : 0;
    };
    for (const FlowId v : group) append(nodes[v].in_forest() ? first_[v] : no_id);
    for (std::size_t k = 0; k < count && count < arcs.size(); ++k) {
      detail::prefetch(&edges[arcs[k] >> 1]);
      append(next_[arcs[k]]);
    }
    for (std::size_t k = 0; k < count; ++k) detail::prefetch(nodes + head(0, arcs[k]));
  }

 private:
  std::vector<FlowId> first_, next_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
