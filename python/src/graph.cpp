// The factor graph.
#include "graph.hpp"

#include <nanobind/stl/map.h>

#include "potentials.hpp"

namespace quadrille::python {
namespace {

using LabelSet = std::variant<Whole<Label>, Candidates>;

PotentialId id_of(std::int32_t potential) { return PotentialId{potential}; }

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
    if (graph.variable_count() > 0) {
      require(cells.dimensions() <= 1 || labels > 0, "unaries: with mixed label counts, give them as one flat array");
      cells.require_columns(labels);
    }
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
  if (type == "float32") return set_unaries_from<float>(self, array);
  set_unaries_from<double>(self, array);
}

void set_label_image(AnyGraph& self, const Grid& grid, const Whole<Label>& label, const ArrayLike& image) {
  const Numbers<double> costs(image, "the image");
  require(std::ranges::equal(costs.shape(), grid.extents()), "the image is ", costs.shape_text(),
          ", which is not the shape of the grid");
  const Eigen::Map<const Image<double>> pixels(costs.span().data(), grid.rows(), grid.columns());
  self.change([&](auto& graph) { graph.set_unaries(grid, label, pixels); });
}

void add_stencil(AnyGraph& self, const Whole<std::int32_t>& potential, const Stencil& stencil,
                 const ArrayLike& weight) {
  const Numbers<double> weights(weight, "weights");
  if (weights.size() > 1) weights.require_columns(stencil.row_size());
  self.change([&](auto& graph) { graph.add_factors(id_of(potential), stencil, weights.vector()); });
}

void add_scopes(AnyGraph& self, const Whole<std::int32_t>& potential, const ArrayLike& scopes,
                const ArrayLike& weight) {
  const Numbers<Variable> variables = indices_from(scopes, "scopes");
  const Numbers<double> weights(weight, "weights");
  self.change([&](auto& graph) {
    const PotentialId id = id_of(potential);
    if (static_cast<std::size_t>(id) < graph.potential_count()) variables.require_columns(graph.potential(id).arity());
    graph.add_factors(id, variables.vector(), weights.vector());
  });
}

void set_weights(AnyGraph& self, const Whole<std::size_t>& batch, const ArrayLike& weight) {
  const std::size_t index = batch.get("the batch");
  const Numbers<double> weights(weight, "weights");
  self.change([&](auto& graph) {
    const Stencil* stencil = index < graph.batch_count() ? graph.batch(index).stencil : nullptr;
    if (stencil != nullptr && weights.size() > 1) weights.require_columns(stencil->row_size());
    graph.set_weights(index, weights.vector());
  });
}

void bind_variables(nb::class_<AnyGraph>& type) {
  type.def(
          "add_variables",
          [](AnyGraph& self, const Whole<std::int64_t>& count, const LabelSet& labels) {
            return add_variables(self, count, labels);
          },
          "count"_a, "labels"_a, "Appends variables whose unaries are 0, and returns the first of them.")
      .def(
          "add_variable", [](AnyGraph& self, const LabelSet& labels) { return add_variables(self, 1, labels); },
          "labels"_a, "Appends one variable, and returns it.")
      .def("add_candidates", add_candidates, "values"_a, "counts"_a = nb::none(),
           "Appends variables that each have their own Candidates, and returns the first of them.\n\n"
           "`values` has a row for each variable; or, with `counts`, one list after another. Vectors add a last axis.")
      .def(
          "set_candidates",
          [](AnyGraph& self, const Whole<Variable>& first, const Whole<std::int64_t>& count, const Candidates& list) {
            self.change([&](auto& graph) { graph.set_candidates(first, count, list); });
          },
          "first"_a, "count"_a, "candidates"_a,
          "Gives one list to `count` variables from `first` on, which have as many labels. Call it before any factor.")
      .def("set_unaries", set_unaries, "costs"_a,
           "Copies all unaries from an array with the labels along its last axis, such as (height, width, labels);\n"
           "or from a flat one. Whole numbers of 8 and 16 bits stay that narrow.")
      .def("set_unaries", set_label_image, "grid"_a, "label"_a, "image"_a,
           "Sets the cost of one label at every site of a grid.")
      .def(
          "set_unary",
          [](AnyGraph& self, const Whole<Variable>& v, const Whole<Label>& l, double cost) {
            self.change([&](auto& graph) { graph.set_unary(v, l, cost); });
          },
          "variable"_a, "label"_a, "cost"_a, "Sets one cost. inf forbids the label.")
      .def(
          "add_unary",
          [](AnyGraph& self, const Whole<Variable>& v, const Whole<Label>& l, double cost) {
            self.change([&](auto& graph) { graph.add_unary(v, l, cost); });
          },
          "variable"_a, "label"_a, "cost"_a, "Adds to one cost.")
      .def(
          "observe",
          [](AnyGraph& self, const std::map<Variable, Label>& labels) {
            self.change([&](auto& graph) { observe(graph, evidence_from(labels)); });
          },
          "evidence"_a, "Forbids every other label of some variables, given as {variable: label}.");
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
          [](AnyGraph& self, const Whole<std::int32_t>& potential, const ArrayLike& scope, double weight) {
            const Numbers<Variable> variables = indices_from(scope, "the scope");
            self.change([&](auto& graph) { graph.add_factor(id_of(potential), variables.span(), weight); });
          },
          "potential"_a, "scope"_a, "weight"_a = 1.0, "Adds one factor, on distinct variables in any order.")
      .def("add_factors", add_stencil, "potential"_a, "scopes"_a, "weight"_a = 1.0,
           "Adds a factor at each site of a stencil, with one weight or an array of them. 0 switches a factor off.")
      .def("add_factors", add_scopes, "potential"_a, "scopes"_a, "weight"_a = 1.0, "The same for each row of an array.")
      .def("set_weight", set_weights, "batch"_a, "weight"_a,
           "Gives a batch a new weight. A batch is one stencil, or factors added in a row with one potential.")
      .def("set_weights", set_weights, "batch"_a, "weights"_a, "The same with a weight for each of its factors.")
      .def(
          "add_constant",
          [](AnyGraph& self, double cost) { self.change([&](auto& graph) { graph.add_constant(cost); }); }, "cost"_a,
          "Adds to the energy of every labelling.");
}

}  // namespace

void bind_graph(nb::module_& module) {
  nb::class_<AnyGraph> type(module, "FactorGraph",
                            "An energy: a constant, plus unaries, plus weight * potential(scope) for each factor.\n\n"
                            "It copies what it is given. While a solver works on it, a change raises InUse.");
  type.def(
          "__init__",
          [](AnyGraph* self, const Whole<std::int64_t>& variables, const LabelSet& labels, const DTypeLike& dtype) {
            AnyGraph graph = with_cost_type(dtype, []<Cost T>(T) { return AnyGraph(FactorGraph<T>()); });
            add_variables(graph, variables, labels);
            new (self) AnyGraph(std::move(graph));
          },
          "variables"_a = 0, "labels"_a = 2, nb::kw_only(), "dtype"_a = "float64",
          "Costs and messages are float64, or float32, which is up to twice as fast.")
      .def("copy", &AnyGraph::copy, "A graph that can change apart from this one.")
      .def("__copy__", &AnyGraph::copy)
      .def("__deepcopy__", [](const AnyGraph& self, nb::handle /*memo*/) { return self.copy(); });
  bind_variables(type);
  bind_factors(type);
  bind_inspection(type);
}

}  // namespace quadrille::python
