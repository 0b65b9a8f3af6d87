// Which pairs of terms a product of two large expansions takes.
//
// Only terms that agree on some variables give anything, so each operand is split into classes by those variables. If
// the classes hold too many pairs, they are sorted by score, and the pairs taken are those whose scores add up to a
// threshold that gives the allowed number.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/types.hpp"
#include "quadrille/potentials/detail/terms/truncate.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// The chosen pairs, as rows.
QUADRILLE_ON_DEMAND
class PairList {
 public:
  /// A term of the first operand, and the run of terms of the second that it is multiplied by.
  struct Row {
    std::size_t term;
    std::size_t first;
    std::size_t last;
    std::size_t pairs_before;
  };

  /// The log2 of a term's importance.
  using Scorer = std::function<double(const Word* term)>;

  /// Starts with all pairs that agree under `mask`, which has at most `most_classes` values.
  PairList(const Terms& a, const Terms& b, std::span<const Word> mask, double most_classes, Scorer scorer)
      : scorer_(std::move(scorer)) {
    KeyIndex classes;
    classes.reset(mask.size(),
                  static_cast<std::size_t>(std::min(most_classes, static_cast<double>(a.size() + b.size()))));
    with_key_length(mask.size(), [&](auto words) {
      columns_ = by_class(b, mask.data(), words, classes);
      rows_ = by_class(a, mask.data(), words, classes);
    });
    columns_.starts.resize(rows_.starts.size(), b.size());
    list(no_threshold, infinity);
  }

  [[nodiscard]] std::size_t size() const { return pairs_; }
  [[nodiscard]] const Word* left(std::size_t term) const { return rows_.terms[term]; }
  [[nodiscard]] const Word* right(std::size_t term) const { return columns_.terms[term]; }
  /// The sum of the scores of the last pair taken; -inf while all are.
  [[nodiscard]] double threshold() const { return threshold_; }

  /// The rows of one of `parts` consecutive parts with about equal numbers of pairs.
  [[nodiscard]] std::span<const Row> rows(std::size_t part, std::size_t parts) const {
    return {row_of(pairs_ * part / parts), row_of(pairs_ * (part + 1) / parts)};
  }

  /// The row that holds a pair, counting through all rows.
  [[nodiscard]] const Row* row_of(std::size_t pair) const {
    const auto after = std::ranges::upper_bound(chosen_, pair, {}, &Row::pairs_before) - chosen_.begin();
    return chosen_.data() + (pair >= pairs_ ? after : after - 1);
  }

  /// Keeps the best pairs: at most `allowed`, and at least nine tenths of that.
  void limit(double allowed) {
    if (static_cast<double>(pairs_) <= allowed) return;
    if (rows_.scores.empty()) {
      sort_classes(rows_);
      sort_classes(columns_);
    }
    Score low = std::ranges::min(rows_.scores) + std::ranges::min(columns_.scores);
    Score high = std::ranges::max(rows_.scores) + std::ranges::max(columns_.scores) + 1;
    while (high - low > 1) {
      const Score middle = low + (high - low) / 2;
      list(middle, allowed);
      const auto pairs = static_cast<double>(pairs_);
      (pairs > allowed ? low : high) = middle;
      if (pairs <= allowed && pairs > 0.9 * allowed) break;
    }
    list(high, infinity);
    threshold_ = static_cast<double>(high) / score_unit;
  }

  /// The weight of `scale` times the pairs not taken, as if their products were orthogonal.
  [[nodiscard]] Weights skipped(double scale) const {
    if (threshold_ == -infinity) return {};
    Weights weights{.lossless = false};
    std::vector<double> tails;
    auto row = chosen_.begin();
    for (std::size_t kind = 0; kind + 1 < rows_.starts.size(); ++kind) {
      const std::size_t first = columns_.starts[kind];
      const std::size_t count = columns_.starts[kind + 1] - first;
      tails.assign(count + 1, 0);
      for (std::size_t i = count; i-- > 0;) tails[i] = tails[i + 1] + square(columns_.terms.coefficient(first + i));
      for (std::size_t term = rows_.starts[kind]; term < rows_.starts[kind + 1]; ++term) {
        const std::size_t taken = row != chosen_.end() && row->term == term ? (row++)->last - first : 0;
        weights.dropped += square(scale * rows_.terms.coefficient(term)) * tails[taken];
      }
    }
    return weights;
  }

 private:
  using Score = std::int64_t;
  static constexpr double score_unit = 0x1p32;
  static constexpr Score no_threshold = std::numeric_limits<Score>::min();

  struct Operand {
    Terms terms;
    std::vector<std::size_t> starts = {};  // Of each class, and the end.
    std::vector<Score> scores = {};
  };

  static double square(double x) { return x * x; }

  template <KeyLength Words>
  static Operand by_class(const Terms& terms, const Word* mask, Words words, KeyIndex& classes) {
    std::vector<std::uint32_t> kinds;
    kinds.reserve(terms.size());
    classes.insert_all(terms, mask, words, [&](const Word*, std::uint32_t kind) { kinds.push_back(kind); });
    Operand operand{Terms(words), std::vector<std::size_t>(classes.size() + 1)};
    for (const std::uint32_t kind : kinds) ++operand.starts[kind];
    std::partial_sum(operand.starts.begin(), operand.starts.end(), operand.starts.begin());
    operand.terms.resize(kinds.size());
    for (std::size_t i = kinds.size(); i-- > 0;) copy_term(terms[i], words, operand.terms[--operand.starts[kinds[i]]]);
    return operand;
  }

  void sort_classes(Operand& operand) const {
    std::vector<std::pair<Score, std::size_t>> entries(operand.terms.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      // Less the index, so that a flat spectrum still has a threshold that gives any number of pairs.
      entries[i] = {static_cast<Score>(scorer_(operand.terms[i]) * score_unit) - static_cast<Score>(i), i};
    }
    for (std::size_t kind = 0; kind + 1 < operand.starts.size(); ++kind) {
      std::sort(entries.data() + operand.starts[kind], entries.data() + operand.starts[kind + 1], std::greater());
    }
    const Terms unsorted = operand.terms;
    for (const auto& [score, index] : entries) {
      copy_term(unsorted[index], unsorted.words(), operand.terms[operand.scores.size()]);
      operand.scores.push_back(score);
    }
  }

  /// Lists the pairs that reach `threshold`, giving up past `most` of them.
  void list(Score threshold, double most) {
    chosen_.clear();
    pairs_ = 0;
    for (std::size_t kind = 0; kind + 1 < rows_.starts.size(); ++kind) {
      const std::size_t first = columns_.starts[kind];
      std::size_t last = columns_.starts[kind + 1];
      for (std::size_t row = rows_.starts[kind]; row < rows_.starts[kind + 1] && first < last; ++row) {
        const auto reaches = [&](Score score) { return rows_.scores[row] + score >= threshold; };
        if (threshold != no_threshold && !reaches(columns_.scores[last - 1])) {
          const Score* scores = columns_.scores.data();
          last = std::partition_point(scores + first, scores + last, reaches) - scores;
        }
        if (first < last) chosen_.push_back({row, first, last, pairs_});
        pairs_ += last - first;
        if (static_cast<double>(pairs_) > most) return;
      }
    }
  }

  Scorer scorer_;
  Operand rows_;
  Operand columns_;
  std::vector<Row> chosen_;
  std::size_t pairs_ = 0;
  double threshold_ = -infinity;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
