// Arrays of numbers on their way into the library.
#pragma once

#include <iterator>
#include <span>
#include <vector>

#include "quadrille/core/errors.hpp"

namespace quadrille {

/// Numbers to copy from: a braced list, a standard container, or any Eigen array, map or expression. A matrix is read
/// row by row, whatever its storage order.
template <class T>
class Values {
 public:
  Values(std::initializer_list<T> values) : values_(values) {}
  Values(std::vector<T> values) : values_(std::move(values)) {}  // NOLINT(google-explicit-constructor)

  template <class Range>
    requires(!requires { typename Range::Scalar; }) &&
            std::convertible_to<std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>, T>
  Values(const Range& values) : values_(std::begin(values), std::end(values)) {}  // NOLINT(google-explicit-constructor)

  template <class Derived>
  Values(const Eigen::DenseBase<Derived>& values)  // NOLINT(google-explicit-constructor)
      : values_(values.size()), columns_(values.rows() > 1 && values.cols() > 1 ? values.cols() : 0) {
    Eigen::Map<Image<T>>(values_.data(), values.rows(), values.cols()) = values.derived().array().template cast<T>();
  }

  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] std::span<const T> span() const { return values_; }
  [[nodiscard]] std::vector<T> take() && { return std::move(values_); }

  /// Throws `InvalidInput` unless these are `rows` rows of `columns` values. It catches a transposed matrix.
  void require_size(std::size_t rows, std::size_t columns, std::string_view what) const {
    detail::require(size() == rows * columns, what, ": expected ", rows * columns, " values, but got ", size());
    detail::require(columns_ == 0 || columns_ == columns, what, ": expected ", columns, " columns, but got ", columns_);
  }

 private:
  std::vector<T> values_;
  std::size_t columns_ = 0;  // Of a true matrix; 0 for a flat list.
};

}  // namespace quadrille
