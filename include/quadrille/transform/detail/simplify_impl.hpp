// The definition of `Simplified`.
#pragma once

#include "quadrille/transform/detail/simplification.hpp"
#include "quadrille/transform/simplify.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

QUADRILLE_ON_DEMAND
class SimplifiedTables final : public SimplifiedState {
 public:
  SimplifiedTables(TableModel model, Variable variables, Query query)
      : variables_(variables), query_(query), steps_(std::move(model), query), graph_(graph_of(steps_.model())) {}

  [[nodiscard]] const FactorGraph<double>& graph() const override { return graph_; }

  [[nodiscard]] Labels decode(const Labels& labels) const override {
    require(!steps_.infeasible(), "an infeasible graph has no labels to decode");
    graph_.check_labels(labels);
    return first_labels(steps_.labels({labels.data(), labels.data() + labels.size()}).data(), variables_);
  }

  [[nodiscard]] Distributions decode(Distributions marginals) const override {
    require(query_ == Query::marginals, "marginals can be decoded only under Query::marginals");
    require(!steps_.infeasible(), "an infeasible graph has no marginals to decode");
    const std::vector<int>& labels = steps_.model().labels;
    const auto fits = [](const std::vector<double>& marginal, int count) { return std::ssize(marginal) == count; };
    require(std::equal(marginals.begin(), marginals.end(), labels.begin(), labels.end(), fits),
            "the marginals do not have the label counts of the simplified graph");
    marginals = steps_.marginals(std::move(marginals));
    marginals.resize(variables_);
    return marginals;
  }

 private:
  Variable variables_;
  Query query_;
  Simplification<> steps_;
  FactorGraph<double> graph_;
};

template <Cost T>
std::shared_ptr<const SimplifiedState> simplify(const FactorGraph<T>& graph, Query query) {
  const bool may_overflow = check_overflow(Inside::energy_range(graph));
  auto state = std::make_shared<SimplifiedTables<>>(tabulate(graph, query), graph.variable_count(), query);
  require<LimitExceeded>(!may_overflow || state->graph().constant() < infinity, overflow_refusal);
  return state;
}

}  // namespace quadrille::detail::QUADRILLE_ISA
