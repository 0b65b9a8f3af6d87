// The distances between values that a move needs, four at a time.
#pragma once

#include <array>
#include <memory>
#include <numeric>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Where the values of each variable lie. Empty for a graph that compares none.
template <Cost T>
class ValueRows {
 public:
  [[nodiscard]] static double bytes(const FactorGraph<T>& graph) {
    return graph.compares_values() ? 1.0 * sizeof(Row) * graph.variable_count() + 8.0 * graph.max_label_count() : 0;
  }

  explicit ValueRows(const FactorGraph<T>& graph) {
    if (!graph.compares_values()) return;
    labels_ = std::make_shared<std::vector<double>>(graph.max_label_count());
    std::iota(labels_->begin(), labels_->end(), 0);
    const CandidateLists& lists = Inside::candidates(graph);
    rows_.assign(graph.variable_count(), {labels_->data(), 1});
    for (Variable v = 0; v < graph.variable_count(); ++v) {
      const CandidateLists::ListId list = lists.list_of(v);
      if (list != CandidateLists::no_list) rows_[v] = {lists.list_values(list).data(), lists.list_dimensions(list)};
    }
  }

  /// `weight * CandidateLists::cost` at (a0, b0), (a0, b1), (a1, b0) and (a1, b1). It is kept out of the loops that
  /// graphs without values share.
  [[nodiscard, gnu::noinline]] std::array<double, 4> costs(const Description& distance, double weight, Variable u,
                                                           Label a0, Label a1, Variable v, Label b0, Label b1) const {
    const auto [first, dimensions] = rows_[u];
    const double* const second = rows_[v].values;
    if (distance.power == 0 && dimensions == 1) {
      const auto at = [&](Label a, Label b) { return first[a] != second[b] ? weight : 0; };
      return {at(a0, b0), at(a0, b1), at(a1, b0), at(a1, b1)};
    }
    std::array<double, 4> sums{};
    for (int d = dimensions; d-- > 0;) {
      const std::array x = {first[a0 * dimensions + d], first[a1 * dimensions + d]};
      const std::array y = {second[b0 * dimensions + d], second[b1 * dimensions + d]};
      for (std::size_t k = 0; k < 4; ++k) {
        const double gap = std::abs(x[k / 2] - y[k % 2]);
        sums[k] += distance.power == 2 ? gap * gap : gap;
      }
    }
    for (double& sum : sums)
      sum = weight * static_cast<T>(distance.power == 0 ? sum > 0 : std::min(sum, distance.limit));
    return sums;
  }

 private:
  struct Row {
    const double* values;
    int dimensions;
  };

  std::vector<Row> rows_;
  std::shared_ptr<std::vector<double>> labels_;  // The values of a variable without a list. Copies point to them too.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
