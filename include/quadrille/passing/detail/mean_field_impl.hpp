// Mean field: the choice of an engine, its iterations, and its answer.
#pragma once

#include "quadrille/core/detail/dispatch.hpp"
#include "quadrille/passing/detail/dense_engine.hpp"
#include "quadrille/passing/detail/field_engine.hpp"
#include "quadrille/passing/mean_field.hpp"

#ifndef QUADRILLE_COMPILED
#include "quadrille/passing/detail/dense_field_kernels.hpp"
#endif

namespace quadrille::detail::QUADRILLE_ISA {

template <class Engine>
concept MeanFieldEngine = std::same_as<Engine, FieldEngine<>> || std::same_as<Engine, DenseEngine<>>;

/// Sweeps until the distributions settle or the run ends, and counts the iterations in `report`.
template <MeanFieldEngine Engine>
void settle_field(Engine& engine, const MeanFieldOptions& options, Run& run, Report& report) {
  const double iterations_for_answer = options.marginals ? 6 : 3;
  report.stop = Stop::iterations;
  try {
    while (report.iterations < options.max_iterations && report.stop == Stop::iterations) {
      const double began = run.seconds();
      const bool last = report.iterations + 1 == options.max_iterations;
      if (engine.sweep(run, last) <= options.tolerance) {
        report.stop = Stop::converged;
      } else if (!last && run.seconds_left() < iterations_for_answer * (run.seconds() - began)) {
        report.stop = Stop::time;
      }
      ++report.iterations;
      if (!run.proceed({"mean-field", 1.0 * report.iterations / options.max_iterations, report.iterations})) return;
    }
  } catch (const Stopped&) {
    return;  // A part of a sweep leaves distributions too.
  }
}

/// Throws `Stopped` if the run ends before there is an answer.
template <MeanFieldEngine Engine>
void solve_field(Engine& engine, const MeanFieldOptions& options, Run& run, MeanFieldResult& result) {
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
  engine.report(run, result);
}

/// Throws `Stopped` if the run ends before there is an answer.
template <Cost T>
void solve_by_mean_field(const FactorGraph<T>& graph, const MeanFieldOptions& options, Run& run,
                         MeanFieldResult& result) {
  const DenseRange range = dense_range(graph, options.kernels);
  FieldMemory memory(run);
  FieldModel model = field_model(graph, memory);
  const auto make_dense = [&](auto bytes) { return DenseFieldKernels<bytes()>::make(options.kernels, range, memory); };
  std::unique_ptr<DenseField> dense = range.size() > 0 ? with_kernels(make_dense) : nullptr;
  std::vector<std::vector<T>> buffers(run.threads().count);
  // A row of `double` goes into one of `float` without its least cost, so that an offset does not drown the rest.
  const auto read_unaries = [&]<Cost Out>(Variable v, Out* out, int worker) {
    const std::span<const T> costs = graph.unaries(v, buffers[worker]);
    if constexpr (std::same_as<T, double> && std::same_as<Out, float>) {
      const double least = least_of_costs(costs);
      narrow_costs(costs, least, out);
      return least;
    } else {
      std::copy(costs.begin(), costs.end(), out);
      return 0.0;
    }
  };
  if (dense && model.terms.empty() && range.size() + 1 == model.starts.size() && options.initial_labels.size() == 0) {
    DenseEngine<> engine(std::move(dense), read_unaries, model.constant, options.marginals, memory);
    return solve_field(engine, options, run, result);
  }
  FieldEngine<> engine(std::move(model), std::move(dense), read_unaries, options, memory);
  solve_field(engine, options, run, result);
}

template <Cost T>
MeanFieldResult run_mean_field(const FactorGraph<T>& graph, const MeanFieldOptions& options, Run& run) {
  check_iterations(options.max_iterations);
  require(options.tolerance >= 0, "tolerance must be at least 0, not ", options.tolerance);
  if (options.initial_labels.size() > 0) graph.check_labels(options.initial_labels);
  MeanFieldResult result;
  note_method(result, "mean-field");
  run.begin("mean-field");
  try {
    solve_by_mean_field(graph, options, run, result);
  } catch (const Stopped&) {
    result.status = Status::unreliable;
  }
  run.finish(result);
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
