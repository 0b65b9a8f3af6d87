// How unlike each pixel is to each of its possible matches.
#pragma once

#include <cstring>
#include <vector>

#include "stereo/features.hpp"

namespace stereo {

/// Whose disparities are sought. Pixel x of that image matches pixel `x + direction(view) * d` of the other.
enum class View : std::uint8_t { left, right };
[[nodiscard]] constexpr int direction(View view) { return view == View::left ? -1 : 1; }

struct Range {
  int lowest = 0, highest = 0;

  [[nodiscard]] int size() const { return highest - lowest + 1; }
};

using Disparities = qd::Image<int>;

/// Each pixel tries `size` consecutive disparities of `range`, from its `first` on.
struct Windows {
  Range range;
  int size = 0;
  Disparities first;
};

/// Compares the pixels of one row with those of the other image, for 16 disparities at a time.
class RowComparison {
 public:
  static constexpr int lanes = 16;
  using Bytes [[gnu::vector_size(lanes)]] = std::uint8_t;

  RowComparison(const Features& own, const Features& other, View view, int y, Range range)
      : columns_(static_cast<int>(own.planes[0].cols())),
        margin_(std::max(-range.lowest, range.highest) + lanes),
        length_(columns_ + 2 * margin_),
        view_(view),
        others_(Features::count * length_) {
    for (int plane = 0; plane < Features::count; ++plane) {
      own_[plane] = &own.planes[plane](y, 0);
      const std::uint8_t* const row = &other.planes[plane](y, 0);
      std::uint8_t* const to = &others_[plane * length_ + margin_];
      view == View::left ? std::reverse_copy(row, row + columns_, to) : std::copy(row, row + columns_, to);
    }
  }

  /// Writes the costs of pixel x from disparity `first` on. Those of matches that are out of view mean nothing.
  void write(int x, int first, int count, std::uint8_t* costs) const {
    std::array<Bytes, Features::count> own;
    for (int plane = 0; plane < Features::count; ++plane) own[plane] = Bytes{} + own_[plane][x];
    const std::uint8_t* const others = &others_[margin_ + (view_ == View::left ? columns_ - 1 - x : x) + first];
    const std::size_t length = length_;
    for (int k = 0; k < count; k += lanes) {
      const Bytes block = mismatch(own, others + k, length);
      k + lanes <= count ? std::memcpy(costs + k, &block, lanes) : std::memcpy(costs + k, &block, count - k);
    }
  }

  /// What a pixel pays for a match that is out of view: the mean cost of that disparity where it comes into view. So a
  /// surface goes on past the border.
  [[nodiscard]] std::uint8_t borrowed(int disparity) const {
    constexpr int skipped = 2;  // Features at the very border are incomplete.
    constexpr int samples = 4;
    const int shift = direction(view_) * disparity;
    int sum = 0;
    for (int k = skipped; k < skipped + samples; ++k) {
      std::array<std::uint8_t, lanes> costs;
      write(std::clamp((shift < 0 ? k : columns_ - 1 - k) - shift, 0, columns_ - 1), disparity, lanes, costs.data());
      sum += costs[0];
    }
    return static_cast<std::uint8_t>(sum / samples);
  }

 private:
  // Each part is truncated, so that a highlight, an occlusion or a change of light costs a true match only so much.
  static constexpr std::uint8_t census_limit = 12, across_limit = 9, down_limit = 4, colour_limit = 10;

  [[nodiscard]] static Bytes least(Bytes a, Bytes b) { return a < b ? a : b; }
  [[nodiscard]] static Bytes at_most(Bytes a, std::uint8_t limit) { return least(a, Bytes{} + limit); }

  /// The other image's planes start `length` apart.
  [[nodiscard]] static Bytes mismatch(const std::array<Bytes, Features::count>& own, const std::uint8_t* others,
                                      std::size_t length) {
    using Words [[gnu::vector_size(lanes)]] = std::uint16_t;  // Processors have no shifts of bytes.
    const auto other = [&](int plane) {
      Bytes bytes;
      std::memcpy(&bytes, others + plane * length, lanes);
      return bytes;
    };
    const auto gap = [&](int plane, std::uint8_t limit) {
      const Bytes a = own[plane];
      const Bytes b = other(plane);
      return at_most((a > b ? a : b) - least(a, b), limit);
    };
    Words nibbles{};  // The number of differing bits in each half of a byte.
    Bytes colour{};
    for (int k = 0; k < 3; ++k) {
      const auto bits = Words(own[Features::census + k] ^ other(Features::census + k));
      const Words pairs = bits - (bits >> 1 & 0x5555);
      nibbles += (pairs & 0x3333) + (pairs >> 2 & 0x3333);
      colour += gap(Features::colour + k, colour_limit);
    }
    const auto census = Bytes((nibbles & 0x0F0F) + (nibbles >> 4 & 0x0F0F));
    return at_most(census, census_limit) + gap(Features::across, across_limit) + gap(Features::down, down_limit) +
           at_most(colour, colour_limit);
  }

  int columns_, margin_;
  std::size_t length_;
  View view_;
  std::array<const std::uint8_t*, Features::count> own_{};
  std::vector<std::uint8_t> others_;  // A row of each plane, in the order of rising disparity.
};

/// A row for each pixel, with a cost for each disparity of its window.
using Costs = qd::Image<std::uint8_t>;

[[nodiscard]] inline Costs matching_costs(const Features& own, const Features& other, View view, const Windows& windows,
                                          const Workers& workers) {
  const auto columns = static_cast<int>(windows.first.cols());
  const Range range = windows.range;
  Costs costs(windows.first.size(), windows.size);
  workers.for_rows(windows.first.rows(), [&](int y) {
    const RowComparison row(own, other, view, y, range);
    std::vector<std::uint8_t> borrowed(range.size());
    for (int k = 0; k < range.size(); ++k) borrowed[k] = row.borrowed(range.lowest + k);
    for (int x = 0; x < columns; ++x) {
      const int first = windows.first(y, x);
      std::uint8_t* const cells = &costs(Eigen::Index{y} * columns + x, 0);
      row.write(x, first, windows.size, cells);
      const auto is_out_of_view = [&](int label) {
        const int match = x + direction(view) * (first + label);
        return match < 0 || match >= columns;
      };
      const auto borrow = [&](int label) { cells[label] = borrowed[first + label - range.lowest]; };
      for (int label = 0; label < windows.size && is_out_of_view(label); ++label) borrow(label);
      for (int label = windows.size - 1; label >= 0 && is_out_of_view(label); --label) borrow(label);
    }
  });
  return costs;
}

}  // namespace stereo
