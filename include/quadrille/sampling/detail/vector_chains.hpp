// Sixteen Gibbs chains that visit the variables together, one chain to a vector lane.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "quadrille/core/detail/simd_math.hpp"
#include "quadrille/sampling/detail/chains.hpp"

QUADRILLE_BEGIN_KERNELS
namespace quadrille::detail::QUADRILLE_KERNELS {

/// A loop of fixed length, which the compiler turns into vector code.
template <std::invocable<int> Value>
auto per_chain(const Value& value) {
  PerChain<decltype(value(0))> values;
  for (int chain = 0; chain < block_chains; ++chain) values[chain] = value(chain);
  return values;
}

QUADRILLE_ON_DEMAND
class VectorChains final : public Chains {
  using Model = ChainModel<>;
  using Form = Model::Form;
  using Term = Model::Term;

 public:
  VectorChains(const Model& model, Random random, Run& run, int worker)
      : model_(model),
        random_(random),
        run_(run),
        worker_(worker),
        labels_(model.size()),
        values_(model.value_count()) {
    for (Variable v = 0; v < model.size(); ++v) {
      costs_.assign(model.unaries(v).size(), {});
      draw(v, {.beta = 0});
    }
  }

  void start_from(const Label* labels) override {
    for (Variable v = 0; v < model_.size(); ++v) labels_[v].fill(labels[v]);
  }

  [[nodiscard]] Labels labels(int chain) const override {
    Labels labelling(model_.size());
    for (Variable v = 0; v < model_.size(); ++v) labelling[v] = labels_[v][chain];
    return labelling;
  }

  void sweep(Target target, std::span<double> tally, const PerChain<double>& weights) override {
    evaluate_banks();
    for (Variable v = 0; v < model_.size(); ++v) {
      costs_.assign(model_.unaries(v).size(), {});
      move_in_banks(v, -1);
      for (const Use use : model_.uses(v)) add_costs(use, target.capped);
      const PerChain<double> total = draw(v, target);
      move_in_banks(v, 1);
      if (tally.empty()) continue;
      const auto shares = per_chain([&](int c) { return weights[c] / total[c]; });
      for (std::size_t l = 0; l < costs_.size(); ++l) {
        Doubles sum = {};
        for (std::size_t c = 0; c < block_chains; c += lanes<double>) sum += load(&shares[c]) * load(&costs_[l][c]);
        tally[model_.label_start(v) + l] += reduce_sum(sum);
      }
    }
  }

  [[nodiscard]] PerChain<double> factor_energy(bool capped) override {
    PerChain<double> energy{};
    for (const Term& term : model_.terms()) {
      const Form& form = model_.form(term);
      count(form.strides.size() * (form.table.empty() ? call_work : 1));
      add_weighted(form.table.empty() ? per_chain([&](int c) { return form.potential->cost(labels_of(term, c)); })
                                      : look_up(form.table.data(), entries_of(term)),
                   term, capped, energy);
    }
    return energy;
  }

  [[nodiscard]] PerChain<double> energy() override {
    PerChain<double> total = factor_energy(false);
    for (Variable v = 0; v < model_.size(); ++v) {
      total = per_chain([&](int c) { return total[c] + model_.unaries(v)[labels_[v][c]]; });
    }
    return per_chain([&](int c) { return total[c] + model_.constant(); });
  }

 private:
  /// Work is counted in look-ups of a table by all chains. A call of a potential takes so many for each variable.
  static constexpr std::size_t call_work = 16;

  void count(std::size_t work) {
    if ((unchecked_work_ += work) < 1 << 16) return;
    unchecked_work_ = 0;
    run_.check(worker_);
  }

  [[nodiscard]] double* values_of(const Term& term, int chain) {
    return &values_[term.values + chain * model_.form(term).bank->width()];
  }

  /// Afresh for each sweep, so that rounding does not build up.
  void evaluate_banks() {
    for (std::size_t t = 0; t < model_.terms().size() && !values_.empty(); ++t) {
      const Term& term = model_.terms()[t];
      const std::optional<FunctionBank>& bank = model_.form(term).bank;
      for (int chain = 0; bank && chain < block_chains; ++chain) {
        count(model_.scope(term).size());
        bank->evaluate(labels_of(term, chain), values_of(term, chain));
      }
    }
  }

  /// Takes a variable's labels out of the values of its factors' functions, or puts them in.
  void move_in_banks(Variable v, double sign) {
    if (values_.empty()) return;
    for (const Use use : model_.uses(v)) {
      const Term& term = model_.terms()[use.factor];
      const std::optional<FunctionBank>& bank = model_.form(term).bank;
      for (int chain = 0; bank && chain < block_chains; ++chain) {
        bank->add(values_of(term, chain), sign, use.position, labels_[v][chain], values_of(term, chain));
      }
    }
  }

  static PerChain<double> look_up(const double* table, const PerChain<int>& entries) {
    return per_chain([&](int c) { return table[entries[c]]; });
  }

  static void add_weighted(const PerChain<double>& costs, const Term& term, bool capped, PerChain<double>& total) {
    const Doubles cap = broadcast(capped ? term.cap : infinity);
    const double weight = term.weight;
    for (std::size_t c = 0; c < block_chains; c += lanes<double>) {
      store(&total[c], load(&total[c]) + vmin(weight * load(&costs[c]), cap));
    }
  }

  [[nodiscard]] PerChain<int> entries_of(const Term& term) const {
    const Scope scope = model_.scope(term);
    PerChain<int> entries{};
    for (std::size_t i = 0; i < scope.size(); ++i) {
      entries = per_chain(
          [&, stride = model_.form(term).strides[i]](int c) { return entries[c] + labels_[scope[i]][c] * stride; });
    }
    return entries;
  }

  std::span<Label> labels_of(const Term& term, int chain) {
    scratch_.clear();
    for (const Variable v : model_.scope(term)) scratch_.push_back(labels_[v][chain]);
    return scratch_;
  }

  /// Adds to `costs_` what one factor costs at each label of one of its variables.
  void add_costs(Use use, bool capped) {
    const Term& term = model_.terms()[use.factor];
    const Form& form = model_.form(term);
    if (!form.table.empty()) {
      count(costs_.size() + form.strides.size());
      const int stride = form.strides[use.position];
      const PerChain<Label>& own = labels_[model_.scope(term)[use.position]];
      const PerChain<int> entries = entries_of(term);
      const auto first = per_chain([&](int c) { return entries[c] - own[c] * stride; });
      for (std::size_t l = 0; l < costs_.size(); ++l)
        add_weighted(look_up(&form.table[l * stride], first), term, capped, costs_[l]);
      return;
    }
    count(costs_.size() * (form.bank ? form.bank->width() : call_work * form.strides.size()));
    if (form.bank) trial_.resize(form.bank->width());
    for (int chain = 0; chain < block_chains; ++chain) {
      const std::span<Label> labels = form.bank ? std::span<Label>() : labels_of(term, chain);
      for (Label label = 0; label < std::ssize(costs_); ++label) {
        if (form.bank) form.bank->add(values_of(term, chain), 1, use.position, label, trial_.data());
        if (!form.bank) labels[use.position] = label;
        const double cost = form.bank ? form.bank->cost(trial_.data()) : form.potential->cost(labels);
        costs_[label][chain] += std::min(term.weight * cost, capped ? term.cap : infinity);
      }
    }
  }

  /// Turns the factors' costs in `costs_` into weights, draws by them, and returns their sum.
  PerChain<double> draw(Variable v, Target target) {
    count(8 * costs_.size());
    const std::span<const double> unaries = model_.unaries(v);
    const double least_unary = merge_all<MinSum>(unaries);
    const PerChain<double> points = per_chain([&](int) { return random_.uniform(); });
    PerChain<double> totals;
    PerChain<double> drawn;
    for (std::size_t c = 0; c < block_chains; c += lanes<double>) {
      const auto cost = [&](std::size_t l) { return target.beta * load(&costs_[l][c]) + unaries[l]; };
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

  const Model& model_;
  Random random_;
  Run& run_;
  int worker_;
  std::size_t unchecked_work_ = 0;
  std::vector<PerChain<Label>> labels_;
  std::vector<PerChain<double>> costs_;
  std::vector<double> values_, trial_;
  std::vector<Label> scratch_;
};

}  // namespace quadrille::detail::QUADRILLE_KERNELS
QUADRILLE_END_KERNELS

namespace quadrille::detail::QUADRILLE_ISA {

template <std::size_t Bytes>
std::unique_ptr<Chains> ChainKernels<Bytes>::make(const ChainModel<>& model, Random random, Run& run, int worker) {
  return std::unique_ptr<Chains>(new VectorChains<ChainKernels>(model, random, run, worker));
}

}  // namespace quadrille::detail::QUADRILLE_ISA
