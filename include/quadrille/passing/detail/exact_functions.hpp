// The costs of an envelope, from the few functions that its narrow form cannot rule out.
#pragma once

#include <array>

#include "quadrille/passing/detail/narrow_functions.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The unrounded functions of a potential that stores them, numbered as the narrow ones are, each in one piece.
class ExactFunctions {
 public:
  /// A function that may be the least where position `i` has the label `labels[deltas[i]]`.
  struct Candidate {
    std::size_t function;
    const Label* labels;
    double* cost;
  };

  [[gnu::cold]] ExactFunctions(const NarrowFunctions& narrow, const Description& potential)
      : labels_(narrow.labels), size_(1 + narrow.arity * labels_), margin_(static_cast<float>(2 * narrow.error + 1)) {
    const LinearFunctions* const stored = potential.weights;
    numbers_.resize(stored != nullptr ? narrow.sources.size() * size_ : 0);
    for (std::size_t q = 0; q * size_ < numbers_.size(); ++q) {
      const bool cap = narrow.sources[q] == stored->function_count();
      numbers_[q * size_] = cap ? stored->cap() : stored->offset(narrow.sources[q]);
      for (std::size_t k = 1; k < size_ && !cap; ++k)
        numbers_[q * size_ + k] = stored->weight(narrow.sources[q], k - 1);
    }
  }

  [[nodiscard]] bool known() const { return !numbers_.empty(); }
  /// The narrow total of the least function is fewer units than this above the least narrow total.
  [[nodiscard]] float margin() const { return margin_; }

  /// Lowers each cost to the value of its candidate. The terms add up in the potential's own order, so that the value
  /// is the same to the last bit; several sums at once hide the latency of that.
  void lower(std::span<const Candidate> candidates, std::span<const Variable> deltas) const {
    constexpr std::size_t together = 4;
    for (std::size_t first = 0; first < candidates.size(); first += together) {
      std::array<Candidate, together> some;
      std::array<const double*, together> weights;
      std::array<double, together> sums;
      for (std::size_t k = 0; k < together; ++k) {
        some[k] = candidates[std::min(first + k, candidates.size() - 1)];
        weights[k] = &numbers_[some[k].function * size_];
        sums[k] = *weights[k]++;
      }
      for (std::size_t column = 0; const Variable delta : deltas) {
#pragma GCC unroll 4
        for (std::size_t k = 0; k < together; ++k) sums[k] += weights[k][column + some[k].labels[delta]];
        column += labels_;
      }
      for (std::size_t k = 0; k < together; ++k) *some[k].cost = std::min(*some[k].cost, sums[k]);
    }
  }

 private:
  std::size_t labels_, size_;
  float margin_;
  std::vector<double> numbers_;  // The offset of each function, and its weights.
};

}  // namespace quadrille::detail::QUADRILLE_ISA
