// The weights and probabilities of .uai and .bif files, as costs.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <string>
#include <tuple>

#include "quadrille/io/detail/tokenizer.hpp"

namespace quadrille::detail {

/// The log weight that stands for "forbidden" in a .LG file, since toulbar2 does not read `-inf`.
inline constexpr double forbidden_log_weight = -1e300;

/// The cost of a weight such as 1e-400 or 0.000...01, which no double holds, from its digits and its exponent.
[[nodiscard]] inline double cost_of_tiny_weight(std::string_view token) {
  const std::string_view mantissa = token.substr(0, token.find_first_of("eE"));
  const std::size_t first = mantissa.find_first_of("123456789");
  if (first == std::string_view::npos) return infinity;
  const std::size_t point = std::min(mantissa.find('.'), mantissa.size());
  std::string digits = "0.";
  for (const char digit : mantissa.substr(first)) {
    if (digit != '.') digits += digit;
  }
  double fraction = 0;
  double exponent = 0;
  std::ignore = parse_double(digits, fraction);
  if (mantissa.size() < token.size()) std::ignore = parse_double(token.substr(mantissa.size() + 1), exponent);
  exponent += static_cast<double>(point) - static_cast<double>(first) + (first > point ? 1 : 0);
  return -std::log(fraction) - exponent * std::numbers::ln10;
}

/// -ln of the weight that `token` spells. `if_negative` is advice for the message.
[[nodiscard]] inline double cost_of_weight(const Tokenizer& tokens, std::string_view token,
                                           std::string_view if_negative = "") {
  // Logical models are nearly all 0 and 1.
  if (token == "1") return 0;
  if (token == "0") return infinity;
  const double weight = tokens.parse(token, "a weight");
  if (weight >= std::numeric_limits<double>::min() && weight < infinity) return 0 - std::log(weight);
  if (weight == infinity) tokens.fail("a weight is infinite");
  const double cost = cost_of_tiny_weight(token);
  if (weight < 0 || (token.starts_with('-') && cost < infinity))
    tokens.fail("the weight ", token, " is negative", if_negative);
  return cost;
}

/// Whether a table holds a distribution over `states` labels for each labelling of its other variables, up to rounding
/// to two digits. The labels of one distribution lie `stride` entries apart: 1, or the number of distributions.
[[nodiscard]] inline bool is_conditional(std::span<const double> costs, std::size_t states, std::size_t stride) {
  const std::size_t row_step = stride == 1 ? states : 1;
  for (std::size_t row = 0; row < costs.size() / states; ++row) {
    double sum = 0;
    for (std::size_t k = 0; k < states; ++k) sum += std::exp(-costs[row * row_step + k * stride]);
    if (std::abs(sum - 1) > 0.0201) return false;
  }
  return true;
}

}  // namespace quadrille::detail
