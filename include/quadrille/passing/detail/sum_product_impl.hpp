// Sum-product belief propagation: its iterations, and the Bethe estimate.
#pragma once

#include "quadrille/passing/detail/bp_engine.hpp"
#include "quadrille/passing/detail/forest.hpp"
#include "quadrille/passing/detail/message_graph.hpp"
#include "quadrille/passing/sum_product.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Sweeps until the messages settle or the run ends, and counts the iterations in `report`.
template <Cost T>
void settle(BpEngine<SumProduct, T>& engine, const SumProductOptions& options, Run& run, Report& report) {
  report.stop = Stop::iterations;
  while (report.iterations < options.max_iterations && report.stop == Stop::iterations) {
    const double began = run.seconds();
    if (engine.sweep(options.damping, run) <= options.tolerance) report.stop = Stop::converged;
    report.iterations += run.expired() ? 0 : 1;
    // The estimate takes as long as two to five iterations.
    if (report.stop == Stop::iterations && run.seconds_left() < 6 * (run.seconds() - began)) report.stop = Stop::time;
    if (!run.proceed({"bp", 1.0 * report.iterations / options.max_iterations, report.iterations})) return;
  }
}

/// The Bethe estimate in the form that is stationary in the messages m:
///   log Z = sum_i log Z_i + sum_a (log Z_a - sum_{i in a} log Z_ai),
/// where Z_i sums a belief, Z_a a factor times its cavities, and Z_ai a cavity times its message.
/// It is -inf only if the messages prove that Z is 0. Throws `Stopped` when the run ends.
template <Cost T>
[[nodiscard]] double bethe_log_z(const BpEngine<SumProduct, T>& engine, Run& run) {
  const Beliefs<T>& beliefs = engine.beliefs();
  const FactorGraph<T>& graph = beliefs.graph();
  std::vector<double> totals = all_unaries<double>(graph);
  std::vector<double> in;
  std::vector<double> out;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    in.resize(graph.label_count(v));
    beliefs.read(v, nullptr, in.data());
    if (*std::min_element(in.begin(), in.end()) == infinity) return -infinity;
    for (std::size_t l = 0; l < in.size(); ++l) totals[graph.label_start(v) + l] += in[l] == infinity ? infinity : 0;
  }
  double energy = graph.constant();
  const auto add_factor = [&](const Factor<T>& factor, const T* messages) {
    if (factor.scope.empty()) {
      energy += factor.weight * factor.potential({});
      return;
    }
    read_cavities(beliefs, factor.scope, messages, in);
    out.resize(2 * in.size());
    engine.general().compute(factor, in, {out.data(), in.size()}, out.data() + in.size());
    run.tick(64.0 * static_cast<double>(in.size() * in.size()));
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
  };
  const double of_kernels = engine.bethe_energy(totals.data(), run, add_factor);
  energy += of_kernels;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    energy += merge_all<SumProduct>(std::span(totals).subspan(graph.label_start(v), graph.label_count(v)));
  }
  return -energy;
}

/// On a graph with cycles. Beside the engine it holds the beliefs in `double`, and for marginals a list for each.
template <Cost T>
[[nodiscard]] double sum_product_bytes(const FactorGraph<T>& graph, bool marginals) {
  const double beliefs = 8 * static_cast<double>(graph.total_labels());
  return bp_engine_bytes<SumProduct>(graph) + beliefs + (marginals ? beliefs + 48.0 * graph.variable_count() : 0);
}

/// Sets the estimate, and returns the beliefs if marginals are wanted. Throws `Stopped` when the run ends.
template <Cost T>
[[nodiscard]] std::vector<double> pass_sums(const FactorGraph<T>& graph, const SumProductOptions& options, Run& run,
                                            Partition& result) {
  run.require_memory(4.0 * graph.variable_count(), "bp");
  if (is_forest(graph, run)) {
    const GraphSize size(graph);
    run.require_memory(forest_bytes(size) + (options.marginals ? 48 * size.variables : 0), "bp");
    ForestPass<SumProduct, T> forest(graph, run);
    const double total = forest.total();
    std::vector<double> beliefs =
        options.marginals && total < infinity ? std::move(forest).beliefs() : std::vector<double>();
    set_exact(result, -total);
    result.iterations = 1;
    return beliefs;
  }
  const double bytes = sum_product_bytes(graph, options.marginals);
  run.require_memory(bytes, "bp");
  const Run::Reservation held(run, bytes);
  BpEngine<SumProduct, T> engine(graph, run);
  settle(engine, options, run, result);
  Run overtime(run, Run::Overtime{});
  result.log_z = bethe_log_z(engine, overtime);
  result.status = Status::approximate;
  std::vector<double> beliefs(options.marginals ? graph.total_labels() : 0);
  for (Variable v = 0; v < graph.variable_count() && options.marginals; ++v)
    engine.beliefs().read(v, nullptr, &beliefs[graph.label_start(v)]);
  return beliefs;
}

template <Cost T>
Partition run_sum_product(const FactorGraph<T>& graph, const SumProductOptions& options, Run& run) {
  check_bp_options(options.max_iterations, options.damping, options.tolerance);
  if (const auto split = split_polynomials(graph, Parities::whole, run.memory_left()))
    return run_sum_product(*split, options, run);
  require_messages<SumProduct>(graph);
  Partition result;
  note_method(result, "bp");
  run.begin("bp");
  std::vector<double> costs;
  try {
    costs = pass_sums(graph, options, run, result);
  } catch (const Stopped&) {
    run.finish(result);
    return result;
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

}  // namespace quadrille::detail::QUADRILLE_ISA
