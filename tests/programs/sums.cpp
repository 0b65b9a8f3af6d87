#include "support/program.hpp"

namespace quadrille::test {
namespace {

constexpr const char* unsorted_uai = "MARKOV 2 2 3 1 2 1 0 6 1 2 3 9 5 4";

TEST_CASE("quadrille-solve answers each task on a UAI model, and writes its result file") {
  const Sandbox box;
  box.write("m.UAI", unsorted_uai);
  for (const std::string algorithm : {"auto", "exact", "minibucket", "wmb"}) {
    const auto sum = box.run("quadrille-solve m.UAI --json --task pr --output pr --algorithm " + algorithm).json();
    CHECK(sum["status"] == "exact");
    CHECK_CLOSE(sum["log10_z"], std::log10(24));
    CHECK(box.read("pr").starts_with("PR\n1.38021124"));
  }
  const auto spread = box.run("quadrille-solve m.UAI --json --task mar --output mar --precision float").json();
  CHECK_CLOSE(spread["marginals"][1][2], 0.375, 1e-6);
  CHECK(box.read("mar").starts_with("MAR\n2 2 0.37"));
  for (const std::string transform : {"", " --transform multilabel"}) {
    CHECK(box.run("quadrille-solve m.UAI --json --algorithm exact --output map" + transform).json()["status"] ==
          "exact");
    CHECK(box.read("map") == "MPE\n2 1 1\n");
  }
  box.run("quadrille-solve m.UAI --task pr --transform multilabel").check_refusal(2, "keeps minima");
  box.run("quadrille-solve m.UAI --task pr --memory 1e-9").check_refusal(3, "would do");
}

TEST_CASE("quadrille-solve answers each task by mean field") {
  const Sandbox box;
  box.write("m.uai", unsorted_uai);
  const std::string solve = "quadrille-solve m.uai --json --algorithm mean-field --task ";
  const auto spread = box.run(solve + "mar").json();
  CHECK(spread["status"] == "approximate");
  CHECK(spread["log10_z_lower"] <= std::log10(24));
  CHECK_CLOSE(spread["log10_z"], std::log10(24), 0.05);
  CHECK(spread["marginals"][1].size() == 3);
  CHECK(box.run(solve + "pr").json()["log10_z"] == spread["log10_z"]);
  CHECK(box.run(solve + "map").json()["energy"] < 0);
}

TEST_CASE("quadrille-solve applies evidence, and asks which sample") {
  const Sandbox box;
  box.write("m.uai", "MARKOV 2 2 2 1 2 0 1 4 1 0 0 4");
  box.write("e", "2\n1 0 1\n2 0 0 1 1\n");
  const std::string solve = "quadrille-solve m.uai --json --task mar --evidence e";
  CHECK_CLOSE(box.run(solve + " --sample 0").json()["log10_z"], std::log10(4));
  const auto impossible = box.run(solve + " --sample 1").json();
  CHECK(impossible["status"] == "infeasible");
  CHECK(impossible["log10_z"] == "-inf");
  CHECK(!impossible.contains("marginals"));
  box.run(solve).check_refusal(2, "e: it has 2 samples");
  box.run(solve + " --sample 2").check_refusal(2, "out of range");
}

TEST_CASE("quadrille-solve exports to UAI forms, or says which would do") {
  const Sandbox box;
  box.write("m.qdm", "quadrille 1 variables 1 2 unaries 1000 1001 end");
  box.run("quadrille-solve m.qdm --export m.uai").check_refusal(2, ".LG");
  CHECK(!box.has("m.uai"));
  CHECK(box.run("quadrille-solve m.qdm --export m.lg").code == 0);
  CHECK_CLOSE(box.run("quadrille-solve m.lg --json --task pr").json()["log10_z"], -999.686738 / std::log(10));
  box.write("short.uai", "MARKOV 1 2 1 1 0\n2 1");
  box.run("quadrille-solve short.uai --task pr").check_refusal(2, "short.uai:2:");
}

}  // namespace
}  // namespace quadrille::test
