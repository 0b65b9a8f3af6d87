// The search for the optimum of one connected model of tables, in rounds of growing effort.
//
// Effort is counted in table entries, of about a nanosecond each, and never timed: results repeat.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/solve/detail/minimum/annealing.hpp"
#include "quadrille/solve/detail/minimum/branch_and_bound.hpp"
#include "quadrille/solve/detail/minimum/clause_search.hpp"
#include "quadrille/solve/detail/minimum/context.hpp"
#include "quadrille/transform/detail/simplification.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The model on the `region` alone, with all other variables held at their labels. `touching` lists its tables.
QUADRILLE_ON_DEMAND
TableModel model_of_region(const TableModel& model, std::span<const int> region, std::span<const int> touching,
                           std::vector<int> labelling) {
  TableModel slice;
  std::vector<int> number(model.size(), -1);
  for (const int variable : region) {
    number[variable] = slice.size();
    slice.labels.push_back(model.labels[variable]);
    labelling[variable] = 0;
  }
  for (const int index : touching) {
    const CostTable& table = model.tables[index];
    CostTable& part = slice.tables.emplace_back();
    std::copy_if(table.scope.begin(), table.scope.end(), std::back_inserter(part.scope),
                 [&](int v) { return number[v] >= 0; });
    part.costs = gather(std::span(table.costs).subspan(offset_of(model.labels, table.scope, labelling)),
                        offsets_in(model.labels, table.scope, part.scope));
    for (int& variable : part.scope) variable = number[variable];
  }
  return slice;
}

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

  /// Looks for an order, and eliminates exactly if that takes no more than `effort`.
  void try_exact(double effort) {
    if (solved()) return;
    const Structure structure = structure_of(model_);
    if (!order_ || (order_->operations > effort && order_->operations < effort * within_reach)) {
      // Mini-buckets need some order however costly, but only of a model that is small enough to search.
      const double hopeless = model_.size() > most_searched ? effort * 64 : infinity;
      auto order = find_order(structure, {.seed = random_.bits()}, context_->run, {effort / 8, hopeless});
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

  /// One round of every method. Labellings of `cutoff` or more are of no interest.
  void advance(double effort, double cutoff) {
    if (energy_ == infinity) satisfy(effort / 2);
    try_exact(effort);
    if (!solved() && energy_ < infinity) anneal(effort / 6);
    if (!solved() && energy_ < infinity) improve(effort / 8);
    if (!solved() && order_) branch(effort, cutoff);
  }

 private:
  static constexpr int most_searched = 1 << 14;
  static constexpr double within_reach = 0x1p30;  // Past this many times the effort, a better order is of no help.

  void satisfy(double effort) {
    if (solved()) return;
    note_method(context_->report, "clauses");
    if (!clauses_) clauses_ = std::make_unique<ClauseSearch<>>(model_, labels_, context_->run);
    const ClauseSearch<>::Outcome outcome = clauses_->search(effort, context_->run);
    if (outcome == ClauseSearch<>::Outcome::impossible) bound_ = infinity;
    if (outcome == ClauseSearch<>::Outcome::found) offer(clauses_->labels());
  }

  void branch(double effort, double cutoff) {
    const TableModel model = renumbered(model_, order_->variables);
    double terms = 0;
    double operations = 0;
    for (double more = 4; more <= order_->largest_table; more *= 2) {
      const MiniBucketCost cost(model, more);
      if (terms > 0 && (8 * cost.operations() > effort || 2 * cost.bytes(true) > context_->run.memory_left())) break;
      terms = more;
      operations = cost.operations();
    }
    note_method(context_->report, "minibucket");
    WorkMeter meter(context_->run, "minibucket", 2 * operations);
    const MiniBucketPass pass(model, std::max(terms, 1.0), Relaxation::minimum, meter);
    bound_ = std::max(bound_, pass.bound());
    if (bound_ == infinity) return;
    offer(by_variable(pass.greedy_labels(), order_->variables));

    // The slack spares the search all ties, which rounding would make look better.
    const double wanted = std::min(cutoff, energy_);
    const double limit = wanted < infinity ? wanted - 1e-12 * std::max(1.0, std::abs(wanted)) : infinity;
    BranchAndBound<>::Outcome outcome{bound_};
    if (bound_ < limit) {
      note_method(context_->report, "search");
      outcome = BranchAndBound(model, pass, context_->run.memory_left() / 4).search(limit, effort / 2, context_->run);
    }
    const bool optimal = !outcome.labels.empty();
    if (optimal) offer(by_variable(std::move(outcome.labels), order_->variables));
    bound_ = std::max(bound_, outcome.bound >= limit ? wanted : outcome.bound);
    if (optimal && meets_bound(energy_, bound_)) bound_ = energy_;
  }

  void anneal(double effort) {
    note_method(context_->report, "annealing");
    const Annealing annealing(model_, context_->run);
    for (const double heat : {0.5, 0.2}) offer(annealing.cool(labels_, heat, effort / 2, Random(random_.bits())));
  }

  /// Solves random connected regions exactly, as large as a small elimination allows.
  void improve(double effort) {
    note_method(context_->report, "regions");
    const VariableIndex<> uses(model_.size(), model_.tables.size(),
                               [&](std::size_t t) { return Scope(model_.tables[t].scope); });
    while (effort > 0) {
      const auto [region, touching] = grow_region(uses);
      const Simplification slice(model_of_region(model_, region, touching, labels_), Query::minimum, true,
                                 &context_->run);
      const Structure structure = structure_of(slice.model());
      const double affordable = 2 * cost_model::region_table * static_cast<double>(touching.size());
      const auto order = find_order(structure, {.heuristic = OrderHeuristic::min_fill, .restarts = 0}, context_->run,
                                    {.hopeless = affordable});
      effort -= affordable / 2 + (order ? order->operations : 0) + 10.0 * static_cast<double>(model_.tables.size());
      region_size_ = std::clamp<double>(region_size_ * (order ? 1.1 : 0.8), 1, model_.size());
      if (!order || slice.infeasible()) continue;
      const ExactPlan plan = plan_exact(structure, *order, Query::minimum, infinity, 0);
      if (plan.bytes > context_->run.memory_left()) continue;
      const std::vector<int> found =
          slice.labels(solve_exact(slice.model(), plan, Query::minimum, context_->run).labels);
      std::vector<int> labels = labels_;
      for (std::size_t k = 0; k < region.size(); ++k) labels[region[k]] = found[k];
      offer(std::move(labels));
    }
  }

  /// The variables of a region, and the tables on any of them.
  [[nodiscard]] std::pair<std::vector<int>, std::vector<int>> grow_region(const VariableIndex<>& uses) {
    std::vector<int> region;
    std::vector<int> touching;
    std::vector<bool> met(model_.size());
    std::vector<bool> touched(model_.tables.size());
    std::vector<int> frontier = {static_cast<int>(random_.below(met.size()))};
    met[frontier[0]] = true;
    while (!frontier.empty() && static_cast<double>(region.size()) < region_size_) {
      std::swap(frontier[random_.below(frontier.size())], frontier.back());
      region.push_back(frontier.back());
      frontier.pop_back();
      for (const auto [t, position] : uses[region.back()]) {
        if (!touched[t]) touching.push_back(static_cast<int>(t));
        touched[t] = true;
        for (const int other : model_.tables[t].scope) {
          if (!met[other]) frontier.push_back(other);
          met[other] = true;
        }
      }
    }
    return {std::move(region), std::move(touching)};
  }

  std::vector<int> variables_;
  TableModel model_;
  MinimizeContext* context_;
  Random random_;
  std::vector<int> labels_;
  double energy_ = infinity;
  double bound_ = 0;
  double region_size_ = 40;
  std::optional<EliminationOrder> order_;
  std::unique_ptr<ClauseSearch<>> clauses_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
