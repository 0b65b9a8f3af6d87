// The one operation of dense elimination: combine some tables, and remove some variables from the result.
#pragma once

#include <iterator>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/dense/walk_plan.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/elimination/detail/dense/block_walk.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

using TableList = std::vector<const DenseTable*>;

QUADRILLE_ON_DEMAND
TableList list_of(std::span<const DenseTable> tables) {
  TableList list;
  for (const DenseTable& table : tables) list.push_back(&table);
  return list;
}

/// The union of two ascending lists.
QUADRILLE_ON_DEMAND
std::vector<int> united(std::span<const int> a, std::span<const int> b) {
  std::vector<int> both;
  both.reserve(a.size() + b.size());
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

QUADRILLE_ON_DEMAND
std::vector<int> joint_scope(const TableList& tables) {
  std::vector<int> joint;
  for (const DenseTable* table : tables) {
    if (!std::ranges::includes(joint, table->scope)) joint = united(joint, table->scope);
  }
  return joint;
}

/// Plans and runs one walk. The result's scale is that of the product of the inputs: it is not centred.
QUADRILLE_ON_DEMAND
class Contraction {
 public:
  Contraction(std::span<const int> labels, std::span<const int> joint, Algebra algebra, WorkMeter& meter)
      : labels_(labels), entries_(entries_over(labels, joint)), algebra_(algebra), meter_(meter), joint_(joint) {
    std::size_t split = joint.size();
    for (double block = 1; split > 0 && block < ample_block; --split) {
      const double larger = block * labels[joint[split - 1]];
      if (larger > 8 * ample_block && block >= ample_block / 8) break;
      block = larger;
    }
    outer_ = joint.first(split);
    inner_ = joint.subspan(split);
  }

  // NOLINTNEXTLINE(misc-no-recursion): each level works on a far smaller table
  [[nodiscard]] DenseTable operator()(const TableList& inputs, std::vector<int> kept) const {
    if (const std::vector<int> wider = widened_for_threads(kept); wider.size() > kept.size()) {
      const DenseTable partial = (*this)(inputs, wider);
      return Contraction(labels_, wider, algebra_, meter_)({&partial}, std::move(kept));
    }
    std::vector<DenseTable> merged;
    const TableList tables = merge_small(inputs, merged);
    const WalkPlan plan = plan_walk(tables, kept);

    const auto size = static_cast<std::size_t>(entries_over(labels_, kept));
    DenseTable output{std::move(kept), Entries(size), algebra_.on_weights, 0, {}};
    for (const DenseTable* table : tables) {
      output.offset += table->offset + (algebra_.on_weights && !table->holds_weights ? table->middle() : 0);
    }
    walk(plan, output);
    return output;
  }

 private:
  static constexpr double ample_block = 256;
  static constexpr double largest_merged = 1 << 15;
  static constexpr std::size_t task_entries = 1 << 16;

  static bool has(std::span<const int> scope, int variable) { return std::ranges::binary_search(scope, variable); }

  // Tasks are parts of the output, so a small output of a large walk is made in two stages.
  [[nodiscard]] std::vector<int> widened_for_threads(std::vector<int> kept) const {
    double tasks = 1;
    for (const int variable : outer_) tasks *= has(kept, variable) ? labels_[variable] : 1;
    for (std::size_t k = outer_.size(); k-- > 0 && tasks < 256 && entries_ / tasks > 16 * task_entries;) {
      if (has(kept, outer_[k])) continue;
      tasks *= labels_[outer_[k]];
      kept.insert(std::ranges::upper_bound(kept, outer_[k]), outer_[k]);
    }
    return kept;
  }

  // Small tables are combined beforehand, and spread over the whole block so that the walk reads them in runs.
  // NOLINTNEXTLINE(misc-no-recursion)
  TableList merge_small(const TableList& inputs, std::vector<DenseTable>& merged) const {
    struct Group {
      std::vector<int> scope;
      TableList members;
    };
    const double limit = std::min(largest_merged, entries_ / 8);
    if (outer_.empty()) return inputs;
    TableList tables;
    std::vector<Group> groups;
    for (const DenseTable* table : inputs) {
      const bool scalar = table->scope.empty() || table->scope.back() < inner_.front();
      const std::vector<int> scope = scalar ? table->scope : united(table->scope, inner_);
      const auto group = std::ranges::find_if(groups, [&](const Group& candidate) {
        return has(candidate.scope, inner_.front()) != scalar &&
               entries_over(labels_, united(candidate.scope, scope)) <= (scalar ? limit / ample_block : limit);
      });
      if (group != groups.end()) {
        group->scope = united(group->scope, scope);
        group->members.push_back(table);
      } else if (entries_over(labels_, scope) <= limit) {
        groups.push_back({scope, {table}});
      } else {
        tables.push_back(table);
      }
    }
    merged.reserve(groups.size());
    for (const Group& group : groups) {
      tables.push_back(
          &merged.emplace_back(Contraction(labels_, group.scope, algebra_, meter_)(group.members, group.scope)));
    }
    return tables;
  }

  [[nodiscard]] WalkPlan plan_walk(const TableList& tables, std::span<const int> kept) const {
    WalkPlan plan;
    plan.algebra = algebra_;
    std::vector<int> loops;
    std::ranges::set_intersection(outer_, kept, std::back_inserter(loops));
    const std::span<const int> kept_inner = kept.subspan(loops.size());
    // The variable that was due to go first runs fastest: tables that lack it are then multiplied least often.
    for (std::size_t k = outer_.size(); k-- > 0;) {
      if (has(kept, outer_[k])) continue;
      loops.push_back(outer_[k]);
      plan.removed_steps *= labels_[outer_[k]];
    }
    for (const int variable : loops) plan.outer_labels.push_back(labels_[variable]);
    plan.block = static_cast<std::size_t>(entries_over(labels_, inner_));
    plan.output_block = static_cast<std::size_t>(entries_over(labels_, kept_inner));
    if (plan.output_block < plan.block) plan.folds = offsets_in(labels_, kept_inner, inner_);

    for (const DenseTable* table : tables) {
      Operand& operand = plan.operands.emplace_back();
      operand.table = table;
      for (const int variable : loops) {
        if (has(table->scope, variable)) operand.depth = static_cast<int>(operand.strides.size());
        operand.strides.push_back(stride_of(labels_, table->scope, variable));
      }
      const auto shared = std::ranges::count_if(inner_, [&](int variable) { return has(table->scope, variable); });
      operand.scalar = shared == 0;
      if (shared == 0 || shared == std::ssize(inner_)) continue;
      operand.picks = offsets_in(labels_, table->scope, inner_);
      operand.picks.resize(padded<double>(plan.block), operand.picks.back());
    }
    sort_by(plan.operands, [](const Operand& operand) { return operand.depth; });
    return plan;
  }

  void walk(const WalkPlan& plan, DenseTable& output) const {
    const std::size_t blocks = output.entries.size() / plan.output_block;
    const std::size_t block_work = plan.block * plan.removed_steps;
    const std::size_t per_task = std::max<std::size_t>(1, task_entries / block_work);
    const std::size_t tasks = (blocks + per_task - 1) / per_task;
    const Threads threads = tasks > 1 ? meter_.run().threads() : Threads();
    std::vector<std::unique_ptr<Walk>> walks(threads.count);
    std::vector<Extremes> extremes(threads.count);
    // Tasks that run together lie far apart, so that two threads do not fault on one huge page.
    const std::size_t stretch = (tasks + threads.count - 1) / threads.count;
    std::atomic<std::size_t> uncounted = 0;
    parallel_for(stretch * threads.count, threads, [&](std::size_t turn, int worker) {
      const std::size_t task = turn % threads.count * stretch + turn / threads.count;
      if (task >= tasks) return;
      ++uncounted;
      meter_.advance(worker == 0 ? entries_ / tasks * uncounted.exchange(0) : 0, worker);
      if (!walks[worker]) walks[worker] = with_kernels([&](auto bytes) { return DenseKernels<bytes()>::walk(plan); });
      extremes[worker].include(
          walks[worker]->run(task * per_task, std::min(blocks, (task + 1) * per_task), output.entries.data()));
    });
    for (const Extremes part : extremes) output.extremes.include(part);
  }

  std::span<const int> labels_;
  double entries_;
  Algebra algebra_;
  WorkMeter& meter_;
  std::span<const int> joint_, outer_, inner_;
};

/// Adds the costs of `inputs`, and removes every variable but those of `kept`, which ascends, by
/// -t ln sum exp(-cost / t): a `temperature` of 1 sums weights and one of 0 minimises. A kept variable need not be in
/// any input. It takes time linear in the entries over all the variables, and no memory beyond the result.
QUADRILLE_ON_DEMAND
DenseTable contract(std::span<const int> labels, const TableList& inputs, std::vector<int> kept, double temperature,
                    WorkMeter& meter) {
  meter.advance(cost_model::walk);
  const std::vector<int> joint = united(joint_scope(inputs), kept);
  // Weights are used only where no product or sum of them can leave the normal doubles.
  double reach = std::log(entries_over(labels, joint) / entries_over(labels, kept));
  for (const DenseTable* table : inputs) reach += temperature == 1 ? table->reach() : 0;
  const Algebra algebra{.on_weights = temperature == 1 && reach < 700, .temperature = temperature};
  DenseTable output = Contraction(labels, joint, algebra, meter)(inputs, std::move(kept));
  if (output.holds_weights) centre_weights(output);
  return output;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
