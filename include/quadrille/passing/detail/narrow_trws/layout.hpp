// The edges of narrow TRW-S, and the order of its passes.
//
// An edge is a number, and two bytes for its term. On a grid that is all: each stencil is a plane of edges, numbered by
// their earlier ends. So the messages that cross from one row to the next are one range of each plane, and the tiles of
// a band of rows need nothing else of its neighbours. Other graphs list the edges of each variable.
#pragma once

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/passing/detail/narrow_trws/strips.hpp"
#include "quadrille/passing/detail/narrow_trws/terms.hpp"
#include "quadrille/passing/detail/trws_schedule.hpp"
#include "quadrille/passing/detail/trws_seams.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Numbers the edges of a plan, and gives each its term.
class NarrowLayout {
 public:
  /// The site at a place has the edge `later + place` to the variable `stride` further on, and `earlier + place` to the
  /// one as far back. An edge that would leave the grid has the term `none`. After each row lie `gap` spare places, so
  /// that such an edge is no other site's too.
  struct Plane {
    std::size_t earlier, later;
    Variable stride;
  };

  /// Throws `Stopped` when the run ends.
  NarrowLayout(const NarrowTrwsPlan& plan, Run& run)
      : terms(plan),
        term_of(plan.edges, NarrowTerms::none),
        gap(plan.gap),
        variables_(plan.model.variables),
        columns_(plan.grid != nullptr ? plan.grid->columns() : variables_) {
    const DistanceModel& model = plan.model;
    const double edge_work = 2 + static_cast<double>(plan.pitch) * (4 + plan.stages.singles) / 24;
    if (plan.grid != nullptr) {
      add_planes(model, *plan.grid, edge_work);
    } else {
      add_lists(plan, run);
      add_ranges(edge_work, run);
    }
    for_each_edge(model, [&](std::size_t edge, std::size_t form, double weight) {
      if (edge % 4096 == 0) run.tick(4096 * 8);
      term_of[edge] = terms.add_edge(form, weight);
    });
    for_each_seam_edge(plan, [&](bool later, Variable v, std::size_t edge) {
      term_of[edge] = NarrowTerms::seam;
      seam_ends[later].push_back({v, model.label_count(v), edge * plan.pitch});
    });
    if (model.lists == nullptr) return;
    offsets.resize(model.variables);
    for (Variable v = 0; v < model.variables; ++v) offsets[v] = static_cast<int>(model.lists->value(v, 0));
  }

  [[nodiscard]] std::size_t place_of(Variable v) const { return v + static_cast<std::size_t>(v / columns_) * gap; }

  /// Calls `visit(edge, other end)` for the edges from a variable to later ones, or for those to earlier ones.
  /// Where that end is a copy in another rank, it is given as the variable itself.
  template <class Visit>
  [[gnu::always_inline]] void for_each_link(Variable v, std::size_t place, bool later, const Visit& visit) const {
    if (planes.empty()) {
      for (const Link link : links_[later][v]) visit(link.edge, link.other);
      return;
    }
    for (const Plane& plane : planes) {
      const std::size_t edge = (later ? plane.later : plane.earlier) + place;
      const Variable stride = term_of[edge] == NarrowTerms::seam ? 0 : plane.stride;
      if (term_of[edge] != NarrowTerms::none) visit(edge, later ? v + stride : v - stride);
    }
  }

  /// The same, without those to copies, as a list for which `ends` has room. Returns their number.
  std::size_t list_links(Variable v, bool later, std::span<std::pair<std::size_t, Variable>> ends) const {
    std::size_t count = 0;
    for_each_link(v, place_of(v), later, [&](std::size_t edge, Variable other) {
      if (other != v) ends[count++] = {edge, other};
    });
    return count;
  }

  /// The model's own weight for each edge.
  void write_weights(const DistanceModel& model, std::span<double> weights) const {
    for_each_edge(model, [&](std::size_t edge, std::size_t /*form*/, double weight) { weights[edge] = weight; });
  }

  /// Label l of `to` has the value of label `l + shift(from, to)` of `from`.
  [[nodiscard]] int shift(Variable from, Variable to) const {
    return offsets.empty() ? 0 : offsets[to] - offsets[from];
  }

  /// Visits all variables, so that those which share an edge keep their order. Throws `Stopped` when the run ends.
  void pass(bool forward, Run& run, const StripSchedule::Visit& visit) const {
    if (!planes.empty() || run.threads().count == 1) return strips_.pass(forward, run, visit);
    levels_.pass(forward, run, [&](std::size_t begin, std::size_t end, int worker) {
      for (const Variable range : levels_.order().subspan(begin, end - begin)) {
        const int size = range_starts_[range + 1] - range_starts_[range];
        visit({range_starts_[range] + (forward ? 0 : size - 1), forward ? 1 : -1, 0, size, size}, worker);
      }
    });
  }

  NarrowTerms terms;
  std::vector<NarrowTerms::Index> term_of;  // For each edge.
  std::vector<Plane> planes;                // Empty unless the graph is a grid.
  int gap;
  std::vector<int> offsets;  // The value of each variable's label 0. Empty if all are 0.
  SeamEnds seam_ends;

 private:
  struct Link {
    std::uint32_t edge;
    Variable other;
  };

  /// Calls `visit(edge, form, weight)` for each edge.
  template <std::invocable<std::size_t, std::size_t, double> Visit>
  void for_each_edge(const DistanceModel& model, const Visit& visit) const {
    std::size_t count = 0;
    for (std::size_t b = 0; b < model.batches.size(); ++b) {
      model.batches[b].for_each_edge([&](Variable earlier, Variable /*later*/, double weight) {
        visit(planes.empty() ? count++ : planes[b].later + place_of(earlier), model.batches[b].form, weight);
      });
    }
  }

  /// Calls `visit(later, variable, edge)` for the edges to copies. On a grid they take places that would lead out of
  /// it, and otherwise the last numbers.
  void for_each_seam_edge(const NarrowTrwsPlan& plan, FunctionRef<void(bool, Variable, std::size_t)> visit) const {
    std::vector<Plane> spare;
    for (std::size_t b = 0; b < planes.size(); ++b) {
      const GridStep step(*plan.model.batches[b].stencil);
      if (step.passes(std::max(plan.shared[0], plan.shared[1]), *plan.grid)) spare.push_back(planes[b]);
    }
    std::size_t next = plan.edges - std::size_t{1} * plan.seam_edges * (plan.shared[0] + plan.shared[1]);
    for (const bool later : {false, true}) {
      const Variable first = later ? variables_ - plan.shared[1] : 0;
      for (Variable v = first; v < first + plan.shared[later]; ++v) {
        for (int k = 0; k < plan.seam_edges; ++k)
          visit(later, v, planes.empty() ? next++ : (later ? spare[k].later : spare[k].earlier) + place_of(v));
      }
    }
  }

  void add_planes(const DistanceModel& model, const Grid& grid, double edge_work) {
    const std::ptrdiff_t width = columns_ + gap;
    int lag = 1;
    std::size_t start = 0;
    for (const DistanceBatch& batch : model.batches) {
      const GridStep step(*batch.stencil);
      planes.push_back({start, start + step.stride(width), static_cast<Variable>(step.stride(columns_))});
      start = planes.back().later + grid.rows() * width;
      lag = std::max(lag, 1 - step.columns);
    }
    strips_ = StripSchedule(grid.rows(), columns_, lag, edge_work * static_cast<double>(planes.size()));
  }

  void add_lists(const NarrowTrwsPlan& plan, Run& run) {
    for (const bool later : {false, true}) {
      links_[later] = VariableIndex<Link>(variables_, [&](const auto& add) {
        std::uint32_t edge = 0;
        for (const DistanceBatch& batch : plan.model.batches) {
          batch.for_each_edge([&](Variable low, Variable high, double /*weight*/) {
            run.tick(8);
            add(later ? low : high, Link{edge++, later ? high : low});
          });
        }
        for_each_seam_edge(plan, [&](bool side, Variable v, std::size_t number) {
          if (side == later) add(v, Link{static_cast<std::uint32_t>(number), v});
        });
      });
    }
  }

  /// One thread visits the variables in their order. Several share out short ranges in which each variable is joined to
  /// the one before, and so still read memory in its order.
  void add_ranges(double edge_work, Run& run) {
    constexpr Variable longest = 32;
    std::vector<std::uint32_t> range_of(variables_);
    std::vector<std::uint32_t> levels;
    std::vector<float> work;
    double all_work = 0;
    for (Variable v = 0; v < variables_; ++v) {
      run.tick(20);
      const std::span<const Link> earlier = links_[0][v];
      const bool joined = std::any_of(earlier.begin(), earlier.end(), [&](Link link) { return link.other == v - 1; });
      if (!joined || v - range_starts_.back() == longest) {
        range_starts_.push_back(v);
        levels.push_back(0);
        work.push_back(0);
      }
      range_of[v] = levels.size() - 1;
      for (const Link link : earlier) {
        if (link.other < range_starts_.back())
          levels.back() = std::max(levels.back(), levels[range_of[link.other]] + 1);
      }
      const double own = 30 + edge_work * static_cast<double>(std::max(earlier.size(), links_[1][v].size()) + 1);
      work.back() += static_cast<float>(own);
      all_work += own;
    }
    range_starts_.push_back(variables_);
    levels_ = LevelSchedule(levels, work);
    strips_ = StripSchedule(1, variables_, 1, all_work / variables_);
  }

  Variable variables_;
  int columns_;
  StripSchedule strips_;
  std::array<VariableIndex<Link>, 2> links_;  // To earlier variables, and to later ones.
  std::vector<Variable> range_starts_;
  LevelSchedule levels_;  // Of the ranges.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
