// The factor graph: variables, unary costs, and batches of factors that share potentials.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "quadrille/core/concepts.hpp"
#include "quadrille/core/values.hpp"
#include "quadrille/graph/batch.hpp"
#include "quadrille/graph/detail/energy.hpp"
#include "quadrille/graph/detail/factor_checker.hpp"
#include "quadrille/graph/variables.hpp"

namespace quadrille {

/// An energy `constant + sum of unaries + sum of weight * potential(scope)`. Unaries, tables and weights are stored as
/// T. The members for variables and unaries are those of the base, in variables.hpp.
///
/// A member that is given bad input throws `InvalidInput`, or `LimitExceeded` past one of `limits`, and leaves the
/// graph as it was. Members that only read do not check their indices. Any number of threads may read one graph.
template <Cost T = double>
class FactorGraph : public detail::base::Variables<T> {
  using Base = detail::base::Variables<T>;
  using Checker = detail::FactorChecker<T>;

 public:
  using Scalar = T;
  using Base::variable_count, Base::label_count;

  FactorGraph() = default;
  FactorGraph(std::int64_t variables, Label labels) { this->add_variables(variables, labels); }
  /// Variables that all have the same candidates.
  FactorGraph(std::int64_t variables, const Candidates& candidates) { this->add_variables(variables, candidates); }
  /// The variables of a volume, with it for their unaries.
  explicit FactorGraph(const CostVolume& volume) : Base(volume) {}

  /// Gives candidates to `count` variables from `first` on, which have as many labels: those of a volume, say. The
  /// graph must have no factors yet.
  void set_candidates(Variable first, std::int64_t count, const Candidates& candidates) {
    detail::require(factor_count_ == 0, "candidates cannot be set once the graph has factors");
    detail::require(first >= 0 && count >= 0 && count <= variable_count() - first, "the ", count, " variables from ",
                    first, " on are out of range: the graph has ", variable_count());
    const auto end = static_cast<Variable>(first + count);
    for (Variable v = first; v < end; ++v) {
      detail::require(label_count(v) == candidates.size(), "variable ", v, " has ", label_count(v),
                      " labels, but there are ", candidates.size(), " candidates");
    }
    if (count > 0) lists_.assign(first, end, candidates);
  }

  void add_constant(double cost) {
    constant_ = detail::checked_cost(constant_ + detail::checked_cost(cost, "the constant"), "the constant");
    if (cost != 0) revision_.change_costs();
  }

  /// Stores a potential for factors to use. Tables go into one array, so a million small ones cost little more than
  /// their entries. A view of another graph's potential is taken as what it shows.
  template <class Given, Potential P = std::remove_cvref_t<Given>>
  PotentialId add_potential(Given&& potential) {
    if constexpr (std::same_as<P, Table>) {
      return add_table(potential.shape(), potential.costs());
    } else if constexpr (std::same_as<P, PotentialView<float>> || std::same_as<P, PotentialView<double>>) {
      if (!potential.is_table()) return add_erased(potential.erased_->shared_from_this());
      return add_table(Shape(potential.shape().begin(), potential.shape().end()), potential.tabulate());
    } else if constexpr (requires { requires Potential<std::remove_cvref_t<decltype(potential.equivalent())>>; }) {
      return add_potential(potential.equivalent());
    } else {
      return add_erased(std::make_shared<detail::Erased<P>>(std::forward<Given>(potential)));
    }
  }

  /// `add_potential(Table(shape, costs))` with no temporary table.
  PotentialId add_table(std::span<const Label> shape, std::span<const double> costs) {
    detail::check_shape(shape);
    detail::check_table_size(shape);
    detail::require(static_cast<double>(costs.size()) == detail::labelling_count(shape), "table: expected ",
                    detail::labelling_count(shape), " values, but got ", costs.size());
    detail::CostRange range = potential_range_;
    for (std::size_t k = 0; k < costs.size(); ++k) range.include(detail::checked_cost<T>(costs[k], "table entry ", k));
    potential_range_ = range;
    // A run of tables with one shape stores it once.
    if (shapes_.size() < shape.size() || !std::equal(shape.begin(), shape.end(), shapes_.end() - shape.size())) {
      append(shapes_, shape);
    }
    append(tables_, costs);
    return add_record({.start = tables_.size() - costs.size(),
                       .shape = shapes_.size() - shape.size(),
                       .entries = static_cast<std::uint32_t>(costs.size()),
                       .arity = static_cast<std::uint32_t>(shape.size())});
  }

  /// Adds one factor. The scope is distinct variables in any order, with the potential's label counts. The weight is
  /// finite and at least 0; 0 switches the factor off, even where its cost is infinite.
  ///
  /// Where a variable has candidates, `Potts` and the truncated distances compare values, and their own label count
  /// plays no part. Every other potential takes labels as positions in the lists.
  void add_factor(PotentialId id, Scope scope, double weight = 1) { add_explicit(id, scope, 1, {&weight, 1}); }
  void add_factor(PotentialId id, std::initializer_list<Variable> scope, double weight = 1) {
    add_factor(id, Scope(scope.begin(), scope.size()), weight);
  }

  /// Adds a factor for each scope: a row each, or one after another. They have one weight, or one each.
  void add_factors(PotentialId id, const Values<Variable>& scopes, double weight = 1) {
    add_explicit(id, scopes.span(), scope_count(id, scopes), {&weight, 1});
  }
  void add_factors(PotentialId id, const Values<Variable>& scopes, const Values<double>& weights) {
    add_explicit(id, scopes.span(), scope_count(id, scopes), weights.span());
  }

  /// Adds a factor at each site of a stencil, storing no scopes. They have one weight, or one each, row by row.
  void add_factors(PotentialId id, const Stencil& stencil, double weight = 1) {
    add_stencil(id, stencil, {&weight, 1});
  }
  void add_factors(PotentialId id, const Stencil& stencil, const Values<double>& weights) {
    Checker::check_rows(weights, stencil);
    add_stencil(id, stencil, weights.span());
  }

  /// Gives the factors of a batch a new weight: one for all, or one each, as `add_factors` takes them. A solver that
  /// keeps its state starts afresh.
  void set_weight(std::size_t index, double weight) { replace_weights(index, {&weight, 1}); }
  void set_weights(std::size_t index, const Values<double>& weights) {
    if (index < batch_count() && batch(index).stencil != nullptr) Checker::check_rows(weights, *batch(index).stencil);
    replace_weights(index, weights.span());
  }

  [[nodiscard]] double constant() const { return constant_; }
  /// Whether any batch is a distance between the values of candidates.
  [[nodiscard]] bool compares_values() const { return compares_values_; }

  [[nodiscard]] std::size_t potential_count() const { return potentials_.size(); }
  [[nodiscard]] PotentialView<T> potential(PotentialId id) const {
    const PotentialRecord& record = potentials_[static_cast<std::size_t>(id)];
    if (record.entries == 0) return PotentialView<T>(*erased_[record.start]);
    return {{shapes_.data() + record.shape, record.arity}, {tables_.data() + record.start, record.entries}};
  }

  [[nodiscard]] std::size_t factor_count() const { return factor_count_; }
  [[nodiscard]] std::size_t batch_count() const { return batches_.size(); }
  /// No batch is empty. Explicit factors that are added one after another with one potential form one batch.
  [[nodiscard]] Batch<T> batch(std::size_t index) const {
    const BatchRecord& record = batches_[index];
    const BatchRecord next = index + 1 < batches_.size() ? batches_[index + 1] : end_record();
    PotentialView<T> shared = potential(record.potential);
    if (record.compares_values) shared.lists_ = &lists_;
    return {record.potential,
            shared,
            record.first_factor,
            next.first_factor - record.first_factor,
            record.stencil < 0 ? nullptr : &stencils_[record.stencil],
            {scopes_.data() + record.scopes, next.scopes - record.scopes},
            {weights_.data() + record.weights, next.weights - record.weights}};
  }

  /// Calls `visit(factor)` for each factor whose weight is not 0. The scope is valid during the call.
  template <std::invocable<const Factor<T>&> Visit>
  void for_each_factor(Visit&& visit) const {
    std::vector<Variable> buffer;
    for (std::size_t b = 0; b < batch_count(); ++b) {
      const Batch<T> factors = batch(b);
      for (std::size_t k = 0; k < factors.size; ++k) {
        if (factors.weight(k) != 0) visit(factors.factor(k, buffer));
      }
    }
  }

  /// See `Graph`.
  template <class Visit>
  void visit_factors(Visit&& visit) const {
    for (std::size_t b = 0; b < batch_count(); ++b) {
      const Batch<T> factors = batch(b);
      if (factors.stencil != nullptr) {
        visit(factors.potential, *factors.stencil, factors.weights);
      } else {
        visit(factors.potential, factors.scopes, factors.weights);
      }
    }
  }

  /// The energy of a labelling, summed in `double`.
  [[nodiscard]] double energy(const Labels& labels) const {
    this->check_labels(labels);
    return detail::total_energy(*this, labels.data(),
                                [](std::size_t pieces, detail::FunctionRef<void(std::size_t)> sum) {
                                  for (std::size_t piece = 0; piece < pieces; ++piece) sum(piece);
                                });
  }

 private:
  friend detail::Inside;
  using Base::lists_, Base::unary_range_, Base::revision_;

  /// A table in `tables_` or, with no entries, an index into `erased_`.
  struct PotentialRecord {
    std::size_t start = 0, shape = 0;
    std::uint32_t entries = 0, arity = 0;
  };

  /// Where a batch starts. It ends where the next one starts.
  struct BatchRecord {
    std::size_t first_factor = 0, scopes = 0, weights = 0;
    PotentialId potential = {};
    std::int32_t stencil : 31 = -1;
    bool compares_values : 1 = false;
  };

  [[nodiscard]] BatchRecord end_record(PotentialId id = {}, std::int32_t stencil = -1, bool by_value = false) const {
    return {factor_count_, scopes_.size(), weights_.size(), id, stencil, by_value};
  }

  /// `values` may lie in `store` itself, as a scope or a table of this graph does.
  template <class Stored, class Given>
  static void append(std::vector<Stored>& store, std::span<const Given> values) {
    std::vector<Stored> larger;
    const std::size_t size = store.size();
    if (size + values.size() > store.capacity()) {
      larger.reserve(std::max(2 * size, size + values.size()));
      larger.assign(store.begin(), store.end());
      store.swap(larger);
    }
    store.resize(size + values.size());
    std::copy(values.begin(), values.end(), store.data() + size);
  }

  template <Cost Weight>
  [[nodiscard]] static double weight_of(std::size_t count, std::span<const Weight> weights) {
    double total = 0;
    for (const double weight : weights) total += weight;
    return weights.size() == 1 ? total * static_cast<double>(count) : total;
  }

  void count_factors(std::size_t count, std::span<const double> weights, bool by_value) {
    total_weight_ += weight_of(count, weights);
    factor_count_ += count;
    revision_.add_parts(count);
    compares_values_ = compares_values_ || by_value;
    if (by_value) potential_range_.include(4.0 * limits::value_dimensions * limits::value_size * limits::value_size);
  }

  void replace_weights(std::size_t index, std::span<const double> weights) {
    detail::require(index < batch_count(), "batch ", index, " is out of range: the graph has ", batch_count());
    const Batch<T> old = batch(index);
    Checker(*this, old.potential, old.first_factor).check_weights(weights, old.size);
    const double others = std::max(0.0, total_weight_ - weight_of(old.size, old.weights));
    const std::size_t stored = old.stencil != nullptr ? weights.size() : old.size;
    const auto start = static_cast<std::ptrdiff_t>(batches_[index].weights);
    if (stored > old.weights.size()) weights_.insert(weights_.begin() + start, stored - old.weights.size(), 0);
    if (stored < old.weights.size())
      weights_.erase(weights_.begin() + start + 1, weights_.begin() + start + std::ssize(old.weights));
    for (std::size_t b = index + 1; b < batch_count() && stored != old.weights.size(); ++b)
      batches_[b].weights += stored - old.weights.size();
    for (std::size_t k = 0; k < stored; ++k) weights_[start + k] = static_cast<T>(weights[weights.size() == 1 ? 0 : k]);
    if (total_weight_ < infinity) total_weight_ = others + weight_of(old.size, weights);
    revision_.change_weights();
  }

  [[nodiscard]] detail::CostRange energy_range() const {
    const double weight = std::min(total_weight_, std::numeric_limits<double>::max());
    detail::CostRange range;
    range.include(constant_);
    return {range.low + variable_count() * unary_range_.low + weight * potential_range_.low,
            range.high + variable_count() * unary_range_.high + weight * potential_range_.high};
  }

  [[nodiscard]] PotentialView<T> checked_potential(PotentialId id) const {
    detail::require(static_cast<std::size_t>(id) < potentials_.size(), "potential ", static_cast<int>(id),
                    " is out of range: the graph has ", potentials_.size());
    return potential(id);
  }

  [[nodiscard]] std::size_t scope_count(PotentialId id, const Values<Variable>& scopes) const {
    const std::size_t arity = checked_potential(id).shape().size();
    detail::require(arity > 0, "a potential on no variables has no scopes to count: use add_factor");
    scopes.require_size((scopes.size() + arity - 1) / arity, arity, "scopes");
    return scopes.size() / arity;
  }

  PotentialId add_record(const PotentialRecord& record) {
    potentials_.push_back(record);
    revision_.add_parts(1);
    return static_cast<PotentialId>(potentials_.size() - 1);
  }

  PotentialId add_erased(std::shared_ptr<const detail::ErasedPotential> potential) {
    const detail::CostRange range = potential->declared().range;
    potential_range_ = {std::min(potential_range_.low, range.low), std::max(potential_range_.high, range.high)};
    erased_.push_back(std::move(potential));
    return add_record({.start = erased_.size() - 1});
  }

  void add_explicit(PotentialId id, std::span<const Variable> scopes, std::size_t count,
                    std::span<const double> weights) {
    const Checker checker(*this, checked_potential(id), factor_count_);
    checker.check_weights(weights, count);
    const bool by_value = checker.check_scopes(scopes, count);
    if (count == 0) return;
    if (batches_.empty() || batches_.back().potential != id || batches_.back().stencil >= 0) {
      batches_.push_back(end_record(id));
    }
    if (by_value) batches_.back().compares_values = true;
    append(scopes_, scopes);
    for (std::size_t k = 0; k < count; ++k) weights_.push_back(static_cast<T>(weights[weights.size() == 1 ? 0 : k]));
    count_factors(count, weights, by_value);
  }

  void add_stencil(PotentialId id, const Stencil& stencil, std::span<const double> weights) {
    const Checker checker(*this, checked_potential(id), factor_count_);
    checker.check_weights(weights, stencil.size());
    const bool by_value = checker.check_sites(stencil);
    if (stencil.size() == 0) return;
    stencils_.push_back(stencil);  // This may move `stencil`, if it is one of the graph's own.
    batches_.push_back(end_record(id, static_cast<std::int32_t>(stencils_.size() - 1), by_value));
    append(weights_, weights);
    count_factors(stencils_.back().size(), weights, by_value);
  }

  double constant_ = 0;

  std::vector<PotentialRecord> potentials_;
  std::vector<Label> shapes_;
  std::vector<T> tables_;
  std::vector<std::shared_ptr<const detail::ErasedPotential>> erased_;

  std::vector<BatchRecord> batches_;
  std::vector<Variable> scopes_;
  std::vector<T> weights_;
  std::vector<Stencil> stencils_;
  std::size_t factor_count_ = 0;

  detail::CostRange potential_range_;
  double total_weight_ = 0;
  bool compares_values_ = false;
};

}  // namespace quadrille
