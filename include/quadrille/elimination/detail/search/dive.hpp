// Depth-first search for any part of the sum that is not 0, where hard constraints defeat cheaper guesses.
#pragma once

#include <optional>

#include "quadrille/core/detail/budget.hpp"
#include "quadrille/elimination/detail/search/partial_labelling.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// -ln of the weight of some labellings, and so an upper bound on -ln Z; +inf if it proves that there are none. It
/// labels the variables from last to first, the cheapest label first, and gives nothing after too many dead ends or
/// `bytes`. Throws `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
std::optional<double> dive(const TableModel& model, double bytes, WorkMeter& meter) {
  const auto too_wide = [](const CostTable& table) { return table.scope.size() > PartialLabelling<>::most_arity; };
  if (std::any_of(model.tables.begin(), model.tables.end(), too_wide) || search_bytes(model) > bytes)
    return std::nullopt;

  struct Choice {
    int variable;
    double cost;  // Of the choices before it.
    PartialLabelling<>::Mark mark;
    std::vector<std::pair<double, int>> untried;  // Cost and label, the cheapest last.
  };
  PartialLabelling labelling(model, meter.run());
  std::vector<Choice> path;
  double cost = model.constant;
  int variable = model.size() - 1;
  for (int retreats = 1 << 14; retreats > 0 && labelling.residuals().bytes() <= bytes;) {
    while (variable >= 0 && !labelling.is_open(variable)) --variable;
    if (variable < 0) return cost;
    Choice& choice = path.emplace_back(Choice{variable, cost, labelling.mark(), {}});
    for (int label = 0; label < model.labels[variable]; ++label) {
      meter.advance(1 << 12);
      if (const double step = labelling.choose(variable, label); step < infinity)
        choice.untried.emplace_back(step, label);
      labelling.undo(choice.mark);
    }
    std::ranges::sort(choice.untried, std::greater());

    for (; !path.empty() && path.back().untried.empty(); --retreats) path.pop_back();
    if (path.empty()) return infinity;
    Choice& next = path.back();
    labelling.undo(next.mark);
    variable = next.variable;
    cost = next.cost + labelling.choose(variable, next.untried.back().second);
    next.untried.pop_back();
  }
  return std::nullopt;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
