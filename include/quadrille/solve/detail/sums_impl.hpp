// The plan of `log_partition` and `marginals`.
#pragma once

#include <memory>

#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/sparse_pass.hpp"
#include "quadrille/solve/detail/component_sum.hpp"
#include "quadrille/solve/sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Multiplies a component's answer into that of the whole model.
QUADRILLE_ON_DEMAND
void multiply_in(Partition& total, Partition part, std::span<const int> variables) {
  for (const std::string& method : part.methods) note_method(total, method);
  for (Skipped& skipped : part.skipped) note_skipped(total, std::move(skipped));
  total.iterations += part.iterations;
  if (part.stop != Stop::converged) total.stop = part.stop;
  if (total.status == Status::infeasible || part.status == Status::infeasible) return set_exact(total, -infinity);
  if (total.status != Status::unreliable && part.status != Status::exact) total.status = part.status;
  total.log_z += part.log_z;
  total.log_z_lower += part.log_z_lower;
  total.log_z_upper += part.log_z_upper;
  if (part.status != Status::exact) {
    total.indicative_error = total.indicative_error.value_or(0) + part.indicative_error.value_or(infinity);
    if (part.discarded_weight) total.discarded_weight = total.discarded_weight.value_or(0) + *part.discarded_weight;
  }
  for (std::size_t k = 0; k < part.marginals.size(); ++k) total.marginals[variables[k]] = std::move(part.marginals[k]);
}

/// Every component gets a first answer, smallest first; then those that are still open share the time that is left.
QUADRILLE_ON_DEMAND
Partition sum_components(TableModel model, Query query, const SumOptions& options, Run& run) {
  Partition total;
  set_exact(total, -model.constant);
  total.marginals.resize(query == Query::marginals ? model.size() : 0);
  std::vector<Component> components = split_components(std::move(model), &run);
  sort_by(components, [](const Component& component) { return component.variables.size(); });
  const auto seconds_left = [&] { return std::min(run.seconds_left(), std::max(3600 - run.seconds(), 60.0)); };
  const auto goes_on = [&] { return total.status != Status::infeasible && !run.expired(); };

  std::vector<std::pair<std::unique_ptr<ComponentSum<>>, const Component*>> open;
  std::size_t begun = 0;
  for (; begun < components.size() && goes_on(); ++begun) {
    Component& component = components[begun];
    auto sum = std::make_unique<ComponentSum<>>(component.model, query, options, run);
    sum->begin(seconds_left());
    if (sum->done()) {
      multiply_in(total, std::move(*sum).result(), component.variables);
      component = {};
    } else {
      open.emplace_back(std::move(sum), &component);
    }
  }
  if (begun < components.size()) multiply_in(total, Partition(), {});
  for (std::size_t k = 0; k < open.size(); ++k) {
    if (goes_on()) open[k].first->finish(seconds_left() / static_cast<double>(open.size() - k));
    multiply_in(total, std::move(*open[k].first).result(), open[k].second->variables);
  }
  return total;
}

/// About the least work of exact elimination, if distances join all neighbours in a large image with more than two
/// labels, none of them forbidden. Otherwise 0.
template <Cost T>
[[nodiscard]] double image_operations(const FactorGraph<T>& graph) {
  constexpr Variable large = 1 << 13;
  const Grid* grid = nullptr;
  std::array<bool, 2> joined = {false, false};  // Along the rows, and along the columns.
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.stencil == nullptr || batch.potential.arity() != 2 || !has_structured_sums(batch.potential)) continue;
    const Grid& own = batch.stencil->grid();
    const bool whole = batch.stencil->step() == 1 && *std::min_element(batch.weights.begin(), batch.weights.end()) > 0;
    if (!whole || own.size() < large || own.dimensions() < 2 || (grid != nullptr && own != *grid)) continue;
    grid = &own;
    const Variable apart = std::abs(batch.stencil->deltas()[1] - batch.stencil->deltas()[0]);
    joined = {joined[0] || apart == 1, joined[1] || apart == own.columns()};
  }
  if (!joined[0] || !joined[1]) return 0;
  std::vector<T> buffer;
  for (Variable v = grid->first(); v < grid->first() + grid->size(); ++v) {
    const std::span<const T> costs = graph.unaries(v, buffer);
    if (std::find(costs.begin(), costs.end(), infinity) != costs.end()) return 0;
  }
  const int width = std::min({grid->columns(), grid->extents()[grid->dimensions() - 2], 32});
  return grid->size() * std::pow(graph.label_count(grid->first()), width);
}

/// The plan for a whole graph: all methods on its tables if they fit, and otherwise BP on the graph as it is.
template <Cost T>
class GraphSum {
 public:
  GraphSum(const FactorGraph<T>& graph, Query query, const SumOptions& options, Run& run)
      : graph_(graph), query_(query), options_(options), run_(run) {}

  [[nodiscard]] Partition solve() && {
    static constexpr std::array<Stage<GraphSum>, 3> plan = {{
        {"sparse", &GraphSum::is_sparse, &GraphSum::no_cost, &GraphSum::sum_rows},
        {"exact", &GraphSum::always, &GraphSum::tables_cost, &GraphSum::sum_tables},
        {"bp", &GraphSum::suits_bp, &GraphSum::no_cost, &GraphSum::sum_by_bp},
    }};
    check_terms(options_.max_terms);
    run_plan<GraphSum>(plan, *this, run_, result_);
    const auto for_memory = [](const Skipped& skipped) { return skipped.reason == "memory"; };
    if (!done_ && !run_.interrupted() && std::all_of(result_.skipped.begin(), result_.skipped.end(), for_memory))
      refuse();
    settle_skipped(result_);
    run_.finish(result_);
    return std::move(result_);
  }

  [[nodiscard]] bool done() const { return done_; }

 private:
  bool always() { return true; }
  Estimate no_cost() { return {}; }

  bool is_sparse() { return has_sparse_tables(graph_); }

  void sum_rows() {
    const SparsePass pass(graph_, query_, run_);
    if (query_ == Query::marginals && pass.cost() < infinity) result_.marginals = pass.marginals();
    set_exact(result_, -pass.cost());
    note_method(result_, "sparse");
    done_ = true;
  }

  // Beside the tables there must be room for BP on them, or more memory could give a worse answer.
  [[nodiscard]] double least_for_tables() const { return table_bytes_ + charged(4 * table_bytes_ / 3); }

  // Where only preparing the tables would use up half of the time, BP answers sooner.
  Estimate tables_cost() {
    table_bytes_ = bytes_before_messages(graph_, query_);
    const auto tables = static_cast<double>(graph_.variable_count() + graph_.factor_count());
    double seconds =
        cost_model::table * tables + cost_model::table_entry * table_bytes_ / table_copies / sizeof(double);
    // The marginals of a large image would come from BP in the end, which is far slower on tables.
    if (query_ == Query::marginals) seconds += image_operations(graph_) / cost_model::operations_per_second;
    const bool competes = seconds > 0.1 && bp_bytes() <= run_.memory_left();
    return {competes ? 2 * seconds : 0, least_for_tables()};
  }

  void sum_tables() {
    const Run::Reservation held(run_, table_bytes_);
    Simplification simplified(tabulate(graph_, query_, infinity, &run_), query_, true, &run_);
    Partition sum = sum_components(simplified.take_model(), query_, options_, run_);
    if (sum.methods.empty() && is_proved(sum)) sum.methods = {"exact"};
    if (sum.indicative_error == infinity) sum.indicative_error.reset();
    report_marginals(simplified, query_, graph_.variable_count(), sum);
    result_ = std::move(sum);
    done_ = true;
  }

  // Whether sum-product BP takes every factor as it is.
  bool suits_bp() {
    for (std::size_t b = 0; b < graph_.batch_count(); ++b) {
      if (!graph_.batch(b).switched_off() && !has_sums(graph_.batch(b).potential)) return false;
    }
    return true;
  }

  // Enough with cycles or without. BP itself asks only for what it needs.
  double bp_bytes() {
    if (!suits_bp()) return infinity;
    const bool marginals = query_ == Query::marginals;
    return std::max(sum_product_bytes(graph_, marginals),
                    forest_bytes(GraphSize(graph_)) + (marginals ? 48.0 * graph_.variable_count() : 0));
  }

  void sum_by_bp() {
    Partition bp = run_sum_product(graph_, {.tolerance = 1e-4, .marginals = query_ == Query::marginals}, run_);
    if (bp.status == Status::approximate && bp.stop != Stop::converged) {
      bp.status = Status::unreliable;
      bp.marginals.clear();
    }
    bp.skipped = std::move(result_.skipped);
    result_ = std::move(bp);
    done_ = true;
  }

  [[noreturn]] void refuse() {
    const double enough = std::min(least_for_tables(), bp_bytes());
    require<LimitExceeded>(enough > run_.memory_left() && enough < infinity, result_.skipped.back().detail);
    fail<LimitExceeded>("a memory budget of ", gibibytes(run_.memory_left()),
                        " is too small for any answer: ", gibibytes(1.01 * enough), " would do");
  }

  const FactorGraph<T>& graph_;
  Query query_;
  const SumOptions& options_;
  Run& run_;
  double table_bytes_ = infinity;
  bool done_ = false;
  Partition result_;
};

template <Cost T>
Partition run_log_partition(const FactorGraph<T>& graph, const SumOptions& options, Run& run) {
  return GraphSum<T>(graph, Query::sum, options, run).solve();
}

template <Cost T>
Partition run_marginals(const FactorGraph<T>& graph, const SumOptions& options, Run& run) {
  return GraphSum<T>(graph, Query::marginals, options, run).solve();
}

}  // namespace quadrille::detail::QUADRILLE_ISA
