// The sum over one connected, simplified model, by the best method that the time and the memory allow.
#pragma once

#include <array>
#include <optional>

#include "quadrille/elimination/detail/bounds_impl.hpp"
#include "quadrille/solve/detail/sum_methods.hpp"
#include "quadrille/solve/sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What the whole model says of how to treat its components.
struct SumPolicy {
  double tolerated_error = std::numbers::ln10;  ///< The greatest of a usable estimate of ln Z.
  bool logical = false;                         ///< See `is_logical`. Search then gets most of the time.
};

/// Two plans: one for a first answer, and one for the best. Plans count operations, and only a stage that turns out too
/// slow is judged by the clock. Whenever they end, `result` gives the best answer so far.
QUADRILLE_ON_DEMAND
class ComponentSum {
 public:
  /// All that it is given must outlive it.
  ComponentSum(const TableModel& model, Query query, const SumOptions& options, SumPolicy policy, Run& run)
      : model_(&model), query_(query), options_(options), policy_(policy), run_(run), model_bytes_(bytes_of(model)) {}
  ComponentSum(const ComponentSum&) = delete;
  ComponentSum& operator=(const ComponentSum&) = delete;

  /// The answer if it is cheap, and otherwise a first estimate with bounds, in a small part of `seconds`.
  void begin(double seconds) {
    using Self = ComponentSum;
    static constexpr std::array<Stage<Self>, 7> plan = {{
        {"bp", &Self::is_very_large, &Self::bp_cost, &Self::pass_messages},
        {"exact", &Self::always, &Self::no_cost, &Self::find_first_order},
        {"clauses", &Self::suits_probing, &Self::clauses_cost, &Self::probe},
        {"exact", &Self::has_order, &Self::no_cost, &Self::improve_first_order},
        {"exact", &Self::exact_is_cheap, &Self::no_cost, &Self::eliminate},
        {"bp", &Self::lacks_bp, &Self::bp_cost, &Self::pass_messages},
        {"wmb", &Self::has_order, &Self::first_bounds_cost, &Self::bound},
    }};
    follow(plan, seconds);
  }

  /// The best answer that `seconds` more allow.
  void finish(double seconds) {
    using Self = ComponentSum;
    static constexpr std::array<Stage<Self>, 8> plan = {{
        {"clauses", &Self::lacks_labelling, &Self::clauses_cost, &Self::find_labelling},
        {"search", &Self::needs_search, &Self::search_cost, &Self::search},
        {"exact", &Self::has_order, &Self::no_cost, &Self::improve_order},
        {"exact", &Self::has_order, &Self::exact_cost, &Self::eliminate},
        {"low-rank", &Self::suits_low_rank, &Self::low_rank_cost, &Self::sweep_in_low_rank},
        {"wmb", &Self::has_order, &Self::last_bounds_cost, &Self::bound},
        {"search", &Self::suits_sampling, &Self::search_cost, &Self::sample},
        {"fourier", &Self::has_order, &Self::fourier_cost, &Self::raise_fourier_terms},
    }};
    follow(plan, seconds);
  }

  [[nodiscard]] bool done() const { return is_proved(result_) || only_rounding_left_; }

  [[nodiscard]] Partition result() && {
    if (!is_proved(result_)) judge_estimates();
    if (done()) result_.stop = Stop::converged;
    if (!is_usable(result_)) {
      result_.marginals.clear();
    } else if (reduced_ && query_ == Query::marginals) {
      result_.marginals = reduced_->marginals(std::move(result_.marginals));
    }
    return std::move(result_);
  }

 private:
  static constexpr double cheap = 1 << 27;  // Operations.

  // The share of the time decides which stages start. Only the limit of the whole run cuts one short.
  void follow(std::span<const Stage<ComponentSum>> plan, double seconds) {
    run_plan<ComponentSum>(plan, *this, share_.emplace(run_, seconds), result_);
  }

  // Short of a proof, the plan ends for want of time, or else of terms or memory.
  void judge_estimates() {
    const SumEstimates<>::Facts facts{.variables = model_->size(),
                                      .cycles = cycles_of(*model_),
                                      .constrained = has_forbidden_entries(*model_),
                                      .mean_field = bounds_.log_z_lower,
                                      .needs_marginals = query_ == Query::marginals,
                                      .tolerated = policy_.tolerated_error};
    std::move(estimates_).judge(facts, result_);
    result_.stop = result_.stop == Stop::time || lacked_time(result_) ? Stop::time : Stop::iterations;
  }

  /// The operations that fit a part of the time that is left; and the time that must be left for them to fit.
  [[nodiscard]] double affordable(double part) const {
    return part * share_->seconds_left() * cost_model::operations_per_second;
  }
  [[nodiscard]] static double seconds_for(double operations, double part) {
    return operations / part / cost_model::operations_per_second;
  }
  /// The part of the time for the first estimate, and again for the first bounds.
  [[nodiscard]] double first_part() const { return policy_.logical ? 1.0 / 16 : 1.0 / 4; }
  [[nodiscard]] double max_terms() const { return static_cast<double>(std::min(options_.max_terms, limits::terms)); }
  [[nodiscard]] const EliminationOrder& order() const { return *orders_->best(); }
  [[nodiscard]] SumTask task(double part = 1) const {
    return {*model_, order(), query_, max_terms(), part * share_->seconds_left(), options_.seed};
  }

  // NOLINTBEGIN(readability-make-member-function-const): the members of a `Stage` have one type
  bool always() { return true; }
  bool has_order() { return orders_ && orders_->best(); }
  Estimate no_cost() { return {}; }

  void find_first_order() {
    structure_ = structure_of(*model_, &run_);
    orders_.emplace(structure_, options_.seed, OrderBudget(), run_).start();
  }

  void improve_first_order() { orders_->improve(std::min(cheap, affordable(1.0 / 16))); }
  void improve_order() { orders_->improve(std::min(OrderBudget().effort, affordable(1.0 / 6))); }

  // Sets `exact_`. Returns its bytes, with all copies of the model.
  double plan_within(double operations) {
    exact_ = {.tree = {}, .conditioned = {}, .operations = order().operations};
    if (order().operations > 2 * operations) return 0;
    const double copies = charged(model_bytes_) + exact_overhead(model_bytes_, query_, true);
    exact_ = plan_exact(structure_, order(), query_, run_.memory_left() - copies, operations, &run_);
    return copies + exact_.bytes;
  }

  bool exact_is_cheap() { return is_cheap_within(1.0 / 2); }

  bool is_cheap_within(double part) {
    const double operations = std::min(2 * cheap, affordable(part));
    return has_order() && plan_within(operations) <= run_.memory_left() && exact_.operations <= operations;
  }

  // Zeros, or more threads, can make a pass much faster than planned.
  Estimate exact_cost() {
    const double haste = 2.0 * run_.threads().count;
    const double bytes = plan_within(affordable(haste));
    return {seconds_for(exact_.operations, haste), bytes};
  }

  // It is given up as soon as it falls behind.
  void eliminate() {
    const double allowed = share_->seconds_left();
    Run part(run_, infinity, [&](const Progress& at) {
      const bool behind = at.seconds > allowed / 8 && at.seconds > 1.1 * allowed * at.fraction;
      return run_.proceed(at) && !(at.stage == "exact" && behind);
    });
    part.begin("order");
    ExactAnswer answer = solve_exact(copy_of(*model_, part), exact_, query_, part);
    note_method(result_, "exact");
    if (!exact_.conditioned.empty()) note_method(result_, "conditioning");
    set_exact(result_, -answer.cost);
    result_.marginals = std::move(answer.marginals);
  }

  [[nodiscard]] double dense_operations() { return has_order() ? order().operations : infinity; }

  bool suits_probing() { return dense_operations() > cheap / 8 && has_forbidden_entries(*model_); }
  bool lacks_labelling() { return bounds_.log_z_lower == -infinity && has_forbidden_entries(*model_); }
  // The clauses, and later the simplifier's copies.
  Estimate clauses_cost() { return {.bytes = charged((1 + table_copies) * model_bytes_)}; }

  // Any finite labelling bounds the sum from below.
  std::vector<CostTable> search_clauses(double effort, double most_probing) {
    note_method(result_, "clauses");
    ProbedModel found;
    try_to_finish([&] { probe_constraints(*model_, effort, most_probing, run_.memory_left() / 2, run_, found); });
    if (found.impossible) set_exact(result_, -infinity);
    if (!found.labels.empty()) raise_lower_bound(-energy_of(*model_, found.labels));
    return std::move(found.consequences);
  }

  void find_labelling() { search_clauses(std::min(dense_operations() / 4, affordable(1.0 / 8)), 0); }

  // Dead labels and copies often make the model far narrower. All later stages then work on that model.
  void probe() {
    const double effort = std::min({dense_operations() / 8, affordable(1.0 / 8), 4 * cheap});
    std::vector<CostTable> consequences = search_clauses(effort, is_very_large() ? 0 : effort);
    if (consequences.empty()) return;
    TableModel tighter = copy_of(*model_, run_);
    for (CostTable& table : consequences) tighter.tables.push_back(std::move(table));
    const TableModel& given = *model_;
    const double before = dense_operations();
    reduced_.emplace(std::move(tighter), query_, true, &run_);
    reduced_bytes_.emplace(run_, charged(2 * bytes_of(reduced_->model())));
    work_on(reduced_->model());
    // Merging copies that lie far apart can also make it wider, which matters if it was within reach.
    if (done() || before > affordable(64) || dense_operations() <= 64 * before) return;
    reduced_.reset();
    reduced_bytes_.reset();
    work_on(given);
  }

  void work_on(const TableModel& model) {
    model_ = &model;
    model_bytes_ = bytes_of(model);
    orders_.reset();
    model.size() == 0 ? set_exact(result_, -model.constant) : find_first_order();
  }

  void raise_lower_bound(double log_z) {
    result_.log_z_lower = bounds_.log_z_lower = std::max(bounds_.log_z_lower, log_z);
  }

  // Search pays only where zeros prune it, and gets a fraction of what dense elimination would take.
  bool suits_search() { return has_order() && model_->size() <= 1 << 14 && has_forbidden_entries(*model_); }
  // Under a short limit, a cheap elimination may need all the time that is left.
  bool needs_search() { return suits_search() && !is_cheap_within(2); }
  Estimate search_cost() { return {.bytes = ModelCount<>::least_bytes(*model_)}; }

  void search() {
    note_method(result_, "search");
    const double part = policy_.logical ? 0.85 : 0.5;
    const double effort = std::min(order().operations / (query_ == Query::sum ? 8 : 4), affordable(part));
    const Run::Reservation held(run_, search_cost().bytes);
    ModelCount count(*model_, order().variables, query_, effort / 8, run_.memory_left(), run_);
    std::optional<ExactAnswer> answer;
    try {
      answer = count.count(effort, part * share_->seconds_left());
    } catch (...) {
      raise_lower_bound(count.log_z_lower());
      throw;
    }
    raise_lower_bound(count.log_z_lower());
    if (!answer) return;
    set_exact(result_, -answer->cost);
    result_.marginals = std::move(answer->marginals);
  }

  Estimate first_bounds_cost() { return bounds_cost(1 << 10, first_part()); }
  Estimate last_bounds_cost() { return bounds_cost(1 << 22, 1.0 / 16); }

  // The least that any pass takes. `bound` then finds the most terms that fit.
  Estimate bounds_cost(double terms, double part) {
    bound_operations_ = affordable(part);
    bound_terms_ = std::min({terms, bound_operations_ / model_->size(), max_terms()});
    return {seconds_for(cost_model::matched_entry * cost_model::walk * model_->size(), part),
            charged(2 * model_bytes_)};
  }

  void bound() {
    const Run::Reservation held(run_, charged(2 * model_bytes_));
    const TableModel ordered = renumbered(copy_of(*model_, run_), order().variables, &run_);
    double terms = bound_terms_;
    while (terms >= 2 * bounded_with_) {
      const MiniBucketCost cost(ordered, terms, &run_);
      const bool fits = cost.bytes(false) <= run_.memory_left();
      if (fits && cost_model::matched_entry * cost.operations() <= bound_operations_) {
        return bound_with(ordered, terms, cost.operations());
      }
      if (terms < 2) note_skipped(result_, {"wmb", fits ? "time" : "memory", "not even its smallest messages fit"});
      terms /= 2;
    }
  }

  // Mini-buckets can prove the sum, and still leave the marginals open.
  void bound_with(const TableModel& ordered, double terms, double operations) {
    note_method(result_, "wmb");
    bounded_with_ = terms;
    tighten_upper_bound(ordered, terms, operations, Relaxation::weighted_sum, bounds_, run_);
    if (!is_proved(bounds_)) {
      note_method(result_, "mean-field");
      try_to_finish([&] { tighten_lower_bound(ordered, terms, bounds_, run_); });
    }
    result_.log_z_lower = bounds_.log_z_lower;
    result_.log_z_upper = bounds_.log_z_upper;
    if (bounds_.status == Status::infeasible || (is_proved(bounds_) && query_ == Query::sum))
      set_exact(result_, bounds_.log_z);
  }

  // Even ordering a very large model may take all the time.
  bool is_very_large() { return model_->size() > 1 << 15; }
  bool lacks_bp() { return !is_very_large(); }
  // Its graph takes up to twice the model, of which half lies where the simplifier worked.
  Estimate bp_cost() { return {.bytes = charged(model_bytes_)}; }

  void pass_messages() {
    const double seconds = first_part() * share_->seconds_left();
    estimates_.set(SumMethod::bp, estimate_by_bp(*model_, query_, seconds, bp_cost().bytes, result_, run_));
  }

  bool suits_low_rank() { return has_order() && rank_within(max_terms(), order().width) >= least_useful_rank; }
  Estimate low_rank_cost() {
    const double seconds = cost_model::low_rank_table * static_cast<double>(model_->tables.size());
    return {2 * seconds, trains::Estimator<>::least_bytes(*model_)};
  }

  void sweep_in_low_rank() {
    SumEstimate estimate = estimate_by_low_rank(task(), result_, run_);
    sweeps_agree_ = estimate.gap < infinity;
    only_rounding_left_ = sweeps_agree_ && estimate.error < 1e-9 + 1e-12 * std::abs(estimate.log_z);
    estimates_.set(SumMethod::low_rank, std::move(estimate));
  }

  // It is a second opinion, and no match for sweeps that agree.
  bool suits_sampling() { return !sweeps_agree_ && suits_search(); }

  void sample() {
    const double part = policy_.logical ? 1.0 / 2 : 1.0 / 8;
    const double effort = std::min(order().operations / 16, affordable(part));
    estimates_.set(SumMethod::sampling, estimate_by_sampling(task(part), effort, result_, run_));
  }

  // Its plans go over the scope of every message, which on a very large model is too much by itself.
  Estimate fourier_cost() {
    return {.seconds = seconds_for(cost_model::fourier_link * model_->size() * order().width, 1.0 / 2)};
  }

  void raise_fourier_terms() { estimates_.set(SumMethod::fourier, estimate_by_fourier(task(), result_, run_)); }
  // NOLINTEND(readability-make-member-function-const)

  const TableModel* model_;  // The one that was given, or that of `reduced_`.
  Query query_;
  const SumOptions& options_;
  SumPolicy policy_;
  Run& run_;
  double model_bytes_;
  std::optional<Simplification<>> reduced_;
  std::optional<Run::Reservation> reduced_bytes_;
  std::optional<Run> share_;
  Structure structure_;
  std::optional<OrderSearch<>> orders_;
  ExactPlan exact_;
  double bound_terms_ = 0, bound_operations_ = 0;  // The most for the next mini-buckets,
  double bounded_with_ = 0.5;                      // and the terms of the latest.
  SumEstimates<> estimates_;
  bool sweeps_agree_ = false, only_rounding_left_ = false;  // Of low-rank elimination.
  Partition result_, bounds_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
