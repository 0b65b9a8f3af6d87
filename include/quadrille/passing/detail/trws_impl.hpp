// The driver of TRW-S: when to decode, when to certify, and when to stop.
#pragma once

#include <array>

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/passing/detail/message_graph.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"
#include "quadrille/passing/trws.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/trws_sweep.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
class TrwsDriver final : public TrwsState {
 public:
  explicit TrwsDriver(const FactorGraph<T>& graph) : graph_(graph) {
    graph_.refresh(Run());
    memory_ = TrwsMemory(graph_.model());
  }

  Solution resume(const TrwsOptions& options, Run& run) override {
    check_iterations(options.max_iterations);
    require(options.gap >= 0, "the gap must be at least 0, not ", options.gap);
    require(options.tolerance >= 0, "the tolerance must be at least 0, not ", options.tolerance);
    follow_graph(run);
    if (options.initial_labels.size() > 0) original().check_labels(options.initial_labels);
    run.require_memory(memory_.iterating, "trws");
    const Run::Reservation held(run, memory_.iterating);
    Solution best;
    note_method(best, "trws");
    best.stop = Stop::iterations;
    best.lower_bound = bound_;
    if (labels_.size() > 0) offer(original(), labels_, run, best);
    if (options.initial_labels.size() > 0) offer(original(), options.initial_labels, run, best);
    run.begin("trws");
    const Proof proof(original());
    Run overtime(run, Run::Overtime{});
    try {
      prepare(overtime);
      iterate(options, proof, run, overtime, best);
    } catch (const Stopped&) {
      if (best.labels.size() == 0) offer(original(), starting_labels(original()), run, best);
    }
    labels_ = best.labels;
    bound_ = best.lower_bound;
    proof.judge(best);
    run.finish(best);
    return best;
  }

  [[nodiscard]] double bytes() const override { return memory_.iterating; }

  [[nodiscard]] std::vector<double> label_bounds(Run& run) const override {
    require(state_ == State::ready && graph_.is_current(),
            "label bounds need a finished run on the graph as it is now");
    return certify(run)->label_bounds(run);
  }

 private:
  /// `stale` messages are for other unaries, and `broken` ones of no use.
  enum class State : std::uint8_t { broken, stale, ready };

  static constexpr int window = 10;

  [[nodiscard]] const FactorGraph<T>& original() const { return graph_.original(); }

  void follow_graph(const Run& run) {
    const Revision::Change change = graph_.refresh(run);
    if (change == Revision::Change::none) return;
    bound_ = -infinity;
    state_ = std::min(state_, State::stale);
    if (change != Revision::Change::replaced) return;
    state_ = State::broken;
    layout_.reset();
    labels_.resize(0);
    memory_ = TrwsMemory(graph_.model());
  }

  void prepare(Run& run) {
    if (state_ == State::ready) return;
    if (!layout_) layout_ = std::make_unique<const TrwsLayout<T>>(graph_.model(), run);
    const bool fresh = std::exchange(state_, State::broken) == State::broken;
    if (fresh) {
      passes_.reset();
      passes_ = with_kernels([&](auto bytes) { return TrwsKernels<bytes(), T>::passes(*layout_, in_double_, run); });
    }
    passes_->read_unaries(original().constant(), !fresh, run);
    state_ = State::ready;
  }

  /// Returns the bound that it reached. Sums that overflow `float` would pass for proofs, so it starts again in
  /// `double` if the bound comes anywhere near them.
  double iteration(Run& run) {
    state_ = State::broken;
    passes_->pass(true, run);
    passes_->pass(false, run);
    const double bound = passes_->bound();
    if (in_double_ || std::abs(bound) < 1e30) {
      state_ = State::ready;
      return bound;
    }
    run.require_memory(memory_.copy, "trws in double");
    in_double_ = true;
    prepare(run);
    return iteration(run);
  }

  /// A copy of the messages in `double`, after one more forward pass.
  [[nodiscard]] std::unique_ptr<TrwsPasses> certify(Run& run) const {
    std::unique_ptr<TrwsPasses> exact = passes_->copy_in_double(run);
    exact->read_unaries(original().constant(), false, run);
    exact->pass(true, run);
    return exact;
  }

  /// Raises the bound of `best` by a certificate, or says why not.
  void raise_by_certificate(Run& run, Solution& best) const {
    const auto raise = [&] { best.lower_bound = std::max(best.lower_bound, certify(run)->bound()); };
    if (memory_.copy <= run.memory_left() && try_to_finish(raise)) return;
    best.skipped = {
        {"trws-bound", run.expired() ? "time" : "memory", "its copy of the messages takes " + gibibytes(memory_.copy)}};
  }

  /// Iterations start while `run` lasts, and may end in `overtime`.
  void iterate(const TrwsOptions& options, const Proof& proof, Run& run, Run& overtime, Solution& best) {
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
      if (std::exchange(decoded, done) != done) offer(original(), passes_->decode(overtime), run, best);
    };
    const auto settle_bound = [&] {
      if (std::exchange(certified, done) != done && (!in_double_ || done == 0)) raise_by_certificate(overtime, best);
    };

    // Decoding and certifying cost more than an iteration, so they come at growing intervals.
    for (int next_decode = 1, next_proof = 1; done < options.max_iterations && !run.expired();) {
      const double began = run.seconds();
      reached = std::max(reached, iteration(overtime));
      if (in_double_) best.lower_bound = reached;
      const double gain = reached - std::exchange(past[done++ % window], reached);
      bool converged = gain < options.tolerance * std::max(1.0, std::abs(reached));
      // The last decoding and the certificate have to fit the time too.
      const bool late = run.seconds_left() < 3 * (run.seconds() - began);
      if (late) best.stop = Stop::time;
      if (done == next_decode) {
        decode();
        const bool hopeful = has_closed(10 * options.gap + 0.01, best.energy, reached);
        next_decode += std::min(hopeful ? done : 3 * done, std::max(hopeful ? 32 : 48, done / 8));
      }
      const double rounding = in_double_ ? 0 : 1e-6;  // How far the bound of a pass may be from the certificate's.
      if (done >= next_proof && has_closed(options.gap + rounding, best.energy, reached)) {
        settle_bound();
        converged = converged || has_closed(options.gap, best.energy, best.lower_bound);
        next_proof = in_double_ ? 0 : done + 1 + done / 4;
      }
      if (converged) best.stop = Stop::converged;
      const double fraction = converged ? 1 : static_cast<double>(done) / options.max_iterations;
      if (!run.proceed({"trws", fraction, done, best.energy, reached}) || converged || late) break;
    }
    if (!has_closed(0, best.energy, best.lower_bound)) decode();
    settle_bound();
    if (has_closed(options.gap, best.energy, best.lower_bound)) best.stop = Stop::converged;
  }

  MessageGraph<T> graph_;
  TrwsMemory memory_;
  std::unique_ptr<const TrwsLayout<T>> layout_;
  std::unique_ptr<TrwsPasses> passes_;
  State state_ = State::broken;
  bool in_double_ = std::same_as<T, double>;
  Labels labels_;
  double bound_ = -infinity;
};

template <Cost T>
std::unique_ptr<TrwsState> make_trws(const FactorGraph<T>& graph) {
  return std::make_unique<TrwsDriver<T>>(graph);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
