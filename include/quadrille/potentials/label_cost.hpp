// Label costs (Delong, Osokin, Isack and Boykov, IJCV 2012): a price for using a label at all.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "quadrille/core/values.hpp"
#include "quadrille/potentials/detail/description.hpp"
#include "quadrille/potentials/envelope.hpp"

namespace quadrille {

/// Costs 1 if any of its variables has one of the `priced` labels, and 0 if none has. The factor's weight is the price.
/// It stores only those labels, and its min-sum messages take time arity x labels.
class LabelCost {
 public:
  /// Throws `InvalidInput` for no variables, or a priced label that is out of range.
  QUADRILLE_ON_DEMAND
  LabelCost(int arity, Label labels, Values<Label> priced)
      : arity_(arity), labels_(labels), priced_(std::move(priced).take()) {
    detail::require(arity >= 1, "a label cost needs at least 1 variable, not ", arity);
    detail::require_within(arity, limits::arity, "variables of one potential");
    detail::check_label_count(labels);
    for (const Label label : priced_) {
      detail::require(label >= 0 && label < labels, "the priced label ", label, " is out of range: there are ", labels);
    }
    std::sort(priced_.begin(), priced_.end());
  }

  [[nodiscard]] static std::string_view name() { return "label-cost"; }
  [[nodiscard]] int arity() const { return arity_; }
  [[nodiscard]] Label label_count(int /*position*/ = 0) const { return labels_; }
  /// In increasing order.
  [[nodiscard]] std::span<const Label> priced() const { return priced_; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    const auto is_priced = [&](Label label) { return std::binary_search(priced_.begin(), priced_.end(), label); };
    return std::any_of(labels.begin(), labels.end(), is_priced) ? 1 : 0;
  }

  /// One function, which forbids the priced labels, under a cap of 1.
  [[nodiscard]] Envelope envelope() const {
    Envelope envelope{.cap = 1, .functions = {Envelope::Function{}}};
    for (int i = 0; i < arity_; ++i) {
      for (const Label label : priced_) envelope.functions[0].terms.push_back({i, label, infinity, 0});
    }
    return envelope;
  }

 private:
  int arity_;
  Label labels_;
  std::vector<Label> priced_;
};

template <>
inline detail::Description detail::description_of(const LabelCost& potential) {
  const double terms = static_cast<double>(potential.priced().size()) * potential.arity();
  return {.kind = Description::Kind::label_cost,
          .range = {0, 1},
          .cap = 1,
          .functions = 1,
          .terms = terms,
          .priced = potential.priced()};
}

}  // namespace quadrille
