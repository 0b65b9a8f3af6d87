// The exact minimum of a few tables on a few variables, by depth-first branch and bound.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "quadrille/core/detail/budget.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A set of the region's variables, by their depth in the search.
using DepthSet = std::uint32_t;

/// Solves one region after another in the same memory: `reset`, fill each `table`, and `improve`.
class RegionSolver {
 public:
  /// Starts a region of at most 32 variables, with these label counts.
  void reset(std::span<const Label> label_counts) {
    counts_.assign(label_counts.begin(), label_counts.end());
    tables_.clear();
    costs_.clear();
  }

  /// The table on a set of variables, the deepest fastest, to be added to. It is valid until the next call.
  [[nodiscard]] std::span<double> table(DepthSet set) {
    auto found = std::ranges::find(tables_, set, &Table::set);
    if (found == tables_.end()) {
      std::size_t size = 1;
      for (DepthSet rest = set; rest != 0; rest &= rest - 1) size *= counts_[std::countr_zero(rest)];
      found = tables_.insert(found, {set, costs_.size(), size});
      costs_.resize(costs_.size() + size, 0);
    }
    return std::span(costs_).subspan(found->start, found->size);
  }

  [[nodiscard]] double cost(std::span<const Label> labels) const {
    double total = 0;
    for (const Table& table : tables_) total += costs_[table.start + index(table.set, labels)];
    return total;
  }

  /// Replaces `labels`, whose cost is finite, if others are better by more than rounding. It uses up the tables.
  /// If the run ends it gives the best so far.
  bool improve(std::span<Label> labels, Run& run) {
    run_ = &run;
    const double rounding = 1e-12 * std::abs(cost(labels));
    make_increments();
    limit_ = cost(labels) * (1 - 1e-12) - rounding;
    trial_.assign(counts_.size(), 0);
    rows_.resize(counts_.size());
    best_.clear();
    visits_ = 0;
    descend(0, 0);
    std::ranges::copy(best_, labels.begin());
    return !best_.empty();
  }

 private:
  static constexpr std::size_t visits_between_polls = 1 << 15;

  struct Table {
    DepthSet set;
    std::size_t start, size;
  };

  [[nodiscard]] std::size_t index(DepthSet set, std::span<const Label> labels) const {
    std::size_t at = 0;
    for (; set != 0; set &= set - 1) at = at * counts_[std::countr_zero(set)] + labels[std::countr_zero(set)];
    return at;
  }

  /// Moves the minimum over each table's deepest variable to the table on the others, as mini-buckets do. Then every
  /// cost is at least 0, and is met as early as it can be known.
  void make_increments() {
    by_depth_.resize(counts_.size());
    for (std::size_t depth = counts_.size(); depth-- > 0;) {
      by_depth_[depth].clear();
      const std::size_t labels = counts_[depth];
      for (std::size_t t = 0; t < tables_.size(); ++t) {  // NOLINT(modernize-loop-convert): the list grows
        const Table from = tables_[t];
        if (from.set >> depth != 1) continue;
        const DepthSet above = from.set ^ (DepthSet{1} << depth);
        by_depth_[depth].push_back({above, from.start, from.size});
        const std::span<double> minima = above != 0 ? table(above) : std::span<double>();
        for (std::size_t k = 0; k < from.size / labels; ++k) {
          const std::span<double> row = std::span(costs_).subspan(from.start + k * labels, labels);
          const double least = std::ranges::min(row);
          for (double& cost : row) cost = cost == least ? 0 : cost - least;
          if (above != 0) minima[k] += least;
        }
      }
    }
  }

  void descend(std::size_t depth, double so_far) {
    if (depth == counts_.size()) {
      limit_ = so_far;
      best_ = trial_;
      return;
    }
    if (++visits_ % visits_between_polls == 0 && !run_->poll()) limit_ = -infinity;
    std::vector<double>& row = rows_[depth];
    row.assign(counts_[depth], so_far);
    for (const Table& table : by_depth_[depth]) {
      const double* costs = costs_.data() + table.start + index(table.set, trial_) * row.size();
      for (std::size_t l = 0; l < row.size(); ++l) row[l] += costs[l];
    }
    for (Label l = 0; l < counts_[depth]; ++l) {
      if (row[l] >= limit_) continue;
      trial_[depth] = l;
      descend(depth + 1, row[l]);
    }
  }

  std::vector<Label> counts_, trial_, best_;
  std::vector<Table> tables_;
  std::vector<std::vector<Table>> by_depth_;  // each with the set of its other variables
  std::vector<std::vector<double>> rows_;
  std::vector<double> costs_;
  double limit_ = 0;
  Run* run_ = nullptr;
  std::size_t visits_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
