// Large arrays that are streamed through in every iteration.
#pragma once

#include <memory>
#include <vector>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif

#include "quadrille/core/detail/buffer.hpp"

namespace quadrille::detail {

/// The numbers are left unset. In small pages, their first touch would take as long as an iteration.
template <class T>
void resize_in_large_pages(std::vector<T, UnsetAllocator<T>>& numbers, std::size_t size) {
  if (numbers.size() == size) return;
  numbers = std::vector<T, UnsetAllocator<T>>();
  numbers.resize(size);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{1} << 21;
  void* start = numbers.data();
  std::size_t bytes = size * sizeof(T);
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, MADV_HUGEPAGE);
#endif
}

}  // namespace quadrille::detail
