// The potentials.
#include "potentials.hpp"

#include <nanobind/stl/pair.h>

#include "graph.hpp"

namespace quadrille::python {
namespace {

template <Potential P>
double cost_of(const P& potential, const ArrayLike& given) {
  const std::vector<Label> labels = Numbers<Label>(given, "labels").vector();
  require(std::ssize(labels) == potential.arity(), "expected ", potential.arity(), " labels, but got ", labels.size());
  for (int i = 0; i < potential.arity(); ++i) {
    require(labels[i] >= 0 && labels[i] < potential.label_count(i), "label ", labels[i], " is out of range: position ",
            i, " has ", potential.label_count(i));
  }
  return potential(labels);
}

template <Potential P>
Typed<const_name("tuple[int, ...]")> label_counts_of(const P& potential) {
  Shape counts(potential.arity());
  for (int i = 0; i < potential.arity(); ++i) counts[i] = potential.label_count(i);
  return nb::tuple(nb::cast(counts));
}

template <Potential P>
nb::class_<P> potential_class(nb::module_& module, const char* name, const char* doc) {
  return nb::class_<P>(module, name, doc)
      .def_prop_ro("arity", [](const P& self) { return self.arity(); })
      .def_prop_ro("shape", label_counts_of<P>, "The label count of each variable.")
      .def("__repr__", [name](const P& self) { return detail::text("<", name, " on ", self.arity(), " variables>"); })
      .def("__call__", cost_of<P>, "labels"_a, "The cost of one label for each variable.");
}

Shape shape_from(const ArrayLike& shape) { return Numbers<Label>(shape, "the label counts").vector(); }

template <Potential P>
void bind_linear_functions(nb::module_& module, const char* name, const char* doc) {
  potential_class<P>(module, name, doc)
      .def(
          "__init__",
          [](P* self, const ArrayLike& shape, const ArrayLike& offsets, const ArrayLike& weights, double cap) {
            const Shape counts = shape_from(shape);
            const Numbers<double> starts(offsets, "offsets");
            const Numbers<double> rows(weights, "weights");
            const std::vector<std::int64_t> extents = rows.shape();
            const bool by_variable =
                extents.size() < 3 || std::ranges::count(counts, extents.back()) == std::ssize(counts);
            require(extents.size() < 2 || (extents[0] == std::ssize(starts.span()) && by_variable),
                    "weights: expected ", starts.size(),
                    " functions along the first axis, and labels along the last, but the shape is ", rows.shape_text());
            new (self) P(counts, starts.vector(), rows.vector(), cap);
          },
          "shape"_a, "offsets"_a, "weights"_a, "cap"_a = infinity,
          "`shape` has each variable's label count. `weights` is indexed by function, variable and label.");
}

void bind_tables(nb::module_& module) {
  potential_class<Table>(module, "Table", "A cost for each labelling.")
      .def(
          "__init__",
          [](Table* self, const ArrayLike& costs) {
            const Numbers<double> entries(costs, "costs");
            new (self) Table(shape_from(nb::cast(entries.shape())), entries.vector());
          },
          "costs"_a, "From an array with an axis for each variable.")
      .def(
          "__init__",
          [](Table* self, const ArrayLike& shape, const ArrayLike& costs) {
            const Shape counts = shape_from(shape);
            const Numbers<double> entries(costs, "costs");
            require(entries.dimensions() <= 1 || std::ranges::equal(entries.shape(), counts), "costs: the shape ",
                    entries.shape_text(), " is not that of the label counts");
            new (self) Table(counts, entries.vector());
          },
          "shape"_a, "costs"_a, "From the label counts and all costs, the last variable fastest.");
  potential_class<Patterns>(module, "Patterns", "Listed labellings have their own cost, and all others a default.")
      .def(
          "__init__",
          [](Patterns* self, const ArrayLike& shape, const ArrayLike& patterns, const ArrayLike& costs,
             double default_cost) {
            const Shape counts = shape_from(shape);
            const Numbers<Label> rows(patterns, "patterns");
            if (rows.dimensions() == 2) rows.require_columns(counts.size());
            new (self) Patterns(counts, rows.vector(), Numbers<double>(costs, "costs").vector(), default_cost);
          },
          "shape"_a, "patterns"_a, "costs"_a, "default_cost"_a, "`patterns` has a row of labels for each of `costs`.");
}

}  // namespace

void bind_potentials(nb::module_& module) {
  bind_tables(module);
  potential_class<Potts>(module, "Potts", "Costs 1 where two labels differ.")
      .def(nb::init<const Whole<Label>&>(), "labels"_a);
  potential_class<TruncatedLinear>(module, "TruncatedLinear", "Costs min(|a - b|, limit).")
      .def(nb::init<const Whole<Label>&, double>(), "labels"_a, "limit"_a);
  potential_class<TruncatedQuadratic>(module, "TruncatedQuadratic", "Costs min((a - b)^2, limit).")
      .def(nb::init<const Whole<Label>&, double>(), "labels"_a, "limit"_a);
  bind_linear_functions<Deviations>(
      module, "Deviations", "The least of a cap and some functions, each an offset plus the weights of the labels.");
  bind_linear_functions<Mixture>(module, "Mixture", "The soft minimum of what Deviations takes the least of.");
  potential_class<PnPotts>(
      module, "PnPotts",
      "P^n Potts: the least of a cap and, for each label, its cost plus a slope for each variable\n"
      "that has another. With a finite slope it is the robust P^n potential.")
      .def(
          "__init__",
          [](PnPotts* self, const Whole<int>& arity, const ArrayLike& costs, double cap, double slope) {
            new (self) PnPotts(arity, Numbers<double>(costs, "costs").vector(), cap, slope);
          },
          "arity"_a, "costs"_a, "cap"_a, "slope"_a = infinity);
  potential_class<LabelCost>(module, "LabelCost", "Costs 1 if any variable has a priced label.")
      .def(
          "__init__",
          [](LabelCost* self, const Whole<int>& arity, const Whole<Label>& labels, const ArrayLike& priced) {
            new (self) LabelCost(arity, labels, indices_from<Label>(priced, "the priced labels").vector());
          },
          "arity"_a, "labels"_a, "priced"_a);
  potential_class<FourierPotential>(module, "FourierPotential", "A polynomial in binary variables, with label 0 as -1.")
      .def(
          "__init__",
          [](FourierPotential* self, const Whole<int>& arity,
             const std::vector<std::pair<double, std::vector<int>>>& terms) {
            std::vector<Monomial> monomials;
            monomials.reserve(terms.size());
            for (const auto& [coefficient, positions] : terms) monomials.push_back({coefficient, positions});
            new (self) FourierPotential(arity, std::move(monomials));
          },
          "arity"_a, "terms"_a, "A term is a coefficient and the positions of its variables.");
}

}  // namespace quadrille::python
