// quadrille-solve on labels with values.
#include <numbers>

#include "quadrille/io/qdm_reader.hpp"
#include "support/enumerate.hpp"
#include "support/program.hpp"

namespace quadrille::test::solve_candidates {

/// A cycle of two labels each. Read by positions it has another optimum, and `float` rounds its distances alone.
constexpr const char* ring =
    "quadrille 2 candidates 2 1 0.1 2.3 candidates 2 1 2.3 0.7 candidates 2 1 5 2.9 "
    "variables 1 candidates 0 variables 1 candidates 1 variables 1 candidates 2 variables 1 2 "
    "unaries 0 0.5 0.25 0 0 1 0 0.25 potential truncated-linear 4000000 3.3 potential potts 7 "
    "factors 0 3 1 0 1 2 1 2 1 2 3 factors 1 1 0.5 3 0 end";

FactorGraph<double> parsed(const std::string& text) {
  std::istringstream in(text);
  return read_qdm(in);
}

void check_minimum(const nlohmann::json& answer, const FactorGraph<double>& model, double least) {
  Labels labels(model.variable_count());
  for (Variable v = 0; v < labels.size(); ++v) labels[v] = answer["labels"][v];
  CHECK_CLOSE(answer["energy"], model.energy(labels), 1e-12);
  CHECK(answer.value("lower_bound", least) <= least + 1e-12);
  if (answer["status"] == "exact") CHECK_CLOSE(answer["energy"], least, 1e-12);
}

TEST_CASE("quadrille-solve compares values with every algorithm, transformation and precision") {
  const Sandbox box;
  box.write("ring.qdm", ring);
  const FactorGraph<double> model = parsed(ring);
  const Truth truth = enumerate(model);
  const auto solve = [&](const std::string& flags) {
    return box.run("quadrille-solve ring.qdm --json " + flags).json();
  };
  for (const std::string flags :
       {"auto", "auto --best 3", "exact", "bp", "trws", "qpbo", "qpbop", "qpboi", "expansion", "anneal --iterations 1",
        "minibucket", "bp --precision float", "bp --precision narrow", "trws --precision float",
        "trws --precision narrow", "trws --transform multilabel", "qpbo --transform type1", "qpbo --transform type2",
        "auto --transform selector"}) {
    CAPTURE(flags);
    const nlohmann::json answer = solve("--algorithm " + flags);
    check_minimum(answer, model, truth.energy);
    CHECK_CLOSE(answer["energy"], truth.energy);
  }
  for (const std::string flags :
       {"auto", "exact", "fourier", "minibucket", "wmb", "bp", "bp --precision float", "ais"}) {
    CAPTURE(flags);
    const nlohmann::json answer = solve("--task pr --algorithm " + flags);
    CHECK_CLOSE(answer["log10_z"], truth.log_z / std::numbers::ln10, answer["status"] == "exact" ? 1e-9 : 0.02);
  }
  CHECK_CLOSE(solve("--task mar")["marginals"][2][1], truth.marginals[2][1]);
}

TEST_CASE("quadrille-solve takes evidence by positions, and exports values or their tables") {
  const Sandbox box;
  box.write("ring.qdm", ring);
  box.write("seen.evid", "1 2 0");
  FactorGraph<double> model = parsed(ring);
  model.set_unary(2, 1, infinity);
  const double least = enumerate(model).energy;
  check_minimum(box.run("quadrille-solve ring.qdm --json --evidence seen.evid").json(), model, least);
  for (const std::string file : {"copy.qdm", "copy.LG", "copy.uai", "copy.suai"}) {
    CAPTURE(file);
    CHECK(box.run("quadrille-solve ring.qdm --evidence seen.evid --export " + file).code == 0);
    check_minimum(box.run("quadrille-solve --json " + file).json(), model, least);
  }
  CHECK(parsed(box.read("copy.qdm")).candidates(1) == model.candidates(1));

  box.write("twice.qdm", "quadrille 2\ncandidates 2 1 4 4\nend\n");
  box.run("quadrille-solve twice.qdm").check_refusal(2, "twice.qdm:2: a value is twice");
}

}  // namespace quadrille::test::solve_candidates
