// What solvers return.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "quadrille/core/types.hpp"

namespace quadrille {

/// What an answer is worth.
enum class Status : std::uint8_t {
  exact,        ///< A proved optimum, or an exact sum.
  approximate,  ///< A usable answer with no proof.
  infeasible,   ///< It is proved that every labelling is forbidden.
  unreliable    ///< No usable answer: a failed estimate, or no finite labelling found and none disproved.
};

/// Why a solver returned.
enum class Stop : std::uint8_t { converged, iterations, time, interrupted };

[[nodiscard]] constexpr std::string_view to_string(Status status) {
  constexpr std::array<std::string_view, 4> names = {"exact", "approximate", "infeasible", "unreliable"};
  return names[static_cast<std::size_t>(status)];
}

[[nodiscard]] constexpr std::string_view to_string(Stop stop) {
  constexpr std::array<std::string_view, 4> names = {"converged", "iterations", "time", "interrupted"};
  return names[static_cast<std::size_t>(stop)];
}

/// A stage that was left out, or given up.
struct Skipped {
  std::string method;  ///< Named as in `Report::methods`.
  std::string reason;  ///< "memory" or "time".
  std::string detail;  ///< For a person: what it would have needed.
};

/// The part that every result shares.
struct Report {
  Status status = Status::unreliable;
  Stop stop = Stop::converged;
  std::vector<std::string> methods;  ///< The algorithms that ran, named as `quadrille-solve` names them.
  int iterations = 0;
  double seconds = 0;
  std::vector<Skipped> skipped = {};  ///< By the solvers that choose their methods.
};

/// The answer to "which labelling has the least energy?".
struct Solution : Report {
  Labels labels;                   ///< Empty when the status is `infeasible` or `unreliable`.
  double energy = infinity;        ///< The energy of `labels` in the graph that was given.
  double lower_bound = -infinity;  ///< On the least energy; -inf where the method has none.
};

/// The answer to "what is Z, the sum of exp(-energy)?". Logarithms are natural.
struct Partition : Report {
  double log_z = -infinity;
  double log_z_lower = -infinity;  ///< Always holds; -inf where the method has none.
  double log_z_upper = infinity;   ///< Always holds; +inf where the method has none.
  /// Truncating methods: the summed relative squared weight that was dropped.
  std::optional<double> discarded_weight;
  /// A guess at the error of `log_z`. It is no bound.
  std::optional<double> indicative_error;
  /// A distribution for each variable. Empty unless asked for, and when `infeasible` or `unreliable`.
  std::vector<std::vector<double>> marginals;

  [[nodiscard]] double log10_z() const { return log_z / std::numbers::ln10; }
};

namespace detail {

/// Whether there is nothing more to find out.
[[nodiscard]] inline bool is_proved(const Report& report) {
  return report.status == Status::exact || report.status == Status::infeasible;
}

[[nodiscard]] inline bool is_usable(const Report& report) {
  return report.status == Status::exact || report.status == Status::approximate;
}

inline void note_method(Report& report, std::string_view method) {
  for (const std::string& known : report.methods) {
    if (known == method) return;
  }
  report.methods.emplace_back(method);
}

inline void set_exact(Partition& result, double log_z) {
  result.status = log_z == -infinity ? Status::infeasible : Status::exact;
  result.log_z = result.log_z_lower = result.log_z_upper = log_z + 0.0;  // Never -0.
}

/// Sets the status from the energy and the bound, and drops labels that are no answer. A bound that carries
/// rounding goes through `Proof::judge`.
inline void judge(Solution& solution) {
  if (solution.energy == infinity) {
    solution.status = solution.lower_bound == infinity ? Status::infeasible : Status::unreliable;
    solution.labels.resize(0);
    return;
  }
  solution.lower_bound = std::min(solution.lower_bound, solution.energy);
  solution.status = solution.lower_bound == solution.energy ? Status::exact : Status::approximate;
}

}  // namespace detail
}  // namespace quadrille
