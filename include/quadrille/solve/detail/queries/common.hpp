// What the queries share: their checks, their evidence, and their shares of the budgets.
#pragma once

#include <optional>

#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/elimination/detail/table_solver.hpp"
#include "quadrille/solve/detail/plan.hpp"
#include "quadrille/solve/query_options.hpp"
#include "quadrille/solve/sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Refuses a variable that is out of range, repeated or observed. `place` starts the message.
QUADRILLE_ON_DEMAND
void check_query_variables(std::string_view place, Scope variables, Variable variable_count, const Evidence& evidence) {
  std::vector<bool> named(variable_count);
  for (const Variable variable : variables) {
    require(variable >= 0 && variable < variable_count, place, ": variable ", variable,
            " is out of range: the graph has ", variable_count);
    require(!named[variable], place, ": variable ", variable, " is repeated");
    named[variable] = true;
  }
  for (const auto [variable, label] : evidence) {
    require(variable < 0 || variable >= variable_count || !named[variable], place, ": variable ", variable,
            " is observed");
  }
}

/// What a copy of a graph counts for, with its unaries in an array.
template <Cost T>
[[nodiscard]] double graph_copy_bytes(const FactorGraph<T>& graph) {
  double bytes = 4.0 * graph.variable_count() + static_cast<double>(graph.total_labels() * sizeof(T));
  for (std::size_t p = 0; p < graph.potential_count(); ++p)
    bytes += static_cast<double>(32 + graph.potential(static_cast<PotentialId>(p)).table().size_bytes());
  for (std::size_t b = 0; b < graph.batch_count(); ++b)
    bytes += static_cast<double>(32 + graph.batch(b).scopes.size_bytes() + graph.batch(b).weights.size_bytes());
  return charged(bytes);
}

/// A graph under the evidence of a query. It copies only if the evidence forbids something new.
template <Cost T>
class ObservedGraph {
 public:
  /// Throws `InvalidInput` for bad options, and `LimitExceeded` if the copy does not fit.
  ObservedGraph(const FactorGraph<T>& graph, const QueryOptions& options, Run& run) : graph_(graph) {
    check_terms(options.max_terms);
    if (std::ranges::all_of(options.evidence, [&](Observation seen) { return is_applied(seen); })) return;
    run.require_memory(graph_copy_bytes(graph), "a copy of the graph for the evidence");
    held_.emplace(run, graph_copy_bytes(graph));
    observe(copy_.emplace(graph), options.evidence);
  }

  [[nodiscard]] const FactorGraph<T>& operator*() const { return copy_ ? *copy_ : graph_; }

 private:
  [[nodiscard]] bool is_applied(Observation seen) const {
    if (seen.variable < 0 || seen.variable >= graph_.variable_count()) return false;
    for (Label label = 0; label < graph_.label_count(seen.variable); ++label) {
      if (label != seen.label && graph_.unary(seen.variable, label) < infinity) return false;
    }
    return seen.label >= 0 && seen.label < graph_.label_count(seen.variable);
  }

  const FactorGraph<T>& graph_;
  std::optional<FactorGraph<T>> copy_;
  std::optional<Run::Reservation> held_;
};

/// A copy of a graph in which variables are fixed and set free again. Both that it is given must outlive it.
template <Cost T>
class ConditionedGraph {
 public:
  /// Throws `LimitExceeded` if the copy does not fit.
  ConditionedGraph(const FactorGraph<T>& graph, Run& run)
      : graph_(graph), held_(run, bytes_that_fit(graph, run)), copy_(graph) {}

  [[nodiscard]] const FactorGraph<T>& operator*() const { return copy_; }

  void fix(Variable variable, Label label) {
    release(variable);
    observe(copy_, {{variable, label}});
  }
  void release(Variable variable) {
    for (Label l = 0; l < graph_.label_count(variable); ++l) copy_.set_unary(variable, l, graph_.unary(variable, l));
  }

 private:
  static double bytes_that_fit(const FactorGraph<T>& graph, const Run& run) {
    run.require_memory(graph_copy_bytes(graph), "a copy of the graph to fix variables in");
    return graph_copy_bytes(graph);
  }

  const FactorGraph<T>& graph_;
  Run::Reservation held_;
  FactorGraph<T> copy_;
};

/// The operations that fit a part of the time that is left, or of an hour.
[[nodiscard]] inline double operations_within(const Run& run, double part) {
  return part * std::min(run.seconds_left(), 3600.0) * cost_model::operations_per_second;
}

/// What it takes to turn a graph into simplified tables and order them, with `copies` more of those.
template <Cost T>
[[nodiscard]] Estimate cost_of_tables(const FactorGraph<T>& graph, double copies) {
  const double bytes = tabulated_bytes(graph, Query::sum);
  const auto tables = static_cast<double>(graph.variable_count() + graph.factor_count());
  return {2 * (cost_model::table * tables + cost_model::table_entry * bytes / sizeof(double)),
          charged(bytes_before_messages(graph, Query::sum) + copies * bytes)};
}

/// For the sums within a query. Their budgets and their callback are those of the run that they are given.
[[nodiscard]] inline SumOptions sum_options_of(const QueryOptions& options) {
  return {.max_terms = options.max_terms, .seed = options.seed};
}

/// Notes in `whole` what a step of it ran and left out.
inline void note_step(Report& whole, const Report& step) {
  for (const std::string& method : step.methods) note_method(whole, method);
  for (const Skipped& skipped : step.skipped) note_skipped(whole, skipped);
  whole.iterations += step.iterations;
}

/// Under `only_exact`: throws `LimitExceeded` with the reason for which a plan left exact elimination out.
[[noreturn]] inline void refuse_estimate(const Report& report) {
  fail<LimitExceeded>("exact elimination does not fit the budgets",
                      report.skipped.empty() ? "" : ": " + report.skipped.front().detail);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
