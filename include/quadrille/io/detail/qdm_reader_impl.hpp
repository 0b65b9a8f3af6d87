// The definitions of qdm_reader.hpp.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "quadrille/io/detail/qdm_potentials.hpp"
#include "quadrille/io/qdm_reader.hpp"

namespace quadrille {
namespace detail {

/// Reads one record after another into a graph.
template <Cost T>
class QdmReader {
 public:
  explicit QdmReader(Tokenizer& tokens) : tokens_(tokens), graph_(tokens) {}

  [[nodiscard]] FactorGraph<T> read() && {
    version_ = expect_version(tokens_, "quadrille", qdm_version);
    tokens_.located([&] {
      while (!tokens_.accept("end")) read_record();
    });
    return std::move(graph_).finish();
  }

 private:
  void read_record() {
    if (tokens_.accept("factors")) return read_factors();
    if (tokens_.accept("potential")) return read_potential(tokens_, graph_);
    if (tokens_.accept("variables")) return read_variables();
    if (accept_candidates()) return read_candidates();
    if (tokens_.accept("constant")) return graph_.add_constant(tokens_.number("a constant"));
    if (tokens_.accept("unaries")) return read_unaries();
    if (tokens_.accept("grid")) return read_grid();
    if (tokens_.accept("stencil")) return read_stencil();
    tokens_.unexpected(tokens_.word("a record or 'end'"), "a record or 'end'");
  }

  bool accept_candidates() {
    if (!tokens_.accept("candidates")) return false;
    if (version_ < 2) tokens_.fail("'candidates' needs format version 2, but the file has version ", version_);
    return true;
  }

  void read_candidates() {
    const std::int64_t count = tokens_.count("a count of candidates", limits::labels);
    const std::int64_t dimensions = tokens_.count("a candidate's dimension", limits::value_dimensions, 1);
    std::vector<double> values;
    read_numbers(tokens_, count * dimensions, "a candidate's value", values);
    lists_.push_back(std::make_shared<const Candidates>(std::move(values), static_cast<int>(dimensions)));
  }

  void read_variables() {
    const std::int64_t count = tokens_.count("a variable count", limits::variables);
    Label labels = 0;
    if (accept_candidates()) {
      const std::int64_t list = tokens_.integer("the number of a list of candidates");
      if (list >= std::ssize(lists_)) tokens_.fail("list ", list, " of candidates is not defined");
      labels = lists_[list]->size();
      graph_.add_variables(count, lists_[list]);
    } else {
      labels = read_label_count(tokens_);
      graph_.add_variables(count, labels);
    }
    if (count > 0) runs_.push_back({graph_.variable_count(), labels});
  }

  void read_unaries() {
    for (Variable v = 0; const auto [end, labels] : runs_) {
      for (; v < end; ++v) {
        for (Label l = 0; l < labels; ++l) graph_.add_unary(v, l, tokens_.number("a unary cost"));
      }
    }
  }

  [[nodiscard]] PotentialId read_potential_id() {
    const std::int64_t id = tokens_.integer("a potential's number");
    if (id >= static_cast<std::int64_t>(graph_.potential_count())) tokens_.fail("potential ", id, " is not defined");
    return static_cast<PotentialId>(id);
  }

  void read_factors() {
    const PotentialId id = read_potential_id();
    for (std::int64_t rows = tokens_.integer("a factor count"); rows > 0; --rows) {
      const double weight = tokens_.number("a factor's weight");
      scope_.clear();
      for (int left = graph_.arity(id); left > 0; --left) scope_.push_back(read_int(tokens_, "a variable"));
      graph_.add_factor(id, scope_, weight);
    }
  }

  void read_grid() {
    const Variable first = read_int(tokens_, "the first variable of a grid");
    std::vector<Eigen::Index> extents(tokens_.count("a grid's dimension", Grid::max_dimensions, 1));
    for (Eigen::Index& extent : extents) extent = tokens_.integer("an extent of a grid", 1);
    grid_.emplace(first, extents);
    const Variable end = first + grid_->size();
    require(end <= graph_.variable_count(), "the grid needs ", end, " variables, but only ", graph_.variable_count(),
            " are declared");
  }

  void read_stencil() {
    if (!grid_) tokens_.fail("a stencil needs a 'grid' record before it");
    const PotentialId id = read_potential_id();
    const int step = read_int(tokens_, "a stencil's step", 1);
    std::vector<int> offsets;
    for (int k = graph_.arity(id) * grid_->dimensions(); k > 0; --k) {
      offsets.push_back(read_int(tokens_, "an offset", std::numeric_limits<int>::min()));
    }
    const Stencil stencil(*grid_, std::move(offsets), step);
    const bool each = tokens_.accept("weights");
    if (!each) tokens_.expect("weight");
    std::vector<double> weights;
    read_numbers(tokens_, each ? stencil.size() : 1, "a factor's weight", weights);
    graph_.add_factors(id, stencil, std::move(weights));
  }

  struct VariableRun {
    Variable end;
    Label labels;
  };

  Tokenizer& tokens_;
  GraphBuilder<T> graph_;
  int version_ = 0;
  std::vector<std::shared_ptr<const Candidates>> lists_;
  std::vector<VariableRun> runs_;
  std::vector<Variable> scope_;
  std::optional<Grid> grid_;
};

}  // namespace detail

template <Cost T>
FactorGraph<T> read_qdm(std::istream& in, const std::string& name) {
  detail::Tokenizer tokens(in, name);
  return detail::QdmReader<T>(tokens).read();
}

}  // namespace quadrille
