#include "support/program.hpp"

namespace quadrille::test {
namespace {

/// A frustrated triangle, whose least energy is 1 and whose relaxation gives 0.
constexpr const char* triangle_model =
    "quadrille 1 variables 3 2 potential table 2 2 2 1 0 0 1 factors 0 3 1 0 1 1 1 2 1 2 0 end";

}  // namespace

TEST_CASE("quadrille-solve proves the least energy by default, and trws bounds it") {
  const Sandbox box;
  box.write("triangle.qdm", triangle_model);
  for (const std::string precision : {"float", "double"}) {
    const std::string command = "quadrille-solve triangle.qdm --json --precision " + precision;
    const nlohmann::json best = box.run(command + " --time 5 --memory 0.5").json();
    CHECK(best["status"] == "exact");
    CHECK(best["energy"] == 1);
    CHECK(best["lower_bound"] == 1);

    const nlohmann::json relaxed = box.run(command + " --algorithm trws --iterations 30").json();
    CHECK(relaxed["status"] == "approximate");
    CHECK(relaxed["stop"] == "iterations");
    CHECK(relaxed["iterations"] == 30);
    CHECK(relaxed["lower_bound"] == 0);
  }
}

TEST_CASE("quadrille-solve lists the best labellings, and anneals") {
  const Sandbox box;
  box.write("triangle.qdm", triangle_model);
  const nlohmann::json list = box.run("quadrille-solve triangle.qdm --json --best 7").json();
  CHECK(list["status"] == "exact");
  REQUIRE(list["solutions"].size() == 7);
  CHECK(list["solutions"][0]["labels"] == list["labels"]);
  CHECK((list["solutions"][5]["energy"] == 1 && list["solutions"][6]["energy"] == 3));

  box.write("capped.wcsp", "capped 2 2 2 3\n2 2\n1 0 0 1\n1 2\n1 1 0 1\n1 1\n");  // A total of 3 is forbidden.
  CHECK(box.run("quadrille-solve capped.wcsp --json --best 9").json()["solutions"].size() == 3);
  CHECK(box.run("quadrille-solve triangle.qdm --best 0").code == 2);
  CHECK(box.run("quadrille-solve triangle.qdm --best 2 --task pr").code == 2);

  const nlohmann::json cooled = box.run("quadrille-solve triangle.qdm --json --algorithm anneal --iterations 2").json();
  CHECK((cooled["status"] == "approximate" && cooled["energy"] == 1 && cooled["iterations"] == 2));
}

TEST_CASE("quadrille-solve reports on the original model after trws on a transformed one") {
  const Sandbox box;
  box.write("cubic.qdm",
            "quadrille 1 variables 3 2 unaries 0 -4 0 -3 0 -4 potential table 3 2 2 2 0 0 0 0 0 0 0 10 "
            "factors 0 1 1 0 1 2 end");
  const nlohmann::json answer =
      box.run("quadrille-solve cubic.qdm --json --algorithm trws --transform multilabel").json();
  CHECK(answer["labels"].size() == 3);
  CHECK(answer["energy"] >= -8);
  CHECK(answer["lower_bound"] <= -8);
}

}  // namespace quadrille::test
