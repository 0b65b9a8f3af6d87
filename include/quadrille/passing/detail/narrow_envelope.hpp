// The messages of bp_envelope.hpp in bytes, from beliefs in 16 bits. Given the rounded weights and beliefs they are
// exact, and so the same with vectors of any width.
//
// With two labels, let e_qi be what label 1 costs more than label 0 at position i: by the weights of function q, and by
// the cavity. The function is then worth S_q, a constant less half the sum of |e_qi|, and one instruction adds up eight
// of those for each of several functions. With more labels it adds up the least cost of each position.
#pragma once

#include "quadrille/core/detail/random.hpp"
#include "quadrille/core/detail/simd_bytes.hpp"
#include "quadrille/passing/detail/narrow_functions.hpp"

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
  NarrowEnvelope(const NarrowFunctions& functions, bool binary, std::span<const std::uint32_t> places)
      : binary_(binary),
        arity_(functions.arity),
        rows_(binary ? 1 : functions.labels),
        width_(round_up(arity_, (binary ? span : 1) * byte_lanes)),
        last_((arity_ - 1) / byte_lanes * byte_lanes),
        count_(round_up(functions.offsets.size(), block)),
        masks_((count_ + 63) / 64),
        offsets_(count_, 0x1p22F),
        bars_(count_),
        by_octet_(count_ * round_up(arity_, 8) * rows_),
        by_function_(functions.offsets.size() * rows_ * width_),
        keys_(rows_ * width_ / 4) {
    std::fill_n(inside_.begin(), arity_ - last_, 255);
    for (Random random; std::uint32_t& key : keys_) key = static_cast<std::uint32_t>(random.bits());
    const std::uint8_t* weights = functions.weights.data();
    for (std::size_t q = 0; q < functions.offsets.size(); ++q) {
      int sum = 0;
      int reach = 0;
      for (std::size_t i = 0; i < arity_; ++i, weights += functions.labels) {
        const std::size_t place = places.empty() ? i : places[i];
        for (std::size_t l = 0; l < rows_; ++l) {
          const int weight = binary ? weights[0] - weights[1] : weights[l];
          sum += std::abs(weight);
          reach = std::max(reach, std::abs(weight));
          by_octet_[octet_slot(q, place, l)] = by_function_[(q * rows_ + l) * width_ + place] =
              static_cast<std::uint8_t>(binary ? 128 + weight : weight);
        }
      }
      offsets_[q] = static_cast<float>(functions.offsets[q] + (binary ? 0.5 * sum : 0));
      bars_[q] = static_cast<float>(reach + functions.range);
    }
  }

  [[nodiscard]] std::size_t arity() const { return arity_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }

  /// Each cavity is the belief less `share` times the old message, of which a message keeps `kept` 128ths. Returns the
  /// largest change of a message. No belief may pass 16 bits by taking its new messages.
  int update(const NarrowGroup& group, int share, int kept, NarrowPatchScratch& scratch) const {
    Work work = make_work(group.patches, scratch);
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
    binary_ ? first_pass<true>(work) : first_pass<false>(work);
    find_rivals(work, bars_.data());
    binary_ ? binary_messages(work, group.messages, targets) : label_messages(work, group, targets);
    return send(group, changing, reinterpret_cast<std::int8_t*>(targets), work.stride, kept);
  }

  /// What `for_each_near_least` takes in the row of a position's label, and in any other.
  [[nodiscard]] std::array<std::uint8_t, 2> certain() const {
    return binary_ ? std::array<std::uint8_t, 2>{255, 0} : std::array<std::uint8_t, 2>{0, 127};
  }

  /// Calls `visit(p, q)` for each function `q` that is less than `margin` units above the least, at the labels of patch
  /// `p`. The patches start `step` apart in rows that are `stride` apart, and end at least 8 bytes before a row does.
  template <std::invocable<std::size_t, std::size_t> Visit>
  void for_each_near_least(const std::uint8_t* labels, std::size_t stride, std::size_t patches, std::size_t step,
                           float margin, NarrowPatchScratch& scratch, const Visit& visit) const {
    Work work = make_work(patches, scratch);
    work.cavities = labels;
    work.stride = stride;
    for (std::size_t p = 0; p < patches; ++p) work.starts[p] = static_cast<std::uint32_t>(p * step);
    binary_ ? first_pass<true>(work) : first_pass<false>(work);
    find_rivals(work, Buffer<float>(count_, margin).data());
    for (std::size_t p = 0; p < patches; ++p)
      for_each_rival(work.rivals + p * masks_, masks_, [&](std::size_t q) { visit(p, q); });
  }

 private:
  using Floats = Pack<float, byte_lanes>;
  using Ints = Pack<std::int32_t, byte_lanes>;
  static constexpr std::size_t float_lanes = byte_lanes / 4;
  static constexpr std::size_t block = 16;                            // Functions that the first pass takes at once,
  static constexpr std::size_t block_packs = 8 * block / byte_lanes;  // in so many packs.
  static constexpr std::size_t span = byte_lanes < 64 ? 4 : 2;  // Packs of binary messages that stay in registers.

  /// What the steps hand on, for each of the `active` patches that they work on.
  struct Work {
    std::size_t active;
    std::uint32_t* starts;  ///< In a row.
    float* totals;          ///< Every S_q; then, as integers, what they are above the least.
    float* least;           ///< A pack that has the least S_q.
    std::uint64_t* rivals;  ///< A bit for each function that may shape a message.
    const std::uint8_t* cavities = nullptr;
    std::size_t stride = 0;
  };

  [[nodiscard, gnu::always_inline]] Work make_work(std::size_t patches, NarrowPatchScratch& scratch) const {
    float* const totals = at_least(scratch.totals, (patches + 1) * (count_ + float_lanes));
    return {patches, at_least(scratch.starts, 2 * patches + 1), totals, totals + (patches + 1) * count_,
            at_least(scratch.rivals, patches * masks_)};
  }

  [[nodiscard]] static std::size_t round_up(std::size_t count, std::size_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
  }

  /// Where the first pass finds a weight: by block, eight positions, row and function. Even and odd functions lie in
  /// packs of their own, whose sums then interleave.
  [[nodiscard]] std::size_t octet_slot(std::size_t q, std::size_t place, std::size_t row) const {
    const std::size_t octet = q / block * round_up(arity_, 8) / 8 + place / 8;
    const std::size_t pack = q % block / float_lanes * 2 + q % 2;
    return (octet * rows_ + row) * 8 * block + pack * byte_lanes + q % float_lanes / 2 * 8 + place % 8;
  }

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

  /// Finds every S_q, up to a term that all functions share. The bytes past a patch add to that term alone.
  template <bool Binary>
  [[gnu::noinline]] void first_pass(const Work work) const {
    const std::size_t arity = arity_;
    const std::size_t rows = Binary ? 1 : rows_;
    const std::size_t count = count_;
    const float* const offsets = offsets_.data();
    const std::uint8_t* const all_weights = by_octet_.data();
    // Two patches share the loads of the weights, where there are registers for both.
    constexpr std::size_t together = Binary && block_packs <= 4 ? 2 : 1;
    work.starts[work.active] = 0;
    for (std::size_t a = 0; a < work.active; a += together) {
      const std::array<const std::uint8_t*, 2> cavities = {work.cavities + work.starts[a],
                                                           work.cavities + work.starts[a + 1]};
      const std::uint8_t* weights = all_weights;
      std::array<Floats, together> least;
      least.fill(Floats{} + std::numeric_limits<float>::max());
      for (std::size_t first = 0; first < count; first += block) {
        std::array<Octets, together * block_packs> sums{};
        for (std::size_t i = 0; i < arity; i += 8) {
          std::array<Bytes, block_packs> costs;
          costs.fill(~Bytes{});
          for (std::size_t l = 0; l < rows; ++l, weights += 8 * block) {
            const auto eight = Bytes(Octets{} + load_as<long long>(cavities[0] + l * work.stride + i));
            const auto other = Bytes(Octets{} + load_as<long long>(cavities[1] + l * work.stride + i));
#pragma GCC unroll 8
            for (std::size_t k = 0; k < block_packs; ++k) {
              const Bytes weight = load_once(weights + k * byte_lanes);
              if constexpr (!Binary) costs[k] = vmin(costs[k], eight + weight);
              if constexpr (Binary) sums[k] += distances(eight, weight);
              if constexpr (together > 1) sums[block_packs + k] += distances(other, weight);
            }
          }
#pragma GCC unroll 8
          for (std::size_t k = 0; k < (Binary ? 0 : block_packs); ++k) sums[k] += distances(costs[k], Bytes{});
        }
#pragma GCC unroll 8
        for (std::size_t k = 0; k < sums.size(); k += 2) {
          const Floats sum = __builtin_convertvector(Ints(sums[k] | sums[k + 1] << 32), Floats);
          const std::size_t q = first + k % block_packs / 2 * float_lanes;
          const Floats total = load_as<Floats>(offsets + q) + (Binary ? -0.5F * sum : sum);
          store_as(work.totals + (a + k / block_packs) * count + q, total);
          least[k / block_packs] = vmin(least[k / block_packs], total);
        }
      }
      for (std::size_t k = 0; k < together; ++k) store_as(work.least + (a + k) * float_lanes, least[k]);
    }
  }

  /// Marks the functions that are less than their bar above the least.
  [[gnu::noinline]] void find_rivals(const Work work, const float* bars) const {
    const std::size_t count = count_;
    for (std::size_t a = 0; a < work.active; ++a)
      work.least[a * float_lanes] = reduce_min(load_as<Floats>(work.least + a * float_lanes));
    std::uint64_t* rivals = work.rivals;
    for (std::size_t a = 0; a < work.active; ++a) {
      const float least = work.least[a * float_lanes];
      float* const totals = work.totals + a * count;
      std::uint64_t marks = 0;
      for (std::size_t q = 0; q < count; q += block) {
#pragma GCC unroll 4
        for (std::size_t k = q; k < q + block; k += float_lanes) {
          const Floats excess = load_as<Floats>(totals + k) - least;
          store_as(totals + k, __builtin_convertvector(excess, Ints));
          marks |= std::uint64_t{lanes_below(excess, load_as<Floats>(bars + k))} << k % 64;
        }
        if ((q + block) % 64 == 0 || q + block == count) *rivals++ = std::exchange(marks, 0);
      }
    }
  }

  template <class Visit>
  [[gnu::always_inline]] static void for_each_rival(const std::uint64_t* rivals, std::size_t masks,
                                                    const Visit& visit) {
    for (std::size_t k = 0; k < masks; ++k) {
      for (std::uint64_t marks = rivals[k]; marks != 0; marks &= marks - 1) visit(64 * k + std::countr_zero(marks));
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
    const std::size_t count = count_;
    const std::size_t masks = masks_;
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
        for_each_rival(work.rivals + a * masks, masks, [&](std::size_t q) __attribute__((always_inline)) {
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
    std::uint8_t* const minima = targets + rows * work.stride;
    const auto minimum = [&](std::size_t l) { return minima + l * byte_lanes; };
    for (std::size_t a = 0; a < work.active; ++a) {
      for (std::size_t i = 0; i < width; i += byte_lanes) {
        const std::size_t first = work.starts[a] + i;
        for (std::size_t l = 0; l < rows; ++l) store_as(minimum(l), ~Bytes{});
        for_each_rival(work.rivals + a * masks_, masks_, [&](std::size_t q) __attribute__((always_inline)) {
          const std::uint8_t* const weights = &by_function_[q * rows * width + i];
          Bytes own = ~Bytes{};
          for (std::size_t l = 0; l < rows; ++l)
            own = vmin(own,
                       load_as<Bytes>(weights + l * width) + load_as<Bytes>(work.cavities + l * work.stride + first));
          const Bytes rest = saturated_sum(excess_at(work.totals + a * count_ + q), 127 - own);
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

  bool binary_;
  std::size_t arity_, rows_;
  std::size_t width_, last_;   // The positions in whole packs, and where the pack with the last of them starts.
  std::size_t count_, masks_;  // The functions in whole blocks, and the words that have a bit for each.
  Buffer<float> offsets_;
  Buffer<float> bars_;  // A function further above the least than this cannot win anywhere.
  Buffer<std::uint8_t> by_octet_, by_function_;
  std::array<std::uint8_t, byte_lanes> inside_{};  // For that pack: 255 at each position, and 0 past them.
  Buffer<std::uint32_t> keys_;                     // Of the hash.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
