#include "support/program.hpp"

namespace quadrille::test {
namespace {

// 10xyz - 4x - 3y - 4z, whose least value is -8 at (1, 0, 1).
constexpr const char* steep_cubic =
    "quadrille 1 variables 3 2 unaries 0 -4 0 -3 0 -4 potential patterns 3 2 2 2 0 1 1 1 1 10 factors 0 1 1 0 1 2 end";

}  // namespace

TEST_CASE("quadrille-solve runs BP natively and on the multi-label graph, in any precision") {
  const Sandbox box;
  box.write("m.QDM", steep_cubic);
  for (const std::string flags : {"", "--precision float", "--precision narrow", "--transform multilabel",
                                  "--damping 0.5 --iterations 9 --time 5"}) {
    const auto result = box.run("quadrille-solve m.QDM --algorithm bp --json " + flags).json();
    CHECK(result["status"] == "exact");
    CHECK(result["energy"] == -8);
    CHECK(result["labels"] == std::vector{1, 0, 1});
    CHECK(result["methods"] == std::vector<std::string>{"bp"});
    CHECK(result.contains("transform_exact") == flags.starts_with("--transform"));
  }
  CHECK(box.run("quadrille-solve m.QDM --algorithm bp").out.find("1 0 1") != std::string::npos);
}

TEST_CASE("quadrille-solve keeps narrow messages for patches, and reports the model's own energy") {
  const Sandbox box;
  // Each pixel leans to label 1 by 1, and each of 99 x 99 patches to label 0 by 0.1 a pixel.
  std::string model = "quadrille 1 variables 10000 2 unaries ";
  for (int v = 0; v < 10000; ++v) model += "1.1 0.1 ";
  box.write("m.qdm", model +
                         "potential deviations 4 2 2 2 2 inf 1 0 0 0.1 0 0.1 0 0.1 0 0.1 "
                         "grid 0 2 100 100 stencil 0 1 0 0 0 1 1 0 1 1 weight 1 end");
  const std::string command = "quadrille-solve m.qdm --algorithm bp --json --memory 0.0005 --precision ";
  CHECK_CLOSE(box.run(command + "narrow").json()["energy"].get<double>(), 1000 + 0.4 * 99 * 99, 1e-12);
  CHECK(box.run(command + "double").code == 3);
}

TEST_CASE("quadrille-solve exports a transformed graph that has the same least energy") {
  const Sandbox box;
  box.write("m.qdm", steep_cubic);
  REQUIRE(box.run("quadrille-solve m.qdm --transform multilabel --export pairs.qdm").code == 0);
  const auto result = box.run("quadrille-solve pairs.qdm --algorithm bp --json").json();
  CHECK(result["energy"] == -8);
  CHECK(result["labels"].size() == 4);
}

TEST_CASE("quadrille-solve reports an infeasible model as an answer") {
  const Sandbox box;
  box.write("m.qdm", "quadrille 1 variables 1 2 unaries inf inf end");
  const auto least = box.run("quadrille-solve m.qdm --algorithm bp --json").json();
  CHECK(least["status"] == "infeasible");
  CHECK(least["energy"] == "inf");
  CHECK(!least.contains("labels"));
  const auto sum = box.run("quadrille-solve m.qdm --algorithm bp --task mar --json").json();
  CHECK(sum["log10_z"] == "-inf");
  CHECK(!sum.contains("marginals"));
}

TEST_CASE("quadrille-solve prints lists of any length, and a person gets their start") {
  const Sandbox box;
  std::string model = "quadrille 1 variables 40000 12 unaries";
  std::vector<int> best;
  for (int v = 0; v < 40000; ++v) {
    best.push_back(v % 12);
    for (int label = 0; label < 12; ++label) model += label == best.back() ? " 0" : " inf";
  }
  box.write("m.qdm", model + " end");
  CHECK(box.run("quadrille-solve m.qdm --json").json()["labels"] == best);
  const auto marginals = box.run("quadrille-solve m.qdm --task mar --algorithm bp --json").json()["marginals"];
  REQUIRE(marginals.size() == 40000);
  CHECK_CLOSE(marginals[39999][3], 1);
  CHECK(box.run("quadrille-solve m.qdm").out.find(" 11 0 1 2 3 4 5 6 7 ... (40000 in all") != std::string::npos);
  box.write("wide.qdm", "quadrille 1 variables 30 2 end");
  CHECK(box.run("quadrille-solve wide.qdm --best 2").out.find(",...]  energy 0\n") != std::string::npos);
  box.write("none.qdm", "quadrille 1 end");
  CHECK(box.run("quadrille-solve none.qdm --json").json()["labels"] == nlohmann::json::array());
  CHECK(box.run("quadrille-solve none.qdm --task mar").code == 0);
}

TEST_CASE("quadrille-solve warns of a flag that does nothing") {
  const Sandbox box;
  box.write("m.qdm", steep_cubic);
  const Outcome outcome = box.run("quadrille-solve m.qdm --json --evidence '' --rank 4");
  CHECK(outcome.json()["energy"] == -8);
  CHECK(outcome.error ==
        "quadrille-solve: warning: the value of --evidence is empty\n"
        "quadrille-solve: warning: --rank has no effect without --algorithm low-rank\n");
}

TEST_CASE("--memory reaches every algorithm, and auto names what it leaves out") {
  const Sandbox box;
  box.write("m.qdm",
            "quadrille 1 variables 40000 2 potential table 2 2 2 1 0 0 1 grid 0 2 200 200 stencil 0 1 0 0 0 1 weight 1 "
            "stencil 0 1 0 0 1 0 weight 1 stencil 0 1 0 0 1 1 weight 1 end");
  for (const std::string flags : {"exact", "bp", "trws", "qpbo", "qpbop", "qpboi", "expansion", "minibucket",
                                  "bp --precision float", "bp --transform type1", "bp --task pr", "exact --task pr",
                                  "fourier --task pr", "wmb --task pr", "ais --task pr"}) {
    CAPTURE(flags);
    box.run("quadrille-solve m.qdm --memory 1e-4 --algorithm " + flags).check_refusal(3, "GiB");
  }
  const std::string planned = "quadrille-solve m.qdm --memory 0.001 --time 1";
  const auto skipped = box.run(planned + " --json").json()["skipped"];
  REQUIRE(!skipped.empty());
  CHECK(skipped[0]["reason"] == "memory");
  CHECK(box.run(planned).out.find(skipped[0]["method"].get<std::string>() + " (memory") != std::string::npos);
}

TEST_CASE("costs past the range of float are solved in double, and sums past that of double are refused") {
  const Sandbox box;
  for (const auto& [rest, energy] : std::vector<std::pair<std::string, double>>{
           {"unaries 1e39 2e39 0 0 potential potts 2 factors 0 1 1 0 1", 1e39},
           {"unaries 0 inf inf 0 potential potts 2 factors 0 1 1e39 0 1", 1e39},
           {"unaries 0 inf inf 0 potential potts 2 factors 0 1 1e-50 0 1", 1e-50},
           {"unaries 3e38 inf inf 0 potential potts 2 factors 0 1 3e38 0 1", 6e38},
           {"potential patterns 2 2 2 3e38 1 0 0 inf factors 0 1 2 0 1", 6e38}}) {
    box.write("m.qdm", "quadrille 1 variables 2 2 " + rest + " end");
    for (const std::string algorithm : {"bp", "trws"}) {
      CAPTURE(rest, algorithm);
      CHECK(box.run("quadrille-solve m.qdm --precision float --json --algorithm " + algorithm).json()["energy"] ==
            energy);
    }
  }
  box.write("up.qdm", "quadrille 1 variables 2 2 unaries 1e308 1e308 1e308 1e308 end");
  box.write("down.qdm", "quadrille 1 variables 2 2 unaries -1e308 0 -1e308 0 end");
  box.write("pair.qdm",
            "quadrille 1 variables 2 2 potential table 2 2 2 1e308 1e308 1e308 1e308 factors 0 1 2 0 1 end");
  for (const std::string rest : {"up.qdm", "pair.qdm --transform type1", "down.qdm --task pr"})
    box.run("quadrille-solve " + rest).check_refusal(3, "a sum of finite costs overflows double");
}

TEST_CASE("quadrille-solve refuses bad usage with 2 and a passed limit with 3, and leaves no file") {
  const Sandbox box;
  box.write("m.qdm", steep_cubic);
  box.write("cut.qdm", "quadrille 1\nvariables 2 2\nunaries 1 2");
  box.write("huge.qdm", "quadrille 1\nvariables 999999999999 2 end");
  box.run("quadrille-solve cut.qdm --export out.qdm").check_refusal(2, "cut.qdm:3: the file ends");
  box.run("quadrille-solve huge.qdm --export out.qdm").check_refusal(3, "huge.qdm:2:");
  box.run("quadrille-solve absent.qdm --algorithm bp").check_refusal(2, "absent.qdm: cannot be opened");
  box.run("quadrille-solve m.qdm --algorithm magic").check_refusal(2, "magic");
  box.run("quadrille-solve m.qdm --algorithm bp --damping 1").check_refusal(2, "--damping");
  box.run("quadrille-solve m.qdm --algorithm bp --task pr --transform multilabel").check_refusal(2, "not sums");
  CHECK(box.file_count() == 3);
  CHECK(box.run("quadrille-solve --version").out.starts_with("quadrille-solve 1."));
}

}  // namespace quadrille::test
