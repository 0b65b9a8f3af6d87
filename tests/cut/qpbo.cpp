#include "quadrille/cut/qpbo.hpp"

#include "quadrille/cut/detail/roof_dual.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

/// A dense spin glass with weak fields, of which QPBO labels little.
FactorGraph<double> frustrated_model(unsigned seed, int variables, int edges) {
  Dice dice(seed, 0.04);
  FactorGraph<double> graph(variables, 2);
  for (Variable v = 0; v < variables; ++v) graph.set_unary(v, dice.between(0, 1), dice.finite_cost() / 2);
  for (int e = 0; e < edges; ++e) {
    const Variable u = dice.between(0, variables - 1);
    const Variable v = (u + dice.between(1, std::min(variables - 1, 12))) % variables;
    const double a = dice.cost();
    const double b = dice.chance(0.7) && a < infinity ? a : dice.cost();
    graph.add_factor(graph.add_potential(dice.chance(0.5) ? Table({2, 2}, {a, 0, 0, b}) : Table({2, 2}, {0, a, b, 0})),
                     {u, v});
  }
  return graph;
}

void check_qpbo_claims(const FactorGraph<double>& graph, const QpboSolution& found) {
  double least = infinity;
  double least_agreeing = infinity;
  for_each_labelling(graph, [&](const Labels& labels) {
    const double energy = graph.energy(labels);
    least = std::min(least, energy);
    if ((found.persistent < 0 || found.persistent == labels).all()) least_agreeing = std::min(least_agreeing, energy);
  });
  CHECK_CLOSE(least_agreeing, least);
  CHECK((found.status == Status::infeasible) == (least == infinity));
  if (least == infinity) return;
  CHECK(found.energy == graph.energy(found.labels));
  CHECK((found.lower_bound <= least || close(found.lower_bound, least)));
  if (found.status == Status::exact) CHECK_CLOSE(found.energy, least);
  if ((found.persistent >= 0).all()) CHECK(found.status == Status::exact);
}

}  // namespace

TEST_CASE("what QPBO, QPBOP and QPBOI claim is true") {
  std::int64_t labelled = 0;
  std::int64_t probed = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph =
        seed % 5 < 2 ? random_model(seed, {.variables = 7, .max_labels = 2, .factors = 12, .max_arity = 2})
                     : frustrated_model(seed, 8, 10 + static_cast<int>(seed % 17));
    const QpboSolution plain = qpbo(graph, {.seed = seed});
    const QpboSolution probing = qpbo(graph, {.probe = true});
    const QpboSolution improving = qpbo(graph, {.improve = true, .seed = seed});
    for (const QpboSolution* found : {&plain, &probing, &improving}) {
      check_qpbo_claims(graph, *found);
      if (found->energy < infinity) CHECK((found->persistent < 0 || found->persistent == found->labels).all());
    }
    CHECK((probing.lower_bound >= plain.lower_bound || close(probing.lower_bound, plain.lower_bound)));
    CHECK(improving.energy <= plain.energy);
    labelled += (plain.persistent >= 0).count();
    probed += (probing.persistent >= 0).count();
  }
  CHECK(probed > labelled + 600);
}

TEST_CASE("probing keeps small costs apart from huge ones") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    FactorGraph<double> graph = frustrated_model(seed, 8, 14);
    Dice dice(seed);
    for (int k = 0; k < 6; ++k) {
      const std::vector<int> order = dice.permutation(8);
      const Table table({2, 2}, detail::corner(dice.between(0, 1), dice.between(0, 1), seed % 4 < 2 ? 1e20 : 1e12));
      graph.add_factor(graph.add_potential(table), {order[0], order[1]});
    }
    check_qpbo_claims(graph, qpbo(graph, {.probe = true}));
  }
}

TEST_CASE("the bound of QPBO is the least half-integral energy") {
  for (unsigned seed = 0; seed < 120; seed += 3) {
    constexpr int variables = 5;
    Dice dice(seed);
    Qpbf<double> function(variables);
    FactorGraph<double> relaxed(variables, 3);  // label 2 is one half
    for (Variable u = 0; u < variables; ++u) {
      const double field = dice.finite_cost();
      function.add_unary(u, 0, field);
      relaxed.set_unary(u, 1, field);
      relaxed.set_unary(u, 2, field / 2);
      for (Variable v = 0; v < u; ++v) {
        // In two parts, one of them turned round, which QPBO must add up first.
        const std::vector<double> a = dice.costs(4);
        const std::vector<double> b = dice.costs(4);
        function.add_pairwise(u, v, {a[0], a[1], a[2], a[3]});
        function.add_pairwise(v, u, {b[0], b[2], b[1], b[3]});
        const PairCosts c = {a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]};
        const Table table({3, 3}, {c[0], c[1], (c[0] + c[1]) / 2, c[2], c[3], (c[2] + c[3]) / 2, (c[0] + c[2]) / 2,
                                   (c[1] + c[3]) / 2, std::min(c[0] + c[3], c[1] + c[2]) / 2});
        relaxed.add_factor(relaxed.add_potential(table), {u, v});
      }
    }
    CHECK_CLOSE(qpbo(function).lower_bound, enumerate(relaxed).energy);
  }
}

TEST_CASE("QPBO never makes its start worse, and repeats itself") {
  const FactorGraph<double> graph = frustrated_model(9, 400, 1200);
  const QpboSolution first = qpbo(graph, {.improve = true, .max_iterations = 2});
  CHECK(first.stop == Stop::iterations);
  CHECK(first.energy < qpbo(graph).energy);
  CHECK((qpbo(graph, {.improve = true, .max_iterations = 2}).labels == first.labels).all());
  CHECK(qpbo(graph, {.initial_labels = first.labels}).energy <= first.energy);
  CHECK(qpbo(graph, {.probe = true, .initial_labels = first.labels}).energy <= first.energy);

  const QpboSolution hurried = qpbo(graph, {.probe = true, .improve = true, .time_limit = 0});
  CHECK(hurried.stop == Stop::time);
  CHECK(hurried.energy == graph.energy(hurried.labels));
  CHECK(hurried.lower_bound <= first.energy);
}

TEST_CASE("QPBO solves again after the unaries change") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed, 0.2);
    FactorGraph<double> graph = frustrated_model(seed, 7, 9);
    Qpbo solver(graph);
    for (int round = 0; round < 6; ++round) {
      const QpboSolution again = solver.run({.probe = round == 2});
      check_qpbo_claims(graph, again);
      if (round != 2) CHECK_CLOSE(again.lower_bound, qpbo(graph).lower_bound);
      const Variable v = dice.between(0, 6);
      for (Label l = 0; l < 2; ++l) graph.set_unary(v, l, dice.chance(0.2) ? 1e20 : dice.cost());
      if (round == 3) graph.add_factor(graph.add_potential(Potts(2)), {0, 1});
    }
  }
}

TEST_CASE("a roof dual that is changed many times has the sides of a fresh one, on lists and on a grid") {
  constexpr detail::FlowId side = 48;
  for (unsigned seed = 0; seed < model_count(6); ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    detail::RoofDual unsolved(side * side);
    const auto field = [&] { return 1.0 * std::max(0, dice.between(-4, 2 + static_cast<int>(seed % 7))); };
    for (detail::FlowId v = 0; v + side < side * side; ++v) {
      unsolved.add_unary(v, field(), field());
      for (const detail::FlowId step : {1U, side}) {
        unsolved.add_edge(v, 2 * (v + step) + (dice.chance(0.2) ? 1 : 0), dice.between(0, 4), dice.between(0, 4));
      }
    }
    detail::Run run;
    detail::StopCheck should_stop(run, {});
    std::array kept = {unsolved, unsolved};
    kept[1].flow().allow_grid(infinity);
    for (int round = 0; round < 12; ++round) {
      detail::RoofDual fresh = unsolved;
      fresh.solve(should_stop);
      for (detail::RoofDual& dual : kept) {
        CHECK(dual.solve(should_stop) == detail::FlowOutcome::maximal);
        CHECK_CLOSE(dual.bound(), fresh.bound());
        int wrong = 0;
        for (detail::FlowId v = 0; v < dual.size(); ++v) wrong += dual.flow().side(v) != fresh.flow().side(v) ? 1 : 0;
        CHECK(wrong == 0);
      }
      for (int k = round % 2 == 0 ? 1 : 200; k > 0; --k) {
        const auto v = static_cast<detail::FlowId>(dice.between(0, side * side - 1));
        const std::array costs = {5 * field(), 5 * field()};
        for (detail::RoofDual* dual : {&unsolved, &kept[0], &kept[1]}) dual->flow().costs(v) = costs;
      }
    }
    CHECK(kept[1].flow().is_grid());
    CHECK(!kept[0].flow().is_grid());
  }
}

TEST_CASE("QPBO on the cases that broke other libraries") {
  SECTION("ties decoded one by one") {
    Qpbf<float> function(2);
    function.add_pairwise(0, 1, {1, 0, 0, 1});
    CHECK(qpbo(function).energy == 0);
    CHECK(qpbo(function).status == Status::exact);
  }
  SECTION("inf - inf, and 1e20 beside 1") {
    for (const double huge : {infinity, 1e20}) {
      Qpbf<double> function(2);
      function.add_unary(0, huge, 0);
      function.add_unary(1, 0, 1);
      function.add_pairwise(0, 1, {0, 3, 3, 0});
      const QpboSolution found = qpbo(function);
      CHECK((found.persistent == 1).all());
      CHECK(found.energy == 1);
      CHECK(found.lower_bound == 1);
    }
  }
  SECTION("frustration") {
    Qpbf<double> triangle(3);
    for (Variable v = 0; v < 3; ++v) triangle.add_pairwise(v, (v + 1) % 3, {1, 0, 0, 1});
    CHECK((qpbo(triangle).persistent == -1).all());
    CHECK(qpbo(triangle).lower_bound == 0);
    CHECK(qpbo(triangle, {.improve = true}).energy == 1);
  }
  SECTION("impossible evidence") {
    Qpbf<double> function(2);
    function.add_pairwise(0, 1, {0, infinity, infinity, 0});
    function.add_unary(0, 0, infinity);
    function.add_unary(1, infinity, 0);
    CHECK(qpbo(function).status == Status::infeasible);
  }
  SECTION("zero times infinity, and no variables") {
    FactorGraph<float> graph(3, 2);
    graph.add_factor(graph.add_potential(Table({2, 2}, {infinity, infinity, infinity, infinity})), {0, 1}, 0);
    graph.add_factor(graph.add_potential(PnPotts(3, {0, 0}, infinity)), {0, 1, 2}, 0);
    CHECK(qpbo(graph).energy == 0);
    CHECK(qpbo(FactorGraph<double>(), {.probe = true}).status == Status::exact);
  }
}

TEST_CASE("QPBO refuses what it cannot take, by name") {
  FactorGraph<double> graph(3, 2);
  CHECK_ERROR(InvalidInput, "expected 3 labels", qpbo(graph, {.initial_labels = Labels::Zero(2)}));
  graph.add_factor(graph.add_potential(PnPotts(3, {0, 0}, 1)), {0, 1, 2});
  CHECK_ERROR(Unsupported, "factor 0 (pn-potts on 3 variables): transform", qpbo(graph));
  graph.add_factor(graph.add_potential(Table({3}, {0, 1, 2})), {graph.add_variable(3)});
  CHECK_ERROR(Unsupported, "variable 3 of factor 1", qpbo(graph));
}

}  // namespace quadrille::test
