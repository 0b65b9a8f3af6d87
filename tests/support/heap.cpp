// Replaces `new` and `delete`, to count and to limit the bytes that they hold.
#include <malloc.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "support/budgets.hpp"

namespace {

std::atomic<bool> counting = false;
std::atomic<std::int64_t> held = 0, peak = 0, limit = 0;

void* allocate(std::size_t bytes, std::size_t alignment) {
  void* memory = nullptr;
  if (counting && held + static_cast<std::int64_t>(bytes) > limit) throw std::bad_alloc();
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  if (counting) peak = std::max(peak.load(), held += static_cast<std::int64_t>(malloc_usable_size(memory)));
  return memory;
}

void release(void* memory) {
  if (counting) held -= static_cast<std::int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

struct Counting {
  explicit Counting(double most) {
    held = peak = 0;
    limit = static_cast<std::int64_t>(most);
    counting = true;
  }
  Counting(const Counting&) = delete;
  Counting& operator=(const Counting&) = delete;
  ~Counting() { counting = false; }
};

}  // namespace

void* operator new(std::size_t bytes) { return allocate(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, std::align_val_t unit) { return allocate(bytes, static_cast<std::size_t>(unit)); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*unit*/) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*unit*/) noexcept { release(memory); }

double quadrille::test::peak_bytes(const std::function<void()>& action) {
  with_heap_limit(1e18, action);
  return static_cast<double>(peak);
}

void quadrille::test::with_heap_limit(double bytes, const std::function<void()>& action) {
  const Counting scope(bytes);
  action();
}
