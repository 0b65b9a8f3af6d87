#include "quadrille/transform/simplify.hpp"

#include "quadrille/elimination/exact.hpp"
#include "quadrille/graph/evidence.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

TEST_CASE("a simplified graph keeps the answer to its query") {
  for (unsigned seed = 0; seed < 800; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph = varied_model(seed);
    const Truth truth = enumerate(graph);
    CHECK_CLOSE(enumerate(Simplified(graph, Query::sum).graph()).log_z, truth.log_z);

    const Simplified least(graph, Query::minimum);
    const Truth best = enumerate(least.graph());
    CHECK_CLOSE(best.energy, truth.energy);
    if (truth.energy == infinity) continue;
    CHECK_CLOSE(graph.energy(least.decode(best.labels)), truth.energy);

    const Simplified spread(graph, Query::marginals);
    check_marginals(spread.decode_marginals(enumerate(spread.graph()).marginals), truth.marginals);
  }
}

TEST_CASE("a wide list of patterns on both sides of its default keeps its minimum and its sum") {
  // All but a few variables are observed, so that the truth is that of a small list.
  constexpr int arity = 140;
  constexpr int free = 5;
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed, 0.1);
    const Label labels = 2 + static_cast<Label>(seed % 3 == 1);
    FactorGraph<double> small(free, labels);
    small.set_unaries(Dice(seed).costs(small.unaries().size()));
    const Patterns list = dice.patterns(Shape(free, labels));
    small.add_factor(small.add_potential(list), {0, 1, 2, 3, 4}, 2);

    FactorGraph<double> wide(arity, labels);
    std::vector<Label> rows(arity, 1);  // It never matches, and is above the default.
    std::vector<double> costs = {infinity};
    for (std::size_t q = 0; q < list.pattern_count(); ++q) {
      rows.resize(rows.size() + arity);
      for (int i = 0; i < free; ++i) rows[rows.size() - arity + 28 * i] = list.pattern(q)[i];
      costs.push_back(list.cost(q));
    }
    std::vector<Variable> scope(arity);
    for (Variable v = 0; v < arity; ++v) {
      scope[v] = v;
      for (Label l = 0; l < labels; ++l)
        wide.set_unary(v, l, v % 28 == 0 ? small.unary(v / 28, l) : l == 0 ? 0 : infinity);
    }
    wide.add_factor(wide.add_potential(Patterns(Shape(arity, labels), rows, costs, list.default_cost())), scope, 2);
    const Truth truth = enumerate(small);
    CHECK_CLOSE(exact_minimum(wide).energy, truth.energy);
    CHECK_CLOSE(exact_partition(wide).log_z, truth.log_z);
  }
}

TEST_CASE("repeated factors, and those between hubs, merge") {
  CHECK(Simplified(shapes::repeated(3000), Query::marginals).graph().factor_count() == 3);
  const FactorGraph<double> hubs = shapes::hubs(2000);
  const Simplified least(hubs, Query::minimum);
  CHECK(least.graph().variable_count() == 0);
  CHECK_CLOSE(hubs.energy(least.decode(Labels())), least.graph().constant());
  CHECK_CLOSE(least.graph().constant(), exact_minimum(hubs, {.simplify = false}).energy);
}

TEST_CASE("each rule of simplification removes its variables") {
  FactorGraph<double> graph = random_grid(1, 4, 4, 2);
  const auto left = [&](Query query) { return Simplified(graph, query).graph().variable_count(); };
  CHECK(left(Query::marginals) == 16);
  CHECK(left(Query::sum) == 12);  // The corners are links.

  SECTION("evidence, and the leaves that it makes") {
    observe(graph, {{1, 0}});
    CHECK(left(Query::marginals) == 14);
  }
  SECTION("a negated copy") {
    graph.add_factor(graph.add_potential(Table({2, 2}, {infinity, 0, 1, infinity})), {5, 10});
    CHECK(left(Query::marginals) == 15);
  }
  SECTION("a table that does not depend on a variable") {
    graph.add_factor(graph.add_potential(Table({2, 2, 2}, {0, 0, 1, 1, 1, 1, 0, 0})), {5, 10, graph.add_variable(2)});
    CHECK(left(Query::marginals) == 16);
  }
  SECTION("an unobserved child in a Bayesian network") {
    const FactorGraph<double> child = from_uai("BAYES 3 2 2 2 1 3 0 1 2 8 .1 .9 .3 .7 .6 .4 .25 .75");
    graph.add_factor(graph.add_potential(child.batch(0).potential), {0, 15, graph.add_variable(2)});
    CHECK(left(Query::sum) == 12);
  }
}

TEST_CASE("an overflow does not make a simplified graph infeasible") {
  FactorGraph<double> graph(2, 2);
  graph.set_unaries({1, 1e308, 1e308, 2});
  CHECK(Simplified(graph, Query::minimum).graph().constant() == 3);
  for (const double cost : {1e308, -1e308}) {
    graph.set_unaries({cost, cost, cost, cost});
    CHECK_ERROR(LimitExceeded, "overflows", Simplified(graph, Query::minimum));
  }
}

TEST_CASE("bad evidence and bad answers are refused") {
  FactorGraph<double> graph = random_grid(1, 3, 3, 2);
  const double before = graph.unary(0, 0);
  CHECK_ERROR(InvalidInput, "variable 9 is out of range", observe(graph, {{0, 1}, {9, 0}}));
  CHECK_ERROR(InvalidInput, "label 2 is out of range", observe(graph, {{0, 1}, {1, 2}}));
  CHECK(graph.unary(0, 0) == before);
  CHECK_ERROR(InvalidInput, "labels", Simplified(graph, Query::marginals).decode(Labels::Zero(1)));
  CHECK_ERROR(InvalidInput, "label counts", Simplified(graph, Query::marginals).decode_marginals({}));
  CHECK_ERROR(InvalidInput, "Query::marginals", Simplified(graph, Query::sum).decode_marginals({}));
  observe(graph, {{0, 1}, {0, 0}});
  CHECK(Simplified(graph, Query::sum).graph().constant() == infinity);
}

}  // namespace
}  // namespace quadrille::test
