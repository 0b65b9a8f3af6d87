// quadrille-solve: the least energy, log Z or the marginals of a model file.
#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <numbers>
#include <optional>

#include "common/files.hpp"
#include "common/program.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

using program::Json;
using program::number;
using program::require;

std::vector<Algorithm> all_algorithms() {
  std::vector<Algorithm> all = minimum_algorithms();
  for (Algorithm& algorithm : sum_algorithms(false)) all.push_back(std::move(algorithm));
  return all;
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& entries) {
  std::vector<std::string> names;
  for (const Named& entry : entries) {
    if (std::ranges::count(names, entry.name) == 0) names.push_back(entry.name);
  }
  return names;
}

Algorithm choose_algorithm(const Settings& settings) {
  const std::vector<Algorithm> suited =
      settings.task == "map" ? minimum_algorithms() : sum_algorithms(settings.task == "mar");
  const auto found = std::ranges::find(suited, settings.algorithm, &Algorithm::name);
  if (found == suited.end()) {
    std::string names;
    for (const std::string& name : names_of(suited)) names += (names.empty() ? "" : ", ") + name;
    program::fail("--algorithm ", settings.algorithm, " does not do --task ", settings.task, "; these do: ", names);
  }
  return *found;
}

Transformed transform(const Model& model, const Settings& settings) {
  const std::vector<Transform> all = transforms();
  return std::ranges::find(all, settings.transform, &Transform::name)->run(model);
}

/// Solves the transformed graph, and reports on the original.
Answer solve_transformed(const Algorithm& algorithm, const Model& model, Settings settings, Json& notes) {
  const program::Stopwatch clock;
  const Transformed transformed = transform(model, settings);
  notes["transform_exact"] = transformed.exact;
  if (settings.time) settings.time = std::max(0.0, *settings.time - clock.seconds());
  Answer answer = algorithm.run(transformed.graph, settings);

  auto& solution = std::get<qd::Solution>(answer.result);
  if (solution.status == qd::Status::exact) solution.lower_bound = std::max(solution.lower_bound, solution.energy);
  solution.lower_bound -= transformed.rounding;
  if (solution.lower_bound >= transformed.infeasible_from) solution.lower_bound = qd::infinity;
  const qd::Variable count = model.variable_count();
  if (solution.energy < qd::infinity) {
    solution.labels.conservativeResize(count);
    solution.energy = model.energy(solution.labels);
  }
  qd::detail::judge(solution);
  if (answer.persistent) {
    answer.persistent->conservativeResize(count);
    const bool sharp = transformed.rounding <= 1e-9 * std::max(1.0, std::abs(solution.energy));
    if (!transformed.exact || !sharp) answer.persistent->setConstant(-1);
  }
  return answer;
}

Json list_of(const qd::Labels& labels) { return std::vector(labels.data(), labels.data() + labels.size()); }

bool usable(const qd::Report& report) {
  return report.status == qd::Status::exact || report.status == qd::Status::approximate;
}

void describe(const qd::Solution& solution, const Settings& /*settings*/, Json& json) {
  if (solution.status != qd::Status::unreliable) json["energy"] = number(solution.energy);
  if (solution.lower_bound > -qd::infinity) json["lower_bound"] = number(solution.lower_bound);
  if (usable(solution)) json["labels"] = list_of(solution.labels);
}

void describe(const qd::Partition& sum, const Settings& settings, Json& json) {
  const auto log10 = [](double natural) { return number(natural / std::numbers::ln10); };
  if (sum.status != qd::Status::unreliable) json["log10_z"] = log10(sum.log_z);
  if (sum.log_z_lower > -qd::infinity) json["log10_z_lower"] = log10(sum.log_z_lower);
  if (sum.log_z_upper < qd::infinity) json["log10_z_upper"] = log10(sum.log_z_upper);
  if (sum.discarded_weight) json["discarded_weight"] = number(*sum.discarded_weight);
  if (sum.indicative_error) json["indicative_error"] = log10(*sum.indicative_error);
  if (usable(sum) && settings.task == "mar") json["marginals"] = sum.marginals;
}

void warn_of_upper_bound(const Problem& problem, const Settings& settings, std::string_view what) {
  if (problem.upper_bound == qd::infinity) return;
  program::warn(program::text(settings.model, ": ", what, " does not forbid labellings whose total cost reaches the ",
                              "upper bound of ", std::setprecision(16), problem.upper_bound));
}

/// A program gets the names beside the answer. A person gets the answer in those names.
void add_names(const std::vector<qd::VariableNames>& names, bool for_person, Json& json) {
  for (std::size_t v = 0; v < names.size(); ++v) {
    const auto& [name, states] = names[v];
    if (!for_person) {
      json["names"].push_back({{"name", name}, {"states", states}});
    } else if (json.contains("labels")) {
      json["labels"][v] = name + "=" + states[json["labels"][v].get<std::size_t>()];
    } else if (json.contains("marginals")) {
      std::string line = name + ":";
      for (std::size_t k = 0; k < states.size(); ++k)
        line += program::text(" ", states[k], "=", json["marginals"][v][k].get<double>());
      json["marginals"][v] = line + (v + 1 < names.size() ? ";" : "");
    }
  }
}

Json export_only(const Settings& settings) {
  check_export_name(settings.export_to);
  program::OutputFile file(settings.export_to, {settings.evidence});
  Json json = {{"exported", settings.export_to}};
  Problem problem = load_problem(settings);
  if (!settings.transform.empty()) {
    Transformed transformed = program::about(settings.model, [&] { return transform(problem.model, settings); });
    json["transform_exact"] = transformed.exact;
    problem.model = std::move(transformed.graph);
  }
  bool bound_kept = false;
  file.fill([&](std::ostream& out) {
    bound_kept = program::about(settings.export_to, [&] { return export_problem(out, settings.export_to, problem); });
  });
  file.commit();
  if (!bound_kept) warn_of_upper_bound(problem, settings, "the exported model");
  return json;
}

Json solve_model(Settings settings, bool for_person) {
  const Algorithm algorithm = choose_algorithm(settings);
  std::optional<program::OutputFile> output;
  if (!settings.output.empty()) output.emplace(settings.output, std::vector{settings.model, settings.evidence});
  const Problem problem = load_problem(settings);

  const program::Stopwatch clock;
  Json notes = Json::object();
  Answer answer = program::about(settings.model, [&] {
    program::ProgressBar bar;
    settings.progress = bar.callback();
    return settings.transform.empty() ? algorithm.run(problem.model, settings)
                                      : solve_transformed(algorithm, problem.model, settings, notes);
  });
  const double seconds = clock.seconds();
  if (auto* solution = std::get_if<qd::Solution>(&answer.result)) {
    qd::apply_upper_bound(*solution, problem.upper_bound);
  } else {
    warn_of_upper_bound(problem, settings, "the sum");
  }

  const qd::Report report = std::visit([](const qd::Report& any) { return any; }, answer.result);
  Json json = {{"status", to_string(report.status)}, {"methods", report.methods}, {"stop", to_string(report.stop)}};
  std::visit([&](const auto& result) { describe(result, settings, json); }, answer.result);
  if (answer.persistent) json["persistent"] = list_of(*answer.persistent);
  json.update(notes);
  add_names(problem.names, for_person, json);
  json["iterations"] = report.iterations;
  json["seconds"] = seconds;
  if (output) {
    output->fill([&](std::ostream& out) { write_answer(out, settings, answer); });
    output->commit();
  }
  return json;
}

void add_flags(program::Program& app, Settings& settings) {
  app.add("MODEL", &settings.model, "The model file, whose extension names the format; - is standard input").required();
  app.add("--task", &settings.task, "Least energy (default), log Z, or marginals").one_of({"map", "pr", "mar"});
  app.add("--algorithm", &settings.algorithm, "The method; auto by default").one_of(names_of(all_algorithms()));
  app.add("--transform", &settings.transform, "Solve a pairwise form of the model").one_of(names_of(transforms()));
  const program::Flag evidence = app.add("--evidence", &settings.evidence, "A UAI evidence file");
  app.add("--sample", &settings.sample, "Which sample of the evidence file, from 0").needs(evidence);
  app.add("--iterations", &settings.iterations, "Most iterations");
  app.add("--damping", &settings.damping, "The share of the old message that bp keeps, from 0 to below 1");
  app.add("--terms", &settings.terms, "Most coefficients or entries that an eliminated message keeps");
  app.add("--keep", &settings.keep, "Which terms fourier keeps").one_of({"largest", "lowest-degree"});
  app.add("--basis", &settings.basis, "The basis of fourier").one_of({"uniform", "adapted", "indicator"});
  app.add("--no-simplify", &settings.no_simplify, "Eliminate the model as it is");
  app.add("--time", &settings.time, "Time budget in seconds");
  app.add("--memory", &settings.memory, "Memory budget in GiB");
  app.add("--precision", &settings.precision, "The type of the messages of bp and trws; double by default")
      .one_of({"float", "double"});
  const program::Flag output = app.add_output(app, "--output", settings.output, "Write the result in UAI form");
  app.add_output(app, "--export", settings.export_to, "Write the model, after any transformation, and solve nothing")
      .excludes(output);
  app.add("--format", &settings.format, "The model's format, as its extension without the dot, such as uai or bif.xz");
  app.add("--observe", &settings.observations,
          "Evidence as NAME=STATE; in numbers if the model has no names. May repeat");
}

void check_flags(const Settings& settings) {
  require(settings.model != program::standard_stream || settings.evidence != settings.model,
          "the model and the evidence cannot both come from standard input");
  require(settings.sample.value_or(0) >= 0, "--sample must be at least 0");
  require(settings.iterations.value_or(0) >= 0, "--iterations must be at least 0");
  require(settings.damping.value_or(0) >= 0 && settings.damping.value_or(0) < 1, "--damping must be from 0 to below 1");
  require(settings.terms.value_or(1) >= 1, "--terms must be at least 1");
  require(settings.time.value_or(0) >= 0, "--time must be at least 0");
  require(settings.memory.value_or(1) > 0, "--memory must be above 0");
  require(settings.transform.empty() || settings.task == "map", "--transform keeps minima but not sums, so --task ",
          settings.task, " needs the model as it is");
}

}  // namespace
}  // namespace solve

int main(int argc, char** argv) {
  program::CommonFlags flags;
  program::Program app("quadrille-solve", "Finds the least energy, log Z or the marginals of a model.", flags);
  solve::Settings settings;
  solve::add_flags(app, settings);
  return app.run(argc, argv, [&] {
    settings.threads = flags.threads;
    settings.seed = flags.seed;
    solve::check_flags(settings);
    return settings.export_to.empty() ? solve::solve_model(settings, !flags.json) : solve::export_only(settings);
  });
}
