// Memory for the front of a pass: rows that live from when the pass writes them until it has last read them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <new>
#include <utility>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/detail/config.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// At most one row of `double` for each of some owners. A row that a worker closes serves the next of its size that
/// this worker opens. The order of the pass must see to it that a row is opened before it is read.
class FrontRows {
 public:
  /// Throws `std::bad_alloc` whenever it would come to hold more than `most_bytes`.
  FrontRows(std::size_t owners, int workers, double most_bytes) : most_bytes_(most_bytes), pools_(workers) {
    spend(owners * (sizeof(double*) + sizeof(std::uint32_t)));
    rows_.resize(owners);
    readers_ = std::vector<std::atomic<std::uint32_t>>(owners);
  }

  [[nodiscard]] double* operator[](std::size_t owner) const { return rows_[owner]; }

  /// A row of any numbers, which lives until so many `readers` have left it.
  [[nodiscard]] double* open(std::size_t owner, std::size_t size, std::uint32_t readers, int worker) {
    std::vector<double*>& free = pools_[worker].free[class_of(size)];
    if (free.empty()) grow(pools_[worker], class_of(size));
    readers_[owner].store(readers, std::memory_order_relaxed);
    rows_[owner] = free.back();
    free.pop_back();
    return rows_[owner];
  }

  void leave(std::size_t owner, std::size_t size, int worker) {
    std::atomic<std::uint32_t>& readers = readers_[owner];
    if (readers.load(std::memory_order_acquire) == 1 || readers.fetch_sub(1, std::memory_order_acq_rel) == 1)
      pools_[worker].free[class_of(size)].push_back(rows_[owner]);
  }

 private:
  struct alignas(cache_line) Pool {
    std::array<std::vector<double*>, 34> free;
    std::vector<Buffer<double>> blocks;
  };

  /// Rows take a power of two of numbers.
  [[nodiscard]] static int class_of(std::size_t size) { return std::bit_width(size - 1); }

  void spend(std::size_t bytes) {
    const std::size_t held = bytes_ += bytes;
    if (static_cast<double>(held) > most_bytes_) throw std::bad_alloc();
  }

  [[gnu::noinline]] void grow(Pool& pool, int size_class) {
    const std::size_t size = std::size_t{1} << size_class;
    const std::size_t count = std::max<std::size_t>(1, 256 / size);
    spend(count * (size + 3) * sizeof(double) + 3 * sizeof(Buffer<double>));  // With their places in growing lists.
    double* const block = pool.blocks.emplace_back(count * size).data();
    for (std::size_t k = 0; k < count; ++k) pool.free[size_class].push_back(block + k * size);
  }

  double most_bytes_;
  std::atomic<std::size_t> bytes_ = 0;
  std::vector<double*> rows_;
  std::vector<std::atomic<std::uint32_t>> readers_;
  std::vector<Pool> pools_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
