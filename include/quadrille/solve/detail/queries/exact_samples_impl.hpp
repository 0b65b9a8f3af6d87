// The definition of `exact_samples`: sum forward, then draw each variable given those that were eliminated after it.
#pragma once

#include "quadrille/core/detail/random.hpp"
#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/solve/detail/queries/common.hpp"
#include "quadrille/solve/exact_samples.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

inline constexpr const char* gibbs_advice = "; gibbs_sampling takes any graph, though its samples are not exact";

/// Draws a label with a probability in proportion to exp(-cost). Some cost is finite, and it overwrites them all.
[[nodiscard]] inline int draw_by_costs(std::span<double> costs, Random& random) {
  const double least = *std::min_element(costs.begin(), costs.end());
  double total = 0;
  for (double& cost : costs) {
    total += std::exp(least - cost);
    cost = total;
  }
  // The point lies in (0, total], so no label without weight is the first to reach it.
  const double point = (1 - random.uniform()) * total;
  return static_cast<int>(std::lower_bound(costs.begin(), costs.end(), point) - costs.begin());
}

/// All samples advance together, a variable at a time, so that a message may be freed or computed again as for
/// marginals. Each has its own stream of random numbers. Members throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class ExactSampler {
 public:
  ExactSampler(int count, std::uint64_t seed, Run& run) : seed_(seed), run_(run) {
    streams_.reserve(count);
    for (int sample = 0; sample < count; ++sample) streams_.emplace_back(seed, sample);
  }

  /// Samples a simplified model, and returns its -ln Z. Throws `LimitExceeded` if that does not fit.
  double sample(TableModel model) {
    const ExactPlan plan = plan_or_refuse(model);
    const TableModel ordered = renumbered(std::move(model), plan.tree.order, &run_);
    WorkMeter meter(run_, "exact", plan.operations);
    ExactPass pass(ordered, plan.tree, Query::marginals, meter);
    if (pass.cost() == infinity) return infinity;
    order_ = plan.tree.order;
    drawn_.resize(streams_.size());
    for (std::vector<int>& labelling : drawn_) {
      run_.tick(50.0 + ordered.size());
      labelling.resize(ordered.size());
    }
    pass.conditionals(
        [&](int index, const TableList& tables) { draw(ordered.labels, plan.tree.clusters[index].first, tables); });
    return pass.cost();
  }

  /// Draws the variables that simplification removed, and returns the labels of the first `variables`.
  [[nodiscard]] std::vector<Labels> extend(const Simplification<>& simplified, Variable variables) {
    std::vector<Labels> labellings(drawn_.size());
    parallel_pieces(drawn_.size(), 1 + (1 << 14) / (1 + variables), run_.threads(),
                    [&](std::size_t begin, std::size_t end, int worker) {
                      run_.check(worker);
                      std::vector<double> costs;
                      for (std::size_t s = begin; s < end; ++s) {
                        const auto choose = [&](std::span<const double> row) {
                          costs.assign(row.begin(), row.end());
                          return draw_by_costs(costs, streams_[s]);
                        };
                        labellings[s] = first_labels(
                            simplified.labels(by_variable(std::move(drawn_[s]), order_), choose).data(), variables);
                      }
                    });
    return labellings;
  }

 private:
  // The search for an order does not heed the clock, so that the samples do not.
  [[nodiscard]] ExactPlan plan_or_refuse(const TableModel& model) {
    const Structure structure = structure_of(model, &run_);
    const auto order = find_order(structure, {.seed = seed_}, run_, {.hopeless = 0x1p52});
    require<LimitExceeded>(order.has_value(), "exact samples need exact elimination, and the graph is far too wide",
                           gibbs_advice);
    ExactPlan plan{cluster_tree(structure, order->variables, &run_, /*fuse=*/false), {}, 0, 0};
    const std::vector<int> labels = labels_along(structure, plan.tree.order);
    const double bytes = run_.memory_left() - exact_overhead(bytes_of(model), Query::marginals, false);
    plan.bytes = choose_checkpoints(plan.tree, labels, Query::marginals, bytes, &run_);
    plan.operations = operations_of(plan.tree, labels, Query::minimum);
    const double operations = std::max(0x1p28, operations_within(run_, 2.0 * run_.threads().count));
    require<LimitExceeded>(charged(plan.bytes) <= bytes && plan.operations <= operations,
                           "exact samples need exact elimination, which at width ", order->width, " takes ",
                           gibibytes(plan.bytes), " and about ", std::setprecision(2),
                           plan.operations / cost_model::operations_per_second, " s, past the budgets", gibbs_advice);
    return plan;
  }

  void draw(std::span<const int> labels, int variable, const TableList& tables) {
    const std::size_t work = 1 + labels[variable] * tables.size();
    run_.tick(500);
    parallel_pieces(drawn_.size(), 1 + (1 << 14) / work, run_.threads(),
                    [&](std::size_t begin, std::size_t end, int worker) {
                      if (end - begin < drawn_.size()) run_.check(worker);
                      std::vector<double> costs;
                      for (std::size_t s = begin; s < end; ++s) {
                        costs.assign(labels[variable], 0);
                        for (const DenseTable* table : tables) add_row(labels, *table, variable, drawn_[s], costs);
                        drawn_[s][variable] = draw_by_costs(costs, streams_[s]);
                      }
                    });
    run_.tick(20 * static_cast<double>(work * drawn_.size()));
  }

  // The variable is the table's slowest if it is there at all, and its label is still 0. Offsets play no part.
  static void add_row(std::span<const int> labels, const DenseTable& table, int variable,
                      std::span<const int> labelling, std::span<double> costs) {
    if (table.scope.front() != variable) return;
    const double* entry = table.entries.data() + offset_of(labels, table.scope, labelling);
    const std::size_t stride = table.entries.size() / costs.size();
    for (std::size_t l = 0; l < costs.size(); ++l)
      costs[l] += table.holds_weights ? -std::log(entry[l * stride]) : entry[l * stride];
  }

  std::uint64_t seed_;
  Run& run_;
  std::vector<Random> streams_;
  std::vector<int> order_;
  std::vector<std::vector<int>> drawn_;  // In the numbering of that order.
};

template <Cost T>
ExactSamples run_exact_samples(const FactorGraph<T>& graph, int count, const QueryOptions& options, Run& run) {
  require(count >= 0, "the count of samples must be at least 0, not ", count);
  const ObservedGraph observed(graph, options, run);
  const auto sample_bytes = [&](int variables) {
    return charged(count * (64.0 + sizeof(Label) * static_cast<double>(variables)));
  };
  run.require_memory(sample_bytes(graph.variable_count()), text("a list of ", count, " samples"));
  const Run::Reservation answer(run, sample_bytes(graph.variable_count()));
  try {
    run.require_memory(cost_of_tables(*observed, 0).bytes, "exact elimination, for the factors as tables alone,");
  } catch (const LimitExceeded& error) {
    fail<LimitExceeded>(error.what(), gibbs_advice);
  }
  const auto solve = [&](Simplification<>& simplified, ExactSamples& result) {
    if (simplified.infeasible()) return set_exact(result, -infinity);
    run.require_memory(sample_bytes(simplified.model().size()), text("drawing ", count, " samples"));
    const Run::Reservation held(run, sample_bytes(simplified.model().size()));
    ExactSampler sampler(count, options.seed, run);
    const double cost = sampler.sample(simplified.take_model());
    if (cost < infinity) result.labellings = sampler.extend(simplified, graph.variable_count());
    set_exact(result, -cost);
  };
  return solve_on_tables<ExactSamples>("exact", *observed, Query::sum, true, run, solve);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
