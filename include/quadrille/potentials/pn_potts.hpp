// The P^n Potts potential (Kohli, Kumar and Torr, CVPR 2007) and its robust form (Kohli, Ladicky and Torr, CVPR 2008).
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/core/values.hpp"
#include "quadrille/potentials/detail/description.hpp"
#include "quadrille/potentials/envelope.hpp"

namespace quadrille {

/// Asks a clique to agree on one label: `min(cap, min over l of costs[l] + slope * count of variables not at l)`.
/// With the default slope of +inf it is the P^n Potts potential, and with a finite one the robust P^n potential. It
/// stores one number for each label, and its min-sum messages take time arity x labels.
class PnPotts {
 public:
  /// Throws `InvalidInput` for NaN, -inf, a negative slope or no variables.
  PnPotts(int arity, Values<double> costs, double cap, double slope = infinity)
      : arity_(arity), costs_(std::move(costs).take()), cap_(detail::checked_cost(cap, "the cap")), slope_(slope) {
    detail::require(arity >= 1, "a P^n potential needs at least 1 variable, not ", arity);
    detail::require_within(arity, limits::arity, "variables of one potential");
    detail::require(slope >= 0, "the slope of a P^n potential must be at least 0, not ", slope);
    detail::check_label_count(std::ssize(costs_));
    for (Label l = 0; l < label_count(); ++l) costs_[l] = detail::checked_cost(costs_[l], "the cost of label ", l);
  }

  [[nodiscard]] static std::string_view name() { return "pn-potts"; }
  [[nodiscard]] int arity() const { return arity_; }
  [[nodiscard]] Label label_count(int /*position*/ = 0) const { return static_cast<Label>(costs_.size()); }
  [[nodiscard]] std::span<const double> costs() const { return costs_; }
  [[nodiscard]] double cap() const { return cap_; }
  [[nodiscard]] double slope() const { return slope_; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    std::vector<int> others(costs_.size(), arity_);
    for (const Label label : labels) --others[label];
    double least = cap_;
    for (Label l = 0; l < label_count(); ++l)
      least = std::min(least, costs_[l] + (others[l] > 0 ? slope_ * others[l] : 0));
    return least;
  }

  void min_messages(double weight, std::span<const double> in, std::span<double> out) const {
    const std::size_t labels = costs_.size();
    const double step = weight * slope_;
    // sums[l] runs over positions for the function of label l, and sums[labels] for the cap.
    std::vector<double> sums(labels + 1, 0);
    const auto add_position = [&](std::size_t i) {
      const std::span<const double> costs = in.subspan(i * labels, labels);
      const double least = *std::min_element(costs.begin(), costs.end());
      for (std::size_t l = 0; l < labels; ++l) sums[l] += std::min(costs[l], least + step);
      sums[labels] += least;
    };
    std::vector<double> cap_after(arity_);
    for (std::size_t i = arity_; i-- > 0;) {
      std::copy_n(sums.begin(), labels, &out[i * labels]);
      cap_after[i] = sums[labels];
      add_position(i);
    }
    for (std::size_t l = 0; l < labels; ++l) sums[l] = weight * costs_[l];
    sums[labels] = weight * cap_;
    for (std::size_t i = 0; i < cap_after.size(); ++i) {
      const std::span<double> message = out.subspan(i * labels, labels);
      double ceiling = sums[labels] + cap_after[i];
      for (std::size_t l = 0; l < labels; ++l) {
        message[l] += sums[l];
        ceiling = std::min(ceiling, message[l] + step);
      }
      for (double& cost : message) cost = std::min(cost, ceiling);
      add_position(i);
    }
  }

  /// One function for each label, with one term for each variable.
  [[nodiscard]] Envelope envelope() const {
    Envelope envelope{.cap = cap_, .functions = std::vector<Envelope::Function>(costs_.size())};
    for (Label l = 0; l < label_count(); ++l) {
      envelope.functions[l].offset = costs_[l];
      for (int i = 0; i < arity_; ++i) envelope.functions[l].terms.push_back({i, l, 0, slope_});
    }
    return envelope;
  }

 private:
  int arity_;
  std::vector<double> costs_;
  double cap_;
  double slope_;
};

template <>
inline detail::Description detail::description_of(const PnPotts& potential) {
  Description description{.kind = Description::Kind::agreement,
                          .slope = potential.slope(),
                          .cap = potential.cap(),
                          .functions = 1.0 * potential.label_count(),
                          .terms = 1.0 * potential.label_count() * potential.arity(),
                          .agreed = potential.costs()};
  for (const double cost : potential.costs()) description.range.include(cost);
  if (potential.slope() < infinity) description.range.high += potential.slope() * potential.arity();
  description.range.include(potential.cap());
  return description;
}

}  // namespace quadrille
