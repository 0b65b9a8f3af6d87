// The factor graph.
#include "graph.hpp"

#include <nanobind/stl/map.h>

#include "potentials.hpp"

namespace quadrille::python {
namespace {

using LabelSet = std::variant<Label, Candidates>;

template <Cost T>
void check_index(const FactorGraph<T>& graph, Variable variable, Label label = 0) {
  require(variable >= 0 && variable < graph.variable_count(), "variable ", variable, " is out of range: the graph has ",
          graph.variable_count());
  require(label >= 0 && label < graph.label_count(variable), "label ", label, " is out of range: variable ", variable,
          " has ", graph.label_count(variable));
}

Variable add_variables(AnyGraph& self, std::int64_t count, const LabelSet& labels) {
  return self.change([&](auto& graph) {
    return std::visit([&](const auto& own) { return graph.add_variables(count, own); }, labels);
  });
}

Variable add_candidates(AnyGraph& self, const ArrayLike& values, const std::optional<ArrayLike>& counts) {
  const Numbers<double> numbers(values, "candidates");
  const std::size_t list_axes = counts ? 1 : 2;
  require(numbers.dimensions() == list_axes || numbers.dimensions() == list_axes + 1, "candidates: expected ",
          list_axes, " axes, or one more for vectors, but the shape is ", numbers.shape_text());
  const std::size_t dimensions = numbers.dimensions() > list_axes ? numbers.columns() : 1;
  require(numbers.size() > 0 && dimensions <= limits::value_dimensions, "candidates cannot have the shape ",
          numbers.shape_text());
  const std::vector<std::int64_t> lengths = counts ? Numbers<std::int64_t>(*counts, "counts").vector()
                                                   : std::vector<std::int64_t>(numbers.shape()[0], numbers.shape()[1]);
  std::vector<Candidates> lists;
  std::span<const double> rest = numbers.span();
  for (const std::int64_t length : lengths) {
    require(static_cast<std::size_t>(length) <= rest.size() / dimensions, "list ", lists.size(), " cannot have ",
            length, " candidates: ", rest.size() / dimensions, " are left");
    try {
      lists.emplace_back(rest.first(length * dimensions), static_cast<int>(dimensions));
    } catch (const InvalidInput& error) {
      detail::fail("list ", lists.size(), ": ", error.what());
    }
    rest = rest.subspan(length * dimensions);
  }
  require(rest.empty(), "the counts leave ", rest.size() / dimensions, " candidates over");
  return self.change([&](auto& graph) {
    for (const Candidates& list : lists) graph.add_variable(list);
    return graph.variable_count() - static_cast<Variable>(lists.size());
  });
}

/// Whole numbers of 8 and 16 bits stay that narrow, in a volume of the graph's own.
template <quadrille::detail::Cell C>
void set_unaries_from(AnyGraph& self, nb::handle costs) {
  const Numbers<C> cells(costs, "unaries");
  self.change([&](auto& graph) {
    const Label labels = graph.common_label_count();
    require(cells.dimensions() <= 1 || labels > 0, "unaries: with mixed label counts, give them as one flat array");
    cells.require_columns(labels);
    if (std::integral<C> && labels > 0 && cells.size() == graph.total_labels()) {
      graph.set_unaries(CostVolume(cells.vector(), labels));
    } else {
      graph.set_unaries(cells.span());
    }
  });
}

void set_unaries(AnyGraph& self, const ArrayLike& costs) {
  const nb::object array = numpy("asanyarray")(costs);
  const std::string type = dtype_name(array.attr("dtype"));
  if (type == "uint8" || type == "bool") return set_unaries_from<std::uint8_t>(self, array);
  if (type == "uint16") return set_unaries_from<std::uint16_t>(self, array);
  if (type == "int16" || type == "int8") return set_unaries_from<std::int16_t>(self, array);
  type == "float32" ? set_unaries_from<float>(self, array) : set_unaries_from<double>(self, array);
}

void set_label_image(AnyGraph& self, const Grid& grid, Label label, const ArrayLike& image) {
  const Numbers<double> costs(image, "the image");
  require(std::ranges::equal(costs.shape(), grid.extents()), "the image is ", costs.shape_text(),
          ", which is not the shape of the grid");
  const Eigen::Map<const Image<double>> pixels(costs.span().data(), grid.rows(), grid.columns());
  self.change([&](auto& graph) { graph.set_unaries(grid, label, pixels); });
}

void add_stencil(AnyGraph& self, std::int32_t potential, const Stencil& stencil, const ArrayLike& weight) {
  const Numbers<double> weights(weight, "weights");
  if (weights.size() > 1) weights.require_columns(stencil.row_size());
  self.change([&](auto& graph) { graph.add_factors(PotentialId{potential}, stencil, weights.vector()); });
}

void add_scopes(AnyGraph& self, std::int32_t potential, const ArrayLike& scopes, const ArrayLike& weight) {
  const Numbers<Variable> variables(scopes, "scopes");
  const Numbers<double> weights(weight, "weights");
  self.change([&](auto& graph) {
    const PotentialId id{potential};
    if (static_cast<std::size_t>(potential) < graph.potential_count())
      variables.require_columns(graph.potential(id).arity());
    graph.add_factors(id, variables.vector(), weights.vector());
  });
}

AnyArray unaries_of(const AnyGraph& self) {
  const Users::Hold hold(self.users);
  return self.read([]<Cost T>(const FactorGraph<T>& graph) {
    std::vector<std::int64_t> shape = {static_cast<std::int64_t>(graph.total_labels())};
    if (graph.common_label_count() > 0) shape = {graph.variable_count(), graph.common_label_count()};
    const NewArray<T> costs(shape);
    detail::copy_unaries(graph, costs.data);
    return costs.array;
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

/// A getter of both types of graph.
#define QUADRILLE_READ(member) \
  [](const AnyGraph& self) { return self.read([](const auto& graph) { return graph.member(); }); }

void bind_variables(nb::class_<AnyGraph>& type) {
  type.def("add_variables", add_variables, "count"_a, "labels"_a,
           "Appends variables whose unaries are 0, and returns the first of them.")
      .def(
          "add_variable", [](AnyGraph& self, const LabelSet& labels) { return add_variables(self, 1, labels); },
          "labels"_a, "Appends one variable, and returns it.")
      .def("add_candidates", add_candidates, "values"_a, "counts"_a = nb::none(),
           "Appends variables that each have their own Candidates, and returns the first of them.\n\n"
           "`values` has a row for each variable; or, with `counts`, one list after another. Vectors add a last axis.")
      .def("set_unaries", set_unaries, "costs"_a,
           "Copies all unaries from an array with the labels along its last axis, such as (height, width, labels);\n"
           "or from a flat one. Whole numbers of 8 and 16 bits stay that narrow.")
      .def("set_unaries", set_label_image, "grid"_a, "label"_a, "image"_a,
           "Sets the cost of one label at every site of a grid.")
      .def(
          "set_unary",
          [](AnyGraph& self, Variable v, Label l, double cost) {
            self.change([&](auto& graph) { graph.set_unary(v, l, cost); });
          },
          "variable"_a, "label"_a, "cost"_a, "Sets one cost. inf forbids the label.")
      .def(
          "add_unary",
          [](AnyGraph& self, Variable v, Label l, double cost) {
            self.change([&](auto& graph) { graph.add_unary(v, l, cost); });
          },
          "variable"_a, "label"_a, "cost"_a, "Adds to one cost.")
      .def(
          "observe",
          [](AnyGraph& self, const std::map<Variable, Label>& labels) {
            self.change([&](auto& graph) { observe(graph, evidence_from(labels)); });
          },
          "evidence"_a, "Forbids every other label of some variables, given as {variable: label}.")
      .def_prop_ro("variable_count", QUADRILLE_READ(variable_count))
      .def(
          "label_count",
          [](const AnyGraph& self, Variable v) {
            return self.read([&](const auto& graph) { return check_index(graph, v), graph.label_count(v); });
          },
          "variable"_a, "The number of a variable's labels.")
      .def(
          "unary",
          [](const AnyGraph& self, Variable v, Label l) {
            return self.read([&](const auto& graph) -> double { return check_index(graph, v, l), graph.unary(v, l); });
          },
          "variable"_a, "label"_a, "The cost of one label.")
      .def("unaries", unaries_of, "A copy of all unaries: a row for each variable, or flat if the label counts differ.")
      .def("values", values_of, "labels"_a, "The values of the candidates that a labelling picks.");
}

void bind_factors(nb::class_<AnyGraph>& type) {
  type.def(
          "add_potential",
          [](AnyGraph& self, const AnyPotential& potential) {
            return self.change([&](auto& graph) {
              return std::visit([&](const auto* own) { return static_cast<int>(graph.add_potential(*own)); },
                                potential);
            });
          },
          "potential"_a, "Stores a potential for factors to use, and returns its number.")
      .def(
          "add_factor",
          [](AnyGraph& self, std::int32_t potential, const ArrayLike& scope, double weight) {
            const Numbers<Variable> variables(scope, "the scope");
            self.change([&](auto& graph) { graph.add_factor(PotentialId{potential}, variables.span(), weight); });
          },
          "potential"_a, "scope"_a, "weight"_a = 1.0, "Adds one factor, on distinct variables in any order.")
      .def("add_factors", add_stencil, "potential"_a, "scopes"_a, "weight"_a = 1.0,
           "Adds a factor at each site of a stencil, with one weight or an array of them. 0 switches a factor off.")
      .def("add_factors", add_scopes, "potential"_a, "scopes"_a, "weight"_a = 1.0, "The same for each row of an array.")
      .def(
          "set_weight",
          [](AnyGraph& self, std::size_t batch, const ArrayLike& weight) {
            const Numbers<double> weights(weight, "weights");
            self.change([&](auto& graph) { graph.set_weights(batch, weights.vector()); });
          },
          "batch"_a, "weight"_a,
          "Gives a batch new weights. A batch is one stencil, or factors added in a row with one potential.")
      .def(
          "add_constant",
          [](AnyGraph& self, double cost) { self.change([&](auto& graph) { graph.add_constant(cost); }); }, "cost"_a,
          "Adds to the energy of every labelling.")
      .def_prop_ro("constant", QUADRILLE_READ(constant))
      .def_prop_ro("potential_count", QUADRILLE_READ(potential_count))
      .def_prop_ro("factor_count", QUADRILLE_READ(factor_count))
      .def_prop_ro("batch_count", QUADRILLE_READ(batch_count));
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<AnyGraph> type(module, "FactorGraph",
                            "An energy: a constant, plus unaries, plus weight * potential(scope) for each factor.\n\n"
                            "It copies what it is given. While a solver works on it, a change raises InUse.");
  type.def(
          "__init__",
          [](AnyGraph* self, std::int64_t variables, const LabelSet& labels, const DTypeLike& dtype) {
            AnyGraph graph = with_cost_type(dtype, []<Cost T>(T) { return AnyGraph(FactorGraph<T>()); });
            add_variables(graph, variables, labels);
            new (self) AnyGraph(std::move(graph));
          },
          "variables"_a = 0, "labels"_a = 2, nb::kw_only(), "dtype"_a = "float64",
          "Costs and messages are float64, or float32, which is up to twice as fast.")
      .def_prop_ro("dtype",
                   [](const AnyGraph& self) -> Typed<const_name("numpy.dtype[typing.Any]")> {
                     return numpy("dtype")(self.read([]<Cost T>(const FactorGraph<T>&) { return dtype_name<T>(); }));
                   })
      .def(
          "energy",
          [](const AnyGraph& self, const ArrayLike& given) {
            const Labels labels = labels_from(given);
            return self.read([&](const auto& graph) { return graph.energy(labels); });
          },
          "labels"_a, "The energy of a labelling, which may be an image.")
      .def("copy", &AnyGraph::copy, "A graph that can change apart from this one.")
      .def("__copy__", &AnyGraph::copy)
      .def("__deepcopy__", [](const AnyGraph& self, nb::handle /*memo*/) { return self.copy(); })
      .def("__repr__", [](const AnyGraph& self) {
        return self.read([](const auto& graph) {
          return detail::text("<FactorGraph of ", graph.variable_count(), " variables and ", graph.factor_count(),
                              " factors>");
        });
      });
  bind_variables(type);
  bind_factors(type);
}

}  // namespace quadrille::python
