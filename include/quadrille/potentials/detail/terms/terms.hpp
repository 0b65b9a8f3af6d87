// The storage of a sparse expansion: terms of one key and one coefficient each. A key holds a bit field for each
// variable, which says which of that variable's basis functions the term contains; 0 is the constant function.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace quadrille::detail::spectral {

using Word = std::uint64_t;
inline constexpr std::size_t word_bits = 64;

/// The length of a key in words: a number, or `OneWord`, with which the compiler removes the loops over words.
using OneWord = std::integral_constant<std::size_t, 1>;
template <class Words>
concept KeyLength = std::is_convertible_v<Words, std::size_t>;

template <class Kernel>
void with_key_length(std::size_t words, const Kernel& kernel) {
  if (words == 1) {
    kernel(OneWord{});
  } else {
    kernel(words);
  }
}

template <KeyLength Words>
double coefficient_of(const Word* term, Words words) {
  return std::bit_cast<double>(term[words]);
}

template <KeyLength Words>
void set_coefficient(Word* term, Words words, double coefficient) {
  term[words] = std::bit_cast<Word>(coefficient);
}

template <KeyLength Words>
void copy_key(const Word* from, Words words, Word* to) {
  for (std::size_t w = 0; w < words; ++w) to[w] = from[w];
}

template <KeyLength Words>
void copy_term(const Word* from, Words words, Word* to) {
  for (std::size_t w = 0; w <= words; ++w) to[w] = from[w];
}

template <KeyLength Words>
bool is_constant(const Word* key, Words words) {
  Word any = 0;
  for (std::size_t w = 0; w < words; ++w) any |= key[w];
  return any == 0;
}

/// Hashes the fields of `key` under `mask`. The top half picks a partition and the bottom half a slot within it.
template <KeyLength Words>
Word hash_key(const Word* key, const Word* mask, Words words) {
  Word hash = 0;
  for (std::size_t w = 0; w < words; ++w) {
    hash = (hash ^ (key[w] & mask[w])) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32U;
  }
  hash *= 0xD6E8FEB86659FD93U;
  return hash ^ (hash >> 32U);
}

/// A list of terms, each `words()` words of key and then the bits of its coefficient. Clearing keeps the memory, and
/// kernels append through raw pointers, so that a filter can write every term and advance only past those it keeps.
class Terms {
 public:
  explicit Terms(std::size_t words = 1) : words_(words) {}

  [[nodiscard]] std::size_t words() const { return words_; }
  [[nodiscard]] std::size_t size() const { return used_ / (words_ + 1); }
  [[nodiscard]] bool empty() const { return used_ == 0; }
  [[nodiscard]] std::size_t bytes() const { return data_.size() * sizeof(Word); }

  [[nodiscard]] const Word* begin() const { return data_.data(); }
  [[nodiscard]] const Word* end() const { return data_.data() + used_; }
  [[nodiscard]] const Word* operator[](std::size_t i) const { return data_.data() + i * (words_ + 1); }
  [[nodiscard]] Word* operator[](std::size_t i) { return data_.data() + i * (words_ + 1); }
  [[nodiscard]] double coefficient(std::size_t i) const { return coefficient_of((*this)[i], words_); }

  void clear(std::size_t words) {
    words_ = words;
    used_ = 0;
  }

  /// Returns the end of the list, with room after it for `count` terms and one spare. `commit` takes the new end.
  Word* make_room(std::size_t count) {
    const std::size_t needed = used_ + (count + 1) * (words_ + 1);
    if (needed > data_.size()) data_.resize(std::max(needed, data_.size() + data_.size() / 2));
    return data_.data() + used_;
  }
  void commit(const Word* end) { used_ = static_cast<std::size_t>(end - data_.data()); }

  template <std::predicate<const Word*> Predicate>
  void keep_if(const Predicate& keep) {
    Word* kept = data_.data();
    for (const Word *term = begin(), *last = end(); term != last; term += words_ + 1) {
      if (!keep(term)) continue;
      if (kept != term) copy_term(term, words_, kept);
      kept += words_ + 1;
    }
    commit(kept);
  }

  /// New terms are unset.
  void resize(std::size_t count) {
    if (count > size()) make_room(count - size());
    used_ = count * (words_ + 1);
  }

  template <KeyLength Words>
  void push(const Word* key, Words words, double coefficient) {
    Word* term = used_ + words + 1 <= data_.size() ? data_.data() + used_ : make_room(1);
    copy_key(key, words, term);
    set_coefficient(term, words, coefficient);
    used_ += words + 1;
  }

 private:
  std::size_t words_;
  std::size_t used_ = 0;
  std::vector<Word> data_;
};

/// Numbers distinct keys in order of appearance, and holds one term for each.
class KeyIndex {
 public:
  /// Forgets all keys, and makes room for `capacity` distinct ones.
  void reset(std::size_t words, std::size_t capacity) {
    terms_.clear(words);
    terms_.make_room(capacity + 1);
    // A sparse table: a collision costs a mispredicted branch, which is dearer than the memory.
    slots_.assign(std::bit_ceil(4 * capacity + 1), 0);
    next_ = 1;
  }

  /// The number of the part of `key` under `mask`. A new key starts with coefficient 0.
  template <KeyLength Words>
  std::uint32_t insert(const Word* key, const Word* mask, Words words) {
    return find(key, mask, words, hash_key(key, mask, words));
  }

  /// Calls `visit(term, number)` with the number that `insert` gives each term of a list. Hashing a batch first takes
  /// the multiplications out of the chain of loads and stores that runs from one insertion to the next.
  template <KeyLength Words, std::invocable<const Word*, std::uint32_t> Visit>
  void insert_all(const Terms& list, const Word* mask, Words words, const Visit& visit) {
    std::array<Word, 64> hashes;
    const std::size_t size = list.size();
    for (std::size_t first = 0; first < size; first += hashes.size()) {
      const Word* const terms = list[first];
      const std::size_t count = std::min(hashes.size(), size - first);
      for (std::size_t i = 0; i < count; ++i) {
        hashes[i] = hash_key(terms + i * (words + 1), mask, words);
        __builtin_prefetch(&slots_[hashes[i] & (slots_.size() - 1)]);
      }
      for (std::size_t i = 0; i < count; ++i) {
        visit(terms + i * (words + 1), find(terms + i * (words + 1), mask, words, hashes[i]));
      }
    }
  }

  template <KeyLength Words>
  void add_to(std::uint32_t number, Words words, double coefficient) {
    Word* term = terms_[0] + (number + std::size_t{1}) * (words + 1);
    set_coefficient(term, words, coefficient_of(term, words) + coefficient);
  }

  /// Adds `coefficient` to the term of the part of `key` under `mask`.
  template <KeyLength Words>
  void add(const Word* key, const Word* mask, Words words, double coefficient) {
    add_to(insert(key, mask, words), words, coefficient);
  }

  [[nodiscard]] std::size_t size() const { return next_ - 1; }
  [[nodiscard]] const Word* operator[](std::size_t number) const { return terms_[number + 1]; }

 private:
  template <KeyLength Words>
  std::uint32_t find(const Word* key, const Word* mask, Words words, Word hash) {
    // "New" and "found" take the same path, since either is as likely: only a collision is a branch.
    Word* const terms = terms_[0];
    const std::uint32_t next = next_;
    for (;; ++hash) {
      std::uint32_t& slot = slots_[hash & (slots_.size() - 1)];
      const std::uint32_t known = slot;
      const auto is_new = static_cast<std::uint32_t>(known == 0);
      Word difference = 0;
      for (std::size_t w = 0; w < words; ++w) difference |= terms[known * (words + 1) + w] ^ (key[w] & mask[w]);
      if ((difference & (is_new - Word{1})) != 0) continue;
      Word* const fresh = terms + next * (words + 1);
      for (std::size_t w = 0; w < words; ++w) fresh[w] = key[w] & mask[w];
      fresh[words] = 0;
      slot = known + is_new * next;
      next_ = next + is_new;
      return known + is_new * next - 1;
    }
  }

  Terms terms_;  // Term 0 is unused: 0 marks an empty slot.
  std::vector<std::uint32_t> slots_;
  std::uint32_t next_ = 1;
};

}  // namespace quadrille::detail::spectral
