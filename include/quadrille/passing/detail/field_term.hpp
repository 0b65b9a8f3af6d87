// What mean field asks of the factors of a graph: their mean cost under a product of distributions. None of this
// depends on the type of the graph's costs.
#pragma once

#include <span>
#include <vector>

#include "quadrille/graph/batch.hpp"
#include "quadrille/passing/detail/bp_schedule.hpp"
#include "quadrille/passing/detail/field_memory.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A mean cost, with what is forbidden apart from what is finite: so there is no 0 x inf, and two labels that both
/// break constraints can still be compared.
struct MeanCost {
  double finite = 0;
  double violation = 0;  ///< The mean number of infinite costs. It is 0 only if none can occur.

  /// Adds a cost that can occur, although its probability may have underflowed.
  void add(double probability, double cost) {
    if (cost < infinity) {
      finite += probability * cost;
    } else {
      violation += std::max(probability, std::numeric_limits<double>::min());
    }
  }

  [[nodiscard]] bool is_below(const MeanCost& other) const {
    return violation != other.violation ? violation < other.violation : finite < other.finite;
  }
};

/// A `MeanCost` for each label, in two arrays.
struct MeanCosts {
  double* finite;
  double* violation;

  void add(std::size_t label, double probability, double cost) const {
    MeanCost sum{finite[label], violation[label]};
    sum.add(probability, cost);
    finite[label] = sum.finite;
    violation[label] = sum.violation;
  }
  [[nodiscard]] MeanCosts from(std::size_t label) const { return {finite + label, violation + label}; }
};

/// The probability of each label of each variable, in the order of the graph's unaries.
struct LabelProbabilities {
  std::vector<std::uint32_t> starts;
  std::vector<double, UnsetAllocator<double>> values;

  [[nodiscard]] std::span<const double> operator[](Variable v) const {
    return {values.data() + starts[v], values.data() + starts[v + 1]};
  }
};

template <class Number>
  requires Cost<std::remove_const_t<Number>>
[[nodiscard]] double least_of_costs(std::span<Number> costs) {
  double least = infinity;
  for (const double cost : costs) least = cost < least ? cost : least;
  return least;
}

inline void divide_by_sum(std::span<double> weights) {
  double total = 0;
  for (const double weight : weights) total += weight;
  for (const double scale = 1 / total; double& weight : weights) weight *= scale;
}

/// The probability of all labels but one, to full precision even where it is tiny.
[[nodiscard]] inline double probability_of_others(std::span<const double> q, std::size_t label) {
  if (q[label] < 0.5) return 1 - q[label];
  double others = 0;
  for (std::size_t l = 0; l < q.size(); ++l) others += l != label ? q[l] : 0;
  return others;
}

/// The factors of a `Batch` of either type.
class FieldFactors {
 public:
  template <Cost T>
  explicit FieldFactors(const Batch<T>& batch)
      : shape_(batch.potential.shape()),
        size_(batch.size),
        stencil_(batch.stencil),
        scopes_(batch.scopes.data()),
        weights_(batch.weights.data()),
        one_weight_(batch.weights.size() == 1),
        in_float_(std::same_as<T, float>) {}

  [[nodiscard]] std::span<const Label> shape() const { return shape_; }
  [[nodiscard]] std::size_t arity() const { return shape_.size(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] double weight(std::size_t k) const {
    const std::size_t index = one_weight_ ? 0 : k;
    return in_float_ ? static_cast<const float*>(weights_)[index] : static_cast<const double*>(weights_)[index];
  }

  /// The scope of a factor, with no copy.
  struct Variables {
    Variable origin;
    const Variable* deltas;

    [[nodiscard]] Variable operator[](std::size_t position) const { return origin + deltas[position]; }
  };
  [[nodiscard]] Variables scope(std::size_t k) const {
    if (stencil_ == nullptr) return {0, scopes_ + k * arity()};
    return {stencil_->origin(k), stencil_->deltas().data()};
  }

 private:
  std::span<const Label> shape_;
  std::size_t size_;
  const Stencil* stencil_;
  const Variable* scopes_;
  const void* weights_;
  bool one_weight_, in_float_;
};

/// The factors of one batch. Only those whose weight is above 0 are asked for.
class FieldTerm {
 public:
  /// How the variables of a factor learn of each other.
  enum class Link : std::uint8_t {
    scope,   ///< An update reads the other distributions.
    state,   ///< It reads and writes products that the factor keeps.
    linear,  ///< `begin_sweep` replaces the factor by costs of single labels, and updates do not ask it.
  };

  FieldTerm(const FieldTerm&) = delete;
  FieldTerm& operator=(const FieldTerm&) = delete;
  virtual ~FieldTerm() = default;

  const FieldFactors factors;
  const Link link;
  /// About the nanoseconds of one `add_costs`, and of one `mean`.
  const double update_work, mean_work;

  /// `linear` has a place for each label of the graph, if any term is linear. Throws `Stopped` when the run ends.
  virtual void begin_sweep(const LabelProbabilities& /*q*/, MeanCosts /*linear*/, Run& /*run*/) {}
  /// Adds the mean cost of factor `k` given each label at one position, up to a constant.
  virtual void add_costs(std::size_t /*k*/, std::size_t /*position*/, const LabelProbabilities& /*q*/,
                         MeanCosts /*costs*/) {}
  /// Follows each `add_costs`, with the variable's new distribution.
  virtual void changed(std::size_t /*k*/, std::size_t /*position*/, std::span<const double> /*q*/) {}
  /// The mean of factor `k` before its weight, or an upper bound on that. The bound on log Z rests on this alone.
  [[nodiscard]] virtual MeanCost mean(std::size_t k, const LabelProbabilities& q,
                                      std::vector<double>& scratch) const = 0;

  /// So many factors take about a millisecond.
  [[nodiscard]] std::size_t piece_size() const { return 1 + static_cast<std::size_t>(1e6 / mean_work); }

 protected:
  FieldTerm(const FieldFactors& batch, Link kind, double for_update, double for_mean)
      : factors(batch), link(kind), update_work(20 + for_update), mean_work(20 + for_mean) {}
};

}  // namespace quadrille::detail::QUADRILLE_ISA
