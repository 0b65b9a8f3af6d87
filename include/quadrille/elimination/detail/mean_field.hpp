// Naive mean field. For any product q of distributions, ln Z >= entropy(q) - mean energy under q.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
class MeanField {
 public:
  /// Starts from one labelling, whose own weight is then the bound; or, if that is empty, from uniform distributions.
  MeanField(const TableModel& model, std::span<const int> labelling) : model_(model), tables_of_(model.labels.size()) {
    for (int variable = 0; variable < model.size(); ++variable) {
      const int labels = model.labels[variable];
      beliefs_.emplace_back(labels, labelling.empty() ? 1.0 / labels : 0.0);
      if (!labelling.empty()) beliefs_.back()[labelling[variable]] = 1;
    }
    for (const CostTable& table : model.tables) {
      for (const int variable : table.scope) tables_of_[variable].push_back(&table);
    }
  }

  /// Gives each variable in turn its best distribution, which never lowers the bound. Throws `Stopped`.
  void sweep(WorkMeter& meter) {
    std::vector<double> costs;
    for (int variable = 0; variable < model_.size(); ++variable) {
      costs.assign(model_.labels[variable], 0);
      for (const CostTable* table : tables_of_[variable]) {
        meter.advance(8 * static_cast<double>(table->costs.size()));
        for (int label = 0; label < model_.labels[variable]; ++label) {
          costs[label] += mean_cost(*table, 0, 0, variable, label);
        }
      }
      if (std::ranges::min(costs) < infinity) beliefs_[variable] = distribution_of(costs);
    }
  }

  /// A lower bound on ln Z; -inf while q gives weight to a forbidden labelling.
  [[nodiscard]] double bound() const {
    double bound = -model_.constant;
    for (const CostTable& table : model_.tables) bound -= mean_cost(table, 0, 0, -1, 0);
    for (const std::vector<double>& belief : beliefs_) {
      for (const double probability : belief) bound -= probability > 0 ? probability * std::log(probability) : 0;
    }
    return bound;
  }

 private:
  // The mean of the entries whose first `depth` labels give `prefix`, with the variable `held` at `held_label`.
  [[nodiscard]] double mean_cost(const CostTable& table, std::size_t depth, std::size_t prefix, int held,
                                 int held_label) const {
    if (depth == table.scope.size()) return table.costs[prefix];
    const std::vector<double>& belief = beliefs_[table.scope[depth]];
    prefix *= belief.size();
    if (table.scope[depth] == held) return mean_cost(table, depth + 1, prefix + held_label, held, held_label);
    double mean = 0;
    for (std::size_t label = 0; label < belief.size(); ++label) {
      if (belief[label] > 0) mean += belief[label] * mean_cost(table, depth + 1, prefix + label, held, held_label);
    }
    return mean;
  }

  const TableModel& model_;
  std::vector<std::vector<const CostTable*>> tables_of_;
  Distributions beliefs_;
};

/// Raises `lower` to the bound of mean field from this start, sweep by sweep, so that it is of use after `Stopped`.
QUADRILLE_ON_DEMAND
void raise_by_mean_field(const TableModel& model, std::span<const int> start, double& lower, WorkMeter& meter) {
  constexpr int most_sweeps = 30;
  MeanField field(model, start);
  double bound = field.bound();
  lower = std::max(lower, bound);
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    field.sweep(meter);
    const double before = std::exchange(bound, field.bound());
    lower = std::max(lower, bound);
    if (bound == -infinity || bound - before <= 1e-5 * model.size()) return;
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
