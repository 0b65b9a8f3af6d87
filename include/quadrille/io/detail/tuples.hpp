// The sparse tables of .suai and .wcsp files.
#pragma once

#include <span>
#include <vector>

#include "quadrille/io/detail/tokenizer.hpp"
#include "quadrille/potentials/table.hpp"

namespace quadrille::detail {

/// Some labellings with a cost each, and a default for all others.
struct Tuples {
  std::size_t arity = 0;
  double default_cost = 0;
  std::vector<Label> rows = {};
  std::vector<double> costs = {};

  [[nodiscard]] std::span<const Label> row(std::size_t k) const { return std::span(rows).subspan(k * arity, arity); }

  void add(std::span<const Label> labels, double cost) {
    rows.insert(rows.end(), labels.begin(), labels.end());
    costs.push_back(cost);
  }

  /// Whether a table would be about as small as the list.
  [[nodiscard]] bool is_dense(std::span<const Label> shape) const {
    const auto listed = static_cast<double>(costs.size());
    return std::ssize(shape) <= limits::table_arity &&
           labelling_count(shape) <= (arity <= 2 ? 256 + 8 * listed : 2 * listed);
  }

  /// Of repeated rows the last wins.
  [[nodiscard]] std::vector<double> table(std::span<const Label> shape) const {
    std::vector<double> all(static_cast<std::size_t>(labelling_count(shape)), default_cost);
    for (std::size_t k = 0; k < costs.size(); ++k) all[table_index(shape, row(k))] = costs[k];
    return all;
  }

  /// Replaces the rows by `count` from the file. `read_cost()` reads what follows the labels of each.
  template <std::invocable ReadCost>
  void read(Tokenizer& tokens, std::span<const Label> shape, std::int64_t count, const ReadCost& read_cost) {
    arity = shape.size();
    rows.clear();
    costs.clear();
    for (; count > 0; --count) {
      for (const Label labels : shape) rows.push_back(static_cast<Label>(tokens.integer("a label", 0, labels - 1)));
      costs.push_back(read_cost());
    }
  }
};

}  // namespace quadrille::detail
