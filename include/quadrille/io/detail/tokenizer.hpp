// The one tokenizer under every text format.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <functional>
#include <istream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "quadrille/core/errors.hpp"
#include "quadrille/io/detail/numbers.hpp"
#include "quadrille/io/warning.hpp"

namespace quadrille::detail {

[[nodiscard]] inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

/// Splits a stream at white space, a block at a time. It skips a byte-order mark and comments, takes any line ending,
/// and reads numbers the same in every locale. A `what` argument names what is expected, as in "a label count", for the
/// error message.
class Tokenizer {
 public:
  enum class Comments : std::uint8_t {
    hash,              ///< From `#` to the end of the line.
    hash_and_c_lines,  ///< Also lines that start with `c`.
    as_in_c            ///< `//` and `/* */`. As in C too, each of `{}()[],;|` is a token, and so is a quoted string.
  };

  /// Sees the words of a comment, which white space, `#`, `:` and `=` separate. Meanwhile `line()` is the comment's.
  using CommentReader = std::function<void(const Tokenizer&, std::span<const std::string_view> words)>;

  Tokenizer(std::istream& in, std::string name, Comments comments = Comments::hash, WarningCallback on_warning = {},
            CommentReader on_comment = {})
      : source_(in.rdbuf()),
        name_(std::move(name)),
        comments_(comments),
        on_warning_(std::move(on_warning)),
        on_comment_(std::move(on_comment)) {
    require(!in.fail(), name_, ": cannot be read");
    refill();
    const std::string_view start(next_, end_);
    if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) fail("the text is UTF-16: save it as UTF-8");
    if (start.starts_with("\x1F\x8B") || start.starts_with("\xFD\x37zXZ")) {
      fail("the text is compressed: unpack it, or for the programs end its name or its --format in .gz or .xz");
    }
    if (start.starts_with("\xEF\xBB\xBF")) next_ += 3;
    find_token();
  }
  Tokenizer(const Tokenizer&) = delete;
  Tokenizer& operator=(const Tokenizer&) = delete;

  [[nodiscard]] bool at_end() const { return next_ == end_; }
  /// The line of the token that was read last, from 1.
  [[nodiscard]] std::int64_t line() const { return line_; }
  /// Whether the next token is on the line of the last.
  [[nodiscard]] bool line_goes_on() const { return !at_end() && next_line_ == line_; }
  /// At the end: whether the last line lacks its line ending, as that of a cut-off file does.
  [[nodiscard]] bool last_line_is_open() const { return last_byte_ != '\n' && last_byte_ != '\r'; }
  /// The tokens read so far.
  [[nodiscard]] std::int64_t taken() const { return taken_; }
  /// The token that was read last. Like every view of a token, it is valid until the next is read.
  [[nodiscard]] std::string_view last() const { return last_; }
  /// The next token, left in place; empty at the end.
  [[nodiscard]] std::string_view peek() const { return {next_, token_end_}; }

  std::string_view word(std::string_view what) {
    if (at_end())
      fail("the file ends where ", what, " is expected: ", bytes_ > 0 ? "it may be cut off" : "it is empty");
    last_ = peek();
    line_ = next_line_;
    ++taken_;
    if (std::ssize(last_) >= limits::token_bytes) unexpected(last_, what);
    next_ = token_end_;
    find_token();
    return last_;
  }

  /// A word that may hold `#`.
  std::string_view name(std::string_view what) {
    while (token_end_ != end_ && !is_space(*token_end_)) ++token_end_;
    return word(what);
  }

  /// Takes the next token if it is `keyword`, in any letter case.
  bool accept(std::string_view keyword) {
    if (!equal_ignoring_case(peek(), keyword)) return false;
    word(keyword);
    return true;
  }

  void expect(std::string_view keyword) {
    if (accept(keyword)) return;
    const std::string what = text("'", keyword, "'");
    unexpected(word(what), what);
  }

  /// Skips free text, up to and with the first `;` outside quotes.
  void skip_statement() {
    for (bool quoted = false; quoted || *next_ != ';'; step()) {
      if (at_end()) fail("the file ends where ';' is expected: it may be cut off");
      if (*next_ == '"') quoted = !quoted;
    }
    token_end_ = next_ + 1;
    word("';'");
  }

  void expect_end() {
    if (!at_end()) unexpected(word("the end of the file"), "the end of the file");
  }

  /// Any usual spelling of a number, `inf` and `-inf` among them, but never NaN. One too small for a double is 0.
  double number(std::string_view what) { return parse(word(what), what); }

  /// The same for a part of a token, or a word of a comment.
  [[nodiscard]] double parse(std::string_view token, std::string_view what) const {
    double value = 0;
    const std::errc error =
        parse_double(token.substr(token.starts_with('+') && !token.starts_with("+-") ? 1 : 0), value);
    if (error == std::errc::invalid_argument) unexpected(token, what);
    if (std::isnan(value)) fail(what, " is NaN");
    if (error == std::errc::result_out_of_range && !is_tiny(token)) fail(what, " is too large for a double");
    return value;
  }

  /// A whole number from `least` to `most`. It may be spelled `2.0` or `1e3`.
  std::int64_t integer(std::string_view what, std::int64_t least = 0,
                       std::int64_t most = std::numeric_limits<std::int64_t>::max()) {
    const std::string_view token = word(what);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
    if (error != std::errc() || end != token.data() + token.size()) {
      const double real = parse(token, what);
      if (real != std::floor(real) || std::isinf(real)) unexpected(token, what);
      value = static_cast<std::int64_t>(std::clamp(real, -9e18, 9e18));
    }
    if (value < least) fail(what, " must be at least ", least, ", not ", token);
    if (value > most) fail(what, " must be at most ", most, ", not ", token);
    return value;
  }

  /// A size of at least `least`. Past `limit` it throws `LimitExceeded`.
  std::int64_t count(std::string_view what, std::int64_t limit, std::int64_t least = 0) {
    const std::int64_t value = integer(what, least);
    if (value > limit) fail<LimitExceeded>(what, " of ", last_, " is past the limit of ", limit);
    return value;
  }

  template <std::derived_from<Error> E = ParseError, class... Parts>
  [[noreturn]] void fail(const Parts&... cause) const {
    detail::fail<E>(name_, ":", line_, ": ", cause...);
  }

  template <class... Parts>
  void warn(const Parts&... cause) const {
    if (on_warning_) on_warning_(text(name_, ":", line_, ": ", cause...));
  }

  [[noreturn]] void unexpected(std::string_view token, std::string_view what) const {
    fail("expected ", what, ", but found '", printable(token), "'", advice_on(token));
  }

  /// The start of a token, safe to show on a terminal.
  [[nodiscard]] static std::string printable(std::string_view token) {
    std::string shown(token.substr(0, 40));
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    return shown;
  }

  /// Runs `action`, and adds the file and the line to any error that it throws from outside the tokenizer. The line is
  /// that of the last token, unless one is given.
  template <std::invocable Action>
  void located(Action&& action, std::int64_t line = 0) const {
    try {
      action();
    } catch (const LimitExceeded& error) {
      if (std::string_view(error.what()).starts_with(name_ + ":")) throw;
      detail::fail<LimitExceeded>(name_, ":", line > 0 ? line : line_, ": ", error.what());
    } catch (const ParseError&) {
      throw;
    } catch (const InvalidInput& error) {
      detail::fail<ParseError>(name_, ":", line > 0 ? line : line_, ": ", error.what());
    }
  }

 private:
  static constexpr std::ptrdiff_t block = 1 << 16;

  [[nodiscard]] static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  /// The likely cause of a token that was not expected, for the end of the message.
  [[nodiscard]] static const char* advice_on(std::string_view token) {
    for (const unsigned char byte : token) {
      if (byte > 0x7F) return ": it holds a character outside ASCII, such as a no-break space or a typeset minus sign";
    }
    const bool comma = token.size() > 1 && token.find(',') != std::string_view::npos;
    return comma ? ": a number takes a decimal point, and white space separates numbers" : "";
  }

  /// Whether a number that no double holds is too small, rather than too large.
  [[nodiscard]] static bool is_tiny(std::string_view token) {
    const std::size_t exponent = token.find_first_of("eE");
    if (exponent != std::string_view::npos) return token[exponent + 1] == '-';
    return token.find('.') < token.find_first_of("123456789");
  }

  /// Moves what is left to the front of the buffer, and reads a block behind it.
  [[gnu::noinline]] void refill() {
    last_ = held_ = std::string(last_);
    gap_ = taken_ == taken_at_refill_ ? gap_ + block : 0;
    taken_at_refill_ = taken_;
    if (gap_ > limits::gap_bytes) fail<LimitExceeded>("blank space or comments pass ", limits::gap_bytes, " bytes");
    const std::ptrdiff_t left = end_ - next_;
    std::memmove(buffer_.data(), next_, left);
    std::streamsize got = 0;
    try {
      got = source_->sgetn(buffer_.data() + left, block);
    } catch (const std::ios_base::failure&) {
      fail("the rest cannot be read: if this is an archive, it is cut off or damaged");
    }
    bytes_ += got;
    if (bytes_ > limits::file_bytes)
      fail<LimitExceeded>("the text is past the limit of ", limits::file_bytes, " bytes");
    if (got > 0) last_byte_ = buffer_[left + got - 1];
    buffer_[left + got] = '\0';
    next_ = buffer_.data();
    end_ = next_ + left + got;
    drained_ = got == 0;
  }

  /// Makes sure that the buffer holds all of a token that starts here.
  void look_ahead() {
    while (end_ - next_ < limits::token_bytes && !drained_) refill();
  }

  [[nodiscard]] bool at_line_end() const { return *next_ == '\n' || (*next_ == '\r' && next_[1] != '\n'); }

  void step() {
    if (at_line_end()) ++next_line_;
    ++next_;
    look_ahead();
  }

  [[gnu::noinline]] void show_comment() {
    std::string_view rest(next_, std::min(end_ - next_, std::ptrdiff_t{limits::token_bytes}));
    rest = rest.substr(0, rest.find_first_of("\r\n"));
    std::vector<std::string_view> words;
    while (!rest.empty()) {
      const std::size_t length = std::min(rest.find_first_of(" \t#:="), rest.size());
      if (length > 0) words.push_back(rest.substr(0, length));
      rest.remove_prefix(std::min(length + 1, rest.size()));
    }
    const std::int64_t token_line = std::exchange(line_, next_line_);
    on_comment_(*this, words);
    line_ = token_line;
  }

  [[gnu::noinline]] void find_token_as_in_c() {
    const auto starts = [](const char* at, const char* pair) { return at[0] == pair[0] && at[1] == pair[1]; };
    const auto is_mark = [](char c) { return std::string_view("{}()[],;|").find(c) != std::string_view::npos; };
    for (look_ahead(); !at_end(); step()) {
      if (starts(next_, "//")) {
        while (!at_end() && !at_line_end()) step();
      } else if (starts(next_, "/*")) {
        for (next_ += 2; !starts(next_, "*/"); step()) {
          if (at_end()) fail("the file ends inside a comment: it may be cut off");
        }
        ++next_;
      } else if (!is_space(*next_)) {
        break;
      }
      if (at_end()) break;
    }
    const char* end = next_;
    if (*end == '"') {
      for (++end; end != end_ && *end != '"' && *end != '\n';) ++end;
      if (*end == '"') ++end;
    } else if (is_mark(*end)) {
      ++end;
    } else {
      while (end != end_ && !is_space(*end) && !is_mark(*end) && !starts(end, "//") && !starts(end, "/*")) ++end;
    }
    token_end_ = end;
  }

  /// Skips to the next token, and leaves all of it in the buffer.
  void find_token() {
    if (comments_ == Comments::as_in_c) return find_token_as_in_c();
    for (bool comment = false;; ++next_) {
      look_ahead();
      const char c = *next_;
      if (at_line_end()) {
        ++next_line_;
        comment = false;
      } else if (!is_space(c)) {
        const bool c_line = (c == 'c' || c == 'C') && comments_ == Comments::hash_and_c_lines;
        if (at_end()) break;
        if (comment) continue;
        comment = c == '#' || (c_line && (taken_ == 0 || next_line_ > line_));
        if (!comment) break;
        if (on_comment_) show_comment();
      }
    }
    const char* end = next_;
    while (*end > '#' || (end != end_ && *end != '#' && !is_space(*end))) ++end;
    token_end_ = end;
  }

  std::streambuf* source_;
  std::string name_;
  Comments comments_;
  WarningCallback on_warning_;
  CommentReader on_comment_;
  std::vector<char> buffer_ = std::vector<char>(limits::token_bytes + block + 1);  // A 0 follows the text.
  const char* next_ = buffer_.data();
  const char* token_end_ = next_;
  const char* end_ = next_;
  bool drained_ = false;
  char last_byte_ = '\n';
  std::string_view last_;
  std::string held_;  // The last token, once the buffer has moved on.
  std::int64_t line_ = 1, next_line_ = 1;
  std::int64_t taken_ = 0, taken_at_refill_ = 0, gap_ = 0, bytes_ = 0;
};

}  // namespace quadrille::detail
