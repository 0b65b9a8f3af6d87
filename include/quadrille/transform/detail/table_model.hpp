// The form of a model that simplification and elimination work on: explicit tables of double costs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/core/detail/small_vector.hpp"
#include "quadrille/transform/query.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Costs over `scope`, which may be in any order. The last variable runs fastest.
struct CostTable {
  SmallVector<int, 3> scope;
  SmallVector<double, 4> costs;
};

/// About what so many tables take, with so many entries in all.
[[nodiscard]] inline double table_bytes(double tables, double entries) {
  return tables * (entries > 4 * tables ? 152 : 96) + entries * sizeof(double);
}

/// The energy is `constant` plus one entry of each table. A variable may be in no table.
struct TableModel {
  std::vector<int> labels;
  std::vector<CostTable> tables;
  double constant = 0;

  [[nodiscard]] int size() const { return static_cast<int>(labels.size()); }
};

/// `Run::tick`, for work that may also be done outside any run.
inline void tick(Run* run, double work) {
  if (run != nullptr) run->tick(work);
}

/// The entries of a table over `scope`. A double, since a planned table may be far too large to index.
inline double entries_over(std::span<const int> labels, std::span<const int> scope) {
  double entries = 1;
  for (const int variable : scope) entries *= labels[variable];
  return entries;
}

/// The step between the labels of `variable` in a table over `scope`; 0 if it is not there.
inline std::size_t stride_of(std::span<const int> labels, std::span<const int> scope, int variable) {
  std::size_t stride = 1;
  for (std::size_t k = scope.size(); k-- > 0;) {
    if (scope[k] == variable) return stride;
    stride *= labels[scope[k]];
  }
  return 0;
}

/// For each labelling of `over`, last variable fastest, the sum of `step(variable, label)` over its variables.
template <class Step>
std::vector<std::size_t> sum_steps(std::span<const int> labels, std::span<const int> over, const Step& step) {
  std::vector<std::size_t> offsets(static_cast<std::size_t>(entries_over(labels, over)));
  std::size_t filled = 1;
  for (std::size_t k = over.size(); k-- > 0;) {
    for (int label = labels[over[k]]; label-- > 0;) {
      const std::size_t shift = step(over[k], label);
      for (std::size_t i = 0; i < filled; ++i) offsets[label * filled + i] = offsets[i] + shift;
    }
    filled *= labels[over[k]];
  }
  return offsets;
}

/// For each labelling of `over`, its place in a table over `scope`, with the table's other variables at label 0.
QUADRILLE_ON_DEMAND
std::vector<std::size_t> offsets_in(std::span<const int> labels, std::span<const int> scope,
                                    std::span<const int> over) {
  return sum_steps(labels, over, [&](int variable, int label) { return label * stride_of(labels, scope, variable); });
}

/// The place in a table over `scope` of a labelling of the whole model.
inline std::size_t offset_of(std::span<const int> labels, std::span<const int> scope, std::span<const int> labelling) {
  std::size_t offset = 0;
  for (const int variable : scope) offset = offset * labels[variable] + labelling[variable];
  return offset;
}

inline std::vector<double> gather(std::span<const double> values, std::span<const std::size_t> offsets) {
  std::vector<double> gathered(offsets.size());
  for (std::size_t i = 0; i < offsets.size(); ++i) gathered[i] = values[offsets[i]];
  return gathered;
}

/// Reorders a table so that its scope ascends.
QUADRILLE_ON_DEMAND
void sort_scope(std::span<const int> labels, CostTable& table) {
  if (std::is_sorted(table.scope.begin(), table.scope.end())) return;
  std::vector<int> sorted = table.scope;
  std::sort(sorted.begin(), sorted.end());
  table.costs = gather(table.costs, offsets_in(labels, table.scope, sorted));
  table.scope = std::move(sorted);
}

/// Adds `term` to `total`, whose scope must hold that of `term`.
QUADRILLE_ON_DEMAND
void add_table(std::span<const int> labels, const CostTable& term, CostTable& total) {
  const std::vector<std::size_t> offsets = offsets_in(labels, term.scope, total.scope);
  for (std::size_t i = 0; i < offsets.size(); ++i) total.costs[i] += term.costs[offsets[i]];
}

/// For each variable, the probability of each label.
using Distributions = std::vector<std::vector<double>>;

inline double energy_of(const TableModel& model, std::span<const int> labelling) {
  double energy = model.constant;
  for (const CostTable& table : model.tables) energy += table.costs[offset_of(model.labels, table.scope, labelling)];
  return energy;
}

/// For each variable, the sum of the tables on it alone.
QUADRILLE_ON_DEMAND
std::vector<std::vector<double>> unaries_of(const TableModel& model) {
  std::vector<std::vector<double>> unaries(model.labels.size());
  for (int variable = 0; variable < model.size(); ++variable) unaries[variable].resize(model.labels[variable]);
  for (const CostTable& table : model.tables) {
    if (table.scope.size() != 1) continue;
    std::vector<double>& total = unaries[table.scope.front()];
    for (std::size_t label = 0; label < total.size(); ++label) total[label] += table.costs[label];
  }
  return unaries;
}

/// The same model with `variables[k]` as its variable k, and ascending scopes. `variables` lists each one once.
QUADRILLE_ON_DEMAND
TableModel renumbered(TableModel model, std::span<const int> variables, Run* run = nullptr) {
  std::vector<int> number(variables.size());
  std::vector<int> labels(variables.size());
  for (int k = 0; k < model.size(); ++k) {
    number[variables[k]] = k;
    labels[k] = model.labels[variables[k]];
  }
  model.labels = std::move(labels);
  for (CostTable& table : model.tables) {
    tick(run, 100.0 + static_cast<double>(table.costs.size()));
    for (int& variable : table.scope) variable = number[variable];
    sort_scope(model.labels, table);
  }
  return model;
}

/// A part of a model that shares no table with the rest. Its variable k is `variables[k]` of the whole.
struct Component {
  std::vector<int> variables;
  TableModel model;
};

/// The connected parts of a model with no empty scope. The model's constant is in none of them. Throws `Stopped`
/// when `run` ends.
QUADRILLE_ON_DEMAND
std::vector<Component> split_components(TableModel model, Run* run = nullptr) {
  std::vector<int> leader(model.labels.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](int variable) {
    while (leader[variable] != variable) variable = leader[variable] = leader[leader[variable]];
    return variable;
  };
  for (const CostTable& table : model.tables) {
    tick(run, 20);
    for (const int variable : table.scope) {
      const int a = find(variable);
      const int b = find(table.scope.front());
      leader[std::max(a, b)] = std::min(a, b);
    }
  }

  std::vector<Component> components;
  std::vector<std::size_t> home(leader.size());
  std::vector<int> number(leader.size());
  for (int variable = 0; variable < model.size(); ++variable) {
    const int first = find(variable);
    home[variable] = first == variable ? components.size() : home[first];
    if (first == variable) components.emplace_back();
    Component& component = components[home[variable]];
    number[variable] = component.model.size();
    component.variables.push_back(variable);
    component.model.labels.push_back(model.labels[variable]);
  }
  for (CostTable& table : model.tables) {
    tick(run, 50);
    CostTable& moved = components[home[table.scope.front()]].model.tables.emplace_back(std::move(table));
    for (int& variable : moved.scope) variable = number[variable];
  }
  return components;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
