// After a mini-bucket pass, a labelling's energy is the pass's bound plus, for each variable, an excess of at least 0:
// what its bucket received, less what it sent. That depends only on the variable and those eliminated after it.
#pragma once

#include <algorithm>
#include <vector>

#include "quadrille/elimination/detail/dense/mini_bucket_pass.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The most entries of a message, up to `enough`, for which a pass takes a small part of `effort` and half of the run's
/// memory; and what that pass costs.
QUADRILLE_ON_DEMAND
[[nodiscard]] std::pair<double, MiniBucketCost<>> affordable_terms(const TableModel& model, double enough,
                                                                   double effort, Run& run) {
  std::pair best(4.0, MiniBucketCost(model, 4, &run));
  while (best.first < enough) {
    MiniBucketCost cost(model, 2 * best.first, &run);
    if (8 * cost.operations() > effort || 2 * cost.bytes(true) > run.memory_left()) break;
    best = {2 * best.first, std::move(cost)};
  }
  return best;
}

/// The excess of one variable. The pass must outlive it.
QUADRILLE_ON_DEMAND
class BucketExcess {
 public:
  BucketExcess() = default;
  BucketExcess(const TableModel& model, const MiniBucketPass<>& pass, int variable) : choices_(model.labels[variable]) {
    const auto add = [&](const DenseTable& table, double sign) {
      for (const int other : table.scope) {
        if (other != variable) strides_.emplace_back(other, stride_of(model.labels, table.scope, other));
      }
      offset_ += sign * table.offset;
      terms_.push_back({table.entries.data(), stride_of(model.labels, table.scope, variable), strides_.size(), sign});
    };
    for (const auto& table : pass.received(variable)) add(*table, 1);
    for (const auto& table : pass.sent(variable)) add(*table, -1);
  }

  /// The operations of one call of `rank`.
  [[nodiscard]] double work() const {
    return static_cast<double>(60 + 2 * strides_.size() + terms_.size() * (8 + choices_.size()));
  }

  /// Each excess with its label, in ascending order. They stand until the next call.
  [[nodiscard]] std::span<const std::pair<double, int>> rank(std::span<const int> labelling) {
    for (int label = 0; label < std::ssize(choices_); ++label) choices_[label] = {offset_, label};
    std::size_t k = 0;
    for (const Term& term : terms_) {
      const double* costs = term.costs;
      for (; k < term.end; ++k) costs += labelling[strides_[k].first] * strides_[k].second;
      for (auto& [excess, label] : choices_) excess += term.sign * costs[label * term.own_stride];
    }
    for (auto& choice : choices_) choice.first = choice.first < infinity ? std::max(0.0, choice.first) : infinity;
    std::sort(choices_.begin(), choices_.end());
    return choices_;
  }

 private:
  /// One table of a bucket. Its strides are those of `strides_` from the last term's `end` on.
  struct Term {
    const double* costs;
    std::size_t own_stride, end;
    double sign;
  };

  std::vector<Term> terms_;
  std::vector<std::pair<int, std::size_t>> strides_;
  double offset_ = 0;
  std::vector<std::pair<double, int>> choices_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
