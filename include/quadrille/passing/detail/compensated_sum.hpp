// A sum whose error does not grow with the number of its terms (Neumaier's form of Kahan's).
#pragma once

#include <cmath>
#include <utility>

namespace quadrille::detail {

class CompensatedSum {
 public:
  explicit CompensatedSum(double first) : sum_(first) {}

  void add(double term) {
    const double before = std::exchange(sum_, sum_ + term);
    lost_ += std::abs(before) >= std::abs(term) ? (before - sum_) + term : (term - sum_) + before;
  }

  [[nodiscard]] double value() const { return std::isfinite(sum_) ? sum_ + lost_ : sum_; }

 private:
  double sum_;
  double lost_ = 0;  // To rounding.
};

}  // namespace quadrille::detail
