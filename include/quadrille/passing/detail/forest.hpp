// Belief propagation on a graph with no cycles, where one pass towards the roots and one back are exact. It works in
// `double`, and subtracts nothing on the way to the roots, so ties, infinities and costs of any size come out right.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/passing/detail/bp_general.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Throws `Stopped` when the run ends.
template <Cost T>
[[nodiscard]] bool is_forest(const FactorGraph<T>& graph, Run& run) {
  // A forest joins fewer pairs of variables than there are variables.
  double joins = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.weights.size() == 1 && batch.weights[0] > 0)
      joins += static_cast<double>(batch.size) * std::max(0, batch.potential.arity() - 1);
  }
  if (joins > graph.variable_count()) return false;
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
        run.tick(10);
        const Variable first = root(batch.variable(k, 0));
        const Variable other = root(batch.variable(k, i));
        if (first == other) return false;
        parents[other] = first;
      }
    }
  }
  return true;
}

/// The bytes of a `ForestPass` and of its answer.
[[nodiscard]] inline double forest_bytes(const GraphSize& size) {
  return 16 * size.variables + 8 * size.labels + 32 * size.factors + 8 * size.uses + 8 * size.entries;
}

/// A labelling of least `weight * cost + in` for one factor of this shape, whose min-sum `messages(in, out)` are given.
/// It overwrites `in`.
///
/// A label that is best for its position is in some optimum, but several of them need not be in the same one. So it
/// fixes a stretch of positions, and halves the stretch if the least cost has risen. Ties are few, and so are the
/// steps.
template <std::invocable<std::span<const double>, std::span<double>> Messages>
[[nodiscard, gnu::cold]] std::vector<Label> best_labels(std::span<const Label> shape, const Messages& messages,
                                                        std::vector<double>& in, Run& run) {
  const std::vector<std::size_t> starts = label_starts(shape);
  std::vector<Label> labels(shape.size());
  const auto min_marginals = [&](const std::vector<double>& costs) {
    run.tick(16.0 * static_cast<double>(costs.size()));
    std::vector<double> out(costs.size());
    messages(costs, out);
    for (std::size_t k = 0; k < out.size(); ++k) out[k] += costs[k];
    return out;
  };
  const auto least = [&](const std::vector<double>& costs, std::size_t i) {
    return std::min_element(costs.data() + starts[i], costs.data() + starts[i + 1]);
  };
  std::vector<double> marginals = min_marginals(in);
  for (std::size_t first = 0, stretch = labels.size() > 4 ? labels.size() : 1; first < labels.size();) {
    const std::size_t end = std::min(labels.size(), first + stretch);
    std::vector<double> fixed = in;
    for (std::size_t i = first; i < end; ++i) {
      labels[i] = static_cast<Label>(least(marginals, i) - &marginals[starts[i]]);
      std::fill(&fixed[starts[i]], fixed.data() + starts[i + 1], infinity);
      fixed[starts[i] + labels[i]] = in[starts[i] + labels[i]];
    }
    if (first + 1 == labels.size()) break;
    std::vector<double> next = min_marginals(fixed);
    if (end > first + 1 && *least(next, 0) > *least(marginals, 0)) {
      stretch = (end - first) / 2;
      continue;
    }
    in = std::move(fixed);
    marginals = std::move(next);
    first = end;
    stretch *= labels.size() > 4 ? 2 : 1;
  }
  return labels;
}

/// The constructor makes the pass towards the roots. The graph must be a forest. Members throw `Stopped` when the run
/// ends.
template <Semiring S, Cost T>
class ForestPass {
 public:
  [[gnu::noinline]] ForestPass(const FactorGraph<T>& graph, Run& run)
      : graph_(&graph), run_(run), lists_(graph, run), costs_(all_unaries<double>(graph)), total_(graph.constant()) {
    grow();
    for (std::size_t b = branches_.size(); b-- > 0;) {
      Branch& branch = branches_[b];
      const Factor<T> factor = gather(branch);
      send(factor, in_, out_);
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
  [[nodiscard, gnu::cold]] Labels decode()
    requires std::same_as<S, MinSum>
  {
    Labels labels(graph_->variable_count());
    Shape shape;
    for (const Variable root : roots_)
      labels[root] =
          static_cast<Label>(std::min_element(costs_of(root).begin(), costs_of(root).end()) - costs_of(root).begin());
    for (const Branch& branch : branches_) {
      const Factor<T> factor = gather(branch);
      std::fill_n(&in_[parent_start_], graph_->label_count(branch.parent), infinity);
      in_[parent_start_ + labels[branch.parent]] = 0;
      shape.clear();
      for (const Variable v : factor.scope) shape.push_back(graph_->label_count(v));
      const auto messages = [&](std::span<const double> in, std::span<double> out) { send(factor, in, out); };
      const std::vector<Label> best = best_labels(shape, messages, in_, run_);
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
      send(factor, in_, out_);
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
  [[gnu::noinline]] static double level(std::span<double> costs) {
    const double least = *std::min_element(costs.begin(), costs.end());
    for (double& cost : costs) cost -= least < infinity ? least : 0;
    return least;
  }

  [[nodiscard]] std::span<double> costs_of(Variable v) {
    return std::span(costs_).subspan(graph_->label_start(v), graph_->label_count(v));
  }

  void send(const Factor<T>& factor, std::span<const double> in, std::span<double> out) {
    if constexpr (std::same_as<S, MinSum>) {
      if (factor.compares_values())
        return run_.tick(value_messages(*graph_, lists_, factor, DistanceRounding::exact, in, out));
    }
    factor_messages<S>(factor, in, out);
  }

  /// Lists the factors breadth first.
  [[gnu::cold]] void grow() {
    std::vector<FactorRef> factors;
    factors.reserve(graph_->factor_count());
    branches_.reserve(graph_->factor_count());
    for (std::uint32_t b = 0; b < graph_->batch_count(); ++b) {
      const Batch<T> batch = graph_->batch(b);
      for (std::uint32_t k = 0; k < batch.size; ++k) {
        if (batch.weight(k) == 0) continue;
        if (batch.potential.arity() == 0) total_ += batch.weight(k) * batch.potential({});
        factors.push_back({b, k});
      }
    }
    const auto scope_of = [&](std::size_t f) {
      run_.tick(30);
      return graph_->batch(factors[f].batch).scope(factors[f].k, scope_);
    };
    const VariableIndex<> uses(graph_->variable_count(), factors.size(), scope_of);
    std::vector<Variable> queue;
    std::vector<bool> reached(graph_->variable_count(), false);
    std::vector<bool> listed(factors.size(), false);
    for (Variable root = 0; root < graph_->variable_count(); ++root) {
      if (reached[root]) continue;
      roots_.push_back(root);
      queue.assign(1, root);
      for (std::size_t next = 0; next < queue.size(); ++next) {
        const Variable parent = queue[next];
        reached[parent] = true;
        for (const auto [f, position] : uses[parent]) {
          if (listed[f]) continue;
          listed[f] = true;
          branches_.push_back({factors[f], parent});
          for (const Variable v : scope_of(f)) {
            if (v != parent) queue.push_back(v);
          }
        }
      }
    }
  }

  /// Puts the children's costs into `in_`, with zeros for the parent at `parent_start_`.
  [[nodiscard, gnu::noinline]] Factor<T> gather(const Branch& branch) {
    const Factor<T> factor = graph_->batch(branch.factor.batch).factor(branch.factor.k, scope_);
    in_.clear();
    for (const Variable v : factor.scope) {
      if (v == branch.parent) parent_start_ = in_.size();
      for (const double cost : costs_of(v)) in_.push_back(v == branch.parent ? 0 : cost);
    }
    out_.resize(in_.size());
    const bool enumerated =
        std::same_as<S, SumProduct> ? sums_by_enumeration(factor.potential) : factor.potential.is_table();
    run_.tick(100 + 8 * (enumerated ? labelling_count(factor.potential.shape()) : static_cast<double>(in_.size())));
    return factor;
  }

  const FactorGraph<T>* graph_;
  Run& run_;
  ValueLists lists_;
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
