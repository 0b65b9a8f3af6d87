// The fields that several text formats share, each way.
#pragma once

#include <array>
#include <charconv>
#include <ostream>
#include <vector>

#include "quadrille/core/concepts.hpp"
#include "quadrille/io/detail/tokenizer.hpp"

namespace quadrille::detail {

/// Reads the keyword and the version that start each of our own formats, and returns the version.
inline int expect_version(Tokenizer& tokens, std::string_view keyword, int newest) {
  tokens.expect(keyword);
  const std::int64_t found = tokens.integer("the format version", 1);
  if (found > newest)
    tokens.fail("the file has format version ", found, ", but this release reads only up to ", newest);
  return static_cast<int>(found);
}

[[nodiscard]] inline int read_int(Tokenizer& tokens, std::string_view what, int least = 0) {
  return static_cast<int>(tokens.integer(what, least, std::numeric_limits<int>::max()));
}

[[nodiscard]] inline Label read_label_count(Tokenizer& tokens) {
  return static_cast<Label>(tokens.count("a label count", limits::labels, 1));
}

/// Appends as it reads, so that memory follows what the file holds and not what it claims.
inline void read_numbers(Tokenizer& tokens, std::size_t count, std::string_view what, std::vector<double>& numbers) {
  for (; count > 0; --count) numbers.push_back(tokens.number(what));
}

/// Writes a number in the fewest digits that read back as the same double, in any locale: `out << Exact{value}`.
template <class Number>
struct Exact {
  Number value;

  friend std::ostream& operator<<(std::ostream& out, Exact number) {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number.value).ptr;
    return out.write(digits.data(), end - digits.data());
  }
};

template <std::floating_point Number>
Exact(Number) -> Exact<double>;
template <std::integral Number>
Exact(Number) -> Exact<Number>;

template <class Range>
void write_numbers(std::ostream& out, const Range& numbers) {
  for (const auto number : numbers) out << ' ' << Exact{number};
}

template <Graph G>
void write_label_counts(std::ostream& out, const G& graph) {
  for (Variable v = 0; v < graph.variable_count(); ++v) out << (v > 0 ? " " : "") << Exact{graph.label_count(v)};
  out << '\n';
}

inline void finish_writing(std::ostream& out) { require<Error>(!out.flush().fail(), "the file could not be written"); }

}  // namespace quadrille::detail
