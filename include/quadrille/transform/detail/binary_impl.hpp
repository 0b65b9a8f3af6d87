// The definition of the transformations to a QPBF. Their formulas are in `binary.hpp`.
#pragma once

#include <limits>
#include <optional>

#include "quadrille/graph/detail/binary_terms.hpp"
#include "quadrille/transform/binary.hpp"
#include "quadrille/transform/detail/binary_envelope.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Sums of the least and of the greatest finite cost of terms, between which every finite energy lies.
struct EnergyRange {
  double low = 0;
  double high = 0;

  void add(double least, double greatest) {
    if (least == infinity) return;
    low += least;
    high += greatest;
  }

  void add(std::span<const double> costs) {
    const double least = merge_all<MinSum>(costs);
    double greatest = least;
    for (const double cost : costs) greatest = std::max(greatest, cost < infinity ? cost : least);
    add(least, greatest);
  }
};

/// Writes the new bits and the terms of one envelope after another.
QUADRILLE_ON_DEMAND
class QpbfWriter {
 public:
  QpbfWriter(Reduction form, BinaryGraph& result) : form_(form), result_(result), out_(result.graph) {}

  /// `range` holds the envelopes still to come; the function holds all other terms. A factor that pays its greatest
  /// finite cost plus the width of the range, and a margin, lifts the energy above that of every finite labelling.
  void derive_penalty(EnergyRange range) {
    range.add(out_.constant(), out_.constant());
    for (Variable v = 0; v < out_.variable_count(); ++v) range.add(std::array{out_.unary(v, 0), out_.unary(v, 1)});
    out_.for_each_term([&](Variable, Variable, const PairCosts& costs) { range.add(costs); });
    const double margin = 1 + std::floor((std::abs(range.low) + std::abs(range.high)) / 1024);
    penalty_ = range.high - range.low + margin;
    require<LimitExceeded>(penalty_ < infinity, "the finite costs are too large to put a penalty above them");
    result_.infeasible_from = range.high + margin / 2;
  }

  void add(const BinaryEnvelope& envelope, Scope scope, double weight) {
    if (envelope.functions.empty()) return out_.add_constant(weight * envelope.cap);
    out_.add_constant(weight * envelope.functions[0].offset);
    if (envelope.is_linear()) return add_linear(envelope.functions[0], scope, weight);
    const double cap =
        envelope.needs_penalty() ? weight * envelope.greatest_finite() + penalty_ : weight * envelope.cap;
    const Variable first = out_.variable_count();
    gains_.clear();
    for (const Distance& function : envelope.functions) {
      const double gain = cap - weight * function.offset;
      // Wherever one function is below the cap, each other one stands at it.
      if (!gains_.empty()) {
        out_.add_constant(-gain);
        result_.rounding += 8 * std::numeric_limits<double>::epsilon() * gain;
      }
      gains_.push_back(gain);
      add_function(function, scope, weight, gain);
    }
    if (envelope.disjoint) return;
    if (form_ == Reduction::selector) {
      add_exclusions(first);
    } else {
      result_.exact = false;
    }
  }

 private:
  void add_linear(const Distance& function, Scope scope, double weight) {
    for (const Distance::Miss& miss : function.misses) {
      const double cost = weight * miss.weight;
      out_.add_unary(scope[miss.position], miss.label == 0 ? cost : 0, miss.label == 1 ? cost : 0);
    }
  }

  /// A miss that costs the whole gain already reaches the cap, so an infinite one needs no more.
  void add_function(const Distance& function, Scope scope, double weight, double gain) {
    const bool two_bits = form_ == Reduction::type1;
    const Variable z = out_.add_variables(two_bits ? 2 : 1);
    if (two_bits) {
      out_.add_pairwise(z, z + 1, {gain, 0, gain, gain});
    } else {
      out_.add_unary(z, gain, 0);
    }
    for (const Distance::Miss& miss : function.misses) {
      const int watching = two_bits ? 1 - miss.label : 1;
      const PairCosts costs = corner(miss.label, watching, std::min(weight * miss.weight, gain));
      out_.add_pairwise(scope[miss.position], two_bits ? z + watching : z, costs);
    }
  }

  /// Of several bits that are set, clear all but the one of greatest gain: each loses at most its gain, and saves it.
  void add_exclusions(Variable first) {
    for (Variable q = 0; q < std::ssize(gains_); ++q) {
      for (Variable r = 0; r < q; ++r) {
        out_.add_pairwise(first + r, first + q, corner(1, 1, std::min(gains_[q], gains_[r])));
      }
    }
  }

  Reduction form_;
  BinaryGraph& result_;
  Qpbf<double>& out_;
  double penalty_ = 0;
  std::vector<double> gains_;
};

/// The envelopes of a graph's potentials, and what they will come to.
struct QpbfPlan {
  std::vector<std::vector<BinaryEnvelope>> envelopes;  // by potential; none for one that is a term already
  EnergyRange range;
  bool needs_penalty = false;
  double bits = 0;
  double terms = 0;
  double magnitude = 0;  // Bounds what the envelopes add to any one cost, penalties apart.

  void count(const BinaryEnvelope& envelope, Reduction form, double factors, double total_weight) {
    const auto functions = static_cast<double>(envelope.functions.size());
    double each = form == Reduction::type1 ? functions : 0;
    if (form == Reduction::selector && !envelope.disjoint) each += functions * (functions - 1) / 2;
    for (const Distance& function : envelope.functions) each += static_cast<double>(function.misses.size());
    terms += factors * each;
    bits += factors * functions * (form == Reduction::type1 ? 2 : 1);
    range.add(total_weight * envelope.least(), total_weight * envelope.greatest_finite());
    if (envelope.least() < infinity) {
      const double size = std::abs(envelope.least()) + std::abs(envelope.greatest_finite());
      magnitude += total_weight * size * std::max(1.0, functions);
    }
    needs_penalty = needs_penalty || envelope.needs_penalty();
  }
};

/// Deviation functions on two variables are transformed as the paper has it, like those on more.
template <Cost T>
[[nodiscard]] bool is_a_term(const PotentialView<T>& potential) {
  if (potential.arity() != 2) return potential.arity() < 2;
  const Description& known = description(potential);
  return known.kind != Description::Kind::envelope || known.weights == nullptr;
}

template <Cost T>
[[nodiscard]] QpbfPlan plan_qpbf(const FactorGraph<T>& graph, Reduction form) {
  constexpr std::string_view instead = ": solve the graph as it is, with bp or trws";
  QpbfPlan plan;
  plan.envelopes.resize(graph.potential_count());
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (is_a_term(batch.potential) || batch.switched_off()) continue;
    std::vector<BinaryEnvelope>& envelopes = plan.envelopes[static_cast<std::size_t>(batch.potential_id)];
    if (!batch.potential.has_envelope() && labelling_count(batch.potential.shape()) > max_switched_labellings) {
      fail<LimitExceeded>(describe(batch.first_factor, batch.potential), " has no envelope, and more than the ",
                          max_switched_labellings, " labellings that a transformation takes", instead);
    }
    if (envelopes.empty()) envelopes = binary_envelopes(batch.potential);
    double factors = 0;
    double total_weight = 0;
    for (std::size_t k = 0; k < batch.size; ++k) {
      factors += batch.weight(k) != 0 ? 1 : 0;
      total_weight += batch.weight(k);
    }
    for (const BinaryEnvelope& envelope : envelopes) plan.count(envelope, form, factors, total_weight);
    if (plan.terms > limits::qpbf_terms || plan.bits + graph.variable_count() > limits::variables) {
      fail<LimitExceeded>(describe(batch.first_factor, batch.potential), " takes the QPBF past its limit of ",
                          limits::qpbf_terms, " terms or ", limits::variables, " variables", instead);
    }
  }
  return plan;
}

/// Throws `LimitExceeded` if a finite cost could turn infinite on its way into the QPBF. Terms on two variables are
/// only weighted. All other factors are added to unaries and to the constant, and the envelopes add `magnitude`.
template <Cost T>
void check_qpbf_overflow(const FactorGraph<T>& graph, double magnitude) {
  const auto largest_finite = [](std::span<const double> costs) {
    CostRange range;
    for (const double cost : costs) range.include(cost);
    return std::max(-range.low, range.high);
  };
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (!is_a_term(batch.potential) || batch.switched_off()) continue;
    const double largest = largest_finite(pair_costs(batch.potential));
    if (batch.potential.arity() == 2) {
      require<LimitExceeded>(std::ranges::max(batch.weights) * largest < infinity, overflow_refusal);
    } else {
      for (std::size_t k = 0; k < batch.size; ++k) magnitude += batch.weight(k) * largest;
    }
  }
  double own = largest_finite(std::array{graph.constant()});
  for (Variable v = 0; v < graph.variable_count(); ++v) own = std::max(own, largest_finite(binary_unary(graph, v)));
  require<LimitExceeded>(own + magnitude < infinity, overflow_refusal);
}

template <Cost T>
BinaryGraph make_qpbf(const FactorGraph<T>& original, Reduction form) {
  require_binary(original, "a transformation to a QPBF", "the multi-label transformation");
  const std::optional<FactorGraph<T>> split = split_polynomials(original, Parities::chained);
  const FactorGraph<T>& graph = split ? *split : original;
  const QpbfPlan plan = plan_qpbf(graph, form);
  check_qpbf_overflow(graph, plan.magnitude);
  BinaryGraph result{Qpbf<double>(graph.variable_count()), original.variable_count()};
  result.graph.add_constant(graph.constant());
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    const auto [cost0, cost1] = binary_unary(graph, v);
    result.graph.add_unary(v, cost0, cost1);
  }
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    if (is_a_term(graph.batch(b).potential)) add_small_batch(graph, graph.batch(b), result.graph);
  }
  QpbfWriter writer(form, result);
  if (plan.needs_penalty) writer.derive_penalty(plan.range);
  std::vector<Variable> buffer;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    for (const BinaryEnvelope& envelope : plan.envelopes[static_cast<std::size_t>(batch.potential_id)]) {
      for (std::size_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) != 0) writer.add(envelope, batch.scope(k, buffer), batch.weight(k));
      }
    }
  }
  return result;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
