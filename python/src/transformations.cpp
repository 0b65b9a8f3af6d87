// Transformations and simplification.
#include "quadrille/transform/binary.hpp"
#include "quadrille/transform/multilabel.hpp"
#include "quadrille/transform/simplify.hpp"
#include "solver.hpp"

namespace quadrille::python {

template <>
inline constexpr auto choices<Reduction> = std::to_array<std::string_view>({"type1", "type2", "selector"});
template <>
inline constexpr auto choices<Query> = std::to_array<std::string_view>({"sum", "minimum", "marginals"});

namespace {

auto multilabel_of(const AnyGraph& graph) {
  MultilabelGraph pairs = graph.read_unlocked([](const auto& own) { return to_multilabel(own); });
  return Result<const_name("MultilabelGraph")>::of(AnyGraph(std::move(pairs.graph)), pairs.original_variables);
}

auto qpbf_of(const AnyGraph& graph, const std::string& form) {
  const Reduction reduction = Option<Reduction>::read(form, "form");
  const BinaryGraph bits = graph.read_unlocked([&](const auto& own) { return to_qpbf(own, reduction); });
  return Result<const_name("BinaryGraph")>::of(AnyGraph(to_factor_graph<double>(bits.graph)), bits.original_variables,
                                               bits.exact, bits.infeasible_from, bits.rounding);
}

auto decode_marginals(const Simplified& self, const nb::iterable& given) {
  std::vector<std::vector<double>> rows;
  for (const nb::handle row : given) rows.push_back(Numbers<double>(row, "marginals").vector());
  return Typed<const_name("quadrille.results.Marginals")>(rows_to_array(self.decode_marginals(std::move(rows))));
}

}  // namespace

void bind_transformations(nb::module_& module) {
  module.def("to_multilabel", multilabel_of, "graph"_a,
             "A pairwise graph with the same minima: each wider factor becomes a star around a switching variable.");
  module.def(
      "to_qpbf", qpbf_of, "graph"_a, "form"_a = "selector",
      "A pairwise binary graph from any binary one. The form is 'type1', 'type2' or 'selector', which is exact.");
  nb::class_<Simplified>(module, "Simplified", "A smaller graph with the same answer to one query, and the way back.")
      .def(
          "__init__",
          [](Simplified* self, const AnyGraph& graph, const std::string& query) {
            const Query kept = Option<Query>::read(query, "query");
            new (self) Simplified(graph.read_unlocked([&](const auto& own) { return Simplified(own, kept); }));
          },
          "graph"_a, "query"_a, "The query is 'sum', 'minimum' or 'marginals'.")
      .def_prop_ro(
          "graph", [](const Simplified& self) { return AnyGraph(self.graph()); }, "A copy of the smaller graph.")
      .def(
          "decode",
          [](const Simplified& self, const ArrayLike& labels) { return to_array(self.decode(labels_from(labels))); },
          "labels"_a, "Extends labels of the smaller graph to the original.")
      .def("decode_marginals", decode_marginals, "marginals"_a,
           nb::sig("def decode_marginals(self, marginals: quadrille.results.Marginals) -> quadrille.results.Marginals"),
           "Extends marginals of the smaller graph to the original.");
}

}  // namespace quadrille::python
