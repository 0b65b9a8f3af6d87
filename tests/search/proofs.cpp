// The searches that prove, and the bound from cycles.
#include "quadrille/elimination/detail/clauses/clause_search.hpp"
#include "quadrille/elimination/exact.hpp"
#include "quadrille/search/detail/arc_search.hpp"
#include "quadrille/search/detail/branch_and_bound.hpp"
#include "quadrille/search/detail/cycle_bound.hpp"
#include "quadrille/transform/detail/tabulate.hpp"
#include "support/hard_models.hpp"
#include "support/shapes.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {

TEST_CASE("Branch and bound finds the optimum below a cutoff, or shows that there is none") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    const auto graph = knotted_model(seed);
    const double least = exact_minimum(graph).energy;
    const auto model = detail::renumbered(detail::tabulate(graph, Query::minimum), Dice(seed).permutation(12));
    detail::Run run(1, infinity, {});
    detail::WorkMeter meter(run, "", 1);
    const detail::MiniBucketPass pass(model, 1 + seed % 9, detail::Relaxation::minimum, meter);
    if (pass.bound() == infinity) continue;
    detail::BranchAndBound search(model, pass, seed % 2 == 0 ? 1e6 : 0);
    CHECK(search.search(infinity, 2000, run).bound <= least + 1e-9);
    if (least < infinity) CHECK(search.search(least - 0.01, infinity, run).labels.empty());
    const auto outcome = search.search(seed % 3 == 0 ? infinity : least + 0.5, infinity, run);
    CHECK_CLOSE(outcome.bound, least);
    if (least < infinity) CHECK_CLOSE(detail::energy_of(model, outcome.labels), least);
  }
}

TEST_CASE("Clause learning finds a finite labelling exactly when there is one") {
  int impossible = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    const auto graph = random_model(
        seed,
        {.variables = 14, .min_labels = seed % 8 == 0 ? 1 : 2, .factors = 22, .forbidden = 0.2, .only_tables = true});
    const auto model = detail::tabulate(graph, Query::minimum);
    detail::Run run(1, infinity, {});
    detail::ClauseSearch search(model, std::vector<int>(14, 0), run);
    const bool found = search.search(infinity, run) == detail::ClauseSearch<>::Outcome::found;
    CHECK(found == (exact_minimum(graph).energy < infinity));
    if (found) CHECK(detail::energy_of(model, search.labels()) < infinity);
    impossible += found ? 0 : 1;
  }
  CHECK(impossible > 30);
  CHECK(impossible < 200);

  // Nine pigeons in eight holes take enough conflicts to restart and to forget clauses.
  const auto pigeons = detail::tabulate(all_different(9, 8), Query::minimum);
  detail::Run run(1, infinity, {});
  detail::ClauseSearch search(pigeons, std::vector<int>(9, 0), run);
  CHECK(search.search(1e4, run) == detail::ClauseSearch<>::Outcome::open);
  CHECK(search.search(infinity, run) == detail::ClauseSearch<>::Outcome::impossible);
}

TEST_CASE("The search under soft arc consistency finds the optimum, and its bounds hold on the way") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    INFO("seed " << seed);
    const ModelRecipe many_labels{
        .variables = 4, .min_labels = 9, .max_labels = 14, .factors = 9, .max_arity = 2, .only_tables = true};
    const auto graph = seed % 8 < 2   ? random_model(seed, many_labels)
                       : seed % 8 < 4 ? knotted_model(seed)
                                      : varied_model(seed);
    const double least = exact_minimum(graph).energy;
    const auto model = detail::tabulate(graph, Query::minimum);
    detail::Run run;
    detail::ArcSearch search(model);
    double best = infinity;
    while (!search.finished()) {
      double effort = 3000;
      if (const auto labels = search.next(best - 1e-11, effort, run))
        best = std::min(best, detail::energy_of(model, *labels));
      REQUIRE(std::min(best, search.bound()) <= least + 1e-9);
    }
    CHECK_CLOSE(best, least);
    CHECK_CLOSE(search.share_done(), 1);
  }
}

TEST_CASE("The bound from cycles holds, never falls, and closes the gap of a frustrated grid") {
  detail::Run run;
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    const auto graph = random_model(
        seed, {.variables = 8, .min_labels = 2, .max_labels = seed % 2 == 0 ? 2 : 4, .factors = 20, .max_arity = 2});
    const double least = exact_minimum(graph).energy;
    detail::CycleBound cycles(detail::tabulate(graph, Query::minimum), 50);
    for (int round = 0; round < 6; ++round) {
      const double before = cycles.bound();
      cycles.tighten(2e4, 1e9, run);
      CHECK((cycles.bound() >= before - 1e-9 && cycles.bound() <= least + 1e-9));
    }
  }
  const auto glass = shapes::glass(9);
  const double least = exact_minimum(glass).energy;
  for (const bool room : {false, true}) {
    detail::CycleBound cycles(detail::tabulate(glass, Query::minimum), 1000);
    cycles.tighten(1e7, room ? 1e9 : 0, run);
    CHECK((least - cycles.bound() < 1) == room);
  }
}

}  // namespace quadrille::test
