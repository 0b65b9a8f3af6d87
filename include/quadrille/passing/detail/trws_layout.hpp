// A graph as TRW-S reads it: variables in the order of a pass, each with its edges and cliques.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/detail/trws_clique_layout.hpp"
#include "quadrille/passing/detail/trws_schedule.hpp"
#include "quadrille/potentials/pairwise.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A pairwise potential. Tables of one shape share one.
struct EdgeForm {
  enum class Kind : std::uint8_t { potts, linear, quadratic, table, tabulated };

  [[nodiscard]] bool is_distance() const { return kind < Kind::table; }

  Kind kind = Kind::table;
  Label rows = 0, columns = 0;
  double limit = 0;
  std::vector<double> costs = {};  // Of a `tabulated` potential.
};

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

  explicit TrwsLayout(const FactorGraph<T>& graph) : graph_(&graph) {
    unit_ = graph.max_label_count() <= small_row ? small_row : row_unit;
    check_size();
    std::vector<Edge> edges;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) add_batch(b, edges);
    cliques.connect(graph, [&](auto visit) { for_each_clique(visit); });
    add_nodes(edges);
    find_runs();
  }

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  /// The length that all rows share if it is `small_row` or `row_unit`, or else 0.
  [[nodiscard]] Label fixed_row() const { return graph_->max_label_count() <= unit_ ? unit_ : 0; }
  [[nodiscard]] Label row_length(Label labels) const { return (labels + unit_ - 1) / unit_ * unit_; }

  LevelSchedule schedule;
  std::vector<Node> nodes;  // In the schedule's order, and one more that ends the last.
  std::array<Side, 2> sides;
  std::vector<Variable> earlier;  // The other end of each link of a backward pass.
  std::vector<EdgeForm> forms;
  CliqueLayout<T> cliques;
  std::vector<std::size_t> small_batches;  // Those on one variable or none.
  std::size_t message_size = 0;
  bool streams_tables = false;  // Whether there are more tables than a cache holds.

 private:
  static constexpr double max_tabulated = 1 << 16;

  struct Edge {
    const T* table;
    std::uint32_t form;
    Variable first, second;
    T weight;
  };

  [[nodiscard]] static bool is_edge(const PotentialView<T>& potential) {
    return potential.arity() == 2 &&
           (potential.is_table() || labelling_count(potential.shape()) <= max_tabulated ||
            potential.template as<Potts>() != nullptr || potential.template as<TruncatedLinear>() != nullptr ||
            potential.template as<TruncatedQuadratic>() != nullptr);
  }

  void check_size() const {
    double bytes = 0;
    for (Variable v = 0; v < graph_->variable_count(); ++v) bytes += row_length(graph_->label_count(v)) * sizeof(T);
    for (std::size_t b = 0; b < graph_->batch_count(); ++b) {
      const Batch<T> batch = graph_->batch(b);
      if (batch.potential.arity() < 2 || batch.switched_off()) continue;
      if (!batch.potential.has_min_messages()) {
        fail<LimitExceeded>(describe(batch.first_factor, batch.potential), " has more than ", limits::enumeration,
                            " labellings to enumerate: give its potential min_messages() or envelope()");
      }
      double each = 0;
      if (is_edge(batch.potential)) {
        each = row_length(std::ranges::max(batch.potential.shape())) * sizeof(T) + 2 * (sizeof(Link) + sizeof(T*));
      } else {
        for (const Label labels : batch.potential.shape()) each += labels * sizeof(T) + 8;
      }
      bytes += each * static_cast<double>(batch.size);
    }
    require_within(bytes, limits::working_bytes, "bytes of the messages of TRW-S");
  }

  [[nodiscard]] static EdgeForm edge_form(const PotentialView<T>& potential) {
    using enum EdgeForm::Kind;
    const Label rows = potential.label_count(0);
    const Label columns = potential.label_count(1);
    if (potential.is_table()) return {table, rows, columns};
    if (potential.template as<Potts>() != nullptr) return {potts, rows, columns, 1};
    if (const auto* p = potential.template as<TruncatedLinear>()) return {linear, rows, columns, p->limit()};
    if (const auto* p = potential.template as<TruncatedQuadratic>()) return {quadratic, rows, columns, p->limit()};
    return {tabulated, rows, columns, 0, potential.tabulate()};
  }

  void add_batch(std::size_t index, std::vector<Edge>& edges) {
    const Batch<T> batch = graph_->batch(index);
    if (batch.switched_off()) return;
    if (batch.potential.arity() < 2) return small_batches.push_back(index);
    form_of_.resize(graph_->potential_count(), no_form);
    std::uint32_t& form = form_of_[static_cast<std::size_t>(batch.potential_id)];
    if (!is_edge(batch.potential)) return add_cliques(index, form);
    if (form == no_form) {
      EdgeForm next = edge_form(batch.potential);
      const bool shares = !forms.empty() && next.kind == EdgeForm::Kind::table && forms.back().kind == next.kind &&
                          forms.back().rows == next.rows && forms.back().columns == next.columns;
      if (!shares) forms.push_back(std::move(next));
      form = forms.size() - 1;
      table_bytes_ += batch.potential.table().size_bytes();
      streams_tables = table_bytes_ > 1 << 20;
    }
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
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
  void for_each_clique(Visit visit) const {
    std::vector<Variable> buffer;
    std::uint32_t clique = 0;
    for (const std::size_t index : clique_batches_) {
      const Batch<T> batch = graph_->batch(index);
      for (std::size_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) != 0) visit(clique++, batch.scope(k, buffer), batch.potential.shape());
      }
    }
  }

  /// The edges of each variable v to later ones: `edges[index[k]]` for k from `first[v]` to `first[v + 1]`.
  struct LaterEdges {
    std::vector<std::uint32_t> first, index;
  };

  [[nodiscard]] LaterEdges later_edges(std::span<const Edge> edges) const {
    LaterEdges later{std::vector<std::uint32_t>(graph_->variable_count() + 2, 0),
                     std::vector<std::uint32_t>(edges.size())};
    for (const Edge& edge : edges) ++later.first[std::min(edge.first, edge.second) + 2];
    std::partial_sum(later.first.begin(), later.first.end(), later.first.begin());
    for (std::uint32_t e = 0; e < edges.size(); ++e) {
      later.index[later.first[std::min(edges[e].first, edges[e].second) + 1]++] = e;
    }
    return later;
  }

  void make_schedule(std::span<const Edge> edges, const LaterEdges& later) {
    std::vector<std::uint32_t> levels(graph_->variable_count(), 0);
    std::vector<std::uint32_t> clique_levels(cliques.cliques.size(), 0);
    std::vector<float> work(levels.size(), 4);
    for (Variable v = 0; v < graph_->variable_count(); ++v) {
      for (const auto slot : cliques.slots_of(v)) levels[v] = std::max(levels[v], clique_levels[slot.clique]);
      for (const auto slot : cliques.slots_of(v)) clique_levels[slot.clique] = levels[v] + 1;
      work[v] += 4.0F * static_cast<float>(cliques.slots_of(v).size() * graph_->label_count(v));
      for (std::uint32_t k = later.first[v]; k < later.first[v + 1]; ++k) {
        const Edge& edge = edges[later.index[k]];
        const Variable other = std::max(edge.first, edge.second);
        levels[other] = std::max(levels[other], levels[v] + 1);
        const EdgeForm& form = forms[edge.form];
        const float entries = static_cast<float>(form.rows) * (edge.table != nullptr ? form.columns : 1);
        work[v] += 1 + entries / 16;
        work[other] += 1 + entries / 16;
      }
    }
    schedule = LevelSchedule(levels, work);
  }

  void add_nodes(std::span<const Edge> edges) {
    const LaterEdges later = later_edges(edges);
    make_schedule(edges, later);
    std::vector<std::uint32_t> next_earlier(graph_->variable_count(), 0);  // First a count, then a place in `links`.
    for (const Edge& edge : edges) ++next_earlier[std::max(edge.first, edge.second)];
    nodes.reserve(next_earlier.size() + 1);
    Node next{};
    for (const Variable v : schedule.order()) {
      const std::uint32_t before = std::exchange(next_earlier[v], next.links[0]);
      const std::uint32_t after = later.first[v + 1] - later.first[v];
      nodes.push_back({next.row, v, next.links, shares(v, before, after), {}});
      next.row += row_length(graph_->label_count(v)) / small_row;
      next.links = {next.links[0] + before, next.links[1] + after};
    }
    for (Side& side : sides) {
      side.links.resize(edges.size());
      side.tables.resize(table_bytes_ > 0 ? edges.size() : 0);
    }
    earlier.resize(edges.size());
    for (const Node& node : nodes) {
      const Variable v = node.variable;
      for (std::uint32_t k = later.first[v]; k < later.first[v + 1]; ++k) {
        const Edge& edge = edges[later.index[k]];
        const auto message = static_cast<std::uint32_t>(message_size / small_row);
        const std::uint32_t here = node.links[1] + k - later.first[v];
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
    const EdgeForm& form = forms[sides[0].links[nodes[p].links[0]].form];
    for (const int side : {0, 1}) {
      const std::uint32_t first = nodes[p].links[side];
      if (first - nodes[p - 1].links[side] != degree || nodes[p + 1].links[side] - first != degree) return false;
      for (std::uint32_t e = first; e < first + degree; ++e) {
        const Link& link = sides[side].links[e];
        const Link& before = sides[side].links[e - degree];
        if (link.message - before.message != degree * unit_ / small_row || link.form != before.form) return false;
        if (forms[link.form].kind != form.kind || forms[link.form].limit != form.limit) return false;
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
  Label unit_ = row_unit;
  std::vector<std::uint32_t> form_of_;  // For each potential: its place in `forms`, or in `cliques.forms`.
  std::vector<std::size_t> clique_batches_;
  std::size_t table_bytes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
