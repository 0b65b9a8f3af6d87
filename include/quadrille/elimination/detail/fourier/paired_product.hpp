// The product of two large expansions, from only those pairs of terms whose product ranks high. By orthonormality a
// pair survives the expectation only if its terms agree on every summed variable. Two indicator functions must agree
// on every shared variable, so in that basis the product is a join.
#pragma once

#include "quadrille/elimination/detail/fourier/pair_expander.hpp"
#include "quadrille/elimination/detail/fourier/pair_list.hpp"
#include "quadrille/elimination/detail/fourier/partitions.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// One product: it chooses the pairs, deals their terms into partitions, and adds up those with equal keys.
QUADRILLE_ON_DEMAND
class PairedProduct {
 public:
  /// Pairs must agree on the variables of `matched`, and those of `summed` leave the keys.
  PairedProduct(const Space<>& space, const Terms& a, const Terms& b, std::span<const int> matched,
                std::span<const int> unmatched, std::span<const int> summed, const Quota& quota, double scale)
      : quota_(quota),
        scale_(scale),
        expander_(space, unmatched),
        matched_(space.mask(matched)),
        kept_(space.mask_outside(summed)),
        pairs_(a, b, matched_, space.entries(matched), [this](const Word* term) { return score(term); }) {}

  /// Sets `out` to the best terms of the result, having added up about `allowed` products.
  Weights multiply(double allowed, Partitions<>& partitions, Terms& out) {
    Weights weights;
    with_key_length(kept_.size(), [&](auto words) {
      partitions.start(words, choose_pairs(allowed, words) / 2);
      std::vector<Weights> pruned(partitions.chunks());
      partitions.deal([&](std::size_t chunk, const Partitions<>::Dealer dealer) {
        const std::span<const PairList<>::Row> rows = pairs_.rows(chunk, partitions.chunks());
        expander_.splits() ? deal_parts(rows, words, dealer, pruned[chunk]) : deal_products(rows, words, dealer);
      });
      const auto reduce = [&](std::span<const Terms* const> parts, Scratch& scratch, Sieve& sieve, Terms& list) {
        return add_up(parts, words, scratch.index, sieve, list);
      };
      weights = partitions.reduce(quota_, reduce, out);
      for (const Weights& part : pruned) weights += part;
    });
    weights += pairs_.skipped(scale_);
    return weights;
  }

 private:
  /// One more variable in a term outweighs any difference in size.
  static constexpr double degree_penalty = 1024;

  [[nodiscard]] double score(const Word* term) const {
    const std::size_t words = kept_.size();
    double score = std::log2(std::abs(coefficient_of(term, words)));
    if (quota_.ranking.keep == Keep::lowest_degree) score -= degree_penalty * quota_.ranking.degree(term, words);
    return score;
  }

  /// Takes fewer pairs for as long as a sample says that they split into too many parts. Returns about how many.
  template <KeyLength Words>
  double choose_pairs(double allowed, Words words) {
    for (double most = allowed;;) {
      pairs_.limit(most);
      const auto pairs = static_cast<double>(pairs_.size());
      if (!expander_.splits()) return pairs;
      // Parts of a product go down to a quarter of the products at the threshold, whatever their degree.
      const double threshold = pairs_.threshold();
      least_ = threshold == -infinity ? 0 : scale_ * std::exp2(std::remainder(threshold, degree_penalty)) / 4;
      const double parts = pairs * sample_parts(words);
      if (parts <= 2 * allowed || pairs < 16) return parts;
      most = pairs * std::sqrt(allowed / parts) / 1.5;
    }
  }

  template <KeyLength Words>
  void expand(std::size_t row, std::size_t column, Words words, Terms& parts, Weights& pruned) const {
    const Word* const a = pairs_.left(row);
    const Word* const b = pairs_.right(column);
    const double coefficient = scale_ * coefficient_of(a, words) * coefficient_of(b, words);
    expander_.expand(a, b, words, coefficient, least_, std::max<std::size_t>(256, quota_.terms / 16), parts, pruned);
  }

  /// The mean number of terms that a chosen pair splits into.
  template <KeyLength Words>
  double sample_parts(Words words) const {
    const std::size_t samples = std::min<std::size_t>(pairs_.size(), 256);
    Terms parts;
    Weights ignored;
    double mean = 0;
    for (std::size_t i = 0; i < samples; ++i) {
      const std::size_t pair = (2 * i + 1) * pairs_.size() / (2 * samples);
      const PairList<>::Row& row = *pairs_.row_of(pair);
      expand(row.term, row.first + pair - row.pairs_before, words, parts, ignored);
      mean += static_cast<double>(parts.size()) / static_cast<double>(samples);
    }
    return mean;
  }

  template <KeyLength Words>
  void deal_parts(std::span<const PairList<>::Row> rows, Words words, Partitions<>::Dealer dealer,
                  Weights& pruned) const {
    Terms parts;
    Weights lost;
    for (const PairList<>::Row& row : rows) {
      for (std::size_t column = row.first; column < row.last; ++column) {
        expand(row.term, column, words, parts, lost);
        for (const Word *part = parts.begin(), *end = parts.end(); part != end; part += words + 1) {
          dealer.deal(part, kept_.data(), words, coefficient_of(part, words));
        }
      }
    }
    pruned = lost;
  }

  template <KeyLength Words>
  void deal_products(std::span<const PairList<>::Row> rows, Words words, Partitions<>::Dealer dealer) const {
    std::vector<Word> key(words);
    for (const PairList<>::Row& row : rows) {
      const Word* const a = pairs_.left(row.term);
      const double scaled = scale_ * coefficient_of(a, words);
      for (const Word *b = pairs_.right(row.first), *end = pairs_.right(row.last); b != end; b += words + 1) {
        for (std::size_t w = 0; w < words; ++w) key[w] = a[w] ^ (b[w] & ~matched_[w]);
        dealer.deal(key.data(), kept_.data(), words, scaled * coefficient_of(b, words));
      }
    }
  }

  template <KeyLength Words>
  std::size_t add_up(std::span<const Terms* const> parts, Words words, KeyIndex& index, Sieve& sieve,
                     Terms& list) const {
    std::size_t count = 0;
    for (const Terms* part : parts) count += part->size();
    index.reset(words, count);
    for (const Terms* part : parts) {
      index.insert_all(*part, kept_.data(), words, [&](const Word* term, std::uint32_t number) {
        index.add_to(number, words, coefficient_of(term, words));
      });
    }
    Word* term = list.make_room(index.size());
    for (std::size_t i = 0; i < index.size(); ++i) {
      if (quota_.filter != nullptr && !quota_.filter->allows(index[i])) continue;
      copy_term(index[i], words, term);
      term = sieve.offer(term, words);
    }
    list.commit(term);
    return index.size();
  }

  Quota quota_;
  double scale_;
  PairExpander<> expander_;
  std::vector<Word> matched_;
  std::vector<Word> kept_;
  PairList<> pairs_;
  double least_ = 0;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
