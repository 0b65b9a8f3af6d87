// What the driver of TRW-S asks of its vector code, and the memory that this takes.
#pragma once

#include <memory>

#include "quadrille/passing/detail/trws_layout.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The messages of a layout, and the passes over them. Members that take a run throw `Stopped` when it ends.
class TrwsPasses {
 public:
  virtual ~TrwsPasses() = default;

  /// Reads the graph's unaries, with the factors on one variable or none, and builds the sums of the cliques. With
  /// `revive` it forgets which labels were impossible, since other unaries may allow them.
  virtual void read_unaries(double constant, bool revive, Run& run) = 0;
  /// Passes go forward and backward in turn. One that throws leaves messages that point both ways, and are of no use.
  virtual void pass(bool forward, Run& run) = 0;
  /// The bound that the last pass reached. It is as exact as the type of the messages.
  [[nodiscard]] virtual double bound() const = 0;
  /// In place of a forward pass, gives each variable its best label given those before it. No message changes.
  [[nodiscard]] virtual Labels decode(Run& run) = 0;
  /// A backward pass. When it reaches a variable, all terms together are still worth the last bound at least, so each
  /// label costs that plus what its belief is above the least.
  [[nodiscard]] virtual std::vector<double> label_bounds(Run& run) = 0;
  /// The same messages in `double`. `read_unaries` next.
  [[nodiscard]] virtual std::unique_ptr<TrwsPasses> copy_in_double(Run& run) const = 0;
};

/// Makes the passes for vectors of `Bytes`. It is defined in trws_sweep.hpp.
template <std::size_t Bytes, Cost T>
struct TrwsKernels {
  /// All messages are 0, in T or in `double`. `read_unaries` next.
  static std::unique_ptr<TrwsPasses> passes(const TrwsLayout<T>& layout, bool in_double, Run& run);
};

/// Bytes, from the sizes of a graph.
struct TrwsMemory {
  TrwsMemory() = default;
  /// Throws `LimitExceeded` if the messages pass `limits::working_bytes`.
  template <Cost T>
  explicit TrwsMemory(const FactorGraph<T>& graph) {
    using Layout = TrwsLayout<T>;
    const auto row = [unit = Layout::unit_of(graph)](Label labels) {
      const auto length = (labels + unit - 1) / unit * unit;
      return static_cast<double>(length);
    };
    const double variables = graph.variable_count();
    double layout =
        variables * (sizeof(typename Layout::Node) + 28);  // With its place, its group and three labellings.
    double building = 24 * variables;
    double numbers = variables;  // Of one set of messages, with its unaries.
    double clique_numbers = 0;   // Decoding works on a copy of these.
    for (Variable v = 0; v < graph.variable_count(); ++v) numbers += row(graph.label_count(v));
    std::vector<bool> seen(graph.potential_count());
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      if (batch.potential.arity() < 2 || batch.switched_off()) continue;
      const auto size = static_cast<double>(batch.size);
      const bool fresh = !seen[static_cast<std::size_t>(batch.potential_id)];
      seen[static_cast<std::size_t>(batch.potential_id)] = true;
      if (batch.potential.arity() == 2) {
        const PairForm form(batch.potential);
        numbers += size * row(std::max(form.rows, form.columns));
        layout += size * (2 * (sizeof(typename Layout::Link) + sizeof(T*)) + 4);
        building += 36 * size;
        if (fresh && form.kind == PairForm::Kind::tabulated) layout += 8.0 * form.rows * form.columns;
        continue;
      }
      const Description& known = description(batch.potential);
      const auto columns = static_cast<double>(check_shape(batch.potential.shape()));
      const double functions = known.has_envelope ? padded<T>(static_cast<std::size_t>(known.functions) + 1) : 0;
      clique_numbers += size * (columns + 2 * functions);
      layout += size * (32 + (known.has_envelope ? 8 : 16) * batch.potential.arity());
      if (fresh && known.kind != Description::Kind::agreement)
        layout += 12 * functions * columns + (known.weights != nullptr ? 0 : 24 * known.terms);
    }
    require_within((numbers + clique_numbers) * sizeof(T), limits::working_bytes, "bytes of the messages of TRW-S");
    if (clique_numbers > 0) layout += 20 * variables;
    iterating = layout + std::max(building, (numbers + 2 * clique_numbers) * sizeof(T));
    copy = (numbers + clique_numbers) * sizeof(double);
  }

  double iterating = 0;
  double copy = 0;  ///< More, for the messages in `double`: the certificate of a `float` run, or the bounds of labels.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
