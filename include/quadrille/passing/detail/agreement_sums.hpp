// Sum-product messages of P^n Potts and robust P^n in `double`, for costs of any size.
//
// A label wins where so few variables dissent from it that its cost is under the cap. If no two labels can win at once,
// the factor's weight is that of the cap, plus a gain for each label that depends only on the count of its dissenters.
// The distribution of that count takes one pass over the variables in each direction.
#pragma once

#include <array>
#include <vector>

#include "quadrille/passing/detail/distance_sums.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// For each label of a P^n potential, the most dissenters with which it wins; -1 if it never does.
QUADRILLE_ON_DEMAND
class Dissent {
 public:
  Dissent(const Description& known, int arity) : arity_(arity), most_(known.agreed.size(), -1) {
    const std::span<const double> costs = known.agreed;
    const auto cheapest = static_cast<std::size_t>(std::min_element(costs.begin(), costs.end()) - costs.begin());
    for (std::size_t l = 0; l < costs.size(); ++l) {
      if (costs[l] >= known.cap || (known.slope == 0 && l != cheapest)) continue;
      // A count that meets the cap to within rounding gains nothing.
      const double at_cap = known.slope < infinity ? (known.cap - costs[l]) / known.slope * (1 - 1e-13) : 1;
      most_[l] = static_cast<int>(std::clamp<double>(std::ceil(at_cap) - 1, 0, arity));
    }
    if (costs.size() != 2 || exclusive()) return;
    // Of two labels, each one's dissenters are the other's voters, so one count says which is cheaper.
    const double even = ((costs[1] - costs[0]) / known.slope + arity) / 2;
    const auto last_for_first = static_cast<int>(std::clamp<double>(std::floor(even), -1, arity));
    most_ = {std::min(most_[0], last_for_first), std::min(most_[1], arity - 1 - last_for_first)};
  }

  [[nodiscard]] int operator[](std::size_t label) const { return most_[label]; }
  [[nodiscard]] int largest() const { return *std::max_element(most_.begin(), most_.end()); }
  /// The numbers that the passes for one label hold.
  [[nodiscard]] double cells() const { return arity_ * (largest() + 5.0); }
  /// Whether `agreement_sums` takes the potential.
  [[nodiscard]] bool suits_sums() const { return exclusive() && (largest() <= 0 || cells() <= limits::enumeration); }

 private:
  [[nodiscard]] bool exclusive() const {
    int first = -1;
    int second = -1;
    for (const int most : most_) {
      second = std::max(second, std::min(first, most));
      first = std::max(first, most);
    }
    return first + second < arity_;
  }

  int arity_;
  std::vector<int> most_;
};

/// The messages of one factor. In weights, that of the cap is 1, and no gain may pass exp(`largest_gain`).
template <Arithmetic A>
class AgreementSums {
 public:
  static constexpr double largest_gain = 300;

  AgreementSums(const Description& known, double weight, std::span<const double> in)
      : known_(known),
        weight_(weight),
        shift_(in_weights ? weight * known.cap : 0),
        labels_(known.agreed.size()),
        positions_(in.size() / labels_),
        shares_(in.size()) {
    for (std::size_t i = 0; i < positions_.size(); ++i)
      positions_[i] = normalise(&in[i * labels_], &shares_[i * labels_]);
  }

  void write(const Dissent<>& dissent, std::span<double> out) {
    // `out` first gets each label's mean gain given that a position agrees with it, and `against_` given that it does
    // not.
    if (dissent.largest() <= 0) {
      find_unanimous_gains(dissent, out);
    } else {
      std::fill(out.begin(), out.end(), A::zero);
      against_.assign(out.size(), A::zero);
      for (std::size_t l = 0; l < labels_; ++l) {
        if (dissent[l] >= 0 && may_matter(l, dissent[l])) find_gains(l, dissent[l], out);
      }
    }
    std::vector<double> after(positions_.size(), 0);
    for (std::size_t i = after.size(); i-- > 1;) after[i - 1] = after[i] + positions_[i].total;
    double before = shift_;
    const double at_cap = A::of(weight_ * known_.cap - shift_);
    for (std::size_t i = 0; i < after.size(); ++i) {
      double* const message = &out[i * labels_];
      if (!against_.empty()) add_other_labels(&against_[i * labels_], message);
      for (std::size_t l = 0; l < labels_; ++l) message[l] = before + after[i] + A::cost(A::plus(at_cap, message[l]));
      before += positions_[i].total;
    }
  }

 private:
  static constexpr bool in_weights = std::same_as<A, InWeights>;
  /// Counts go in groups of so many, whose sums are kept apart, so that their loops become vector code.
  static constexpr std::size_t group = 4;

  struct Position {
    double total = infinity;  // The cost of all its labels together.
    std::size_t best = 0;
    double against_best = A::zero;  // The share of all others.
  };

  /// Keeps a product of two weights from becoming denormal, which is slow. Times any gain, it is negligible.
  [[nodiscard]] static double lifted(double value) { return in_weights ? value + 1e-150 : value; }

  [[nodiscard]] Position normalise(const double* costs, double* shares) const {
    Position position{.best = static_cast<std::size_t>(std::min_element(costs, costs + labels_) - costs)};
    const double least = costs[position.best];
    for (std::size_t l = 0; l < labels_; ++l) {
      const double excess = least < infinity ? costs[l] - least : 0;
      shares[l] = A::of(in_weights ? std::min(excess, 400.0) : excess);
      if (l != position.best) position.against_best = A::plus(position.against_best, shares[l]);
    }
    const double cost = A::cost(A::plus(A::one, position.against_best));
    const double scale = A::of(-cost);
    for (std::size_t l = 0; l < labels_; ++l) shares[l] = lifted(A::times(shares[l], scale));
    return {least + cost, position.best, lifted(A::times(position.against_best, scale))};
  }

  [[nodiscard]] double share_for(std::size_t i, std::size_t label) const { return shares_[i * labels_ + label]; }
  [[nodiscard]] double share_against(std::size_t i, std::size_t label) const {
    return label == positions_[i].best ? positions_[i].against_best : A::minus(A::one, share_for(i, label));
  }

  [[nodiscard]] double gain(std::size_t label, int dissenters) const {
    const double cost = known_.agreed[label] + (dissenters > 0 ? known_.slope * dissenters : 0);
    if constexpr (in_weights) return std::max(0.0, std::expm1(weight_ * (known_.cap - cost)));
    return A::minus(weight_ * cost, weight_ * known_.cap);
  }

  void find_unanimous_gains(const Dissent<>& dissent, std::span<double> out) const {
    std::vector<double> product(labels_);
    const auto multiply_by = [&](std::size_t i) {
      for (std::size_t l = 0; l < labels_; ++l) product[l] = lifted(A::times(product[l], share_for(i, l)));
    };
    for (std::size_t l = 0; l < labels_; ++l) product[l] = dissent[l] == 0 ? gain(l, 0) : A::zero;
    for (std::size_t i = positions_.size(); i-- > 0;) {
      std::copy(product.begin(), product.end(), &out[i * labels_]);
      multiply_by(i);
    }
    std::fill(product.begin(), product.end(), A::one);
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      for (std::size_t l = 0; l < labels_; ++l) out[i * labels_ + l] = A::times(out[i * labels_ + l], product[l]);
      multiply_by(i);
    }
  }

  /// Whether a label's mean gain can be above rounding, by Hoeffding's bound on the chance of so few dissenters.
  [[nodiscard]] bool may_matter(std::size_t label, int most) const {
    if constexpr (!in_weights) return true;
    double too_many = -1.0 - most;
    for (std::size_t i = 0; i < positions_.size(); ++i) too_many += share_against(i, label);
    const double odds = 2 * too_many * too_many / static_cast<double>(positions_.size());
    return too_many <= 0 || odds < weight_ * (known_.cap - known_.agreed[label]) + 40;
  }

  void find_gains(std::size_t label, int most, std::span<double> out) {
    const std::size_t counts = (most + group) / group * group;
    const std::size_t row = counts + 1;
    const std::size_t last = positions_.size() - 1;
    // The mean gain, given so many dissenters up to and with each position.
    ahead_.resize(positions_.size() * row);
    for (int n = 0; n < static_cast<int>(row); ++n) ahead_[last * row + n] = n <= most ? gain(label, n) : A::zero;
    for (std::size_t i = last; i > 0; --i) {
      double* const earlier = &ahead_[(i - 1) * row];
      mix(share_for(i, label), earlier + row, share_against(i, label), earlier + row + 1, counts, earlier);
      earlier[counts] = A::zero;
    }
    // The chance of so many dissenters before a position. It starts after one place, for the count -1.
    std::vector<double> behind(row, A::zero);
    std::vector<double> next = behind;
    behind[1] = A::one;
    for (std::size_t i = 0; i <= last; ++i) {
      out[i * labels_ + label] = dot(&behind[1], &ahead_[i * row], counts);
      against_[i * labels_ + label] = dot(&behind[1], &ahead_[i * row + 1], counts);
      mix(share_for(i, label), &behind[1], share_against(i, label), behind.data(), counts, &next[1]);
      behind.swap(next);
    }
  }

  static void mix(double p, const double* a, double q, const double* b, std::size_t count, double* out) {
    for (std::size_t n = 0; n < count; ++n) out[n] = lifted(A::plus(A::times(p, a[n]), A::times(q, b[n])));
  }

  [[nodiscard]] static double dot(const double* a, const double* b, std::size_t count) {
    std::array<double, group> sums;
    sums.fill(A::zero);
    for (std::size_t n = 0; n < count; n += group) {
      for (std::size_t j = 0; j < group; ++j) sums[j] = A::plus(sums[j], A::times(a[n + j], b[n + j]));
    }
    return A::plus(A::plus(sums[0], sums[1]), A::plus(sums[2], sums[3]));
  }

  /// Adds to each label the gains of all others: of those before it, and of those after.
  void add_other_labels(const double* against, double* message) const {
    double before = A::zero;
    double after = A::zero;
    for (std::size_t l = 0, m = labels_ - 1; l < labels_; ++l, --m) {
      message[l] = A::plus(message[l], before);
      message[m] = A::plus(message[m], after);
      before = A::plus(before, against[l]);
      after = A::plus(after, against[m]);
    }
  }

  const Description& known_;
  double weight_, shift_;  // All costs are counted from `shift_`.
  std::size_t labels_;
  std::vector<Position> positions_;
  std::vector<double> shares_, against_, ahead_;
};

/// See `HasSumMessages`. It takes time variables x labels, times the most dissenters for each label that may win.
QUADRILLE_ON_DEMAND
void agreement_sums(const Description& known, double weight, std::span<const double> in, std::span<double> out) {
  const Dissent<> dissent(known, static_cast<int>(in.size() / known.agreed.size()));
  const double cheapest = *std::min_element(known.agreed.begin(), known.agreed.end());
  if (weight * known.cap < infinity && weight * (known.cap - cheapest) <= AgreementSums<InWeights>::largest_gain) {
    AgreementSums<InWeights>(known, weight, in).write(dissent, out);
  } else {
    AgreementSums<InCosts>(known, weight, in).write(dissent, out);
  }
}

}  // namespace quadrille::detail::QUADRILLE_ISA
