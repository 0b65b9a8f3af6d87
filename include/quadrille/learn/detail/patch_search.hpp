// Finds, for many patches at once, the few linear functions that are least on each.
//
// A patch is a row of small codes, and function q costs `offset_q + sum over i of w_qi(code_i)`. The costs of all
// functions on all patches are a product of two matrices, one of them of zeros and ones. It is taken in 16-bit integers
// by the method of Arlazarov, Dinic, Kronrod and Faradzev: a table holds the sum for each choice of codes in a group of
// pixels, so that one addition serves five binary pixels and a pack of functions. The tables are made anew for each
// batch, a few at a time, and stay in the first cache. A caller that needs more than 16 bits evaluates what it finds.
#pragma once

#include <array>
#include <bit>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/learn/detail/kernels.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

QUADRILLE_ON_DEMAND
class PatchSearch {
 public:
  /// `function(q, costs)` writes the costs by code and pixel, each code's row padded to cache lines, and returns the
  /// offset: +inf for a function that is never found. All are at least 0, and no sum of them is above `largest`.
  PatchSearch(std::size_t count, std::size_t pixels, std::size_t codes, double largest, Run& run,
              FunctionRef<double(std::size_t, float*)> function)
      : blocks_((count + block - 1) / block),
        pixels_(pixels),
        codes_(codes),
        scale_((never - 2.0 - static_cast<double>(pixels)) / largest),
        unit_(1 / scale_),
        offsets_(blocks_ * block, never),
        weights_(blocks_ * pixels * codes * block) {
    // Rounding each pixel with a bias of its own keeps the errors of equal costs from adding up.
    const std::size_t stride = padded<float>(pixels);
    Buffer<float> dither(stride);
    for (std::size_t i = 0; i < stride; ++i) dither[i] = static_cast<float>(i * 40503 % 65536) / 65537;
    parallel_for(blocks_, run.threads(), [&](std::size_t b, int worker) {
      Buffer<float> costs(codes * stride);
      for (std::size_t q = b * block; q < (b + 1) * block; ++q) {
        run.check(worker);
        const double offset = q < count ? function(q, costs.data()) : infinity;
        if (offset < infinity) offsets_[q] = static_cast<Score>(offset * scale_ + 0.5);
        set_weights(q, costs.data(), offset < infinity ? static_cast<float>(scale_) : 0, dither.data());
      }
    });
  }

  /// The most patches to score at once.
  [[nodiscard]] std::size_t batch() const {
    return std::clamp<std::size_t>(SearchScratch::most_scores / (blocks_ * block), 1, 1024);
  }

  /// Scores `count` patches, whose codes lie one after another.
  void score(const std::uint8_t* codes, std::size_t count, SearchScratch& scratch, Run& run, int worker) const {
    const Grouping grouping = find_entries(codes, count, scratch);
    grow(scratch.scores, blocks_ * pitch(count));
    grow(scratch.tables, tables_at_once * grouping.entries * block);
    for (std::size_t b = 0; b < blocks_; ++b) {
      run.check(worker);
      Score* const scores = &scratch.scores[b * pitch(count)];
      for (std::size_t first = 0; first < grouping.groups; first += tables_at_once) {
        const std::size_t tables = std::min(tables_at_once, grouping.groups - first);
        for (std::size_t t = 0; t < tables; ++t)
          make_table(b, first + t, grouping, &scratch.tables[t * grouping.entries * block]);
        // The weights for the next tables come from memory while these are used.
        const std::size_t next = (b * pixels_ + std::min(pixels_, (first + tables) * grouping.size)) * codes_ * block;
        const std::span<const Score> ahead = std::span(weights_).subspan(next);
        look_up<tables_at_once>(tables, scratch.tables.data(), &scratch.entries[first * count / 2],
                                {scores, count * block}, first == 0 ? &offsets_[b * block] : nullptr,
                                ahead.first(std::min(ahead.size(), tables_at_once * grouping.size * codes_ * block)));
      }
    }
  }

  /// The functions whose cost on patch `n` of the `count` just scored may be within `depth` of the least, in order.
  [[nodiscard]] std::span<const std::uint32_t> find(std::size_t n, std::size_t count, double depth,
                                                    SearchScratch& scratch) const {
    const Score* const scores = &scratch.scores[n * block];
    const std::size_t step = pitch(count);
    Pack<Score> least = load(scores);
    for (std::size_t b = 0; b < blocks_; ++b) {
      __builtin_prefetch(scores + b * step + 2 * block, 0, 2);
      for (std::size_t k = 0; k < block; k += lanes<Score>) least = vmin(least, load(scores + b * step + k));
    }
    // Each pixel's rounding has a variance of 1/6. This is four deviations of the difference of two scores.
    const double rounding = 2 + 2.3 * std::sqrt(static_cast<double>(pixels_));
    const auto bar = static_cast<Score>(std::min<double>(never, reduce_min(least) + depth * scale_ + rounding));
    grow(scratch.found, blocks_ * block);
    std::uint32_t* found = scratch.found.data();
    for (std::size_t b = 0; b < blocks_; ++b) {
      for (std::uint32_t near = below(scores + b * step, bar); near != 0; near &= near - 1)
        *found++ = b * block + std::countr_zero(near);
    }
    return {scratch.found.data(), found};
  }

  /// The cost of a function on that patch, to within the rounding.
  [[nodiscard]] double cost(std::size_t q, std::size_t n, std::size_t count, const SearchScratch& scratch) const {
    return scratch.scores[q / block * pitch(count) + n * block + q % block] * unit_;
  }

 private:
  using Score = std::uint16_t;
  static constexpr Score never = 65535;
  static constexpr std::size_t block = cache_line / sizeof(Score);  // Functions that are scored together.
  static constexpr std::size_t packs = block / lanes<Score>;
  static constexpr std::size_t tables_at_once = 8;

  /// The scores of a block, in registers.
  struct Line {
    Pack<Score> parts[packs];

    [[gnu::always_inline]] void add(const Score* from) {
#pragma GCC unroll 4
      for (std::size_t k = 0; k < packs; ++k) parts[k] += load(from + k * lanes<Score>);
    }
    [[gnu::always_inline]] void subtract(const Score* from) {
#pragma GCC unroll 4
      for (std::size_t k = 0; k < packs; ++k) parts[k] -= load(from + k * lanes<Score>);
    }
    [[gnu::always_inline]] void write(Score* to) const {
#pragma GCC unroll 4
      for (std::size_t k = 0; k < packs; ++k) store(to + k * lanes<Score>, parts[k]);
    }
  };

  /// A batch with codes below `alphabet` is cut into `groups` of `size` pixels, whose tables have so many `entries`.
  struct Grouping {
    std::size_t alphabet, size, entries, groups;
  };

  template <class Vector>
  static void grow(Vector& vector, std::size_t size) {
    if (vector.size() < size) vector.resize(size);
  }

  /// From the scores of one block to those of the next: an odd number of lines, so that they share no set of the cache.
  [[nodiscard]] static std::size_t pitch(std::size_t count) { return ((count + 1) | 1U) * block; }

  /// A bit for each score of a block that is below `bar`.
  [[nodiscard]] static std::uint32_t below(const Score* scores, Score bar) {
    std::uint32_t bits = 0;
#if QUADRILLE_KERNEL_BYTES == 64 && defined(__AVX512BW__)
    bits = _mm512_cmplt_epu16_mask(_mm512_loadu_si512(scores), _mm512_set1_epi16(static_cast<short>(bar)));
#elif defined(__SSE2__)
    for (std::size_t k = 0; k < block; k += 16) {
      std::array<Pack<Score, 16>, 2> halves;
      std::memcpy(halves.data(), scores + k, sizeof halves);
      const __m128i both =
          _mm_packs_epi16(__builtin_bit_cast(__m128i, halves[0] < bar), __builtin_bit_cast(__m128i, halves[1] < bar));
      bits |= static_cast<std::uint32_t>(_mm_movemask_epi8(both)) << k;
    }
#else
    for (std::size_t k = 0; k < block; ++k) bits |= static_cast<std::uint32_t>(scores[k] < bar) << k;
#endif
    return bits;
  }

  void set_weights(std::size_t q, const float* costs, float scale, const float* dither) {
    Score* const to = &weights_[q / block * pixels_ * codes_ * block + q % block];
    for (std::size_t c = 0; c < codes_; ++c, costs += padded<float>(pixels_)) {
      for (std::size_t i = 0; i < pixels_; ++i)
        to[(i * codes_ + c) * block] = static_cast<Score>(costs[i] * scale + dither[i]);
    }
  }

  /// Writes where each group of each patch has its entry: by set of tables, patch and table.
  Grouping find_entries(const std::uint8_t* codes, std::size_t count, SearchScratch& scratch) const {
    std::uint8_t highest = 1;
    for (std::size_t k = 0; k < count * pixels_; ++k) highest = codes[k] > highest ? codes[k] : highest;
    Grouping grouping{highest + 1U, 1, highest + 1U, 0};
    for (; grouping.entries * grouping.alphabet <= (grouping.size == 1 ? 81 : 32); ++grouping.size)
      grouping.entries *= grouping.alphabet;
    grouping.groups = (pixels_ + grouping.size - 1) / grouping.size;
    grow(scratch.entries, (grouping.groups + tables_at_once) * count / 2);
    const auto alphabet = static_cast<std::uint8_t>(grouping.alphabet);
    std::vector<std::uint8_t> row(pixels_ + 2 * cache_line);
    std::vector<std::uint8_t> starts(row.size());
    for (std::size_t n = 0; n < count; ++n, codes += pixels_) {
      // For each pixel, the entry of the group that would start there.
      std::copy_n(codes, pixels_, row.begin());
      for (std::size_t i = 0; i < pixels_; i += lanes<std::uint8_t>) {
        Pack<std::uint8_t> entry{};
        for (std::size_t k = grouping.size; k-- > 0;) entry = entry * alphabet + load(&row[i + k]);
        store(&starts[i], entry);
      }
      const std::uint8_t* start = starts.data();
      for (std::size_t first = 0; first < grouping.groups; first += tables_at_once) {
        std::uint32_t* const to = &scratch.entries[(first * count + n * tables_at_once) / 2];
        const auto place = [&](std::size_t t) { return (t * grouping.entries + start[t * grouping.size]) * block; };
#pragma GCC unroll 4
        for (std::size_t t = 0; t < tables_at_once; t += 2)
          to[t / 2] = static_cast<std::uint32_t>(place(t) | place(t + 1) << 16U);
        start += tables_at_once * grouping.size;
      }
    }
    return grouping;
  }

  /// An entry's number has a digit for each pixel, the first lowest. Each entry is an earlier one with a digit changed
  /// from 0; such differences wrap, but the sums do not.
  void make_table(std::size_t b, std::size_t group, Grouping grouping, Score* table) const {
    const std::size_t size = std::min(grouping.size, pixels_ - group * grouping.size);
    const std::size_t step = codes_ * block;
    const Score* const weights = &weights_[(b * pixels_ + group * grouping.size) * step];
    Line zeros{};
    for (std::size_t i = 0; i < size; ++i) zeros.add(weights + i * step);
    zeros.write(table);
    Score* end = table + block;
    for (std::size_t i = 0; i < size; ++i) {
      const Score* const earlier = end;
      for (std::size_t c = 1; c < grouping.alphabet; ++c) {
        Line change{};
        change.add(weights + i * step + c * block);
        change.subtract(weights + i * step);
        for (const Score* entry = table; entry != earlier; entry += block, end += block) {
          Line sum = change;
          sum.add(entry);
          sum.write(end);
        }
      }
    }
  }

  /// Adds to each patch's scores its entries in `count` tables. With `offsets`, the scores start from those.
  template <std::size_t Tables>
  [[gnu::noinline]] static void look_up(std::size_t count, const Score* tables, const std::uint32_t* entries,
                                        std::span<Score> scores, const Score* offsets,
                                        std::span<const Score> prefetched) {
    if constexpr (Tables > 1) {
      if (count < Tables) return look_up<Tables - 1>(count, tables, entries, scores, offsets, prefetched);
    }
    const Score* from = offsets != nullptr ? offsets : scores.data();
    const std::size_t from_step = offsets != nullptr ? 0 : block;
    const Score* const last_prefetched = prefetched.data() + prefetched.size();
    const Score* ahead = prefetched.data();
    for (Score *to = scores.data(), *const end = to + scores.size(); to != end; to += block, from += from_step) {
      if (ahead < last_prefetched) __builtin_prefetch(std::exchange(ahead, ahead + block), 0, 2);
      Line sum{};
      sum.add(from);
      // Loads are what limits this loop, so two places come in one.
#pragma GCC unroll 4
      for (std::size_t t = 0; t < Tables; t += 2) {
        const std::uint32_t two = entries[t / 2];
        sum.add(tables + (two & 0xFFFFU));
        if (t + 1 < Tables) sum.add(tables + (two >> 16U));
      }
      sum.write(to);
      entries += tables_at_once / 2;
    }
  }

  std::size_t blocks_, pixels_, codes_;
  double scale_, unit_;  // From costs to scores, and back.
  Buffer<Score> offsets_;
  std::vector<Score, UnsetAllocator<Score>> weights_;  // By block, pixel, code and function.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
