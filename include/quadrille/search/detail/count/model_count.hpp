// What a plan calls to sum a model with hard constraints by search: an exact count, or an estimate by sampling.
#pragma once

#include "quadrille/search/detail/count/branching.hpp"
#include "quadrille/search/detail/count/count_sampler.hpp"
#include "quadrille/search/detail/count/preprocessing.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Efforts are in the operations of the cost model. Members that work throw `Stopped` when the run ends, and
/// `LimitExceeded` if they would pass the bytes that they were given. After either, only `log_z_lower` may be called.
QUADRILLE_ON_DEMAND
class ModelCount {
 public:
  /// What it takes beside the bytes that it is given.
  [[nodiscard]] static double least_bytes(const TableModel& model) { return charged(7 * bytes_of(model)); }

  /// The model must be simplified, and `order` an order of elimination for it. It spends up to `effort` on preparing
  /// the model, of which it keeps its own copy.
  ModelCount(const TableModel& model, std::span<const int> order, Query query, double effort, double bytes, Run& run)
      : query_(query), bytes_(bytes), run_(run), model_(clausal_form(model, run)) {
    WorkMeter meter(run, "search", effort);
    set_aside_implied_nogoods(model_, std::min(effort / 2, 0x1p29), bytes, meter);
    const Structure structure = structure_of(model_, run);
    // The nogoods of a formula link far fewer variables than its tables did.
    const bool is_formula = model_.nogoods.size() > std::ssize(model_.rest.tables);
    std::vector<int> own;
    if (is_formula) own = any_order(structure, {}, run, std::min(effort / 2, 0x1p26)).variables;
    rule_ = branching_along(structure, own.empty() ? order : own, run);
  }
  ModelCount(const ModelCount&) = delete;
  ModelCount& operator=(const ModelCount&) = delete;

  /// Goes on with the count for `effort`, or until `seconds` have passed. Returns the answer if that ends it; if not,
  /// a later call goes on from there.
  [[nodiscard]] std::optional<ExactAnswer> count(double effort, double seconds = infinity) {
    if (!counter_) counter_.emplace(model_, rule_, query_, bytes_, run_);
    Run part(run_, seconds);
    WorkMeter meter(part, "search", effort);
    std::optional<double> cost;
    try {
      cost = counter_->count(effort, meter);
    } catch (const Stopped&) {
      if (run_.expired()) throw;  // Otherwise it was the meter, between two steps.
    }
    if (!cost) return std::nullopt;
    log_z_lower_ = -*cost;
    const bool has_marginals = query_ == Query::marginals && *cost < infinity;
    return ExactAnswer{*cost, {}, has_marginals ? counter_->marginals() : Distributions()};
  }

  /// ln of what the count has summed so far.
  [[nodiscard]] double log_z_lower() const { return std::max(log_z_lower_, counter_ ? -counter_->bound() : -infinity); }

  /// Gives up the count, whose memory it needs, and samples for a finite `effort`. It returns what it has if `seconds`,
  /// the run or the memory end first.
  [[nodiscard]] SampledSum sample(double effort, std::uint64_t seed, double seconds = infinity) {
    log_z_lower_ = log_z_lower();
    counter_.reset();
    Counter counter(model_, rule_, query_, bytes_, run_);
    CountSampler sampler(counter, query_, seed);
    Run part(run_, seconds);
    WorkMeter meter(part, "search", effort);
    try {
      try_to_finish([&] { sampler.run(effort, meter); });
    } catch (const LimitExceeded&) {
      if (sampler.result().samples == 0) throw;
    }
    return sampler.result();
  }

  /// How often the count has filled its memory.
  [[nodiscard]] int evictions() const { return counter_ ? counter_->evictions() : 0; }

 private:
  Query query_;
  double bytes_;
  Run& run_;
  ClausalModel model_;
  BranchingRule rule_;
  std::optional<Counter<>> counter_;
  double log_z_lower_ = -infinity;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
