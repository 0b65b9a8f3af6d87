// A simplified model, and the way back from its answers to those of the original.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "quadrille/graph/convert.hpp"
#include "quadrille/transform/detail/simplifier.hpp"
#include "quadrille/transform/detail/tabulate.hpp"

namespace quadrille {
namespace detail {

class Simplification {
 public:
  /// Takes time about linear in the tables' entries. Evidence is given as forbidden labels. With `enabled` false
  /// the model stays as it is, but for tables with an empty scope, which join the constant. If `run` ends, the model
  /// is valid, but less simple.
  Simplification(TableModel model, Query query, bool enabled = true, Run* run = nullptr)
      : original_size_(model.labels.size()) {
    if (enabled) {
      model_ = Simplifier(std::move(model), query, trail_, run).take_model(survivors_);
      return;
    }
    model_ = std::move(model);
    for (const CostTable& table : model_.tables) model_.constant += table.scope.empty() ? table.costs.front() : 0;
    std::erase_if(model_.tables, [](const CostTable& table) { return table.scope.empty(); });
    survivors_.resize(original_size_);
    std::iota(survivors_.begin(), survivors_.end(), 0);
  }

  /// Has the original's least energy under `Query::minimum`, and otherwise its sum. No scope is empty.
  [[nodiscard]] const TableModel& model() const { return model_; }
  /// Whether simplifying proved that no labelling is finite. Nothing can then be mapped back.
  [[nodiscard]] bool infeasible() const { return model_.constant == infinity; }
  /// The original number of each variable of `model()`.
  [[nodiscard]] const std::vector<int>& survivors() const { return survivors_; }

  /// Extends a labelling of `model()`. It stays finite if it was; under `Query::minimum` it keeps its energy.
  [[nodiscard]] std::vector<int> labels(std::span<const int> reduced) const {
    std::vector<int> labelling(original_size_);
    std::vector<int> counts(original_size_);
    for (int k = 0; k < model_.size(); ++k) {
      labelling[survivors_[k]] = reduced[k];
      counts[survivors_[k]] = model_.labels[k];
    }
    for (std::size_t k = trail_.size(); k-- > 0;) {
      if (const auto* dropped = std::get_if<DroppedLabels>(&trail_[k])) {
        labelling[dropped->variable] = dropped->kept[labelling[dropped->variable]];
        counts[dropped->variable] = dropped->labels_before;
      } else {
        const auto& removed = std::get<RemovedVariable>(trail_[k]);
        const auto costs = row(removed, offset_of(counts, removed.neighbours, labelling));
        labelling[removed.variable] = static_cast<int>(std::ranges::min_element(costs) - costs.begin());
        counts[removed.variable] = removed.labels;
      }
    }
    return labelling;
  }

  /// Extends the marginals of `model()`. Needs `Query::marginals`.
  [[nodiscard]] Distributions marginals(Distributions reduced) const {
    Distributions all(original_size_);
    for (int k = 0; k < model_.size(); ++k) all[survivors_[k]] = std::move(reduced[k]);
    for (std::size_t k = trail_.size(); k-- > 0;) {
      if (const auto* dropped = std::get_if<DroppedLabels>(&trail_[k])) {
        std::vector<double> wider(dropped->labels_before);
        for (std::size_t i = 0; i < dropped->kept.size(); ++i) wider[dropped->kept[i]] = all[dropped->variable][i];
        all[dropped->variable] = std::move(wider);
      } else {
        const auto& removed = std::get<RemovedVariable>(trail_[k]);
        all[removed.variable] =
            removed.neighbours.empty() ? distribution_of(removed.rows) : mix_rows(removed, all[removed.neighbours[0]]);
      }
    }
    return all;
  }

 private:
  static std::span<const double> row(const RemovedVariable& removed, std::size_t index) {
    return std::span(removed.rows).subspan(index * removed.labels, removed.labels);
  }

  // P(x) = sum_n P(n) P(x | n). A row with no finite cost forbade its label of the neighbour, so P(n) is 0 there.
  static std::vector<double> mix_rows(const RemovedVariable& removed, std::span<const double> neighbour) {
    std::vector<double> marginal(removed.labels);
    for (std::size_t index = 0; index < neighbour.size(); ++index) {
      if (neighbour[index] == 0) continue;
      const std::vector<double> given = distribution_of(row(removed, index));
      for (std::size_t label = 0; label < given.size(); ++label) marginal[label] += neighbour[index] * given[label];
    }
    return marginal;
  }

  std::size_t original_size_;
  TableModel model_;
  std::vector<int> survivors_;
  std::vector<SimplificationStep> trail_;
};

/// The labels of a graph's own variables, which come before any that `tabulate` added.
inline Labels first_labels(std::span<const int> labelling, Variable count) {
  return Eigen::Map<const Labels>(labelling.data(), count);
}

}  // namespace detail

/// A smaller graph of tables with the same answer to one query, and the way back to the original variables.
///
/// It drops labels that no finite labelling uses, and so observed variables; variables on which a table does not
/// depend; tables inside other tables; variables that copy another; leaves; and the links of chains. The solvers that
/// eliminate do this themselves: use it before one that does not.
class Simplified {
 public:
  /// Takes time about linear in the entries of all factors. A wide sparse potential becomes a star of small tables.
  /// Throws `LimitExceeded` for a factor that has no such form and is too large for a table.
  template <Graph G>
  Simplified(const G& graph, Query query)
      : variables_(static_cast<Variable>(graph.variable_count())),
        query_(query),
        simplification_(detail::tabulate(detail::as_factor_graph(graph), query), query),
        graph_(detail::graph_of(simplification_.model())) {}

  /// Its constant is +inf if simplifying proved that no labelling is finite.
  [[nodiscard]] const FactorGraph<double>& graph() const { return graph_; }

  /// Extends labels of `graph()` to the original; under `Query::minimum`, with the same energy. Throws `InvalidInput`
  /// if they do not fit `graph()`, or its constant is +inf.
  [[nodiscard]] Labels decode(const Labels& labels) const {
    detail::require(!simplification_.infeasible(), "an infeasible graph has no labels to decode");
    graph_.check_labels(labels);
    return detail::first_labels(simplification_.labels({labels.data(), labels.data() + labels.size()}), variables_);
  }

  /// Extends marginals of `graph()` to the original. Throws `InvalidInput` if they do not fit `graph()`, its constant
  /// is +inf, or the query was not `Query::marginals`.
  [[nodiscard]] std::vector<std::vector<double>> decode_marginals(std::vector<std::vector<double>> marginals) const {
    detail::require(query_ == Query::marginals, "marginals can be decoded only under Query::marginals");
    detail::require(!simplification_.infeasible(), "an infeasible graph has no marginals to decode");
    const auto fits = [](const std::vector<double>& marginal, int labels) { return std::ssize(marginal) == labels; };
    detail::require(std::ranges::equal(marginals, simplification_.model().labels, fits),
                    "the marginals do not have the label counts of the simplified graph");
    marginals = simplification_.marginals(std::move(marginals));
    marginals.resize(variables_);
    return marginals;
  }

 private:
  Variable variables_;
  Query query_;
  detail::Simplification simplification_;
  FactorGraph<double> graph_;
};

}  // namespace quadrille
