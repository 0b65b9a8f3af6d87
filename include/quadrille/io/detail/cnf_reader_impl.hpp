// The definitions of cnf_reader.hpp.
#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "quadrille/io/cnf_reader.hpp"
#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/potentials/patterns.hpp"

namespace quadrille {
namespace detail {

/// Reads the header and the clauses. Clauses with as many literals of each sign share one pattern list.
template <Cost T>
class CnfReader {
 public:
  explicit CnfReader(Tokenizer& tokens) : tokens_(tokens), graph_(tokens) {}

  [[nodiscard]] FactorGraph<T> read() && {
    tokens_.located([&] {
      tokens_.expect("p");
      tokens_.expect("cnf");
      graph_.add_variables(tokens_.count("a variable count", limits::variables), 2);
      const std::int64_t clauses = tokens_.count("a clause count", limits::file_bytes);
      for (std::int64_t done = 0; done < clauses; ++done) {
        require(!tokens_.at_end() && tokens_.peek() != "%", "the file ends after ", done, " of the ", clauses,
                " clauses that the header declares: it may be cut off");
        read_clause();
      }
      if (tokens_.accept("%")) tokens_.accept("0");  // SATLIB's files end so.
      if (tokens_.at_end()) return;
      tokens_.word("the end of the file");
      tokens_.fail("there is more than the ", clauses, " clauses that the header declares");
    });
    return std::move(graph_).finish();
  }

 private:
  void read_clause() {
    const std::int64_t most = graph_.variable_count();
    literals_.clear();
    while (const std::int64_t literal = tokens_.integer("a literal or the 0 that ends a clause", -most, most))
      literals_.push_back(static_cast<int>(literal));
    std::sort(literals_.begin(), literals_.end());
    literals_.erase(std::unique(literals_.begin(), literals_.end()), literals_.end());

    std::size_t negated = 0;
    scope_.clear();
    for (const int literal : literals_) {
      if (literal < 0 && std::binary_search(literals_.begin(), literals_.end(), -literal)) return;  // Always true.
      if (literal < 0) ++negated;
      scope_.push_back(std::abs(literal) - 1);
    }
    if (scope_.empty()) return graph_.add_constant(infinity);
    const auto [list, is_new] = lists_.try_emplace({scope_.size(), negated});
    if (is_new) {
      std::vector<Label> falsifying(scope_.size(), 0);
      std::fill_n(falsifying.begin(), negated, 1);
      list->second = graph_.add_potential(Patterns(Shape(scope_.size(), 2), falsifying, {infinity}, 0));
    }
    graph_.add_factor(list->second, scope_);
  }

  Tokenizer& tokens_;
  GraphBuilder<T> graph_;
  std::vector<int> literals_;
  std::vector<Variable> scope_;
  std::map<std::pair<std::size_t, std::size_t>, PotentialId> lists_;  // By the literals, and the negated ones.
};

}  // namespace detail

template <Cost T>
FactorGraph<T> read_cnf(std::istream& in, const std::string& name, const WarningCallback& on_warning) {
  bool warned = false;
  const auto read_comment = [&](const detail::Tokenizer& tokens, std::span<const std::string_view> words) {
    if (words.size() < 4 || words.back() != "0") return;
    const bool matters = words[1] == "ind" || (words[1] == "p" && (words[2] == "weight" || words[2] == "show"));
    if (matters && !std::exchange(warned, true))
      tokens.warn("weights and projections in the comments are ignored: Z counts the models over all variables");
  };
  detail::Tokenizer tokens(in, name, detail::Tokenizer::Comments::hash_and_c_lines, on_warning, read_comment);
  return detail::CnfReader<T>(tokens).read();
}

}  // namespace quadrille
