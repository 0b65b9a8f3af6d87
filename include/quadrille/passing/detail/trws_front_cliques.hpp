// The cliques in the certificate of TRW-S, which keeps only those that its pass has entered and not finished.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/passing/detail/trws_cliques.hpp"
#include "quadrille/passing/detail/trws_front.hpp"
#include "quadrille/passing/detail/trws_layout.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// An array of `float` or of `double`.
class StoredCosts {
 public:
  explicit StoredCosts(const float* costs) : floats_(costs) {}
  explicit StoredCosts(const double* costs) : doubles_(costs) {}

  template <class K>
  [[nodiscard, gnu::always_inline]] typename K::V get(std::size_t index) const {
    return floats_ != nullptr ? K::get(floats_ + index) : K::get(doubles_ + index);
  }
  void copy(std::size_t index, std::size_t count, double* out) const {
    floats_ != nullptr ? std::copy_n(floats_ + index, count, out) : std::copy_n(doubles_ + index, count, out);
  }

 private:
  const float* floats_ = nullptr;
  const double* doubles_ = nullptr;
};

/// Stands in for a `CliqueState` in one forward pass, on one thread of it. The row of a clique holds its sums or, if it
/// is general, its costs. In the front, cliques come after the variables.
template <Cost T>
class FrontCliques {
 public:
  FrontCliques(const TrwsLayout<T>& layout, StoredCosts costs, FrontRows& front, int worker)
      : graph_(layout.graph()), layout_(layout.cliques), stored_(costs), front_(front), worker_(worker) {}

  void take(Variable v, Label labels, double* belief, std::vector<double>& scratch) {
    own_.resize(layout_.slots_of(v).size() * labels);
    stored_.copy(layout_.first_cost[v], own_.size(), own_.data());
    for (double* costs = own_.data(); const Slot slot : layout_.slots_of(v)) {
      if (layout_.cliques[slot.clique].lowest == v) enter(slot.clique, scratch);
      const Place at = place(slot, std::exchange(costs, costs + labels));
      if (at.form.kind == Kind::general) {
        scratch.resize(2 * at.form.columns);
        std::copy_n(front_[owner(slot.clique)], at.form.columns, scratch.data());
        at.take_general(labels, scratch.data());
      } else {
        labels == 2 ? at.template take_sparse<2>(2) : at.template take_sparse<0>(labels);
      }
      for (Label l = 0; l < labels; ++l) belief[l] += at.costs[l];
    }
  }

  /// Returns the `CliqueState::residual` of the cliques that it finishes.
  [[nodiscard]] double give(Variable v, Label labels, const double* share) {
    double residual = 0;
    for (double* costs = own_.data(); const Slot slot : layout_.slots_of(v)) {
      const Place at = place(slot, std::exchange(costs, costs + labels));
      const bool last = at.clique.highest == v;
      at.give(labels, share, last);
      if (at.form.kind == Kind::general) std::copy_n(at.costs, labels, front_[owner(slot.clique)] + slot.column);
      if (!last) continue;
      if (at.functions > 0) residual += least_cost(at.rest, static_cast<Label>(at.functions));
      front_.leave(owner(slot.clique), row_size(at.form), worker_);
    }
    return residual;
  }

 private:
  using Slot = typename CliqueLayout<T>::Slot;
  using Kind = typename CliqueForm<T>::Kind;
  using Place = CliquePlace<double, T>;

  [[nodiscard]] static std::size_t row_size(const CliqueForm<T>& form) {
    return form.kind == Kind::general ? form.columns : 2 * form.functions;
  }
  [[nodiscard]] std::size_t owner(std::size_t clique) const { return graph_.variable_count() + clique; }
  [[nodiscard]] Place place(Slot slot, double* costs) const {
    return Place::of(layout_, slot, costs, front_[owner(slot.clique)]);
  }

  /// Builds the row of a clique from the stored costs of all its variables.
  void enter(std::uint32_t index, std::vector<double>& scratch) {
    const auto& clique = layout_.cliques[index];
    const CliqueForm<T>& form = layout_.forms[clique.form];
    double* const row = front_.open(owner(index), row_size(form), 1, worker_);
    std::fill_n(row, row_size(form), 0.0);
    std::uint32_t column = 0;
    for (const Variable v : graph_.batch(clique.batch).scope(clique.k, scope_)) {
      const Label labels = graph_.label_count(v);
      scratch.resize(labels);
      double* const costs = form.kind == Kind::general ? row + column : scratch.data();
      stored_.copy(layout_.first_cost[v] + layout_.slot_index(v, index) * labels, labels, costs);
      place({index, column}, costs).count_as_done(labels, column + labels == form.columns);
      column += labels;
    }
  }

  const FactorGraph<T>& graph_;
  const CliqueLayout<T>& layout_;
  StoredCosts stored_;
  FrontRows& front_;
  int worker_;
  std::vector<double> own_;  // The costs of the variable at hand, slot by slot.
  std::vector<Variable> scope_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
