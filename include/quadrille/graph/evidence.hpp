// Observed variables.
#pragma once

#include <vector>

#include "quadrille/graph/factor_graph.hpp"

namespace quadrille {

struct Observation {
  Variable variable = 0;
  Label label = 0;

  friend bool operator==(const Observation&, const Observation&) = default;
};

/// Observations in any order.
using Evidence = std::vector<Observation>;

/// Forbids every other label of each observed variable. Variables keep their numbers, and any solver then answers
/// given the evidence: Z becomes the sum over the labellings that agree with it. Two different labels for one variable
/// make the graph infeasible. Throws `InvalidInput` for an index out of range, and leaves the graph as it was.
template <Cost T>
void observe(FactorGraph<T>& graph, const Evidence& evidence) {
  for (const auto [variable, label] : evidence) {
    detail::require(variable >= 0 && variable < graph.variable_count(), "evidence: variable ", variable,
                    " is out of range: the graph has ", graph.variable_count());
    detail::require(label >= 0 && label < graph.label_count(variable), "evidence: label ", label,
                    " is out of range: variable ", variable, " has ", graph.label_count(variable));
  }
  for (const auto [variable, label] : evidence) {
    for (Label other = 0; other < graph.label_count(variable); ++other) {
      if (other != label) graph.set_unary(variable, other, infinity);
    }
  }
}

}  // namespace quadrille
