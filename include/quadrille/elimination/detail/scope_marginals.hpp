// The exact marginals of many small sets of variables, in one backward pass.
#pragma once

#include <optional>

#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/transform/detail/simplification.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The distribution of a table with some finite entry. Its offset, which could swallow digits, plays no part.
QUADRILLE_ON_DEMAND
std::vector<double> probabilities_of(DenseTable& table) {
  table.offset = 0;
  return distribution_of(table.costs());
}

/// Takes distributions over the variables of a simplified model back to the labels that they had before.
QUADRILLE_ON_DEMAND
class OriginalLabels {
 public:
  /// `counts` has the original label count of each variable of the simplified model.
  OriginalLabels(const Simplification<>& simplified, std::vector<int> counts)
      : labels_(simplified.model().labels), counts_(std::move(counts)), originals_(simplified.original_labels()) {}

  /// The marginal on `scope` of a distribution on `over`, which holds those of its variables that have several labels.
  [[nodiscard]] std::vector<double> marginal(std::span<const int> scope, std::span<const int> over,
                                             std::span<const double> probabilities) const {
    const auto step = [&](int variable, int label) {
      return originals_[variable][label] * stride_of(counts_, scope, variable);
    };
    std::size_t first = 0;
    for (const int variable : scope) first += std::ranges::count(over, variable) == 0 ? step(variable, 0) : 0;
    const std::vector<std::size_t> places = sum_steps(labels_, over, step);
    std::vector<double> marginal(static_cast<std::size_t>(entries_over(counts_, scope)));
    for (std::size_t i = 0; i < places.size(); ++i) marginal[first + places[i]] += probabilities[i];
    return marginal;
  }

 private:
  std::vector<int> labels_, counts_;
  std::vector<std::vector<int>> originals_;
};

/// Exact elimination in which each of some scopes lies within a cluster. Members throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class ScopeMarginals {
 public:
  /// Takes the number of a scope, and its distribution with the last variable fastest.
  using Visitor = FunctionRef<void(int, std::vector<double>)>;

  /// The scopes may be in any order, or empty. They and the run must outlive this.
  ScopeMarginals(TableModel model, const Lists<>& scopes, Run& run)
      : scopes_(scopes),
        run_(run),
        counts_(model.labels),
        simplified_(std::move(model), variable_range(0, static_cast<int>(counts_.size())), run),
        model_(simplified_.take_model()) {
    if (!simplified_.infeasible()) cover_scopes();
  }

  /// What `solve` would take, within the memory that is left if that can be. Nothing if it is far past `operations`.
  [[nodiscard]] const ExactPlan* plan(double operations, std::uint64_t seed) {
    const Structure structure = structure_of(model_, &run_);
    const OrderBudget budget{std::min(OrderBudget().effort, operations / 8), 1024 * operations};
    const std::optional<EliminationOrder> order = find_order(structure, {.seed = seed}, run_, budget);
    if (!order || order->operations > operations) return nullptr;
    const double overhead = exact_overhead(bytes_of(model_), Query::marginals, false);
    plan_ = plan_exact(structure, *order, Query::marginals, run_.memory_left() - overhead, 0, &run_);
    plan_.bytes += overhead;
    plan_.operations *= 1.5;
    return &plan_;
  }

  /// Follows the plan, once. Unless the cost is infinite, it visits every scope.
  [[nodiscard]] ExactAnswer solve(Visitor visit) {
    if (simplified_.infeasible()) return {};
    const ClusterTree& tree = plan_.tree;
    const std::vector<int> position = positions_in(tree.order);
    const TableModel ordered = renumbered(std::move(model_), tree.order, &run_);
    WorkMeter meter(run_, "exact", plan_.operations);
    ExactPass pass(ordered, tree, Query::marginals, meter);
    if (pass.cost() == infinity) return {};

    const OriginalLabels originals(simplified_, counts_);
    std::vector<std::vector<int>> waiting(ordered.size());  // The scopes of which each variable goes first.
    for (int k = 0; k < scopes_.size(); ++k) {
      run_.tick(100);
      const std::vector<int> open = open_variables(k);
      if (open.empty()) visit(k, originals.marginal(scopes_[k], {}, std::array{1.0}));
      if (!open.empty()) waiting[position[first_eliminated(open, position)]].push_back(k);
    }
    const auto report = [&](const Group& group, const TableList& belief) {
      DenseTable table = contract(ordered.labels, belief, group.variables, 1, meter);
      const std::vector<double> probabilities = probabilities_of(table);
      for (int& variable : table.scope) variable = tree.order[variable];
      for (const int k : group.scopes) {
        run_.tick(200 + 4 * static_cast<double>(probabilities.size()));
        visit(k, originals.marginal(scopes_[k], table.scope, probabilities));
      }
    };
    Distributions marginals = pass.marginals([&](int index, const TableList& belief) {
      const Cluster& cluster = tree.clusters[index];
      const auto own = std::span(waiting).subspan(cluster.first, cluster.end - cluster.first);
      for (const Group& group : groups_of(own, position, ordered.labels)) report(group, belief);
    });
    return {pass.cost(), {}, simplified_.marginals(by_variable(std::move(marginals), tree.order))};
  }

 private:
  /// Scopes that share one walk over their cluster, and all their variables in the tree's numbering.
  struct Group {
    std::vector<int> scopes, variables;
  };

  /// Those of a scope that have several labels left, ascending.
  [[nodiscard]] std::vector<int> open_variables(int k) const {
    std::vector<int> open(scopes_[k].begin(), scopes_[k].end());
    std::erase_if(open, [&](int variable) { return simplified_.model().labels[variable] == 1; });
    std::sort(open.begin(), open.end());
    return open;
  }

  // Simplifying takes a table apart if it is separable. A table of zeros then holds its variables together.
  void cover_scopes() {
    const VariableIndex<> uses(model_.size(), model_.tables.size(), [&](std::size_t table) {
      run_.tick(30);
      return std::span<const int>(model_.tables[table].scope);
    });
    for (int k = 0; k < scopes_.size(); ++k) {
      const std::vector<int> open = open_variables(k);
      if (open.size() < 2) continue;
      const std::span<const Use> nearby = uses[std::ranges::min(open, {}, [&](int v) { return uses[v].size(); })];
      run_.tick(100 + 10 * static_cast<double>(nearby.size()));
      const auto covers = [&](Use use) { return std::ranges::includes(model_.tables[use.factor].scope, open); };
      if (std::ranges::any_of(nearby, covers)) continue;
      model_.tables.push_back({open, std::vector<double>(static_cast<std::size_t>(entries_over(model_.labels, open)))});
    }
  }

  [[nodiscard]] std::vector<Group> groups_of(std::span<const std::vector<int>> waiting, std::span<const int> position,
                                             std::span<const int> labels) const {
    constexpr double largest_group = 1 << 10;
    std::vector<Group> groups;
    for (const std::vector<int>& scopes : waiting) {
      for (const int k : scopes) {
        std::vector<int> variables = open_variables(k);
        for (int& variable : variables) variable = position[variable];
        std::sort(variables.begin(), variables.end());
        std::vector<int> both = groups.empty() ? variables : united(groups.back().variables, variables);
        if (groups.empty() || (both != groups.back().variables && entries_over(labels, both) > largest_group)) {
          groups.emplace_back();
          both = std::move(variables);
        }
        groups.back().scopes.push_back(k);
        groups.back().variables = std::move(both);
      }
    }
    return groups;
  }

  const Lists<>& scopes_;
  Run& run_;
  std::vector<int> counts_;
  Simplification<> simplified_;  // Every variable stays, and so keeps its number.
  TableModel model_;
  ExactPlan plan_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
