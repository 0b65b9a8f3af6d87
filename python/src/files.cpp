// The readers and writers, on Python's file objects. quadrille/files.py opens those, and has the public functions.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <sstream>

#include "graph.hpp"
#include "quadrille/io/bif_reader.hpp"
#include "quadrille/io/cnf_reader.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/qubo_writer.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_query.hpp"
#include "quadrille/io/uai_reader.hpp"
#include "quadrille/io/uai_writer.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/io/wcsp_writer.hpp"
#include "quadrille/learn/prior_file.hpp"
#include "results.hpp"

namespace quadrille::python {
namespace {

using BinaryFile = Typed<const_name("typing.IO[bytes]")>;

/// A stream swallows exceptions, so one from the file, or from Ctrl-C, ends the text and waits here.
class FileBuffer : public std::streambuf {
 public:
  explicit FileBuffer(nb::handle file) : file_(file) {}

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 protected:
  int_type underflow() override {
    try {
      if (error_) return traits_type::eof();
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      const auto block = nb::cast<nb::bytes>(file_.attr("read")(1 << 18));
      block_.assign(block.c_str(), block.size());
    } catch (...) {
      error_ = caught_exception();
      block_.clear();
    }
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return block_.empty() ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

 private:
  nb::handle file_;
  std::string block_;
  std::exception_ptr error_;
};

std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <std::invocable<std::istream&> Read>
auto read_from(nb::handle file, const Read& read) {
  FileBuffer buffer(file);
  std::istream in(&buffer);
  return deferring_to(buffer, [&] { return read(in); });
}

template <std::invocable<std::ostream&> Write>
nb::bytes written(const Write& write) {
  std::ostringstream out;
  write(out);
  return nb::bytes(out.view().data(), out.view().size());
}

void warn(const std::string& text) { nb::module_::import_("warnings").attr("warn")(to_text(text)); }

UaiScale scale_of(const std::string& format) { return format == "lg" ? UaiScale::log_weights : UaiScale::weights; }

template <Cost T>
auto read_model(std::istream& in, const std::string& name, const std::string& format) {
  const auto model = [](FactorGraph<T> graph, double upper_bound = infinity, const nb::list& names = {}) {
    return Result<const_name("Model")>::of(AnyGraph(std::move(graph)), upper_bound, names);
  };
  if (format == "qdm") return model(read_qdm<T>(in, name));
  if (format == "qubo") return model(read_qubo<T>(in, name, warn));
  if (format == "cnf") return model(read_cnf<T>(in, name, warn));
  if (format == "wcsp") {
    WcspModel<T> read = read_wcsp<T>(in, name);
    return model(std::move(read.graph), read.upper_bound);
  }
  if (format == "bif") {
    BifModel<T> read = read_bif<T>(in, name, warn);
    nb::list names;
    for (const VariableNames& variable : read.names) {
      nb::list states;
      for (const std::string& state : variable.states) states.append(to_text(state));
      names.append(nb::make_tuple(to_text(variable.name), states));
    }
    return model(std::move(read.graph), infinity, names);
  }
  require(format == "uai" || format == "lg" || format == "suai", name,
          ": the format must be qdm, uai, LG, suai, wcsp, qubo, bif or cnf, not '", format, "'");
  return model(read_uai<T>(in, name, scale_of(format), warn));
}

template <Cost T>
void write_model(std::ostream& out, const FactorGraph<T>& graph, const std::string& name, const std::string& format,
                 double upper_bound) {
  if (format == "qdm") return write_qdm(out, graph);
  if (format == "suai") return write_sparse_uai(out, graph);
  if (format == "wcsp") return write_wcsp(out, graph, upper_bound);
  if (format == "qubo") return write_qubo(out, graph);
  require(format == "uai" || format == "lg", name, ": the format must be qdm, uai, LG, suai, wcsp or qubo, not '",
          format, "'");
  write_uai(out, graph, scale_of(format));
}

std::vector<std::map<Variable, Label>> read_samples(const BinaryFile& file, const nb::bytes& name,
                                                    const AnyGraph& graph) {
  const Users::Hold hold(graph.users);
  std::vector<std::map<Variable, Label>> samples;
  for (const Evidence& sample : read_from(file, [&](std::istream& in) {
         return graph.read([&](const auto& own) { return read_uai_evidence(in, own, string_of(name), warn); });
       })) {
    std::map<Variable, Label>& labels = samples.emplace_back();
    for (const auto [variable, label] : sample) {
      require<ParseError>(labels.try_emplace(variable, label).first->second == label, string_of(name), ": variable ",
                          variable, " is observed with two labels");
    }
  }
  return samples;
}

AnyArray read_query(const BinaryFile& file, const nb::bytes& name, const AnyGraph& graph) {
  const Users::Hold hold(graph.users);
  return to_array(read_from(file, [&](std::istream& in) {
    return graph.read([&](const auto& own) { return read_uai_query(in, own, string_of(name)); });
  }));
}

nb::bytes prior_text(const TexturePrior& prior) {
  return written([&](std::ostream& out) { write_prior(out, prior); });
}

/// A pickle holds the text of a file, which every later release reads.
void bind_pickles() {
  using GraphState = std::pair<std::string, nb::bytes>;  // The dtype, and the .qdm.
  nb::borrow<nb::class_<AnyGraph>>(nb::type<AnyGraph>())
      .def("__getstate__",
           [](const AnyGraph& self) {
             return GraphState(self.read([]<Cost T>(const FactorGraph<T>&) { return dtype_name<T>(); }),
                               written([&](std::ostream& out) {
                                 self.read_unlocked([&](const auto& own) { write_qdm(out, own); });
                               }));
           })
      .def("__setstate__", [](AnyGraph* self, const GraphState& state) {
        std::istringstream in(string_of(state.second));
        new (self) AnyGraph(
            with_cost_type(nb::cast(state.first), [&]<Cost T>(T) { return AnyGraph(read_qdm<T>(in, "pickle")); }));
      });
  nb::borrow<nb::class_<TexturePrior>>(nb::type<TexturePrior>())
      .def("__getstate__", prior_text)
      .def("__setstate__", [](TexturePrior* self, const nb::bytes& state) {
        std::istringstream in(string_of(state));
        new (self) TexturePrior(read_prior(in, "pickle"));
      });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_pickles();
  module.def("_read_model",
             [](const BinaryFile& file, const nb::bytes& name, const std::string& format, const DTypeLike& dtype) {
               return read_from(file, [&](std::istream& in) {
                 return with_cost_type(dtype, [&]<Cost T>(T) { return read_model<T>(in, string_of(name), format); });
               });
             });
  module.def("_write_model",
             [](const AnyGraph& graph, const nb::bytes& name, const std::string& format, double upper_bound) {
               return written([&, shown = string_of(name)](std::ostream& out) {
                 graph.read_unlocked([&](const auto& own) { write_model(out, own, shown, format, upper_bound); });
               });
             });
  module.def("_read_evidence", read_samples);
  module.def("_read_query", read_query);
  module.def("_read_prior", [](const BinaryFile& file, const nb::bytes& name) {
    return read_from(file, [&](std::istream& in) { return read_prior(in, string_of(name)); });
  });
  module.def("_write_prior", prior_text);
}

}  // namespace quadrille::python
