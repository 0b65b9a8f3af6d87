// Sixteen Gibbs chains that visit the variables together, one chain to a vector lane.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/sampling/detail/chain_model.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// The distribution that a sweep leaves unchanged: exp(-unaries - beta x the factors' costs).
struct Target {
  double beta = 1;
  bool capped = false;  // Whether each factor's cost stops at its cap.
};

inline constexpr int block_chains = 16;

/// One value for each chain of a block.
template <class T>
using PerChain = std::array<T, block_chains>;

/// A loop of fixed length, which the compiler turns into vector code.
template <std::invocable<int> Value>
auto per_chain(const Value& value) {
  PerChain<decltype(value(0))> values;
  for (int chain = 0; chain < block_chains; ++chain) values[chain] = value(chain);
  return values;
}

class Chains {
 public:
  /// Draws each variable from its unaries alone. Blocks with different numbers are independent.
  Chains(const ChainModel& model, std::uint64_t seed, std::size_t number)
      : model_(model), labels_(model.size()), counter_(mix(mix(seed) + number)) {
    for (Variable v = 0; v < model.size(); ++v) {
      costs_.assign(model.unaries(v).size(), {});
      draw(v, 0);
    }
  }

  void start_from(const Labels& labels) {
    for (Variable v = 0; v < model_.size(); ++v) labels_[v].fill(labels[v]);
  }

  [[nodiscard]] Labels labels(int chain) const {
    Labels labelling(model_.size());
    for (Variable v = 0; v < model_.size(); ++v) labelling[v] = labels_[v][chain];
    return labelling;
  }

  /// Draws each variable in turn, given the others. With `tally`, each label's entry gains its conditional
  /// probabilities, weighted by `weights`; they vary less than the draws do.
  void sweep(Target target, std::span<double> tally = {}, const PerChain<double>& weights = {}) {
    for (Variable v = 0; v < model_.size(); ++v) {
      costs_.assign(model_.unaries(v).size(), {});
      for (const ChainModel::Link link : model_.links(v)) add_costs(link, target.capped);
      const PerChain<double> total = draw(v, target.beta);
      if (tally.empty()) continue;
      const auto shares = per_chain([&](int c) { return weights[c] / total[c]; });
      for (std::size_t l = 0; l < costs_.size(); ++l) {
        tally[model_.label_start(v) + l] += std::transform_reduce(shares.begin(), shares.end(), costs_[l].begin(), 0.0);
      }
    }
  }

  /// The sum of the factors' costs in each chain.
  [[nodiscard]] PerChain<double> factor_energy(bool capped) {
    PerChain<double> energy{};
    for (const ChainModel::Term& term : model_.terms()) {
      const ChainModel::Form& form = model_.form(term);
      add_weighted(form.table.empty() ? per_chain([&](int c) { return form.cost(labels_of(term, c)); })
                                      : look_up(form.table.data(), entries_of(term)),
                   term, capped, energy);
    }
    return energy;
  }

  [[nodiscard]] PerChain<double> energy() {
    PerChain<double> total = factor_energy(false);
    for (Variable v = 0; v < model_.size(); ++v) {
      total = per_chain([&](int c) { return total[c] + model_.unaries(v)[labels_[v][c]]; });
    }
    return per_chain([&](int c) { return total[c] + model_.constant(); });
  }

 private:
  /// SplitMix64 (Steele, Lea and Flood, 2014). It depends on a counter alone, so all chains draw at once.
  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31U);
  }

  /// In [0, 1).
  PerChain<double> uniform() {
    constexpr std::uint64_t step = 0x9E3779B97F4A7C15U;
    constexpr auto one = std::bit_cast<std::uint64_t>(1.0);
    const std::uint64_t first = counter_ += step * block_chains;
    return per_chain([first](int c) { return std::bit_cast<double>(mix(first + step * c) >> 12U | one) - 1; });
  }

  static PerChain<double> look_up(const double* table, const PerChain<int>& entries) {
    return per_chain([&](int c) { return table[entries[c]]; });
  }

  static void add_weighted(const PerChain<double>& costs, const ChainModel::Term& term, bool capped,
                           PerChain<double>& total) {
    const Doubles cap = broadcast(capped ? term.cap : infinity);
    const double weight = term.weight;
    for (std::size_t c = 0; c < block_chains; c += lanes<double>) {
      store(&total[c], load(&total[c]) + vmin(weight * load(&costs[c]), cap));
    }
  }

  [[nodiscard]] PerChain<int> entries_of(const ChainModel::Term& term) const {
    const Scope scope = model_.scope(term);
    PerChain<int> entries{};
    for (std::size_t i = 0; i < scope.size(); ++i) {
      entries = per_chain(
          [&, stride = model_.form(term).strides[i]](int c) { return entries[c] + labels_[scope[i]][c] * stride; });
    }
    return entries;
  }

  std::span<Label> labels_of(const ChainModel::Term& term, int chain) {
    scratch_.clear();
    for (const Variable v : model_.scope(term)) scratch_.push_back(labels_[v][chain]);
    return scratch_;
  }

  /// Adds to `costs_` what one factor costs at each label of one of its variables.
  void add_costs(ChainModel::Link link, bool capped) {
    const ChainModel::Term& term = model_.terms()[link.term];
    const ChainModel::Form& form = model_.form(term);
    if (!form.table.empty()) {
      const int stride = form.strides[link.position];
      const PerChain<Label>& own = labels_[model_.scope(term)[link.position]];
      const PerChain<int> entries = entries_of(term);
      const auto first = per_chain([&](int c) { return entries[c] - own[c] * stride; });
      for (std::size_t l = 0; l < costs_.size(); ++l)
        add_weighted(look_up(&form.table[l * stride], first), term, capped, costs_[l]);
      return;
    }
    for (int chain = 0; chain < block_chains; ++chain) {
      const std::span<Label> labels = labels_of(term, chain);
      for (Label label = 0; label < std::ssize(costs_); ++label) {
        labels[link.position] = label;
        costs_[label][chain] += std::min(term.weight * form.cost(labels), capped ? term.cap : infinity);
      }
    }
  }

  /// Turns the factors' costs in `costs_` into weights, draws by them, and returns their sum.
  PerChain<double> draw(Variable v, double beta) {
    const std::span<const double> unaries = model_.unaries(v);
    const double least_unary = std::ranges::min(unaries);
    const PerChain<double> points = uniform();
    PerChain<double> totals;
    PerChain<double> drawn;
    for (std::size_t c = 0; c < block_chains; c += lanes<double>) {
      const auto cost = [&](std::size_t l) { return beta * load(&costs_[l][c]) + unaries[l]; };
      Doubles least = broadcast(infinity);
      for (std::size_t l = 0; l < costs_.size(); ++l) least = vmin(least, cost(l));
      Doubles total = {};
      for (std::size_t l = 0; l < costs_.size(); ++l) {
        // A chain that every label leaves forbidden goes by the unaries alone.
        const Doubles weight = exp_of(least < infinity ? least - cost(l) : broadcast(least_unary - unaries[l]));
        store(&costs_[l][c], weight);
        total += weight;
      }
      const Doubles point = load(&points[c]) * total;
      Doubles below = {};
      Doubles label = {};
      for (std::size_t l = 0; l + 1 < costs_.size(); ++l) {
        below += load(&costs_[l][c]);
        label = below <= point ? label + 1 : label;
      }
      store(&totals[c], total);
      store(&drawn[c], label);
    }
    labels_[v] = per_chain([&](int c) { return static_cast<Label>(drawn[c]); });
    return totals;
  }

  const ChainModel& model_;
  std::vector<PerChain<Label>> labels_;
  std::uint64_t counter_;
  std::vector<PerChain<double>> costs_;
  std::vector<Label> scratch_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
