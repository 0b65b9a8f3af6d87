// TRW-S with messages in the graph's own type, for any graph.
#pragma once

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/passing/detail/message_graph.hpp"
#include "quadrille/passing/detail/trws_engine.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/trws_sweep.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
class FullTrws final : public TrwsEngine {
 public:
  FullTrws(const FactorGraph<T>& graph, const Run& run) : graph_(graph) { follow_graph(run); }

  void follow_graph(const Run& run) {
    const Revision::Change change = graph_.refresh(run);
    if (change == Revision::Change::none) return;
    state_ = std::min(state_, State::stale);
    memory_ = TrwsMemory(graph_.model());  // New unaries may lie in another kind of array.
    if (change != Revision::Change::replaced) return;
    state_ = State::broken;
    layout_.reset();
  }

  [[nodiscard]] double bytes() const override { return memory_.iterating; }
  [[nodiscard]] double slack() const override { return in_double_ ? 0 : infinity; }
  [[nodiscard]] double closing_iterations() const override { return in_double_ ? 3 : 7; }

  void prepare(Run& run) override {
    if (state_ == State::ready) return;
    if (!layout_) layout_ = std::make_unique<const TrwsLayout<T>>(graph_.model(), run);
    const bool fresh = std::exchange(state_, State::broken) == State::broken;
    if (fresh) {
      passes_.reset();
      seams_ = TrwsSeams<double>(layout_->seam_ends);
      passes_ = with_kernels([&](auto bytes) { return TrwsKernels<bytes(), T>::passes(*layout_, in_double_, run); });
    }
    passes_->read_unaries(graph_.original().constant(), !fresh, run);
    state_ = State::ready;
  }

  /// Sums that overflow `float` would pass for proofs, so it starts again in `double` if the bound comes anywhere near
  /// them.
  [[nodiscard]] double iteration(Run& run) override {
    state_ = State::broken;
    pass(true, run);
    const double correction = pass(false, run);
    const double bound = team_of(run).sum(passes_->bound() + correction);
    if (in_double_ || std::abs(bound) < float_ceiling) {
      has_float_messages_ = !in_double_;
      state_ = State::ready;
      return bound;
    }
    run.require_memory(memory_.in_double, "trws in double");
    in_double_ = true;
    prepare(run);
    return iteration(run);
  }

  void insist_on(std::span<const Label> wanted) override {
    std::visit([&](auto* messages) { seams_.insist_on(wanted, messages); }, passes_->messages());
  }

  [[nodiscard]] Labels decode(Run& run) override { return passes_->decode(run); }

  /// A message that has overflowed `float` forbids a label that is only very costly. So a certificate that reads such
  /// messages proves no more than `float_ceiling`.
  void certify(Run& run, Solution& best) const override {
    const auto raise = [&] {
      const double bound = passes_->certified_bound(seams_.split(1), run);
      best.lower_bound = std::max(best.lower_bound, has_float_messages_ ? std::min(bound, float_ceiling) : bound);
    };
    if (try_to_finish(raise)) return;
    best.skipped = {{"trws-bound", run.expired() ? "time" : "memory", "it takes one more pass, and that pass's front"}};
  }

  /// Whether a run has finished on the graph as it is now.
  [[nodiscard]] bool is_ready() const { return state_ == State::ready && graph_.is_current(); }
  /// Requires `is_ready()`.
  [[nodiscard]] std::vector<double> label_bounds(Run& run) const { return passes_->label_bounds(run); }

 private:
  static constexpr double float_ceiling = 1e30;

  /// `stale` messages are for other unaries, and `broken` ones of no use.
  enum class State : std::uint8_t { broken, stale, ready };

  /// Returns what the trade with other ranks adds to its bound.
  double pass(bool forward, Run& run) {
    passes_->pass(forward, run);
    return std::visit([&](auto* messages) { return seams_.trade(team_of(run), forward, messages); },
                      passes_->messages());
  }

  MessageGraph<T> graph_;
  TrwsMemory memory_;
  std::unique_ptr<const TrwsLayout<T>> layout_;
  std::unique_ptr<TrwsPasses> passes_;
  TrwsSeams<double> seams_;
  State state_ = State::broken;
  bool in_double_ = std::same_as<T, double>;
  bool has_float_messages_ = false;  // Whether the last iteration was in `float`.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
