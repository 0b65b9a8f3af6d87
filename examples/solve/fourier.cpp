// Estimates of sums: elimination with truncated Fourier messages, and annealed importance sampling.
#include "quadrille/elimination/fourier.hpp"

#include "quadrille/sampling/ais.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

Answer run_fourier(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::FourierOptions>();
  options.max_terms = settings.terms.value_or(options.max_terms);
  if (settings.keep == "lowest-degree") options.keep = qd::Keep::lowest_degree;
  if (settings.basis == "uniform") options.basis = qd::Basis::uniform;
  if (settings.basis == "adapted") options.basis = qd::Basis::adapted;
  if (settings.basis == "indicator") options.basis = qd::Basis::indicator;
  options.marginals = settings.task == "mar";
  options.simplify = !settings.no_simplify;
  options.order.seed = settings.seed;
  if (settings.memory) options.memory_limit = *settings.memory * (1 << 30);
  return std::visit([&](const auto& graph) { return Answer{qd::fourier_elimination(graph, options)}; }, model);
}

Answer run_ais(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::AisOptions>();
  options.marginals = settings.task == "mar";
  return std::visit([&](const auto& graph) { return Answer{qd::annealed_importance_sampling(graph, options)}; }, model);
}

}  // namespace

std::vector<Algorithm> fourier_algorithms() {
  return {{"fourier", {"pr", "mar"}, run_fourier}, {"ais", {"pr", "mar"}, run_ais}};
}

}  // namespace solve
