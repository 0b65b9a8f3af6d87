// Builds the graph of a file without trusting its header. A few bytes can declare a hundred million variables, so
// changes wait until the file has shown data in proportion to what it claims, or has come to a sound end.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"
#include "quadrille/io/detail/fields.hpp"

namespace quadrille::detail {

/// The members are those of `FactorGraph`.
template <Cost T>
class GraphBuilder {
 public:
  explicit GraphBuilder(Tokenizer& tokens) : tokens_(tokens) {}

  [[nodiscard]] Variable variable_count() const { return variables_; }
  [[nodiscard]] std::size_t potential_count() const { return arities_.size(); }
  [[nodiscard]] int arity(PotentialId id) const { return arities_[static_cast<std::size_t>(id)]; }

  void add_variables(std::int64_t count, Label labels) {
    declare_variables(count, labels);
    change([=](FactorGraph<T>& graph) { graph.add_variables(count, labels); });
  }
  void add_variables(std::int64_t count, const std::shared_ptr<const Candidates>& list) {
    declare_variables(count, list->size());
    change([=](FactorGraph<T>& graph) { graph.add_variables(count, *list); });
  }

  void add_constant(double cost) { graph_.add_constant(cost); }

  void add_unary(Variable variable, Label label, double cost) {
    change([=](FactorGraph<T>& graph) { graph.add_unary(variable, label, cost); });
  }

  template <Potential P>
  PotentialId add_potential(P potential) {
    const PotentialId id = declare(potential.arity());
    require_within(static_cast<double>(positions_), limits::listed_labels, "variables of all potentials");
    change([kept = std::move(potential)](FactorGraph<T>& graph) mutable { graph.add_potential(std::move(kept)); });
    return id;
  }

  PotentialId add_table(std::span<const Label> shape, std::span<const double> costs) {
    if (waits()) return add_potential(Table(Shape(shape.begin(), shape.end()), costs));
    graph_.add_table(shape, costs);
    return declare(static_cast<int>(shape.size()));
  }

  void add_factor(PotentialId id, Scope scope, double weight = 1) {
    if (!waits()) return graph_.add_factor(id, scope, weight);
    change([=, kept = std::vector(scope.begin(), scope.end())](FactorGraph<T>& graph) {
      graph.add_factor(id, kept, weight);
    });
  }

  void add_factors(PotentialId id, const Stencil& stencil, std::vector<double> weights) {
    change([=, kept = Values<double>(std::move(weights))](FactorGraph<T>& graph) {
      graph.add_factors(id, stencil, kept);
    });
  }

  /// A table on a scope. One on a single variable becomes its unaries, and one on none the constant.
  void add_costs(Scope scope, std::span<const Label> shape, std::span<const double> costs) {
    if (scope.empty()) return add_constant(costs.front());
    if (scope.size() > 1) return add_factor(add_table(shape, costs), scope);
    for (Label label = 0; label < shape.front(); ++label) add_unary(scope.front(), label, costs[label]);
  }

  /// Counts table entries that the file gives by repetition, so that a few bytes cannot ask for any amount of memory.
  void count_repeated_entries(double entries) {
    require_within(repeated_entries_ += entries, limits::table_entries, "table entries given by repetition");
  }

  /// Requires the end of the file.
  [[nodiscard]] FactorGraph<T> finish() && {
    tokens_.expect_end();
    catch_up();
    return std::move(graph_);
  }

 private:
  struct Change {
    std::int64_t line;
    std::function<void(FactorGraph<T>&)> apply;
  };

  void declare_variables(std::int64_t count, Label labels) {
    require_within(static_cast<double>(variables_ + count), limits::variables, "variables");
    require_within(static_cast<double>(labels_ += count * labels), limits::listed_labels, "labels of all variables");
    variables_ += static_cast<Variable>(count);
  }

  PotentialId declare(int arity) {
    positions_ += arity;
    arities_.push_back(arity);
    return static_cast<PotentialId>(arities_.size() - 1);
  }

  /// Whether changes have to wait. If not, the graph is up to date.
  [[nodiscard]] bool waits() {
    constexpr std::int64_t free_labels = 1 << 20;
    constexpr std::int64_t labels_for_a_token = 64;
    if (labels_ + positions_ > free_labels + labels_for_a_token * tokens_.taken()) return true;
    if (!waiting_.empty()) catch_up();
    return false;
  }

  template <std::invocable<FactorGraph<T>&> Apply>
  void change(Apply apply) {
    if (!waits()) return apply(graph_);
    waiting_.push_back({tokens_.line(), std::move(apply)});
  }

  void catch_up() {
    for (Change& next : std::exchange(waiting_, {})) tokens_.located([&] { next.apply(graph_); }, next.line);
  }

  Tokenizer& tokens_;
  FactorGraph<T> graph_;
  std::vector<Change> waiting_;
  std::vector<int> arities_;
  Variable variables_ = 0;
  std::int64_t labels_ = 0, positions_ = 0;
  double repeated_entries_ = 0;
};

/// The variables of a format that lists each label count, and the scopes over them.
class ListedVariables {
 public:
  template <Cost T>
  void read(Tokenizer& tokens, std::int64_t count, GraphBuilder<T>& graph) {
    for (; count > 0; --count) graph.add_variables(1, labels_.emplace_back(read_label_count(tokens)));
    last_factor_.assign(labels_.size(), -1);
  }

  /// Appends to `scopes`. Each call takes another `factor`.
  void read_scope(Tokenizer& tokens, std::int64_t factor, std::int64_t size, std::vector<Variable>& scopes) {
    for (; size > 0; --size) {
      const Variable variable = read_int(tokens, "a variable");
      require(variable < std::ssize(labels_), "factor ", factor, ": variable ", variable,
              " is out of range: the model has ", labels_.size());
      require(std::exchange(last_factor_[variable], factor) != factor, "factor ", factor, ": variable ", variable,
              " is twice in the scope");
      scopes.push_back(variable);
    }
  }

  /// Valid until the next call.
  [[nodiscard]] const Shape& shape_of(Scope scope) {
    shape_.clear();
    for (const Variable variable : scope) shape_.push_back(labels_[variable]);
    return shape_;
  }

 private:
  Shape labels_, shape_;
  std::vector<std::int64_t> last_factor_;
};

}  // namespace quadrille::detail
