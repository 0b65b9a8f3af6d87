// Model, evidence and result files, chosen by their extensions.
#include <unistd.h>
#include <zlib.h>

#include <boost/iostreams/device/file_descriptor.hpp>
#include <boost/iostreams/filter/gzip.hpp>
#include <boost/iostreams/filter/lzma.hpp>
#include <boost/iostreams/filtering_stream.hpp>
#include <charconv>
#include <filesystem>
#include <memory>

#include "common/files.hpp"
#include "quadrille/io/bif_reader.hpp"
#include "quadrille/io/cnf_reader.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/qubo_writer.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_query.hpp"
#include "quadrille/io/uai_reader.hpp"
#include "quadrille/io/uai_results.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/io/wcsp_writer.hpp"
#include "solve/solve.hpp"

namespace solve {
namespace {

namespace io = boost::iostreams;
using program::require;

constexpr std::streamsize block = 1 << 16;

/// The end of a file's name, in lower case and without dots.
struct Ending {
  explicit Ending(const std::filesystem::path& path) : format(program::extension_of(path)) {
    if (format == "gz" || format == "xz") archive = std::exchange(format, program::extension_of(path.stem()));
  }

  [[nodiscard]] bool is_written() const {
    return std::ranges::count(std::array{"qdm", "uai", "lg", "suai", "wcsp", "qubo"}, format) > 0;
  }
  [[nodiscard]] qd::UaiScale scale() const {
    return format == "lg" ? qd::UaiScale::log_weights : qd::UaiScale::weights;
  }

  std::string format, archive;
};

/// zlib's reader, which unlike Boost's passes over the padding after a gzip stream, and takes plain text as it is.
struct GzipSource : io::source {
  std::shared_ptr<gzFile_s> file;

  std::streamsize read(char* bytes, std::streamsize count) const {
    const int got = gzread(file.get(), bytes, static_cast<unsigned>(count));
    int error = Z_OK;
    gzerror(file.get(), &error);
    if (error != Z_OK) throw std::ios_base::failure("gzip");
    return got > 0 ? got : -1;
  }
};

/// The text of a file, decompressed.
struct Input {
  Input(const std::string& path, const Ending& ending)
      : name(path == program::standard_stream ? "standard input" : path), file(program::open_descriptor(path)) {
    if (ending.archive == "xz") {
      text.push(io::lzma_decompressor(block), block);
      text.push(io::file_descriptor_source(file.number(), io::never_close_handle), block);
    } else {
      text.push(GzipSource{{}, {gzdopen(dup(file.number()), "rb"), gzclose}}, block);
    }
  }

  std::string name;
  program::Descriptor file;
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

Problem read_problem(const std::string& path, const std::string& format_flag) {
  const Ending ending(format_flag.empty() ? path : "model." + format_flag);
  const std::string& format = ending.format;
  const bool known = ending.is_written() || format == "bif" || format == "cnf";
  require(known || format_flag.empty(), "--format must be qdm, uai, LG, suai, wcsp, qubo, bif or cnf, not ",
          format_flag);
  require(known || path != program::standard_stream, "a model from standard input needs --format");
  Input in(path, Ending(path).archive.empty() ? ending : Ending(path));
  require(known, path, ": the extension must be .qdm, .uai, .LG, .suai, .wcsp, .qubo, .bif or .cnf, and may be ",
          "followed by .gz or .xz; or give --format");
  if (format == "qdm") return {qd::read_qdm(in.text, in.name)};
  if (format == "qubo") return {qd::read_qubo(in.text, in.name, program::warn)};
  if (format == "cnf") return {qd::read_cnf(in.text, in.name, program::warn)};
  if (format == "bif") {
    qd::BifModel<double> read = qd::read_bif(in.text, in.name, program::warn);
    return {.model = std::move(read.graph), .names = std::move(read.names)};
  }
  if (format == "wcsp") {
    qd::WcspModel<double> read = qd::read_wcsp(in.text, in.name);
    return {std::move(read.graph), read.upper_bound};
  }
  return {qd::read_uai(in.text, in.name, ending.scale(), program::warn)};
}

qd::Evidence read_sample(const Settings& settings, const Model& model) {
  Input in(settings.evidence, Ending(settings.evidence));
  const std::vector<qd::Evidence> samples = qd::read_uai_evidence(in.text, model, in.name, program::warn);
  require(settings.sample || samples.size() == 1, in.name, ": it has ", samples.size(),
          " samples: choose one with --sample, from 0");
  const int sample = settings.sample.value_or(0);
  require(sample < std::ssize(samples), in.name, ": --sample ", sample, " is out of range: it has ", samples.size(),
          ", counted from 0");
  return samples[sample];
}

qd::Observation numbered_observation(std::string_view given) {
  const auto number = [](std::string_view digits) {
    int value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    require(error == std::errc() && end == digits.data() + digits.size(),
            "the model has no names, so give the numbers of a variable and a label, as in 3=1");
    return value;
  };
  return {number(given.substr(0, given.find('='))), number(given.substr(given.find('=') + 1))};
}

/// A name or a state may itself hold `=`, as in `age=>=65`.
qd::Observation named_observation(const std::string& given, const std::vector<qd::VariableNames>& names) {
  std::string complaint = "the model has no variable of that name";
  for (qd::Variable v = 0; v < std::ssize(names); ++v) {
    const auto& [name, states] = names[v];
    if (!given.starts_with(name + "=")) continue;
    const auto state = std::ranges::find(states, given.substr(name.size() + 1));
    if (state != states.end()) return {v, static_cast<qd::Label>(state - states.begin())};
    complaint = "the variable has no such state, only";
    for (const std::string& other : states) complaint += " " + program::printable(other);
  }
  program::fail(complaint);
}

Ending export_ending(const std::string& path) { return Ending(path == program::standard_stream ? "model.qdm" : path); }

}  // namespace

Problem load_problem(const Settings& settings) {
  Problem problem = read_problem(settings.model, settings.format);
  if (!settings.evidence.empty()) problem.evidence = read_sample(settings, problem.model);
  qd::observe(problem.model, problem.evidence);
  for (const std::string& given : settings.observations) {
    program::about("--observe " + given, [&] {
      require(given.find('=') != std::string::npos, "expected NAME=STATE");
      problem.evidence.push_back(problem.names.empty() ? numbered_observation(given)
                                                       : named_observation(given, problem.names));
      qd::observe(problem.model, {problem.evidence.back()});
    });
  }
  return problem;
}

std::vector<qd::Variable> load_query(const Settings& settings, const Problem& problem) {
  if (settings.query.empty()) return {};
  Input in(settings.query, Ending(settings.query));
  return qd::read_uai_query(in.text, problem.model, in.name, problem.evidence);
}

void check_export_name(const std::string& path) {
  require(export_ending(path).is_written(), path,
          ": the extension must be .qdm, .uai, .LG, .suai, .wcsp or .qubo, and may be followed by .gz or .xz");
}

bool export_problem(std::ostream& file, const std::string& path, const Problem& problem) {
  const Ending ending = export_ending(path);
  const std::string& format = ending.format;
  io::filtering_ostream out;
  if (ending.archive == "gz") out.push(io::gzip_compressor(), block);
  if (ending.archive == "xz") out.push(io::lzma_compressor(), block);
  out.push(Sink{{}, &file}, block);
  if (format == "qdm") qd::write_qdm(out, problem.model);
  if (format == "uai" || format == "lg") qd::write_uai(out, problem.model, ending.scale());
  if (format == "suai") qd::write_sparse_uai(out, problem.model);
  if (format == "wcsp") qd::write_wcsp(out, problem.model, problem.upper_bound);
  if (format == "qubo") qd::write_qubo(out, problem.model);
  out.reset();
  return format == "wcsp";
}

void write_answer(std::ostream& out, const Settings& settings, const Answer& answer) {
  if (settings.task == "map") qd::write_uai_labels(out, std::get<qd::Solution>(answer.result));
  if (settings.task == "pr") qd::write_uai_log_z(out, std::get<qd::Partition>(answer.result));
  if (answer.query_labels) qd::write_uai_query_labels(out, settings.query_variables, *answer.query_labels);
  if (settings.task == "mar") qd::write_uai_marginals(out, std::get<qd::Partition>(answer.result));
}

}  // namespace solve
