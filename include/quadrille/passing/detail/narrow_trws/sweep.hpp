// The passes of narrow TRW-S.
//
// At each variable a pass sums its belief, and divides all of it among the chains that run through. An edge ahead gets
// its share, less the message that came out of it. The least entry of that goes to the bound, and the distance
// transform of the rest is the new message. A chain that ends is an edge that costs nothing.
//
// Sums are blocks of 16 words. Two edges are sent at once, as the two halves of a vector of bytes.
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
    for (std::size_t k = 1; k < blocks_; ++k) {
      const twin::Bytes after = get(k);
      put(k - 1, relaxed<Distance>(before, own, after, price));
      before = own;
      own = after;
    }
    put(blocks_ - 1, relaxed<Distance>(before, own, out_of_reach(), price));
  }

  [[gnu::always_inline]] void relax_blocks(twin::Bytes price) const {
    for (std::size_t k = 1; k < blocks_; ++k) put(k, twin::min(get(k), twin::saturated_sum(get(k - 1), price)));
    for (std::size_t k = blocks_ - 1; k > 0; --k) put(k - 1, twin::min(get(k - 1), twin::saturated_sum(get(k), price)));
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

/// Rows have `Blocks` blocks and stay in registers, or any number if that is 0. It copies what it reads of the state,
/// since a store of bytes might change anything else.
template <std::size_t Blocks>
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
        copied_row_bytes_(state.copied_row_bytes()),
        first_copied_(state.first_copied),
        padding_(scratch.padding.data()),
        has_bytes_(state.plan.byte_factor > 0) {}

  /// On a grid of two stencils, where each variable lies on one chain of each.
  [[gnu::always_inline]] void update_grid(std::span<const Variable> variables, bool forward) const {
    const NarrowTerms::Index* const term_of = layout_.term_of.data();
    const int* const offsets = layout_.offsets.empty() ? nullptr : layout_.offsets.data();
    std::array<std::size_t, 2> ahead{};  // A variable's edges, less its number.
    std::array<std::size_t, 2> behind{};
    std::array<Variable, 2> step{};
    for (const int k : {0, 1}) {
      const auto [first, stride] = layout_.planes[k];
      ahead[k] = first - (forward ? 0 : stride);
      behind[k] = first - (forward ? stride : 0);
      step[k] = forward ? stride : -stride;
    }
    std::int64_t bound = 0;
    for (const Variable v : variables) {
      NarrowLink a = link(ahead[0] + v, term_of[ahead[0] + v], 0);
      NarrowLink b = link(ahead[1] + v, term_of[ahead[1] + v], 0);
      if (offsets != nullptr) {
        a.shift = a.message == silence_ ? 0 : offsets[v + step[0]] - offsets[v];
        b.shift = b.message == silence_ ? 0 : offsets[v + step[1]] - offsets[v];
      }
      bound += update_two(v, message(behind[0] + v, term_of[behind[0] + v]),
                          message(behind[1] + v, term_of[behind[1] + v]), a, b);
    }
    scratch_.bound += bound;
  }

  /// On any graph. As many chains run through a variable as it has edges on its fuller side.
  [[gnu::always_inline]] void update_any(std::span<const Variable> variables, bool forward) const {
    NarrowLink* const ahead = scratch_.links.data();
    NarrowLink* const behind = ahead + scratch_.links.size() / 2;
    for (const Variable v : variables) {
      const std::size_t coming = list_links(v, !forward, behind);
      const std::size_t going = list_links(v, forward, ahead);
      const std::size_t chains = std::max({coming, going, std::size_t{1}});
      for (std::size_t k = going; k <= chains; ++k) ahead[k] = link(0, NarrowTerms::none, 0);
      for (std::size_t k = coming; k < 2; ++k) behind[k].message = silence_;
      scratch_.bound += chains == 2 ? update_two(v, behind[0].message, behind[1].message, ahead[0], ahead[1])
                                    : update_many(v, {behind, coming}, ahead, chains);
    }
  }

  [[gnu::always_inline]] void choose(std::span<const Variable> variables, Label* labels) const {
    std::int16_t* const score = scratch_.belief.data();
    NarrowLink* const links = scratch_.links.data();
    for (const Variable v : variables) {
      set_to_unaries(v, score);
      for (const NarrowLink& later : std::span(links, list_links(v, true, links))) add_bytes(later.message, score);
      for (const NarrowLink& earlier : std::span(links, list_links(v, false, links))) {
        const int matching = labels[earlier.other] + earlier.shift;  // The label with the value of the other's.
        for (std::size_t k = 0; k < pitch(); k += block) {
          const std::uint8_t* const costs = layout_.terms.profile(earlier.term, static_cast<int>(k) - matching);
          store_as(score + k, words(score + k) + twin::load_widened(costs));
        }
      }
      labels[v] = place_of_least(score);
    }
  }

 private:
  static constexpr std::size_t block = NarrowTrwsPlan::block;

  [[nodiscard, gnu::always_inline]] std::size_t pitch() const { return Blocks > 0 ? Blocks * block : pitch_; }
  [[nodiscard, gnu::always_inline]] static twin::Words words(const void* from) { return load_as<twin::Words>(from); }

  [[nodiscard, gnu::always_inline]] std::uint8_t* message(std::size_t edge, NarrowTerms::Index term) const {
    return term == NarrowTerms::none ? silence_ : messages_ + edge * pitch();
  }
  [[nodiscard, gnu::always_inline]] NarrowLink link(std::size_t edge, NarrowTerms::Index term, Variable other) const {
    return {message(edge, term), records_ + term * record_size_, other, 0};
  }

  /// Returns how many there are.
  [[nodiscard, gnu::always_inline]] std::size_t list_links(Variable v, bool later, NarrowLink* links) const {
    const std::size_t count = layout_.link_count(v, later);
    std::size_t found = 0;
    for (std::size_t k = 0; k < count; ++k) {
      const auto [edge, other] = layout_.link(v, later, k);
      const NarrowTerms::Index term = layout_.term_of[edge];
      if (term == NarrowTerms::none) continue;
      links[found] = link(edge, term, other);
      links[found++].shift = layout_.shift(v, other);
    }
    return found;
  }

  [[nodiscard, gnu::always_inline]] const std::uint8_t* unary_row(Variable v) const {
    return v < first_copied_ ? cells_ + v * labels_ : copied_ + (v - first_copied_) * copied_row_bytes_;
  }
  /// The block that starts at label `k`.
  [[nodiscard, gnu::always_inline]] twin::Words unaries(const std::uint8_t* row, std::size_t k) const {
    if (!has_bytes_) return words(row + 2 * k);
    const twin::Words costs = twin::high_product(twin::times_256(twin::load_widened(row + k)), byte_factor_);
    return twin::max(costs, words(padding_ + k));
  }

  [[gnu::always_inline]] void set_to_unaries(Variable v, std::int16_t* sums) const {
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

  /// These three return what they add to the bound.
  [[nodiscard, gnu::always_inline]] int update_two(Variable v, const std::uint8_t* first_in,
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
    return send(shares, twin::least_of_halves(least), a, b);
  }

  /// `ahead` is filled up to `chains + 1` with links that are not there.
  [[nodiscard, gnu::always_inline]] int update_many(Variable v, std::span<const NarrowLink> behind,
                                                    const NarrowLink* ahead, std::size_t chains) const {
    std::int16_t* const belief = scratch_.belief.data();
    std::int16_t* const shares = scratch_.shares.data();
    set_to_unaries(v, belief);
    for (const NarrowLink& in : behind) add_bytes(in.message, belief);
    for (const NarrowLink& out : std::span(ahead, chains)) add_bytes(out.message, belief);
    // The chains before chain c have `c / chains` of the belief together, so that rounding loses nothing.
    const auto fraction = static_cast<int>(UINT16_MAX / static_cast<unsigned>(chains));
    int bound = 0;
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
      bound += send(shares, twin::least_of_halves(least), ahead[c], ahead[c + 1]);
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

  [[nodiscard, gnu::always_inline]] int send(const std::int16_t* shares, twin::Words least, const NarrowLink& a,
                                             const NarrowLink& b) const {
    const std::size_t blocks = pitch() / block;
    if ((a.shift | b.shift) != 0) [[unlikely]] {
      narrow(shares, least, TwinTransform(scratch_.twins.data() + 2 * scratch_.margin, blocks, a, b));
      send_shifted(a, b, pitch(), stages_, scratch_);
      return twin::first_word(least) + twin::second_word(least);
    }
    std::array<std::uint8_t, 2 * block * std::max<std::size_t>(Blocks, 1)> registers;
    const TwinTransform rows(Blocks > 0 ? registers.data() : scratch_.twins.data(), blocks, a, b);
    narrow(shares, least, rows);
    rows.run(stages_);
    const twin::Bytes caps = rows.caps();
    for (std::size_t k = 0; k < blocks; ++k) {
      const twin::Bytes messages = twin::min(rows.get(k), caps);
      store_as(a.message + k * block, twin::first(messages));
      store_as(b.message + k * block, twin::second(messages));
    }
    return twin::first_word(least) + twin::second_word(least);
  }

  [[gnu::always_inline]] void narrow(const std::int16_t* shares, twin::Words least, const TwinTransform& rows) const {
    for (std::size_t k = 0; k < pitch(); k += block) {
      rows.put(k / block, twin::narrowed(words(shares + 2 * k) - least, words(shares + 2 * k + block) - least));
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
  std::size_t copied_row_bytes_;
  Variable first_copied_;
  const std::int16_t* padding_;
  bool has_bytes_;
};

/// Each is a function of its own, in which the sweep's members are local.
template <std::size_t Blocks>
[[gnu::noinline]] void update_narrow_grid(NarrowState& state, std::span<const Variable> variables, bool forward,
                                          NarrowScratch& scratch) {
  NarrowSweep<Blocks>(state, scratch).update_grid(variables, forward);
}

template <std::size_t Blocks>
[[gnu::noinline]] void update_narrow_graph(NarrowState& state, std::span<const Variable> variables, bool forward,
                                           NarrowScratch& scratch) {
  NarrowSweep<Blocks>(state, scratch).update_any(variables, forward);
}

template <std::size_t Blocks>
[[gnu::noinline]] void choose_narrow(NarrowState& state, std::span<const Variable> variables, Label* labels,
                                     NarrowScratch& scratch) {
  NarrowSweep<Blocks>(state, scratch).choose(variables, labels);
}

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
