// The search for a cheap order of elimination.
#pragma once

#include <optional>
#include <tuple>

#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/core/detail/team.hpp"
#include "quadrille/elimination/detail/cluster_tree.hpp"
#include "quadrille/elimination/detail/greedy_order.hpp"
#include "quadrille/elimination/detail/order_annealing.hpp"
#include "quadrille/elimination/order.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Everything but `bytes`. Gives nothing once the operations pass `most`.
QUADRILLE_ON_DEMAND
std::optional<EliminationOrder> measure_order(const Structure& structure, std::vector<int> variables, double most,
                                              WorkMeter& meter) {
  EliminationOrder order;
  const bool within =
      visit_buckets(structure, variables, &meter.run(), [&](int variable, const std::vector<int>& separator) {
        const double entries = structure.labels[variable] * entries_over(structure.labels, separator);
        order.width = std::max(order.width, static_cast<int>(separator.size()));
        order.largest_table = std::max(order.largest_table, entries);
        order.operations += entries;
        meter.advance(8 * static_cast<double>(separator.size()));
        return order.operations <= most;
      });
  order.variables = std::move(variables);
  return within ? std::optional(std::move(order)) : std::nullopt;
}

/// Both are in the operations of `cost_model`.
struct OrderBudget {
  double effort = 4e9;         ///< The most that the automatic search spends on improving its first order.
  double hopeless = infinity;  ///< An order that costs more is of no interest.
};

/// Keeps the cheapest order of those that it is asked to try. Effort is counted, not timed, so results repeat.
QUADRILLE_ON_DEMAND
class OrderSearch {
 public:
  OrderSearch(const Structure& structure, std::uint64_t seed, OrderBudget budget, Run& run)
      : structure_(structure),
        neighbours_(neighbours_of(structure, &run)),
        random_(seed),
        budget_(budget),
        meter_(run, "order", budget.effort) {}

  [[nodiscard]] const std::optional<EliminationOrder>& best() const { return best_; }

  void try_named(OrderHeuristic heuristic, int restarts) {
    for (int attempt = 0; attempt <= restarts; ++attempt) {
      heuristic == OrderHeuristic::sweep ? try_sweep(attempt > 0) : try_greedy(heuristic, attempt > 0, infinity);
    }
  }

  /// The first orders of the automatic search.
  void start() {
    try_greedy(OrderHeuristic::min_fill, false, patience());
    if (!best_ || best_->operations > spent_) try_sweep(false);
  }

  /// Goes on, in rounds that double, until it has spent `effort` in all, or half of what its best order would cost.
  /// It gives up early on an order that is far out of reach and has stopped improving.
  void improve(double effort) {
    if (!best_ || best_->operations > beyond_annealing) return;
    const int sharers = std::min(team_of(meter_.run()).size(), 8);  // More ranks seldom divide the cost evenly.
    const auto affordable = [&] { return std::min(effort, best_->operations / 2 / sharers); };
    double round = std::max(spent_, 1e5);
    while (spent_ + round < affordable()) {
      if (best_->operations > 64 * effort && spent_ > 16 * std::max(spent_at_last_gain_, 4e6)) return;
      for (const double until = spent_ + round / 4; spent_ < std::min(until, affordable());) {
        try_greedy(random_.below(4) == 0 ? OrderHeuristic::min_degree : OrderHeuristic::min_fill, true, patience());
      }
      if (structure_.size() <= most_annealed_variables) anneal(std::min(round, affordable() - spent_));
      round *= 2;
    }
  }

 private:
  static constexpr double beyond_annealing = 0x1p60;
  static constexpr int most_annealed_variables = 1 << 13;

  // On a large grid the greedy orders are both slow to find and worse than a sweep.
  [[nodiscard]] double patience() const { return 2e7 + 100.0 * structure_.size(); }
  [[nodiscard]] double to_beat() const { return best_ ? best_->operations : budget_.hopeless; }
  [[nodiscard]] bool fits(double bytes) const { return charged(bytes) <= meter_.run().memory_left(); }

  void spend(double operations) {
    spent_ += operations;
    meter_.advance(operations);
  }

  void offer(std::vector<int> variables) {
    std::optional<EliminationOrder> order = measure_order(structure_, std::move(variables), to_beat(), meter_);
    if (order && (!best_ || std::tie(order->operations, order->width) < std::tie(best_->operations, best_->width))) {
      if (!best_ || order->operations < best_->operations / 2) spent_at_last_gain_ = spent_;
      best_ = std::move(order);
    }
  }

  void try_sweep(bool randomised) {
    spend(cost_model::greedy_step * 10 * structure_.size());
    if (!randomised) {
      offer(sweep_order(neighbours_, 0, meter_.run()));
      offer(variable_range(0, structure_.size()));
    } else if (structure_.size() > 0) {
      offer(sweep_order(neighbours_, static_cast<int>(random_.below(structure_.labels.size())), meter_.run()));
    }
  }

  void try_greedy(OrderHeuristic heuristic, bool randomised, double patience) {
    FillGraph graph(structure_.labels, neighbours_, meter_.run());
    std::vector<double> noise(structure_.labels.size(), 1);
    const double amplitude = randomised ? std::ldexp(1.0, -static_cast<int>(random_.below(6))) : 0;
    for (double& factor : noise) factor += amplitude * random_.uniform();
    const auto score = [&](int variable) {
      const auto degree = static_cast<double>(graph.degree(variable));
      const auto fill = static_cast<double>(graph.fill(variable));
      return noise[variable] * (heuristic == OrderHeuristic::min_fill ? fill + 1e-6 * degree : degree);
    };
    double counted = -10.0 * structure_.size();
    const auto admit = [&](int variable) {
      spend(cost_model::greedy_step * (graph.work() - std::exchange(counted, graph.work())));
      if (patience == infinity) meter_.run().require_memory(charged(graph.added_bytes()), "a greedy order");
      return graph.work() <= patience && fits(graph.added_bytes()) &&
             entries_over(structure_.labels, graph.neighbours(variable)) <= to_beat();
    };
    if (auto variables = greedy_order(graph, score, admit)) offer(std::move(*variables));
  }

  void anneal(double effort) {
    const double sweep_cost = cost_model::rotation * static_cast<double>(structure_.scopes.size());
    const int sweeps = static_cast<int>(effort / std::max(sweep_cost, 1e3));
    if (sweeps < 8 || !fits(ProductTree<>::bytes(structure_))) return;
    ProductTree tree(structure_, best_->variables, meter_.run());
    // A hot start finds another shape of tree, and a cool one polishes this one.
    const double first_beta = std::ldexp(0.5, static_cast<int>(random_.below(4)));
    constexpr double last_beta = 12;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      spend(sweep_cost);
      tree.sweep(first_beta + (last_beta - first_beta) * sweep / sweeps, random_);
    }
    offer(tree.order());
  }

  const Structure& structure_;
  Lists<> neighbours_;
  Random random_;
  OrderBudget budget_;
  WorkMeter meter_;
  double spent_ = 0, spent_at_last_gain_ = 0;
  std::optional<EliminationOrder> best_;
};

/// Gives nothing only if every order tried was hopeless. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
std::optional<EliminationOrder> find_order(const Structure& structure, const OrderOptions& options, Run& run,
                                           OrderBudget budget = {}) {
  if (!options.variables.empty()) {
    WorkMeter meter(run, "order", budget.effort);
    return measure_order(structure, options.variables, budget.hopeless, meter);
  }
  OrderSearch search(structure, options.seed, budget, run);
  if (options.heuristic == OrderHeuristic::automatic) {
    search.start();
    search.improve(budget.effort);
  } else {
    search.try_named(options.heuristic, options.restarts);
  }
  return search.best();
}

/// `find_order` with no order too costly to return.
QUADRILLE_ON_DEMAND
EliminationOrder any_order(const Structure& structure, const OrderOptions& options, Run& run,
                           double effort = OrderBudget().effort) {
  return find_order(structure, options, run, {.effort = effort}).value_or(EliminationOrder());
}

QUADRILLE_ON_DEMAND
void check_order_options(const OrderOptions& options, Variable variables) {
  require(options.restarts >= 0, "restarts must be at least 0, not ", options.restarts);
  if (options.variables.empty()) return;
  require(std::ssize(options.variables) == variables, "the order has ", options.variables.size(),
          " variables, but the graph has ", variables);
  std::vector<bool> seen(variables);
  for (const Variable variable : options.variables) {
    require(variable >= 0 && variable < variables, "the order: variable ", variable, " is out of range");
    require(!seen[variable], "variable ", variable, " is twice in the order");
    seen[variable] = true;
  }
}

/// The same options for a model whose variable k is `survivors[k]` of the graph. Selectors go last.
QUADRILLE_ON_DEMAND
OrderOptions restricted_to(OrderOptions options, std::span<const int> survivors) {
  if (options.variables.empty()) return options;
  const std::vector<int> position = positions_in(options.variables);
  options.variables = variable_range(0, static_cast<int>(survivors.size()));
  sort_by(options.variables,
          [&](int k) { return survivors[k] < std::ssize(position) ? position[survivors[k]] : survivors[k]; });
  return options;
}

/// The label counts in the numbering of `order`.
QUADRILLE_ON_DEMAND
std::vector<int> labels_along(const Structure& structure, std::span<const int> order) {
  std::vector<int> labels;
  for (const int variable : order) labels.push_back(structure.labels[variable]);
  return labels;
}

/// Past all use, planning the passes would itself take too much memory: two of the largest messages stand in.
QUADRILLE_ON_DEMAND
double bytes_for_sum(const Structure& structure, const EliminationOrder& order, Run& run) {
  if (order.largest_table > 0x1p64) return order.largest_table * sizeof(double);
  const ClusterTree tree = cluster_tree(structure, order.variables, &run);
  return peak_bytes(tree, labels_along(structure, tree.order), Query::sum);
}

template <Cost T>
EliminationOrder run_order(const FactorGraph<T>& graph, const OrderOptions& options) {
  check_order_options(options, graph.variable_count());
  Structure structure;
  for (Variable variable = 0; variable < graph.variable_count(); ++variable) {
    structure.labels.push_back(graph.label_count(variable));
  }
  double pairs = 0;
  graph.for_each_factor([&](const auto& factor) {
    pairs += static_cast<double>(factor.scope.size() * (factor.scope.size() - 1)) / 2;
    require_within(pairs, limits::table_entries, "pairs of variables that share a factor");
    if (factor.scope.size() > 1) structure.scopes.push_back(factor.scope);
  });
  Run run;
  EliminationOrder order = any_order(structure, options, run);
  order.bytes = bytes_for_sum(structure, order, run);
  return order;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
