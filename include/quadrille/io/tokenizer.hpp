// The one tokenizer under every model format, and its counterpart for writing numbers.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <istream>
#include <ostream>
#include <string>
#include <string_view>

#include "quadrille/core/errors.hpp"

namespace quadrille::detail {

[[nodiscard]] inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

/// Splits a text at white space. It skips a byte-order mark and comments, takes any line ending, and reads numbers the
/// same in every locale. A `what` argument names what is expected, as in "a label count", for the error message.
class Tokenizer {
 public:
  /// `#` always starts a comment. Some formats also take lines that start with `c`.
  enum class Comments : std::uint8_t { hash, hash_and_c_lines };

  Tokenizer(std::istream& in, std::string name, Comments comments = Comments::hash)
      : name_(std::move(name)), comments_(comments) {
    require(!in.fail(), name_, ": cannot be read");
    for (constexpr std::size_t block = 1 << 16; in;) {
      text_.resize(text_.size() + block);
      in.read(text_.data() + text_.size() - block, block);
      text_.resize(text_.size() - block + in.gcount());
      require_within(static_cast<double>(text_.size()), limits::file_bytes, name_, ": bytes of one file");
    }
    require(!in.bad(), name_, ": cannot be read");
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) fail("the text is UTF-16: save it as UTF-8");
    if (text_.starts_with("\xEF\xBB\xBF")) next_ = 3;
    skip();
  }

  [[nodiscard]] bool at_end() const { return next_ == text_.size(); }
  /// The line of the token that was read last, from 1.
  [[nodiscard]] std::int64_t line() const { return line_; }
  /// Whether the next token is the first of its line.
  [[nodiscard]] bool at_line_start() const { return line_start_; }
  /// No more tokens than this can follow. Reserve memory by it, never by what a header claims.
  [[nodiscard]] std::size_t most_tokens_left() const { return (text_.size() - next_ + 1) / 2; }

  /// The next token, left in place; empty at the end.
  [[nodiscard]] std::string_view peek() const {
    std::size_t end = next_;
    while (end < text_.size() && !is_space(text_[end]) && text_[end] != '#') ++end;
    return {text_.data() + next_, end - next_};
  }

  std::string_view word(std::string_view what) {
    if (at_end()) fail("the file ends where ", what, " is expected: it may be cut off");
    const std::string_view token = peek();
    line_ = next_line_;
    next_ += token.size();
    line_start_ = false;
    skip();
    return token;
  }

  /// Takes the next token if it is `keyword`, in any letter case.
  bool accept(std::string_view keyword) {
    if (!equal_ignoring_case(peek(), keyword)) return false;
    word(keyword);
    return true;
  }

  void expect(std::string_view keyword) {
    const std::string what = text("'", keyword, "'");
    if (!accept(keyword)) unexpected(word(what), what);
  }

  void expect_end() {
    if (!at_end()) unexpected(word("data"), "the end of the file");
  }

  /// Any usual spelling of a number, `inf` and `-inf` among them, but never NaN. One too small for a double is 0.
  double number(std::string_view what) { return parse(word(what), what); }

  /// A whole number from `least` to `most`. It may be spelled `2.0` or `1e3`.
  std::int64_t integer(std::string_view what, std::int64_t least = 0,
                       std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
    const std::string_view token = word(what);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
    if (error != std::errc() || end != token.data() + token.size()) {
      const double real = parse(token, what);
      if (real != std::floor(real) || std::abs(real) > 9e18) unexpected(token, what);
      value = static_cast<std::int64_t>(real);
    }
    if (value < least) fail(what, " must be at least ", least, ", not ", value);
    if (value > most) fail(what, " must be at most ", most, ", not ", value);
    return value;
  }

  /// A size of at least `least`. Past `limit` it throws `LimitExceeded`.
  std::int64_t count(std::string_view what, std::int64_t limit, std::int64_t least = 0) {
    const std::int64_t value = integer(what, least);
    if (value > limit) fail<LimitExceeded>(what, " of ", value, " is past the limit of ", limit);
    return value;
  }

  template <std::derived_from<Error> E = ParseError, class... Parts>
  [[noreturn]] void fail(const Parts&... cause) const {
    detail::fail<E>(name_, ":", line_, ": ", cause...);
  }

  [[noreturn]] void unexpected(std::string_view token, std::string_view what) const {
    std::string shown(token.substr(0, 40));
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    const bool comma = token.find(',') != std::string_view::npos;
    fail("expected ", what, ", but found '", shown, "'",
         comma ? ": a number takes a decimal point, and white space separates numbers" : "");
  }

  /// Runs `action`, and adds the file and the line to any error that it throws from outside the tokenizer.
  template <std::invocable Action>
  decltype(auto) located(Action&& action) const {
    try {
      return action();
    } catch (const LimitExceeded& error) {
      if (std::string_view(error.what()).starts_with(name_ + ":")) throw;
      fail<LimitExceeded>(error.what());
    } catch (const ParseError&) {
      throw;
    } catch (const InvalidInput& error) {
      fail(error.what());
    }
  }

 private:
  [[nodiscard]] static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  /// Whether a number that no double holds is too small, rather than too large.
  [[nodiscard]] static bool is_tiny(std::string_view token) {
    const std::size_t exponent = token.find_first_of("eE");
    if (exponent != std::string_view::npos) return token[exponent + 1] == '-';
    return token.find('.') < token.find_first_of("123456789");
  }

  [[nodiscard]] double parse(std::string_view token, std::string_view what) const {
    const char* begin = token.data() + (token.starts_with('+') && !token.starts_with("+-") ? 1 : 0);
    double value = 0;
    const auto [end, error] = std::from_chars(begin, token.data() + token.size(), value);
    if (error == std::errc::invalid_argument || end != token.data() + token.size()) unexpected(token, what);
    if (std::isnan(value)) fail(what, " is NaN");
    if (error == std::errc::result_out_of_range && !is_tiny(token)) fail(what, " is too large for a double");
    return value;
  }

  void skip() {
    while (next_ < text_.size()) {
      const char c = text_[next_];
      if (is_space(c)) {
        ++next_;
        if (c == '\n' || (c == '\r' && text_[next_] != '\n')) {
          ++next_line_;
          line_start_ = true;
        }
      } else if (c == '#' || (line_start_ && comments_ == Comments::hash_and_c_lines && (c == 'c' || c == 'C'))) {
        next_ = std::min(text_.find_first_of("\r\n", next_), text_.size());
      } else {
        return;
      }
    }
  }

  std::string name_;
  Comments comments_;
  std::string text_;
  std::size_t next_ = 0;
  std::int64_t line_ = 1, next_line_ = 1;
  bool line_start_ = true;
};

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

}  // namespace quadrille::detail
