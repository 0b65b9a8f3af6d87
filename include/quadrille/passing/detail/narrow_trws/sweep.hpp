// The passes of narrow TRW-S.
//
// At each variable a pass sums its belief, and divides all of it among the chains that run through. An edge ahead gets
// its share, less the message that came out of it. The least entry of that goes to the bound, and the distance
// transform of the rest is the new message. A chain that ends is an edge that costs nothing.
//
// Sums are blocks of 16 words. Two edges are sent at once, as the two halves of a vector of bytes.
#pragma once

#include "quadrille/passing/detail/narrow_trws/transform.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Calls `visit(variable, place)` in the order of the pass. Places number the sites of a grid whose rows are longer by
/// `gap`.
template <class Visit>
[[gnu::always_inline]] inline void for_each_site(const Tile tile, int gap, const Visit& visit) {
  const std::ptrdiff_t next_row = std::ptrdiff_t{tile.direction} * (tile.columns - tile.lag);
  const std::ptrdiff_t next_places = next_row + std::ptrdiff_t{tile.direction} * gap;
  const std::ptrdiff_t gaps = gap == 0 ? 0 : std::ptrdiff_t{tile.first / tile.columns} * gap;
  std::ptrdiff_t start = tile.first + std::ptrdiff_t{tile.direction} * tile.begin;
  for (int step = tile.begin; step < tile.end; ++step, start += tile.direction) {
    std::ptrdiff_t variable = start;
    std::ptrdiff_t place = start + gaps;
    int left = tile.rows;
    if (step >= tile.columns || step < tile.lag * tile.rows) [[unlikely]] {
      const int top = step < tile.columns ? 0 : (step - tile.columns) / tile.lag + 1;
      left = std::min(tile.rows, step / tile.lag + 1) - top;
      variable += top * next_row;
      place += top * next_places;
    }
    for (; left > 0; --left, variable += next_row, place += next_places)
      visit(static_cast<std::size_t>(variable), static_cast<std::size_t>(place));
  }
}

/// Rows have `Blocks` blocks and stay in registers, or any number if that is 0. Without `Shifts`, all labels start at
/// the same value. It copies what it reads of the state, since a store of bytes might change anything else.
template <std::size_t Blocks, bool Shifts>
class NarrowSweep {
 public:
  [[gnu::always_inline]] NarrowSweep(NarrowState& state, NarrowScratch& scratch)
      : byte_factor_(twin::all(state.plan.byte_factor)),
        layout_(*state.layout),
        scratch_(scratch),
        stages_(state.plan.stages),
        pitch_(state.plan.pitch),
        messages_(state.messages.data()),
        silence_(scratch.silence.data()),
        records_(layout_.terms.records()),
        record_size_(layout_.terms.record_size()),
        cells_(state.plan.cells),
        labels_(state.plan.model.labels),
        copied_(state.copied.data()),
        first_copied_(state.first_copied),
        padding_(scratch.padding.data()),
        has_bytes_(state.plan.byte_factor > 0) {}

  /// On a grid of two stencils, where each variable lies on one chain of each.
  [[gnu::always_inline]] void update_grid(const Tile& tile, bool forward) const {
    const int* const offsets = layout_.offsets.data();
    const std::array<Side, 2> ahead = {side(0, forward), side(1, forward)};
    const std::array<Side, 2> behind = {side(0, !forward), side(1, !forward)};
    twin::Sums bound{};  // A tile is too small to overflow it.
    for_each_site(tile, layout_.gap, [&](std::size_t v, std::size_t place) __attribute__((always_inline)) {
      const std::size_t row = place * pitch();
      NarrowLink a = {ahead[0].messages + row, records_ + ahead[0].terms[place] * record_size_, 0, 0};
      NarrowLink b = {ahead[1].messages + row, records_ + ahead[1].terms[place] * record_size_, 0, 0};
      if constexpr (Shifts) {
        a.shift = ahead[0].terms[place] <= NarrowTerms::seam ? 0 : offsets[v + ahead[0].step] - offsets[v];
        b.shift = ahead[1].terms[place] <= NarrowTerms::seam ? 0 : offsets[v + ahead[1].step] - offsets[v];
      }
      if constexpr (Blocks == 0) {
        const std::ptrdiff_t soon = 2 * tile.direction * static_cast<std::ptrdiff_t>(pitch());
        prefetch(unary_row(v), has_bytes_ ? soon : 2 * soon, has_bytes_ ? pitch() : 2 * pitch());
        prefetch(a.message, soon, pitch());
        prefetch(b.message, soon, pitch());
      }
      twin::add_halves(update_two(v, behind[0].messages + row, behind[1].messages + row, a, b), bound);
    });
    scratch_.bound += twin::total(bound);
  }

  /// On any graph. As many chains run through a variable as it has edges on its fuller side.
  [[gnu::always_inline]] void update_any(const Tile& tile, bool forward) const {
    NarrowLink* const ahead = scratch_.links.data();
    NarrowLink* const behind = ahead + scratch_.links.size() / 2;
    for_each_site(tile, layout_.gap, [&](std::size_t v, std::size_t place) __attribute__((always_inline)) {
      const std::size_t coming = list_links(v, place, !forward, behind);
      const std::size_t going = list_links(v, place, forward, ahead);
      const std::size_t chains = std::max({coming, going, std::size_t{1}});
      for (std::size_t k = going; k < chains + chains % 2; ++k) ahead[k] = {silence_, records_, 0, 0};
      for (std::size_t k = coming; k < 2; ++k) behind[k].message = silence_;
      scratch_.bound += chains == 2 ? sum_of(update_two(v, behind[0].message, behind[1].message, ahead[0], ahead[1]))
                                    : update_many(v, {behind, coming}, ahead, chains);
    });
  }

  [[gnu::always_inline]] void choose(const Tile& tile, Label* labels) const {
    std::int16_t* const score = scratch_.belief.data();
    NarrowLink* const links = scratch_.links.data();
    for_each_site(tile, layout_.gap, [&](std::size_t v, std::size_t place) __attribute__((always_inline)) {
      set_to_unaries(v, score);
      for (const NarrowLink& later : std::span(links, list_links(v, place, true, links)))
        add_bytes(later.message, score);
      for (const NarrowLink& earlier : std::span(links, list_links(v, place, false, links))) {
        if (earlier.other == static_cast<Variable>(v)) [[unlikely]] {  // Its copy has no label here.
          add_bytes(earlier.message, score);
          continue;
        }
        const int matching = labels[earlier.other] + earlier.shift;  // The label with the value of the other's.
        for (std::size_t k = 0; k < pitch(); k += block) {
          const std::uint8_t* const costs = layout_.terms.profile(earlier.term, static_cast<int>(k) - matching);
          store_as(score + k, words(score + k) + twin::load_widened(costs));
        }
      }
      labels[v] = place_of_least(score);
    });
  }

 private:
  static constexpr std::size_t block = NarrowTrwsPlan::block;

  [[nodiscard, gnu::always_inline]] std::size_t pitch() const { return Blocks > 0 ? Blocks * block : pitch_; }
  [[nodiscard, gnu::always_inline]] static twin::Words words(const void* from) { return load_as<twin::Words>(from); }

  /// The edges of one plane of a grid that lie on one side of their sites, by the places of those.
  struct Side {
    std::uint8_t* messages;
    const NarrowTerms::Index* terms;
    std::ptrdiff_t step;  // To the other end.
  };

  [[nodiscard, gnu::always_inline]] Side side(std::size_t index, bool later) const {
    const NarrowLayout::Plane& plane = layout_.planes[index];
    const std::size_t first = later ? plane.later : plane.earlier;
    return {messages_ + first * pitch(), layout_.term_of.data() + first, later ? plane.stride : -plane.stride};
  }

  /// The hardware does not foresee long rows that are read upwards, one below the other. `offset` may lead anywhere.
  [[gnu::always_inline]] static void prefetch(const std::uint8_t* row, std::ptrdiff_t offset, std::size_t bytes) {
    const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(row) + offset;
    for (std::size_t k = 0; k < bytes; k += cache_line)
      __builtin_prefetch(reinterpret_cast<const void*>(start + k));  // NOLINT(performance-no-int-to-ptr)
  }

  /// Returns how many there are.
  [[nodiscard, gnu::always_inline]] std::size_t list_links(std::size_t v, std::size_t place, bool later,
                                                           NarrowLink* links) const {
    const auto own = static_cast<Variable>(v);
    std::size_t count = 0;
    layout_.for_each_link(own, place, later, [&](std::size_t edge, Variable other) {
      links[count++] = {messages_ + edge * pitch(), records_ + layout_.term_of[edge] * record_size_, other,
                        Shifts ? layout_.shift(own, other) : 0};
    });
    return count;
  }

  [[nodiscard, gnu::always_inline]] const std::uint8_t* unary_row(std::size_t v) const {
    if (!has_bytes_) return copied_ + v * 2 * pitch();
    return v < first_copied_ ? cells_ + v * labels_ : copied_ + (v - first_copied_) * pitch();
  }
  /// The block that starts at label `k`.
  [[nodiscard, gnu::always_inline]] twin::Words unaries(const std::uint8_t* row, std::size_t k) const {
    if (!has_bytes_) return words(row + 2 * k);
    const twin::Words costs = twin::high_product(twin::times_256(twin::load_widened(row + k)), byte_factor_);
    return twin::max(costs, words(padding_ + k));
  }

  [[gnu::always_inline]] void set_to_unaries(std::size_t v, std::int16_t* sums) const {
    const std::uint8_t* const row = unary_row(v);
    for (std::size_t k = 0; k < pitch(); k += block) store_as(sums + k, unaries(row, k));
  }
  [[gnu::always_inline]] void add_bytes(const std::uint8_t* row, std::int16_t* sums) const {
    for (std::size_t k = 0; k < pitch(); k += block) store_as(sums + k, words(sums + k) + twin::load_widened(row + k));
  }

  /// The first such place. No branch depends on a cost.
  [[nodiscard, gnu::always_inline]] Label place_of_least(const std::int16_t* row) const {
    static constexpr std::array<std::int16_t, block> ramp = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    twin::Words least = words(row);
    for (std::size_t k = block; k < pitch(); k += block) least = twin::min(least, words(row + k));
    least = twin::least_of_all(least);
    twin::Words places = words(ramp.data());
    twin::Words first = twin::all(INT16_MAX);
    for (std::size_t k = 0; k < pitch(); k += block, places = places + twin::all(block)) {
      first = twin::min(first, twin::where_equal(words(row + k), least, places));
    }
    return twin::first_word(twin::least_of_all(first));
  }

  [[nodiscard, gnu::always_inline]] static std::int64_t sum_of(twin::Words halves) {
    twin::Sums sums{};
    twin::add_halves(halves, sums);
    return twin::total(sums);
  }

  /// Returns what each edge adds to the bound, in a half each.
  [[nodiscard, gnu::always_inline]] twin::Words update_two(std::size_t v, const std::uint8_t* first_in,
                                                           const std::uint8_t* second_in, const NarrowLink& a,
                                                           const NarrowLink& b) const {
    std::array<std::int16_t, 2 * block * std::max<std::size_t>(Blocks, 1)> registers;
    std::int16_t* const shares = Blocks > 0 ? registers.data() : scratch_.shares.data();
    const std::uint8_t* const row = unary_row(v);
    twin::Words least = twin::all(INT16_MAX);
    for (std::size_t k = 0; k < pitch(); k += block) {
      const twin::Words from_a = twin::load_widened(a.message + k);
      const twin::Words from_b = twin::load_widened(b.message + k);
      const twin::Words belief =
          unaries(row, k) + from_a + from_b + (twin::load_widened(first_in + k) + twin::load_widened(second_in + k));
      const twin::Words half = twin::halved(belief);
      put_shares(half - from_a, belief - from_b - half, shares + 2 * k, least);
    }
    least = twin::least_of_halves(least);
    send(shares, least, a, b);
    return least;
  }

  /// `ahead` is filled up to an even count with links that are not there. Returns what it adds to the bound.
  [[nodiscard, gnu::always_inline]] std::int64_t update_many(std::size_t v, std::span<const NarrowLink> behind,
                                                             const NarrowLink* ahead, std::size_t chains) const {
    std::int16_t* const belief = scratch_.belief.data();
    std::int16_t* const shares = scratch_.shares.data();
    set_to_unaries(v, belief);
    for (const NarrowLink& in : behind) add_bytes(in.message, belief);
    for (const NarrowLink& out : std::span(ahead, chains)) add_bytes(out.message, belief);
    // The chains before chain c have `c / chains` of the belief together, so that rounding loses nothing.
    const auto fraction = static_cast<int>(UINT16_MAX / static_cast<unsigned>(chains));
    std::int64_t bound = 0;
    for (std::size_t c = 0; c < chains; c += 2) {
      const twin::Words before = twin::all(static_cast<int>(c) * fraction);
      const twin::Words between = twin::all(static_cast<int>(c + 1) * fraction);
      const twin::Words after = twin::all(static_cast<int>(c + 2) * fraction);
      twin::Words least = twin::all(INT16_MAX);
      for (std::size_t k = 0; k < pitch(); k += block) {
        const twin::Words whole = words(belief + k);
        const twin::Words middle = c + 1 < chains ? twin::high_product(whole, between) : whole;
        const twin::Words end = c + 2 < chains ? twin::high_product(whole, after) : whole;
        put_shares(middle - twin::high_product(whole, before) - twin::load_widened(ahead[c].message + k),
                   end - middle - twin::load_widened(ahead[c + 1].message + k), shares + 2 * k, least);
      }
      least = twin::least_of_halves(least);
      send(shares, least, ahead[c], ahead[c + 1]);
      bound += sum_of(least);
    }
    return bound;
  }

  /// Stores a block for each of two edges as two vectors, whose first halves are `a` and whose second halves are `b`.
  [[gnu::always_inline]] static void put_shares(twin::Words a, twin::Words b, std::int16_t* shares,
                                                twin::Words& least) {
    const twin::Words low = twin::firsts(a, b);
    const twin::Words high = twin::seconds(a, b);
    store_as(shares, low);
    store_as(shares + block, high);
    least = twin::min(least, twin::min(low, high));
  }

  [[gnu::always_inline]] void send(const std::int16_t* shares, twin::Words least, const NarrowLink& a,
                                   const NarrowLink& b) const {
    const std::size_t blocks = pitch() / block;
    if (Shifts && (a.shift | b.shift) != 0) [[unlikely]] {
      narrow(shares, least, TwinTransform(scratch_.twins.data() + 2 * scratch_.margin, blocks, a, b));
      return send_shifted(a, b, pitch(), stages_, scratch_);
    }
    std::array<std::uint8_t, 2 * block * std::max<std::size_t>(Blocks, 1)> registers;
    const TwinTransform rows(Blocks > 0 ? registers.data() : scratch_.twins.data(), blocks, a, b);
    narrow(shares, least, rows);
    rows.run(stages_);
    const twin::Bytes caps = rows.caps();
#pragma GCC unroll 4
    for (std::size_t k = 0; k < blocks; ++k) {
      const twin::Bytes messages = twin::min(rows.get(k), caps);
      store_as(a.message + k * block, twin::first(messages));
      store_as(b.message + k * block, twin::second(messages));
    }
  }

  [[gnu::always_inline]] void narrow(const std::int16_t* shares, twin::Words least, const TwinTransform& rows) const {
    const std::size_t blocks = pitch() / block;
#pragma GCC unroll 4
    for (std::size_t k = 0; k < blocks; ++k) {
      rows.put(k, twin::narrowed(words(shares + 2 * k * block) - least, words(shares + (2 * k + 1) * block) - least));
    }
  }

  twin::Words byte_factor_;
  const NarrowLayout& layout_;
  NarrowScratch& scratch_;
  TransformStages stages_;
  std::size_t pitch_;
  std::uint8_t* messages_;
  std::uint8_t* silence_;
  const std::uint8_t* records_;
  std::size_t record_size_;
  const std::uint8_t* cells_;
  std::size_t labels_;
  const std::uint8_t* copied_;
  std::size_t first_copied_;
  const std::int16_t* padding_;
  bool has_bytes_;
};

/// Each is a function of its own, in which the sweep's members are local.
template <std::size_t Blocks, bool Shifts>
[[gnu::noinline]] void update_narrow_grid(NarrowState& state, const Tile& tile, bool forward, NarrowScratch& scratch) {
  NarrowSweep<Blocks, Shifts>(state, scratch).update_grid(tile, forward);
}

template <std::size_t Blocks, bool Shifts>
[[gnu::noinline]] void update_narrow_graph(NarrowState& state, const Tile& tile, bool forward, NarrowScratch& scratch) {
  NarrowSweep<Blocks, Shifts>(state, scratch).update_any(tile, forward);
}

template <std::size_t Blocks, bool Shifts>
[[gnu::noinline]] void choose_narrow(NarrowState& state, const Tile& tile, Label* labels, NarrowScratch& scratch) {
  NarrowSweep<Blocks, Shifts>(state, scratch).choose(tile, labels);
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
