// A simplified graph, and the way back from its answers to those of the original.
#pragma once

#include <memory>
#include <vector>

#include "quadrille/core/run.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/potentials/fourier.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/mixture.hpp"
#include "quadrille/potentials/patterns.hpp"
#include "quadrille/potentials/pn_potts.hpp"
#include "quadrille/transform/query.hpp"

namespace quadrille {
namespace detail {

/// What a `Simplified` holds. It never changes, so copies share it.
class SimplifiedState {
 public:
  virtual ~SimplifiedState() = default;
  [[nodiscard]] virtual const FactorGraph<double>& graph() const = 0;
  [[nodiscard]] virtual Labels decode(const Labels& labels) const = 0;
  [[nodiscard]] virtual std::vector<std::vector<double>> decode(std::vector<std::vector<double>> marginals) const = 0;
};

inline namespace QUADRILLE_BUILD {

template <Cost T>
[[nodiscard]] std::shared_ptr<const SimplifiedState> simplify(const FactorGraph<T>& graph, Query query);

}  // namespace QUADRILLE_BUILD
}  // namespace detail

/// A smaller graph of tables with the same answer to one query, and the way back to the original variables.
///
/// It drops labels that no finite labelling uses, and so observed variables; variables on which a table does not
/// depend; tables inside other tables; variables that copy another; leaves; and the links of chains. The solvers that
/// eliminate do this themselves: use it before one that does not.
class Simplified {
 public:
  /// Takes time about linear in the entries of all factors. A wide sparse potential becomes a star of small tables.
  /// Throws `LimitExceeded` for a factor that has no such form and is too large for a table, and in place of an
  /// infinite constant where sums of finite costs may have overflowed.
  template <Graph G>
  [[QUADRILLE_ENTRY]] Simplified(const G& graph, Query query)
      : state_(detail::simplify(*detail::PlainGraph(graph), query)) {}

  /// Its constant is +inf if simplifying proved that no labelling is finite.
  [[nodiscard]] const FactorGraph<double>& graph() const { return state_->graph(); }

  /// Extends labels of `graph()` to the original; under `Query::minimum`, with the same energy. Throws `InvalidInput`
  /// if they do not fit `graph()`, or its constant is +inf.
  [[nodiscard]] Labels decode(const Labels& labels) const { return state_->decode(labels); }

  /// Extends marginals of `graph()` to the original. Throws `InvalidInput` if they do not fit `graph()`, its constant
  /// is +inf, or the query was not `Query::marginals`.
  [[nodiscard]] std::vector<std::vector<double>> decode_marginals(std::vector<std::vector<double>> marginals) const {
    return state_->decode(std::move(marginals));
  }

 private:
  std::shared_ptr<const detail::SimplifiedState> state_;
};

}  // namespace quadrille

#ifndef QUADRILLE_COMPILED
#include "quadrille/transform/detail/simplify_impl.hpp"
#endif
