// Refusals and warnings.
#pragma once

#include <cctype>
#include <concepts>
#include <sstream>
#include <string>

#include "quadrille/core/errors.hpp"

namespace program {

/// Joins anything that prints.
template <class... Parts>
[[nodiscard]] std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

/// Names come from files, so they may hold what would steer a terminal.
[[nodiscard]] inline std::string printable(std::string name) {
  for (char& c : name) {
    if (std::iscntrl(static_cast<unsigned char>(c)) != 0) c = '?';
  }
  return name;
}

/// `LimitExceeded` ends the program with exit code 3, and any other error with 2.
template <std::derived_from<quadrille::Error> E = quadrille::InvalidInput, class... Parts>
[[noreturn]] void fail(const Parts&... cause) {
  throw E(text(cause...));
}

template <std::derived_from<quadrille::Error> E = quadrille::InvalidInput, class... Parts>
void require(bool condition, const Parts&... cause) {
  if (!condition) fail<E>(cause...);
}

/// Runs `work`, and adds a file's name to what the library says about its content.
template <std::invocable Work>
auto about(const std::string& path, Work work) {
  try {
    return work();
  } catch (const quadrille::LimitExceeded& error) {
    fail<quadrille::LimitExceeded>(path, ": ", error.what());
  } catch (const quadrille::Error& error) {
    fail(path, ": ", error.what());
  }
}

/// Prints a line on standard error, after the program's name.
void warn(const std::string& message);

}  // namespace program
