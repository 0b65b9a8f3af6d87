// Quadratic pseudo-boolean functions: binary variables, with terms on one or two of them.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "quadrille/core/errors.hpp"
#include "quadrille/graph/detail/revision.hpp"
#include "quadrille/potentials/detail/description.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille {

/// The costs of two binary variables at (0,0), (0,1), (1,0) and (1,1).
using PairCosts = std::array<double, 4>;

/// A QPBF. It models `Graph`, so every solver takes it. A term whose costs are 0 or one positive number, as most are,
/// takes two variables and one T.
///
/// A member that is given an index out of range, NaN or -inf throws `InvalidInput` and leaves the function as it was.
template <Cost T = double>
class Qpbf {
 public:
  using Scalar = T;

  explicit Qpbf(std::int64_t variables = 0) { add_variables(variables); }

  /// Appends variables, and returns the first of them. Throws `LimitExceeded` past `limits::variables`.
  Variable add_variables(std::int64_t count) {
    const Variable first = variable_count();
    detail::require(count >= 0, "cannot add ", count, " variables");
    detail::require_within(first + static_cast<double>(count), limits::variables, "variables");
    unaries_.resize(first + count);
    revision_.add_parts(count);
    return first;
  }

  void add_constant(double cost) {
    constant_ = detail::checked_cost(constant_ + cost, "the constant");
    revision_.change_costs();
  }

  void add_unary(Variable variable, double cost0, double cost1) {
    check(variable);
    std::array<T, 2>& costs = unaries_[variable];
    costs = {detail::checked_cost<T>(costs[0] + cost0, "the cost of label 0 of variable ", variable),
             detail::checked_cost<T>(costs[1] + cost1, "the cost of label 1 of variable ", variable)};
    for (const T cost : costs) range_.include(cost);
    revision_.change_costs();
  }

  void add_pairwise(Variable first, Variable second, const PairCosts& costs) {
    check(first);
    check(second);
    detail::require(first != second, "variable ", first, " is twice in a pairwise term");
    std::array<T, 4> table{};
    for (std::size_t k = 0; k < 4; ++k) {
      table[k] = detail::checked_cost<T>(costs[k], "entry ", k, " of the term on variables ", first, " and ", second);
    }
    const T largest = std::ranges::max(table);
    std::size_t pattern = 0;
    bool scaled = largest < infinity;
    for (std::size_t k = 0; k < 4; ++k) {
      pattern |= std::size_t{table[k] != 0} << k;
      scaled = scaled && (table[k] == 0 || (table[k] == largest && largest > 0));
    }
    if (pattern == 0) return;
    if (scaled) {
      scaled_[pattern].scopes.insert(scaled_[pattern].scopes.end(), {first, second});
      scaled_[pattern].weights.push_back(largest);
    } else {
      general_.push_back({{first, second}, table});
    }
    ++term_count_;
    for (const T cost : table) range_.include(cost);
    revision_.add_parts(1);
  }

  [[nodiscard]] Variable variable_count() const { return static_cast<Variable>(unaries_.size()); }
  [[nodiscard]] static Label label_count(Variable /*variable*/) { return 2; }
  [[nodiscard]] T unary(Variable variable, Label label) const { return unaries_[variable][label]; }
  [[nodiscard]] double constant() const { return constant_; }
  /// The number of pairwise terms that are not 0 everywhere.
  [[nodiscard]] std::size_t term_count() const { return term_count_; }

  /// Calls `visit(first, second, costs)` for each pairwise term, in no stated order.
  template <std::invocable<Variable, Variable, const PairCosts&> Visit>
  void for_each_term(Visit&& visit) const {
    for (std::size_t pattern = 0; pattern < scaled_.size(); ++pattern) {
      const auto& [scopes, weights] = scaled_[pattern];
      for (std::size_t k = 0; k < weights.size(); ++k) {
        visit(scopes[2 * k], scopes[2 * k + 1], spread(pattern, weights[k]));
      }
    }
    for (const auto& [scope, table] : general_) {
      visit(scope[0], scope[1], PairCosts{table[0], table[1], table[2], table[3]});
    }
  }

  /// See `Graph`.
  template <class Visit>
  void visit_factors(Visit&& visit) const {
    for (std::size_t pattern = 0; pattern < scaled_.size(); ++pattern) {
      const auto& [scopes, weights] = scaled_[pattern];
      if (!weights.empty()) visit(Table({2, 2}, spread(pattern, 1)), scopes, weights);
    }
    for (const auto& [scope, table] : general_) visit(Table({2, 2}, table), scope, 1.0);
  }

  /// The energy of a labelling, summed in `double`. Throws `InvalidInput` unless it has a 0 or 1 for each variable.
  [[nodiscard]] double energy(const Labels& labels) const {
    detail::require(labels.size() == variable_count(), "expected ", variable_count(), " labels, but got ",
                    labels.size());
    double total = constant_;
    for (Variable v = 0; v < variable_count(); ++v) {
      detail::require(labels[v] == 0 || labels[v] == 1, "label ", labels[v], " is out of range: variable ", v,
                      " has 2");
      total += unary(v, labels[v]);
    }
    for_each_term([&](Variable u, Variable v, const PairCosts& costs) { total += costs[2 * labels[u] + labels[v]]; });
    return total;
  }

 private:
  friend detail::Inside;

  struct ScaledTerms {
    std::vector<Variable> scopes;
    std::vector<T> weights;
  };

  struct GeneralTerm {
    std::array<Variable, 2> scope;
    std::array<T, 4> table;
  };

  [[nodiscard]] static PairCosts spread(std::size_t pattern, double weight) {
    PairCosts costs{};
    for (std::size_t k = 0; k < 4; ++k) costs[k] = (pattern >> k & 1) != 0 ? weight : 0;
    return costs;
  }

  [[nodiscard]] detail::CostRange energy_range() const {
    const auto terms = static_cast<double>(unaries_.size() + term_count_);
    detail::CostRange constant;
    constant.include(constant_);
    return {constant.low + terms * range_.low, constant.high + terms * range_.high};
  }

  void check(Variable variable) const {
    detail::require(variable >= 0 && variable < variable_count(), "variable ", variable,
                    " is out of range: the function has ", variable_count());
  }

  std::vector<std::array<T, 2>> unaries_;
  double constant_ = 0;
  std::array<ScaledTerms, 16> scaled_;  // by the set of entries that are not 0
  std::vector<GeneralTerm> general_;
  std::size_t term_count_ = 0;
  detail::CostRange range_;
  detail::Revision revision_;
};

namespace detail {

/// The costs of a term that is `cost` where the first variable is `a` and the second `b`, and 0 elsewhere.
[[nodiscard]] inline PairCosts corner(int a, int b, double cost) {
  PairCosts costs{};
  costs[2 * a + b] = cost;
  return costs;
}

}  // namespace detail
}  // namespace quadrille
