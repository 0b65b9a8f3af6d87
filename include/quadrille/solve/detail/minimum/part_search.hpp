// The search for the optimum of one connected model of tables, in rounds of growing effort. Each round shares its
// effort among the methods by what they have gained of late.
//
// Effort is counted in the operations of the cost model. Short of a time limit it is never timed, so results repeat.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "quadrille/elimination/detail/clauses/clause_search.hpp"
#include "quadrille/search/detail/arc_search.hpp"
#include "quadrille/search/detail/branch_and_bound.hpp"
#include "quadrille/search/detail/cycle_bound.hpp"
#include "quadrille/search/detail/population.hpp"
#include "quadrille/solve/detail/minimum/context.hpp"
#include "quadrille/solve/detail/minimum/regions.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A method's part of the effort of a round. It grows while the method pays, and shrinks while it does not.
struct Share {
  double now, least, most = 1;
  bool pays = false;

  void record(bool paid) {
    pays = paid;
    now = paid ? std::min(most, 2 * now) : std::max(least, now / 4);
  }
};

/// Members that do work throw `Stopped` when the run ends, and keep what they had found.
QUADRILLE_ON_DEMAND
class PartSearch {
 public:
  PartSearch(Component part, MinimizeContext& context)
      : variables_(std::move(part.variables)),
        model_(std::move(part.model)),
        context_(&context),
        random_(context.seed) {
    labels_.assign(model_.size(), 0);
    energy_ = energy_of(model_, labels_);
    for (const CostTable& table : model_.tables) bound_ += merge_all<MinSum>(table.costs);
    floor_ = bound_;
  }

  [[nodiscard]] std::span<const int> variables() const { return variables_; }
  [[nodiscard]] std::span<const int> labels() const { return labels_; }
  [[nodiscard]] double energy() const { return energy_; }
  [[nodiscard]] double bound() const { return bound_; }
  [[nodiscard]] bool solved() const { return bound_ >= energy_ && (energy_ < infinity || bound_ == infinity); }

  /// While none is finite, the latest labels are kept as a hint.
  void offer(std::vector<int> labels) {
    const double energy = energy_of(model_, labels);
    if (energy > energy_) return;
    energy_ = energy;
    labels_ = std::move(labels);
  }

  /// Looks for an order below `hopeless` operations, and eliminates exactly if that takes no more than `effort`.
  void try_exact(double effort, double hopeless) {
    if (solved()) return;
    const Structure structure = structure_of(model_);
    if (!order_ || order_->operations > effort) {
      auto order =
          find_order(structure, {.seed = random_.bits()}, context_->run, {ordering_.now * effort / 8, hopeless});
      ordering_.record(order &&
                       (order->operations < 1000 * effort || !order_ || 2 * order->operations < order_->operations));
      if (order && (!order_ || order->operations < order_->operations)) order_ = std::move(order);
    }
    if (!order_ || order_->operations > effort) return;
    const ExactPlan plan = plan_exact(structure, *order_, Query::minimum, context_->run.memory_left(), effort);
    if (plan.bytes > context_->run.memory_left() || plan.operations > effort) return;
    note_method(context_->report, "exact");
    ExactAnswer answer = solve_exact(model_, plan, Query::minimum, context_->run);
    if (answer.cost < infinity) offer(std::move(answer.labels));
    bound_ = energy_;
  }

  /// One round. `horizon` is all the effort that may still come. Labellings of `cutoff` or more are of no interest.
  void advance(double effort, double horizon, double cutoff) {
    cutoff_ = cutoff;
    if (energy_ == infinity) satisfy(effort / 2);
    // Mini-buckets need some order however costly, but only of a model that is small and narrow enough to search.
    if (is_open() && (order_ || !std::exchange(ordered_, true))) {
      try_exact(std::min(2 * effort, horizon), model_.size() > most_searched ? 64 * horizon : widest_searched);
    }
    if (is_open()) search_arcs(effort, horizon);
    if (is_open() && order_) search_buckets(effort, horizon);
    if (is_open() && energy_ < infinity) anneal(effort);
    if (is_open() && energy_ < infinity) improve_regions(effort);
    if (is_open() && energy_ < infinity) tighten(effort);
  }

 private:
  static constexpr int most_searched = 1 << 14;
  static constexpr double widest_searched = 1e50;

  /// The energy that a labelling must be below to matter.
  [[nodiscard]] double wanted() const { return std::min(energy_, rounded_up(cutoff_)); }
  [[nodiscard]] bool is_open() const { return !solved() && bound_ < wanted(); }
  [[nodiscard]] bool is_whole(double energy) const { return std::isfinite(energy) && context_->proof.is_whole(energy); }

  [[nodiscard]] double rounded_up(double bound) const {
    return is_whole(bound) ? std::ceil(bound - context_->proof.margin(bound)) : bound;
  }

  /// A little below `wanted`. That spares a search all ties, which rounding would make look better.
  [[nodiscard]] double limit() const {
    const double energy = wanted();
    if (is_whole(energy)) return energy - 1 + context_->proof.margin(energy);
    return energy < infinity ? energy - 1e-12 * (energy - floor_) - 4e-16 * std::abs(energy) : infinity;
  }

  void raise(double bound) { bound_ = std::max(bound_, bound >= limit() ? wanted() : rounded_up(bound)); }

  /// Whether the clauses fit half of the memory that is left, with those that will be learned.
  [[nodiscard]] bool make_clauses() {
    Run& run = context_->run;
    try {
      clauses_ = std::make_unique<ClauseSearch<>>(model_, labels_, run, run.memory_left() / 2);
    } catch (const LimitExceeded&) {
      return false;
    }
    (void)reserve(clauses_->engine().bytes());
    return true;
  }

  void satisfy(double effort) {
    if (solved() || (!clauses_ && !make_clauses())) return;
    note_method(context_->report, "clauses");
    const ClauseSearch<>::Outcome outcome = clauses_->search(effort, context_->run);
    if (outcome == ClauseSearch<>::Outcome::impossible) bound_ = infinity;
    if (outcome == ClauseSearch<>::Outcome::found) offer(clauses_->labels());
  }

  void anneal(double effort) {
    Run& run = context_->run;
    if (!annealer_ && !reserve(Annealer<>::bytes(model_.size(), model_bytes(), run.threads().count))) return;
    note_method(context_->report, "annealing");
    // Once it has shown that it suits the model, it has the effort that no proof can use.
    annealing_.least = annealing_suits_ && !arc_search_.pays && !bucket_search_.pays ? 1 : 1.0 / 16;
    annealing_.now = std::max(annealing_.now, annealing_.least);
    if (!annealer_) annealer_ = std::make_unique<Annealer<>>(model_, random_.bits());
    const double before = energy_;
    offer(annealer_->improve(labels_,
                             annealing_.now * effort * (run.seconds_left() < infinity ? run.threads().count : 1), run));
    annealing_gain_ = (before - energy_) / annealing_.now;
    annealing_.record(energy_ < before);
    annealing_suits_ = annealing_suits_ || energy_ < before;
  }

  void improve_regions(double effort) {
    note_method(context_->report, "regions");
    const double before = energy_;
    regions_.improve(model_, labels_, region_search_.now * effort, random_, context_->run,
                     [&](std::vector<int> labels) { offer(std::move(labels)); });
    // Large regions mend what a population that has stalled cannot.
    region_search_.least = regions_.are_large() && annealing_gain_ == 0 && !bucket_search_.pays ? 1.0 / 3 : 1.0 / 32;
    region_search_.record((before - energy_) / region_search_.now > 4 * annealing_gain_);
  }

  void tighten(double effort) {
    constexpr double most_bytes = 1 << 27;
    if (!cycles_) cycle_bytes_ = std::min(most_bytes, 40 * model_bytes());
    if (!cycles_ && !(CycleBound<>::takes(model_) && 3 * model_bytes() < cycle_bytes_ && reserve(cycle_bytes_))) return;
    note_method(context_->report, "cycles");
    context_->run.begin("cycles");
    if (!cycles_) cycles_ = std::make_unique<CycleBound<>>(model_, energy_ - floor_);
    const double gap = energy_ - cycles_->bound();
    cycles_->tighten(tightening_.now * effort, cycle_bytes_, context_->run);
    raise(cycles_->bound());
    // A bound that stays far off is of little use, and one that is near needs no more.
    const double left = energy_ - cycles_->bound();
    tightening_.record(left < 0.7 * gap && left > 2e-3 * (energy_ - floor_));
  }

  void search_arcs(double effort, double horizon) {
    constexpr double most_bytes = 1 << 28;
    if (!arcs_ && (ArcSearch<>::bytes(model_) > most_bytes || !reserve(ArcSearch<>::bytes(model_)))) return;
    note_method(context_->report, "arcs");
    context_->run.begin("arcs");
    if (!arcs_) arcs_ = std::make_unique<ArcSearch<>>(model_);
    double left = arc_search_.now * effort;
    arc_effort_ += left;
    while (std::optional<std::vector<int>> labels = arcs_->next(limit(), left, context_->run))
      offer(std::move(*labels));
    raise(arcs_->bound());
    arc_search_.record(arc_effort_ < 4 * horizon * arcs_->share_done());
  }

  /// It starts afresh each time, so it waits until its share is four times what it last had.
  void search_buckets(double whole_effort, double horizon) {
    const double effort = bucket_search_.now * whole_effort;
    if (effort < 4 * bucket_effort_ || (effort > horizon && bucket_effort_ > 0)) return;
    bucket_effort_ = effort;
    const TableModel model = renumbered(model_, order_->variables);
    const auto [terms, cost] = affordable_terms(model, order_->largest_table / 2, effort, context_->run);
    note_method(context_->report, "minibucket");
    WorkMeter meter(context_->run, "minibucket", 2 * cost.operations());
    const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
    raise(pass.bound());
    if (bound_ == infinity) return;
    offer(by_variable(pass.greedy_labels(), order_->variables));
    if (!is_open()) return;

    note_method(context_->report, "search");
    BranchAndBound<>::Outcome outcome = BranchAndBound(model, pass, std::min(0x1p28, context_->run.memory_left() / 4))
                                            .search(limit(), effort / 2, context_->run);
    const bool optimal = !outcome.labels.empty();
    if (optimal) offer(by_variable(std::move(outcome.labels), order_->variables));
    raise(optimal ? energy_ : outcome.bound);
    // It pays if gains like this one, for each doubling of the effort, would close the gap in time. A short turn has
    // the benefit of the doubt, since a search often ends all at once.
    const double gain = outcome.bound - std::exchange(bucket_bound_, outcome.bound);
    const double gap = wanted() - outcome.bound;
    const bool leads = !cycles_ || outcome.bound >= cycles_->bound();
    bucket_search_.record(effort < 0x1p28 || (leads && gain * std::log2(1 + horizon / effort) > gap));
  }

  [[nodiscard]] double model_bytes() const {
    double entries = 0;
    for (const CostTable& table : model_.tables) entries += static_cast<double>(table.costs.size());
    return table_bytes(static_cast<double>(model_.tables.size()), entries);
  }

  /// Takes memory for a method that keeps its state, if half of what is left holds it.
  [[nodiscard]] bool reserve(double bytes) {
    if (2 * bytes > context_->run.memory_left()) return false;
    reserved_.push_back(std::make_unique<Run::Reservation>(context_->run, bytes));
    return true;
  }

  std::vector<int> variables_;
  TableModel model_;
  MinimizeContext* context_;
  Random random_;
  std::vector<int> labels_;
  double energy_ = infinity;
  double bound_ = 0, floor_ = 0, cutoff_ = infinity;
  std::vector<std::unique_ptr<Run::Reservation>> reserved_;

  Share annealing_{1.0 / 4, 1.0 / 16}, region_search_{1.0 / 16, 1.0 / 32}, ordering_{1, 1.0 / 4};
  Share tightening_{1.0 / 8, 1.0 / 64, 1.0 / 4}, arc_search_{1.0 / 8, 1.0 / 128, 2}, bucket_search_{1, 1.0 / 64, 2};
  std::unique_ptr<ClauseSearch<>> clauses_;
  std::unique_ptr<Annealer<>> annealer_;
  Regions<> regions_;
  std::unique_ptr<CycleBound<>> cycles_;
  std::unique_ptr<ArcSearch<>> arcs_;
  std::optional<EliminationOrder> order_;
  bool ordered_ = false, annealing_suits_ = false;
  double annealing_gain_ = 0;  // In its last turn, for a whole share.
  double cycle_bytes_ = 0, arc_effort_ = 0, bucket_effort_ = 0, bucket_bound_ = -infinity;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
