// The kernel that takes any factor, for minima or for sums, through the potential's own messages in `double`.
#pragma once

#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"
#include "quadrille/potentials/mixture.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <Semiring S, Cost T>
void factor_messages(const Factor<T>& factor, std::span<const double> in, std::span<double> out) {
  if constexpr (std::same_as<S, MinSum>) {
    factor.potential.min_messages(factor.weight, in, out);
  } else {
    factor.potential.sum_messages(factor.weight, in, out);
  }
}

template <Cost T>
[[nodiscard]] bool has_unit_weights(const Batch<T>& batch) {
  return std::ranges::all_of(batch.weights, [](T weight) { return weight == 0 || weight == 1; });
}

/// Refuses a graph with a factor whose messages would take an enumeration past the limit.
template <Semiring S, Cost T>
void require_messages(const FactorGraph<T>& graph) {
  constexpr bool sums = std::same_as<S, SumProduct>;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    const PotentialView<T>& potential = batch.potential;
    if (potential.is_table() || labelling_count(potential.shape()) <= limits::enumeration || batch.switched_off())
      continue;
    const bool tempered = potential.template as<Mixture>() != nullptr && !has_unit_weights(batch);
    if (sums ? potential.has_sum_messages() && !tempered : potential.has_min_messages()) continue;
    fail<LimitExceeded>(
        describe(batch.first_factor, potential), " has more than ", limits::enumeration,
        " labellings to enumerate, and its ", sums ? "sums" : "minima", " do not factorise: use ",
        sums ? "a pattern list, or a mixture of weight 1" : "a potential with an envelope or min_messages");
  }
}

/// The costs that a factor receives: each belief without the factor's own message.
template <Cost T>
void read_cavities(const Beliefs<T>& beliefs, Scope scope, const T* messages, std::vector<double>& in) {
  std::size_t size = 0;
  for (const Variable v : scope) size += beliefs.graph().label_count(v);
  in.resize(size);
  for (double* costs = in.data(); const Variable v : scope) {
    beliefs.read(v, messages, costs);
    messages += beliefs.width(v);
    costs += beliefs.graph().label_count(v);
  }
}

template <Semiring S, Cost T>
class GeneralKernel final : public BpKernel<T> {
 public:
  /// `messages` may be null, for all zeros.
  void add(const Factor<T>& factor, const Beliefs<T>& beliefs, const T* messages = nullptr) {
    entries_.push_back({factor, scopes_.size(), messages_.size()});
    scopes_.insert(scopes_.end(), factor.scope.begin(), factor.scope.end());
    std::size_t width = 0;
    for (const Variable v : factor.scope) width += beliefs.width(v);
    messages_.resize(messages_.size() + width);
    if (messages != nullptr) std::copy_n(messages, width, messages_.end() - width);
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] Scope scope(std::size_t k) const {
    return {scopes_.data() + entries_[k].scope, entries_[k].factor.scope.size()};
  }

  [[nodiscard]] Phases plan(Variable variables) const override {
    // Fewer factors to a chunk where they are large.
    const std::size_t chunk_size = std::clamp<std::size_t>(2048 * size() / (scopes_.size() + 1), 1, 512);
    return make_phases(size(), chunk_size, variables, [&](Chunk chunk, Footprint& footprint) {
      for (std::size_t k = chunk.begin; k < chunk.end; ++k) footprint.add(scope(k));
    });
  }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    return update_each(chunk, sweep, [&](std::size_t k) {
      Beliefs<T>& beliefs = *sweep.beliefs;
      std::vector<double>& costs = sweep.exact_scratch;
      T* messages = messages_.data() + entries_[k].messages;
      read_cavities(beliefs, scope(k), messages, costs);
      const std::size_t width = costs.size();
      costs.resize(2 * width);
      factor_messages<S>(entries_[k].factor, std::span(costs).first(width), std::span(costs).last(width));
      T change = 0;
      for (const double* out = costs.data() + width; const Variable v : scope(k)) {
        change = std::max(change, beliefs.write(v, messages, out, sweep.damping));
        messages += beliefs.width(v);
        out += beliefs.graph().label_count(v);
      }
      return change;
    });
  }

  void visit_messages(const MessageVisitor<T>& visit) const override {
    for (std::size_t k = 0; k < size(); ++k) {
      Factor<T> factor = entries_[k].factor;
      factor.scope = scope(k);
      visit(factor, messages_.data() + entries_[k].messages);
    }
  }

 private:
  struct Entry {
    Factor<T> factor;  // Of its scope, only the size is still valid.
    std::size_t scope, messages;
  };

  std::vector<Entry> entries_;
  std::vector<Variable> scopes_;
  std::vector<T> messages_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
