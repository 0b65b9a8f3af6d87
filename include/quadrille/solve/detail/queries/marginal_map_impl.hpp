// The definition of `marginal_map`.
#pragma once

#include "quadrille/solve/detail/queries/marginal_map_search.hpp"
#include "quadrille/solve/marginal_map.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Searches on the graph's tables. If those cannot give a sum, it has the front doors judge a few choices.
template <Cost T>
class GraphMarginalMap {
 public:
  /// All that it is given must outlive it. `result` has the best answer so far.
  GraphMarginalMap(const FactorGraph<T>& graph, Scope query, const QueryOptions& options, Run& run, MarginalMap& result)
      : graph_(graph), query_(query), options_(options), run_(run), result_(result) {}

  void solve() {
    result_.stop = Stop::iterations;
    attempt("exact", [&] { return cost_of_tables(graph_, 5); }, [&] { search_tables(); }, run_, result_);
    if (is_proved(result_) || run_.expired()) return;
    if (options_.only_exact) refuse_estimate(result_);
    if (is_usable(result_)) return;
    try {
      try_to_finish([&] { compare_choices(); });
    } catch (const LimitExceeded& error) {  // Marginals need more memory than the sum of a choice.
      if (!is_usable(result_)) throw;
      note_skipped(result_, {"marginals", "memory", error.what()});
    }
  }

 private:
  void search_tables() {
    const Run::Reservation held(run_, cost_of_tables(graph_, 5).bytes);
    std::vector<int> query(query_.begin(), query_.end());
    std::sort(query.begin(), query.end());
    Simplification simplified(tabulate(graph_, Query::sum, infinity, &run_), query, run_);
    if (simplified.infeasible()) {
      note_method(result_, "exact");
      return set_exact(result_, -infinity);
    }
    for (std::size_t k = 0; k < query.size(); ++k) query[k] = simplified.survivor(query_[k]);
    const std::vector<std::vector<int>> originals = simplified.original_labels();
    MarginalMapSearch search(simplified.take_model(), query, options_, run_, result_);
    search.solve();

    Labels labels(std::ssize(search.labels()));
    for (int k = 0; k < labels.size(); ++k) labels[k] = originals[query[k]][search.labels()[k]];
    result_.log_z_upper = -search.bound();
    if (search.cost() < infinity) {
      result_.status = Status::approximate;
      result_.log_z = result_.log_z_lower = -search.cost();
      result_.labels = std::move(labels);
    } else {
      decoded_ = std::move(labels);
    }
    if (search.done()) set_exact(result_, -search.cost());
  }

  void compare_choices() {
    conditioned_.emplace(graph_, run_);
    judge_least_energy();
    if (is_proved(result_)) return;
    Run part(run_, run_.seconds_left() / 3);
    const Partition spread = run_marginals(graph_, sum_options_of(options_), part);
    note_step(result_, spread);
    result_.log_z_upper = std::min(result_.log_z_upper, spread.log_z_upper);
    if (spread.status == Status::infeasible) return set_exact(result_, -infinity);
    if (is_usable(spread))
      judge_choice(choice_of([&](Variable v) { return likeliest(spread.marginals[v]); }), -infinity);
    if (decoded_.size() > 0) judge_choice(decoded_, -infinity);
    while (sum_is_exact_ && sweep()) continue;
  }

  // No sum has more than its count of terms times the largest.
  void judge_least_energy() {
    Run part(run_, run_.seconds_left() / 5);
    const Solution found = run_minimize(graph_, {.seed = options_.seed}, part);
    note_step(result_, found);
    if (found.status == Status::infeasible) return set_exact(result_, -infinity);
    double log_terms = 0;
    for (Variable v = 0; v < graph_.variable_count(); ++v) log_terms += std::log(graph_.label_count(v));
    for (const Variable v : query_) log_terms -= std::log(graph_.label_count(v));
    result_.log_z_upper = std::min(result_.log_z_upper, std::max(0.0, log_terms) - found.lower_bound);
    if (is_usable(found)) judge_choice(choice_of([&](Variable v) { return found.labels[v]; }), -found.energy);
  }

  [[nodiscard]] Labels choice_of(FunctionRef<Label(Variable)> label_of) const {
    Labels labels(std::ssize(query_));
    for (int k = 0; k < labels.size(); ++k) labels[k] = label_of(query_[k]);
    return labels;
  }

  [[nodiscard]] static Label likeliest(std::span<const double> marginal) {
    return static_cast<Label>(std::ranges::max_element(marginal) - marginal.begin());
  }

  void fix(const Labels& labels) {
    for (int k = 0; k < labels.size(); ++k) conditioned_->fix(query_[k], labels[k]);
  }

  /// Finds the sum of a choice, which is known to be at least `lower`, and keeps the better.
  void judge_choice(const Labels& labels, double lower) {
    run_.check();
    if (std::ranges::any_of(judged_, [&](const Labels& known) { return (known == labels).all(); })) return;
    judged_.push_back(labels);
    fix(labels);
    Run part(run_, run_.seconds_left() * 2 / 3);
    const Partition sum = run_log_partition(**conditioned_, sum_options_of(options_), part);
    note_step(result_, sum);
    if (sum.stop == Stop::time) result_.stop = Stop::time;
    lower = std::max(lower, sum.log_z_lower);
    if (!is_usable(result_)) result_.log_z_lower = std::max(result_.log_z_lower, lower);
    if (!is_usable(sum) || std::max(sum.log_z, lower) <= result_.log_z) return;
    result_.status = Status::approximate;
    result_.labels = labels;
    result_.log_z = std::max(sum.log_z, lower);
    result_.log_z_lower = lower;
    result_.indicative_error = sum.indicative_error;
    sum_is_exact_ = sum.status == Status::exact;
  }

  /// Gives each query variable in turn its best label, from its exact marginal with the others fixed. Returns whether
  /// to go on.
  bool sweep() {
    bool improved = false;
    fix(result_.labels);
    for (int k = 0; k < result_.labels.size(); ++k) {
      run_.check();
      conditioned_->release(query_[k]);
      const Partition sum = run_marginals(**conditioned_, sum_options_of(options_), run_);
      if (sum.status != Status::exact) return false;
      const std::vector<double>& marginal = sum.marginals[query_[k]];
      if (const Label best = likeliest(marginal); marginal[best] > (1 + 1e-9) * marginal[result_.labels[k]]) {
        result_.labels[k] = best;
        result_.log_z = result_.log_z_lower = sum.log_z + std::log(marginal[best]);
        improved = true;
      }
      if (query_.size() == 1) result_.log_z_upper = result_.log_z;
      conditioned_->fix(query_[k], result_.labels[k]);
    }
    return improved && query_.size() > 1;
  }

  const FactorGraph<T>& graph_;
  Scope query_;
  const QueryOptions& options_;
  Run& run_;
  MarginalMap& result_;
  Labels decoded_;  // From the bound.
  std::vector<Labels> judged_;
  std::optional<ConditionedGraph<T>> conditioned_;
  bool sum_is_exact_ = false;
};

/// The answer to a query of all variables, from their least energy.
[[nodiscard]] inline MarginalMap as_marginal_map(const Solution& best, Scope query) {
  MarginalMap result;
  static_cast<Report&>(result) = best;
  result.log_z = result.log_z_lower = 0 - best.energy;
  result.log_z_upper = 0 - best.lower_bound;
  result.labels.resize(best.labels.size());
  for (int k = 0; k < result.labels.size(); ++k) result.labels[k] = best.labels[query[k]];
  return result;
}

template <Cost T>
MarginalMap run_marginal_map(const FactorGraph<T>& graph, Scope query, const QueryOptions& options, Run& whole) {
  check_query_variables("the query", query, graph.variable_count(), options.evidence);
  const ObservedGraph observed(graph, options, whole);
  if (query.empty() && !options.only_exact) return {run_log_partition(*observed, sum_options_of(options), whole), {}};
  if (std::ssize(query) == graph.variable_count() && !options.only_exact)
    return as_marginal_map(run_minimize(*observed, {.seed = options.seed}, whole), query);
  // The energies and the bounds of its steps are about other models.
  Run run(whole, infinity,
          [&](const Progress& step) { return whole.proceed({step.stage, step.fraction, step.iteration}); });
  MarginalMap result;
  GraphMarginalMap<T>(*observed, query, options, run, result).solve();
  if (is_usable(result)) {
    if (result.log_z_upper <= result.log_z_lower) set_exact(result, result.log_z_lower);
    result.log_z = std::min(result.log_z, result.log_z_upper);
  }
  settle_skipped(result);
  (void)whole.expired();
  whole.finish(result);
  if (is_proved(result)) result.stop = Stop::converged;
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
