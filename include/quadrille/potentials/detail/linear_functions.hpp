// The weights of deviation functions and of mixtures.
#pragma once

#include <array>

#include "quadrille/core/detail/buffer.hpp"
#include "quadrille/core/values.hpp"
#include "quadrille/potentials/detail/description.hpp"

namespace quadrille::detail {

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

  /// No member, since the public members of this class are those of `Deviations` and `Mixture`.
  [[nodiscard]] friend Description describe_functions(const LinearFunctions& stored, Description::Kind kind) {
    const auto count = static_cast<double>(stored.count_);
    const double addends = stored.arity() + 1;
    return {.kind = kind,
            .range = {stored.range_.low * addends, stored.range_.high * addends},
            .cap = stored.cap_,
            .functions = count,
            .terms = count * stored.total_labels(),
            .weights = &stored};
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
        range_.include(weights_[slot(q, k)]);
      }
      range_.include(offsets_[q]);
    }
    range_.include(cap_);
  }

  /// Merges the cap and all functions at each labelling. A block of functions serves all labellings while it is in the
  /// cache.
  template <Semiring S>
  void evaluate(std::span<const Label> labellings, std::span<double> costs) const {
    using Two [[gnu::vector_size(16)]] = double;  // GCC 12 leaves the plain loop scalar.
    std::fill(costs.begin(), costs.end(), cap_);
    for (std::size_t first = 0; first < offsets_.size(); first += block) {
      const Label* label = labellings.data();
      for (double& cost : costs) {
        std::array<Two, block / 2> sums;
        for (std::size_t q = 0; q < block / 2; ++q) sums[q] = Two{offsets_[first + 2 * q], offsets_[first + 2 * q + 1]};
        for (const double* position = weights_.data() + first * total_labels(); const Label count : shape()) {
          const double* const row = position + *label++ * block;
#pragma GCC unroll 16
          for (std::size_t q = 0; q < block / 2; ++q) sums[q] += Two{row[2 * q], row[2 * q + 1]};
          position += count * block;
        }
        for (const Two sum : sums) cost = S::merge(S::merge(cost, sum[0]), sum[1]);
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
  CostRange range_;
  Buffer<double> offsets_, weights_;
};

/// The functions, with a term for each weight that is not 0.
[[nodiscard]] inline Envelope envelope_of(const LinearFunctions& stored) {
  Envelope envelope{.cap = stored.cap(), .functions = std::vector<Envelope::Function>(stored.function_count())};
  for (std::size_t q = 0; q < stored.function_count(); ++q) {
    envelope.functions[q].offset = stored.offset(q);
    std::size_t column = 0;
    for (int i = 0; i < stored.arity(); ++i) {
      for (Label label = 0; label < stored.label_count(i); ++label) {
        const double cost = stored.weight(q, column++);
        if (cost != 0) envelope.functions[q].terms.push_back({i, label, cost, 0});
      }
    }
  }
  return envelope;
}

}  // namespace quadrille::detail
