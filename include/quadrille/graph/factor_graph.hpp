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
#include "quadrille/graph/detail/revision.hpp"

namespace quadrille {

/// An energy `constant + sum of unaries + sum of weight * potential(scope)`. Unaries, tables and weights are stored as
/// T.
///
/// A member that is given bad input throws `InvalidInput`, or `LimitExceeded` past one of `limits`, and leaves the
/// graph as it was. Members that only read do not check their indices. Any number of threads may read one graph.
template <Cost T = double>
class FactorGraph {
 public:
  using Scalar = T;

  FactorGraph() = default;
  FactorGraph(std::int64_t variables, Label labels) { add_variables(variables, labels); }

  /// Appends variables whose unaries are 0, and returns the first of them.
  Variable add_variables(std::int64_t count, Label labels) {
    const Variable first = variable_count();
    detail::require(count >= 0, "cannot add ", count, " variables");
    detail::check_label_count(labels);
    const auto more = static_cast<double>(count);
    detail::require_within(first + more, limits::variables, "variables");
    detail::require_within(starts_.back() + more * labels, limits::total_labels, "labels of all variables");
    unaries_.resize(starts_.back() + count * labels, 0);
    starts_.resize(starts_.size() + count);
    for (std::size_t v = first + 1; v < starts_.size(); ++v) starts_[v] = starts_[v - 1] + labels;
    if (count > 0) {
      common_labels_ = first == 0 || common_labels_ == labels ? labels : 0;
      max_labels_ = std::max(max_labels_, labels);
    }
    revision_.add_parts(count);
    return first;
  }
  Variable add_variable(Label labels) { return add_variables(1, labels); }

  void add_constant(double cost) {
    constant_ = detail::checked_cost(constant_ + detail::checked_cost(cost, "the constant"), "the constant");
    if (cost != 0) revision_.change_costs();
  }

  void set_unary(Variable variable, Label label, double cost) {
    check_label(variable, label);
    store_unary(starts_[variable] + label, checked_unary(cost, variable, label));
  }
  void add_unary(Variable variable, Label label, double cost) {
    check_label(variable, label);
    set_unary(variable, label, static_cast<double>(unary(variable, label)) + checked_unary(cost, variable, label));
  }

  /// Sets the cost of every label of every variable: a row for each variable, or all costs one after another.
  void set_unaries(const Values<double>& costs) {
    costs.require_size(common_labels_ > 0 ? variable_count() : 1, common_labels_ > 0 ? common_labels_ : unaries_.size(),
                       "unaries");
    for (Variable v = 0; v < variable_count(); ++v) {
      for (Label l = 0; l < label_count(v); ++l) (void)checked_unary(costs.span()[starts_[v] + l], v, l);
    }
    for (std::size_t k = 0; k < unaries_.size(); ++k) store_unary(k, static_cast<T>(costs.span()[k]));
  }

  /// Sets the cost of one label at every pixel from an image: pixel (y, x) takes `image(y, x)`, in any storage order.
  template <class Derived>
  void set_unaries(const Grid& grid, Label label, const Eigen::DenseBase<Derived>& image) {
    detail::require(image.rows() == grid.rows() && image.cols() == grid.columns(), "the image has ", image.rows(),
                    " x ", image.cols(), " pixels, but the grid has ", grid.rows(), " x ", grid.columns());
    std::vector<double> costs = Values<double>(image).take();
    for (Variable k = 0; k < grid.size(); ++k) {
      check_label(grid.first() + k, label);
      costs[k] = checked_unary(costs[k], grid.first() + k, label);
    }
    for (Variable k = 0; k < grid.size(); ++k) store_unary(starts_[grid.first() + k] + label, static_cast<T>(costs[k]));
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
    if (weights.size() > 1 && stencil.size() > 0) {
      weights.require_size(stencil.size() / stencil.row_size(), stencil.row_size(), "weights of the stencil");
    }
    add_stencil(id, stencil, weights.span());
  }

  [[nodiscard]] Variable variable_count() const { return static_cast<Variable>(starts_.size() - 1); }
  [[nodiscard]] Label label_count(Variable variable) const {
    return static_cast<Label>(starts_[variable + 1] - starts_[variable]);
  }
  [[nodiscard]] Label max_label_count() const { return max_labels_; }
  /// The label count that all variables share, or 0 if they differ.
  [[nodiscard]] Label common_label_count() const { return common_labels_; }

  [[nodiscard]] double constant() const { return constant_; }
  [[nodiscard]] T unary(Variable variable, Label label) const { return unaries_[starts_[variable] + label]; }
  [[nodiscard]] std::span<const T> unaries(Variable variable) const {
    return unaries().subspan(starts_[variable], label_count(variable));
  }
  /// All unaries, one variable after another. Those of `variable` start at `label_start(variable)`.
  [[nodiscard]] std::span<const T> unaries() const { return unaries_; }
  [[nodiscard]] std::size_t label_start(Variable variable) const { return starts_[variable]; }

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
    return {record.potential,
            potential(record.potential),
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

  /// Throws `InvalidInput` unless `labels` has a label in range for each variable.
  void check_labels(const Labels& labels) const {
    detail::require(labels.size() == variable_count(), "expected ", variable_count(), " labels, but got ",
                    labels.size());
    for (Variable v = 0; v < variable_count(); ++v) check_label(v, labels[v]);
  }

  /// The energy of a labelling, summed in `double`.
  [[nodiscard]] double energy(const Labels& labels) const {
    check_labels(labels);
    return detail::total_energy(*this, labels.data(),
                                [](std::size_t pieces, detail::FunctionRef<void(std::size_t)> sum) {
                                  for (std::size_t piece = 0; piece < pieces; ++piece) sum(piece);
                                });
  }

 private:
  friend detail::Inside;

  /// A table in `tables_` or, with no entries, an index into `erased_`.
  struct PotentialRecord {
    std::size_t start = 0, shape = 0;
    std::uint32_t entries = 0, arity = 0;
  };

  /// Where a batch starts. It ends where the next one starts.
  struct BatchRecord {
    std::size_t first_factor = 0, scopes = 0, weights = 0;
    PotentialId potential = {};
    std::int32_t stencil = -1;
  };

  [[nodiscard]] BatchRecord end_record(PotentialId id = {}, std::int32_t stencil = -1) const {
    return {factor_count_, scopes_.size(), weights_.size(), id, stencil};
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

  void store_unary(std::size_t index, T cost) {
    if (unaries_[index] != cost) revision_.change_costs();
    unaries_[index] = cost;
    unary_range_.include(cost);
  }

  void count_factors(std::size_t count, std::span<const double> weights) {
    for (const double weight : weights)
      total_weight_ += weights.size() == 1 ? weight * static_cast<double>(count) : weight;
    factor_count_ += count;
    revision_.add_parts(count);
  }

  [[nodiscard]] detail::CostRange energy_range() const {
    const double weight = std::min(total_weight_, std::numeric_limits<double>::max());
    detail::CostRange range;
    range.include(constant_);
    return {range.low + variable_count() * unary_range_.low + weight * potential_range_.low,
            range.high + variable_count() * unary_range_.high + weight * potential_range_.high};
  }

  [[nodiscard]] static T checked_unary(double cost, Variable variable, Label label) {
    return detail::checked_cost<T>(cost, "the cost of label ", label, " of variable ", variable);
  }

  void check_label(Variable variable, Label label) const {
    detail::require(variable >= 0 && variable < variable_count(), "variable ", variable,
                    " is out of range: the graph has ", variable_count());
    detail::require(label >= 0 && label < label_count(variable), "label ", label, " is out of range: variable ",
                    variable, " has ", label_count(variable));
  }

  [[nodiscard]] std::span<const Label> checked_shape(PotentialId id) const {
    detail::require(static_cast<std::size_t>(id) < potentials_.size(), "potential ", static_cast<int>(id),
                    " is out of range: the graph has ", potentials_.size());
    return potential(id).shape();
  }

  void check_position(std::size_t factor, Variable variable, Label labels) const {
    detail::require(variable >= 0 && variable < variable_count(), "factor ", factor, ": variable ", variable,
                    " is out of range: the graph has ", variable_count());
    detail::require(label_count(variable) == labels, "factor ", factor, ": variable ", variable, " has ",
                    label_count(variable), " labels, but the potential expects ", labels);
  }

  void check_scope(std::size_t factor, Scope scope, std::span<const Label> shape) const {
    for (std::size_t i = 0; i < scope.size(); ++i) check_position(factor, scope[i], shape[i]);
    if (std::adjacent_find(scope.begin(), scope.end(), std::greater_equal()) == scope.end()) return;
    if (scope.size() == 2 && scope[0] != scope[1]) return;
    std::vector<Variable> sorted(scope.begin(), scope.end());
    std::sort(sorted.begin(), sorted.end());
    const auto twin = std::adjacent_find(sorted.begin(), sorted.end());
    if (twin != sorted.end()) detail::fail("factor ", factor, ": variable ", *twin, " is twice in the scope");
  }

  void check_weights(std::span<const double> weights, std::size_t count) const {
    detail::require(weights.size() == 1 || weights.size() == count, "expected 1 weight or ", count, ", but got ",
                    weights.size());
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const double weight = weights[k];
      detail::require(weight >= 0 && weight <= std::numeric_limits<T>::max(), "factor ", factor_count_ + k,
                      ": the weight must be finite and at least 0, not ", weight);
      detail::require(weight == 0 || static_cast<T>(weight) > 0, "factor ", factor_count_ + k, ": the weight ", weight,
                      " is too small for float");
    }
  }

  [[nodiscard]] std::size_t scope_count(PotentialId id, const Values<Variable>& scopes) const {
    const std::size_t arity = checked_shape(id).size();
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
    const std::span<const Label> shape = checked_shape(id);
    detail::require(scopes.size() == count * shape.size(), "factor ", factor_count_, ": the scope has ", scopes.size(),
                    " variables, but the potential takes ", shape.size());
    check_weights(weights, count);
    for (std::size_t k = 0; k < count; ++k) {
      check_scope(factor_count_ + k, scopes.subspan(k * shape.size(), shape.size()), shape);
    }
    if (count == 0) return;
    if (batches_.empty() || batches_.back().potential != id || batches_.back().stencil >= 0) {
      batches_.push_back(end_record(id));
    }
    append(scopes_, scopes);
    for (std::size_t k = 0; k < count; ++k) weights_.push_back(static_cast<T>(weights[weights.size() == 1 ? 0 : k]));
    count_factors(count, weights);
  }

  void add_stencil(PotentialId id, const Stencil& stencil, std::span<const double> weights) {
    const std::span<const Label> shape = checked_shape(id);
    detail::require(stencil.deltas().size() == shape.size(), "the stencil has ", stencil.arity(),
                    " offsets, but the potential takes ", shape.size(), " variables");
    const Variable end = stencil.grid().first() + stencil.grid().size();
    detail::require(end <= variable_count(), "the grid needs ", end, " variables, but the graph has ",
                    variable_count());
    check_weights(weights, stencil.size());
    if (stencil.size() == 0) return;
    // Where all positions and all of the grid have one label count, every site fits.
    bool fits = true;
    for (const Label labels : shape) fits = fits && labels == label_count(end - 1);
    for (Variable v = stencil.grid().first(); v < end && common_labels_ == 0; ++v) {
      fits = fits && label_count(v) == label_count(end - 1);
    }
    for (std::size_t k = 0; k < stencil.size() && !fits; ++k) {
      const Variable origin = stencil.origin(k);
      for (std::size_t i = 0; i < shape.size(); ++i)
        check_position(factor_count_ + k, origin + stencil.deltas()[i], shape[i]);
    }
    stencils_.push_back(stencil);  // This may move `stencil`, if it is one of the graph's own.
    batches_.push_back(end_record(id, static_cast<std::int32_t>(stencils_.size() - 1)));
    append(weights_, weights);
    count_factors(stencils_.back().size(), weights);
  }

  std::vector<std::uint32_t> starts_ = {0};
  Label common_labels_ = 0;
  Label max_labels_ = 0;
  std::vector<T> unaries_;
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

  detail::CostRange unary_range_, potential_range_;  // Of all that were ever stored.
  double total_weight_ = 0;
  detail::Revision revision_;
};

}  // namespace quadrille
