// The members of the factor graph that only read it.
#include "graph.hpp"
#include "quadrille/graph/convert.hpp"
#include "results.hpp"

namespace quadrille::python {
namespace {

template <Cost T>
void check_index(const FactorGraph<T>& graph, Variable variable, Label label = 0) {
  require(variable >= 0 && variable < graph.variable_count(), "variable ", variable, " is out of range: the graph has ",
          graph.variable_count());
  require(label >= 0 && label < graph.label_count(variable), "label ", label, " is out of range: variable ", variable,
          " has ", graph.label_count(variable));
}

Label label_count_of(const AnyGraph& self, const Whole<Variable>& variable) {
  return self.read([&](const auto& graph) {
    check_index(graph, variable);
    return graph.label_count(variable);
  });
}

double unary_of(const AnyGraph& self, const Whole<Variable>& variable, const Whole<Label>& label) {
  return self.read([&](const auto& graph) -> double {
    check_index(graph, variable, label);
    return graph.unary(variable, label);
  });
}

AnyArray unaries_of(const AnyGraph& self) {
  const Users::Hold hold(self.users);
  return self.read([&]<Cost T>(const FactorGraph<T>& graph) {
    const NewArray<T> costs(self.unaries_shape());
    detail::copy_unaries(graph, costs.data);
    return costs.array;
  });
}

std::optional<Candidates> candidates_of(const AnyGraph& self, const Whole<Variable>& variable) {
  return self.read([&](const auto& graph) {
    check_index(graph, variable);
    return graph.candidates(variable);
  });
}

AnyArray values_of(const AnyGraph& self, const ArrayLike& given) {
  const Labels labels = labels_from(given);
  const Users::Hold hold(self.users);
  return self.read([&](const auto& graph) {
    graph.check_labels(labels);
    const detail::CandidateLists& lists = detail::Inside::candidates(graph);
    const int dimensions = labels.size() > 0 ? lists.dimensions(0) : 1;
    std::vector<double> values;
    for (Variable v = 0; v < labels.size(); ++v) {
      require(lists.dimensions(v) == dimensions, "the values of variables 0 and ", v, " differ in their dimensions");
      for (int d = 0; d < dimensions; ++d) values.push_back(graph.value(v, labels[v], d));
    }
    return dimensions == 1 ? to_array(values) : to_array(values, {labels.size(), dimensions});
  });
}

auto batch_of(const AnyGraph& self, const Whole<std::int64_t>& given) {
  const std::int64_t index = given;
  const Users::Hold hold(self.users);
  return self.read([&]<Cost T>(const FactorGraph<T>& graph) {
    require(static_cast<std::size_t>(index) < graph.batch_count(), "batch ", index, " is out of range: the graph has ",
            graph.batch_count());
    const Batch<T> batch = graph.batch(index);
    const auto size = static_cast<std::int64_t>(batch.size);
    const int arity = batch.potential.arity();
    const NewArray<Variable> scopes({size, arity});
    const NewArray<T> weights({size});
    std::vector<Variable> buffer;
    for (std::size_t k = 0; k < batch.size; ++k) {
      std::ranges::copy(batch.scope(k, buffer), scopes.data + k * arity);
      weights.data[k] = batch.weight(k);
    }
    return Result<const_name("Batch")>::of(static_cast<int>(batch.potential_id), batch.first_factor, scopes.array,
                                           weights.array);
  });
}

AnyArray table_of(const AnyGraph& self, const Whole<std::int32_t>& given) {
  const std::int32_t id = given;
  const Users::Hold hold(self.users);
  return self.read([&](const auto& graph) {
    require(static_cast<std::size_t>(id) < graph.potential_count(), "potential ", id,
            " is out of range: the graph has ", graph.potential_count());
    const auto potential = graph.potential(PotentialId{id});
    return to_array(potential.tabulate(), {potential.shape().begin(), potential.shape().end()});
  });
}

double energy_of(const AnyGraph& self, const ArrayLike& given) {
  const Labels labels = labels_from(given);
  return self.read([&](const auto& graph) { return graph.energy(labels); });
}

Typed<const_name("numpy.dtype[typing.Any]")> dtype_of(const AnyGraph& self) {
  return numpy("dtype")(self.read([]<Cost T>(const FactorGraph<T>&) { return dtype_name<T>(); }));
}

std::string repr_of(const AnyGraph& self) {
  return self.read([](const auto& graph) {
    return detail::text("<FactorGraph of ", graph.variable_count(), " variables and ", graph.factor_count(),
                        " factors>");
  });
}

}  // namespace

/// A getter of both types of graph.
#define QUADRILLE_READ(member) \
  [](const AnyGraph& self) { return self.read([](const auto& graph) { return graph.member(); }); }

void bind_inspection(nb::class_<AnyGraph>& type) {
  type.def_prop_ro("dtype", dtype_of)
      .def_prop_ro("variable_count", QUADRILLE_READ(variable_count))
      .def_prop_ro("max_label_count", QUADRILLE_READ(max_label_count))
      .def_prop_ro("constant", QUADRILLE_READ(constant))
      .def_prop_ro("potential_count", QUADRILLE_READ(potential_count))
      .def_prop_ro("factor_count", QUADRILLE_READ(factor_count))
      .def_prop_ro("batch_count", QUADRILLE_READ(batch_count))
      .def("label_count", label_count_of, "variable"_a, "The number of a variable's labels.")
      .def("unary", unary_of, "variable"_a, "label"_a, "The cost of one label.")
      .def("unaries", unaries_of, "A copy of all unaries: a row for each variable, or flat if the label counts differ.")
      .def("candidates", candidates_of, "variable"_a, "The list that a variable was given, if any.")
      .def("values", values_of, "labels"_a, "The values of the candidates that a labelling picks.")
      .def("batch", batch_of, "index"_a, "A copy of the scopes and the weights of one batch of factors.")
      .def("tabulate", table_of, "potential"_a,
           "The costs of the potential of that number, with an axis for each variable. Distances are between labels.")
      .def("energy", energy_of, "labels"_a, "The energy of a labelling, which may be an image.")
      .def("__repr__", repr_of);
}

}  // namespace quadrille::python
