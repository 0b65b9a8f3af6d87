// A graph as TRW-S reads it: variables in the order of a pass, each with its edges and cliques.
#pragma once

#include <algorithm>
#include <numeric>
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
    std::vector<Variable> others;  // The far end of each link.
    std::vector<const T*> tables;  // For each link, if the graph has any pairwise table.
  };

  /// Its links end where those of the next node start. Arrays are indexed by `forward`.
  struct Node {
    Variable variable;
    Label labels;
    std::uint32_t start;  // Of its unaries.
    std::array<std::uint32_t, 2> links;
    std::array<float, 2> share;        // Of its belief, for each factor ahead.
    std::array<std::uint32_t, 2> run;  // The nodes around it that `continues` joins: the first, and one past the last.
  };

  /// Throws `Stopped` when the run ends.
  TrwsLayout(const FactorGraph<T>& graph, Run& run) : lists(graph, run), graph_(&graph), unit_(unit_of(graph)) {
    std::vector<Edge> edges;
    edges.reserve(graph.factor_count());
    for (std::size_t b = 0; b < graph.batch_count(); ++b) add_batch(b, edges, run);
    cliques.connect(graph, [&](auto visit) { for_each_clique(visit, run); });
    add_nodes(edges, run);
    if (!matched_forms_.empty()) match_lists(run);
    index_unary_factors();
    find_runs();
  }

  [[nodiscard]] static Label unit_of(const FactorGraph<T>& graph) {
    return graph.max_label_count() <= small_row ? small_row : row_unit;
  }

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  /// The length that all rows share if it is `small_row` or `row_unit`, or else 0.
  [[nodiscard]] Label fixed_row() const { return graph_->max_label_count() <= unit_ ? unit_ : 0; }
  [[nodiscard]] Label row_length(Label labels) const { return (labels + unit_ - 1) & -unit_; }
  [[nodiscard]] Label longest_row() const { return row_length(graph_->max_label_count()); }
  /// From the unaries of the node before `p` to its own. It is the same throughout a run.
  [[nodiscard]] std::ptrdiff_t unary_stride(std::size_t p) const {
    return std::ptrdiff_t{nodes[p].start} - std::ptrdiff_t{nodes[p - 1].start};
  }

  /// Of a `matched` edge, for the labels of the end that a pass in this direction sends to.
  [[nodiscard]] const std::uint8_t* matches_of(const Link& link, bool forward) const {
    return matches_[forward].data() + std::size_t{link.message} * small_row;
  }

  /// The unaries of a variable, plus the factors on it alone.
  template <Cost Real>
  void read_unaries(Variable v, std::vector<T>& buffer, Real* row) const {
    const std::span<const T> costs = graph_->unaries(v, buffer);
    std::copy(costs.begin(), costs.end(), row);
    if (!has_unary_factors) return;
    for (const auto [id, weight] : unary_factors_[v]) {
      const PotentialView<T> potential = graph_->potential(id);
      for (Label l = 0; l < std::ssize(costs); ++l) row[l] = static_cast<Real>(row[l] + weight * potential({&l, 1}));
    }
  }

  ValueLists lists;
  LevelSchedule schedule;
  std::vector<Node> nodes;  // In the schedule's order, and one more that ends the last.
  std::array<Side, 2> sides;
  std::vector<PairForm> forms;  // Tables of one shape share one.
  CliqueLayout<T> cliques;
  double constant = 0;   // Of the factors on no variable.
  double mean_work = 0;  // About the nanoseconds that a variable takes in a pass.
  std::size_t message_size = 0;
  bool has_unary_factors = false;
  bool streams_tables = false;  // Whether there are more tables than a cache holds.

 private:
  struct Edge {
    const T* table;
    std::uint32_t form;
    Variable first, second;
    T weight;
  };

  struct UnaryFactor {
    PotentialId potential;
    T weight;
  };

  void add_batch(std::size_t index, std::vector<Edge>& edges, Run& run) {
    const Batch<T> batch = graph_->batch(index);
    if (batch.switched_off()) return;
    has_unary_factors = has_unary_factors || batch.potential.arity() == 1;
    for (std::size_t k = 0; batch.potential.arity() == 0 && k < batch.size; ++k) {
      if (batch.weight(k) != 0) constant += batch.weight(k) * batch.potential({});
    }
    if (batch.potential.arity() < 2) return;
    run.tick(50);
    if (batch.compares_values()) return add_value_edges(batch, edges, run);
    form_of_.resize(graph_->potential_count(), no_form);
    std::uint32_t& form = form_of_[static_cast<std::size_t>(batch.potential_id)];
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

  void add_value_edges(const Batch<T>& batch, std::vector<Edge>& edges, Run& run) {
    using Kind = PairForm::Kind;
    value_form_of_.resize(graph_->potential_count(), no_form);
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      run.tick(30);
      const Variable u = batch.variable(k, 0);
      const Variable v = batch.variable(k, 1);
      const Kind kind = PairForm::kind_between(*graph_, description(batch.potential).power, u, v);
      const Label length = message_length(u, v);
      if (kind == Kind::matched) matched_forms_.resize(most_matched_labels / small_row + 2, no_form);
      std::uint32_t& form = kind == Kind::matched ? matched_forms_[length / small_row]
                            : kind == Kind::potts ? potts_form_
                                                  : value_form_of_[static_cast<std::size_t>(batch.potential_id)];
      if (form == no_form) {
        form = forms.size();
        forms.emplace_back(batch.potential).kind = kind;
        forms.back().rows = forms.back().columns = length;
      }
      edges.push_back({nullptr, form, u, v, batch.weight(k)});
    }
  }

  [[nodiscard]] Label message_length(Variable u, Variable v) const {
    return row_length(std::max(graph_->label_count(u), graph_->label_count(v)));
  }

  void match_lists(Run& run) {
    for (std::vector<std::uint8_t>& matches : matches_) matches.resize(message_size);
    for (const Node* node = nodes.data(); node != &nodes.back(); ++node) {
      for (auto e = node->links[1]; e < node[1].links[1]; ++e) {
        const Link& link = sides[1].links[e];
        const Variable other = sides[1].others[e];
        if (forms[link.form].kind != PairForm::Kind::matched) continue;
        run.tick(8.0 * node->labels);
        const std::size_t first = std::size_t{link.message} * small_row;
        write_matches(lists.list(node->variable, node->labels), lists.list(other, graph_->label_count(other)),
                      &matches_[0][first], &matches_[1][first]);
      }
    }
  }

  void index_unary_factors() {
    if (!has_unary_factors) return;
    unary_factors_ = VariableIndex<UnaryFactor>(graph_->variable_count(), [&](const auto& add) {
      for (std::size_t b = 0; b < graph_->batch_count(); ++b) {
        const Batch<T> batch = graph_->batch(b);
        for (std::size_t k = 0; batch.potential.arity() == 1 && k < batch.size; ++k) {
          if (batch.weight(k) != 0) add(batch.variable(k, 0), UnaryFactor{batch.potential_id, batch.weight(k)});
        }
      }
    });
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
      cliques.add(form, index, k, batch.weight(k));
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

  [[nodiscard]] double work_of(const Edge& edge) const {
    const PairForm& form = forms[edge.form];
    if (form.kind == PairForm::Kind::values)
      return 4 + lists.edge(*graph_, form.potential->declared(), edge.weight, edge.first, edge.second).work() / 4;
    if (form.kind == PairForm::Kind::matched) return 1 + form.rows / 8.0;
    return 1 + graph_->label_count(edge.first) * (form.is_distance() ? 1.0 : form.columns) / 16;
  }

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
        const auto own = static_cast<float>(work_of(edge));
        work[v] += own;
        work[other] += own;
      }
    }
    mean_work = std::accumulate(work.begin(), work.end(), 0.0) / std::max(1, graph_->variable_count());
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
      const auto start = static_cast<std::uint32_t>(graph_->label_start(v));
      nodes.push_back({v, graph_->label_count(v), start, next.links, shares(v, before, after), {}});
      next.links = {next.links[0] + before, next.links[1] + after};
    }
    for (Side& side : sides) {
      run.tick(8.0 * static_cast<double>(edges.size()));
      side.links.resize(edges.size());
      side.others.resize(edges.size());
      side.tables.resize(table_bytes_ > 0 ? edges.size() : 0);
    }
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
        sides[1].others[here] = std::max(edge.first, edge.second);
        sides[0].others[there] = v;
        message_size += message_length(edge.first, edge.second);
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

  /// Whether node `p` is the node before it moved on by one: as many labels, and as many edges on either side, all of
  /// one distance potential, whose messages lie as many rows further on. The inside of a grid is like that.
  [[nodiscard]] bool continues(std::size_t p) const {
    const std::uint32_t degree = nodes[p + 1].links[0] - nodes[p].links[0];
    if (fixed_row() == 0 || !cliques.cliques.empty() || degree == 0 || degree > max_run_degree) return false;
    const std::size_t reach = std::size_t{std::max(nodes[p - 1].start, nodes[p].start)} + unit_;
    if (nodes[p].labels != nodes[p - 1].labels || reach > graph_->total_labels()) return false;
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
      for (++end; end < count && continues(end) && unary_stride(end) == unary_stride(begin + 1);) ++end;
      for (std::uint32_t p = begin; p < end; ++p) nodes[p].run = {begin, end};
    }
  }

  static constexpr std::uint32_t no_form = ~std::uint32_t{0};

  const FactorGraph<T>* graph_;
  Label unit_;
  std::vector<std::uint32_t> form_of_;  // For each potential: its place in `forms`, or in `cliques.forms`.
  // The forms of distances between values: for each potential, for each length of a message, and on one list.
  std::vector<std::uint32_t> value_form_of_, matched_forms_;
  std::uint32_t potts_form_ = no_form;
  std::array<std::vector<std::uint8_t>, 2> matches_;  // Beside the messages, if any edge is `matched`.
  VariableIndex<UnaryFactor> unary_factors_;
  std::vector<std::size_t> clique_batches_;
  std::size_t table_bytes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
