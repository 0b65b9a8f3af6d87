// The first pass of narrow_envelope.hpp: what each function of a patch is worth, and which are near the least.
//
// With two labels, let e_qi be what label 1 costs more than label 0 at position i: by the weights of function q, and by
// the cavity. The function is then worth S_q, a constant less half the sum of |e_qi|, and one instruction adds up eight
// of those for each of several functions. With more labels it adds up the least cost of each position.
#pragma once

#include <array>
#include <bit>
#include <utility>

#include "quadrille/core/detail/simd_bytes.hpp"
#include "quadrille/passing/detail/narrow_functions.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Finds the totals S_q of several patches, and their rivals: the functions that are near enough to the least.
class NarrowTotals {
 public:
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

  /// Position `i` of the functions lies at `places[i]` in a patch; with no places, at `i`.
  [[gnu::cold]] NarrowTotals(const NarrowFunctions& functions, bool binary, std::span<const std::uint32_t> places)
      : binary_(binary),
        arity_(functions.arity),
        rows_(binary ? 1 : functions.labels),
        count_(round_up(functions.offsets.size(), block)),
        masks_((count_ + 63) / 64),
        offsets_(count_, 0x1p22F),
        bars_(count_),
        by_octet_(count_ * round_up(arity_, 8) * rows_) {
    const std::uint8_t* weights = functions.weights.data();
    for (std::size_t q = 0; q < functions.offsets.size(); ++q) {
      int sum = 0;
      int reach = 0;
      for (std::size_t i = 0; i < arity_; ++i, weights += functions.labels) {
        const std::size_t place = places.empty() ? i : places[i];
        for (std::size_t l = 0; l < rows_; ++l) {
          const int units = binary ? weights[0] - weights[1] : weights[l];
          sum += std::abs(units);
          reach = std::max(reach, std::abs(units));
          by_octet_[octet_slot(q, place, l)] = static_cast<std::uint8_t>(binary ? 128 + units : units);
        }
      }
      offsets_[q] = static_cast<float>(functions.offsets[q] + (binary ? 0.5 * sum : 0));
      bars_[q] = static_cast<float>(reach + functions.range);
    }
  }

  [[nodiscard]] static std::size_t round_up(std::size_t count, std::size_t multiple) {
    return (count + multiple - 1) / multiple * multiple;
  }

  /// The totals that `Work` has for each patch,
  [[nodiscard]] std::size_t count() const { return count_; }
  /// and the words of its rivals.
  [[nodiscard]] std::size_t masks() const { return masks_; }
  /// In a binary graph, 128 plus the weight of label 0 less that of label 1.
  [[nodiscard, gnu::always_inline]] std::uint8_t weight(std::size_t q, std::size_t place, std::size_t row) const {
    return by_octet_[octet_slot(q, place, row)];
  }

  [[nodiscard, gnu::always_inline]] Work make_work(std::size_t patches, NarrowPatchScratch& scratch) const {
    float* const totals = at_least(scratch.totals, (patches + 1) * (count_ + float_lanes));
    return {patches, at_least(scratch.starts, 2 * patches + 1), totals, totals + (patches + 1) * count_,
            at_least(scratch.rivals, patches * masks_)};
  }

  /// Finds the totals, and as rivals the functions that may shape a message.
  [[gnu::always_inline]] void find(const Work& work) const {
    binary_ ? first_pass<true>(work) : first_pass<false>(work);
    find_rivals(work, bars_.data());
  }

  template <std::invocable<std::size_t> Visit>
  [[gnu::always_inline]] static void for_each_rival(const std::uint64_t* rivals, std::size_t masks,
                                                    const Visit& visit) {
    for (std::size_t k = 0; k < masks; ++k) {
      for (std::uint64_t marks = rivals[k]; marks != 0; marks &= marks - 1) visit(64 * k + std::countr_zero(marks));
    }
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

  /// Where the first pass finds a weight: by block, eight positions, row and function. Even and odd functions lie in
  /// packs of their own, whose sums then interleave.
  [[nodiscard, gnu::always_inline]] std::size_t octet_slot(std::size_t q, std::size_t place, std::size_t row) const {
    const std::size_t octet = q / block * round_up(arity_, 8) / 8 + place / 8;
    const std::size_t pack = q % block / float_lanes * 2 + q % 2;
    return (octet * rows_ + row) * 8 * block + pack * byte_lanes + q % float_lanes / 2 * 8 + place % 8;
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

  bool binary_;
  std::size_t arity_, rows_;
  std::size_t count_, masks_;  // The functions in whole blocks, and the words that have a bit for each.
  Buffer<float> offsets_;
  Buffer<float> bars_;  // A function further above the least than this cannot win anywhere.
  Buffer<std::uint8_t> by_octet_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
