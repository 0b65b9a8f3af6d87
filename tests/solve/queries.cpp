// Marginal MAP, joint marginals, the marginals of factors and exact samples, against enumeration.

#include "quadrille/io/uai_query.hpp"
#include "quadrille/solve/exact_samples.hpp"
#include "quadrille/solve/factor_marginals.hpp"
#include "quadrille/solve/joint_marginals.hpp"
#include "quadrille/solve/marginal_map.hpp"
#include "quadrille/solve/sums.hpp"
#include "support/budgets.hpp"
#include "support/table_models.hpp"

namespace quadrille::test::queries {

using Model = FactorGraph<double>;
using Variables = std::vector<Variable>;

/// Every labelling that is allowed, with its probability.
struct Distribution {
  template <Cost T>
  explicit Distribution(const FactorGraph<T>& graph) : log_z(enumerate(graph).log_z) {
    for (Variable v = 0; v < graph.variable_count(); ++v) counts.push_back(graph.label_count(v));
    for_each_labelling(graph, [&](const Labels& labels) {
      if (const double energy = graph.energy(labels); energy < infinity)
        rows.emplace_back(labels, std::exp(-energy - log_z));
    });
  }

  [[nodiscard]] std::size_t place(Scope scope, const Labels& labels) const {
    std::size_t index = 0;
    for (const Variable v : scope) index = index * counts[v] + labels[v];
    return index;
  }

  [[nodiscard]] std::vector<double> joint(Scope scope) const {
    std::size_t size = 1;
    for (const Variable v : scope) size *= counts[v];
    std::vector<double> table(size);
    for (const auto& [labels, probability] : rows) table[place(scope, labels)] += probability;
    return table;
  }

  double log_z;
  Shape counts;
  std::vector<std::pair<Labels, double>> rows;
};

/// A model, some of its variables in random order, and perhaps evidence on another.
template <Cost T>
struct Case {
  Case(FactorGraph<T> model, unsigned seed) : graph(std::move(model)), observed(graph) {
    Dice dice(seed + 1);
    query = dice.permutation(graph.variable_count());
    if (!query.empty() && dice.chance(0.5)) {
      options.evidence = {{query.back(), dice.between(0, graph.label_count(query.back()) - 1)}};
      query.pop_back();
    }
    query.resize(dice.between(0, std::min(5, static_cast<int>(query.size()))));
    observe(observed, options.evidence);
  }

  FactorGraph<T> graph, observed;
  Variables query;
  QueryOptions options = {.threads = 1};
};

/// Twelve binary variables under potentials that are too wide to be listed, which share some of them.
Model wide_model(unsigned seed) {
  Model graph =
      random_model(seed, {.variables = 12, .min_labels = 2, .max_labels = 2, .factors = 4, .forbidden = 0.01});
  Dice dice(seed, 0.05);
  const Shape shape(11, 2);
  const std::array potentials = {graph.add_potential(dice.patterns(shape)), graph.add_potential(dice.polynomial(11)),
                                 graph.add_potential(LabelCost(11, 2, {1})),
                                 graph.add_potential(PnPotts(11, {-4, -3}, 2)),
                                 graph.add_potential(dice.deviations<Mixture>(shape, 2))};
  for (const unsigned kind : {seed % 5, seed % 5, seed / 5 % 5})
    graph.add_factor(potentials[kind], Scope(dice.permutation(12)).first(11), kind == 4 ? 1 : dice.weight());
  return graph;
}

template <class Check>
void for_each_case(Check check) {
  for (unsigned seed = 0; seed < model_count(100); ++seed) {
    CAPTURE(seed);
    check(Case(varied_model(seed), seed));
    if (seed % 2 == 0)
      check(Case(random_model<float>(seed / 2, {.variables = 7, .factors = 9, .forbidden = 0.04}), seed));
    if (seed % 5 == 0) check(Case(candidate_model(seed), seed));
    if (seed < 11) check(Case(wide_model(seed), seed));
  }
}

Status proved_status(const Distribution& truth) { return truth.rows.empty() ? Status::infeasible : Status::exact; }

/// The sum is that of the labels, the bound holds, and no proof is false.
void check_choice(const MarginalMap& found, const Distribution& truth, const Variables& query) {
  const std::vector<double> joint = truth.joint(query);
  const double best = truth.log_z + std::log(std::ranges::max(joint));
  CHECK((found.log_z_upper >= best || close(found.log_z_upper, best)));
  if (detail::is_proved(found)) CHECK_CLOSE(found.log_z, best);
  REQUIRE(found.labels.size() == (detail::is_usable(found) ? std::ssize(query) : 0));
  if (!detail::is_usable(found)) return;
  Labels labels(std::ssize(truth.counts));
  for (int k = 0; k < found.labels.size(); ++k) labels[query[k]] = found.labels[k];
  CHECK_CLOSE(found.log_z, truth.log_z + std::log(joint[truth.place(query, labels)]));
  CHECK_CLOSE(found.log_z_lower, found.log_z);
}

/// Variables that all depend on each other once the three after them are summed out.
Model hidden_causes(unsigned seed, int visible) {
  Dice dice(seed, 0.02);
  Model graph(visible + 3, 2);
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    for (Variable hidden = std::max(visible, v + 1); hidden < graph.variable_count(); ++hidden)
      graph.add_factor(graph.add_potential(dice.table({2, 2})), {hidden, v}, 0.4);
    if (v > 0 && v < visible) graph.add_factor(graph.add_potential(dice.table({2, 2})), {v - 1, v}, 0.4);
  }
  return graph;
}

/// A potential that has sums of its own, and no form as tables: it counts the labels 1.
struct Counting {
  int size;
  [[nodiscard]] int arity() const { return size; }
  [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
  [[nodiscard]] double operator()(std::span<const Label> labels) const {
    return std::reduce(labels.begin(), labels.end());
  }
  void sum_messages(double weight, std::span<const double> in, std::span<double> out) const {
    for (int i = 0; i < size; ++i) {
      out[2 * i] = 0;
      for (int j = 0; j < size; ++j)
        out[2 * i] += j == i ? 0 : detail::SumProduct::merge(in[2 * j], in[2 * j + 1] + weight);
      out[2 * i + 1] = out[2 * i] + weight;
    }
  }
};

/// A small model, and a wide factor that only BP takes, which shares its variable 0. `plain` has that factor summed
/// out.
Model with_counting(Model small, Model& plain) {
  plain = small;
  plain.add_unary(0, 1, 0.5);
  plain.add_constant(-29 * std::log1p(std::exp(-0.5)));
  Variables scope = {0};
  while (scope.size() < 30) scope.push_back(small.add_variable(2));
  small.add_factor(small.add_potential(Counting{30}), scope, 0.5);
  return small;
}

TEST_CASE("marginal MAP sums before it maximises") {
  const Model model = from_uai("MARKOV 2 2 2 1 2 0 1 4 0 5 3 3");
  const MarginalMap found = marginal_map(model, {0});
  CHECK(found.status == Status::exact);
  CHECK(found.labels[0] == 1);
  CHECK_CLOSE(found.log_z, std::log(6));
  CHECK_CLOSE(found.log_z_upper, std::log(6));
  CHECK(marginal_map(model, {1, 0}).labels[1] == 0);
  CHECK(marginal_map(all_ones_pattern(40), Dice(1).permutation(40)).status == Status::exact);
}

TEST_CASE("marginal MAP is exact on small models") {
  for_each_case([](const auto& test) {
    const Distribution truth(test.observed);
    const MarginalMap found = marginal_map(test.graph, test.query, test.options);
    CHECK(found.status == proved_status(truth));
    check_choice(found, truth, test.query);
  });
}

TEST_CASE("marginal MAP searches under a bound where the sum does not fit") {
  for (unsigned seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    const Model model = hidden_causes(seed, 40);
    Variables query(40);
    std::iota(query.begin(), query.end(), 0);
    const auto few_rounds = [](const Progress& now) { return now.stage != "blocks" || now.iteration < 2; };
    const QueryOptions options{.max_terms = 1 << 2 * seed, .threads = 1, .time_limit = 2, .progress = few_rounds};
    detail::Run run(options, counting_clock);
    const MarginalMap found = detail::run_marginal_map(model, query, options, run);
    REQUIRE(detail::is_usable(found));
    CHECK(std::ranges::count(found.methods, "wmb") == 1);
    CHECK(found.log_z_upper < infinity);

    // No single change is a gain.
    const auto sum_with = [&](Variable flipped) {
      Model fixed = model;
      for (const Variable v : query) observe(fixed, {{v, v == flipped ? 1 - found.labels[v] : found.labels[v]}});
      return log_partition(fixed, {.threads = 1}).log_z;
    };
    CHECK_CLOSE(found.log_z, sum_with(-1));
    CHECK(found.log_z <= found.log_z_upper);
    for (const Variable v : query) CHECK(sum_with(v) <= found.log_z + 1e-9);
    CHECK_ERROR(LimitExceeded, "exact elimination", marginal_map(model, query, {.only_exact = true}));
  }
}

TEST_CASE("marginal MAP and joints do without tables where a factor has none") {
  Model plain;
  const Model model = with_counting(random_grid(3, 1, 6, 2, 2), plain);
  const Distribution truth(plain);
  const JointMarginals joints = joint_marginals(model, {{4, 0, 2}, {1, 5}}, {.threads = 1});
  CHECK(joints.status == Status::exact);
  check_marginals(joints.joints, {truth.joint(Variables{4, 0, 2}), truth.joint(Variables{1, 5})});
  for (const Variables& query : {Variables{3}, Variables{5, 0, 2}}) {
    const MarginalMap found = marginal_map(model, query, {.threads = 1});
    CHECK(detail::is_usable(found));
    check_choice(found, truth, query);
  }
  const FactorMarginals factors = factor_marginals(model, {.threads = 1});
  REQUIRE(factors.status == Status::approximate);
  CHECK(factors.factors.back().empty());
  CHECK_CLOSE(factors.expected_costs.back(), 0.5 * (truth.joint(Variables{0})[1] + 29 / (1 + std::exp(0.5))), 1e-5);
  CHECK_ERROR(LimitExceeded, "gibbs", exact_samples(model, 1));
}

TEST_CASE("marginal MAP keeps its answer where the marginals do not fit the memory") {
  Model chain(5000, 2);
  chain.add_factors(chain.add_potential(Potts(2)), Grid(1, 5000).pairs({0, 1}));
  chain.set_unary(0, 0, 1);
  constexpr double bytes = 136 * 5000;
  CHECK_THROWS_AS(marginals(chain, {.memory_limit = bytes}), LimitExceeded);
  const MarginalMap found = marginal_map(chain, {0}, {.memory_limit = bytes, .threads = 1});
  REQUIRE(detail::is_usable(found));
  CHECK(found.labels[0] == 1);
  CHECK_CLOSE(found.log_z, 4999 * std::log1p(std::exp(-1)));
}

TEST_CASE("joint marginals are exact on small models") {
  for_each_case([](const auto& test) {
    if (test.query.empty()) return;
    const Distribution truth(test.observed);
    const Variables ends = test.query.size() > 1 ? Variables{test.query.back(), test.query[0]} : test.query;
    const JointMarginals found = joint_marginals(test.graph, {test.query, ends}, test.options);
    REQUIRE(found.status == proved_status(truth));
    CHECK_CLOSE(found.log_z, truth.log_z);
    CHECK(found.joints.empty() == truth.rows.empty());
    if (!truth.rows.empty()) check_marginals(found.joints, {truth.joint(test.query), truth.joint(ends)});
  });
}

TEST_CASE("a joint is approximate where the marginals are") {
  Model plain;
  const JointMarginals found =
      joint_marginals(with_counting(random_grid(1, 3, 3, 2, 0.5), plain), {{4, 0, 5}}, {.threads = 1});
  REQUIRE(found.status == Status::approximate);
  check_marginals(found.joints, {Distribution(plain).joint(Variables{4, 0, 5})}, 1e-3);
}

template <Cost T>
void check_factors(const FactorGraph<T>& graph, const FactorMarginals& found, const Distribution& truth,
                   double tolerance) {
  REQUIRE(found.factors.size() == graph.factor_count());
  REQUIRE(found.expected_costs.size() == graph.batch_count());
  std::vector<Variable> buffer;
  for (std::size_t b = 0; b < graph.batch_count(); ++b) {
    CAPTURE(b);
    const Batch<T> batch = graph.batch(b);
    const bool listed = batch.potential.arity() < 11;
    double expected = 0;
    for (std::size_t k = 0; k < batch.size; ++k) {
      const Scope scope = batch.scope(k, buffer);
      const bool on = batch.weight(k) > 0;
      check_marginals({found.factors[batch.first_factor + k]},
                      {on && listed ? truth.joint(scope) : std::vector<double>()}, tolerance);
      std::vector<Label> own(scope.size());
      for (std::size_t row = 0; row < truth.rows.size() && on; ++row) {
        for (std::size_t i = 0; i < scope.size(); ++i) own[i] = truth.rows[row].first[scope[i]];
        expected += truth.rows[row].second * batch.weight(k) * batch.cost(k, own);
      }
    }
    if (!listed && batch.potential.name() == "mixture") {
      CHECK(std::isnan(found.expected_costs[b]));
    } else {
      CHECK_CLOSE(found.expected_costs[b], expected, tolerance);
    }
  }
  for (Variable v = 0; v < graph.variable_count(); ++v)
    check_marginals({found.marginals[v]}, {truth.joint(Variables{v})}, tolerance);
}

TEST_CASE("the marginals and the mean costs of factors are exact on small models") {
  for_each_case([](const auto& test) {
    const Distribution truth(test.observed);
    const FactorMarginals found = factor_marginals(test.graph, test.options);
    REQUIRE(found.status == proved_status(truth));
    CHECK_CLOSE(found.log_z, truth.log_z);
    CHECK(found.marginals.size() == (truth.rows.empty() ? 0 : truth.counts.size()));
    if (!truth.rows.empty()) check_factors(test.graph, found, truth, 1e-9);
  });
}

TEST_CASE("the marginals of factors come from BP where elimination does not fit") {
  // A clique that is far too wide lies apart from a tree, on which BP is right.
  for (unsigned seed = 0; seed < 18; seed += 3) {
    CAPTURE(seed);
    Model tree = random_model(seed, {.variables = 5, .max_labels = 2, .forbidden = 0, .forest = true});
    Variables scope = {tree.add_variable(2)};
    tree.add_factor(tree.add_potential(Dice(seed).table({tree.label_count(0), 2})), {0, scope[0]});
    while (scope.size() < 11) scope.push_back(tree.add_variable(2));
    const Patterns patterns(Shape(11, 2), std::vector<Label>(11, 1), {-6.0}, 1);
    const FourierPotential polynomial(11, {{0.7, {0, 1, 2, 3, 4}}, {-0.4, {4, 9}}});
    tree.add_factor(seed % 2 == 0 ? tree.add_potential(patterns) : tree.add_potential(polynomial), scope, 1.5);
    Model model = tree;
    const Variable first = model.add_variables(60, 2);
    const PotentialId potts = model.add_potential(Potts(2));
    for (Variable a = first; a < first + 60; ++a) {
      for (Variable b = first; b < a; ++b) model.add_factor(potts, {a, b}, 0.01);
    }
    FactorMarginals found = factor_marginals(model, {.threads = 1});
    REQUIRE(found.status == Status::approximate);
    CHECK(found.methods == std::vector<std::string>{"bp"});
    found.factors.resize(tree.factor_count());
    found.expected_costs.pop_back();
    check_factors(tree, found, Distribution(tree), 1e-5);

    if (seed > 0) continue;
    CHECK_ERROR(LimitExceeded, "exact elimination", factor_marginals(model, {.only_exact = true}));
    CHECK_ERROR(LimitExceeded, "gibbs", exact_samples(model, 1));
    model.add_factor(model.add_potential(Table({2, 2}, {0, 0, 0, infinity})), {first, first + 1});
    found = factor_marginals(model, {.threads = 1});
    CHECK((found.status == Status::unreliable && found.factors.empty() && found.marginals.empty()));
  }
}

TEST_CASE("the mean cost of a wide P^n term comes from BP, and any factor that forbids takes its support") {
  Model model(90, 2);
  const PotentialId potts = model.add_potential(Potts(2));
  for (Variable a = 30; a < 90; ++a) {
    for (Variable b = 30; b < a; ++b) model.add_factor(potts, {a, b}, 0.01);
  }
  const Variables scope = Dice(1).permutation(30);
  Model constrained = model;
  model.add_factor(model.add_potential(PnPotts(30, {0, 0}, 20)), scope);
  const FactorMarginals found = factor_marginals(model, {.threads = 1});
  REQUIRE(found.status == Status::approximate);
  const double discord = (0x1p30 - 2) * std::exp(-20);
  CHECK_CLOSE(found.expected_costs[1], 20 * discord / (2 + discord), 1e-5);

  std::vector<double> weights(60, 0);
  weights[7] = infinity;
  constrained.add_factor(constrained.add_potential(Mixture(Shape(30, 2), {0.0}, weights)), scope);
  CHECK(factor_marginals(constrained, {.threads = 1}).status == Status::unreliable);
}

TEST_CASE("exact samples have the right frequencies, and are never forbidden") {
  for_each_case([](const auto& test) {
    constexpr int count = 1000;
    const Distribution truth(test.observed);
    const ExactSamples found = exact_samples(test.graph, count, test.options);
    REQUIRE(found.status == proved_status(truth));
    CHECK_CLOSE(found.log_z, truth.log_z);
    REQUIRE(found.labellings.size() == (truth.rows.empty() ? 0 : count));
    if (truth.rows.empty()) return;
    Variables all(truth.counts.size());
    std::iota(all.begin(), all.end(), 0);
    for (const Variables& scope : {all, test.query}) {
      const std::vector<double> joint = truth.joint(scope);
      std::vector<int> seen(joint.size());
      for (const Labels& labels : found.labellings) ++seen[truth.place(scope, labels)];
      bool plausible = true;
      for (std::size_t i = 0; i < joint.size(); ++i) {
        const double mean = count * joint[i];
        plausible = plausible && std::abs(seen[i] - mean) <= (mean > 0 ? 4 + 5 * std::sqrt(mean) : 0);
      }
      CHECK(plausible);
    }
  });
}

TEST_CASE("exact samples depend on the seed alone") {
  const Model model = random_grid(1, 12, 16, 2);
  const auto same = [](const ExactSamples& a, const ExactSamples& b) {
    return std::equal(a.labellings.begin(), a.labellings.end(), b.labellings.begin(),
                      [](const Labels& x, const Labels& y) { return (x == y).all(); });
  };
  const ExactSamples first = exact_samples(model, 4000, {.seed = 5, .threads = 1});
  CHECK(same(first, exact_samples(model, 4000, {.seed = 5, .threads = 2})));
  CHECK(same(exact_samples(model, 10, {.seed = 5, .time_limit = infinity}), first));
  CHECK(!same(exact_samples(model, 10, {.seed = 6}), first));
  const FactorMarginals exact = factor_marginals(model);
  model.for_each_factor([&](const Factor<double>& factor) {
    const auto is_zero = [&](const Labels& labels) { return labels[factor.scope[0]] + labels[factor.scope[1]] == 0; };
    CHECK_CLOSE(static_cast<double>(std::ranges::count_if(first.labellings, is_zero)) / 4000,
                exact.factors[factor.index][0], 0.04);
  });
}

TEST_CASE("a query names the variable or the joint that it refuses") {
  const Model model(40, 2);
  const QueryOptions seen{.evidence = {{7, 1}}};
  CHECK_ERROR(InvalidInput, "variable 40 is out of range", marginal_map(model, {3, 40}));
  CHECK_ERROR(InvalidInput, "variable -1 is out of range", marginal_map(model, {-1}));
  CHECK_ERROR(InvalidInput, "variable 3 is repeated", marginal_map(model, {3, 4, 3}));
  CHECK_ERROR(InvalidInput, "variable 7 is observed", marginal_map(model, {3, 7}, seen));
  CHECK_ERROR(InvalidInput, "3,40: variable 40 is out of range", joint_marginals(model, {{0}, {3, 40}}));
  CHECK_ERROR(InvalidInput, "variable 3 is repeated", joint_marginals(model, {{3, 3}}));
  CHECK_ERROR(InvalidInput, "variable 7 is observed", joint_marginals(model, {{3, 7}}, seen));
  CHECK_ERROR(InvalidInput, "at least 1 variable", joint_marginals(model, {Variables()}));
  Variables many(29);
  std::iota(many.begin(), many.end(), 0);
  CHECK_ERROR(LimitExceeded, "entries of the joint of 0,1,2", joint_marginals(model, {many}));
  many.resize(24);
  CHECK_ERROR(LimitExceeded, "the joint of 0,1,2", joint_marginals(model, {many}, {.memory_limit = 1e7}));
  CHECK_ERROR(InvalidInput, "label 2 is out of range", factor_marginals(model, {.evidence = {{0, 2}}}));
  CHECK_ERROR(InvalidInput, "at least 0", exact_samples(model, -1));
  CHECK_ERROR(LimitExceeded, "2000000000 samples", exact_samples(model, 2000000000));
}

TEST_CASE("a query file may have any lines, and its errors name the line") {
  const auto read = [](const std::string& text) {
    std::istringstream in(text);
    return read_uai_query(in, Model(9, 2), "q", {{4, 0}});
  };
  for (const char* text : {"3 8 0 2", "3\r\n8\r\n0\t2 \r\n\n", "c note\n3\n8 0 2\n"})
    CHECK(read(text) == Variables{8, 0, 2});
  CHECK(read("0").empty());
  CHECK_ERROR(ParseError, "q:2: query variable 9 is out of range", read("2 1\n9"));
  CHECK_ERROR(ParseError, "q:1: query variable 1 is repeated", read("2 1 1"));
  CHECK_ERROR(ParseError, "q:3: query variable 4 is observed", read("2\n1\n4"));
  CHECK_ERROR(ParseError, "cut off", read("99999999999 1"));
  CHECK_ERROR(ParseError, "the end of the file", read("1 1 2"));
  CHECK_ERROR(ParseError, "the count", read(""));
}

using Asker = std::function<Report(const Model&, const QueryOptions&, detail::Run&)>;

std::vector<Asker> askers() {
  return {[](const Model& model, const QueryOptions& options, detail::Run& run) -> Report {
            Variables query;
            for (Variable v = 0; v < model.variable_count(); v += 3) query.push_back(v);
            return detail::run_marginal_map(model, query, options, run);
          },
          [](const Model& model, const QueryOptions& options, detail::Run& run) -> Report {
            return detail::run_joint_marginals(model, std::vector<Variables>{{0, 50, 99}}, options, run);
          },
          [](const Model& model, const QueryOptions& options, detail::Run& run) -> Report {
            return detail::run_factor_marginals(model, options, run);
          },
          [](const Model& model, const QueryOptions& options, detail::Run& run) -> Report {
            return detail::run_exact_samples(model, 100, options, run);
          }};
}

TEST_CASE("queries keep to their time, and end at an interruption") {
  const Model model = random_grid(2, 14, 100, 2, 2);
  for (int k = 0; const Asker& ask : askers()) {
    CAPTURE(k++);
    for (const double seconds : {0.0, 0.02, 0.1}) {
      detail::Run run(1, seconds, {}, 4e9, counting_clock);
      const Report found = ask(model, {}, run);
      CHECK(found.seconds <= 1.1 * seconds + 0.2);
      if (seconds == 0) CHECK((found.stop == Stop::time && found.status == Status::unreliable));
    }
    for (const int most : {1, 30}) {
      int calls = 0;
      detail::Run run(
          1, infinity, [&](const Progress& /*now*/) { return ++calls < most; }, 4e9,
          [] { return 60 * counting_clock(); });
      CHECK(ask(model, {}, run).stop == Stop::interrupted);
      CHECK(calls == most);
    }
  }
}

TEST_CASE("queries keep to their memory") {
  const Model model = random_grid(2, 16, 30, 2, 0.3);
  for (int k = 0; const Asker& ask : askers()) {
    CAPTURE(k++);
    for (const double limit : {1e6, 2e7}) {
      CAPTURE(limit);
      detail::Run run(1, 1, {}, limit, counting_clock);
      const auto ask_within = [&] {
        (void)error_text<LimitExceeded>([&] { return ask(model, {.max_terms = 64}, run); });
      };
      CHECK(peak_bytes(ask_within) <= limit + (4 << 20));  // The first MiB of each kind of copy is free.
    }
  }
}

}  // namespace quadrille::test::queries
