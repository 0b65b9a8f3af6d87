// Large-neighbourhood search: regions are solved exactly, with all other variables held at their labels.
#pragma once

#include <vector>

#include "quadrille/elimination/detail/exact_plan.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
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

/// It learns how large a region of one model may be.
QUADRILLE_ON_DEMAND
class Regions {
 public:
  /// Solves random connected regions exactly, as large as a small elimination allows. `offer` gets each new
  /// labelling, and updates `current`. Throws `Stopped` when the run ends.
  void improve(const TableModel& model, const std::vector<int>& current, double effort, Random& random, Run& run,
               FunctionRef<void(std::vector<int>)> offer) {
    const VariableIndex<> uses(model.size(), model.tables.size(),
                               [&](std::size_t t) { return Scope(model.tables[t].scope); });
    while (effort > 0) {
      const auto [region, touching] = grow_region(model, uses, random);
      const Simplification slice(model_of_region(model, region, touching, current), Query::minimum, true, &run);
      const Structure structure = structure_of(slice.model());
      const double affordable = 2 * cost_model::region_table * static_cast<double>(touching.size());
      const auto order =
          find_order(structure, {.heuristic = OrderHeuristic::min_fill, .restarts = 0}, run, {.hopeless = affordable});
      effort -= affordable / 2 + (order ? order->operations : 0) + 10.0 * static_cast<double>(model.tables.size());
      region_size_ = std::clamp<double>(region_size_ * (order ? 1.1 : 0.8), 1, model.size());
      if (!order || slice.infeasible()) continue;
      const ExactPlan plan = plan_exact(structure, *order, Query::minimum, infinity, 0);
      if (plan.bytes > run.memory_left()) continue;
      const std::vector<int> found = slice.labels(solve_exact(slice.model(), plan, Query::minimum, run).labels);
      std::vector<int> labels = current;
      for (std::size_t k = 0; k < region.size(); ++k) labels[region[k]] = found[k];
      offer(std::move(labels));
    }
  }

  /// Whether regions have grown large, as they do on a grid.
  [[nodiscard]] bool are_large() const { return region_size_ > 100; }

 private:
  /// The variables of a region, and the tables on any of them.
  [[nodiscard]] std::pair<std::vector<int>, std::vector<int>> grow_region(const TableModel& model,
                                                                          const VariableIndex<>& uses,
                                                                          Random& random) const {
    std::vector<int> region;
    std::vector<int> touching;
    std::vector<bool> met(model.size());
    std::vector<bool> touched(model.tables.size());
    std::vector<int> frontier = {static_cast<int>(random.below(met.size()))};
    met[frontier[0]] = true;
    while (!frontier.empty() && static_cast<double>(region.size()) < region_size_) {
      std::swap(frontier[random.below(frontier.size())], frontier.back());
      region.push_back(frontier.back());
      frontier.pop_back();
      for (const auto [t, position] : uses[region.back()]) {
        if (!touched[t]) touching.push_back(static_cast<int>(t));
        touched[t] = true;
        for (const int other : model.tables[t].scope) {
          if (!met[other]) frontier.push_back(other);
          met[other] = true;
        }
      }
    }
    return {std::move(region), std::move(touching)};
  }

  double region_size_ = 40;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
