// Functions of binary variables as sparse polynomials (Xue, Ermon, Le Bras, Gomes and Selman, ICML 2016).
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/core/values.hpp"
#include "quadrille/potentials/detail/terms/basis.hpp"
#include "quadrille/potentials/detail/terms/truncate.hpp"

namespace quadrille {

/// A coefficient times the product of some distinct variables, each -1 at label 0 and +1 at label 1.
struct Monomial {
  double coefficient = 0;
  std::vector<int> variables = {};
};

namespace detail {

/// Sorts the variables of the term numbered `index`, and checks it.
QUADRILLE_ON_DEMAND
void check_monomial(Monomial& term, std::size_t index, int variables) {
  require(std::isfinite(term.coefficient), "term ", index, ": the coefficient must be finite, not ", term.coefficient);
  std::sort(term.variables.begin(), term.variables.end());
  for (std::size_t k = 0; k < term.variables.size(); ++k) {
    const int variable = term.variables[k];
    require(variable >= 0 && variable < variables, "term ", index, ": variable ", variable,
            " is out of range: the polynomial has ", variables);
    require(k == 0 || term.variables[k - 1] != variable, "term ", index, ": variable ", variable, " is there twice");
  }
}

}  // namespace detail

/// f(x) = the sum over sets S of c_S times the product of x_i over S, where label 0 is -1 and label 1 is +1. Only the
/// coefficients that are not 0 are stored, each in 8 bytes and 8 more for every 64 variables.
///
/// A variable keeps its number for good: after `sum_out` or `condition` the function just does not depend on it.
/// Members throw `InvalidInput` for a variable or label out of range, and `LimitExceeded` past `limits::table_entries`
/// entries of a table or `limits::working_bytes` of terms.
class FourierExpansion {
 public:
  /// Terms on the same variables add up. Throws `InvalidInput` if one is not finite, or has a variable twice.
  QUADRILLE_ON_DEMAND
  explicit FourierExpansion(int variables, std::vector<Monomial> terms = {}) : variables_(variables) {
    detail::require(variables >= 0, "a polynomial cannot have ", variables, " variables");
    detail::require_within(variables, limits::arity, "variables of one polynomial");
    Index index = index_for(static_cast<double>(terms.size()));
    const std::vector<Word> all = every_bit();
    for (std::size_t i = 0; i < terms.size(); ++i) {
      detail::check_monomial(terms[i], i, variables);
      std::vector<Word> key(words());
      for (const int variable : terms[i].variables) key[word_of(variable)] |= bit_of(variable);
      index.add(key.data(), all.data(), words(), terms[i].coefficient);
    }
    assign(index);
  }

  /// From 2^n finite values, the last variable fastest, by the fast Walsh-Hadamard transform in time n 2^n.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] static FourierExpansion from_table(Values<double> values) {
    std::vector<double> table = std::move(values).take();
    detail::require(std::has_single_bit(table.size()), "a table over binary variables cannot have ", table.size(),
                    " entries");
    detail::require_within(static_cast<double>(table.size()), limits::table_entries, "entries of one table");
    for (std::size_t k = 0; k < table.size(); ++k) {
      detail::require(std::isfinite(table[k]), "table entry ", k, " must be finite, not ", table[k]);
    }
    const auto basis = detail::spectral::LabelBasis::uniform(2);
    for (std::size_t stride = 1; stride < table.size(); stride *= 2) basis.to_coefficients(table, stride);
    FourierExpansion f(std::countr_zero(table.size()));
    for (Word key = 0; key < table.size(); ++key) {
      if (table[key] != 0) f.terms_.push(&key, detail::spectral::OneWord(), table[key]);
    }
    return f;
  }

  /// The value at every labelling, the last variable fastest, in time n 2^n.
  [[nodiscard]] std::vector<double> to_table() const {
    detail::require_within(std::ldexp(1.0, variables_), limits::table_entries, "entries of one table");
    std::vector<double> table(std::size_t{1} << variables_);
    for (std::size_t i = 0; i < size(); ++i) table[*terms_[i]] = terms_.coefficient(i);
    const auto basis = detail::spectral::LabelBasis::uniform(2);
    for (std::size_t stride = 1; stride < table.size(); stride *= 2) basis.to_values(table, stride);
    return table;
  }

  [[nodiscard]] int variable_count() const { return variables_; }
  /// The number of terms.
  [[nodiscard]] std::size_t size() const { return terms_.size(); }
  /// The coefficient of the empty set, which is the mean of the function.
  [[nodiscard]] double constant() const { return size() > 0 && degree(0) == 0 ? terms_.coefficient(0) : 0; }

  /// The terms, in the order of a table's entries: 1, then the last variable, and the product of all at the end.
  [[nodiscard]] std::vector<Monomial> terms() const {
    std::vector<Monomial> list(size());
    for (std::size_t i = 0; i < size(); ++i) {
      list[i].coefficient = terms_.coefficient(i);
      for (int variable = 0; variable < variables_; ++variable) {
        if (holds(i, variable)) list[i].variables.push_back(variable);
      }
    }
    return list;
  }

  /// The value at one label for each variable, in time linear in the terms.
  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    detail::require(std::ssize(labels) == variables_, "expected ", variables_, " labels, but got ", labels.size());
    std::vector<Word> negative(words());
    for (int variable = 0; variable < variables_; ++variable) {
      check_label(variable, labels[variable]);
      if (labels[variable] == 0) negative[word_of(variable)] |= bit_of(variable);
    }
    double value = 0;
    for (std::size_t i = 0; i < size(); ++i) {
      Word signs = 0;
      for (std::size_t w = 0; w < words(); ++w) signs ^= terms_[i][w] & negative[w];
      value += std::popcount(signs) % 2 == 0 ? terms_.coefficient(i) : -terms_.coefficient(i);
    }
    return value;
  }

  /// The product of two functions of the same variables: one step for each pair of terms, or n 2^n if that is less.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] friend FourierExpansion operator*(const FourierExpansion& f, const FourierExpansion& g) {
    detail::require(f.variables_ == g.variables_, "cannot multiply polynomials of ", f.variables_, " and ",
                    g.variables_, " variables");
    const double pairs = static_cast<double>(f.size()) * static_cast<double>(g.size());
    const double entries = std::ldexp(1.0, f.variables_);
    if (pairs <= 4 * entries || entries > limits::table_entries) return f.multiply_pairs(g, pairs);
    std::vector<double> table = f.to_table();
    const std::vector<double> factors = g.to_table();
    for (std::size_t k = 0; k < table.size(); ++k) table[k] *= factors[k];
    return from_table(std::move(table));
  }

  /// f at label 0 of `variable` plus f at label 1: the terms without it, doubled. It takes linear time.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] FourierExpansion sum_out(int variable) const {
    check_label(variable, 0);
    FourierExpansion sum(variables_);
    for (std::size_t i = 0; i < size(); ++i) {
      if (!holds(i, variable)) sum.terms_.push(terms_[i], words(), 2 * terms_.coefficient(i));
    }
    return sum;
  }

  /// f with `variable` held at `label`. It takes the time of sorting the terms.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] FourierExpansion condition(int variable, Label label) const {
    check_label(variable, label);
    std::vector<Word> others = every_bit();
    others[word_of(variable)] ^= bit_of(variable);
    Index index = index_for(static_cast<double>(size()));
    for (std::size_t i = 0; i < size(); ++i) {
      const double sign = label == 0 && holds(i, variable) ? -1 : 1;
      index.add(terms_[i], others.data(), words(), sign * terms_.coefficient(i));
    }
    FourierExpansion held(variables_);
    held.assign(index);
    return held;
  }

  /// For each degree from 0 to n, the sum of its squared coefficients. They add up to the mean of f^2.
  [[nodiscard]] std::vector<double> weight_by_degree() const {
    std::vector<double> weights(variables_ + 1);
    for (std::size_t i = 0; i < size(); ++i) weights[degree(i)] += terms_.coefficient(i) * terms_.coefficient(i);
    return weights;
  }

  /// Keeps at most `max_terms` terms, in linear time; of equals, the earlier in `terms()`. Returns the squared weight
  /// that it dropped, which is the mean squared change of the function. Throws `InvalidInput` if `max_terms` is 0.
  QUADRILLE_ON_DEMAND
  double truncate(std::size_t max_terms, Keep keep = Keep::largest) {
    detail::require(max_terms >= 1, "a truncation must keep at least 1 term");
    const std::vector<Word> all = every_bit();
    detail::spectral::Terms kept;
    const double dropped =
        detail::spectral::truncate_terms({&terms_, 1}, max_terms, {keep, all.data()}, {}, kept).dropped;
    terms_ = std::move(kept);
    return dropped;
  }

 private:
  using Word = detail::spectral::Word;
  using Index = detail::spectral::KeyIndex;
  static constexpr std::size_t word_bits = detail::spectral::word_bits;

  // A key, read as one number with its first word highest, is the place of its coefficient in a table.
  [[nodiscard]] std::size_t words() const { return std::max(variables_ - 1, 0) / word_bits + 1; }
  [[nodiscard]] std::size_t word_of(int variable) const {
    return words() - 1 - (variables_ - 1 - variable) / word_bits;
  }
  [[nodiscard]] Word bit_of(int variable) const { return Word{1} << (variables_ - 1 - variable) % word_bits; }
  [[nodiscard]] std::vector<Word> every_bit() const { return std::vector(words(), ~Word{0}); }

  [[nodiscard]] bool holds(std::size_t term, int variable) const {
    return (terms_[term][word_of(variable)] & bit_of(variable)) != 0;
  }
  [[nodiscard]] int degree(std::size_t term) const {
    const auto count = [](int sum, Word word) { return sum + std::popcount(word); };
    return std::accumulate(terms_[term], terms_[term] + words(), 0, count);
  }

  void check_label(int variable, Label label) const {
    detail::require(variable >= 0 && variable < variables_, "variable ", variable,
                    " is out of range: the polynomial has ", variables_);
    detail::require(label == 0 || label == 1, "label ", label, " is out of range: variable ", variable, " has 2");
  }

  [[nodiscard]] Index index_for(double terms) const {
    terms = std::min(terms, std::ldexp(1.0, variables_));
    detail::require_within(terms * static_cast<double>(2 * words() + 6) * sizeof(Word), limits::working_bytes,
                           "bytes for the terms of a polynomial");
    Index index;
    index.reset(words(), static_cast<std::size_t>(terms));
    return index;
  }

  QUADRILLE_ON_DEMAND
  [[nodiscard]] FourierExpansion multiply_pairs(const FourierExpansion& other, double pairs) const {
    Index index = index_for(pairs);
    const std::vector<Word> all = every_bit();
    std::vector<Word> key(words());
    for (std::size_t i = 0; i < size(); ++i) {
      for (std::size_t j = 0; j < other.size(); ++j) {
        for (std::size_t w = 0; w < key.size(); ++w) key[w] = terms_[i][w] ^ other.terms_[j][w];
        index.add(key.data(), all.data(), key.size(), terms_.coefficient(i) * other.terms_.coefficient(j));
      }
    }
    FourierExpansion product(variables_);
    product.assign(index);
    return product;
  }

  QUADRILLE_ON_DEMAND
  void assign(const Index& index) {
    std::vector<const Word*> sorted(index.size());
    for (std::size_t i = 0; i < sorted.size(); ++i) sorted[i] = index[i];
    std::sort(sorted.begin(), sorted.end(), [length = words()](const Word* a, const Word* b) {
      return std::lexicographical_compare(a, a + length, b, b + length);
    });
    terms_.clear(words());
    for (const Word* term : sorted) {
      const double coefficient = detail::spectral::coefficient_of(term, words());
      detail::require(std::isfinite(coefficient), "a coefficient of the polynomial is too large for double");
      if (coefficient != 0) terms_.push(term, words(), coefficient);
    }
  }

  int variables_;
  detail::spectral::Terms terms_;
};

}  // namespace quadrille
