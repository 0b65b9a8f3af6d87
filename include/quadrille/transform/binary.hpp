// From any binary graph to a QPBF: section 4 of Rother, Kohli, Feng and Jia (CVPR 2009), and the selector form.
//
// A function of an envelope, with offset t under the cap c, has the gain g = c - t. Let d(x) be the weight of its
// misses. Each form writes min(c, t + d(x)) as t plus a minimum over new bits:
//   Type-I, (14) and (20):   g [z0 = 1 or z1 = 0] + (1 - z0) (misses at label 1) + z1 (misses at label 0)
//   Type-II, (15) and (21):  g (1 - z) + z d(x), which is what (21) comes to once its terms are collected
// and sums that over the functions. The selector form is Type-II, with a penalty on each pair of bits that are set.
#pragma once

#include <cstdint>

#include "quadrille/graph/detail/value_tables.hpp"
#include "quadrille/graph/qpbf.hpp"
#include "quadrille/potentials/deviations.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/transform/multilabel.hpp"

namespace quadrille {

/// The form that `to_qpbf` gives each function of an envelope.
enum class Reduction : std::uint8_t {
  type1,    ///< Two bits for each function, and one term among them that is not submodular.
  type2,    ///< One bit for each function.
  selector  ///< One bit for each function, and a term for each pair of functions that may overlap. Always exact.
};

/// A QPBF whose least energy over the new variables is never above the original energy of a labelling.
struct BinaryGraph {
  /// The original variables under their own numbers, then the new ones. It is in `double` whatever the original.
  Qpbf<double> graph;
  Variable original_variables = 0;
  /// It is proved that the least energy over the new variables is the original energy, or at least `infeasible_from`
  /// where that is infinite. Otherwise deviation functions may overlap, and only bounds carry over to the original.
  bool exact = true;
  /// Where a penalty stands in for an infinite cost: no finite labelling of the original has this energy.
  double infeasible_from = infinity;
  /// The sum of the functions cancels against a negative constant, which may lose this much of an energy.
  double rounding = 0;

  /// The original variables' part of a labelling of `graph`. No labels decode to no labels.
  [[nodiscard]] Labels decode(const Labels& labels) const {
    if (labels.size() == 0) return labels;
    detail::require(labels.size() == graph.variable_count(), "expected ", graph.variable_count(), " labels, but got ",
                    labels.size());
    return detail::first_labels(labels.data(), original_variables);
  }

  /// What a lower bound on `graph` proves of the original: +inf if that is infeasible.
  [[nodiscard]] double decode_bound(double lower_bound) const {
    return lower_bound - rounding >= infeasible_from ? infinity : lower_bound - rounding;
  }
};

namespace detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] BinaryGraph make_qpbf(const FactorGraph<T>& original, Reduction form);

}  // namespace detail::QUADRILLE_ISA

/// Replaces each higher-order factor of a graph with at most two labels a variable by new bits and pairwise terms. Time
/// and memory are linear in the output. Infinite costs on one or two variables stay infinite; others get a penalty that
/// is derived from the graph.
///
/// Before any work it throws `Unsupported` for a variable with more labels, and `LimitExceeded` past
/// `limits::qpbf_terms`, for a potential with no envelope and more than 65,536 labellings, or where finite costs would
/// overflow once they are weighted and added up.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] BinaryGraph to_qpbf(const G& graph, Reduction form = Reduction::selector) {
  return detail::make_qpbf(*detail::PlainGraph(graph), form);
}

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/transform/detail/binary_impl.hpp"
#endif
