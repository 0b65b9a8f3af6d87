// Error and time of one method for log Z or marginals over a folder of UAI instances, beside the peers' figures.
#include <CLI/CLI.hpp>

#include "quadrille/solve/sums.hpp"

#include <cstdio>
#include <numbers>
#include <optional>

#include "common/program.hpp"
#include "uai_corpus.hpp"

namespace {

namespace qd = quadrille;

struct Settings {
  std::string folder, part, peer;
  std::string method = "auto";
  bool marginals = false;
  double seconds = 20;
  double gibibytes = 4;
  std::optional<std::int64_t> terms;
  int threads = 1;
};

struct Outcome {
  double error = qd::infinity;  // In log10 Z, or the mean absolute error of the marginals.
  double seconds = qd::infinity;
  bool exact = false;
  bool dishonest = false;  // A bound or a proof that the known answer contradicts.
};

qd::Partition solve(const qd::FactorGraph<double>& graph, const Settings& settings) {
  const auto budgeted = [&](auto options) {
    options.threads = settings.threads;
    options.time_limit = settings.seconds;
    if constexpr (requires { options.memory_limit; }) options.memory_limit = settings.gibibytes * (1 << 30);
    if constexpr (requires { options.marginals; }) options.marginals = settings.marginals;
    if constexpr (requires { options.max_terms; }) options.max_terms = settings.terms.value_or(options.max_terms);
    return options;
  };
  if (settings.method == "exact") return qd::exact_partition(graph, budgeted(qd::ExactOptions()));
  if (settings.method == "wmb") return qd::weighted_mini_bucket(graph, budgeted(qd::MiniBucketOptions()));
  if (settings.method == "fourier") return qd::fourier_elimination(graph, budgeted(qd::FourierOptions()));
  const qd::SumOptions options = budgeted(qd::SumOptions());
  return settings.marginals ? qd::marginals(graph, options) : qd::log_partition(graph, options);
}

double mean_error(const std::vector<std::vector<double>>& found, const std::vector<std::vector<double>>& truth) {
  if (found.size() != truth.size()) return qd::infinity;
  double total = 0;
  double count = 0;
  for (std::size_t v = 0; v < truth.size(); ++v) {
    for (std::size_t l = 0; l < truth[v].size(); ++l, ++count) total += std::abs(found[v].at(l) - truth[v][l]);
  }
  return total / count;
}

double distance(double a, double b) { return a == b ? 0 : std::isnan(a - b) ? qd::infinity : std::abs(a - b); }

Outcome measure(const corpus::Instance& instance, const Settings& settings) {
  qd::Partition result;
  try {
    result = solve(instance.load(), settings);
  } catch (const qd::LimitExceeded& error) {
    std::printf("%-22s %-26s refused: %s\n", instance.family.c_str(), instance.name.c_str(), error.what());
    return {};
  }
  const double truth = instance.log10_z;
  const double lower = result.log_z_lower / std::numbers::ln10;
  const double upper = result.log_z_upper / std::numbers::ln10;
  const double slack = instance.rounding + (std::isinf(truth) ? 0 : 1e-9 * std::max(1.0, std::abs(truth)));
  Outcome outcome{.seconds = result.seconds,
                  .exact = result.status == qd::Status::exact || result.status == qd::Status::infeasible,
                  .dishonest = lower > truth + slack || upper < truth - slack};
  if (result.status != qd::Status::unreliable) {
    outcome.error =
        settings.marginals ? mean_error(result.marginals, instance.marginals()) : distance(result.log10_z(), truth);
  }
  if (!settings.marginals && outcome.error <= slack) outcome.error = 0;
  std::printf("%-22s %-26s %-11s error %-8.2g bounds %-9.2g %-+9.2g %7.3f s  %s%s\n", instance.family.c_str(),
              instance.name.c_str(), std::string(to_string(result.status)).c_str(), outcome.error,
              -distance(lower, truth), distance(upper, truth), result.seconds,
              CLI::detail::join(result.methods, " ").c_str(), outcome.dishonest ? "  FALSE" : "");
  std::fflush(stdout);
  return outcome;
}

// By family, then by solver.
using Outcomes = std::map<std::string, std::map<std::string, std::vector<Outcome>>>;

void summarise(Outcomes& outcomes) {
  std::printf("\nMedian error and seconds\n");
  std::vector<Outcome> ours;
  for (auto& [family, solvers] : outcomes) {
    std::printf("%-22s", family.c_str());
    for (const auto& [solver, list] : solvers) {
      std::vector<double> errors;
      std::vector<double> seconds;
      for (const Outcome& outcome : list) {
        errors.push_back(outcome.error);
        seconds.push_back(outcome.seconds);
      }
      std::printf("  %s %-8.2g %-7.3g", solver.c_str(), corpus::median(errors), corpus::median(seconds));
    }
    std::printf("\n");
    ours.insert(ours.end(), solvers["quadrille"].begin(), solvers["quadrille"].end());
  }
  std::printf("%zu instances: %td within 1e-3, %td exact, %td with a false bound or proof\n", ours.size(),
              std::ranges::count_if(ours, [](const Outcome& outcome) { return outcome.error <= 1e-3; }),
              std::ranges::count(ours, true, &Outcome::exact), std::ranges::count(ours, true, &Outcome::dishonest));
}

void run(const Settings& settings) {
  const std::vector<corpus::Row> peers =
      settings.peer.empty() ? std::vector<corpus::Row>() : corpus::read_rows(settings.peer);
  Outcomes outcomes;
  for (const corpus::Instance& instance : corpus::instances(settings.folder, settings.part)) {
    if (settings.marginals && !instance.has_marginals()) continue;
    bool listed = peers.empty();
    for (const corpus::Row& row : peers) {
      if (row.at("family") != instance.family || row.at("name") != instance.name) continue;
      listed = true;
      outcomes[instance.family][row.at("solver")].push_back(
          {.error = distance(corpus::number(row.at("log10_z")), instance.log10_z),
           .seconds = distance(corpus::number(row.at("seconds")), 0)});
    }
    if (listed) outcomes[instance.family]["quadrille"].push_back(measure(instance, settings));
  }
  summarise(outcomes);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Measures a method for log Z or marginals against known answers.", "bench_sums");
  Settings settings;
  app.add_option("FOLDER", settings.folder, "Holds answers.tsv and a folder for each family")->required();
  app.add_option("--only", settings.part, "Instances whose FAMILY/NAME holds this");
  app.add_option("--method", settings.method)->check(CLI::IsMember({"auto", "exact", "wmb", "fourier"}));
  CLI::Option* marginals = app.add_flag("--marginals", settings.marginals, "Compare with the .MAR files");
  app.add_option("--peers", settings.peer, "A file of benchmarks/peers; only its instances run")->excludes(marginals);
  app.add_option("--time", settings.seconds, "Seconds for each instance");
  app.add_option("--memory", settings.gibibytes, "GiB");
  app.add_option("--terms", settings.terms, "The most of a truncated message");
  app.add_option("--threads", settings.threads);
  return program::run(app, argc, argv, [&] { run(settings); });
}
