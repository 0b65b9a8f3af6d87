// A list of numbers that stays off the heap while it is short. A model may have millions of small tables, and to free
// a block for each would take longer than a solver has to answer an interruption.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace quadrille::detail {

/// Up to N numbers in place, and more in a `std::vector`, which it can take over.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  // NOLINTBEGIN(google-explicit-constructor): it stands in for a vector
  SmallVector() = default;
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(std::vector<T> items) {
    if (items.size() > N) {
      large_ = std::move(items);
    } else {
      for (const T item : items) push_back(item);
    }
  }
  operator std::vector<T>() const { return {begin(), end()}; }
  // NOLINTEND(google-explicit-constructor)

  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    resize(last - first);
    std::copy(first, last, begin());
  }

  [[nodiscard]] std::size_t size() const { return large_.empty() ? size_ : large_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] T* begin() { return large_.empty() ? small_.data() : large_.data(); }
  [[nodiscard]] const T* begin() const { return large_.empty() ? small_.data() : large_.data(); }
  [[nodiscard]] T* end() { return begin() + size(); }
  [[nodiscard]] const T* end() const { return begin() + size(); }
  [[nodiscard]] T& operator[](std::size_t k) { return begin()[k]; }
  [[nodiscard]] const T& operator[](std::size_t k) const { return begin()[k]; }
  [[nodiscard]] T front() const { return *begin(); }
  [[nodiscard]] T back() const { return end()[-1]; }
  bool operator==(const SmallVector& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  /// New numbers are 0.
  void resize(std::size_t size) {
    if (large_.empty() && size <= N) {
      for (std::size_t k = size_; k < size; ++k) small_[k] = 0;
      size_ = static_cast<std::uint32_t>(size);
      return;
    }
    if (size_ > 0) large_.assign(small_.begin(), small_.begin() + std::exchange(size_, 0));
    large_.resize(size);
  }
  void push_back(T item) {
    resize(size() + 1);
    end()[-1] = item;
  }
  void remove(T item) { resize(std::remove(begin(), end(), item) - begin()); }

 private:
  std::vector<T> large_;
  std::array<T, N> small_ = {};
  std::uint32_t size_ = 0;  // Of `small_`, which is in use while `large_` is empty.
};

}  // namespace quadrille::detail
