// The definition of the multi-label transformation.
#pragma once

#include <map>
#include <tuple>

#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/transform/multilabel.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A factor with no envelope takes one switching label for each labelling, and may have this many.
inline constexpr std::int64_t max_switched_labellings = std::int64_t{1} << 16;

/// The envelope of any potential: its own, or one hard pattern for each labelling below its greatest cost.
template <Cost T>
[[nodiscard]] Envelope any_envelope(const PotentialView<T>& potential) {
  if (potential.has_envelope()) return potential.envelope();
  const std::vector<double> costs = potential.tabulate();
  Envelope envelope{.cap = *std::max_element(costs.begin(), costs.end()), .functions = {}};
  std::vector<Label> labels(potential.arity(), 0);
  for (const double cost : costs) {
    if (cost < envelope.cap) {
      Envelope::Function& function = envelope.functions.emplace_back(Envelope::Function{cost, {}});
      for (int i = 0; i < potential.arity(); ++i) function.terms.push_back({i, labels[i], 0, infinity});
    }
    next_labelling(labels, potential.shape());
  }
  return envelope;
}

/// What all factors of one higher-order potential share.
struct SwitchStar {
  struct Spoke {
    int position;
    PotentialId table;
  };
  std::vector<double> selection;  // f(z) of (10)
  std::vector<Spoke> spokes;      // g_i of (11), for the positions that the potential depends on
};

/// Adds the tables of a star to `graph`. Neighbouring positions with the same terms share one, as all do in P^n.
QUADRILLE_ON_DEMAND
SwitchStar make_star(Envelope envelope, std::span<const Label> shape, FactorGraph<double>& graph) {
  if (envelope.cap < infinity || envelope.functions.empty()) envelope.functions.push_back({envelope.cap, {}});
  const auto switches = static_cast<Label>(envelope.functions.size());
  using Terms = std::vector<std::tuple<Label, Label, double, double>>;
  std::vector<Terms> by_position(shape.size());
  SwitchStar star;
  for (Label z = 0; z < switches; ++z) {
    star.selection.push_back(envelope.functions[z].offset);
    for (const Envelope::Term& term : envelope.functions[z].terms) {
      by_position[term.position].emplace_back(z, term.label, term.match, term.mismatch);
    }
  }
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (by_position[i].empty()) continue;
    if (i > 0 && shape[i] == shape[i - 1] && by_position[i] == by_position[i - 1]) {
      star.spokes.push_back({i, star.spokes.back().table});
      continue;
    }
    // The switch runs fastest: it has more labels, and messages vectorise along the last index.
    const Shape table_shape = {shape[i], switches};
    check_table_size(table_shape);
    std::vector<double> costs(static_cast<std::size_t>(switches) * shape[i], 0);
    for (const auto& [z, label, match, mismatch] : by_position[i]) {
      costs[label * switches + z] += match;
      for (Label l = 0; l < shape[i] && mismatch != 0; ++l) costs[l * switches + z] += l == label ? 0 : mismatch;
    }
    star.spokes.push_back({i, graph.add_table(table_shape, costs)});
  }
  return star;
}

template <Cost T>
void add_stars(const Batch<T>& batch, const SwitchStar& star, FactorGraph<double>& graph) {
  const auto switches = static_cast<Label>(star.selection.size());
  std::vector<std::size_t> active;
  std::vector<double> weights;
  const Variable first = graph.variable_count();
  for (std::size_t k = 0; k < batch.size; ++k) {
    if (batch.weight(k) == 0) continue;
    active.push_back(k);
    weights.push_back(batch.weight(k));
    const Variable z = graph.add_variable(switches);
    for (Label l = 0; l < switches; ++l) {
      const double cost = weights.back() * star.selection[l];
      require<LimitExceeded>(std::isfinite(cost) || star.selection[l] == infinity, overflow_refusal);
      graph.set_unary(z, l, cost);
    }
  }
  for (const SwitchStar::Spoke& spoke : star.spokes) {
    for (std::size_t a = 0; a < active.size(); ++a) {
      graph.add_factor(spoke.table, {batch.variable(active[a], spoke.position), first + static_cast<Variable>(a)},
                       weights[a]);
    }
  }
}

/// Refuses, before anything is built, a graph whose transformation would be too large.
template <Cost T>
void check_multilabel_size(const FactorGraph<T>& graph) {
  std::map<PotentialId, double> switches;
  double bytes = 0;
  double labels = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.potential.arity() <= 2 || batch.switched_off()) continue;
    const std::string factor = describe(batch.first_factor, batch.potential);
    const auto [entry, fresh] = switches.try_emplace(batch.potential_id, labelling_count(batch.potential.shape()));
    if (fresh && batch.potential.has_envelope()) {
      entry->second = static_cast<double>(batch.potential.envelope().functions.size() + 1);
    } else if (fresh) {
      require<LimitExceeded>(entry->second <= max_switched_labellings, factor, " has ", entry->second,
                             " labellings and no envelope, and the multi-label transformation takes at most ",
                             max_switched_labellings, ": solve the graph as it is, with bp or trws");
    }
    labels += static_cast<double>(batch.size) * entry->second;
    bytes += static_cast<double>(batch.size) * 16 * batch.potential.arity();
    require<LimitExceeded>(labels <= limits::listed_labels && bytes <= limits::working_bytes, factor,
                           " takes the multi-label transformation past its limit of ", limits::listed_labels,
                           " labels or ", limits::working_bytes, " bytes: solve the graph as it is, with bp or trws");
  }
}

template <Cost T>
MultilabelGraph make_multilabel(const FactorGraph<T>& graph) {
  if (const auto split = split_polynomials(graph, Parities::chained)) {
    return {make_multilabel(*split).graph, graph.variable_count()};
  }
  check_multilabel_size(graph);
  MultilabelGraph result{without_factors<double>(graph), graph.variable_count()};
  std::map<PotentialId, PotentialId> copies;
  std::map<PotentialId, SwitchStar> stars;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const PotentialId id = batch.potential_id;
    if (batch.switched_off()) continue;
    if (batch.potential.arity() > 2) {
      if (!stars.contains(id))
        stars[id] = make_star(any_envelope(batch.potential), batch.potential.shape(), result.graph);
      add_stars(batch, stars[id], result.graph);
      continue;
    }
    if (!copies.contains(id)) copies[id] = result.graph.add_potential(batch.potential);
    if (batch.stencil != nullptr) {
      result.graph.add_factors(copies[id], *batch.stencil, batch.weights);
      continue;
    }
    std::vector<Variable> unused;
    for (std::size_t k = 0; k < batch.size; ++k)
      result.graph.add_factor(copies[id], batch.scope(k, unused), batch.weight(k));
  }
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
