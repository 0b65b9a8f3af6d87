#include "support/program.hpp"

namespace quadrille::test::query_flags {

// The weights of x0 and x1 are 0 5 3 3. x2 stands apart, with 1 2 5.
constexpr const char* model = "MARKOV 3 2 2 3 2 2 0 1 1 2 4 0 5 3 3 3 1 2 5";

TEST_CASE("quadrille-solve answers marginal MAP in the query's order, and writes its result file") {
  const Sandbox box;
  box.write("m.uai", model);
  box.write("q", "2\n2\n0\n");
  const std::string solve = "quadrille-solve m.uai --task mmap --query q";
  for (const char* algorithm : {"auto", "exact"}) {
    const auto found = box.run(solve + " --json --output out --algorithm " + algorithm).json();
    CHECK(found["status"] == "exact");
    CHECK(found["query_labels"] == std::vector{2, 1});
    CHECK_CLOSE(found["log10_z"], std::log10(30));
    CHECK_CLOSE(found["log10_z_upper"], std::log10(30));
    CHECK(box.read("out") == "MMAP\n2 2 2 0 1\n");
  }
  CHECK(box.run(solve + " --json --observe 1=1").json()["query_labels"] == std::vector{2, 0});
  CHECK(box.run(solve).out.find("query_labels      2 1\n") != std::string::npos);
  const auto impossible = box.run(solve + " --json --observe 1=0 --observe 1=1 --output out").json();
  CHECK((impossible["status"] == "infeasible" && impossible["log10_z"] == "-inf"));
  CHECK(!impossible.contains("query_labels"));
  CHECK(box.read("out") == "MMAP\n0\n");

  // A variable with one allowed label is not observed.
  box.write("m.uai", "MARKOV 3 2 2 2 1 1 0 2 0 7");
  CHECK(box.run(solve + " --json").json()["query_labels"][1] == 1);
}

TEST_CASE("quadrille-solve refuses a bad query") {
  const Sandbox box;
  box.write("m.uai", model);
  box.write("q", "2 2\n0");
  box.write("e", "1 0 1");
  const std::string solve = "quadrille-solve m.uai --task mmap --query q";
  box.run(solve + " --evidence e").check_refusal(2, "q:2: query variable 0 is observed");
  box.run(solve + " --observe 2=0").check_refusal(2, "q:1: query variable 2 is observed");
  box.run(solve + " --algorithm bp").check_refusal(2, "these do: auto, exact");
  box.run(solve + " --output q").check_refusal(2, "q");
  box.run(solve + "x").check_refusal(2, "qx");
  box.run("quadrille-solve m.uai --task mmap").check_refusal(2, "needs --query");
  box.run("quadrille-solve m.uai --query q").check_refusal(2, "needs --task mmap");
  box.write("q.qdm", "1 0");
  box.run(solve + ".qdm --export q.qdm").check_refusal(2, "is the same file as the input");
  box.write("q", "0 1 2");
  box.run(solve).check_refusal(2, "the first number is the count, 0, but more");
  box.write("q", "2 0");
  box.run(solve).check_refusal(2, "the first number is the count, 2, but the file ends after 1");
  box.write("q", "1 3");
  box.run(solve).check_refusal(2, "q:1: query variable 3 is out of range");
}

TEST_CASE("quadrille-solve gives each joint with its last variable fastest") {
  const Sandbox box;
  box.write("m.uai", model);
  const std::string solve = "quadrille-solve m.uai --task mar --json ";
  for (const char* algorithm : {"auto", "exact"}) {
    const auto found = box.run(solve + "--joint 1,0 --joint 0,2 --algorithm " + algorithm).json();
    CHECK(found["status"] == "exact");
    CHECK_CLOSE(found["joints"][0][2], 5.0 / 11);
    CHECK_CLOSE(found["joints"][1][2], 5.0 / 11 * 5 / 8);
    CHECK_CLOSE(found["marginals"][0][1], 6.0 / 11);
  }
  CHECK(!box.run(solve).json().contains("joints"));
  CHECK(!box.run(solve + "--joint 0,2 --observe 1=0 --observe 1=1").json().contains("joints"));
  box.run(solve + "--joint 0,3").check_refusal(2, "variable 3 is out of range");
  box.run(solve + "--joint 0,99999999999").check_refusal(2, "variable 99999999999 is out of range");
  box.run(solve + "--joint 1,1").check_refusal(2, "variable 1 is repeated");
  box.run(solve + "--joint 0,1 --observe 1=0").check_refusal(2, "variable 1 is observed");
  box.run(solve + "--joint 0,").check_refusal(2, "as in 3,7");
  box.run(solve + "--joint 0,1 --algorithm bp").check_refusal(2, "--task mar with --joint");
  box.run("quadrille-solve m.uai --joint 0,1").check_refusal(2, "needs --task mar");
  box.write("wide.qdm", "quadrille 1 variables 3 1000 end");
  box.run("quadrille-solve wide.qdm --task mar --joint 0,1,2").check_refusal(3, "the joint of 0,1,2");
}

}  // namespace quadrille::test::query_flags
