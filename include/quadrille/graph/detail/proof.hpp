// When a lower bound proves an energy. The test does not depend on units, constants or pinned variables.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <optional>

#include "quadrille/core/result.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail {

/// What the test needs to know of a graph's costs.
struct CostScale {
  double floor = 0;      ///< The sum of each term's least cost; +inf if one is not known.
  double magnitude = 0;  ///< The sum of their sizes, on which rounding depends.
  bool whole = true;     ///< Whether every finite cost is known to be a whole number.

  void add_term(double least) {
    floor += least;
    magnitude += least < infinity ? std::abs(least) : 0;
  }
  void note(double cost) { whole = whole && cost == std::floor(cost); }
};

/// The least cost of a potential, or +inf if it is hard to find.
template <Cost T>
[[nodiscard]] double least_cost(const PotentialView<T>& potential, CostScale& scale) {
  constexpr double most_enumerated = 1 << 12;
  const Description& known = description(potential);
  double least = infinity;
  const auto see = [&](double cost) {
    scale.note(cost);
    least = std::min(least, cost);
  };
  if (potential.is_table()) {
    for (const double cost : potential.table()) see(cost);
  } else if (is_enumerable(potential.shape(), most_enumerated)) {
    for (const double cost : erased_of(potential)->table()) see(cost);
  } else if (known.kind == Description::Kind::distance) {
    for (const double cost : {0.0, known.slope, known.slope * known.limit}) see(cost);
  } else if (known.kind == Description::Kind::agreement || known.kind == Description::Kind::label_cost) {
    scale.note(known.slope);
    see(known.cap);
    for (const double cost : known.agreed) see(cost);
    if (known.agreed.empty()) see(0);
  } else if (known.has_envelope) {
    see(erased_of(potential)->cap());
    erased_of(potential)->for_each_function([&](std::size_t /*q*/, double total, std::span<double> row) {
      scale.note(total);
      for (const double weight : row) scale.note(weight);
      for (const Label labels : potential.shape()) {
        total += merge_all<MinSum>(row.first(labels));
        row = row.subspan(labels);
      }
      see(total);
    });
  } else {
    scale.whole = false;
  }
  return least;
}

/// Adds the terms of a batch that compares values. The least cost of each is worth finding: lists may lie far apart.
template <Cost T>
void add_distances(const FactorGraph<T>& graph, const Batch<T>& batch, CostScale& scale) {
  const CandidateLists& lists = *compared_lists(batch.potential);
  const Description& distance = description(batch.potential);
  scale.note(distance.limit);
  for (std::size_t k = 0; k < batch.size; ++k) {
    const Variable u = batch.variable(k, 0);
    const Variable v = batch.variable(k, 1);
    double least = lists.list_of(u) == lists.list_of(v) ? 0 : infinity;
    for (Label a = 0; a < graph.label_count(u) && least > 0; ++a) {
      for (Label b = 0; b < graph.label_count(v); ++b)
        least = std::min<double>(least, lists.cost<T>(distance, u, a, v, b));
    }
    scale.note(batch.weight(k));
    scale.add_term(batch.weight(k) * least);
  }
}

/// Distances between values are whole only if the values are.
inline void note_values(const CandidateLists& lists, CostScale& scale) {
  for (CandidateLists::ListId list = 0; list < lists.list_count() && scale.whole; ++list) {
    for (const double number : lists.list_values(list)) scale.note(number);
  }
}

/// It takes a pass over the graph's costs.
template <Cost T>
[[nodiscard]] [[gnu::cold]] CostScale scale_of(const FactorGraph<T>& graph) {
  CostScale scale;
  scale.add_term(graph.constant());
  scale.note(graph.constant());
  std::vector<T> buffer;
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    double least = infinity;
    for (const double cost : graph.unaries(v, buffer)) {
      scale.note(cost);
      least = std::min(least, cost);
    }
    scale.add_term(least);
  }
  std::vector<double> least(graph.potential_count(), std::nan(""));
  bool measures_values = false;  // Potts only asks whether they differ.
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    if (batch.compares_values()) {
      add_distances(graph, batch, scale);
      measures_values = measures_values || description(batch.potential).power > 0;
      continue;
    }
    double& own = least[static_cast<std::size_t>(batch.potential_id)];
    if (std::isnan(own)) own = least_cost(batch.potential, scale);
    double weights = 0;
    for (const double weight : batch.weights) {
      scale.note(weight);
      weights += weight;
    }
    scale.add_term(own * weights * (batch.weights.size() == 1 ? static_cast<double>(batch.size) : 1));
  }
  if (measures_values) note_values(Inside::candidates(graph), scale);
  return scale;
}

/// A labelling's excess is its energy above the floor. It meets a bound if their gap is at most 1e-9 of that excess,
/// plus the rounding of `double`; or, where all costs are whole numbers, if the gap is under 1.
class Proof {
 public:
  /// The graph must outlive it, and is read only once a gap is small.
  template <Cost T>
  explicit Proof(const FactorGraph<T>& graph) : measure_([&graph] { return scale_of(graph); }) {}
  explicit Proof(std::function<CostScale()> measure) : measure_(std::move(measure)) {}

  /// Whether all energies up to this one are whole numbers, which `double` holds exactly.
  [[nodiscard]] bool is_whole(double energy) const {
    return scale().whole && scale().magnitude + excess(energy) < 0x1p53;
  }

  /// How far a bound near this energy may be off by rounding.
  [[nodiscard]] double rounding(double energy) const {
    return 4 * std::numeric_limits<double>::epsilon() * std::max(std::abs(energy), scale().magnitude);
  }

  /// The same with room to spare, for rounding a bound up to a whole number.
  [[nodiscard]] double margin(double energy) const {
    return std::min(0.5, 1e-6 + 1e-9 * excess(energy) + rounding(energy));
  }

  [[nodiscard]] bool meets(double energy, double bound) const {
    const double gap = energy - bound;
    if (gap <= 0 || energy == infinity) return energy < infinity;
    if (gap >= 1 && gap > 1e-6 * std::abs(energy)) return false;
    if (is_whole(energy)) return gap < 1 - margin(energy);
    return std::min(gap, scale().floor < infinity ? excess(energy) : gap) <= 1e-9 * excess(energy) + rounding(energy);
  }

  /// Whether a bound proves an energy to be within a relative `gap` of the least, or that none is finite.
  [[nodiscard]] bool within(double gap, double energy, double bound) const {
    if (bound == infinity || (energy < infinity && energy - bound <= gap * std::max(1.0, std::abs(energy))))
      return true;
    return meets(energy, bound);
  }

  /// `detail::judge`, with this tolerance.
  void judge(Solution& solution) const {
    detail::judge(solution);
    if (meets(solution.energy, solution.lower_bound)) solution.status = Status::exact;
  }

 private:
  [[nodiscard]] const CostScale& scale() const { return scale_ ? *scale_ : scale_.emplace(measure_()); }
  [[nodiscard]] double excess(double energy) const { return std::max(0.0, energy - scale().floor); }

  std::function<CostScale()> measure_;
  mutable std::optional<CostScale> scale_;
};

}  // namespace quadrille::detail
