// From a factor graph to explicit tables. A wide sparse potential never becomes one table: it becomes a star of small
// ones about a selector, which picks one of its linear functions.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <iomanip>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail {

/// A potential as linear functions, of which the minimum, or for sums the soft minimum, is its cost.
struct Star {
  std::vector<Envelope::Function> functions;
  /// For sums: a function with an offset below this overlaps one of this cost, so it adds only the weight above it.
  double background = -infinity;
};

inline Star star_of(Envelope envelope, double background) {
  envelope.functions.push_back({.offset = envelope.cap, .terms = {}});
  return {std::move(envelope.functions), background};
}

inline Star star_of(const Mixture& mixture) {
  Envelope envelope{.cap = mixture.cap(), .functions = std::vector<Envelope::Function>(mixture.function_count())};
  for (std::size_t q = 0; q < mixture.function_count(); ++q) {
    envelope.functions[q].offset = mixture.offset(q);
    std::size_t column = 0;
    for (int i = 0; i < mixture.arity(); ++i) {
      for (Label l = 0; l < mixture.label_count(i); ++l)
        envelope.functions[q].terms.push_back({i, l, mixture.weight(q, column++), 0});
    }
  }
  return star_of(std::move(envelope), -infinity);
}

/// A sum splits over the functions of a mixture, and of an envelope if they are disjoint on a uniform background.
template <Cost T>
std::optional<Star> find_star(const Batch<T>& batch, Query query) {
  const PotentialView<T>& potential = batch.potential;
  if (query == Query::minimum) {
    return potential.has_envelope() ? std::optional(star_of(potential.envelope(), -infinity)) : std::nullopt;
  }
  if (const auto* patterns = potential.template as<Patterns>()) {
    return star_of(patterns->envelope(), patterns->default_cost());
  }
  if (const auto* price = potential.template as<LabelCost>()) return star_of(price->envelope(), 1);
  if (const auto* potts = potential.template as<PnPotts>(); potts != nullptr && potts->slope() == infinity) {
    Envelope envelope = potts->envelope();
    std::erase_if(envelope.functions, [&](const Envelope::Function& agreed) { return agreed.offset >= envelope.cap; });
    return star_of(std::move(envelope), potts->cap());
  }
  const bool unweighted = std::ranges::all_of(batch.weights, [](T weight) { return weight == 0 || weight == 1; });
  if (const auto* mixture = potential.template as<Mixture>(); mixture != nullptr && unweighted)
    return star_of(*mixture);
  return std::nullopt;
}

/// Appends a selector and its tables. With `in_bits` it is several binary variables, so a binary model stays binary.
inline void add_star(TableModel& model, const Star& star, Scope scope, double weight, bool in_bits) {
  const std::size_t choices = in_bits ? std::bit_ceil(star.functions.size()) : star.functions.size();
  CostTable offsets{{}, std::vector<double>(choices, infinity)};
  for (std::size_t covered = 1; covered < choices; covered *= model.labels.back()) {
    offsets.scope.push_back(model.size());
    model.labels.push_back(in_bits ? 2 : static_cast<int>(choices));
  }
  const std::size_t first = model.tables.size();
  for (const Variable variable : scope) {
    CostTable& ray = model.tables.emplace_back(CostTable{offsets.scope, {}});
    ray.scope.push_back(variable);
    ray.costs.resize(choices * model.labels[variable]);
  }
  for (std::size_t q = 0; q < star.functions.size(); ++q) {
    const double offset = star.functions[q].offset;
    offsets.costs[q] = weight * offset;
    if (offset < star.background) offsets.costs[q] -= std::log(-std::expm1(weight * (offset - star.background)));
    for (const Envelope::Term& term : star.functions[q].terms) {
      const std::size_t labels = model.labels[scope[term.position]];
      add_term({term.position, term.label, weight * term.match, weight * term.mismatch},
               std::span(model.tables[first + term.position].costs).subspan(q * labels, labels));
    }
  }
  model.tables.push_back(std::move(offsets));
}

/// How the factors of one potential become tables.
struct TableForm {
  std::optional<Star> star;
  double entries = 0;  ///< For each factor.
};

template <Cost T>
TableForm table_form(const Batch<T>& batch, Query query) {
  constexpr double always_a_table = 1 << 10;
  const PotentialView<T>& potential = batch.potential;
  const double entries = labelling_count(potential.shape());
  if (potential.is_table() || entries <= always_a_table) return {std::nullopt, entries};
  if (std::optional<Star> star = find_star(batch, query)) {
    const double rays = 2.0 * static_cast<double>(star->functions.size() * label_starts(potential.shape()).back());
    if (rays < entries || entries > limits::enumeration) return {std::move(star), rays};
  }
  if (entries > limits::enumeration) {
    fail<LimitExceeded>(describe(batch.first_factor, potential), " has ", entries, " labellings, past the limit of ",
                        limits::enumeration, " for a table, and ",
                        query != Query::minimum && potential.has_envelope()
                            ? "a sum over a lower envelope does not split into its functions"
                        : potential.name() == Mixture::name() ? "a mixture splits only in sums, at a factor weight of 1"
                                                              : "it has no sparse form that elimination can use");
  }
  return {std::nullopt, entries};
}

/// "1.5 GiB", for messages.
inline std::string gibibytes(double bytes) { return text(std::setprecision(3), bytes / (1 << 30), " GiB"); }

/// The bytes that `tabulate` would return. Throws `LimitExceeded` if one factor is too large.
template <Cost T>
double tabulated_bytes(const FactorGraph<T>& graph, Query query) {
  if (const auto split = split_polynomials(graph, Parities::chained)) return tabulated_bytes(*split, query);
  constexpr double overhead = sizeof(CostTable) + 48;
  double bytes = overhead * graph.variable_count() + static_cast<double>(graph.unaries().size() * sizeof(double));
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    bytes += static_cast<double>(batch.size) * (overhead + table_form(batch, query).entries * sizeof(double));
  }
  return bytes;
}

/// Tables with the graph's answer to `query`. Added variables follow the graph's own. Throws `LimitExceeded`, before
/// making any table, if one factor is too large, or if all together would pass `bytes`.
template <Cost T>
TableModel tabulate(const FactorGraph<T>& graph, Query query, double bytes = limits::working_bytes) {
  if (const auto split = split_polynomials(graph, Parities::chained)) return tabulate(*split, query, bytes);
  const double needed = tabulated_bytes(graph, query);
  if (needed > bytes) {
    fail<LimitExceeded>("the factors need ", gibibytes(needed), " as tables, but the memory budget is ",
                        gibibytes(bytes));
  }

  TableModel model{.labels = {}, .tables = {}, .constant = graph.constant()};
  for (Variable variable = 0; variable < graph.variable_count(); ++variable) {
    model.labels.push_back(graph.label_count(variable));
    const std::span<const T> costs = graph.unaries(variable);
    if (std::ranges::any_of(costs, [](T cost) { return cost != 0; })) {
      model.tables.push_back({{variable}, {costs.begin(), costs.end()}});
    }
  }
  const bool in_bits = query != Query::minimum && graph.max_label_count() <= 2;
  std::vector<Variable> buffer;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    const std::optional<Star> star = table_form(batch, query).star;
    const std::vector<double> costs = star ? std::vector<double>() : batch.potential.tabulate();
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      const Scope scope = batch.scope(k, buffer);
      if (star) {
        add_star(model, *star, scope, batch.weight(k), in_bits);
        continue;
      }
      model.tables.push_back({{scope.begin(), scope.end()}, costs});
      for (double& cost : model.tables.back().costs) cost *= batch.weight(k);
    }
  }
  return model;
}

/// The way back: a factor graph with the model's variables and energy.
inline FactorGraph<double> graph_of(const TableModel& model) {
  FactorGraph<double> graph;
  for (const int labels : model.labels) graph.add_variable(labels);
  graph.add_constant(model.constant);
  Shape shape;
  for (const CostTable& table : model.tables) {
    shape.clear();
    for (const int variable : table.scope) shape.push_back(model.labels[variable]);
    if (shape.size() != 1) {
      graph.add_factor(graph.add_table(shape, table.costs), table.scope);
      continue;
    }
    for (Label label = 0; label < shape[0]; ++label) graph.add_unary(table.scope[0], label, table.costs[label]);
  }
  return graph;
}

}  // namespace quadrille::detail
