// Data that is prepared when it is first needed.
#pragma once

#include <atomic>
#include <concepts>

namespace quadrille::detail {

/// Any number of threads may ask at once. A copy starts empty.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy& /*other*/) noexcept {}
  Lazy& operator=(const Lazy& other) noexcept {
    if (this != &other) delete value_.exchange(nullptr);
    return *this;
  }
  ~Lazy() { delete value_.load(); }

  template <std::invocable Make>
  [[nodiscard]] const T& get(const Make& make) const {
    const T* known = value_.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    const T* const fresh = new T(make());
    if (value_.compare_exchange_strong(known, fresh)) return *fresh;
    delete fresh;  // Another thread was first.
    return *known;
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace quadrille::detail
