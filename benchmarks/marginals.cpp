// Times the marginals of an image of 500 x 375 pixels and 21 classes, by mean field and by sum-product.
//
//   bench_marginals [Google Benchmark flags] [IMAGE]
//
// Each run is five iterations with their set-up. `iteration_ms` is the time from the second to the third. The classes
// are those of the nearest of 21 pixels, by colour and place, and their costs are noisy.
#include <benchmark/benchmark.h>

#include <random>

#include "common/images.hpp"
#include "quadrille/passing/mean_field.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "threads.hpp"

namespace {

namespace qd = quadrille;

constexpr int rows = 375, columns = 500, classes = 21, iterations = 5;

struct Scene {
  qd::Grid grid{rows, columns};
  std::vector<float> colours, costs;

  explicit Scene(const program::ColourImage& image) {
    for (int pixel = 0; pixel < grid.size(); ++pixel) {
      const program::Colour& colour =
          image(pixel / columns * image.rows() / rows, pixel % columns * image.cols() / columns);
      colours.insert(colours.end(), colour.data(), colour.data() + 3);
    }
    std::mt19937 random(1);
    std::array<int, classes> centres;
    for (int& centre : centres) centre = static_cast<int>(random() % grid.size());
    costs.reserve(std::size_t{classes} * grid.size());
    for (int pixel = 0; pixel < grid.size(); ++pixel) {
      const int nearest = std::ranges::min(centres, {}, [&](int centre) { return distance(pixel, centre); });
      for (const int centre : centres)
        costs.push_back((centre == nearest ? 0.0F : 2.0F) + static_cast<float>(random() % 1000) / 300);
    }
  }

  [[nodiscard]] double distance(int a, int b) const {
    const int down = a / columns - b / columns, right = a % columns - b % columns;
    double squares = 0.25 * (down * down + right * right);
    for (int c = 0; c < 3; ++c) squares += std::pow(colours[3 * a + c] - colours[3 * b + c], 2);
    return squares;
  }

  /// With a distance between 4-connected neighbours, and robust P^n on blocks of 10 x 10 if wanted.
  template <qd::Cost T, qd::Potential Distance>
  [[nodiscard]] qd::FactorGraph<T> with_neighbours(const Distance& pair, double weight, bool blocks = false) const {
    qd::FactorGraph<T> graph(grid.size(), classes);
    graph.set_unaries(costs);
    for (const int down : {0, 1}) graph.add_factors(graph.add_potential(pair), grid.pairs({down, 1 - down}), weight);
    const qd::PnPotts agree(100, std::vector<double>(classes, 0), /*cap=*/30, /*slope=*/1);
    if (blocks) graph.add_factors(graph.add_potential(agree), grid.windows({10, 10}, 10));
    return graph;
  }

  [[nodiscard]] std::vector<qd::GaussianKernel> kernels(double width, double bilateral_width,
                                                        double colour_width) const {
    return {qd::GaussianKernel::spatial(grid, width, 3),
            qd::GaussianKernel::bilateral(grid, colours, bilateral_width, colour_width, 10)};
  }
};

/// `make()` gives the graph, and `solve(graph, threads, callback)` is timed.
template <class Make, class Solve>
void add(const char* name, const Make& make, const Solve& solve) {
  const auto time = [=](benchmark::State& state) {
    const auto graph = make();
    std::array<double, iterations + 1> ended{};
    const qd::ProgressCallback note = [&](const qd::Progress& now) {
      if (ended[now.iteration] == 0) ended[now.iteration] = now.seconds;
      return true;
    };
    for ([[maybe_unused]] auto turn : state) {
      ended.fill(0);
      solve(graph, static_cast<int>(state.range(0)), note);
    }
    state.counters["iteration_ms"] = 1e3 * (ended[3] - ended[2]);
  };
  bench::add_on_one_thread_and_two(name, time);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const Scene scene(program::read_colour(argc > 1 ? argv[1] : QUADRILLE_SOURCE_DIR "/docs/images/coffee.jpg"));
  const auto by_mean_field = [&](std::vector<double> widths) {
    return [&, widths = std::move(widths)](const qd::FactorGraph<float>& graph, int threads,
                                           const qd::ProgressCallback& note) {
      qd::MeanFieldOptions options{.max_iterations = iterations, .threads = threads, .progress = note};
      if (!widths.empty()) options.kernels = scene.kernels(widths[0], widths[1], widths[2]);
      benchmark::DoNotOptimize(qd::mean_field(graph, options).log_z);
    };
  };
  const auto by_sum_product = [](const auto& graph, int threads, const qd::ProgressCallback& note) {
    const qd::SumProductOptions options{
        .max_iterations = iterations, .marginals = true, .threads = threads, .progress = note};
    benchmark::DoNotOptimize(qd::sum_product(graph, options).log_z);
  };
  const auto alone = [&] { return qd::FactorGraph<float>(qd::CostVolume(std::vector(scene.costs), classes)); };
  const auto potts = [&] { return scene.with_neighbours<float>(qd::Potts(classes), 2); };
  const auto blocks = [&] { return scene.with_neighbours<float>(qd::Potts(classes), 2, true); };
  const auto in_double = [&] { return scene.with_neighbours<double>(qd::Potts(classes), 2); };
  const auto linear = [&] { return scene.with_neighbours<float>(qd::TruncatedLinear(classes, 4), 0.5); };
  add("mean_field/kernels", alone, by_mean_field({3, 80, 13}));
  add("mean_field/narrow_kernels", alone, by_mean_field({1, 67, 3}));
  add("mean_field/potts", potts, by_mean_field({}));
  add("mean_field/kernels_potts_robust_pn", blocks, by_mean_field({3, 80, 13}));
  add("sum_product/potts", potts, by_sum_product);
  add("sum_product/potts_in_double", in_double, by_sum_product);
  add("sum_product/truncated_linear", linear, by_sum_product);
  add("sum_product/potts_robust_pn", blocks, by_sum_product);
  benchmark::RunSpecifiedBenchmarks();
}
