// The driver of TRW-S: which messages to use, when to decode, when to certify, and when to stop.
#pragma once

#include <array>

#include "quadrille/passing/detail/narrow_trws/engine.hpp"
#include "quadrille/passing/detail/trws_full.hpp"
#include "quadrille/passing/trws.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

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
    if (options.initial_labels.size() > 0) offer(graph_, options.initial_labels, run, best);
    run.begin("trws");
    const Proof proof(graph_);
    Run overtime(run, Run::Overtime{});
    try {
      engine.prepare(overtime);
      iterate(engine, options, proof, run, overtime, best);
    } catch (const Stopped&) {
      if (best.labels.size() == 0) offer(graph_, starting_labels(graph_), run, best);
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
  static constexpr int window = 10;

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

  /// Iterations start while `run` lasts, and may end in `overtime`.
  void iterate(TrwsEngine& engine, const TrwsOptions& options, const Proof& proof, Run& run, Run& overtime,
               Solution& best) {
    std::array<double, window> past{};
    past.fill(-infinity);
    double reached = best.lower_bound;
    int& done = best.iterations;
    int decoded = -1;
    int certified = -1;
    // A gap under 1 proves whole costs, but callers want the bound itself too.
    const auto has_closed = [&](double gap, double energy, double bound) {
      const bool near = bound == infinity || energy - bound <= (gap + 1e-9) * std::max(1.0, std::abs(energy));
      return near && proof.within(gap, energy, bound);
    };
    const auto decode = [&] {
      if (std::exchange(decoded, done) != done) offer(graph_, engine.decode(overtime), run, best);
    };
    const auto settle_bound = [&] {
      if (std::exchange(certified, done) != done && (engine.slack() > 0 || done == 0)) engine.certify(overtime, best);
    };

    // Decoding and certifying cost more than an iteration, so they come at growing intervals.
    for (int next_decode = 1, next_proof = 1; done < options.max_iterations && !run.expired();) {
      const double began = run.seconds();
      reached = std::max(reached, engine.iteration(overtime));
      const double slack = engine.slack();
      if (slack < infinity) best.lower_bound = std::max(best.lower_bound, reached - slack);
      const double gain = reached - std::exchange(past[done++ % window], reached);
      bool converged = gain < options.tolerance * std::max(1.0, std::abs(reached));
      // The last decoding and the certificate have to fit the time too.
      const bool late = run.seconds_left() < engine.closing_iterations() * (run.seconds() - began);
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
      if (!run.proceed({"trws", fraction, done, best.energy, reported}) || converged || late) break;
    }
    if (!has_closed(0, best.energy, best.lower_bound)) decode();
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
