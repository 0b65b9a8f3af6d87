// What every program shares: its flags, its exit codes, and how a result is printed. CLI11 is slow to compile, so only
// program.cpp includes it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/messages.hpp"
#include "common/progress_bar.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace program {

using Json = nlohmann::ordered_json;
struct Result;

/// The rules of one flag, named as in CLI11.
class Flag {
 public:
  explicit Flag(CLI::Option* option) : option_(option) {}

  Flag required();
  Flag positive();
  /// In any letter case.
  Flag one_of(std::vector<std::string> names);
  Flag needs(Flag other);
  Flag excludes(Flag other);

 private:
  CLI::Option* option_;
};

/// A program, or one of its subcommands.
class Command {
 public:
  /// Where a flag's value goes. A `bool` takes none, and a `vector` one each time the flag is given.
  using Target = std::variant<bool*, int*, double*, std::string*, std::optional<int>*, std::optional<std::int64_t>*,
                              std::optional<double>*, std::vector<std::string>*>;

  explicit Command(CLI::App* app) : app_(app) {}

  Flag add(const std::string& name, Target target, const std::string& help);
  /// The user must give one subcommand.
  Command add_subcommand(const std::string& name, const std::string& help);
  [[nodiscard]] bool was_given() const;

 private:
  friend class Program;
  CLI::App* app_;
};

struct CommonFlags {
  int threads = 0;
  std::uint64_t seed = 0;
  bool json = false;
};

/// A program with the common flags, which its subcommands take too.
class Program : public Command {
 public:
  Program(const std::string& name, const std::string& help, CommonFlags& flags);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// A flag that names a file to write. If that is `-`, standard output gets nothing else.
  Flag add_output(Command command, const std::string& name, std::string& path, const std::string& help);

  /// Parses the flags, runs `work`, and prints its result: as JSON, or for a person as a line for each key, with long
  /// lists cut short. Returns the exit code. Of several ranks all do the work, an error on any ends all, and only the
  /// first prints.
  int run(int argc, char** argv, const std::function<Result()>& work);

 private:
  CommonFlags& flags_;
  std::vector<const std::string*> outputs_;
};

/// Parses the flags and runs `work`. Returns 0 for an answer, 2 for bad input or usage, and 3 past a limit.
int run(CLI::App& app, int argc, char** argv, const std::function<void()>& work);

/// JSON has no infinities, so they are strings.
[[nodiscard]] Json number(double value);

/// Wall time since its construction.
class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace program
