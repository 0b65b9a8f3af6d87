// The label counts of a potential's variables.
#pragma once

#include <span>
#include <vector>

#include "quadrille/core/errors.hpp"

namespace quadrille {

/// The label count of each position of a potential.
using Shape = std::vector<Label>;

namespace detail {

inline void check_label_count(std::int64_t count) {
  require(count >= 1, "a variable needs at least 1 label, not ", count);
  require_within(static_cast<double>(count), limits::labels, "labels of one variable");
}

/// Checks a shape, and returns the sum of its label counts.
inline std::size_t check_shape(std::span<const Label> shape) {
  require_within(static_cast<double>(shape.size()), limits::arity, "variables of one potential");
  std::size_t total = 0;
  for (const Label count : shape) {
    check_label_count(count);
    total += count;
  }
  require_within(static_cast<double>(total), limits::listed_labels, "labels of one potential's variables");
  return total;
}

/// The number of labellings, which may be far past any integer.
[[nodiscard]] inline double labelling_count(std::span<const Label> shape) {
  double count = 1;
  for (const Label labels : shape) count *= labels;
  return count;
}

/// Steps to the next labelling, the last position fastest. After the last it returns false, with all labels 0.
inline bool next_labelling(std::span<Label> labels, std::span<const Label> shape) {
  for (std::size_t i = labels.size(); i-- > 0;) {
    if (++labels[i] < shape[i]) return true;
    labels[i] = 0;
  }
  return false;
}

/// The base of the potentials that store a shape.
class Shaped {
 public:
  [[nodiscard]] int arity() const { return static_cast<int>(shape_.size()); }
  [[nodiscard]] Label label_count(int position) const { return shape_[position]; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The sum of the label counts.
  [[nodiscard]] std::size_t total_labels() const { return total_labels_; }

 protected:
  explicit Shaped(Shape shape) : shape_(std::move(shape)), total_labels_(check_shape(shape_)) {}

 private:
  Shape shape_;
  std::size_t total_labels_;
};

}  // namespace detail
}  // namespace quadrille
