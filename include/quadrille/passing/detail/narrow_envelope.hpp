// The messages of bp_envelope.hpp in bytes, from beliefs in 16 bits. Given the rounded weights and beliefs they are
// exact, and so the same with vectors of any width. narrow_totals.hpp has the first pass, and defines S_q and e_qi.
#pragma once

#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/detail/simd_bytes.hpp"
#include "quadrille/passing/detail/narrow_totals.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Patches that share no variable, one after another. There is a row for each label, or in a binary graph one row of
/// differences. Vectors run past the end of a row by less than `narrow_overrun` numbers, and change nothing there.
struct NarrowGroup {
  std::size_t patches;
  std::int16_t* beliefs;
  std::size_t belief_stride;
  std::int8_t* messages;
  std::size_t message_stride;
  std::uint32_t* signatures;  ///< For each patch, of the cavities that gave its messages; or 0.
};

/// Updates groups of patches. Each step goes over a whole group before the next, so that none waits for a result.
///
/// The compiler must assume that storing a byte changes any member. So the steps work on copies of what they read.
class NarrowEnvelope {
 public:
  /// Position `i` of the functions lies at `places[i]` in a patch; with no places, at `i`.
  [[gnu::cold]] NarrowEnvelope(const NarrowFunctions& functions, bool binary, std::span<const std::uint32_t> places)
      : totals_(functions, binary, places),
        binary_(binary),
        arity_(functions.arity),
        rows_(binary ? 1 : functions.labels),
        width_(NarrowTotals::round_up(arity_, (binary ? span : 1) * byte_lanes)),
        last_((arity_ - 1) / byte_lanes * byte_lanes),
        by_function_(functions.offsets.size() * rows_ * width_),
        keys_(rows_ * width_ / 4) {
    std::fill_n(inside_.begin(), arity_ - last_, 255);
    for (Random random; std::uint32_t& key : keys_) key = static_cast<std::uint32_t>(random.bits());
    for (std::size_t q = 0; q < functions.offsets.size(); ++q) {
      for (std::size_t place = 0; place < arity_; ++place) {
        for (std::size_t l = 0; l < rows_; ++l)
          by_function_[(q * rows_ + l) * width_ + place] = totals_.weight(q, place, l);
      }
    }
  }

  [[nodiscard]] const NarrowTotals& totals() const { return totals_; }
  [[nodiscard]] std::size_t arity() const { return arity_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }

  /// Each cavity is the belief less `share` times the old message, of which a message keeps `kept` 128ths. Returns the
  /// largest change of a message. No belief may pass 16 bits by taking its new messages.
  int update(const NarrowGroup& group, int share, int kept, NarrowPatchScratch& scratch) const {
    Work work = totals_.make_work(group.patches, scratch);
    work.stride = padded<std::int8_t>(group.patches * arity_) + narrow_overrun;
    std::uint8_t* const cavities = at_least(scratch.bytes, rows_ * (2 * work.stride + byte_lanes));
    std::uint8_t* const targets = cavities + rows_ * work.stride;
    work.cavities = cavities;
    const Words shares = Words{} + static_cast<std::int16_t>(share);
    binary_ ? binary_cavities(group, shares, cavities) : level_cavities(group, shares, cavities, work.stride);
    // Damped messages are still on their way, and annealed ones hardly ever meet the same cavities twice.
    work.active = list_unsettled(group, work, share == 1 && kept == 0);
    if (work.active == 0) return 0;
    const Chunk changing{work.starts[0] / byte_lanes * byte_lanes, work.starts[work.active - 1] + arity_};
    keep_old(group, work, changing, targets);
    totals_.find(work);
    binary_ ? binary_messages(work, group.messages, targets) : label_messages(work, group, targets);
    return send(group, changing, reinterpret_cast<std::int8_t*>(targets), work.stride, kept);
  }

 private:
  using Work = NarrowTotals::Work;
  static constexpr std::size_t span = byte_lanes < 64 ? 4 : 2;  // Packs of binary messages that stay in registers.

  [[nodiscard, gnu::always_inline]] static Words cavity(const std::int16_t* beliefs, const std::int8_t* messages,
                                                        Words share) {
    return saturated_difference(load_as<Words>(beliefs), share * load_widened(messages));
  }

  /// 128 plus each cavity. One beyond the largest weight has no more effect than that weight, so it may be cut off.
  void binary_cavities(const NarrowGroup group, Words share, std::uint8_t* cavities) const {
    for (std::size_t k = 0, length = group.patches * arity_; k < length; k += byte_lanes) {
      const Words low = cavity(group.beliefs + k, group.messages + k, share);
      const Words high = cavity(group.beliefs + k + word_lanes, group.messages + k + word_lanes, share);
      store_as(cavities + k, narrowed(low, high) ^ 128);
      if (k % cache_line == 0) __builtin_prefetch(group.messages + k + 2048, 1);
    }
  }

  /// The same with a row for each label. The cavities of a position run from 0 to at most 127.
  [[gnu::noinline]] void level_cavities(const NarrowGroup group, Words share, std::uint8_t* cavities,
                                        std::size_t stride) const {
    const std::size_t length = group.patches * arity_;
    const std::size_t rows = rows_;
    const auto at = [&](std::size_t l, std::size_t k) __attribute__((always_inline)) {
      return cavity(group.beliefs + l * group.belief_stride + k, group.messages + l * group.message_stride + k, share);
    };
    for (std::size_t k = 0; k < length; k += byte_lanes) {
      Words low = at(0, k);
      Words high = at(0, k + word_lanes);
      for (std::size_t l = 1; l < rows; ++l) {
        low = vmin(low, at(l, k));
        high = vmin(high, at(l, k + word_lanes));
      }
      for (std::size_t l = 0; l < rows; ++l) {
        store_as(cavities + l * stride + k,
                 narrowed(saturated_difference(at(l, k), low), saturated_difference(at(l, k + word_lanes), high)));
      }
    }
  }

  /// Lists the patches to update, and returns their number. With `skip`, that leaves out those whose cavities are the
  /// ones that gave their messages, by the hash NH (Black et al., CRYPTO 1999) folded to 32 bits. Where it misses a
  /// change, once in billions, a patch keeps its messages until the next.
  [[gnu::noinline]] std::size_t list_unsettled(const NarrowGroup group, const Work work, bool skip) const {
    using Halves = Pack<std::uint32_t, byte_lanes>;
    const std::size_t arity = arity_;
    const std::size_t last = last_;
    const auto inside = load_as<Halves>(inside_.data());
    std::size_t active = 0;
    for (std::size_t p = 0; p < group.patches; ++p) {
      std::uint32_t signature = 0;
      if (skip) {
        Pack<std::uint64_t, byte_lanes> sums{};
        const std::uint32_t* keys = keys_.data();
        const auto add = [&](Halves cavities) __attribute__((always_inline)) {
          sums += decltype(sums)(half_products(Octets(cavities + load_as<Halves>(keys))));
          keys += byte_lanes / 4;
        };
        for (std::size_t l = 0; l < rows_; ++l) {
          const std::uint8_t* const row = work.cavities + l * work.stride + p * arity;
          for (std::size_t i = 0; i < last; i += byte_lanes) add(load_as<Halves>(row + i));
          add(load_as<Halves>(row + last) & inside);
        }
        const std::uint64_t sum = reduce_sum(sums);
        signature = static_cast<std::uint32_t>(sum ^ sum >> 32);
      }
      work.starts[active] = static_cast<std::uint32_t>(p * arity);
      active +=
          static_cast<std::size_t>((std::exchange(group.signatures[p], signature) != signature) | (signature == 0));
    }
    return active;
  }

  /// The old messages are the targets of the patches that are left out, and of what a vector reaches past the last.
  void keep_old(const NarrowGroup group, const Work work, Chunk changing, std::uint8_t* targets) const {
    if (work.active == group.patches) changing.begin = (changing.end - 1) / byte_lanes * byte_lanes;
    for (std::size_t l = 0, rows = rows_; l < rows; ++l) {
      for (std::size_t k = changing.begin; k < changing.end; k += byte_lanes)
        store_as(targets + l * work.stride + k, load_as<Bytes>(group.messages + l * group.message_stride + k));
    }
  }

  /// A rival is less than 255 above the least.
  [[nodiscard, gnu::always_inline]] static Bytes excess_at(const float* total) {
    return Bytes{} + reinterpret_cast<const std::uint8_t*>(total)[std::endian::native == std::endian::little ? 0 : 3];
  }

  /// The fresh messages of a patch, and past its end those of the next as they are.
  [[nodiscard, gnu::always_inline]] static Bytes spliced(Bytes fresh, const void* old, Bytes inside) {
    const Bytes others = load_once(old);
    return others ^ ((fresh ^ others) & inside);
  }

  /// The least total with label 1 at position i is min_q (S_q + max(e_qi, 0)), and that with label 0 has -e_qi. The
  /// message is their difference less the cavity: a signed byte, so the steps to it may wrap.
  [[gnu::noinline]] void binary_messages(const Work work, const std::int8_t* messages, std::uint8_t* targets) const {
    const std::size_t width = width_;
    const std::size_t count = totals_.count();
    const std::size_t masks = totals_.masks();
    const std::size_t last = last_;
    const auto inside = load_as<Bytes>(inside_.data());
    const std::uint8_t* const weights = by_function_.data();
    // Most patches have one rival, whose weights are their messages. This takes no branch that is hard to foresee.
    std::uint32_t* const contested = work.starts + work.active;
    std::size_t contests = 0;
    for (std::uint32_t a = 0; a < work.active; ++a) {
      const std::uint64_t* const rivals = work.rivals + a * masks;
      std::size_t word = 0;
      std::size_t words = 1;
      if (masks > 1) {
        words = 0;
        for (std::size_t k = 0; k < masks; ++k) {
          word = rivals[k] != 0 ? k : word;
          words += rivals[k] != 0 ? 1 : 0;
        }
      }
      contested[contests] = a;
      contests += static_cast<std::size_t>((words > 1) | ((rivals[word] & (rivals[word] - 1)) != 0));
      const std::uint8_t* const own = weights + (64 * word + std::countr_zero(rivals[word])) * width;
      const std::size_t first = work.starts[a];
      for (std::size_t i = 0; i < last; i += byte_lanes) store_as(targets + first + i, 128 - load_as<Bytes>(own + i));
      store_as(targets + first + last, spliced(128 - load_as<Bytes>(own + last), messages + first + last, inside));
    }
    for (const std::size_t a : std::span(contested, contests)) {
      for (std::size_t i = 0; i < width; i += span * byte_lanes) {
        const std::size_t first = work.starts[a] + i;
        std::array<Bytes, span> cavities, zero, one;
#pragma GCC unroll 4
        for (std::size_t k = 0; k < span; ++k) {
          cavities[k] = load_as<Bytes>(work.cavities + first + k * byte_lanes);
          zero[k] = one[k] = ~Bytes{};
        }
        NarrowTotals::for_each_rival(work.rivals + a * masks, masks, [&](std::size_t q) __attribute__((always_inline)) {
          const Bytes excess = excess_at(work.totals + a * count + q);
#pragma GCC unroll 4
          for (std::size_t k = 0; k < span; ++k) {
            const Bytes weight = load_once(weights + q * width + i + k * byte_lanes);
            zero[k] = vmin(zero[k], saturated_sum(excess, saturated_difference(weight, cavities[k])));
            one[k] = vmin(one[k], saturated_sum(excess, saturated_difference(cavities[k], weight)));
          }
        });
#pragma GCC unroll 4
        for (std::size_t k = 0; k < span; ++k) {
          const std::size_t at = k * byte_lanes;
          const Bytes fresh = one[k] - zero[k] - (cavities[k] ^ 128);
          if (i + at < last) store_as(targets + first + at, fresh);
          if (i + at == last) store_as(targets + first + at, spliced(fresh, targets + first + at, inside));
        }
      }
    }
  }

  /// min_q (S_q - a_qi + w_qil), plus 127 so that it is not negative. For the best function it is below 255.
  [[gnu::noinline]] void label_messages(const Work work, const NarrowGroup group, std::uint8_t* targets) const {
    const std::size_t width = width_;
    const std::size_t rows = rows_;
    const std::size_t count = totals_.count();
    const std::size_t masks = totals_.masks();
    std::uint8_t* const minima = targets + rows * work.stride;
    const auto minimum = [&](std::size_t l) { return minima + l * byte_lanes; };
    for (std::size_t a = 0; a < work.active; ++a) {
      for (std::size_t i = 0; i < width; i += byte_lanes) {
        const std::size_t first = work.starts[a] + i;
        for (std::size_t l = 0; l < rows; ++l) store_as(minimum(l), ~Bytes{});
        NarrowTotals::for_each_rival(work.rivals + a * masks, masks, [&](std::size_t q) __attribute__((always_inline)) {
          const std::uint8_t* const weights = &by_function_[q * rows * width + i];
          Bytes own = ~Bytes{};
          for (std::size_t l = 0; l < rows; ++l)
            own = vmin(own,
                       load_as<Bytes>(weights + l * width) + load_as<Bytes>(work.cavities + l * work.stride + first));
          const Bytes rest = saturated_sum(excess_at(work.totals + a * count + q), 127 - own);
          for (std::size_t l = 0; l < rows; ++l)
            store_as(minimum(l),
                     vmin(load_as<Bytes>(minimum(l)), saturated_sum(rest, load_as<Bytes>(weights + l * width))));
        });
        const Bytes inside = i == last_ ? load_as<Bytes>(inside_.data()) : ~Bytes{};
        Bytes least = ~Bytes{};
        for (std::size_t l = 0; l < rows; ++l) least = vmin(least, load_as<Bytes>(minimum(l)));
        for (std::size_t l = 0; l < rows; ++l) {
          store_as(
              targets + l * work.stride + first,
              spliced(load_as<Bytes>(minimum(l)) - least, group.messages + l * group.message_stride + first, inside));
        }
      }
    }
  }

  /// Moves the messages to their targets, and the beliefs with them.
  int send(const NarrowGroup group, Chunk changing, std::int8_t* targets, std::size_t stride, int kept) const {
    using Signed = Pack<std::int8_t, byte_lanes>;
    Bytes change{};
    for (std::size_t l = 0, rows = rows_; l < rows; ++l, targets += stride) {
      std::int8_t* const messages = group.messages + l * group.message_stride;
      std::int16_t* const beliefs = group.beliefs + l * group.belief_stride;
      // Rounding towards the target keeps the fixed points of undamped messages.
      for (std::size_t k = changing.begin; k < (kept > 0 ? changing.end : 0); ++k)
        targets[k] = static_cast<std::int8_t>(targets[k] + (messages[k] - targets[k]) * kept / 128);
      for (std::size_t k = changing.begin; k < changing.end; k += byte_lanes) {
        const Words low = load_widened(targets + k) - load_widened(messages + k);
        const Words high = load_widened(targets + k + word_lanes) - load_widened(messages + k + word_lanes);
        const auto fresh = Signed(load_once(targets + k));
        const auto old = Signed(load_once(messages + k));
        change = vmax(change, Bytes(vmax(fresh, old)) - Bytes(vmin(fresh, old)));
        store_as(beliefs + k, load_as<Words>(beliefs + k) + low);
        store_as(beliefs + k + word_lanes, load_as<Words>(beliefs + k + word_lanes) + high);
        store_as(messages + k, fresh);
      }
    }
    return reduce_max(change);
  }

  NarrowTotals totals_;
  bool binary_;
  std::size_t arity_, rows_;
  std::size_t width_, last_;  // The positions in whole packs, and where the pack with the last of them starts.
  Buffer<std::uint8_t> by_function_;
  std::array<std::uint8_t, byte_lanes> inside_{};  // For that pack: 255 at each position, and 0 past them.
  Buffer<std::uint32_t> keys_;                     // Of the hash.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
