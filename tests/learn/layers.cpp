// The searches over the clusters of a layer, against plain evaluation of every cluster.
#include "learn/textures.hpp"
#include "quadrille/learn/detail/kmeans.hpp"
#include "quadrille/learn/detail/mixture_restoration.hpp"
#include "support/catch.hpp"

namespace quadrille::test::layers {
namespace {

/// The sum-product messages of one patch, by pixel and level, from the clusters within `depth` of the best.
std::vector<double> plain_messages(const PatchLayer& layer, Label levels, const detail::Field& costs,
                                   const detail::Box& patch, double depth) {
  const std::size_t size = patch.size() * levels;
  std::vector<double> totals = detail::cluster_offsets(layer);
  std::vector<std::vector<double>> ratios(totals.size(), std::vector<double>(size));
  for (std::size_t q = 0; q < totals.size(); ++q) {
    detail::cluster_frequencies(layer, levels, q, ratios[q]);
    patch.for_each([&](int y, int x) {
      double* const p = &ratios[q][patch.index(y, x) * levels];
      double term = 0;
      for (Label l = 0; l < levels; ++l) term += p[l] * std::exp(-costs(l, y, x));
      for (Label l = 0; l < levels; ++l) p[l] /= term;
      totals[q] -= std::log(term);
    });
  }
  const double least = *std::min_element(totals.begin(), totals.end());
  std::vector<double> messages(size);
  for (std::size_t q = 0; q < totals.size(); ++q) {
    for (std::size_t k = 0; k < size && totals[q] < least + depth; ++k)
      messages[k] += std::exp(least - totals[q]) * ratios[q][k];
  }
  for (double& message : messages) message = -std::log(message);
  return messages;
}

/// The mean error of a layer's summed messages, as a share of their mean size.
double message_error(const TexturePrior& prior, const detail::NoisyImage& noisy) {
  detail::Run run(3);
  const detail::Observations seen(prior, noisy);
  const detail::FillingOrder order(seen, run);
  Image<Label> unused;
  const detail::Field sums = detail::MixtureRestoration(prior, seen, order, unused, run).layer_messages(0);
  const PatchLayer& layer = prior.layers[0];
  const detail::Box canvas = sums.box();
  const detail::Field costs = seen.costs(canvas);
  detail::Field plain(prior.levels, canvas);
  for (int top = canvas.top; top + layer.side <= canvas.bottom; top += layer.step) {
    for (int left = canvas.left; left + layer.side <= canvas.right; left += layer.step) {
      const detail::Box patch{top, left, top + layer.side, left + layer.side};
      const std::vector<double> messages = plain_messages(layer, prior.levels, costs, patch, 3.5);
      patch.for_each([&](int y, int x) {
        for (Label l = 0; l < prior.levels; ++l)
          plain(l, y, x) += static_cast<float>(layer.weight * messages[patch.index(y, x) * prior.levels + l]);
      });
    }
  }
  double error = 0;
  double size = 0;
  seen.box().for_each([&](int y, int x) {
    for (Label l = 1; l < prior.levels; ++l) {
      error += std::abs(sums(l, y, x) - sums(0, y, x) - plain(l, y, x) + plain(0, y, x));
      size += std::abs(plain(l, y, x) - plain(0, y, x));
    }
  });
  return error / size;
}

}  // namespace

TEST_CASE("a layer's messages are those of its heavy clusters, at awkward sizes") {
  detail::Random random(1);
  for (const auto [side, step, clusters, levels] : {std::array{2, 1, 1, 2},
                                                    {3, 1, 33, 2},
                                                    {7, 3, 70, 2},
                                                    {13, 5, 31, 2},
                                                    {5, 2, 40, 3},
                                                    {3, 3, 65, 9},
                                                    {4, 4, 9, 64}}) {
    CAPTURE(side, step, clusters, levels);
    TexturePrior prior{.levels = levels, .level_counts = std::vector(levels, 1)};
    prior.layers = {random_layer(side, step, clusters, levels, random)};
    Image<Label> noisy = add_noise(weave(14, 71, levels), levels, 0.5);
    noisy.block(3, 60, 4, 6) = missing_pixel;
    for (const double noise : {0.0, 0.6}) {
      prior.noise = noise;
      CHECK(message_error(prior, {&noisy}) < 0.01);
    }
    std::vector<Image<float>> costs = gaussian_costs(weave(14, 71, levels), levels, 0.7F);
    costs[0].row(5) = std::numeric_limits<float>::infinity();
    CHECK(message_error(prior, {.costs = costs}) < 0.01);
  }
}

TEST_CASE("the energy of a restoration is that of its graph, up to the largest patches and weights") {
  detail::Random random(2);
  for (const PriorKind kind : {PriorKind::mixture, PriorKind::envelope, PriorKind::patterns}) {
    for (const auto [side, step, clusters, levels] :
         {std::array{2, 1, 35, 2}, {5, 2, 70, 3}, {64, 21, 34, 2}, {3, 3, 5, 64}}) {
      CAPTURE(to_string(kind), side, step, clusters, levels);
      TexturePrior prior{kind, levels, side == 64 ? 0 : 0.3, std::vector(levels, 3), 0.2, 0.7};
      prior.shifts = {{2, -3, 0.3, std::vector(levels * levels, 2)}, {-1, 900, 1, std::vector(levels * levels, 2)}};
      prior.shifts[0].counts[1] = 9;
      prior.layers = {random_layer(side, step, clusters, levels, random)};
      prior.layers[0].cap = kind == PriorKind::mixture && levels == 2 ? infinity : 2.0 * side * side;
      const Image<Label> noisy = add_noise(weave(side + 3, 66, levels), levels, 0.5);
      const Restoration restored = restore_texture(prior, noisy);
      CHECK_CLOSE(restored.energy, texture_graph(prior, noisy).energy(restored.image.reshaped<Eigen::RowMajor>()));
    }
  }
}

TEST_CASE("k-means ends with each patch at its nearest centre") {
  const Image<std::uint8_t> patches = add_noise(weave(301, 13, 4), 4, 0.3).cast<std::uint8_t>();
  const detail::PatchRows rows{13, {patches.data(), patches.data() + patches.size()}};
  for (const int clusters : {1, 7, 33}) {
    detail::KMeans kmeans(rows, 4, clusters, 1);
    for (int round = 0; round < 60; ++round) {
      detail::Run run(1 + round % 2);
      kmeans.assign(run);
      kmeans.move_centres(run);
    }
    detail::Run run;
    REQUIRE(kmeans.assign(run) == 0);
    Image<double> centres = Image<double>::Zero(clusters, patches.cols());
    for (int n = 0; n < patches.rows(); ++n) {
      const int q = kmeans.members()[n];
      centres.row(q) += patches.row(n).cast<double>() / static_cast<double>(std::ranges::count(kmeans.members(), q));
    }
    const auto distance = [&](int n, int q) {
      double total = 0;
      for (int i = 0; i < patches.cols(); ++i) total += std::pow(patches(n, i) - centres(q, i), 2);
      return total;
    };
    for (int n = 0; n < patches.rows(); ++n) {
      for (int q = 0; q < clusters; ++q) REQUIRE(distance(n, kmeans.members()[n]) <= distance(n, q) + 1e-3);
    }
  }
}

}  // namespace quadrille::test::layers
