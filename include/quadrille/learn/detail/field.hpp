// Rectangles of pixels, and numbers on them. Coordinates are those of the image, so a margin has negative ones.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/types.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The pixels with top <= y < bottom and left <= x < right.
struct Box {
  int top = 0, left = 0, bottom = 0, right = 0;

  [[nodiscard]] int rows() const { return std::max(0, bottom - top); }
  [[nodiscard]] int columns() const { return std::max(0, right - left); }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(rows()) * columns(); }
  [[nodiscard]] bool contains(int y, int x) const { return y >= top && y < bottom && x >= left && x < right; }
  /// The number of a pixel, counted row by row.
  [[nodiscard]] std::size_t index(int y, int x) const {
    return static_cast<std::size_t>(y - top) * (right - left) + (x - left);
  }
  [[nodiscard]] Box grown(int by) const { return {top - by, left - by, bottom + by, right + by}; }
  [[nodiscard]] Box within(const Box& other) const {
    return {std::max(top, other.top), std::max(left, other.left), std::min(bottom, other.bottom),
            std::min(right, other.right)};
  }

  /// Cuts the box into tiles of at most `side` x `side`, row by row.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] std::vector<Box> tiles(int side) const {
    std::vector<Box> boxes;
    for (int y = top; y < bottom; y += side) {
      for (int x = left; x < right; x += side) boxes.push_back(within({y, x, y + side, x + side}));
    }
    return boxes;
  }

  template <std::invocable<int, int> Visit>
  void for_each(Visit visit) const {
    for (int y = top; y < bottom; ++y) {
      for (int x = left; x < right; ++x) visit(y, x);
    }
  }
};

template <class Pixel>
[[nodiscard]] Box box_of(const Image<Pixel>& image) {
  return {0, 0, static_cast<int>(image.rows()), static_cast<int>(image.cols())};
}

/// A number for each level of each pixel of a box, 0 at first. Each row is padded to whole cache lines, and a pack may
/// be read from any of its pixels.
class Field {
 public:
  Field() = default;
  Field(Label levels, const Box& box) : levels_(levels), box_(box), stride_(padded<float>(box.columns())) {
    slide(box.top, box.bottom);
  }

  [[nodiscard]] Label levels() const { return levels_; }
  [[nodiscard]] const Box& box() const { return box_; }
  /// From one level of a pixel to the next.
  [[nodiscard]] std::size_t stride() const { return stride_; }
  [[nodiscard]] float* at(int y, int x) { return values_.data() + index(y, x); }
  [[nodiscard]] const float* at(int y, int x) const { return values_.data() + index(y, x); }
  [[nodiscard]] float& operator()(Label level, int y, int x) { return at(y, x)[level * stride_]; }
  [[nodiscard]] float operator()(Label level, int y, int x) const { return at(y, x)[level * stride_]; }

  /// Moves the box down to these rows. Those that stay keep their numbers.
  void slide(int top, int bottom) {
    const std::size_t gone = std::min(values_.size(), index(top, box_.left));
    values_.erase(values_.begin(), values_.begin() + static_cast<std::ptrdiff_t>(gone));
    box_.top = top;
    box_.bottom = bottom;
    values_.resize(index(bottom, box_.left) + padded<float>(1));
  }

  /// Adds `weight` times another field, where the two overlap.
  void add(double weight, const Field& other) { add(weight, other, box_); }

  void add(double weight, const Field& other, const Box& part) {
    const Box both = box_.within(other.box_).within(part);
    for (int y = both.top; y < both.bottom && both.columns() > 0; ++y) {
      for (Label l = 0; l < levels_; ++l) {
        float* const to = at(y, both.left) + l * stride_;
        const float* const from = other.at(y, both.left) + l * other.stride_;
        for (int x = 0; x < both.columns(); ++x) to[x] += static_cast<float>(weight) * from[x];
      }
    }
  }

  /// The median of a pixel's distribution, which has the least expected absolute error.
  [[nodiscard]] Label median(int y, int x) const {
    Label level = 0;
    for (float below = (*this)(0, y, x); below < 0.5F && level + 1 < levels_;) below += (*this)(++level, y, x);
    return level;
  }

 private:
  [[nodiscard]] std::size_t index(int y, int x) const {
    return static_cast<std::size_t>(y - box_.top) * levels_ * stride_ + (x - box_.left);
  }

  Label levels_ = 0;
  Box box_;
  std::size_t stride_ = 0;
  Buffer<float> values_;
};

/// A summed-area table: the sum of some numbers over any part of a box, in constant time.
class AreaSums {
 public:
  template <std::invocable<int, int> Value>
  AreaSums(const Box& box, Value value)
      : corners_{box.top, box.left, box.bottom + 1, box.right + 1}, sums_(corners_.size()) {
    box.for_each([&](int y, int x) {
      sums_[corners_.index(y + 1, x + 1)] = value(y, x) + before(y, x + 1) - before(y, x) + before(y + 1, x);
    });
  }

  [[nodiscard]] double operator()(const Box& part) const {
    return before(part.bottom, part.right) - before(part.top, part.right) - before(part.bottom, part.left) +
           before(part.top, part.left);
  }

 private:
  [[nodiscard]] double before(int y, int x) const { return sums_[corners_.index(y, x)]; }

  Box corners_;
  std::vector<double> sums_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
