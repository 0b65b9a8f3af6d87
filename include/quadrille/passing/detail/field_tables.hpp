// The exact means of tables and of distances between labels. Nothing is subtracted in them.
#pragma once

#include "quadrille/passing/detail/distance_band.hpp"
#include "quadrille/passing/detail/field_term.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// An update takes one pass over the entries that can occur.
template <Cost Entry>
class TableTerm final : public FieldTerm {
 public:
  TableTerm(const FieldFactors& batch, std::span<const Entry> entries)
      : FieldTerm(batch, Link::scope, 2.0 * static_cast<double>(entries.size()),
                  2.0 * static_cast<double>(entries.size())),
        entries_(entries.data()),
        forbids_(std::find(entries.begin(), entries.end(), infinity) != entries.end()) {}

  void add_costs(std::size_t k, std::size_t position, const LabelProbabilities& q, MeanCosts costs) override {
    walk({q, factors.scope(k), position}, 0, 0, factors.weight(k), costs);
  }

  [[nodiscard]] MeanCost mean(std::size_t k, const LabelProbabilities& q,
                              std::vector<double>& /*scratch*/) const override {
    MeanCost total;
    walk({q, factors.scope(k), factors.arity()}, 0, 0, 1, {&total.finite, &total.violation});
    return total;
  }

 private:
  struct Query {
    const LabelProbabilities& q;
    FieldFactors::Variables scope;
    std::size_t held;  // The position that is not averaged over.
  };

  /// Adds `share` times the mean of the entries whose first `depth` labels have the index `prefix`. Past the held
  /// position, `out` starts at its label.
  void walk(const Query& query, std::size_t depth, std::size_t prefix, double share, MeanCosts out) const {
    const std::span<const double> q = query.q[query.scope[depth]];
    prefix *= q.size();
    if (depth + 1 == factors.arity()) return add_row(entries_ + prefix, q, depth == query.held, share, out);
    for (std::size_t l = 0; l < q.size(); ++l) {
      if (depth == query.held) {
        walk(query, depth + 1, prefix + l, share, out.from(l));
      } else if (q[l] > 0) {
        walk(query, depth + 1, prefix + l, share * q[l], out);
      }
    }
  }

  void add_row(const Entry* row, std::span<const double> q, bool held, double share, MeanCosts out) const {
    if (forbids_) {
      for (std::size_t l = 0; l < q.size(); ++l) {
        if (held || q[l] > 0) out.add(held ? l : 0, held ? share : share * q[l], row[l]);
      }
    } else if (held) {
      for (std::size_t l = 0; l < q.size(); ++l) out.finite[l] += share * row[l];
    } else {
      double sum = 0;
      for (std::size_t l = 0; l < q.size(); ++l) sum += q[l] * row[l];
      *out.finite += share * sum;
    }
  }

  const Entry* entries_;
  bool forbids_;
};

/// Potts and the truncated distances, in time linear in the labels.
QUADRILLE_ON_DEMAND
class DistanceTerm final : public FieldTerm {
 public:
  DistanceTerm(const FieldFactors& batch, const Description& known)
      : FieldTerm(batch, Link::scope, 4.0 * batch.shape()[0], 8.0 * batch.shape()[0]),
        band_(known, batch.shape()[0]),
        slope_(known.slope) {}

  void add_costs(std::size_t k, std::size_t position, const LabelProbabilities& q, MeanCosts costs) override {
    const std::span<const double> other = q[factors.scope(k)[1 - position]];
    const double weight = factors.weight(k) * slope_;
    if (band_.reach > 0) return add_means(other, weight, costs.finite);
    const double price = weight * band_.cap;
    for (std::size_t l = 0; l < other.size(); ++l) costs.finite[l] += price * (1 - other[l]);
  }

  [[nodiscard]] MeanCost mean(std::size_t k, const LabelProbabilities& q, std::vector<double>& scratch) const override {
    const FieldFactors::Variables scope = factors.scope(k);
    const std::span<const double> first = q[scope[0]];
    MeanCost total;
    if (band_.reach == 0) {
      const std::span<const double> second = q[scope[1]];
      for (std::size_t l = 0; l < first.size(); ++l) total.finite += first[l] * probability_of_others(second, l);
      return {slope_ * band_.cap * total.finite};
    }
    scratch.assign(first.size(), 0);
    add_means(q[scope[1]], slope_, scratch.data());
    for (std::size_t l = 0; l < first.size(); ++l) total.finite += first[l] * scratch[l];
    return total;
  }

 private:
  /// Sums of probability times distance to the powers 0, 1 and 2, of labels on one side of some label.
  struct Moments {
    double mass = 0, first = 0, second = 0;

    [[nodiscard]] Moments from_farther(double by) const {
      return {mass, first + by * mass, second + by * (2 * first + by * mass)};
    }
  };

  void add_means(std::span<const double> q, double weight, double* out) const {
    add_side(q.data(), 1, weight, out);
    add_side(&q.back(), -1, weight, out + q.size() - 1);
  }

  /// Adds to each label its mean distance from those before it, where labels lie `step` apart. The labels are cut into
  /// blocks as long as the band, so that each label's band is the start of its own block and the end of the last one.
  void add_side(const double* q, std::ptrdiff_t step, double weight, double* out) const {
    const Label labels = factors.shape()[0];
    const Label reach = band_.reach;
    const auto cost = [&](const Moments& sums) { return band_.squared ? sums.second : sums.first; };
    double beyond = 0;
    for (Label start = 0; start < labels; start += reach + 1) {
      const Label end = std::min(labels, start + reach + 1);
      Moments own;
      for (Label a = start; a < end; ++a) {
        if (a > reach) beyond += q[(a - reach - 1) * step];
        out[a * step] += weight * (cost(own) + band_.cap * beyond);
        own.mass += q[a * step];
        own = own.from_farther(1);
      }
      Moments last;
      for (Label back = 1; back <= reach && start > 0; ++back) {
        const double mass = q[(start - back) * step];
        last = {last.mass + mass, last.first + mass * back, last.second + mass * back * back};
        const Label a = start - back + reach;
        if (a < end) out[a * step] += weight * cost(last.from_farther(a - start));
      }
    }
  }

  DistanceBand band_;
  double slope_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
