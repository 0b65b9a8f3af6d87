// Maximum flow and minimum cut on an image or a volume, from whole arrays of capacities.
#pragma once

#include "quadrille/core/values.hpp"
#include "quadrille/cut/max_flow.hpp"
#include "quadrille/graph/grid.hpp"

namespace quadrille {

/// A flow network with a node for each site of a grid, numbered from 0, and an edge for each site and shift. It gives
/// the value and the cut of a `MaxFlow` with those edges, but stores no adjacency: it holds 14 bytes and one capacity a
/// site, and two capacities for each site and shift.
///
/// An array is a braced list, a standard container, or any Eigen array, which is read row by row. A contiguous range of
/// `Capacity` is read in place. One of the wrong size, or with a negative capacity or NaN, throws `InvalidInput` and
/// changes nothing.
template <FlowCapacity Capacity = double>
class GridFlow {
 public:
  /// `double` or `std::int64_t`.
  using Sum = typename MaxFlow<Capacity>::Sum;
  /// A step along each axis of the grid.
  using Shift = std::vector<int>;

  /// See `MaxFlow::infinite`.
  static constexpr Capacity infinite = MaxFlow<Capacity>::infinite;
  /// See `MaxFlow::unbounded`.
  static constexpr Sum unbounded = MaxFlow<Capacity>::unbounded;

  /// There are at most 13 shifts, each as for `Grid::pairs`. By default they are one step along each axis. All
  /// capacities start at 0. Throws `InvalidInput` for a shift that is repeated, is 0 or has another dimension, and
  /// `LimitExceeded` for too many.
  explicit GridFlow(const Grid& grid, std::vector<Shift> shifts = {})
      : grid_(0, std::vector<Eigen::Index>(grid.extents().begin(), grid.extents().end())), shifts_(std::move(shifts)) {
    for (int axis = shifts_.empty() ? grid.dimensions() : 0; axis-- > 0;) {
      shifts_.emplace_back(grid.dimensions(), 0)[axis] = 1;
    }
    detail::require_within(static_cast<double>(shifts_.size()), Edges::max_shifts, "shifts of a grid's flow network");
    std::vector<std::int32_t> gaps;
    for (const Shift& shift : shifts_) {
      detail::require(place_of(shift) == gaps.size(), "shift ", gaps.size(), " repeats an earlier one");
      const Stencil pairs = grid_.pairs(shift);
      gaps.push_back(pairs.size() > 0 ? pairs.deltas()[1] : 0);
    }
    totals_.resize(shifts_.size() + 1);
    terminals_.resize(grid.size());
    edges_.reset(grid.size(), gaps);
    edges_.clear(0, grid.size());
  }

  /// Sets the capacities of the arcs from the source and to the sink, one of each for each site. After a solve, the
  /// next goes on from the flow that is there.
  template <class Sources = Values<Capacity>, class Sinks = Values<Capacity>>
  void set_terminals(const Sources& from_source, const Sinks& to_sink) {
    const Array sources(from_source, grid_.rows(), grid_.columns(), "the capacities from the source");
    const Array sinks(to_sink, grid_.rows(), grid_.columns(), "the capacities to the sink");
    account(shifts_.size(), sources, sinks);
    direct_ = 0;
    uncuttable_ = false;
    for (std::size_t v = 0; v < terminals_.size(); ++v) {
      const Capacity least = std::min(sources.values[v], sinks.values[v]);
      const Capacity net = least == infinite ? 0 : detail::difference_of(sources.values[v], sinks.values[v]);
      uncuttable_ = uncuttable_ || least == infinite;
      direct_ += least == infinite ? 0 : least;
      if (forest_.is_planted() && net != terminals_[v].net) forest_.note_terminals(static_cast<detail::FlowId>(v));
      terminals_[v].net = net;
    }
    solved_ = false;
  }

  /// Sets the capacities from each site to the one `shift` further on, and back. There is one of each for each site of
  /// `grid.pairs(shift)`: for `{0, 1}` on an image, rows x (columns - 1). Throws `InvalidInput` for a shift that the
  /// constructor did not name, and after a solve.
  template <class Forward = Values<Capacity>, class Backward = Values<Capacity>>
  void set_edges(const Shift& shift, const Forward& capacities, const Backward& reverse_capacities) {
    const std::size_t k = place_of(shift);
    detail::require(k < shifts_.size(), "this network has no such shift: name it in the constructor");
    detail::require(!has_flow_, "the edges of a GridFlow cannot be set after a solve: build it again");
    const Stencil pairs = grid_.pairs(shift);
    const std::size_t columns = pairs.row_size();
    const std::size_t rows = pairs.size() > 0 ? pairs.size() / columns : 0;
    const Array forward(capacities, rows, columns, "the capacities of the edges");
    const Array backward(reverse_capacities, rows, columns, "the reverse capacities of the edges");
    account(k, forward, backward);
    for (std::size_t site = 0; site < pairs.size(); site += columns) {
      const Variable origin = pairs.origin(site);
      for (std::size_t x = 0; x < columns; ++x) {
        Capacity* const residuals = edges_.residuals(static_cast<detail::FlowId>(origin + x), k);
        residuals[0] = forward.values[site + x];
        residuals[1] = backward.values[site + x];
      }
    }
  }

  /// See `MaxFlow::solve`.
  [[QUADRILLE_ENTRY]] Flow<Sum> solve(const MaxFlowOptions& options = {}) {
    detail::Run run(options);
    run.require_memory(detail::FlowForest<Edges>::node_bytes * grid_.size(), "max-flow");
    detail::StopCheck should_stop(run, {.stage = "max-flow"});
    has_flow_ = true;
    const auto outcome =
        uncuttable_ ? detail::FlowOutcome::unbounded : forest_.solve(edges_, std::span(terminals_), should_stop);
    Sum value = direct_;
    for (const Terminal& terminal : terminals_) {
      const Sum net = terminal.difference();
      value += detail::taken_from_source<Sum>({{std::max<Sum>(0, -net), std::max<Sum>(0, net)}, terminal.sent});
    }
    const Flow<Sum> flow = detail::report_flow(outcome, value, forest_.overflowed(), run);
    solved_ = flow.status == Status::exact;
    return flow;
  }

  /// See `MaxFlow::on_source_side`.
  [[nodiscard]] bool on_source_side(Variable site) const {
    detail::require(site >= 0 && site < grid_.size(), "site ", site, " is out of range: the grid has ", grid_.size());
    detail::require_cut(solved_);
    return forest_.side(site) == 0;
  }

  /// The same for all sites, as an image of the grid's `rows()` x `columns()`.
  [[nodiscard]] Image<bool> source_side() const {
    detail::require_cut(solved_);
    Image<bool> sides(grid_.rows(), grid_.columns());
    for (Variable v = 0; v < grid_.size(); ++v) sides.data()[v] = forest_.side(v) == 0;
    return sides;
  }

 private:
  using Edges = detail::EdgeGrid<Capacity>;

#pragma pack(push, 4)
  /// A `detail::Terminal` in fewer bytes: of the two capacities only their difference is kept.
  struct Terminal {
    Capacity net = 0;
    Sum sent = 0;

    [[nodiscard]] Sum difference() const { return detail::widen(net); }
  };
#pragma pack(pop)

  /// Capacities that have been checked, in place if they allow it.
  struct Array {
    template <class Given>
    Array(const Given& given, std::size_t rows, std::size_t columns, std::string_view what) {
      if constexpr (std::convertible_to<const Given&, std::span<const Capacity>>) {
        values = given;
        detail::require(values.size() == rows * columns, what, ": expected ", rows * columns, " values, but got ",
                        values.size());
      } else {
        Values<Capacity> read(given);
        read.require_size(rows, columns, what);
        values = copy = std::move(read).take();
      }
      std::size_t bad = 0;
      for (const Capacity value : values) bad += value >= 0 ? 0 : 1;
      for (std::size_t k = 0; bad > 0 && k < values.size(); ++k) {
        detail::require(values[k] >= 0, what, " must be at least 0, but entry ", k, " is ", values[k]);
      }
    }

    std::vector<Capacity> copy;
    std::span<const Capacity> values;
  };

  [[nodiscard]] std::size_t place_of(const Shift& shift) const {
    return std::find(shifts_.begin(), shifts_.end(), shift) - shifts_.begin();
  }

  void account(std::size_t part, const Array& first, const Array& second) {
    if constexpr (detail::may_overflow_sum<Capacity>) {
      double total = 0;
      for (std::size_t k = 0; k < first.values.size(); ++k) {
        total += detail::finite_part(first.values[k]) + detail::finite_part(second.values[k]);
      }
      double all = total - totals_[part];
      for (const double other : totals_) all += other;
      detail::require_summable(all);
      totals_[part] = total;
    }
  }

  Grid grid_;
  std::vector<Shift> shifts_;
  std::vector<double> totals_;  // of the finite capacities of each shift, and of the terminals
  std::vector<Terminal> terminals_;
  Edges edges_;
  detail::FlowForest<Edges> forest_;
  Sum direct_ = 0;  // the flow that passes through a single site
  bool uncuttable_ = false, has_flow_ = false, solved_ = false;
};

}  // namespace quadrille
