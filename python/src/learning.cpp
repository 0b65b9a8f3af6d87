// Texture priors.
#include "quadrille/learn/learn.hpp"
#include "quadrille/learn/restore.hpp"
#include "quadrille/learn/scan.hpp"
#include "quadrille/learn/texture_graph.hpp"
#include "solver.hpp"

namespace quadrille::python {

template <>
inline constexpr auto choices<PriorKind> =
    std::to_array<std::string_view>({"mixture", "envelope", "patterns", "pairwise"});

template <>
struct Option<Image<Label>> : OptionalArray<Image<Label>> {
  static Image<Label> read(const Given& given, const char* name) {
    return given ? Numbers<Label>(*given, name).image() : Image<Label>();
  }
};

namespace {

Image<Label> levels_from(nb::handle image) { return Numbers<Label>(image, "an image of levels").image(); }
Image<float> greys_from(nb::handle image) { return Numbers<float>(image, "an image of greys").image(); }

/// Returns `use(levels)` for an array of two dimensions, and `use(costs)` for one with the levels along a third.
template <class Use>
auto with_observations(nb::handle noisy, const Use& use) {
  if (nb::cast<int>(numpy("ndim")(noisy)) != 3) return use(levels_from(noisy));
  std::vector<Image<float>> costs;
  for (const nb::handle plane : numpy("moveaxis")(noisy, 2, 0)) costs.push_back(Numbers<float>(plane, "costs").image());
  return use(std::span<const Image<float>>(costs));
}

void bind_levels(nb::module_& module) {
  module.attr("missing_pixel") = missing_pixel;
  module.def(
      "to_levels",
      [](const ArrayLike& greys, const Whole<Label>& levels) {
        return image_to_array(to_levels(greys_from(greys), levels));
      },
      "greys"_a, "levels"_a = 2,
      "Greys from 0 to 255 as levels. Two are split between this image's dark and light pixels.");
  module.def(
      "scan_levels",
      [](const ArrayLike& greys, const Whole<Label>& levels) {
        return image_to_array(scan_levels(greys_from(greys), levels));
      },
      "greys"_a, "levels"_a = 2, "As to_levels, but it follows uneven lighting, and a NaN becomes missing_pixel.");
  module.def(
      "scan_costs",
      [](const ArrayLike& greys, const Whole<Label>& levels, double sigma) -> AnyArray {
        nb::list planes;
        for (const Image<float>& plane : scan_costs(greys_from(greys), levels, sigma))
          planes.append(image_to_array(plane));
        return numpy("stack")(planes, 2);
      },
      "greys"_a, "levels"_a, "sigma"_a,
      "The cost of each level at each pixel, under Gaussian noise of `sigma` times the distance from black to white.");
  module.def(
      "to_greys",
      [](const ArrayLike& image, const Whole<Label>& levels) {
        return image_to_array(to_greys(levels_from(image), levels));
      },
      "image"_a, "levels"_a = 2, "Levels as evenly spaced greys from 0 to 255.");
  module.def(
      "add_noise",
      [](const ArrayLike& image, const Whole<Label>& levels, double noise, const Whole<std::uint64_t>& seed) {
        return image_to_array(add_noise(levels_from(image), levels, noise, seed));
      },
      "image"_a, "levels"_a, "noise"_a, "seed"_a = 0,
      "Replaces each pixel, with probability `noise`, by a uniform level.");
}

}  // namespace

void bind_learning(nb::module_& module) {
  bind_levels(module);
  nb::class_<TexturePrior>(module, "TexturePrior", "A learned texture, from learn_texture or read_prior.")
      .def_prop_ro("kind", [](const TexturePrior& self) { return to_string(self.kind); })
      .def_ro("levels", &TexturePrior::levels)
      .def_ro("noise", &TexturePrior::noise)
      .def("__repr__", [](const TexturePrior& self) {
        return detail::text("<TexturePrior: ", to_string(self.kind), ", of ", self.levels, " levels>");
      });

  constexpr Keywords learning(QUADRILLE_KEYWORD(LearnOptions, noise), QUADRILLE_KEYWORD(LearnOptions, levels),
                              QUADRILLE_KEYWORD(LearnOptions, kind), QUADRILLE_KEYWORD(LearnOptions, patch),
                              QUADRILLE_KEYWORD(LearnOptions, patterns), QUADRILLE_KEYWORD(LearnOptions, validation),
                              QUADRILLE_KEYWORD(LearnOptions, seed));
  const auto learn = [](const Call<LearnOptions>& call, const ArrayLike& given) {
    const Image<Label> image = levels_from(given);
    const LearnedTexture learned = call.run([&](const LearnOptions& options) { return learn_texture(image, options); });
    return report_as<const_name("LearnedTexture")>(learned, learned.prior, learned.validation_error);
  };
  learning.define<const ArrayLike&>(
      module, "learn_texture",
      "Learns a prior from a clean image of levels, for the given share of noisy pixels.\n\n"
      "The kind is 'mixture', 'envelope', 'patterns' or 'pairwise'.",
      learn, "image"_a);

  const auto restore = [](const Call<RestoreOptions>& call, const TexturePrior& prior, const ArrayLike& noisy) {
    const Restoration restored = with_observations(noisy, [&](const auto& seen) {
      return call.run([&](const RestoreOptions& options) { return restore_texture(prior, seen, options); });
    });
    return report_as<const_name("Restoration")>(restored, image_to_array(restored.image), restored.energy);
  };
  Keywords<RestoreOptions>().define<const TexturePrior&, const ArrayLike&>(
      module, "restore_texture",
      "The likely clean image. `noisy` holds levels or missing_pixel; or costs, as (height, width, levels).", restore,
      "prior"_a, "noisy"_a);
  module.def(
      "texture_graph",
      [](const TexturePrior& prior, const ArrayLike& noisy) {
        return AnyGraph(with_observations(noisy, [&](const auto& seen) { return texture_graph(prior, seen); }));
      },
      "prior"_a, "noisy"_a, "The energy of a noisy image under a prior, with a variable for each pixel.");
}

}  // namespace quadrille::python
