// The edges of narrow TRW-S, and the order of its passes.
//
// An edge is a number, and two bytes for its term. On a grid that is all: each stencil is a plane of edges, numbered by
// their earlier ends. So the messages that cross from one row to the next are one range of each plane, and a band of
// rows needs nothing else of its neighbours. Other graphs list the edges of each variable.
#pragma once

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/passing/detail/narrow_trws/strips.hpp"
#include "quadrille/passing/detail/narrow_trws/terms.hpp"
#include "quadrille/passing/detail/trws_schedule.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

class NarrowLayout {
 public:
  /// Variable v has the edge `first + v` to the variable `v + stride`, unless its term is `none`. Before `first` lie
  /// `stride` places that have none.
  struct Plane {
    std::size_t first;
    Variable stride;
  };

  struct Link {
    std::uint32_t edge;
    Variable other;
  };

  /// Throws `Stopped` when the run ends.
  NarrowLayout(const NarrowTrwsPlan& plan, Run& run) : terms(plan), term_of(plan.edges, NarrowTerms::none) {
    const DistanceModel& model = plan.model;
    const double edge_work = 2 + static_cast<double>(plan.pitch) * (4 + plan.stages.singles) / 24;
    if (plan.grid != nullptr) {
      add_planes(model, *plan.grid, edge_work);
    } else {
      add_lists(model, edge_work, run);
    }
    for_each_edge(model, [&](std::size_t edge, std::size_t form, double weight) {
      if (edge % 4096 == 0) run.tick(4096 * 4);
      term_of[edge] = terms.add_edge(form, weight);
    });
    if (model.lists == nullptr) return;
    offsets.resize(model.variables);
    for (Variable v = 0; v < model.variables; ++v) offsets[v] = static_cast<int>(model.lists->value(v, 0));
  }

  /// The places that `v` has for edges to later variables, or to earlier ones. Some may have the term `none`.
  [[nodiscard]] std::size_t link_count(Variable v, bool later) const {
    return planes.empty() ? links_[later][v].size() : planes.size();
  }
  [[nodiscard]] Link link(Variable v, bool later, std::size_t k) const {
    if (planes.empty()) return links_[later][v][k];
    const Variable other = later ? v + planes[k].stride : v - planes[k].stride;
    return {static_cast<std::uint32_t>(planes[k].first + std::min(v, other)), other};
  }
  /// Those of them that are edges.
  [[nodiscard]] std::size_t degree(Variable v, bool later) const {
    if (planes.empty()) return links_[later][v].size();
    std::size_t count = 0;
    for (std::size_t k = 0; k < planes.size(); ++k) count += term_of[link(v, later, k).edge] != NarrowTerms::none;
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
    if (!planes.empty()) return strips_.pass(forward, run, visit);
    levels_.pass(forward, run, [&](std::size_t begin, std::size_t end, int worker) {
      visit(levels_.order().subspan(begin, end - begin), worker);
    });
  }

  NarrowTerms terms;
  std::vector<NarrowTerms::Index> term_of;  // For each edge.
  std::vector<Plane> planes;                // Empty unless the graph is a grid.
  std::vector<int> offsets;                 // The value of each variable's label 0. Empty if all are 0.

 private:
  /// Calls `visit(edge, form, weight)` for each edge.
  template <std::invocable<std::size_t, std::size_t, double> Visit>
  void for_each_edge(const DistanceModel& model, const Visit& visit) const {
    std::size_t count = 0;
    for (std::size_t b = 0; b < model.batches.size(); ++b) {
      model.batches[b].for_each_edge([&](Variable earlier, Variable /*later*/, double weight) {
        visit(planes.empty() ? count++ : planes[b].first + earlier, model.batches[b].form, weight);
      });
    }
  }

  void add_planes(const DistanceModel& model, const Grid& grid, double edge_work) {
    int lag = 1;
    std::size_t end = 0;
    for (const DistanceBatch& batch : model.batches) {
      const Variable stride = stride_of(*batch.stencil);
      planes.push_back({end + stride, stride});
      end += stride + model.variables;
      const std::span<const int> ends = batch.stencil->offsets();
      const int across = ends.back() - ends[grid.dimensions() - 1];
      const bool ascending = batch.stencil->deltas()[0] < batch.stencil->deltas()[1];
      lag = std::max(lag, 1 + (ascending ? -across : across));
    }
    strips_ = StripSchedule(grid.rows(), grid.columns(), lag, edge_work * static_cast<double>(planes.size()));
  }

  void add_lists(const DistanceModel& model, double edge_work, Run& run) {
    for (const bool later : {false, true}) {
      links_[later] = VariableIndex<Link>(model.variables, [&](const auto& add) {
        std::uint32_t edge = 0;
        for (const DistanceBatch& batch : model.batches) {
          batch.for_each_edge([&](Variable low, Variable high, double /*weight*/) {
            run.tick(8);
            add(later ? low : high, Link{edge++, later ? high : low});
          });
        }
      });
    }
    std::vector<std::uint32_t> levels(model.variables, 0);
    std::vector<float> work(model.variables);
    for (Variable v = 0; v < model.variables; ++v) {
      run.tick(20);
      for (const Link earlier : links_[0][v]) levels[v] = std::max(levels[v], levels[earlier.other] + 1);
      const std::size_t chains = std::max({links_[0][v].size(), links_[1][v].size(), std::size_t{2}});
      work[v] = static_cast<float>(10 + edge_work * static_cast<double>(chains));
    }
    levels_ = LevelSchedule(levels, work);
  }

  StripSchedule strips_;
  std::array<VariableIndex<Link>, 2> links_;  // To earlier variables, and to later ones.
  LevelSchedule levels_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
