// Kinds of fault that users of other inference libraries have reported, put to every solver. Those of one part alone
// (exports, maps, moves, max-flow, truncation, orders, bad structure) are with that part's tests.
#include "support/solvers.hpp"

namespace quadrille::test {
namespace {

/// Checks every solver against enumeration, which it returns.
Truth solved(const Model& model) {
  Truth truth = enumerate(model);
  check_every_solver(model, truth);
  return truth;
}

Model observed(const std::string& uai, const std::string& evidence) {
  Model model = from_uai(uai);
  std::istringstream in(evidence);
  observe(model, read_uai_evidence(in, model).front());
  return model;
}

Model with_table(Variable variables, const std::vector<double>& costs, const std::vector<Variable>& scopes) {
  Model model(variables, 2);
  model.add_factors(model.add_potential(Table(Shape(std::bit_width(costs.size()) - 1, 2), costs)), scopes);
  return model;
}

TEST_CASE("case: an unsorted scope") {
  const Truth truth = solved(from_uai("MARKOV 2 2 3 1 2 1 0 6 1 2 3 9 5 4"));
  CHECK_CLOSE(std::exp(truth.log_z), 24);
  CHECK((truth.labels == 1).all());
  check_marginals({truth.marginals[1]}, {{1.0 / 8, 1.0 / 2, 3.0 / 8}});
}

TEST_CASE("case: write, then read back") {
  std::stringstream file;
  write_uai(file, from_uai("BAYES 2 2 3 2 1 0 2 0 1 2 .25 .75 6 .1 .2 .7 .5 .3 .2"));
  const Truth truth = solved(read_uai(file));
  CHECK_CLOSE(truth.log_z, 0);
  CHECK((truth.labels == Labels{{1, 0}}).all());
  check_marginals({truth.marginals[1]}, {{0.4, 0.275, 0.325}});
}

TEST_CASE("case: evidence out of order, and impossible evidence") {
  CHECK_CLOSE(std::exp(solved(observed("MARKOV 2 2 2 1 2 0 1 4 1 2 3 4", "2 1 0 0 1")).log_z), 3);
  CHECK(solved(observed("MARKOV 2 2 2 1 2 0 1 4 1 0 0 1", "2 0 0 1 1")).log_z == -infinity);
}

TEST_CASE("case: equal factors each count") {
  const Truth truth = solved(from_uai("MARKOV 3 2 2 2 2 2 0 1 2 0 2 4 1 1 1 2 4 1 1 1 2"));
  CHECK_CLOSE(std::exp(truth.log_z), 13);
  CHECK_CLOSE(truth.marginals[0][1], 9.0 / 13);
}

TEST_CASE("case: the best labelling is not that of the marginals") {
  const Truth truth = solved(from_uai("MARKOV 2 2 2 1 2 0 1 4 0 5 3 3"));
  CHECK((truth.labels == Labels{{0, 1}}).all());
  CHECK_CLOSE(truth.marginals[0][1], 6.0 / 11);
}

TEST_CASE("case: ties are not decoded one by one") {
  const Model model = with_table(2, {1, 0, 0, 1}, {0, 1});
  solved(model);
  for (const auto& solver : minimum_solvers<double>()) {
    CAPTURE(solver.name);
    CHECK(solver.run(model, {}).energy == 0);
  }
}

TEST_CASE("case: overflow and underflow") {
  for (const auto& [zero, one, log10_z] : {std::tuple(10.0, 10.0, 520.411998), {0.001, 0.002, -1009.151498}}) {
    Model model(400, 2);
    model.set_unaries(Eigen::Array2d(-std::log(zero), -std::log(one)).replicate(400, 1).eval());
    for (const auto& solver : sum_solvers<double>()) {
      CAPTURE(solver.name);
      CHECK_CLOSE(solver.run(model, {}).log10_z(), log10_z);
    }
  }
}

TEST_CASE("case: loose parts") {
  CHECK_CLOSE(std::exp(solved(from_uai("MARKOV 3 2 3 2 3 1 0 1 2 0 2 1 2 2 1 4 1 5")).log_z), 225);
}

TEST_CASE("case: inf - inf") {
  for (const double forbidden : {infinity, 1e20}) {
    Model model = with_table(2, {0, 3, 3, 0}, {0, 1});
    model.set_unaries({forbidden, 0, 0, 1});
    solved(model);
    for (const auto& solver : minimum_solvers<double>()) {
      CAPTURE(solver.name);
      CHECK(solver.run(model, {}).energy == 1);
    }
  }
}

TEST_CASE("case: a sparse potential is not made dense") {
  const double z = 1 + (0x1p40 - 1) / std::numbers::e;
  const double on = (1 + (0x1p39 - 1) / std::numbers::e) / z;
  check_every_solver(all_ones_pattern(40), {0, Labels::Ones(40), std::log(z), {40, {1 - on, on}}});
}

TEST_CASE("case: a listed tuple above the default") {
  std::istringstream file("p 2 2 1 100  2 2  2 0 1 1 1  0 0 9");
  Model model = read_wcsp(file).graph;
  CHECK(solved(model).energy == 1);
  observe(model, {{0, 0}, {1, 0}});
  CHECK(solved(model).energy == 9);
}

TEST_CASE("case: frustration") {
  const Model triangle = with_table(3, {1, 0, 0, 1}, {0, 1, 1, 2, 2, 0});
  CHECK(solved(triangle).energy == 1);
  CHECK((qpbo(triangle).persistent == -1).all());
  CHECK(qpbo(triangle).lower_bound == 0);
}

TEST_CASE("case: a penalty that would be too weak") {
  Model model = with_table(3, {0, 0, 0, 0, 0, 0, 0, 10}, {0, 1, 2});
  model.set_unaries({0, -4, 0, -3, 0, -4});
  CHECK(solved(model).energy == -8);
}

TEST_CASE("case: overlap is not taken for proof") {
  Model model(2, 2);
  model.set_unaries({0, -1.5, 0, -1.5});
  model.add_factor(model.add_potential(Deviations({2, 2}, {2, 2}, {0, 4, 0, 4, 0, 4, 0, 4}, 4)), {0, 1});
  CHECK(solved(model).energy == 1);
}

TEST_CASE("case: zero times infinity") {
  Model model(2, 2);
  model.add_factor(model.add_potential(Table({2, 2}, {infinity, infinity, infinity, 1})), {0, 1}, 0);
  CHECK_CLOSE(std::exp(solved(model).log_z), 4);
}

TEST_CASE("case: degenerate sizes, and any query twice") {
  CHECK(solved(Model()).log_z == 0);
  CHECK(solved(Model(1, 1)).energy == 0);
  const Model model = random_grid(1, 3, 3, 2);
  for (const auto& solver : minimum_solvers<double>())
    CHECK((solver.run(model, {}).labels == solver.run(model, {}).labels).all());
  for (const auto& solver : sum_solvers<double>()) CHECK(solver.run(model, {}).log_z == solver.run(model, {}).log_z);
}

}  // namespace
}  // namespace quadrille::test
