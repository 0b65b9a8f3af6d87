// What the library throws, and the checks that guard its entrances.
#pragma once

#include <cmath>
#include <initializer_list>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

#include "quadrille/core/types.hpp"

namespace quadrille {

/// The base of all errors. The text names the cause and the place.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument that makes no sense: an index out of range, NaN, a table of the wrong size.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// A malformed file. The text starts with `name:line:`.
class ParseError : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

/// A sound model that this method cannot take. The text says what to use instead.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// Work that would pass one of `limits`, or a budget in the options.
class LimitExceeded : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// Something that prints. Erasing its type spares each of the hundreds of messages its own stream code.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value)
      : value_(static_cast<const void*>(&value)),
        print_([](std::ostream& out, const void* erased) { out << *static_cast<const T*>(erased); }) {}

  void print(std::ostream& out) const { print_(out, value_); }

 private:
  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

[[nodiscard, gnu::noinline]] inline std::string join(std::initializer_list<TextPart> parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const TextPart& part : parts) part.print(out);
  return std::move(out).str();
}

/// Joins anything that prints, the same in every locale.
template <class... Parts>
[[nodiscard]] std::string text(const Parts&... parts) {
  return join({TextPart(std::decay_t<const Parts>(parts))...});
}

template <std::derived_from<Error> E>
[[noreturn, gnu::cold, gnu::noinline]] void raise(std::initializer_list<TextPart> parts) {
  throw E(join(parts));
}

/// Taken by value, literals of all lengths share one instance.
template <std::derived_from<Error> E = InvalidInput, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {  // NOLINT(performance-unnecessary-value-param)
  raise<E>({TextPart(parts)...});
}

template <std::derived_from<Error> E = InvalidInput, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail<E>(parts...);
  }
}

/// `count` is a double because the sizes that are refused need not fit an integer.
template <class... Parts>
void require_within(double count, std::int64_t limit, const Parts&... what) {
  require<LimitExceeded>(count <= static_cast<double>(limit), what..., ": ", count, " is past the limit of ", limit);
}

/// `value` as a cost of type T. Refuses NaN, -inf, and a finite value that T would turn into "forbidden".
template <Cost T = double, class... Parts>
[[nodiscard]] T checked_cost(double value, const Parts&... place) {
  if (!(std::abs(value) <= std::numeric_limits<T>::max()) && value != infinity) [[unlikely]] {
    fail(place..., std::isnan(value)   ? " is NaN"
                   : std::isinf(value) ? " is -inf; only +inf has a meaning"
                                       : " is too large for float");
  }
  return static_cast<T>(value);
}

}  // namespace detail
}  // namespace quadrille
