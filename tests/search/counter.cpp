// Counting by search: the count itself, its marginals and bounds, what prepares it, and its place in the front doors.
#include "quadrille/search/detail/count/model_count.hpp"
#include "quadrille/solve/sums.hpp"
#include "quadrille/transform/detail/simplification.hpp"
#include "support/budgets.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::counting {

using Model = FactorGraph<double>;

/// Adds tables on three of `variables` that forbid a share of their entries, but never the `planted` labelling. Those
/// on binary variables are clauses. The draws are the same with every standard library.
void constrain(Model& model, std::vector<Variable> variables, int tables, detail::Random& random,
               std::span<const Label> planted = {}) {
  while (tables > 0) {
    random.shuffle(variables);
    const Scope scope = Scope(variables).first(3);
    const Shape shape = {model.label_count(scope[0]), model.label_count(scope[1]), model.label_count(scope[2])};
    std::vector<double> costs(shape[0] * shape[1] * shape[2]);
    for (double& cost : costs) cost = costs.size() > 8 ? random.uniform() : 0;
    for (std::size_t k = 0; k < costs.size() / 6; ++k) costs[random.below(costs.size())] = infinity;
    const auto own = [&](int k) { return planted[scope[k]]; };
    if (!planted.empty() && costs[(own(0) * shape[1] + own(1)) * shape[2] + own(2)] == infinity) continue;
    model.add_factor(model.add_potential(Table(shape, costs)), scope);
    --tables;
  }
}

/// Variables with random unaries. A share of them has three labels.
Model unconstrained(int variables, double ternary, detail::Random& random) {
  Model model;
  for (Variable v = 0; v < variables; ++v) {
    model.add_variable(random.uniform() < ternary ? 3 : 2);
    model.set_unary(v, 0, 2 * random.uniform() - 1);
  }
  return model;
}

Model constrained(unsigned seed, int variables, int tables, double ternary) {
  detail::Random random(seed);
  Model model = unconstrained(variables, ternary, random);
  constrain(model, detail::variable_range(0, variables), tables, random);
  return model;
}

/// Blocks of clauses that share only a few variables. Once those are settled, a block often has no finite labelling
/// though propagation does not show it; and by then learned clauses span the blocks.
Model coupled_blocks(unsigned seed) {
  constexpr int shared = 6, blocks = 4, size = 8;
  detail::Random random(seed);
  Model model = unconstrained(shared + blocks * size, 0, random);
  for (int first = shared; first < model.variable_count(); first += size) {
    std::vector<Variable> variables = detail::variable_range(first, first + size);
    for (int v = 0; v < shared; ++v) {
      variables.push_back(v);
      constrain(model, variables, 5, random);
      variables.pop_back();
    }
  }
  return model;
}

/// A count of a whole graph, whose answers are about that graph.
struct Count {
  Count(const Model& model, Query query, double bytes = 1e9)
      : simplified(detail::tabulate(model, query), query),
        variables(model.variable_count()),
        search(simplified.model(), detail::any_order(detail::structure_of(simplified.model()), {}, run, 0).variables,
               query, 1e6, bytes, run) {}

  [[nodiscard]] detail::Distributions extend(detail::Distributions marginals) const {
    marginals = simplified.marginals(std::move(marginals));
    marginals.resize(variables);
    return marginals;
  }

  detail::Run run;
  detail::Simplification<> simplified;
  Variable variables;
  detail::ModelCount<> search;
};

/// Checks log Z and the marginals, and returns the fewer of the evictions of the two counts.
template <class Known>
int check_counts(const Model& model, const Known& truth, double bytes = 1e9) {
  Count sum(model, Query::sum, bytes);
  CHECK_CLOSE(-sum.search.count(infinity).value().cost, truth.log_z);
  Count spread(model, Query::marginals, bytes);
  const detail::ExactAnswer answer = spread.search.count(infinity).value();
  CHECK_CLOSE(-answer.cost, truth.log_z);
  if (answer.cost < infinity) check_marginals(spread.extend(answer.marginals), truth.marginals);
  return std::min(sum.search.evictions(), spread.search.evictions());
}

Partition eliminated(const Model& model) { return exact_partition(model, {.marginals = true}); }

TEST_CASE("counting by search matches enumeration") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Model model = seed % 3 == 0 ? constrained(seed, 9, static_cast<int>(5 + seed % 31), 0.25) : varied_model(seed);
    if (seed % 2 == 0 && model.variable_count() > 0) observe(model, {{0, model.label_count(0) - 1}});
    check_counts(model, enumerate(model));
  }
}

TEST_CASE("counting by search matches elimination on formulas and networks") {
  for (unsigned seed = 0; seed < 45; ++seed) {
    CAPTURE(seed);
    const int tables = 40 + static_cast<int>(seed);
    const Model model =
        seed % 3 == 0 ? random_circuit(seed, 60) : constrained(seed, 22, tables, seed % 3 == 1 ? 0 : 0.2);
    check_counts(model, eliminated(model));
  }
}

TEST_CASE("a count caches nothing that rests on a component with no finite labelling") {
  int finite = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const Model model = coupled_blocks(seed);
    const Partition truth = eliminated(model);
    check_counts(model, truth);
    finite += truth.log_z > -infinity ? 1 : 0;
  }
  CHECK(finite > 100);
}

TEST_CASE("a count outlasts a full cache, with its marginals") {
  int filled = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    const Model model = constrained(seed, 30, 58, seed % 2 == 0 ? 0 : 0.1);
    filled += check_counts(model, eliminated(model), 4e4) > 0 ? 1 : 0;
  }
  CHECK(filled >= 5);
  const Model model = constrained(1, 30, 58, 0);
  CHECK_THROWS_AS(Count(model, Query::marginals, 100).search.count(infinity), LimitExceeded);
  for (const Query query : {Query::sum, Query::marginals}) {
    const Model larger = constrained(1, 60, 100, 0);
    Count count(larger, query, 3e5);
    CHECK(peak_bytes([&] { (void)count.search.count(1e8); }) < 3e5 + 2e5);
    CHECK(count.search.evictions() > 0);
  }
}

TEST_CASE("a count that pauses has a rising lower bound, and goes on to the same sum") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const Model model = seed % 2 == 0 ? constrained(seed, 24, 50, 0.1) : coupled_blocks(seed);
    const double log_z = exact_partition(model).log_z;
    Count count(model, Query::sum);
    std::vector<double> bounds;
    std::optional<detail::ExactAnswer> answer;
    for (; !answer; answer = count.search.count(1000)) bounds.push_back(count.search.log_z_lower());
    CHECK_CLOSE(-answer->cost, log_z);
    CHECK(std::ranges::is_sorted(bounds, [](double later, double earlier) { return later < earlier - 1e-9; }));
    CHECK(bounds.back() <= log_z + 1e-9);
    if (seed % 2 == 0) CHECK(bounds[bounds.size() / 2] > log_z - 10);
  }
}

TEST_CASE("dead labels and copies change no sum") {
  std::size_t dead = 0;
  std::size_t copies = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Model graph = constrained(seed, 10, static_cast<int>(25 + seed % 20), seed % 2 == 0 ? 0 : 0.2);
    const double log_z = enumerate(graph).log_z;
    detail::TableModel model = detail::tabulate(graph, Query::sum);
    detail::Run run;
    detail::ProbedModel found;
    detail::probe_constraints(model, 1e9, 1e9, 1e9, run, found);
    REQUIRE(found.impossible == (log_z == -infinity));
    if (found.impossible) continue;
    CHECK(detail::energy_of(model, found.labels) < infinity);
    for (const detail::CostTable& table : found.consequences) {
      ++(table.scope.size() == 1 ? dead : copies);
      model.tables.push_back(table);
    }
    CHECK_CLOSE(enumerate(detail::graph_of(model)).log_z, log_z);
  }
  CHECK(dead > 50);
  CHECK(copies > 10);
}

TEST_CASE("sampling down the tree of a count estimates the sum and the marginals") {
  int estimates = 0;
  for (unsigned seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    const Model model = constrained(seed, 36, 62, seed % 2 == 0 ? 0 : 0.1);
    const Partition truth = eliminated(model);
    Count count(model, Query::marginals);
    const detail::SampledSum sum = count.search.sample(4e7, seed);
    CHECK(sum.error < 0.2);
    CHECK(std::abs(sum.log_z - truth.log_z) <= 4 * sum.error + 1e-9);
    check_marginals(count.extend(sum.marginals), truth.marginals, 0.15);
    estimates += sum.exact ? 0 : 1;
  }
  CHECK(estimates > 0);
  const Model small = constrained(0, 10, 20, 0.2);
  const detail::SampledSum whole = Count(small, Query::sum).search.sample(1e7, 0);
  CHECK(whole.exact);
  CHECK_CLOSE(whole.log_z, enumerate(small).log_z);
}

bool ran(const Partition& result, const char* method) { return std::ranges::count(result.methods, method) == 1; }

TEST_CASE("a formula that is too hard to count still has a lower bound") {
  detail::Random random(1);
  Model formula(150, 2);
  std::vector<Label> planted(150);
  for (Label& label : planted) label = static_cast<Label>(random.below(2));
  constrain(formula, detail::variable_range(0, 150), 450, random, planted);
  for (const auto solve : {detail::run_log_partition<double>, detail::run_marginals<double>}) {
    detail::Run run(1, 0.5, {}, 4e9, counting_clock);
    const Partition result = solve(formula, {.max_terms = 16}, run);
    CHECK(result.seconds < 0.75);
    CHECK(result.status != Status::exact);
    CHECK((ran(result, "clauses") && ran(result, "search")));
    CHECK(result.log_z_lower > 0);
    CHECK(result.log_z_lower < result.log_z_upper);
  }
  CHECK(weighted_mini_bucket(formula, {.max_terms = 16}).log_z_lower >= 0);
}

/// Adds up the finite labellings that extend `labels`, checking each table once its last variable has a label.
void add_up(const detail::TableModel& model, std::vector<int>& labels, double cost, detail::Distributions& weights) {
  const auto next = static_cast<int>(labels.size());
  if (next == model.size()) {
    for (int v = 0; v < next; ++v) weights[v][labels[v]] += std::exp(-cost);
    return;
  }
  for (labels.push_back(0); labels.back() < model.labels[next]; ++labels.back()) {
    double total = cost;
    for (const detail::CostTable& table : model.tables) {
      if (table.scope.back() == next) total += table.costs[detail::offset_of(model.labels, table.scope, labels)];
    }
    if (total < infinity) add_up(model, labels, total, weights);
  }
  labels.pop_back();
}

TEST_CASE("a model whose log Z takes search has exact marginals too") {
  // At most one variable is on in each of two overlapping groups of 36; clauses on a few others rule out some of those.
  int searched = 0;
  for (unsigned seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    detail::Random random(seed);
    Model model = unconstrained(56, 0, random);
    const PotentialId not_both = model.add_potential(Table({2, 2}, {0, 0, 0, infinity}));
    for (Variable b = 8; b < 56; ++b) {
      for (Variable a = b < 44 ? 8 : 20; a < b; ++a) model.add_factor(not_both, {a, b});
    }
    constrain(model, detail::variable_range(0, 12), 44, random, std::vector<Label>(56, 0));
    observe(model, {{55, 0}});

    const detail::TableModel tables =
        detail::renumbered(detail::tabulate(model, Query::sum), detail::variable_range(0, 56));
    detail::Distributions truth(56, {0.0, 0.0});
    std::vector<int> labels;
    add_up(tables, labels, tables.constant, truth);
    const double z = truth[0][0] + truth[0][1];
    for (std::vector<double>& marginal : truth) marginal = {marginal[0] / z, marginal[1] / z};

    detail::Run first(1, 5, {}, 4e9, counting_clock);
    const Partition sum = detail::run_log_partition(model, {}, first);
    detail::Run second(1, 5, {}, 4e9, counting_clock);
    const Partition spread = detail::run_marginals(model, {}, second);
    CHECK((sum.status == Status::exact && spread.status == Status::exact));
    CHECK(spread.seconds < 4 * sum.seconds);
    CHECK_CLOSE(sum.log_z, std::log(z));
    CHECK_CLOSE(spread.log_z, std::log(z));
    check_marginals(spread.marginals, truth);
    searched += ran(spread, "search") ? 1 : 0;
  }
  CHECK(searched == 4);
}

TEST_CASE("a count that is interrupted leaves what it has summed as a bound") {
  const Model formula = constrained(3, 120, 330, 0);
  const auto stopped_after = [&](int reports) {
    const auto until = [&](const Progress& at) { return at.stage != "search" || --reports > 0; };
    detail::Run run(1, infinity, until, 4e9, counting_clock);
    const Partition result = detail::run_log_partition(formula, {}, run);
    CHECK(result.stop == Stop::interrupted);
    return result.log_z_lower;
  };
  const double early = stopped_after(1);
  CHECK(early > -infinity);
  CHECK(stopped_after(60) >= early);
}

}  // namespace quadrille::test::counting
