// What the solvers that eliminate do around their own work.
#pragma once

#include "quadrille/elimination/detail/model_memory.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/transform/detail/simplification.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The simplifier holds the tables, those that it makes of them, and the way back.
inline constexpr double table_copies = 2.25;

/// What the tables of a graph take at most while they are simplified and ordered. Throws `LimitExceeded` if a factor is
/// too wide to have any.
template <Cost T>
[[nodiscard]] double bytes_before_messages(const FactorGraph<T>& graph, Query query) {
  return table_copies * tabulated_bytes(graph, query) + 200.0 * graph.variable_count();
}

/// Turns a graph into simplified tables, and calls `solve(simplified, result)`. If the run ends, `result` stands as it
/// is then. Throws `LimitExceeded` if the tables do not fit.
template <class Result, Cost T, class Solve>
Result solve_on_tables(const char* method, const FactorGraph<T>& graph, Query query, bool simplify, Run& run,
                       const Solve& solve) {
  Result result;
  note_method(result, method);
  const double tables = charged(bytes_before_messages(graph, query));
  run.require_memory(tables, text(method, ", for the factors as tables alone,"));
  try {
    const Run::Reservation held(run, tables);
    Simplification simplified(tabulate(graph, query, infinity, &run), query, simplify, &run);
    solve(simplified, result);
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): `finish` tells of it
  }
  run.finish(result);
  return result;
}

/// Reports on the graph itself what was found on its simplified tables: a bound, and labels if that is finite.
template <Cost T>
void report_minimum(const FactorGraph<T>& graph, const Simplification<>& simplified, double bound, bool exact,
                    const std::vector<int>& labels, Solution& result) {
  if (bound < infinity) {
    result.labels = first_labels(simplified.labels(labels).data(), graph.variable_count());
    result.energy = graph.energy(result.labels);
  }
  result.lower_bound = exact ? result.energy : bound;
  Proof(graph).judge(result);
}

/// Takes the marginals of the simplified tables back to the graph's variables; or drops them, if they are no answer.
QUADRILLE_ON_DEMAND
void report_marginals(const Simplification<>& simplified, Query query, Variable variables, Partition& result) {
  if (query != Query::marginals || !is_usable(result)) return result.marginals.clear();
  result.marginals = simplified.marginals(std::move(result.marginals));
  result.marginals.resize(variables);
}

inline void check_terms(std::int64_t max_terms) {
  require(max_terms >= 1, "max_terms must be at least 1, not ", max_terms);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
