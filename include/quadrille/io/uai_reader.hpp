// Reads models in the formats of the UAI inference evaluations: .uai, .LG and .suai. docs/uai.md has the grammar.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <istream>
#include <numbers>
#include <span>
#include <string>
#include <vector>

#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/io/detail/tuples.hpp"
#include "quadrille/io/uai_scale.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {
namespace detail {

/// The cost of a weight such as 1e-400 or 0.000...01, which no double holds, from its digits and its exponent.
[[nodiscard]] inline double cost_of_tiny_weight(std::string_view token) {
  const std::string_view mantissa = token.substr(0, token.find_first_of("eE"));
  const std::size_t first = mantissa.find_first_of("123456789");
  if (first == std::string_view::npos) return infinity;
  const std::size_t point = std::min(mantissa.find('.'), mantissa.size());
  std::string digits = "0.";
  std::ranges::remove_copy(mantissa.substr(first), std::back_inserter(digits), '.');
  double fraction = 0;
  double exponent = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), fraction);
  if (mantissa.size() < token.size())
    std::from_chars(&token[mantissa.size() + 1], token.data() + token.size(), exponent);
  exponent += static_cast<double>(point) - static_cast<double>(first) + (first > point ? 1 : 0);
  return -std::log(fraction) - exponent * std::numbers::ln10;
}

template <Cost T>
class UaiReader {
 public:
  UaiReader(Tokenizer& tokens, UaiScale scale) : tokens_(tokens), scale_(scale), graph_(tokens) {}

  [[nodiscard]] FactorGraph<T> read() && {
    const bool sparse = tokens_.accept("sparsemarkov") || tokens_.accept("sparsebayes");
    const bool headed = sparse || tokens_.accept("markov") || tokens_.accept("bayes");
    tokens_.located([&] {
      const char* first = headed ? "a variable count" : "MARKOV, BAYES or a variable count";
      variables_.read(tokens_, tokens_.count(first, limits::variables), graph_);
      read_scopes(sparse ? limits::arity : limits::table_arity);
      for (std::size_t factor = 0; factor + 1 < starts_.size(); ++factor) {
        const Scope scope = Scope(scopes_).subspan(starts_[factor], starts_[factor + 1] - starts_[factor]);
        sparse ? read_patterns(scope) : read_table(factor, scope);
      }
    });
    return std::move(graph_).finish();
  }

 private:
  void read_scopes(std::int64_t most_arity) {
    const std::int64_t factors = tokens_.integer("a factor count");
    for (std::int64_t factor = 0; factor < factors; ++factor) {
      variables_.read_scope(tokens_, factor, tokens_.count("a scope's size", most_arity), scopes_);
      starts_.push_back(scopes_.size());
    }
  }

  double read_cost() {
    if (scale_ == UaiScale::log_weights) {
      const double log_weight = tokens_.number("a log weight");
      if (log_weight == infinity) tokens_.fail("a log weight is +inf");
      return 0 - log_weight;
    }
    // Logical models are nearly all 0 and 1.
    const double weight = tokens_.number("a weight");
    if (weight == 1) return 0;
    if (weight >= std::numeric_limits<double>::min() && weight < infinity) return -std::log(weight);
    const std::string_view token = tokens_.last();
    if (token.size() == 1) return infinity;
    if (weight == infinity) tokens_.fail("a weight is infinite");
    const double cost = cost_of_tiny_weight(token);
    if (weight < 0 || (token.starts_with('-') && cost < infinity))
      tokens_.fail("the weight ", token, " is negative: logarithms belong in a .LG file");
    return cost;
  }

  void read_table(std::size_t factor, Scope scope) {
    const Shape& shape = variables_.shape_of(scope);
    const std::int64_t entries = tokens_.integer("a table's entry count");
    check_table_size(shape);
    const auto expected = static_cast<std::int64_t>(labelling_count(shape));
    require(entries == expected, "the table of factor ", factor, " says it has ", entries,
            " entries, but its scope has ", expected, " labellings");
    costs_.clear();
    for (std::int64_t left = entries; left > 0; --left) costs_.push_back(read_cost());
    graph_.add_costs(scope, shape, costs_);
  }

  void read_patterns(Scope scope) {
    const Shape& shape = variables_.shape_of(scope);
    tuples_.default_cost = read_cost();
    tuples_.read(tokens_, shape, tokens_.integer("a count of listed labellings"), [&] { return read_cost(); });
    // Rows in ascending order are distinct. Any others go to the pattern list, which refuses a repeated one.
    bool ascending = true;
    for (std::size_t k = 1; k < tuples_.costs.size(); ++k) {
      ascending &= std::ranges::lexicographical_compare(tuples_.row(k - 1), tuples_.row(k));
    }
    if (ascending && tuples_.is_dense(shape)) return graph_.add_costs(scope, shape, tuples_.table(shape));
    graph_.add_factor(graph_.add_potential(Patterns(shape, tuples_.rows, tuples_.costs, tuples_.default_cost)), scope);
  }

  Tokenizer& tokens_;
  UaiScale scale_;
  GraphBuilder<T> graph_;
  ListedVariables variables_;
  std::vector<Variable> scopes_;
  std::vector<std::size_t> starts_ = {0};
  std::vector<double> costs_;
  Tuples tuples_;
};

}  // namespace detail

/// Reads a `MARKOV` or `BAYES` model, or one with no header word, as tables; and a `SPARSEMARKOV` or `SPARSEBAYES`
/// one as pattern lists, but for tables that are no larger. Tables on one variable become unaries, and those on none
/// the constant. `name` stands in error messages. Throws `ParseError` with the line and the cause, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_uai(std::istream& in, const std::string& name = "model",
                                      UaiScale scale = UaiScale::weights) {
  detail::Tokenizer tokens(in, name, detail::Tokenizer::Comments::hash_and_c_lines);
  return detail::UaiReader<T>(tokens, scale).read();
}

}  // namespace quadrille
