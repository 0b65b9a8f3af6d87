// Exact elimination on lists of the allowed rows, as a database joins its tables. Where variables have thousands of
// labels and factors allow few rows, it takes the time of sorting those rows.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "quadrille/elimination/detail/order_impl.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Costs of some labellings of a scope. All others are forbidden.
struct Relation {
  std::vector<int> scope;
  std::vector<int> rows;  ///< A label for each variable of the scope, row after row.
  std::vector<double> costs;

  [[nodiscard]] const int* row(std::size_t index) const { return rows.data() + index * scope.size(); }
  void add(std::span<const int> labels, double cost) {
    if (cost == infinity) return;
    rows.insert(rows.end(), labels.begin(), labels.end());
    costs.push_back(cost);
  }
};

/// A pattern list that forbids all else, if the potential is one.
template <Cost T>
[[nodiscard]] const Patterns* allowed_rows(const PotentialView<T>& potential) {
  const Patterns* const list = description(potential).patterns;
  return list != nullptr && list->default_cost() == infinity ? list : nullptr;
}

/// Whether such lists have many labels and are far smaller than their tables, and outweigh all other factors. A very
/// wide list rules the method out: its order takes time cubic in the arity, and its messages quadratic space.
template <Cost T>
[[nodiscard]] bool has_sparse_tables(const FactorGraph<T>& graph) {
  constexpr double many_labels = 64;
  auto rows = static_cast<double>(graph.total_labels());
  double as_tables = 0;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    const Batch<T> batch = graph.batch(b);
    if (batch.switched_off()) continue;
    const Patterns* const list = allowed_rows(batch.potential);
    const double entries = labelling_count(batch.potential.shape());
    if (list == nullptr && entries > limits::enumeration) return false;
    if (batch.potential.arity() > limits::table_arity) return false;
    rows += static_cast<double>(batch.size) * (list != nullptr ? static_cast<double>(list->pattern_count()) : entries);
    if (list == nullptr || static_cast<double>(list->total_labels()) < many_labels * list->arity()) continue;
    as_tables += static_cast<double>(batch.size) *
                 std::min(entries, static_cast<double>(list->pattern_count() * list->total_labels()));
  }
  return as_tables > 16 * rows;
}

/// One pass of elimination, and the way back.
QUADRILLE_ON_DEMAND
class SparsePass {
 public:
  /// Throws `LimitExceeded` if the rows grow far past those of the model, or past the run's memory; and `Stopped` when
  /// the run ends.
  template <Cost T>
  SparsePass(const FactorGraph<T>& graph, Query query, Run& run) : query_(query), run_(run), cost_(graph.constant()) {
    run.begin("sparse");
    Structure structure;
    for (Variable v = 0; v < graph.variable_count(); ++v) {
      Relation& unary = relations_.emplace_back(Relation{{v}, {}, {}});
      structure.labels.push_back(graph.label_count(v));
      for (Label l = 0; l < graph.label_count(v); ++l) unary.add({&l, 1}, graph.unary(v, l));
      count(unary.costs.size(), 1);
    }
    graph.for_each_factor([&](const Factor<T>& factor) {
      if (factor.scope.size() > 1) structure.scopes.push_back(factor.scope);
      Relation& relation = relations_.emplace_back(Relation{{factor.scope.begin(), factor.scope.end()}, {}, {}});
      if (const Patterns* list = allowed_rows(factor.potential)) {
        for (std::size_t q = 0; q < list->pattern_count(); ++q)
          relation.add(list->pattern(q), factor.weight * list->cost(q));
      } else {
        std::vector<Label> labels(factor.scope.size());
        for (bool more = true; more; more = next_labelling(labels, factor.potential.shape())) {
          relation.add(labels, factor.weight * factor.potential(labels));
        }
      }
      count(relation.costs.size(), relation.scope.size());
    });
    // A large cost that all rows share would swallow the digits of the others.
    for (Relation& relation : relations_) {
      const double least = merge_all<MinSum>(relation.costs);
      for (double& cost : relation.costs) cost -= least;
      cost_ += least;
    }
    most_bytes_ = std::min(run.memory_left(), 64 * (bytes_ + 1e6));
    labels_ = structure.labels;
    eliminate(any_order(structure, {.heuristic = OrderHeuristic::min_fill, .restarts = 0}, run, 0).variables);
  }

  /// The least energy, or -ln Z.
  [[nodiscard]] double cost() const { return cost_; }

  /// Requires a finite cost. Under `Query::minimum` they are 1 at the labels of an optimum, and 0 elsewhere.
  [[nodiscard]] Distributions marginals() const {
    Distributions marginals(labels_.size());
    Distributions shares(relations_.size());  // Of the rows of each message.
    for (std::size_t k = buckets_.size(); k-- > 0;) {
      const Bucket& bucket = buckets_[k];
      std::vector<double>& received = shares[bucket.message];
      if (relations_[bucket.message].scope.empty()) received = {1};
      marginals[bucket.variable].resize(labels_[bucket.variable]);
      for (const std::size_t input : bucket.inputs) shares[input].resize(relations_[input].costs.size());
      const std::vector<double> given = conditionals_of(bucket);
      for (std::size_t r = 0; r < given.size(); ++r) {
        const double share = received[bucket.targets[r]] * given[r];
        marginals[bucket.variable][bucket.labels[r]] += share;
        for (std::size_t i = 0; i < bucket.inputs.size(); ++i)
          shares[bucket.inputs[i]][bucket.sources[r * bucket.inputs.size() + i]] += share;
      }
    }
    return marginals;
  }

  [[nodiscard]] std::vector<int> labels() const {
    std::vector<int> labels;
    for (const std::vector<double>& marginal : marginals()) {
      labels.push_back(static_cast<int>(std::max_element(marginal.begin(), marginal.end()) - marginal.begin()));
    }
    return labels;
  }

 private:
  /// The join of the relations on one variable. Each row has its cost, its label of that variable, its row of each
  /// input, and its row of the message.
  struct Bucket {
    int variable = 0;
    std::size_t message = 0;
    std::vector<std::size_t> inputs = {};
    std::vector<double> costs = {};
    std::vector<int> labels = {}, sources = {}, targets = {};
  };

  /// Some columns of a relation, by which its rows are compared.
  struct Key {
    const Relation* relation;
    std::vector<int> columns = {};

    [[nodiscard]] int compare(int row, const Key& other, int other_row) const {
      for (std::size_t k = 0; k < columns.size(); ++k) {
        const int gap = relation->row(row)[columns[k]] - other.relation->row(other_row)[other.columns[k]];
        if (gap != 0) return gap;
      }
      return 0;
    }

    [[nodiscard]] std::vector<int> sorted_rows() const {
      std::vector<int> order = variable_range(0, static_cast<int>(relation->costs.size()));
      std::sort(order.begin(), order.end(),
                [&](int a, int b) { return std::pair(compare(a, *this, b), a) < std::pair(0, b); });
      return order;
    }
  };

  [[nodiscard]] static int column_of(const Relation& relation, int variable) {
    const auto found = std::find(relation.scope.begin(), relation.scope.end(), variable);
    return found != relation.scope.end() ? static_cast<int>(found - relation.scope.begin()) : -1;
  }

  /// The probability of each row of a bucket, given its row of the message. Of minima the first best has it all.
  [[nodiscard]] std::vector<double> conditionals_of(const Bucket& bucket) const {
    const std::vector<double>& merged = relations_[bucket.message].costs;
    std::vector<double> weights(bucket.costs.size());
    std::vector<double> totals(merged.size());  // Of sums they are 1, unless a huge cost has swallowed digits.
    for (std::size_t r = 0; r < weights.size(); ++r) {
      const int target = bucket.targets[r];
      const double above = bucket.costs[r] - merged[target];
      if (query_ != Query::minimum) {
        weights[r] = std::exp(-above);
      } else if (above == 0 && totals[target] == 0) {
        weights[r] = 1;
      }
      totals[target] += weights[r];
    }
    for (std::size_t r = 0; r < weights.size(); ++r) weights[r] /= totals[bucket.targets[r]];
    return weights;
  }

  /// Vectors that grow may hold twice their size.
  void count(std::size_t rows, std::size_t numbers) {
    run_.tick(100.0 * static_cast<double>(rows));
    bytes_ += 2.0 * static_cast<double>(rows * (20 + 4 * numbers));
    require<LimitExceeded>(bytes_ <= std::min(most_bytes_, run_.memory_left()), "the allowed rows grow past ",
                           gibibytes(bytes_));
  }

  void eliminate(const std::vector<int>& order) {
    const std::vector<int> position = positions_in(order);
    buckets_.reserve(order.size());
    for (const int variable : order) buckets_.push_back({variable});
    const auto deliver = [&](std::size_t r) {
      const Relation& relation = relations_[r];
      if (relation.costs.empty() || relation.scope.empty()) cost_ += merge_all<MinSum>(relation.costs);
      if (!relation.scope.empty()) buckets_[position[first_eliminated(relation.scope, position)]].inputs.push_back(r);
    };
    for (std::size_t r = 0; r < relations_.size(); ++r) deliver(r);
    for (std::size_t k = 0; k < buckets_.size() && cost_ < infinity; ++k) {
      Relation message = project(join(buckets_[k]), buckets_[k]);
      buckets_[k].message = relations_.size();
      relations_.push_back(std::move(message));
      deliver(buckets_[k].message);
    }
  }

  /// The widest relations come first, so that the others mostly filter their rows.
  [[nodiscard]] Relation join(Bucket& bucket) {
    sort_by(bucket.inputs, [&](std::size_t r) { return -static_cast<double>(relations_[r].scope.size()); });
    Relation joint{{}, {}, {0}};
    for (std::size_t i = 0; i < bucket.inputs.size(); ++i) {
      const Relation& next = relations_[bucket.inputs[i]];
      Key left{&joint};
      Key right{&next};
      std::vector<int> added;
      Relation wider{joint.scope, {}, {}};
      for (int column = 0; column < std::ssize(next.scope); ++column) {
        const int shared = column_of(joint, next.scope[column]);
        if (shared >= 0) {
          left.columns.push_back(shared);
          right.columns.push_back(column);
        } else {
          added.push_back(column);
          wider.scope.push_back(next.scope[column]);
        }
      }
      const std::vector<int> order = right.sorted_rows();
      std::vector<int> sources;
      for (int r = 0; r < std::ssize(joint.costs); ++r) {
        auto match =
            std::partition_point(order.begin(), order.end(), [&](int s) { return right.compare(s, left, r) < 0; });
        for (; match != order.end() && right.compare(*match, left, r) == 0; ++match) {
          count(1, wider.scope.size() + i);
          const double cost = joint.costs[r] + next.costs[*match];
          if (cost == infinity) continue;  // Huge costs that stand in for +inf have overflowed.
          wider.costs.push_back(cost);
          wider.rows.insert(wider.rows.end(), joint.row(r), joint.row(r + 1));
          for (const int column : added) wider.rows.push_back(next.row(*match)[column]);
          sources.insert(sources.end(), bucket.sources.begin() + r * i, bucket.sources.begin() + (r + 1) * i);
          sources.push_back(*match);
        }
      }
      joint = std::move(wider);
      bucket.sources = std::move(sources);
    }
    return joint;
  }

  /// Merges the rows that differ only in the bucket's variable.
  [[nodiscard]] Relation project(Relation joint, Bucket& bucket) const {
    const int own = column_of(joint, bucket.variable);
    Key rest{&joint};
    Relation message;
    for (int column = 0; column < std::ssize(joint.scope); ++column) {
      if (column == own) continue;
      rest.columns.push_back(column);
      message.scope.push_back(joint.scope[column]);
    }
    bucket.targets.resize(joint.costs.size());
    bucket.labels.resize(joint.costs.size());
    for (int last = -1; const int r : rest.sorted_rows()) {
      if (last < 0 || rest.compare(last, rest, r) != 0) {
        for (const int column : rest.columns) message.rows.push_back(joint.row(r)[column]);
        message.costs.push_back(infinity);
      }
      double& cost = message.costs.back();
      cost = query_ == Query::minimum ? std::min(cost, joint.costs[r]) : SumProduct::merge(cost, joint.costs[r]);
      bucket.targets[last = r] = static_cast<int>(message.costs.size() - 1);
      bucket.labels[r] = joint.row(r)[own];
    }
    bucket.costs = std::move(joint.costs);
    return message;
  }

  Query query_;
  Run& run_;
  double cost_;
  double bytes_ = 0, most_bytes_ = infinity;
  std::vector<int> labels_;
  std::vector<Relation> relations_;  // The unaries, the factors, and then the messages.
  std::vector<Bucket> buckets_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
