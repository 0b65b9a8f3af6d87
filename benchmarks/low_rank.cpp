// Times low-rank elimination on square spin glasses whose couplings are uniform in [-1, 1]. A time covers the whole
// solve: both sweeps, and the smaller ranks.
#include "quadrille/elimination/low_rank.hpp"

#include <benchmark/benchmark.h>

#include <random>

namespace {

namespace qd = quadrille;

qd::FactorGraph<double> spin_glass(int side) {
  std::mt19937 random(1);
  qd::FactorGraph<double> graph(side * side, 2);
  for (qd::Variable v = 0; v < side * side; ++v) {
    for (const qd::Variable next : {(v + 1) % side > 0 ? v + 1 : -1, v + side < side * side ? v + side : -1}) {
      const double j = std::uniform_real_distribution(-1.0, 1.0)(random);
      if (next >= 0) graph.add_factor(graph.add_potential(qd::Table({2, 2}, {-j, j, j, -j})), {v, next});
    }
  }
  return graph;
}

/// Side, rank, marginals.
void low_rank(benchmark::State& state) {
  const qd::FactorGraph<double> graph = spin_glass(static_cast<int>(state.range(0)));
  const qd::LowRankOptions options{
      .rank = static_cast<int>(state.range(1)), .marginals = state.range(2) != 0, .threads = 1};
  for ([[maybe_unused]] auto _ : state) {
    state.counters["indicative_error"] = qd::low_rank_elimination(graph, options).indicative_error.value_or(0);
  }
}

BENCHMARK(low_rank)
    ->ArgNames({"side", "rank", "marginals"})
    ->ArgsProduct({{40, 100}, {8, 16, 32}, {0, 1}})
    ->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
