// Naive mean field. For any product q of distributions, ln Z >= entropy(q) - mean energy under q.
#pragma once

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Coordinate ascent on q. Members throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class MeanField {
 public:
  /// Starts from one labelling, whose own weight is then the bound; or, if that is empty, from uniform distributions.
  MeanField(const TableModel& model, std::span<const int> labelling, WorkMeter& meter)
      : model_(model), meter_(meter), uses_(model.labels.size(), model.tables.size(), [&](std::size_t table) {
          meter.run().tick(30);
          return std::span(model.tables[table].scope);
        }) {
    for (int variable = 0; variable < model.size(); ++variable) {
      starts_.push_back(beliefs_.size());
      beliefs_.resize(starts_.back() + model.labels[variable], labelling.empty() ? 1.0 / model.labels[variable] : 0.0);
      if (!labelling.empty()) beliefs_[starts_.back() + labelling[variable]] = 1;
    }
  }

  /// Gives each variable in turn its best distribution, which never lowers the bound: q(l) ~ exp(-mean energy at l).
  void sweep() {
    std::vector<double> costs;
    for (int variable = 0; variable < model_.size(); ++variable) {
      costs.assign(model_.labels[variable], 0);
      for (const Use use : uses_[variable]) {
        const CostTable& table = model_.tables[use.factor];
        meter_.advance(8 * static_cast<double>(table.costs.size()));
        for (int label = 0; label < model_.labels[variable]; ++label)
          costs[label] += mean_cost(table, 0, 0, variable, label);
      }
      if (*std::min_element(costs.begin(), costs.end()) == infinity) continue;
      std::copy_n(distribution_of(costs).data(), costs.size(), &beliefs_[starts_[variable]]);
    }
  }

  /// A lower bound on ln Z; -inf while q gives weight to a forbidden labelling.
  [[nodiscard]] double bound() const {
    double bound = -model_.constant;
    for (const CostTable& table : model_.tables) {
      meter_.run().tick(8 * static_cast<double>(table.costs.size()));
      bound -= mean_cost(table, 0, 0, -1, 0);
    }
    for (const double probability : beliefs_) bound -= probability > 0 ? probability * std::log(probability) : 0;
    return bound;
  }

 private:
  // The mean of the entries whose first `depth` labels give `prefix`, with the variable `held` at `held_label`.
  [[nodiscard]] double mean_cost(const CostTable& table, std::size_t depth, std::size_t prefix, int held,
                                 int held_label) const {
    if (depth == table.scope.size()) return table.costs[prefix];
    const int variable = table.scope[depth];
    const double* belief = &beliefs_[starts_[variable]];
    prefix *= model_.labels[variable];
    if (variable == held) return mean_cost(table, depth + 1, prefix + held_label, held, held_label);
    double mean = 0;
    for (int label = 0; label < model_.labels[variable]; ++label) {
      if (belief[label] > 0) mean += belief[label] * mean_cost(table, depth + 1, prefix + label, held, held_label);
    }
    return mean;
  }

  const TableModel& model_;
  WorkMeter& meter_;
  VariableIndex<> uses_;
  std::vector<std::size_t> starts_;  // Of each variable in `beliefs_`.
  std::vector<double> beliefs_;
};

/// Raises `lower` to the bound of mean field from this start, sweep by sweep, so that it is of use after `Stopped`.
QUADRILLE_ON_DEMAND
void raise_by_mean_field(const TableModel& model, std::span<const int> start, double& lower, WorkMeter& meter) {
  constexpr int most_sweeps = 30;
  MeanField field(model, start, meter);
  double bound = field.bound();
  lower = std::max(lower, bound);
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    field.sweep();
    const double before = std::exchange(bound, field.bound());
    lower = std::max(lower, bound);
    if (bound == -infinity || bound - before <= 1e-5 * model.size()) return;
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
