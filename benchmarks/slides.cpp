// The table of Xue, Ermon, Le Bras, Gomes and Selman (ICML 2016): the median error of log10 Z in each family of UAI
// instances, by method. Brackets count the instances with no answer, which rank as the worst.
//
// DATA holds FAMILY/NAME.uai, each with its .uai.evid and perhaps a .uai.MAR, and answers.tsv with the columns
// family, name and log10_z.
#include <CLI/CLI.hpp>
#include <iomanip>
#include <map>
#include <regex>

#include "common/program.hpp"
#include "plot.hpp"
#include "quadrille/elimination/detail/dense/contract.hpp"
#include "quadrille/elimination/detail/loop.hpp"
#include "quadrille/elimination/fourier.hpp"
#include "quadrille/elimination/mini_bucket.hpp"
#include "quadrille/passing/sum_product.hpp"
#include "quadrille/potentials/fourier_expansion.hpp"
#include "quadrille/sampling/ais.hpp"
#include "quadrille/transform/detail/simplification.hpp"
#include "uai_corpus.hpp"

namespace {

namespace qd = quadrille;
using corpus::Instance;
using corpus::Row;
using qd::detail::text;

struct Flags {
  std::string data, log, plots;
  std::string match = "^(bn2o|grids|blockmap|students|mastermind)";
  std::vector<std::string> methods = {"minibucket",        "largest", "lowest-degree", "largest-raw",
                                      "lowest-degree-raw", "bp",      "ais",           "libdai-hak"};
  std::int64_t terms = 1 << 20;
  bool marginals = false;
  int threads = 0;
};

struct Score {
  double error = qd::infinity;
  double indicated = qd::infinity;
  double seconds = 0;
};

/// Those whose FAMILY/NAME matches, but for impossible evidence, which has no error to measure.
std::vector<Instance> find_instances(const std::string& data, const std::string& pattern) {
  std::vector<Instance> instances = corpus::instances(data);
  std::erase_if(instances, [wanted = std::regex(pattern)](const Instance& instance) {
    return std::isinf(instance.log10_z) || !std::regex_search(instance.family + "/" + instance.name, wanted);
  });
  qd::detail::require(!instances.empty(), "no instance with a known answer matches ", pattern);
  return instances;
}

/// The mean absolute error over all labels.
double marginal_error(const Instance& instance, const qd::Partition& result) {
  const std::vector<std::vector<double>> truth = instance.marginals();
  double sum = 0;
  double labels = 0;
  for (std::size_t v = 0; v < result.marginals.size(); ++v) {
    for (std::size_t l = 0; l < result.marginals[v].size(); ++l, ++labels)
      sum += std::abs(result.marginals[v][l] - truth.at(v).at(l));
  }
  return sum / labels;
}

qd::Partition solve(const qd::FactorGraph<double>& graph, std::string method, std::int64_t terms, const Flags& flags) {
  const bool simplify = !method.ends_with("-raw");
  if (!simplify) method.resize(method.size() - 4);
  if (method == "minibucket")
    return qd::mini_bucket(graph, {.max_terms = terms, .simplify = simplify, .threads = flags.threads});
  if (method == "bp") return qd::sum_product(graph, {.threads = flags.threads});
  if (method == "ais")
    return qd::annealed_importance_sampling(graph, {.marginals = flags.marginals, .threads = flags.threads});
  const std::map<std::string, qd::Basis> bases = {{"largest", qd::Basis::uniform},
                                                  {"lowest-degree", qd::Basis::uniform},
                                                  {"adapted", qd::Basis::adapted},
                                                  {"indicator", qd::Basis::indicator},
                                                  {"automatic", qd::Basis::automatic}};
  qd::detail::require(bases.contains(method), "there is no method named ", method);
  return qd::fourier_elimination(graph,
                                 {.max_terms = terms,
                                  .keep = method == "lowest-degree" ? qd::Keep::lowest_degree : qd::Keep::largest,
                                  .basis = bases.at(method),
                                  .marginals = flags.marginals,
                                  .simplify = simplify,
                                  .threads = flags.threads});
}

/// Runs a method on an instance, unless the log or the peers' file has that already.
class Scorer {
 public:
  explicit Scorer(const Flags& flags)
      : flags_(flags), peers_(corpus::read_rows(QUADRILLE_SOURCE_DIR "/benchmarks/peers/hak.tsv")) {
    if (flags.log.empty()) return;
    log_.open(flags.log, std::ios::app | std::ios::ate);
    if (log_.tellp() == 0) log_ << "run\terror\tindicated\tseconds\n" << std::flush;
    for (Row& row : corpus::read_rows(flags.log)) {
      known_[row["run"]] = {corpus::number(row["error"]), corpus::number(row["indicated"]),
                            corpus::number(row["seconds"])};
    }
  }

  Score operator()(const Instance& instance, const std::string& method, std::int64_t terms) {
    if (method == "libdai-hak") {
      const auto row = std::ranges::find(peers_, instance.name, [](const Row& fields) { return fields.at("name"); });
      if (row == peers_.end() || row->at("log10_z") == "NA") return {};
      return {.error = std::abs(std::stod(row->at("log10_z")) - instance.log10_z),
              .seconds = std::stod(row->at("seconds"))};
    }
    const std::string key =
        text(instance.family, "/", instance.name, " ", method, " ", terms, flags_.marginals ? " marginals" : "");
    const auto [entry, fresh] = known_.try_emplace(key);
    Score& score = entry->second;
    if (!fresh) return score;
    const qd::Partition result = solve(instance.load(), method, terms, flags_);
    score.seconds = result.seconds;
    if (result.status != qd::Status::unreliable) {
      score.error = flags_.marginals ? marginal_error(instance, result) : std::abs(result.log10_z() - instance.log10_z);
      if (result.status != qd::Status::exact)
        score.indicated = result.indicative_error.value_or(qd::infinity) / std::numbers::ln10;
    }
    if (score.error < instance.rounding) score.error = 0;
    const std::string line = text(key, '\t', score.error, '\t', score.indicated, '\t', score.seconds, '\n');
    std::cerr << line;
    log_ << line << std::flush;
    return score;
  }

 private:
  const Flags& flags_;
  std::vector<Row> peers_;
  std::ofstream log_;
  std::map<std::string, Score> known_;
};

std::string cell(const std::vector<double>& errors) {
  const auto failures = std::ranges::count(errors, qd::infinity);
  const double middle = corpus::median(errors);
  const std::string figure = middle == qd::infinity ? "fails"
                             : middle < 1e-10       ? "0"
                                                    : text(std::scientific, std::setprecision(1), middle);
  return failures > 0 ? text(figure, " (", failures, ")") : figure;
}

void print_table(const Flags& flags, Scorer& score) {
  std::map<std::string, std::map<std::string, std::vector<double>>> errors;
  std::map<std::string, std::vector<Score>> all;
  for (const Instance& instance : find_instances(flags.data, flags.match)) {
    if (flags.marginals && !instance.has_marginals()) continue;
    for (const std::string& method : flags.methods) {
      errors[instance.family][method].push_back(all[method].emplace_back(score(instance, method, flags.terms)).error);
    }
  }
  const auto print_row = [&](const std::string& head, const auto& entry) {
    std::cout << "| " << head << " |";
    for (const std::string& method : flags.methods) std::cout << ' ' << entry(method) << " |";
    std::cout << '\n';
  };
  print_row("Family (instances)", std::identity());
  print_row("---", [](const std::string&) { return "---"; });
  for (const auto& family : errors) {
    print_row(text(family.first, " (", family.second.begin()->second.size(), ")"),
              [&](const std::string& method) { return cell(family.second.at(method)); });
  }
  print_row("Longest run, s", [&](const std::string& method) {
    return text(std::fixed, std::setprecision(1), std::ranges::max(all[method], {}, &Score::seconds).seconds);
  });
  if (flags.marginals) return;
  print_row("Errors within `indicative_error`", [&](const std::string& method) {
    const auto stated = [](const Score& run) { return run.indicated < qd::infinity; };
    const auto covered = [&](const Score& run) { return stated(run) && run.error <= run.indicated; };
    const auto count = std::ranges::count_if(all[method], stated);
    return count == 0 ? "" : text(std::ranges::count_if(all[method], covered), " of ", count);
  });
}

bench::Chart error_against_terms(const Flags& flags, Scorer& score) {
  bench::Chart chart{"Median error of log10 Z on grids50, not simplified", "terms", {}, {}};
  for (const char* method : {"minibucket", "lowest-degree", "largest", "adapted"}) {
    bench::Series& series = chart.series.emplace_back(method);
    chart.ticks.clear();
    for (std::int64_t terms = 16; terms <= std::min<std::int64_t>(flags.terms, 1 << 14); terms *= 4) {
      std::vector<double> errors;
      for (const Instance& instance : find_instances(flags.data, "^grids50/"))
        errors.push_back(score(instance, series.name + "-raw", terms).error);
      series.values.push_back(corpus::median(errors));
      chart.ticks.push_back(text(terms));
    }
  }
  return chart;
}

/// Eliminates exactly until a message has `wanted` variables.
struct FirstWideMessage {
  using Message = qd::detail::DenseTable;
  static constexpr std::size_t wanted = 16;

  const std::vector<int>& labels;
  qd::detail::WorkMeter meter;
  std::vector<double> costs = {0};

  static std::span<const int> scope(const Message& message) { return message.scope; }
  static Message message_of(const qd::detail::CostTable& table) {
    return qd::detail::dense_costs(table.scope, table.costs);
  }

  bool eliminate(int variable, const std::vector<Message>& bucket, std::vector<Message>& out) {
    const qd::detail::TableList tables = qd::detail::list_of(bucket);
    std::vector<int> kept = qd::detail::joint_scope(tables);
    std::erase(kept, variable);
    if (kept.size() > wanted) return false;
    if (kept.empty()) return true;
    out.push_back(qd::detail::contract(labels, tables, kept, 1, meter));
    if (out.back().entries.size() > costs.size()) costs = out.back().costs();
    return true;
  }
};

bench::Chart weight_by_degree(const Flags& flags) {
  bench::Chart chart{"Share of the squared weight, in an exact message on up to 16 variables", "degree", {}, {}};
  for (std::size_t degree = 0; degree <= FirstWideMessage::wanted; ++degree) chart.ticks.push_back(text(degree));
  for (const char* family : {"bn2o", "grids50", "grids75", "grids90", "blockmap_05", "students_03", "mastermind_03"}) {
    const qd::FactorGraph<double> graph = find_instances(flags.data, text("^", family, "/")).back().load();
    const qd::detail::Simplification plain(qd::detail::tabulate(graph, qd::Query::sum), qd::Query::sum, false);
    const auto model = qd::detail::renumbered(
        plain.model(), qd::elimination_order(graph, {.heuristic = qd::OrderHeuristic::min_fill}).variables);
    qd::detail::Run run(flags.threads);
    FirstWideMessage step{model.labels, {run, "", 1}};
    qd::detail::eliminate(model, step, &run);
    std::vector<double> weights =
        qd::FourierExpansion::from_table(qd::detail::distribution_of(step.costs)).weight_by_degree();
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= total;
    chart.series.push_back({family, weights});
  }
  return chart;
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  CLI::App app("The error of log Z by family and method, on UAI instances with known answers", "bench_slides");
  app.add_option("DATA", flags.data, "A folder of families, with answers.tsv")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_option("--match", flags.match, "A regular expression on FAMILY/NAME")->capture_default_str();
  app.add_option("--methods", flags.methods, "Also adapted, indicator and automatic. With -raw, no simplification")
      ->delimiter(',')
      ->capture_default_str();
  app.add_option("--terms", flags.terms, "Terms of a message")->capture_default_str();
  app.add_flag("--marginals", flags.marginals, "Score the marginals against the .MAR files instead");
  app.add_option("--plots", flags.plots, "A folder for error-against-terms.png and weight-by-degree.png")
      ->check(CLI::ExistingDirectory);
  app.add_option("--log", flags.log, "Append each result to this file, and reuse those that it holds");
  app.add_option("--threads", flags.threads, "Every core by default");
  return program::run(app, argc, argv, [&] {
    Scorer score(flags);
    print_table(flags, score);
    if (flags.plots.empty()) return;
    bench::draw_chart(error_against_terms(flags, score), flags.plots + "/error-against-terms.png");
    bench::draw_chart(weight_by_degree(flags), flags.plots + "/weight-by-degree.png");
  });
}
