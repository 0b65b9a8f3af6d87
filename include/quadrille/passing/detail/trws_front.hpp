// Memory for the front of a pass: rows that live from when the pass first writes to them until it has read them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/detail/config.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// At most one row of `double` for each of some owners. A row that is closed serves the next of its size.
class FrontRows {
 public:
  /// Throws `std::bad_alloc` whenever it would come to hold more than `most_bytes`.
  FrontRows(std::size_t owners, double most_bytes) : spare_bytes_(most_bytes) {
    spend(owners * sizeof(double*));
    rows_.resize(owners);
  }

  /// Null if the owner has none.
  [[nodiscard]] double* find(std::size_t owner) const { return rows_[owner]; }

  /// The owner's row. A new one is all 0.
  [[nodiscard]] double* open(std::size_t owner, std::size_t size) {
    if (rows_[owner] != nullptr) return rows_[owner];
    std::vector<double*>& free = free_[class_of(size)];
    if (free.empty()) grow(class_of(size));
    rows_[owner] = free.back();
    free.pop_back();
    std::fill_n(rows_[owner], size, 0.0);
    return rows_[owner];
  }

  void close(std::size_t owner, std::size_t size) {
    free_[class_of(size)].push_back(std::exchange(rows_[owner], nullptr));
  }

 private:
  /// Rows take a power of two of numbers.
  [[nodiscard]] static int class_of(std::size_t size) { return std::bit_width(size - 1); }

  void spend(std::size_t bytes) {
    spare_bytes_ -= static_cast<double>(bytes);
    if (spare_bytes_ < 0) throw std::bad_alloc();
  }

  [[gnu::noinline]] void grow(int size_class) {
    const std::size_t size = std::size_t{1} << size_class;
    const std::size_t count = std::max<std::size_t>(1, 256 / size);
    spend(count * (size + 3) * sizeof(double) + 3 * sizeof(Buffer<double>));  // With their places in growing lists.
    double* const block = blocks_.emplace_back(count * size).data();
    for (std::size_t k = 0; k < count; ++k) free_[size_class].push_back(block + k * size);
  }

  double spare_bytes_;
  std::vector<double*> rows_;
  std::array<std::vector<double*>, 40> free_;
  std::vector<Buffer<double>> blocks_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
