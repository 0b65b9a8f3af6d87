// Large pages for large arrays. In small ones, the first touch of its messages takes a solver as long as an iteration.
#pragma once

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

#include <cstddef>
#include <memory>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"

namespace quadrille::detail {

/// For memory that is not yet touched. It does nothing where the system has no such pages.
inline void prefer_large_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{1} << 21;
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, MADV_HUGEPAGE);
#endif
}

/// The numbers are left unset.
template <class T>
void resize_in_large_pages(std::vector<T, UnsetAllocator<T>>& numbers, std::size_t size) {
  if (numbers.size() == size) return;
  numbers = std::vector<T, UnsetAllocator<T>>();
  numbers.resize(size);
  prefer_large_pages(numbers.data(), size * sizeof(T));
}

}  // namespace quadrille::detail
