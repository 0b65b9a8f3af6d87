// The plan of `minimize`.
#pragma once

#include <array>
#include <optional>

#include "quadrille/elimination/detail/sparse_pass.hpp"
#include "quadrille/graph/detail/binary_terms.hpp"
#include "quadrille/solve/detail/minimum/table_search.hpp"
#include "quadrille/solve/minimize.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a graph comes to as explicit tables. Infinite if some factor has no such form.
struct TableSize {
  double entries = 0, tables = 0;
  bool only_tables = true;  ///< Whether it has no potential that a method knows better than as a table.
  bool plain = true;        ///< Whether each factor becomes one table.

  [[nodiscard]] bool searchable() const { return entries <= 2e7 && tables <= 1e5; }
  /// To make, simplify and split them.
  [[nodiscard]] double seconds() const { return cost_model::table_entry * entries + cost_model::table * tables; }
  [[nodiscard]] double bytes() const { return 4 * (sizeof(double) * entries + 100 * tables); }

  template <Cost T>
  void add_distances(const FactorGraph<T>& graph, const Batch<T>& batch) {
    for_each_pair(batch, [&](std::size_t /*k*/, Variable u, Variable v) {
      entries += 1.0 * graph.label_count(u) * graph.label_count(v);
    });
    tables += static_cast<double>(batch.size);
    only_tables = false;
  }
};

template <Cost T>
[[nodiscard]] TableSize size_as_tables(const FactorGraph<T>& graph, double bytes) try {
  if (const auto split = split_polynomials(graph, Parities::chained, bytes)) return size_as_tables(*split, bytes);
  TableSize size{static_cast<double>(graph.total_labels()), static_cast<double>(graph.variable_count())};
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    if (batch.compares_values()) {
      size.add_distances(graph, batch);
      continue;
    }
    const TableForm form = table_form(batch, Query::minimum);
    size.entries += static_cast<double>(batch.size) * form.entries;
    size.tables += static_cast<double>(batch.size) * form.tables;
    size.only_tables = size.only_tables && batch.potential.is_table();
    size.plain = size.plain && form.kind == TableForm::Kind::table;
  }
  return size;
} catch (const LimitExceeded&) {
  return {infinity, infinity, false};
}

/// The stages of `Descent`, and those that work on the graph as tables.
template <Cost T>
class Minimizer : public Descent<T> {
 public:
  Minimizer(const FactorGraph<T>& graph, Solution& best, MinimizeContext& context)
      : Descent<T>(graph, best, context),
        as_tables_(size_as_tables(graph, context.run.memory_left())),
        last_effort_(context.run.seconds_left() < infinity ? 0x1p60 : 0x1p32) {
    this->thorough_ = context.run.seconds_left() < infinity && !as_tables_.searchable();
  }

  void solve() { graph_.compares_values() ? solve_on_values() : solve_on_positions(); }

 private:
  using Self = Minimizer;
  using Descent<T>::graph_, Descent<T>::best_, Descent<T>::context_, Descent<T>::run_;

  static constexpr double first_effort = 0x1p25;

  void solve_on_positions() {
    static constexpr auto plan = std::to_array<Stage<Self>>({
        // Methods that are exact where they apply.
        {"bp", &Self::has_no_cycles, &Self::forest_cost, &Self::solve_forest},
        {"sparse", &Self::is_sparse, &Self::no_cost, &Self::eliminate_rows},
        // A cheap answer, before anything costly.
        {"annealing", &Self::wants_quick_annealing, &Self::annealing_cost, &Self::anneal_briefly},
        {"local-search", &Self::wants_greedy_descent, &Self::local_search_cost, &Self::descend_greedily},
        // More methods that may be exact.
        {"qpbo", &Self::is_cuttable, &Self::cut_cost, &Self::cut},
        {"simplify", &Self::is_small, &Self::table_cost, &Self::eliminate_if_narrow},
        // On a smooth graph TRW-S is often done sooner than the width is known.
        {"trws", &Self::wants_narrow_trws, &Self::narrow_trws_cost, &Self::solve_narrowly},
        {"trws", &Self::is_smooth, &Self::trws_cost, &Self::solve_smooth},
        {"exact", &Self::is_large, &Self::table_cost, &Self::eliminate_large_if_narrow},
        // A short run of each method of linear time, then long ones.
        {"bp", &Self::is_rough, &Self::bp_cost, &Self::propagate},
        {"expansion", &Self::wants_moves, &Self::expansion_cost, &Self::expand},
        {"local-search", &Self::is_rough, &Self::local_search_cost, &Self::search_briefly},
        {"trws", &Self::is_rough, &Self::trws_cost, &Self::bound_briefly},
        {"trws", &Self::is_rough, &Self::trws_cost, &Self::bound_fully},
        {"local-search", &Self::has_time_for_more, &Self::local_search_cost, &Self::search_fully},
        // The search for a proof.
        {"search", &Self::is_worth_a_search, &Self::search_cost, &Self::search},
    });
    run_plan(plan, *this, run_, context_.report);
  }

  /// Only methods that compare values belong here. The others see a copy of the graph that has tables in their place.
  void solve_on_values() {
    static constexpr auto plan = std::to_array<Stage<Self>>({
        {"bp", &Self::has_no_cycles, &Self::forest_cost, &Self::solve_forest},
        {"qpbo", &Self::is_cuttable, &Self::cut_cost, &Self::cut},
        {"trws", &Self::wants_narrow_trws, &Self::narrow_trws_cost, &Self::solve_narrowly},
        // A value has few variables, so its moves are cheap, and lower the energy sooner than TRW-S does.
        {"trws", &Self::lacks_bound, &Self::trws_cost, &Self::bound_before_moves},
        {"expansion", &Self::wants_moves, &Self::expansion_cost, &Self::expand_fully},
        {"simplify", &Self::is_small, &Self::conversion_cost, &Self::solve_as_tables},
        {"trws", &Self::is_smooth, &Self::trws_cost, &Self::solve_smooth},
        {"bp", &Self::has_other_factors, &Self::bp_cost, &Self::propagate},
        {"expansion", &Self::has_other_factors, &Self::expansion_cost, &Self::expand},
        {"local-search", &Self::is_rough, &Self::local_search_cost, &Self::search_briefly},
        {"trws", &Self::is_rough, &Self::trws_cost, &Self::bound_fully},
        {"local-search", &Self::has_time_for_more, &Self::local_search_cost, &Self::search_fully},
        {"search", &Self::is_worth_converting, &Self::last_conversion_cost, &Self::solve_as_tables},
    });
    run_plan(plan, *this, run_, context_.report);
  }

  /// On distances alone BP has nothing to add to the moves.
  [[nodiscard]] bool has_other_factors() { return this->is_rough() && !this->is_smooth(); }
  [[nodiscard]] bool is_worth_converting() { return !converted_ && is_worth_a_search(); }
  /// The copy, and what the search makes of it.
  [[nodiscard]] Estimate conversion_cost() {
    const Estimate search = table_cost();
    return {search.seconds, search.bytes + value_table_bytes(graph_, run_.memory_left() - search.bytes)};
  }
  [[nodiscard]] Estimate last_conversion_cost() {
    this->retire();
    return conversion_cost();
  }

  void solve_as_tables() {
    const PlainGraph tables(graph_, run_.memory_left());
    const Run::Reservation held(run_, tables.bytes());
    this->retire();
    converted_ = true;
    Minimizer(*tables, best_, context_).solve_on_positions();
  }

  [[nodiscard]] bool is_sparse() { return has_sparse_tables(graph_); }
  [[nodiscard]] bool is_timed() const { return run_.seconds_left() < infinity; }
  /// With no time limit, or an ample one, the later stages will come to their end.
  [[nodiscard]] bool is_hurried() const { return run_.seconds_left() < 30 * as_tables_.seconds() + 0.02; }
  [[nodiscard]] bool wants_quick_annealing() {
    const bool worthwhile = is_hurried() || (is_timed() && as_tables_.seconds() > 0.01);
    return worthwhile && as_tables_.searchable() && as_tables_.plain;
  }
  [[nodiscard]] bool wants_greedy_descent() { return is_timed() && is_hurried() && !annealed_; }

  [[nodiscard]] Estimate no_cost() { return {}; }
  [[nodiscard]] Estimate annealing_cost() {
    return {as_tables_.seconds() / 20, anneal_bytes(graph_, run_.threads().count)};
  }

  void eliminate_rows() {
    SparsePass pass(graph_, Query::minimum, run_);
    Solution found;
    note_method(found, "sparse");
    if (pass.cost() < infinity) offer(graph_, first_labels(pass.labels().data(), graph_.variable_count()), run_, found);
    found.lower_bound = found.energy;
    this->merge(std::move(found));
  }

  /// With time to spare it only descends. It has most of the time if the search cannot start.
  void anneal_briefly() {
    const double share = table_cost().seconds > run_.seconds_left() / 2 ? 0.7 : 0.2;
    const int rounds = share > 0.5 ? 64 : 2 + std::ilogb(1 + as_tables_.seconds() / 1e-3);
    const AnnealOptions options{
        .initial_labels = best_.labels, .max_iterations = is_hurried() ? rounds : 0, .seed = context_.seed};
    this->merge(this->solve_in_share(share, options, run_anneal<T>));
    annealed_ = true;
  }

  [[nodiscard]] bool is_small() {
    return as_tables_.seconds() < 0.02 || (as_tables_.searchable() && as_tables_.only_tables);
  }
  [[nodiscard]] bool is_large() {
    for (std::size_t b = 0; b < graph_.batch_count(); ++b) {
      if (labelling_count(graph_.batch(b).potential.shape()) > limits::enumeration) return false;
    }
    return !as_tables_.searchable();
  }
  [[nodiscard]] bool has_time_for_more() { return this->thorough_ && best_.energy < infinity; }
  /// Search is lost on a large graph, unless that has no finite labelling yet.
  [[nodiscard]] bool is_worth_a_search() { return as_tables_.searchable() || best_.energy == infinity; }

  [[nodiscard]] Estimate table_cost() {
    require<LimitExceeded>(as_tables_.entries < infinity, "a factor has no form as tables");
    return tables_ ? Estimate{} : Estimate{2 * as_tables_.seconds(), as_tables_.bytes()};
  }
  [[nodiscard]] Estimate search_cost() {
    this->retire();
    return table_cost();
  }

  void eliminate(double effort) {
    TableModel model = tabulate(graph_, Query::minimum, run_.memory_left(), &run_);
    const auto energy = [this](const Labels& labels) { return energy_of(graph_, labels, run_); };
    tables_.emplace(std::move(model), graph_.variable_count(), energy, best_, context_);
    table_memory_.emplace(run_, as_tables_.bytes());
    tables_->eliminate_narrow_parts(effort);
  }

  /// The descent on a graph of tables waits for its simplified form.
  void eliminate_if_narrow() {
    eliminate(first_effort);
    if (as_tables_.only_tables) this->retire();
  }

  /// The width is found from the scopes alone, before any table is made.
  void eliminate_large_if_narrow() {
    const double effort = std::min(last_effort_, 0.4 * cost_model::operations_per_second * run_.seconds_left());
    Structure structure;
    for (Variable v = 0; v < graph_.variable_count(); ++v) structure.labels.push_back(graph_.label_count(v));
    graph_.for_each_factor([&](const Factor<T>& factor) {
      run_.tick(100);
      if (factor.scope.size() > 1) structure.scopes.push_back(factor.scope);
    });
    if (find_order(std::exchange(structure, {}), {}, run_, {.effort = 0, .hopeless = effort})) eliminate(effort);
  }

  void search() {
    if (!tables_) eliminate(first_effort);
    if (as_tables_.searchable()) tables_->descend();
    double effort = first_effort;
    while (effort <= last_effort_ && !this->done() && is_worth_a_search()) {
      run_.check();
      const double horizon =
          std::min(2 * last_effort_ - effort, cost_model::operations_per_second * run_.seconds_left());
      tables_->search(std::min(effort, std::max(first_effort, horizon)), horizon);
      effort *= 2;
    }
  }

  TableSize as_tables_;
  double last_effort_;
  bool annealed_ = false, converted_ = false;
  std::optional<TableSearch<>> tables_;
  std::optional<Run::Reservation> table_memory_;
};

template <Cost T>
Solution run_minimize(const FactorGraph<T>& graph, const MinimizeOptions& options, Run& whole) {
  require(options.gap >= 0, "the gap must be at least 0, not ", options.gap);
  Solution best;
  // A stage knows of better answers before it returns them. A bound of TRW-S in `float` is not yet certified.
  double energy = infinity;
  double bound = -infinity;
  Run run(whole, infinity, [&](Progress progress) {
    energy = std::min({energy, progress.energy, best.energy});
    bound = std::max({bound, std::same_as<T, double> ? progress.lower_bound : -infinity, best.lower_bound});
    progress.energy = energy;
    progress.lower_bound = std::min(bound, energy);
    return whole.proceed(progress);
  });
  const double labelling_bytes = sizeof(Label) * static_cast<double>(graph.variable_count());
  run.require_memory(labelling_bytes, "a labelling");
  const Run::Reservation held(run, labelling_bytes);
  best.labels = starting_labels(graph, options.initial_labels);
  best.energy = energy_of(graph, best.labels, run);

  const Proof proof(graph);
  MinimizeContext context{run, best, proof, options.gap, options.seed};
  Minimizer<T>(graph, best, context).solve();
  for (const Skipped& skipped : best.skipped) context.cut_short = context.cut_short || skipped.reason == "time";
  settle_skipped(best);
  best.stop = context.cut_short ? Stop::time : Stop::iterations;
  run.finish(best);
  if (context.is_good_enough(best)) best.stop = Stop::converged;
  if (proof.meets(best.energy, best.lower_bound)) best.lower_bound = best.energy;
  judge(best);
  return best;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
