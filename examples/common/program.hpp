// What every program shares: the common flags, the exit codes, and how a result is printed.
#pragma once

#include <CLI/CLI.hpp>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <iostream>
#include <new>
#include <nlohmann/json.hpp>
#include <string>

#include "common/progress_bar.hpp"
#include "quadrille/core/errors.hpp"

namespace program {

using Json = nlohmann::ordered_json;

struct CommonFlags {
  int threads = 0;
  std::uint64_t seed = 0;
  bool json = false;
};

/// Subcommands take these flags too.
inline void add_common_flags(CLI::App& app, CommonFlags& flags) {
  app.set_version_flag("--version", app.get_name() + " " + std::string(quadrille::version));
  app.add_option("--threads", flags.threads, "Threads to use; every core by default")->check(CLI::Range(0, 1 << 16));
  app.add_option("--seed", flags.seed, "Seed of all random choices")->check(CLI::Range(0.0, 1.9e19));
  app.add_flag("--json", flags.json, "Print the result as one JSON object");
}

/// JSON has no infinities, so they are strings.
[[nodiscard]] inline Json number(double value) {
  return std::isinf(value) ? Json(value > 0 ? "inf" : "-inf") : Json(value);
}

/// Prints the result as JSON, or for a person as a line for each key, with long lists cut short.
inline void print(const Json& result, const CommonFlags& flags) {
  constexpr std::size_t shown = 20;
  const auto plain = [](const Json& value) {
    return value.is_string()         ? value.get<std::string>()
           : value.is_number_float() ? quadrille::detail::text(std::setprecision(10), value.get<double>())
                                     : value.dump();
  };
  if (flags.json) {
    std::cout << result.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  } else {
    for (const auto& [key, value] : result.items()) {
      std::cout << std::left << std::setw(17) << key;
      if (!value.is_array()) std::cout << ' ' << plain(value);
      const std::size_t most = value.is_array() ? (!value.empty() && value[0].is_array() ? 2 : shown) : 0;
      for (std::size_t k = 0; k < std::min(most, value.size()); ++k) std::cout << ' ' << plain(value[k]);
      if (value.is_array() && value.size() > most) std::cout << " ... (" << value.size() << " in all; see --json)";
      std::cout << '\n';
    }
  }
  quadrille::detail::require<quadrille::Error>(static_cast<bool>(std::cout.flush()),
                                               "standard output cannot be written");
}

/// Parses the flags and runs `work`. Returns 0 for an answer, 2 for bad input or usage, and 3 past a limit.
template <std::invocable Work>
int run(CLI::App& app, int argc, char** argv, Work work) {
  const auto refuse = [&](const char* cause, int code) {
    ProgressBar::clear();
    std::cerr << app.get_name() << ": " << cause << '\n';
    return code;
  };
  try {
    app.parse(argc, argv);
    std::signal(SIGXFSZ, SIG_IGN);  // A file that may not grow is then an error like a full disk.
    work();
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const quadrille::LimitExceeded& error) {
    return refuse(error.what(), 3);
  } catch (const std::bad_alloc&) {
    return refuse("out of memory", 3);
  } catch (const std::exception& error) {
    return refuse(error.what(), 2);
  }
}

}  // namespace program
