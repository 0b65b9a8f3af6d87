// Sixteen Gibbs chains that visit the variables together, one chain to a vector lane.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "quadrille/sampling/chain_model.hpp"

namespace quadrille::detail {

/// The distribution that a sweep leaves unchanged: exp(-unaries - beta x the factors' costs).
struct Target {
  double beta = 1;
  bool capped = false;  // Whether each factor's cost stops at its cap.
};

class Chains {
 public:
  static constexpr int lanes = 16;
  using Numbers = Eigen::Array<double, lanes, 1, Eigen::DontAlign>;
  using Integers = Eigen::Array<Label, lanes, 1, Eigen::DontAlign>;

  /// Draws each variable from its unaries alone. Chains with different numbers are independent.
  Chains(const ChainModel& model, std::uint64_t seed, std::size_t number)
      : model_(model), labels_(model.size(), Integers::Zero()), counter_(mix(mix(seed) + number)) {
    for (Variable v = 0; v < model.size(); ++v) {
      costs_.assign(model.unaries(v).size(), Numbers::Zero());
      draw(v, 0);
    }
  }

  void start_from(const Labels& labels) {
    for (Variable v = 0; v < model_.size(); ++v) labels_[v].setConstant(labels[v]);
  }

  [[nodiscard]] Labels labels(int lane) const {
    return Labels::NullaryExpr(model_.size(), [&](Eigen::Index v) { return labels_[v][lane]; });
  }

  /// Draws each variable in turn, given the others. With `tally`, each label's entry gains its conditional
  /// probabilities, weighted by `weights`; they vary less than the draws do.
  void sweep(Target target, std::span<double> tally = {}, const Numbers& weights = Numbers::Ones()) {
    for (Variable v = 0; v < model_.size(); ++v) {
      costs_.assign(model_.unaries(v).size(), Numbers::Zero());
      for (const ChainModel::Link link : model_.links(v)) add_costs(link, target.capped);
      const Numbers total = draw(v, target.beta);
      if (tally.empty()) continue;
      const Numbers shares = weights / total;
      for (std::size_t l = 0; l < costs_.size(); ++l) tally[model_.label_start(v) + l] += (shares * costs_[l]).sum();
    }
  }

  /// The sum of the factors' costs in each chain.
  [[nodiscard]] Numbers factor_energy(bool capped) {
    Numbers energy = Numbers::Zero();
    for (const ChainModel::Term& term : model_.terms()) {
      const ChainModel::Form& form = model_.form(term);
      Numbers cost;
      if (form.table.empty()) {
        for (int lane = 0; lane < lanes; ++lane) cost[lane] = form.cost(labels_of(term, lane));
      } else {
        cost = look_up(form.table.data(), entries_of(term));
      }
      energy += weighted(cost, term, capped);
    }
    return energy;
  }

  [[nodiscard]] Numbers energy() {
    Numbers total = factor_energy(false) + model_.constant();
    for (Variable v = 0; v < model_.size(); ++v) total += look_up(model_.unaries(v).data(), labels_[v]);
    return total;
  }

 private:
  /// SplitMix64 (Steele, Lea and Flood, 2014). It depends on a counter alone, so the lanes draw at once.
  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31U);
  }

  /// In [0, 1).
  Numbers uniform() {
    constexpr std::uint64_t step = 0x9E3779B97F4A7C15U;
    Numbers numbers;
    for (int lane = 0; lane < lanes; ++lane) {
      numbers[lane] =
          std::bit_cast<double>(mix(counter_ + step * (lane + 1)) >> 12U | std::bit_cast<std::uint64_t>(1.0));
    }
    counter_ += step * lanes;
    return numbers - 1;
  }

  static Numbers look_up(const double* table, const Integers& entries) {
    Numbers costs;
    for (int lane = 0; lane < lanes; ++lane) costs[lane] = table[entries[lane]];
    return costs;
  }

  static Numbers weighted(const Numbers& cost, const ChainModel::Term& term, bool capped) {
    return (cost * term.weight).min(capped ? term.cap : infinity);
  }

  [[nodiscard]] Integers entries_of(const ChainModel::Term& term) const {
    const Scope scope = model_.scope(term);
    Integers entries = Integers::Zero();
    for (std::size_t i = 0; i < scope.size(); ++i) entries += labels_[scope[i]] * model_.form(term).strides[i];
    return entries;
  }

  std::span<Label> labels_of(const ChainModel::Term& term, int lane) {
    scratch_.clear();
    for (const Variable v : model_.scope(term)) scratch_.push_back(labels_[v][lane]);
    return scratch_;
  }

  /// Adds to `costs_` what one factor costs at each label of one of its variables.
  void add_costs(ChainModel::Link link, bool capped) {
    const ChainModel::Term& term = model_.terms()[link.term];
    const ChainModel::Form& form = model_.form(term);
    if (!form.table.empty()) {
      const int stride = form.strides[link.position];
      const Integers first = entries_of(term) - labels_[model_.scope(term)[link.position]] * stride;
      for (std::size_t l = 0; l < costs_.size(); ++l)
        costs_[l] += weighted(look_up(&form.table[l * stride], first), term, capped);
      return;
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const std::span<Label> labels = labels_of(term, lane);
      for (Label& l = labels[link.position] = 0; l < std::ssize(costs_); ++l) {
        costs_[l][lane] += std::min(term.weight * form.cost(labels), capped ? term.cap : infinity);
      }
    }
  }

  /// Turns the factors' costs in `costs_` into weights, draws by them, and returns their sum. A chain that every label
  /// of the variable leaves forbidden goes by the unaries alone.
  Numbers draw(Variable v, double beta) {
    const std::span<const double> unaries = model_.unaries(v);
    Numbers least = Numbers::Constant(infinity);
    for (std::size_t l = 0; l < costs_.size(); ++l) least = least.min(costs_[l] = beta * costs_[l] + unaries[l]);
    if (least.maxCoeff() == infinity) [[unlikely]] {
      for (std::size_t l = 0; l < costs_.size(); ++l) costs_[l] = (least == infinity).select(unaries[l], costs_[l]);
      least = (least == infinity).select(std::ranges::min(unaries), least);
    }
    Numbers total = Numbers::Zero();
    for (Numbers& entry : costs_) {
      // Less the weight at the floor, so that a forbidden label weighs exactly 0.
      entry = ((least - entry).max(-600.0).exp() - 1e-250).max(0.0);
      total += entry;
    }
    const Numbers point = uniform() * total;
    Numbers below = Numbers::Zero();
    Integers drawn = Integers::Zero();
    for (std::size_t l = 0; l + 1 < costs_.size(); ++l) {
      below += costs_[l];
      for (int lane = 0; lane < lanes; ++lane) drawn[lane] += below[lane] <= point[lane] ? 1 : 0;
    }
    labels_[v] = drawn;
    return total;
  }

  const ChainModel& model_;
  std::vector<Integers> labels_;
  std::uint64_t counter_;
  std::vector<Numbers> costs_;
  std::vector<Label> scratch_;
};

}  // namespace quadrille::detail
