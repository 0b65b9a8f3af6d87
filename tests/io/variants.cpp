// Models as other people's tools write them, and the warnings that they get.
#include "quadrille/io/bif_reader.hpp"
#include "quadrille/io/cnf_reader.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/qubo_writer.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "support/table_models.hpp"

namespace quadrille::test {
namespace {

/// Reads texts, and keeps the warnings of the last one.
struct WarnedReading {
  FactorGraph<double> qubo(const std::string& text) { return read_qubo(start(text), "m", keep); }
  FactorGraph<double> uai(const std::string& text) { return read_uai(start(text), "m", UaiScale::weights, keep); }
  FactorGraph<double> cnf(const std::string& text) { return read_cnf(start(text), "m", keep); }
  BifModel<double> bif(const std::string& text) { return read_bif(start(text), "m", keep); }

  std::istream& start(const std::string& text) {
    warnings.clear();
    return in = std::istringstream(text);
  }

  [[nodiscard]] bool warned_once(const std::string& part) const {
    return warnings.size() == 1 && warnings[0].find(part) != std::string::npos;
  }

  std::istringstream in;
  std::vector<std::string> warnings;
  WarningCallback keep = [this](const std::string& warning) { warnings.push_back(warning); };
};

double sum_of_weights(const FactorGraph<double>& graph) { return std::exp(enumerate(graph).log_z); }

constexpr const char* lawn_variables =
    "variable rain { type discrete [ 2 ] { yes, no }; }\nvariable hose { type discrete [ 2 ] { on, off }; }\n"
    "variable lawn { type discrete [ 3 ] { dry, damp, very wet }; }\n"
    "probability ( rain ) { table 0.25, 0.75; }\nprobability ( hose ) { default 0.5 0.5; }\n";

TEST_CASE(".qubo files of other tools give the same energies") {
  WarnedReading read;
  const std::string rows = "0 0 -1\n1 1 0.0\n2 2 -2\n0 1 2\n1 2 3\n0 2 0\n";
  for (const char* head : {"p qubo chimera512 3 3 3\n", "p qubo 0 3 2 2\n", "# vartype=BINARY\n",
                           "#VARTYPE: binary\r\n", "c scale : 1.0\nc offset : 0\np qubo 0 3 3 2\n"}) {
    CAPTURE(head);
    const auto graph = read.qubo(head + rows);
    for_each_labelling(graph, [&](const Labels& x) {
      CHECK(graph.energy(x) == -x[0] - 2 * x[2] + 2 * x[0] * x[1] + 3 * x[1] * x[2]);
    });
    CHECK(read.warnings.empty());
  }
  const auto spins = read.qubo("# vartype=SPIN\n0 0 -1\n0 1 2\n2 1 -3\n");
  for_each_labelling(spins, [&](const Labels& x) {
    const Labels s = 2 * x - 1;
    CHECK(spins.energy(x) == -s[0] + 2 * s[0] * s[1] - 3 * s[1] * s[2]);
  });
  CHECK_ERROR(ParseError, "m:1: expected 'p qubo', or before rows with no header", read.qubo(rows));
  CHECK_ERROR(ParseError, "m:3: the vartype must come before", read.qubo("# vartype=BINARY\n0 0 1\n# vartype=SPIN\n"));
  CHECK_ERROR(ParseError, "found 'INTEGER'", read.qubo("# vartype=INTEGER\n" + rows));
  CHECK_ERROR(ParseError, "needs a topology", read.qubo("p qubo 3 3 3\n" + rows));
  CHECK_ERROR(LimitExceeded, "m:2: a node of", read.qubo("# vartype=BINARY\n0 999999999999 1\n"));
}

TEST_CASE("a .qubo file gets a warning for a scale, an offset or an open last line") {
  WarnedReading read;
  CHECK(read.qubo("c id : 4\nc scale : 2.0\nc offset : 5.0\np qubo 0 1 1 0\n0 0 -1\n").energy(Labels{{1}}) == -1);
  CHECK(read.warned_once("m:2: the scale and the offset"));
  CHECK(read.qubo("p qubo 0 1 1 0\n0 0 -12").energy(Labels{{1}}) == -12);
  CHECK(read.warned_once("m:2: the last line has no end"));
}

TEST_CASE("a .qubo file keeps a constant in a comment") {
  FactorGraph<double> graph(1, 2);
  graph.set_unaries({0.1, 1000});
  std::ostringstream out;
  write_qubo(out, graph);
  CHECK(out.str() == "c quadrille constant 0.1\np qubo 0 1 1 0\n0 0 999.9\n");
  WarnedReading read;
  CHECK(read.qubo(out.str()).constant() == 0.1);
  CHECK_ERROR(ParseError, "m:2: expected a constant", read.qubo("c\nc quadrille constant 0,1\np qubo 0 0 0 0\n"));
}

TEST_CASE("a UAI table may hold runs, and nothing may follow the tables") {
  CHECK_CLOSE(sum_of_weights(from_uai("MARKOV 1 6 1 1 0 6 (0.5:3) 1 (0:2)")), 2.5);
  CHECK(from_uai("MARKOV 1 2 1 1 0 2 (-3:2)", UaiScale::log_weights).unary(0, 1) == 3);
  CHECK_ERROR(ParseError, "from 1 to the 3 entries that are left", from_uai("MARKOV 1 4 1 1 0 4 1 (0.5:4)"));
  CHECK_ERROR(ParseError, "expected a run", from_uai("MARKOV 1 4 1 1 0 4 (0.5:4"));
  CHECK_ERROR(ParseError, "expected a weight", from_uai("MARKOV 1 4 1 1 0 4 (:4)"));
  CHECK_ERROR(LimitExceeded, "given by repetition",
              from_uai("MARKOV 2 16384 16384 2 1 0 2 0 1 16384 (1:16384) 268435456 (1:268435456)"));
  CHECK_ERROR(ParseError, "after the last table, which ends on line 2", from_uai("MARKOV 1 2 1 1 0\n2 1 2\n\n0\n1 0"));
}

TEST_CASE("a BAYES table that sums to 1 only the other way round gets a warning") {
  WarnedReading read;
  const std::string head = "2 2 3 2 1 0 2 0 1 2 .25 .75\n6 ";
  CHECK_CLOSE(sum_of_weights(read.uai("BAYES " + head + ".1 .5 .2 .3 .7 .2")), 0.25 * 0.8 + 0.75 * 1.2);
  CHECK(read.warned_once("m:2: the rows of BAYES table 1 sum to 1 only with the child slowest"));
  for (const std::string& text : {"BAYES " + head + ".1 .2 .7 .5 .3 .2", "BAYES " + head + ".33 .33 .33 .33 .33 .33",
                                  "BAYES " + head + "1 2 3 4 5 6", "MARKOV " + head + ".1 .5 .2 .3 .7 .2"}) {
    (void)read.uai(text);
    CHECK(read.warnings.empty());
  }
}

TEST_CASE("a forbidden entry of a .LG file is -1e300, and no finite cost is") {
  FactorGraph<double> graph(1, 3);
  graph.set_unaries({infinity, 1e300, 2e300});
  std::ostringstream out;
  write_uai(out, graph, UaiScale::log_weights);
  CHECK(out.str().find("\n -1e300 ") != std::string::npos);
  const auto back = from_uai(out.str(), UaiScale::log_weights);
  for (Label label = 0; label < 3; ++label) CHECK_CLOSE(back.unary(0, label), graph.unary(0, label), 1e-15);
}

TEST_CASE("evidence that is switched off by a count of 0, or is empty, gets a warning") {
  WarnedReading read;
  const FactorGraph<double> graph(3, 2);
  CHECK(read_uai_evidence(read.start("0\n1 0\n2 1\n"), graph, "e", read.keep) == std::vector<Evidence>{{}});
  CHECK(read.warned_once("make the count 2"));
  CHECK(read_uai_evidence(read.start(""), graph, "e", read.keep) == std::vector<Evidence>{{}});
  CHECK(read.warned_once("e:1: the file holds no numbers"));
}

TEST_CASE("a .bif network reads the same in every dialect") {
  WarnedReading read;
  const std::string start = lawn_variables;
  for (const std::string& text :
       {start + "probability ( lawn | rain, hose ) { (no, off) 1, 0, 0; (yes, on) 0, .1, .9;\n"
                "(no, on) .2, .3, .5; (yes, off) .2, .3, .5; }",
        "\uFEFFnetwork \"a lawn\" { property \"a; b\" ; property url = http://x/*y ;}\r\n" + start +
            "/* rows\n * } **/PROBABILITY(lawn|rain,hose){default .2 .3 .5;property;(no,off)1 0 0;// none\r(yes,on)0 "
            ".1 .9;}//",
        start + R"(probability ( "lawn" "rain" "hose" ) { table 0 .2 .2 1  .1 .3 .3 0  .9 .5 .5 0 ; })"}) {
    CAPTURE(text);
    const auto [graph, names] = read.bif(text);
    const Truth truth = enumerate(graph);
    CHECK_CLOSE(truth.log_z, 0);
    check_marginals({truth.marginals[2]}, {{0.475, 0.1625, 0.3625}});
    CHECK(names[1].name == "hose");
    CHECK(names[2].states == std::vector<std::string>{"dry", "damp", "very wet"});
    CHECK(read.warnings.empty());
  }
  (void)read.bif(start + "probability ( lawn | rain ) { table .2 .3 .5 1 0 0; }");
  CHECK(read.warned_once("m:6: the probabilities of 'lawn' do not sum to 1"));
}

TEST_CASE("a malformed .bif network gets its line and cause") {
  WarnedReading read;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no probabilities for 'lawn'"},
      {"probability ( lawn | snow ) {", "m:6: variable 'snow' is not declared"},
      {"probability ( lawn | lawn ) {", "'lawn' is twice in the scope"},
      {"probability ( rain ) { table 1 0; }", "'rain' has probabilities twice"},
      {"probability ( lawn | rain ) { (yes) 1 0 0; }", "1 rows and no default"},
      {"probability ( lawn | rain ) { (yes) 1 0 0; (yes) 1 0 0; }", "two rows for the same"},
      {"probability ( lawn | rain ) { (Yes) 1 0 0; }", "'rain' has no state 'Yes'"},
      {"probability ( lawn | rain ) { (yes, no) 1 0 0; }", "expected 1 states, but found 2"},
      {"probability ( lawn ) { table 0,2 0,3 0,5; }", "expected 3 probabilities, but found 6"},
      {"probability ( lawn ) { table 1 -1 1; }", "is negative"},
      {"variable rain {", "declared twice"},
      {"variable a { type discrete [2] { b, b }; }", "has the state 'b' twice"},
      {"variable a { type continuous; }", "expected 'discrete'"},
      {"variable \"a {\n", "is not closed"},
      {"/* open", "inside a comment"}};
  for (const auto& bad : cases) CHECK_ERROR(ParseError, bad.second, read.bif(lawn_variables + bad.first));

  const std::string whole = lawn_variables + std::string("probability ( lawn ) { property a; table 1 0 0; }");
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK_THROWS_AS(read.bif(whole.substr(0, size)), ParseError);

  std::string wide, scope;
  for (int v = 0; v < 40; ++v) {
    wide += "variable v" + std::to_string(v) + " { type discrete [2] { a, b }; }";
    scope += " v" + std::to_string(v);
  }
  CHECK_ERROR(LimitExceeded, "entries of one table", read.bif(wide + "probability (" + scope + ") { default 1 0; }"));
}

TEST_CASE("the comments and properties of a .bif network may straddle the blocks of a long file") {
  WarnedReading read;
  std::string text;
  for (int v = 0; v < 3000; ++v) {
    const std::string name = "v" + std::to_string(v);
    text += "variable " + name + " { /* a\n note */ type discrete [1] { \"a b\" }; property \"x;\" y; } // more\r\n";
    text += "probability (" + name + ") { table 1; }\n";
  }
  for (int shift = 0; shift < 12; ++shift) CHECK(read.bif(std::string(9 * shift, ' ') + text).names.size() == 3000);
  CHECK_ERROR(ParseError, "m:9001: expected", read.bif(text + "end"));
}

TEST_CASE("Z of a .cnf formula is its number of models") {
  WarnedReading read;
  for (unsigned seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    std::vector<std::vector<int>> clauses(6);
    std::string text = "c a formula\r\np cnf 5 6\r\n";
    for (std::vector<int>& clause : clauses) {
      for (int k = dice.between(1, 5); k > 0; --k) {
        text += std::to_string(clause.emplace_back(dice.between(1, 4) * (2 * dice.between(0, 1) - 1)));
        text += dice.between(0, 3) == 0 ? "\nc between\n" : " ";
      }
      text += "0 ";
    }
    const auto graph = read.cnf(text + (seed % 2 == 0 ? "\n%\n0\n" : ""));
    for_each_labelling(graph, [&](const Labels& x) {
      const auto holds = [&](const std::vector<int>& clause) {
        return std::ranges::any_of(clause,
                                   [&](int literal) { return (x[std::abs(literal) - 1] == 1) == (literal > 0); });
      };
      CHECK(graph.energy(x) == (std::ranges::all_of(clauses, holds) ? 0 : infinity));
    });
  }
  CHECK(sum_of_weights(read.cnf("p cnf 2 2\n1 0\n0\n")) == 0);
  CHECK_CLOSE(sum_of_weights(read.cnf("c p weight 1 0.3 0\nc p weight -1 0.7 0\np cnf 2 1\n1 2 0\n")), 3);
  CHECK(read.warned_once("m:1: weights and projections"));

  std::string wide = "p cnf 5000 1\n";
  for (int v = 1; v <= 5000; ++v) wide += std::to_string(-v) + " ";
  CHECK(read.cnf(wide + "0").energy(Labels::Ones(5000)) == infinity);
}

TEST_CASE("a malformed .cnf formula gets its line and cause") {
  WarnedReading read;
  CHECK_ERROR(ParseError, "m:2: a literal or the 0 that ends a clause must be at least -2",
              read.cnf("p cnf 2 1\n-3 0"));
  CHECK_ERROR(ParseError, "ends after 1 of the 2 clauses", read.cnf("p cnf 2 2\n1 0\n%\n0"));
  CHECK_ERROR(ParseError, "it may be cut off", read.cnf("p cnf 100000000 1\n1 2"));
  CHECK_ERROR(ParseError, "m:3: there is more than the 1 clauses", read.cnf("p cnf 2 1\n1 0\n2 0"));
  CHECK_ERROR(ParseError, "expected 'cnf', but found 'wcnf'", read.cnf("p wcnf 2 1 9\n"));
  CHECK_ERROR(LimitExceeded, "m:1: a variable count", read.cnf("p cnf 99999999999 0"));
}

}  // namespace
}  // namespace quadrille::test
