// The form of a model that a count works on. Hard constraints on binary variables become clauses, which need no table
// of residuals and link fewer variables; all else stays a table.
#pragma once

#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/elimination/detail/clauses/clause_search.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A nogood forbids one labelling of two or more binary variables, and lists 2 * variable + label for each.
struct ClausalModel {
  TableModel rest;
  Lists<> nogoods = {};
  Lists<> implied = {};  ///< Nogoods that follow from the others. They prune, but hold no component together.
};

/// Gives a nogood to a search that has not begun, and returns the name of its clause.
QUADRILLE_ON_DEMAND
int add_nogood(std::span<const int> nogood, ClauseSearch<>& search) {
  SmallVector<int, 9> clause;
  for (const int entry : nogood) clause.push_back(search.literal(entry / 2, 1 - entry % 2));
  return search.engine().add(clause);
}

/// Whether a table is better taken as clauses. A gate is not: once nothing reads its output, it sums to a constant.
QUADRILLE_ON_DEMAND
bool suits_clauses(std::span<const int> labels, const CostTable& table) {
  if (table.scope.size() < 2) return false;
  if (std::any_of(table.scope.begin(), table.scope.end(), [&](int v) { return labels[v] != 2; })) return false;
  const double least = merge_all<MinSum>(table.costs);
  const auto count = [&](double cost) { return std::count(table.costs.begin(), table.costs.end(), cost); };
  const bool like_gate = 2 * count(infinity) == std::ssize(table.costs) && table.scope.size() <= 8;
  return least < infinity && count(least) + count(infinity) == std::ssize(table.costs) && !like_gate;
}

/// Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
ClausalModel clausal_form(const TableModel& model, Run& run) {
  ClausalModel form{{model.labels, {}, model.constant}};
  std::vector<std::vector<int>> nogoods;
  for (const CostTable& table : model.tables) {
    run.tick(100 + 4 * static_cast<double>(table.costs.size()));
    const std::size_t first = nogoods.size();
    bool as_clauses = suits_clauses(model.labels, table);
    if (as_clauses) {
      for_each_forbidden_box(model.labels, table, run, [&](std::span<const int> box) {
        if (!as_clauses) return;
        std::vector<int>& nogood = nogoods.emplace_back();
        for (std::size_t k = 0; k < box.size(); ++k) {
          if (box[k] >= 0) nogood.push_back(2 * table.scope[k] + box[k]);
        }
        std::sort(nogood.begin(), nogood.end());
        as_clauses = nogood.size() > 1 && nogoods.size() - first <= box.size() * box.size();
      });
    }
    if (as_clauses) {
      form.rest.constant += merge_all<MinSum>(table.costs);
    } else {
      nogoods.resize(first);
      form.rest.tables.push_back(table);
    }
  }
  std::sort(nogoods.begin(), nogoods.end());
  nogoods.erase(std::unique(nogoods.begin(), nogoods.end()), nogoods.end());
  for (const std::vector<int>& nogood : nogoods) form.nogoods.push_back(nogood);
  return form;
}

QUADRILLE_ON_DEMAND
Structure structure_of(const ClausalModel& model, Run& run) {
  Structure structure = structure_of(model.rest, &run);
  std::vector<int> scope;
  for (int k = 0; k < model.nogoods.size(); ++k) {
    scope.clear();
    for (const int entry : model.nogoods[k]) scope.push_back(entry / 2);
    structure.scopes.push_back(scope);
  }
  return structure;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
