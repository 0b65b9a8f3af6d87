// A simplified model, and the way back from its answers to those of the original.
#pragma once

#include <numeric>

#include "quadrille/transform/detail/simplifier.hpp"
#include "quadrille/transform/detail/tabulate.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// A simplified model of tables, and the steps that lead back from it.
QUADRILLE_ON_DEMAND
class Simplification {
 public:
  /// Takes time about linear in the tables' entries. Evidence is given as forbidden labels. With `enabled` false
  /// the model stays as it is, but for tables with an empty scope, which join the constant. Throws `Stopped` when `run`
  /// ends.
  Simplification(TableModel model, Query query, bool enabled = true, Run* run = nullptr)
      : original_size_(model.labels.size()) {
    if (enabled) {
      Run unlimited;
      model_ =
          Simplifier(std::move(model), query, {}, trail_, run != nullptr ? *run : unlimited).take_model(survivors_);
      return;
    }
    model_ = std::move(model);
    for (const CostTable& table : model_.tables) model_.constant += table.scope.empty() ? table.costs.front() : 0;
    std::erase_if(model_.tables, [](const CostTable& table) { return table.scope.empty(); });
    survivors_.resize(original_size_);
    std::iota(survivors_.begin(), survivors_.end(), 0);
  }

  /// For sums. The variables of `staying`, which ascends, survive, and so does the sum with any of them fixed.
  Simplification(TableModel model, std::span<const int> staying, Run& run) : original_size_(model.labels.size()) {
    model_ = Simplifier(std::move(model), Query::sum, staying, trail_, run).take_model(survivors_);
  }

  /// Has the original's least energy under `Query::minimum`, and otherwise its sum. No scope is empty.
  [[nodiscard]] const TableModel& model() const { return model_; }
  /// `model()`, which keeps its labels and its constant but gives up its tables.
  [[nodiscard]] TableModel take_model() { return {model_.labels, std::exchange(model_.tables, {}), model_.constant}; }
  /// Whether simplifying proved that no labelling is finite. Nothing can then be mapped back.
  [[nodiscard]] bool infeasible() const { return model_.constant == infinity; }
  /// The original number of each variable of `model()`.
  [[nodiscard]] const std::vector<int>& survivors() const { return survivors_; }

  /// The number in `model()` of a variable that has survived.
  [[nodiscard]] int survivor(int original) const {
    return static_cast<int>(std::lower_bound(survivors_.begin(), survivors_.end(), original) - survivors_.begin());
  }

  /// For each variable of `model()`, the original number of each of its labels.
  [[nodiscard]] std::vector<std::vector<int>> original_labels() const {
    std::vector<std::vector<int>> originals(model_.size());
    for (int k = 0; k < model_.size(); ++k) {
      originals[k].resize(model_.labels[k]);
      std::iota(originals[k].begin(), originals[k].end(), 0);
    }
    for (std::size_t s = trail_.size(); s-- > 0;) {
      const int k = survivor(trail_[s].variable);
      if (k == model_.size() || survivors_[k] != trail_[s].variable) continue;
      for (int& label : originals[k]) label = trail_[s].kept[label];
    }
    return originals;
  }

  /// Extends a labelling of `model()`. It stays finite if it was; under `Query::minimum` it keeps its energy.
  [[nodiscard]] std::vector<int> labels(std::span<const int> reduced) const {
    return labels(reduced, [](std::span<const double> costs) {
      return static_cast<int>(std::min_element(costs.begin(), costs.end()) - costs.begin());
    });
  }

  /// The same, with `choose(costs)` for each removed variable in turn. Under `Query::minimum` a label adds to the
  /// energy what it costs above the least, and every finite labelling of the original can be had in one way.
  [[nodiscard]] std::vector<int> labels(std::span<const int> reduced,
                                        FunctionRef<int(std::span<const double>)> choose) const {
    std::vector<int> labelling(original_size_);
    std::vector<int> counts(original_size_);
    for (int k = 0; k < model_.size(); ++k) {
      labelling[survivors_[k]] = reduced[k];
      counts[survivors_[k]] = model_.labels[k];
    }
    for (std::size_t k = trail_.size(); k-- > 0;) {
      const SimplificationStep& step = trail_[k];
      int& label = labelling[step.variable];
      if (step.kept.empty()) {
        label = choose(row(step, offset_of(counts, step.neighbours, labelling)));
      } else {
        label = step.kept[label];
      }
      counts[step.variable] = step.labels;
    }
    return labelling;
  }

  /// Extends the marginals of `model()`. Needs `Query::marginals`.
  [[nodiscard]] Distributions marginals(Distributions reduced) const {
    Distributions all(original_size_);
    for (int k = 0; k < model_.size(); ++k) all[survivors_[k]] = std::move(reduced[k]);
    for (std::size_t k = trail_.size(); k-- > 0;) {
      const SimplificationStep& step = trail_[k];
      std::vector<double>& marginal = all[step.variable];
      if (step.kept.empty()) {
        marginal = step.neighbours.empty() ? distribution_of(step.rows) : mix_rows(step, all[step.neighbours[0]]);
      } else {
        std::vector<double> wider(step.labels);
        for (std::size_t i = 0; i < step.kept.size(); ++i) wider[step.kept[i]] = marginal[i];
        marginal = std::move(wider);
      }
    }
    return all;
  }

 private:
  static std::span<const double> row(const SimplificationStep& removed, std::size_t index) {
    return std::span(removed.rows).subspan(index * removed.labels, removed.labels);
  }

  // P(x) = sum_n P(n) P(x | n). A row with no finite cost forbade its label of the neighbour, so P(n) is 0 there.
  static std::vector<double> mix_rows(const SimplificationStep& removed, std::span<const double> neighbour) {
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

}  // namespace quadrille::detail::QUADRILLE_ISA
