// What a single table reveals: dead labels, variables that factor out of it, and variables that copy one another.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The rows of a conditional probability table sum to 1 only up to rounding.
inline constexpr double rounding_of_sums = 4e-15;

/// A table seen along one variable: a line is the entries that differ only in that variable's label.
class TableLines {
 public:
  TableLines(std::span<const int> labels, const CostTable& table, int variable)
      : costs_(table.costs), length_(labels[variable]), stride_(stride_of(labels, table.scope, variable)) {}

  [[nodiscard]] std::size_t count() const { return costs_.size() / length_; }
  [[nodiscard]] int length() const { return length_; }
  [[nodiscard]] double at(std::size_t line, int label) const {
    return costs_[(line / stride_ * length_ + label) * stride_ + line % stride_];
  }
  [[nodiscard]] double least(std::size_t line) const {
    double least = infinity;
    for (int label = 0; label < length_; ++label) least = std::min(least, at(line, label));
    return least;
  }
  /// Whether some entry with this label is finite.
  [[nodiscard]] bool supports(int label) const {
    for (std::size_t line = 0; line < count(); ++line) {
      if (at(line, label) != infinity) return true;
    }
    return false;
  }

 private:
  std::span<const double> costs_;
  int length_;
  std::size_t stride_;
};

/// Cuts a table down to the `kept` labels of `variable`. `labels` gives the counts before the cut.
QUADRILLE_ON_DEMAND
void keep_labels(std::span<const int> labels, CostTable& table, int variable, std::span<const int> kept) {
  const std::size_t stride = stride_of(labels, table.scope, variable);
  std::vector<double> costs;
  costs.reserve(table.costs.size() / labels[variable] * kept.size());
  for (std::size_t first = 0; first < table.costs.size(); first += stride * labels[variable]) {
    for (const int label : kept) std::copy_n(&table.costs[first + label * stride], stride, std::back_inserter(costs));
  }
  table.costs = std::move(costs);
}

/// If the table is a function of `variable` plus one of its other variables, leaves the second and returns the first.
/// Each entry is reproduced to `tolerance * max(1, |entry|)`. Some entry must be finite.
QUADRILLE_ON_DEMAND
std::optional<std::vector<double>> factor_out(std::span<const int> labels, CostTable& table, int variable,
                                              double tolerance) {
  const TableLines lines(labels, table, variable);
  SmallVector<double, 4> own;
  SmallVector<double, 4> rest;
  for (std::size_t line = 0; line < lines.count(); ++line) {
    const double least = lines.least(line);
    rest.push_back(least);
    if (least == infinity) continue;
    for (int label = 0; label < lines.length(); ++label) {
      const double cost = lines.at(line, label);
      if (std::cmp_equal(own.size(), label)) own.push_back(cost - least);
      const double rebuilt = least + own[label];
      const bool close = cost != infinity && std::abs(rebuilt - cost) <= tolerance * std::max(1.0, std::abs(cost));
      if (rebuilt != cost && !close) return std::nullopt;
    }
  }
  table.scope.remove(variable);
  table.costs = std::move(rest);
  return own;
}

/// If the table's finite entries pair the labels of `from` and `to` one to one, the label of `to` for each of `from`.
/// Every label of both must have a finite entry.
QUADRILLE_ON_DEMAND
std::optional<std::vector<int>> find_bijection(std::span<const int> labels, const CostTable& table, int from, int to) {
  if (labels[from] != labels[to]) return std::nullopt;
  const std::size_t from_stride = stride_of(labels, table.scope, from);
  const std::size_t to_stride = stride_of(labels, table.scope, to);
  std::vector<int> image(labels[from], -1);
  for (std::size_t i = 0; i < table.costs.size(); ++i) {
    if (table.costs[i] == infinity) continue;
    const int label = static_cast<int>(i / to_stride % labels[to]);
    int& known = image[i / from_stride % labels[from]];
    if (known >= 0 && known != label) return std::nullopt;
    known = label;
  }
  return image;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
