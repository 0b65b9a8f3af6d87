// Formats, archives and faults, as a user of the programs meets them.
#include "support/program.hpp"

namespace quadrille::test {
namespace {

constexpr const char* small_wcsp = "p 2 2 3 100  2 2  1 0 0 1 1 4  1 1 0 1 1 1  2 0 1 1 2  0 0 9  0 1 2";

/// A frustrated grid, which no solver proves in a few seconds.
std::string hard_qdm() {
  std::string text = "quadrille 1 variables 10000 2 potential table 2 2 2 1 0 0 1 grid 0 2 100 100";
  for (const char* offset : {"0 1", "1 0", "1 1", "2 1"}) {
    text += std::string(" stencil 0 1 0 0 ") + offset + " weight 1";
  }
  return text + " end";
}

TEST_CASE("quadrille-solve keeps the least energy through every format and archive") {
  const Sandbox box;
  box.write("m.wcsp", small_wcsp);
  for (const std::string name : {"a.qdm.gz", "a.UAI.XZ", "a.LG.xz", "a.suai.gz", "a.wcsp.gz"}) {
    CAPTURE(name);
    const Outcome exported = box.run("quadrille-solve m.wcsp --export " + name);
    CHECK((exported.error.find("upper bound of 100") == std::string::npos) == (name == "a.wcsp.gz"));
    CHECK_CLOSE(box.run("quadrille-solve --json " + name).json()["energy"], 3);
    box.write(name, box.read(name).substr(0, box.read(name).size() - 5));
    box.run("quadrille-solve " + name).check_refusal(2, "cut off or damaged");
  }
  box.write("m.qubo", "p qubo 0 2 2 1\n0 0 1\n1 1 1\n0 1 -3\n");
  REQUIRE(box.run("quadrille-solve m.qubo --export b.qubo").code == 0);
  CHECK(box.read("b.qubo") == box.read("m.qubo"));
  CHECK(box.run("quadrille-solve m.qubo --json").json()["energy"] == -1);
  box.run("quadrille-solve m.qubo --export b.wcsp").check_refusal(2, "write .LG or .qdm");
  box.run("quadrille-solve m.qubo --export b.txt").check_refusal(2, "b.txt: the extension must be");
}

TEST_CASE("quadrille-solve applies a .wcsp bound to the least energy, and warns that a sum does not") {
  const Sandbox box;
  box.write("m.wcsp", "p 2 2 2 6  2 2  1 0 3 0  1 1 3 0");
  CHECK(box.run("quadrille-solve m.wcsp --json").json()["status"] == "infeasible");
  CHECK(box.run("quadrille-solve m.wcsp --task pr").error.find("warning") != std::string::npos);
}

TEST_CASE("certificates in float precision are about the model as it was written") {
  const Sandbox box;
  box.write("m.qdm", "quadrille 1 variables 1 2 unaries 100000001 100000000.25 end");
  for (const std::string algorithm : {"bp", "trws", "exact", "auto"}) {
    const auto found = box.run("quadrille-solve m.qdm --precision float --json --algorithm " + algorithm).json();
    CHECK(found["energy"] == 100000000.25);
  }
}

TEST_CASE("a full disk or an unwritable path is an error, and leaves the old file whole") {
  const Sandbox box;
  box.write("m.qdm", hard_qdm());
  box.write("old.LG", "old");
  box.run("quadrille-solve m.qdm --export old.LG", "ulimit -f 8;").check_refusal(2, "old.LG: cannot be written");
  box.run("quadrille-solve m.qdm --export new.LG.gz", "ulimit -f 8;").check_refusal(2, "new.LG.gz: cannot be written");
  CHECK(box.read("old.LG") == "old");
  box.run("quadrille-solve m.qdm --output none/out").check_refusal(2, "none/out: cannot be written");
  CHECK(box.file_count() == 2);
}

TEST_CASE("Ctrl-C gives the best answer so far") {
  const Sandbox box;
  box.write("m.qdm", hard_qdm());
  const auto found = box.run_and_interrupt("quadrille-solve m.qdm --time 600 --json").json();
  CHECK(found["stop"] == "interrupted");
  CHECK(found["labels"].size() == 10000);
}

}  // namespace
}  // namespace quadrille::test
