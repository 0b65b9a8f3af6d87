// The kernels for patches with narrow messages. The graph's beliefs stay floating, so that all other kernels and
// infinite costs work beside them: these round the beliefs that they need to 16 bits, and add back what has changed.
#pragma once

#include "quadrille/passing/detail/bp_patches.hpp"
#include "quadrille/passing/detail/exact_functions.hpp"
#include "quadrille/passing/detail/narrow_envelope.hpp"
#include "quadrille/passing/detail/window.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// `scale` times some rows of beliefs, less the least of each column if there are several, rounded and cut off at
/// `ceiling` either way. NaN becomes `ceiling`. It takes whole packs, and both arrays have rows `stride` apart.
template <Cost T>
void round_beliefs(const T* beliefs, std::size_t rows, std::size_t stride, T scale, int ceiling, std::int16_t* words) {
  const Pack<T> most = broadcast(static_cast<T>(ceiling));
  for (std::size_t i = 0; i < stride; i += lanes<T>) {
    Pack<T> least = rows > 1 ? load(beliefs + i) : Pack<T>{};
    for (std::size_t l = 1; l < rows; ++l) least = vmin(least, load(beliefs + l * stride + i));
    for (std::size_t k = i; k < rows * stride; k += stride) {
      // The conversion rounds towards 0, so it is given positive numbers.
      const Pack<T> raised = vmax(vmin((load(beliefs + k) - least) * scale, most), -most) + T{32768.5};
      const auto whole = __builtin_convertvector(raised, Pack<std::int32_t, 4 * lanes<T>>) - 32768;
      store_as(words + k, __builtin_convertvector(whole, Pack<std::int16_t, 2 * lanes<T>>));
    }
  }
}

/// `Sweep::heat` and `Sweep::damping`, as `NarrowEnvelope` takes them. A share of a message fits 16 bits.
template <Cost T>
[[nodiscard]] int narrow_share(const Sweep<T>& sweep, T overlap, int range) {
  return static_cast<int>(std::min<T>(T{1.5} + sweep.heat * (overlap - 1), static_cast<T>(INT16_MAX / range)));
}

template <Cost T>
[[nodiscard]] int narrow_damping(const Sweep<T>& sweep) {
  return std::min(127, static_cast<int>(128 * sweep.damping));
}

/// Any stencil, or explicit batches of one potential, a factor at a time. Each has a unit in proportion to its weight.
template <Cost T>
class NarrowPatchKernel final : public PatchFrame<T> {
 public:
  [[gnu::cold]] NarrowPatchKernel(const NarrowFunctions& functions, std::vector<Batch<T>> batches, bool binary)
      : PatchFrame<T>({functions.arity, binary ? 1 : functions.labels, padded<T>(functions.arity)}, std::move(batches),
                      binary),
        rule_(functions, binary, {}),
        unit_(static_cast<T>(functions.unit)),
        size_(rule_.rows() * rule_.arity()),
        messages_(start(this->size()) + narrow_overrun),
        signatures_(this->size()) {}

  T update(Chunk chunk, Sweep<T>& sweep) override {
    const auto [arity, rows, stride] = this->layout();
    const std::size_t size = rows * stride + narrow_overrun;
    std::int16_t* const before = at_least(sweep.narrow.words, 2 * size);
    std::int16_t* const after = before + size;
    const int share = narrow_share(sweep, this->overlap(), NarrowFunctions::widest_range);
    T change = 0;
    this->update_factors(
        chunk, sweep, 0, [&](std::size_t slot, T weight, T* beliefs, T* steps) __attribute__((always_inline)) {
          const T unit = weight * unit_;
          round_beliefs(beliefs, rows, stride, 1 / unit, INT16_MAX - 2 * NarrowFunctions::widest_range, before);
          std::copy_n(before, rows * stride, after);
          const NarrowGroup patch{1, after, stride, &messages_[start(slot)], rule_.arity(), &signatures_[slot]};
          const int moved = rule_.update(patch, share, narrow_damping(sweep), sweep.narrow);
          for (std::size_t k = 0; k < rows * stride; ++k) steps[k] = unit * static_cast<T>(after[k] - before[k]);
          change = std::max(change, unit * static_cast<T>(moved));
          return moved > 0;
        });
    return change;
  }

 private:
  /// Chunks, which may have different threads, lie too far apart for a vector to reach.
  [[nodiscard]] std::size_t start(std::size_t slot) const {
    return slot * size_ + slot / PatchFrame<T>::chunk_size * narrow_overrun;
  }

  void read_messages(std::size_t slot, T weight, T* to) const override {
    const auto [arity, rows, stride] = this->layout();
    for (std::size_t l = 0; l < rows; ++l) {
      for (std::size_t i = 0; i < arity; ++i)
        to[l * stride + i] = weight * unit_ * static_cast<T>(messages_[start(slot) + l * arity + i]);
    }
  }

  NarrowEnvelope rule_;
  T unit_;
  std::size_t size_;
  Buffer<std::int8_t> messages_;
  std::vector<std::uint32_t> signatures_;
};

/// The stencil of a `Window`, a tile at a time.
///
/// The beliefs under one row of sites form a strip, stored column by column. So a patch is contiguous, and so is a
/// group. To move down by a row the strip starts one number later, and the top of each column makes way for the bottom
/// of the one before it.
template <Cost T>
class NarrowWindowKernel final : public BpKernel<T> {
 public:
  [[gnu::cold]] NarrowWindowKernel(const NarrowFunctions& functions, const Window& window, const Batch<T>& batch,
                                   bool binary)
      : rule_(functions, binary, window.places()),
        exact_(functions, description(batch.potential)),
        window_(window),
        batch_(batch),
        pixels_(grid().size()),
        unit_(static_cast<T>(batch.weights[0] * functions.unit)),
        sums_(rule_.rows() * pixels_),
        signatures_(batch.size),
        started_(window.tiles().size()),
        messages_(window.bytes()) {}

  [[nodiscard]] Phases plan(Variable /*variables*/) const override { return window_.phases(); }

  T update(Chunk chunk, Sweep<T>& sweep) override {
    const Window::Tile& tile = window_.tiles()[chunk.begin];
    const std::size_t height = window_.height();
    const std::size_t rows = rule_.rows();
    const std::size_t columns = tile.columns + window_.width() - 1;
    const std::size_t lines = tile.rows + height - 1;
    const std::size_t stride = padded<std::int16_t>(columns);
    const std::size_t strip_stride = padded<std::int16_t>(columns * height + tile.rows) + narrow_overrun;
    T* const floating = at_least(sweep.scratch, rows * stride);
    std::int16_t* const others = at_least(sweep.narrow.words, rows * (height * stride + strip_stride));
    std::int16_t* const strip = others + rows * height * stride;
    const Variable corner = batch_.stencil->origin(site(tile, 0, 0)) + window_.corner();
    const auto line_at = [&](std::size_t y) {
      const Variable first = corner + static_cast<Variable>(y) * grid().columns();
      return Line{sweep.beliefs->at(first),
                  &sums_[first - grid().first()],
                  others + y % height * rows * stride,
                  strip + y,
                  columns,
                  stride,
                  strip_stride};
    };

    NarrowGroup group{0, strip, strip_stride, &messages_[tile.first_byte], 0, &signatures_[tile.first_patch]};
    if (std::exchange(started_[chunk.begin], 1) == 0) std::fill_n(group.messages, tile.bytes, 0);
    const T overlap = std::max<T>(1, static_cast<T>(batch_.size * rule_.arity()) / static_cast<T>(pixels_));
    const int share = narrow_share(sweep, overlap, window_.range());
    const int kept = narrow_damping(sweep);
    int change = 0;
    for (std::size_t y = 0; y < lines + height; ++y) {
      // With the constant 1, the loops over a binary line become vector code.
      if (y >= height) rows == 1 ? leave(line_at(y - height), 1) : leave(line_at(y - height), rows);
      if (y < lines) rows == 1 ? enter(line_at(y), 1, floating) : enter(line_at(y), rows, floating);
      if (y + 1 < height || y >= lines) continue;
      const std::size_t top = y + 1 - height;
      window_.for_each_group(tile, top, [&](std::size_t x, std::size_t patches, std::size_t bytes) {
        group.patches = patches;
        group.beliefs = strip + top + x * height;
        group.message_stride = bytes;
        change = std::max(change, rule_.update(group, share, kept, sweep.narrow));
        group.messages += rows * bytes;
        group.signatures += patches;
      });
    }
    return unit_ * static_cast<T>(change);
  }

  [[gnu::cold]] void visit_messages(const MessageVisitor<T>& visit) const override {
    const std::size_t rows = rule_.rows();
    std::vector<Variable> scope;
    Buffer<T> by_position(rule_.arity() * rows);
    for (std::size_t t = 0; const Window::Tile& tile : window_.tiles()) {
      const std::int8_t* messages = &messages_[tile.first_byte];
      const bool started = started_[t++] != 0;
      for (std::size_t y = 0; y < tile.rows; ++y) {
        window_.for_each_group(tile, y, [&](std::size_t x, std::size_t patches, std::size_t bytes) {
          for (std::size_t p = 0; p < patches; ++p) {
            for (std::size_t k = 0; k < by_position.size(); ++k) {
              const std::size_t place = k % rows * bytes + p * rule_.arity() + window_.places()[k / rows];
              by_position[k] = started ? unit_ * static_cast<T>(messages[place]) : 0;
            }
            visit(batch_.factor(site(tile, y, x + p * window_.width()), scope), by_position.data());
          }
          messages += rows * bytes;
        });
      }
    }
  }

  /// The bytes rule out most functions, and the potential's own numbers decide among the rest.
  [[nodiscard]] bool costs(const Batch<T>& batch, std::size_t first, const Label* labels,
                           std::span<double> costs) const override {
    if (batch.stencil != batch_.stencil || !exact_.known()) return false;
    const Stencil& stencil = *batch.stencil;
    const std::size_t stride = (costs.size() + window_.width()) * window_.height() + 8;
    Buffer<std::uint8_t> strip(rule_.rows() * stride);
    NarrowPatchScratch scratch;
    std::vector<ExactFunctions::Candidate> candidates;
    candidates.reserve(2 * costs.size());
    for (std::size_t done = 0; done < costs.size();) {
      const std::size_t sites = std::min(costs.size() - done, stencil.row_size() - (first + done) % stencil.row_size());
      const Label* const origin = labels + stencil.origin(first + done);
      for (std::size_t l = 0; l < rule_.rows(); ++l)
        mark_label(static_cast<Label>(l), origin + window_.corner(), sites + window_.width() - 1, &strip[l * stride]);
      rule_.totals().for_each_near_least(
          strip.data(), stride, sites, window_.height(), exact_.margin(), scratch,
          [&](std::size_t p, std::size_t q) { candidates.push_back({q, origin + p, &costs[done + p]}); });
      done += sites;
    }
    std::fill(costs.begin(), costs.end(), infinity);
    exact_.lower(candidates, stencil.deltas());
    return true;
  }

  [[gnu::cold]] void add_messages(Beliefs<T>& beliefs) const override {
    T* const first = beliefs.at(grid().first());
    for (std::size_t l = 0; l < rule_.rows(); ++l) {
      for (std::size_t k = 0; k < pixels_; ++k)
        first[k * rule_.rows() + l] += unit_ * static_cast<T>(sums_[l * pixels_ + k]);
    }
  }

 private:
  /// One row of the pixels under a tile.
  struct Line {
    T* beliefs;
    std::int16_t* sums;
    std::int16_t* others;  ///< The beliefs less those sums, rounded.
    std::int16_t* strip;
    std::size_t columns, stride, strip_stride;
  };

  [[nodiscard]] const Grid& grid() const { return batch_.stencil->grid(); }

  [[nodiscard]] std::size_t site(const Window::Tile& tile, std::size_t y, std::size_t x) const {
    return (tile.y + y) * batch_.stencil->row_size() + tile.x + x;
  }

  /// Puts a line into the strip. Only what a pixel hears from elsewhere is cut off: so far out that this kernel's
  /// messages can neither outweigh it nor take it past 16 bits.
  [[gnu::always_inline]] void enter(const Line line, std::size_t rows, T* __restrict floating) const {
    const std::size_t height = window_.height();
    for (std::size_t l = 0; l < rows; ++l) {
      for (std::size_t x = 0; x < line.columns; ++x)
        floating[l * line.stride + x] = line.beliefs[x * rows + l] - unit_ * static_cast<T>(line.sums[l * pixels_ + x]);
    }
    const int ceiling = INT16_MAX - window_.range() * static_cast<int>(rule_.arity());
    round_beliefs(floating, rows, line.stride, 1 / unit_, ceiling, line.others);
    for (std::size_t l = 0; l < rows; ++l) {
      for (std::size_t x = 0; x < line.columns; ++x) {
        line.strip[l * line.strip_stride + x * height] =
            static_cast<std::int16_t>(line.others[l * line.stride + x] + line.sums[l * pixels_ + x]);
      }
    }
  }

  /// Takes a line out of the strip, and adds what its messages have gained to the graph's beliefs.
  [[gnu::always_inline]] void leave(const Line line, std::size_t rows) const {
    const std::size_t height = window_.height();
    const T unit = unit_;
    for (std::size_t l = 0; l < rows; ++l) {
      std::int16_t* const fresh = line.others + l * line.stride;
      std::int16_t* const sums = line.sums + l * pixels_;
      for (std::size_t x = 0; x < line.columns; ++x)
        fresh[x] = static_cast<std::int16_t>(line.strip[l * line.strip_stride + x * height] - fresh[x]);
      for (std::size_t x = 0; x < line.columns; ++x) {
        line.beliefs[x * rows + l] += unit * static_cast<T>(fresh[x] - sums[x]);
        sums[x] = fresh[x];
      }
    }
  }

  /// Writes a strip that says which pixels have the label.
  void mark_label(Label label, const Label* corner, std::size_t columns, std::uint8_t* strip) const {
    const std::array<std::uint8_t, 2> cavities = rule_.totals().certain();
    for (std::size_t y = 0, height = window_.height(); y < height; ++y) {
      const Label* const line = corner + y * grid().columns();
      for (std::size_t x = 0; x < columns; ++x) strip[x * height + y] = cavities[line[x] == label ? 0 : 1];
    }
  }

  NarrowEnvelope rule_;
  ExactFunctions exact_;
  Window window_;
  Batch<T> batch_;
  std::size_t pixels_;
  T unit_;
  Buffer<std::int16_t> sums_;  // Of this kernel's messages, for each row and pixel.
  std::vector<std::uint32_t> signatures_;
  // The thread that first updates a tile sets its messages to 0, and so takes the pages.
  Buffer<std::uint8_t> started_;
  std::vector<std::int8_t, UnsetAllocator<std::int8_t>> messages_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
