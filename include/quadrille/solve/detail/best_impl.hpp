// The plan of `best_labellings`.
#pragma once

#include <array>
#include <queue>
#include <set>
#include <tuple>

#include "quadrille/elimination/detail/order_impl.hpp"
#include "quadrille/elimination/detail/table_solver.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/search/detail/best_first.hpp"
#include "quadrille/solve/best.hpp"
#include "quadrille/solve/detail/plan.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Extends the answer of `minimize` to a list.
template <Cost T>
class Ranker {
 public:
  Ranker(const FactorGraph<T>& graph, std::size_t count, Ranking& result, Run& run)
      : graph_(graph),
        count_(count),
        result_(result),
        run_(run),
        proof_(graph),
        proved_(count == 1 && result.status == Status::exact) {
    offer(result.labels);
  }

  void solve() {
    static constexpr auto plan = std::to_array<Stage<Ranker>>({
        {"neighbours", &Ranker::has_room, &Ranker::neighbour_cost, &Ranker::add_neighbours},
        {"best-first", &Ranker::has_optimum, &Ranker::search_cost, &Ranker::search},
    });
    run_plan(plan, *this, run_, result_);
    for (const auto& [energy, labels] : list_) {
      result_.labellings.push_back(first_labels(labels.data(), graph_.variable_count()));
      result_.energies.push_back(energy);
    }
    result_.labels = result_.labellings.front();
    result_.energy = result_.energies.front();
    result_.lower_bound = std::min(result_.lower_bound, result_.energy);
    if (result_.status == Status::exact && !proved_) result_.stop = Stop::iterations;
    result_.status = proved_ ? Status::exact : Status::approximate;
  }

  [[nodiscard]] bool done() const { return proved_; }

 private:
  [[nodiscard]] bool has_room() { return count_ > 1; }
  [[nodiscard]] bool has_optimum() { return result_.status == Status::exact; }
  [[nodiscard]] Estimate neighbour_cost() {
    return {0, 12 * static_cast<double>(graph_.total_labels()) + 16 * static_cast<double>(count_)};
  }
  [[nodiscard]] Estimate search_cost() { return {0, bytes_before_messages(graph_, Query::minimum)}; }

  /// The energy that a labelling must be below to join the list.
  [[nodiscard]] double limit() const { return list_.size() < count_ ? infinity : list_.rbegin()->first; }

  void offer(const Labels& labels) {
    const double energy = energy_of(graph_, labels, run_);
    if (energy < limit()) list_.emplace(energy, std::vector<Label>(labels.data(), labels.data() + labels.size()));
    if (list_.size() > count_) list_.erase(std::prev(list_.end()));
  }

  /// Offers the best of the labellings that differ from the first in one variable.
  void add_neighbours() {
    Labels labels = result_.labels;
    std::vector<double> changes = all_unaries<double>(graph_);
    std::vector<Label> own;
    graph_.for_each_factor([&](const Factor<T>& factor) {
      own.clear();
      for (const Variable v : factor.scope) own.push_back(labels[v]);
      for (std::size_t i = 0; i < own.size(); ++i) {
        const Variable v = factor.scope[i];
        run_.tick(10.0 * graph_.label_count(v) * static_cast<double>(own.size()));
        for (own[i] = 0; own[i] < graph_.label_count(v); ++own[i])
          changes[graph_.label_start(v) + own[i]] += factor.weight * factor.potential(own);
        own[i] = labels[v];
      }
    });
    std::priority_queue<std::tuple<double, Variable, Label>> cheapest;
    for (Variable v = 0; v < graph_.variable_count(); ++v) {
      const double* const costs = &changes[graph_.label_start(v)];
      for (Label l = 0; l < graph_.label_count(v); ++l) {
        if (l != labels[v] && costs[l] < infinity) cheapest.emplace(costs[l] - costs[labels[v]], v, l);
        if (cheapest.size() >= count_) cheapest.pop();
      }
    }
    for (; !cheapest.empty(); cheapest.pop()) {
      const auto [change, v, label] = cheapest.top();
      run_.tick(10.0 * static_cast<double>(graph_.factor_count() + labels.size()));
      const Label before = std::exchange(labels[v], label);
      offer(labels);
      labels[v] = before;
    }
    note_method(result_, "neighbours");
  }

  /// In rounds of growing effort, each with larger mini-buckets. With no time limit it gives up after some seconds.
  void search() {
    const Run::Reservation held(run_, search_cost().bytes);
    const Simplification simplified(tabulate(graph_, Query::minimum, infinity, &run_), Query::minimum, true, &run_);
    const EliminationOrder order = any_order(structure_of(simplified.model()), {}, run_);
    const TableModel model = renumbered(simplified.model(), order.variables);
    note_method(result_, "best-first");
    const double last_effort = run_.seconds_left() < infinity ? 0x1p60 : 0x1p32;
    double last_terms = 0;
    for (int exponent = 24; exponent <= std::ilogb(last_effort) && !proved_; exponent += 2) {
      const double effort = std::ldexp(1.0, exponent);
      const auto [terms, cost] = affordable_terms(model, order.largest_table, effort, run_);
      WorkMeter meter(run_, "best-first", effort);
      const MiniBucketPass pass(model, terms, Relaxation::minimum, meter);
      const Run::Reservation messages(run_, cost.bytes(true));
      BestFirst dives(simplified, model, order.variables, pass);
      // Larger mini-buckets cannot help once they are exact.
      double left = terms >= order.largest_table ? last_effort : effort;
      while (!(proved_ = proof_.within(0, limit(), dives.bound())) && left > 0 && dives.bytes() < run_.memory_left()) {
        const std::vector<int> labels = dives.dive(limit());
        if (!labels.empty()) offer(first_labels(labels.data(), graph_.variable_count()));
        left -= dives.work();
        meter.advance(dives.work());
      }
      if (terms >= order.largest_table || (std::exchange(last_terms, terms) == terms && left > 0)) return;
    }
  }

  const FactorGraph<T>& graph_;
  std::size_t count_;
  Ranking& result_;
  Run& run_;
  Proof proof_;
  bool proved_;
  std::set<std::pair<double, std::vector<Label>>> list_;
};

template <Cost T>
Ranking run_best(const FactorGraph<T>& graph, int count, const MinimizeOptions& options, Run& run) {
  require(count >= 1, "the count of labellings must be at least 1, not ", count);
  double most = 1;
  for (Variable v = 0; v < graph.variable_count(); ++v) most = std::min<double>(count, most * graph.label_count(v));
  const double bytes = most * (160 + 8.0 * graph.variable_count());
  run.require_memory(bytes, text("a list of ", count, " labellings"));
  const Run::Reservation held(run, bytes);
  Ranking result;
  Run first(run, run.seconds_left() / (count > 1 ? 2 : 1));
  static_cast<Solution&>(result) = run_minimize(graph, options, first);
  if (result.energy < infinity) Ranker<T>(graph, count, result, run).solve();
  settle_skipped(result);
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
