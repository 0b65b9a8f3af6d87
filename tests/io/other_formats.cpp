// .wcsp, .qubo and the writer of .suai.
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/qubo_writer.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/io/wcsp_writer.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

WcspModel<double> from_wcsp(const std::string& text) {
  std::istringstream in(text);
  return read_wcsp(in, "m");
}

FactorGraph<double> from_qubo(const std::string& text) {
  std::istringstream in(text);
  return read_qubo(in, "m");
}

void check_same_energies(const FactorGraph<double>& back, const FactorGraph<double>& graph) {
  for_each_labelling(graph, [&](const Labels& x) { CHECK_CLOSE(back.energy(x), graph.energy(x), 1e-13); });
}

TEST_CASE("a .wcsp model has defaults, shared functions, repeated tuples and an upper bound") {
  const auto [graph, upper_bound] = from_wcsp(
      "\uFEFFrun#1 3 3 5 100\r\n2 3 3\r\n"
      "0 7 0\r\n"
      "1 0 0 1  1 100\r\n"
      "-2 1 2 1 3  0 0 5  2 1 0  0 0 9\r\n"
      "2 2 1 1 -1\r\n"
      "3 0 1 2 0 1  0 1 2 20");
  CHECK(upper_bound == 100);
  CHECK(graph.energy(Labels{{0, 0, 0}}) == 7 + 9 + 9);
  CHECK(graph.energy(Labels{{0, 1, 2}}) == 7 + 1 + 0 + 20);
  CHECK(graph.energy(Labels{{1, 1, 1}}) == infinity);
  CHECK(graph.potential_count() == 2);
}

TEST_CASE("a wide .wcsp function stays a list, in which the last of repeated tuples wins") {
  std::string sizes, scope, ones;
  for (int v = 0; v < 60; ++v) {
    sizes += " 2";
    scope += detail::text(" ", v);
    ones += " 1";
  }
  const auto graph = from_wcsp("p 60 2 1 9" + sizes + " 60" + scope + " 1 2" + ones + " 5" + ones + " 0").graph;
  CHECK(graph.energy(Labels::Ones(60)) == 0);
  CHECK(graph.energy(Labels::Zero(60)) == 1);
}

TEST_CASE("an upper bound on the total forbids an answer, with a proof only if the bound meets it") {
  const auto after = [](double energy, double lower_bound) {
    Solution solution;
    solution.energy = energy;
    solution.lower_bound = lower_bound;
    detail::judge(solution);
    apply_upper_bound(solution, 10);
    return solution.status;
  };
  CHECK(after(9, 9) == Status::exact);
  CHECK(after(10, 10) == Status::infeasible);
  CHECK(after(12, 11) == Status::infeasible);
  CHECK(after(12, 9) == Status::unreliable);
}

TEST_CASE("a malformed .wcsp model gets its line and cause") {
  CHECK_ERROR(Unsupported, "m:2: function 0 is the keyword constraint 'salldiff'",
              from_wcsp("p 2 2 1 9 2 2\n2 0 1 -1 salldiff var 1"));
  CHECK_ERROR(ParseError, "m:2: shared function 1 is not defined", from_wcsp("p 2 2 1 9 2 2\n2 0 1 0 -1"));
  CHECK_ERROR(ParseError, "m:3: a label must be at most 1", from_wcsp("p 2 2 1 9 2 2\n2 0 1 0 1\n0 2 1"));
  CHECK_ERROR(ParseError, "m:3: the cost -4 is negative", from_wcsp("p 2 2 1 9 2 2\n2 0 1 0 1\n0 1 -4"));
  CHECK_ERROR(ParseError, "label out of range", from_wcsp("p 2 3 2 9 3 2\n-1 0 0 1 2 5\n1 1 0 -1"));
  CHECK_ERROR(ParseError, "the file ends", from_wcsp("p 2 2 2 9 2 2\n2 0 1 0 0"));
  CHECK_ERROR(ParseError, "m:3: expected the end", from_wcsp("p 2 2 1 9 2 2\n2 0 1 0 0\n1 0 0 0"));
}

TEST_CASE("a .qubo model counts each row once, and has a variable for every node") {
  const auto graph = from_qubo("c a comment\r\nP QUBO 0 4 2 2\r\nc nodes\r\n0 0 1.5\r\n2 2 -3\r\n0 2 -1e1\r\n2 1 4");
  CHECK(graph.variable_count() == 4);
  CHECK(graph.energy(Labels{{1, 0, 1, 1}}) == 1.5 - 3 - 10);
  CHECK(graph.energy(Labels{{0, 1, 1, 0}}) == -3 + 4);
  CHECK_ERROR(ParseError, "m:2: a node must be at most 1", from_qubo("p qubo 0 2 1 0\n2 2 1"));
  CHECK_ERROR(ParseError, "m:2: a row needs two nodes and a weight", from_qubo("p qubo 0 2 2 0\n0 0\n1 1 1"));
  CHECK_ERROR(ParseError, "m:2: there are more couplers", from_qubo("p qubo 0 2 1 0\n0 1 1"));
  CHECK_ERROR(ParseError, "the file ends", from_qubo("p qubo 0 2 2 0\n0 0 1"));
}

TEST_CASE("writing .suai, .wcsp or .qubo and reading it back keeps every energy") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::stringstream suai, wcsp, qubo;
    const auto any = random_model(seed, {.variables = 4});
    write_sparse_uai(suai, any);
    check_same_energies(read_uai(suai), any);

    Dice dice(seed);
    FactorGraph<double> whole(4, 3);
    whole.add_constant(dice.between(0, 5));
    whole.set_unary(dice.between(0, 3), 1, seed % 2 == 0 ? 7 : infinity);
    whole.add_factor(whole.add_potential(TruncatedQuadratic(3, 3)), {3, dice.between(0, 2)}, dice.between(0, 4));
    whole.add_factor(whole.add_potential(Patterns(Shape(4, 3), {0, 1, 2, 0, 2, 2, 1, 1}, {infinity, 0}, 2)),
                     dice.permutation(4));
    write_wcsp(wcsp, whole);
    check_same_energies(read_wcsp(wcsp).graph, whole);

    auto pairs =
        random_model(seed, {.min_labels = 2, .max_labels = 2, .max_arity = 2, .forbidden = 0, .only_tables = true});
    pairs.add_constant(-pairs.energy(Labels::Zero(6)));
    write_qubo(qubo, pairs);
    check_same_energies(read_qubo(qubo), pairs);
  }
}

TEST_CASE("a pattern list is written as a list, and what a format cannot hold is refused before any output") {
  std::ostringstream out;
  FactorGraph<double> graph(1, 2);
  graph.set_unaries({0.5, 1000});
  CHECK_ERROR(Unsupported, "write .LG", write_sparse_uai(out, graph));
  CHECK_ERROR(Unsupported, "0.5 is not a whole number", write_wcsp(out, graph));
  CHECK_ERROR(Unsupported, "more than two variables", write_qubo(out, all_ones_pattern(40)));
  CHECK_ERROR(Unsupported, "only binary", write_qubo(out, FactorGraph<double>(1, 3)));
  CHECK(out.str().empty());
  write_sparse_uai(out, all_ones_pattern(40));
  CHECK(from_uai(out.str()).energy(Labels::Ones(40)) == 0);
  write_wcsp(out, all_ones_pattern(40));
  CHECK(out.str().size() < 1000);
}

}  // namespace
}  // namespace quadrille::test
