// From a graph and kernels to the terms of mean field.
#pragma once

#include <map>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/passing/detail/dense_field.hpp"
#include "quadrille/passing/detail/field_envelopes.hpp"
#include "quadrille/passing/detail/field_products.hpp"
#include "quadrille/passing/detail/field_tables.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A graph without its type.
struct FieldModel {
  double constant = 0;
  std::vector<std::uint32_t> starts = {};  ///< Of each variable's labels, and of the end.
  Label most_labels = 0;
  std::vector<std::unique_ptr<FieldTerm>> terms = {};
};

/// Chooses the term for a potential that is no table. Batches of one potential share what is prepared from it.
QUADRILLE_ON_DEMAND
class FieldTermMaker {
 public:
  FieldTermMaker(Variable variables, FieldMemory& memory) : variables_(variables), memory_(memory) {}

  [[nodiscard]] std::unique_ptr<FieldTerm> make(const FieldFactors& batch, const ErasedPotential& potential) {
    using Term = std::unique_ptr<FieldTerm>;
    const Description& known = potential.description();
    if (known.kind == Description::Kind::distance) return Term(new DistanceTerm<>(batch, known));
    const auto [place, fresh] = prepared_.try_emplace(&potential);
    Prepared& prepared = place->second;
    if (fresh) memory_.hold(256);
    if (ProductSum<>::takes(known)) {
      if (fresh) prepared.products = std::make_shared<const ProductSum<>>(known, batch.arity(), memory_);
      return Term(new ProductTerm<>(batch, potential, prepared.products, memory_));
    }
    // The mean of a small envelope is exact as a table, at little more cost than its bound.
    const double labellings = labelling_count(batch.shape());
    const bool small = batch.arity() <= 8 && labellings <= (batch.arity() <= 2 ? 1 << 12 : 1 << 8);
    if (small || known.kind == Description::Kind::opaque) {
      if (fresh) memory_.hold(16 * labellings);
      return Term(new TableTerm<double>(batch, potential.table()));
    }
    if (fresh) prepared.functions = field_functions(potential, memory_);
    return Term(new EnvelopeTerm<>(batch, known, prepared.functions, variables_));
  }

 private:
  struct Prepared {
    std::shared_ptr<const ProductSum<>> products;
    std::shared_ptr<const FieldFunctions> functions;
  };

  Variable variables_;
  FieldMemory& memory_;
  std::map<const ErasedPotential*, Prepared> prepared_;
};

/// Throws `Stopped` when the run ends.
template <Cost T>
[[nodiscard]] FieldModel field_model(const FactorGraph<T>& graph, FieldMemory& memory) {
  memory.hold(4.0 * graph.variable_count() + 160.0 * static_cast<double>(graph.batch_count()));
  FieldModel model{.constant = graph.constant(), .most_labels = graph.max_label_count()};
  model.starts.resize(graph.variable_count() + 1);
  for (Variable v = 0; v <= graph.variable_count(); ++v)
    model.starts[v] = static_cast<std::uint32_t>(graph.label_start(v));
  model.terms.reserve(graph.batch_count());
  FieldTermMaker<> maker(graph.variable_count(), memory);
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const PotentialView<T>& potential = batch.potential;
    if (batch.switched_off()) continue;
    if (potential.arity() == 0) {
      for (std::size_t k = 0; k < batch.size; ++k)
        model.constant += batch.weight(k) > 0 ? batch.weight(k) * potential({}) : 0;
      continue;
    }
    if (description(potential).kind == Description::Kind::opaque &&
        labelling_count(potential.shape()) > limits::enumeration) {
      fail<LimitExceeded>(describe(batch.first_factor, potential), " has more than ", limits::enumeration,
                          " labellings to enumerate, and its mean does not factorise: give its potential envelope()");
    }
    const FieldFactors factors(batch);
    model.terms.push_back(potential.is_table()
                              ? std::unique_ptr<FieldTerm>(new TableTerm<T>(factors, potential.table()))
                              : maker.make(factors, *erased_of(potential)));
    memory.run().tick(100 + 10 * model.terms.back()->mean_work);
  }
  return model;
}

/// Checks that the kernels fit the graph. The range is empty if none of them adds anything.
template <Cost T>
[[nodiscard]] DenseRange dense_range(const FactorGraph<T>& graph, std::span<const GaussianKernel> kernels) {
  DenseRange range;
  for (std::size_t k = 0; k < kernels.size(); ++k) {
    const KernelData& kernel = data_of(kernels[k]);
    const std::size_t end = kernel.first + kernel.points;
    const auto variables = static_cast<std::size_t>(graph.variable_count());
    require(kernel.on_grid || end == variables, "kernel ", k, " has features for ", end,
            " variables, but the graph has ", variables);
    require(end <= variables, "the grid of kernel ", k, " needs ", end, " variables, but the graph has ", variables);
    if (kernel.points == 0) continue;
    const std::size_t labels = graph.label_count(kernel.first);
    require(kernel.compatibility.empty() || kernel.compatibility.size() == labels * labels,
            "the compatibility of kernel ", k, " has ", kernel.compatibility.size(),
            " entries, but its variables have ", labels, " labels");
    if (kernel.weight == 0) continue;
    require(range.size() == 0 || (range.first == kernel.first && range.size() == kernel.points), "kernel ", k,
            " has other variables than the kernels before it");
    range = {kernel.first, static_cast<Variable>(end), static_cast<Label>(labels)};
  }
  for (Variable v = range.first; v < range.end && graph.common_label_count() == 0; ++v) {
    require(graph.label_count(v) == range.labels, "the variables of kernels need one label count, but variable ", v,
            " has ", graph.label_count(v), " labels and the first ", range.labels);
  }
  return range;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
