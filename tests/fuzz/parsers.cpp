// The libFuzzer target of each parser, chosen by --parser=NAME. Any text must give an `Error`, or something that is
// written and read back the same. `./dev check fuzz` builds and runs them.
#include <cstdlib>
#include <map>
#include <new>
#include <sstream>

#include "quadrille/io/bif_reader.hpp"
#include "quadrille/io/cnf_reader.hpp"
#include "quadrille/io/qdm_reader.hpp"
#include "quadrille/io/qdm_writer.hpp"
#include "quadrille/io/qubo_reader.hpp"
#include "quadrille/io/uai_evidence.hpp"
#include "quadrille/io/uai_query.hpp"
#include "quadrille/io/uai_reader.hpp"
#include "quadrille/io/wcsp_reader.hpp"
#include "quadrille/learn/prior_file.hpp"

namespace quadrille::fuzz {

template <class Value, class Write, class Read>
void check_round_trip(const Value& value, Write write, Read read) {
  std::stringstream first, second;
  write(first, value);
  try {
    write(second, read(first, "written"));
  } catch (const Error&) {
    std::terminate();
  }
  if (first.view() != second.view()) std::abort();
}

void check(const FactorGraph<double>& graph) {
  if (graph.variable_count() > 1000 || graph.unaries().size() > 10000) return;
  if (std::isnan(graph.energy(Labels::Zero(graph.variable_count())))) std::abort();
  check_round_trip(graph, write_qdm<FactorGraph<double>>, read_qdm<double>);
}

void check_evidence(std::istream& in) {
  FactorGraph<double> graph(5, 3);
  for (const Evidence& sample : read_uai_evidence(in, graph)) observe(graph, sample);
}

void check_query(std::istream& in) {
  const FactorGraph<double> graph(5, 3);
  const Evidence evidence = {{/*variable=*/2, /*label=*/0}};
  std::vector<bool> taken(graph.variable_count());
  taken[evidence.front().variable] = true;
  for (const Variable v : read_uai_query(in, graph, "query", evidence)) {
    if (v < 0 || v >= graph.variable_count() || taken[v]) std::abort();
    taken[v] = true;
  }
}

void check_network(std::istream& in) {
  const auto [graph, names] = read_bif(in);
  if (std::ssize(names) != graph.variable_count()) std::abort();
  for (Variable v = 0; v < graph.variable_count(); ++v) {
    if (std::ssize(names[v].states) != graph.label_count(v)) std::abort();
  }
  check(graph);
}

using Parser = void (*)(std::istream&);

Parser parser_named(const std::string& flag) {
  const std::map<std::string, Parser> parsers = {
      {"--parser=qdm", [](std::istream& in) { check(read_qdm(in)); }},
      {"--parser=uai", [](std::istream& in) { check(read_uai(in)); }},
      {"--parser=evid", check_evidence},
      {"--parser=query", check_query},
      {"--parser=wcsp", [](std::istream& in) { check(read_wcsp(in).graph); }},
      {"--parser=qubo", [](std::istream& in) { check(read_qubo(in)); }},
      {"--parser=bif", check_network},
      {"--parser=cnf", [](std::istream& in) { check(read_cnf(in)); }},
      {"--parser=prior", [](std::istream& in) { check_round_trip(read_prior(in), write_prior, read_prior); }}};
  return parsers.at(flag);
}

Parser chosen = nullptr;
thread_local bool parsing = false;

}  // namespace quadrille::fuzz

// A few bytes can be a sound model of gigabytes. Running out of memory early keeps such inputs quick.
void* operator new(std::size_t bytes) {
  if (quadrille::fuzz::parsing && bytes > (1 << 24)) throw std::bad_alloc();
  return std::malloc(bytes);
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  quadrille::fuzz::chosen = quadrille::fuzz::parser_named((*argv)[1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  std::istringstream in(std::string(bytes, size));
  int verdict = 0;
  quadrille::fuzz::parsing = true;
  try {
    quadrille::fuzz::chosen(in);
  } catch (const quadrille::Error& error) {
    if (*error.what() == '\0') std::abort();
  } catch (const std::bad_alloc&) {
    verdict = -1;  // Not for the corpus.
  }
  quadrille::fuzz::parsing = false;
  return verdict;
}
// NOLINTEND(readability-identifier-naming)
