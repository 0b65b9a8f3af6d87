// Potentials on binary variables as envelopes of weighted Hamming distances, the form (17) of Rother, Kohli, Feng and
// Jia (CVPR 2009), with what is needed to know whether their sum is the potential.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/potentials/patterns.hpp"
#include "quadrille/transform/detail/multilabel_impl.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// `offset`, plus the weight of each miss that a labelling makes.
struct Distance {
  struct Miss {
    int position;
    Label label;
    double weight;  // above 0, and may be +inf
  };

  double offset = 0;
  std::vector<Miss> misses;  // by position

  [[nodiscard]] double greatest(bool count_infinite) const {
    double total = offset;
    for (const Miss& miss : misses) total += count_infinite || miss.weight < infinity ? miss.weight : 0;
    return total;
  }
};

/// `min(cap, min over functions)`. Each function is below the cap somewhere.
struct BinaryEnvelope {
  double cap = infinity;
  std::vector<Distance> functions;
  bool disjoint = false;  // It is proved that no labelling has two functions below the cap.

  /// One function with no cap is a sum of unaries.
  [[nodiscard]] bool is_linear() const { return cap == infinity && functions.size() == 1; }
  [[nodiscard]] bool needs_penalty() const { return cap == infinity && functions.size() > 1; }

  [[nodiscard]] double least() const {
    double value = cap;
    for (const Distance& function : functions) value = std::min(value, function.offset);
    return value;
  }

  /// No finite cost is above this.
  [[nodiscard]] double greatest_finite() const {
    if (cap < infinity) return cap;
    double value = least();
    for (const Distance& function : functions) value = std::max(value, function.greatest(false));
    return value;
  }
};

QUADRILLE_ON_DEMAND
[[nodiscard]] Distance to_distance(const Envelope::Function& function, std::span<const Label> shape) {
  Distance distance{function.offset, {}};
  for (auto term = function.terms.begin(); term != function.terms.end();) {
    const int position = term->position;
    std::array<double, 2> weights{};
    for (; term != function.terms.end() && term->position == position; ++term) add_term(*term, weights);
    if (shape[position] == 1) weights[1] = weights[0];
    const Label costlier = weights[1] > weights[0] ? 1 : 0;
    distance.offset += weights[1 - costlier];
    if (weights[0] != weights[1])
      distance.misses.push_back({position, costlier, weights[costlier] - weights[1 - costlier]});
  }
  return distance;
}

/// A sufficient test; the exact one is NP-hard. Where two functions want opposite labels, one of them misses.
[[nodiscard]] inline bool never_both_below(const Distance& a, const Distance& b, double cap) {
  const double room_a = cap - a.offset;
  const double room_b = cap - b.offset;
  double shared = 0;
  auto other = b.misses.begin();
  for (const Distance::Miss& miss : a.misses) {
    while (other != b.misses.end() && other->position < miss.position) ++other;
    if (other == b.misses.end() || other->position != miss.position || other->label == miss.label) continue;
    if (miss.weight >= room_a && other->weight >= room_b) return true;
    shared += std::min(miss.weight, other->weight);
  }
  return shared >= room_a + room_b;
}

/// Tests all pairs, so it gives up on long lists.
[[nodiscard]] inline bool proves_disjoint(const BinaryEnvelope& envelope) {
  constexpr std::size_t most_functions = 256;
  const std::vector<Distance>& functions = envelope.functions;
  if (functions.size() > most_functions) return false;
  for (std::size_t q = 0; q < functions.size(); ++q) {
    for (std::size_t r = 0; r < q; ++r) {
      if (!never_both_below(functions[q], functions[r], envelope.cap)) return false;
    }
  }
  return true;
}

/// Whether two functions add up to a constant, as those of a robust P^n potential do.
[[nodiscard]] inline bool are_opposite(const Distance& a, const Distance& b) {
  return std::equal(a.misses.begin(), a.misses.end(), b.misses.begin(), b.misses.end(),
                    [](const Distance::Miss& x, const Distance::Miss& y) {
                      return x.position == y.position && x.label != y.label && x.weight == y.weight &&
                             x.weight < infinity;
                    });
}

QUADRILLE_ON_DEMAND
[[nodiscard]] BinaryEnvelope to_binary(const Envelope& envelope, std::span<const Label> shape, bool disjoint) {
  BinaryEnvelope binary{envelope.cap, {}, disjoint};
  std::vector<Distance>& functions = binary.functions;
  for (const Envelope::Function& function : envelope.functions) functions.push_back(to_distance(function, shape));
  const auto drop_idle = [&] { std::erase_if(functions, [&](const Distance& f) { return f.offset >= binary.cap; }); };
  drop_idle();
  // A cap that the envelope never passes changes no cost.
  if (functions.size() == 2 && are_opposite(functions[0], functions[1])) {
    binary.cap = std::min(binary.cap, (functions[0].greatest(true) + functions[1].offset) / 2);
    binary.disjoint = true;
  } else if (binary.needs_penalty()) {
    for (const Distance& function : functions) binary.cap = std::min(binary.cap, function.greatest(true));
  }
  drop_idle();
  binary.disjoint = binary.disjoint || proves_disjoint(binary);
  return binary;
}

/// The boxes that stand in for a default overlap the patterns that are cheaper than it. So the list is split: the cheap
/// patterns under the default, plus what the others cost above it. Each part is disjoint.
QUADRILLE_ON_DEMAND
[[nodiscard]] std::vector<BinaryEnvelope> split_patterns(const Patterns& patterns) {
  const double level = patterns.default_cost();
  std::array<std::vector<Label>, 2> rows;
  std::array<std::vector<double>, 2> costs;
  for (std::size_t q = 0; q < patterns.pattern_count(); ++q) {
    const bool costly = patterns.cost(q) > level;
    rows[costly].insert(rows[costly].end(), patterns.pattern(q).begin(), patterns.pattern(q).end());
    costs[costly].push_back(costly ? patterns.cost(q) - level : patterns.cost(q));
  }
  const Shape& shape = patterns.shape();
  std::vector<BinaryEnvelope> parts = {to_binary(Patterns(shape, rows[0], costs[0], level).envelope(), shape, true)};
  if (costs[1].empty()) return parts;
  Envelope excess = Patterns(shape, rows[1], costs[1], 0).envelope();
  excess.cap = *std::max_element(costs[1].begin(), costs[1].end());
  parts.push_back(to_binary(excess, shape, true));
  return parts;
}

/// Envelopes whose sum is the potential.
template <Cost T>
[[nodiscard]] std::vector<BinaryEnvelope> binary_envelopes(const PotentialView<T>& potential) {
  if (const Patterns* patterns = description(potential).patterns) return split_patterns(*patterns);
  return {to_binary(any_envelope(potential), potential.shape(), !potential.has_envelope())};
}

}  // namespace quadrille::detail::QUADRILLE_ISA
