#include "support/program.hpp"

namespace quadrille::test {
namespace {

// 10xyz - 4x - 3y - 4z, whose least value is -8 at (1, 0, 1).
constexpr const char* steep_cubic =
    "quadrille 1 variables 3 2 unaries 0 -4 0 -3 0 -4 potential patterns 3 2 2 2 0 1 1 1 1 10 factors 0 1 1 0 1 2 end";

}  // namespace

TEST_CASE("quadrille-solve runs BP natively and on the multi-label graph, in either precision") {
  const Sandbox box;
  box.write("m.QDM", steep_cubic);
  for (const std::string flags :
       {"", "--precision float", "--transform multilabel", "--damping 0.5 --iterations 9 --time 5"}) {
    const auto result = box.run("quadrille-solve m.QDM --algorithm bp --json " + flags).json();
    CHECK(result["status"] == "exact");
    CHECK(result["energy"] == -8);
    CHECK(result["labels"] == std::vector{1, 0, 1});
    CHECK(result["methods"] == std::vector<std::string>{"bp"});
    CHECK(result.contains("transform_exact") == flags.starts_with("--transform"));
  }
  CHECK(box.run("quadrille-solve m.QDM --algorithm bp").out.find("1 0 1") != std::string::npos);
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
