// A flow network that is built edge by edge. Its search runs on lists, or, where the edges turn out to be those of a
// grid, on a copy that needs none.
#pragma once

#include "quadrille/cut/detail/edge_grid.hpp"
#include "quadrille/cut/detail/edge_lists.hpp"
#include "quadrille/cut/detail/flow_forest.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The terminals, the edges and the forest. It checks nothing: `MaxFlow` and `RoofDual` do.
template <class Capacity>
class FlowNetwork {
 public:
  using Sum = FlowSum<Capacity>;
  using Edge = FlowEdge<Capacity>;
  using Lists = EdgeLists<Capacity>;

  /// The bytes that a search on lists takes beyond the nodes' terminals and the edges.
  [[nodiscard]] static double search_bytes(double nodes, double edges) {
    return (FlowForest<Lists>::node_bytes + sizeof(FlowId)) * nodes + 2 * sizeof(FlowId) * edges;
  }

  /// Lets the search take the form of a grid, if that needs no more than so many bytes.
  void allow_grid(double bytes) { grid_bytes_ = bytes; }
  [[nodiscard]] bool is_grid() const { return !shifts_.empty(); }

  /// Empties the network and keeps its memory.
  void clear() {
    terminals_.clear();
    lists_.clear();
    shifts_.clear();
    list_forest_.forget();
    grows_ = has_crossed_edges_ = false;
  }

  void reserve(std::size_t edges) { lists_.edges.reserve(edges); }

  [[nodiscard]] FlowId node_count() const { return static_cast<FlowId>(terminals_.size()); }
  [[nodiscard]] FlowId edge_count() const { return static_cast<FlowId>(lists_.edges.size()); }
  [[nodiscard]] bool has_crossed_edges() const { return has_crossed_edges_; }
  [[nodiscard]] const Terminal<Sum>& terminal(FlowId v) const { return terminals_[v]; }

  [[nodiscard]] Edge edge(FlowId e) const {
    Edge edge = lists_.edges[e];
    if (is_grid() && !edge.is_idle())
      std::copy_n(grid_.residuals(edge.from(), shift_of(edge)), 2, edge.residual.data());
    return edge;
  }

  // A solve after these three only mends the forest around the change.

  void add_nodes(std::size_t count) {
    if (is_grid() && count > 0) leave_grid();
    terminals_.resize(terminals_.size() + count);
    list_forest_.note_nodes(terminals_.size());
  }

  /// Joins literal 2u to `to`. The edge is crossed if `to` is odd.
  void add_edge(FlowId u, Literal to, Capacity forward, Capacity backward) {
    if (is_grid()) [[unlikely]] {
      leave_grid();
    }
    lists_.edges.push_back({{2 * u, to}, {forward, backward}});
    if (may_cross<Capacity> && (to & 1) != 0) has_crossed_edges_ = true;
    list_forest_.note_edge(u, to >> 1);
  }

  /// The costs of v's two labels, to be changed.
  std::array<Sum, 2>& costs(FlowId v) {
    if (is_grid()) grid_forest_.note_terminals(v);
    list_forest_.note_terminals(v);
    return terminals_[v].cost;
  }

  /// The edges, for a change of their residuals or of whether they are crossed. An idle one must stay so, and
  /// a network without crossed edges too.
  [[nodiscard]] std::span<Edge> change_edges() {
    if (is_grid()) leave_grid();
    list_forest_.forget();
    return lists_.edges;
  }

  /// The lists, as of the last solve, which must not have been on a grid.
  [[nodiscard]] Lists& lists() { return lists_; }

  /// Returns `use(edges)`, for the `EdgeLists` or the `EdgeGrid` of the last solve.
  template <class Use>
  auto with_edges(const Use& use) {
    return is_grid() ? use(grid_) : use(lists_);
  }

  /// See `FlowForest`.
  [[nodiscard]] std::uint8_t side(FlowId v) const { return is_grid() ? grid_forest_.side(v) : list_forest_.side(v); }
  [[nodiscard]] bool overflowed() const { return list_forest_.overflowed() || grid_forest_.overflowed(); }

  FlowOutcome solve(StopCheck& should_stop) {
    if (!is_grid() && !grows_ && !list_forest_.is_planted()) try_grid(should_stop);
    if (is_grid()) return grid_forest_.solve(grid_, std::span(terminals_), should_stop);
    if (!lists_.link(node_count(), should_stop)) return FlowOutcome::stopped;
    return list_forest_.solve(lists_, std::span(terminals_), should_stop);
  }

 private:
  using Grid = EdgeGrid<Capacity>;

  [[nodiscard]] static std::int32_t shift(const Edge& edge) {
    return static_cast<std::int32_t>(edge.to() - edge.from());
  }

  /// The place of an edge's shift in `shifts_`, or their count.
  [[nodiscard]] std::size_t shift_of(const Edge& edge) const {
    std::size_t k = 0;
    while (k < shifts_.size() && shifts_[k] != shift(edge)) ++k;
    return k;
  }

  /// A sample names the shifts. It is a grid if they are few and mostly used, and each edge has a place of its own.
  void try_grid(StopCheck& should_stop) {
    constexpr std::size_t samples = 1024;
    constexpr double places_per_edge = 3;
    if (edge_count() < 4 * samples || grid_bytes_ <= 0) return;
    for (std::size_t k = 0; k < samples && shifts_.size() <= Grid::max_shifts; ++k) {
      const Edge& edge = lists_.sample(k);
      if (!edge.is_idle() && shift_of(edge) == shifts_.size()) shifts_.push_back(shift(edge));
    }
    const double places = static_cast<double>(shifts_.size()) * node_count();
    const double bytes = (2 * sizeof(Capacity) + 1) * places + FlowForest<Grid>::node_bytes * node_count();
    const bool fits = shifts_.size() <= Grid::max_shifts && places <= places_per_edge * edge_count();
    // Until the copy is whole, the lists hold the residuals.
    const std::vector<std::int32_t> shifts = std::exchange(shifts_, {});
    if (!shifts.empty() && fits && bytes <= grid_bytes_ && copy_to_grid(shifts, should_stop)) shifts_ = shifts;
  }

  /// Each thread reads all edges, and copies those that start in its own range of nodes.
  bool copy_to_grid(std::span<const std::int32_t> shifts, StopCheck& should_stop) {
    grid_.reset(node_count(), shifts, has_crossed_edges_);
    grid_forest_.forget();
    std::atomic<bool> failed = false;
    run_team(edge_count() < 1 << 17 ? Threads() : should_stop.run().threads(), [&](int worker, int workers) {
      const auto first = static_cast<FlowId>(std::uint64_t{node_count()} * worker / workers);
      const auto end = static_cast<FlowId>(std::uint64_t{node_count()} * (worker + 1) / workers);
      grid_.clear(first, end);
      for (std::span<const Edge> rest = lists_.edges; !rest.empty() && !failed;) {
        const std::size_t count = std::min(rest.size(), steps_between_reports);
        for (const Edge& edge : rest.first(count)) {
          if (edge.from() - first >= end - first || edge.is_idle()) continue;
          std::size_t k = 0;
          while (k + 1 < shifts.size() && shifts[k] != shift(edge)) ++k;
          Capacity* const place = grid_.residuals(edge.from(), k);
          if (shifts[k] != shift(edge) || place[0] != 0 || place[1] != 0) failed = true;
          std::copy_n(edge.residual.data(), 2, place);
          if (may_cross<Capacity> && edge.crossed()) grid_.cross(edge.from(), k);
        }
        rest = rest.subspan(count);
        if (worker == 0 && should_stop.after(count)) failed = true;
      }
    });
    return !failed;
  }

  /// A network that grows after a solve keeps to the lists, which can grow with it.
  void leave_grid() {
    for (FlowId e = 0; e < edge_count(); ++e) lists_.edges[e] = edge(e);
    shifts_.clear();
    grows_ = true;
  }

  std::vector<Terminal<Sum>> terminals_;
  Lists lists_;
  FlowForest<Lists> list_forest_;
  std::vector<std::int32_t> shifts_;  // empty unless `grid_` holds the residuals
  Grid grid_;
  FlowForest<Grid> grid_forest_;
  double grid_bytes_ = 0;
  bool grows_ = false, has_crossed_edges_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
