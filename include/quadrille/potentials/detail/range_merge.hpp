// Merges over ranges of labels in logarithmic time, with no subtraction: two uses of a segment tree.
#pragma once

#include <span>
#include <vector>

#include "quadrille/core/detail/semiring.hpp"

namespace quadrille::detail {

/// Node n covers its children 2n and 2n + 1, and the leaves follow all other nodes.
template <Semiring S>
class RangeMerge {
 public:
  /// Prepares `over`.
  void assign(std::span<const double> costs) {
    nodes_.resize(costs.size());
    nodes_.insert(nodes_.end(), costs.begin(), costs.end());
    for (std::size_t n = costs.size(); n-- > 1;) nodes_[n] = S::merge(nodes_[2 * n], nodes_[2 * n + 1]);
  }

  /// The merged costs from `first` to before `end`.
  [[nodiscard]] double over(std::size_t first, std::size_t end) const {
    double total = infinity;
    for_each_cover(first, end, [&](std::size_t n) { total = S::merge(total, nodes_[n]); });
    return total;
  }

  /// Prepares `spread`, for so many labels that all have one cost.
  void reset(std::size_t count, double cost) {
    nodes_.assign(2 * count, infinity);
    nodes_[1] = cost;
  }

  /// Merges a cost into each label from `first` to before `end`.
  void spread(std::size_t first, std::size_t end, double cost) {
    for_each_cover(first, end, [&](std::size_t n) { nodes_[n] = S::merge(nodes_[n], cost); });
  }

  /// Ends the spreading, and returns the cost of each label.
  [[nodiscard]] std::span<const double> collect() {
    for (std::size_t n = 2; n < nodes_.size(); ++n) nodes_[n] = S::merge(nodes_[n], nodes_[n / 2]);
    return std::span(nodes_).last(nodes_.size() / 2);
  }

 private:
  template <std::invocable<std::size_t> Visit>
  void for_each_cover(std::size_t first, std::size_t end, Visit visit) const {
    for (first += nodes_.size() / 2, end += nodes_.size() / 2; first < end; first /= 2, end /= 2) {
      if (first % 2 == 1) visit(first++);
      if (end % 2 == 1) visit(--end);
    }
  }

  std::vector<double> nodes_;
};

}  // namespace quadrille::detail
