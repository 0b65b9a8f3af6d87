// Labels with values: the views that see a face, some depths, or flow vectors.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/core/values.hpp"
#include "quadrille/potentials/shape.hpp"

namespace quadrille {

/// The values among which a variable chooses. Its label `l` stands for the list's value `l`, which is a number or a
/// short vector. Between such variables `Potts`, `TruncatedLinear` and `TruncatedQuadratic` compare values.
class Candidates {
 public:
  /// One value after another, or a row for each; in any order. Throws `InvalidInput` for an empty list, a value that
  /// is twice in it, and one that is not finite; and `LimitExceeded` past `limits`.
  explicit Candidates(Values<double> values, int dimensions = 1) : dimensions_(dimensions) {
    detail::require(dimensions >= 1, "a candidate's value needs at least 1 dimension, not ", dimensions);
    detail::require_within(dimensions, limits::value_dimensions, "dimensions of a candidate's value");
    detail::require(values.size() > 0, "a list of candidates is empty");
    values.require_size((values.size() + dimensions - 1) / dimensions, dimensions, "candidates");
    detail::check_label_count(static_cast<std::int64_t>(values.size() / dimensions));
    values_ = std::move(values).take();
    for (std::size_t k = 0; k < values_.size(); ++k) {
      double& number = values_[k];
      detail::require(std::isfinite(number), "the value of candidate ", k / dimensions, " is ",
                      std::isnan(number) ? "NaN" : "infinite");
      detail::require_within(std::abs(number), limits::value_size, "the size of candidate ", k / dimensions);
      number += 0.0;  // Never -0, so that equal values have equal bits.
    }
    check_distinct();
  }
  // NOLINTNEXTLINE(google-explicit-constructor): `add_variable({3})` means 3 labels, so braces must not mean a list
  explicit Candidates(std::initializer_list<double> values) : Candidates(Values<double>(values)) {}

  /// Every vector of whole numbers from `lowest` to `highest`, the last coordinate fastest.
  [[nodiscard]] static Candidates box(const std::vector<int>& lowest, const std::vector<int>& highest) {
    detail::require(lowest.size() == highest.size(), "the corners of a box of candidates have ", lowest.size(), " and ",
                    highest.size(), " dimensions");
    Shape sides;
    for (std::size_t d = 0; d < lowest.size(); ++d) {
      const double side = 1.0 + highest[d] - lowest[d];
      detail::require(side >= 1, "a box of candidates is empty: it runs from ", lowest[d], " to ", highest[d]);
      detail::require_within(side * detail::labelling_count(sides), limits::labels, "labels of one variable");
      sides.push_back(static_cast<Label>(side));
    }
    std::vector<double> values;
    std::vector<Label> site(sides.size());
    for (bool more = true; more; more = detail::next_labelling(site, sides)) {
      for (std::size_t d = 0; d < site.size(); ++d) values.push_back(lowest[d] + site[d]);
    }
    return Candidates(std::move(values), static_cast<int>(sides.size()));
  }

  /// The number of values, and so of labels.
  [[nodiscard]] Label size() const { return static_cast<Label>(values_.size() / dimensions_); }
  [[nodiscard]] int dimensions() const { return dimensions_; }
  /// All values, one after another.
  [[nodiscard]] std::span<const double> values() const { return values_; }

  friend bool operator==(const Candidates&, const Candidates&) = default;

 private:
  void check_distinct() const {
    const auto precedes = [&](Label a, Label b) {
      const auto value = [&](Label label) { return values_.begin() + std::ptrdiff_t{label} * dimensions_; };
      return std::lexicographical_compare(value(a), value(a + 1), value(b), value(b + 1));
    };
    Label ascending = 1;
    while (ascending < size() && precedes(ascending - 1, ascending)) ++ascending;
    if (ascending == size()) return;
    std::vector<Label> order(size());
    std::iota(order.begin(), order.end(), 0);
    std::make_heap(order.begin(), order.end(), precedes);
    std::sort_heap(order.begin(), order.end(), precedes);
    for (std::size_t k = 1; k < order.size(); ++k) {
      detail::require(precedes(order[k - 1], order[k]), "a value is twice in a list: candidates ",
                      std::min(order[k - 1], order[k]), " and ", std::max(order[k - 1], order[k]), " are equal");
    }
  }

  std::vector<double> values_;
  int dimensions_;
};

}  // namespace quadrille
