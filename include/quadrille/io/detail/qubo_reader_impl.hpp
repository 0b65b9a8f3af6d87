// The definitions of qubo_reader.hpp.
#pragma once

#include <array>
#include <cmath>
#include <span>

#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/io/qubo_reader.hpp"

namespace quadrille {
namespace detail {

/// Reads the header, the rows, and the comments that mean something.
template <Cost T>
class QuboReader {
 public:
  QuboReader(std::istream& in, const std::string& name, const WarningCallback& on_warning)
      : tokens_(in, name, Tokenizer::Comments::hash_and_c_lines, on_warning,
                [this](const Tokenizer& tokens, Words words) { read_comment(tokens, words); }),
        graph_(tokens_) {}

  [[nodiscard]] FactorGraph<T> read() && {
    tokens_.located([&] {
      if (!has_vartype_ || equal_ignoring_case(tokens_.peek(), "p")) read_header();
      // Factor weights are never negative, so each sign has its table.
      const double mixed = spins_ ? -1 : 0;
      for (const double sign : {1, -1}) {
        const std::array costs = {0 - sign * mixed, 0 + sign * mixed, 0 + sign * mixed, sign};
        products_[sign < 0] = graph_.add_table(Shape{2, 2}, costs);
      }
      while (!tokens_.at_end()) read_row();
      require(rows_[0] >= declared_[0] && rows_[1] >= declared_[1], "the file ends after ", rows_[0], " of ",
              declared_[0], " nodes and ", rows_[1], " of ", declared_[1], " couplers: it may be cut off");
      graph_.add_constant(constant_);
    });
    if (tokens_.last_line_is_open()) tokens_.warn("the last line has no end, so its last number may be cut off");
    return std::move(graph_).finish();
  }

 private:
  using Words = std::span<const std::string_view>;

  void read_comment(const Tokenizer& tokens, Words words) {
    const auto has = [&](std::size_t k, std::string_view word) { return equal_ignoring_case(words[k], word); };
    double number = 0;
    if (words.size() == 2 && has(0, "vartype")) {
      if (!has(1, "spin") && !has(1, "binary")) tokens.unexpected(words[1], "the vartype BINARY or SPIN");
      if (tokens.taken() > 0 && has(1, "spin") != spins_) tokens.fail("the vartype must come before all else");
      has_vartype_ = true;
      spins_ = has(1, "spin");
    } else if (words.size() == 4 && has(1, "quadrille") && has(2, "constant")) {
      constant_ += tokens.parse(words[3], "a constant");
    } else if (words.size() == 3 && parse_double(words[2], number) == std::errc()) {
      const bool matters = (has(1, "scale") && number != 1) || (has(1, "offset") && number != 0);
      if (matters && !std::exchange(warned_of_scale_, true)) {
        tokens.warn("the scale and the offset in the comments are ignored, as qbsolv ignores them: ",
                    "bqpjson's energy is scale * (energy + offset)");
      }
    }
  }

  void read_header() {
    const char* first = "'p qubo', or before rows with no header the comment '# vartype=BINARY' or '# vartype=SPIN'";
    if (!tokens_.accept("p")) tokens_.unexpected(tokens_.word(first), first);
    tokens_.expect("qubo");
    const std::int64_t line = tokens_.line();
    const bool named = !tokens_.accept("0") && !tokens_.accept("unconstrained");
    if (named) tokens_.word("a topology");
    graph_.add_variables(tokens_.count("a node count", limits::variables), 2);
    declared_ = {tokens_.count("a count of nodes", limits::file_bytes),
                 tokens_.count("a count of couplers", limits::file_bytes)};
    require(!named || tokens_.line() == line, "the line 'p qubo' needs a topology, such as 0, and three counts");
    has_header_ = true;
  }

  void read_row() {
    std::array<Variable, 2> scope{};
    for (Variable& node : scope) {
      node = static_cast<Variable>(has_header_ ? tokens_.integer("a node", 0, graph_.variable_count() - 1)
                                               : tokens_.count("a node", limits::variables - 1));
      if (node >= graph_.variable_count()) graph_.add_variables(node + 1 - graph_.variable_count(), 2);
    }
    require(tokens_.line_goes_on() || tokens_.at_end(), "a row needs two nodes and a weight");
    const double weight = tokens_.number("a weight");
    require(std::isfinite(weight), "a weight is infinite");
    const bool coupler = scope[0] != scope[1];
    ++rows_[coupler];
    // Some tools leave the rows of weight 0 out of their counts.
    if (weight != 0 && has_header_ && ++weighted_rows_[coupler] > declared_[coupler]) {
      tokens_.fail("there are more ", coupler ? "couplers" : "nodes", " than the ", declared_[coupler],
                   " that the header declares");
    }
    if (coupler) return graph_.add_factor(products_[weight < 0], scope, std::abs(weight));
    graph_.add_unary(scope[0], 1, weight);
    if (spins_) graph_.add_unary(scope[0], 0, -weight);
  }

  // These come first, since the tokenizer's constructor already meets comments.
  bool has_vartype_ = false, spins_ = false, warned_of_scale_ = false;
  double constant_ = 0;

  Tokenizer tokens_;
  GraphBuilder<T> graph_;
  bool has_header_ = false;
  std::array<PotentialId, 2> products_{};
  /// Counts of the rows with one variable, and with two. Files do not always keep the two kinds apart.
  std::array<std::int64_t, 2> declared_{}, rows_{}, weighted_rows_{};
};

}  // namespace detail

template <Cost T>
FactorGraph<T> read_qubo(std::istream& in, const std::string& name, const WarningCallback& on_warning) {
  return detail::QuboReader<T>(in, name, on_warning).read();
}

}  // namespace quadrille
