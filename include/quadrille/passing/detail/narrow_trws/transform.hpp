// The distance transforms of narrow TRW-S: in saturated bytes, and for two edges at once.
#pragma once

#include "quadrille/passing/detail/narrow_trws/state.hpp"
#include "quadrille/passing/detail/narrow_trws/twins.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The distance transforms of two rows of bytes, in place. `row` has a block of the one, then a block of the other.
class TwinTransform {
 public:
  static constexpr std::size_t block = NarrowTrwsPlan::block;

  [[gnu::always_inline]] TwinTransform(std::uint8_t* row, std::size_t blocks, const NarrowLink& a, const NarrowLink& b)
      : row_(row), blocks_(blocks), first_term_(a.term), second_term_(b.term) {}

  [[nodiscard, gnu::always_inline]] twin::Bytes caps() const { return entry(0); }
  [[nodiscard, gnu::always_inline]] twin::Bytes get(std::size_t k) const {
    return load_as<twin::Bytes>(row_ + 2 * block * k);
  }
  [[gnu::always_inline]] void put(std::size_t k, twin::Bytes costs) const { store_as(row_ + 2 * block * k, costs); }

  /// All but the caps.
  [[gnu::always_inline]] void run(const TransformStages& stages) const {
    for (int k = 1; k <= stages.singles; ++k) relax<1>(entry(k));
    if (stages.doubles < 1) return;
    relax<2>(entry(2));
    if (stages.doubles < 2) return;
    relax<4>(entry(3));
    if (stages.doubles < 3) return;
    relax<8>(entry(4));
    if (stages.doubles > 3) relax_blocks(entry(5));
  }

  [[nodiscard, gnu::always_inline]] static twin::Bytes out_of_reach() {
    return twin::join(~twin::HalfBytes{}, ~twin::HalfBytes{});
  }

 private:
  [[nodiscard, gnu::always_inline]] twin::Bytes entry(std::size_t k) const {
    return twin::load_halves(first_term_ + block * k, second_term_ + block * k);
  }

  template <int Distance>
  [[nodiscard, gnu::always_inline]] static twin::Bytes relaxed(twin::Bytes before, twin::Bytes own, twin::Bytes after,
                                                               twin::Bytes price) {
    const twin::Bytes near =
        twin::min(twin::spliced<block - Distance>(before, own), twin::spliced<Distance>(own, after));
    return twin::min(own, twin::saturated_sum(near, price));
  }

  template <int Distance>
  [[gnu::always_inline]] void relax(twin::Bytes price) const {
    twin::Bytes before = out_of_reach();
    twin::Bytes own = get(0);
#pragma GCC unroll 4
    for (std::size_t k = 1; k < blocks_; ++k) {
      const twin::Bytes after = get(k);
      put(k - 1, relaxed<Distance>(before, own, after, price));
      before = own;
      own = after;
    }
    put(blocks_ - 1, relaxed<Distance>(before, own, out_of_reach(), price));
  }

  [[gnu::always_inline]] void relax_blocks(twin::Bytes price) const {
    twin::Bytes last = get(0);
#pragma GCC unroll 4
    for (std::size_t k = 1; k < blocks_; ++k) {
      last = twin::min(get(k), twin::saturated_sum(last, price));
      put(k, last);
    }
#pragma GCC unroll 4
    for (std::size_t k = blocks_ - 1; k > 0; --k) {
      last = twin::min(get(k - 1), twin::saturated_sum(last, price));
      put(k - 1, last);
    }
  }

  std::uint8_t* row_;
  std::size_t blocks_;
  const std::uint8_t* first_term_;
  const std::uint8_t* second_term_;
};

/// Sends the two rows that lie after the margin of `scratch.twins` to variables whose labels start at other values.
/// The transform runs on into the margins, and each message is then a shifted part of its row.
[[gnu::noinline]] inline void send_shifted(NarrowLink a, NarrowLink b, std::size_t pitch, TransformStages stages,
                                           NarrowScratch& scratch) {
  constexpr std::size_t block = NarrowTrwsPlan::block;
  const std::size_t margin = scratch.margin;
  const std::size_t blocks = (pitch + 2 * margin) / block;
  const TwinTransform rows(scratch.twins.data(), blocks, a, b);
  for (std::size_t k = 0; k < margin / block; ++k) {
    rows.put(k, TwinTransform::out_of_reach());
    rows.put(blocks - 1 - k, TwinTransform::out_of_reach());
  }
  rows.run(stages);
  std::uint8_t* const line = scratch.line.data() + pitch;  // A row's length of 255 lies before it, and after it.
  const auto farthest = static_cast<int>(pitch + margin);
  for (const std::size_t side : {0, 1}) {
    const NarrowLink& link = side == 0 ? a : b;
    const std::uint8_t* const half = scratch.twins.data() + side * block;
    for (std::size_t k = 0; k < blocks; ++k) store_as(line + k * block, load_as<twin::HalfBytes>(half + 2 * k * block));
    const std::uint8_t* const part = line + margin + std::clamp(link.shift, -farthest, farthest);
    const auto cap = load_as<twin::HalfBytes>(link.term);
    for (std::size_t k = 0; k < pitch; k += block)
      store_as(link.message + k, vmin(load_as<twin::HalfBytes>(part + k), cap));
  }
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
