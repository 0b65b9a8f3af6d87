// What the library asks of a user's own potential, and of a user's own graph.
#pragma once

#include <concepts>
#include <span>

#include "quadrille/core/types.hpp"

namespace quadrille {

/// A cost for each labelling of `arity()` variables: a number or +inf. Several threads may call it at once.
///
/// These members are optional. Without them solvers enumerate, and refuse past `limits::enumeration`.
///  - `min_messages` and `sum_messages`: see `HasMinMessages` and `HasSumMessages`.
///  - `Envelope envelope() const`: the cost as a lower envelope. It gives linear-time messages and transformations.
///  - `void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const`: a cost for each of some
///    labellings, which lie one after another. Energies then use it.
///  - `std::string_view name() const`: what error messages call it.
///  - `equivalent() const`: a built-in potential with the same costs, which a graph then stores in its place.
///
/// A pair with neither messages nor an envelope is tried against Potts and the truncated distances, at any scale, and
/// takes their linear-time paths if it is one.
template <class P>
concept Potential = std::copy_constructible<P> && requires(const P& p, int position, std::span<const Label> labels) {
  { p.arity() } -> std::convertible_to<int>;
  { p.label_count(position) } -> std::convertible_to<Label>;
  { p(labels) } -> std::convertible_to<double>;
};

/// `in` and `out` hold a cost for each label of each position, one position after another. `min_messages` sets
///   out[i][l] = min over x with x[i] = l of  weight * cost(x) + sum over j != i of in[j][x[j]],
/// not normalised. The weight is positive and finite; `in` may hold +inf.
template <class P>
concept HasMinMessages = requires(const P& p, double weight, std::span<const double> in, std::span<double> out) {
  p.min_messages(weight, in, out);
};

/// The same as `HasMinMessages`, with -log(sum(exp(-.))) in place of the minimum.
template <class P>
concept HasSumMessages = requires(const P& p, double weight, std::span<const double> in, std::span<double> out) {
  p.sum_messages(weight, in, out);
};

namespace detail {

struct AnyFactorVisitor {
  template <Potential P, class Scopes, class Weights = double>
  void operator()(const P& /*potential*/, const Scopes& /*scopes*/, const Weights& /*weights*/ = 1) const {}
};

}  // namespace detail

/// An energy: `constant() + sum of unary(v, x[v]) + sum over factors of weight * potential(x[scope])`.
///
/// `visit_factors(visit)` calls `visit(potential, scopes, weights)` once for each batch of factors that share a
/// potential, with what `FactorGraph::add_factors` takes: the scopes one after another in a contiguous range, or a
/// `Stencil`; and one weight, or one for each factor. An optional `candidates(variable)` returns `Candidates`, or an
/// optional of them.
template <class G>
concept Graph =
    Cost<typename G::Scalar> && requires(const G& g, Variable variable, Label label, detail::AnyFactorVisitor visit) {
      { g.variable_count() } -> std::convertible_to<Variable>;
      { g.label_count(variable) } -> std::convertible_to<Label>;
      { g.unary(variable, label) } -> std::convertible_to<double>;
      { g.constant() } -> std::convertible_to<double>;
      g.visit_factors(visit);
    };

}  // namespace quadrille
