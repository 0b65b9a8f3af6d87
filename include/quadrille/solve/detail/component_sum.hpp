// The sum over one connected, simplified model, by the best method that the time and the memory allow.
#pragma once

#include <array>
#include <optional>

#include "quadrille/elimination/detail/bounds_impl.hpp"
#include "quadrille/elimination/detail/fourier_impl.hpp"
#include "quadrille/search/detail/count/model_count.hpp"
#include "quadrille/solve/detail/plan.hpp"
#include "quadrille/solve/sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Two plans: one for a first answer, and one for the best. Plans count operations, and only a stage that turns out too
/// slow is judged by the clock. Whenever they end, `result` holds the best answer so far.
QUADRILLE_ON_DEMAND
class ComponentSum {
 public:
  /// All that it is given must outlive it.
  ComponentSum(const TableModel& model, Query query, const SumOptions& options, Run& run)
      : model_(&model), query_(query), options_(options), run_(run), model_bytes_(bytes_of(model)) {}
  ComponentSum(const ComponentSum&) = delete;
  ComponentSum& operator=(const ComponentSum&) = delete;

  /// The answer if it is cheap, and otherwise a first estimate with bounds, in a small part of `seconds`.
  void begin(double seconds) {
    using Self = ComponentSum;
    static constexpr std::array<Stage<Self>, 7> plan = {{
        {"bp", &Self::is_very_large, &Self::bp_cost, &Self::estimate_by_bp},
        {"exact", &Self::always, &Self::no_cost, &Self::find_first_order},
        {"clauses", &Self::suits_probing, &Self::clauses_cost, &Self::probe},
        {"exact", &Self::has_order, &Self::no_cost, &Self::improve_first_order},
        {"exact", &Self::exact_is_cheap, &Self::no_cost, &Self::eliminate},
        {"bp", &Self::lacks_bp, &Self::bp_cost, &Self::estimate_by_bp},
        {"wmb", &Self::has_order, &Self::first_bounds_cost, &Self::bound},
    }};
    follow(plan, seconds);
  }

  /// The best answer that `seconds` more allow.
  void finish(double seconds) {
    using Self = ComponentSum;
    static constexpr std::array<Stage<Self>, 6> plan = {{
        {"clauses", &Self::lacks_labelling, &Self::clauses_cost, &Self::find_labelling},
        {"search", &Self::suits_search, &Self::search_cost, &Self::search},
        {"exact", &Self::has_order, &Self::no_cost, &Self::improve_order},
        {"exact", &Self::has_order, &Self::exact_cost, &Self::eliminate},
        {"wmb", &Self::has_order, &Self::last_bounds_cost, &Self::bound},
        {"fourier", &Self::has_order, &Self::fourier_cost, &Self::estimate_by_fourier},
    }};
    follow(plan, seconds);
  }

  [[nodiscard]] bool done() const { return is_proved(result_); }

  /// The estimate is moved inside the bounds, and they limit its error.
  [[nodiscard]] Partition result() && {
    const bool has_marginals =
        query_ == Query::marginals && (result_.status == Status::exact || !result_.marginals.empty());
    if (reduced_ && has_marginals) result_.marginals = reduced_->marginals(std::move(result_.marginals));
    if (done()) return std::move(result_);
    const double lower = result_.log_z_lower = std::min(result_.log_z_lower, result_.log_z_upper);
    const double upper = result_.log_z_upper;
    const bool estimated = result_.log_z > -infinity;
    if (!estimated && upper - lower < infinity) result_.log_z = (lower + upper) / 2;
    if (result_.log_z == -infinity) return std::move(result_);
    const double raw = std::exchange(result_.log_z, std::clamp(result_.log_z, lower, upper));
    const double own = result_.indicative_error.value_or(infinity) + std::abs(raw - result_.log_z);
    const double error = std::min(own, std::max(upper - result_.log_z, result_.log_z - lower));
    result_.indicative_error = error < infinity ? std::optional(error) : std::nullopt;
    const bool complete = query_ == Query::sum || !result_.marginals.empty();
    if (complete && error < settled_error()) result_.status = Status::approximate;
    return std::move(result_);
  }

 private:
  static constexpr double cheap = 1 << 27;  // Operations.

  // The share of the time decides which stages start. Only the limit of the whole run cuts one short.
  void follow(std::span<const Stage<ComponentSum>> plan, double seconds) {
    run_plan<ComponentSum>(plan, *this, share_.emplace(run_, seconds), result_);
  }

  // A factor of ten, as in `fourier_elimination`; but the error of a very large model grows with its size.
  [[nodiscard]] double settled_error() const { return std::max(std::numbers::ln10, 1e-4 * model_->size()); }
  /// The operations that fit a part of the time that is left; and the time that must be left for them to fit.
  [[nodiscard]] double affordable(double part) const {
    return part * share_->seconds_left() * cost_model::operations_per_second;
  }
  [[nodiscard]] static double seconds_for(double operations, double part) {
    return operations / part / cost_model::operations_per_second;
  }
  [[nodiscard]] std::int64_t max_terms() const { return std::min(options_.max_terms, limits::terms); }
  [[nodiscard]] const EliminationOrder& order() const { return *orders_->best(); }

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

  bool exact_is_cheap() {
    const double operations = std::min(2 * cheap, affordable(1.0 / 2));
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
  Estimate search_cost() { return {.bytes = ModelCount<>::least_bytes(*model_)}; }

  void search() {
    note_method(result_, "search");
    const double effort = std::min(order().operations / (query_ == Query::sum ? 8 : 4), affordable(1.0 / 2));
    const Run::Reservation held(run_, search_cost().bytes);
    ModelCount count(*model_, order().variables, query_, effort / 8, run_.memory_left(), run_);
    std::optional<ExactAnswer> answer;
    try {
      answer = count.count(effort, share_->seconds_left() / 2);
    } catch (...) {
      raise_lower_bound(count.log_z_lower());
      throw;
    }
    raise_lower_bound(count.log_z_lower());
    if (!answer) return;
    set_exact(result_, -answer->cost);
    result_.marginals = std::move(answer->marginals);
  }

  Estimate first_bounds_cost() { return bounds_cost(1 << 10, 1.0 / 4); }
  Estimate last_bounds_cost() { return bounds_cost(1 << 22, 1.0 / 16); }

  // The least that any pass takes. `bound` then finds the most terms that fit.
  Estimate bounds_cost(double terms, double part) {
    bound_operations_ = affordable(part);
    bound_terms_ = std::min({terms, bound_operations_ / model_->size(), static_cast<double>(max_terms())});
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

  // A fixed point stands as the answer only until there is a Fourier estimate, which can tell how good it is.
  void estimate_by_bp() {
    const FactorGraph<double> graph = graph_of(*model_, &run_);
    Run part(run_, share_->seconds_left() / 4);
    const Run::Reservation held(part, bp_cost().bytes);
    Partition bp = run_sum_product(
        graph, {.max_iterations = 100, .tolerance = 1e-4, .marginals = query_ == Query::marginals}, part);
    note_method(result_, "bp");
    if (is_proved(bp)) set_exact(result_, bp.log_z);
    if (bp.status == Status::approximate && bp.stop == Stop::converged) result_.status = Status::approximate;
    result_.log_z = bp.log_z;
    result_.marginals = std::move(bp.marginals);
  }

  // Its plans go over the scope of every message, which on a very large model is too much by itself.
  Estimate fourier_cost() {
    return {.seconds = seconds_for(cost_model::fourier_link * model_->size() * order().width, 1.0 / 2)};
  }
  // NOLINTEND(readability-make-member-function-const)

  void estimate_by_fourier() {
    const spectral::EstimatorOptions options{.max_terms = static_cast<std::size_t>(max_terms()),
                                             .marginals = query_ == Query::marginals,
                                             .seconds = share_->seconds_left(),
                                             .seed = options_.seed};
    spectral::Estimator estimator(*model_, order().variables, options, run_);
    run_.require_memory(estimator.bytes(1), "fourier");
    note_method(result_, "fourier");
    spectral::Estimate estimate = std::move(estimator).run(result_.log_z_upper);
    result_.iterations += estimate.passes;
    // Short of a proof, the terms stop rising when the time would not do for more, or they or the memory run out.
    if (!estimate.exact) result_.stop = estimate.stop == Stop::time ? Stop::time : Stop::iterations;
    if (estimate.terms == 0) return;
    take_estimate(std::move(estimate), result_);
    if (result_.log_z_lower < result_.log_z_upper) result_.status = Status::unreliable;  // For `result` to judge.
  }

  const TableModel* model_;  // The one that was given, or that of `reduced_`.
  Query query_;
  const SumOptions& options_;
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
  Partition result_, bounds_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
