// A model as a product measure times residual factors, which is the form that Fourier elimination expands.
//
// For any positive messages m[a][i] from tables to variables, b_i ~ the product over a of m[a][i] is a distribution,
// and Z is a constant times the expectation under b of the product of the residuals f_a / (the product over i of
// m[a][i]). Uniform messages give the method of Xue et al. At a fixed point of BP the constant is the Bethe estimate.
#pragma once

#include <optional>

#include "quadrille/core/detail/semiring.hpp"
#include "quadrille/core/detail/sort.hpp"
#include "quadrille/elimination/detail/bucket_tree.hpp"
#include "quadrille/elimination/detail/dense/dense_table.hpp"
#include "quadrille/elimination/detail/fourier/implications.hpp"

namespace quadrille::detail::spectral::QUADRILLE_ISA {

/// For each table of a model, a finite cost for each label of each of its variables, one after another.
/// With none at all the messages are uniform.
using TableMessages = std::vector<double>;

/// The measure and the residuals. Variables are numbered in the order of elimination, and labels from the likeliest
/// down.
QUADRILLE_ON_DEMAND
class Residual {
 public:
  /// `model` has no empty scope, and `order` lists each of its variables once. Throws `Stopped` when the run ends.
  Residual(const TableModel& model, const TableMessages& messages, std::span<const int> order, bool indicators,
           Run& run)
      : order_(order.begin(), order.end()), model_(copy_of(model, run)) {
    for (const int labels : model.labels) starts_.push_back(starts_.back() + labels);
    beliefs_.resize(starts_.back());
    if (!messages.empty()) divide(messages, indicators ? 12 : 40, run);
    sort_labels(run);
    model_ = renumbered(std::move(model_), order, &run);
    fold_unaries(run);

    std::vector<LabelBasis> bases;
    for (const int variable : order) {
      const std::span<double> costs = belief(variable);
      run.tick(100 * static_cast<double>(costs.size()));
      const double total = merge_all<SumProduct>(costs);
      model_.constant += total;
      bases.emplace_back(distribution_of(costs));
      for (double& cost : costs) cost -= total;
    }
    space_.emplace(std::move(bases), structure_of(model_, &run), indicators, run);
    if (indicators) implications_ = Prober(model_, run).implications();
  }

  /// The residual factors. Z is exp(-constant) times the expectation of their product.
  [[nodiscard]] const TableModel& model() const { return model_; }
  [[nodiscard]] const Space<>& space() const { return *space_; }
  /// Empty but for the indicator basis.
  [[nodiscard]] const Implications& implications() const { return implications_; }
  /// The costs -ln b of one variable.
  [[nodiscard]] DenseTable prior(int variable) const {
    return dense_costs({variable}, std::span(beliefs_).subspan(starts_[order_[variable]], model_.labels[variable]));
  }

  /// Puts distributions back in the original numbering of variables and labels.
  [[nodiscard]] Distributions restore(const Distributions& marginals) const {
    Distributions original(marginals.size());
    for (std::size_t k = 0; k < marginals.size(); ++k) {
      const int* label = &labels_[starts_[order_[k]]];
      original[order_[k]].resize(marginals[k].size());
      for (const double probability : marginals[k]) original[order_[k]][*label++] = probability;
    }
    return original;
  }

 private:
  std::span<double> belief(int original) {
    return {&beliefs_[starts_[original]], beliefs_.data() + starts_[original + 1]};
  }

  /// Moves the messages out of the tables and into the beliefs. Where a belief would put a label more than `reach`
  /// below the likeliest, the messages on that label are weakened, so that no product of probabilities underflows.
  void divide(const TableMessages& messages, double reach, Run& run) {
    for (const double* message = messages.data(); const CostTable& table : model_.tables) {
      run.tick(50);
      for (const int variable : table.scope) {
        for (double& cost : belief(variable)) cost += *message++;
      }
    }
    std::vector<double> strengths;  // What is left of the messages on each label.
    for (int variable = 0; variable < model_.size(); ++variable) {
      const double ceiling = *std::min_element(belief(variable).begin(), belief(variable).end()) + reach;
      for (double& cost : belief(variable)) {
        strengths.push_back(cost > ceiling ? ceiling / cost : 1);
        cost = std::min(cost, ceiling);
      }
    }
    for (const double* message = messages.data(); CostTable& table : model_.tables) {
      for (const int variable : table.scope) {
        run.tick(100 + 2 * static_cast<double>(table.costs.size()));
        CostTable negated{{variable}, {}};
        for (std::size_t k = starts_[variable]; k < starts_[variable + 1]; ++k)
          negated.costs.push_back(-*message++ * strengths[k]);
        add_table(model_.labels, negated, table);
      }
    }
  }

  /// With the likeliest label first, each basis function stands for one rarer label, and rare labels give small terms.
  void sort_labels(Run& run) {
    for (int variable = 0; variable < model_.size(); ++variable) {
      const std::span<double> costs = belief(variable);
      run.tick(50 * static_cast<double>(costs.size()));
      std::vector<int> labels = variable_range(0, model_.labels[variable]);
      sort_by(labels, [&](int label) { return costs[label]; });
      labels_.insert(labels_.end(), labels.begin(), labels.end());
      std::sort(costs.begin(), costs.end());
    }
    for (CostTable& table : model_.tables) {
      run.tick(100 + 2 * static_cast<double>(table.costs.size()));
      const auto step = [&](int variable, int rank) {
        return labels_[starts_[variable] + rank] * stride_of(model_.labels, table.scope, variable);
      };
      table.costs = gather(table.costs, sum_steps(model_.labels, table.scope, step));
    }
  }

  /// A variable is summed as soon as one message holds all that depends on it, which its own table would put off.
  /// That table joins the last of the others: a strong preference, applied early, would flatten the spectra.
  void fold_unaries(Run& run) {
    std::vector<CostTable*> host(model_.labels.size(), nullptr);
    for (CostTable& table : model_.tables) {
      run.tick(30);
      if (table.scope.size() == 1) continue;
      for (const int variable : table.scope) {
        if (host[variable] == nullptr || table.scope.front() > host[variable]->scope.front()) host[variable] = &table;
      }
    }
    for (CostTable& table : model_.tables) {
      if (table.scope.size() != 1 || host[table.scope[0]] == nullptr) continue;
      add_table(model_.labels, table, *host[table.scope[0]]);
      table = {};
      run.tick(200);
    }
    std::erase_if(model_.tables, [](const CostTable& table) { return table.scope.empty(); });
  }

  std::vector<int> order_;
  TableModel model_;
  std::vector<std::size_t> starts_ = {0};  // Of each original variable in the next two, which go by rank.
  std::vector<int> labels_;
  std::vector<double> beliefs_;
  std::optional<Space<>> space_;
  Implications implications_;
};

}  // namespace quadrille::detail::spectral::QUADRILLE_ISA
