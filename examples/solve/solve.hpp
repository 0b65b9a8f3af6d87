// The parts of quadrille-solve: the settings, and what each family of algorithms offers to main.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <variant>
#include <vector>

#include "quadrille/core/run.hpp"
#include "quadrille/graph/factor_graph.hpp"

namespace solve {

namespace qd = quadrille;

/// The flags. One that was not given is empty, and leaves the solver its own default.
struct Settings {
  std::string model;
  std::string task = "map";
  std::string algorithm = "auto";
  std::string transform, evidence, keep, basis, output, export_to;
  std::string precision = "double";
  std::optional<int> sample, iterations;
  std::optional<std::int64_t> terms;
  std::optional<double> damping, time, memory;  ///< Seconds and GiB.
  bool no_simplify = false;
  int threads = 0;
  std::uint64_t seed = 0;
  qd::ProgressCallback progress;

  /// A solver's default options, with the flags that all solvers share.
  template <class Options>
  [[nodiscard]] Options options() const {
    Options chosen;
    chosen.threads = threads;
    chosen.time_limit = time.value_or(chosen.time_limit);
    chosen.progress = progress;
    if constexpr (requires { chosen.seed; }) chosen.seed = seed;
    if constexpr (requires { chosen.max_iterations; })
      chosen.max_iterations = iterations.value_or(chosen.max_iterations);
    return chosen;
  }
};

/// Evidence is already in it, as forbidden labels.
using Model = std::variant<qd::FactorGraph<float>, qd::FactorGraph<double>>;

struct Answer {
  std::variant<qd::Solution, qd::Partition> result;
  std::optional<qd::Labels> persistent = {};
};

struct Algorithm {
  std::string name;
  std::vector<std::string> tasks;
  std::function<Answer(const Model&, const Settings&)> run;
};

/// The original variables come first, under their own numbers. Its least energy is never above the original's.
struct Transformed {
  qd::FactorGraph<double> graph;
  bool exact = true;
  /// Where penalties stand in for infinities: a lower bound this high proves the original infeasible.
  double infeasible_from = qd::infinity;
  /// How far rounding may have moved an energy, where large terms cancel.
  double rounding = 0;
};

struct Transform {
  std::string name;
  std::function<Transformed(const Model&)> run;
};

// Each of these has a file of its own.
std::vector<Algorithm> passing_algorithms();
std::vector<Algorithm> trws_algorithms();
std::vector<Algorithm> cut_algorithms();
std::vector<Algorithm> elimination_algorithms();
std::vector<Algorithm> fourier_algorithms();
std::vector<Algorithm> minimize_algorithms();
std::vector<Algorithm> sum_algorithms();
std::vector<Transform> binary_transforms();

// formats.cpp
/// Reads `settings.model` in the format of its extension, and applies the evidence.
Model load_model(const Settings& settings);
/// Writes the model in the format of the extension of `path`.
void export_model(std::ostream& out, const std::string& path, const Model& model);
/// Writes the answer in UAI form.
void write_answer(std::ostream& out, const Settings& settings, const Answer& answer);

}  // namespace solve
