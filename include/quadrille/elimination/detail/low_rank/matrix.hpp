// The matrices of tensor trains, and their products.
#pragma once

#include <cmath>
#include <concepts>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/detail/config.hpp"
#include "quadrille/core/detail/parallel.hpp"
#include "quadrille/core/types.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

using Eigen::Index;

/// Entries by columns, seen through Eigen's maps. Eigen rounds differently at different addresses, and aligns its own
/// storage as each file's `-march` has it. This starts on a cache line in every build, so results repeat.
template <std::floating_point Real>
class Matrix {
 public:
  using Plain = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::DontAlign>;
  using View = Eigen::Map<Plain, Eigen::Unaligned, Eigen::OuterStride<>>;
  using ConstView = Eigen::Map<const Plain, Eigen::Unaligned, Eigen::OuterStride<>>;
  using Column = Eigen::Map<Eigen::Matrix<Real, Eigen::Dynamic, 1, Eigen::DontAlign>>;

  Matrix() = default;
  /// Of zeros.
  Matrix(Index rows, Index columns) : rows_(rows), columns_(columns), entries_(rows * columns) {}

  [[nodiscard]] static Matrix identity(Index rows, Index columns) {
    Matrix matrix(rows, columns);
    for (Index k = 0; k < std::min(rows, columns); ++k) matrix(k, k) = 1;
    return matrix;
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return columns_; }
  [[nodiscard]] Index size() const { return std::ssize(entries_); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

  /// Reads the same entries with so many rows.
  void reshape(Index rows) {
    rows_ = rows;
    columns_ = size() / rows;
  }

  [[nodiscard]] Real& operator()(Index row, Index column) { return entries_[row + column * rows_]; }
  [[nodiscard]] const Real& operator()(Index row, Index column) const { return entries_[row + column * rows_]; }

  [[nodiscard]] View block(Index row, Index column, Index rows, Index columns) {
    return {entries_.data() + row + column * rows_, rows, columns, Eigen::OuterStride<>(rows_)};
  }
  [[nodiscard]] ConstView read(Index row, Index column, Index rows, Index columns) const {
    return {entries_.data() + row + column * rows_, rows, columns, Eigen::OuterStride<>(rows_)};
  }
  [[nodiscard]] View all() { return block(0, 0, rows_, columns_); }
  [[nodiscard]] ConstView read() const { return read(0, 0, rows_, columns_); }
  /// Of groups of `width` columns.
  [[nodiscard]] ConstView group(Index group, Index width) const { return read(0, group * width, rows_, width); }
  /// A column from `row` down.
  [[nodiscard]] Column below(Index row, Index column) { return {entries_.data() + row + column * rows_, rows_ - row}; }

  /// Divides by the largest magnitude, and returns the log of that: -inf if next to nothing is left.
  double normalize() {
    Column entries(entries_.data(), size());
    const Real largest = entries.cwiseAbs().maxCoeff();
    if (!(largest > 1e-290)) return -infinity;
    entries *= 1 / largest;
    return std::log(largest);
  }

 private:
  Index rows_ = 0, columns_ = 0;
  Buffer<Real> entries_;
};

template <std::floating_point Real>
using ViewOf = typename Matrix<Real>::View;
template <std::floating_point Real>
using ConstViewOf = typename Matrix<Real>::ConstView;

/// Keeps Eigen's products from starting threads of their own, for as long as it lives.
class SerialProducts {
 public:
  SerialProducts(const SerialProducts&) = delete;
  SerialProducts& operator=(const SerialProducts&) = delete;
#ifdef _OPENMP
  SerialProducts() { omp_set_num_threads(1); }
  ~SerialProducts() { omp_set_num_threads(usual_); }

 private:
  int usual_ = omp_get_max_threads();
#else
  SerialProducts() = default;
#endif
};

/// Adds `weight * a * b` to `sum`. All products go through here, so that only one kind is compiled.
template <std::floating_point Real>
void add_product(ViewOf<Real> sum, const ConstViewOf<Real>& a, const ConstViewOf<Real>& b, Real weight = 1) {
  [[maybe_unused]] const SerialProducts serial;
  sum.noalias() += weight * a * b;
}

template <std::floating_point Real>
[[nodiscard]] Matrix<Real> product_of(const ConstViewOf<Real>& a, const ConstViewOf<Real>& b) {
  Matrix<Real> product(a.rows(), b.cols());
  add_product<Real>(product.all(), a, b);
  return product;
}

template <std::floating_point Real>
[[nodiscard]] Matrix<Real> transposed(const ConstViewOf<Real>& matrix) {
  Matrix<Real> result(matrix.cols(), matrix.rows());
  result.all() = matrix.transpose();
  return result;
}

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
