// The definitions of bif_reader.hpp.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "quadrille/io/bif_reader.hpp"
#include "quadrille/io/detail/graph_builder.hpp"
#include "quadrille/io/detail/weights.hpp"

namespace quadrille {
namespace detail {

/// Reads the `network`, `variable` and `probability` blocks.
template <Cost T>
class BifReader {
 public:
  explicit BifReader(Tokenizer& tokens) : tokens_(tokens), graph_(tokens) {}

  [[nodiscard]] BifModel<T> read() && {
    tokens_.located([&] {
      while (names_.empty() || !tokens_.at_end()) read_block();
      for (std::size_t v = 0; v < names_.size(); ++v)
        require(has_table_[v], "the file ends with no probabilities for ", shown(names_[v].name),
                ": it may be cut off");
    });
    return {std::move(graph_).finish(), std::move(names_)};
  }

 private:
  using Numbering = std::unordered_map<std::string, int>;

  /// One `probability` block. A row is the child's distribution for one labelling of the parents.
  struct Rows {
    std::vector<std::size_t> indices;
    std::vector<double> costs, defaults;
  };

  [[nodiscard]] static std::string shown(std::string_view name) { return "'" + Tokenizer::printable(name) + "'"; }

  void read_block() {
    if (tokens_.accept("variable")) return read_variable();
    if (tokens_.accept("probability")) return read_probability();
    const char* what = "'network', 'variable' or 'probability'";
    if (!tokens_.accept("network")) tokens_.unexpected(tokens_.word(what), what);
    while (!tokens_.accept("{")) read_name();
    skip_properties();
    tokens_.expect("}");
  }

  void skip_properties() {
    while (tokens_.accept("property")) tokens_.skip_statement();
  }

  std::string read_name() {
    const std::string_view token = tokens_.word("a name");
    if (token.find_first_of("{}()[],;|") == 0) tokens_.unexpected(token, "a name");
    if (!token.starts_with('"')) return std::string(token);
    require(token.size() > 1 && token.ends_with('"'), "the quote before ", shown(token.substr(1)), " is not closed");
    return std::string(token.substr(1, token.size() - 2));
  }

  /// `count` states, up to and with `close`. Where commas separate them, a state may be several words.
  std::vector<std::string> read_states(std::size_t count, std::string_view close) {
    std::vector<std::string> words, phrases;
    bool commas = false;
    for (bool starts_phrase = true; !tokens_.accept(close);) {
      if (starts_phrase) phrases.emplace_back();
      phrases.back().append(starts_phrase ? "" : " ").append(words.emplace_back(read_name()));
      starts_phrase = tokens_.accept(",");
      commas |= starts_phrase;
    }
    std::vector<std::string>& states = commas || count == 1 ? phrases : words;
    require(states.size() == count, "expected ", count, " states, but found ", states.size());
    return std::move(states);
  }

  void read_variable() {
    const std::string name = read_name();
    require(variables_.emplace(name, graph_.variable_count()).second, "variable ", shown(name), " is declared twice");
    tokens_.expect("{");
    skip_properties();
    for (const char* keyword : {"type", "discrete", "["}) tokens_.expect(keyword);
    const Label labels = read_label_count(tokens_);
    for (const char* keyword : {"]", "{"}) tokens_.expect(keyword);
    names_.push_back({name, read_states(labels, "}")});
    Numbering& numbers = states_.emplace_back();
    for (const std::string& state : names_.back().states)
      require(numbers.emplace(state, numbers.size()).second, shown(name), " has the state ", shown(state), " twice");
    tokens_.accept(";");
    skip_properties();
    tokens_.expect("}");
    graph_.add_variables(1, labels);
    has_table_.push_back(false);
  }

  /// Reads `( CHILD | PARENTS )` into `scope_` and `shape_`, with the child last.
  void read_scope() {
    scope_.clear();
    shape_.clear();
    tokens_.expect("(");
    do {
      const std::string name = read_name();
      const auto found = variables_.find(name);
      require(found != variables_.end(), "variable ", shown(name), " is not declared before its use");
      require_within(static_cast<double>(scope_.size() + 1), limits::table_arity, "variables of one table");
      require(std::count(scope_.begin(), scope_.end(), found->second) == 0, shown(name), " is twice in the scope");
      scope_.push_back(found->second);
      if (scope_.size() > 1 || !tokens_.accept("|")) tokens_.accept(",");
    } while (!tokens_.accept(")"));
    std::rotate(scope_.begin(), scope_.begin() + 1, scope_.end());
    for (const Variable variable : scope_) shape_.push_back(static_cast<Label>(states_[variable].size()));
    check_table_size(shape_);
  }

  /// Appends `count` probabilities as costs, and takes the `;` after them.
  void read_costs(std::size_t count, std::vector<double>& costs) {
    std::size_t found = 0;
    for (; !tokens_.accept(";"); ++found) {
      costs.push_back(cost_of_weight(tokens_, tokens_.word("a probability or ';'")));
      tokens_.accept(",");
    }
    require(found == count, "expected ", count, " probabilities, but found ", found);
  }

  /// Reads the parents' states of a row, and returns its place among the rows.
  std::size_t read_row_index() {
    std::size_t index = 0;
    for (std::size_t k = 0; const std::string& state : read_states(scope_.size() - 1, ")")) {
      const Variable parent = scope_[k++];
      const auto found = states_[parent].find(state);
      if (found == states_[parent].end()) tokens_.fail(shown(names_[parent].name), " has no state ", shown(state));
      index = index * states_[parent].size() + found->second;
    }
    return index;
  }

  Rows read_rows(std::size_t row_count, std::size_t states) {
    Rows rows;
    tokens_.expect("{");
    for (skip_properties(); !tokens_.accept("}"); skip_properties()) {
      if (tokens_.accept("default")) {
        require(rows.defaults.empty(), "there is a second default");
        read_costs(states, rows.defaults);
      } else if (tokens_.accept("table")) {
        std::vector<double> child_slowest;
        read_costs(row_count * states, child_slowest);
        for (std::size_t row = 0; row < row_count; ++row) {
          rows.indices.push_back(row);
          for (std::size_t k = 0; k < states; ++k) rows.costs.push_back(child_slowest[k * row_count + row]);
        }
      } else {
        tokens_.expect("(");
        rows.indices.push_back(read_row_index());
        read_costs(states, rows.costs);
      }
    }
    return rows;
  }

  void read_probability() {
    read_scope();
    const std::string child = shown(names_[scope_.back()].name);
    require(!has_table_[scope_.back()], child, " has probabilities twice");
    has_table_[scope_.back()] = true;
    const std::size_t states = shape_.back();
    const std::size_t row_count = static_cast<std::size_t>(labelling_count(shape_)) / states;
    const Rows rows = read_rows(row_count, states);
    if (rows.indices.size() < row_count) {
      require(!rows.defaults.empty(), child, " has ", rows.indices.size(),
              " rows and no default, but its parents have ", row_count, " labellings");
      graph_.count_repeated_entries(static_cast<double>((row_count - rows.indices.size()) * states));
    }

    std::vector<double> table(row_count * states);
    for (std::size_t row = 0; row < row_count; ++row) std::ranges::copy(rows.defaults, &table[row * states]);
    std::vector<bool> given(row_count);
    for (std::size_t k = 0; const std::size_t row : rows.indices) {
      require(!given[row], child, " has two rows for the same states of its parents");
      given[row] = true;
      std::copy_n(&rows.costs[k++ * states], states, &table[row * states]);
    }
    if (!warned_ && !is_conditional(table, states, 1)) {
      tokens_.warn("the probabilities of ", child, " do not sum to 1 for all states of its parents, and are used as ",
                   "they are. A 'table' runs with the child slowest, and the last parent fastest");
      warned_ = true;
    }
    graph_.add_costs(scope_, shape_, table);
  }

  Tokenizer& tokens_;
  GraphBuilder<T> graph_;
  std::vector<VariableNames> names_;
  Numbering variables_;
  std::vector<Numbering> states_;
  std::vector<bool> has_table_;
  std::vector<Variable> scope_;
  Shape shape_;
  bool warned_ = false;
};

}  // namespace detail

template <Cost T>
BifModel<T> read_bif(std::istream& in, const std::string& name, const WarningCallback& on_warning) {
  detail::Tokenizer tokens(in, name, detail::Tokenizer::Comments::as_in_c, on_warning);
  return detail::BifReader<T>(tokens).read();
}

}  // namespace quadrille
