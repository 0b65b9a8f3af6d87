// The definitions of uai_reader.hpp.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/io/detail/tuples.hpp"
#include "quadrille/io/detail/weights.hpp"
#include "quadrille/io/uai_reader.hpp"

namespace quadrille {
namespace detail {

/// Reads the scopes, and then a table or a list for each.
template <Cost T>
class UaiReader {
 public:
  UaiReader(Tokenizer& tokens, UaiScale scale) : tokens_(tokens), scale_(scale), graph_(tokens) {}

  [[nodiscard]] FactorGraph<T> read() && {
    const bool sparse = tokens_.accept("sparsemarkov") || tokens_.accept("sparsebayes");
    check_layout_ = !sparse && tokens_.accept("bayes");
    const bool headed = sparse || check_layout_ || tokens_.accept("markov");
    tokens_.located([&] {
      const char* first = headed ? "a variable count" : "MARKOV, BAYES or a variable count";
      variables_.read(tokens_, tokens_.count(first, limits::variables), graph_);
      read_scopes(sparse ? limits::arity : limits::table_arity);
      for (std::size_t factor = 0; factor + 1 < starts_.size(); ++factor) {
        const Scope scope = Scope(scopes_).subspan(starts_[factor], starts_[factor + 1] - starts_[factor]);
        sparse ? read_patterns(scope) : read_table(factor, scope);
      }
    });
    if (!tokens_.at_end()) refuse_trailer();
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

  [[noreturn]] void refuse_trailer() {
    const std::int64_t last_line = tokens_.line();
    const std::string found = Tokenizer::printable(tokens_.word("the end of the file"));
    tokens_.fail("expected the end of the file, but found '", found, "': further sections after the tables, as ",
                 "Merlin's files have, are not read. If the counts are right, cut the file after the last table, ",
                 "which ends on line ", last_line);
  }

  [[nodiscard]] double cost_of(std::string_view token) const {
    if (scale_ == UaiScale::weights) return cost_of_weight(tokens_, token, ": logarithms belong in a .LG file");
    const double log_weight = tokens_.parse(token, "a log weight");
    if (log_weight == infinity) tokens_.fail("a log weight is +inf");
    return log_weight == forbidden_log_weight ? infinity : 0 - log_weight;
  }

  std::string_view next_entry() { return tokens_.word(scale_ == UaiScale::weights ? "a weight" : "a log weight"); }
  double read_cost() { return cost_of(next_entry()); }

  /// DAOOPT's `(value:count)`, in a table that has room for `room` more entries.
  void append_run(std::string_view token, std::int64_t room) {
    const std::size_t colon = token.find(':');
    if (colon == std::string_view::npos || !token.ends_with(')')) tokens_.unexpected(token, "a run, (value:count)");
    const double count = tokens_.parse(token.substr(colon + 1, token.size() - colon - 2), "the length of a run");
    require(count >= 1 && count <= static_cast<double>(room) && count == std::floor(count),
            "the length of a run must be a whole number from 1 to the ", room, " entries that are left, not ", count);
    graph_.count_repeated_entries(count);
    costs_.insert(costs_.end(), static_cast<std::size_t>(count), cost_of(token.substr(1, colon - 1)));
  }

  void warn_if_transposed(std::size_t factor, std::size_t states) {
    if (is_conditional(costs_, states, 1) || !is_conditional(costs_, states, costs_.size() / states)) return;
    tokens_.warn("the rows of BAYES table ", factor,
                 " sum to 1 only with the child slowest, as pgmpy writes it. It is ",
                 "read as the format says, with the last variable fastest, and so are any others like it. If that ",
                 "is not what was meant, save the network as .bif");
    check_layout_ = false;
  }

  void read_table(std::size_t factor, Scope scope) {
    const Shape& shape = variables_.shape_of(scope);
    const std::int64_t entries = tokens_.integer("a table's entry count");
    check_table_size(shape);
    const auto expected = static_cast<std::int64_t>(labelling_count(shape));
    require(entries == expected, "the table of factor ", factor, " says it has ", entries,
            " entries, but its scope has ", expected, " labellings");
    costs_.clear();
    while (std::ssize(costs_) < entries) {
      const std::string_view token = next_entry();
      if (token.starts_with('(')) {
        append_run(token, entries - std::ssize(costs_));
      } else {
        costs_.push_back(cost_of(token));
      }
    }
    if (check_layout_ && shape.size() > 1) warn_if_transposed(factor, shape.back());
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
  bool check_layout_ = false;  // A BAYES file that has had no warning yet.
  GraphBuilder<T> graph_;
  ListedVariables variables_;
  std::vector<Variable> scopes_;
  std::vector<std::size_t> starts_ = {0};
  std::vector<double> costs_;
  Tuples tuples_;
};

}  // namespace detail

template <Cost T>
FactorGraph<T> read_uai(std::istream& in, const std::string& name, UaiScale scale, const WarningCallback& on_warning) {
  detail::Tokenizer tokens(in, name, detail::Tokenizer::Comments::hash_and_c_lines, on_warning);
  return detail::UaiReader<T>(tokens, scale).read();
}

}  // namespace quadrille
