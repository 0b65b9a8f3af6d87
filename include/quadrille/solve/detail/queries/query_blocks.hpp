// Local search for marginal MAP. A block of query variables is solved exactly, with all others held at their labels.
#pragma once

#include "quadrille/elimination/detail/partial_sum.hpp"
#include "quadrille/solve/detail/minimum/regions.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The model is numbered in the order of elimination, with the query variables last, and must outlive this. Members
/// throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class QueryBlocks {
 public:
  /// A labelling of the whole model, and -ln of its sum. The labels of summed variables only guide `recombine`.
  struct Choice {
    std::vector<int> labels;
    double cost = infinity;
  };

  /// A block may take `extra` operations beyond a few times those of its sum. Its size adapts to that.
  struct Allowance {
    double extra;
    double size = 4;
  };

  /// `sum_operations` are those of the sum with the query fixed.
  QueryBlocks(const TableModel& model, int summed, double sum_operations, Random& random, Run& run)
      : model_(model),
        summed_(summed),
        sum_operations_(sum_operations),
        random_(random),
        run_(run),
        uses_(model.size(), model.tables.size(), [&](std::size_t t) { return Scope(model.tables[t].scope); }) {}

  /// The operations that it has spent.
  [[nodiscard]] double spent() const { return spent_; }
  /// Whether one block held the whole query, so that its choice is the best of all.
  [[nodiscard]] bool has_solved_all() const { return solved_all_; }

  [[nodiscard]] double cost_of(const std::vector<int>& labels) {
    return model_.constant +
           cost_within(variable_range(0, summed_), variable_range(0, static_cast<int>(model_.tables.size())), labels);
  }

  /// Partition crossover. Each connected set on which two labellings differ goes from `other` into the choice, which
  /// must be finite, if that is a gain. A set may hold far more query variables than a block.
  void recombine(Choice& choice, const std::vector<int>& other, double until) {
    std::vector<bool> met(model_.size());
    for (int seed = summed_; seed < model_.size() && spent_ < until; ++seed) {
      if (met[seed] || choice.labels[seed] == other[seed]) continue;
      const std::vector<int> differing = differences_around(seed, choice.labels, other, met);
      std::vector<int> labels = choice.labels;
      for (const int variable : differing) labels[variable] = other[variable];
      auto [region, touching] = region_of({std::ranges::lower_bound(differing, summed_), differing.end()});
      region.erase(std::ranges::lower_bound(region, summed_), region.end());
      const double before = cost_within(region, touching, choice.labels);
      const double after = cost_within(region, touching, labels);
      take_if_better(choice, std::move(labels), before, after);
    }
  }

  /// Solves blocks until each query variable has been in one, or `spent` reaches `until`. Returns whether the choice,
  /// which must be finite, has improved. That is up to date whenever the run ends.
  bool sweep(Choice& choice, Allowance& allowance, double until = infinity) {
    std::vector<int> seeds = variable_range(summed_, model_.size());
    random_.shuffle(seeds);
    std::vector<bool> covered(model_.size());
    bool improved = false;
    for (const int seed : seeds) {
      while (!covered[seed] && !solved_all_ && spent_ < until) {
        const std::vector<int> block = grow_block(seed, allowance.size);
        const std::optional<bool> gain = solve_block(block, allowance.extra, choice);
        allowance.size =
            std::clamp<double>(allowance.size * (gain.has_value() ? 1.1 : 0.75), 1, model_.size() - summed_);
        for (const int variable : block) covered[variable] = covered[variable] || gain.has_value() || block.size() == 1;
        improved = improved || gain.value_or(false);
      }
    }
    return improved;
  }

 private:
  /// -ln of the sum of some tables over `region`, which holds all their summed variables, with the query fixed.
  [[nodiscard]] double cost_within(std::span<const int> region, std::vector<int> tables,
                                   const std::vector<int>& labels) {
    run_.tick(200 * static_cast<double>(tables.size()));
    double fixed = 0;
    for (const int t : tables) {
      const CostTable& table = model_.tables[t];
      if (table.scope.front() >= summed_) fixed += table.costs[offset_of(model_.labels, table.scope, labels)];
    }
    std::erase_if(tables, [&](int t) { return model_.tables[t].scope.front() >= summed_; });
    const double operations = share_of_sum(region.size());
    spent_ += operations + 500 * static_cast<double>(tables.size()) + model_.size();
    if (fixed == infinity) return infinity;
    const TableModel slice = model_of_region(model_, region, tables, labels);
    WorkMeter meter(run_, "blocks", operations);
    return fixed + PartialSum(slice, slice.size(), infinity, meter).constant();
  }

  /// About the operations of the sum over so many of the summed variables.
  [[nodiscard]] double share_of_sum(std::size_t variables) const {
    return sum_operations_ * static_cast<double>(variables) / std::max(1, summed_);
  }

  /// The connected set about `seed` on which two labellings differ, ascending. It marks those in `met`.
  [[nodiscard]] std::vector<int> differences_around(int seed, std::span<const int> a, std::span<const int> b,
                                                    std::vector<bool>& met) {
    std::vector<int> found = {seed};
    met[seed] = true;
    for (std::size_t next = 0; next < found.size(); ++next) {
      run_.tick(20 * static_cast<double>(uses_[found[next]].size()));
      for (const Use use : uses_[found[next]]) {
        for (const int other : model_.tables[use.factor].scope) {
          if (met[other] || a[other] == b[other]) continue;
          met[other] = true;
          found.push_back(other);
        }
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  /// The first query variables that a random growth from `seed` meets, ascending.
  [[nodiscard]] std::vector<int> grow_block(int seed, double size) {
    if (size >= model_.size() - summed_) return variable_range(summed_, model_.size());
    std::vector<int> block;
    std::vector<bool> met(model_.size());
    std::vector<int> frontier = {seed};
    met[seed] = true;
    while (!frontier.empty() && static_cast<double>(block.size() + 1) <= size) {
      std::swap(frontier[random_.below(frontier.size())], frontier.back());
      const int variable = frontier.back();
      frontier.pop_back();
      if (variable >= summed_) block.push_back(variable);
      run_.tick(20 * static_cast<double>(uses_[variable].size()));
      for (const Use use : uses_[variable]) {
        for (const int other : model_.tables[use.factor].scope) {
          if (!met[other]) frontier.push_back(other);
          met[other] = true;
        }
      }
    }
    std::sort(block.begin(), block.end());
    return block;
  }

  /// A block with the summed variables that it reaches through no other query variable, ascending; and their tables.
  [[nodiscard]] std::pair<std::vector<int>, std::vector<int>> region_of(std::vector<int> region) {
    std::vector<int> touching;
    std::vector<bool> met(summed_);
    std::vector<bool> touched(model_.tables.size());
    for (std::size_t next = 0; next < region.size(); ++next) {
      run_.tick(200 * static_cast<double>(uses_[region[next]].size()));
      for (const Use use : uses_[region[next]]) {
        if (touched[use.factor]) continue;
        touched[use.factor] = true;
        touching.push_back(static_cast<int>(use.factor));
        for (const int other : model_.tables[use.factor].scope) {
          if (other >= summed_ || met[other]) continue;
          met[other] = true;
          region.push_back(other);
        }
      }
    }
    std::sort(region.begin(), region.end());
    return {std::move(region), std::move(touching)};
  }

  /// Gives a block its best labels, and returns whether those are a gain; or nothing, if that takes too much.
  std::optional<bool> solve_block(const std::vector<int>& block, double extra, Choice& choice) {
    const auto [region, touching] = region_of(block);
    const int summed = static_cast<int>(region.size() - block.size());
    const TableModel slice = model_of_region(model_, region, touching, choice.labels);
    spent_ += 500 * static_cast<double>(touching.size()) + model_.size();
    const double most = block.size() == 1 ? infinity : extra + 2 * share_of_sum(summed);
    const PartialOrder order =
        measure_partial_order(structure_of(slice), variable_range(0, slice.size()), summed, most, run_);
    if (order.operations == infinity || charged(3 * order.bytes) > run_.memory_left()) return std::nullopt;
    WorkMeter meter(run_, "blocks", order.operations);
    const TableModel rest = PartialSum(slice, summed, infinity, meter).rest();
    spent_ += order.operations + 20 * order.entries_left;
    const std::optional<ExactAnswer> best = minimum_of(rest, most, run_.memory_left() - charged(order.bytes));
    if (!best || best->cost == infinity) return std::nullopt;

    std::vector<int> labels = choice.labels;
    std::vector<int> current(block.size());
    for (std::size_t k = 0; k < block.size(); ++k) current[k] = std::exchange(labels[block[k]], best->labels[k]);
    const bool better =
        take_if_better(choice, std::move(labels), energy_of(rest, current), energy_of(rest, best->labels));
    solved_all_ = std::ssize(block) == model_.size() - summed_;
    return better;
  }

  std::optional<ExactAnswer> minimum_of(const TableModel& rest, double most, double bytes) {
    const Structure structure = structure_of(rest);
    const auto order =
        find_order(structure, {.heuristic = OrderHeuristic::min_fill, .restarts = 0}, run_, {.hopeless = most});
    if (!order) return std::nullopt;
    const ExactPlan plan = plan_exact(structure, *order, Query::minimum, infinity, 0);
    if (charged(plan.bytes) + exact_overhead(bytes_of(rest), Query::minimum, false) > bytes) return std::nullopt;
    spent_ += 2 * plan.operations;
    return solve_exact(rest, plan, Query::minimum, run_);
  }

  /// `before` and `after` are the part of the cost that the new labels change. Where that is large beside the whole,
  /// the difference would keep too few digits, and the cost is found afresh.
  bool take_if_better(Choice& choice, std::vector<int> labels, double before, double after) {
    if (!(before - after > 1e-14 * std::abs(before))) return false;
    double cost = choice.cost - (before - after);
    if (std::abs(before) + std::abs(after) > 1e3 + 16 * std::abs(cost)) cost = cost_of(labels);
    choice = {std::move(labels), cost};
    return true;
  }

  const TableModel& model_;
  int summed_;
  double sum_operations_;
  Random& random_;
  Run& run_;
  VariableIndex<> uses_;
  double spent_ = 0;
  bool solved_all_ = false;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
