// Exact elimination over a cluster tree: forward for the sum or the minimum, backward for marginals or labels.
#pragma once

#include <deque>
#include <functional>

#include "quadrille/elimination/detail/cluster_tree.hpp"
#include "quadrille/elimination/detail/dense/contract.hpp"
#include "quadrille/elimination/detail/loop.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// One slice, or the whole. The model must be in the tree's numbering, with ascending scopes, none empty. Its label
/// counts may be below those that the tree was planned for. Members throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class ExactPass {
 public:
  /// A table of the model, or the place of a cluster's message.
  using Message = const DenseTable*;

  /// Runs the forward pass.
  ExactPass(const TableModel& model, const ClusterTree& tree, Query query, WorkMeter& meter)
      : labels_(model.labels),
        tree_(tree),
        query_(query),
        meter_(meter),
        cost_(model.constant),
        inputs_(tree.clusters.size()),
        messages_(tree.clusters.size()) {
    detail::eliminate(model, *this, &meter.run());
  }

  /// The least energy, or -ln Z.
  [[nodiscard]] double cost() const { return cost_; }

  [[nodiscard]] static std::span<const int> scope(Message message) { return message->scope; }
  Message message_of(const CostTable& table) { return &tables_.emplace_back(dense_costs(table.scope, table.costs)); }

  bool eliminate(int variable, std::vector<Message> bucket, std::vector<Message>& out) {
    const Cluster& cluster = tree_.clusters[current_];
    // No table brings in a variable that is in none, and it still counts once for each label.
    if (bucket.empty() && cluster.first == variable && query_ != Query::minimum) cost_ -= std::log(labels_[variable]);
    inputs_[current_].insert(inputs_[current_].end(), bucket.begin(), bucket.end());
    if (variable + 1 < cluster.end) return true;

    const DenseTable& message = compute(current_++);
    if (query_ == Query::sum) {
      tables_.clear();
      inputs_[current_ - 1] = TableList();
    }
    for (const int child : cluster.children) {
      if (query_ == Query::sum || !tree_.clusters[child].stored) messages_[child].entries = {};
      if (query_ == Query::sum) messages_[child].scope = std::vector<int>();
    }
    if (message.all_forbidden()) {
      cost_ = infinity;
    } else if (message.scope.empty()) {
      cost_ += message.cost(0);
    } else if (message.scope.front() >= tree_.clusters[cluster.parent].end) {
      inputs_[cluster.parent].push_back(&message);  // A sibling takes it in, ahead of its bucket.
    } else {
      out.push_back(&message);
    }
    return cost_ < infinity;
  }

  /// A labelling of least energy. Needs `Query::minimum` and a finite cost, and can be asked once.
  std::vector<int> labels() {
    std::vector<int> labelling(labels_.size());
    backward([&](int index) {
      const Cluster& cluster = tree_.clusters[index];
      for (int end = cluster.end; end > cluster.first;) {
        const std::vector<int> group = last_group(cluster, end);
        const std::vector<double> costs = costs_given(inputs_[index], group, labelling);
        auto best = static_cast<std::size_t>(std::ranges::min_element(costs) - costs.begin());
        for (; end > group.front(); best /= labels_[end]) {
          --end;
          labelling[end] = static_cast<int>(best % labels_[end]);
        }
      }
    });
    return labelling;
  }

  /// Needs `Query::marginals` and a finite cost, and can be asked once.
  Distributions marginals() {
    return marginals([](int /*cluster*/, const TableList& /*belief*/) {});
  }

  /// The same. It shows each cluster the tables whose product is the belief over its variables and its separator.
  Distributions marginals(FunctionRef<void(int, const TableList&)> visit) {
    Distributions marginals(labels_.size());
    std::vector<DenseTable> down(tree_.clusters.size());
    backward([&](int index) {
      const Cluster& cluster = tree_.clusters[index];
      const DenseTable above = std::move(down[index]);
      TableList all = inputs_[index];
      if (!cluster.separator.empty()) all.push_back(&above);
      visit(index, all);
      for (int end = cluster.end; end > cluster.first;) {
        const std::vector<int> group = last_group(cluster, end);
        const DenseTable belief = sum(all, group);
        for (const int variable : group) marginals[variable] = distribution_of(sum({&belief}, {variable}).costs());
        end = group.front();
      }
      std::erase_if(all, [&](Message input) { return is_message(input); });
      send_down(cluster.children, all, down);
    });
    return marginals;
  }

  /// Shows each cluster, after those above it, the tables whose product is its distribution given its separator. Needs
  /// what `marginals` needs, in place of which it can be asked.
  void conditionals(FunctionRef<void(int, const TableList&)> visit) {
    backward([&](int index) { visit(index, inputs_[index]); });
  }

 private:
  static constexpr double largest_group = 1 << 12;
  static constexpr double largest_shared = 1 << 16;

  [[nodiscard]] bool is_message(Message input) const {
    return !std::less()(input, messages_.data()) && std::less()(input, messages_.data() + messages_.size());
  }

  // Offsets are dropped on the way down: marginals do not depend on them, and a large one would swallow digits.
  DenseTable sum(const TableList& inputs, std::vector<int> kept) {
    DenseTable table = contract(labels_, inputs, std::move(kept), 1, meter_);
    table.offset = 0;
    return table;
  }

  const DenseTable& compute(int index) {
    const double temperature = query_ == Query::minimum ? 0 : 1;
    return messages_[index] = contract(labels_, inputs_[index], tree_.clusters[index].separator, temperature, meter_);
  }

  // Visits each cluster after those above it, with its inputs at hand.
  template <class Visit>
  void backward(const Visit& visit) {
    const auto present = [&](int index) { return messages_[index].entries.size() > 0; };
    for (int index = static_cast<int>(tree_.clusters.size()) - 1; index >= 0; --index) {
      for (const int missing : missing_below(tree_, index, present)) compute(missing);
      visit(index);
      for (const int child : tree_.clusters[index].children) messages_[child].entries = {};
    }
  }

  // As many of the cluster's variables before `end` as make a small table.
  [[nodiscard]] std::vector<int> last_group(const Cluster& cluster, int end) const {
    int first = end - 1;
    for (double entries = labels_[first]; first > cluster.first && entries * labels_[first - 1] <= largest_group;) {
      entries *= labels_[--first];
    }
    return variable_range(first, end);
  }

  // The least cost of each labelling of `group`, given the labels of all later variables.
  std::vector<double> costs_given(TableList inputs, const std::vector<int>& group, std::span<const int> labelling) {
    std::vector<DenseTable> slices;
    slices.reserve(inputs.size());
    for (Message& input : inputs) {
      if (input->scope.back() > group.back()) {
        input = &slices.emplace_back(slice(labels_, *input, group.back() + 1, labelling));
      }
    }
    return contract(labels_, inputs, group, 0, meter_).costs();
  }

  // A child's message from above is `context` times its siblings' messages. Halving the children shares most of
  // those products, so a hub takes time n log n, and nothing is divided.
  // NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the number of children
  void send_down(std::span<const int> children, const TableList& context, std::vector<DenseTable>& down) {
    if (children.size() == 1) down[children[0]] = sum(context, tree_.clusters[children[0]].separator);
    if (children.size() < 2) return;
    const std::size_t half = children.size() / 2;
    for (const bool front : {true, false}) {
      const std::span<const int> served = front ? children.first(half) : children.subspan(half);
      TableList tables = context;
      for (const int sibling : front ? children.subspan(half) : children.first(half))
        tables.push_back(&messages_[sibling]);
      TableList targets;
      for (const int child : served) targets.push_back(&messages_[child]);
      std::vector<int> needed = joint_scope(targets);
      if (served.size() > 1 && entries_over(labels_, needed) <= largest_shared) {
        const DenseTable shared = sum(tables, std::move(needed));
        send_down(served, {&shared}, down);
      } else {
        send_down(served, tables, down);
      }
    }
  }

  std::span<const int> labels_;
  const ClusterTree& tree_;
  Query query_;
  WorkMeter& meter_;
  double cost_;
  int current_ = 0;
  std::deque<DenseTable> tables_;
  std::vector<TableList> inputs_;
  std::vector<DenseTable> messages_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
