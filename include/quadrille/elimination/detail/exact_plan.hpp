// Exact elimination within a memory budget. Where the messages would not fit, it conditions on a few variables and
// combines the answers of the slices.
#pragma once

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/core/detail/team.hpp"
#include "quadrille/elimination/detail/dense/exact_pass.hpp"
#include "quadrille/elimination/detail/order_impl.hpp"
#include "quadrille/potentials/shape.hpp"
#include "quadrille/transform/detail/table_structure.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// How an exact elimination will run, and what it takes.
struct ExactPlan {
  ClusterTree tree;
  std::vector<int> conditioned;  ///< In the tree's numbering.
  double bytes = 0;              ///< Of the messages.
  double operations = 0;         ///< Of all passes over all slices, or over those of one rank.
  int slices_at_once = 1;        ///< The most that threads may take side by side.
};

/// The variable that spans the most of the largest messages; -1 if there is none left.
QUADRILLE_ON_DEMAND
int best_to_condition(const ClusterTree& tree, std::span<const int> labels) {
  std::vector<double> scores(labels.size());
  for (const Cluster& cluster : tree.clusters) {
    const double entries = entries_over(labels, cluster.separator);
    for (const int variable : cluster.separator) scores[variable] += labels[variable] > 1 ? entries * entries : 0;
  }
  const auto best = std::ranges::max_element(scores);
  return best != scores.end() && *best > 0 ? static_cast<int>(best - scores.begin()) : -1;
}

/// The entries that one slice walks over, the backward pass included.
QUADRILLE_ON_DEMAND
double operations_of(const ClusterTree& tree, std::span<const int> labels, Query query) {
  double operations = 0;
  for (const Cluster& cluster : tree.clusters) {
    const double removed = entries_over(labels, variable_range(cluster.first, cluster.end));
    const std::size_t backward = query == Query::marginals ? 1 + std::min<std::size_t>(cluster.children.size(), 4) : 0;
    const auto walks = static_cast<double>((cluster.stored ? 1 : 2) + backward);
    operations += walks * (cost_model::walk + removed * entries_over(labels, cluster.separator));
  }
  return operations;
}

/// Conditions on variables until the messages fit `bytes`, or the operations pass `most_operations`; 0 for the latter
/// never conditions. The caller checks the plan against both.
QUADRILLE_ON_DEMAND
ExactPlan plan_exact(const Structure& structure, const EliminationOrder& order, Query query, double bytes,
                     double most_operations, Run* run = nullptr) {
  ExactPlan plan{cluster_tree(structure, order.variables, run), {}, 0, 0};
  std::vector<int> labels = labels_along(structure, plan.tree.order);
  for (double slices = 1;;) {
    plan.bytes = choose_checkpoints(plan.tree, labels, query, bytes, run);
    plan.operations = slices * operations_of(plan.tree, labels, query);
    const bool hopeful = plan.bytes > bytes && plan.operations <= most_operations;
    const int variable = hopeful ? best_to_condition(plan.tree, labels) : -1;
    if (variable < 0) return plan;
    plan.conditioned.push_back(variable);
    slices *= std::exchange(labels[variable], 1);
  }
}

/// What `solve_exact` holds beside the messages and the model that it is given, which takes `model_bytes`: a slice if
/// it conditions, and for the way back all tables in dense form and a place for each message.
[[nodiscard]] inline double exact_overhead(double model_bytes, Query query, bool conditioning) {
  return charged(model_bytes * ((conditioning ? 1 : 0) + (query == Query::sum ? 0.5 : 4)));
}

/// `labels` or `marginals` is filled in, as the query asks, if the cost is finite.
struct ExactAnswer {
  double cost = infinity;  ///< The least energy, or -ln Z.
  std::vector<int> labels;
  Distributions marginals;
};

/// The model with each of `variables` cut down to one label.
QUADRILLE_ON_DEMAND
TableModel slice_of(TableModel model, std::span<const int> variables, std::span<const int> chosen) {
  for (std::size_t k = 0; k < variables.size(); ++k) {
    for (CostTable& table : model.tables) {
      if (std::ranges::binary_search(table.scope, variables[k])) {
        keep_labels(model.labels, table, variables[k], chosen.subspan(k, 1));
      }
    }
    model.labels[variables[k]] = 1;
  }
  return model;
}

/// Makes `total` the mixture that gives `part` the weight `share`.
QUADRILLE_ON_DEMAND
void blend(Distributions& total, Distributions part, double share) {
  if (total.empty()) {
    total = std::move(part);
    return;
  }
  for (std::size_t variable = 0; variable < total.size(); ++variable) {
    for (std::size_t label = 0; label < total[variable].size(); ++label) {
      total[variable][label] = (1 - share) * total[variable][label] + share * part[variable][label];
    }
  }
}

/// Moves each item from its place in `order` back to its variable.
template <class Item>
std::vector<Item> by_variable(std::vector<Item> items, std::span<const int> order) {
  std::vector<Item> placed(items.size());
  for (std::size_t k = 0; k < items.size(); ++k) placed[order[k]] = std::move(items[k]);
  return placed;
}

/// Takes in the answer of further slices. Of equal minima it keeps the earlier.
QUADRILLE_ON_DEMAND
void merge_answer(ExactAnswer& total, ExactAnswer part, Query query) {
  if (part.cost == infinity) return;
  if (query == Query::minimum) {
    if (part.cost < total.cost) total = std::move(part);
    return;
  }
  const double share = 1 / (1 + std::exp(part.cost - total.cost));
  total.cost = SumProduct::merge(total.cost, part.cost);
  blend(total.marginals, std::move(part.marginals), share);
}

/// The answer of the slice with the `chosen` labels. A minimum that is not below `best` gets no labels.
QUADRILLE_ON_DEMAND
ExactAnswer solve_slice(const TableModel& model, const ExactPlan& plan, std::span<const int> chosen, Query query,
                        double best, WorkMeter& meter) {
  const TableModel slice =
      chosen.empty() ? TableModel() : slice_of(copy_of(model, meter.run()), plan.conditioned, chosen);
  ExactPass pass(chosen.empty() ? model : slice, plan.tree, query, meter);
  ExactAnswer answer;
  answer.cost = pass.cost();
  if (query == Query::minimum && answer.cost < best) {
    answer.labels = pass.labels();
    for (std::size_t k = 0; k < chosen.size(); ++k) answer.labels[plan.conditioned[k]] = chosen[k];
  } else if (query == Query::marginals && answer.cost < infinity) {
    answer.marginals = pass.marginals();
    for (std::size_t k = 0; k < chosen.size(); ++k) {
      std::vector<double>& certain = answer.marginals[plan.conditioned[k]];
      certain.assign(model.labels[plan.conditioned[k]], 0);
      certain[chosen[k]] = 1;
    }
  }
  return answer;
}

/// Adds some slices to `total`, in their order. One has all threads, and several have one each.
QUADRILLE_ON_DEMAND
void add_slices(const TableModel& model, const ExactPlan& plan, std::span<const std::vector<int>> slices, Query query,
                WorkMeter& meter, ExactAnswer& total) {
  if (slices.size() == 1)
    return merge_answer(total, solve_slice(model, plan, slices[0], query, total.cost, meter), query);
  std::vector<ExactAnswer> answers(slices.size());
  std::vector<double> work(slices.size());
  parallel_for(slices.size(), meter.run().threads(), [&](std::size_t k, int worker) {
    Run own(1, infinity, [&](const Progress& /*progress*/) { return meter.run().poll(worker); });
    WorkMeter own_meter(own, "exact", plan.operations);
    answers[k] = solve_slice(model, plan, slices[k], query, total.cost, own_meter);
    work[k] = own_meter.done();
  });
  for (std::size_t k = 0; k < slices.size(); ++k) {
    merge_answer(total, std::move(answers[k]), query);
    meter.advance(work[k]);
  }
}

/// Where ranks share the run, they take the slices in turn, and the answer is of this rank's alone. No scope of the
/// model may be empty. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
ExactAnswer solve_exact(TableModel original, const ExactPlan& plan, Query query, Run& run) {
  WorkMeter meter(run, "exact", plan.operations);
  const TableModel model = renumbered(std::move(original), plan.tree.order, &run);
  Shape shape;
  for (const int variable : plan.conditioned) shape.push_back(model.labels[variable]);

  const Team& team = team_of(run);
  const int at_once = std::min(plan.slices_at_once, run.threads().count);
  ExactAnswer answer;
  std::vector<std::vector<int>> waiting;
  std::vector<int> chosen(shape.size());
  int turn = 0;
  for (bool more = true; more; turn = (turn + 1) % team.size()) {
    if (turn == team.rank()) waiting.push_back(chosen);
    more = next_labelling(chosen, shape);
    if (more && std::ssize(waiting) < at_once) continue;
    add_slices(model, plan, waiting, query, meter, answer);
    waiting.clear();
  }
  answer.labels = by_variable(std::move(answer.labels), plan.tree.order);
  answer.marginals = by_variable(std::move(answer.marginals), plan.tree.order);
  return answer;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
