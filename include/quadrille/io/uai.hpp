// Models in the formats of the UAI inference evaluations: .uai, .LG and .suai. docs/uai.md has the grammar.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <istream>
#include <numbers>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/io/qdm_potentials.hpp"

namespace quadrille {

/// What the numbers in a UAI file's tables are. Only the file's extension tells.
enum class UaiScale : std::uint8_t {
  weights,     ///< .uai and .suai: exp(-cost).
  log_weights  ///< .LG: -cost.
};

namespace detail {

/// The cost of a weight such as 1e-400, which no double holds, from its mantissa and exponent.
[[nodiscard]] inline double cost_of_tiny_weight(std::string_view token, double rounded) {
  const std::size_t e = token.find_first_of("eE");
  double mantissa = 0;
  double exponent = 0;
  if (e == std::string_view::npos) return -std::log(rounded);
  std::from_chars(token.data() + (token.starts_with('+') ? 1 : 0), token.data() + e, mantissa);
  std::from_chars(token.data() + e + 1, token.data() + token.size(), exponent);
  return -std::log(mantissa) - exponent * std::numbers::ln10;
}

template <Cost T>
class UaiReader {
 public:
  UaiReader(Tokenizer& tokens, UaiScale scale) : tokens_(tokens), scale_(scale) {}

  [[nodiscard]] FactorGraph<T> read() && {
    const bool sparse = tokens_.accept("sparsemarkov") || tokens_.accept("sparsebayes");
    const bool headed = sparse || tokens_.accept("markov") || tokens_.accept("bayes");
    tokens_.located([&] {
      const char* first = headed ? "a variable count" : "MARKOV, BAYES or a variable count";
      for (std::int64_t left = tokens_.count(first, limits::variables); left > 0; --left) {
        graph_.add_variable(read_label_count(tokens_));
      }
      read_scopes(sparse ? limits::arity : limits::table_arity);
      for (std::size_t factor = 0; factor + 1 < starts_.size(); ++factor) {
        const Scope scope = Scope(scopes_).subspan(starts_[factor], starts_[factor + 1] - starts_[factor]);
        shape_.clear();
        for (const Variable variable : scope) shape_.push_back(graph_.label_count(variable));
        sparse ? read_patterns(scope) : read_table(factor, scope);
      }
    });
    tokens_.expect_end();
    return std::move(graph_);
  }

 private:
  void read_scopes(std::int64_t most_arity) {
    std::vector<std::int64_t> last_factor(graph_.variable_count(), -1);
    const std::int64_t factors = tokens_.integer("a factor count");
    for (std::int64_t factor = 0; factor < factors; ++factor) {
      for (std::int64_t left = tokens_.count("a scope's size", most_arity); left > 0; --left) {
        const Variable variable = read_int(tokens_, "a variable");
        require(variable < graph_.variable_count(), "factor ", factor, ": variable ", variable,
                " is out of range: the model has ", graph_.variable_count());
        require(std::exchange(last_factor[variable], factor) != factor, "factor ", factor, ": variable ", variable,
                " is twice in the scope");
        scopes_.push_back(variable);
      }
      starts_.push_back(scopes_.size());
    }
  }

  double read_cost() {
    if (scale_ == UaiScale::log_weights) {
      const double log_weight = tokens_.number("a log weight");
      if (log_weight == infinity) tokens_.fail("a log weight is +inf");
      return 0 - log_weight;
    }
    const std::string_view token = tokens_.peek();
    const double weight = tokens_.number("a weight");
    if (weight >= std::numeric_limits<double>::min() && weight < infinity) return 0 - std::log(weight);
    if (weight == infinity) tokens_.fail("a weight is infinite");
    const double cost = cost_of_tiny_weight(token, weight);
    if (weight < 0 || std::isnan(cost))
      tokens_.fail("the weight ", token, " is negative: logarithms belong in a .LG file");
    return cost;
  }

  void read_table(std::size_t factor, Scope scope) {
    const std::int64_t entries = tokens_.integer("a table's entry count");
    check_table_size(shape_);
    const auto expected = static_cast<std::int64_t>(labelling_count(shape_));
    require(entries == expected, "the table of factor ", factor, " says it has ", entries,
            " entries, but its scope has ", expected, " labellings");
    costs_.clear();
    for (std::int64_t left = entries; left > 0; --left) costs_.push_back(read_cost());
    if (scope.empty()) return graph_.add_constant(costs_.front());
    if (scope.size() > 1) return graph_.add_factor(graph_.add_table(shape_, costs_), scope);
    for (Label label = 0; label < entries; ++label) graph_.add_unary(scope.front(), label, costs_[label]);
  }

  void read_patterns(Scope scope) {
    const double default_cost = read_cost();
    std::vector<Label> patterns;
    costs_.clear();
    for (std::int64_t left = tokens_.integer("a count of listed labellings"); left > 0; --left) {
      for (const Label count : shape_) patterns.push_back(static_cast<Label>(tokens_.integer("a label", 0, count - 1)));
      costs_.push_back(read_cost());
    }
    graph_.add_factor(graph_.add_potential(Patterns(shape_, std::move(patterns), costs_, default_cost)), scope);
  }

  Tokenizer& tokens_;
  UaiScale scale_;
  FactorGraph<T> graph_;
  std::vector<Variable> scopes_;
  std::vector<std::size_t> starts_ = {0};
  Shape shape_;
  std::vector<double> costs_;
};

/// Calls `visit(scope, costs)` for the constant, the unaries and each factor; `costs()` makes the table.
template <Cost T, class Visit>
void for_each_uai_table(const FactorGraph<T>& graph, const Visit& visit) {
  if (graph.constant() != 0) visit(Scope(), [&] { return std::vector{graph.constant()}; });
  for (Variable variable = 0; variable < graph.variable_count(); ++variable) {
    const std::span<const T> costs = graph.unaries(variable);
    if (std::ranges::all_of(costs, [](T cost) { return cost == 0; })) continue;
    visit(Scope(&variable, 1), [&] { return std::vector<double>(costs.begin(), costs.end()); });
  }
  graph.for_each_factor([&](const Factor<T>& factor) {
    if (!factor.potential.is_table() && labelling_count(factor.potential.shape()) > limits::enumeration) {
      fail<LimitExceeded>(describe(factor), " is too large for the tables of a UAI file: write .qdm");
    }
    visit(factor.scope, [&] {
      std::vector<double> costs = factor.potential.tabulate();
      for (double& cost : costs) cost *= factor.weight;
      return costs;
    });
  });
}

/// Checks that the graph can be written, and counts its tables.
template <Cost T>
std::int64_t count_uai_tables(const FactorGraph<T>& graph, UaiScale scale) {
  std::int64_t tables = 0;
  double entries = 0;
  for_each_uai_table(graph, [&](Scope scope, const auto& /*costs*/) {
    double size = 1;
    for (const Variable variable : scope) size *= graph.label_count(variable);
    entries += size;
    ++tables;
  });
  require<LimitExceeded>(entries <= limits::table_entries, "as tables the factors have ", entries,
                         " entries, past the limit of ", limits::table_entries, " for a UAI file: write .qdm");
  if (scale == UaiScale::log_weights) return tables;
  for_each_uai_table(graph, [&](Scope /*scope*/, const auto& costs) {
    for (const double cost : costs()) {
      require<Unsupported>(std::abs(cost) <= 708 || cost == infinity, "the cost ", cost,
                           " has no weight that a double holds: write .LG, which stores logarithms, or .qdm");
    }
  });
  return tables;
}

}  // namespace detail

/// Reads a `MARKOV` or `BAYES` model, or one with no header word, as tables; and a `SPARSEMARKOV` or `SPARSEBAYES`
/// one as pattern lists. Tables on one variable become unaries, and those on none the constant. `name` stands in
/// error messages. Throws `ParseError` with the line and the cause, or `LimitExceeded`.
template <Cost T = double>
[[nodiscard]] FactorGraph<T> read_uai(std::istream& in, const std::string& name = "model",
                                      UaiScale scale = UaiScale::weights) {
  detail::Tokenizer tokens(in, name, detail::Tokenizer::Comments::hash_and_c_lines);
  return detail::UaiReader<T>(tokens, scale).read();
}

/// Writes a `MARKOV` model with the same energies, every factor as a table. Before writing anything it throws
/// `Unsupported` for a cost that has no weight in a double, and `LimitExceeded` for factors too large for tables.
/// Throws `Error` if the stream fails.
template <Graph G>
void write_uai(std::ostream& out, const G& graph, UaiScale scale = UaiScale::weights) {
  using detail::Exact;
  const auto& model = detail::as_factor_graph(graph);
  const std::int64_t tables = detail::count_uai_tables(model, scale);
  out << "MARKOV\n" << Exact{model.variable_count()} << '\n';
  for (Variable v = 0; v < model.variable_count(); ++v) out << (v > 0 ? " " : "") << Exact{model.label_count(v)};
  out << '\n' << Exact{tables} << '\n';
  detail::for_each_uai_table(model, [&](Scope scope, const auto& /*costs*/) {
    detail::write_numbers(out << Exact{scope.size()}, scope);
    out << '\n';
  });
  detail::for_each_uai_table(model, [&](Scope /*scope*/, const auto& costs) {
    std::vector<double> numbers = costs();
    for (double& number : numbers) number = scale == UaiScale::weights ? std::exp(-number) : 0 - number;
    detail::write_numbers(out << '\n' << Exact{numbers.size()} << '\n', numbers);
    out << '\n';
  });
  detail::require<Error>(static_cast<bool>(out << std::flush), "the model could not be written");
}

}  // namespace quadrille
