// Storage for vector code. It is laid out for the widest vector of any build, and so is the same in all.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace quadrille::detail {

inline constexpr std::size_t cache_line = 64;

/// `count` rounded up to whole cache lines of T.
template <class T>
[[nodiscard]] constexpr std::size_t padded(std::size_t count) {
  constexpr std::size_t line = cache_line / sizeof(T);
  return (count + line - 1) / line * line;
}

template <class T>
struct CacheLineAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  CacheLineAllocator() = default;
  template <class U>
  explicit CacheLineAllocator(const CacheLineAllocator<U>& /*other*/) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{cache_line}));
  }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, std::align_val_t{cache_line}); }
  friend bool operator==(CacheLineAllocator, CacheLineAllocator) { return true; }
};

/// Leaves new numbers unset, so that all threads can share the first touch of their pages.
template <class T>
struct UnsetAllocator : CacheLineAllocator<T> {
  using CacheLineAllocator<T>::CacheLineAllocator;
  static void construct(T* /*place*/) {}
};

/// A vector that starts on a cache line, so that no pack of a padded row straddles two.
template <class T>
using Buffer = std::vector<T, CacheLineAllocator<T>>;

}  // namespace quadrille::detail
