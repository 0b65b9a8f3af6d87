// Elimination on dense tables: exact, and bounded by mini-buckets.
#include "quadrille/elimination/bounds.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

template <class Options>
Options elimination_options(const Settings& settings) {
  auto options = settings.options<Options>();
  options.simplify = !settings.no_simplify;
  options.order.seed = settings.seed;
  if (settings.memory) options.memory_limit = *settings.memory * (1 << 30);
  if constexpr (requires { options.max_terms; }) options.max_terms = settings.terms.value_or(options.max_terms);
  return options;
}

Answer run_exact(const Model& model, const Settings& settings) {
  auto options = elimination_options<qd::ExactOptions>(settings);
  options.marginals = settings.task == "mar";
  const auto solve = [&](const auto& graph) {
    return settings.task == "map" ? Answer{qd::exact_minimum(graph, options)}
                                  : Answer{qd::exact_partition(graph, options)};
  };
  return std::visit(solve, model);
}

Answer run_mini_bucket(const Model& model, const Settings& settings) {
  const auto options = elimination_options<qd::MiniBucketOptions>(settings);
  const auto solve = [&](const auto& graph) {
    return settings.task == "map" ? Answer{qd::mini_bucket_minimum(graph, options)}
                                  : Answer{qd::mini_bucket(graph, options)};
  };
  return std::visit(solve, model);
}

Answer run_weighted_mini_bucket(const Model& model, const Settings& settings) {
  const auto options = elimination_options<qd::MiniBucketOptions>(settings);
  return {std::visit([&](const auto& graph) { return qd::weighted_mini_bucket(graph, options); }, model)};
}

}  // namespace

std::vector<Algorithm> elimination_algorithms() {
  return {{"exact", {"map", "pr", "mar"}, run_exact},
          {"minibucket", {"map", "pr"}, run_mini_bucket},
          {"wmb", {"pr"}, run_weighted_mini_bucket}};
}

}  // namespace solve
