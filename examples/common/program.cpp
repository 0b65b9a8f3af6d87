#include "common/program.hpp"

#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <csignal>
#include <iostream>

#include "common/files.hpp"
#include "common/ranks.hpp"
#include "common/result.hpp"

namespace program {
namespace {

std::string program_name = "quadrille";  // NOLINT(bugprone-throwing-static-initialization)

void say(const std::string& message) {
  if (!is_first_rank()) return;
  ProgressBar::clear();
  std::cerr << program_name + ": " + message + "\n";
}

/// "quadrille-solve" is "quadrille-mpi solve" there.
std::string name_in_job(const std::string& name) {
  return mpi_job ? text("quadrille-mpi ", name.substr(name.find('-') + 1)) : name;
}

/// Returns false if the flags ask only for help or the version, which it then prints.
bool parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return true;
  } catch (const CLI::Success& request) {
    if (is_first_rank()) app.exit(request);
    return false;
  }
}

/// CLI11 takes a leading 0 for a sign of octal.
void read_integers_as_decimal(CLI::App& app) {
  const auto without_zeros = [](std::string value) {
    const std::size_t first = std::min(value.find_first_not_of(" +-"), value.size());
    while (value[first] == '0' && std::isdigit(static_cast<unsigned char>(value[first + 1])) != 0)
      value.erase(first, 1);
    return value;
  };
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    if (type.starts_with("INT") || type.starts_with("UINT")) option->transform(without_zeros);
  }
  for (CLI::App* command : app.get_subcommands([](CLI::App*) { return true; })) read_integers_as_decimal(*command);
}

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void print_json(const Result& result) {
  constexpr std::size_t piece = 1 << 14;
  std::cout << '{';
  for (const char* comma = ""; const auto& [key, value] : result.json.items()) {
    std::cout << std::exchange(comma, ",") << dump(key) << ':';
    const auto found = result.lists.find(key);
    if (found == result.lists.end()) {
      std::cout << dump(value);
      continue;
    }
    const auto& [size, items] = found->second;
    std::cout << '[';
    for (std::size_t k = 0; k < size; k += piece)
      std::cout << (k > 0 ? "," : "") << items(k, std::min(k + piece, size));
    std::cout << ']';
  }
  std::cout << "}\n";
}

constexpr std::size_t most_shown = 20;
constexpr int key_width = 17;

/// A value for a person. Of a list inside it only the start is shown.
std::string plain(const Json& value) {
  if (value.is_string()) return printable(value.get<std::string>());
  if (value.is_number_float()) return text(std::setprecision(10), value.get<double>());
  if (!value.is_structured()) return dump(value);
  std::string shown;
  if (value.is_object()) {
    for (const auto& [key, item] : value.items()) shown += text(shown.empty() ? "" : "  ", key, " ", plain(item));
    return shown;
  }
  for (std::size_t k = 0; k < std::min(most_shown, value.size()); ++k) shown += text(k > 0 ? "," : "", plain(value[k]));
  return text("[", shown, value.size() > most_shown ? ",...]" : "]");
}

/// `start` holds the first items of a list of `size`. Phrases get a line each.
void print_start(const Json& start, std::size_t size) {
  const std::size_t most = !start.empty() && start[0].is_array() ? 2 : most_shown;
  const auto is_phrase = [](const Json& item) { return plain(item).find(' ') != std::string::npos; };
  const std::string gap =
      std::any_of(start.begin(), start.end(), is_phrase) ? "\n" + std::string(key_width + 1, ' ') : " ";
  for (std::size_t k = 0; k < std::min(most, size); ++k) std::cout << (k > 0 ? gap : " ") << plain(start[k]);
  if (size > most) std::cout << gap << "... (" << size << " in all; see --json)";
}

void print_summary(const Result& result) {
  for (const auto& [key, value] : result.json.items()) {
    std::cout << std::left << std::setw(key_width) << key;
    if (const auto found = result.lists.find(key); found != result.lists.end()) {
      const auto& [size, items] = found->second;
      print_start(Json::parse("[" + items(0, std::min(most_shown, size)) + "]"), size);
    } else if (value.is_array()) {
      print_start(value, value.size());
    } else {
      std::cout << ' ' << plain(value);
    }
    std::cout << '\n';
  }
}

}  // namespace

void warn(const std::string& message) { say("warning: " + message); }

Json number(double value) {
  if (!std::isinf(value)) return value;
  return value > 0 ? "inf" : "-inf";
}

Flag Flag::required() { return Flag(option_->required()); }
Flag Flag::positive() { return Flag(option_->check(CLI::PositiveNumber)); }
Flag Flag::needs(Flag other) { return Flag(option_->needs(other.option_)); }
Flag Flag::excludes(Flag other) { return Flag(option_->excludes(other.option_)); }
Flag Flag::one_of(std::vector<std::string> names) {
  return Flag(option_->transform(CLI::IsMember(std::move(names), CLI::ignore_case)));
}

Flag Command::add(const std::string& name, Target target, const std::string& help) {
  if (bool** given = std::get_if<bool*>(&target)) return Flag(app_->add_flag(name, **given, help));
  CLI::Option* option = std::visit([&](auto* value) { return app_->add_option(name, *value, help); }, target);
  // `--evidence "$UNSET"` would otherwise pass in silence for no evidence.
  const auto warn_if_empty = [option](const std::string& value) {
    if (value.empty() && !option->get_required()) warn("the value of " + option->get_name() + " is empty");
  };
  return Flag(option->allow_extra_args(false)->each(warn_if_empty));
}

Command Command::add_subcommand(const std::string& name, const std::string& help) {
  return Command(app_->require_subcommand(1)->fallthrough()->add_subcommand(name, help));
}

bool Command::was_given() const { return app_->parsed(); }

Program::Program(const std::string& name, const std::string& help, CommonFlags& flags)
    : Command(new CLI::App(help, name_in_job(name))), flags_(flags) {
  app_->set_version_flag("--version", text(app_->get_name(), " ", quadrille::version));
  app_->add_option("--threads", flags.threads, "Threads to use; every core by default")->check(CLI::Range(0, 1 << 16));
  app_->add_option("--seed", flags.seed, "Seed of all random choices")->check(CLI::Range(0.0, 1.9e19));
  app_->add_flag("--json", flags.json, "Print the result as one JSON object");
}

Program::~Program() { delete app_; }

Flag Program::add_output(Command command, const std::string& name, std::string& path, const std::string& help) {
  outputs_.push_back(&path);
  return command.add(name, &path, help + "; - is standard output");
}

int Program::run(int argc, char** argv, const std::function<Result()>& work) {
  return program::run(*app_, argc, argv, [&] {
    const bool taken = std::ranges::any_of(outputs_, [](const std::string* path) { return *path == standard_stream; });
    require(!taken || !flags_.json, "the output - excludes --json: both would go to standard output");
    if (flags_.threads == 0) flags_.threads = threads_of_rank;
    Result result = work();
    if (!is_first_rank()) return;
    if (mpi_job) result.json["ranks"] = ranks().size();
    if (!taken) flags_.json ? print_json(result) : print_summary(result);
    require<quadrille::Error>(static_cast<bool>(std::cout.flush()), "standard output cannot be written");
  });
}

int run(CLI::App& app, int argc, char** argv, const std::function<void()>& work) {
  const auto refuse = [](const char* cause, int code) {
    say(cause);
    return code;
  };
  program_name = app.get_name();
  // An output file must not get the number of a standard stream that the shell has closed.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  try {
    ranks().together([&] {
      read_integers_as_decimal(app);
      if (!parse(app, argc, argv)) return;
      std::signal(SIGXFSZ, SIG_IGN);  // A file that may not grow is then an error like a full disk.
      work();
    });
    return 0;
  } catch (const quadrille::LimitExceeded& error) {
    return refuse(error.what(), 3);
  } catch (const std::bad_alloc&) {
    return refuse("out of memory", 3);
  } catch (const std::exception& error) {
    return refuse(error.what(), 2);
  }
}

}  // namespace program
