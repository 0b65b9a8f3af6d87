// An envelope laid out so that changing one label updates the values of all its functions in one vector loop.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "quadrille/potentials/view.hpp"

namespace quadrille::detail {

/// The values of the functions are kept in `width()` doubles: the finite parts, then, if any weight is infinite, how
/// many of those each function has met. So a label can be taken out again.
class FunctionBank {
 public:
  /// The doubles that the values of a potential take, and that its bank does; both 0 if it has none. A potential with
  /// no envelope has none, and nor has one that is too large to write out.
  [[nodiscard]] static std::pair<double, double> sizes(const Description& known, double columns) {
    const bool compact = known.kind == Description::Kind::agreement || known.kind == Description::Kind::label_cost;
    const double weights = compact ? columns : known.functions * columns;
    if (!known.has_envelope || known.functions == 0 || (!compact && weights > 0x1p26)) return {0, 0};
    return {2 * known.functions, 2 * weights + (compact ? 0 : 3 * known.terms)};
  }

  /// Requires `sizes` above 0.
  explicit FunctionBank(const ErasedPotential& potential) {
    const Description& known = potential.description();
    if (known.kind == Description::Kind::agreement) {
      // The weights of label l are a window on one row, whose only 0 falls on function l.
      offsets_.assign(known.agreed.begin(), known.agreed.end());
      origin_ = offsets_.size() - 1;
      stride_ = -1;
      soft_.assign(2 * offsets_.size() - 1, known.slope);
      soft_[origin_] = 0;
    } else if (known.kind == Description::Kind::label_cost) {
      offsets_ = {0};
      soft_.resize(potential.label_count(0));
      for (const Label label : known.priced) soft_[label] = infinity;
    } else {
      stride_ = static_cast<std::ptrdiff_t>(potential.function_count());
      starts_ = label_starts(potential.shape());
      soft_.resize(stride_ * starts_.back());
      potential.for_each_function([&](std::size_t q, double offset, std::span<double> row) {
        offsets_.push_back(offset);
        for (std::size_t k = 0; k < row.size(); ++k) soft_[k * stride_ + q] = row[k];
      });
    }
    count_ = offsets_.size();
    cap_ = starts_.empty() ? known.cap : potential.cap();
    if (known.listed != nullptr) listed_ = offsets_;
    split_off_infinities();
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
    std::copy(offsets_.begin(), offsets_.end(), values);
    for (std::size_t i = 0; i < scope.size(); ++i) add(values, 1, i, labels[scope[i]], values);
  }

  void evaluate(std::span<const Label> labels, double* values) const {
    std::copy(offsets_.begin(), offsets_.end(), values);
    for (std::size_t i = 0; i < labels.size(); ++i) add(values, 1, i, labels[i], values);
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
    for (std::size_t q = 0; q < listed_.size(); ++q) {
      if (hard_.empty() || values[count_ + q] == offsets_[count_ + q]) return listed_[q];
    }
    std::array<double, 4> least = {cap_, cap_, cap_, cap_};  // Side by side, they become vector code.
    const auto value = [&](std::size_t q) { return rank(values, q).first > 0 ? cap_ : values[q]; };
    std::size_t q = 0;
    for (; q + least.size() <= count_; q += least.size()) {
      for (std::size_t k = 0; k < least.size(); ++k) least[k] = std::min(least[k], value(q + k));
    }
    for (; q < count_; ++q) least[0] = std::min(least[0], value(q));
    return std::min({least[0], least[1], least[2], least[3]});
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
  void split_off_infinities() {
    if (std::count(soft_.begin(), soft_.end(), infinity) + std::count(offsets_.begin(), offsets_.end(), infinity) == 0)
      return;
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
  std::vector<double> listed_;  // The cost of each pattern, where one that matches overrules the cap.
};

}  // namespace quadrille::detail
