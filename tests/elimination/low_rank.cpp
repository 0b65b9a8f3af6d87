#include "quadrille/elimination/low_rank.hpp"

#include "quadrille/elimination/detail/low_rank/estimator.hpp"
#include "quadrille/elimination/exact.hpp"
#include "quadrille/transform/detail/tabulate.hpp"
#include "support/budgets.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

namespace trains = detail::trains;

/// A square spin glass whose variables are numbered at random, with couplings of up to `strength` and a weak field.
FactorGraph<double> shuffled_glass(unsigned seed, int side, double strength, bool torus = false) {
  Dice dice(seed);
  const std::vector<int> number = dice.permutation(side * side);
  FactorGraph<double> graph(side * side, 2);
  const auto couple = [&](int a, int b) {
    const double j = dice.uniform(-strength, strength);
    graph.add_factor(graph.add_potential(Table({2, 2}, {-j, j, j, -j})), {number[a], number[b]});
  };
  for (int v = 0; v < side * side; ++v) {
    graph.set_unary(v, 1, dice.uniform(-1, 1));
    if (torus || v % side + 1 < side) couple(v, v / side * side + (v + 1) % side);
    if (torus || v + side < side * side) couple(v, (v + side) % (side * side));
  }
  return graph;
}

TEST_CASE("trains of full rank agree with enumeration, in any order and from either side") {
  for (unsigned seed = 0; seed < model_count(300); ++seed) {
    CAPTURE(seed);
    const FactorGraph<double> graph = varied_model(seed);
    const Truth truth = enumerate(graph);
    detail::TableModel model = detail::tabulate(graph, Query::marginals);
    for (const detail::CostTable& table : model.tables) model.constant += table.scope.empty() ? table.costs.front() : 0;
    std::erase_if(model.tables, [](const detail::CostTable& table) { return table.scope.empty(); });
    detail::Run run;
    const std::vector<int> order = Dice(seed).permutation(model.size());
    trains::Estimator estimator(model, order, {.rank = 128, .marginals = true, .other_orders = seed % 3 == 0}, run);
    if (truth.log_z == -infinity) {
      const trains::Estimate none = std::move(estimator).run();
      CHECK(!none.settled());
      continue;
    }
    CHECK_CLOSE(estimator.sweep(128, trains::Direction::forward).log_z, truth.log_z);
    CHECK_CLOSE(estimator.sweep(128, trains::Direction::backward).log_z, truth.log_z);
    trains::Estimate estimate = std::move(estimator).run();
    REQUIRE(estimate.settled());
    CHECK_CLOSE(estimate.log_z, truth.log_z);
    estimate.marginals.resize(graph.variable_count());
    check_marginals(estimate.marginals, truth.marginals, 1e-7);
  }
}

TEST_CASE("low-rank elimination is exact only where tables hold the messages") {
  const FactorGraph<double> graph = random_grid(1, 4, 4, 2);
  const Truth truth = enumerate(graph);
  const Partition tables = low_rank_elimination(graph, {.rank = 4, .marginals = true, .simplify = false});
  CHECK((tables.status == Status::exact && tables.methods == std::vector<std::string>{"low-rank"}));
  CHECK_CLOSE(tables.log_z, truth.log_z);
  check_marginals(tables.marginals, truth.marginals);
  const Partition truncated = low_rank_elimination(graph, {.rank = 3, .simplify = false});
  CHECK(truncated.status == Status::approximate);
  CHECK(std::abs(truncated.log_z - truth.log_z) <= truncated.indicative_error);
  CHECK_ERROR(InvalidInput, "rank", low_rank_elimination(graph, {.rank = 0}));
  CHECK_ERROR(InvalidInput, "order", low_rank_elimination(graph, {.order = {.variables = {0, 1}}}));
}

TEST_CASE("low-rank elimination agrees with exact elimination on grids") {
  FactorGraph<double> observed = shuffled_glass(4, 14, 1);
  for (Variable v = 0; v < 8; ++v) observed.set_unary(v, v % 2, infinity);
  // The second has weights that span over 1e-16, which a truncation by SVD would lose.
  for (const FactorGraph<double>& graph :
       {shuffled_glass(1, 12, 1), shuffled_glass(2, 12, 15), random_grid(3, 8, 8, 3), observed}) {
    const Partition truth = exact_partition(graph, {.marginals = true});
    const Partition found = low_rank_elimination(graph, {.rank = 16, .marginals = true});
    CHECK(found.status == Status::approximate);
    CHECK(std::abs(found.log_z - truth.log_z) <= found.indicative_error);
    CHECK(found.indicative_error < 1e-5);
    check_marginals(found.marginals, truth.marginals, 1e-5);
  }
}

TEST_CASE("low-rank elimination follows an order that it is given") {
  const FactorGraph<double> graph = random_grid(5, 8, 8, 2);
  const double truth = exact_partition(graph).log_z;
  for (const OrderOptions& order :
       {OrderOptions{.variables = detail::variable_range(0, 64)}, OrderOptions{.heuristic = OrderHeuristic::min_fill},
        OrderOptions{.heuristic = OrderHeuristic::sweep}}) {
    const Partition found = low_rank_elimination(graph, {.rank = 8, .order = order});
    CHECK(found.status == Status::approximate);
    CHECK(std::abs(found.log_z - truth) < 1e-3);
  }
}

TEST_CASE("the front of a grid has no stretch, whatever its numbering") {
  const auto has_front = [](const FactorGraph<double>& graph, double most_stretch) {
    detail::Run run;
    return trains::Estimator(detail::tabulate(graph, Query::sum), {}, {.most_stretch = most_stretch}, run).has_front();
  };
  for (unsigned seed = 0; seed < 5; ++seed) CHECK(has_front(shuffled_glass(seed, 15, 1), 0));
  CHECK(has_front(shuffled_glass(1, 8, 1, true), 3));
  CHECK(!has_front(random_formula(1, 100, 300), 3));
}

TEST_CASE("low-rank elimination is close on a torus, or says that it is not") {
  int usable = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    const FactorGraph<double> graph = shuffled_glass(seed, 7, seed < 3 ? 0.5 : 10, true);
    const Partition found = low_rank_elimination(graph, {.rank = seed < 3 ? 12 : 3});
    usable += found.status == Status::approximate ? 1 : 0;
    CHECK((found.status == Status::unreliable || std::abs(found.log_z - exact_partition(graph).log_z) < 0.02));
  }
  CHECK((usable >= 3 && usable < 6));
}

TEST_CASE("low-rank marginals are the same from checkpoints, and keep to the memory") {
  const FactorGraph<double> graph = random_grid(6, 60, 8, 2);
  const detail::TableModel model = detail::tabulate(graph, Query::marginals);
  detail::Run ample;
  trains::Estimator whole(model, {}, {.rank = 6, .marginals = true}, ample);
  detail::Run tight(1, infinity, {}, whole.bytes(6) / 2);
  const trains::Estimate remade = trains::Estimator(model, {}, {.rank = 6, .marginals = true}, tight).run();
  CHECK(remade.rank == 6);
  const trains::Estimate kept = std::move(whole).run();
  CHECK((remade.marginals == kept.marginals));
  CHECK_ERROR(LimitExceeded, "rank 6 at width", low_rank_elimination(graph, {.rank = 6, .memory_limit = 1000}));
}

TEST_CASE("low-rank elimination gives the last rank that finished") {
  const FactorGraph<double> graph = shuffled_glass(7, 14, 1);
  const double truth = exact_partition(graph).log_z;
  int answers = 0;
  for (const double limit : {0.0, 0.03, 0.1, 0.3}) {
    CAPTURE(limit);
    detail::Run run(1, limit, {}, infinity, counting_clock);
    const Partition found = detail::run_low_rank(graph, {.rank = 64}, run);
    CHECK(found.seconds <= 1.1 * limit + 0.02);
    CHECK((found.stop == Stop::time || found.indicative_error < 1e-9));
    if (found.status == Status::unreliable) continue;
    ++answers;
    CHECK(std::abs(found.log_z - truth) <= found.indicative_error);
  }
  CHECK((answers > 0 && answers < 4));
}

}  // namespace
}  // namespace quadrille::test
