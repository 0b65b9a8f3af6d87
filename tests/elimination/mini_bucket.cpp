#include "quadrille/elimination/mini_bucket.hpp"

#include "quadrille/elimination/bounds.hpp"
#include "quadrille/elimination/detail/clauses/clause_search.hpp"
#include "quadrille/elimination/detail/dense/mini_bucket_pass.hpp"
#include "quadrille/transform/detail/tabulate.hpp"
#include "support/budgets.hpp"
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
      const Partition both = weighted_mini_bucket(graph, options);
      CHECK(both.log_z_upper >= truth.log_z - 1e-9);
      CHECK(both.log_z_lower <= truth.log_z + 1e-9);
      CHECK((both.log_z_lower > -infinity) == (truth.log_z > -infinity));
      if (both.status != Status::approximate || terms > 9) CHECK_CLOSE(both.log_z, truth.log_z);
      const Solution best = mini_bucket_minimum(graph, options);
      CHECK(best.lower_bound <= truth.energy + 1e-9);
      if (best.status == Status::exact || terms > 9) CHECK_CLOSE(best.energy, truth.energy);
    }
  }
}

TEST_CASE("weights and matching tighten the bound, and mean field beats the best labelling") {
  for (const double strength : {0.5, 1e3}) {
    const FactorGraph<double> grid = random_grid(1, 14, 14, 2, strength);
    const double log_z = exact_partition(grid).log_z;
    const Partition both = weighted_mini_bucket(grid, {.max_terms = 1024});
    CHECK(both.log_z_lower <= log_z + 1e-9 * log_z);
    CHECK(both.log_z_upper >= log_z - 1e-9 * log_z);
    CHECK(both.log_z_upper < mini_bucket(grid, {.max_terms = 1024}).log_z_upper);
    if (strength < 1) CHECK(both.log_z_lower > -exact_minimum(grid).energy);
  }
}

TEST_CASE("mini-bucket messages are a heuristic that rises to the energy") {
  const detail::TableModel model =
      detail::renumbered(detail::tabulate(random_grid(2, 5, 5, 3), Query::minimum), Dice(2).permutation(25));
  detail::Run run;
  detail::WorkMeter meter(run, "minibucket", 1);
  const detail::MiniBucketPass pass(model, 9, detail::Relaxation::minimum, meter);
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
  CHECK_ERROR(LimitExceeded, "mini-buckets of 65536 terms",
              mini_bucket(grid, {.max_terms = 1 << 16, .memory_limit = 2e5}));
  CHECK_ERROR(InvalidInput, "max_terms", mini_bucket(grid, {.max_terms = 0}));
}

TEST_CASE("the search for a finite labelling refuses too many labels before it makes their bits") {
  const detail::TableModel model{{1 << 16, 2}, {{{1}, {0, infinity}}}};
  detail::Run run;
  const auto refuse = [&] { CHECK_ERROR(LimitExceeded, "clauses", detail::ClauseSearch<>(model, {}, run, 1e6)); };
  CHECK(peak_bytes(refuse) < 1e6);
}

}  // namespace
}  // namespace quadrille::test
