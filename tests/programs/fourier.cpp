#include <cmath>
#include <string>

#include "support/program.hpp"

namespace quadrille::test {

TEST_CASE("quadrille-solve sums by Fourier and low-rank elimination, and by AIS") {
  const Sandbox box;
  box.write("grid.qdm",
            "quadrille 1 variables 100 2 potential table 2 2 2 0 0.3 0.5 0.1 grid 0 2 10 10 "
            "stencil 0 1 0 0 0 1 weight 1 stencil 0 1 0 0 1 0 weight 1 end");
  const auto solve = [&](const std::string& flags) {
    return box.run("quadrille-solve grid.qdm --json " + flags).json();
  };
  const nlohmann::json exact = solve("--task mar --algorithm fourier");
  CHECK((exact["status"] == "exact" && exact["discarded_weight"] == 0));
  const double truth = exact["log10_z"];

  for (const std::string flags : {"fourier --terms 128 --basis uniform --keep lowest-degree --no-simplify",
                                  "fourier --terms 128 --basis adapted", "low-rank --rank 4", "ais --iterations 300"}) {
    INFO(flags);
    const nlohmann::json found = solve("--task mar --algorithm " + flags);
    CHECK(found["status"] == "approximate");
    CHECK(std::abs(found["log10_z"].get<double>() - truth) <= found["indicative_error"]);
    CHECK_CLOSE(found["marginals"][55][0], exact["marginals"][55][0], 0.02);
  }
  box.run("quadrille-solve grid.qdm --task pr --algorithm fourier --terms 512 --memory 0.0001")
      .check_refusal(3, "terms at width");
  box.run("quadrille-solve grid.qdm --task pr --algorithm low-rank --rank 0").check_refusal(2, "--rank");
}

}  // namespace quadrille::test
