// The steps of marginal MAP on models of tables, against enumeration: the bound, and the search by blocks.

#include <map>

#include "quadrille/solve/detail/queries/query_blocks.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::partial_sums {

constexpr int summed = 6, kept = 3;

struct Knot {
  explicit Knot(unsigned seed)
      : graph(random_model(seed, {.variables = summed + kept,
                                  .min_labels = 2,
                                  .max_labels = 2 + static_cast<int>(seed % 4 / 3),
                                  .factors = 18,
                                  .max_arity = 3,
                                  .forbidden = 0.03})),
        model(detail::renumbered(detail::tabulate(graph, Query::sum), detail::variable_range(0, summed + kept))) {
    for_each_labelling(graph, [&](const Labels& labels) {
      double& cost = costs.try_emplace({labels.data() + summed, labels.data() + summed + kept}, infinity).first->second;
      cost = detail::SumProduct::merge(cost, graph.energy(labels));
    });
  }

  FactorGraph<double> graph;
  detail::TableModel model;
  std::map<std::vector<int>, double> costs;  // For each labelling of the kept variables, -ln of its sum.
};

TEST_CASE("a partial sum is exact or a bound, for each labelling of the variables that it keeps") {
  int splits = 0;
  for (unsigned seed = 0; seed < model_count(30); ++seed) {
    const Knot knot(seed);
    for (const double terms : {1.0, 4.0, 16.0, infinity}) {
      CAPTURE(seed, terms);
      detail::Run run;
      detail::WorkMeter meter(run, "test", 1);
      detail::PartialSum sum(knot.model, summed, terms, meter);
      const bool exact = sum.exact();
      CHECK((exact || terms < infinity));
      splits += exact ? 0 : 1;
      const detail::TableModel rest = std::move(sum).rest();
      for (const auto& [labels, cost] : knot.costs)
        CHECK((close(detail::energy_of(rest, labels), cost) || (!exact && detail::energy_of(rest, labels) < cost)));
    }
  }
  CHECK(splits > 30);
}

TEST_CASE("blocks of query variables keep track of their cost, and one of all finds the best") {
  for (unsigned seed = 0; seed < model_count(30); ++seed) {
    CAPTURE(seed);
    const Knot knot(seed);
    detail::Run run;
    detail::Random random(seed);
    detail::QueryBlocks blocks(knot.model, summed, 1e4, random, run);
    detail::QueryBlocks<>::Choice choice{std::vector<int>(summed + kept)};
    const auto true_cost = [&] { return knot.costs.at({choice.labels.begin() + summed, choice.labels.end()}); };
    choice.cost = blocks.cost_of(choice.labels);
    CHECK_CLOSE(choice.cost, true_cost());
    if (choice.cost == infinity) continue;
    for (const auto& [labels, cost] : knot.costs) {
      std::vector<int> other(summed, static_cast<int>(seed % 2));
      other.insert(other.end(), labels.begin(), labels.end());
      if (random.below(4) == 0) blocks.recombine(choice, other, infinity);
    }
    CHECK_CLOSE(choice.cost, true_cost());
    for (const double size : {1, 2, kept}) {
      detail::QueryBlocks<>::Allowance allowance{1e6, size};
      blocks.sweep(choice, allowance);
      CHECK_CLOSE(choice.cost, true_cost());
    }
    CHECK(blocks.has_solved_all());
    for (const auto& [labels, cost] : knot.costs) CHECK(choice.cost <= cost + 1e-9);
  }
}

}  // namespace quadrille::test::partial_sums
