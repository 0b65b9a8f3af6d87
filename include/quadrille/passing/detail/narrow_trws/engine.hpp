// TRW-S with a byte for each label of each edge, and sums of 16 bits.
//
// Any messages at all are a reparametrisation, so rounding costs tightness but not truth. A pass is exact on the
// rounded costs, and its bound less the greatest effect of that rounding holds for the model's own. Where there is any
// such rounding, the certificate gives a better bound: one more pass, in `double`, on the model's own costs.
#pragma once

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/passing/detail/narrow_trws/state.hpp"
#include "quadrille/passing/detail/trws_engine.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/narrow_trws/kernels.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
class NarrowTrws final : public TrwsEngine {
 public:
  /// For a plan of the same graph with other unaries.
  [[nodiscard]] bool keeps_messages_under(const NarrowTrwsPlan& plan) const { return plan.scale == state_.plan.scale; }

  void follow(NarrowTrwsPlan plan) {
    state_.plan = std::move(plan);
    has_unaries_ = false;
  }

  [[nodiscard]] double bytes() const override { return state_.plan.bytes(); }
  [[nodiscard]] double slack() const override {
    return (unary_error_ + state_.layout->terms.error()) / state_.plan.scale;
  }
  [[nodiscard]] double closing_iterations() const override { return slack() > 0 ? 6 : 2; }

  void prepare(Run& run) override {
    if (!has_messages_) clear_messages(run);
    if (!has_unaries_) read_unaries(run);
  }

  [[nodiscard]] double iteration(Run& run) override {
    const Team& team = team_of(run);
    (void)pass(true, run);
    seams_.trade(team, true, state_.messages.data());
    const auto units = static_cast<double>(pass(false, run));
    return team.sum(floor_ + (units + seams_.trade(team, false, state_.messages.data())) / state_.plan.scale);
  }

  void insist_on(std::span<const Label> wanted) override { seams_.insist_on(wanted, state_.messages.data()); }

  [[nodiscard]] Labels decode(Run& run) override {
    // Where all labels of a variable are forbidden, the padding of its row would be as good as they are.
    if (floor_ == infinity) return Labels::Zero(state_.plan.model.variables);
    Labels labels(state_.plan.model.variables);
    make_scratch(run);
    state_.layout->pass(true, run, [&](const Tile& tile, int worker) {
      with_kernels(
          [&](auto bytes) { NarrowTrwsKernels<bytes()>::choose(state_, tile, labels.data(), scratch_[worker]); });
    });
    return labels;
  }

  void certify(Run& run, Solution& best) const override {
    try_to_finish([&] {
      const SeamCosts seams = seams_.split(1 / state_.plan.scale);
      const double bound =
          with_kernels([&](auto bytes) { return NarrowTrwsKernels<bytes()>::certificate(state_, seams, run); });
      best.lower_bound = std::max(best.lower_bound, bound);
    });
  }

  /// On a grid it goes down only as far as the changes reach, which is seldom more than a few rows.
  [[nodiscard]] Labels decode_again(const Labels& earlier, Run& run) override {
    const NarrowTrwsPlan& plan = state_.plan;
    if (plan.grid == nullptr || floor_ == infinity) return decode(run);
    const int columns = plan.grid->columns();
    const Variable reach = std::ranges::max(state_.layout->planes, {}, &NarrowLayout::Plane::stride).stride;
    Labels labels = earlier;
    std::int64_t unsettled = plan.shared[0];  // No variable from here on has cause to change.
    for (Variable first = 0; first < std::min<std::int64_t>(unsettled, labels.size()); first += columns) {
      if (first > labels.size() / 4) return decode(run);  // That has threads, and overlaps the rows.
      const Tile row{first, 1, 0, columns, columns};
      with_kernels([&](auto bytes) { NarrowTrwsKernels<bytes()>::choose(state_, row, labels.data(), scratch_[0]); });
      if ((labels.segment(first, columns) != earlier.segment(first, columns)).any())
        unsettled = std::max(unsettled, std::int64_t{first} + columns + reach);
    }
    return labels;
  }

 private:
  void clear_messages(Run& run) {
    seams_ = TrwsSeams<std::uint8_t>(state_.layout.emplace(state_.plan, run).seam_ends);
    auto& messages = state_.messages;
    resize_in_large_pages(messages, state_.plan.edges * state_.plan.pitch);
    parallel_pieces(messages.size(), 1 << 21, run.threads(), [&](std::size_t begin, std::size_t end, int worker) {
      run.check(worker);
      std::fill_n(&messages[begin], end - begin, 0);
    });
    has_messages_ = true;
  }

  void read_unaries(Run& run) {
    const NarrowTrwsPlan& plan = state_.plan;
    const std::size_t variables = plan.model.variables;
    floor_ = plan.model.constant;
    unary_error_ = plan.byte_factor % 256 == 0 ? 0 : static_cast<double>(variables);  // The product is rounded.
    state_.place_unaries();
    const std::size_t piece = 1 + (1 << 18) / plan.pitch;
    std::vector<RoundedRows> pieces(plan.cells != nullptr ? 0 : (variables + piece - 1) / piece);
    parallel_for(pieces.size(), run.threads(), [&](std::size_t k, int worker) {
      run.check(worker);
      const auto begin = static_cast<Variable>(k * piece);
      const auto end = static_cast<Variable>(std::min(variables, (k + 1) * piece));
      pieces[k] =
          with_kernels([&](auto bytes) { return NarrowTrwsKernels<bytes()>::round_unaries(state_, begin, end); });
    });
    for (const RoundedRows& rows : pieces) {
      floor_ += rows.floor;
      unary_error_ += rows.error;
    }
    has_unaries_ = true;
  }

  void make_scratch(const Run& run) {
    while (std::ssize(scratch_) < run.threads().count) scratch_.emplace_back(state_.plan);
  }

  /// Returns its bound, in units above the floor. A pass that is stopped leaves messages as good as any.
  [[nodiscard]] std::int64_t pass(bool forward, Run& run) {
    make_scratch(run);
    for (NarrowScratch& scratch : scratch_) scratch.bound = 0;
    state_.layout->pass(forward, run, [&](const Tile& tile, int worker) {
      with_kernels([&](auto bytes) { NarrowTrwsKernels<bytes()>::update(state_, tile, forward, scratch_[worker]); });
    });
    std::int64_t bound = 0;
    for (const NarrowScratch& scratch : scratch_) bound += scratch.bound;
    return bound;
  }

  NarrowState state_;
  TrwsSeams<std::uint8_t> seams_;
  std::vector<NarrowScratch> scratch_;
  double floor_ = 0;        // The constant, and what was taken out of the unaries before they were rounded.
  double unary_error_ = 0;  // In units.
  bool has_messages_ = false, has_unaries_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
