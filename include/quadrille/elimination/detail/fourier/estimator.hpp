// The driver of Fourier elimination. No basis and no order suits every model, and small budgets are cheap: so several
// candidates start together, the budget doubles, and only those whose estimates settle best go on.
#pragma once

#include <list>
#include <numbers>

#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/elimination/basis.hpp"
#include "quadrille/elimination/detail/fourier/adapt.hpp"
#include "quadrille/elimination/detail/fourier/candidate.hpp"
#include "quadrille/elimination/detail/fourier/order_cost.hpp"
#include "quadrille/elimination/detail/greedy_order.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// `FourierOptions`, for one model of tables.
struct EstimatorOptions {
  std::size_t max_terms = 1;
  Keep keep = Keep::largest;
  Basis basis = Basis::automatic;
  bool marginals = false;
  bool other_orders = true;   // Whether sweeps may compete with the order given.
  double seconds = infinity;  // That the estimator should plan to take. Only the run's own limit cuts a pass short.
  std::uint64_t seed = 0;
};

/// The answer of the candidate that seems best.
struct Estimate {
  double log_z = -infinity;  // -inf if the estimate is not positive.
  double error = infinity;   // A guess; infinite if there is no estimate.
  double gap = infinity;     // To the nearest estimate in another order or basis.
  double unseen = 0;         // What a mode that BP has found, and the estimate seems to lack, would add.
  double lower = -infinity;  // Always holds.
  double discarded = 0;
  bool exact = false;     // With `log_z` -inf, the model is proved infeasible.
  std::size_t terms = 0;  // The last budget that finished.
  int passes = 0;
  Distributions marginals = {};
  bool whole_marginals = true;  // An exact sum may still have truncated marginals.
  Stop stop = Stop::converged;  // If it is short of `max_terms`: for the time, or else for the memory.

  /// An estimate that may be off by a factor of ten is no answer.
  [[nodiscard]] bool settled() const { return error < std::numbers::ln10; }
};

/// Runs the candidates at growing limits on the terms, and drops the worse ones on the way.
QUADRILLE_ON_DEMAND
class Estimator {
 public:
  /// `model` has no empty scope, and must outlive the estimator. Throws `Stopped` when the run ends.
  Estimator(const TableModel& model, std::vector<int> order, const EstimatorOptions& options, Run& run)
      : model_(model),
        options_(options),
        run_(run),
        model_bytes_(bytes_of(model)),
        keeps_models_(2 * most_candidates * model_bytes_ <= std::min(0x1p29, 0x1p20 + run.memory_left() / 8)),
        deadline_(run.seconds() + std::min(options.seconds, run.seconds_left())) {
    const Structure structure = structure_of(model, &run);
    orders_.emplace_back(structure, std::move(order), run);
    if (!options.other_orders || orders_[0].largest_message() <= std::min(256.0, max_terms())) return;
    // A sweep has one large message, which spares the products of two, but it may be much wider.
    for (std::vector<int>& sweep :
         std::array{variable_range(0, model.size()), sweep_order(neighbours_of(structure, &run), 0, run)}) {
      const auto narrow = [&](int, const std::vector<int>& separator) {
        return std::ssize(separator) <= 2 * orders_[0].width();
      };
      if (sweep != orders_[0].order() && visit_buckets(structure, sweep, &run, narrow)) {
        orders_.emplace_back(structure, std::move(sweep), run);
      }
    }
  }

  [[nodiscard]] int width() const { return orders_[0].width(); }

  [[nodiscard]] bool truncates() const { return dense_order(max_terms()) == nullptr; }

  /// The most that a pass with `terms` holds.
  [[nodiscard]] double bytes(double terms) const {
    const OrderCost<>* order = dense_order(terms);
    return order != nullptr ? model_copies(1) + order->bytes(terms, options_.marginals) : bytes_up_to(terms);
  }

  /// Raises the budget up to `max_terms`, or as far as time and memory allow. If the run ends, or the memory admits
  /// nothing, it returns the best estimate so far, which may be none.
  /// `upper` is a bound on ln Z, by which to judge the estimates.
  [[nodiscard]] Estimate run(double upper = infinity) && {
    upper_ = upper;
    try {
      if (const OrderCost<>* order = dense_order(max_terms());
          order != nullptr && bytes(max_terms()) <= run_.memory_left() &&
          cost_model::fourier_entry * order->operations() <=
              std::max(6e6, cost_model::operations_per_second * seconds_left())) {
        candidates_.emplace_back(model_, messages_.emplace_back(), order->order(), BasisKind::uniform);
        run_with(options_.max_terms);
      } else {
        const Stop stop = raise_terms();
        best_.stop = stop;
      }
    } catch (const Stopped&) {
      best_.stop = Stop::time;
    } catch (const std::bad_alloc&) {
      if (best_.terms == 0) throw;
      best_.stop = Stop::iterations;
    }
    return std::move(best_);
  }

 private:
  static constexpr std::size_t least_judged = 64;
  static constexpr double most_candidates = 12;  // Four bases and three orders.

  [[nodiscard]] double max_terms() const { return static_cast<double>(options_.max_terms); }
  [[nodiscard]] double seconds_left() const { return deadline_ - run_.seconds(); }

  /// Bytes beside the messages. A residual takes up to twice the model, and BP or a pass once more; marginals keep a
  /// table for each of the model's, and a list for each variable and candidate.
  [[nodiscard]] double model_copies(double candidates) const {
    const double marginals = options_.marginals ? 4 * model_bytes_ + (candidates + 3) * 64 * model_.size() : 0;
    return charged((2 * (keeps_models_ ? candidates : 1) + 1) * model_bytes_ + marginals);
  }

  /// The cheapest order that needs no truncation, if there is one.
  [[nodiscard]] const OrderCost<>* dense_order(double terms) const {
    const auto price = [&](const OrderCost<>& order) {
      return order.largest_message() <= terms ? order.operations() : infinity;
    };
    const OrderCost<>& order = *std::ranges::min_element(orders_, {}, price);
    return price(order) < infinity ? &order : nullptr;
  }

  /// The most that any candidate holds at any budget up to `terms`: a table needs less than the terms just short of it.
  [[nodiscard]] double bytes_up_to(double terms) const {
    double most = 0;
    for (const OrderCost<>& order : orders_) {
      most = std::max(most, order.bytes(std::min(terms, order.largest_message() - 1), options_.marginals));
    }
    return most + model_copies(most_candidates);
  }

  void add_basis(TableMessages messages, BasisKind kind) {
    messages_.push_back(std::move(messages));
    for (const OrderCost<>& order : orders_) candidates_.emplace_back(model_, messages_.back(), order.order(), kind);
  }

  void add_candidates() {
    const Basis basis = options_.basis;
    if (basis == Basis::uniform) return add_basis({}, BasisKind::uniform);
    if (basis == Basis::adapted && options_.max_terms == 1) {
      return add_basis(adapted_messages(model_, {.tolerance = 1e-7, .sweeps = 1000}, run_), BasisKind::bethe);
    }
    AdaptOptions adapt{.restarts = 4, .seed = options_.seed, .seconds = seconds_left() / 8};
    const TableMessages bethe = adapted_messages(model_, adapt, fixed_points_, run_);
    if (basis == Basis::indicator || (basis == Basis::automatic && options_.keep == Keep::largest)) {
      add_basis(bethe, BasisKind::indicators);
    }
    if (basis == Basis::indicator) return;
    double strongest = 0;
    for (const double cost : bethe) strongest = std::max(strongest, cost);
    const bool flat = strongest < 1e-6;
    adapt.floor = 0.01;
    const bool extreme = std::exp(-strongest) < adapt.floor;
    if (!flat) add_basis(bethe, BasisKind::bethe);
    if (extreme) add_basis(adapted_messages(model_, adapt, run_), BasisKind::softened);
    // Uniform messages are the limit of a rising floor.
    if (flat || extreme || basis == Basis::automatic) add_basis({}, BasisKind::uniform);
  }

  /// The limits double while they are cheap, and then twice at a step, so that all before the last cost a third of it.
  [[nodiscard]] std::vector<std::size_t> term_limits() const {
    std::size_t top = std::max(options_.max_terms, least_judged);
    while (top > 0 && bytes_up_to(static_cast<double>(top)) > run_.memory_left()) {
      run_.tick(30.0 * model_.size());
      top = top * 3 / 4;
    }
    std::vector<std::size_t> budgets;
    for (std::size_t terms = top; terms >= std::clamp<std::size_t>(top / 8, 1, least_judged);
         terms /= terms >= 8192 ? 4 : 2) {
      budgets.insert(budgets.begin(), terms);
    }
    return budgets;
  }

  /// Time is taken to grow a little faster than the terms, and an eighth of it is kept to spare.
  Stop raise_terms() {
    const std::vector<std::size_t> budgets = term_limits();
    if (budgets.empty()) return Stop::iterations;
    add_candidates();
    if (options_.max_terms < least_judged) {
      check_against(budgets);
      return Stop::converged;
    }
    double affordable = infinity;
    for (std::size_t terms : budgets) {
      // The last step that time allows takes all the time that is left.
      const bool last = affordable < 3 * static_cast<double>(terms);
      if (last) terms = static_cast<std::size_t>(std::min(affordable, static_cast<double>(budgets.back())));
      if (2 * terms < 3 * best_.terms) break;
      const double start = run_.seconds();
      const auto tried = static_cast<double>(candidates_.size());
      run_with(terms);
      if (best_.exact || terms == budgets.back()) return Stop::converged;
      drop_worst();
      const double next_seconds = (run_.seconds() - start) * static_cast<double>(candidates_.size()) / tried;
      affordable = static_cast<double>(terms) * std::pow(0.88 * std::max(0.0, seconds_left()) / next_seconds, 0.95);
    }
    return Stop::time;
  }

  /// A budget too small to have smaller ones is judged by its distance from larger ones.
  void check_against(const std::vector<std::size_t>& budgets) {
    run_with(options_.max_terms);
    if (best_.exact) return;
    std::vector<Estimate> estimates;
    for (const Candidate<>& candidate : candidates_) estimates.push_back(estimate_of(candidate));
    const Estimate asked = std::exchange(best_, {});
    for (Candidate<>& candidate : candidates_) candidate.restart();
    if (!try_to_finish([&] {
          for (const std::size_t terms : budgets) run_with(terms);
        }))
      best_.error = infinity;
    if (best_.exact && best_.log_z == -infinity) return;
    const auto distance = [&](const Estimate& estimate) {
      return best_.log_z == -infinity ? infinity : std::abs(estimate.log_z - best_.log_z);
    };
    Estimate chosen = std::move(*std::ranges::min_element(estimates, {}, distance));
    chosen.error = distance(chosen) + best_.error;
    chosen.gap = distance(chosen) + best_.gap;
    chosen.passes = asked.passes + best_.passes;
    best_ = std::move(chosen);
  }

  /// One trial of each candidate, or up to the first that is exact.
  void run_with(std::size_t terms) {
    for (Candidate<>& candidate : candidates_) {
      WorkMeter meter(run_, "fourier", Combiner<>::work_per_term * orders_[0].total_terms(static_cast<double>(terms)));
      candidate.run_with(terms, options_.keep, options_.marginals, meter);
      if (!keeps_models_) candidate.shrink();
      ++best_.passes;
      const Candidate<>::Trial& trial = candidate.last();
      latest_.note(candidate.kind(), candidate.order(), trial.pass.positive ? trial.pass.log_z : -infinity);
      if (candidate.bounds_below() && trial.pass.positive) best_.lower = std::max(best_.lower, trial.pass.log_z);
      if (trial.exact) {
        best_ = estimate_of(candidate);
        return;
      }
    }
    choose_best();
  }

  [[nodiscard]] double within_bounds(const Candidate<>& candidate) const {
    const Candidate<>::Trial& trial = candidate.last();
    if (!trial.pass.positive) return -infinity;
    return trial.exact ? trial.pass.log_z : std::max(std::min(trial.pass.log_z, upper_), best_.lower);
  }

  /// An estimate that fell outside the bounds is that much less to be trusted.
  [[nodiscard]] double error_of(const Candidate<>& candidate) const {
    const PassResult& pass = candidate.last().pass;
    return candidate.error() + (pass.positive ? 2 * std::abs(within_bounds(candidate) - pass.log_z) : 0);
  }

  [[nodiscard]] Estimate estimate_of(const Candidate<>& candidate) const {
    const Candidate<>::Trial& trial = candidate.last();
    return {.log_z = within_bounds(candidate),
            .error = error_of(candidate),
            .gap = trial.pass.positive ? latest_.gap(candidate.kind(), candidate.order(), trial.pass.log_z) : infinity,
            .unseen = trial.exact ? 0 : fixed_points_.unseen_by(within_bounds(candidate)),
            .lower = trial.exact ? within_bounds(candidate) : best_.lower,
            .discarded = trial.pass.losses.shares,
            .exact = trial.exact,
            .terms = trial.terms,
            .passes = best_.passes,
            .marginals = trial.pass.marginals,
            .whole_marginals = trial.pass.whole_marginals};
  }

  /// Sorts the candidates by their error, and takes the first.
  void choose_best() {
    candidates_.sort([&](const Candidate<>& a, const Candidate<>& b) { return error_of(a) < error_of(b); });
    best_ = estimate_of(candidates_.front());
    // A rival that is nearly as sure of another value casts doubt on the winner.
    const double own = best_.error;
    for (const Candidate<>& rival : candidates_) {
      if (rival.bounds_below() || error_of(rival) == infinity) continue;
      const double gap = std::abs(within_bounds(rival) - best_.log_z);
      best_.error = std::max(best_.error, 1.5 * gap * std::pow(own / error_of(rival), 2));
    }
    if (own < infinity) best_.error = std::min(best_.error, std::max(upper_ - best_.log_z, best_.log_z - best_.lower));
  }

  /// Drops candidates, the more the higher the terms. Requires them in the order of `choose_best`.
  void drop_worst() {
    const std::size_t terms = best_.terms;
    if (terms < 256) return;
    std::list<Candidate<>> reserve;
    const auto thinned = std::ranges::find_if(candidates_, &Candidate<>::may_become_exact);
    if (thinned != candidates_.end() && best_.error > 1e-4) reserve.splice(reserve.end(), candidates_, thinned);

    // Within one basis, the dropped weight is a steadier sign than the moves of the estimates.
    std::vector<const Candidate<>*> beaten;
    for (const Candidate<>& candidate : candidates_) {
      const auto beats = [&](const Candidate<>& other) {
        return other.kind() == candidate.kind() && other.last().pass.positive &&
               other.last().pass.losses.shares * (terms < 2048 ? 10 : 1.5) < candidate.last().pass.losses.shares;
      };
      if (!candidate.bounds_below() && std::ranges::any_of(candidates_, beats)) beaten.push_back(&candidate);
    }
    candidates_.remove_if(
        [&](const Candidate<>& candidate) { return std::ranges::find(beaten, &candidate) != beaten.end(); });
    const double lead = terms < 1024 ? 100 : terms < 4096 ? 10 : 3;
    const double best = candidates_.empty() ? 0 : error_of(candidates_.front());
    candidates_.remove_if([&](const Candidate<>& candidate) { return error_of(candidate) > lead * best; });
    const std::size_t places = terms < 2048 ? candidates_.size() : terms < 16384 ? 3 : 1;
    while (candidates_.size() > places) candidates_.pop_back();
    candidates_.splice(candidates_.begin(), reserve);
  }

  const TableModel& model_;
  EstimatorOptions options_;
  Run& run_;
  double model_bytes_;
  bool keeps_models_;  // Whether each candidate keeps its copy of the model between trials.
  double deadline_;
  double upper_ = infinity;
  std::vector<OrderCost<>> orders_;
  std::list<TableMessages> messages_;
  std::list<Candidate<>> candidates_;
  FixedPoints fixed_points_;
  LatestEstimates latest_;
  Estimate best_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
