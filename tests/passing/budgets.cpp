#include "support/budgets.hpp"
#include "quadrille/passing/bp.hpp"
#include "quadrille/passing/detail/bp_impl.hpp"
#include "quadrille/passing/detail/sum_product_impl.hpp"
#include "quadrille/passing/detail/trws_passes.hpp"
#include "quadrille/passing/trws.hpp"
#include "support/catch.hpp"
#include "support/random_models.hpp"

namespace quadrille::test::passing_budgets {

/// A frustrated grid of three labels, on which no solver converges soon.
FactorGraph<float> glass(int side) {
  Dice dice(1);
  const Grid grid(side, side);
  FactorGraph<float> graph(grid.size(), 3);
  graph.set_unaries(dice.costs(graph.unaries().size()));
  const PotentialId differ = graph.add_potential(Table({3, 3}, {3, 0, 1, 0, 3, 0, 1, 0, 3}));
  for (const int dx : {-1, 0, 1}) graph.add_factors(differ, grid.pairs({1, dx}), 3);
  graph.add_factors(differ, grid.pairs({0, 1}), 3);
  return graph;
}

TEST_CASE("BP and TRW-S refuse a memory limit that they cannot keep, before they start") {
  const FactorGraph<float> graph = glass(30);
  int reports = 0;
  const auto count = [&](const Progress& /*now*/) { return ++reports > 0; };
  const double bp = detail::bp_bytes(graph);
  const double sums = detail::sum_product_bytes(graph, false);
  const double passes = detail::TrwsMemory(graph).iterating;
  CHECK_ERROR(LimitExceeded, "bp needs", belief_propagation(graph, {.progress = count, .memory_limit = bp - 1}));
  CHECK_ERROR(LimitExceeded, "bp needs", sum_product(graph, {.progress = count, .memory_limit = sums - 1}));
  CHECK_ERROR(LimitExceeded, "trws needs", trws(graph, {.progress = count, .memory_limit = passes - 1}));
  CHECK(reports == 0);
  CHECK(belief_propagation(graph, {.max_iterations = 2, .memory_limit = bp}).status == Status::approximate);
  CHECK(sum_product(graph, {.max_iterations = 2, .memory_limit = sums}).status == Status::approximate);
  CHECK_ERROR(InvalidInput, "memory limit", trws(graph, {.memory_limit = 0}));

  FactorGraph<float> chain(1000, 4);
  chain.add_factors(chain.add_potential(Potts(4)), Grid(1, 1000).pairs({0, 1}));
  CHECK_ERROR(LimitExceeded, "bp needs", belief_propagation(chain, {.memory_limit = 8000}));
  CHECK_ERROR(LimitExceeded, "bp needs", sum_product(chain, {.memory_limit = 8000}));
}

TEST_CASE("BP counts the patches that are too extreme for its vector kernels") {
  const Grid grid(40, 40);
  FactorGraph<float> graph(grid.size(), 2);
  graph.add_factors(graph.add_potential(Patterns(Shape(16, 2), Labels::Ones(16), {0}, infinity)), grid.windows(4, 4));
  const double foreseen = detail::bp_bytes(graph);
  CHECK_ERROR(LimitExceeded, "bp needs", belief_propagation(graph, {.memory_limit = foreseen}));
  CHECK(peak_bytes([&] { CHECK(belief_propagation(graph, {.memory_limit = 2.5 * foreseen}).energy == 0); }) <=
        2.5 * foreseen);
}

TEST_CASE("TRW-S keeps its labels when its certificate does not fit") {
  const FactorGraph<float> graph = glass(20);
  const detail::TrwsMemory memory(graph);
  const Solution whole = trws(graph, {.max_iterations = 5, .memory_limit = 1.1 * memory.iterating});
  CHECK(whole.lower_bound > -infinity);
  CHECK(whole.skipped.empty());

  const Solution tight = trws(graph, {.max_iterations = 5, .memory_limit = memory.iterating});
  CHECK(tight.status == Status::approximate);
  CHECK((tight.labels == whole.labels).all());
  CHECK(tight.energy == whole.energy);
  CHECK(tight.lower_bound == -infinity);
  REQUIRE(tight.skipped.size() == 1);
  CHECK(tight.skipped[0].reason == "memory");
}

TEST_CASE("the certificate of TRW-S takes no second copy of the messages, and its passes none of the unaries") {
  const Grid grid(60, 40);
  for (const bool patches : {false, true}) {
    Dice dice(1);
    FactorGraph<float> graph(grid.size(), patches ? 2 : 64);
    graph.set_unaries(dice.costs(graph.total_labels()));
    const PotentialId smooth = graph.add_potential(TruncatedLinear(graph.max_label_count(), 4));
    graph.add_factors(smooth, grid.pairs({0, 1}));
    graph.add_factors(smooth, grid.pairs({1, 0}));
    if (patches) graph.add_factors(graph.add_potential(dice.deviations(Shape(9, 2), 40)), grid.windows(3, 3));
    Trws solver(graph);
    const double held = peak_bytes([&] { CHECK(solver.run({.max_iterations = 1}).lower_bound > -infinity); });
    CHECK(held < (patches ? 1.1 * detail::TrwsMemory(graph).iterating : 11.0 * graph.total_labels()));
    if (!patches) CHECK(peak_bytes([&] { (void)solver.label_bounds(); }) < 9.0 * graph.total_labels());

    detail::Run run;
    const detail::TrwsLayout layout(graph, run);
    const std::unique_ptr<detail::TrwsPasses> passes = detail::with_kernels(
        [&](auto bytes) { return detail::TrwsKernels<bytes(), float>::passes(layout, false, run); });
    passes->read_unaries(0, false, run);
    CHECK(peak_bytes([&] { (void)passes->certified_bound({}, run); }) < held / 10);
  }
}

TEST_CASE("BP and TRW-S have an answer soon after any time limit") {
  const FactorGraph<float> graph = glass(60);
  const double greedy = graph.energy(detail::starting_labels(graph));
  for (const double limit : {0.0, 0.002, 0.005, 0.02, 0.05, 0.2}) {
    CAPTURE(limit);
    const auto within_limit = [&](const auto& solver, const auto& options) {
      detail::Run run(1, limit, {}, infinity, counting_clock);
      auto result = solver(graph, options, run);
      CHECK(result.stop == Stop::time);
      CHECK(result.seconds <= 1.1 * limit + 0.2);
      return result;
    };
    for (const Solution& found :
         {within_limit(detail::run_bp<float>, BpOptions{.max_iterations = 1 << 20, .tolerance = 0}),
          within_limit(detail::run_trws<float>, TrwsOptions{.max_iterations = 1 << 20, .tolerance = 0})}) {
      CHECK(found.status == Status::approximate);
      CHECK(found.energy == graph.energy(found.labels));
      if (limit >= 0.2) CHECK(found.energy < greedy);
    }
    const Partition sum =
        within_limit(detail::run_sum_product<float>, SumProductOptions{.max_iterations = 1 << 20, .tolerance = 0});
    CHECK((sum.status == Status::unreliable || std::isfinite(sum.log_z)));
  }
}

TEST_CASE("a solver that keeps its messages notices each change of its graph") {
  const auto check = [](auto make) {
    FactorGraph<float> graph = glass(6);
    auto solver = make(graph);
    const double before = solver.run().energy;
    graph.add_constant(100);
    CHECK(solver.run().energy > before + 50);

    // As many parts, with other costs, in other memory.
    FactorGraph<float> other(graph.variable_count(), 3);
    const PotentialId agree = other.add_potential(Table({3, 3}, {2, 3, 3, 3, 1, 3, 3, 3, 2}));
    for (std::size_t b = 0; b < graph.batch_count(); ++b) other.add_factors(agree, *graph.batch(b).stencil);
    graph = other;
    CHECK(solver.run().energy == static_cast<double>(graph.factor_count()));

    graph.add_potential(Table({90, 90}, std::vector<double>(8100, 1.0)));  // The graph's tables move.
    CHECK_ERROR(InvalidInput, "has gained", solver.run());
  };
  check([](const FactorGraph<float>& graph) { return BeliefPropagation(graph); });
  check([](const FactorGraph<float>& graph) { return Trws(graph); });
}

TEST_CASE("sums that overflow float prove nothing to BP or TRW-S") {
  for (const Label labels : {2, 3}) {
    const Grid grid(3, 3);
    FactorGraph<float> graph(grid.size(), labels);
    graph.set_unaries(std::vector<double>(graph.unaries().size(), 3e38));
    std::vector<double> costs(labels * labels, 3e38);
    costs[labels + 1] = 2e38;
    const PotentialId huge = graph.add_potential(Table({labels, labels}, costs));
    graph.add_factors(huge, grid.pairs({0, 1}));
    graph.add_factors(huge, grid.pairs({1, 0}));
    const double least = graph.energy(Labels::Ones(9));
    const Solution certified = trws(graph);
    CHECK(certified.status == Status::exact);
    CHECK(certified.energy == least);
    CHECK(belief_propagation(graph).status == Status::approximate);
    CHECK(sum_product(graph).status != Status::infeasible);
  }
}

}  // namespace quadrille::test::passing_budgets
