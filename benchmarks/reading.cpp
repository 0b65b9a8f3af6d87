// Reading each model format from memory, at one size and at ten times that. The model is a grid of 4 labels with a
// table on each edge, and for .qubo of 2 labels. A .bif network gives each site its left and upper neighbours as
// parents, and a .cnf formula has four random clauses of three literals for each.
#include <benchmark/benchmark.h>

#include <cmath>
#include <random>
#include <sstream>

#include "quadrille/io/bif_reader.hpp"
#include "quadrille/io/cnf_reader.hpp"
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

constexpr int columns = 200;

/// `cost_of` turns a whole number from 1 to 9999 into the cost that the file will spell with those four digits.
Model random_grid(int rows, qd::Label labels, double (*cost_of)(double)) {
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

void write_network(std::ostream& out, const Model& sites) {
  for (qd::Variable v = 0; v < sites.variable_count(); ++v) {
    out << "variable v" << v << " {\n  type discrete [ 2 ] { yes, no };\n}\nprobability ( v" << v;
    if (v < columns) {
      out << " ) {\n  table 0.25, 0.75;\n}\n";
      continue;
    }
    out << " | v" << v - 1 << ", v" << v - columns << " ) {\n";
    for (const char* row : {"yes, yes", "no, yes", "yes, no", "no, no"}) out << "  (" << row << ") 0.1234, 0.8766;\n";
    out << "}\n";
  }
}

void write_formula(std::ostream& out, const Model& sites) {
  const int count = sites.variable_count();
  std::mt19937 random(1);
  out << "p cnf " << count << ' ' << 4 * count << '\n';
  for (int clause = 0; clause < 4 * count; ++clause) {
    for (int k = 0; k < 3; ++k) out << (random() % 2 == 0 ? "-" : "") << 1 + random() % count << ' ';
    out << "0\n";
  }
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
  add_format("bif", 2, whole, write_network, [](auto& in) { return qd::read_bif(in).graph; });
  add_format("cnf", 2, whole, write_formula, [](auto& in) { return qd::read_cnf(in); });
  benchmark::RunSpecifiedBenchmarks();
}
