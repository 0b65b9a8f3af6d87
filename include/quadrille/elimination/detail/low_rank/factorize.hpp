// The linear algebra of tensor trains: products, and factorizations of a limited rank.
//
// Strong couplings give matrices whose rows and columns differ by many orders of magnitude, and later factors may
// make the small ones large. An SVD blurs all that is below 1e-16 of the largest entry. Householder QR with pivoting
// of both rows and columns keeps each to its own scale (Powell and Reid, 1969), and is many times faster.
#pragma once

#include <Eigen/QR>
#include <concepts>

#include "quadrille/elimination/detail/bucket_tree.hpp"

namespace quadrille::detail::trains::QUADRILLE_ISA {

using Eigen::Index;

/// Unaligned, so that it is allocated alike under every `-march`. A `resize` to as many entries keeps them.
template <std::floating_point Real>
using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::DontAlign>;

/// Counts about so many nanoseconds of work, and throws `Stopped` if the run has ended.
using CountWork = FunctionRef<void(double)>;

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

/// Adds `a * b` to `sum`. All products go through here, so that only one kind is compiled.
template <std::floating_point Real>
void add_product(Eigen::Ref<Matrix<Real>> sum, const Eigen::Ref<const Matrix<Real>>& a,
                 const Eigen::Ref<const Matrix<Real>>& b) {
  [[maybe_unused]] const SerialProducts serial;
  sum.noalias() += a * b;
}

template <std::floating_point Real>
[[nodiscard]] Matrix<Real> product_of(const Eigen::Ref<const Matrix<Real>>& a,
                                      const Eigen::Ref<const Matrix<Real>>& b) {
  Matrix<Real> product = Matrix<Real>::Zero(a.rows(), b.cols());
  add_product<Real>(product, a, b);
  return product;
}

template <std::floating_point Real>
[[nodiscard]] Matrix<Real> transposed(const Eigen::Ref<const Matrix<Real>>& matrix) {
  return matrix.transpose();
}

/// Divides a matrix by its largest magnitude, and returns the log of that: -inf if next to nothing is left.
template <std::floating_point Real>
double normalize(Matrix<Real>& matrix) {
  const Real largest = matrix.cwiseAbs().maxCoeff();
  if (!(largest > 1e-290)) return -infinity;
  matrix *= 1 / largest;
  return std::log(largest);
}

/// Applies the reflection that is stored in column `k` of `reflections` to the columns of `target` from `first` on.
template <std::floating_point Real>
void reflect(const Matrix<Real>& reflections, Index k, Real coefficient, Matrix<Real>& target, Index first,
             std::vector<Real>& workspace) {
  const Index rows = reflections.rows() - k;
  workspace.resize(target.cols());
  target.bottomRightCorner(rows, target.cols() - first)
      .applyHouseholderOnTheLeft(reflections.col(k).tail(rows - 1), coefficient, workspace.data());
}

/// The leading columns of Q, one for each reflection. Its row `k` becomes row `rows[k]`.
template <std::floating_point Real>
[[nodiscard]] Matrix<Real> basis_of(const Matrix<Real>& reflections, std::span<const Real> coefficients,
                                    std::span<const int> rows, CountWork count) {
  Matrix<Real> basis = Matrix<Real>::Identity(reflections.rows(), std::ssize(coefficients));
  std::vector<Real> workspace;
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
      const Real norm = qr_.col(column).squaredNorm();
      norms_[column] = {norm, norm};
      total += norm;
    }
    const Index steps = std::min({rank, qr_.rows(), qr_.cols()});
    coefficients_.reserve(steps);
    std::vector<Real> workspace;
    for (Index k = 0; k < steps && pivot(k); ++k) {
      count(100 + 0.3 * static_cast<double>(qr_.size()));
      Real diagonal = 0;
      qr_.col(k).tail(qr_.rows() - k).makeHouseholderInPlace(coefficients_.emplace_back(), diagonal);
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

  [[nodiscard]] Matrix<Real> q(CountWork count) const { return basis_of<Real>(qr_, coefficients_, rows_, count); }

  /// Column `k` of the pivoted R becomes column `places[k]`.
  [[nodiscard]] Matrix<Real> r(std::span<const int> places) const {
    Matrix<Real> r = Matrix<Real>::Zero(rank(), qr_.cols());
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
    qr_.col(k).swap(qr_.col(column));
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
      norms.left = norms.summed = qr_.col(column).tail(qr_.rows() - k - 1).squaredNorm();
    }
  }

  Matrix<Real> qr_;
  std::vector<int> rows_, columns_;
  std::vector<Norms> norms_;
  std::vector<Real> coefficients_;
  double dropped_ = 0;
};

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
    const PartialQr<Real> qr(std::move(matrix), rank, count);
    return {qr.q(count), qr.r(qr.columns()), qr.dropped()};
  }
  const PartialQr<Real> first(transposed<Real>(matrix), rank, count);
  Eigen::HouseholderQR<Matrix<Real>> second;
  {
    [[maybe_unused]] const SerialProducts serial;
    second.compute(transposed<Real>(first.r(variable_range(0, static_cast<int>(matrix.rows())))));
  }
  const std::span<const Real> coefficients(second.hCoeffs().data(), first.rank());
  Matrix<Real> basis = basis_of<Real>(second.matrixQR(), coefficients, first.columns(), count);
  Matrix<Real> rest = product_of<Real>(transposed<Real>(basis), matrix);
  return {std::move(basis), std::move(rest), first.dropped()};
}

}  // namespace quadrille::detail::trains::QUADRILLE_ISA
