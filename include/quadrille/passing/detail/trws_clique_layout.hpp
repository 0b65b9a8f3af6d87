// Higher-order factors as TRW-S reads them: their potentials spelled out, and the slots of each variable.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A potential as the cliques read it.
template <Cost T>
struct CliqueForm {
  enum class Kind : std::uint8_t { envelope, agreement, general };

  explicit CliqueForm(const PotentialView<T>& view) : potential(view) {
    for (const Label labels : view.shape()) columns += labels;
    const Description& known = description(view);
    if (known.kind == Description::Kind::agreement) {
      kind = Kind::agreement;
      slope = known.slope;
      exact.assign(known.agreed.begin(), known.agreed.end());
      exact.push_back(known.cap);
      functions = padded<T>(exact.size());
      exact.resize(functions, infinity);
    } else if (known.has_envelope) {
      kind = Kind::envelope;
      spell_out(*erased_of(view));
    }
    if constexpr (std::same_as<T, float>) rounded.assign(exact.begin(), exact.end());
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
  /// Where the functions are only a lower bound on the potential, the bound of TRW-S still holds.
  void spell_out(const ErasedPotential& envelope) {
    const std::size_t count = envelope.function_count();
    functions = padded<T>(count + 1);
    require_within(static_cast<double>(functions) * (columns + 1) * (sizeof(double) + sizeof(float)),
                   limits::working_bytes, "bytes of the functions of a ", potential.name(), " potential");
    exact.assign(functions * (columns + 1), 0);
    std::fill_n(exact.begin(), functions, infinity);
    exact[count] = envelope.cap();
    envelope.for_each_function([&](std::size_t q, double offset, std::span<double> row) {
      exact[q] = offset;
      for (std::size_t k = 0; k < columns; ++k) exact[(k + 1) * functions + q] = row[k];
    });
  }
};

/// The part of the cliques that no pass changes.
template <Cost T>
struct CliqueLayout {
  struct Clique {
    std::size_t state;  // Where its sums start or, if its form is general, its entries in `places`.
    std::uint32_t form;
    std::uint32_t batch, k;  // Its factor.
    Variable lowest, highest;
    T weight;
  };

  /// A variable's place in a clique.
  struct Slot {
    std::uint32_t clique, column;
  };

  [[nodiscard]] std::span<const Slot> slots_of(Variable v) const {
    return cliques.empty() ? std::span<const Slot>() : slots[v];
  }

  /// Which of a variable's slots is that in a clique.
  [[nodiscard]] std::size_t slot_index(Variable v, std::uint32_t clique) const {
    const std::span<const Slot> own = slots[v];
    std::size_t first = 0;
    // A binary search with no branch to mispredict.
    for (std::size_t size = own.size(); size > 1; size -= size / 2)
      first += (own[first + size / 2].clique <= clique) * (size / 2);
    return first;
  }

  void add(std::uint32_t form, std::uint32_t batch, std::uint32_t k, T weight) {
    const bool general = forms[form].kind == CliqueForm<T>::Kind::general;
    cliques.push_back({general ? places.size() : sum_count, form, batch, k, 0, 0, weight});
    cost_count += forms[form].columns;
    sum_count += 2 * forms[form].functions;
    if (general) places.resize(places.size() + forms[form].potential.arity());
  }

  /// Lists the slots of each variable. `for_each(visit)` calls `visit(clique, scope, shape)` for each clique.
  template <class ForEach>
  void connect(const FactorGraph<T>& graph, ForEach for_each) {
    if (cliques.empty()) return;
    slots = VariableIndex<Slot>(graph.variable_count(), [&](const auto& add_slot) {
      for_each([&](std::uint32_t index, Scope scope, std::span<const Label> shape) {
        for (std::uint32_t i = 0, column = 0; i < scope.size(); column += shape[i++])
          add_slot(scope[i], Slot{index, column});
      });
    });
    first_cost.assign(graph.variable_count() + 1, 0);
    for (Variable v = 0; v < graph.variable_count(); ++v)
      first_cost[v + 1] = first_cost[v] + slots[v].size() * graph.label_count(v);
    std::vector<std::size_t> next_cost = first_cost;
    for_each([&](std::uint32_t index, Scope scope, std::span<const Label> shape) {
      Clique& clique = cliques[index];
      const bool general = forms[clique.form].kind == CliqueForm<T>::Kind::general;
      clique.lowest = clique.highest = scope[0];
      for (std::size_t i = 0; i < scope.size(); ++i) {
        if (general) places[clique.state + i] = next_cost[scope[i]];
        next_cost[scope[i]] += shape[i];
        clique.lowest = std::min(clique.lowest, scope[i]);
        clique.highest = std::max(clique.highest, scope[i]);
      }
    });
  }

  std::vector<CliqueForm<T>> forms;
  std::vector<Clique> cliques;
  VariableIndex<Slot> slots;
  std::vector<std::size_t> first_cost;  // Of each variable. Costs lie slot by slot, so that a pass streams them.
  std::vector<std::size_t> places;      // Of the costs of each position of each general clique.
  std::size_t cost_count = 0, sum_count = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
