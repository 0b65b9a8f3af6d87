// What the driver of TRW-S asks of its vector code, and the memory that this takes.
#pragma once

#include <memory>
#include <variant>

#include "quadrille/passing/detail/trws_layout.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The messages of a layout, and the passes over them. Members that take a run throw `Stopped` when it ends.
class TrwsPasses {
 public:
  virtual ~TrwsPasses() = default;

  /// Finds the graph's unaries, with the factors on one variable or none, and builds the sums of the cliques. With
  /// `revive` it forgets which labels were impossible or hugely costly, since other unaries may allow them.
  virtual void read_unaries(double constant, bool revive, Run& run) = 0;
  /// Passes go forward and backward in turn. One that throws leaves messages that point both ways, and are of no use.
  virtual void pass(bool forward, Run& run) = 0;
  /// The bound that the last pass reached. It is as exact as the type of the messages.
  [[nodiscard]] virtual double bound() const = 0;
  /// The rows of all edges.
  [[nodiscard]] virtual std::variant<float*, double*> messages() = 0;
  /// In place of a forward pass, gives each variable its best label given those before it. No message changes.
  [[nodiscard]] virtual Labels decode(Run& run) = 0;
  /// After a backward pass: the bound of a forward one in `double`. No message changes, and none is copied. Throws
  /// `std::bad_alloc` if the front of that pass needs more memory than the run has left.
  [[nodiscard]] virtual double certified_bound(const SeamCosts& seams, Run& run) const = 0;
  /// The same for the labellings that use each label.
  [[nodiscard]] virtual std::vector<double> label_bounds(Run& run) const = 0;
};

/// Makes the passes for vectors of `Bytes`. It is defined in trws_sweep.hpp.
template <std::size_t Bytes, Cost T>
struct TrwsKernels {
  /// All messages are 0, in T or in `double`. `read_unaries` next.
  static std::unique_ptr<TrwsPasses> passes(const TrwsLayout<T>& layout, bool in_double, Run& run);
};

/// Bytes, from the sizes of a graph.
class TrwsMemory {
 public:
  TrwsMemory() = default;
  /// Throws `LimitExceeded` if the messages pass `limits::working_bytes`.
  template <Cost T>
  explicit TrwsMemory(const FactorGraph<T>& graph) {
    using Layout = TrwsLayout<T>;
    Counts counts;
    std::vector<bool> seen(graph.potential_count());
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.switched_off()) continue;
      const bool fresh = !seen[static_cast<std::size_t>(batch.potential_id)];
      seen[static_cast<std::size_t>(batch.potential_id)] = true;
      if (batch.potential.arity() == 1) counts.unary_factors += static_cast<double>(batch.size);
      if (batch.potential.arity() == 2) counts.add_edges(graph, batch, fresh);
      if (batch.potential.arity() > 2) counts.add_cliques(batch, fresh);
    }
    const double variables = graph.variable_count();
    const auto labels = static_cast<double>(graph.total_labels());
    const bool copies_unaries = !graph.has_unary_array() || counts.unary_factors > 0;
    const double numbers = variables + counts.messages + counts.clique_numbers;
    const double held = (numbers + (copies_unaries ? labels : 0)) * sizeof(T);
    require_within(held, limits::working_bytes, "bytes of the messages of TRW-S");

    double layout = counts.prepared + ValueLists::bytes(graph);
    layout += variables * (sizeof(typename Layout::Node) + 28);  // With its place, its group and three labellings.
    layout += counts.edges * 2 * (sizeof(typename Layout::Link) + sizeof(Variable) + (counts.tables ? sizeof(T*) : 0));
    if (counts.matched) layout += 2 * counts.messages;
    if (counts.unary_factors > 0) layout += 4 * variables + 2 * sizeof(T) * counts.unary_factors;
    if (counts.clique_numbers > 0) layout += 20 * variables;
    const double building = 24 * variables + 36 * counts.edges;
    const double decoding = counts.clique_numbers * sizeof(T);  // It works on a copy of these.
    iterating = layout + std::max(building, held + decoding);
    in_double = (numbers + labels + counts.clique_numbers) * sizeof(double) - held - decoding;
  }

  double iterating = 0;
  double in_double = 0;  ///< More, for a `float` run that starts again in `double`.

 private:
  struct Counts {
    double edges = 0, unary_factors = 0;
    double messages = 0, clique_numbers = 0;  // The numbers that edges hold, and cliques.
    double prepared = 0;                      // Bytes.
    bool tables = false, matched = false;

    template <Cost T>
    void add_edges(const FactorGraph<T>& graph, const Batch<T>& batch, bool fresh) {
      const auto row = [unit = TrwsLayout<T>::unit_of(graph)](Label first, Label second) {
        return static_cast<double>((std::max(first, second) + unit - 1) & -unit);
      };
      const PairForm form(batch.potential);
      edges += static_cast<double>(batch.size);
      tables = tables || form.kind == PairForm::Kind::table;
      matched = matched || has_matched_pairs(graph, batch);
      if (fresh && form.kind == PairForm::Kind::tabulated) prepared += 8.0 * form.rows * form.columns;
      if (!batch.compares_values()) messages += static_cast<double>(batch.size) * row(form.rows, form.columns);
      for (std::size_t k = 0; batch.compares_values() && k < batch.size; ++k)
        messages += row(graph.label_count(batch.variable(k, 0)), graph.label_count(batch.variable(k, 1)));
    }

    template <Cost T>
    void add_cliques(const Batch<T>& batch, bool fresh) {
      const Description& known = description(batch.potential);
      const auto size = static_cast<double>(batch.size);
      const auto columns = static_cast<double>(check_shape(batch.potential.shape()));
      const double functions = known.has_envelope ? padded<T>(static_cast<std::size_t>(known.functions) + 1) : 0;
      clique_numbers += size * (columns + 2 * functions);
      prepared += size * (40 + (known.has_envelope ? 8 : 16) * batch.potential.arity());
      if (fresh && known.kind != Description::Kind::agreement)
        prepared += 12 * functions * columns + (known.weights != nullptr ? 0 : 24 * known.terms);
    }
  };
};

}  // namespace quadrille::detail::QUADRILLE_ISA
