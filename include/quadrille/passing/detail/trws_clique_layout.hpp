// Higher-order factors as TRW-S reads them: their potentials spelled out, and the slots of each variable.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/potentials/pn_potts.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A potential as the cliques read it.
template <Cost T>
struct CliqueForm {
  enum class Kind : std::uint8_t { envelope, agreement, general };

  explicit CliqueForm(const PotentialView<T>& view) : potential(view) {
    for (const Label labels : view.shape()) columns += labels;
    if (const auto* agreement = view.template as<PnPotts>()) {
      kind = Kind::agreement;
      slope = agreement->slope();
      exact.assign(agreement->costs().begin(), agreement->costs().end());
      exact.push_back(agreement->cap());
      functions = padded<T>(exact.size());
      exact.resize(functions, infinity);
    } else if (view.has_envelope()) {
      kind = Kind::envelope;
      spell_out(view.envelope());
    }
    if constexpr (std::same_as<T, float>) {
      for (const double cost : exact) rounded.push_back(checked_cost<float>(cost, "a cost of a ", view.name()));
    }
  }

  /// A row of offsets, then for an envelope a row of weights for each column.
  template <Cost Real>
  [[nodiscard]] const Real* rows() const {
    if constexpr (std::same_as<Real, float>) {
      return rounded.data();
    } else {
      return exact.data();
    }
  }

  PotentialView<T> potential;
  Kind kind = Kind::general;
  std::size_t columns = 0;    // The labels of all positions.
  std::size_t functions = 0;  // With the cap and the padding.
  double slope = 0;
  Buffer<double> exact;
  Buffer<float> rounded;

 private:
  void spell_out(const Envelope& envelope) {
    const std::size_t count = envelope.functions.size();
    functions = padded<T>(count + 1);
    require_within(static_cast<double>(functions) * (columns + 1) * (sizeof(double) + sizeof(float)),
                   limits::working_bytes, "bytes of the functions of a ", potential.name(), " potential");
    exact.assign(functions * (columns + 1), 0);
    std::fill_n(exact.begin(), functions, infinity);
    exact[count] = envelope.cap;
    const std::vector<std::size_t> starts = label_starts(potential.shape());
    std::vector<double> row(columns);
    for (std::size_t q = 0; q < count; ++q) {
      exact[q] = envelope.functions[q].offset;
      dense_weights(envelope.functions[q], starts, row);
      for (std::size_t k = 0; k < columns; ++k) exact[(k + 1) * functions + q] = row[k];
    }
  }
};

/// The part of the cliques that no pass changes.
template <Cost T>
struct CliqueLayout {
  struct Clique {
    std::size_t state;  // Where its sums start or, if its form is general, its entries in `places`.
    std::uint32_t form;
    Variable lowest, highest;
    T weight;
  };

  /// A variable's place in a clique.
  struct Slot {
    std::uint32_t clique, column;
  };

  [[nodiscard]] std::span<const Slot> slots_of(Variable v) const {
    return {slots.data() + first_slot[v], slots.data() + first_slot[v + 1]};
  }

  void add(std::uint32_t form, T weight) {
    const bool general = forms[form].kind == CliqueForm<T>::Kind::general;
    cliques.push_back({general ? places.size() : sum_count, form, 0, 0, weight});
    cost_count += forms[form].columns;
    sum_count += 2 * forms[form].functions;
    if (general) places.resize(places.size() + forms[form].potential.arity());
  }

  /// Lists the slots of each variable. `for_each(visit)` calls `visit(clique, scope, shape)` for each clique.
  template <class ForEach>
  void connect(const FactorGraph<T>& graph, ForEach for_each) {
    first_slot.assign(graph.variable_count() + 2, 0);
    if (cliques.empty()) return;
    for_each([&](std::uint32_t /*clique*/, Scope scope, std::span<const Label> /*shape*/) {
      for (const Variable v : scope) ++first_slot[v + 2];
    });
    first_cost.assign(graph.variable_count() + 1, 0);
    for (Variable v = 0; v < graph.variable_count(); ++v) {
      first_cost[v + 1] = first_cost[v] + first_slot[v + 2] * graph.label_count(v);
    }
    std::partial_sum(first_slot.begin(), first_slot.end(), first_slot.begin());
    const std::vector<std::size_t> starts = first_slot;
    slots.resize(first_slot.back());
    for_each([&](std::uint32_t index, Scope scope, std::span<const Label> shape) {
      Clique& clique = cliques[index];
      const bool general = forms[clique.form].kind == CliqueForm<T>::Kind::general;
      std::uint32_t column = 0;
      for (std::size_t i = 0; i < scope.size(); column += shape[i++]) {
        const std::size_t slot = first_slot[scope[i] + 1]++;
        slots[slot] = {index, column};
        if (general) places[clique.state + i] = first_cost[scope[i]] + (slot - starts[scope[i] + 1]) * shape[i];
      }
      clique.lowest = std::ranges::min(scope);
      clique.highest = std::ranges::max(scope);
    });
  }

  std::vector<CliqueForm<T>> forms;
  std::vector<Clique> cliques;
  std::vector<Slot> slots;
  std::vector<std::size_t> first_slot;
  std::vector<std::size_t> first_cost;  // Of each variable. Costs lie slot by slot, so that a pass streams them.
  std::vector<std::size_t> places;      // Of the costs of each position of each general clique.
  std::size_t cost_count = 0, sum_count = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
