// The factors of a graph as moves need them: numbered, with the factors of each variable at hand.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "quadrille/cut/detail/value_rows.hpp"
#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/potentials/detail/function_bank.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// What a move charges for a term that is forbidden already, so that it tries to mend it. It does not pay more
/// than this for that.
inline constexpr double violation_cost = 0x1p36;

/// Leaves out constants and factors of weight 0. Factors on two variables come first, also in each variable's list.
template <Cost T>
class FactorIndex {
 public:
  /// The bytes of the index, and of the running values of all its envelopes.
  [[nodiscard]] static std::pair<double, double> bytes(const FactorGraph<T>& graph) {
    double index = 4.0 * graph.variable_count() + ValueRows<T>::bytes(graph);
    double values = 0;
    std::vector<bool> seen(2 * graph.potential_count());
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const auto [width, weights] = bank_sizes(batch.potential);
      const auto size = static_cast<double>(batch.size);
      index += size * (sizeof(Record) + batch.potential.arity() * (sizeof(Variable) + sizeof(Use)));
      values += size * width * sizeof(double);
      if (seen[reading_of(batch)]) continue;
      seen[reading_of(batch)] = true;
      index += 2 * sizeof(Prepared) +
               sizeof(double) * (is_tabulated(batch) ? labelling_count(batch.potential.shape()) : weights);
    }
    return {index, values};
  }

  /// See `FunctionBank::sizes`.
  [[nodiscard]] static std::pair<double, double> bank_sizes(const PotentialView<T>& potential) {
    if (potential.arity() <= 2 || potential.is_table()) return {0, 0};
    return FunctionBank::sizes(description(potential), static_cast<double>(erased_of(potential)->total_labels()));
  }

  /// Throws `Stopped` when the run ends.
  FactorIndex(const FactorGraph<T>& graph, Run& run) : graph_(&graph), values_(graph) {
    const GraphSize counts(graph);
    require_within(counts.uses, limits::working_bytes / 16, "variables of all factors, for a move");
    scopes_.reserve(static_cast<std::size_t>(counts.uses));
    factors_.reserve(static_cast<std::size_t>(counts.factors));
    std::vector<std::uint32_t> slots(2 * graph.potential_count(), unused);
    for (const bool pairs : {true, false}) {
      for (std::size_t b = 0; b < graph.batch_count(); ++b) {
        const Batch<T> batch = graph.batch(b);
        if (batch.potential.arity() == 0 || (batch.potential.arity() == 2) != pairs || batch.switched_off()) continue;
        add_batch(batch, slots[reading_of(batch)], run);
      }
      if (pairs) pair_count_ = size();
    }
    uses_ = VariableIndex<>(graph.variable_count(), size(), [&](std::uint32_t f) {
      run.tick(10);
      return scope(f);
    });
  }

  [[nodiscard]] const FactorGraph<T>& graph() const { return *graph_; }
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(factors_.size()); }
  [[nodiscard]] std::uint32_t pair_count() const { return pair_count_; }

  [[nodiscard]] std::span<const Use> uses(Variable v) const { return uses_[v]; }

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
    const Prepared& potential = potentials_[factors_[f].potential];
    if (potential.distance != nullptr) return pair_costs(f, labels[0], labels[0], labels[1], labels[1])[0];
    return weight(f) * potential.view(labels);
  }

  /// The same for a factor on two variables, at (a0, b0), (a0, b1), (a1, b0) and (a1, b1).
  [[nodiscard]] std::array<double, 4> pair_costs(std::uint32_t f, Label a0, Label a1, Label b0, Label b1) const {
    const Prepared& potential = potentials_[factors_[f].potential];
    const double w = weight(f);
    if (potential.table.empty()) {
      if (potential.distance != nullptr)
        return values_.costs(*potential.distance, w, pair_end(f, 0), a0, a1, pair_end(f, 1), b0, b1);
      const auto at = [&](Label a, Label b) { return w * potential.view(std::array{a, b}); };
      return {at(a0, b0), at(a0, b1), at(a1, b0), at(a1, b1)};
    }
    const double* row0 = potential.table.data() + a0 * potential.columns;
    const double* row1 = potential.table.data() + a1 * potential.columns;
    return {w * row0[b0], w * row0[b1], w * row1[b0], w * row1[b1]};
  }

  /// The same where each end has its label in `first` (0) or in `second` (1).
  [[nodiscard]] std::array<double, 4> pair_costs(std::uint32_t f, const Labels& first, const Labels& second) const {
    const Variable u = pair_end(f, 0);
    const Variable v = pair_end(f, 1);
    return pair_costs(f, first[u], second[u], first[v], second[v]);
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
    const Description* distance = nullptr;  // where it compares values
  };

  struct Record {
    std::uint32_t potential, scope;
    double weight;
  };

  /// One potential may compare values in some batches, and labels in others.
  [[nodiscard]] static std::size_t reading_of(const Batch<T>& batch) {
    return 2 * static_cast<std::size_t>(batch.potential_id) + (batch.compares_values() ? 1 : 0);
  }

  [[nodiscard]] static bool is_tabulated(const Batch<T>& batch) {
    if (batch.compares_values()) return false;
    const double most = std::min(16.0 * static_cast<double>(batch.size), 0x1p18);
    return batch.potential.arity() == 2 && labelling_count(batch.potential.shape()) <= most;
  }

  [[nodiscard]] static Prepared prepare(const Batch<T>& batch) {
    Prepared potential{batch.potential};
    if (batch.compares_values()) {
      potential.distance = &description(batch.potential);
    } else if (is_tabulated(batch)) {
      potential.table = batch.potential.tabulate();
      potential.columns = batch.potential.label_count(1);
    } else if (bank_sizes(batch.potential).first > 0) {
      potential.bank = std::make_shared<const FunctionBank>(*erased_of(batch.potential));
    }
    return potential;
  }

  void add_batch(const Batch<T>& batch, std::uint32_t& slot, Run& run) {
    if (slot == unused) {
      slot = static_cast<std::uint32_t>(potentials_.size());
      potentials_.push_back(prepare(batch));
    }
    std::vector<Variable> buffer;
    for (std::size_t k = 0; k < batch.size; ++k) {
      if (batch.weight(k) == 0) continue;
      run.tick(10.0 * batch.potential.arity());
      factors_.push_back({slot, static_cast<std::uint32_t>(scopes_.size()), batch.weight(k)});
      for (const Variable v : batch.scope(k, buffer)) scopes_.push_back(v);
    }
  }

  const FactorGraph<T>* graph_;
  ValueRows<T> values_;
  std::vector<Prepared> potentials_;
  std::vector<Record> factors_;
  std::vector<Variable> scopes_;
  VariableIndex<> uses_;
  std::uint32_t pair_count_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
