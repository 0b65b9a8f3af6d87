// Mean field: its iterations, and its answer.
#pragma once

#include "quadrille/passing/detail/field_engine.hpp"
#include "quadrille/passing/mean_field.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Sweeps until the distributions settle or the run ends, and counts the iterations in `report`.
QUADRILLE_ON_DEMAND
void settle_field(FieldEngine<>& engine, const MeanFieldOptions& options, Run& run, Report& report) {
  const double iterations_for_answer = options.marginals ? 6 : 3;
  report.stop = Stop::iterations;
  try {
    while (report.iterations < options.max_iterations && report.stop == Stop::iterations) {
      const double began = run.seconds();
      if (engine.sweep(run) <= options.tolerance) report.stop = Stop::converged;
      const bool more = ++report.iterations < options.max_iterations && report.stop == Stop::iterations;
      if (more && run.seconds_left() < iterations_for_answer * (run.seconds() - began)) report.stop = Stop::time;
      if (!run.proceed({"mean-field", 1.0 * report.iterations / options.max_iterations, report.iterations})) return;
    }
  } catch (const Stopped&) {
    return;  // A part of a sweep leaves distributions too.
  }
}

/// Throws `Stopped` if the run ends before there is an answer.
QUADRILLE_ON_DEMAND
void solve_field(FieldEngine<>& engine, const MeanFieldOptions& options, Run& run, MeanFieldResult& result) {
  if (!engine.start(run)) return set_exact(result, -infinity);
  settle_field(engine, options, run, result);
  // A caller who stops it after some iterations wants their answer, which takes one more pass.
  Run overtime(run, Run::Overtime{});
  Run last_pass(run.threads().count, 0.5);
  const MeanCost free_energy = engine.free_energy(run.interrupted() && result.iterations > 0 ? last_pass : overtime);
  if (free_energy.violation > 0 || !std::isfinite(free_energy.finite)) return;
  result.status = Status::approximate;
  result.log_z = 0 - free_energy.finite;
  if (!engine.has_kernels()) result.log_z_lower = result.log_z;
  engine.report(options.marginals, run, result);
}

template <Cost T>
MeanFieldResult run_mean_field(const FactorGraph<T>& graph, const MeanFieldOptions& options, Run& run) {
  check_iterations(options.max_iterations);
  require(options.tolerance >= 0, "tolerance must be at least 0, not ", options.tolerance);
  if (options.initial_labels.size() > 0) graph.check_labels(options.initial_labels);
  const DenseRange range = dense_range(graph, options.kernels);
  std::vector<std::vector<T>> buffers(run.threads().count);
  const auto read_unaries = [&](Variable v, double* costs, int worker) {
    const std::span<const T> row = graph.unaries(v, buffers[worker]);
    std::copy(row.begin(), row.end(), costs);
  };
  MeanFieldResult result;
  note_method(result, "mean-field");
  run.begin("mean-field");
  try {
    FieldMemory memory(run);
    FieldEngine<> engine(field_model(graph, memory), read_unaries, range, options, memory);
    solve_field(engine, options, run, result);
  } catch (const Stopped&) {
    result.status = Status::unreliable;
  }
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
