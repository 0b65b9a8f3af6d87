// An envelope laid out so that changing one label updates the values of all its functions in one vector loop.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/potentials/label_cost.hpp"
#include "quadrille/potentials/pn_potts.hpp"
#include "quadrille/potentials/view.hpp"

namespace quadrille::detail {

/// The values of the functions are kept in `width()` doubles: the finite parts, then, if any weight is infinite, how
/// many of those each function has met. So a label can be taken out again.
class FunctionBank {
 public:
  /// None for a potential with no envelope, or with one too large to write out.
  template <Cost T>
  [[nodiscard]] static std::optional<FunctionBank> of(const PotentialView<T>& potential) {
    if (!potential.has_envelope()) return std::nullopt;
    if (const auto* agreement = potential.template as<PnPotts>()) return FunctionBank(*agreement);
    if (const auto* price = potential.template as<LabelCost>()) return FunctionBank(*price);
    const Envelope envelope = potential.envelope();
    std::vector<std::size_t> starts = label_starts(potential.shape());
    if (envelope.functions.empty() || envelope.functions.size() > max_weights / starts.back()) return std::nullopt;
    return FunctionBank(envelope, std::move(starts));
  }

  [[nodiscard]] std::size_t width() const { return offsets_.size(); }
  [[nodiscard]] double cap() const { return cap_; }

  /// `hard` stands in for +inf.
  [[nodiscard]] double offset(std::size_t q, double hard) const {
    return !hard_.empty() && offsets_[count_ + q] > 0 ? hard : offsets_[q];
  }
  [[nodiscard]] double weight(std::size_t q, std::size_t position, Label label, double hard) const {
    const std::size_t k = column(position, label) + q;
    return !hard_.empty() && hard_[k] > 0 ? hard : soft_[k];
  }

  void evaluate(Scope scope, const Label* labels, double* values) const {
    std::ranges::copy(offsets_, values);
    for (std::size_t i = 0; i < scope.size(); ++i) add(values, 1, i, labels[scope[i]], values);
  }

  /// out = values + sign * the weights of one label.
  void add(const double* values, double sign, std::size_t position, Label label, double* out) const {
    const std::size_t first = column(position, label);
    const std::size_t count = count_;
    const double* soft = soft_.data() + first;
    for (std::size_t q = 0; q < count; ++q) out[q] = values[q] + sign * soft[q];
    if (hard_.empty()) return;
    const double* hard = hard_.data() + first;
    for (std::size_t q = 0; q < count; ++q) out[count + q] = values[count + q] + sign * hard[q];
  }

  [[nodiscard]] double cost(const double* values) const {
    const Pack<double> cap = broadcast(cap_);
    Pack<double> pack = cap;
    std::size_t q = 0;
    for (; q + lanes<double> <= count_; q += lanes<double>) {
      const Pack<double> soft = load(values + q);
      pack = vmin(pack, hard_.empty() ? soft : load(values + count_ + q) > 0 ? cap : soft);
    }
    double least = reduce_min(pack);
    for (; q < count_; ++q) least = rank(values, q).first > 0 ? least : std::min(least, values[q]);
    return least;
  }

  /// How near a function is to winning: its count of infinite weights, then its finite part.
  [[nodiscard]] std::pair<double, double> rank(const double* values, std::size_t q) const {
    return {hard_.empty() ? 0 : values[count_ + q], values[q]};
  }

  [[nodiscard]] std::size_t best(const double* values) const {
    std::size_t found = 0;
    for (std::size_t q = 1; q < count_; ++q) found = rank(values, q) < rank(values, found) ? q : found;
    return found;
  }

 private:
  static constexpr std::size_t max_weights = std::size_t{1} << 26;

  /// The weights of label l are a window on one row, whose only 0 falls on function l.
  explicit FunctionBank(const PnPotts& potential)
      : count_(potential.costs().size()),
        cap_(potential.cap()),
        origin_(potential.label_count() - 1),
        stride_(-1),
        offsets_(potential.costs().begin(), potential.costs().end()),
        soft_(2 * count_ - 1, potential.slope()) {
    soft_[count_ - 1] = 0;
    split_off_infinities();
  }

  explicit FunctionBank(const LabelCost& potential) : count_(1), cap_(1), offsets_(1), soft_(potential.label_count()) {
    for (const Label label : potential.priced()) soft_[label] = infinity;
    split_off_infinities();
  }

  FunctionBank(const Envelope& envelope, std::vector<std::size_t> starts)
      : count_(envelope.functions.size()),
        cap_(envelope.cap),
        stride_(static_cast<std::ptrdiff_t>(count_)),
        starts_(std::move(starts)),
        soft_(count_ * starts_.back()) {
    std::vector<double> row(starts_.back());
    for (std::size_t q = 0; q < count_; ++q) {
      offsets_.push_back(envelope.functions[q].offset);
      dense_weights(envelope.functions[q], starts_, row);
      for (std::size_t k = 0; k < row.size(); ++k) soft_[k * count_ + q] = row[k];
    }
    split_off_infinities();
  }

  void split_off_infinities() {
    if (std::ranges::count(soft_, infinity) + std::ranges::count(offsets_, infinity) == 0) return;
    const auto take = [](double& value) {
      if (value < infinity) return 0.0;
      value = 0;
      return 1.0;
    };
    for (double& value : soft_) hard_.push_back(take(value));
    offsets_.resize(2 * count_);
    for (std::size_t q = 0; q < count_; ++q) offsets_[count_ + q] = take(offsets_[q]);
  }

  [[nodiscard]] std::size_t column(std::size_t position, Label label) const {
    return (starts_.empty() ? origin_ : starts_[position] * count_) + label * stride_;
  }

  std::size_t count_;
  double cap_;
  std::size_t origin_ = 0;
  std::ptrdiff_t stride_ = 1;
  std::vector<std::size_t> starts_;  // empty where all positions are alike
  std::vector<double> offsets_, soft_, hard_;
};

}  // namespace quadrille::detail
