// The kernel that takes any factor, for minima or for sums, through the potential's own messages in `double`.
#pragma once

#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"
#include "quadrille/passing/detail/structured_sums.hpp"
#include "quadrille/passing/detail/value_messages.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Of a factor that compares no values.
template <Semiring S, Cost T>
void factor_messages(const Factor<T>& factor, std::span<const double> in, std::span<double> out) {
  if constexpr (std::same_as<S, MinSum>) {
    factor.potential.min_messages(factor.weight, in, out);
  } else {
    sum_messages_of(factor.potential, factor.weight, in, out);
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

/// Whether the sums of a potential go over all its labellings.
template <Cost T>
[[nodiscard]] bool sums_by_enumeration(const PotentialView<T>& potential) {
  return potential.arity() > 0 && !description(potential).own_sums && !has_structured_sums(potential);
}

/// Factors one by one, each with its own scope, potential and weight.
template <Semiring S, Cost T>
class GeneralKernel final : public BpKernel<T> {
  struct Entry {
    std::size_t index : 63;
    std::size_t compares_values : 1;
    std::size_t scope, messages;
    PotentialId potential;
    T weight;
  };

 public:
  static constexpr double bytes_per_factor = sizeof(Entry);

  /// In sums, each message of a table is at least `floor` times its largest entry.
  explicit GeneralKernel(const FactorGraph<T>& graph, double floor = 0) : graph_(&graph), floor_(floor) {}

  /// Comes before any factor that compares values, which only min-sum takes. Throws `Stopped` when the run ends.
  void prepare_values(Run& run) { lists_ = ValueLists(*graph_, run); }

  [[gnu::cold]] void reserve(std::size_t factors, std::size_t uses, std::size_t widths) {
    entries_.reserve(factors);
    scopes_.reserve(uses);
    messages_.reserve(widths);
  }

  /// `messages` may be null, for all zeros. Returns about the nanoseconds that an update of the factor takes.
  [[gnu::noinline]] double add(const Factor<T>& factor, const Beliefs<T>& beliefs, const T* messages = nullptr) {
    entries_.push_back(
        {factor.index, factor.compares_values(), scopes_.size(), messages_.size(), factor.potential_id, factor.weight});
    std::size_t width = 0;
    for (const Variable v : factor.scope) {
      scopes_.push_back(v);
      width += beliefs.width(v);
    }
    messages_.resize(messages_.size() + width);
    if (messages != nullptr) std::copy_n(messages, width, messages_.end() - width);
    const Description& known = description(factor.potential);
    const bool sparse = std::same_as<S, SumProduct> ? known.own_sums : known.own_minima || known.has_envelope;
    double work = sparse ? (known.functions + 8) * width : 2 * labelling_count(factor.potential.shape());
    if constexpr (std::same_as<S, SumProduct>) {
      if (has_structured_sums(factor.potential)) work = StructuredCost(factor.potential).nanoseconds;
      keep_weights(factor);
    }
    work_ += 64 + work;
    return 64 + work;
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] double bytes() const {
    return static_cast<double>(size() * sizeof(Entry) + scopes_.size() * sizeof(Variable) +
                               messages_.size() * sizeof(T));
  }
  [[nodiscard]] Scope scope(std::size_t k) const {
    const std::size_t end = k + 1 < size() ? entries_[k + 1].scope : scopes_.size();
    return {scopes_.data() + entries_[k].scope, scopes_.data() + end};
  }

  [[nodiscard]] Phases plan(Variable variables) const override {
    // Fewer factors to a chunk where they are large.
    const auto chunk_size =
        std::min(2048 * size() / (scopes_.size() + 1), static_cast<std::size_t>(1e6 * size() / (work_ + 1)));
    return make_phases(size(), std::clamp<std::size_t>(chunk_size, 1, 512), variables,
                       [&](Chunk chunk, TouchedBlocks& touched) {
                         for (std::size_t k = chunk.begin; k < chunk.end; ++k) touched.add(scope(k));
                       });
  }

  /// The factor's messages for the costs `in`, of which the least of each position is 0. `scratch` is as long.
  void compute(const Factor<T>& factor, std::span<const double> in, std::span<double> out, double* scratch) const {
    if constexpr (std::same_as<S, SumProduct>) {
      if (sum_by_weights(factor, in, out, scratch)) return;
    } else if (factor.compares_values()) {
      value_messages(*graph_, lists_, factor, DistanceRounding::ignored, in, out);
      return;
    }
    factor_messages<S>(factor, in, out);
  }

  [[gnu::noinline]] T update(Chunk chunk, Sweep<T>& sweep) override {
    return update_each(chunk, sweep, [&](std::size_t k) {
      Beliefs<T>& beliefs = *sweep.beliefs;
      std::vector<double>& costs = sweep.exact_scratch;
      T* messages = messages_.data() + entries_[k].messages;
      read_cavities(beliefs, scope(k), messages, costs);
      const std::size_t width = costs.size();
      costs.resize(3 * width);
      compute(factor(k), {costs.data(), width}, {costs.data() + width, width}, costs.data() + 2 * width);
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
    for (std::size_t k = 0; k < size(); ++k) visit(factor(k), messages_.data() + entries_[k].messages);
  }

 private:
  /// `exp(least - weight * cost)` for each labelling of a potential, at the first factor weight that it came with.
  struct Weights {
    std::size_t start = 0;
    double least = 0;
    T weight = 0;
  };

  [[nodiscard]] Factor<T> factor(std::size_t k) const {
    const Entry& entry = entries_[k];
    const CandidateLists* const lists = entry.compares_values ? &Inside::candidates(*graph_) : nullptr;
    return {entry.index, entry.potential, with_compared_lists(graph_->potential(entry.potential), lists), scope(k),
            entry.weight};
  }

  void keep_weights(const Factor<T>& factor) {
    kept_.resize(graph_->potential_count());
    Weights& kept = kept_[static_cast<std::size_t>(factor.potential_id)];
    if (kept.weight > 0 || !sums_by_enumeration(factor.potential)) return;
    const std::vector<double> costs = factor.potential.tabulate();
    kept = {weights_.size(), factor.weight * *std::min_element(costs.begin(), costs.end()), factor.weight};
    for (const double cost : costs)
      weights_.push_back(cost < infinity ? std::exp(kept.least - factor.weight * cost) : 0);
  }

  /// Two multiplications for each entry, and no exponential. It declines where a sum is so small that it may have
  /// underflowed, and would pass for a true zero.
  bool sum_by_weights(const Factor<T>& factor, std::span<const double> in, std::span<double> out,
                      double* scratch) const {
    if (kept_.empty()) return false;
    const Weights& kept = kept_[static_cast<std::size_t>(factor.potential_id)];
    if (kept.weight != factor.weight) return false;
    for (std::size_t k = 0; k < in.size(); ++k) scratch[k] = in[k] == 0 ? 1 : std::exp(-in[k]);
    std::fill(out.begin(), out.end(), 0.0);
    const double* weight = weights_.data() + kept.start;
    walk_weights(factor.potential.shape(), [&] { return *weight++; }, 1, scratch, out.data());
    for (double* sums = out.data(); const Label labels : factor.potential.shape()) {
      const double lift = floor_ > 0 ? floor_ * *std::max_element(sums, sums + labels) + 1e-280 : 0;
      for (const double* end = sums + labels; sums != end; ++sums) {
        if (!(*sums + lift >= 1e-280)) return false;
        *sums = (kept.least < infinity ? kept.least : 0) - std::log(*sums + lift);
      }
    }
    return true;
  }

  const FactorGraph<T>* graph_;
  ValueLists lists_;
  double floor_;
  double work_ = 0;
  std::vector<Entry> entries_;
  std::vector<Variable> scopes_;
  std::vector<T> messages_;
  std::vector<Weights> kept_;  // For each potential.
  std::vector<double> weights_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
