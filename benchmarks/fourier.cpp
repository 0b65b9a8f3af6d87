// Times Fourier elimination and sampling on spin glasses: grids whose couplings are uniform in [-0.5, 0.5].
//
// `ns_per_term` is the whole solve, smaller budgets included, divided by variables x terms. The baseline is the same
// elimination, row by row and at the one budget, with std::unordered_map for the products.
#include "quadrille/elimination/fourier.hpp"

#include <benchmark/benchmark.h>

#include <random>
#include <unordered_map>

#include "quadrille/sampling/ais.hpp"

namespace {

namespace qd = quadrille;

constexpr int columns = 40;

qd::FactorGraph<double> spin_glass(int rows) {
  std::mt19937 random(1);
  qd::FactorGraph<double> graph(rows * columns, 2);
  for (qd::Variable v = 0; v < rows * columns; ++v) {
    for (const qd::Variable next :
         {(v + 1) % columns > 0 ? v + 1 : -1, v + columns < rows * columns ? v + columns : -1}) {
      const double j = std::uniform_real_distribution(-0.5, 0.5)(random);
      if (next >= 0) graph.add_factor(graph.add_potential(qd::Table({2, 2}, {-j, j, j, -j})), {v, next});
    }
  }
  return graph;
}

benchmark::Counter nanoseconds_per(double units) {
  return {units * 1e-9, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

/// Rows, terms, threads, marginals.
void fourier(benchmark::State& state) {
  const qd::FactorGraph<double> graph = spin_glass(static_cast<int>(state.range(0)));
  qd::FourierOptions options{.max_terms = state.range(1),
                             .basis = qd::Basis::uniform,
                             .marginals = state.range(3) != 0,
                             .simplify = false,
                             .threads = static_cast<int>(state.range(2))};
  for (qd::Variable v = 0; v < graph.variable_count(); ++v) options.order.variables.push_back(v);
  for ([[maybe_unused]] auto _ : state) state.counters["log_z"] = qd::fourier_elimination(graph, options).log_z;
  state.counters["ns_per_term"] = nanoseconds_per(static_cast<double>(graph.variable_count() * options.max_terms));
}

double by_hash_table(const qd::FactorGraph<double>& graph, std::size_t terms) {
  using Term = std::pair<std::uint64_t, double>;
  std::vector<std::vector<Term>> couplings(graph.variable_count());
  const auto bit = [](qd::Variable v) { return std::uint64_t{1} << v % (columns + 1); };
  double log_z = graph.variable_count() * std::numbers::ln2;
  graph.for_each_factor([&](const qd::Factor<double>& factor) {
    log_z += std::log(std::cosh(factor.potential.table()[1]));
    couplings[factor.scope[0]].emplace_back(bit(factor.scope[0]) | bit(factor.scope[1]),
                                            std::tanh(factor.potential.table()[1]));
  });
  std::vector<Term> message = {{0, 1}};
  for (qd::Variable v = 0; v < graph.variable_count(); ++v) {
    std::vector<Term> bucket = {{0, 1}};
    for (const auto& [key, coefficient] : couplings[v]) {
      for (std::size_t k = bucket.size(); k-- > 0;)
        bucket.emplace_back(bucket[k].first ^ key, bucket[k].second * coefficient);
    }
    std::unordered_map<std::uint64_t, double> product(2 * message.size());
    for (const Term& a : message) {
      for (const Term& b : bucket) {
        if (((a.first ^ b.first) & bit(v)) == 0) product[a.first ^ b.first] += a.second * b.second;
      }
    }
    message.assign(product.begin(), product.end());
    if (message.size() <= terms) continue;
    const auto cut = message.begin() + static_cast<std::ptrdiff_t>(terms);
    std::ranges::nth_element(message, cut, std::greater(), [](const Term& term) { return std::abs(term.second); });
    message.erase(cut, message.end());
  }
  return log_z + std::log(message.at(0).second);
}

/// Rows, terms.
void hash_table_baseline(benchmark::State& state) {
  const qd::FactorGraph<double> graph = spin_glass(static_cast<int>(state.range(0)));
  for ([[maybe_unused]] auto _ : state) state.counters["log_z"] = by_hash_table(graph, state.range(1));
  state.counters["ns_per_term"] = nanoseconds_per(static_cast<double>(graph.variable_count() * state.range(1)));
}

/// Threads.
void ais(benchmark::State& state) {
  const qd::FactorGraph<double> graph = spin_glass(40);
  const qd::AisOptions options{.max_iterations = 200, .threads = static_cast<int>(state.range(0))};
  for ([[maybe_unused]] auto _ : state)
    state.counters["log_z"] = qd::annealed_importance_sampling(graph, options).log_z;
  state.counters["ns_per_draw"] = nanoseconds_per(graph.variable_count() * options.chains * options.max_iterations);
}

BENCHMARK(fourier)
    ->ArgNames({"rows", "terms", "threads", "marginals"})
    ->Args({4, 6554, 1, 0})
    ->Args({40, 6554, 1, 0})
    ->Args({40, 6554, 1, 1})
    ->ArgsProduct({{4}, {65536, 655360}, {1, 2}, {0}})
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK(hash_table_baseline)->ArgNames({"rows", "terms"})->Args({4, 65536})->Unit(benchmark::kMillisecond);
BENCHMARK(ais)->ArgName("threads")->Arg(1)->Arg(2)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace

BENCHMARK_MAIN();
