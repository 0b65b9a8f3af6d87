#include "support/program.hpp"

namespace quadrille::test {

TEST_CASE("quadrille-solve cuts, and claims only what a transformation proves") {
  const Sandbox box;
  box.write("overlap.qdm",
            "quadrille 1 variables 2 2 unaries 0 -1.5 0 -1.5 potential deviations 2 2 2 4 2 2 0 4 0 4 2 0 4 0 4 "
            "factors 0 1 1 0 1 end");
  box.write("clash.qdm",
            "quadrille 1 variables 3 2 unaries 0 inf inf 0 0 0 potential patterns 3 2 2 2 inf 2 0 0 0 0 1 1 1 0 "
            "factors 0 1 1 0 1 2 end");
  for (const std::string form : {"type1", "type2", "selector"}) {
    INFO(form);
    const nlohmann::json found =
        box.run("quadrille-solve overlap.qdm --json --algorithm qpbop --transform " + form).json();
    const bool exact = form == "selector";
    CHECK(found["transform_exact"] == exact);
    CHECK(found["status"] == (exact ? "exact" : "approximate"));
    CHECK(found["persistent"] == std::vector(2, exact ? 1 : -1));
    CHECK(found["lower_bound"] <= 1);
    CHECK(box.run("quadrille-solve clash.qdm --json --algorithm qpbo --transform " + form).json()["status"] ==
          "infeasible");
  }
  for (const std::string algorithm : {"qpbo", "qpboi", "expansion"}) {
    CHECK(box.run("quadrille-solve overlap.qdm --json --precision float --algorithm " + algorithm).json()["energy"] ==
          1);
  }
  box.run("quadrille-solve clash.qdm --algorithm qpbo").check_refusal(2, "factor 0 (patterns on 3 variables)");
}

}  // namespace quadrille::test
