// A graph as TRW-S reads it: variables in the order of a pass, each with its edges and cliques.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/passing/detail/trws_schedule.hpp"
#include "quadrille/passing/detail/trws_seams.hpp"
#include "quadrille/passing/detail/trws_terms.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A node for each variable, in the order of the schedule, with a link for each of its edges.
template <Cost T>
class TrwsLayout : public TrwsTerms<T> {
  using Terms = TrwsTerms<T>;

 public:
  using Terms::cliques, Terms::forms, Terms::lists;
  using Terms::fixed_row, Terms::graph, Terms::row_length, Terms::small_row;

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
  TrwsLayout(const FactorGraph<T>& model, Run& run) : Terms(model, run), shared_(team_of(run).shared) {
    add_nodes(this->read_batches(run), run);
    if (this->has_matched_edges()) match_lists(run);
    find_runs();
  }

  /// Whether a variable's first link to an earlier one, or its last to a later one, leads to its copy in another rank.
  [[nodiscard]] bool has_seam(Variable v, bool later) const {
    return later ? v >= graph().variable_count() - shared_[1] : v < shared_[0];
  }
  /// From the unaries of the node before `p` to its own. It is the same throughout a run.
  [[nodiscard]] std::ptrdiff_t unary_stride(std::size_t p) const {
    return std::ptrdiff_t{nodes[p].start} - std::ptrdiff_t{nodes[p - 1].start};
  }

  /// Of a `matched` edge, for the labels of the end that a pass in this direction sends to.
  [[nodiscard]] const std::uint8_t* matches_of(const Link& link, bool forward) const {
    return matches_[forward].data() + std::size_t{link.message} * small_row;
  }

  LevelSchedule schedule;
  std::vector<Node> nodes;  // In the schedule's order, and one more that ends the last.
  std::array<Side, 2> sides;
  SeamEnds seam_ends;
  double mean_work = 0;  // About the nanoseconds that a variable takes in a pass.
  std::size_t message_size = 0;

 private:
  using Edge = typename Terms::Edge;

  void match_lists(Run& run) {
    for (std::vector<std::uint8_t>& matches : matches_) matches.resize(message_size);
    for (const Node* node = nodes.data(); node != &nodes.back(); ++node) {
      for (auto e = node->links[1]; e < node[1].links[1]; ++e) {
        const Link& link = sides[1].links[e];
        const Variable other = sides[1].others[e];
        if (forms[link.form].kind != PairForm::Kind::matched) continue;
        run.tick(8.0 * node->labels);
        const std::size_t first = std::size_t{link.message} * small_row;
        write_matches(lists.list(node->variable, node->labels), lists.list(other, graph().label_count(other)),
                      &matches_[0][first], &matches_[1][first]);
      }
    }
  }

  /// The numbers of each variable's edges to later ones.
  using LaterEdges = VariableIndex<std::uint32_t>;

  void make_schedule(std::span<const Edge> edges, const LaterEdges& later, Run& run) {
    std::vector<std::uint32_t> levels(graph().variable_count(), 0);
    std::vector<std::uint32_t> clique_levels(cliques.cliques.size(), 0);
    std::vector<float> work(levels.size(), 4);
    for (Variable v = 0; v < graph().variable_count(); ++v) {
      for (const auto slot : cliques.slots_of(v)) levels[v] = std::max(levels[v], clique_levels[slot.clique]);
      for (const auto slot : cliques.slots_of(v)) clique_levels[slot.clique] = levels[v] + 1;
      for (const auto slot : cliques.slots_of(v)) {
        const CliqueForm<T>& form = cliques.forms[cliques.cliques[slot.clique].form];
        const bool general = form.kind == CliqueForm<T>::Kind::general;
        work[v] +=
            4.0F * static_cast<float>(general ? form.columns : graph().label_count(v) * (1 + form.functions / 32));
      }
      run.tick(30);
      for (const std::uint32_t e : later[v]) {
        const Edge& edge = edges[e];
        const Variable other = std::max(edge.first, edge.second);
        levels[other] = std::max(levels[other], levels[v] + 1);
        const auto own = static_cast<float>(this->work_of(edge));
        work[v] += own;
        work[other] += own;
      }
    }
    mean_work = std::accumulate(work.begin(), work.end(), 0.0) / std::max(1, graph().variable_count());
    schedule = LevelSchedule(levels, work);
  }

  void add_nodes(std::span<const Edge> edges, Run& run) {
    const LaterEdges later(graph().variable_count(), [&](const auto& add) {
      for (std::uint32_t e = 0; e < edges.size(); ++e) add(std::min(edges[e].first, edges[e].second), e);
    });
    make_schedule(edges, later, run);
    std::vector<std::uint32_t> next_earlier(graph().variable_count(), 0);  // First a count, then a place in `links`.
    for (const Edge& edge : edges) ++next_earlier[std::max(edge.first, edge.second)];
    find_seam_ends(team_of(run), [&](Variable v) { return next_earlier[v] + later[v].size(); });
    nodes.reserve(next_earlier.size() + 1);
    Node next{};
    for (const Variable v : schedule.order()) {
      const std::uint32_t before = std::exchange(next_earlier[v], next.links[0] + has_seam(v, false));
      const auto after = static_cast<std::uint32_t>(later[v].size());
      run.tick(40);
      const auto start = static_cast<std::uint32_t>(graph().label_start(v));
      nodes.push_back({v, graph().label_count(v), start, next.links, shares(v, before, after), {}});
      next.links = {next.links[0] + before + has_seam(v, false), next.links[1] + after + has_seam(v, true)};
    }
    for (const int side : {0, 1}) {
      run.tick(8.0 * static_cast<double>(edges.size()));
      sides[side].links.resize(next.links[side]);
      sides[side].others.resize(next.links[side]);
      sides[side].tables.resize(this->has_tables() ? next.links[side] : 0);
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
        message_size += this->message_length(edge.first, edge.second);
      }
    }
    nodes.push_back(next);
    if (shared_[0] + shared_[1] > 0) link_seam_ends();
  }

  [[nodiscard]] Variable first_shared(bool later) const { return later ? graph().variable_count() - shared_[1] : 0; }

  /// As many chains run from one copy of a variable to the other as the one with fewer factors has.
  void find_seam_ends(const Team& team, FunctionRef<std::size_t(Variable)> edge_count) {
    std::array<std::vector<int>, 2> own;
    for (const bool later : {false, true}) {
      for (Variable v = first_shared(later); v < first_shared(later) + shared_[later]; ++v)
        own[later].push_back(static_cast<int>(edge_count(v) + cliques.slots_of(v).size()));
    }
    const auto theirs = team.trade<int>({own[0], own[1]}, {own[0].size(), own[1].size()});
    for (const bool later : {false, true}) {
      for (Variable k = 0; k < shared_[later]; ++k) {
        const Variable v = first_shared(later) + k;
        seam_ends[later].push_back(
            {v, graph().label_count(v), 0, std::max(1, std::min(own[later][k], theirs[later][k]))});
      }
    }
  }

  void link_seam_ends() {
    const auto equality = static_cast<std::uint32_t>(forms.size());
    forms.emplace_back();
    for (const Node* node = nodes.data(); node != &nodes.back(); ++node) {
      for (const bool later : {false, true}) {
        if (!has_seam(node->variable, later)) continue;
        const std::uint32_t e = later ? node[1].links[1] - 1 : node->links[0];
        sides[later].links[e] = {static_cast<std::uint32_t>(message_size / small_row), equality, 0, 1};
        sides[later].others[e] = node->variable;
        seam_ends[later][node->variable - first_shared(later)].start = message_size;
        message_size += row_length(node->labels);
      }
    }
  }

  /// One part for each factor that the pass has yet to finish, or for each of the others if they are more. Rounded
  /// down, since a bound needs that no more than the whole belief is given away.
  [[nodiscard]] std::array<float, 2> shares(Variable v, std::size_t before, std::size_t after) const {
    if (has_seam(v, false)) before += seam_ends[0][v].chains;
    if (has_seam(v, true)) after += seam_ends[1][v - first_shared(true)].chains;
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
    const std::size_t reach = std::size_t{std::max(nodes[p - 1].start, nodes[p].start)} + fixed_row();
    if (nodes[p].labels != nodes[p - 1].labels || reach > graph().total_labels()) return false;
    const PairForm& form = forms[sides[0].links[nodes[p].links[0]].form];
    for (const int side : {0, 1}) {
      const std::uint32_t first = nodes[p].links[side];
      if (first - nodes[p - 1].links[side] != degree || nodes[p + 1].links[side] - first != degree) return false;
      for (std::uint32_t e = first; e < first + degree; ++e) {
        const Link& link = sides[side].links[e];
        const Link& before = sides[side].links[e - degree];
        if (link.message - before.message != degree * fixed_row() / small_row || link.form != before.form) return false;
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

  std::array<Variable, 2> shared_;
  std::array<std::vector<std::uint8_t>, 2> matches_;  // Beside the messages, if any edge is `matched`.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
