// Exact elimination within a memory budget. Where the messages would not fit, it conditions on a few variables and
// combines the answers of the slices.
#pragma once

#include "quadrille/core/detail/semiring.hpp"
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
  double operations = 0;         ///< Of all passes over all slices.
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

/// Slices run one after another, since one fills the memory, and each on all threads. No scope of the model may be
/// empty. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
ExactAnswer solve_exact(TableModel original, const ExactPlan& plan, Query query, Run& run) {
  WorkMeter meter(run, "exact", plan.operations);
  const TableModel model = renumbered(std::move(original), plan.tree.order, &run);
  Shape shape;
  for (const int variable : plan.conditioned) shape.push_back(model.labels[variable]);

  ExactAnswer answer;
  std::vector<int> chosen(shape.size());
  for (bool more = true; more; more = next_labelling(chosen, shape)) {
    const TableModel slice = shape.empty() ? TableModel() : slice_of(copy_of(model, run), plan.conditioned, chosen);
    ExactPass pass(shape.empty() ? model : slice, plan.tree, query, meter);
    if (pass.cost() == infinity || (query == Query::minimum && pass.cost() >= answer.cost)) continue;
    const double share = 1 / (1 + std::exp(pass.cost() - answer.cost));
    answer.cost = query == Query::minimum ? pass.cost() : SumProduct::merge(answer.cost, pass.cost());
    if (query == Query::minimum) {
      answer.labels = pass.labels();
      for (std::size_t k = 0; k < shape.size(); ++k) answer.labels[plan.conditioned[k]] = chosen[k];
    } else if (query == Query::marginals) {
      Distributions marginals = pass.marginals();
      for (std::size_t k = 0; k < shape.size(); ++k) {
        marginals[plan.conditioned[k]].assign(shape[k], 0);
        marginals[plan.conditioned[k]][chosen[k]] = 1;
      }
      blend(answer.marginals, std::move(marginals), share);
    }
  }
  answer.labels = by_variable(std::move(answer.labels), plan.tree.order);
  answer.marginals = by_variable(std::move(answer.marginals), plan.tree.order);
  return answer;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
