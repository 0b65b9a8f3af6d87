// The front door for the least energy: it picks the methods by what the graph is.
#pragma once

#include <cstdint>
#include <optional>

#include "quadrille/solve/detail/minimum/table_search.hpp"

namespace quadrille {

struct MinimizeOptions {
  /// Stop once `energy - lower_bound <= gap * max(1, |energy|)`. A proof of optimality always stops the run.
  double gap = 0;
  Labels initial_labels = {};             ///< If not empty, a labelling than which the result is no worse.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes of messages and tables.
  std::uint64_t seed = 0;
  int threads = 0;
  /// With a limit, the search for a proof may use all of it. With none, it gives up after a fixed amount of work,
  /// which takes a core some seconds.
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail {

/// What a graph comes to as explicit tables.
struct TableSize {
  double entries = 0, tables = 0;
  bool only_tables = true;  ///< Whether it has no potential that a method knows better than as a table.

  [[nodiscard]] bool searchable() const { return entries <= 2e7 && tables <= 1e5; }
  /// To make, simplify and split them.
  [[nodiscard]] double seconds() const { return 3e-8 * entries + 3e-6 * tables; }
  [[nodiscard]] double bytes() const { return 4 * (sizeof(double) * entries + 100 * tables); }
};

/// Infinite if some factor has no such form.
template <Cost T>
[[nodiscard]] TableSize size_as_tables(const FactorGraph<T>& graph) {
  TableSize size{static_cast<double>(graph.unaries().size()), static_cast<double>(graph.variable_count())};
  for (std::size_t b = 0; b < graph.batch_count() && size.entries < infinity; ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    TableForm form{std::nullopt, infinity};
    attempt([&] { form = table_form(batch, Query::minimum); });
    size.entries += static_cast<double>(batch.size) * form.entries;
    size.tables += static_cast<double>(batch.size) * (form.star ? batch.potential.arity() : 1);
    size.only_tables = size.only_tables && batch.potential.is_table();
  }
  return size;
}

/// Whether elimination may take no more than `effort`, by the scopes alone. Throws `Stopped` when the run ends.
template <Cost T>
[[nodiscard]] bool is_narrow(const FactorGraph<T>& graph, double effort, Run& run) {
  Structure structure;
  for (Variable v = 0; v < graph.variable_count(); ++v) structure.labels.push_back(graph.label_count(v));
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    if (labelling_count(graph.batch(b).potential.shape()) > limits::enumeration) return false;
  }
  graph.for_each_factor([&](const Factor<T>& factor) {
    if (factor.scope.size() > 1) structure.scopes.emplace_back(factor.scope.begin(), factor.scope.end());
  });
  return find_order(structure, {}, run, {.effort = 0, .hopeless = effort}).has_value();
}

/// Throws `Stopped` when the run ends.
template <Cost T>
void seek_minimum(const FactorGraph<T>& graph, Solution& best, Quest& quest) {
  constexpr double first_effort = 0x1p25;
  const bool timed = quest.run.seconds_left() < infinity;
  const double last_effort = timed ? 0x1p60 : 0x1p33;

  std::optional<Descent<T>> descent(std::in_place, graph, best, quest);
  if (is_forest(graph)) attempt([&] { quest.merge(belief_propagation(graph, quest.step(1, BpOptions{})), best); });
  descent->cut();
  if (quest.over(best)) return;

  const TableSize size = size_as_tables(graph);
  std::optional<TableSearch> tables;
  const auto affords_tables = [&] {
    if (tables || quest.over(best) || size.bytes() > quest.memory_limit) return false;
    const bool in_time = 2 * size.seconds() <= quest.run.seconds_left();
    quest.cut_short = quest.cut_short || !in_time;
    return in_time;
  };
  const auto eliminate = [&](double effort) {
    const auto energy = [&](const Labels& labels) { return graph.energy(labels); };
    tables.emplace(tabulate(graph, Query::minimum), graph.variable_count(), energy, best, quest);
    tables->eliminate_narrow_parts(effort);
  };

  if ((size.seconds() < 0.02 || (size.searchable() && size.only_tables)) && affords_tables()) eliminate(first_effort);
  if (!tables || !size.only_tables) {
    // On a smooth graph TRW-S is often done sooner than the width is known.
    const bool smooth = descent->smooth();
    if (smooth) descent->begin();
    if (!size.searchable() && affords_tables()) {
      const double effort = std::min(last_effort, 5e8 * quest.run.seconds_left());
      if (is_narrow(graph, effort, quest.run)) eliminate(effort);
    }
    if (!smooth) descent->begin();
    descent->finish(timed && !size.searchable() && best.energy < infinity);
  }
  descent.reset();

  // Search is lost on a large graph, unless that has no finite labelling yet.
  const auto searches = [&] { return !quest.over(best) && (size.searchable() || best.energy == infinity); };
  if (searches() && affords_tables()) eliminate(first_effort);
  if (!tables) return;
  if (size.searchable()) tables->descend();
  for (double effort = first_effort; effort <= last_effort && searches(); effort *= 4) tables->search(effort);
}

}  // namespace detail

/// The best labels and the best lower bound that can be had within the budgets, for any graph.
///
/// It solves forests and cuts what is submodular; simplifies, and eliminates what is narrow; combines BP, TRW-S and
/// moves; and on a model of moderate size goes on to clause learning and branch and bound. It stops as soon as it has a
/// proof. `methods` names what ran, and `iterations` sums their iterations. A method that cannot take the graph, or
/// would not fit the memory, is left out. Throws `InvalidInput` for bad options.
template <Graph G>
[[nodiscard]] Solution minimize(const G& graph, const MinimizeOptions& options = {}) {
  Solution best;
  const auto tell_best = [&](Progress progress) {
    progress.energy = best.energy;
    progress.lower_bound = best.lower_bound;
    return options.progress(progress);
  };
  detail::Run run(options.threads, options.time_limit, options.progress ? tell_best : ProgressCallback());
  detail::require(options.gap >= 0, "the gap must be at least 0, not ", options.gap);
  detail::check_memory_limit(options.memory_limit);
  const auto& model = detail::as_factor_graph(graph);
  best.labels = detail::starting_labels(model, options.initial_labels);
  best.energy = model.energy(best.labels);

  detail::Quest quest{run, options.gap, options.memory_limit, options.seed};
  try {
    detail::seek_minimum(model, best, quest);
  } catch (const detail::Stopped&) {
    quest.cut_short = true;
  }
  best.methods = std::move(quest.methods);
  best.stop = quest.cut_short ? Stop::time : Stop::iterations;
  run.finish(best);
  if (detail::within_gap(options.gap, best.energy, best.lower_bound)) best.stop = Stop::converged;
  detail::judge(best);
  return best;
}

}  // namespace quadrille
