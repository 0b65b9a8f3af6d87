// Text to double, the same in every locale.
#pragma once

#include <charconv>
#include <string_view>

#ifndef __cpp_lib_to_chars
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>
#endif

namespace quadrille::detail {

/// `std::from_chars` on all of `text`.
[[nodiscard]] inline std::errc parse_double(std::string_view text, double& value) {
#ifdef __cpp_lib_to_chars
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return end == text.data() + text.size() ? error : std::errc::invalid_argument;
#else
  // libc++ 19 has no from_chars for double. strtod would also take a plus sign and hexadecimal.
  if (text.empty() || text.starts_with('+') || text.find_first_of("xX") != text.npos)
    return std::errc::invalid_argument;
  static const locale_t classic = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string copy(text);
  char* end = nullptr;
  errno = 0;
  const double found = strtod_l(copy.c_str(), &end, classic);
  if (end != copy.c_str() + copy.size()) return std::errc::invalid_argument;
  if (errno == ERANGE && (found == 0 || std::isinf(found))) return std::errc::result_out_of_range;
  value = found;
  return {};
#endif
}

}  // namespace quadrille::detail
