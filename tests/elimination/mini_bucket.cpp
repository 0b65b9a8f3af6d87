#include "quadrille/elimination/mini_bucket.hpp"

#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

TEST_CASE("mini-buckets bound the sum and the minimum, and are exact only when right") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph = varied_model(seed);
    const Truth truth = enumerate(graph);
    for (const std::int64_t terms : {1, 4, 9, 1 << 20}) {
      const MiniBucketOptions options{.max_terms = terms, .simplify = seed % 2 == 0};
      const Partition sum = mini_bucket(graph, options);
      CHECK(sum.log_z_upper >= truth.log_z - 1e-9);
      if (sum.status != Status::approximate || terms > 9) CHECK_CLOSE(sum.log_z, truth.log_z);
      const Solution best = mini_bucket_minimum(graph, options);
      CHECK(best.lower_bound <= truth.energy + 1e-9);
      if (best.status == Status::exact || terms > 9) CHECK_CLOSE(best.energy, truth.energy);
    }
  }
}

TEST_CASE("mini-bucket messages are a heuristic that rises to the energy") {
  const detail::TableModel model =
      detail::renumbered(detail::tabulate(random_grid(2, 5, 5, 3), Query::minimum), Dice(2).permutation(25));
  detail::Run run(1, infinity, {});
  detail::Pacer pacer(run, "minibucket", 1);
  const detail::MiniBucketPass pass(model, 9, detail::Relaxation::minimum, pacer);
  const std::vector<int> labels = pass.greedy_labels();
  const auto cost_of = [&](const auto& tables) {
    double cost = 0;
    for (const auto& table : tables) cost += table->cost(detail::offset_of(model.labels, table->scope, labels));
    return cost;
  };
  double estimate = pass.bound();
  for (int variable = 24; variable >= 0; --variable) {
    const double step = cost_of(pass.received(variable)) - cost_of(pass.sent(variable));
    CHECK(step >= -1e-12);
    estimate += step;
  }
  CHECK_CLOSE(estimate, detail::energy_of(model, labels));
}

TEST_CASE("mini-buckets refuse a budget that they would pass") {
  const FactorGraph<double> grid = random_grid(0, 20, 20, 2);
  CHECK_ERROR(LimitExceeded, "mini-buckets of 16384 terms",
              mini_bucket(grid, {.max_terms = 1 << 14, .memory_limit = 5e4}));
  CHECK_ERROR(InvalidInput, "max_terms", mini_bucket(grid, {.max_terms = 0}));
}

}  // namespace
}  // namespace quadrille::test
