// The algorithms for log Z and marginals.
#include "quadrille/solve/sums.hpp"

#include "quadrille/elimination/bounds.hpp"
#include "quadrille/elimination/fourier.hpp"
#include "quadrille/elimination/low_rank.hpp"
#include "quadrille/passing/mean_field.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "quadrille/sampling/ais.hpp"
#include "solve/precision.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

Answer sum_product(const Model& model, const Settings& settings) {
  return in_precision(model, settings, [](const auto& graph, const Settings& left) {
    return qd::sum_product(graph, left.options<qd::SumProductOptions>());
  });
}

Answer fourier(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::FourierOptions>();
  if (settings.keep == "lowest-degree") options.keep = qd::Keep::lowest_degree;
  if (settings.basis == "uniform") options.basis = qd::Basis::uniform;
  if (settings.basis == "adapted") options.basis = qd::Basis::adapted;
  if (settings.basis == "indicator") options.basis = qd::Basis::indicator;
  return {qd::fourier_elimination(model, options)};
}

}  // namespace

std::vector<Algorithm> sum_algorithms(bool marginals) {
  std::vector<Algorithm> all = {plain_algorithm("auto", marginals ? qd::marginals<Model> : qd::log_partition<Model>),
                                plain_algorithm("exact", qd::exact_partition<Model>),
                                {"bp", sum_product},
                                plain_algorithm("mean-field", qd::mean_field<Model>),
                                {"fourier", fourier},
                                plain_algorithm("low-rank", qd::low_rank_elimination<Model>),
                                plain_algorithm("ais", qd::annealed_importance_sampling<Model>)};
  if (marginals) return all;
  all.push_back(plain_algorithm("minibucket", qd::mini_bucket<Model>));
  all.push_back(plain_algorithm("wmb", qd::weighted_mini_bucket<Model>));
  return all;
}

}  // namespace solve
