// Grids, stencils and candidates.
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
  const nb::object array = numpy("atleast_1d")(values);
  const Variable end = grid.first() + grid.size();
  require(nb::len(array) >= static_cast<std::size_t>(end), "the grid needs ", end, " labels, but got ", nb::len(array));
  const nb::object further_axes = array.attr("shape")[nb::slice(nb::int_(1), nb::none(), nb::none())];
  return array[nb::slice(grid.first(), end)].attr("reshape")(shape_of(grid) + further_axes);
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
      .def_static("box", &Candidates::box, "lowest"_a, "highest"_a,
                  "Every vector of whole numbers between two corners, the last coordinate fastest.")
      .def("__len__", &Candidates::size)
      .def_prop_ro("dimensions", &Candidates::dimensions)
      .def_prop_ro(
          "values", [](const Candidates& self) { return to_array(self.values(), {self.size(), self.dimensions()}); },
          "A row for each candidate.");
}

}  // namespace

void bind_grids(nb::module_& module) {
  nb::class_<Grid> grid(module, "Grid", "Variables laid out as an array in C order: an image is numbered row by row.");
  nb::class_<Stencil>(module, "Stencil", "A scope at each site of a grid where all of its offsets land inside.")
      .def(
          "__init__",
          [](Stencil* self, const Grid& sites, const ArrayLike& offsets, int step) {
            const Numbers<int> numbers(offsets, "offsets");
            numbers.require_columns(sites.dimensions());
            new (self) Stencil(sites, numbers.vector(), step);
          },
          "grid"_a, "offsets"_a, "step"_a = 1, "`offsets` has a row for each variable. Sites are `step` apart.")
      .def_prop_ro("arity", &Stencil::arity)
      .def_prop_ro("size", &Stencil::size, "The number of sites.")
      .def("scopes", scopes_of, "The variables at each site, as a row.");

  grid.def(
          "__init__",
          [](Grid* self, const nb::args& shape, Variable first) {
            new (self) Grid(first, Numbers<Eigen::Index>(shape, "the extents of a grid").vector());
          },
          "shape"_a, "first"_a = 0,
          nb::sig("def __init__(self, *shape: int | collections.abc.Sequence[int], first: int = 0) -> None"),
          "Grid(height, width), Grid(volume.shape) and so on. Its variables start at `first`.")
      .def_prop_ro("first", &Grid::first)
      .def_prop_ro("size", &Grid::size)
      .def_prop_ro("shape", [](const Grid& self) { return Typed<const_name("tuple[int, ...]")>(shape_of(self)); })
      .def("__call__", site_of, nb::sig("def __call__(self, *site: int) -> int"), "The variable at a site.")
      .def("pairs", &Grid::pairs, "shift"_a,
           "Every pair of a site and the site `shift` from it: (0, 1) joins each pixel to its right-hand neighbour.")
      .def("windows", nb::overload_cast<const std::vector<int>&, int>(&Grid::windows, nb::const_), "window"_a,
           "step"_a = 1, "Every window of these extents, at sites `step` apart. Its variables run row by row.")
      .def("windows", nb::overload_cast<int, int>(&Grid::windows, nb::const_), "height"_a, "width"_a)
      .def("image", image_of, "values"_a, "This grid's part of a labelling, or of marginals, in the grid's shape.")
      .def("__repr__",
           [](const Grid& self) { return nb::str("Grid({}, first={})").format(shape_of(self), self.first()); });
  bind_candidates(module);
}

}  // namespace quadrille::python
