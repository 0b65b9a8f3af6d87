// The definition of `anneal`.
#pragma once

#include "quadrille/search/anneal.hpp"
#include "quadrille/search/detail/population.hpp"
#include "quadrille/transform/detail/tabulate.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
double anneal_bytes(const FactorGraph<T>& graph, int threads) {
  const double tables = tabulated_bytes(graph, Query::minimum);
  return tables + Annealer<>::bytes(graph.variable_count(), tables, threads);
}

template <Cost T>
Solution run_anneal(const FactorGraph<T>& graph, const AnnealOptions& options, Run& run) {
  constexpr int most_doublings = 10;  // Later rounds take as long as this one, so that each is soon reported.
  check_iterations(options.max_iterations);
  run.require_memory(anneal_bytes(graph, run.threads().count), "anneal");
  Solution best;
  note_method(best, "annealing");
  run.begin("annealing");
  const Labels start = starting_labels(graph, options.initial_labels);
  offer(graph, start, run, best);
  best.stop = Stop::iterations;
  try_to_finish([&] {
    Run overtime(run, Run::Overtime{});
    const TableModel model = tabulate(graph, Query::minimum, limits::working_bytes, &overtime);
    if (model.size() == 0) return;
    std::vector<int> labels(start.data(), start.data() + start.size());
    labels.resize(model.size());
    Annealer annealer(model, options.seed);
    for (int round = 0;; ++round) {
      const double effort = round == 0 ? 0 : std::ldexp(0x1p19, std::min(round, most_doublings));
      labels = annealer.improve(std::move(labels), effort, run);
      offer(graph, first_labels(labels.data(), graph.variable_count()), run, best);
      if (!run.proceed({"annealing", round / std::max(1.0, 1.0 * options.max_iterations), round, best.energy})) return;
      best.iterations = round;
      if (round == options.max_iterations) return;
    }
  });
  judge(best);
  run.finish(best);
  return best;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
