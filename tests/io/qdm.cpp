#include <fstream>
#include <sstream>

#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "support/budgets.hpp"
#include "support/catch.hpp"
#include "support/enumerate.hpp"
#include "support/random_models.hpp"

namespace quadrille::test {
namespace {

template <Cost T = double>
FactorGraph<T> parse_qdm(const std::string& text) {
  std::istringstream in(text);
  return read_qdm<T>(in, "m.qdm");
}

template <Cost T>
std::string qdm_text(const FactorGraph<T>& graph) {
  std::ostringstream out;
  write_qdm(out, graph);
  return out.str();
}

std::string qdm_sample(int version = 1) {
  std::ostringstream text;
  text << std::ifstream(QUADRILLE_SOURCE_DIR "/tests/data/version-" + std::to_string(version) + ".qdm").rdbuf();
  return text.str();
}

}  // namespace

TEST_CASE("the sample of .qdm version 1 reads, and writes back") {
  const FactorGraph<double> graph = parse_qdm(qdm_sample());
  // Constant, unaries, table, patterns, deviations, Potts, linear, quadratic, P^n, Fourier, label cost, mixture.
  CHECK(graph.energy(Labels{{0, 1, 0, 0, 1, 1, 0, 2}}) ==
        0.5 + 1.25 + 7 - 1 + 4 + 7 + 1.5 + 3 + 1.75 + 16.125 + 32 + 64);
  const FactorGraph<double> again = parse_qdm(qdm_text(graph));
  CHECK(again.batch(2).stencil != nullptr);
  CHECK(qdm_text(again) == qdm_text(graph));
  for_each_labelling(graph, [&](const Labels& x) { CHECK(again.energy(x) == graph.energy(x)); });
}

TEST_CASE("writing .qdm and reading it back keeps every energy to the last bit") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const auto wide = random_model<double>(seed, {.variables = 4});
    const auto narrow = random_model<float>(seed, {.variables = 4});
    const auto wide_again = parse_qdm(qdm_text(wide));
    const auto narrow_widened = parse_qdm(qdm_text(narrow));
    for_each_labelling(wide, [&](const Labels& x) {
      CHECK(wide_again.energy(x) == wide.energy(x));
      CHECK(narrow_widened.energy(x) == narrow.energy(x));
    });
  }
}

TEST_CASE("a .qdm file as people save it reads as the clean one") {
  const std::string clean = qdm_text(parse_qdm("quadrille 1 variables 2 2 unaries 0 0.5 inf 100 end"));
  for (const std::string text : {
           "\xEF\xBB\xBFquadrille 1\r\nvariables 2 2\r\nunaries\r\n0 0.5\r\ninf 100\r\nend\r\n",
           "# a title\rQUADRILLE 1\rVariables\t2\t2#two\r\rUNARIES -0 .5 +Inf 1E+002 End # bye",
           "quadrille 1.0 variables +2 2e0 unaries 1e-999 5.0e-001 infinity 100. end",
       }) {
    CHECK(qdm_text(parse_qdm(text)) == clean);
  }
}

TEST_CASE("a malformed .qdm file gets its name, line and cause") {
  const std::string head = "quadrille 1\nvariables 2 2\npotential potts 2\n";
  const auto refused = [&](const std::string& rest, const std::string& part) {
    CHECK_ERROR(ParseError, part, parse_qdm(head + rest));
  };
  refused("", "m.qdm:3: the file ends");
  refused("end\nmore", "m.qdm:5: expected the end of the file");
  refused("unaries 0 0,5 1 1 end", "m.qdm:4: expected a unary cost, but found '0,5': a number takes a decimal point");
  refused("unaries 0 nan 1 1 end", "m.qdm:4: a unary cost is NaN");
  refused("unaries 0 -inf 1 1 end", "m.qdm:4: the cost of label 1 of variable 0 is -inf");
  refused("constant 1e999 end", "too large");
  refused("factors 0 1\n1 0 2 end", "m.qdm:5: factor 0: variable 2 is out of range");
  refused("factors 0 1\n1 1 1 end", "m.qdm:5: factor 0: variable 1 is twice");
  refused("factors 0 1\n-1 0 1 end", "m.qdm:5: factor 0: the weight");
  refused("factors 1 1\n1 0 1 end", "m.qdm:4: potential 1 is not defined");
  refused("potential table 1 2 0 end", "expected a table entry, but found 'end'");
  refused("potential table 1 2 0 1 2 end", "expected a record or 'end', but found '2'");
  refused("potential cubic end", "a kind of potential");
  refused("stencil 0 1 0 1 weight 1 end", "needs a 'grid'");
  refused("grid 0 2 3 3 end", "the grid needs 9 variables");
  refused("potential deviations 2 2 2 0 1000000000000 end", "a function's offset");
  CHECK_ERROR(ParseError, "format version 3", parse_qdm("quadrille 3 end"));
  CHECK_ERROR(ParseError, "UTF-16", parse_qdm("\xFF\xFEq"));
  CHECK_ERROR(ParseError, "too large for float", parse_qdm<float>(head + "unaries 1e300 0 0 0 end"));
  CHECK_ERROR(LimitExceeded, "m.qdm:4:", parse_qdm(head + "variables 99999999999 2 end"));
  CHECK_ERROR(LimitExceeded, "m.qdm:4: entries of one table", parse_qdm(head + "potential table 3 9999 9999 9999 end"));
}

TEST_CASE("the sample of .qdm version 2 reads, and writes back") {
  const FactorGraph<double> graph = parse_qdm(qdm_sample(2));
  // Unaries; Potts, which finds view 7 at two places; a truncated distance to plain labels; one on vectors; a table.
  CHECK(graph.energy(Labels{{2, 0, 0, 1, 0, 1}}) == 0.75 + 2 + 3 + 4.25 + 20);
  CHECK(graph.candidates(1) == Candidates{12, 250, 7});
  CHECK(graph.candidates(5) == Candidates({0, 0, -0.5, 2}, 2));
  CHECK(!graph.candidates(3));
  const std::string text = qdm_text(graph);
  CHECK(
      text.starts_with("quadrille 2\ncandidates 3 1  12 250 7\ncandidates 2 1  7 2.5\ncandidates 2 2  0 0 -0.5 2\n"
                       "variables 2 candidates 0\nvariables 1 candidates 1\nvariables 1 2\n"));
  CHECK(qdm_text(parse_qdm(text)) == text);
}

TEST_CASE("a .qdm file has the lowest version that holds it") {
  CHECK(qdm_text(parse_qdm(qdm_sample())).starts_with("quadrille 1\nvariables 6 2\nvariables 2 3\n"));
  CHECK(qdm_text(parse_qdm("quadrille 2 candidates 1 1 5 variables 2 3 end")) == "quadrille 1\nvariables 2 3\nend\n");
  CHECK(qdm_text(FactorGraph<float>(2, Candidates{0.1, -4})) ==
        "quadrille 2\ncandidates 2 1  0.1 -4\nvariables 2 candidates 0\nend\n");
}

TEST_CASE("candidates come back from .qdm, with every energy to the last bit") {
  const auto check = []<Cost T>(const FactorGraph<T>& graph) {
    const FactorGraph<T> again = parse_qdm<T>(qdm_text(graph));
    CHECK(again.potential_count() == graph.potential_count());
    for (Variable v = 0; v < graph.variable_count(); ++v) CHECK(again.candidates(v) == graph.candidates(v));
    double tolerance = 0;  // A user's own potential comes back as a table, which a graph of float rounds.
    for (std::size_t b = 0; b < graph.batch_count() && std::same_as<T, float>; ++b) {
      if (again.batch(b).potential.is_table() && !graph.batch(b).potential.is_table()) tolerance = 1e-6;
    }
    for_each_labelling(graph, [&](const Labels& x) { CHECK_CLOSE(again.energy(x), graph.energy(x), tolerance); });
  };
  for (unsigned seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    check(candidate_model<double>(seed, {.variables = 4}));
    check(candidate_model<float>(seed, {.variables = 4}));
  }
}

TEST_CASE("bad candidates in a .qdm file get their line and cause") {
  const std::string head = "quadrille 2\ncandidates 2 1  4 9\n";
  const auto refused = [&](const std::string& rest, const std::string& part) {
    CHECK_ERROR(ParseError, part, parse_qdm(head + rest + "\nend"));
  };
  refused("candidates 0 1", "m.qdm:3: a list of candidates is empty");
  refused("candidates 3 1  5 6 5.0", "m.qdm:3: a value is twice in a list: candidates 0 and 2");
  refused("candidates 2 2  0 1  -0 1", "m.qdm:3: a value is twice");
  refused("candidates 2 1  5 nan", "m.qdm:3: a candidate's value is NaN");
  refused("candidates 2 1  5 inf", "m.qdm:3: the value of candidate 1 is infinite");
  refused("candidates 2 0", "m.qdm:3: a candidate's dimension must be at least 1");
  refused("variables 1 candidates 1", "m.qdm:3: list 1 of candidates is not defined");
  refused("candidates 1 2  0 0\nvariables 1 candidates 0 variables 1 candidates 1\npotential potts 2 factors 0 1 1 0 1",
          "m.qdm:5: factor 0: the values of variables 0 and 1 have 1 and 2 dimensions");
  CHECK(peak_bytes([&] {
          refused("candidates 4000000 16  1 2", "m.qdm:4: expected a candidate's value, but found 'end'");
          refused("variables 100000000 candidates 0 unaries 1", "m.qdm:4: expected a unary cost");
        }) < 1e6);
  CHECK_ERROR(LimitExceeded, "m.qdm:3: a count of candidates of 1e12", parse_qdm(head + "candidates 1e12 1 end"));
  CHECK_ERROR(LimitExceeded, "m.qdm:3: a candidate's dimension of 17", parse_qdm(head + "candidates 1 17 end"));
  CHECK_ERROR(LimitExceeded, "m.qdm:3: the size of candidate 0", parse_qdm(head + "candidates 1 1 1e300 end"));
  for (const std::string record : {"candidates 1 1 5", "variables 1 candidates 0"})
    CHECK_ERROR(ParseError, "m.qdm:2: 'candidates' needs format version 2",
                parse_qdm("quadrille 1\n" + record + " end"));
}

TEST_CASE("a graph that .qdm cannot hold is refused before anything is written") {
  struct Parity {
    [[nodiscard]] static int arity() { return 30; }
    [[nodiscard]] static Label label_count(int /*position*/) { return 2; }
    [[nodiscard]] double operator()(std::span<const Label> x) const {
      return std::ranges::count(x, 1) % 2 == 0 ? 0 : 1;
    }
  };
  FactorGraph<double> wide(30, 2);
  wide.add_potential(Parity());
  const FactorGraph<double> volume(CostVolume::computed(1 << 10, 1 << 19, [](Variable, Label) { return 0.0; }));
  std::ostringstream out;
  CHECK_ERROR(LimitExceeded, "potential 0 has no envelope", write_qdm(out, wide));
  CHECK_ERROR(LimitExceeded, "labels of all variables", write_qdm(out, volume));
  CHECK(out.str().empty());
}

TEST_CASE("a .qdm file that is cut off anywhere is refused") {
  for (const std::string& whole : {qdm_sample(1), qdm_sample(2)}) {
    for (std::size_t size = 0; size + 1 < whole.size(); ++size)
      CHECK_THROWS_AS(parse_qdm(whole.substr(0, size)), ParseError);
  }
}

}  // namespace quadrille::test
