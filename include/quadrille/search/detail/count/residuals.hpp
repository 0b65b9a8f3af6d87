// What is left of a table once some of its variables are settled. Each residual is worked out once, when a search
// first reaches it, so that from then on settling a variable is one look-up.
#pragma once

#include <map>
#include <tuple>

#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/graph/evidence.hpp"
#include "quadrille/search/detail/fingerprint.hpp"
#include "quadrille/transform/detail/table_structure.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The residuals of all tables, as the states of an automaton that grows as it is walked.
QUADRILLE_ON_DEMAND
class Residuals {
 public:
  struct Residual {
    std::uint32_t live = 0;  ///< A bit for each position of the table's scope on which it still depends.
    std::size_t first_step = 0;
    Fingerprint fingerprint;
  };

  /// Leads to the residual `next`, splitting off `cost` and forcing some labels. The cost is +inf at a dead end.
  struct Step {
    int next = -1;
    std::uint32_t first_forced = 0, end_forced = 0;
    double cost = 0;
  };

  /// Residual t is the whole of `tables[t]`, which has at most 32 variables. All four must outlive this.
  Residuals(std::span<const int> labels, std::span<const CostTable> tables,
            const std::vector<std::vector<double>>& unaries, Run& run)
      : labels_(labels), tables_(tables), unaries_(unaries), run_(run) {
    for (std::size_t table = 0; table < tables.size(); ++table) intern(table, tables[table]);
  }

  [[nodiscard]] const Residual& operator[](int residual) const { return residuals_[residual]; }
  [[nodiscard]] Fingerprint fresh_fingerprint() { return {random_.bits(), random_.bits()}; }
  [[nodiscard]] double bytes() const { return bytes_; }

  [[nodiscard]] std::span<const Observation> forced(const Step& step) const {
    return std::span(forced_).subspan(step.first_forced, step.end_forced - step.first_forced);
  }

  /// Gives a live variable a label; or, with its label count for a label, sums it out together with its unary.
  /// `slot` is the sum of one more than the label counts of the positions before the variable's.
  Step step(int residual, int variable, std::size_t slot, int label) {
    const std::size_t index = residuals_[residual].first_step + slot + label;
    if (steps_[index].next < 0) {
      const Step step = work_out(residual, variable, label);
      steps_[index] = step;
    }
    return steps_[index];
  }

 private:
  using Key = std::tuple<std::size_t, std::vector<int>, std::vector<double>>;

  int intern(std::size_t table, const CostTable& rest) {
    run_.tick(1000 + 20 * static_cast<double>(rest.costs.size() * rest.scope.size()));
    const auto [entry, fresh] =
        known_.try_emplace({table, rest.scope, rest.costs}, static_cast<int>(residuals_.size()));
    if (!fresh) return entry->second;
    Residual residual{.live = 0, .first_step = steps_.size(), .fingerprint = fresh_fingerprint()};
    std::uint32_t bit = 1;
    for (const int variable : tables_[table].scope) {
      if (std::ranges::count(std::get<1>(entry->first), variable) > 0) residual.live |= bit;
      bit <<= 1;
      steps_.resize(steps_.size() + labels_[variable] + 1);
    }
    bytes_ += static_cast<double>(256 + std::get<2>(entry->first).size() * sizeof(double) +
                                  2 * (steps_.size() - residual.first_step) * sizeof(Step));
    residuals_.push_back(residual);
    keys_.push_back(&entry->first);
    return entry->second;
  }

  void settle(CostTable& table, int variable, int label) const {
    const TableLines lines(labels_, table, variable);
    std::vector<double> costs(lines.count(), infinity);
    for (std::size_t line = 0; line < costs.size(); ++line) {
      if (label < lines.length()) costs[line] = lines.at(line, label);
      for (int each = 0; each < lines.length() && label == lines.length(); ++each) {
        costs[line] = SumProduct::merge(costs[line], lines.at(line, each) + unaries_[variable][each]);
      }
    }
    table.costs = std::move(costs);
    table.scope.remove(variable);
  }

  // Takes the variable out of the table if only one of its labels is allowed there, or if its label does not matter.
  void release(CostTable& table, int variable) {
    const TableLines lines(labels_, table, variable);
    std::vector<int> allowed;
    for (int label = 0; label < lines.length(); ++label) {
      if (lines.supports(label)) allowed.push_back(label);
    }
    if (allowed.size() == 1) {
      forced_.push_back({variable, allowed.front()});
      return settle(table, variable, allowed.front());
    }
    CostTable without = table;
    const auto own = factor_out(labels_, without, variable, rounding_of_sums);
    if (own && std::ranges::max(*own) <= rounding_of_sums) table = std::move(without);
  }

  Step work_out(int residual, int variable, int label) {
    const auto& [table, scope, costs] = *keys_[residual];
    CostTable rest{scope, costs};
    settle(rest, variable, label);
    const auto first = static_cast<std::uint32_t>(forced_.size());
    const double least = std::ranges::min(rest.costs);
    if (least == infinity) return {residual, first, first, infinity};
    for (const int other : std::vector<int>(rest.scope)) release(rest, other);
    for (double& cost : rest.costs) cost -= least;
    return {intern(table, rest), first, static_cast<std::uint32_t>(forced_.size()), least};
  }

  std::span<const int> labels_;
  std::span<const CostTable> tables_;
  const std::vector<std::vector<double>>& unaries_;
  Run& run_;
  Random random_;
  std::map<Key, int> known_;
  std::vector<const Key*> keys_;
  std::vector<Residual> residuals_;
  std::vector<Step> steps_;
  std::vector<Observation> forced_;
  double bytes_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
