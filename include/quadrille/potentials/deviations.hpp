// Deviation functions, equation (7) of Rother, Kohli, Feng and Jia (CVPR 2009).
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "quadrille/core/detail/simd.hpp"
#include "quadrille/core/values.hpp"
#include "quadrille/potentials/envelope.hpp"

namespace quadrille {
namespace detail {

/// Linear functions `offset(q) + sum over i of weight(q, i, x[i])`, stored so that one labelling evaluates many at
/// once.
class LinearFunctions : public Shaped {
 public:
  [[nodiscard]] std::size_t function_count() const { return count_; }
  [[nodiscard]] double cap() const { return cap_; }
  [[nodiscard]] double offset(std::size_t function) const { return offsets_[function]; }
  /// `column` counts the labels of all positions, one position after another.
  [[nodiscard]] double weight(std::size_t function, std::size_t column) const {
    return weights_[slot(function, column)];
  }

 protected:
  static constexpr std::size_t block = 16;

  LinearFunctions(Shape label_counts, const Values<double>& offsets, const Values<double>& weights, double cap)
      : Shaped(std::move(label_counts)), count_(offsets.size()), cap_(checked_cost(cap, "the cap")) {
    weights.require_size(count_, total_labels(), "deviation weights");
    offsets_.assign((count_ + block - 1) / block * block, infinity);
    weights_.assign(offsets_.size() * total_labels(), 0);
    for (std::size_t q = 0; q < count_; ++q) {
      offsets_[q] = checked_cost(offsets.span()[q], "the offset of deviation function ", q);
      for (std::size_t k = 0; k < total_labels(); ++k) {
        weights_[slot(q, k)] =
            checked_cost(weights.span()[q * total_labels() + k], "weight ", k, " of deviation function ", q);
      }
    }
  }

  /// Merges the cap and all functions at each labelling. A block of functions serves all labellings while it is in the
  /// cache.
  template <Semiring S>
  void evaluate(std::span<const Label> labellings, std::span<double> costs) const {
    constexpr std::size_t width = lanes<double>;
    std::ranges::fill(costs, cap_);
    for (std::size_t first = 0; first < offsets_.size(); first += block) {
      const Label* label = labellings.data();
      for (double& cost : costs) {
        std::array<Pack<double>, block / width> sums;
        for (std::size_t p = 0; p < sums.size(); ++p) sums[p] = load(&offsets_[first + p * width]);
        for (const double* position = weights_.data() + first * total_labels(); const Label count : shape()) {
          for (std::size_t p = 0; p < sums.size(); ++p) sums[p] += load(position + *label * block + p * width);
          position += count * block;
          ++label;
        }
        for (const Pack<double>& sum : sums) {
          if constexpr (std::same_as<S, MinSum>) {
            cost = std::min(cost, reduce_min(sum));
          } else {
            for (std::size_t k = 0; k < width; ++k) cost = S::merge(cost, sum[k]);
          }
        }
      }
    }
  }

  /// The messages of the cap and all functions, merged.
  template <Semiring S>
  void messages(double factor_weight, std::span<const double> in, std::span<double> out) const {
    LinearMessages<S> merged(shape(), in, out);
    merged.merge(factor_weight, cap_);
    for (std::size_t q = 0; q < count_; ++q) {
      for (std::size_t k = 0; k < total_labels(); ++k) merged.row()[k] = weight(q, k);
      merged.merge(factor_weight, offsets_[q]);
    }
  }

 private:
  [[nodiscard]] std::size_t slot(std::size_t function, std::size_t column) const {
    return (function / block * total_labels() + column) * block + function % block;
  }

  std::size_t count_;
  double cap_;
  Buffer<double> offsets_, weights_;
};

}  // namespace detail

/// The cost `min(cap, min over q of offsets[q] + sum over i of weights[q][i][x[i]])`. Storage, evaluation and messages
/// are linear in the number of weights.
class Deviations : public detail::LinearFunctions {
 public:
  /// `weights` has a row for each function: the weights of the first variable's labels, then the second's, and so on.
  /// Any number may be +inf. Throws `InvalidInput` for sizes that do not match, NaN or -inf.
  Deviations(Shape label_counts, const Values<double>& offsets, const Values<double>& weights, double cap = infinity)
      : LinearFunctions(std::move(label_counts), offsets, weights, cap) {}

  [[nodiscard]] static std::string_view name() { return "deviations"; }

  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    double cost = 0;
    evaluate_many(labels, {&cost, 1});
    return cost;
  }

  void evaluate_many(std::span<const Label> labellings, std::span<double> costs) const {
    evaluate<detail::MinSum>(labellings, costs);
  }

  void min_messages(double factor_weight, std::span<const double> in, std::span<double> out) const {
    messages<detail::MinSum>(factor_weight, in, out);
  }

  [[nodiscard]] Envelope envelope() const {
    Envelope envelope{.cap = cap(), .functions = std::vector<Envelope::Function>(function_count())};
    for (std::size_t q = 0; q < function_count(); ++q) {
      envelope.functions[q].offset = offset(q);
      std::size_t column = 0;
      for (int i = 0; i < arity(); ++i) {
        for (Label label = 0; label < label_count(i); ++label) {
          const double cost = weight(q, column++);
          if (cost != 0) envelope.functions[q].terms.push_back({i, label, cost, 0});
        }
      }
    }
    return envelope;
  }
};

}  // namespace quadrille
