// A graph of Potts terms and truncated distances, as narrow TRW-S reads it: in no particular scalar type.
#pragma once

#include <functional>
#include <optional>

#include "quadrille/core/detail/config.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The cost `min(d^power, limit)` of a whole distance d. The limit is at least 1.
struct DistanceForm {
  int power = 1;
  double limit = 1;

  [[nodiscard]] double operator()(double distance) const {
    return std::min(power == 2 ? distance * distance : distance, limit);
  }
  /// The greatest distance that costs less than the limit.
  [[nodiscard]] int reach() const { return static_cast<int>(std::ceil(power == 2 ? std::sqrt(limit) : limit)) - 1; }

  friend bool operator==(const DistanceForm&, const DistanceForm&) = default;
};

/// A batch of distances. It points into its graph.
struct DistanceBatch {
  const Stencil* stencil = nullptr;
  std::span<const Variable> scopes = {};
  std::size_t size = 0;
  std::span<const float> floats = {};    ///< The weights are these,
  std::span<const double> doubles = {};  ///< or these.
  double slope = 1;
  std::size_t form = 0;

  /// What multiplies the form in factor `k`.
  [[nodiscard]] double weight(std::size_t k) const {
    const std::size_t at = floats.size() + doubles.size() == 1 ? 0 : k;
    return slope * (floats.empty() ? doubles[at] : floats[at]);
  }

  /// Calls `visit(earlier, later, weight)` for each factor that is switched on.
  template <std::invocable<Variable, Variable, double> Visit>
  void for_each_edge(const Visit& visit) const {
    const auto join = [&](Variable a, Variable b, std::size_t k) {
      if (const double own = weight(k); own > 0) visit(std::min(a, b), std::max(a, b), own);
    };
    for (std::size_t k = 0; stencil == nullptr && k < size; ++k) join(scopes[2 * k], scopes[2 * k + 1], k);
    for (std::size_t k = 0; stencil != nullptr && k < size;) {
      Variable site = stencil->origin(k);
      for (const std::size_t end = k + stencil->row_size(); k < end; ++k, site += stencil->step())
        join(site + stencil->deltas()[0], site + stencil->deltas()[1], k);
    }
  }
};

struct DistanceModel {
  /// Writes a variable's unaries into a row, and +inf after them. Each thread needs a copy of its own.
  using UnaryReader = std::function<void(Variable, std::span<double>)>;

  Variable variables = 0;
  Label labels = 0;  ///< The most that a variable has.
  bool same_counts = true;
  double constant = 0;
  UnaryReader read;
  const Cells* volume = nullptr;
  /// Where distances compare values. Each list is a run of consecutive whole numbers.
  const CandidateLists* lists = nullptr;
  std::vector<DistanceForm> forms;
  std::vector<DistanceBatch> batches;
};

template <Cost T>
[[nodiscard]] bool has_only_distances(const FactorGraph<T>& graph) {
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (description(batch.potential).kind != Description::Kind::distance && !batch.switched_off()) return false;
  }
  return true;
}

/// The greatest distance between two values, if all lists are runs of consecutive whole numbers. A variable without a
/// list has values from 0 to `labels` - 1.
[[nodiscard]] inline std::optional<double> span_of_runs(const CandidateLists& lists, Label labels) {
  constexpr double largest = 1 << 28;
  double lowest = 0;
  double highest = labels - 1;
  for (CandidateLists::ListId list = 0; list < lists.list_count(); ++list) {
    const std::span<const double> values = lists.list_values(list);
    if (lists.list_dimensions(list) != 1 || std::abs(values[0]) > largest) return std::nullopt;
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (values[k] != std::floor(values[0]) + static_cast<double>(k)) return std::nullopt;
    }
    lowest = std::min(lowest, values.front());
    highest = std::max(highest, values.back());
  }
  return highest - lowest;
}

/// `span` is the greatest distance between two values of the graph.
template <Cost T>
void add_distance_batch(const Batch<T>& batch, double span, DistanceModel& model) {
  const Description& known = description(batch.potential);
  const double farthest = batch.compares_values() ? span : batch.potential.label_count(0) - 1;
  double limit = DistanceForm{known.power, known.limit}(farthest);
  if (batch.compares_values()) limit = static_cast<T>(limit);  // As `CandidateLists::cost` rounds it.
  if (limit == 0) return;
  const DistanceForm form = limit <= 1 ? DistanceForm{} : DistanceForm{known.power, limit};
  const auto place = std::find(model.forms.begin(), model.forms.end(), form);
  DistanceBatch own{.stencil = batch.stencil,
                    .scopes = batch.scopes,
                    .size = batch.size,
                    .slope = known.slope * std::min(limit, 1.0),
                    .form = static_cast<std::size_t>(place - model.forms.begin())};
  if (place == model.forms.end()) model.forms.push_back(form);
  if constexpr (std::same_as<T, float>) {
    own.floats = batch.weights;
  } else {
    own.doubles = batch.weights;
  }
  model.batches.push_back(own);
}

/// Nothing, if the graph has other factors, other lists, or a great many kinds of distance. The graph must outlive it.
template <Cost T>
[[nodiscard]] std::optional<DistanceModel> distance_model(const FactorGraph<T>& graph) {
  constexpr std::size_t most_forms = 64;
  if (!has_only_distances(graph)) return std::nullopt;
  DistanceModel model;
  model.variables = graph.variable_count();
  model.labels = graph.max_label_count();
  model.same_counts = graph.common_label_count() > 0;
  model.constant = graph.constant();
  model.volume = Inside::volume(graph);
  model.read = [&graph, buffer = std::vector<T>()](Variable v, std::span<double> row) mutable {
    const std::span<const T> costs = graph.unaries(v, buffer);
    std::fill(std::copy(costs.begin(), costs.end(), row.begin()), row.end(), infinity);
  };
  if (graph.compares_values()) model.lists = &Inside::candidates(graph);
  const std::optional<double> span = model.lists != nullptr ? span_of_runs(*model.lists, model.labels) : 0.0;
  if (!span) return std::nullopt;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    // A user's own distance compares positions, even between variables with lists.
    const bool built_in = erased_of(batch.potential)->declared().kind == Description::Kind::distance;
    add_distance_batch(batch, *span, model);
    if (model.forms.size() > most_forms || (model.lists != nullptr && !built_in)) return std::nullopt;
  }
  return model;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
