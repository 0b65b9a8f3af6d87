// Summing out some variables and keeping the rest: exactly, or with weighted mini-buckets for a bound.
// Functions here throw `Stopped` when the run ends.
#pragma once

#include "quadrille/elimination/detail/dense/mini_bucket_pass.hpp"
#include "quadrille/elimination/detail/order_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Sums out the first variables of a model, which is numbered in the order of elimination and has ascending scopes,
/// none empty. What is left gives each labelling of the others -ln of its sum; or at most that, if a bucket was split.
QUADRILLE_ON_DEMAND
class PartialSum {
 public:
  using Message = DenseTable;

  /// Runs the pass, with at most `terms` entries in a message. The model must outlive this.
  PartialSum(const TableModel& model, int summed, double terms, WorkMeter& meter)
      : labels_(model.labels), summed_(summed), terms_(terms), meter_(meter), constant_(model.constant) {
    detail::eliminate(model, *this, &meter.run());
  }

  [[nodiscard]] bool exact() const { return exact_; }
  [[nodiscard]] double constant() const { return constant_; }
  /// On the kept variables, under their numbers in the model. Some are missing if the constant is infinite.
  [[nodiscard]] std::span<const DenseTable> tables() const { return tables_; }

  /// The tables and the constant as a model, whose variables are the kept ones.
  [[nodiscard]] TableModel rest() && {
    TableModel model{{labels_.begin() + summed_, labels_.end()}, {}, constant_};
    for (DenseTable& table : tables_) {
      std::vector<double> costs;
      costs.reserve(table.entries.size());
      for (std::size_t i = 0; i < table.entries.size(); ++i) {
        meter_.run().tick(20);
        costs.push_back(table.cost(i));
      }
      for (int& variable : table.scope) variable -= summed_;
      model.tables.push_back({table.scope, std::move(costs)});
      table = {};
    }
    return model;
  }

  [[nodiscard]] static std::span<const int> scope(const Message& message) { return message.scope; }
  static Message message_of(const CostTable& table) { return dense_costs(table.scope, table.costs); }

  bool eliminate(int variable, std::vector<Message> bucket, std::vector<Message>& out) {
    if (variable >= summed_) {
      for (Message& table : bucket) tables_.push_back(std::move(table));
    } else if (bucket.empty()) {
      constant_ -= std::log(labels_[variable]);
    } else if (terms_ == infinity) {
      const TableList inputs = list_of(bucket);
      const std::vector<int> joint = joint_scope(inputs);
      send(contract(labels_, inputs, {joint.begin() + 1, joint.end()}, 1, meter_), out);
    } else {
      RelaxedBucket relaxed = relax_bucket(labels_, list_of(bucket), terms_, Relaxation::weighted_sum, meter_);
      for (Message& message : relaxed.messages) send(std::move(message), out);
      exact_ = exact_ && relaxed.exact;
    }
    return constant_ < infinity;
  }

 private:
  void send(Message message, std::vector<Message>& out) {
    if (message.all_forbidden()) {
      constant_ = infinity;
    } else if (message.scope.empty()) {
      constant_ += message.cost(0);
    } else {
      out.push_back(std::move(message));
    }
  }

  std::span<const int> labels_;
  int summed_;
  double terms_;
  WorkMeter& meter_;
  double constant_;
  bool exact_ = true;
  std::vector<DenseTable> tables_;
};

/// An order that ends with the kept variables, and what an exact `PartialSum` along it takes.
struct PartialOrder {
  std::vector<int> variables;
  double operations = infinity;
  double bytes = infinity;         ///< Of the messages that are held at once.
  double entries_left = infinity;  ///< Of the messages on the kept variables.
};

/// Measures an order whose first `summed` variables go. The figures are infinite once the operations pass `most`.
QUADRILLE_ON_DEMAND
PartialOrder measure_partial_order(const Structure& structure, std::vector<int> variables, int summed, double most,
                                   Run& run) {
  const std::vector<int> position = positions_in(variables);
  std::vector<double> waiting(variables.size());  // The entries of the messages in each bucket.
  double operations = 0;
  double held = 0;
  double peak = 0;
  visit_buckets(structure, variables, &run, [&](int variable, const std::vector<int>& separator) {
    if (position[variable] >= summed) return false;
    const double entries = entries_over(structure.labels, separator);
    operations += cost_model::walk + structure.labels[variable] * entries;
    peak = std::max(peak, held + entries);
    held += entries - waiting[variable];
    if (!separator.empty()) waiting[first_eliminated(separator, position)] += entries;
    return operations <= most;
  });
  if (operations > most || operations == infinity) return {std::move(variables)};
  return {std::move(variables), operations, peak * sizeof(double), held};
}

/// The best order found for the sum with the variables of `kept` fixed, and the price of that sum. It is empty, at an
/// infinite price, if all were hopeless.
QUADRILLE_ON_DEMAND
PartialOrder order_with_fixed(const Structure& structure, std::span<const int> kept, std::uint64_t seed,
                              OrderBudget budget, Run& run) {
  std::vector<bool> is_kept(structure.size());
  for (const int variable : kept) is_kept[variable] = true;
  Structure conditioned{structure.labels};
  std::vector<int> scope;
  for (int k = 0; k < structure.scopes.size(); ++k) {
    run.tick(30);
    scope.assign(structure.scopes[k].begin(), structure.scopes[k].end());
    std::erase_if(scope, [&](int variable) { return is_kept[variable]; });
    if (scope.size() > 1) conditioned.scopes.push_back(scope);
  }
  std::optional<EliminationOrder> order = find_order(conditioned, {.seed = seed}, run, budget);
  if (!order) return {};
  std::vector<int> variables = std::move(order->variables);
  std::erase_if(variables, [&](int variable) { return is_kept[variable]; });
  const int summed = static_cast<int>(variables.size());
  variables.insert(variables.end(), kept.begin(), kept.end());
  return measure_partial_order(conditioned, std::move(variables), summed, infinity, run);
}

/// For the sum with the kept variables free: the cheaper of `given`, which ends with them, and of a min-fill order that
/// ends alike.
QUADRILLE_ON_DEMAND
PartialOrder order_with_free(const Structure& structure, const std::vector<int>& given, int summed, Run& run) {
  PartialOrder best = measure_partial_order(structure, given, summed, 0x1p900, run);
  const std::vector<int> position = positions_in(given);
  FillGraph graph(structure.labels, neighbours_of(structure, &run), run);
  const auto score = [&](int variable) {
    if (position[variable] >= summed) return infinity;
    return static_cast<double>(graph.fill(variable)) + 1e-6 * static_cast<double>(graph.degree(variable));
  };
  const double patience = 1e7 + 100.0 * structure.size();
  std::vector<int> greedy;
  (void)greedy_order(graph, score, [&](int variable) {
    const bool affordable = graph.work() <= patience && charged(graph.added_bytes()) <= run.memory_left();
    if (position[variable] >= summed || !affordable) return false;
    greedy.push_back(variable);
    return true;
  });
  if (std::ssize(greedy) < summed) return best;
  greedy.insert(greedy.end(), given.begin() + summed, given.end());
  PartialOrder other = measure_partial_order(structure, std::move(greedy), summed, best.operations, run);
  return other.operations < best.operations ? std::move(other) : std::move(best);
}

}  // namespace quadrille::detail::QUADRILLE_ISA
