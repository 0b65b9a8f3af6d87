// What solvers know of a potential beside its costs. They choose their fast paths by this, and never by its type.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "quadrille/potentials/envelope.hpp"

namespace quadrille {

class FourierPotential;
class Patterns;

namespace detail {

class LinearFunctions;

/// Every finite cost lies between `low`, which is at most 0, and `high`, which is at least 0.
struct CostRange {
  double low = 0, high = 0;

  void include(double cost) {
    low = std::min(low, cost);
    if (cost < infinity) high = std::max(high, cost);
  }
};

struct Description {
  enum class Kind : std::uint8_t {
    table,       ///< Its entries lie in the graph.
    distance,    ///< `slope * min(|a - b|^power, limit)`, on two variables. Potts has the power 0 and the limit 1.
    agreement,   ///< P^n: the least of `cap` and, for each label, its `agreed` cost plus `slope` for each other label.
    label_cost,  ///< 1 if any variable has a `priced` label.
    patterns,    ///< The list `patterns`.
    envelope,    ///< The least of `cap` and some linear functions.
    mixture,     ///< Their soft minimum.
    polynomial,  ///< The monomials of `polynomial`.
    opaque       ///< Nothing is known but its costs, and any messages of its own.
  };

  Kind kind = Kind::opaque;
  CostRange range = {};  ///< Of a built-in potential. Nothing is known of a user's.
  int power = 1;
  double slope = 1, limit = infinity, cap = infinity;
  /// At most so many linear functions lie under the cap, with at most so many terms in all.
  double functions = 0, terms = 0;
  std::span<const double> agreed = {};
  std::span<const Label> priced = {};
  const LinearFunctions* weights = nullptr;  ///< Where the potential stores its functions in full.
  const Patterns* patterns = nullptr;
  const FourierPotential* polynomial = nullptr;
  /// Stands in for an envelope whose size is quadratic in the arity. Each function is one pattern, and those above
  /// the cap count too: so the envelope of these is a lower bound on the potential.
  std::shared_ptr<const Envelope> listed = {};
  bool has_envelope = false, own_minima = false, own_sums = false;

  /// Whether the potential is the lower envelope of its functions, and they take linear space.
  [[nodiscard]] bool is_envelope() const { return has_envelope && listed == nullptr; }
};

/// The header of each built-in potential specialises this. A type derived from one may have other costs, and is opaque.
template <class P>
[[nodiscard]] Description description_of(const P& /*potential*/) {
  return {};
}

}  // namespace detail

}  // namespace quadrille
