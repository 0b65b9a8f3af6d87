// The multi-label transformation, equations (2), (5) and (9) of Rother, Kohli, Feng and Jia (CVPR 2009): each
// higher-order factor becomes a star around one switching variable, which picks a function of the factor's envelope.
#pragma once

#include "quadrille/core/detail/config.hpp"
#include "quadrille/graph/detail/value_tables.hpp"
#include "quadrille/potentials/fourier.hpp"

namespace quadrille {

/// A pairwise graph whose least energy over the switching variables is, for each labelling, the original energy.
struct MultilabelGraph {
  /// The original variables under their own numbers, then the switching variables. It is in `double` whatever the
  /// original, so that its bounds hold for the original.
  FactorGraph<double> graph;
  Variable original_variables = 0;

  /// The original variables' part of a labelling of `graph`. No labels decode to no labels.
  [[nodiscard]] Labels decode(const Labels& labels) const {
    if (labels.size() == 0) return labels;
    graph.check_labels(labels);
    return detail::first_labels(labels.data(), original_variables);
  }
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] MultilabelGraph make_multilabel(const FactorGraph<T>& graph);

}  // namespace detail::QUADRILLE_ISA

/// Replaces each factor on more than two variables by a switching variable and an edge to each of its variables. Time
/// and memory are linear in the output. A potential with no envelope, such as a table, may have at most 65,536
/// labellings; past that, or past `limits`, it throws `LimitExceeded` before any work. It does so too if a weight
/// makes a finite cost of a switching variable overflow.
///
/// The transformation keeps minima, not sums: log Z of the result is not that of `graph`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] MultilabelGraph to_multilabel(const G& graph) {
  return detail::make_multilabel(*detail::PlainGraph(graph));
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/transform/detail/multilabel_impl.hpp"
#endif
