// `minimize` on hard instances, beside two plain baselines for those with binary pairs; or `marginal_map`.
//
//   bench_hard SECONDS FOLDER [PART [THREADS [CHART]]]
//
// FOLDER has answers.tsv, with the columns file, task, reference and slack, and the models unpacked beside it. It takes
// the rows of the task map whose file holds PART. CHART is an image of the energy against time, for some of them. With
// `mmap` for PART it takes the rows of that task, whose queries lie in FILE.query.
#include <iomanip>
#include <iostream>
#include <random>

#include "common/program.hpp"
#include "plot.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/uai_query.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/solve/marginal_map.hpp"
#include "quadrille/solve/minimize.hpp"
#include "uai_corpus.hpp"

namespace {

namespace qd = quadrille;
using Model = qd::FactorGraph<double>;

Model load(const std::string& path) {
  if (path.ends_with(".uai")) return corpus::Instance{"", "", path}.load();
  std::ifstream in = program::open_input(path);
  return path.ends_with(".qubo") ? qd::read_qubo(in, path) : qd::read_wcsp(in, path).graph;
}

/// The baselines: single flips with cached fields, as anyone would write them first.
class PlainFlips {
 public:
  explicit PlainFlips(const Model& model) : model_(model), linear_(model.variable_count()), pairs_(linear_.size()) {
    for (qd::Variable v = 0; v < model.variable_count(); ++v) linear_[v] = model.unary(v, 1) - model.unary(v, 0);
    model.for_each_factor([&](const qd::Factor<double>& factor) {
      const double weight = factor.weight * factor.potential(std::array{1, 1});
      for (const int end : {0, 1}) pairs_[factor.scope[end]].emplace_back(factor.scope[1 - end], weight);
      squares_ += 2 * weight * weight;
    });
  }

  /// Metropolis, cooling linearly from the typical field to 0.
  double anneal(double seconds) {
    const double hot = 0.3 * std::sqrt(squares_ / static_cast<double>(linear_.size()));
    restart();
    for (const program::Stopwatch clock; clock.seconds() < seconds;) sweep(hot * (1 - clock.seconds() / seconds));
    return descend();
  }

  /// Greedy descent from random starts.
  double greedy(double seconds) {
    double best = qd::infinity;
    for (const program::Stopwatch clock; clock.seconds() < seconds; best = std::min(best, descend())) restart();
    return best;
  }

 private:
  void flip(int v) {
    const double sign = (labels_[v] ^= 1) == 1 ? 1 : -1;
    for (const auto& [other, weight] : pairs_[v]) fields_[other] += sign * weight;
  }

  void restart() {
    labels_.setZero(model_.variable_count());
    fields_ = linear_;
    for (int v = 0; v < labels_.size(); ++v) {
      if (random_() % 2 == 0) flip(v);
    }
  }

  bool sweep(double temperature) {
    bool moved = false;
    for (int v = 0; v < labels_.size(); ++v) {
      const double rise = labels_[v] == 1 ? -fields_[v] : fields_[v];
      if (rise >= 0 &&
          (rise >= 20 * temperature || std::generate_canonical<double, 53>(random_) >= std::exp(-rise / temperature)))
        continue;
      flip(v);
      moved = true;
    }
    return moved;
  }

  double descend() {
    while (sweep(0)) continue;
    return model_.energy(labels_);
  }

  const Model& model_;
  std::vector<double> linear_, fields_;
  std::vector<std::vector<std::pair<int, double>>> pairs_;
  double squares_ = 0;
  qd::Labels labels_;
  std::mt19937_64 random_;
};

void run_marginal_maps(const std::string& folder, const qd::QueryOptions& options) {
  int count = 0;
  int reached = 0;
  for (corpus::Row& row : corpus::read_rows(folder + "/answers.tsv")) {
    if (row["task"] != "mmap") continue;
    const std::string name = row["file"].substr(0, row["file"].rfind(".xz"));
    const std::string path = program::text(folder, "/", name);
    const Model model = load(path);
    std::ifstream query = program::open_input(path + ".query");
    const qd::MarginalMap found = qd::marginal_map(model, qd::read_uai_query(query, model, path + ".query"), options);
    const double reference = corpus::number(row["reference"]);
    ++count;
    reached += found.log10_z() >= reference - corpus::number(row["slack"]) ? 1 : 0;
    std::cout << std::left << std::setw(26) << name << std::setw(12) << to_string(found.status) << std::right
              << std::fixed << std::setprecision(2) << found.seconds << " s" << std::setw(10) << found.log10_z()
              << "; reference " << reference << ", bound " << found.log_z_upper / std::numbers::ln10 << '\n'
              << std::flush;
  }
  std::cout << "Of " << count << ", " << reached << " reach the reference\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: bench_hard SECONDS FOLDER [PART [THREADS [CHART]]]\n";
    return 2;
  }
  const double seconds = std::stod(argv[1]);
  const std::string folder = argv[2];
  const int threads = argc > 4 ? std::stoi(argv[4]) : 1;
  if (argc > 3 && argv[3] == std::string("mmap")) {
    run_marginal_maps(folder, {.threads = threads, .time_limit = seconds});
    return 0;
  }
  bench::Chart chart{"Percent above the best known energy, until it is reached", "seconds", {}, {}};
  constexpr int ticks = 9;
  for (int tick = 1; tick <= ticks; ++tick)
    chart.ticks.push_back(program::text(std::setprecision(2), std::ldexp(seconds, tick - ticks)));
  int count = 0;
  int reached = 0;
  int near = 0;
  for (corpus::Row& row : corpus::read_rows(folder + "/answers.tsv")) {
    const std::string name = row["file"].substr(0, row["file"].rfind(".xz"));
    if (row["task"] != "map" || name.find(argc > 3 ? argv[3] : "") == std::string::npos) continue;
    const Model model = load(program::text(folder, "/", name));
    const double reference = corpus::number(row["reference"]);
    const double enough = reference + corpus::number(row["slack"]);
    const auto percent = [&](double energy) { return 100 * (energy - reference) / std::abs(reference); };
    bench::Series curve{name, std::vector<double>(ticks, qd::infinity)};
    const auto record = [&](const qd::Progress& now) {
      for (int tick = 1; tick <= ticks; ++tick) {
        if (now.seconds <= std::ldexp(seconds, tick - ticks))
          curve.values[tick - 1] = now.energy <= enough ? 0 : percent(now.energy);
      }
      return true;
    };
    const qd::Solution found = qd::minimize(model, {.threads = threads, .time_limit = seconds, .progress = record});
    if (count++ % 3 == 0) chart.series.push_back(std::move(curve));
    reached += found.energy <= enough ? 1 : 0;
    near += found.energy <= enough || percent(found.energy) <= 0.5 ? 1 : 0;
    std::cout << std::left << std::setw(26) << name << std::setw(12) << to_string(found.status) << std::right
              << std::fixed << std::setprecision(2) << found.seconds << " s" << std::setw(12) << found.energy
              << std::setw(10) << found.energy - reference << " above; bound " << percent(found.lower_bound) << "%";
    if (name.ends_with(".qubo")) {
      PlainFlips plain(model);
      std::cout << "; plain annealing " << plain.anneal(seconds) - reference << ", greedy "
                << plain.greedy(std::min(seconds, 1.0)) - reference;
    }
    std::cout << '\n' << std::flush;
  }
  std::cout << "Of " << count << ", " << reached << " reach the reference, and " << near << " are within 0.5%\n";
  if (argc > 5) bench::draw_chart(chart, argv[5]);
}
