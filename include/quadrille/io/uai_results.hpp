// UAI result files: the task's name on one line, then the answer. Each writer throws `Error` if the stream fails.
#pragma once

#include <ostream>
#include <span>
#include <vector>

#include "quadrille/core/result.hpp"
#include "quadrille/io/detail/fields.hpp"

namespace quadrille {
namespace detail {

inline void end_result(std::ostream& out) { finish_writing(out << '\n'); }

}  // namespace detail

/// `MPE`, the variable count and the labels. A result with no labels has the count 0.
inline void write_uai_labels(std::ostream& out, const Solution& solution) {
  out << "MPE\n" << detail::Exact{solution.labels.size()};
  detail::write_numbers(out, solution.labels);
  detail::end_result(out);
}

/// `PR` and log10 Z, which is `-inf` for an infeasible result and `nan` for an unreliable one.
inline void write_uai_log_z(std::ostream& out, const Partition& partition) {
  const bool usable = partition.status != Status::unreliable;
  out << "PR\n" << detail::Exact{usable ? partition.log10_z() : std::numeric_limits<double>::quiet_NaN()};
  detail::end_result(out);
}

/// `MAR`, the variable count, then each variable's label count and probabilities. With no marginals the count is 0.
inline void write_uai_marginals(std::ostream& out, const Partition& partition) {
  out << "MAR\n" << detail::Exact{partition.marginals.size()};
  for (const std::vector<double>& marginal : partition.marginals) {
    detail::write_numbers(out << ' ' << detail::Exact{marginal.size()}, marginal);
  }
  detail::end_result(out);
}

}  // namespace quadrille
