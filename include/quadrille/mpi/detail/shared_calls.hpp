// What `detail::solve` is to a solver of one process: the run of a call that all ranks make.
#pragma once

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/mpi/ranks.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Returns `solve(run)`, where every rank has the whole model, and keeps to its own clock.
template <class Options, class Solve>
[[nodiscard]] auto solve_on_ranks(const mpi::Ranks& ranks, const Options& options, const Solve& solve) {
  const Team team = InsideRanks::team(ranks);
  auto result = ranks.together([&] {
    Run run(options);
    run.team = &team;
    return solve(run);
  });
  result.stop = team.gravest(result.stop);
  return result;
}

template <Graph G, class Options, class Engine>
[[nodiscard]] auto eliminate_on_ranks(const mpi::Ranks& ranks, const G& graph, const Options& options,
                                      const Engine& engine) {
  return solve_on_ranks(ranks, options, [&](Run& run) {
    const PlainGraph plain(graph, run.memory_left());
    const Run::Reservation held(run, plain.bytes());
    return solve_in(run, *plain, options, engine);
  });
}

template <Cost T>
void require_same_label_counts(const Team& team, const FactorGraph<T>& graph) {
  std::array<std::vector<Label>, 2> own;
  for (Variable k = 0; k < team.shared[0]; ++k) own[0].push_back(graph.label_count(k));
  for (Variable k = team.shared[1]; k > 0; --k) own[1].push_back(graph.label_count(graph.variable_count() - k));
  require(team.trade<Label>({own[0], own[1]}, {own[0].size(), own[1].size()}) == own,
          "two neighbouring ranks differ in the label counts of the variables that they share");
}

/// Where each rank has a band. The ranks must agree on all options that steer the iterations: those that both solvers
/// have, and one `further`.
template <Cost T, class Options, class Engine>
[[nodiscard]] Solution solve_in_bands(const mpi::Band& band, const FactorGraph<T>& graph, const Options& options,
                                      double further, const Engine& engine) {
  return band.ranks().together([&] {
    require(graph.variable_count() == band.grid().size(), "the band has ", band.grid().size(),
            " variables, but the graph has ", graph.variable_count());
    Run limits(options);
    Team team = InsideRanks::team(band);
    if (team.alone()) return solve_in(limits, graph, options, engine);
    team.require_same({1.0 * options.max_iterations, options.tolerance, static_cast<double>(options.precision),
                       options.initial_labels.size() > 0 ? 1.0 : 0.0, further, sizeof(T)},
                      "options or scalar types");
    require_same_label_counts(team, graph);
    team.limits = &limits;
    const auto report = [&](const Progress& progress) {
      limits.proceed(progress);
      return true;
    };
    Run run(options.threads, infinity, report, options.memory_limit);
    run.team = &team;
    const Run::Reservation traded(run, 48.0 * (team.shared[0] + team.shared[1]) * (graph.max_label_count() + 2));
    const CostRange own = Inside::energy_range(graph);
    return solve_in(run, graph, options, engine, {.low = team.sum(own.low), .high = team.sum(own.high)});
  });
}

}  // namespace quadrille::detail::QUADRILLE_ISA
