#include "quadrille/transform/multilabel.hpp"

#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

/// Switching variables do not touch each other, so each takes its best label on its own.
double least_over_switches(const MultilabelGraph& reduced, const Labels& x) {
  const FactorGraph<double>& graph = reduced.graph;
  std::vector<double> costs(graph.unaries().begin(), graph.unaries().end());
  double total = graph.constant();
  graph.for_each_factor([&](const Factor<double>& f) {
    REQUIRE(f.scope.size() <= 2);
    std::vector<Label> labels;
    for (const Variable v : f.scope) labels.push_back(v < x.size() ? x[v] : 0);
    const Variable z = f.scope.back();
    if (z < x.size()) total += f.weight * f.potential(labels);
    for (labels.back() = 0; z >= x.size() && labels.back() < graph.label_count(z); ++labels.back()) {
      costs[graph.label_start(z) + labels.back()] += f.weight * f.potential(labels);
    }
  });
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    const std::span<const double> own = std::span(costs).subspan(graph.label_start(v), graph.label_count(v));
    total += v < x.size() ? own[x[v]] : std::ranges::min(own);
  }
  return total;
}

template <Cost T>
void check_multilabel(const FactorGraph<T>& graph) {
  const MultilabelGraph reduced = to_multilabel(graph);
  for_each_labelling(graph, [&](const Labels& x) { CHECK_CLOSE(least_over_switches(reduced, x), graph.energy(x)); });
}

}  // namespace

TEST_CASE("the multi-label graph gives each labelling its energy") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    check_multilabel(random_model<double>(seed, {.variables = 5}));
    check_multilabel(random_model<float>(seed, {.variables = 4}));
  }
}

TEST_CASE("the multi-label graph of stencils gives each labelling its energy") {
  Dice dice(1);
  const Grid grid(2, 4);
  FactorGraph<float> graph(grid.size(), 2);
  graph.add_factors(graph.add_potential(dice.deviations(Shape(4, 2), 3)), grid.windows(2, 2), {0.5, 0, 2});
  graph.add_factors(graph.add_potential(Potts(2)), grid.pairs({1, -1}), 0.25);
  check_multilabel(graph);
  CHECK(to_multilabel(graph).graph.variable_count() == 10);
}

TEST_CASE("the multi-label graph keeps a listed cost above the default, and a steep cubic") {
  FactorGraph<double> listed(3, 2);
  listed.add_factor(listed.add_potential(Patterns({2, 2, 2}, {0, 0, 0}, {9}, 1)), {0, 1, 2});
  CHECK(least_over_switches(to_multilabel(listed), Labels{{0, 0, 0}}) == 9);

  FactorGraph<double> cubic(3, 2);
  cubic.set_unaries({0, -4, 0, -3, 0, -4});
  cubic.add_factor(cubic.add_potential(Patterns({2, 2, 2}, {1, 1, 1}, {10}, 0)), {0, 1, 2});
  const MultilabelGraph reduced = to_multilabel(cubic);
  const Truth truth = enumerate(reduced.graph);
  CHECK(truth.energy == -8);
  CHECK((reduced.decode(truth.labels) == Labels{{1, 0, 1}}).all());
}

TEST_CASE("all spokes of a P^n clique share one table") {
  FactorGraph<float> graph(2000, 20);
  graph.add_factors(graph.add_potential(PnPotts(2000, Eigen::ArrayXd::Zero(20), 5, 0.1)), Grid(40, 50).windows(40, 50));
  CHECK(to_multilabel(graph).graph.potential_count() == 1);
}

TEST_CASE("the multi-label transformation refuses a large table by name") {
  FactorGraph<float> graph(17, 2);
  graph.add_factors(graph.add_potential(Table(Shape(17, 2), Eigen::ArrayXd::Zero(1 << 17))),
                    Grid(1, 17).windows(1, 17));
  CHECK_ERROR(LimitExceeded, "factor 0 (table on 17 variables)", to_multilabel(graph));
}

TEST_CASE("the multi-label transformation does not let a finite cost overflow") {
  FactorGraph<double> graph(3, 2);
  graph.add_factor(graph.add_potential(Patterns({2, 2, 2}, {1, 1, 1}, {0}, 1e308)), {0, 1, 2}, 2);
  CHECK_ERROR(LimitExceeded, "overflows", to_multilabel(graph));
}

}  // namespace quadrille::test
