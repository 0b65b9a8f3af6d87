// Joint marginals and exact samples against enumeration; and the refusals and the budgets of all queries.

#include "quadrille/io/uai_query.hpp"
#include "quadrille/solve/exact_samples.hpp"
#include "quadrille/solve/factor_marginals.hpp"
#include "quadrille/solve/joint_marginals.hpp"
#include "quadrille/solve/marginal_map.hpp"
#include "support/budgets.hpp"
#include "support/query_models.hpp"

namespace quadrille::test::queries {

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
