// An energy that is linear in some weights, which `learn_weights` fits.
#pragma once

#include <memory>
#include <vector>

#include "quadrille/graph/convert.hpp"

namespace quadrille {

/// What one weight multiplies. Either part may be empty.
struct EnergyTerm {
  /// Batches of the graph. The weight multiplies those that their factors have there.
  std::vector<std::size_t> batches = {};
  /// A finite cost for each label of each variable, laid out as for `set_unaries`. They add to the graph's own.
  Values<double> unaries = std::vector<double>();
};

/// `the rest of a graph + sum over k of weights[k] * terms[k]`. The rest is its constant, its unaries, and each batch
/// that is in no term. It never changes, and its copies share one graph.
class WeightedEnergy {
 public:
  /// Keeps a copy of the graph in `double`. Throws `InvalidInput` for a batch that is out of range or named twice, and
  /// for unaries of the wrong size or not finite.
  template <Graph G>
  WeightedEnergy(const G& graph, std::vector<EnergyTerm> terms) {
    if constexpr (std::derived_from<G, FactorGraph<double>>) {
      parts_ = std::make_shared<Parts>(Parts{graph, std::move(terms)});
    } else {
      parts_ = std::make_shared<Parts>(Parts{to_factor_graph<double>(graph), std::move(terms)});
    }
    check_terms();
  }

  /// As it was given.
  [[nodiscard]] const FactorGraph<double>& graph() const { return parts_->graph; }
  /// One for each weight.
  [[nodiscard]] std::span<const EnergyTerm> terms() const { return parts_->terms; }

  /// The graph at these weights, for any solver. Throws `InvalidInput` unless there is one for each term, finite and at
  /// least 0.
  QUADRILLE_ON_DEMAND
  [[nodiscard]] FactorGraph<double> at(const std::vector<double>& weights) const {
    detail::require(weights.size() == terms().size(), "expected ", terms().size(), " weights, but got ",
                    weights.size());
    FactorGraph<double> weighted = graph();
    std::vector<double> unaries;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      detail::require(weights[k] >= 0 && weights[k] < infinity, "weight ", k, " must be finite and at least 0, not ",
                      weights[k]);
      for (const std::size_t b : terms()[k].batches) {
        std::vector<double> own(graph().batch(b).weights.begin(), graph().batch(b).weights.end());
        for (double& weight : own) weight *= weights[k];
        weighted.set_weights(b, std::move(own));
      }
      const std::span<const double> costs = terms()[k].unaries.span();
      if (unaries.empty() && !costs.empty()) unaries = detail::all_unaries<double>(graph());
      for (std::size_t i = 0; i < costs.size(); ++i) unaries[i] += weights[k] * costs[i];
    }
    if (!unaries.empty()) weighted.set_unaries(unaries);
    return weighted;
  }

 private:
  struct Parts {
    FactorGraph<double> graph;
    std::vector<EnergyTerm> terms;
  };

  QUADRILLE_ON_DEMAND
  void check_terms() const {
    std::vector<bool> named(graph().batch_count());
    for (std::size_t k = 0; k < terms().size(); ++k) {
      for (const std::size_t b : terms()[k].batches) {
        detail::require(b < named.size(), "term ", k, ": batch ", b, " is out of range: the graph has ", named.size());
        detail::require(!named[b], "term ", k, ": batch ", b, " is named twice");
        named[b] = true;
      }
      const Values<double>& unaries = terms()[k].unaries;
      if (unaries.size() == 0) continue;
      const std::size_t columns =
          graph().common_label_count() > 0 ? graph().common_label_count() : graph().total_labels();
      unaries.require_size(columns > 0 ? graph().total_labels() / columns : 0, columns,
                           detail::text("term ", k, ": unaries"));
      for (const double cost : unaries.span())
        detail::require(std::isfinite(cost), "term ", k, ": a unary is ", cost, "; forbid labels in the graph's own");
    }
  }

  std::shared_ptr<const Parts> parts_;
};

}  // namespace quadrille
