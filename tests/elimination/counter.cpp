#include "quadrille/elimination/detail/search/counter.hpp"

#include "quadrille/elimination/detail/order_impl.hpp"
#include "quadrille/elimination/detail/search/dive.hpp"
#include "quadrille/elimination/exact.hpp"
#include "quadrille/transform/detail/simplification.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

std::optional<double> counted_cost(const FactorGraph<double>& graph, double bytes, double effort = infinity) {
  const detail::Simplification simplified(detail::tabulate(graph, Query::sum), Query::sum);
  detail::Run run;
  detail::WorkMeter meter(run, "search", 1);
  const EliminationOrder order = detail::any_order(detail::structure_of(simplified.model()), {}, run, 0);
  return detail::Counter(simplified.model(), order.variables, bytes, meter).cost(effort);
}

TEST_CASE("counting by search matches enumeration") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph = varied_model(seed);
    CHECK_CLOSE(-counted_cost(graph, 1e9).value(), enumerate(graph).log_z);
  }
}

TEST_CASE("counting by search matches elimination on formulas and networks") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph =
        seed % 2 == 0 ? random_formula(seed, 26, 40 + 3 * static_cast<int>(seed)) : random_circuit(seed, 60);
    CHECK_CLOSE(-counted_cost(graph, 1e9).value(), exact_partition(graph).log_z);
  }
}

TEST_CASE("counting by search outlasts its turns and a full cache, and gives up past its budgets") {
  const FactorGraph<double> formula = random_formula(1, 36, 62);
  CHECK_CLOSE(-counted_cost(formula, 1.5e6).value(), exact_partition(formula).log_z);
  CHECK(!counted_cost(formula, 1e9, 1e4));
  CHECK(!counted_cost(formula, 1e3));
}

TEST_CASE("a dive finds part of the sum, or proves that there is none") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    const FactorGraph<double> graph = seed % 10 == 0 ? random_formula(seed, 12, 56) : varied_model(seed);
    const detail::Simplification whole(detail::tabulate(graph, Query::sum), Query::sum, false);
    detail::Run run;
    detail::WorkMeter meter(run, "search", 1);
    const double bound = -detail::dive(whole.model(), 1e9, meter).value();
    const double log_z = enumerate(graph).log_z;
    CHECK(bound <= log_z + 1e-9);
    CHECK((bound == -infinity) == (log_z == -infinity));
  }
}

}  // namespace
}  // namespace quadrille::test
