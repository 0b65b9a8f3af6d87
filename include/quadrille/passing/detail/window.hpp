// A stencil with a whole rectangle at every pixel of an image, and the order in which narrow BP visits its sites.
#pragma once

#include <array>
#include <numeric>
#include <optional>

#include "quadrille/passing/detail/narrow_functions.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The sites of such a stencil, in tiles. The patches of a tile's row that lie a width apart make a group.
class Window {
 public:
  /// A rectangle of sites. Its messages lie in the order in which they are updated.
  struct Tile {
    std::size_t y, x, rows, columns;
    std::size_t first_patch, first_byte, bytes;
  };

  /// The window of a batch of one weight, if it has one whose beliefs fit 16 bits. A patch has `rows` rows of messages,
  /// and its update reads `weights` weights.
  template <Cost T>
  [[nodiscard, gnu::cold]] static std::optional<Window> of(const Batch<T>& batch, std::size_t rows,
                                                           std::size_t weights) {
    const Stencil* const stencil = batch.stencil;
    if (stencil == nullptr || stencil->step() != 1 || stencil->grid().dimensions() != 2 || stencil->arity() > 640 ||
        std::count(batch.weights.begin(), batch.weights.end(), batch.weights[0]) != std::ssize(batch.weights))
      return std::nullopt;
    Window window(*stencil, rows);
    if (window.height_ * window.width_ != window.places_.size()) return std::nullopt;
    window.cut(stencil->size() / stencil->row_size(), stencil->row_size(), weights);
    return window;
  }

  [[nodiscard]] std::size_t height() const { return height_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  /// Where each position lies when the rectangle is numbered column by column.
  [[nodiscard]] std::span<const std::uint32_t> places() const { return places_; }
  /// The variable at the top left of a site's rectangle, less the site's origin.
  [[nodiscard]] Variable corner() const { return corner_; }
  /// The largest message of which twice the sum over a pixel fits 16 bits.
  [[nodiscard]] int range() const {
    return std::min(NarrowFunctions::widest_range, 16000 / static_cast<int>(places_.size()));
  }

  [[nodiscard]] std::span<const Tile> tiles() const { return tiles_; }
  /// Each chunk is one tile.
  [[nodiscard]] const Phases& phases() const { return phases_; }
  [[nodiscard]] std::size_t bytes() const { return tiles_.back().first_byte + tiles_.back().bytes; }

  /// Calls `visit(x, patches, stride)` for each group in row `y` of a tile: its first site, its size, and the bytes of
  /// a row of its messages. The order leaps by about the golden section. One after the next, each group would adopt the
  /// opinion of the one before it, which ends at higher energies.
  template <std::invocable<std::size_t, std::size_t, std::size_t> Visit>
  [[gnu::always_inline]] void for_each_group(const Tile& tile, std::size_t y, const Visit& visit) const {
    const std::size_t fewest = tile.columns / width_;
    const std::size_t longer = tile.columns % width_;
    for (std::size_t turn = 0, x = y % width_; turn < width_; ++turn) {
      const std::size_t patches = fewest + (x < longer ? 1 : 0);
      visit(x, patches, padded<std::int8_t>(patches * places_.size()));
      x = x + leap_ < width_ ? x + leap_ : x + leap_ - width_;
    }
  }

 private:
  [[gnu::cold]] Window(const Stencil& stencil, std::size_t rows)
      : rows_(rows), corner_(*std::min_element(stencil.deltas().begin(), stencil.deltas().end())) {
    const std::span<const int> offsets = stencil.offsets();
    std::array<int, 2> low = {offsets[0], offsets[1]};
    std::array<int, 2> high = low;
    for (std::size_t k = 0; k < offsets.size(); ++k) {
      low[k % 2] = std::min(low[k % 2], offsets[k]);
      high[k % 2] = std::max(high[k % 2], offsets[k]);
    }
    height_ = high[0] - low[0] + 1;
    width_ = high[1] - low[1] + 1;
    for (std::size_t k = 0; k < offsets.size(); k += 2)
      places_.push_back((offsets[k + 1] - low[1]) * height_ + (offsets[k] - low[0]));
    for (leap_ = 5 * width_ / 8; std::gcd(leap_, width_) != 1;) ++leap_;
  }

  /// Tiles take four colours in turn, and are so large that the patches of one colour do not overlap. Eight rows of
  /// them keep a few threads busy. Beyond that they are as large as the cache and a prompt stop allow.
  [[gnu::cold]] void cut(std::size_t rows, std::size_t columns, std::size_t weights) {
    const std::size_t tall = std::max(height_, std::clamp<std::size_t>((1 << 23) / weights, 8, 32));
    const std::size_t wide = std::clamp<std::size_t>((1 << 25) / weights, 16, 128);
    const std::size_t few = std::clamp<std::size_t>(rows / std::max<std::size_t>(height_ - 1, 4), 1, 8);
    const std::size_t down = std::max(few, rows / tall);
    const std::size_t across = std::max<std::size_t>(1, std::min((columns + wide - 1) / wide, columns / width_));
    std::size_t patches = 0;
    for (std::size_t k = 0; k < down * across; ++k) {
      const std::size_t y = k / across;
      const std::size_t x = k % across;
      Tile tile{y * rows / down, x * columns / across, 0, 0, patches, k > 0 ? bytes() : 0, narrow_overrun};
      tile.rows = (y + 1) * rows / down - tile.y;
      tile.columns = (x + 1) * columns / across - tile.x;
      for_each_group(tile, 0,
                     [&](std::size_t, std::size_t, std::size_t stride) { tile.bytes += tile.rows * rows_ * stride; });
      patches += tile.rows * tile.columns;
      tiles_.push_back(tile);
      phases_[y % 2 + 2 * (x % 2)].push_back({k, k + 1});
    }
  }

  std::size_t rows_;
  Variable corner_;
  std::size_t height_, width_, leap_;
  std::vector<std::uint32_t> places_;
  std::vector<Tile> tiles_;
  Phases phases_ = Phases(4);
};

}  // namespace quadrille::detail::QUADRILLE_ISA
