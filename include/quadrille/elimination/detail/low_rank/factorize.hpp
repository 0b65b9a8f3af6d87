// Factorizations of a limited rank.
//
// Strong couplings give matrices whose rows and columns differ by many orders of magnitude, and later factors may
// make the small ones large. An SVD blurs all that is below 1e-16 of the largest entry. Householder QR with pivoting
// of both rows and columns keeps each to its own scale (Powell and Reid, 1969), and is many times faster.
#pragma once

#include <Eigen/QR>

#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/elimination/detail/low_rank/matrix.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

/// Counts about so many nanoseconds of work, and throws `Stopped` if the run has ended.
using CountWork = FunctionRef<void(double)>;

/// Applies the reflection that is stored in column `k` of `reflections` to the columns of `target` from `first` on.
template <std::floating_point Real>
void reflect(Matrix<Real>& reflections, Index k, Real coefficient, Matrix<Real>& target, Index first,
             Buffer<Real>& workspace) {
  const Index rows = reflections.rows() - k;
  workspace.resize(target.cols());
  target.block(k, first, rows, target.cols() - first)
      .applyHouseholderOnTheLeft(reflections.below(k + 1, k), coefficient, workspace.data());
}

/// The leading columns of Q, one for each reflection. Its row `k` becomes row `rows[k]`.
template <std::floating_point Real>
[[nodiscard]] Matrix<Real> basis_of(Matrix<Real>& reflections, std::span<const Real> coefficients,
                                    std::span<const int> rows, CountWork count) {
  Matrix<Real> basis = Matrix<Real>::identity(reflections.rows(), std::ssize(coefficients));
  Buffer<Real> workspace;
  for (Index k = basis.cols(); k-- > 0;) {
    count(0.3 * static_cast<double>(basis.size()));
    reflect(reflections, k, coefficients[k], basis, k, workspace);
  }
  Matrix<Real> placed(basis.rows(), basis.cols());
  for (Index k = 0; k < basis.cols(); ++k) {
    for (Index row = 0; row < basis.rows(); ++row) placed(rows[row], k) = basis(row, k);
  }
  return placed;
}

/// The first steps of a QR decomposition with pivoting of rows and columns. Eigen's `ColPivHouseholderQR` neither
/// pivots rows nor stops early.
template <std::floating_point Real>
class PartialQr {
 public:
  /// Takes at least one step, and at most `rank`. The largest entry of `matrix` is about 1.
  PartialQr(Matrix<Real> matrix, Index rank, CountWork count)
      : qr_(std::move(matrix)),
        rows_(variable_range(0, static_cast<int>(qr_.rows()))),
        columns_(variable_range(0, static_cast<int>(qr_.cols()))),
        norms_(qr_.cols()) {
    Real total = 0;
    for (Index column = 0; column < qr_.cols(); ++column) {
      const Real norm = qr_.below(0, column).squaredNorm();
      norms_[column] = {norm, norm};
      total += norm;
    }
    const Index steps = std::min({rank, qr_.rows(), qr_.cols()});
    coefficients_.reserve(steps);
    Buffer<Real> workspace;
    for (Index k = 0; k < steps && pivot(k); ++k) {
      count(100 + 0.3 * static_cast<double>(qr_.size()));
      Real diagonal = 0;
      qr_.below(k, k).makeHouseholderInPlace(coefficients_.emplace_back(), diagonal);
      qr_(k, k) = diagonal;
      reflect(qr_, k, coefficients_.back(), qr_, k + 1, workspace);
      update_norms(k);
    }
    for (Index column = this->rank(); column < qr_.cols(); ++column) dropped_ += norms_[column].left / total;
  }

  [[nodiscard]] Index rank() const { return std::ssize(coefficients_); }
  /// The share of the squared norm that Q R lacks.
  [[nodiscard]] double dropped() const { return dropped_; }
  /// The original number of each column.
  [[nodiscard]] const std::vector<int>& columns() const { return columns_; }

  [[nodiscard]] Matrix<Real> q(CountWork count) { return basis_of<Real>(qr_, coefficients_, rows_, count); }

  /// Column `k` of the pivoted R becomes column `places[k]`.
  [[nodiscard]] Matrix<Real> r(std::span<const int> places) const {
    Matrix<Real> r(rank(), qr_.cols());
    for (Index k = 0; k < qr_.cols(); ++k) std::copy_n(&qr_(0, k), std::min(k + 1, rank()), &r(0, places[k]));
    return r;
  }

 private:
  /// The squared norm of a column below the finished rows: now, and when it was last summed.
  struct Norms {
    Real left, summed;
  };

  static constexpr Real negligible = 1e-240;  // Squares of smaller entries would soon underflow.

  /// Brings the largest column, and its largest entry, to place `k`. Returns false if nothing is left.
  bool pivot(Index k) {
    const Index column = std::ranges::max_element(norms_.begin() + k, norms_.end(), {}, &Norms::left) - norms_.begin();
    if (k > 0 && norms_[column].left <= negligible) return false;
    if (column != k) std::swap_ranges(&qr_(0, k), &qr_(0, k) + qr_.rows(), &qr_(0, column));
    std::swap(norms_[k], norms_[column]);
    std::swap(columns_[k], columns_[column]);
    Index row = k;
    for (Index other = k + 1; other < qr_.rows(); ++other) {
      if (std::abs(qr_(other, k)) > std::abs(qr_(row, k))) row = other;
    }
    for (Index other = 0; other < qr_.cols(); ++other) std::swap(qr_(k, other), qr_(row, other));
    std::swap(rows_[k], rows_[row]);
    return true;
  }

  /// Takes row `k` out of the norms. One that has lost most of its digits by that is summed afresh.
  void update_norms(Index k) {
    for (Index column = k + 1; column < qr_.cols(); ++column) {
      Norms& norms = norms_[column];
      if (norms.summed == 0) continue;
      norms.left -= qr_(k, column) * qr_(k, column);
      if (norms.left > 1e-10 * norms.summed) continue;
      norms.left = norms.summed = qr_.below(k + 1, column).squaredNorm();
    }
  }

  Matrix<Real> qr_;
  std::vector<int> rows_, columns_;
  std::vector<Norms> norms_;
  std::vector<Real> coefficients_;
  double dropped_ = 0;
};

/// Replaces a matrix by the reflections of its QR decomposition, with no pivoting, and returns their coefficients.
template <std::floating_point Real>
[[nodiscard]] std::vector<Real> decompose_in_place(Matrix<Real>& matrix) {
  using Storage = Eigen::Ref<typename Matrix<Real>::Plain>;
  [[maybe_unused]] const SerialProducts serial;
  ViewOf<Real> view = matrix.all();
  const Eigen::HouseholderQR<Storage> qr(view);
  return {qr.hCoeffs().data(), qr.hCoeffs().data() + qr.hCoeffs().size()};
}

/// A matrix as `basis * rest`, where `basis` has orthonormal columns.
template <std::floating_point Real>
struct Factors {
  Matrix<Real> basis, rest;
  double dropped = 0;  ///< At most this share of the squared norm is lost.
};

/// Factors with at most `rank` columns in the basis. The largest entry of `matrix` is about 1.
///
/// Where that truncates, the basis comes from a second QR, of the first one's R. This is the QLP decomposition
/// (Stewart, 1999), whose subspaces are close to those of the SVD.
template <std::floating_point Real>
[[nodiscard]] Factors<Real> factorize(Matrix<Real> matrix, Index rank, CountWork count) {
  if (std::min(matrix.rows(), matrix.cols()) <= rank) {
    PartialQr<Real> qr(std::move(matrix), rank, count);
    return {qr.q(count), qr.r(qr.columns()), qr.dropped()};
  }
  const PartialQr<Real> first(transposed<Real>(matrix.read()), rank, count);
  Matrix<Real> reflections = transposed<Real>(first.r(variable_range(0, static_cast<int>(matrix.rows()))).read());
  const std::vector<Real> coefficients = decompose_in_place(reflections);
  Matrix<Real> basis = basis_of<Real>(reflections, coefficients, first.columns(), count);
  Matrix<Real> rest = product_of<Real>(transposed<Real>(basis.read()).read(), matrix.read());
  return {std::move(basis), std::move(rest), first.dropped()};
}

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
