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
#include <utility>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/passing/detail/bp_envelope.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The components of a mixture, each laid out like the cavities, and the second pass.
///
/// With `Binary`, distributions are differences in [-1, 1]: s = p_1 - p_0 and c = c_1 - c_0, and t is 1 + s c, doubled.
template <Cost T, bool Binary>
class MixtureComponents {
 public:
  /// Adds up the messages of some components. The cavities are distributions.
  class Sum {
   public:
    Sum(const MixtureComponents& components, const T* cavities, T* targets)
        : components_(components), layout_(components.layout_), cavities_(cavities), targets_(targets) {
      std::fill_n(targets, layout_.size(), T{0});
    }

    /// Components go in pairs, which share a division.
    void add(std::size_t q, T mass) {
      total_ += mass;
      if (waiting_ != nullptr) return add_pair(components_.weights(q), mass);
      waiting_ = components_.weights(q);
      waiting_mass_ = mass;
    }

    /// Turns the targets into costs, scaled by `weight`.
    void finish(T weight) {
      if (waiting_ != nullptr) add_pair(waiting_, 0);
      for (std::size_t k = 0; k < layout_.size(); k += lanes<T>) {
        if constexpr (Binary) {
          // The messages are the sums of Z (1 -+ s) / t. With B the sum of Z s / t, that of Z / t is total - c B.
          const Pack<T> b = load(targets_ + k);
          const Pack<T> c = load(cavities_ + k);
          store(targets_ + k, weight * vlog<T>((total_ - (1 + c) * b) / (total_ + (1 - c) * b)));
        } else {
          store(targets_ + k, -vlog<T>(load(targets_ + k)));
        }
      }
      if (!Binary) level_cavities(targets_, layout_, weight, static_cast<T>(largest_message<T>));
    }

   private:
    void add_pair(const T* second, T second_mass) {
      const PatchLayout layout = layout_;
      const T* const first = std::exchange(waiting_, nullptr);
      const T* const cavities = cavities_;
      const T first_mass = waiting_mass_;
      T* const targets = targets_;
      for (std::size_t i = 0; i < layout.stride; i += lanes<T>) {
        const Pack<T> t1 = terms(first + i, cavities + i, layout);
        const Pack<T> t2 = terms(second + i, cavities + i, layout);
        const Pack<T> inverse = 1 / (t1 * t2);
        for (std::size_t k = i; k < (Binary ? i + 1 : layout.size()); k += layout.stride) {
          const Pack<T> both = first_mass * t2 * load(first + k) + second_mass * t1 * load(second + k);
          store(targets + k, load(targets + k) + both * inverse);
        }
      }
    }

    const MixtureComponents& components_;
    PatchLayout layout_;
    const T* cavities_;
    T* targets_;
    const T* waiting_ = nullptr;
    T waiting_mass_ = 0, total_ = 0;
  };

  MixtureComponents(std::size_t count, std::size_t arity, std::size_t labels)
      : layout_{arity, Binary ? 1 : labels, padded<T>(arity)},
        log2_shares_(count),
        weights_(count * layout_.size(), Binary ? 0 : 1) {}

  /// Component `q` has the weight exp(-offset) times the product of its `p`, which come by position and label.
  void set(std::size_t q, double offset, std::span<const double> p) {
    double scale = 1;  // Two labels are scaled to a sum of 1.
    for (std::size_t i = 0; i < layout_.arity; ++i) {
      if constexpr (Binary) {
        const double sum = p[2 * i] + p[2 * i + 1];
        weights_[layout_.by_function(q, i, 0)] = static_cast<T>((p[2 * i + 1] - p[2 * i]) / sum);
        scale *= sum;
        if (i % 256 == 255) offset -= std::log(std::exchange(scale, 1));
      } else {
        for (std::size_t l = 0; l < layout_.rows; ++l)
          weights_[layout_.by_function(q, i, l)] = static_cast<T>(p[i * layout_.rows + l]);
      }
    }
    log2_shares_[q] = (std::log(scale) - offset) / std::numbers::ln2;
  }

  [[nodiscard]] PatchLayout layout() const { return layout_; }
  [[nodiscard]] double log2_share(std::size_t q) const { return log2_shares_[q]; }
  [[nodiscard]] const T* weights(std::size_t q) const { return &weights_[q * layout_.size()]; }

  /// The base-2 logarithm of one Z_q, for a caller that knows which few to ask for.
  [[nodiscard]] double log2_mass(std::size_t q, const T* cavities) const {
    Pack<T> mass = broadcast(T{1});
    Pack<T> exponent{};
    const T* const own = weights(q);
    for (std::size_t first = 0; first < layout_.stride; first += 8 * lanes<T>) {
      Pack<T> product = terms(own + first, cavities + first, layout_);
      for (std::size_t i = first + lanes<T>; i < std::min(layout_.stride, first + 8 * lanes<T>); i += lanes<T>)
        product *= terms(own + i, cavities + i, layout_);
      mass = split_exponent<T>(mass * product, exponent);
    }
    return log2_shares_[q] + reduce_sum(exponent + vlog<T>(mass) * std::numbers::log2e_v<T>);
  }

 private:
  /// t for a pack of positions.
  [[nodiscard, gnu::always_inline]] static Pack<T> terms(const T* p, const T* cavities, const PatchLayout& layout) {
    if constexpr (Binary) return 1 + load(p) * load(cavities);
    Pack<T> sum = load(p) * load(cavities);
    for (std::size_t k = layout.stride; k < layout.size(); k += layout.stride) sum += load(p + k) * load(cavities + k);
    return sum;
  }

  PatchLayout layout_;
  std::vector<double> log2_shares_;
  Buffer<T> weights_;
};

/// The rule for `PatchKernel`. A weight scales the messages. They are those of BP only at weight 1.
template <Cost T, bool Binary>
class MixtureRule {
 public:
  /// Components with less than `negligible` times the mass of the heaviest are left out of the messages.
  MixtureRule(const PatchFunctions& dense, double negligible)
      : components_(dense.offsets.size(), dense.arity, dense.labels),
        layout_(components_.layout()),
        mantissas_(padded<T>(dense.offsets.size()), 1),
        exponents_(mantissas_.size(), -std::numeric_limits<T>::infinity()),
        by_position_(mantissas_.size() * layout_.arity * layout_.rows, 0),
        depth_(static_cast<T>(1 - std::log2(negligible))) {
    std::vector<double> p(dense.arity * dense.labels);
    for (std::size_t q = 0; q < dense.offsets.size(); ++q) {
      for (std::size_t k = 0; k < p.size(); ++k) p[k] = std::exp(-dense.row(q)[k]);
      components_.set(q, dense.offsets[q], p);
      for (std::size_t i = 0; i < layout_.arity; ++i) {
        for (std::size_t l = 0; l < layout_.rows; ++l)
          by_position_[layout_.by_position<T>(q, i, l)] = components_.weights(q)[l * layout_.stride + i];
      }
      const double bits = components_.log2_share(q);
      exponents_[q] = static_cast<T>(std::floor(bits));
      mantissas_[q] = static_cast<T>(std::exp2(bits - std::floor(bits)));
    }
  }

  [[nodiscard]] PatchLayout layout() const { return layout_; }
  [[nodiscard]] std::size_t scratch_size() const { return 2 * mantissas_.size(); }

  void messages(T* cavities, T weight, T* targets, T* scratch) const {
    to_distributions(cavities);
    T* const mantissas = scratch;
    T* const exponents = scratch + mantissas_.size();
    const T top = first_pass(cavities, mantissas, exponents);
    typename MixtureComponents<T, Binary>::Sum sum(components_, cavities, targets);
    for (std::size_t first = 0; first < mantissas_.size(); first += lanes<T>) {
      for (std::uint32_t heavy = lanes_below(broadcast(top - depth_), load(exponents + first)); heavy != 0;
           heavy &= heavy - 1) {
        const std::size_t q = first + std::countr_zero(heavy);
        sum.add(q, mantissas[q] / static_cast<T>(std::uint64_t{1} << static_cast<int>(top - exponents[q])));
      }
    }
    sum.finish(weight);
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

  MixtureComponents<T, Binary> components_;
  PatchLayout layout_;
  Buffer<T> mantissas_, exponents_;  // Of each component's share.
  Buffer<T> by_position_;
  T depth_;  // In powers of two.
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
