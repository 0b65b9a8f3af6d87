// Small models for the queries, with their whole distributions.
#pragma once

#include "quadrille/solve/query_options.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::queries {

using Model = FactorGraph<double>;
using Variables = std::vector<Variable>;

/// Every labelling that is allowed, with its probability.
struct Distribution {
  template <Cost T>
  explicit Distribution(const FactorGraph<T>& graph) : log_z(enumerate(graph).log_z) {
    for (Variable v = 0; v < graph.variable_count(); ++v) counts.push_back(graph.label_count(v));
    for_each_labelling(graph, [&](const Labels& labels) {
      if (const double energy = graph.energy(labels); energy < infinity)
        rows.emplace_back(labels, std::exp(-energy - log_z));
    });
  }

  [[nodiscard]] std::size_t place(Scope scope, const Labels& labels) const {
    std::size_t index = 0;
    for (const Variable v : scope) index = index * counts[v] + labels[v];
    return index;
  }

  [[nodiscard]] std::vector<double> joint(Scope scope) const {
    std::size_t size = 1;
    for (const Variable v : scope) size *= counts[v];
    std::vector<double> table(size);
    for (const auto& [labels, probability] : rows) table[place(scope, labels)] += probability;
    return table;
  }

  double log_z;
  Shape counts;
  std::vector<std::pair<Labels, double>> rows;
};

/// A model, some of its variables in random order, and perhaps evidence on another.
template <Cost T>
struct Case {
  Case(FactorGraph<T> model, unsigned seed) : graph(std::move(model)), observed(graph) {
    Dice dice(seed + 1);
    query = dice.permutation(graph.variable_count());
    if (!query.empty() && dice.chance(0.5)) {
      options.evidence = {{query.back(), dice.between(0, graph.label_count(query.back()) - 1)}};
      query.pop_back();
    }
    query.resize(dice.between(0, std::min(5, static_cast<int>(query.size()))));
    observe(observed, options.evidence);
  }

  FactorGraph<T> graph, observed;
  Variables query;
  QueryOptions options = {.threads = 1};
};

/// Twelve binary variables under potentials that are too wide to be listed, which share some of them.
inline Model wide_model(unsigned seed) {
  Model graph =
      random_model(seed, {.variables = 12, .min_labels = 2, .max_labels = 2, .factors = 4, .forbidden = 0.01});
  Dice dice(seed, 0.05);
  const Shape shape(11, 2);
  const std::array potentials = {graph.add_potential(dice.patterns(shape)), graph.add_potential(dice.polynomial(11)),
                                 graph.add_potential(LabelCost(11, 2, {1})),
                                 graph.add_potential(PnPotts(11, {-4, -3}, 2)),
                                 graph.add_potential(dice.deviations<Mixture>(shape, 2))};
  for (const unsigned kind : {seed % 5, seed % 5, seed / 5 % 5})
    graph.add_factor(potentials[kind], Scope(dice.permutation(12)).first(11), kind == 4 ? 1 : dice.weight());
  return graph;
}

template <class Check>
void for_each_case(Check check) {
  for (unsigned seed = 0; seed < model_count(100); ++seed) {
    CAPTURE(seed);
    check(Case(varied_model(seed), seed));
    if (seed % 2 == 0)
      check(Case(random_model<float>(seed / 2, {.variables = 7, .factors = 9, .forbidden = 0.04}), seed));
    if (seed % 5 == 0) check(Case(candidate_model(seed), seed));
    if (seed < 11) check(Case(wide_model(seed), seed));
  }
}

inline Status proved_status(const Distribution& truth) {
  return truth.rows.empty() ? Status::infeasible : Status::exact;
}

/// A potential that has sums of its own, and no form as tables: it counts the labels 1.
struct Counting {
  int size;
  [[nodiscard]] int arity() const { return size; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    return std::reduce(labels.begin(), labels.end());
  }
  void sum_messages(double weight, std::span<const double> in, std::span<double> out) const {
    for (int i = 0; i < size; ++i) {
      out[2 * i] = 0;
      for (int j = 0; j < size; ++j)
        out[2 * i] += j == i ? 0 : detail::SumProduct::merge(in[2 * j], in[2 * j + 1] + weight);
      out[2 * i + 1] = out[2 * i] + weight;
    }
  }
};

/// A small model, and a wide factor that only BP takes, which shares its variable 0. `plain` has that factor summed
/// out.
inline Model with_counting(Model small, Model& plain) {
  plain = small;
  plain.add_unary(0, 1, 0.5);
  plain.add_constant(-29 * std::log1p(std::exp(-0.5)));
  Variables scope = {0};
  while (scope.size() < 30) scope.push_back(small.add_variable(2));
  small.add_factor(small.add_potential(Counting{30}), scope, 0.5);
  return small;
}

}  // namespace quadrille::test::queries
