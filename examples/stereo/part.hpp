// The rows of a level that one rank holds, and how it gets those of the others.
#pragma once

#include <algorithm>
#include <cstring>

#include "quadrille/mpi/ranks.hpp"

namespace stereo {

namespace qd = quadrille;

/// A rank's band of a level, with a margin above and below. One process has the whole level.
///
/// Every image of the level has just these rows, and each step treats it as if it were whole. That spoils only the
/// outer rows of the margins, which `trade_margins` mends. All ranks must make the same calls.
class Part {
 public:
  /// No chain of steps between two trades reaches so far. The longest leads to the fractions: 2 + 2 + 5 rows.
  static constexpr int margin = 10;

  /// The level has so many rows and columns.
  Part(Eigen::Index rows, Eigen::Index columns, const qd::mpi::Ranks& ranks = {})
      : level_(rows, columns),
        band_(ranks, level_),
        top_(std::max(0, band_.top() - margin)),
        rows_(std::min(level_.rows(), band_.top() + band_.own_rows() + margin) - top_) {}

  /// The same rank's part of the next coarser level.
  [[nodiscard]] Part coarser() const { return {(level_.rows() + 1) / 2, (level_.columns() + 1) / 2, band_.ranks()}; }

  [[nodiscard]] const qd::Grid& level() const { return level_; }
  [[nodiscard]] const qd::mpi::Band& band() const { return band_; }
  /// The row of the level that is the first here.
  [[nodiscard]] int top() const { return top_; }
  [[nodiscard]] int rows() const { return rows_; }
  /// The row here that is the first of the band.
  [[nodiscard]] int band_start() const { return band_.top() - top_; }

  /// This part of an image of the whole level.
  template <class Pixel>
  [[nodiscard]] qd::Image<Pixel> cut(qd::Image<Pixel> image) const {
    if (is_alone()) return image;
    return image.middleRows(top_, rows_);
  }

  /// The bands of all ranks, one below the other. The image may have any width.
  template <class Pixel>
  [[nodiscard]] qd::Image<Pixel> whole(qd::Image<Pixel> image) const {
    if (is_alone()) return image;
    return stacked(&image(band_start(), 0), level_.rows(), image.cols());
  }

  /// The sum of the ranks' numbers.
  [[nodiscard]] Eigen::Array3d sum(const Eigen::Array3d& own) const {
    return stacked(own.data(), band_.ranks().size(), own.size()).colwise().sum();
  }

  /// Gives the margins the pixels that they have in the ranks whose bands hold them.
  template <class Pixel>
  void trade_margins(qd::Image<Pixel>& image) const {
    if (is_alone()) return;
    // A margin may span several thin bands, so each rank gives its first and last rows to all, with their numbers.
    const int ranks = band_.ranks().size();
    const int count = std::min(2 * margin, (level_.rows() + ranks - 1) / ranks);
    qd::Image<int> own_numbers(count, 1);
    qd::Image<Pixel> own_rows(count, image.cols());
    for (int k = 0; k < count; ++k) {
      const int y = k < count / 2 ? k : std::max(0, band_.own_rows() - count + k);
      own_numbers(k) = band_.top() + y;
      own_rows.row(k) = image.row(band_start() + y);
    }
    const qd::Image<int> numbers = stacked(own_numbers.data(), ranks * count, 1);
    const qd::Image<Pixel> rows = stacked(own_rows.data(), ranks * count, image.cols());
    for (int k = 0; k < numbers.size(); ++k) {
      if (const int y = numbers(k) - top_; y >= 0 && y < rows_) image.row(y) = rows.row(k);
    }
  }

 private:
  static constexpr std::size_t word = sizeof(qd::Label);

  [[nodiscard]] bool is_alone() const { return band_.ranks().size() == 1; }

  /// An image of which each rank gives its even share of the rows. The pixels, which hold nothing but
  /// their numbers, travel as labels.
  template <class Pixel>
    requires(sizeof(Pixel) % word == 0)
  [[nodiscard]] qd::Image<Pixel> stacked(const Pixel* own, int rows, Eigen::Index columns) const {
    constexpr Eigen::Index words = sizeof(Pixel) / word;
    const qd::mpi::Band share(band_.ranks(), qd::Grid(rows, columns * words), /*overlap=*/0);
    qd::Labels labels(share.grid().size());
    std::memcpy(labels.data(), static_cast<const void*>(own), labels.size() * word);
    const qd::Image<qd::Label> all = share.whole_image(labels);
    qd::Image<Pixel> image(rows, columns);
    std::memcpy(static_cast<void*>(image.data()), all.data(), all.size() * word);
    return image;
  }

  qd::Grid level_;
  qd::mpi::Band band_;
  int top_, rows_;
};

}  // namespace stereo
