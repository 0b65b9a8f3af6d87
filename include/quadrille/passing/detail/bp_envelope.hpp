// Vectorised min-sum messages of a lower envelope, with no switching variable.
//
// With cavities u, function q is worth S_q = offset_q + sum_i a_qi, where a_qi = min_l (w_qil + u_il), and the message
// to position i is min_q (S_q - a_qi + w_qil). The first pass finds every S_q, a pack of functions at a time. The
// second takes a pack of positions at a time, and skips most functions: w_qil - a_qi differs between two functions by
// at most the sum of their largest weights, so one whose S_q is further than that above the best cannot win anywhere.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "quadrille/passing/detail/bp_patches.hpp"
#include "quadrille/passing/detail/patch_functions.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// Makes the least cavity of each position 0, scales the others, and cuts them off at `ceiling`. NaN becomes `ceiling`.
template <Cost T>
void level_cavities(T* cavities, const PatchLayout& layout, T scale, T ceiling) {
  for (std::size_t i = 0; i < layout.stride; i += lanes<T>) {
    Pack<T> least = load(cavities + i);
    for (std::size_t k = i + layout.stride; k < layout.size(); k += layout.stride)
      least = vmin(least, load(cavities + k));
    for (std::size_t k = i; k < layout.size(); k += layout.stride) {
      store(cavities + k, vmin((load(cavities + k) - least) * scale, broadcast(ceiling)));
    }
  }
}

/// With `Binary`, cavities and weights are differences: d_qi = w_qi1 - w_qi0, and v_i = u_i0 - u_i1. Then
/// a_qi = min(d_qi, v_i) up to a term that all functions share, so the first pass takes two operations for each weight.
template <Cost T, bool Binary>
class EnvelopeRule {
 public:
  [[gnu::cold]] explicit EnvelopeRule(const PatchFunctions& dense)
      : layout_{dense.arity, Binary ? 1 : dense.labels, padded<T>(dense.arity)},
        offsets_(padded<T>(dense.offsets.size()), std::numeric_limits<T>::infinity()),
        reaches_(offsets_.size(), 0),
        by_position_(offsets_.size() * layout_.arity * layout_.rows, 0),
        by_function_(dense.offsets.size() * layout_.size(), 0) {
    for (std::size_t q = 0; q < dense.offsets.size(); ++q) {
      const std::span<const double> row = dense.row(q);
      double offset = dense.offsets[q];
      for (std::size_t i = 0; i < layout_.arity; ++i) {
        const double* const costs = &row[i * dense.labels];
        if (Binary) offset += costs[0];
        for (std::size_t l = 0; l < layout_.rows; ++l) {
          const auto weight = static_cast<T>(Binary ? costs[1] - costs[0] : costs[l]);
          by_position_[layout_.by_position<T>(q, i, l)] = by_function_[layout_.by_function(q, i, l)] = weight;
        }
      }
      offsets_[q] = static_cast<T>(offset);
      reaches_[q] = static_cast<T>(*std::max_element(row.begin(), row.end()));
    }
    ceiling_ = *std::max_element(reaches_.begin(), reaches_.end());
  }

  [[nodiscard]] PatchLayout layout() const { return layout_; }
  [[nodiscard]] std::size_t scratch_size() const { return offsets_.size() + layout_.stride; }

  void messages(T* cavities, T weight, T* targets, T* scratch) const {
    // A cavity beyond the largest weight has no more effect than that weight, so infinite ones can be cut off too.
    const T scale = std::min(1 / weight, std::numeric_limits<T>::max());
    if constexpr (Binary) {
      for (std::size_t i = 0; i < layout_.stride; i += lanes<T>) {
        store(cavities + i, vmin(vmax(load(cavities + i) * -scale, broadcast(-ceiling_)), broadcast(ceiling_)));
      }
    } else {
      level_cavities(cavities, layout_, scale, ceiling_);
    }
    T* const totals = scratch;
    const T least = first_pass(cavities, totals);
    const std::size_t best = first_not_above(totals, least);

    // In a binary graph the targets hold the messages of label 1, and `zero` those of label 0.
    T* const zero = scratch + offsets_.size();
    second_pass<true>(best, 0, cavities, targets, zero);
    const T bar = least + reaches_[best];
    for (std::size_t first = 0; first < offsets_.size(); first += lanes<T>) {
      for (std::uint32_t rivals = lanes_below(load(totals + first) - load(&reaches_[first]), broadcast(bar));
           rivals != 0; rivals &= rivals - 1) {
        const std::size_t q = first + std::countr_zero(rivals);
        if (q != best) second_pass<false>(q, totals[q] - least, cavities, targets, zero);
      }
    }
    if constexpr (Binary) {
      for (std::size_t i = 0; i < layout_.stride; i += lanes<T>)
        store(targets + i, (load(targets + i) - load(zero + i)) * weight);
    } else {
      level_cavities(targets, layout_, weight, static_cast<T>(largest_message<T>));
    }
  }

 private:
  [[nodiscard, gnu::always_inline]] Pack<T> least_at(const T* weights, const T* cavity) const {
    if constexpr (Binary) return vmin(load(weights), broadcast(*cavity));
    Pack<T> least = load(weights) + *cavity;
    for (std::size_t l = 1; l < layout_.rows; ++l)
      least = vmin(least, load(weights + l * lanes<T>) + cavity[l * layout_.stride]);
    return least;
  }

  /// Where the least total is, found without a branch for each function.
  [[nodiscard]] static std::size_t first_not_above(const T* totals, T least) {
    for (std::size_t first = 0;; first += lanes<T>) {
      const auto above = static_cast<std::size_t>(std::countr_one(lanes_below(broadcast(least), load(totals + first))));
      if (above < lanes<T>) return first + above;
    }
  }

  /// Writes every S_q, and returns the least.
  T first_pass(const T* cavities, T* totals) const {
    const std::size_t step = (Binary ? 1 : layout_.rows) * lanes<T>;
    const T* weights = by_position_.data();
    Pack<T> least = broadcast(std::numeric_limits<T>::infinity());
    for (std::size_t first = 0; first < offsets_.size(); first += lanes<T>) {
      std::array<Pack<T>, 4> sums = {load(&offsets_[first])};  // Four chains hide the latency of an addition.
      std::size_t i = 0;
      for (; i + 4 <= layout_.arity; i += 4, weights += 4 * step) {
        for (std::size_t k = 0; k < 4; ++k) sums[k] += least_at(weights + k * step, cavities + i + k);
      }
      for (; i < layout_.arity; ++i, weights += step) sums[0] += least_at(weights, cavities + i);
      const Pack<T> total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      store(totals + first, total);
      least = vmin(least, total);
    }
    return reduce_min(least);
  }

  template <bool First>
  [[gnu::always_inline]] void second_pass(std::size_t q, T total, const T* cavities, T* targets, T* zero) const {
    const auto offer = [](T* to, Pack<T> cost) { store(to, First ? cost : vmin(cost, load(to))); };
    const std::size_t stride = layout_.stride;
    const std::size_t size = layout_.size();
    const T* const weights = &by_function_[q * size];
    for (std::size_t i = 0; i < stride; i += lanes<T>) {
      if constexpr (Binary) {
        const Pack<T> rest = total - vmin(load(weights + i), load(cavities + i));
        offer(zero + i, rest);
        offer(targets + i, rest + load(weights + i));
      } else {
        Pack<T> own = load(weights + i) + load(cavities + i);
        for (std::size_t k = i + stride; k < size; k += stride) own = vmin(own, load(weights + k) + load(cavities + k));
        for (std::size_t k = i; k < size; k += stride) offer(targets + k, total - own + load(weights + k));
      }
    }
  }

  PatchLayout layout_;
  Buffer<T> offsets_;
  Buffer<T> reaches_;  // The largest weight of each function.
  Buffer<T> by_position_, by_function_;
  T ceiling_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
