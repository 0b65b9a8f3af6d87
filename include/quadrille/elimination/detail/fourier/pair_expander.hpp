// The product of two terms.
#pragma once

#include <bit>

#include "quadrille/elimination/detail/fourier/spectrum.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// Multiplies basis functions. Where both terms of a pair hold a variable, their product splits into several terms,
/// except under two equally likely labels, where x^2 = 1 and the key is a plain XOR.
QUADRILLE_ON_DEMAND
class PairExpander {
 public:
  PairExpander(const Space<>& space, std::span<const int> shared)
      : space_(space), splitting_(space.words()), places_(space.words() * word_bits) {
    for (const int variable : shared) {
      const LabelBasis& basis = space.basis(variable);
      if (basis.size() == 2 && basis.skew(1) == 0) continue;
      const KeyField& field = space.field(variable);
      splitting_[field.word] |= Word{1} << field.top();
      places_[field.word * word_bits + field.top()] = {field, &basis};
      splits_ = true;
    }
  }

  [[nodiscard]] bool splits() const { return splits_; }

  /// Sets `out` to the product of two terms: of its parts those of at least `least`, and not many more than `most`.
  template <KeyLength Words>
  void expand(const Word* a, const Word* b, Words words, double coefficient, double least, std::size_t most, Terms& out,
              Weights& weights) const {
    out.clear(words);
    Word* const first = out.make_room(1);
    for (std::size_t w = 0; w < words; ++w) first[w] = a[w] ^ b[w];
    // First the largest part, then all others as its multiples by factors of at most 1, which allows early pruning.
    bool branches = false;
    for_each_meeting(a, b, words, [&](const Place& place, std::size_t low, std::size_t high) {
      const std::size_t digit = low < high ? low : place.main_digit(low);
      coefficient *= low < high ? place.basis->below(high) : place.square(low, digit);
      first[place.field.word] ^= (low ^ high ^ digit) << place.field.shift;
      branches = branches || low == high;
    });
    set_coefficient(first, words, coefficient);
    out.commit(first + words + 1);
    if (!branches) return;
    for_each_meeting(a, b, words, [&](const Place& place, std::size_t low, std::size_t high) {
      if (low == high) branch(place, low, words, least, most, out, weights);
    });
  }

 private:
  struct Place {
    KeyField field;
    const LabelBasis* basis = nullptr;

    /// The coefficient of phi_c in phi_a^2, for c = 0 or c >= a.
    [[nodiscard]] double square(std::size_t a, std::size_t c) const {
      if (c == 0) return 1;
      return c == a ? basis->skew(a) : basis->below(c);
    }
    [[nodiscard]] std::size_t main_digit(std::size_t a) const { return std::abs(basis->skew(a)) > 1 ? a : 0; }
  };

  template <KeyLength Words, class Visitor>
  void for_each_meeting(const Word* a, const Word* b, Words words, const Visitor& visit) const {
    for (std::size_t w = 0; w < words; ++w) {
      const Word tops = space_.tops()[w];
      for (Word bits = nonzero_fields(a[w], tops) & nonzero_fields(b[w], tops) & splitting_[w]; bits != 0;
           bits &= bits - 1) {
        const Place& place = places_[w * word_bits + std::countr_zero(bits)];
        const std::size_t in_a = place.field.read(a);
        const std::size_t in_b = place.field.read(b);
        visit(place, std::min(in_a, in_b), std::max(in_a, in_b));
      }
    }
  }

  template <KeyLength Words>
  static void branch(const Place& place, std::size_t a, Words words, double least, std::size_t most, Terms& out,
                     Weights& weights) {
    const std::size_t main = place.main_digit(a);
    const std::size_t count = out.size();
    for (std::size_t c = 0; c < place.basis->size(); c = c == 0 ? a : c + 1) {
      const double ratio = place.square(a, c) / place.square(a, main);
      if (c == main || ratio == 0) continue;
      const bool full = out.size() > most;
      Word* term = out.make_room(count);
      for (const Word *from = out.begin(), *end = out[count]; from != end; from += words + 1) {
        const double coefficient = coefficient_of(from, words) * ratio;
        if (full || std::abs(coefficient) < least) {
          weights += {.dropped = coefficient * coefficient, .lossless = false};
          continue;
        }
        copy_key(from, words, term);
        term[place.field.word] ^= (main ^ c) << place.field.shift;
        set_coefficient(term, words, coefficient);
        term += words + 1;
      }
      out.commit(term);
    }
  }

  const Space<>& space_;
  std::vector<Word> splitting_;
  std::vector<Place> places_;
  bool splits_ = false;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
