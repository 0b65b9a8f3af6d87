// Model, evidence and result files, chosen by their extensions.
#include <filesystem>

#include "common/files.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

bool has_extension(const std::string& path, std::string_view extension) {
  return qd::detail::equal_ignoring_case(std::filesystem::path(path).extension().string(), extension);
}

template <qd::Cost T>
qd::FactorGraph<T> load_graph(const Settings& settings) {
  std::ifstream in = program::open_input(settings.model);
  qd::detail::require(has_extension(settings.model, ".qdm"), settings.model, ": the extension must be .qdm");
  qd::detail::require(settings.evidence.empty(), "evidence files are not supported");
  return qd::read_qdm<T>(in, settings.model);
}

}  // namespace

Model load_model(const Settings& settings) {
  if (settings.precision == "float") return load_graph<float>(settings);
  return load_graph<double>(settings);
}

void export_model(std::ostream& out, const std::string& path, const Model& model) {
  qd::detail::require(has_extension(path, ".qdm"), path, ": the extension must be .qdm");
  std::visit([&](const auto& graph) { qd::write_qdm(out, graph); }, model);
}

void write_answer(std::ostream& /*out*/, const Settings& /*settings*/, const Answer& /*answer*/) {
  qd::detail::fail("result files are not supported");
}

}  // namespace solve
