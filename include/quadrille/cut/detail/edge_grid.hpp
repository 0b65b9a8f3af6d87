// The edges of a flow network in which each node has one for each of a few shifts of its number. Nothing is stored but
// the residuals. An edge that would run off the side of an image is there too, with no capacity.
#pragma once

#include <span>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/cut/detail/flow_types.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Shift k is arc 2k at an edge's first end, and arc 2k + 1 at its second.
template <class T>
class EdgeGrid {
 public:
  using Capacity = T;
  using Link = std::uint16_t;
  static constexpr bool is_linked = false;
  static constexpr std::size_t max_shifts = 13;  ///< All neighbours in three dimensions.

  /// The residuals are left unset.
  void reset(FlowId nodes, std::span<const std::int32_t> shifts, bool has_crossed_edges = false) {
    shifts_ = shifts.size();
    reach_ = 0;
    for (std::size_t k = 0; k < shifts_; ++k) {
      directions_[2 * k] = {shifts[k], k};
      directions_[2 * k + 1] = {-shifts[k], k - shifts[k] * shifts_};
      reach_ = std::max<FlowId>(reach_, std::abs(shifts[k]));
    }
    residuals_.clear();
    residuals_.resize(2 * shifts_ * nodes);
    crossed_.assign(has_crossed_edges ? shifts_ * nodes : 0, false);
  }

  /// Takes all capacity from the edges that start at these nodes.
  void clear(FlowId from, FlowId to) { std::fill(residuals(from, 0), residuals(to, 0), T{0}); }

  /// The two residuals of v's edge for shift k.
  [[nodiscard]] T* residuals(FlowId v, std::size_t k) { return residuals_.data() + 2 * (v * shifts_ + k); }
  [[nodiscard]] const T* residuals(FlowId v, std::size_t k) const { return residuals_.data() + 2 * (v * shifts_ + k); }
  [[nodiscard]] bool has_crossed_edges() const { return !crossed_.empty(); }
  void cross(FlowId v, std::size_t k) { crossed_[v * shifts_ + k] = 1; }

  [[nodiscard]] static FlowId first(FlowId /*v*/) { return 0; }
  [[nodiscard]] static FlowId next(FlowId i) { return i + 1; }
  [[nodiscard]] FlowId end() const { return static_cast<FlowId>(2 * shifts_); }

  /// It may be out of range, and then there is no such arc.
  [[nodiscard]] FlowId head(FlowId v, FlowId i) const { return v + directions_[i].shift; }

  [[nodiscard]] Arc<T, Link> arc(FlowId v, FlowId i) {
    const std::size_t edge = v * shifts_ + directions_[i].edge;
    const FlowId crossed = may_cross<T> && has_crossed_edges() ? crossed_[edge] : 0;
    return {head(v, i), crossed, residuals_.data() + 2 * edge, i & 1 & ~crossed, static_cast<Link>(i ^ 1)};
  }

  /// Fetches what a visit to v will read. All its neighbours must be in range.
  template <class Node>
  void prefetch(FlowId v, const Node* nodes) const {
    for (FlowId i = 1; i < end(); i += 2) {
      detail::prefetch(nodes + head(v, i - 1));
      detail::prefetch(nodes + head(v, i));
      detail::prefetch(residuals_.data() + 2 * (v * shifts_ + directions_[i].edge));
    }
  }

  /// The numbers of an edge's ends are at most so far apart.
  [[nodiscard]] FlowId reach() const { return reach_; }

 private:
  struct Direction {
    std::int32_t shift;
    std::size_t edge;  // counted from the tail's first, modulo 2^64
  };

  std::vector<T, UnsetAllocator<T>> residuals_;
  std::vector<std::uint8_t> crossed_;  // for each edge, or empty
  std::array<Direction, 2 * max_shifts> directions_{};
  std::size_t shifts_ = 0;
  FlowId reach_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
