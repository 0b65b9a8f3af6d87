// How the min-sum messages of a potential on two variables are computed.
#pragma once

#include "quadrille/passing/detail/value_lists.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

struct PairForm {
  enum class Kind : std::uint8_t {
    potts,
    linear,
    quadratic,
    table,      ///< Its entries lie in the graph.
    tabulated,  ///< They lie in the potential's `table()`.
    own,        ///< The potential computes them.
    matched,    ///< Potts between two short lists of candidates, whose matches are kept.
    values      ///< Any other distance between candidates. Its label counts are those of each edge.
  };

  template <Cost T>
  explicit PairForm(const PotentialView<T>& view)
      : rows(view.label_count(0)), columns(view.label_count(1)), potential(erased_of(view)) {
    const Description& known = description(view);
    if (known.kind == Description::Kind::distance) {
      kind = known.power == 2 ? Kind::quadratic : Kind::linear;
      if (known.limit == 1) kind = Kind::potts;
      slope = known.slope;
      limit = known.limit;
    } else if (!view.is_table()) {
      // Vector code over a table beats the general messages of a sparse potential, but not those that a user wrote.
      const bool users = known.own_minima && potential->declared().kind == Description::Kind::opaque;
      const bool small = 1.0 * rows * columns <= (users ? 64 : 1 << 16);
      kind = small || !(known.own_minima || known.has_envelope) ? Kind::tabulated : Kind::own;
    }
  }

  /// The kind of one factor of a batch that compares values: `potts`, `matched` or `values`.
  template <Cost T>
  [[nodiscard]] static Kind kind_between(const FactorGraph<T>& graph, int power, Variable u, Variable v) {
    if (power > 0) return Kind::values;
    if (Inside::candidates(graph).list_of(u) == Inside::candidates(graph).list_of(v)) return Kind::potts;
    return std::max(graph.label_count(u), graph.label_count(v)) <= most_matched_labels ? Kind::matched : Kind::values;
  }

  [[nodiscard]] bool is_distance() const { return kind < Kind::table; }

  Kind kind = Kind::table;
  Label rows, columns;
  double slope = 1, limit = 0;
  const ErasedPotential* potential;
};

/// Whether a factor of a batch is `matched`.
template <Cost T>
[[nodiscard]] bool has_matched_pairs(const FactorGraph<T>& graph, const Batch<T>& batch) {
  if (!batch.compares_values() || description(batch.potential).power > 0) return false;
  for (std::size_t k = 0; k < batch.size; ++k) {
    if (PairForm::kind_between(graph, 0, batch.variable(k, 0), batch.variable(k, 1)) == PairForm::Kind::matched)
      return true;
  }
  return false;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
