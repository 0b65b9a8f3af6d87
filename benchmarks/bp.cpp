// Times min-sum belief propagation on patch priors.
//
//   bench_bp [Google Benchmark flags] [MODEL.qdm...]
//
// `ns_per_weight` is the whole solve, divided by functions x pixels of a patch x patches x iterations, and by the
// labels where there are more than two. Each model is timed with messages in `float` and with narrow ones, on one
// thread and on two; each model file also with its stencils spelled out.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <filesystem>
#include <random>

#include "common/files.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/passing/bp.hpp"
#include "threads.hpp"

namespace {

namespace qd = quadrille;
using Model = qd::FactorGraph<float>;

constexpr int iterations = 14;

/// Functions that each prefer a slanted stripe pattern, a pair term for nine shifts, and noise for data.
Model stripes(int side, qd::Label labels, int patch, int functions) {
  std::mt19937 random(1);
  const auto uniform = [&] { return std::uniform_real_distribution(0.0, 1.0)(random); };
  const qd::Grid grid(side, side);
  Model graph(grid.size(), labels);
  for (qd::Variable v = 0; v < grid.size(); ++v) graph.set_unary(v, static_cast<qd::Label>(random() % labels), -1);
  for (int shift = 0; shift < 9 && labels == 2; ++shift) {
    graph.add_factors(graph.add_potential(qd::Potts(2)), grid.pairs({1 + shift, 4 - shift}), 0.02);
  }
  std::vector<double> weights;
  for (int q = 0; q < functions; ++q) {
    for (int k = 0; k < patch * patch * labels; ++k) {
      const int pixel = k / labels;
      const int wanted = (pixel / patch + pixel % patch + q) / (2 + q % 3) % labels;
      weights.push_back(k % labels == wanted ? 0 : 10 * uniform() / (patch * patch));
    }
  }
  const qd::Deviations prior(qd::Shape(patch * patch, labels), Eigen::ArrayXd::Zero(functions), weights, 4);
  graph.add_factors(graph.add_potential(prior), grid.windows(patch, patch));
  return graph;
}

Model with_explicit_scopes(const Model& graph) {
  Model copy = qd::detail::without_factors<float>(graph);
  for (std::size_t p = 0; p < graph.potential_count(); ++p)
    copy.add_potential(graph.potential(static_cast<qd::PotentialId>(p)));
  graph.for_each_factor([&](const qd::Factor<float>& f) { copy.add_factor(f.potential_id, f.scope, f.weight); });
  return copy;
}

double heap_bytes() { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); }

void time_solve(benchmark::State& state, const Model& graph, qd::Precision precision) {
  const qd::BpOptions options{.max_iterations = iterations,
                              .tolerance = 0,
                              .threads = static_cast<int>(state.range(0)),
                              .precision = precision};
  double weights = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const qd::Batch<float> batch = graph.batch(b);
    if (const auto* prior = batch.potential.as<qd::Deviations>()) {
      const std::size_t columns = graph.max_label_count() == 2 ? prior->shape().size() : prior->total_labels();
      weights += static_cast<double>(batch.size * prior->function_count() * columns);
    }
  }
  double least_seconds = qd::infinity;
  for ([[maybe_unused]] auto turn : state) {
    qd::BeliefPropagation solver(graph);
    const qd::Solution best = solver.run(options);
    least_seconds = std::min(least_seconds, best.seconds);
    state.counters["energy"] = best.energy;
    state.counters["bytes_per_pixel"] = heap_bytes() / graph.variable_count();
  }
  state.counters["ns_per_weight"] = least_seconds * 1e9 / (weights * iterations);
  state.counters["ns_per_pixel"] = least_seconds * 1e9 / (graph.variable_count() * iterations);
  state.SetLabel(qd::detail::text("energy ", std::setprecision(8), state.counters["energy"].value));
}

template <class Make>
void add_solve(const std::string& name, const Make& make) {
  for (const qd::Precision precision : {qd::Precision::full, qd::Precision::narrow}) {
    const std::string whole = name + (precision == qd::Precision::narrow ? "/narrow" : "/float");
    bench::add_on_one_thread_and_two(whole, [=](benchmark::State& state) { time_solve(state, make(), precision); });
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const std::string path : std::span(argv + 1, argv + argc)) {
    const std::string name = std::filesystem::path(path).stem();
    const auto read = [=] {
      std::ifstream in = program::open_input(path);
      return qd::read_qdm<float>(in, path);
    };
    add_solve(name + "/stencil", read);
    add_solve(name + "/explicit", [=] { return with_explicit_scopes(read()); });
  }
  add_solve("8_labels/5x5/50_functions", [] { return stripes(96, 8, 5, 50); });
  add_solve("128x128/10x10/15_functions", [] { return stripes(128, 2, 10, 15); });
  add_solve("1024x1024/10x10/15_functions", [] { return stripes(1024, 2, 10, 15); });
  benchmark::RegisterBenchmark("1024x1024/build_graph", [](benchmark::State& state) {
    for ([[maybe_unused]] auto turn : state) benchmark::DoNotOptimize(stripes(1024, 2, 10, 15).factor_count());
  })->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
}
