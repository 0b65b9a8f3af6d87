// Runs the built programs as a user would, in a folder that is removed afterwards.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "support/catch.hpp"

namespace quadrille::test {

struct Outcome {
  int code = 0;
  std::string out, error;

  [[nodiscard]] nlohmann::json json() const {
    INFO(error);
    REQUIRE(code == 0);
    return nlohmann::json::parse(out);
  }

  /// Checks for this exit code, no output, and a message that holds `part`.
  void check_refusal(int expected_code, const std::string& part) const {
    INFO(error);
    CHECK(code == expected_code);
    CHECK(out.empty());
    CHECK(error.find(part) != std::string::npos);
  }
};

class Sandbox {
 public:
  Sandbox() : folder_((std::filesystem::temp_directory_path() / "quadrille-XXXXXX").string()) {
    REQUIRE(mkdtemp(folder_.data()) != nullptr);
  }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }
  [[nodiscard]] bool has(const std::string& name) const { return std::filesystem::exists(path(name)); }
  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(std::filesystem::directory_iterator(folder_), {});
  }
  void write(const std::string& name, const std::string& content) const {
    std::ofstream(path(name), std::ios::binary) << content;
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream content;
    content << std::ifstream(path(name), std::ios::binary).rdbuf();
    return content.str();
  }

  /// `command` starts with a program's name, as in "quadrille-solve model.qdm --json". The others are for the shell.
  [[nodiscard]] Outcome run(const std::string& command, const std::string& before = "",
                            const std::string& after = "") const {
    const std::string line = before + " '" QUADRILLE_BIN_DIR "'/" + command + " >.out 2>.error " + after;
    // NOLINTNEXTLINE(bugprone-command-processor): the tests use the shell as a user does.
    const int status = std::system(("cd '" + folder_ + "' || exit; " + line).c_str());
    Outcome outcome{WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".error")};
    std::filesystem::remove(path(".out"));
    std::filesystem::remove(path(".error"));
    return outcome;
  }

  /// Presses Ctrl-C as soon as Linux shows that the program catches it.
  [[nodiscard]] Outcome run_and_interrupt(const std::string& command) const {
    return run(command, "",
               "& until grep -qs '^Name:.quadrille' /proc/$!/status || ! kill -0 $!; do sleep 0.01; done; "
               "while grep -qs '^SigCgt:.*[^2367abef]$' /proc/$!/status; do sleep 0.01; done; kill -INT $!; wait $!");
  }

 private:
  std::string folder_;
};

}  // namespace quadrille::test
