// Grids, stencils and candidates.
#include <nanobind/stl/pair.h>

#include "graph.hpp"

namespace quadrille::python {
namespace {

nb::tuple shape_of(const Grid& grid) {
  return nb::tuple(nb::cast(std::vector(grid.extents().begin(), grid.extents().end())));
}

Variable site_of(const Grid& grid, const nb::args& coordinates) {
  const Numbers<int> site(coordinates, "a site");
  require(site.size() == grid.extents().size(), "a site of this grid has ", grid.dimensions(), " coordinates, not ",
          site.size());
  Variable index = 0;
  for (int axis = 0; const int coordinate : site.span()) {
    const int extent = grid.extents()[axis];
    require(coordinate >= 0 && coordinate < extent, "coordinate ", coordinate, " is out of range: axis ", axis++,
            " has ", extent);
    index = index * extent + coordinate;
  }
  return grid.first() + index;
}

AnyArray image_of(const Grid& grid, const ArrayLike& values) {
  // A list of marginals is cut first: its rows outside the grid may have other lengths.
  const nb::object all = nb::isinstance<nb::list>(values) ? nb::object(values) : numpy("asanyarray")(values);
  if (nb::getattr(all, "ndim", nb::none()).equal(nb::int_(0)))
    throw nb::type_error("values must be an array, such as a result's labels or marginals");
  const Variable end = grid.first() + grid.size();
  require(nb::len(all) >= static_cast<std::size_t>(end), "the grid needs ", end, " labels, but got ", nb::len(all));
  const nb::object part = numpy("asanyarray")(all[nb::slice(grid.first(), end)]);
  const nb::object further_axes = part.attr("shape")[nb::slice(nb::int_(1), nb::none(), nb::none())];
  return part.attr("reshape")(shape_of(grid) + further_axes);
}

std::vector<int> integers_from(const ArrayLike& given, const char* what) { return Numbers<int>(given, what).vector(); }

void make_grid(Grid* self, const nb::args& shape, const Whole<Variable>& first) {
  const Numbers<Eigen::Index> extents(shape, "the extents of a grid");
  require(extents.size() == extents.columns(), "a grid is made from a shape, such as image.shape, not from an array");
  new (self) Grid(first.get("first"), extents.vector());
}

AnyArray scopes_of(const Stencil& stencil) {
  const NewArray<Variable> scopes({static_cast<std::int64_t>(stencil.size()), stencil.arity()});
  Variable* next = scopes.data;
  for (std::size_t site = 0; site < stencil.size(); ++site) {
    for (const Variable origin = stencil.origin(site); const Variable delta : stencil.deltas())
      *next++ = origin + delta;
  }
  return scopes.array;
}

void bind_candidates(nb::module_& module) {
  nb::class_<Candidates>(module, "Candidates",
                         "The values among which a variable chooses. Between such variables, Potts and the truncated\n"
                         "distances compare values. Labels stay positions in the list.")
      .def(
          "__init__",
          [](Candidates* self, const ArrayLike& values) {
            const Numbers<double> numbers(values, "candidates");
            require(numbers.dimensions() <= 2, "candidates are a list or a matrix, not ", numbers.shape_text());
            const std::size_t columns = numbers.dimensions() == 2 ? numbers.columns() : 1;
            new (self) Candidates(numbers.vector(), static_cast<int>(std::min<std::size_t>(columns, 1 << 30)));
          },
          "values"_a, "A number for each candidate, or a row.")
      .def_static(
          "box",
          [](const ArrayLike& lowest, const ArrayLike& highest) {
            return Candidates::box(integers_from(lowest, "lowest"), integers_from(highest, "highest"));
          },
          "lowest"_a, "highest"_a, "Every vector of whole numbers between two corners, the last coordinate fastest.")
      .def("__len__", &Candidates::size)
      .def_prop_ro("dimensions", &Candidates::dimensions)
      .def_prop_ro(
          "values", [](const Candidates& self) { return to_array(self.values(), {self.size(), self.dimensions()}); },
          "A row for each candidate.")
      .def("__repr__", [](const Candidates& self) {
        return detail::text("<Candidates: ", self.size(), " values of dimension ", self.dimensions(), ">");
      });
}

void bind_stencil(nb::module_& module) {
  nb::class_<Stencil>(module, "Stencil", "A scope at each site of a grid where all of its offsets land inside.")
      .def(
          "__init__",
          [](Stencil* self, const Grid& sites, const ArrayLike& offsets, const Whole<int>& step) {
            const Numbers<int> numbers(offsets, "offsets");
            numbers.require_columns(sites.dimensions());
            new (self) Stencil(sites, numbers.vector(), step);
          },
          "grid"_a, "offsets"_a, "step"_a = 1, "`offsets` has a row for each variable. Sites are `step` apart.")
      .def_prop_ro("arity", &Stencil::arity)
      .def_prop_ro("size", &Stencil::size, "The number of sites.")
      .def("scopes", scopes_of, "The variables at each site, as a row.")
      .def("__repr__", [](const Stencil& self) {
        return detail::text("<Stencil of ", self.arity(), " offsets at ", self.size(), " sites>");
      });
}

void bind_grid(nb::class_<Grid>& grid) {
  using GridState = std::pair<Variable, std::vector<Eigen::Index>>;  // The first variable, and the extents.
  grid.def("__init__", make_grid, "shape"_a, "first"_a = 0,
           nb::sig("def __init__(self, *shape: int | collections.abc.Sequence[int], first: int = 0) -> None"),
           "Grid(height, width), Grid(volume.shape) and so on. Its variables start at `first`.")
      .def_prop_ro("first", &Grid::first)
      .def_prop_ro("size", &Grid::size)
      .def_prop_ro("shape", [](const Grid& self) { return Typed<const_name("tuple[int, ...]")>(shape_of(self)); })
      .def("__call__", site_of, nb::sig("def __call__(self, *site: int) -> int"), "The variable at a site.")
      .def(
          "pairs",
          [](const Grid& self, const ArrayLike& shift) { return self.pairs(integers_from(shift, "the shift")); },
          "shift"_a,
          "Every pair of a site and the site `shift` from it: (0, 1) joins each pixel to its right-hand neighbour.")
      .def(
          "windows",
          [](const Grid& self, const Whole<int>& height, const Whole<int>& width, const Whole<int>& step) {
            return self.windows(std::vector<int>{height, width}, step);
          },
          "height"_a, "width"_a, "step"_a = 1,
          "Every patch of an image, at sites `step` apart. Its variables run row by row.")
      .def(
          "windows",
          [](const Grid& self, const ArrayLike& window, const Whole<int>& step) {
            return self.windows(integers_from(window, "the window"), step);
          },
          "window"_a, "step"_a = 1, "The same in any dimension, with an extent for each axis.")
      .def("image", image_of, "values"_a, "This grid's part of a labelling, or of marginals, in the grid's shape.")
      .def(
          "__eq__",
          [](const Grid& self, nb::handle other) {
            return nb::isinstance<Grid>(other) && self == nb::cast<const Grid&>(other);
          },
          nb::arg().none())
      .def("__hash__", [](const Grid& self) { return nb::hash(shape_of(self)); })
      .def("__getstate__",
           [](const Grid& self) { return GridState(self.first(), {self.extents().begin(), self.extents().end()}); })
      .def("__setstate__", [](Grid* self, const GridState& state) { new (self) Grid(state.first, state.second); })
      .def("__repr__",
           [](const Grid& self) { return nb::str("Grid({}, first={})").format(shape_of(self), self.first()); });
}

}  // namespace

void bind_grids(nb::module_& module) {
  nb::class_<Grid> grid(module, "Grid", "Variables laid out as an array in C order: an image is numbered row by row.");
  bind_stencil(module);
  bind_grid(grid);
  bind_candidates(module);
}

}  // namespace quadrille::python
