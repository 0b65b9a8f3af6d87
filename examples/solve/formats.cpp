// Model, evidence and result files, chosen by their extensions.
#include <boost/iostreams/filter/gzip.hpp>
#include <boost/iostreams/filter/lzma.hpp>
#include <boost/iostreams/filtering_stream.hpp>
#include <filesystem>

#include "common/files.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/qubo_writer.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_reader.hpp"
#include "quadrille/io/uai_results.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/io/wcsp_writer.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

namespace io = boost::iostreams;
using qd::detail::require;

constexpr std::streamsize block = 1 << 16;

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return qd::detail::equal_ignoring_case(path.extension().string(), extension);
}

/// The format is the extension before any .gz or .xz.
std::string_view format_of(const std::filesystem::path& path) {
  const std::filesystem::path plain = has_extension(path, ".gz") || has_extension(path, ".xz") ? path.stem() : path;
  for (const std::string_view format : {".qdm", ".uai", ".LG", ".suai", ".wcsp", ".qubo"}) {
    if (has_extension(plain, format)) return format;
  }
  qd::detail::fail("the extension must be .qdm, .uai, .LG, .suai, .wcsp or .qubo, and may be followed by .gz or .xz");
}

qd::UaiScale scale_of(std::string_view format) {
  return format == ".LG" ? qd::UaiScale::log_weights : qd::UaiScale::weights;
}

/// The text of a file, decompressed.
struct Input {
  explicit Input(const std::string& path) : file(program::open_input(path)) {
    if (has_extension(path, ".gz")) text.push(io::gzip_decompressor(io::gzip::default_window_bits, block), block);
    if (has_extension(path, ".xz")) text.push(io::lzma_decompressor(block), block);
    text.push(file, block);
  }

  std::ifstream file;
  io::filtering_istream text;
};

/// The end of a chain of filters. Boost would go round the stream to its buffer, and so hide a full disk.
struct Sink : io::sink {
  std::ostream* file;

  std::streamsize write(const char* bytes, std::streamsize count) const {
    file->write(bytes, count);
    return count;
  }
};

Problem read_problem(const std::string& path) {
  Input in(path);
  const std::string_view format = program::about(path, [&] { return format_of(path); });
  if (format == ".qdm") return {qd::read_qdm(in.text, path)};
  if (format == ".qubo") return {qd::read_qubo(in.text, path)};
  if (format != ".wcsp") return {qd::read_uai(in.text, path, scale_of(format))};
  qd::WcspModel<double> read = qd::read_wcsp(in.text, path);
  return {std::move(read.graph), read.upper_bound};
}

}  // namespace

Problem load_problem(const Settings& settings) {
  Problem problem = read_problem(settings.model);
  if (settings.evidence.empty()) return problem;
  Input in(settings.evidence);
  const std::vector<qd::Evidence> samples = qd::read_uai_evidence(in.text, problem.model, settings.evidence);
  require(settings.sample || samples.size() == 1, settings.evidence, ": it has ", samples.size(),
          " samples: choose one with --sample, from 0");
  const int sample = settings.sample.value_or(0);
  require(sample < std::ssize(samples), settings.evidence, ": --sample ", sample, " is out of range: it has ",
          samples.size(), ", counted from 0");
  qd::observe(problem.model, samples[sample]);
  return problem;
}

bool export_problem(std::ostream& file, const std::string& path, const Problem& problem) {
  const std::string_view format = format_of(path);
  io::filtering_ostream out;
  if (has_extension(path, ".gz")) out.push(io::gzip_compressor(), block);
  if (has_extension(path, ".xz")) out.push(io::lzma_compressor(), block);
  out.push(Sink{{}, &file}, block);
  if (format == ".qdm") qd::write_qdm(out, problem.model);
  if (format == ".uai" || format == ".LG") qd::write_uai(out, problem.model, scale_of(format));
  if (format == ".suai") qd::write_sparse_uai(out, problem.model);
  if (format == ".wcsp") qd::write_wcsp(out, problem.model, problem.upper_bound);
  if (format == ".qubo") qd::write_qubo(out, problem.model);
  out.reset();
  return format == ".wcsp";
}

void write_answer(std::ostream& out, const Settings& settings, const Answer& answer) {
  if (settings.task == "map") qd::write_uai_labels(out, std::get<qd::Solution>(answer.result));
  if (settings.task == "pr") qd::write_uai_log_z(out, std::get<qd::Partition>(answer.result));
  if (settings.task == "mar") qd::write_uai_marginals(out, std::get<qd::Partition>(answer.result));
}

}  // namespace solve
