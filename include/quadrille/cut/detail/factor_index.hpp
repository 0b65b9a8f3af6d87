// The factors of a graph as moves need them: numbered, with the factors of each variable at hand.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/cut/detail/function_bank.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail {

/// What a move charges for a term that is forbidden already, so that it tries to mend it.
inline constexpr double violation_cost = 0x1p36;

/// `start` if there is one, and otherwise the cheapest label of each variable.
template <Cost T>
[[nodiscard]] Labels starting_labels(const FactorGraph<T>& graph, const Labels& start) {
  if (start.size() > 0) {
    graph.check_labels(start);
    return start;
  }
  Labels labels(graph.variable_count());
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    const std::span<const T> costs = graph.unaries(v);
    labels[v] = static_cast<Label>(std::ranges::min_element(costs) - costs.begin());
  }
  return labels;
}

/// Leaves out constants and factors of weight 0. Factors on two variables come first, also in each variable's list.
template <Cost T>
class FactorIndex {
 public:
  struct Incidence {
    std::uint32_t factor, position;
  };

  explicit FactorIndex(const FactorGraph<T>& graph) : graph_(&graph), first_incidence_(graph.variable_count() + 2, 0) {
    double members = 0;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      members += static_cast<double>(graph.batch(b).size) * graph.batch(b).potential.arity();
    }
    require_within(members, limits::working_bytes / 16, "variables of all factors, for a move");
    scopes_.reserve(static_cast<std::size_t>(members));
    factors_.reserve(graph.factor_count());
    std::vector<std::uint32_t> slots(graph.potential_count(), unused);
    for (const bool pairs : {true, false}) {
      for (std::size_t b = 0; b < graph.batch_count(); ++b) {
        const Batch<T> batch = graph.batch(b);
        if (batch.potential.arity() == 0 || (batch.potential.arity() == 2) != pairs || batch.switched_off()) continue;
        add_batch(batch, slots[static_cast<std::size_t>(batch.potential_id)]);
      }
      if (pairs) pair_count_ = size();
    }
    list_incidences();
  }

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(factors_.size()); }
  [[nodiscard]] std::uint32_t pair_count() const { return pair_count_; }

  [[nodiscard]] std::span<const Incidence> incidences(Variable v) const {
    return {incidences_.data() + first_incidence_[v], incidences_.data() + first_incidence_[v + 1]};
  }

  [[nodiscard]] Scope scope(std::uint32_t f) const {
    return {scopes_.data() + factors_[f].scope, potentials_[factors_[f].potential].view.shape().size()};
  }
  [[nodiscard]] Variable pair_end(std::uint32_t f, std::uint32_t position) const { return scopes_[2 * f + position]; }
  [[nodiscard]] double weight(std::uint32_t f) const { return factors_[f].weight; }
  [[nodiscard]] const FunctionBank* bank(std::uint32_t f) const {
    return potentials_[factors_[f].potential].bank.get();
  }

  /// The weighted cost of the labels of a factor's scope.
  [[nodiscard]] double cost(std::uint32_t f, std::span<const Label> labels) const {
    return weight(f) * potentials_[factors_[f].potential].view(labels);
  }

  /// The same for a factor on two variables, at (a0, b0), (a0, b1), (a1, b0) and (a1, b1).
  [[nodiscard]] std::array<double, 4> pair_costs(std::uint32_t f, Label a0, Label a1, Label b0, Label b1) const {
    const Prepared& potential = potentials_[factors_[f].potential];
    const double w = weight(f);
    if (potential.table.empty()) {
      const auto at = [&](Label a, Label b) { return w * potential.view(std::array{a, b}); };
      return {at(a0, b0), at(a0, b1), at(a1, b0), at(a1, b1)};
    }
    const double* row0 = potential.table.data() + a0 * potential.columns;
    const double* row1 = potential.table.data() + a1 * potential.columns;
    return {w * row0[b0], w * row0[b1], w * row1[b0], w * row1[b1]};
  }

  /// Copies the labels of a factor's scope.
  std::span<Label> gather(std::uint32_t f, const Labels& labels, std::vector<Label>& buffer) const {
    buffer.clear();
    for (const Variable v : scope(f)) buffer.push_back(labels[v]);
    return buffer;
  }

 private:
  static constexpr std::uint32_t unused = ~std::uint32_t{0};

  struct Prepared {
    PotentialView<T> view;
    std::vector<double> table = {};  // of a pairwise potential that many factors share
    Label columns = 0;
    std::shared_ptr<const FunctionBank> bank = {};
  };

  struct Record {
    std::uint32_t potential, scope;
    double weight;
  };

  [[nodiscard]] static Prepared prepare(const Batch<T>& batch) {
    Prepared potential{batch.potential};
    const double labellings = labelling_count(batch.potential.shape());
    if (batch.potential.arity() == 2 && labellings <= std::min(16.0 * static_cast<double>(batch.size), 0x1p18)) {
      potential.table = batch.potential.tabulate();
      potential.columns = batch.potential.label_count(1);
    } else if (batch.potential.arity() > 2) {
      auto bank = FunctionBank::of(batch.potential);
      if (bank) potential.bank = std::make_shared<const FunctionBank>(std::move(*bank));
    }
    return potential;
  }

  void add_batch(const Batch<T>& batch, std::uint32_t& slot) {
    if (slot == unused) {
      slot = static_cast<std::uint32_t>(potentials_.size());
      potentials_.push_back(prepare(batch));
    }
    std::vector<Variable> buffer;
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      factors_.push_back({slot, static_cast<std::uint32_t>(scopes_.size()), batch.weight(k)});
      for (const Variable v : batch.scope(k, buffer)) scopes_.push_back(v);
    }
  }

  /// A counting sort, with the counts two places ahead so that filling leaves the starts behind.
  void list_incidences() {
    for (const Variable v : scopes_) ++first_incidence_[v + 2];
    std::partial_sum(first_incidence_.begin(), first_incidence_.end(), first_incidence_.begin());
    incidences_.resize(scopes_.size());
    for (std::uint32_t f = 0; f < size(); ++f) {
      std::uint32_t position = 0;
      for (const Variable v : scope(f)) incidences_[first_incidence_[v + 1]++] = {f, position++};
    }
  }

  const FactorGraph<T>* graph_;
  std::vector<Prepared> potentials_;
  std::vector<Record> factors_;
  std::vector<Variable> scopes_;
  std::vector<std::uint32_t> first_incidence_;
  std::vector<Incidence> incidences_;
  std::uint32_t pair_count_ = 0;
};

}  // namespace quadrille::detail
