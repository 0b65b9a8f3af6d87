// Simulated annealing on tables. It crosses the barriers of frustrated models, at which every descent stops.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "quadrille/core/detail/cost_model.hpp"
#include "quadrille/sampling/detail/chains.hpp"
#include "quadrille/transform/detail/tabulate.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A block of Gibbs chains that cools from a finite labelling, and visits only such. The model must outlive it. Its
/// members throw `Stopped` when the run ends.
QUADRILLE_ON_DEMAND
class Annealing {
 public:
  Annealing(const TableModel& model, Run& run)
      : model_(model), run_(run), graph_(graph_of(model, &run)), chain_model_(graph_, run) {
    const GraphSize size(graph_);
    sweep_work_ = cost_model::drawn_label * size.labels + cost_model::sampled_factor * size.entries;
  }

  /// Cools in about `effort` operations, and returns the best of the chains' labels. It starts at `heat` times the
  /// typical price of changing one label.
  [[nodiscard]] std::vector<int> cool(const std::vector<int>& start, double heat, double effort, Random random) const {
    constexpr double coldest = 0.01;
    const double price = typical_price(start);
    const auto sweeps = static_cast<std::int64_t>(price > 0 ? effort / sweep_work_ : 0);
    WorkMeter meter(run_, "annealing", effort);
    const std::unique_ptr<Chains> chains = make_chains(chain_model_, random, run_, 0);
    chains->start_from(start.data());
    for (std::int64_t sweep = 1; sweep <= sweeps; ++sweep) {
      meter.advance(sweep_work_);
      const double beta = 1 / (price * std::lerp(heat, coldest, 1.0 * sweep / sweeps));
      chains->sweep({.beta = beta, .unary_beta = beta}, {}, {});
    }
    const PerChain<double> energies = chains->energy();
    const Labels best =
        chains->labels(static_cast<int>(std::min_element(energies.begin(), energies.end()) - energies.begin()));
    return {best.data(), best.data() + best.size()};
  }

 private:
  /// The median over the variables, of the least change that costs something and is allowed; 0 if there is none.
  [[nodiscard]] double typical_price(std::span<const int> labels) const {
    std::vector<double> changes(graph_.unaries().size());
    for (const CostTable& table : model_.tables) {
      const double* const now = &table.costs[offset_of(model_.labels, table.scope, labels)];
      for (const int v : table.scope) {
        const auto stride = static_cast<std::ptrdiff_t>(stride_of(model_.labels, table.scope, v));
        for (int l = 0; l < model_.labels[v]; ++l)
          changes[graph_.label_start(v) + l] += now[(l - labels[v]) * stride] - *now;
      }
    }
    std::vector<double> prices;
    for (int v = 0; v < model_.size(); ++v) {
      double least = infinity;
      for (const double change : std::span(changes).subspan(graph_.label_start(v), model_.labels[v])) {
        if (change > 1e-9) least = std::min(least, change);
      }
      if (least < infinity) prices.push_back(least);
    }
    std::sort(prices.begin(), prices.end());
    return prices.empty() ? 0 : prices[prices.size() / 2];
  }

  const TableModel& model_;
  Run& run_;
  FactorGraph<double> graph_;
  ChainModel<> chain_model_;
  double sweep_work_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
