// Mean field, and the kernels of a dense CRF.
#include "quadrille/passing/mean_field.hpp"

#include "solver.hpp"

namespace quadrille::python {

[[nodiscard]] inline auto to_python(const MeanFieldResult& found) {
  return partition_as<const_name("MeanFieldResult")>(found, to_array(found.labels));
}

namespace {

std::vector<double> features_from(const ArrayLike& given, std::size_t count) {
  const Numbers<double> features(given, "features");
  features.require_columns(count);
  return features.vector();
}

GaussianKernel bilateral_kernel(const Grid& grid, const ArrayLike& given, double width, double colour_width,
                                double weight) {
  const Numbers<double> colours(given, "colours");
  std::vector<std::int64_t> sites = colours.shape();
  if (std::ssize(sites) == grid.dimensions() + 1 || (sites.size() == 2 && sites[0] == grid.size())) sites.pop_back();
  require(std::ranges::equal(sites, grid.extents()) || sites == std::vector<std::int64_t>{grid.size()},
          "colours: ", colours.shape_text(), " is not the shape of the grid, with any channels last");
  return GaussianKernel::bilateral(grid, colours.vector(), width, colour_width, weight);
}

}  // namespace

void bind_mean_field(nb::module_& module) {
  nb::class_<GaussianKernel>(module, "GaussianKernel",
                             "A Potts term on all pairs of variables, weighted by how near their features are.")
      .def(
          "__init__",
          [](GaussianKernel* self, const Grid& grid, const ArrayLike& features, const ArrayLike& widths,
             double weight) {
            const Numbers<double> scales(widths, "widths");
            new (self) GaussianKernel(grid, features_from(features, scales.size()), scales.vector(), weight);
          },
          "grid"_a, "features"_a, "widths"_a, "weight"_a = 1.0,
          "Each variable of a grid has a feature for each of `widths`, along the last axis.")
      .def(
          "__init__",
          [](GaussianKernel* self, const ArrayLike& features, const ArrayLike& widths, double weight) {
            const Numbers<double> scales(widths, "widths");
            new (self) GaussianKernel(features_from(features, scales.size()), scales.vector(), weight);
          },
          "features"_a, "widths"_a, "weight"_a = 1.0, "The same on all variables of a graph.")
      .def_static("spatial", &GaussianKernel::spatial, "grid"_a, "width"_a, "weight"_a = 1.0,
                  "The features are a site's coordinates. It removes small isolated regions.")
      .def_static(
          "bilateral", bilateral_kernel, "grid"_a, "colours"_a, "width"_a, "colour_width"_a, "weight"_a = 1.0,
          "The features are a site's coordinates and its colour. It moves boundaries to the edges of the image.")
      .def(
          "with_compatibility",
          [](const GaussianKernel& self, const ArrayLike& table) {
            return self.with_compatibility(Numbers<double>(table, "the compatibility").rows());
          },
          "table"_a, "A copy with a cost for each pair of labels in place of Potts.")
      .def("without_normalisation", &GaussianKernel::without_normalisation, "A copy with the plain Gaussian.");
  constexpr Keywords keywords(
      QUADRILLE_KEYWORD(MeanFieldOptions, kernels), QUADRILLE_KEYWORD(MeanFieldOptions, max_iterations),
      QUADRILLE_KEYWORD(MeanFieldOptions, tolerance), QUADRILLE_KEYWORD(MeanFieldOptions, marginals),
      QUADRILLE_KEYWORD(MeanFieldOptions, initial_labels));
  QUADRILLE_SOLVER(
      keywords, mean_field,
      "The nearest product of distributions, and its most probable labels. With kernels it is a dense CRF.");
}

}  // namespace quadrille::python
