// From a factor graph to explicit tables. A wide sparse potential never becomes one table: it becomes a star of small
// ones about a selector, which picks one of its linear functions; or, for a pattern list, a chain of states.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A potential as linear functions, of which the minimum, or for sums the soft minimum, is its cost.
struct Star {
  std::vector<Envelope::Function> functions;
  /// For sums: a function with an offset below this overlaps one of this cost, so it adds only the weight above it.
  double background = -infinity;
};

/// Whether a potential has a star. A sum splits over the functions of a mixture, and of an envelope if they are
/// disjoint on a uniform background.
template <Cost T>
[[nodiscard]] bool has_star(const Batch<T>& batch, Query query) {
  using enum Description::Kind;
  const Description& known = description(batch.potential);
  if (query == Query::minimum) return known.has_envelope;
  return known.kind == patterns || known.kind == label_cost || (known.kind == agreement && known.slope == infinity) ||
         (known.kind == mixture && has_unit_weights(batch));
}

template <Cost T>
[[nodiscard]] Star star_of(const PotentialView<T>& potential, Query query) {
  const Description& known = description(potential);
  const bool mixture = known.kind == Description::Kind::mixture;
  Envelope envelope = mixture ? envelope_of(*known.weights) : potential.envelope();
  const double background = query == Query::minimum || mixture ? -infinity : known.cap;
  if (background > -infinity && known.kind == Description::Kind::agreement) {
    std::erase_if(envelope.functions, [&](const Envelope::Function& agreed) { return agreed.offset >= envelope.cap; });
  }
  envelope.functions.push_back({.offset = envelope.cap, .terms = {}});
  return {std::move(envelope.functions), background};
}

/// Appends a variable with at least `choices` labels, and returns a table on it that forbids them all. With `in_bits`
/// it is several binary variables, so a binary model stays binary.
QUADRILLE_ON_DEMAND
[[nodiscard]] CostTable add_selector(TableModel& model, std::size_t choices, bool in_bits) {
  CostTable table{{}, std::vector<double>(in_bits ? std::bit_ceil(choices) : choices, infinity)};
  for (std::size_t covered = 1; covered < choices; covered *= model.labels.back()) {
    table.scope.push_back(model.size());
    model.labels.push_back(in_bits ? 2 : static_cast<int>(choices));
  }
  return table;
}

QUADRILLE_ON_DEMAND
void add_star(TableModel& model, const Star& star, Scope scope, double weight, bool in_bits) {
  CostTable offsets = add_selector(model, star.functions.size(), in_bits);
  const std::size_t choices = offsets.costs.size();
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

/// Appends an automaton that reads the labels one by one. Its state is the first pattern that has matched so far, or
/// none, and its last state has the cost. Each labelling has one path, so minima and sums both hold.
QUADRILLE_ON_DEMAND
void add_automaton(TableModel& model, const Patterns& patterns, Scope scope, double weight, bool in_bits) {
  const std::size_t none = patterns.pattern_count();
  std::vector<std::size_t> state_of(none, 0);
  CostTable state = add_selector(model, none + 1, in_bits);
  model.tables.emplace_back(state).costs[0] = 0;
  for (std::size_t i = 0; i < scope.size(); ++i) {
    const std::size_t labels = model.labels[scope[i]];
    std::vector<std::size_t> next(state.costs.size() * labels, none);
    for (std::size_t q = 0; q < none; ++q) {
      std::size_t& target = next[state_of[q] * labels + patterns.pattern(q)[i]];
      state_of[q] = target = std::min(target, q);
    }
    CostTable step{state.scope, std::vector<double>(next.size() * state.costs.size(), infinity)};
    state = add_selector(model, none + 1, in_bits);
    step.scope.push_back(scope[i]);
    for (const int variable : state.scope) step.scope.push_back(variable);
    for (std::size_t k = 0; k < next.size(); ++k) step.costs[k * state.costs.size() + next[k]] = 0;
    model.tables.push_back(std::move(step));
  }
  for (std::size_t q = 0; q < none; ++q) state.costs[q] = weight * patterns.cost(q);
  state.costs[none] = weight * patterns.default_cost();
  model.tables.push_back(std::move(state));
}

/// How the factors of one potential become tables.
struct TableForm {
  enum class Kind : std::uint8_t { table, star, automaton };

  Kind kind = Kind::table;
  double entries = 0, tables = 1;  ///< At most, for each factor.
};

/// The smallest form. Throws `LimitExceeded` if there is none.
template <Cost T>
[[nodiscard]] TableForm table_form(const Batch<T>& batch, Query query) {
  constexpr double always_a_table = 1 << 10;
  const PotentialView<T>& potential = batch.potential;
  const double entries = labelling_count(potential.shape());
  if (potential.is_table() || entries <= always_a_table) return {.entries = entries};
  if (has_star(batch, query)) {
    // A selector in bits may have twice the labels that it needs.
    const Description& known = description(potential);
    const auto labels = static_cast<double>(erased_of(potential)->total_labels());
    const double choices = (known.functions + 1) * (known.listed != nullptr ? potential.arity() : 1);
    TableForm sparse{TableForm::Kind::star, 2 * choices * labels, potential.arity() + 1.0};
    if (known.listed != nullptr) {
      const double states = (query == Query::minimum ? 1 : 2) * (known.functions + 1);
      if (states * states * labels < sparse.entries)
        sparse = {TableForm::Kind::automaton, states * states * labels, sparse.tables};
    }
    if (sparse.entries < entries || entries > limits::enumeration) return sparse;
  }
  if (entries > limits::enumeration) {
    std::string_view reason = "it has no sparse form that elimination can use";
    if (query != Query::minimum && potential.has_envelope()) {
      reason = "a sum over a lower envelope does not split into its functions";
    } else if (description(potential).kind == Description::Kind::mixture) {
      reason = "a mixture splits only in sums, at a factor weight of 1";
    }
    fail<LimitExceeded>(describe(batch.first_factor, potential), " has ", entries, " labellings, past the limit of ",
                        limits::enumeration, " for a table, and ", reason);
  }
  return {.entries = entries};
}

/// The bytes that `tabulate` would return. Throws `LimitExceeded` if one factor is too large.
template <Cost T>
double tabulated_bytes(const FactorGraph<T>& graph, Query query) {
  if (const auto split = split_polynomials(graph, Parities::chained)) return tabulated_bytes(*split, query);
  double bytes = table_bytes(graph.variable_count(), static_cast<double>(graph.total_labels()));
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    const TableForm form = table_form(batch, query);
    bytes += static_cast<double>(batch.size) * table_bytes(form.tables, form.entries);
  }
  return bytes;
}

/// Tables with the graph's answer to `query`. Added variables follow the graph's own. Throws `LimitExceeded`, before
/// making any table, if one factor is too large, or if all together would pass `bytes`; and `Stopped` when
/// `run` ends.
template <Cost T>
TableModel tabulate(const FactorGraph<T>& graph, Query query, double bytes = limits::working_bytes,
                    Run* run = nullptr) {
  if (const auto split = split_polynomials(graph, Parities::chained)) return tabulate(*split, query, bytes, run);
  const double needed = tabulated_bytes(graph, query);
  if (needed > bytes) {
    fail<LimitExceeded>("the factors need ", gibibytes(needed), " as tables, but the memory budget is ",
                        gibibytes(bytes));
  }

  TableModel model{.labels = {}, .tables = {}, .constant = graph.constant()};
  model.tables.reserve(std::min<double>(needed / sizeof(CostTable), graph.variable_count() + graph.factor_count()));
  std::vector<T> row;
  for (Variable variable = 0; variable < graph.variable_count(); ++variable) {
    tick(run, 100.0 + graph.label_count(variable));
    model.labels.push_back(graph.label_count(variable));
    const std::span<const T> costs = graph.unaries(variable, row);
    if (std::any_of(costs.begin(), costs.end(), [](T cost) { return cost != 0; })) {
      model.tables.push_back({{variable}, {costs.begin(), costs.end()}});
    }
  }
  const bool in_bits = query != Query::minimum && graph.max_label_count() <= 2;
  std::vector<Variable> buffer;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    const TableForm form = table_form(batch, query);
    const Star star = form.kind == TableForm::Kind::star ? star_of(batch.potential, query) : Star();
    const auto costs = form.kind == TableForm::Kind::table ? batch.potential.tabulate() : std::vector<double>();
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      tick(run, 100 * form.tables + 2 * form.entries);
      const Scope scope = batch.scope(k, buffer);
      if (form.kind == TableForm::Kind::star) {
        add_star(model, star, scope, batch.weight(k), in_bits);
      } else if (form.kind == TableForm::Kind::automaton) {
        add_automaton(model, *description(batch.potential).patterns, scope, batch.weight(k), in_bits);
      } else {
        model.tables.push_back({{scope.begin(), scope.end()}, costs});
        for (double& cost : model.tables.back().costs) cost *= batch.weight(k);
      }
    }
  }
  return model;
}

/// The way back: a factor graph with the model's variables and energy.
QUADRILLE_ON_DEMAND
FactorGraph<double> graph_of(const TableModel& model, Run* run = nullptr) {
  FactorGraph<double> graph;
  for (const int labels : model.labels) graph.add_variable(labels);
  graph.add_constant(model.constant);
  Shape shape;
  for (const CostTable& table : model.tables) {
    tick(run, 300.0 + static_cast<double>(table.costs.size()));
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

}  // namespace quadrille::detail::QUADRILLE_ISA
