// The front doors for log Z and marginals.
#include "quadrille/solve/sums.hpp"

#include "solve/solve.hpp"

namespace solve {
namespace {

Answer run_sum(const Model& model, const Settings& settings) {
  auto options = settings.options<qd::SumOptions>();
  options.max_terms = settings.terms.value_or(options.max_terms);
  if (settings.memory) options.memory_limit = *settings.memory * (1 << 30);
  const auto solve = [&](const auto& graph) {
    return settings.task == "mar" ? qd::marginals(graph, options) : qd::log_partition(graph, options);
  };
  return {std::visit(solve, model)};
}

}  // namespace

std::vector<Algorithm> sum_algorithms() { return {{"auto", {"pr", "mar"}, run_sum}}; }

}  // namespace solve
