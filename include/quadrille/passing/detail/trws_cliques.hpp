// Higher-order factors in TRW-S, with no switching variables.
//
// A clique holds costs u_i(l) that its variables have moved into it. When a pass reaches variable i, the clique hands
// over its whole min-marginal m_i(l) = min over x with x_i = l of cost(x) + sum over j != i of u_j(x_j), and takes back
// u_i = share - m_i. This is sequential reweighted message passing (Kolmogorov, PAMI 2015).
//
// For an envelope, let a[q][i] = min over l of w[q][i][l] + u_i(l). The clique keeps, for each function q, the sum of
// a[q][i] over the variables that the pass has `done`, and the offset plus the sum over the `rest`. One message then
// takes time functions x labels, whatever the arity. Each pass builds its sums afresh, so rounding does not pile up.
//
// u_i(l) is +inf once label l is proved impossible. Wherever inf - inf arises, +inf is a right answer.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/passing/detail/cost_row.hpp"
#include "quadrille/passing/detail/trws_clique_layout.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Sets to 0 the messages that other unaries must not inherit. An impossible label may have become possible. And
/// through a hard constraint, a huge unary leaves huge messages of both signs, whose rounding would stay in every later
/// bound.
template <Cost Real>
void forget_extremes(std::span<Real> messages) {
  constexpr Real huge = 1 << 20;
  for (Real& message : messages) message = std::abs(message) < huge ? message : 0;
}

/// One variable's place in a clique, with the clique's sums, wherever those are kept.
template <Cost Real, Cost T>
struct CliquePlace {
  using Kind = typename CliqueForm<T>::Kind;

  const typename CliqueLayout<T>::Clique& clique;
  const CliqueForm<T>& form;
  std::size_t column, functions;
  Real weight;
  Real *costs, *done, *rest;
  const Real* rows;

  [[nodiscard, gnu::always_inline]] static CliquePlace of(const CliqueLayout<T>& layout,
                                                          typename CliqueLayout<T>::Slot slot, Real* costs,
                                                          Real* sums) {
    const auto& clique = layout.cliques[slot.clique];
    const CliqueForm<T>& form = layout.forms[clique.form];
    return {clique,
            form,
            slot.column,
            form.functions,
            clique.weight,
            costs,
            sums,
            sums + form.functions,
            form.template rows<Real>()};
  }

  /// Puts the min-marginal in place of the costs, for a form that is not general. `Fixed` is 2 for two labels.
  template <Label Fixed>
  [[gnu::always_inline]] void take_sparse(Label labels) const {
    if (form.kind == Kind::agreement) return take_agreement(costs, done, rest, labels, step());
    Fixed == 2 ? take_binary_envelope() : take_envelope(labels);
  }

  /// The same for a general form. `scratch` has the costs of all columns, and room for as many more.
  void take_general(Label labels, double* scratch) const {
    form.potential.min_messages(weight, {scratch, form.columns}, {scratch + form.columns, form.columns});
    for (Label l = 0; l < labels; ++l) costs[l] = static_cast<Real>(scratch[form.columns + column + l]);
  }

  /// Puts the share, less the min-marginal, in place of that. The `last` variable of a pass gives no share.
  [[gnu::always_inline]] void give(Label labels, const Real* share, bool last) const {
    const Real part = last ? 0 : 1;  // 0 * inf keeps an impossible label impossible.
    for (Label l = 0; l < labels; ++l) costs[l] = or_forbidden<Real>(part * share[l] - costs[l]);
    count_as_done(labels, last);
  }

  /// After a clique's last variable, all that was done is the next pass's rest.
  [[gnu::always_inline]] void count_as_done(Label labels, bool last) const {
    if (form.kind == Kind::envelope) {
      for (std::size_t q = 0; q < functions; q += lanes<Real>) store(done + q, load(done + q) + cheapest(labels, q));
    } else if (form.kind == Kind::agreement) {
      count_agreement(costs, done, labels, step());
    }
    for (std::size_t q = 0; last && q < functions; q += lanes<Real>) {
      store(rest + q, load(done + q) + weight * load(rows + q));
      store(done + q, V{});
    }
  }

 private:
  using V = Pack<Real>;
  static constexpr Real forbidden = std::numeric_limits<Real>::infinity();

  [[nodiscard]] Real step() const { return static_cast<Real>(weight * form.slope); }

  [[nodiscard]] V weights(Label label, std::size_t q) const {
    return weight * load(rows + (column + 1 + label) * functions + q);
  }

  /// a[q][i] for a pack of functions.
  [[nodiscard]] V cheapest(Label labels, std::size_t q) const {
    V low = weights(0, q) + costs[0];
    for (Label l = 1; l < labels; ++l) low = vmin(low, weights(l, q) + costs[l]);
    return low;
  }

  [[gnu::always_inline]] void take_envelope(Label labels) const {
    for (std::size_t q = 0; q < functions; q += lanes<Real>) {
      store(rest + q, or_forbidden<Real>(load(rest + q) - cheapest(labels, q)));
    }
    for (Label l = 0; l < labels; ++l) {
      V low = broadcast(forbidden);
      for (std::size_t q = 0; q < functions; q += lanes<Real>) {
        low = vmin(low, load(done + q) + load(rest + q) + weights(l, q));
      }
      costs[l] = reduce_min(low);
    }
  }

  [[gnu::always_inline]] void take_binary_envelope() const {
    const V cost0 = broadcast(costs[0]);
    const V cost1 = broadcast(costs[1]);
    V low0 = broadcast(forbidden);
    V low1 = low0;
    for (std::size_t q = 0; q < functions; q += lanes<Real>) {
      const V weights0 = weights(0, q);
      const V weights1 = weights(1, q);
      const V left = or_forbidden<Real>(load(rest + q) - vmin(weights0 + cost0, weights1 + cost1));
      const V others = load(done + q) + left;
      store(rest + q, left);
      low0 = vmin(others + weights0, low0);
      low1 = vmin(others + weights1, low1);
    }
    store_least_of_each(costs, low0, low1, std::make_index_sequence<lanes<Real>>{});
  }

  /// Two reductions for the price of one: the even lanes serve the first, and the odd ones the second.
  template <std::size_t... I>
  [[gnu::always_inline]] static void store_least_of_each(Real* out, V first, V second,
                                                         std::index_sequence<I...> /*lanes*/) {
    const V even = __builtin_shufflevector(first, second, (I % 2 == 0 ? I : sizeof...(I) + I)...);
    const V odd = __builtin_shufflevector(first, second, (I % 2 == 0 ? I + 1 : sizeof...(I) + I - 1)...);
    store_least_pair(out, vmin(even, odd));
  }

  template <class W>
  [[gnu::always_inline]] static void store_least_pair(Real* out, W pairs) {
    if constexpr (sizeof(W) == 2 * sizeof(Real)) {
      std::memcpy(out, &pairs, sizeof pairs);
    } else {
      [&]<std::size_t... I>(std::index_sequence<I...>) {
        const Pack<Real, sizeof(W) / 2> low = __builtin_shufflevector(pairs, pairs, I...);
        const Pack<Real, sizeof(W) / 2> high = __builtin_shufflevector(pairs, pairs, (I + sizeof...(I))...);
        store_least_pair(out, vmin(low, high));
      }(std::make_index_sequence<sizeof(W) / sizeof(Real) / 2>{});
    }
  }

  /// Function l of a P^n potential charges `step` for each label but l. The cap comes after them.
  [[gnu::noinline]] static void take_agreement(Real* costs, const Real* done, Real* rest, Label labels, Real step) {
    const Real least = least_cost(costs, labels);
    for (Label l = 0; l < labels; ++l) {
      rest[l] = or_forbidden<Real>(rest[l] - vmin(costs[l], least + step));
      costs[l] = done[l] + rest[l];
    }
    rest[labels] = or_forbidden<Real>(rest[labels] - least);
    const Real ceiling = vmin(done[labels] + rest[labels], least_cost(costs, labels) + step);
    for (Label l = 0; l < labels; ++l) costs[l] = vmin(costs[l], ceiling);
  }

  [[gnu::noinline]] static void count_agreement(const Real* costs, Real* done, Label labels, Real step) {
    const Real least = least_cost(costs, labels);
    for (Label l = 0; l < labels; ++l) done[l] += vmin(costs[l], least + step);
    done[labels] += least;
  }
};

/// The costs and sums of all cliques, in precision Real. Threads may work on variables that share no clique.
template <Cost Real, Cost T>
class CliqueState {
 public:
  /// One for each thread.
  using Scratch = std::vector<double>;

  /// All costs are 0: `recount` every variable next.
  explicit CliqueState(const CliqueLayout<T>& layout)
      : layout_(&layout), costs_(layout.cost_count, 0), sums_(layout.sum_count, 0) {}

  [[nodiscard]] const Real* costs() const { return costs_.data(); }
  [[nodiscard]] Real* costs() { return costs_.data(); }

  /// Forgets the infinite and the huge costs, and the sums: `recount` every variable next.
  void revive() {
    forget_extremes<Real>(costs_);
    std::fill(sums_.begin(), sums_.end(), Real{0});
  }

  /// Adds the min-marginal of each clique of `v` to `belief`. `give` or `fix` must follow.
  void take(Variable v, Label labels, Real* belief, Scratch& scratch) {
    labels == 2 ? take_all<2>(v, 2, belief, scratch) : take_all<0>(v, labels, belief, scratch);
  }

  /// Moves `share` into each clique of `v` that the pass has yet to finish.
  void give(Variable v, Label labels, const Real* share, bool forward) {
    labels == 2 ? give_all<2>(v, 2, share, forward) : give_all<0>(v, labels, share, forward);
  }

  /// Conditions the cliques of `v` on its label, in a forward pass.
  void fix(Variable v, Label labels, Label label) {
    Real* costs = costs_of(v);
    for (const Slot slot : layout_->slots_of(v)) {
      const Place at = place(slot, std::exchange(costs, costs + labels));
      for (Label l = 0; l < labels; ++l) at.costs[l] = l == label ? 0 : forbidden;
      at.count_as_done(labels, at.clique.highest == v);
    }
  }

  /// A step of the forward pass that builds the sums from the costs.
  void recount(Variable v, Label labels) {
    Real* costs = costs_of(v);
    for (const Slot slot : layout_->slots_of(v)) {
      const Place at = place(slot, std::exchange(costs, costs + labels));
      at.count_as_done(labels, at.clique.highest == v);
    }
  }

  /// The sum of the cliques' least costs after a pass. It is 0 but for the rounding of `rest`, which it cancels.
  [[nodiscard]] double residual() const {
    double total = 0;
    for (const Clique& clique : layout_->cliques) {
      const auto functions = static_cast<Label>(layout_->forms[clique.form].functions);
      if (functions > 0) total += least_cost(sums_.data() + clique.state + functions, functions);
    }
    return total;
  }

 private:
  using Clique = typename CliqueLayout<T>::Clique;
  using Slot = typename CliqueLayout<T>::Slot;
  using Kind = typename CliqueForm<T>::Kind;
  using Place = CliquePlace<Real, T>;
  static constexpr Real forbidden = std::numeric_limits<Real>::infinity();

  [[nodiscard]] Real* costs_of(Variable v) { return costs_.data() + layout_->first_cost[v]; }

  [[nodiscard, gnu::always_inline]] Place place(Slot slot, Real* costs) {
    const Clique& clique = layout_->cliques[slot.clique];
    return Place::of(*layout_, slot, costs,
                     sums_.data() + (layout_->forms[clique.form].functions > 0 ? clique.state : 0));
  }

  /// Each min-marginal takes the place of the variable's costs until `give`.
  template <Label Fixed>
  [[gnu::noinline]] void take_all(Variable v, Label count, Real* belief, Scratch& scratch) {
    const Label labels = Fixed > 0 ? Fixed : count;
    Real* costs = costs_of(v);
    for (const Slot slot : layout_->slots_of(v)) {
      const Place at = place(slot, costs);
      at.form.kind == Kind::general ? take_general(slot, costs, labels, scratch)
                                    : at.template take_sparse<Fixed>(labels);
      costs += labels;
    }
    for (Label l = 0; l < labels; ++l) {
      Real sum = belief[l];
      for (const Real* message = costs_of(v); message != costs; message += labels) sum += message[l];
      belief[l] = sum;
    }
  }

  [[gnu::noinline]] void take_general(Slot slot, Real* costs, Label labels, Scratch& scratch) {
    const Place at = place(slot, costs);
    if (scratch.size() < 2 * at.form.columns) scratch.resize(2 * at.form.columns);
    const std::size_t* source = &layout_->places[at.clique.state];
    auto in = scratch.begin();
    for (const Label count : at.form.potential.shape()) in = std::copy_n(&costs_[*source++], count, in);
    at.take_general(labels, scratch.data());
  }

  template <Label Fixed>
  [[gnu::noinline]] void give_all(Variable v, Label count, const Real* share, bool forward) {
    const Label labels = Fixed > 0 ? Fixed : count;
    Real* costs = costs_of(v);
    for (const Slot slot : layout_->slots_of(v)) {
      const Place at = place(slot, std::exchange(costs, costs + labels));
      at.give(labels, share, v == (forward ? at.clique.highest : at.clique.lowest));
    }
  }

  const CliqueLayout<T>* layout_;
  Buffer<Real> costs_, sums_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
