// Belief propagation on a graph with no cycles, where one pass towards the roots and one back are exact. It works in
// `double`, and on the way to the roots it subtracts nothing, so ties, infinities and costs of any sizes come out
// right.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "quadrille/passing/detail/bp_general.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

template <Cost T>
[[nodiscard]] bool is_forest(const FactorGraph<T>& graph) {
  std::vector<Variable> parents(graph.variable_count());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](Variable v) {
    while (parents[v] != v) v = parents[v] = parents[parents[v]];
    return v;
  };
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    for (std::size_t k = 0; k < batch.size; ++k) {
      for (int i = 1; i < batch.potential.arity() && batch.weight(k) > 0; ++i) {
        const Variable first = root(batch.variable(k, 0));
        const Variable other = root(batch.variable(k, i));
        if (first == other) return false;
        parents[other] = first;
      }
    }
  }
  return true;
}

/// The factors of each variable, as indices into some list of scopes.
class Incidence {
 public:
  template <std::invocable<std::size_t> ScopeOf>
  Incidence(Variable variables, std::size_t factors, ScopeOf scope_of) : starts_(variables + 2, 0) {
    for (std::size_t f = 0; f < factors; ++f) {
      for (const Variable v : scope_of(f)) ++starts_[v + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    factors_.resize(starts_.back());
    for (std::size_t f = 0; f < factors; ++f) {
      for (const Variable v : scope_of(f)) factors_[starts_[v + 1]++] = f;
    }
  }

  [[nodiscard]] std::span<const std::size_t> of(Variable v) const {
    return std::span(factors_).subspan(starts_[v], starts_[v + 1] - starts_[v]);
  }

 private:
  std::vector<std::size_t> starts_, factors_;
};

/// A labelling of least `weight * cost + in` for one factor. It overwrites `in`.
template <Cost T>
[[nodiscard]] std::vector<Label> best_labels(const Factor<T>& factor, std::span<double> in) {
  const std::vector<std::size_t> starts = label_starts(factor.potential.shape());
  std::vector<Label> labels(factor.scope.size());
  std::vector<double> out(in.size());
  const auto choose = [&](std::size_t i, double scale) {
    for (std::size_t k = starts[i]; k < starts[i + 1]; ++k) out[k] = scale * out[k] + in[k];
    labels[i] = static_cast<Label>(std::min_element(&out[starts[i]], out.data() + starts[i + 1]) - &out[starts[i]]);
    return out[starts[i] + labels[i]];
  };
  if (labels.size() > 8 && factor.potential.has_envelope()) {
    // Under one function the positions are independent, so this takes linear time.
    Envelope envelope = factor.potential.envelope();
    envelope.functions.push_back({envelope.cap, {}});
    std::vector<Label> best = labels;
    for (double least = infinity; const Envelope::Function& function : envelope.functions) {
      dense_weights(function, starts, out);
      double total = factor.weight * function.offset;
      for (std::size_t i = 0; i < labels.size(); ++i) total += choose(i, factor.weight);
      if (total < least) best = labels;
      least = std::min(least, total);
    }
    return best;
  }
  for (std::size_t i = 0; i < labels.size(); ++i) {
    factor_messages<MinSum>(factor, in, out);
    choose(i, 1);
    std::fill(&in[starts[i]], in.data() + starts[i + 1], infinity);
    in[starts[i] + labels[i]] = 0;
  }
  return labels;
}

/// The constructor makes the pass towards the roots. The graph must be a forest.
template <Semiring S, Cost T>
class Forest {
 public:
  explicit Forest(const FactorGraph<T>& graph)
      : graph_(&graph), costs_(graph.unaries().begin(), graph.unaries().end()), total_(graph.constant()) {
    grow();
    for (std::size_t b = branches_.size(); b-- > 0;) {
      Branch& branch = branches_[b];
      const Factor<T> factor = gather(branch);
      factor_messages<S>(factor, in_, out_);
      const std::span<double> parent = costs_of(branch.parent);
      branch.message = messages_.size();
      messages_.insert(messages_.end(), &out_[parent_start_], &out_[parent_start_] + parent.size());
      const std::span<double> message = std::span(messages_).last(parent.size());
      total_ += level(message);
      for (std::size_t l = 0; l < parent.size(); ++l) parent[l] += message[l];
    }
    for (const Variable root : roots_) total_ += merge_all<S>(costs_of(root));
  }

  /// The least energy, or -log Z.
  [[nodiscard]] double total() const { return total_; }

  /// Decides each factor's variables together, given its parent, so that ties cannot mix two optima.
  [[nodiscard]] Labels decode()
    requires std::same_as<S, MinSum>
  {
    Labels labels(graph_->variable_count());
    for (const Variable root : roots_)
      labels[root] = static_cast<Label>(std::ranges::min_element(costs_of(root)) - costs_of(root).begin());
    for (const Branch& branch : branches_) {
      const Factor<T> factor = gather(branch);
      std::fill_n(&in_[parent_start_], graph_->label_count(branch.parent), infinity);
      in_[parent_start_ + labels[branch.parent]] = 0;
      const std::vector<Label> best = best_labels(factor, in_);
      for (std::size_t i = 0; i < best.size(); ++i) labels[factor.scope[i]] = best[i];
    }
    return labels;
  }

  /// The pass back. It returns each label's belief, in the order of the graph's unaries. The total must be finite.
  [[nodiscard]] std::vector<double> beliefs() && {
    for (const Branch& branch : branches_) {
      const Factor<T> factor = gather(branch);
      for (std::size_t l = 0; const double belief : costs_of(branch.parent)) {
        in_[parent_start_ + l] = belief < infinity ? belief - messages_[branch.message + l] : infinity;
        ++l;
      }
      level(std::span(in_).subspan(parent_start_, graph_->label_count(branch.parent)));
      factor_messages<S>(factor, in_, out_);
      for (std::size_t k = 0; const Variable v : factor.scope) {
        const std::span<double> message = std::span(out_).subspan(k, graph_->label_count(v));
        level(message);
        for (std::size_t l = 0; l < message.size() && v != branch.parent; ++l) costs_of(v)[l] += message[l];
        k += message.size();
      }
    }
    return std::move(costs_);
  }

 private:
  /// A factor, and its variable that is nearest the root.
  struct Branch {
    FactorRef factor;
    Variable parent;
    std::size_t message = 0;
  };

  /// Takes the least cost out of all, and returns it.
  static double level(std::span<double> costs) {
    const double least = std::ranges::min(costs);
    for (double& cost : costs) cost -= least < infinity ? least : 0;
    return least;
  }

  [[nodiscard]] std::span<double> costs_of(Variable v) {
    return std::span(costs_).subspan(graph_->label_start(v), graph_->label_count(v));
  }

  /// Lists the factors breadth first.
  void grow() {
    std::vector<FactorRef> factors;
    for (std::uint32_t b = 0; b < graph_->batch_count(); ++b) {
      const Batch<T> batch = graph_->batch(b);
      for (std::uint32_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) == 0) continue;
        if (batch.potential.arity() == 0) total_ += batch.weight(k) * batch.potential({});
        factors.push_back({b, k});
      }
    }
    const auto scope_of = [&](std::size_t f) { return graph_->batch(factors[f].batch).scope(factors[f].k, scope_); };
    const Incidence incidence(graph_->variable_count(), factors.size(), scope_of);
    std::vector<bool> reached(graph_->variable_count(), false);
    std::vector<bool> listed(factors.size(), false);
    for (Variable root = 0; root < graph_->variable_count(); ++root) {
      if (reached[root]) continue;
      roots_.push_back(root);
      std::vector<Variable> queue = {root};
      for (std::size_t next = 0; next < queue.size(); ++next) {
        const Variable parent = queue[next];
        reached[parent] = true;
        for (const std::size_t f : incidence.of(parent)) {
          if (listed[f]) continue;
          listed[f] = true;
          branches_.push_back({factors[f], parent});
          std::ranges::remove_copy(scope_of(f), std::back_inserter(queue), parent);
        }
      }
    }
  }

  /// Puts the children's costs into `in_`, with zeros for the parent at `parent_start_`.
  [[nodiscard]] Factor<T> gather(const Branch& branch) {
    const Factor<T> factor = graph_->batch(branch.factor.batch).factor(branch.factor.k, scope_);
    in_.clear();
    for (const Variable v : factor.scope) {
      if (v == branch.parent) parent_start_ = in_.size();
      for (const double cost : costs_of(v)) in_.push_back(v == branch.parent ? 0 : cost);
    }
    out_.resize(in_.size());
    return factor;
  }

  const FactorGraph<T>* graph_;
  std::vector<double> costs_;  // Of each label, with all that lies beyond its variable.
  double total_;
  std::vector<Variable> roots_;
  std::vector<Branch> branches_;
  std::vector<double> messages_;
  std::vector<Variable> scope_;
  std::vector<double> in_, out_;
  std::size_t parent_start_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
