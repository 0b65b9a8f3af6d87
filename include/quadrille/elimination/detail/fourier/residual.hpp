// A model as a product measure times residual factors, which is the form that Fourier elimination expands.
//
// For any positive messages m[a][i] from tables to variables, b_i ~ the product over a of m[a][i] is a distribution,
// and Z is a constant times the expectation under b of the product of the residuals f_a / (the product over i of
// m[a][i]). Uniform messages give the method of Xue et al. At a fixed point of BP the constant is the Bethe estimate.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/elimination/detail/dense/dense_table.hpp"
#include "quadrille/elimination/detail/fourier/implications.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// For each table of a model, a finite cost for each label of each of its variables, one variable after another.
/// With no rows at all the messages are uniform.
using TableMessages = std::vector<std::vector<double>>;

/// Variables are numbered in the order of elimination, and labels from the likeliest down.
QUADRILLE_ON_DEMAND
class Residual {
 public:
  /// `model` has no empty scope, and `order` lists each of its variables once.
  Residual(const TableModel& model, const TableMessages& messages, std::span<const int> order, bool indicators)
      : order_(order.begin(), order.end()), model_(model) {
    std::vector<std::vector<double>> beliefs(model.labels.size());
    for (int variable = 0; variable < model.size(); ++variable) beliefs[variable].resize(model.labels[variable]);
    if (!messages.empty()) divide(messages, indicators ? 12 : 40, beliefs);
    sort_labels(beliefs);
    model_ = renumbered(std::move(model_), order);
    fold_unaries();

    std::vector<LabelBasis> bases;
    for (int variable = 0; variable < model_.size(); ++variable) {
      std::vector<double>& costs = beliefs[order[variable]];
      const double total = merge_all<SumProduct>(costs);
      model_.constant += total;
      bases.emplace_back(distribution_of(costs));
      for (double& cost : costs) cost -= total;
      priors_.push_back(dense_costs({variable}, costs));
    }
    std::vector<std::vector<int>> separators;
    visit_buckets(structure_of(model_), variable_range(0, model_.size()), [&](int, const std::vector<int>& separator) {
      separators.push_back(separator);
      return true;
    });
    space_.emplace(std::move(bases), separators, indicators);
    if (indicators) implications_ = Prober(model_).implications();
  }

  /// The residual factors. Z is exp(-constant) times the expectation of their product.
  [[nodiscard]] const TableModel& model() const { return model_; }
  [[nodiscard]] const Space<>& space() const { return *space_; }
  /// Empty but for the indicator basis.
  [[nodiscard]] const Implications& implications() const { return implications_; }
  /// The costs -ln b of one variable.
  [[nodiscard]] const DenseTable& prior(int variable) const { return priors_[variable]; }

  /// Puts distributions back in the original numbering of variables and labels.
  [[nodiscard]] Distributions restore(const Distributions& marginals) const {
    Distributions original(marginals.size());
    for (std::size_t k = 0; k < marginals.size(); ++k) {
      const std::vector<int>& labels = labels_[order_[k]];
      original[order_[k]].resize(labels.size());
      for (std::size_t rank = 0; rank < labels.size(); ++rank) original[order_[k]][labels[rank]] = marginals[k][rank];
    }
    return original;
  }

 private:
  /// Moves the messages out of the tables and into the beliefs. Where a belief would put a label more than `reach`
  /// below the likeliest, the messages on that label are weakened, so that no product of probabilities underflows.
  void divide(const TableMessages& messages, double reach, std::vector<std::vector<double>>& beliefs) {
    for (std::size_t a = 0; a < messages.size(); ++a) {
      const double* message = messages[a].data();
      for (const int variable : model_.tables[a].scope) {
        for (double& cost : beliefs[variable]) cost += *message++;
      }
    }
    std::vector<std::vector<double>> raw = beliefs;
    for (std::vector<double>& costs : beliefs) {
      const double ceiling = std::ranges::min(costs) + reach;
      for (double& cost : costs) cost = std::min(cost, ceiling);
    }
    for (std::size_t a = 0; a < messages.size(); ++a) {
      const double* message = messages[a].data();
      for (const int variable : model_.tables[a].scope) {
        CostTable negated{{variable}, {}};
        for (std::size_t label = 0; label < raw[variable].size(); ++label, ++message) {
          const bool weakened = beliefs[variable][label] < raw[variable][label];
          negated.costs.push_back(-*message * (weakened ? beliefs[variable][label] / raw[variable][label] : 1));
        }
        add_table(model_.labels, negated, model_.tables[a]);
      }
    }
  }

  /// With the likeliest label first, each basis function stands for one rarer label, and rare labels give small terms.
  void sort_labels(std::vector<std::vector<double>>& beliefs) {
    for (std::vector<double>& costs : beliefs) {
      std::vector<int>& labels = labels_.emplace_back(costs.size());
      std::iota(labels.begin(), labels.end(), 0);
      sort_by(labels, [&](int label) { return costs[label]; });
      std::ranges::sort(costs);
    }
    for (CostTable& table : model_.tables) {
      const auto step = [&](int variable, int rank) {
        return labels_[variable][rank] * stride_of(model_.labels, table.scope, variable);
      };
      table.costs = gather(table.costs, sum_steps(model_.labels, table.scope, step));
    }
  }

  /// A variable is summed as soon as one message holds all that depends on it, which its own table would put off.
  /// That table joins the last of the others: a strong preference, applied early, would flatten the spectra.
  void fold_unaries() {
    std::vector<CostTable*> host(model_.labels.size(), nullptr);
    for (CostTable& table : model_.tables) {
      if (table.scope.size() == 1) continue;
      for (const int variable : table.scope) {
        if (host[variable] == nullptr || table.scope.front() > host[variable]->scope.front()) host[variable] = &table;
      }
    }
    for (CostTable& table : model_.tables) {
      if (table.scope.size() != 1 || host[table.scope[0]] == nullptr) continue;
      add_table(model_.labels, table, *host[table.scope[0]]);
      table.scope.clear();
    }
    std::erase_if(model_.tables, [](const CostTable& table) { return table.scope.empty(); });
  }

  std::vector<int> order_;
  TableModel model_;
  std::vector<std::vector<int>> labels_;  // By original variable and rank.
  std::vector<DenseTable> priors_;
  std::optional<Space<>> space_;
  Implications implications_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
