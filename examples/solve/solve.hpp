// The parts of quadrille-solve: the settings, and what each family of algorithms offers to main.cpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <variant>
#include <vector>

#include "common/messages.hpp"
#include "quadrille/core/run.hpp"
#include "quadrille/graph/evidence.hpp"
#include "quadrille/io/bif_reader.hpp"

namespace solve {

namespace qd = quadrille;

inline constexpr double gibibyte = 1 << 30;

/// The flags. One that was not given is empty, and leaves the solver its own default.
struct Settings {
  std::string model;
  std::string task = "map";
  std::string algorithm = "auto";
  std::string transform, evidence, query, keep, basis, output, export_to, format;
  std::vector<std::string> observations;  ///< Each is NAME=STATE.
  std::vector<std::string> joints;        ///< Each is some variables with commas between.
  std::string precision = "double";
  std::optional<int> sample, iterations, rank, best;
  std::optional<std::int64_t> terms;
  std::optional<double> damping, time, memory;  ///< Seconds and GiB.
  bool no_simplify = false;
  int threads = 0;
  std::uint64_t seed = 0;
  qd::ProgressCallback progress;
  qd::Evidence observed;                      ///< Once it has been read, from the file and from the flags;
  std::vector<qd::Variable> query_variables;  ///< and those of the query file.

  /// The same, with the budgets less what a step before the solver takes. Refuses if no memory is left.
  [[nodiscard]] Settings after(std::string_view step, double seconds, double bytes) const {
    Settings rest = *this;
    if (time) rest.time = std::max(0.0, *time - seconds);
    if (memory) rest.memory = *memory - bytes / gibibyte;
    program::require<qd::LimitExceeded>(rest.memory.value_or(1) > 0, step, " needs ", bytes / gibibyte,
                                        " GiB, but the memory budget is ", memory.value_or(0), " GiB");
    return rest;
  }

  /// A solver's default options, with every flag that it has a member for.
  template <class Options>
  [[nodiscard]] Options options() const {
    Options chosen;
    chosen.threads = threads;
    chosen.time_limit = time.value_or(chosen.time_limit);
    chosen.progress = progress;
    if (memory) chosen.memory_limit = *memory * gibibyte;
    if constexpr (requires { chosen.seed; }) chosen.seed = seed;
    if constexpr (requires { chosen.max_iterations; })
      chosen.max_iterations = iterations.value_or(chosen.max_iterations);
    if constexpr (requires { chosen.damping; }) chosen.damping = damping.value_or(chosen.damping);
    if constexpr (requires { chosen.max_terms; }) chosen.max_terms = terms.value_or(chosen.max_terms);
    if constexpr (requires { chosen.rank; }) chosen.rank = rank.value_or(chosen.rank);
    if constexpr (requires { chosen.marginals; }) chosen.marginals = task == "mar";
    if constexpr (requires { chosen.simplify; }) chosen.simplify = !no_simplify;
    if constexpr (requires { chosen.order; }) chosen.order.seed = seed;
    return chosen;
  }
};

using Model = qd::FactorGraph<double>;

struct Problem {
  Model model;                                ///< Evidence is already in it, as forbidden labels.
  double upper_bound = qd::infinity;          ///< Of a .wcsp file: this total or more is forbidden.
  std::vector<qd::VariableNames> names = {};  ///< Of a .bif file.
  qd::Evidence evidence = {};
};

struct Answer {
  std::variant<qd::Solution, qd::Partition> result;
  std::optional<qd::Labels> persistent = {};
  std::vector<std::pair<qd::Labels, double>> solutions = {};  ///< With --best: labels and their energy.
  std::optional<qd::Labels> query_labels = {};
  std::vector<std::vector<double>> joints = {};
};

struct Algorithm {
  std::string name;
  std::function<Answer(const Model&, const Settings&)> run;
};

/// About what a graph holds with its costs in `T`, apart from potentials that its copies share.
template <qd::Cost T>
[[nodiscard]] double bytes_in(const Model& model) {
  std::size_t costs = model.total_labels();
  std::size_t indices = model.variable_count();
  for (std::size_t b = 0; b < model.batch_count(); ++b) {
    costs += model.batch(b).weights.size();
    indices += model.batch(b).scopes.size() + 8;  // With the batch's own record.
  }
  for (std::size_t p = 0; p < model.potential_count(); ++p)
    costs += model.potential(static_cast<qd::PotentialId>(p)).table().size();
  return static_cast<double>(costs * sizeof(T) + indices * sizeof(qd::Variable));
}

/// A solver that needs nothing but `Settings::options`.
template <class Result, class Options>
[[nodiscard]] Algorithm plain_algorithm(std::string name, Result (*solver)(const Model&, const Options&)) {
  return {std::move(name), [=](const Model& model, const Settings& settings) {
            return Answer{solver(model, settings.options<Options>())};
          }};
}

/// The original variables come first, under their own numbers. Its least energy is never above the original's.
struct Transformed {
  Model graph;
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

// minima.cpp
std::vector<Algorithm> minimum_algorithms();
std::vector<Transform> transforms();

// sums.cpp
std::vector<Algorithm> sum_algorithms(bool marginals);

// queries.cpp
/// For `--task mmap`, or for `--joint`.
std::vector<Algorithm> query_algorithms(const Settings& settings);
/// The variables of each `--joint`. Refuses what is no list of numbers.
std::vector<std::vector<qd::Variable>> joint_sets(const Settings& settings);

// formats.cpp
/// Reads `settings.model` in the format of `--format` or of its extension, and applies the evidence.
Problem load_problem(const Settings& settings);
/// The variables of `--query`, or none without it.
std::vector<qd::Variable> load_query(const Settings& settings, const Problem& problem);
/// Refuses a name whose extension is no format that is written.
void check_export_name(const std::string& path);
/// Writes the model in the format of the extension of `path`, or for `-` as .qdm. Returns whether that holds the upper
/// bound too.
bool export_problem(std::ostream& file, const std::string& path, const Problem& problem);
/// Writes the answer in UAI form.
void write_answer(std::ostream& out, const Settings& settings, const Answer& answer);

}  // namespace solve
