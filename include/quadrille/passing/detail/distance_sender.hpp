// Sum-product messages of Potts and the truncated distances. Vectors run along the labels.
//
// Beliefs and messages are costs, as in every kernel. A message takes one exponential and one logarithm of each label,
// and between them only sums and products of weights.
#pragma once

#include <array>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/passing/detail/bp_kernel.hpp"
#include "quadrille/passing/detail/distance_sums.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// The messages of one edge after another, in one thread's scratch memory. Rows are padded to whole vectors.
template <Cost T>
class DistanceSender {
 public:
  static constexpr std::size_t width = lanes<T>;

  struct Form {
    DistanceBand band;
    double slope;
    Label labels;
    std::size_t stride;  // Of a row.
  };

  /// No form has a row longer than `longest`.
  DistanceSender(Buffer<T>& scratch, std::size_t longest)
      : longest_(longest), memory_(at_least(scratch, 10 * longest)), excess_(memory_ + 9 * longest) {}

  /// Comes before the other members, for each edge. Unless the form is Potts, its weighted cap is in `WeightRange`.
  void choose(const Form& form, T weight) {
    if (&form != form_) {
      for (std::size_t k = 0; k < width; ++k) numbers_[k] = static_cast<T>(form.stride - width + k);
      for (const std::size_t end : {0, 1}) {
        std::fill_n(weights(end) - form.band.reach, form.band.reach, T{0});
        std::fill_n(weights(end) + form.stride, form.band.reach, T{0});
      }
    } else if (weight == weight_) {
      return;
    }
    form_ = &form;
    weight_ = weight;
    price_ = weight * form.slope;
    cap_ = form.band.cap > 0 ? std::min(price_ * form.band.cap, largest_message<T>) : 0;
    const double at_cap = std::exp(-std::min(cap_, WeightRange<T>::cap));
    at_cap_ = static_cast<T>(at_cap);
    excess_[0] = static_cast<T>(1 - at_cap);
    if (form.band.reach == 0 || by_recurrence()) return;
    const double decay = std::exp(-price_);
    double ratio = decay;
    double here = 1;
    for (Label d = 1; d <= form.band.reach; ++d) {
      here *= ratio;
      if (form.band.squared) ratio *= decay * decay;
      excess_[d] = static_cast<T>(here - at_cap);
    }
  }

  /// Takes the messages, which lie one row after another, out of the beliefs. Returns false if an end has no label
  /// left. Here and in `send`, the two ends go through each step together: one alone would wait for its own results.
  bool read(std::array<const T*, 2> beliefs, const T* messages) {
    const std::size_t stride = form_->stride;
    const std::array<T, 2> least = {take_out(beliefs[0], messages, cavity(0)),
                                    take_out(beliefs[1], messages + stride, cavity(1))};
    if (least[0] == forbidden || least[1] == forbidden) return false;
    const std::array<const T*, 2> costs = {cavity(0), cavity(1)};
    const std::array<T*, 2> rows = {weights(0), weights(1)};
    std::array<Pack<T>, 2> sums = {};
    for (std::size_t at = 0; at < stride; at += width) {
      for (std::size_t end = 0; end < 2; ++end) {
        const Pack<T> weight = floored_exp(least[end] - load(costs[end] + at));
        store(rows[end] + at, weight);
        sums[end] += weight;
      }
    }
    least_ = least;
    totals_ = {reduce_sum(sums[0]), reduce_sum(sums[1])};
    return true;
  }

  /// After `read`: the fresh messages to both ends, one row after another, for incoming weights that sum to 1.
  [[nodiscard]] const T* send() const {
    const std::size_t stride = form_->stride;
    T* const to_first = memory_ + 7 * longest_;
    T* const to_second = to_first + stride;
    if (cap_ > WeightRange<T>::cap) {
      send_heavy_potts(1, to_first);
      send_heavy_potts(0, to_second);
      return to_first;
    }
    const bool potts = form_->band.reach == 0;
    if (!potts) {
      sum_band(1, to_first);
      sum_band(0, to_second);
    }
    const std::array<const T*, 2> sums = {potts ? weights(1) : to_first, potts ? weights(0) : to_second};
    const T base = potts ? at_cap_ : 0;
    const T peak = potts ? excess_[0] : 1;
    const std::array<T, 2> scales = {peak / totals_[1], peak / totals_[0]};
    for (std::size_t at = 0; at < stride; at += width) {
      for (std::size_t end = 0; end < 2; ++end)
        store(to_first + end * stride + at, -vlog<T>(base + scales[end] * load(sums[end] + at)));
    }
    return to_first;
  }

  /// Moves a message, and its belief, by a share of the way to `target`. Returns the size of each lane's largest step.
  /// A step within rounding is left out, so that messages in `float` come to rest. Adds 0 to what follows the belief.
  Pack<T> move(const T* target, T share, T* message, T* belief, std::ptrdiff_t ahead) const {
    [[maybe_unused]] constexpr T rounding = 4 * std::numeric_limits<T>::epsilon();
    const std::size_t last = form_->stride - width;
    const Pack<T> last_share = on_labels(broadcast(share), 0);
    Pack<T> change{};
    for (std::size_t at = 0; at <= last; at += width) {
      __builtin_prefetch(message + at + ahead);
      const Pack<T> old = load(message + at);
      const Pack<T> step = (at == last ? last_share : broadcast(share)) * (load(target + at) - old);
      Pack<T> size = vmax(step, -step);
      Pack<T> fresh = old + step;
      if constexpr (std::same_as<T, float>) {
        const auto moves = size > share * rounding * (1 + old);
        size = moves ? size : Pack<T>{};
        fresh = moves ? fresh : old;
      }
      store(message + at, fresh);
      store(belief + at, load(belief + at) + (fresh - old));
      change = vmax(change, size);
    }
    return change;
  }

  /// An edge's part of the Bethe energy, after `read`: its own sum, less the overlap at each end.
  [[nodiscard]] double bethe_energy(const T* messages) const {
    const auto [whole, whole_sum] = merged(0, send());
    const auto [first, first_sum] = merged(0, messages);
    const auto [second, second_sum] = merged(1, messages + form_->stride);
    return whole - first - second - std::log(whole_sum * totals_[1] / (first_sum * second_sum));
  }

 private:
  static constexpr T forbidden = std::numeric_limits<T>::infinity();

  [[nodiscard]] T* cavity(std::size_t end) const { return memory_ + (5 + end) * longest_; }
  /// With zeros on both sides, as far as the band reaches.
  [[nodiscard]] T* weights(std::size_t end) const { return memory_ + (1 + 2 * end) * longest_; }

  /// The last pack of a row, with `other` in the lanes past the labels.
  [[nodiscard]] Pack<T> on_labels(Pack<T> pack, T other) const {
    return load(numbers_.data()) < static_cast<T>(form_->labels) ? pack : broadcast(other);
  }

  [[nodiscard]] static Pack<T> floored_exp(Pack<T> exponent) {
    return vexp<T>(vmax(exponent, broadcast(static_cast<T>(-WeightRange<T>::floor))));
  }

  /// Past this reach, scalar running sums are faster than vectors over the band.
  [[nodiscard]] bool by_recurrence() const {
    return !form_->band.squared && form_->band.reach > static_cast<Label>(6 * width);
  }

  /// Returns the least of the differences.
  T take_out(const T* belief, const T* message, T* costs) const {
    const std::size_t last = form_->stride - width;
    Pack<T> lowest = on_labels(load(belief + last) - load(message + last), forbidden);
    store(costs + last, lowest);
    for (std::size_t at = 0; at < last; at += width) {
      const Pack<T> cost = load(belief + at) - load(message + at);
      store(costs + at, cost);
      lowest = vmin(lowest, cost);
    }
    return reduce_min(lowest);
  }

  void sum_band(std::size_t from, T* out) const {
    const std::size_t stride = form_->stride;
    if (by_recurrence()) {
      std::fill_n(out + stride - width, width, T{1});
      return linear_distance_sums<InWeights>(weights(from), out, form_->labels, form_->band, price_);
    }
    const Label reach = form_->band.reach;
    const T base = at_cap_ * totals_[from];
    const T* const row = weights(from);
    for (std::size_t at = 0; at < stride; at += width) {
      Pack<T> sum = base + excess_[0] * load(row + at);
      for (Label d = 1; d <= reach; ++d) sum += excess_[d] * (load(row + at - d) + load(row + at + d));
      store(out + at, sum);
    }
  }

  /// A label far below the cap keeps its cost. The weights of the others are taken from just under the cap.
  void send_heavy_potts(std::size_t from, T* out) const {
    const Pack<T> shift = broadcast(static_cast<T>(cap_ - 40));
    const auto at_cap = static_cast<T>(std::exp(-40.0));
    const T scale = 1 / totals_[from];
    for (std::size_t at = 0; at < form_->stride; at += width) {
      const Pack<T> cost = load(cavity(from) + at) - least_[from];
      const Pack<T> kept = vmin(cost, shift);
      store(out + at, kept - vlog<T>(at_cap + scale * floored_exp(kept - cost)));
    }
  }

  /// The least of an end's cavity plus a message, and the sum of their weights from there.
  [[nodiscard]] std::array<double, 2> merged(std::size_t end, const T* message) const {
    const auto cost = [&](std::size_t at) { return (load(cavity(end) + at) - least_[end]) + load(message + at); };
    Pack<T> lowest = cost(0);
    for (std::size_t at = width; at < form_->stride; at += width) lowest = vmin(lowest, cost(at));
    const T least = reduce_min(lowest);
    Pack<T> sum{};
    for (std::size_t at = 0; at < form_->stride; at += width) sum += floored_exp(least - cost(at));
    return {least, reduce_sum(sum)};
  }

  std::size_t longest_;
  T* memory_;
  T* excess_;  // The weight of each distance within the band, above that of the cap.
  const Form* form_ = nullptr;
  T weight_ = 0, at_cap_ = 0;
  double price_ = 0, cap_ = 0;
  std::array<T, width> numbers_ = {};  // The labels of the last pack.
  std::array<T, 2> least_ = {}, totals_ = {};
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS
