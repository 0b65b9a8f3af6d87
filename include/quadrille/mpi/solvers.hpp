// The solvers that ranks can share. They are those of one process, which trade what they need through their run.
//
// Every rank makes the call, with the same options, and gets the same status, energy and bounds. A rank's callback
// stops all. `threads` and `memory_limit` are for each rank. An exception on any rank is thrown on all.
#pragma once

#include "quadrille/elimination/exact.hpp"
#include "quadrille/learn/restore.hpp"
#include "quadrille/mpi/detail/shared_calls.hpp"
#include "quadrille/mpi/ranks.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/trws.hpp"

namespace quadrille::mpi {

/// `quadrille::belief_propagation` on the sum of the ranks' graphs. After each iteration, neighbours trade the messages
/// into the rows that they share. The labels are this rank's band. A time limit or a callback ends the run after an
/// iteration. A graph with no cycles is iterated like any other, and so is not proved.
template <Cost T>
[[nodiscard, QUADRILLE_ENTRY]] Solution belief_propagation(const Band& band, const FactorGraph<T>& graph,
                                                           const BpOptions& options = {}) {
  return detail::solve_in_bands(band, graph, options, 1.0 * options.annealing, detail::run_bp<T>);
}

/// The same for `quadrille::trws`, which trades after each pass. The bound holds for the whole model.
template <Cost T>
[[nodiscard, QUADRILLE_ENTRY]] Solution trws(const Band& band, const FactorGraph<T>& graph,
                                             const TrwsOptions& options = {}) {
  return detail::solve_in_bands(band, graph, options, options.gap, detail::run_trws<T>);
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

}  // namespace quadrille::mpi
