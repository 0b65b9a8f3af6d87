// What Fourier elimination along an order will hold, known from the scopes alone.
#pragma once

#include <bit>

#include "quadrille/elimination/detail/fourier/spectrum.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// An order, and the sizes of its messages.
QUADRILLE_ON_DEMAND
class OrderCost {
 public:
  /// Throws `Stopped` when the run ends.
  OrderCost(const Structure& structure, std::vector<int> order, Run& run) : order_(std::move(order)) {
    const std::vector<int> position = positions_in(order_);
    const auto bits_of = [&](int variable) {
      return std::bit_width(static_cast<unsigned>(structure.labels[variable] - 1) | 1U);
    };
    constexpr double small = 64;
    for (int k = 0; k < structure.scopes.size(); ++k)
      only_small_factors_ &= entries_over(structure.labels, structure.scopes[k]) <= small;
    std::vector<double> received(order_.size(), 1);  // The entries of each bucket's largest message.
    visit_buckets(structure, order_, &run, [&](int variable, const std::vector<int>& separator) {
      const double entries = entries_over(structure.labels, separator);
      const int receiver = position[separator.empty() ? variable : first_eliminated(separator, position)];
      messages_.push_back({entries, receiver, static_cast<int>(separator.size())});
      double& rival = received[messages_.back().receiver];
      only_small_factors_ &=
          entries <= small * received[position[variable]] && (separator.empty() || std::min(rival, entries) <= small);
      rival = std::max(rival, entries);
      double bits = bits_of(variable);
      for (const int other : separator) bits += bits_of(other);
      key_bits_ = std::max(key_bits_, bits);
      width_ = std::max(width_, static_cast<int>(separator.size()));
      largest_ = std::max(largest_, entries);
      operations_ += entries * structure.labels[variable];
      return true;
    });
  }

  [[nodiscard]] const std::vector<int>& order() const { return order_; }
  [[nodiscard]] int width() const { return width_; }
  /// The entries of the largest message. With as many terms, nothing is dropped.
  [[nodiscard]] double largest_message() const { return largest_; }
  /// Of exact elimination.
  [[nodiscard]] double operations() const { return operations_; }

  /// The terms or entries of all messages.
  [[nodiscard]] double total_terms(double terms) const {
    double total = 0;
    for (const Planned& message : messages_) total += std::min(message.entries, terms);
    return total;
  }

  /// The peak. For marginals every message is kept for the way back.
  [[nodiscard]] double bytes(double terms, bool marginals) const {
    const double term_bytes = sizeof(Word) * (1 + std::ceil(key_bits_ / word_bits));
    std::vector<double> released(messages_.size());
    double held = 0;
    double peak = 0;
    for (std::size_t k = 0; k < messages_.size(); ++k) {
      const double entries = messages_[k].entries;
      const double size =
          messages_[k].width * sizeof(int) + (entries <= terms ? entries * sizeof(double) : terms * term_bytes);
      released[messages_[k].receiver] += marginals ? 0 : size;
      peak = std::max(peak, held += size);
      held -= released[k];
    }
    const double workspace =
        largest_ <= terms ? 4 * largest_ * sizeof(double) : terms_in_a_product() * terms * term_bytes;
    return peak + workspace;
  }

 private:
  /// What a bucket holds for each term of the budget. Small factors on one message need room for the result. Other
  /// products deal all their pairs, and expand tables of several times the budget.
  [[nodiscard]] double terms_in_a_product() const { return only_small_factors_ ? 24 : 100; }

  struct Planned {
    double entries;
    int receiver, width;
  };

  std::vector<int> order_;
  std::vector<Planned> messages_;
  double key_bits_ = 1;
  int width_ = 0;
  double largest_ = 1;
  double operations_ = 0;
  bool only_small_factors_ = true;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
