// A message of dense elimination. It holds plain weights while they cannot overflow or underflow, and costs otherwise.
#pragma once

#include <memory>
#include <new>
#include <numbers>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/transform/detail/table_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The least and the greatest of some numbers.
struct Extremes {
  double low = infinity;
  double high = -infinity;

  void include(Extremes other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

/// Doubles that start unset, with room after them for one more pack.
class Entries {
 public:
  Entries() = default;
  explicit Entries(std::size_t size) : size_(size), memory_(allocate(size * sizeof(double) + 2 * cache_line)) {
    // Aligned by hand: glibc cannot reuse a freed aligned block for another of the same size.
    void* start = memory_.get();
    std::size_t room = cache_line;
    data_ = static_cast<double*>(std::align(cache_line, 0, start, room));
    std::fill_n(data_ + size, cache_line / sizeof(double), 0.0);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] double* data() { return data_; }
  [[nodiscard]] const double* data() const { return data_; }

 private:
  struct Release {
    std::size_t mapped_bytes;  // 0 on the heap.

    void operator()(void* memory) const {
#ifdef MADV_HUGEPAGE
      if (mapped_bytes > 0) return void(munmap(memory, mapped_bytes));
#endif
      ::operator delete(memory);
    }
  };
  using Memory = std::unique_ptr<void, Release>;

  // A large message is written once and read once. Faults on small pages would cost more than its arithmetic, and
  // on the heap the holes that it leaves would break the memory budget.
  static Memory allocate(std::size_t bytes) {
#ifdef MADV_HUGEPAGE
    if (constexpr std::size_t huge_page = std::size_t{1} << 21; bytes >= 2 * huge_page) {
      // A whole number of huge pages is placed on their boundary. The last, barely used, stays in small pages.
      const std::size_t mapped = (bytes + huge_page - 1) / huge_page * huge_page;
      void* memory = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (memory == MAP_FAILED) throw std::bad_alloc();
      madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
      return {memory, Release{mapped}};
    }
#endif
    return {::operator new(bytes), Release{0}};
  }

  std::size_t size_ = 0;
  Memory memory_{nullptr, Release{0}};
  double* data_ = nullptr;
};

/// The scope ascends, and its last variable runs fastest. Variables are numbered in the order of elimination, so
/// the one to be summed out next splits the table into long contiguous runs.
struct DenseTable {
  std::vector<int> scope;
  Entries entries;
  bool holds_weights = false;
  double offset = 0;  ///< Added to every cost.
  Extremes extremes;  ///< Of the entries that are not forbidden.

  [[nodiscard]] double cost(std::size_t index) const {
    return offset + (holds_weights ? -std::log(entries.data()[index]) : entries.data()[index]);
  }
  [[nodiscard]] std::vector<double> costs() const {
    std::vector<double> all(entries.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = cost(i);
    return all;
  }

  [[nodiscard]] bool all_forbidden() const { return extremes.low > extremes.high; }
  /// Of a table of costs: the entry that becomes the weight 1.
  [[nodiscard]] double middle() const { return all_forbidden() ? 0 : extremes.low / 2 + extremes.high / 2; }
  /// As weights, the entries that are not 0 lie between exp(-reach) and exp(reach).
  [[nodiscard]] double reach() const {
    if (all_forbidden()) return 0;
    return holds_weights ? std::max(std::log(extremes.high), -std::log(extremes.low)) : extremes.high - middle();
  }
};

/// `scope` must ascend.
QUADRILLE_ON_DEMAND
DenseTable dense_costs(std::vector<int> scope, std::span<const double> costs) {
  DenseTable table{std::move(scope), Entries(costs.size()), false, 0, {}};
  for (double* entry = table.entries.data(); const double cost : costs) {
    *entry++ = cost;
    if (cost < infinity) table.extremes.include({cost, cost});
  }
  return table;
}

/// Moves a factor from the weights to the offset, so that they lie evenly about 1. A large table is worth the pass
/// only when it has drifted far.
inline void centre_weights(DenseTable& table) {
  if (table.all_forbidden()) return;
  const int exponent = (std::ilogb(table.extremes.low) + std::ilogb(table.extremes.high)) / 2;
  if (std::abs(exponent) <= (table.entries.size() > 4096 ? 64 : 0)) return;
  const double scale = std::ldexp(1.0, -exponent);
  double* weights = table.entries.data();
  for (std::size_t i = 0; i < table.entries.size(); ++i) weights[i] *= scale;
  table.extremes = {table.extremes.low * scale, table.extremes.high * scale};
  table.offset -= exponent * std::numbers::ln2;
}

/// The table with the variables from `first_fixed` on held at their labels in `labelling`.
QUADRILLE_ON_DEMAND
DenseTable slice(std::span<const int> labels, const DenseTable& table, int first_fixed,
                 std::span<const int> labelling) {
  const auto split = std::ranges::lower_bound(table.scope, first_fixed);
  const std::span<const int> fixed(split, table.scope.end());
  const auto stride = static_cast<std::size_t>(entries_over(labels, fixed));
  DenseTable part{{table.scope.begin(), split},
                  Entries(table.entries.size() / stride),
                  table.holds_weights,
                  table.offset,
                  table.extremes};
  const double* from = table.entries.data() + offset_of(labels, fixed, labelling);
  for (std::size_t i = 0; i < part.entries.size(); ++i) part.entries.data()[i] = from[i * stride];
  return part;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
