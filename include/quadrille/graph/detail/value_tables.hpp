// A graph for the methods that know labels only by their positions: each distance between values becomes a table.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "quadrille/graph/convert.hpp"

namespace quadrille::detail {

/// Two factors of a batch with equal keys have the same table.
template <Cost T>
[[nodiscard]] std::uint64_t table_key(const FactorGraph<T>& graph, const Batch<T>& batch, std::size_t k) {
  const auto key = [&](Variable v) {
    const CandidateLists::ListId list = compared_lists(batch.potential)->list_of(v);
    return static_cast<std::uint32_t>(list != CandidateLists::no_list ? list : -graph.label_count(v));
  };
  return std::uint64_t{key(batch.variable(k, 0))} << 32 | key(batch.variable(k, 1));
}

/// The bytes that `with_value_tables` would return; or, as soon as it is clear that they pass `enough`, fewer that do.
template <Cost T>
[[nodiscard, gnu::cold]] double value_table_bytes(const FactorGraph<T>& graph, double enough = infinity) {
  double bytes = 4.0 * graph.variable_count();
  if (Inside::volume(graph) == nullptr) bytes += static_cast<double>(graph.total_labels() * sizeof(T));
  for (std::size_t p = 0; p < graph.potential_count(); ++p)
    bytes += 2.0 * static_cast<double>(32 + graph.potential(static_cast<PotentialId>(p)).table().size_bytes());
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    bytes += 2.0 * static_cast<double>(128 + batch.scopes.size_bytes() + batch.weights.size_bytes());
    std::map<std::uint64_t, PotentialId> tables;
    for (std::size_t k = 0; batch.compares_values() && k < batch.size && bytes <= enough; ++k) {
      if (!tables.try_emplace(table_key(graph, batch, k)).second) continue;
      const double entries = 1.0 * graph.label_count(batch.variable(k, 0)) * graph.label_count(batch.variable(k, 1));
      bytes += 3 * (64 + entries * sizeof(T));  // An array that doubles holds three times its size for a moment.
    }
    if (tables.size() > 1) bytes += 3 * 48.0 * static_cast<double>(batch.size);
  }
  return bytes;
}

template <Cost T>
[[nodiscard]] PotentialId add_value_table(FactorGraph<T>& plain, const Batch<T>& batch, std::size_t k) {
  const std::array shape = {plain.label_count(batch.variable(k, 0)), plain.label_count(batch.variable(k, 1))};
  check_table_size(shape);
  std::vector<double> costs;
  costs.reserve(static_cast<std::size_t>(labelling_count(shape)));
  std::array<Label, 2> labels{};
  for (bool more = true; more; more = next_labelling(labels, shape)) costs.push_back(batch.cost(k, labels));
  return plain.add_table(shape, costs);
}

/// The same energy with no candidates. Variables, potentials and factors keep their numbers; batches do not.
template <Cost T>
[[nodiscard, gnu::cold]] FactorGraph<T> with_value_tables(const FactorGraph<T>& graph) {
  FactorGraph<T> plain = without_factors<T>(graph);
  Inside::forget_candidates(plain);
  for (std::size_t p = 0; p < graph.potential_count(); ++p)
    plain.add_potential(graph.potential(static_cast<PotentialId>(p)));
  std::vector<Variable> buffer;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    std::map<std::uint64_t, PotentialId> tables;
    for (std::size_t k = 0; batch.compares_values() && k < batch.size; ++k) {
      const auto [table, fresh] = tables.try_emplace(table_key(graph, batch, k));
      if (fresh) table->second = add_value_table(plain, batch, k);
    }
    const auto potential = [&](std::size_t k) {
      return tables.empty() ? batch.potential_id : tables[table_key(graph, batch, k)];
    };
    if (batch.stencil != nullptr && tables.size() <= 1) {
      plain.add_factors(potential(0), *batch.stencil, batch.weights);
      continue;
    }
    for (std::size_t k = 0; k < batch.size; ++k)
      plain.add_factor(potential(k), batch.scope(k, buffer), batch.weight(k));
  }
  return plain;
}

/// Any graph as a `FactorGraph` of which no batch compares values. It copies only where it must.
template <Cost T>
class PlainGraph {
 public:
  /// Throws `LimitExceeded` if the tables would take more than `most_bytes`.
  template <Graph G>
  explicit PlainGraph(const G& graph, double most_bytes = infinity) {
    if constexpr (std::derived_from<G, FactorGraph<T>>) {
      graph_ = &graph;
    } else {
      graph_ = &copy_.emplace(to_factor_graph<T>(graph));
    }
    if (graph_->compares_values()) make_tables(std::min<double>(most_bytes, limits::working_bytes));
  }
  PlainGraph(const PlainGraph&) = delete;
  PlainGraph& operator=(const PlainGraph&) = delete;
  ~PlainGraph() = default;

  [[nodiscard]] const FactorGraph<T>& operator*() const { return *graph_; }
  /// Of the copy with tables, if there is one.
  [[nodiscard]] double bytes() const { return bytes_; }

 private:
  [[gnu::cold]] void make_tables(double most_bytes) {
    bytes_ = value_table_bytes(*graph_, most_bytes);
    require<LimitExceeded>(bytes_ <= most_bytes, "this method takes the distances between candidates as tables, which ",
                           "need more than ", most_bytes / (1 << 30),
                           " GiB: minimize, bp, trws and expansion need none");
    copy_ = with_value_tables(*graph_);
    graph_ = &*copy_;
  }

  std::optional<FactorGraph<T>> copy_;
  const FactorGraph<T>* graph_;
  double bytes_ = 0;
};

template <Graph G>
PlainGraph(const G&, double = infinity) -> PlainGraph<typename G::Scalar>;

}  // namespace quadrille::detail
