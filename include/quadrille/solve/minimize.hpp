// The front door for the least energy: it picks the methods by what the graph is.
#pragma once

#include <cstdint>
#include <optional>

#include "quadrille/solve/minimum/table_search.hpp"

namespace quadrille {

struct MinimizeOptions {
  /// Stop once `energy - lower_bound <= gap * max(1, |energy|)`. A proof of optimality always stops the run.
  double gap = 0;
  Labels initial_labels = {};             ///< If not empty, a labelling than which the result is no worse.
  double memory_limit = 4.0 * (1 << 30);  ///< Bytes of messages and tables.
  std::uint64_t seed = 0;
  int threads = 0;
  /// With a limit, the search for a proof may use all of it. With none, it gives up after a fixed amount of work,
  /// which takes a core about ten seconds.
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

/// Throws `Stopped` when the run ends.
template <Cost T>
void seek_minimum(const FactorGraph<T>& graph, Solution& best, Quest& quest) {
  constexpr double first_effort = 0x1p25;
  const double last_effort = quest.run.seconds_left() < infinity ? 0x1p60 : 0x1p31;

  std::optional<Descent<T>> descent(std::in_place, graph, best, quest);
  if (is_forest(graph)) attempt([&] { quest.merge(belief_propagation(graph, quest.step(1, BpOptions{})), best); });
  descent->cut();
  if (quest.over(best)) return;

  const TableSize size = size_as_tables(graph);
  std::optional<TableSearch> tables;
  const auto make_tables = [&] {
    if (size.bytes() > quest.memory_limit) return;
    if (3 * size.seconds() > quest.run.seconds_left()) {
      quest.cut_short = true;
      return;
    }
    const auto energy = [&](const Labels& labels) { return graph.energy(labels); };
    tables.emplace(tabulate(graph, Query::minimum), graph.variable_count(), energy, best, quest);
  };
  if (size.seconds() < 0.02 || (size.searchable() && size.only_tables)) make_tables();
  if (tables) tables->eliminate_narrow_parts(first_effort);
  if (!tables || !size.only_tables) descent->run(500);
  descent.reset();
  if (quest.over(best)) return;

  // Search is lost on a large graph that has a finite labelling, but the graph may yet be narrow.
  const bool searches = size.searchable() || best.energy == infinity;
  if (!tables && (searches || size.seconds() < 2 || quest.run.seconds_left() < infinity)) make_tables();
  if (!tables) return;
  if (!searches) return tables->eliminate_narrow_parts(std::min(4 * last_effort, 1e9 * quest.run.seconds_left()));
  if (size.searchable()) tables->descend();
  for (double effort = first_effort; effort <= last_effort && !quest.over(best); effort *= 4) {
    if (size.searchable() || best.energy == infinity) tables->search(effort);
  }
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
