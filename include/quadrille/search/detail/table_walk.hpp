// Annealing on tables, with the cost of every label of every variable kept up to date.
#pragma once

#include <numeric>

#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/potentials/envelope.hpp"
#include "quadrille/search/detail/cooling.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Fuses two labellings. The variables on which they differ fall into parts that share no table, and each part takes
/// the labels that cost it less.
QUADRILLE_ON_DEMAND
void take_better_parts(const TableModel& model, std::span<const int> other, std::vector<int>& labels) {
  std::vector<int> leader(labels.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](int v) {
    while (leader[v] != v) v = leader[v] = leader[leader[v]];
    return v;
  };
  std::vector<double> changes(labels.size());
  for (const CostTable& table : model.tables) {
    int first = -1;
    for (const int v : table.scope) {
      if (labels[v] == other[v]) continue;
      if (first < 0) first = find(v);
      const int part = find(v);
      if (part == first) continue;
      leader[part] = first;
      changes[first] += changes[part];
    }
    const auto cost = [&](std::span<const int> x) { return table.costs[offset_of(model.labels, table.scope, x)]; };
    if (first >= 0 && cost(other) != cost(labels)) changes[first] += cost(other) - cost(labels);
  }
  for (int v = 0; v < model.size(); ++v) labels[v] = changes[find(v)] < 0 ? other[v] : labels[v];
}

/// A model of finite tables, laid out for walks.
QUADRILLE_ON_DEMAND
class WalkedTables {
 public:
  /// The state of a walk: the labels, and what each label would cost given all the others.
  class Walker {
   public:
    Walker(const WalkedTables& tables, std::vector<int> labels)
        : tables_(tables), labels_(std::move(labels)), costs_(tables.starts_.back()) {
      const TableModel& model = tables.model_;
      for (const CostTable& table : model.tables) {
        const double* const now = &table.costs[offset_of(model.labels, table.scope, labels_)];
        energy_ += *now;
        entries_.push_back(now);
        for (const int v : table.scope) {
          const auto stride = static_cast<std::ptrdiff_t>(stride_of(model.labels, table.scope, v));
          for (int l = 0; l < model.labels[v]; ++l) costs_[tables.starts_[v] + l] += now[(l - labels_[v]) * stride];
        }
      }
    }

    /// The heat bath: each variable takes the label whose cost, less the temperature times a Gumbel variate, is least.
    double sweep(double temperature, Random& random) {
      std::size_t work = 12 * labels_.size() + costs_.size();
      for (int v = 0; v < tables_.size(); ++v) {
        const double* const costs = &costs_[tables_.starts_[v]];
        const float* const noise = tables_.noise_.draw(random);
        int chosen = labels_[v];
        double least = costs[chosen] - temperature * noise[chosen];
        for (int l = 0, count = tables_.label_count(v); l < count; ++l) {
          const double score = costs[l] - temperature * noise[l];
          if (score >= least) continue;
          least = score;
          chosen = l;
        }
        if (chosen != labels_[v]) work += move(v, chosen);
      }
      return static_cast<double>(work);
    }

    [[nodiscard]] double energy() const { return energy_; }
    [[nodiscard]] const std::vector<int>& labels() const { return labels_; }

    /// With many labels the moves that matter take several steps, and cross about twice the median barrier.
    [[nodiscard]] std::vector<std::pair<double, double>> barriers() const {
      std::vector<std::pair<double, double>> barriers;
      std::vector<double> rises;
      for (int v = 0; v < tables_.size(); ++v) {
        const double* const costs = &costs_[tables_.starts_[v]];
        rises.clear();
        for (int l = 0; l < tables_.label_count(v); ++l) {
          const double rise = costs[l] - costs[labels_[v]];
          if (rise > 1e-12 * costs[l]) rises.push_back(rise);
        }
        std::sort(rises.begin(), rises.end());
        if (!rises.empty()) barriers.emplace_back(rises.front(), 2 * rises[(rises.size() - 1) / 2]);
      }
      return barriers;
    }

   private:
    /// Returns its work.
    std::size_t move(int v, int label) {
      const int old = std::exchange(labels_[v], label);
      energy_ += costs_[tables_.starts_[v] + label] - costs_[tables_.starts_[v] + old];
      std::size_t work = 20;
      for (const Neighbour& pair : tables_.pairs_[v]) {
        double* __restrict const costs = &costs_[pair.start];
        const double* __restrict const before = &tables_.rows_[pair.rows + old * pair.labels];
        const double* __restrict const after = &tables_.rows_[pair.rows + label * pair.labels];
        for (std::size_t l = 0; l < pair.labels; ++l) costs[l] += after[l] - before[l];
        work += 6 + pair.labels / 3;
      }
      for (const auto [t, position] : tables_.wide_[v]) {
        const std::span<const Axis> axes = tables_.axes_[t];
        const double* const before = entries_[t];
        const double* const after = entries_[t] += (label - old) * axes[position].stride;
        for (const Axis& axis : axes) {
          if (axis.variable == v) continue;
          double* const costs = &costs_[tables_.starts_[axis.variable]];
          std::ptrdiff_t step = -labels_[axis.variable] * axis.stride;
          for (int l = 0; l < axis.labels; ++l, step += axis.stride) costs[l] += after[step] - before[step];
          work += 4 + axis.labels;
        }
      }
      return work;
    }

    const WalkedTables& tables_;
    std::vector<int> labels_;
    std::vector<double> costs_;
    std::vector<const double*> entries_;  // Of each table on more than two variables, at the labels.
    double energy_ = 0;
  };

  explicit WalkedTables(TableModel model)
      : model_(std::move(model)),
        starts_(label_starts(model_.labels)),
        noise_(*std::max_element(model_.labels.begin(), model_.labels.end()),
               [](double p) { return -std::log(-std::log(p)); }) {
    std::vector<std::pair<int, Neighbour>> pairs;
    for (const CostTable& table : model_.tables) {
      for (int side = 0; side < 2 && table.scope.size() == 2; ++side) {
        const std::array<int, 2> ends = {table.scope[side], table.scope[1 - side]};
        pairs.push_back({ends[0], {starts_[ends[1]], static_cast<std::size_t>(label_count(ends[1])), rows_.size()}});
        for (const std::size_t entry : offsets_in(model_.labels, table.scope, ends))
          rows_.push_back(table.costs[entry]);
      }
    }
    pairs_ = VariableIndex<Neighbour>(size(), [&](const auto& add) {
      for (const auto& [v, neighbour] : pairs) add(v, neighbour);
    });
    const auto wide_scope = [&](std::size_t t) {
      return model_.tables[t].scope.size() > 2 ? Scope(model_.tables[t].scope) : Scope();
    };
    wide_ = VariableIndex<>(size(), model_.tables.size(), wide_scope);
    axes_ = VariableIndex<Axis>(model_.tables.size(), [&](const auto& add) {
      for (int t = 0; t < std::ssize(model_.tables); ++t) {
        for (const int v : wide_scope(t))
          add(t, Axis{v, label_count(v), static_cast<std::ptrdiff_t>(stride_of(model_.labels, wide_scope(t), v))});
      }
    });
  }

  [[nodiscard]] int size() const { return model_.size(); }
  [[nodiscard]] int label_count(int variable) const { return model_.labels[variable]; }

  [[nodiscard]] ScoredLabels recombine(std::span<const ScoredLabels* const> parents, double /*effort*/, Random& random,
                                       Run& /*run*/, int /*worker*/) const {
    std::vector<int> labels = parents.front()->labels;
    for (const ScoredLabels* parent : parents.subspan(1)) take_better_parts(model_, parent->labels, labels);
    Walker child(*this, std::move(labels));
    quench(child, random);
    return {child.labels(), child.energy()};
  }

 private:
  /// The other end of a pair: where its costs start, and the table with a row for each label of this end.
  struct Neighbour {
    std::size_t start, labels, rows;
  };

  /// One variable of a wider table.
  struct Axis {
    int variable, labels;
    std::ptrdiff_t stride;
  };

  TableModel model_;
  std::vector<std::size_t> starts_;
  Noise<> noise_;
  std::vector<double> rows_;
  VariableIndex<Neighbour> pairs_;
  VariableIndex<> wide_;
  VariableIndex<Axis> axes_;  // By table.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
