// An array that grows by zeros. A large one takes no memory until it is written, so a graph of many labels costs
// nothing before it is given its cost volume.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

namespace quadrille::detail {

template <class T>
struct ZeroPagesAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  /// From this size on, new memory is the system's zero pages.
  static constexpr std::size_t large = (std::size_t{1} << 24) / sizeof(T);

  ZeroPagesAllocator() = default;
  template <class U>
  explicit ZeroPagesAllocator(const ZeroPagesAllocator<U>& /*other*/) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count < large) return std::allocator<T>().allocate(count);
    void* const memory = std::calloc(count, sizeof(T));
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) {
    count < large ? std::allocator<T>().deallocate(memory, count) : std::free(memory);
  }
  static void construct(T* /*place*/) {}
  friend bool operator==(ZeroPagesAllocator, ZeroPagesAllocator) { return true; }
};

template <class T>
using ZeroedArray = std::vector<T, ZeroPagesAllocator<T>>;

template <class T>
void grow_by_zeros(ZeroedArray<T>& array, std::size_t size) {
  const std::size_t old_size = array.size();
  const bool fresh_pages = size > array.capacity() && size >= ZeroPagesAllocator<T>::large;
  array.resize(size);
  if (!fresh_pages) std::fill(array.data() + old_size, array.data() + size, T{0});
}

}  // namespace quadrille::detail
