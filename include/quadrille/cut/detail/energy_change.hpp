// Judges a move by the graph's own costs, so that no approximation in its network can raise the energy.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "quadrille/cut/detail/factor_index.hpp"
#include "quadrille/cut/detail/stop_check.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A change of energy that can be judged while some terms are forbidden.
struct EnergyChange {
  std::int64_t violations = 0;
  double finite = 0;
  double magnitude = 0;

  void add(double before, double after) {
    violations += (after == infinity ? 1 : 0) - (before == infinity ? 1 : 0);
    const double change = (after == infinity ? 0 : after) - (before == infinity ? 0 : before);
    finite += change;
    magnitude += std::abs(change);
  }

  [[nodiscard]] bool is_gain() const { return violations < 0 || (violations == 0 && finite < -1e-13 * magnitude); }
};

/// The change if the `switched` variables, of which `switches` is true, take their proposed labels. `cliques` lists
/// their factors that are no pairs. Throws `Stopped` when the run ends.
template <Cost T, std::predicate<Variable> Switches>
[[nodiscard]] EnergyChange change_of_energy(const FactorIndex<T>& index, const Labels& current, const Labels& proposal,
                                            std::span<const Variable> switched, const Switches& switches,
                                            std::span<const std::uint32_t> cliques, StopCheck& should_stop) {
  EnergyChange change;
  for (const Variable v : switched) {
    should_stop.tick(index.uses(v).size());
    change.add(index.graph().unary(v, current[v]), index.graph().unary(v, proposal[v]));
    for (const auto [f, position] : index.uses(v)) {
      if (f >= index.pair_count()) break;
      const bool both = switches(index.pair_end(f, 1 - position));
      if (both && position == 1) continue;
      const std::array<double, 4> costs = index.pair_costs(f, current, proposal);
      change.add(costs[0], costs[both ? 3 : 2 - position]);
    }
  }
  const auto after = [&](Variable v) { return (switches(v) ? proposal : current)[v]; };
  std::vector<Label> buffer;
  for (const std::uint32_t f : cliques) {
    should_stop.tick(index.scope(f).size());
    const double before = index.cost(f, index.gather(f, current, buffer));
    std::ranges::transform(index.scope(f), buffer.begin(), after);
    change.add(before, index.cost(f, buffer));
  }
  return change;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
