// A sparse message: a function of some variables, expanded in the product of their orthonormal bases.
#pragma once

#include <bit>
#include <limits>

#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/potentials/detail/terms/basis.hpp"
#include "quadrille/potentials/detail/terms/terms.hpp"
#include "quadrille/potentials/detail/terms/truncate.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// The bits of a key that belong to one variable. A field never straddles two words.
struct KeyField {
  std::size_t word = 0;
  unsigned shift = 0;
  unsigned bits = 0;

  [[nodiscard]] Word ones() const { return (Word{1} << bits) - 1; }
  [[nodiscard]] Word mask() const { return ones() << shift; }
  [[nodiscard]] unsigned top() const { return shift + bits - 1; }
  [[nodiscard]] std::size_t read(const Word* key) const { return (key[word] >> shift) & ones(); }
};

/// exp(log_scale) times the sum of the terms. `scope` is ascending.
struct Spectrum {
  std::vector<int> scope;
  Terms terms;
  double log_scale = 0;
  double norm = 1;  // About the size of the largest coefficients.

  /// The search is short, since the constant's key hashes to the first partition.
  [[nodiscard]] double constant() const {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (is_constant(terms[i], terms.words())) return terms.coefficient(i);
    }
    return 0;
  }
};

/// Tells which variables a bucket holds, without the lists of all messages, which may be too long to store. A later
/// variable is in a bucket if it is in a factor of the subtree there, and in preorder a subtree is an interval.
QUADRILLE_ON_DEMAND
class Subtrees {
 public:
  /// Variables are numbered in the order of elimination, and scopes ascend.
  Subtrees(const Structure& structure, Run& run) : sizes_(structure.size(), 1), places_(sizes_), preorder_(sizes_) {
    const int size = structure.size();
    std::vector<int> parents;
    visit_buckets(structure, variable_range(0, size), &run, [&](int variable, const std::vector<int>& separator) {
      parents.push_back(separator.empty() ? size : *std::min_element(separator.begin(), separator.end()));
      if (!separator.empty()) sizes_[parents.back()] += sizes_[variable];
      return true;
    });
    std::vector<int> next(size + 1, 0);  // The place of each variable's next child.
    for (int variable = size; variable-- > 0;) {
      const int place = places_[variable] = next[parents[variable]];
      next[parents[variable]] += sizes_[variable];
      next[variable] = place + 1;
      preorder_[place] = variable;
    }
    const VariableIndex<int> factors_at(size, [&](const auto& add) {
      for (int k = 0; k < structure.scopes.size(); ++k) add(places_[structure.scopes[k].front()], k);
    });
    uses_ = VariableIndex<int>(size, [&](const auto& add) {
      for (int place = 0; place < size; ++place, run.tick(100)) {
        for (const int k : factors_at[place]) {
          for (const int variable : structure.scopes[k]) add(variable, place);
        }
      }
    });
  }

  [[nodiscard]] const std::vector<int>& preorder() const { return preorder_; }
  /// Whether the subtree of `top`, which is earlier in preorder, holds `variable`.
  [[nodiscard]] bool is_above(int top, int variable) const { return places_[variable] < places_[top] + sizes_[top]; }
  /// Whether `top`, which is above `variable`, is in its bucket.
  [[nodiscard]] bool meets(int top, int variable) const {
    const auto use = std::lower_bound(uses_[top].begin(), uses_[top].end(), places_[variable]);
    return use != uses_[top].end() && *use < places_[variable] + sizes_[variable];
  }

 private:
  std::vector<int> sizes_, places_, preorder_;
  VariableIndex<int> uses_;  // The places of the buckets in which a variable's factors lie, ascending.
};

/// Every variable's basis and field. Variables that never meet in a bucket share a field, so a key is as long as the
/// widest bucket needs and is never remapped.
QUADRILLE_ON_DEMAND
class Space {
 public:
  /// Variables are numbered in the order of elimination, and coloured greedily from the root of the tree of buckets
  /// down. Throws `Stopped` when the run ends.
  Space(std::vector<LabelBasis> bases, const Structure& structure, bool indicators, Run& run)
      : indicators_(indicators), bases_(std::move(bases)), colours_(bases_.size()) {
    const Subtrees tree(structure, run);
    // The latest variable with each colour, and for each variable the one before it.
    std::vector<int> holders;
    std::vector<int> earlier(bases_.size());
    for (const int variable : tree.preorder()) {
      const auto bits = static_cast<unsigned>(std::bit_width((basis(variable).size() - 1) | 1U));
      std::size_t colour = 0;
      for (; colour < fields_.size(); ++colour) {
        int& holder = holders[colour];
        while (holder >= 0 && !tree.is_above(holder, variable)) holder = earlier[holder];
        if (fields_[colour].bits >= bits && (holder < 0 || !tree.meets(holder, variable))) break;
      }
      run.tick(20 + 10 * static_cast<double>(colour));
      if (colour == fields_.size()) {
        add_field(bits);
        holders.push_back(-1);
      }
      earlier[variable] = std::exchange(holders[colour], variable);
      colours_[variable] = colour;
    }
  }

  /// Whether a key names one labelling instead, and its coefficient is the value there times its probability.
  [[nodiscard]] bool indicators() const { return indicators_; }
  [[nodiscard]] std::size_t words() const { return tops_.size(); }
  [[nodiscard]] const Word* tops() const { return tops_.data(); }
  [[nodiscard]] const LabelBasis& basis(int variable) const { return bases_[variable]; }
  [[nodiscard]] const KeyField& field(int variable) const { return fields_[colours_[variable]]; }

  /// The entries of a table over `scope`, as a double since it may be astronomic.
  [[nodiscard]] double entries(std::span<const int> scope) const {
    double count = 1;
    for (const int variable : scope) count *= static_cast<double>(basis(variable).size());
    return count;
  }

  [[nodiscard]] std::vector<Word> mask(std::span<const int> scope) const {
    std::vector<Word> bits(words());
    for (const int variable : scope) bits[field(variable).word] |= field(variable).mask();
    return bits;
  }

  [[nodiscard]] std::vector<Word> mask_outside(std::span<const int> scope) const {
    std::vector<Word> bits = mask(scope);
    for (Word& word : bits) word = ~word;
    return bits;
  }

  /// The key of every entry of a table over `scope`, the last variable fastest, with coefficient 0.
  [[nodiscard]] Terms keys(std::span<const int> scope) const {
    Terms list(words());
    list.resize(static_cast<std::size_t>(entries(scope)));
    std::fill(list[0], list[1], 0);
    std::size_t count = 1;
    for (std::size_t i = scope.size(); i-- > 0;) {
      const KeyField& place = field(scope[i]);
      for (std::size_t digit = 1; digit < basis(scope[i]).size(); ++digit) {
        std::copy(list[0], list[count], list[digit * count]);
        for (std::size_t j = 0; j < count; ++j) list[digit * count + j][place.word] |= digit << place.shift;
      }
      count *= basis(scope[i]).size();
    }
    return list;
  }

  /// The entry of a table over `scope` that a key names.
  [[nodiscard]] std::size_t entry(const Word* key, std::span<const int> scope) const {
    std::size_t index = 0;
    for (const int variable : scope) index = index * basis(variable).size() + field(variable).read(key);
    return index;
  }

  /// Transform a table over `scope` whose entries are each `lanes` numbers.
  void to_coefficients(std::span<double> table, std::span<const int> scope, std::size_t lanes = 1) const {
    for (std::size_t i = scope.size(); i-- > 0; lanes *= basis(scope[i]).size()) {
      basis(scope[i]).to_coefficients(table, lanes);
    }
  }
  void to_values(std::span<double> table, std::span<const int> scope, std::size_t lanes = 1) const {
    for (std::size_t i = scope.size(); i-- > 0; lanes *= basis(scope[i]).size()) {
      basis(scope[i]).to_values(table, lanes);
    }
  }

  /// The expansion of a table over `scope`, which ascends, scaled so that its largest coefficient is 1.
  [[nodiscard]] Spectrum expand(std::vector<int> scope, std::vector<double> table, double log_scale) const {
    Terms terms = keys(scope);
    if (indicators_) {
      for (std::size_t i = 0; i < table.size(); ++i) {
        if (table[i] > 0) table[i] = std::max(table[i] * probability(terms[i], scope), least_positive);
      }
    } else {
      to_coefficients(table, scope);
    }
    double largest = least_positive;
    for (const double coefficient : table) largest = std::max(largest, std::abs(coefficient));
    Spectrum spectrum{std::move(scope), Terms(words()), log_scale + std::log(largest)};
    const double zero = rounding(table[0]);
    for (std::size_t i = 0; i < table.size(); ++i) {
      if (std::abs(table[i]) > zero) spectrum.terms.push(terms[i], words(), table[i] / largest);
    }
    return spectrum;
  }

  /// The values of `spectrum`, without its scale, as a table.
  [[nodiscard]] std::vector<double> tabulate(const Spectrum& spectrum) const {
    std::vector<double> table(static_cast<std::size_t>(entries(spectrum.scope)));
    for (std::size_t i = 0; i < spectrum.terms.size(); ++i) {
      const Word* key = spectrum.terms[i];
      table[entry(key, spectrum.scope)] =
          spectrum.terms.coefficient(i) / (indicators_ ? probability(key, spectrum.scope) : 1);
    }
    if (!indicators_) to_values(table, spectrum.scope);
    return table;
  }

  /// The probability of the labels that a key of the indicator basis gives to `scope`.
  [[nodiscard]] double probability(const Word* key, std::span<const int> scope) const {
    double product = 1;
    for (const int variable : scope) product *= basis(variable).probability(field(variable).read(key));
    return std::max(product, least_positive);
  }

  /// What rounding leaves of a coefficient 0, beside this constant. Indicators never cancel.
  [[nodiscard]] double rounding(double constant) const { return indicators_ ? 0 : 0x1p-51 * std::abs(constant); }

  static constexpr double least_positive = std::numeric_limits<double>::min();

 private:
  void add_field(unsigned bits) {
    KeyField next{.bits = bits};
    if (!fields_.empty()) next = {fields_.back().word, fields_.back().top() + 1, bits};
    if (next.top() >= word_bits) {
      next = {next.word + 1, 0, bits};
      tops_.push_back(0);
    }
    tops_[next.word] |= Word{1} << next.top();
    fields_.push_back(next);
  }

  bool indicators_;
  std::vector<LabelBasis> bases_;
  std::vector<std::size_t> colours_;
  std::vector<KeyField> fields_;
  std::vector<Word> tops_ = {0};
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
