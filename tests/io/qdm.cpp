#include <fstream>
#include <sstream>

#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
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

std::string qdm_sample() {
  std::ostringstream text;
  text << std::ifstream(QUADRILLE_SOURCE_DIR "/tests/data/version-1.qdm").rdbuf();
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
  CHECK_ERROR(ParseError, "format version 2", parse_qdm("quadrille 2 end"));
  CHECK_ERROR(ParseError, "UTF-16", parse_qdm("\xFF\xFEq"));
  CHECK_ERROR(ParseError, "too large for float", parse_qdm<float>(head + "unaries 1e300 0 0 0 end"));
  CHECK_ERROR(LimitExceeded, "m.qdm:4:", parse_qdm(head + "variables 99999999999 2 end"));
  CHECK_ERROR(LimitExceeded, "m.qdm:4: entries of one table", parse_qdm(head + "potential table 3 9999 9999 9999 end"));
}

TEST_CASE("a .qdm file that is cut off anywhere is refused") {
  const std::string whole = qdm_sample();
  for (std::size_t size = 0; size + 1 < whole.size(); ++size)
    CHECK_THROWS_AS(parse_qdm(whole.substr(0, size)), ParseError);
}

}  // namespace quadrille::test
