// quadrille-solve: the least energy, log Z, the marginals or the marginal MAP of a model file.
#include <algorithm>
#include <charconv>
#include <iomanip>
#include <numbers>
#include <optional>

#include "common/commands.hpp"
#include "common/files.hpp"
#include "common/program.hpp"
#include "common/ranks.hpp"
#include "common/result.hpp"
#include "quadrille/graph/convert.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

using program::Json;
using program::number;
using program::require;
using program::Result;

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
  if (program::mpi_job) return shared_algorithm(settings);
  std::vector<Algorithm> suited =
      settings.task == "map" ? minimum_algorithms() : sum_algorithms(settings.task == "mar");
  if (settings.task == "mmap" || !settings.joints.empty()) suited = query_algorithms(settings);
  const auto found = std::ranges::find(suited, settings.algorithm, &Algorithm::name);
  if (found == suited.end()) {
    std::string names;
    for (const std::string& name : names_of(suited)) names += (names.empty() ? "" : ", ") + name;
    program::fail("--algorithm ", settings.algorithm, " does not do --task ", settings.task,
                  settings.joints.empty() ? "" : " with --joint", "; these do: ", names);
  }
  return *found;
}

Transformed transform(const Model& model, const Settings& settings) {
  const std::vector<Transform> all = transforms();
  return std::ranges::find(all, settings.transform, &Transform::name)->run(model);
}

/// Until this starts there is no answer to keep, so Ctrl-C ends the program.
Answer run_with_progress(const Algorithm& algorithm, const Model& model, Settings settings) {
  program::ProgressBar bar;
  settings.progress = bar.callback();
  return algorithm.run(model, settings);
}

/// Solves the transformed graph, and reports on the original.
Answer solve_transformed(const Algorithm& algorithm, const Model& model, const Settings& settings, Json& notes) {
  const program::Stopwatch clock;
  const Transformed transformed = transform(model, settings);
  notes["transform_exact"] = transformed.exact;
  const Settings left = settings.after("the transformed graph", clock.seconds(), bytes_in<double>(transformed.graph));
  Answer answer = run_with_progress(algorithm, transformed.graph, left);

  auto& solution = std::get<qd::Solution>(answer.result);
  if (solution.status == qd::Status::exact) solution.lower_bound = std::max(solution.lower_bound, solution.energy);
  solution.lower_bound -= transformed.rounding;
  if (solution.lower_bound >= transformed.infeasible_from) solution.lower_bound = qd::infinity;
  qd::reassess(solution, model);
  if (answer.persistent) {
    answer.persistent->conservativeResize(model.variable_count());
    const bool sharp = transformed.rounding <= 1e-9 * std::max(1.0, std::abs(solution.energy));
    if (!transformed.exact || !sharp) answer.persistent->setConstant(-1);
  }
  return answer;
}

program::LongList list_of(qd::Labels labels) {
  const std::size_t size = labels.size();
  return {size, [all = std::move(labels)](std::size_t begin, std::size_t end) {
            std::string items(12 * (end - begin), ',');  // An int has at most 11 characters.
            char* next = items.data();
            for (std::size_t v = begin; v < end; ++v) next = std::to_chars(next, next + 11, all.data()[v]).ptr + 1;
            return items.erase(begin == end ? 0 : next - 1 - items.data());
          }};
}

program::LongList list_of(std::vector<std::vector<double>> marginals) {
  const std::size_t size = marginals.size();
  return {size, [all = std::move(marginals)](std::size_t begin, std::size_t end) {
            std::string items;
            for (std::size_t v = begin; v < end; ++v) items.append(v > begin ? "," : "").append(Json(all[v]).dump());
            return items;
          }};
}

program::LongList list_of(std::vector<std::pair<qd::Labels, double>> solutions) {
  const std::size_t size = solutions.size();
  return {size, [all = std::move(solutions)](std::size_t begin, std::size_t end) {
            std::string items;
            for (std::size_t k = begin; k < end; ++k) {
              const program::LongList labels = list_of(all[k].first);
              items += program::text(k > begin ? "," : "", R"({"labels":[)", labels.items(0, labels.size),
                                     R"(],"energy":)", number(all[k].second).dump(), "}");
            }
            return items;
          }};
}

bool usable(const qd::Report& report) {
  return report.status == qd::Status::exact || report.status == qd::Status::approximate;
}

using Names = std::vector<qd::VariableNames>;

/// With `names`, the answer is given in those, for a person.
void describe(qd::Solution solution, const Settings& /*settings*/, const Names& names, Result& result) {
  Json& json = result.json;
  if (solution.status != qd::Status::unreliable) json["energy"] = number(solution.energy);
  if (solution.lower_bound > -qd::infinity) json["lower_bound"] = number(solution.lower_bound);
  if (!usable(solution)) return;
  if (names.empty()) return result.add("labels", list_of(std::move(solution.labels)));
  for (qd::Variable v = 0; const auto& [name, states] : names)
    json["labels"].push_back(name + "=" + states[solution.labels[v++]]);
}

void describe(qd::Partition sum, const Settings& settings, const Names& names, Result& result) {
  Json& json = result.json;
  const auto log10 = [](double natural) { return number(natural / std::numbers::ln10); };
  if (sum.status != qd::Status::unreliable) json["log10_z"] = log10(sum.log_z);
  if (sum.log_z_lower > -qd::infinity) json["log10_z_lower"] = log10(sum.log_z_lower);
  if (sum.log_z_upper < qd::infinity) json["log10_z_upper"] = log10(sum.log_z_upper);
  if (sum.discarded_weight) json["discarded_weight"] = number(*sum.discarded_weight);
  if (sum.indicative_error) json["indicative_error"] = log10(*sum.indicative_error);
  if (!usable(sum) || settings.task != "mar") return;
  if (names.empty()) return result.add("marginals", list_of(std::move(sum.marginals)));
  for (std::size_t v = 0; v < names.size(); ++v) {
    const auto& [name, states] = names[v];
    std::string line = name + ":";
    for (std::size_t k = 0; k < states.size(); ++k) line += program::text(" ", states[k], "=", sum.marginals[v][k]);
    json["marginals"].push_back(line);
  }
}

void describe_query(qd::Labels labels, const Settings& settings, const Names& names, Result& result) {
  if (names.empty()) return result.add("query_labels", list_of(std::move(labels)));
  for (int k = 0; const qd::Variable v : settings.query_variables)
    result.json["query_labels"].push_back(names[v].name + "=" + names[v].states[labels[k++]]);
}

void add_skipped(const std::vector<qd::Skipped>& skipped, bool for_person, Json& json) {
  for (const auto& [method, reason, detail] : skipped) {
    json["skipped"].push_back(for_person
                                  ? Json(program::text(method, " (", reason, detail.empty() ? "" : ": ", detail, ")"))
                                  : Json{{"method", method}, {"reason", reason}, {"detail", detail}});
  }
}

void warn_of_upper_bound(const Problem& problem, const Settings& settings, std::string_view what) {
  if (problem.upper_bound == qd::infinity) return;
  program::warn(program::text(settings.model, ": ", what, " does not forbid labellings whose total cost reaches the ",
                              "upper bound of ", std::setprecision(16), problem.upper_bound));
}

Json export_only(const Settings& settings) {
  check_export_name(settings.export_to);
  program::OutputFile file(settings.export_to, {settings.evidence, settings.query});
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

Result solve_model(Settings settings, bool for_person) {
  const Algorithm algorithm = choose_algorithm(settings);
  std::optional<program::OutputFile> output;
  if (!settings.output.empty())
    output.emplace(settings.output, std::vector{settings.model, settings.evidence, settings.query});
  Problem problem = load_problem(settings);
  settings.query_variables = load_query(settings, problem);
  settings.observed = std::move(problem.evidence);

  const program::Stopwatch clock;
  Json notes = Json::object();
  Answer answer = program::about(settings.model, [&] {
    return settings.transform.empty() ? run_with_progress(algorithm, problem.model, settings)
                                      : solve_transformed(algorithm, problem.model, settings, notes);
  });
  const double seconds = clock.seconds();
  if (!program::is_first_rank()) return Json();
  if (auto* solution = std::get_if<qd::Solution>(&answer.result)) {
    qd::apply_upper_bound(*solution, problem.upper_bound);
    std::erase_if(answer.solutions, [&](const auto& listed) { return listed.second >= problem.upper_bound; });
  } else {
    warn_of_upper_bound(problem, settings, "the sum");
  }

  if (output) {
    output->fill([&](std::ostream& out) { write_answer(out, settings, answer); });
    output->commit();
  }

  const qd::Report report = std::visit([](const qd::Report& any) { return any; }, answer.result);
  Result result(
      Json{{"status", to_string(report.status)}, {"methods", report.methods}, {"stop", to_string(report.stop)}});
  Json& json = result.json;
  add_skipped(report.skipped, for_person, json);
  // A person gets the answer in the model's names. A program gets those beside the answer.
  const Names shown = for_person ? std::exchange(problem.names, {}) : Names();
  std::visit([&](auto& found) { describe(std::move(found), settings, shown, result); }, answer.result);
  if (answer.query_labels && usable(report)) describe_query(std::move(*answer.query_labels), settings, shown, result);
  if (!answer.joints.empty()) result.add("joints", list_of(std::move(answer.joints)));
  if (!answer.solutions.empty()) result.add("solutions", list_of(std::move(answer.solutions)));
  if (answer.persistent) result.add("persistent", list_of(std::move(*answer.persistent)));
  json.update(notes);
  for (const auto& [name, states] : problem.names) json["names"].push_back({{"name", name}, {"states", states}});
  json["iterations"] = report.iterations;
  json["seconds"] = seconds;
  return result;
}

void add_flags(program::Program& app, Settings& settings) {
  app.add("MODEL", &settings.model, "The model file, whose extension names the format; - is standard input").required();
  app.add("--task", &settings.task, "Least energy (default), log Z, marginals, or marginal MAP")
      .one_of({"map", "pr", "mar", "mmap"});
  app.add("--query", &settings.query, "For mmap: a file with a count, then the variables to maximise");
  app.add("--joint", &settings.joints, "For mar: also the joint marginal of these variables, as in 3,7. May repeat");
  app.add("--algorithm", &settings.algorithm, "The method; auto by default").one_of(names_of(all_algorithms()));
  app.add("--transform", &settings.transform, "Solve a pairwise form of the model").one_of(names_of(transforms()));
  const program::Flag evidence = app.add("--evidence", &settings.evidence, "A UAI evidence file");
  app.add("--sample", &settings.sample, "Which sample of the evidence file, from 0").needs(evidence);
  app.add("--best", &settings.best, "List this many labellings of least energy");
  app.add("--iterations", &settings.iterations, "Most iterations");
  app.add("--damping", &settings.damping, "The share of the old message that bp keeps, from 0 to below 1");
  app.add("--terms", &settings.terms, "Most coefficients or entries that an eliminated message keeps");
  app.add("--keep", &settings.keep, "Which terms fourier keeps").one_of({"largest", "lowest-degree"});
  app.add("--basis", &settings.basis, "The basis of fourier").one_of({"uniform", "adapted", "indicator"});
  app.add("--rank", &settings.rank, "The rank of the messages of low-rank; 32 by default");
  app.add("--no-simplify", &settings.no_simplify, "Eliminate the model as it is");
  app.add("--time", &settings.time, "Time budget in seconds");
  app.add("--memory", &settings.memory, "Memory budget in GiB");
  app.add("--precision", &settings.precision, "The type of the messages of bp and trws; double by default")
      .one_of({"narrow", "float", "double"});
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
  require(settings.query != program::standard_stream ||
              (settings.model != settings.query && settings.evidence != settings.query),
          "only one of the model, the evidence and the query can come from standard input");
  require(settings.task != "mmap" || !settings.query.empty(), "--task mmap needs --query");
  require(settings.task == "mmap" || settings.query.empty(), "--query needs --task mmap");
  require(joint_sets(settings).empty() || settings.task == "mar", "--joint needs --task mar");
  require(!program::mpi_job || settings.export_to.empty(), "--export cannot be spread over ranks: use quadrille-solve");
  require(settings.sample.value_or(0) >= 0, "--sample must be at least 0");
  require(settings.best.value_or(1) >= 1, "--best must be at least 1");
  require(!settings.best || (settings.task == "map" && settings.algorithm == "auto" && settings.transform.empty()),
          "--best needs --task map and --algorithm auto, with no --transform");
  require(settings.iterations.value_or(0) >= 0, "--iterations must be at least 0");
  require(settings.damping.value_or(0) >= 0 && settings.damping.value_or(0) < 1, "--damping must be from 0 to below 1");
  require(settings.terms.value_or(1) >= 1, "--terms must be at least 1");
  require(settings.rank.value_or(1) >= 1, "--rank must be at least 1");
  require(settings.time.value_or(0) >= 0, "--time must be at least 0");
  require(settings.memory.value_or(1) > 0, "--memory must be above 0");
  require(settings.transform.empty() || settings.task == "map", "--transform keeps minima but not sums, so --task ",
          settings.task, " needs the model as it is");
  if (settings.rank && settings.algorithm != "low-rank")
    program::warn("--rank has no effect without --algorithm low-rank");
}

}  // namespace

int command(int argc, char** argv) {
  program::CommonFlags flags;
  program::Program app("quadrille-solve",
                       "Finds the least energy, log Z, the marginals or the marginal MAP of a model.", flags);
  Settings settings;
  add_flags(app, settings);
  return app.run(argc, argv, [&] {
    settings.threads = flags.threads;
    settings.seed = flags.seed;
    check_flags(settings);
    return settings.export_to.empty() ? solve_model(settings, !flags.json) : program::Result(export_only(settings));
  });
}

}  // namespace solve
