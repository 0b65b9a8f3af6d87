// Reading each model format from memory, at one size and at ten times that. The model is a grid of 4 labels with a
// table on each edge, and for .qubo of 2 labels.
#include <benchmark/benchmark.h>

#include <cmath>
#include <random>
#include <sstream>

#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/qubo_writer.hpp"
#include "quadrille/io/uai_reader.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/io/wcsp_writer.hpp"

namespace {

namespace qd = quadrille;
using Model = qd::FactorGraph<double>;

/// `cost_of` turns a whole number from 1 to 9999 into the cost that the file will spell with those four digits.
Model random_grid(int rows, qd::Label labels, double (*cost_of)(double)) {
  constexpr int columns = 200;
  Model model(rows * columns, labels);
  std::mt19937 random(1);
  std::vector<double> costs(labels * labels);
  for (qd::Variable v = 0; v < model.variable_count(); ++v) {
    for (const qd::Variable other : {v % columns > 0 ? v - 1 : -1, v - columns}) {
      for (double& cost : std::span(costs).subspan(1)) cost = cost_of(static_cast<double>(1 + random() % 9999));
      if (other >= 0) model.add_factor(model.add_table(qd::Shape{labels, labels}, costs), {other, v});
    }
  }
  return model;
}

template <class Write, class Read>
void add_format(const char* name, qd::Label labels, double (*cost_of)(double), Write write, Read read) {
  const auto time_reading = [=](benchmark::State& state) {
    std::stringstream file;
    write(file, random_grid(static_cast<int>(state.range()), labels, cost_of));
    for (auto _ : state) benchmark::DoNotOptimize(read(file.seekg(0)).factor_count());
    const auto bytes = static_cast<double>(file.view().size());
    state.counters["MB"] = bytes / 1e6;
    state.counters["MB/s"] = {bytes / 1e6, benchmark::Counter::kIsIterationInvariantRate};
  };
  benchmark::RegisterBenchmark(name, time_reading)->Arg(200)->Arg(2000)->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const auto whole = [](double digits) { return digits; };
  const auto decimal = [](double digits) { return digits / 1000; };
  const auto of_weight = [](double digits) { return -std::log(digits / 10000); };
  const auto logs = qd::UaiScale::log_weights;
  const auto read_weights = [](auto& in) { return qd::read_uai(in); };
  add_format("qdm", 4, decimal, qd::write_qdm<Model>, [](auto& in) { return qd::read_qdm(in); });
  add_format("uai", 4, of_weight, [](auto& out, const Model& model) { qd::write_uai(out, model); }, read_weights);
  add_format(
      "LG", 4, decimal, [=](auto& out, const Model& model) { qd::write_uai(out, model, logs); },
      [=](auto& in) { return qd::read_uai(in, "model", logs); });
  add_format("suai", 4, of_weight, qd::write_sparse_uai<Model>, read_weights);
  add_format(
      "wcsp", 4, whole, [](auto& out, const Model& model) { qd::write_wcsp(out, model); },
      [](auto& in) { return qd::read_wcsp(in).graph; });
  add_format("qubo", 2, whole, qd::write_qubo<Model>, [](auto& in) { return qd::read_qubo(in); });
  benchmark::RunSpecifiedBenchmarks();
}
