// The solvers that ranks can share. They are those of one process, which trade what they need through their run.
//
// Every rank makes the call, with the same options, and gets the same status, energy and bounds. A rank's callback
// stops all. `threads` and `memory_limit` are for each rank. An exception on any rank is thrown on all.
#pragma once

#include "quadrille/elimination/exact.hpp"
#include "quadrille/learn/restore.hpp"
#include "quadrille/mpi/ranks.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/trws.hpp"

namespace quadrille {
namespace detail::QUADRILLE_ISA {

/// Returns `solve(run)`, where every rank has the whole model, and keeps to its own clock.
template <class Options, class Solve>
[[nodiscard]] auto solve_on_ranks(const mpi::Ranks& ranks, const Options& options, const Solve& solve) {
  Team team = ranks.team();
  auto result = ranks.together([&] {
    Run run(options);
    run.team = &team;
    return solve(run);
  });
  result.stop = team.gravest(result.stop);
  return result;
}

/// Ranks that each have a band must all stop after the same iteration. So the clock and the callback only set a wish.
template <Cost T, class Options, class Engine>
[[nodiscard]] Solution solve_in_bands(const mpi::Band& band, const FactorGraph<T>& graph, const Options& options,
                                      const Engine& engine) {
  return band.ranks().together([&] {
    require(graph.variable_count() == band.grid().size(), "the band has ", band.grid().size(),
            " variables, but the graph has ", graph.variable_count());
    Run limited(options);
    Team team = band.team();
    if (team.alone()) return solve_in(limited, graph, options, engine);
    const auto hear = [&](const Progress& progress) {
      if (!limited.proceed(progress)) team.wish = limited.interrupted() ? Stop::interrupted : Stop::time;
      return true;
    };
    Run run(options.threads, infinity, hear, options.memory_limit);
    run.team = &team;
    return solve_in(run, graph, options, engine);
  });
}

template <Graph G, class Engine>
[[nodiscard]] auto eliminate_on_ranks(const mpi::Ranks& ranks, const G& graph, const ExactOptions& options,
                                      const Engine& engine) {
  return solve_on_ranks(ranks, options, [&](Run& run) {
    const PlainGraph plain(graph, run.memory_left());
    const Run::Reservation held(run, plain.bytes());
    return solve_in(run, *plain, options, engine);
  });
}

}  // namespace detail::QUADRILLE_ISA

namespace mpi {

/// `quadrille::belief_propagation` on the sum of the ranks' graphs. After each iteration, neighbours trade the messages
/// into the rows that they share. The labels are this rank's band. A time limit ends the run after an iteration.
template <Cost T>
[[nodiscard, QUADRILLE_ENTRY]] Solution belief_propagation(const Band& band, const FactorGraph<T>& graph,
                                                           const BpOptions& options = {}) {
  return detail::solve_in_bands(band, graph, options, detail::run_bp<T>);
}

/// The same for `quadrille::trws`. The bound holds for the whole model.
template <Cost T>
[[nodiscard, QUADRILLE_ENTRY]] Solution trws(const Band& band, const FactorGraph<T>& graph,
                                             const TrwsOptions& options = {}) {
  return detail::solve_in_bands(band, graph, options, detail::run_trws<T>);
}

/// `quadrille::restore_texture`. Every rank gives the whole image, works on a part of it, and gets the whole result.
/// Throws `InvalidInput` for more ranks than the image has room for, with the most that would do.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] Restoration restore_texture(const Ranks& ranks, const TexturePrior& prior,
                                                           const Image<Label>& noisy,
                                                           const RestoreOptions& options = {}) {
  return detail::solve_on_ranks(ranks, options,
                                [&](detail::Run& run) { return detail::run_restore(prior, {.levels = &noisy}, run); });
}

/// The same from a cost for each pixel and level.
QUADRILLE_ON_DEMAND
[[nodiscard, QUADRILLE_ENTRY]] Restoration restore_texture(const Ranks& ranks, const TexturePrior& prior,
                                                           std::span<const Image<float>> costs,
                                                           const RestoreOptions& options = {}) {
  return detail::solve_on_ranks(ranks, options,
                                [&](detail::Run& run) { return detail::run_restore(prior, {.costs = costs}, run); });
}

/// `quadrille::exact_partition`. Every rank gives the whole graph. It is cut into slices, by conditioning on a few
/// variables, and the ranks share those. `max_operations` is for each rank.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Partition exact_partition(const Ranks& ranks, const G& graph,
                                                         const ExactOptions& options = {}) {
  return detail::eliminate_on_ranks(ranks, graph, options, detail::run_exact_partition<typename G::Scalar>);
}

/// The same for `quadrille::exact_minimum`.
template <Graph G>
[[nodiscard, QUADRILLE_ENTRY]] Solution exact_minimum(const Ranks& ranks, const G& graph,
                                                      const ExactOptions& options = {}) {
  return detail::eliminate_on_ranks(ranks, graph, options, detail::run_exact_minimum<typename G::Scalar>);
}

}  // namespace mpi
}  // namespace quadrille
