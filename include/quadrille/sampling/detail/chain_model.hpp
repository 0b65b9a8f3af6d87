// A graph as Gibbs sampling reads it: each variable with its factors, and small potentials as tables.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <unordered_map>
#include <vector>

#include "quadrille/graph/factor_graph.hpp"

namespace quadrille::detail::QUADRILLE_ISA {

class ChainModel {
 public:
  /// What a batch of factors shares.
  struct Form {
    std::vector<double> table;                           // Empty for a wide potential,
    std::function<double(std::span<const Label>)> cost;  // which is asked instead.
    std::vector<int> strides;
    double least = infinity;
    double greatest = -infinity;  // Of the finite costs. For a wide potential both come from a few labellings.
  };

  struct Term {
    std::size_t form;
    std::size_t scope;
    double weight;
    /// While a chain anneals, no cost is above this. A chain can then cross what is forbidden, or nearly so.
    double cap;
  };

  struct Link {
    std::size_t term;
    std::size_t position;
  };

  /// The graph must outlive this. Throws `LimitExceeded` past `limits::working_bytes`.
  template <Cost T>
  explicit ChainModel(const FactorGraph<T>& graph)
      : constant_(graph.constant()), unaries_(graph.unaries().begin(), graph.unaries().end()) {
    for (Variable v = 0; v < graph.variable_count(); ++v)
      label_starts_.push_back(label_starts_.back() + graph.label_count(v));
    double links = 0;
    for (std::size_t b = 0; b < graph.batch_count(); ++b) {
      links += static_cast<double>(graph.batch(b).size) * graph.batch(b).potential.arity();
    }
    require_within(links * (sizeof(Link) + sizeof(Variable)), limits::working_bytes,
                   "bytes for the scopes of a sampler");
    std::unordered_map<PotentialId, std::size_t> known;
    graph.for_each_factor([&](const Factor<T>& factor) {
      const auto [entry, fresh] = known.try_emplace(factor.potential_id, forms_.size());
      if (fresh) forms_.push_back(form_of(factor.potential));
      add_term(entry->second, factor.scope, factor.weight);
    });
    link();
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
  [[nodiscard]] std::span<const Link> links(Variable v) const {
    return {links_.data() + link_starts_[v], links_.data() + link_starts_[v + 1]};
  }

  /// Whether the constant, a variable or a table forbids everything by itself.
  [[nodiscard]] bool plainly_infeasible() const {
    for (Variable v = 0; v < size(); ++v) {
      if (std::ranges::min(unaries(v)) == infinity) return true;
    }
    const auto forbids_all = [](const Form& form) { return !form.table.empty() && form.least == infinity; };
    return constant_ == infinity || std::ranges::any_of(forms_, forbids_all);
  }

 private:
  template <Cost T>
  static Form form_of(const PotentialView<T>& potential) {
    constexpr double most_tabulated = 1 << 14;
    const std::span<const Label> shape = potential.shape();
    Form form{.table = {}, .cost = {}, .strides = std::vector<int>(shape.size())};
    std::vector<double> seen;
    if (potential.is_table() || labelling_count(shape) <= most_tabulated) {
      seen = form.table = potential.tabulate();
      std::exclusive_scan(shape.rbegin(), shape.rend(), form.strides.rbegin(), 1, std::multiplies());
    } else {
      form.cost = potential;
      std::vector<Label> labels(shape.size());
      for (std::size_t probe = 0; probe < 8; ++probe) {
        for (std::size_t i = 0; i < labels.size(); ++i)
          labels[i] = static_cast<Label>((probe + i * (probe / 2)) % shape[i]);
        seen.push_back(potential(labels));
      }
    }
    for (const double cost : seen) {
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
    terms_.push_back({number, scopes_.size(), weight, cap});
    scopes_.insert(scopes_.end(), scope.begin(), scope.end());
  }

  void link() {
    link_starts_.resize(label_starts_.size());
    for (const Variable v : scopes_) ++link_starts_[v];
    std::partial_sum(link_starts_.begin(), link_starts_.end(), link_starts_.begin());
    links_.resize(scopes_.size());
    for (std::size_t t = 0; t < terms_.size(); ++t) {
      const Scope variables = scope(terms_[t]);
      for (std::size_t i = 0; i < variables.size(); ++i) links_[--link_starts_[variables[i]]] = {t, i};
    }
  }

  double constant_;
  std::vector<double> unaries_;
  std::vector<std::size_t> label_starts_ = {0};
  std::vector<Form> forms_;
  std::vector<Term> terms_;
  std::vector<Variable> scopes_;
  std::vector<Link> links_;
  std::vector<std::size_t> link_starts_;
};

}  // namespace quadrille::detail::QUADRILLE_ISA
