// The driver of TRW-S: which messages to use, when to decode, when to certify, and when to stop.
#pragma once

#include <array>
#include <numeric>

#include "quadrille/passing/detail/bands.hpp"
#include "quadrille/passing/detail/narrow_trws/engine.hpp"
#include "quadrille/passing/detail/trws_full.hpp"
#include "quadrille/passing/trws.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Keeps an engine, the best labels and the best bound between runs.
template <Cost T>
class TrwsDriver final : public TrwsState {
 public:
  /// A graph that is too large for full messages may still take narrow ones.
  explicit TrwsDriver(const FactorGraph<T>& graph) : graph_(graph), seen_(Inside::revision(graph)) {
    if (!has_only_distances(graph)) full_ = std::make_unique<FullTrws<T>>(graph, Run());
  }

  Solution resume(const TrwsOptions& options, Run& run) override {
    check_iterations(options.max_iterations);
    require(options.gap >= 0, "the gap must be at least 0, not ", options.gap);
    require(options.tolerance >= 0, "the tolerance must be at least 0, not ", options.tolerance);
    follow_graph(options.precision, run);
    TrwsEngine& engine = narrow_ ? static_cast<TrwsEngine&>(*narrow_) : full_engine(run);
    if (options.initial_labels.size() > 0) graph_.check_labels(options.initial_labels);
    run.require_memory(engine.bytes(), "trws");
    const Run::Reservation held(run, engine.bytes());
    Solution best;
    note_method(best, "trws");
    best.stop = Stop::iterations;
    best.lower_bound = bound_;
    if (labels_.size() > 0) offer(graph_, labels_, run, best);
    if (options.initial_labels.size() > 0) offer_together(graph_, options.initial_labels, run, best);
    run.begin("trws");
    const Proof proof = whole_proof(graph_, team_of(run));
    Run overtime(run, Run::Overtime{});
    overtime.team = run.team;
    try {
      engine.prepare(overtime);
      iterate(engine, options, proof, run, overtime, best);
    } catch (const Stopped&) {
      if (best.labels.size() == 0) offer_together(graph_, starting_labels(graph_), run, best);
    }
    labels_ = best.labels;
    bound_ = best.lower_bound;
    proof.judge(best);
    run.finish(best);
    return best;
  }

  [[nodiscard]] double bytes() const override {
    if (narrow_) return narrow_->bytes();
    return full_ ? full_->bytes() : TrwsMemory(graph_).iterating;
  }

  [[nodiscard]] std::vector<double> label_bounds(Run& run) const override {
    require(!narrow_, "label bounds need a run with full messages, and the last had narrow ones");
    require(full_ && full_->is_ready(), "label bounds need a finished run on the graph as it is now");
    return full_->label_bounds(run);
  }

 private:
  static constexpr int window = 10;  // The iterations over which `tolerance` measures the gain.

  /// Forgets what the graph's changes have outdated. Afterwards `narrow_` is there if it is to be used.
  void follow_graph(Precision precision, const Run& run) {
    using enum Revision::Change;
    const Revision::Change change = Inside::revision(graph_).since(seen_);
    require(change != grown, "the graph has gained variables, potentials or factors since this solver was made");
    if (change != none) bound_ = -infinity;
    if (change == replaced) labels_.resize(0);
    if (change == replaced || precision != Precision::narrow) narrow_.reset();
    if (precision == Precision::narrow && (!narrow_ || change != none)) {
      std::optional<NarrowTrwsPlan> plan = plan_narrow_trws(graph_, run);
      if (!plan || (narrow_ && !narrow_->keeps_messages_under(*plan))) narrow_.reset();
      if (plan && !narrow_) narrow_ = std::make_unique<NarrowTrws<>>();
      if (plan) narrow_->follow(std::move(*plan));
    }
    if (narrow_) full_.reset();
    seen_.catch_up(Inside::revision(graph_));
  }

  [[nodiscard]] TrwsEngine& full_engine(const Run& run) {
    if (!full_) full_ = std::make_unique<FullTrws<T>>(graph_, run);
    full_->follow_graph(run);
    return *full_;
  }

  static void certify(const TrwsEngine& engine, Run& run, Solution& best) {
    Solution own;
    engine.certify(run, own);
    best.lower_bound = std::max(best.lower_bound, team_of(run).sum(own.lower_bound));
    if (!own.skipped.empty()) best.skipped = std::move(own.skipped);
  }

  /// Ranks decode at once, so each has chosen its first row without knowing the labels above. Here each takes that row
  /// from the rank before it, and decodes again. Where the energy stays infinite, a choice may have to cross all ranks.
  void decode_across_seams(TrwsEngine& engine, Labels labels, Run& run, Solution& best) const {
    const Team& team = team_of(run);
    for (int round = 1; round < team.size() && (round == 1 || best.energy == infinity); ++round) {
      const std::span<const Label> own(labels.data(), labels.size());
      const std::vector<Label> wanted = team.pass_on(true, own.last(team.shared[1]), team.shared[0]);
      const double differing =
          team.sum(std::inner_product(wanted.begin(), wanted.end(), own.begin(), 0, std::plus(), std::not_equal_to()));
      // After a few iterations a decoding is a good part of the time, and a few labels of many are not worth it.
      const bool hardly_matters = best.iterations < 20 && 1e4 * differing < team.sum(graph_.variable_count());
      if (differing == 0 || (hardly_matters && best.energy < infinity) || team.any(team.limits->expired())) return;
      engine.insist_on(wanted);
      labels = engine.decode_again(labels, run);
      engine.insist_on({});
      offer_together(graph_, labels, run, best);
    }
  }

  /// Iterations start while `run` lasts, and may end in `overtime`.
  void iterate(TrwsEngine& engine, const TrwsOptions& options, const Proof& proof, Run& run, Run& overtime,
               Solution& best) {
    const Team& team = team_of(run);
    std::array<double, window> past{};
    past.fill(-infinity);
    double reached = best.lower_bound;
    int& done = best.iterations;
    int decoded = -1;
    int certified = -1;
    Labels latest;  // Only where ranks have bands.
    // A gap under 1 proves whole costs, but callers want the bound itself too.
    const auto has_closed = [&](double gap, double energy, double bound) {
      const bool near = bound == infinity || energy - bound <= (gap + 1e-9) * std::max(1.0, std::abs(energy));
      return near && proof.within(gap, energy, bound);
    };
    const auto decode = [&] {
      if (std::exchange(decoded, done) == done) return;
      Labels labels = engine.decode(overtime);
      offer_together(graph_, labels, run, best);
      if (!team.alone()) latest = std::move(labels);
    };
    const auto settle_bound = [&] {
      if (std::exchange(certified, done) == done) return;
      if (team.sum(engine.slack()) > 0 || done == 0) certify(engine, overtime, best);
    };

    // Decoding and certifying cost more than an iteration, so they come at growing intervals.
    for (int next_decode = 1, next_proof = 1; done < options.max_iterations && !run.expired();) {
      const double began = run.seconds();
      const double passed = engine.iteration(overtime);
      reached = std::max(reached, passed);
      const double slack = team.sum(engine.slack());
      if (slack < infinity) best.lower_bound = std::max(best.lower_bound, passed - slack);
      const double gain = reached - std::exchange(past[done++ % window], reached);
      bool converged = gain < options.tolerance * std::max(1.0, std::abs(reached));
      // The last decoding and the certificate have to fit the time too.
      const bool late = lacks_time(run, engine.closing_iterations() * (run.seconds() - began));
      if (late) best.stop = Stop::time;
      if (done == next_decode) {
        decode();
        const bool hopeful = has_closed(10 * options.gap + 0.01, best.energy, reached);
        next_decode += std::min(hopeful ? done : 3 * done, std::max(hopeful ? 32 : 48, done / 8));
      }
      const double rounding = slack == 0 ? 0 : 1e-6;  // How far the bound of a pass may be from the certificate's.
      if (done >= next_proof && has_closed(options.gap + rounding, best.energy, reached)) {
        settle_bound();
        converged = converged || has_closed(options.gap, best.energy, best.lower_bound);
        next_proof = slack == 0 ? 0 : done + 1 + done / 4;
      }
      if (converged) best.stop = Stop::converged;
      const double fraction = converged ? 1 : static_cast<double>(done) / options.max_iterations;
      const double reported = slack < infinity ? best.lower_bound : reached;
      if (!proceed_together(run, {"trws", fraction, done, best.energy, reported}, best) || converged || late) break;
    }
    if (!has_closed(0, best.energy, best.lower_bound)) {
      decode();
      if (!team.alone()) decode_across_seams(engine, std::move(latest), overtime, best);
    }
    settle_bound();
    if (has_closed(options.gap, best.energy, best.lower_bound)) best.stop = Stop::converged;
  }

  const FactorGraph<T>& graph_;
  Revision seen_;
  std::unique_ptr<FullTrws<T>> full_;  // At most one of these two holds messages.
  std::unique_ptr<NarrowTrws<>> narrow_;
  Labels labels_;
  double bound_ = -infinity;
};

template <Cost T>
std::unique_ptr<TrwsState> make_trws(const FactorGraph<T>& graph) {
  return std::make_unique<TrwsDriver<T>>(graph);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
