// The definitions of wcsp_reader.hpp.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/io/detail/tuples.hpp"
#include "quadrille/io/wcsp_reader.hpp"

namespace quadrille {
namespace detail {

/// Reads the header, and then one function after another.
template <Cost T>
class WcspReader {
 public:
  explicit WcspReader(Tokenizer& tokens) : tokens_(tokens), graph_(tokens) {}

  [[nodiscard]] WcspModel<T> read() && {
    tokens_.located([&] {
      tokens_.name("the problem's name");
      const std::int64_t variables = tokens_.count("a variable count", limits::variables);
      tokens_.integer("the largest label count");
      const std::int64_t functions = tokens_.integer("a function count");
      upper_bound_ = tokens_.number("an upper bound");
      require(upper_bound_ >= 0, "the upper bound ", upper_bound_, " is negative");
      variables_.read(tokens_, variables, graph_);
      for (std::int64_t index = 0; index < functions; ++index) read_function(index);
    });
    return {std::move(graph_).finish(), upper_bound_};
  }

 private:
  /// Tuples, and the potential that they gave on the label counts of their last use.
  struct Function {
    Tuples tuples;
    Shape shape = {};
    std::optional<PotentialId> potential = {};
  };

  [[nodiscard]] double as_cost(double number) const {
    require(number >= 0, "the cost ", number, " is negative");
    return number >= upper_bound_ ? infinity : number;
  }

  void read_function(std::int64_t index) {
    const std::int64_t arity = tokens_.count("an arity", limits::arity, -limits::arity);
    scope_.clear();
    variables_.read_scope(tokens_, index, std::abs(arity), scope_);
    const Shape& shape = variables_.shape_of(scope_);
    const double default_cost = tokens_.number("a default cost");
    if (default_cost == -1) {
      tokens_.fail<Unsupported>("function ", index, " is the keyword constraint '",
                                Tokenizer::printable(tokens_.peek()),
                                "', which cannot be read: list its tuples instead");
    }
    const double checked_default = as_cost(default_cost);
    const std::int64_t count = tokens_.integer("a tuple count", std::numeric_limits<int>::min());
    if (count >= 0) {
      own_.potential.reset();
      own_.tuples.default_cost = checked_default;
      own_.tuples.read(tokens_, shape, count, [&] { return as_cost(tokens_.number("a tuple's cost")); });
    }
    require(-count <= std::ssize(shared_), "shared function ", -count, " is not defined");
    Function& function = count >= 0 ? own_ : shared_[-count - 1];
    require(function.tuples.arity == shape.size(), "shared function ", -count, " takes ", function.tuples.arity,
            " variables, not ", shape.size());
    add(function, shape);
    if (arity < 0) shared_.push_back(Function(function));
  }

  void add(Function& function, const Shape& shape) {
    if (function.potential && function.shape == shape) return graph_.add_factor(*function.potential, scope_);
    const Tuples& tuples = function.tuples;
    for (std::size_t k = 0; k < tuples.costs.size(); ++k) {
      require(std::ranges::equal(tuples.row(k), shape, std::less()), "a shared function has a label out of range here");
    }
    const bool dense = tuples.is_dense(shape);
    if (dense && shape.size() < 2) return graph_.add_costs(scope_, shape, tuples.table(shape));
    function.shape = shape;
    function.potential =
        dense ? graph_.add_table(shape, tuples.table(shape)) : graph_.add_potential(as_patterns(tuples, shape));
    graph_.add_factor(*function.potential, scope_);
  }

  /// Of repeated tuples the last wins.
  [[nodiscard]] static Patterns as_patterns(const Tuples& tuples, const Shape& shape) {
    std::vector<std::size_t> order(tuples.costs.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    const auto precedes = [&](std::size_t a, std::size_t b) {
      return std::ranges::lexicographical_compare(tuples.row(a), tuples.row(b));
    };
    std::sort(order.begin(), order.end(),
              [&](std::size_t a, std::size_t b) { return a < b ? !precedes(b, a) : precedes(a, b); });
    std::vector<Label> rows;
    std::vector<double> costs;
    for (std::size_t k = 0; k < order.size(); ++k) {
      if (k + 1 < order.size() && !precedes(order[k], order[k + 1])) continue;
      rows.insert(rows.end(), tuples.row(order[k]).begin(), tuples.row(order[k]).end());
      costs.push_back(tuples.costs[order[k]]);
    }
    return {shape, std::move(rows), std::move(costs), tuples.default_cost};
  }

  Tokenizer& tokens_;
  GraphBuilder<T> graph_;
  ListedVariables variables_;
  double upper_bound_ = infinity;
  std::vector<Variable> scope_;
  Function own_;
  std::vector<Function> shared_;
};

}  // namespace detail

// NOLINTNEXTLINE(misc-definitions-in-headers): where it is not inline, only src/io.cpp includes this.
QUADRILLE_INLINE void apply_upper_bound(Solution& solution, double upper_bound) {
  if (solution.energy < upper_bound) return;
  if (solution.status == Status::exact || solution.lower_bound >= upper_bound) solution.lower_bound = infinity;
  solution.energy = infinity;
  detail::judge(solution);
}

template <Cost T>
WcspModel<T> read_wcsp(std::istream& in, const std::string& name) {
  detail::Tokenizer tokens(in, name);
  return detail::WcspReader<T>(tokens).read();
}

}  // namespace quadrille
