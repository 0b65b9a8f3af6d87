// Truncation: keeping the best few of many terms, in linear time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "quadrille/core/detail/config.hpp"
#include "quadrille/core/detail/parallel.hpp"
#include "quadrille/potentials/detail/terms/terms.hpp"
#include "quadrille/potentials/terms/truncate.hpp"

namespace quadrille::detail::spectral {

/// The top bit of each non-zero field of `word`, where `tops` holds the top bit of every field.
inline Word nonzero_fields(Word word, Word tops) { return (((word & ~tops) + ~tops) | word) & tops; }

/// The order in which terms are kept, as one integer: the higher rank stays.
struct TermRanking {
  Keep keep = Keep::largest;
  const Word* tops = nullptr;  // For each word of a key, the top bit of every field.
  bool constant_first = false;

  template <KeyLength Words>
  int degree(const Word* key, Words words) const {
    int count = 0;
    for (std::size_t w = 0; w < words; ++w) count += std::popcount(nonzero_fields(key[w], tops[w]));
    return count;
  }

  template <KeyLength Words>
  Word operator()(const Word* term, Words words) const {
    // Without its sign, a double's bits are ordered as its magnitude is.
    const Word magnitude = term[words] << 1U;
    if (keep == Keep::lowest_degree) return (~static_cast<Word>(degree(term, words)) << 44U) | (magnitude >> 20U);
    return constant_first && is_constant(term, words) ? std::numeric_limits<Word>::max() : magnitude;
  }
};

/// Squared coefficients, summed over the terms that stayed and over those that went.
struct Weights {
  double kept = 0;
  double dropped = 0;
  bool lossless = true;  // No term went, not even one whose square underflows.

  void operator+=(const Weights& other) {
    kept += other.kept;
    dropped += other.dropped;
    lossless = lossless && other.lossless;
  }
};

inline std::size_t count_terms(std::span<const Terms> lists) {
  std::size_t count = 0;
  for (const Terms& list : lists) count += list.size();
  return count;
}

/// Threads repay their start only on this many terms.
inline Threads threads_for_terms(std::size_t terms, Threads threads) { return terms < 32768 ? Threads() : threads; }

/// Finds the rank of the last term that stays, by the method of Floyd and Rivest: a sample brackets it, and only the
/// terms inside the bracket are ordered.
QUADRILLE_ON_DEMAND
class Cutoff {
 public:
  /// Requires 0 < budget <= the number of terms.
  template <KeyLength Words>
  Cutoff(std::span<const Terms> lists, Words words, std::size_t budget, const TermRanking& ranking, Threads threads)
      : shares_(lists.size()) {
    bracket(lists, words, budget, ranking);
    while (!settle(lists, words, budget, ranking, threads)) {
      low_ = 0;
      high_ = std::numeric_limits<Word>::max();
    }
  }

  [[nodiscard]] Word rank() const { return rank_; }
  /// How many terms of a list stay, and how many of those tie with the cutoff. The earliest ties stay.
  [[nodiscard]] std::size_t kept(std::size_t list) const { return shares_[list].above + shares_[list].ties; }
  [[nodiscard]] std::size_t ties(std::size_t list) const { return shares_[list].ties; }

 private:
  struct Share {
    std::size_t above = 0;
    std::size_t ties = 0;
    std::vector<Word> inside;
  };

  template <KeyLength Words>
  void bracket(std::span<const Terms> lists, Words words, std::size_t budget, const TermRanking& ranking) {
    const std::size_t total = count_terms(lists);
    if (total < 512) return;
    const auto stride = static_cast<std::size_t>(std::cbrt(static_cast<double>(total))) | 1U;
    std::vector<Word> sample;
    std::size_t next = 0;
    for (const Terms& list : lists) {
      const std::size_t size = list.size();
      // The uneven step keeps the sample from falling in with a period of the list.
      for (; next < size; next += stride - 2 + sample.size() % 5) sample.push_back(ranking(list[next], words));
      next -= size;
    }
    const auto count = static_cast<double>(sample.size());
    const double centre = count * static_cast<double>(budget) / static_cast<double>(total);
    const double margin = 3 * std::sqrt(centre * (1 - centre / count)) + 2;
    if (centre + margin < count) low_ = nth_highest(sample, static_cast<std::size_t>(centre + margin));
    if (centre > margin) high_ = nth_highest(sample, static_cast<std::size_t>(centre - margin));
  }

  /// False if the bracket missed.
  template <KeyLength Words>
  bool settle(std::span<const Terms> lists, Words words, std::size_t budget, const TermRanking& ranking,
              Threads threads) {
    parallel_for(lists.size(), threads, [&](std::size_t i, int) { scan(lists[i], words, ranking, shares_[i]); });
    std::size_t above = 0;
    std::vector<Word> inside;
    for (const Share& share : shares_) {
      above += share.above;
      inside.insert(inside.end(), share.inside.begin(), share.inside.end());
    }
    if (above >= budget || above + inside.size() < budget) return false;
    rank_ = nth_highest(inside, budget - above - 1);

    std::size_t spare = budget;
    for (Share& share : shares_) {
      for (const Word rank : share.inside) {
        share.above += rank > rank_ ? 1 : 0;
        share.ties += rank == rank_ ? 1 : 0;
      }
      spare -= share.above;
    }
    for (Share& share : shares_) {
      share.ties = std::min(share.ties, spare);
      spare -= share.ties;
    }
    return true;
  }

  template <KeyLength Words>
  void scan(const Terms& list, Words words, const TermRanking ranking, Share& share) const {
    constexpr std::size_t batch = 256;
    std::array<Word, batch> ranks{};
    const Word low = low_;
    const Word high = high_;
    const std::size_t size = list.size();
    share = {};
    for (std::size_t first = 0; first < size; first += batch) {
      std::size_t above = 0;
      std::size_t inside = 0;
      const Word* end = list[std::min(size, first + batch)];
      for (const Word* term = list[first]; term != end; term += words + 1) {
        const Word rank = ranking(term, words);
        ranks[inside] = rank;
        inside += rank - low <= high - low ? 1 : 0;
        above += rank > high ? 1 : 0;
      }
      share.above += above;
      share.inside.insert(share.inside.end(), ranks.data(), ranks.data() + inside);
    }
  }

  static Word nth_highest(std::vector<Word>& ranks, std::size_t n) {
    std::nth_element(ranks.begin(), ranks.begin() + static_cast<std::ptrdiff_t>(n), ranks.end(), std::greater<>{});
    return ranks[n];
  }

  std::vector<Share> shares_;
  Word low_ = 0;
  Word high_ = std::numeric_limits<Word>::max();
  Word rank_ = 0;
};

/// Copies to `out` the `count` terms of `list` that rank above `cutoff` or are among its first `ties` equals.
template <KeyLength Words>
Weights copy_kept(const Terms& list, Words words, const TermRanking ranking, Word cutoff, std::size_t ties,
                  std::size_t count, Word* out) {
  Weights weights{.lossless = count == list.size()};
  const Word* const full = out + count * (words + 1);
  const Word* const end = list.end();
  const Word* term = list.begin();
  for (; out != full; term += words + 1) {
    const Word rank = ranking(term, words);
    auto stays = static_cast<Word>(rank > cutoff);
    if (rank == cutoff && ties > 0) [[unlikely]] {
      --ties;
      stays = 1;
    }
    // Masks, since whether a term stays is a coin toss to the branch predictor.
    const auto kept = std::bit_cast<double>(term[words] & -stays);
    const auto dropped = std::bit_cast<double>(term[words] & (stays - 1));
    weights.kept += kept * kept;
    weights.dropped += dropped * dropped;
    copy_term(term, words, out);
    out += stays * (words + 1);
  }
  for (; term != end; term += words + 1) weights.dropped += coefficient_of(term, words) * coefficient_of(term, words);
  return weights;
}

/// Sets `out` to the `budget` best terms of `lists`, in their order; of equal ranks the earlier stays. Requires at
/// least one list and a positive budget.
QUADRILLE_ON_DEMAND
Weights truncate_terms(std::span<const Terms> lists, std::size_t budget, const TermRanking& ranking, Threads threads,
                       Terms& out) {
  const std::size_t total = count_terms(lists);
  const std::size_t count = std::min(total, budget);
  threads = threads_for_terms(total, threads);
  out.clear(lists.front().words());
  out.resize(count);

  std::vector<Weights> weights(lists.size());
  with_key_length(out.words(), [&](auto words) {
    std::optional<Cutoff<>> cutoff;
    if (count < total) cutoff.emplace(lists, words, count, ranking, threads);
    std::vector<std::size_t> starts(lists.size() + 1);
    for (std::size_t i = 0; i < lists.size(); ++i) {
      starts[i + 1] = starts[i] + (cutoff ? cutoff->kept(i) : lists[i].size());
    }
    parallel_for(lists.size(), threads, [&](std::size_t i, int) {
      weights[i] = copy_kept(lists[i], words, ranking, cutoff ? cutoff->rank() : 0, cutoff ? cutoff->ties(i) : count,
                             starts[i + 1] - starts[i], out[starts[i]]);
    });
  });
  Weights sum;
  for (const Weights& part : weights) sum += part;
  return sum;
}

}  // namespace quadrille::detail::spectral
