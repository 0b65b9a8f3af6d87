// A graph as TRW-S reads it: variables in the order of a pass, each with its edges and cliques.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/detail/pair_form.hpp"
#include "quadrille/passing/detail/trws_clique_layout.hpp"
#include "quadrille/passing/detail/trws_schedule.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// It points into the graph's tables, and does not copy them.
template <Cost T>
class TrwsLayout {
 public:
  /// Rows of costs are padded to `small_row` labels if all fit, or else to a multiple of `row_unit`.
  static constexpr Label small_row = 4;
  static constexpr Label row_unit = 16;
  static constexpr std::uint32_t max_run_degree = 13;

  /// One end of an edge: what every pass reads.
  struct Link {
    std::uint32_t message;  // In units of `small_row`. An edge holds one message: to the end that a pass reaches next.
    std::uint32_t form : 31;
    std::uint32_t is_row : 1;  // Whether this end is the potential's first variable.
    T weight;
  };

  /// The links that lie ahead of their variables in passes of one direction.
  struct Side {
    std::vector<Link> links;
    std::vector<const T*> tables;  // For each link, if the graph has any pairwise table.
  };

  /// Its row and its links end where those of the next node start. Arrays are indexed by `forward`.
  struct Node {
    std::uint32_t row;
    Variable variable;
    std::array<std::uint32_t, 2> links;
    std::array<float, 2> share;        // Of its belief, for each factor ahead.
    std::array<std::uint32_t, 2> run;  // The nodes around it that `continues` joins: the first, and one past the last.
  };

  /// Throws `Stopped` when the run ends.
  TrwsLayout(const FactorGraph<T>& graph, Run& run) : graph_(&graph), unit_(unit_of(graph)) {
    std::vector<Edge> edges;
    edges.reserve(graph.factor_count());
    for (std::size_t b = 0; b < graph.batch_count(); ++b) add_batch(b, edges, run);
    cliques.connect(graph, [&](auto visit) { for_each_clique(visit, run); });
    add_nodes(edges, run);
    find_runs();
  }

  [[nodiscard]] static Label unit_of(const FactorGraph<T>& graph) {
    return graph.max_label_count() <= small_row ? small_row : row_unit;
  }

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  /// The length that all rows share if it is `small_row` or `row_unit`, or else 0.
  [[nodiscard]] Label fixed_row() const { return graph_->max_label_count() <= unit_ ? unit_ : 0; }
  [[nodiscard]] Label row_length(Label labels) const { return (labels + unit_ - 1) / unit_ * unit_; }

  LevelSchedule schedule;
  std::vector<Node> nodes;  // In the schedule's order, and one more that ends the last.
  std::array<Side, 2> sides;
  std::vector<Variable> earlier;  // The other end of each link of a backward pass.
  std::vector<PairForm> forms;    // Tables of one shape share one.
  CliqueLayout<T> cliques;
  std::vector<std::size_t> small_batches;  // Those on one variable or none.
  std::size_t message_size = 0;
  bool streams_tables = false;  // Whether there are more tables than a cache holds.

 private:
  struct Edge {
    const T* table;
    std::uint32_t form;
    Variable first, second;
    T weight;
  };

  void add_batch(std::size_t index, std::vector<Edge>& edges, Run& run) {
    const Batch<T> batch = graph_->batch(index);
    if (batch.switched_off()) return;
    if (batch.potential.arity() < 2) return small_batches.push_back(index);
    form_of_.resize(graph_->potential_count(), no_form);
    std::uint32_t& form = form_of_[static_cast<std::size_t>(batch.potential_id)];
    run.tick(50);
    if (batch.potential.arity() > 2) return add_cliques(index, form);
    if (form == no_form) {
      const PairForm next(batch.potential);
      const bool shares = !forms.empty() && next.kind == PairForm::Kind::table && forms.back().kind == next.kind &&
                          forms.back().rows == next.rows && forms.back().columns == next.columns;
      if (!shares) forms.push_back(next);
      form = forms.size() - 1;
      table_bytes_ += batch.potential.table().size_bytes();
      streams_tables = table_bytes_ > 1 << 20;
    }
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      run.tick(16);
      edges.push_back(
          {batch.potential.table().data(), form, batch.variable(k, 0), batch.variable(k, 1), batch.weight(k)});
    }
  }

  void add_cliques(std::size_t index, std::uint32_t& form) {
    const Batch<T> batch = graph_->batch(index);
    if (form == no_form) {
      form = cliques.forms.size();
      cliques.forms.emplace_back(batch.potential);
    }
    clique_batches_.push_back(index);
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      cliques.add(form, batch.weight(k));
    }
    require_within(static_cast<double>(cliques.cost_count + cliques.sum_count) * sizeof(T), limits::working_bytes,
                   "bytes of the messages of TRW-S");
  }

  template <class Visit>
  void for_each_clique(Visit visit, Run& run) const {
    std::vector<Variable> buffer;
    std::uint32_t clique = 0;
    for (const std::size_t index : clique_batches_) {
      const Batch<T> batch = graph_->batch(index);
      for (std::size_t k = 0; k < batch.size; ++k) {
        run.tick(8.0 * batch.potential.arity());
        if (batch.weight(k) != 0) visit(clique++, batch.scope(k, buffer), batch.potential.shape());
      }
    }
  }

  /// The numbers of each variable's edges to later ones.
  using LaterEdges = VariableIndex<std::uint32_t>;

  void make_schedule(std::span<const Edge> edges, const LaterEdges& later, Run& run) {
    std::vector<std::uint32_t> levels(graph_->variable_count(), 0);
    std::vector<std::uint32_t> clique_levels(cliques.cliques.size(), 0);
    std::vector<float> work(levels.size(), 4);
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      for (const auto slot : cliques.slots_of(v)) levels[v] = std::max(levels[v], clique_levels[slot.clique]);
      for (const auto slot : cliques.slots_of(v)) clique_levels[slot.clique] = levels[v] + 1;
      for (const auto slot : cliques.slots_of(v)) {
        const CliqueForm<T>& form = cliques.forms[cliques.cliques[slot.clique].form];
        const bool general = form.kind == CliqueForm<T>::Kind::general;
        work[v] +=
            4.0F * static_cast<float>(general ? form.columns : graph_->label_count(v) * (1 + form.functions / 32));
      }
      run.tick(30);
      for (const std::uint32_t e : later[v]) {
        const Edge& edge = edges[e];
        const Variable other = std::max(edge.first, edge.second);
        levels[other] = std::max(levels[other], levels[v] + 1);
        const PairForm& form = forms[edge.form];
        const float entries = static_cast<float>(form.rows) * (form.is_distance() ? 1 : form.columns);
        work[v] += 1 + entries / 16;
        work[other] += 1 + entries / 16;
      }
    }
    schedule = LevelSchedule(levels, work);
  }

  void add_nodes(std::span<const Edge> edges, Run& run) {
    const LaterEdges later(graph_->variable_count(), [&](const auto& add) {
      for (std::uint32_t e = 0; e < edges.size(); ++e) add(std::min(edges[e].first, edges[e].second), e);
    });
    make_schedule(edges, later, run);
    std::vector<std::uint32_t> next_earlier(graph_->variable_count(), 0);  // First a count, then a place in `links`.
    for (const Edge& edge : edges) ++next_earlier[std::max(edge.first, edge.second)];
    nodes.reserve(next_earlier.size() + 1);
    Node next{};
    for (const Variable v : schedule.order()) {
      const std::uint32_t before = std::exchange(next_earlier[v], next.links[0]);
      const auto after = static_cast<std::uint32_t>(later[v].size());
      run.tick(40);
      nodes.push_back({next.row, v, next.links, shares(v, before, after), {}});
      next.row += row_length(graph_->label_count(v)) / small_row;
      next.links = {next.links[0] + before, next.links[1] + after};
    }
    for (Side& side : sides) {
      run.tick(8.0 * static_cast<double>(edges.size()));
      side.links.resize(edges.size());
      side.tables.resize(table_bytes_ > 0 ? edges.size() : 0);
    }
    earlier.resize(edges.size());
    for (const Node& node : nodes) {
      const Variable v = node.variable;
      run.tick(60);
      for (std::uint32_t k = 0; k < later[v].size(); ++k) {
        const Edge& edge = edges[later[v][k]];
        const auto message = static_cast<std::uint32_t>(message_size / small_row);
        const std::uint32_t here = node.links[1] + k;
        const std::uint32_t there = next_earlier[std::max(edge.first, edge.second)]++;
        sides[1].links[here] = {message, edge.form, edge.first == v, edge.weight};
        sides[0].links[there] = {message, edge.form, edge.first != v, edge.weight};
        if (edge.table != nullptr) sides[1].tables[here] = sides[0].tables[there] = edge.table;
        earlier[there] = v;
        message_size += row_length(std::max(forms[edge.form].rows, forms[edge.form].columns));
      }
    }
    nodes.push_back(next);
  }

  /// One part for each factor that the pass has yet to finish, or for each of the others if they are more. Rounded
  /// down, since a bound needs that no more than the whole belief is given away.
  [[nodiscard]] std::array<float, 2> shares(Variable v, std::size_t before, std::size_t after) const {
    const std::size_t factors = before + after + cliques.slots_of(v).size();
    for (const auto slot : cliques.slots_of(v)) {
      before += cliques.cliques[slot.clique].lowest != v;
      after += cliques.cliques[slot.clique].highest != v;
    }
    const auto share = [&](std::size_t ahead) {
      const auto parts = static_cast<double>(std::max({ahead, factors - ahead, std::size_t{1}}));
      const auto part = static_cast<float>(1 / parts);
      return part * parts > 1 ? std::nextafter(part, 0.0F) : part;
    };
    return {share(before), share(after)};
  }

  /// Whether node `p` is the node before it moved on by one: as many edges on either side, all of one distance
  /// potential, whose messages lie as many rows further on. The inside of a grid is like that.
  [[nodiscard]] bool continues(std::size_t p) const {
    const std::uint32_t degree = nodes[p + 1].links[0] - nodes[p].links[0];
    if (fixed_row() == 0 || !cliques.cliques.empty() || degree == 0 || degree > max_run_degree) return false;
    const PairForm& form = forms[sides[0].links[nodes[p].links[0]].form];
    for (const int side : {0, 1}) {
      const std::uint32_t first = nodes[p].links[side];
      if (first - nodes[p - 1].links[side] != degree || nodes[p + 1].links[side] - first != degree) return false;
      for (std::uint32_t e = first; e < first + degree; ++e) {
        const Link& link = sides[side].links[e];
        const Link& before = sides[side].links[e - degree];
        if (link.message - before.message != degree * unit_ / small_row || link.form != before.form) return false;
        const PairForm& own = forms[link.form];
        if (own.kind != form.kind || own.limit != form.limit || own.slope != form.slope) return false;
      }
    }
    return form.is_distance();
  }

  void find_runs() {
    const auto count = static_cast<std::uint32_t>(nodes.size() - 1);
    for (std::uint32_t begin = 0, end = 0; begin < count; begin = end) {
      for (++end; end < count && continues(end);) ++end;
      for (std::uint32_t p = begin; p < end; ++p) nodes[p].run = {begin, end};
    }
  }

  static constexpr std::uint32_t no_form = ~std::uint32_t{0};

  const FactorGraph<T>* graph_;
  Label unit_;
  std::vector<std::uint32_t> form_of_;  // For each potential: its place in `forms`, or in `cliques.forms`.
  std::vector<std::size_t> clique_batches_;
  std::size_t table_bytes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
