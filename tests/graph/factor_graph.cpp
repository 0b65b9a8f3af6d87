#include "quadrille/graph/convert.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {

TEST_CASE("an unsorted scope runs its last variable fastest") {
  FactorGraph<double> graph;
  graph.add_variable(2);
  graph.add_variable(3);
  graph.add_factor(graph.add_potential(Table({3, 2}, {1, 2, 3, 9, 5, 4})), {1, 0}, 2);
  graph.add_constant(0.5);
  CHECK(graph.energy(Labels{{1, 1}}) == 18.5);
  CHECK(graph.energy(Labels{{0, 2}}) == 10.5);
}

TEST_CASE("a factor of weight 0 costs 0 even where it is infinite") {
  FactorGraph<float> graph(2, 2);
  graph.add_factor(graph.add_potential(Table({2, 2}, {infinity, 1, 1, 1})), {0, 1}, 0);
  CHECK(graph.energy(Labels{{0, 0}}) == 0);
  graph.for_each_factor([](const Factor<float>&) { FAIL("a factor that is switched off was visited"); });
}

TEST_CASE("energies of a float graph are summed in double") {
  FactorGraph<float> graph(2, 1);
  graph.set_unaries({std::pow(2.0, 40), 0.25});
  CHECK(graph.energy(Labels{{0, 0}}) == std::pow(2.0, 40) + 0.25);
}

TEST_CASE("a square image is never transposed") {
  const Image<double> image{{0, 1, 2}, {3, 4, 5}, {6, 7, 8}};
  const Eigen::ArrayXXf by_columns = image.cast<float>();
  std::vector<double> spaced(18);
  for (int k = 0; k < 9; ++k) spaced[2 * k] = k;
  const Eigen::Map<const Image<double>, 0, Eigen::Stride<6, 2>> strided(spaced.data(), 3, 3);
  const Grid grid(3, 3);
  FactorGraph<float> graph(grid.size(), 3);
  graph.set_unaries(grid, 0, image);
  graph.set_unaries(grid, 1, by_columns);
  graph.set_unaries(grid, 2, strided);
  FactorGraph<float> by_rows(3, 3);
  by_rows.set_unaries(by_columns.matrix());
  for (Variable v = 0; v < 9; ++v) {
    for (Label l = 0; l < 3; ++l) CHECK(graph.unary(v, l) == static_cast<float>(v));
    CHECK(by_rows.unary(v / 3, v % 3) == static_cast<float>(v));
  }
  CHECK(grid.image(Labels::LinSpaced(9, 0, 8))(0, 2) == 2);
}

TEST_CASE("a stencil has a factor at each site where its offsets land inside") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Shape extents = {seed % 2 == 0 ? 1 : dice.between(1, 4), dice.between(1, 6), dice.between(1, 7)};
    const int skipped = seed % 2 == 0 ? 1 : 0;
    const Grid grid(3, {extents.begin() + skipped, extents.end()});
    const int step = dice.between(1, 3);
    std::vector<std::array<int, 3>> offsets;
    std::vector<int> flat;
    for (int i = 0; i < 3; ++i) {
      offsets.push_back({skipped == 1 ? 0 : dice.between(-1, 1), dice.between(-2, 2), i - static_cast<int>(seed % 4)});
      flat.insert(flat.end(), offsets.back().begin() + skipped, offsets.back().end());
    }
    std::vector<Variable> expected;
    std::vector<Label> site(3, 0);
    for (bool more = true; more; more = detail::next_labelling(site, extents)) {
      bool inside = std::ranges::all_of(site, [&](int c) { return c % step == 0; });
      for (const auto& offset : offsets) {
        for (int d = 0; d < 3; ++d) inside = inside && site[d] + offset[d] >= 0 && site[d] + offset[d] < extents[d];
      }
      for (const auto& o : offsets) {
        if (inside)
          expected.push_back(3 + ((site[0] + o[0]) * extents[1] + site[1] + o[1]) * extents[2] + site[2] + o[2]);
      }
    }
    FactorGraph<double> graph(3 + grid.size(), 2);
    graph.add_factors(graph.add_potential(dice.table({2, 2, 2})), Stencil(grid, flat, step));
    std::vector<Variable> found;
    graph.for_each_factor([&](const Factor<double>& f) { found.insert(found.end(), f.scope.begin(), f.scope.end()); });
    CHECK(found == expected);
  }
}

TEST_CASE("a stencil takes a weight for each site") {
  const Grid grid(2, 3);
  FactorGraph<double> graph(grid.size(), 2);
  graph.add_factors(graph.add_potential(Potts(2)), grid.pairs({0, 1}), Eigen::ArrayXXd{{1, 2}, {4, 8}});
  CHECK(graph.energy(Labels{{0, 0, 1, 1, 0, 0}}) == 6);
  CHECK(grid.windows(2, 2).size() == 2);
}

TEST_CASE("a copy through the graph concept has the same energies") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    FactorGraph<float> graph = random_model<float>(seed, {.variables = 5});
    graph.add_factor(graph.add_potential(Table({}, {1.5})), {}, 2);
    const FactorGraph<double> copy = to_factor_graph<double>(graph);
    for_each_labelling(graph, [&](const Labels& x) { CHECK(copy.energy(x) == graph.energy(x)); });
  }
}

TEST_CASE("an argument may live in the graph that it is added to") {
  FactorGraph<double> graph(12, 2);
  const PotentialId table = graph.add_potential(Table({2, 2}, {0, 1, 2, 4}));
  graph.add_factors(table, Grid(3, 4).pairs({0, 1}), std::vector<double>(9, 0.5));
  graph.add_factors(table, {0, 5, 5, 7}, {1, 3});
  const Labels ones = Labels::Ones(12);
  for (int copies = 2; copies < 40; ++copies) {
    graph.add_factors(table, *graph.batch(0).stencil, graph.batch(0).weights);
    graph.add_factors(graph.add_potential(graph.batch(0).potential), graph.batch(1).scopes, graph.batch(1).weights);
    CHECK(graph.energy(ones) == copies * (18 + 16));
  }
}

TEST_CASE("unaries and weights are never taken in the wrong shape") {
  FactorGraph<double> graph(6, 2);
  graph.set_unaries({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  graph.set_unaries(Eigen::Map<const Eigen::ArrayXXd>(graph.unaries().data(), 6, 2));
  CHECK(detail::all_unaries<double>(graph) == std::vector<double>{0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11});

  graph.add_factors(graph.add_potential(Table({2}, {0, 1})), Grid(2, 3).windows(1, 1));
  CHECK_ERROR(InvalidInput, "expected 3 columns", graph.set_weights(0, Eigen::ArrayXXd::Ones(3, 2)));

  graph.add_variable(3);
  CHECK_ERROR(InvalidInput, "expected 15 values", graph.set_unaries(Eigen::ArrayXXd(7, 0)));
}

TEST_CASE("a first variable and one extent make a grid of one dimension") {
  const Grid line(5, {10});
  CHECK(line.size() == 10);
  FactorGraph<double> graph(15, 2);
  graph.add_factors(graph.add_potential(Potts(2)), line.pairs({1}));
  CHECK((graph.factor_count() == 9 && graph.batch(0).variable(0, 0) == 5));
}

TEST_CASE("bad structure is named, and leaves the graph unchanged") {
  FactorGraph<float> graph(4, 2);
  graph.add_variable(3);
  const PotentialId potts = graph.add_potential(Potts(2));
  const PotentialId triple = graph.add_potential(PnPotts(3, {0, 0}, 1));
  graph.add_factor(potts, {0, 1});
  const double nan = std::nan("");
  CHECK_ERROR(InvalidInput, "factor 1: variable 9 is out of range", graph.add_factor(potts, {0, 9}));
  CHECK_ERROR(InvalidInput, "variable -1 is out of range", graph.add_factor(potts, {-1, 0}));
  CHECK_ERROR(InvalidInput, "factor 2: variable 3 is twice", graph.add_factors(potts, {0, 2, 3, 3}));
  CHECK_ERROR(InvalidInput, "variable 2 is twice", graph.add_factor(triple, {2, 0, 2}));
  CHECK_ERROR(InvalidInput, "variable 4 has 3 labels", graph.add_factor(potts, {0, 4}));
  CHECK_ERROR(InvalidInput, "variable 4 has 3 labels", graph.add_factors(potts, Grid(1, 5).pairs({0, 1})));
  CHECK_ERROR(InvalidInput, "scope has 3 variables", graph.add_factor(potts, {0, 1, 2}));
  CHECK_ERROR(InvalidInput, "potential 7 is out of range", graph.add_factor(PotentialId{7}, {0, 1}));
  CHECK_ERROR(InvalidInput, "not -1", graph.add_factor(potts, {0, 1}, -1));
  CHECK_ERROR(InvalidInput, "factor 2: the weight", graph.add_factors(potts, {0, 1, 1, 2}, {1, nan}));
  CHECK_ERROR(InvalidInput, "grid needs 9", graph.add_factors(potts, Grid(3, 3).pairs({0, 1})));
  CHECK_ERROR(InvalidInput, "twice", Grid(3, 3).pairs({0, 0}));
  CHECK_ERROR(InvalidInput, "does not fit", Grid(3, 3).windows(4, 2));
  CHECK_ERROR(InvalidInput, "label 2 of variable 4 is NaN", graph.set_unaries({1, 1, 1, 1, 1, 1, 1, 1, 1, 1, nan}));
  CHECK_ERROR(InvalidInput, "too large for float", graph.set_unary(0, 0, 1e300));
  CHECK_ERROR(InvalidInput, "too large for float", graph.add_potential(Table({1}, {1e300})));
  CHECK_ERROR(InvalidInput, "label 2 is out of range", graph.energy(Labels{{0, 2, 0, 0, 0}}));
  CHECK_ERROR(LimitExceeded, "variables", graph.add_variables(std::int64_t{1} << 40, 2));
  CHECK(graph.variable_count() == 5);
  CHECK(graph.potential_count() == 2);
  CHECK(graph.factor_count() == 1);
  for_each_labelling(graph, [&](const Labels& x) { CHECK(graph.energy(x) == (x[0] != x[1] ? 1 : 0)); });
}

}  // namespace quadrille::test
