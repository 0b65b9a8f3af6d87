// The sum over one connected, simplified model, by the best method that the time and the memory allow.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "quadrille/elimination/detail/bounds_impl.hpp"
#include "quadrille/elimination/detail/fourier_impl.hpp"
#include "quadrille/elimination/detail/search/counter.hpp"
#include "quadrille/passing/detail/sum_product_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What every component of one call may use.
struct SumBudget {
  double bytes;
  std::int64_t terms;
  std::uint64_t seed;
};

/// Plans count operations, and only a plan that turns out too slow is judged by the clock. `begin` and `finish` throw
/// `Stopped` when the run ends; `result` then holds the best answer so far.
QUADRILLE_ON_DEMAND
class ComponentSum {
 public:
  ComponentSum(const TableModel& model, Query query, SumBudget budget, Run& run)
      : model_(model),
        structure_(structure_of(model)),
        query_(query),
        budget_(budget),
        run_(run),
        orders_(structure_, budget.seed, {}, run) {}
  ComponentSum(const ComponentSum&) = delete;
  ComponentSum& operator=(const ComponentSum&) = delete;

  [[nodiscard]] bool proved() const { return is_proved(result_); }

  /// The answer if it is cheap, and otherwise a first estimate with bounds, in a small part of `seconds`.
  void begin(double seconds) {
    deadline_ = run_.seconds() + seconds;
    // Even ordering a very large model may take all the time.
    const bool very_large = model_.size() > 1 << 15;
    if (very_large) estimate_by_bp();
    if (proved()) return;
    orders_.start();
    orders_.improve(std::min(cheap, affordable(1.0 / 16)));
    if (try_exact(std::min(2 * cheap, affordable(1.0 / 2)))) return;
    if (!very_large) estimate_by_bp();
    if (!proved()) bound(1 << 10, affordable(1.0 / 4));
  }

  /// The best answer that `seconds` more allow.
  void finish(double seconds) {
    deadline_ = run_.seconds() + seconds;
    if (try_search()) return;
    orders_.improve(std::min(OrderBudget().effort, affordable(1.0 / 6)));
    // Zeros, or more threads, can make a pass much faster than planned.
    if (try_exact(affordable(2.0 * run_.threads().count))) return;
    bound(1 << 22, affordable(1.0 / 16));
    if (!proved()) estimate_by_fourier();
  }

  /// The estimate is moved inside the bounds, and they limit its error.
  [[nodiscard]] Partition result() && {
    if (proved()) return std::move(result_);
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
  static constexpr double cheap = 1 << 27;

  // A factor of ten, as in `fourier_elimination`; but the error of a very large model grows with its size.
  [[nodiscard]] double settled_error() const { return std::max(std::numbers::ln10, 1e-4 * model_.size()); }
  [[nodiscard]] double seconds_left() const { return std::max(0.0, deadline_ - run_.seconds()); }
  [[nodiscard]] double affordable(double share) const {
    return share * seconds_left() * cost_model::operations_per_second;
  }
  [[nodiscard]] const EliminationOrder& order() const { return *orders_.best(); }

  bool try_exact(double most_operations) {
    if (order().operations > 2 * most_operations) return false;
    const ExactPlan plan = plan_exact(structure_, order(), query_, budget_.bytes, most_operations);
    if (plan.bytes > budget_.bytes || plan.operations > most_operations) return false;

    note_method(result_, "exact");
    if (!plan.conditioned.empty()) note_method(result_, "conditioning");
    const double allowed = seconds_left();
    Run attempt(run_, infinity, [&](const Progress& at) {
      const bool behind = at.seconds > allowed / 8 && at.seconds > 1.1 * allowed * at.fraction;
      return run_.proceed(at) && !behind;
    });
    try {
      ExactAnswer answer = solve_exact(model_, plan, query_, attempt);
      set_exact(result_, -answer.cost);
      result_.marginals = std::move(answer.marginals);
    } catch (const Stopped&) {
      if (run_.expired()) throw;
    }
    return proved();
  }

  // Search pays only where zeros prune it, and gets a fraction of what dense elimination would take.
  bool try_search() {
    const auto has_zeros = [](const CostTable& table) { return std::ranges::max(table.costs) == infinity; };
    if (query_ != Query::sum || model_.size() > Counter<>::most_variables ||
        std::ranges::none_of(model_.tables, has_zeros)) {
      return false;
    }
    note_method(result_, "search");
    const double effort = std::min(order().operations / 8, affordable(1.0 / 2));
    WorkMeter meter(run_, "search", effort);
    if (const auto cost = Counter(model_, order().variables, budget_.bytes, meter).cost(effort))
      set_exact(result_, -*cost);
    return proved();
  }

  void bound(double terms, double most_operations) {
    // Matching takes a second walk, on costs, which are slower than weights.
    constexpr double slowness = 6;
    if (slowness * cost_model::walk * model_.size() > most_operations) return;
    const TableModel ordered = renumbered(model_, order().variables);
    terms = std::min({terms, most_operations / model_.size(), static_cast<double>(budget_.terms)});
    for (; terms >= 2 * bounded_with_; terms /= 2) {
      const MiniBucketCost cost(ordered, terms);
      if (cost.bytes(false) > budget_.bytes || slowness * cost.operations() > most_operations) continue;
      note_method(result_, "wmb");
      tighten_upper_bound(ordered, terms, Relaxation::weighted_sum, bounds_, run_);
      result_.log_z_upper = bounds_.log_z_upper;
      if (!is_proved(bounds_)) {
        note_method(result_, "mean-field");
        tighten_lower_bound(ordered, terms, bounds_, run_);
      }
      result_.log_z_lower = std::max(result_.log_z_lower, bounds_.log_z_lower);
      if (bounds_.status == Status::infeasible || (is_proved(bounds_) && query_ == Query::sum))
        set_exact(result_, bounds_.log_z);
      bounded_with_ = terms;
      return;
    }
  }

  // A fixed point stands as the answer only until there is a Fourier estimate, which can tell how good it is.
  void estimate_by_bp() {
    note_method(result_, "bp");
    Run part(run_, seconds_left() / 4);
    Partition bp = run_sum_product(
        graph_of(model_), {.max_iterations = 100, .tolerance = 1e-4, .marginals = query_ == Query::marginals}, part);
    if (is_proved(bp)) set_exact(result_, bp.log_z);
    if (bp.status == Status::approximate && bp.stop == Stop::converged) result_.status = Status::approximate;
    result_.log_z = bp.log_z;
    result_.marginals = std::move(bp.marginals);
  }

  void estimate_by_fourier() {
    // Its plans list the scope of every message, which on a very large model is too much by itself.
    const double listed = 1.0 * model_.size() * order().width;
    if (24 * listed > budget_.bytes || 200 * listed > affordable(1.0 / 2)) return;
    note_method(result_, "fourier");
    const spectral::EstimatorOptions options{.max_terms = static_cast<std::size_t>(budget_.terms),
                                             .marginals = query_ == Query::marginals,
                                             .seconds = seconds_left(),
                                             .seed = budget_.seed};
    spectral::Estimate estimate =
        spectral::Estimator(model_, order().variables, options, run_).run(result_.log_z_upper);
    result_.iterations += estimate.passes;
    // Short of a proof, the terms stop rising when the time would not do for more, or they or the memory run out.
    if (!estimate.exact) result_.stop = seconds_left() < options.seconds / 2 ? Stop::time : Stop::iterations;
    if (estimate.terms == 0) return;
    result_.status = Status::unreliable;
    result_.log_z = estimate.log_z;
    result_.log_z_lower = std::max(result_.log_z_lower, estimate.lower);
    result_.indicative_error = estimate.error;
    result_.discarded_weight = estimate.discarded;
    result_.marginals = std::move(estimate.marginals);
    if (estimate.exact) set_exact(result_, estimate.log_z);
    if (!estimate.whole_marginals && proved()) result_.status = Status::approximate;
  }

  const TableModel& model_;
  Structure structure_;
  Query query_;
  SumBudget budget_;
  Run& run_;
  OrderSearch<> orders_;
  double deadline_ = 0;
  double bounded_with_ = 0.5;  // The terms of the latest mini-buckets.
  Partition result_;
  Partition bounds_;  // Mini-buckets can prove the sum, and still leave the marginals open.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
