// The factors of a graph as TRW-S sorts them: a constant, costs of single variables, edges and cliques.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/detail/pair_form.hpp"
#include "quadrille/passing/detail/trws_clique_layout.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The part of a `TrwsLayout` that does not depend on the order of a pass. It points into the graph's tables, and does
/// not copy them.
template <Cost T>
class TrwsTerms {
 public:
  /// Rows of costs are padded to `small_row` labels if all fit, or else to a multiple of `row_unit`.
  static constexpr Label small_row = 4;
  static constexpr Label row_unit = 16;

  [[nodiscard]] static Label unit_of(const FactorGraph<T>& graph) {
    return graph.max_label_count() <= small_row ? small_row : row_unit;
  }

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  /// The length that all rows share if it is `small_row` or `row_unit`, or else 0.
  [[nodiscard]] Label fixed_row() const { return graph_->max_label_count() <= unit_ ? unit_ : 0; }
  [[nodiscard]] Label row_length(Label labels) const { return (labels + unit_ - 1) & -unit_; }
  [[nodiscard]] Label longest_row() const { return row_length(graph_->max_label_count()); }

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
  std::vector<PairForm> forms;  // Tables of one shape share one.
  CliqueLayout<T> cliques;
  double constant = 0;  // Of the factors on no variable.
  bool has_unary_factors = false;
  bool streams_tables = false;  // Whether there are more tables than a cache holds.

 protected:
  struct Edge {
    const T* table;
    std::uint32_t form;
    Variable first, second;
    T weight;
  };

  /// `read_batches` next. Both throw `Stopped` when the run ends.
  TrwsTerms(const FactorGraph<T>& graph, Run& run) : lists(graph, run), graph_(&graph), unit_(unit_of(graph)) {}

  /// Returns the edges, which it does not keep.
  [[nodiscard]] std::vector<Edge> read_batches(Run& run) {
    std::vector<Edge> edges;
    edges.reserve(graph_->factor_count());
    for (std::size_t b = 0; b < graph_->batch_count(); ++b) add_batch(b, edges, run);
    cliques.connect(*graph_, [&](auto visit) { for_each_clique(visit, run); });
    index_unary_factors();
    return edges;
  }

  [[nodiscard]] bool has_tables() const { return table_bytes_ > 0; }
  [[nodiscard]] bool has_matched_edges() const { return !matched_forms_.empty(); }

  [[nodiscard]] Label message_length(Variable u, Variable v) const {
    return row_length(std::max(graph_->label_count(u), graph_->label_count(v)));
  }

  /// About the nanoseconds that its message takes.
  [[nodiscard]] double work_of(const Edge& edge) const {
    const PairForm& form = forms[edge.form];
    if (form.kind == PairForm::Kind::values)
      return 4 + lists.edge(*graph_, form.potential->declared(), edge.weight, edge.first, edge.second).work() / 4;
    if (form.kind == PairForm::Kind::matched) return 1 + form.rows / 8.0;
    return 1 + graph_->label_count(edge.first) * (form.is_distance() ? 1.0 : form.columns) / 16;
  }

 private:
  struct UnaryFactor {
    PotentialId potential;
    T weight;
  };

  static constexpr std::uint32_t no_form = ~std::uint32_t{0};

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
      std::uint32_t& form = value_form(kind, batch.potential_id, length);
      if (form == no_form) {
        form = forms.size();
        forms.emplace_back(batch.potential).kind = kind;
        forms.back().rows = forms.back().columns = length;
      }
      edges.push_back({nullptr, form, u, v, batch.weight(k)});
    }
  }

  /// Where the number of the form of an edge between values is kept.
  [[nodiscard]] std::uint32_t& value_form(PairForm::Kind kind, PotentialId potential, Label length) {
    if (kind == PairForm::Kind::potts) return potts_form_;
    if (kind == PairForm::Kind::values) return value_form_of_[static_cast<std::size_t>(potential)];
    matched_forms_.resize(most_matched_labels / small_row + 2, no_form);
    return matched_forms_[length / small_row];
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

  const FactorGraph<T>* graph_;
  Label unit_;
  std::vector<std::uint32_t> form_of_;  // For each potential: its place in `forms`, or in `cliques.forms`.
  // The forms of distances between values: for each potential, for each length of a message, and on one list.
  std::vector<std::uint32_t> value_form_of_, matched_forms_;
  std::uint32_t potts_form_ = no_form;
  VariableIndex<UnaryFactor> unary_factors_;
  std::vector<std::size_t> clique_batches_;
  std::size_t table_bytes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
