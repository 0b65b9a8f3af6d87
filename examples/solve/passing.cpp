// Belief propagation: min-sum for the least energy, and sum-product for log Z and marginals.
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

Answer min_sum(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::BpOptions>();
  options.damping = settings.damping.value_or(options.damping);
  return {std::visit([&](const auto& graph) { return qd::belief_propagation(graph, options); }, model)};
}

Answer sum_product(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::SumProductOptions>();
  options.damping = settings.damping.value_or(options.damping);
  options.marginals = settings.task == "mar";
  return {std::visit([&](const auto& graph) { return qd::sum_product(graph, options); }, model)};
}

}  // namespace

std::vector<Algorithm> passing_algorithms() { return {{"bp", {"map"}, min_sum}, {"bp", {"pr", "mar"}, sum_product}}; }

}  // namespace solve
