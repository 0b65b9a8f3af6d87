// Where results go, and what is never lost on the way.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "common/messages.hpp"
#include "common/signals.hpp"
#include "support/program.hpp"

namespace quadrille::test {
namespace {

constexpr const char* tiny_uai = "MARKOV 2 2 2 1 2 0 1 4 1 2 3 4\n";
constexpr const char* tiny_answer = "MPE\n2 1 1\n";

/// Runs a line of the shell in which `solve` is quadrille-solve.
Outcome run_line(const Sandbox& box, const std::string& line) {
  return box.run("quadrille-solve --version >/dev/null && { " + line + "; }",
                 "solve='" QUADRILLE_BIN_DIR "/quadrille-solve';");
}

TEST_CASE("output is written through to what the shell has opened, and to pipes") {
  const Sandbox box;
  box.write("m.uai", tiny_uai);
  for (const std::string rest : {"/dev/stdout >>log", "- >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log", "log >>log",
                                 "/dev/stdout | cat >>log", "fifo & cat fifo >>log; wait"}) {
    CAPTURE(rest);
    box.write("log", "earlier\n");
    CHECK(run_line(box, "rm -f fifo; mkfifo fifo; $solve m.uai --output " + rest).code == 0);
    CHECK(box.read("log").starts_with(std::string("earlier\n") + tiny_answer));
  }
  CHECK(box.run("quadrille-solve m.uai --output -").out == tiny_answer);
  CHECK(box.run("quadrille-solve m.uai --export -").out.ends_with("end\n"));
  box.run("quadrille-solve m.uai --output - --json").check_refusal(2, "excludes --json");
  box.run("quadrille-solve m.uai --output /dev/full").check_refusal(2, "/dev/full: cannot be written");
  CHECK(!box.has("-"));
}

TEST_CASE("a warning to a closed standard error does not land in the output") {
  const Sandbox box;
  box.write("m.qubo", "p qubo 0 1 1 0\n0 0 -1");
  CHECK(run_line(box, "$solve m.qubo --output out 2>&-").code == 0);
  CHECK(box.read("out") == "MPE\n1 1\n");
}

TEST_CASE("a result never takes the place of its model or evidence") {
  const Sandbox box;
  box.write("m.uai", tiny_uai);
  box.write("e.uai", "1 0 0");
  std::filesystem::create_symlink("m.uai", box.path("soft"));
  std::filesystem::create_hard_link(box.path("m.uai"), box.path("hard"));
  for (const std::string rest :
       {"m.uai --output ./m.uai", "m.uai --output soft", "m.uai --output hard", "m.uai --evidence e.uai --output e.uai",
        "m.uai --evidence e.uai --export e.uai", "- --format uai --output m.uai <m.uai", "m.uai --output - >>m.uai"}) {
    run_line(box, "$solve " + rest).check_refusal(2, "is the same file as the input");
  }
  CHECK(box.read("m.uai") == tiny_uai);
  CHECK(box.read("e.uai") == "1 0 0");
  REQUIRE(box.run("quadrille-solve m.uai --export m.uai").code == 0);
  CHECK(box.run("quadrille-solve m.uai --output -").out == tiny_answer);
}

TEST_CASE("a file is replaced at the end of its links, with its mode and owner") {
  const Sandbox box;
  box.write("m.uai", tiny_uai);
  std::filesystem::create_directory(box.path("deep"));
  std::filesystem::create_symlink("deep/second", box.path("first"));
  std::filesystem::create_symlink("../target", box.path("deep/second"));
  REQUIRE(box.run("quadrille-solve m.uai --output first").code == 0);
  CHECK(box.read("target") == tiny_answer);

  const std::string target = box.path("target");
  const uid_t owner = chown(target.c_str(), 4321, 4321) == 0 ? 4321 : getuid();  // Only root may give a file away.
  REQUIRE(chmod(target.c_str(), 0640) == 0);
  REQUIRE(box.run("quadrille-solve m.uai --task pr --output first").code == 0);
  struct stat status = {};
  REQUIRE(stat(target.c_str(), &status) == 0);
  CHECK(box.read("target").starts_with("PR\n"));
  CHECK((status.st_mode & 07777) == 0640);
  CHECK(status.st_uid == owner);
  CHECK(std::filesystem::is_symlink(box.path("first")));

  std::filesystem::create_symlink("loop", box.path("loop"));
  for (const std::string name : {"loop", "deep"})
    box.run("quadrille-solve m.uai --output " + name).check_refusal(2, "cannot be written");
  CHECK(box.file_count() == 5);
}

TEST_CASE("a signal leaves the old file whole, and no other") {
  const Sandbox box;
  box.write("old.uai", "old");
  REQUIRE(mkfifo(box.path("m.uai").c_str(), 0600) == 0);
  for (const int number : {SIGTERM, SIGHUP, SIGKILL}) {
    for (const std::string flag : {"--output", "--export"}) {
      // The pipe opens once the program reads it, and by then the program has opened its output.
      const std::string line =
          program::text("$solve m.uai ", flag, " old.uai & exec 3>m.uai; kill -", number, " $!; wait $!");
      CHECK(run_line(box, line).code == 128 + number);
      CHECK(box.read("old.uai") == "old");
      CHECK(box.file_count() == 2);
    }
  }
}

TEST_CASE("a held signal arrives after the work that it must not cut in two") {
  const Sandbox box;
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGTERM, SIG_DFL);
    {
      const program::HeldSignals held;
      std::raise(SIGTERM);
      box.write("done", "");
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WTERMSIG(status) == SIGTERM);
  CHECK(box.has("done"));
}

TEST_CASE("a model comes from standard input, plain or compressed, and an archive may be padded") {
  const Sandbox box;
  box.write("m.uai", tiny_uai);
  for (const std::string name : {"m.uai.gz", "m.LG.xz"}) {
    REQUIRE(box.run("quadrille-solve m.uai --export " + name).code == 0);
    box.write(name, box.read(name) + std::string(512, '\0'));
  }
  box.write("m.txt", tiny_uai);
  for (const std::string start :
       {"cat m.uai | $solve - --format UAI", "$solve - --format uai <m.uai.gz", "$solve m.txt --format uai",
        "cat m.LG.xz | $solve - --format LG.xz", "$solve m.uai.gz", "$solve m.LG.xz --format LG"}) {
    CHECK_CLOSE(run_line(box, start + " --task pr --json").json()["log10_z"], 1);
  }
  box.run("quadrille-solve - <m.uai").check_refusal(2, "needs --format");
  box.run("quadrille-solve m.uai --format png").check_refusal(2, "--format must be");
  box.run("quadrille-solve - --format qdm <m.uai").check_refusal(2, "standard input:1: expected 'quadrille'");
}

TEST_CASE("whole numbers in flags are decimal") {
  const Sandbox box;
  box.write("m.uai", "MARKOV 1 11 0");
  std::string samples = "11\n";
  for (int label = 0; label < 11; ++label) samples += "1 0 " + std::to_string(label) + "\n";
  box.write("e", samples);
  const std::string start = "quadrille-solve m.uai --evidence e --json --seed 09 --threads 08 --terms 099 --sample ";
  CHECK(box.run(start + "010").json()["labels"][0] == 10);
  CHECK(box.run(start + "08").json()["labels"][0] == 8);
  CHECK(box.run(start + "00").json()["labels"][0] == 0);
  box.run("quadrille-restore learn none.png -o p --patch 09").check_refusal(2, "none.png: cannot be opened");
}

TEST_CASE("evidence and results use the names of a network, or numbers where it has none") {
  const Sandbox box;
  box.write("m.bif",
            "variable age { type discrete [2] { <65, >=65 }; } variable \"a\\b\" { type discrete [2] { no, yes }; }\n"
            "probability (age) { table .75 .25; } probability (\"a\\b\" | age) { (<65) .9 .1; (>=65) .2 .8; }");
  const auto given = box.run("quadrille-solve m.bif --observe 'a\\b=yes' --task mar --json").json();
  CHECK_CLOSE(given["marginals"][0][1], 0.2 / 0.275);
  CHECK(given["names"] ==
        nlohmann::json::parse(
            R"([{"name": "age", "states": ["<65", ">=65"]}, {"name": "a\\b", "states": ["no", "yes"]}])"));
  CHECK(box.run("quadrille-solve --observe 'age=>=65' m.bif").out.find("age=>=65 a\\b=yes") != std::string::npos);
  CHECK(box.run("quadrille-solve m.bif --task mar").out.find("age: <65=0.75 >=65=0.25") != std::string::npos);
  box.run("quadrille-solve m.bif --observe age=1").check_refusal(2, "no such state, only <65 >=65");
  box.run("quadrille-solve m.bif --observe sex=m").check_refusal(2, "--observe sex=m: the model has no variable");
  box.run("quadrille-solve m.bif --export b.bif").check_refusal(2, "the extension must be");

  box.write("m.cnf", "p cnf 3 1\n1 2 -3 0\n");
  const auto counted = box.run("quadrille-solve m.cnf --observe 0=0 --observe 02=1 --task pr --json").json();
  CHECK_CLOSE(counted["log10_z"], 0);
  CHECK(!counted.contains("names"));
  box.run("quadrille-solve m.cnf --observe 3=0").check_refusal(2, "out of range");
  box.run("quadrille-solve m.cnf --observe x=0").check_refusal(2, "has no names");
}

TEST_CASE("a reader's warning goes to standard error, beside an answer") {
  const Sandbox box;
  box.write("m.uai", tiny_uai);
  box.write("e", "0\n1 0\n");
  const Outcome outcome = box.run("quadrille-solve m.uai --evidence e --task pr --json");
  CHECK_CLOSE(outcome.json()["log10_z"], 1);
  CHECK(outcome.error.starts_with("quadrille-solve: warning: e:2: the count is 0"));
}

}  // namespace
}  // namespace quadrille::test
