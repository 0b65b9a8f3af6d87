// The driver of Fourier elimination. No basis and no order suits every model, and small budgets are cheap: so several
// tracks start together, the budget doubles, and only those whose estimates settle best go on.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <list>
#include <numbers>
#include <utility>
#include <vector>

#include "quadrille/elimination/basis.hpp"
#include "quadrille/elimination/detail/fourier/adapt.hpp"
#include "quadrille/elimination/detail/fourier/footprint.hpp"
#include "quadrille/elimination/detail/fourier/track.hpp"
#include "quadrille/elimination/order.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

struct RaceOptions {
  std::size_t max_terms = 1;
  Keep keep = Keep::largest;
  Basis basis = Basis::automatic;
  bool marginals = false;
  bool other_orders = true;  // Whether sweeps may compete with the order given.
  double memory_limit = infinity;
  double seconds = infinity;  // That the race should plan to take. Only the run's own limit cuts a pass short.
  std::uint64_t seed = 0;
};

struct Estimate {
  double log_z = -infinity;  // -inf if the estimate is not positive.
  double error = infinity;   // A guess; infinite if there is no estimate.
  double lower = -infinity;  // Always holds.
  double discarded = 0;
  bool exact = false;     // With `log_z` -inf, the model is proved infeasible.
  std::size_t terms = 0;  // The last budget that finished.
  int passes = 0;
  Distributions marginals = {};
  bool whole_marginals = true;  // An exact sum may still have truncated marginals.

  /// An estimate that may be off by a factor of ten is no answer.
  [[nodiscard]] bool settled() const { return error < std::numbers::ln10; }
};

class Race {
 public:
  /// `model` has no empty scope, and must outlive the race.
  Race(const TableModel& model, std::vector<int> order, const RaceOptions& options, Run& run)
      : model_(model),
        options_(options),
        run_(run),
        deadline_(run.seconds() + std::min(options.seconds, run.seconds_left())) {
    const Structure structure = structure_of(model);
    orders_.emplace_back(structure, std::move(order));
    if (!options.other_orders || orders_[0].largest_message() <= std::min(256.0, max_terms())) return;
    // A sweep has one large message, which spares the products of two, but it may be much wider.
    for (std::vector<int>& sweep :
         std::array{variable_range(0, model.size()), sweep_order(neighbours_of(structure), 0)}) {
      const auto narrow = [&](int, const std::vector<int>& separator) {
        return std::ssize(separator) <= 2 * orders_[0].width() && !run.expired();
      };
      if (sweep != orders_[0].order() && visit_buckets(structure, sweep, narrow)) {
        orders_.emplace_back(structure, std::move(sweep));
      }
    }
  }

  [[nodiscard]] int width() const { return orders_[0].width(); }

  [[nodiscard]] bool truncates() const { return dense_order(max_terms()) == nullptr; }

  /// The most that a pass with `terms` holds.
  [[nodiscard]] double bytes(double terms) const {
    const Footprint* order = dense_order(terms);
    return order != nullptr ? order->bytes(terms, options_.marginals) : ladder_bytes(terms);
  }

  /// Raises the budget up to `max_terms`, or as far as time and memory allow. If the run ends, or the memory admits
  /// nothing, it returns the best estimate so far, which may be none.
  /// `upper` is a bound on ln Z, by which to judge the estimates.
  [[nodiscard]] Estimate run(double upper = infinity) && {
    upper_ = upper;
    try {
      if (const Footprint* order = dense_order(max_terms());
          order != nullptr && bytes(max_terms()) <= options_.memory_limit &&
          order->operations() <= std::max(1e6, 2e8 * seconds_left())) {
        tracks_.emplace_back(model_, TableMessages(), order->order(), Expansion::uniform);
        climb(options_.max_terms);
      } else {
        climb_all();
      }
    } catch (const Stopped&) {
      return std::move(best_);
    }
    return std::move(best_);
  }

 private:
  static constexpr std::size_t least_judged = 64;

  [[nodiscard]] double max_terms() const { return static_cast<double>(options_.max_terms); }
  [[nodiscard]] double seconds_left() const { return deadline_ - run_.seconds(); }

  /// The cheapest order that needs no truncation, if there is one.
  [[nodiscard]] const Footprint* dense_order(double terms) const {
    const auto price = [&](const Footprint& order) {
      return order.largest_message() <= terms ? order.operations() : infinity;
    };
    const Footprint& order = *std::ranges::min_element(orders_, {}, price);
    return price(order) < infinity ? &order : nullptr;
  }

  /// The most that any track holds at any budget up to `terms`: a table needs less than the terms just short of it.
  [[nodiscard]] double ladder_bytes(double terms) const {
    double most = 0;
    for (const Footprint& order : orders_) {
      most = std::max(most, order.bytes(std::min(terms, order.largest_message() - 1), options_.marginals));
    }
    return most;
  }

  void enter(const TableMessages& messages, Expansion expansion) {
    for (const Footprint& order : orders_) {
      if (run_.expired()) throw Stopped();
      tracks_.emplace_back(model_, messages, order.order(), expansion);
    }
  }

  void enter_tracks() {
    const Basis basis = options_.basis;
    if (basis == Basis::uniform) return enter({}, Expansion::uniform);
    if (basis == Basis::adapted && options_.max_terms == 1) {
      return enter(FlooredBp(model_, {.tolerance = 1e-7, .sweeps = 1000}, run_).best_messages(), Expansion::bethe);
    }
    AdaptOptions adapt{.restarts = 4, .seed = options_.seed, .seconds = seconds_left() / 8};
    const TableMessages bethe = FlooredBp(model_, adapt, run_).best_messages();
    if (basis == Basis::indicator || (basis == Basis::automatic && options_.keep == Keep::largest)) {
      enter(bethe, Expansion::indicators);
    }
    if (basis == Basis::indicator) return;
    double strongest = 0;
    for (const std::vector<double>& costs : bethe) strongest = std::max(strongest, std::ranges::max(costs));
    const bool flat = strongest < 1e-6;
    adapt.floor = 0.01;
    const bool extreme = std::exp(-strongest) < adapt.floor;
    if (!flat) enter(bethe, Expansion::bethe);
    if (extreme) enter(FlooredBp(model_, adapt, run_).best_messages(), Expansion::softened);
    // Uniform messages are the limit of a rising floor.
    if (flat || extreme || basis == Basis::automatic) enter({}, Expansion::uniform);
  }

  /// Budgets double while they are cheap, and then twice at a step, so that all before the last cost a third of it.
  [[nodiscard]] std::vector<std::size_t> ladder() const {
    std::size_t top = std::max(options_.max_terms, least_judged);
    while (top > 0 && ladder_bytes(static_cast<double>(top)) > options_.memory_limit) top = top * 3 / 4;
    std::vector<std::size_t> budgets;
    for (std::size_t terms = top; terms >= std::clamp<std::size_t>(top / 8, 1, least_judged);
         terms /= terms >= 8192 ? 4 : 2) {
      budgets.insert(budgets.begin(), terms);
    }
    return budgets;
  }

  void climb_all() {
    const std::vector<std::size_t> budgets = ladder();
    if (budgets.empty()) return;
    enter_tracks();
    if (options_.max_terms < least_judged) return climb_beyond(budgets);
    double affordable = infinity;
    for (std::size_t terms : budgets) {
      // The last step that time allows takes all the time that is left.
      const bool last = affordable < 3 * static_cast<double>(terms);
      if (last) terms = static_cast<std::size_t>(std::min(affordable, static_cast<double>(budgets.back())));
      if (2 * terms < 3 * best_.terms) return;
      const double start = run_.seconds();
      const auto runners = static_cast<double>(tracks_.size());
      climb(terms);
      if (best_.exact || terms == budgets.back()) return;
      thin_out();
      const double next_seconds = (run_.seconds() - start) * static_cast<double>(tracks_.size()) / runners;
      affordable = static_cast<double>(terms) * std::pow(0.88 * std::max(0.0, seconds_left()) / next_seconds, 0.95);
    }
  }

  /// A budget too small to have smaller ones is judged by its distance from larger ones.
  void climb_beyond(const std::vector<std::size_t>& budgets) {
    climb(options_.max_terms);
    if (best_.exact) return;
    std::vector<Estimate> candidates;
    for (const Track& track : tracks_) candidates.push_back(estimate_of(track));
    const Estimate asked = std::exchange(best_, {});
    for (Track& track : tracks_) track.restart();
    try {
      for (const std::size_t terms : budgets) climb(terms);
    } catch (const Stopped&) {
      best_.error = infinity;
    }
    if (best_.exact && best_.log_z == -infinity) return;
    const auto distance = [&](const Estimate& candidate) {
      return best_.log_z == -infinity ? infinity : std::abs(candidate.log_z - best_.log_z);
    };
    Estimate chosen = std::move(*std::ranges::min_element(candidates, {}, distance));
    chosen.error = distance(chosen) + best_.error;
    chosen.passes = asked.passes + best_.passes;
    best_ = std::move(chosen);
  }

  void climb(std::size_t terms) {
    for (Track& track : tracks_) {
      WorkMeter meter(run_, "fourier", Combiner::work_per_term * orders_[0].total_terms(static_cast<double>(terms)));
      track.climb(terms, options_.keep, options_.marginals, meter);
      ++best_.passes;
      const Track::Rung& rung = track.last();
      if (track.bounds_below() && rung.pass.positive) best_.lower = std::max(best_.lower, rung.pass.log_z);
      if (rung.exact) {
        best_ = estimate_of(track);
        return;
      }
    }
    judge();
  }

  [[nodiscard]] double within_bounds(const Track& track) const {
    const Track::Rung& rung = track.last();
    if (!rung.pass.positive) return -infinity;
    return rung.exact ? rung.pass.log_z : std::max(std::min(rung.pass.log_z, upper_), best_.lower);
  }

  /// An estimate that fell outside the bounds is that much less to be trusted.
  [[nodiscard]] double error_of(const Track& track) const {
    const PassResult& pass = track.last().pass;
    return track.error() + (pass.positive ? 2 * std::abs(within_bounds(track) - pass.log_z) : 0);
  }

  [[nodiscard]] Estimate estimate_of(const Track& track) const {
    const Track::Rung& rung = track.last();
    return {.log_z = within_bounds(track),
            .error = error_of(track),
            .lower = rung.exact ? within_bounds(track) : best_.lower,
            .discarded = rung.pass.losses.shares,
            .exact = rung.exact,
            .terms = rung.terms,
            .passes = best_.passes,
            .marginals = rung.pass.marginals,
            .whole_marginals = rung.pass.whole_marginals};
  }

  void judge() {
    tracks_.sort([&](const Track& a, const Track& b) { return error_of(a) < error_of(b); });
    best_ = estimate_of(tracks_.front());
    // A rival that is nearly as sure of another value casts doubt on the winner.
    const double own = best_.error;
    for (const Track& rival : tracks_) {
      if (rival.bounds_below() || error_of(rival) == infinity) continue;
      const double gap = std::abs(within_bounds(rival) - best_.log_z);
      best_.error = std::max(best_.error, 1.5 * gap * std::pow(own / error_of(rival), 2));
    }
    if (own < infinity) best_.error = std::min(best_.error, std::max(upper_ - best_.log_z, best_.log_z - best_.lower));
  }

  /// Requires the tracks in the order of `judge`.
  void thin_out() {
    const std::size_t terms = best_.terms;
    if (terms < 256) return;
    std::list<Track> reserve;
    const auto hopeful = std::ranges::find_if(tracks_, &Track::may_become_exact);
    if (hopeful != tracks_.end() && best_.error > 1e-4) reserve.splice(reserve.end(), tracks_, hopeful);

    // Within one basis, the dropped weight is a steadier sign than the moves of the estimates.
    std::vector<const Track*> beaten;
    for (const Track& track : tracks_) {
      const auto beats = [&](const Track& other) {
        return other.expansion() == track.expansion() && other.last().pass.positive &&
               other.last().pass.losses.shares * (terms < 2048 ? 10 : 1.5) < track.last().pass.losses.shares;
      };
      if (!track.bounds_below() && std::ranges::any_of(tracks_, beats)) beaten.push_back(&track);
    }
    tracks_.remove_if([&](const Track& track) { return std::ranges::find(beaten, &track) != beaten.end(); });
    const double lead = terms < 1024 ? 100 : terms < 4096 ? 10 : 3;
    const double best = tracks_.empty() ? 0 : error_of(tracks_.front());
    tracks_.remove_if([&](const Track& track) { return error_of(track) > lead * best; });
    const std::size_t places = terms < 2048 ? tracks_.size() : terms < 16384 ? 3 : 1;
    while (tracks_.size() > places) tracks_.pop_back();
    tracks_.splice(tracks_.begin(), reserve);
  }

  const TableModel& model_;
  RaceOptions options_;
  Run& run_;
  double deadline_;
  double upper_ = infinity;
  std::vector<Footprint> orders_;
  std::list<Track> tracks_;
  Estimate best_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
