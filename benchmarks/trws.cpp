// Times TRW-S in float, and with narrow messages.
//
//   bench_trws [Google Benchmark flags] [MODEL.qdm...]
//
// On 384 x 288 grids of 16 labels, `ns_per_edge` is a whole run of 100 iterations (its decoding and its certificate in
// double too), divided by edges x iterations. `image` is 512 x 512 with 256 labels, as a volume of bytes, and
// `ns_per_cell` is of a whole run of 20 iterations. `flow` and `line` are 128 x 128 with 225 labels, in a box of 15 x
// 15 and in a line. In `candidates` each pixel of the first grid has 16 of 32 values. Each model file is timed from the
// graph to the result of one iteration, and of 100. benchmarks/peers/trws.tsv has other solvers' figures on the same
// numbers.
#include "quadrille/passing/trws.hpp"

#include <benchmark/benchmark.h>

#include <filesystem>
#include <random>

#include "common/files.hpp"
#include "quadrille/io/qdm_reader.hpp"

namespace {

namespace qd = quadrille;
using Model = qd::FactorGraph<float>;

constexpr int iterations = 100;
constexpr qd::Label labels = 16;
constexpr int rows = 288;
constexpr int columns = 384;

/// Uniform in [0, 100), and the same in every standard library.
std::vector<double> random_costs(std::mt19937& random, std::size_t count) {
  std::vector<double> costs(count);
  for (double& cost : costs) cost = static_cast<float>(random() >> 8) * (100.0F / (1 << 24));
  return costs;
}

Model random_unaries(std::mt19937& random) {
  Model graph(rows * columns, labels);
  graph.set_unaries(random_costs(random, graph.unaries().size()));
  return graph;
}

/// Random unaries, and one potential between the 4-neighbours of a grid.
template <qd::Potential P>
Model smoothed(Model graph, const qd::Grid& grid, const P& potential, double weight) {
  std::mt19937 random(1);
  graph.set_unaries(random_costs(random, graph.total_labels()));
  const qd::PotentialId id = graph.add_potential(potential);
  for (const int down : {0, 1}) graph.add_factors(id, grid.pairs({down, 1 - down}), weight);
  return graph;
}

template <qd::Potential P>
Model grid_of(const P& potential, double weight) {
  return smoothed(Model(rows * columns, labels), qd::Grid(rows, columns), potential, weight);
}

/// Flat and sloping patches of grey under noise. A label costs its distance from the pixel, up to 60.
template <qd::Potential P>
Model noisy_image(const P& potential, double weight) {
  const qd::Grid grid(512, 512);
  std::mt19937 random(1);
  std::vector<std::uint8_t> costs;
  costs.reserve(std::size_t{256} * grid.size());
  for (qd::Variable v = 0; v < grid.size(); ++v) {
    const int x = v % grid.columns();
    const int grey = (v / grid.columns() / 64 + x / 96) % 4 * 50 + x / 16 + static_cast<int>(random() % 41);
    for (int label = 0; label < 256; ++label) costs.push_back(std::min(std::abs(grey - label), 60));
  }
  Model graph(qd::CostVolume(std::move(costs), 256));
  const qd::PotentialId id = graph.add_potential(potential);
  for (const int down : {0, 1}) graph.add_factors(id, grid.pairs({down, 1 - down}), weight);
  return graph;
}

template <qd::Potential P>
Model flow(bool box, const P& potential, double weight) {
  const qd::Grid grid(128, 128);
  const qd::Candidates displacements = qd::Candidates::box({-7, -7}, {7, 7});
  return smoothed(box ? Model(grid.size(), displacements) : Model(grid.size(), displacements.size()), grid, potential,
                  weight);
}

template <qd::Potential P>
Model grid_of_candidates(const P& potential, double weight) {
  std::mt19937 random(2);
  Model graph;
  std::vector<double> values(labels);
  for (qd::Variable v = 0; v < rows * columns; ++v) {
    for (qd::Label l = 0; l < labels; ++l) values[l] = 2 * l + static_cast<int>(random() % 2);
    graph.add_variable(qd::Candidates(values));
  }
  return smoothed(std::move(graph), qd::Grid(rows, columns), potential, weight);
}

Model grid_of_tables() {
  std::mt19937 random(1);
  Model graph = random_unaries(random);
  const auto join = [&](qd::Variable a, qd::Variable b) {
    graph.add_factor(graph.add_table(qd::Shape{labels, labels}, random_costs(random, labels * labels)), {a, b});
  };
  for (qd::Variable v = 0; v < graph.variable_count(); ++v) {
    if ((v + 1) % columns != 0) join(v, v + 1);
    if (v + columns < graph.variable_count()) join(v, v + columns);
  }
  return graph;
}

void record(benchmark::State& state, const qd::Solution& solution) {
  state.SetIterationTime(solution.seconds);
  state.SetLabel(qd::detail::text(std::fixed, "bound ", solution.lower_bound, ", energy ", solution.energy));
}

void time_grid(benchmark::State& state, const std::function<Model()>& make, int count) {
  const Model graph = make();
  for ([[maybe_unused]] auto turn : state) {
    const qd::Solution solution =
        qd::trws(graph, {.max_iterations = count,
                         .tolerance = 0,
                         .threads = static_cast<int>(state.range(0)),
                         .precision = state.range(1) > 0 ? qd::Precision::narrow : qd::Precision::full});
    record(state, solution);
    const double nanoseconds = solution.seconds * 1e9 / solution.iterations;
    state.counters["ns_per_edge"] = nanoseconds / static_cast<double>(graph.factor_count());
    state.counters["ns_per_cell"] = nanoseconds / static_cast<double>(graph.total_labels());
  }
}

void time_model(benchmark::State& state, const std::string& path) {
  std::ifstream in = program::open_input(path);
  const Model graph = qd::read_qdm<float>(in, path);
  for ([[maybe_unused]] auto turn : state) {
    record(state, qd::trws(graph, {.max_iterations = static_cast<int>(state.range(0)), .tolerance = 0, .threads = 1}));
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const auto timed = [](auto* entry) { return entry->UseManualTime()->Unit(benchmark::kMillisecond); };
  const auto add_grid = [&](const char* name, const std::function<Model()>& make, int count = iterations) {
    timed(benchmark::RegisterBenchmark(name, time_grid, make, count))
        ->ArgNames({"threads", "narrow"})
        ->ArgsProduct({{1, 2}, {0, 1}})
        ->Iterations(1);
  };
  add_grid("potts", [] { return grid_of(qd::Potts(labels), 40); });
  add_grid("linear", [] { return grid_of(qd::TruncatedLinear(labels, 4), 10); });
  add_grid("quadratic", [] { return grid_of(qd::TruncatedQuadratic(labels, 10), 4); });
  add_grid("table", grid_of_tables);
  add_grid("image", [] { return noisy_image(qd::TruncatedLinear(256, 20), 1); }, 20);
  for (const bool box : {true, false}) {
    add_grid(box ? "flow_linear" : "line_linear", [=] { return flow(box, qd::TruncatedLinear(225, 4), 10); }, 20);
    add_grid(
        box ? "flow_quadratic" : "line_quadratic", [=] { return flow(box, qd::TruncatedQuadratic(225, 10), 4); }, 20);
  }
  add_grid("candidates_potts", [] { return grid_of_candidates(qd::Potts(2 * labels), 40); }, 20);
  add_grid("candidates_linear", [] { return grid_of_candidates(qd::TruncatedLinear(2 * labels, 8), 5); }, 20);
  for (const std::string path : std::span(argv + 1, argv + argc)) {
    const std::string name = std::filesystem::path(path).stem();
    timed(benchmark::RegisterBenchmark(name.c_str(), time_model, path))->ArgName("iterations")->Arg(1)->Arg(iterations);
  }
  benchmark::RunSpecifiedBenchmarks();
}
