// Runs `minimize` on one thread, and prints a row for each model.
//
//   bench_minimize SECONDS FOLDER [PART]    the UAI instances of FOLDER/answers.tsv whose FAMILY/NAME holds PART
//   bench_minimize SECONDS MODEL.qdm        one model, in float
#include "quadrille/solve/minimize.hpp"

#include <iomanip>
#include <iostream>

#include "quadrille/io/qdm_reader.hpp"
#include "uai_corpus.hpp"

namespace {

namespace qd = quadrille;

void print_row(const std::string& name, const qd::Solution& solution, const std::string& verdict) {
  std::cout << std::left << std::setw(42) << name << std::setw(12) << to_string(solution.status) << std::right
            << std::fixed << std::setprecision(3) << std::setw(8) << solution.seconds << " s" << std::setw(13)
            << solution.energy << std::setw(13) << solution.lower_bound << "  " << verdict;
  for (const std::string& method : solution.methods) std::cout << ' ' << method;
  std::cout << '\n' << std::flush;
}

/// Returns whether every claim held.
bool run_corpus(const std::string& folder, const std::string& part, const qd::MinimizeOptions& options) {
  int known = 0;
  int reached = 0;
  int proved = 0;
  int wrong = 0;
  for (corpus::Row& row : corpus::read_rows(folder + "/answers.tsv")) {
    const std::string key = row["family"] + "/" + row["name"];
    if (key.find(part) == std::string::npos) continue;
    const corpus::Instance instance{row["family"], row["name"], qd::detail::text(folder, "/", key, ".uai")};
    const qd::Solution solution = qd::minimize(instance.load(), options);
    const double best = -corpus::number(row["log10_map"]) * std::numbers::ln10;
    const double slack = best < qd::infinity ? 1e-8 * std::max(1.0, std::abs(best)) : 0;
    const bool is_false = solution.lower_bound > best + slack;
    const bool as_good = solution.energy <= best + slack;
    if (row["map_proved"] == "yes") {
      ++known;
      reached += as_good ? 1 : 0;
      proved += solution.status == qd::Status::exact || solution.status == qd::Status::infeasible ? 1 : 0;
    }
    wrong += is_false ? 1 : 0;
    const char* verdict = is_false                         ? "FALSE BOUND:"
                          : !as_good                       ? "worse:"
                          : solution.energy < best - slack ? "better:"
                                                           : "same:";
    print_row(key, solution, verdict);
  }
  std::cout << "Of " << known << " known optima, " << reached << " reached and " << proved << " proved; " << wrong
            << " false bounds\n";
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: bench_minimize SECONDS FOLDER [PART], or bench_minimize SECONDS MODEL.qdm\n";
    return 2;
  }
  const qd::MinimizeOptions options{.threads = 1, .time_limit = std::stod(argv[1])};
  const std::string path = argv[2];
  if (std::filesystem::is_directory(path)) return run_corpus(path, argc > 3 ? argv[3] : "", options) ? 0 : 1;
  std::ifstream in = program::open_input(path);
  print_row(std::filesystem::path(path).stem(), qd::minimize(qd::read_qdm<float>(in, path), options), "by");
}
