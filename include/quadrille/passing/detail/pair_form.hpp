// How the min-sum messages of a potential on two variables are computed.
#pragma once

#include "quadrille/potentials/view.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

struct PairForm {
  enum class Kind : std::uint8_t {
    potts,
    linear,
    quadratic,
    table,      ///< Its entries lie in the graph.
    tabulated,  ///< They lie in the potential's `table()`.
    own         ///< The potential computes them.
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

  [[nodiscard]] bool is_distance() const { return kind < Kind::table; }

  Kind kind = Kind::table;
  Label rows, columns;
  double slope = 1, limit = 0;
  const ErasedPotential* potential;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
