// Cost volumes, labels with values, and weights that change.
#include "quadrille/graph/detail/value_tables.hpp"
#include "quadrille/graph/evidence.hpp"
#include "quadrille/passing/trws.hpp"
#include "support/budgets.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

template <detail::Cell C>
void check_volumes_of() {
  const Image<C> rows{{1, 2, 3}, {40, 50, 60}};
  const Eigen::Array<C, Eigen::Dynamic, Eigen::Dynamic> planes = rows;
  const auto formula = [&](Variable v, Label l) { return rows(v, l); };
  for (const CostVolume& volume :
       {CostVolume(std::vector<C>(rows.data(), rows.data() + 6), 3), CostVolume(Image<C>(rows)), CostVolume::view(rows),
        CostVolume::view(planes), CostVolume::view(rows.data(), 2, 3), CostVolume::computed(2, 3, formula)}) {
    FactorGraph<float> graph(volume);
    CHECK(graph.energy(Labels{{2, 1}}) == 53);
    CHECK(detail::all_unaries<double>(graph) == std::vector<double>{1, 2, 3, 40, 50, 60});
    observe(graph, {{1, 0}});
    CHECK(detail::all_unaries<double>(graph) == std::vector<double>{1, 2, 3, 40, infinity, infinity});
    CHECK(volume(1, 1) == 50);
  }
}

TEST_CASE("a cost volume of any type and layout gives the same unaries") {
  check_volumes_of<std::uint8_t>();
  check_volumes_of<std::uint16_t>();
  check_volumes_of<std::int16_t>();
  check_volumes_of<float>();
  check_volumes_of<double>();
}

TEST_CASE("the spans of unaries are there only for an array of the graph's type") {
  const std::vector<float> cells = {1, 2, 3, 4};
  CHECK(FactorGraph<float>(CostVolume::view(cells.data(), 2, 2)).unaries().data() == cells.data());
  const FactorGraph<double> wider(CostVolume::view(cells.data(), 2, 2));
  CHECK_FALSE(wider.has_unary_array());
  CHECK_THROWS_AS(wider.unaries(), Unsupported);
  CHECK_THROWS_AS(wider.unaries(1), Unsupported);
  CHECK(wider.unary(1, 0) == 3);
}

TEST_CASE("unaries are taken with no temporary copy") {
  FactorGraph<float> graph(1000, 100);
  const Image<std::uint8_t> bytes = Image<std::uint8_t>::Constant(1000, 100, 3);
  std::vector<float> floats(100000, 2);
  CHECK(peak_bytes([&] { graph.set_unaries(bytes); }) < 2000);
  CHECK(graph.unary(999, 99) == 3);
  CHECK(peak_bytes([&] { graph.set_unaries(floats); }) < 2000);
  CHECK(peak_bytes([&] { graph.set_unaries(CostVolume(std::move(floats), 100)); }) < 2000);
  CHECK(graph.unary(999, 99) == 2);
}

TEST_CASE("eight megapixels with 256 labels are within the limits") {
  const auto cost = [](Variable v, Label l) { return static_cast<std::uint8_t>(v + l); };
  const FactorGraph<float> graph(CostVolume::computed(1 << 23, 256, cost));
  CHECK(graph.total_labels() == std::size_t{1} << 31);
  CHECK(graph.unary((1 << 23) - 1, 255) == 254);
  CHECK_ERROR(LimitExceeded, "22 GiB, past the limit of 16: make the graph from a CostVolume",
              FactorGraph<double>(12'000'000, 256));
  CHECK_THROWS_AS(CostVolume::computed(1 << 25, 256, cost), LimitExceeded);
}

TEST_CASE("a bad cost volume is named, and leaves the graph as it was") {
  FactorGraph<float> graph(2, 2);
  graph.set_unary(1, 1, 5);
  CHECK_ERROR(InvalidInput, "5 cells", CostVolume(std::vector<float>(5), 2));
  CHECK_ERROR(InvalidInput, "2 variables of 3 labels", graph.set_unaries(CostVolume(std::vector<float>(6), 3)));
  CHECK_ERROR(InvalidInput, "label 0 of variable 1 is NaN",
              graph.set_unaries(CostVolume(std::vector<float>{0, 0, NAN, 0}, 2)));
  CHECK_ERROR(InvalidInput, "too large", graph.set_unaries(CostVolume(std::vector<double>{0, 1e300, 0, 0}, 2)));
  CHECK(graph.unaries()[3] == 5);
  graph.set_unaries(CostVolume::computed(2, 2, [](Variable v, Label l) { return v + l == 2 ? NAN : 0.0F; }));
  CHECK_ERROR(InvalidInput, "label 1 of variable 1 is NaN", trws(graph));
}

TEST_CASE("distances compare the values of candidates") {
  FactorGraph<double> graph;
  graph.add_variable(Candidates({0.5, 1, 3, -1}, 2));
  graph.add_variable(Candidates::box({0, 1}, {1, 2}));
  graph.add_variable(Candidates({0.5, 1}, 2));
  CHECK(graph.value(1, 1, 1) == 2);
  const auto cost = [&](const auto& potential, Variable other, const Labels& labels) {
    FactorGraph<double> pair = graph;
    pair.add_factor(pair.add_potential(potential), {other, 0}, 2);
    return pair.energy(labels) / 2;
  };
  CHECK(cost(Potts(7), 1, Labels{{0, 0, 0}}) == 1);
  CHECK(cost(Potts(7), 2, Labels{{0, 0, 0}}) == 0);
  CHECK(cost(TruncatedLinear(7, 5.5), 1, Labels{{1, 2, 0}}) == 4);
  CHECK(cost(TruncatedLinear(7, 5.5), 1, Labels{{1, 1, 0}}) == 5.5);
  CHECK(cost(TruncatedQuadratic(7, 100), 1, Labels{{1, 1, 0}}) == 18);
  CHECK(cost(Table({4, 2}, {0, 1, 2, 3, 4, 5, 6, 7}), 1, Labels{{1, 2, 0}}) == 5);
}

TEST_CASE("a bad list of candidates is named, and leaves the graph as it was") {
  CHECK_ERROR(InvalidInput, "empty", Candidates(std::vector<double>()));
  CHECK_ERROR(InvalidInput, "candidates 1 and 3 are equal", Candidates{4, 0, 2, -0.0});
  CHECK_ERROR(InvalidInput, "candidate 1 is NaN", Candidates{1, NAN});
  CHECK_ERROR(InvalidInput, "expected 4 values", Candidates({1, 2, 3}, 2));
  CHECK_ERROR(InvalidInput, "empty", Candidates::box({1}, {0}));
  FactorGraph<float> graph(1, Candidates({1, 2}, 2));
  graph.add_variables(2, 3);
  const PotentialId potts = graph.add_potential(Potts(4));
  CHECK_ERROR(InvalidInput, "2 and 1 dimensions", graph.add_factor(potts, {0, 1}));
  CHECK_ERROR(InvalidInput, "expects 4", graph.add_factor(potts, {1, 2}));
  CHECK(graph.factor_count() == 0);
}

TEST_CASE("a graph with candidates, its copy and its form as tables have one energy") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const FactorGraph<float> graph = candidate_model<float>(seed, {.variables = 4});
    const FactorGraph<float> copy = to_factor_graph<float>(graph);
    const detail::PlainGraph plain(graph);
    CHECK_FALSE((*plain).compares_values());
    for_each_labelling(graph, [&](const Labels& labels) {
      CHECK_CLOSE(copy.energy(labels), graph.energy(labels));
      CHECK_CLOSE((*plain).energy(labels), graph.energy(labels));
    });
  }
}

TEST_CASE("a factor that is made again from its fields still compares values") {
  FactorGraph<double> graph(2, Candidates{3, 10});
  graph.add_factor(graph.add_potential(TruncatedLinear(2, 100)), {0, 1});
  const auto [id, potential, first, size, stencil, scopes, weights] = graph.batch(0);
  const Factor<double> factor{first, id, potential, scopes, weights[0]};
  CHECK(factor.cost(std::array{0, 1}) == 7);
}

TEST_CASE("the variables of a volume take candidates, and keep the volume") {
  FactorGraph<float> graph(CostVolume(std::vector<std::uint8_t>{0, 9, 9, 0, 0, 9}, 2));
  graph.set_candidates(1, 2, Candidates{5, 6});
  graph.set_candidates(1, 1, Candidates{4, 5});
  CHECK_ERROR(InvalidInput, "variable 0 has 2 labels, but there are 3",
              graph.set_candidates(0, 1, Candidates{1, 2, 3}));
  CHECK_ERROR(InvalidInput, "out of range", graph.set_candidates(2, 2, Candidates{1, 2}));
  graph.add_factors(graph.add_potential(TruncatedLinear(2, 100)), Grid(1, 3).pairs({0, 1}));
  CHECK_ERROR(InvalidInput, "has factors", graph.set_candidates(0, 1, Candidates{1, 2}));
  CHECK(!graph.has_unary_array());
  CHECK(graph.energy(Labels{{0, 1, 0}}) == 5);
}

TEST_CASE("the weights of a batch can change between runs") {
  FactorGraph<double> graph(3, 2);
  graph.set_unaries({0, 9, 9, 0, 0, 9});
  const PotentialId potts = graph.add_potential(Potts(2));
  graph.add_factors(potts, Grid(1, 3).pairs({0, 1}), 1);
  graph.add_factor(potts, {0, 2}, 7);
  Trws<double> solver(graph);
  CHECK(solver.run().energy == 2);
  graph.set_weights(0, {2, 3});
  CHECK(solver.run().energy == 5);
  graph.set_weight(0, 20);
  CHECK(solver.run().energy == 9);
  CHECK(graph.batch(1).weight(0) == 7);
  CHECK_ERROR(InvalidInput, "batch 2 is out of range", graph.set_weight(2, 1));
  CHECK_ERROR(InvalidInput, "factor 1: the weight", graph.set_weights(0, {1, -1}));
  CHECK(graph.energy(Labels{{0, 1, 0}}) == 40);
}

}  // namespace
}  // namespace quadrille::test
