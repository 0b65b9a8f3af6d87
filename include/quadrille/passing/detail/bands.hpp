// Energies and proofs of a model of which each rank has a band. For one process they are those of its graph.
#pragma once

#include "quadrille/core/detail/team.hpp"
#include "quadrille/graph/detail/proof.hpp"
#include "quadrille/graph/detail/solver.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Gives the last variables of a band the labels that they have in the next, which owns them.
inline void take_owners_labels(const Team& team, Labels& labels) {
  const std::vector<Label> owned =
      team.pass_on<Label>(false, {labels.data(), static_cast<std::size_t>(team.shared[0])}, team.shared[1]);
  std::copy(owned.begin(), owned.end(), labels.data() + labels.size() - team.shared[1]);
}

/// `offer` for the whole model.
template <Cost T>
double offer_together(const FactorGraph<T>& graph, const Labels& labels, Run& run, Solution& best,
                      const CostShortcut<T>* shortcut = nullptr) {
  const Team& team = team_of(run);
  if (team.alone()) return offer(graph, labels, run, best, shortcut);
  Labels agreed = labels;
  take_owners_labels(team, agreed);
  const double energy = team.sum(energy_of(graph, agreed, run, false, shortcut));
  if (energy < best.energy) {
    best.energy = energy;
    best.labels = std::move(agreed);
  }
  return energy;
}

/// All ranks must ask it the same questions. The graph and the team must outlive it.
template <Cost T>
[[nodiscard]] Proof whole_proof(const FactorGraph<T>& graph, const Team& team) {
  return Proof([&graph, &team] {
    const CostScale own = scale_of(graph);
    return CostScale{team.sum(own.floor), team.sum(own.magnitude), !team.any(!own.whole)};
  });
}

}  // namespace quadrille::detail::QUADRILLE_ISA
