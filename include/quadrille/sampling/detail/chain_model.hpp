// A graph as Gibbs sampling reads it: each variable with its factors, and small potentials as tables.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "quadrille/graph/detail/solver.hpp"
#include "quadrille/graph/detail/variable_index.hpp"
#include "quadrille/potentials/detail/function_bank.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

/// Chains run in blocks, which visit the variables together.
inline constexpr int block_chains = 16;

/// What all chains share. The graph must outlive it.
QUADRILLE_ON_DEMAND
class ChainModel {
 public:
  /// What the factors of one potential share.
  struct Form {
    std::vector<double> table;                   ///< Empty for a wide potential,
    const ErasedPotential* potential = nullptr;  ///< which is asked instead,
    std::optional<FunctionBank> bank;            ///< unless each chain keeps the values of its functions.
    std::vector<int> strides;
    double least = infinity;
    double greatest = -infinity;  ///< Of the finite costs. For a wide potential both come from a few labellings.
  };

  /// Bytes of the model, and of each block of chains.
  struct Memory {
    double shared = 0, block = 0;
    bool banks = true;  ///< False where the values of all functions would be too many.
  };

  struct Term {
    std::size_t form;
    std::size_t scope;
    std::size_t values;  ///< Where those of its bank start.
    double weight;
    /// While a chain anneals, no cost is above this. A chain can then cross what is forbidden, or nearly so.
    double cap;
  };

  template <Cost T>
  [[nodiscard]] static Memory memory(const FactorGraph<T>& graph) {
    constexpr double most_values = 1 << 28;
    const GraphSize size(graph);
    double tables = 0;
    double banks = 0;
    double values = 0;
    std::vector<bool> met(graph.potential_count());
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      const Batch<T> batch = graph.batch(b);
      const auto [width, weights] = bank_sizes(batch.potential);
      values += 8 * block_chains * width * static_cast<double>(batch.size);
      if (met[static_cast<std::size_t>(batch.potential_id)]) continue;
      met[static_cast<std::size_t>(batch.potential_id)] = true;
      tables += sizeof(Form) + (is_tabulated(batch.potential) ? 8 * labelling_count(batch.potential.shape()) : 0);
      banks += 8 * weights;
    }
    const bool kept = values <= most_values;
    const double index = 12 * size.variables + sizeof(Term) * size.factors + 12 * size.uses;
    // Each chain holds its labels, and a cost for each label of the variable that it draws.
    const double chain = 4 * size.variables + 8.0 * graph.max_label_count();
    return {index + 8 * size.labels + tables + kept * banks, block_chains * chain + kept * values, kept};
  }

  /// Throws `LimitExceeded` past `limits::working_bytes`, and `Stopped` when the run ends.
  template <Cost T>
  ChainModel(const FactorGraph<T>& graph, Run& run) : constant_(graph.constant()) {
    const GraphSize size(graph);
    require_within(size.uses * 20, limits::working_bytes, "bytes for the scopes of a sampler");
    const bool banks = memory(graph).banks;
    unaries_ = all_unaries<double>(graph);
    label_starts_.resize(graph.variable_count() + 1, unaries_.size());
    for (Variable v = 0; v < graph.variable_count(); ++v) label_starts_[v] = graph.label_start(v);
    terms_.reserve(static_cast<std::size_t>(size.factors));
    scopes_.reserve(static_cast<std::size_t>(size.uses));
    std::vector<int> numbers(graph.potential_count(), -1);
    graph.for_each_factor([&](const Factor<T>& factor) {
      int& number = numbers[static_cast<std::size_t>(factor.potential_id)];
      if (number < 0) {
        number = static_cast<int>(forms_.size());
        run.tick(5.0 * static_cast<double>(forms_.emplace_back(form_of(factor.potential, banks)).table.size()));
      }
      run.tick(10.0 * static_cast<double>(factor.scope.size()));
      add_term(number, factor.scope, factor.weight);
    });
    uses_ = VariableIndex<>(graph.variable_count(), terms_.size(), [&](std::size_t t) {
      run.tick(20);
      return scope(terms_[t]);
    });
  }

  [[nodiscard]] Variable size() const { return static_cast<Variable>(label_starts_.size() - 1); }
  [[nodiscard]] double constant() const { return constant_; }
  [[nodiscard]] std::size_t label_start(Variable v) const { return label_starts_[v]; }
  [[nodiscard]] std::span<const double> unaries(Variable v) const {
    return std::span(unaries_).subspan(label_starts_[v], label_starts_[v + 1] - label_starts_[v]);
  }
  [[nodiscard]] std::span<const Term> terms() const { return terms_; }
  [[nodiscard]] const Form& form(const Term& term) const { return forms_[term.form]; }
  [[nodiscard]] Scope scope(const Term& term) const { return {scopes_.data() + term.scope, form(term).strides.size()}; }
  [[nodiscard]] std::span<const Use> uses(Variable v) const { return uses_[v]; }
  /// How many values of functions a block of chains keeps.
  [[nodiscard]] std::size_t value_count() const { return value_count_; }

  /// Whether the constant, a variable or a table forbids everything by itself.
  [[nodiscard]] bool plainly_infeasible() const {
    for (Variable v = 0; v < size(); ++v) {
      if (merge_all<MinSum>(unaries(v)) == infinity) return true;
    }
    const auto forbids_all = [](const Form& form) { return !form.table.empty() && form.least == infinity; };
    return constant_ == infinity || std::any_of(forms_.begin(), forms_.end(), forbids_all);
  }

 private:
  template <Cost T>
  [[nodiscard]] static bool is_tabulated(const PotentialView<T>& potential) {
    return potential.is_table() || labelling_count(potential.shape()) <= 1 << 14;
  }

  /// A bank pays where a pass over its functions is quicker than a call of the potential.
  template <Cost T>
  [[nodiscard]] static std::pair<double, double> bank_sizes(const PotentialView<T>& potential) {
    if (is_tabulated(potential)) return {0, 0};
    const Description& known = description(potential);
    if (known.kind != Description::Kind::envelope && known.functions > potential.arity()) return {0, 0};
    return FunctionBank::sizes(known, static_cast<double>(erased_of(potential)->total_labels()));
  }

  template <Cost T>
  [[nodiscard]] static Form form_of(const PotentialView<T>& potential, bool banks) {
    const std::span<const Label> shape = potential.shape();
    Form form;
    form.strides.resize(shape.size(), 1);
    std::vector<double> probed;
    if (is_tabulated(potential)) {
      form.table = potential.tabulate();
      for (std::size_t i = shape.size(); i-- > 1;) form.strides[i - 1] = form.strides[i] * shape[i];
    } else {
      form.potential = erased_of(potential);
      if (banks && bank_sizes(potential).first > 0) form.bank.emplace(*form.potential);
      std::vector<Label> labels(shape.size());
      for (std::size_t probe = 0; probe < 8; ++probe) {
        for (std::size_t i = 0; i < labels.size(); ++i)
          labels[i] = static_cast<Label>((probe + i * (probe / 2)) % shape[i]);
        probed.push_back(potential(labels));
      }
    }
    for (const double cost : form.table.empty() ? probed : form.table) {
      form.least = std::min(form.least, cost);
      if (cost < infinity) form.greatest = std::max(form.greatest, cost);
    }
    return form;
  }

  void add_term(std::size_t number, Scope scope, double weight) {
    constexpr double widest_range = 60;  // Past it a finite cost is as good as forbidden.
    constexpr double penalty = 12;       // For what is forbidden: e^12 such factors leave about one of them violated.
    const Form& form = forms_[number];
    double cap = penalty;
    if (form.least < infinity) cap += std::min(weight * form.greatest, weight * form.least + widest_range);
    if (form.table.empty()) cap += widest_range;
    terms_.push_back({number, scopes_.size(), value_count_, weight, cap});
    if (form.bank) value_count_ += block_chains * form.bank->width();
    scopes_.insert(scopes_.end(), scope.begin(), scope.end());
  }

  double constant_;
  std::vector<double> unaries_;
  std::vector<std::size_t> label_starts_;
  std::vector<Form> forms_;
  std::vector<Term> terms_;
  std::vector<Variable> scopes_;
  VariableIndex<> uses_;
  std::size_t value_count_ = 0;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
