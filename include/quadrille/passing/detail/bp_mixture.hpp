// Vectorised sum-product messages of a mixture.
//
// With cavity distributions c, component q has the mass Z_q = share_q prod_i t_qi, where t_qi = sum_l p_qil c_il, and
// the message to position i is sum_q Z_q p_qil / t_qi. As for an envelope, the first pass finds every Z_q, and the
// second skips the components that are too light to matter. Exponents are carried apart from mantissas, so the first
// pass takes no logarithm.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/passing/detail/bp_envelope.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// With `Binary`, distributions are differences in [-1, 1]: s = p_1 - p_0 and c = c_1 - c_0, and t is 1 + s c, doubled.
/// A weight scales the messages. They are those of BP only at weight 1.
template <Cost T, bool Binary>
class MixtureRule {
 public:
  /// Components with less than `negligible` times the mass of the heaviest are left out of the messages.
  MixtureRule(const PatchFunctions& dense, double negligible)
      : layout_{dense.arity, Binary ? 1 : dense.labels, padded<T>(dense.arity)},
        mantissas_(padded<T>(dense.offsets.size()), 1),
        exponents_(mantissas_.size(), -std::numeric_limits<T>::infinity()),
        by_position_(mantissas_.size() * layout_.arity * layout_.rows, 0),
        by_function_(dense.offsets.size() * layout_.size(), Binary ? 0 : 1),
        depth_(static_cast<T>(1 - std::log2(negligible))) {
    for (std::size_t q = 0; q < dense.offsets.size(); ++q) {
      double log_share = -dense.offsets[q];
      for (std::size_t i = 0; i < layout_.arity; ++i) {
        const std::span<const double> costs = dense.row(q).subspan(i * dense.labels, dense.labels);
        // Two labels are scaled to a sum of 1, and more to a largest weight of 1.
        if (Binary) log_share -= merge_all<SumProduct>(costs);
        for (std::size_t l = 0; l < layout_.rows; ++l) {
          const auto p = static_cast<T>(Binary ? std::tanh((costs[0] - costs[1]) / 2) : std::exp(-costs[l]));
          by_position_[layout_.by_position<T>(q, i, l)] = by_function_[layout_.by_function(q, i, l)] = p;
        }
      }
      const double bits = log_share / std::numbers::ln2;
      exponents_[q] = static_cast<T>(std::floor(bits));
      mantissas_[q] = static_cast<T>(std::exp2(bits - std::floor(bits)));
    }
  }

  [[nodiscard]] PatchLayout layout() const { return layout_; }
  [[nodiscard]] std::size_t scratch_size() const { return 2 * mantissas_.size() + layout_.stride; }

  void messages(T* cavities, T weight, T* targets, T* scratch) const {
    to_distributions(cavities);
    T* const mantissas = scratch;
    T* const exponents = scratch + mantissas_.size();
    T* const zero = exponents + mantissas_.size();  // In a binary graph, the messages of label 0.
    const T top = first_pass(cavities, mantissas, exponents);
    std::fill_n(targets, layout_.size(), T{0});
    std::fill_n(zero, layout_.stride, T{0});
    for (std::size_t first = 0; first < mantissas_.size(); first += lanes<T>) {
      for (std::uint32_t heavy = lanes_below(broadcast(top - depth_), load(exponents + first)); heavy != 0;
           heavy &= heavy - 1) {
        const std::size_t q = first + std::countr_zero(heavy);
        const T mass = mantissas[q] / static_cast<T>(std::uint64_t{1} << static_cast<int>(top - exponents[q]));
        second_pass(&by_function_[q * layout_.size()], mass, cavities, targets, zero);
      }
    }
    if constexpr (Binary) {
      for (std::size_t i = 0; i < layout_.stride; i += lanes<T>)
        store(targets + i, weight * vlog<T>(load(zero + i) / load(targets + i)));
    } else {
      for (std::size_t k = 0; k < layout_.size(); k += lanes<T>) store(targets + k, -vlog<T>(load(targets + k)));
      level_cavities(targets, layout_, weight, static_cast<T>(largest_message<T>));
    }
  }

 private:
  void to_distributions(T* cavities) const {
    constexpr T certain = 60;
    if constexpr (Binary) {
      for (std::size_t i = 0; i < layout_.stride; i += lanes<T>) {
        const Pack<T> odds = vexp<T>(vmin(vmax(load(cavities + i), broadcast(-certain)), broadcast(certain)));
        store(cavities + i, (1 - odds) / (1 + odds));
      }
    } else {
      level_cavities(cavities, layout_, T{1}, certain);
      for (std::size_t k = 0; k < layout_.size(); k += lanes<T>) store(cavities + k, vexp<T>(-load(cavities + k)));
    }
  }

  [[nodiscard, gnu::always_inline]] Pack<T> term(const T* weights, const T* cavity) const {
    if constexpr (Binary) return 1 + load(weights) * *cavity;
    Pack<T> sum = load(weights) * *cavity;
    for (std::size_t l = 1; l < layout_.rows; ++l) sum += load(weights + l * lanes<T>) * cavity[l * layout_.stride];
    return sum;
  }

  /// Writes every Z_q as a mantissa in [1, 2) and an exponent, and returns the largest exponent.
  T first_pass(const T* cavities, T* mantissas, T* exponents) const {
    const std::size_t step = (Binary ? 1 : layout_.rows) * lanes<T>;
    const T* weights = by_position_.data();
    Pack<T> top = broadcast(-std::numeric_limits<T>::infinity());
    for (std::size_t first = 0; first < mantissas_.size(); first += lanes<T>) {
      Pack<T> mass = load(&mantissas_[first]);
      Pack<T> exponent = load(&exponents_[first]);
      std::size_t i = 0;
      for (; i + 8 <= layout_.arity; i += 8, weights += 8 * step) {
        const auto two = [&](std::size_t k) {
          return term(weights + k * step, cavities + i + k) * term(weights + (k + 1) * step, cavities + i + k + 1);
        };
        mass = split_exponent<T>(mass * ((two(0) * two(2)) * (two(4) * two(6))), exponent);
      }
      for (; i < layout_.arity; ++i, weights += step) mass *= term(weights, cavities + i);
      store(mantissas + first, split_exponent<T>(mass, exponent));
      store(exponents + first, exponent);
      top = vmax(top, exponent);
    }
    return reduce_max(top);
  }

  [[gnu::always_inline]] void second_pass(const T* weights, T mass, const T* cavities, T* targets, T* zero) const {
    const std::size_t stride = layout_.stride;
    const std::size_t size = layout_.size();
    for (std::size_t i = 0; i < stride; i += lanes<T>) {
      if constexpr (Binary) {
        const Pack<T> s = load(weights + i);
        const Pack<T> rest = mass / (1 + s * load(cavities + i));
        store(zero + i, load(zero + i) + rest * (1 - s));
        store(targets + i, load(targets + i) + rest * (1 + s));
      } else {
        Pack<T> own{};
        for (std::size_t k = i; k < size; k += stride) own += load(weights + k) * load(cavities + k);
        const Pack<T> rest = mass / own;
        for (std::size_t k = i; k < size; k += stride) store(targets + k, load(targets + k) + rest * load(weights + k));
      }
    }
  }

  PatchLayout layout_;
  Buffer<T> mantissas_, exponents_;  // Of each component's share.
  Buffer<T> by_position_, by_function_;
  T depth_;  // In powers of two.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
