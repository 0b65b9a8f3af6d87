// Sum-product belief propagation and the Bethe estimate of log Z, on the schedule of min-sum belief propagation.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "quadrille/graph/detail/split_polynomials.hpp"
#include "quadrille/passing/detail/bp_engine.hpp"
#include "quadrille/passing/detail/forest.hpp"

namespace quadrille {

struct SumProductOptions {
  int max_iterations = 200;  ///< An iteration updates every message once.
  double damping = 0.2;      ///< The share of its old logarithm that a message keeps, from 0 to below 1.
  double tolerance = 1e-6;   ///< It has converged when no logarithm of a message moves by more than this.
  bool marginals = false;    ///< Whether to return the beliefs as marginals.
  int threads = 0;
  double time_limit = infinity;
  ProgressCallback progress = {};
};

namespace detail {

/// Sweeps until the messages settle or the run ends, and counts the iterations in `report`.
template <Cost T>
void settle(BpEngine<SumProduct, T>& engine, const SumProductOptions& options, Run& run, Report& report) {
  report.stop = Stop::iterations;
  while (report.iterations < options.max_iterations && report.stop != Stop::converged) {
    if (engine.sweep(options.damping, run) <= options.tolerance) report.stop = Stop::converged;
    report.iterations += run.expired() ? 0 : 1;
    if (!run.proceed({"bp", 1.0 * report.iterations / options.max_iterations, report.iterations})) return;
  }
}

/// The Bethe estimate in the form that is stationary in the messages m:
///   log Z = sum_i log Z_i + sum_a (log Z_a - sum_{i in a} log Z_ai),
/// where Z_i sums a belief, Z_a a factor times its cavities, and Z_ai a cavity times its message.
/// It is -inf only if the messages prove that Z is 0.
template <Cost T>
[[nodiscard]] double bethe_log_z(const BpEngine<SumProduct, T>& engine) {
  const Beliefs<T>& beliefs = engine.beliefs();
  const FactorGraph<T>& graph = beliefs.graph();
  std::vector<double> totals(graph.unaries().begin(), graph.unaries().end());
  std::vector<double> in;
  std::vector<double> out;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    in.resize(graph.label_count(v));
    beliefs.read(v, nullptr, in.data());
    if (std::ranges::min(in) == infinity) return -infinity;
    for (std::size_t l = 0; l < in.size(); ++l) totals[graph.label_start(v) + l] += in[l] == infinity ? infinity : 0;
  }
  double energy = graph.constant();
  engine.visit_messages([&](const Factor<T>& factor, const T* messages) {
    if (factor.scope.empty()) {
      energy += factor.weight * factor.potential({});
      return;
    }
    read_cavities(beliefs, factor.scope, messages, in);
    out.resize(in.size());
    factor_messages<SumProduct>(factor, in, out);
    double whole = infinity;
    for (Label l = 0; l < factor.potential.label_count(0); ++l) whole = SumProduct::merge(whole, in[l] + out[l]);
    energy += whole;
    for (const double* cavity = in.data(); const Variable v : factor.scope) {
      double overlap = infinity;
      for (Label l = 0; l < graph.label_count(v); ++l) {
        const double message = beliefs.binary() ? l * *messages : messages[l];
        totals[graph.label_start(v) + l] += message;
        overlap = SumProduct::merge(overlap, *cavity++ + message);
      }
      energy -= overlap;
      messages += beliefs.width(v);
    }
  });
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    energy += merge_all<SumProduct>(std::span(totals).subspan(graph.label_start(v), graph.label_count(v)));
  }
  return -energy;
}

template <Cost T>
[[nodiscard]] Partition run_sum_product(const FactorGraph<T>& graph, const SumProductOptions& options, Run& run) {
  check_bp_options(options.max_iterations, options.damping, options.tolerance);
  if (const auto split = split_polynomials(graph, Parities::whole)) return run_sum_product(*split, options, run);
  require_messages<SumProduct>(graph);
  Partition result;
  result.methods = {"bp"};
  std::vector<double> costs;
  if (is_forest(graph)) {
    Forest<SumProduct, T> forest(graph);
    result.log_z = result.log_z_lower = result.log_z_upper = 0 - forest.total();
    result.status = Status::exact;
    result.iterations = 1;
    if (options.marginals && forest.total() < infinity) costs = std::move(forest).beliefs();
  } else {
    BpEngine<SumProduct, T> engine(graph);
    settle(engine, options, run, result);
    result.log_z = bethe_log_z(engine);
    result.status = Status::approximate;
    costs.resize(graph.unaries().size());
    for (Variable v = 0; v < graph.variable_count(); ++v)
      engine.beliefs().read(v, nullptr, &costs[graph.label_start(v)]);
  }
  if (result.log_z == -infinity) {
    result.status = Status::infeasible;
    result.log_z_upper = -infinity;
  } else if (options.marginals) {
    for (Variable v = 0; v < graph.variable_count(); ++v) {
      result.marginals.push_back(distribution_of(std::span(costs).subspan(graph.label_start(v), graph.label_count(v))));
    }
  }
  run.finish(result);
  return result;
}

}  // namespace detail

/// The Bethe estimate of log Z, and beliefs as marginals. On a graph with no cycles both are `exact`; elsewhere there
/// is no bound, and `stop` says whether the messages converged. An iteration is linear in the size of each table,
/// pattern list and mixture. Other potentials are enumerated, and past `limits::enumeration` refused with
/// `LimitExceeded`.
template <Graph G>
[[nodiscard]] Partition sum_product(const G& graph, const SumProductOptions& options = {}) {
  detail::Run run(options);
  return detail::run_sum_product(detail::as_factor_graph(graph), options, run);
}

}  // namespace quadrille
