#include "quadrille/elimination/order.hpp"

#include "quadrille/elimination/detail/greedy_order.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

constexpr std::array order_heuristics = {OrderHeuristic::automatic, OrderHeuristic::min_fill,
                                         OrderHeuristic::min_degree, OrderHeuristic::sweep};

TEST_CASE("every heuristic gives each variable once, and the same order for the same seed") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const auto graph = random_model(seed, {.variables = static_cast<int>(seed), .factors = static_cast<int>(seed)});
    for (const OrderHeuristic heuristic : order_heuristics) {
      const EliminationOrder order = elimination_order(graph, {.heuristic = heuristic, .seed = seed});
      CHECK(std::ranges::is_permutation(order.variables, detail::variable_range(0, graph.variable_count())));
      CHECK(order.variables == elimination_order(graph, {.heuristic = heuristic, .seed = seed}).variables);
      CHECK(order.operations == elimination_order(graph, {.variables = order.variables}).operations);
    }
  }
}

TEST_CASE("a chain numbered at random has width 1") {
  FactorGraph<double> chain(20, 5);
  const std::vector<int> numbers = Dice(1).permutation(20);
  const PotentialId potts = chain.add_potential(Potts(5));
  for (int k = 1; k < 20; ++k) chain.add_factor(potts, {numbers[k - 1], numbers[k]});
  for (const OrderHeuristic heuristic : order_heuristics) {
    const EliminationOrder order = elimination_order(chain, {.heuristic = heuristic});
    CHECK(order.width == 1);
    CHECK(order.largest_table == 25);
    CHECK(order.operations == 19 * 25 + 5);
    CHECK(order.bytes <= 3 * 5 * sizeof(double));
  }
}

TEST_CASE("a sweep crosses a grid along its short side") {
  CHECK(elimination_order(random_grid(0, 12, 70, 2), {.heuristic = OrderHeuristic::sweep}).width == 12);
  CHECK(elimination_order(random_grid(0, 70, 70, 2), {.heuristic = OrderHeuristic::sweep}).width == 70);
}

TEST_CASE("the automatic search improves on min-fill") {
  const FactorGraph<double> grid = random_grid(0, 18, 18, 2);
  CHECK(elimination_order(grid).operations <
        elimination_order(grid, {.heuristic = OrderHeuristic::min_fill}).operations);
}

TEST_CASE("fill stays right as variables are eliminated") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    detail::Structure structure{std::vector<int>(25, 2), {}};
    for (int edge = 0; edge < 50; ++edge)
      structure.scopes.push_back(std::array{dice.between(0, 24), dice.between(0, 24)});
    detail::Run run;
    detail::FillGraph graph(structure.labels, detail::neighbours_of(structure), run);
    std::vector<int> touched;
    for (const int variable : dice.permutation(25)) {
      const std::vector<int> around = graph.neighbours(variable);
      int missing = 0;
      for (const int a : around) {
        for (const int b : around) missing += a < b && std::ranges::count(graph.neighbours(a), b) == 0 ? 1 : 0;
      }
      CHECK(graph.fill(variable) == 16 * missing);
      graph.eliminate(variable, touched);
    }
  }
}

TEST_CASE("a bad order is refused") {
  const FactorGraph<double> graph(3, 2);
  CHECK_ERROR(InvalidInput, "variable 1 is twice", elimination_order(graph, {.variables = {1, 0, 1}}));
  CHECK_ERROR(InvalidInput, "variable 3 is out of range", elimination_order(graph, {.variables = {1, 0, 3}}));
  CHECK_ERROR(InvalidInput, "restarts", elimination_order(graph, {.restarts = -1}));
}

}  // namespace
}  // namespace quadrille::test
