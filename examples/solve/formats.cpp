// Model, evidence and result files, chosen by their extensions.
#include <filesystem>

#include "common/files.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "quadrille/io/uai.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_results.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

using qd::detail::require;

bool has_extension(const std::string& path, std::string_view extension) {
  return qd::detail::equal_ignoring_case(std::filesystem::path(path).extension().string(), extension);
}

template <qd::Cost T>
qd::FactorGraph<T> read_graph(const std::string& path) {
  std::ifstream in = program::open_input(path);
  if (has_extension(path, ".qdm")) return qd::read_qdm<T>(in, path);
  if (has_extension(path, ".LG")) return qd::read_uai<T>(in, path, qd::UaiScale::log_weights);
  require(has_extension(path, ".uai") || has_extension(path, ".suai"), path,
          ": the extension must be .qdm, .uai, .LG or .suai");
  return qd::read_uai<T>(in, path);
}

template <qd::Cost T>
qd::FactorGraph<T> load_graph(const Settings& settings) {
  qd::FactorGraph<T> graph = read_graph<T>(settings.model);
  if (settings.evidence.empty()) return graph;
  std::ifstream in = program::open_input(settings.evidence);
  const std::vector<qd::Evidence> samples = qd::read_uai_evidence(in, graph, settings.evidence);
  require(settings.sample || samples.size() == 1, settings.evidence, ": it has ", samples.size(),
          " samples: choose one with --sample, from 0");
  const int sample = settings.sample.value_or(0);
  require(sample < std::ssize(samples), settings.evidence, ": --sample ", sample, " is out of range: it has ",
          samples.size(), ", counted from 0");
  qd::observe(graph, samples[sample]);
  return graph;
}

}  // namespace

Model load_model(const Settings& settings) {
  if (settings.precision == "float") return load_graph<float>(settings);
  return load_graph<double>(settings);
}

void export_model(std::ostream& out, const std::string& path, const Model& model) {
  if (has_extension(path, ".qdm")) return std::visit([&](const auto& graph) { qd::write_qdm(out, graph); }, model);
  require(has_extension(path, ".uai") || has_extension(path, ".LG"), path, ": the extension must be .qdm, .uai or .LG");
  const qd::UaiScale scale = has_extension(path, ".LG") ? qd::UaiScale::log_weights : qd::UaiScale::weights;
  std::visit([&](const auto& graph) { qd::write_uai(out, graph, scale); }, model);
}

void write_answer(std::ostream& out, const Settings& settings, const Answer& answer) {
  if (settings.task == "map") qd::write_uai_labels(out, std::get<qd::Solution>(answer.result));
  if (settings.task == "pr") qd::write_uai_log_z(out, std::get<qd::Partition>(answer.result));
  if (settings.task == "mar") qd::write_uai_marginals(out, std::get<qd::Partition>(answer.result));
}

}  // namespace solve
