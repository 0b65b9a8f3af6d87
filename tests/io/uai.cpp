#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_reader.hpp"
#include "quadrille/io/uai_results.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

std::string as_uai(const FactorGraph<double>& graph, UaiScale scale = UaiScale::weights) {
  std::ostringstream out;
  write_uai(out, graph, scale);
  return out.str();
}

std::vector<Evidence> samples_in(const std::string& text) {
  std::istringstream in(text);
  return read_uai_evidence(in, FactorGraph<double>(3, 2), "e");
}

TEST_CASE("a UAI model reads the same however it was saved") {
  for (const char* text :
       {"MARKOV 2 2 3 1 2 1 0 6 1 2 3 9 5 4", "2 2 3 1 2 1 0 6 1 2 3 9 5 4\n",
        "\uFEFFc a comment\r\nbayes\r\n2\r\n2\t3\r\n\r\n1\r\n2 1 0 # scope\r\n6\r\n1. +2 3e0 .9E+001 5 4",
        "MARKOV 2 2 3 3 2 1 0 0 2 1 0 6 1 2 3 9 5 4 1 2 6 .5 .5 .5 .5 .5 .5",
        "SparseMarkov 2 2 3 1 2 1 0 9 5  0 0 1  0 1 2  1 0 3  2 0 5  2 1 4"}) {
    INFO(text);
    const Truth truth = enumerate(from_uai(text));
    CHECK_CLOSE(std::exp(truth.log_z), 24);
    CHECK((truth.labels == 1).all());
    check_marginals({truth.marginals[1]}, {{1.0 / 8, 1.0 / 2, 3.0 / 8}});
  }
  CHECK_CLOSE(from_uai("MARKOV 1 3 1 1 0 3 2e-400 0e-5 -0").unary(0, 0), 400 * std::log(10) - std::log(2));
  CHECK(from_uai("MARKOV 1 2 1 1 0 2 -inf -3", UaiScale::log_weights).unary(0, 1) == 3);
}

TEST_CASE("writing a UAI model and reading it back keeps every energy") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const FactorGraph<double> graph = random_model(seed, {.variables = 4});
    for (const UaiScale scale : {UaiScale::weights, UaiScale::log_weights}) {
      const FactorGraph<double> back = from_uai(as_uai(graph, scale), scale);
      for_each_labelling(graph,
                         [&](const Labels& labels) { CHECK_CLOSE(back.energy(labels), graph.energy(labels), 1e-13); });
    }
  }
}

TEST_CASE("what a UAI file cannot hold is refused, with the format that can") {
  FactorGraph<double> large(1, 2);
  large.set_unaries({1000, 1001});
  CHECK_ERROR(Unsupported, ".LG", as_uai(large));
  const std::string logs = as_uai(large, UaiScale::log_weights);
  CHECK_CLOSE(enumerate(from_uai(logs, UaiScale::log_weights)).log_z, -999.686738);
  CHECK_ERROR(LimitExceeded, ".qdm", as_uai(all_ones_pattern(40)));
}

TEST_CASE("a malformed UAI model gets its line and cause") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "model:1: the file ends"},
      {"MARKOW 1", "model:1: expected MARKOV, BAYES or a variable count"},
      {"MARKOV\n1\n0", "model:3: a label count must be at least 1"},
      {"MARKOV 1 2 1\n1 1", "model:2: factor 0: variable 1 is out of range"},
      {"MARKOV 1 2 1\n2 0 0", "model:2: factor 0: variable 0 is twice"},
      {"MARKOV 1 2 1 1 0\n3 1 1 1", "model:2: the table of factor 0 says it has 3 entries"},
      {"MARKOV 1 2 1 1 0\n2 1", "model:2: the file ends"},
      {"MARKOV 1 2 1 1 0 2\n1 -1", "model:2: the weight -1 is negative"},
      {"MARKOV 1 2 1 1 0 2\n1 -1e-400", "is negative"},
      {"MARKOV 1 2 1 1 0 2\n1 nan", "model:2: a weight is NaN"},
      {"MARKOV 1 2 1 1 0 2\n1 inf", "model:2: a weight is infinite"},
      {"MARKOV 1 2 1 1 0 2\n0,5 0,5", "decimal point"},
      {"MARKOV 1 2 1 1 0 2 1 1\n\n1", "model:3: expected the end of the file"},
      {"MARKOV 100000000 2", "the file ends"},
      {"SPARSEMARKOV 1 2 1 1 0 1 2\n0 1\n0 2", "model:3: patterns 0 and 1 are the same"}};
  for (const auto& bad : cases) CHECK_ERROR(ParseError, bad.second, from_uai(bad.first));
  CHECK_ERROR(LimitExceeded, "model:2: entries of one table", from_uai("MARKOV 2 99999 99999 1 2 0 1\n9999800001 1"));
}

TEST_CASE("evidence is read in all its forms") {
  using Samples = std::vector<Evidence>;
  for (const char* none : {"", "0", "1\n0\n"}) CHECK(samples_in(none) == Samples{{}});
  for (const char* two : {"2 1 0 0 1", "2\r\n1\t0\r\n0 1\r\n", "1\n2 1 0 0 1"}) {
    CHECK(samples_in(two) == Samples{{{1, 0}, {0, 1}}});
  }
  CHECK(samples_in("1 0 0") == Samples{{{0, 0}}});
  CHECK(samples_in("2 1 0 1 1 2 0") == Samples{{{0, 1}}, {{2, 0}}});
  CHECK(samples_in("2 1 0 0 0") == Samples{{{1, 0}, {0, 0}}});
  CHECK(samples_in("2\n1 0\n0 0") == Samples{{{1, 0}, {0, 0}}});
  CHECK(samples_in("2\n1 0 0\n0") == Samples{{{0, 0}}, {}});
  CHECK_ERROR(ParseError, "both 2 observations and 2 samples", samples_in("2\n1\n0\n0\n0"));
  CHECK_ERROR(ParseError, "e:2: the 3 numbers after the count are neither", samples_in("2\n1 0 0"));
  CHECK_ERROR(ParseError, "e:3: variable 3 is out of range", samples_in("2\n0 0\n3 0"));
  CHECK_ERROR(ParseError, "e:2: label 2 is out of range", samples_in("2\n0 2\n1 0"));
}

TEST_CASE("results are written in UAI form") {
  Solution solution;
  solution.labels = Labels{{1, 0, 2}};
  Partition partition;
  partition.status = Status::infeasible;
  partition.marginals = {{0.25, 0.75}, {1}};
  std::ostringstream out;
  write_uai_labels(out, solution);
  write_uai_log_z(out, partition);
  write_uai_marginals(out, partition);
  CHECK(out.str() == "MPE\n3 1 0 2\nPR\n-inf\nMAR\n2 2 0.25 0.75 1 1\n");
}

}  // namespace
}  // namespace quadrille::test
